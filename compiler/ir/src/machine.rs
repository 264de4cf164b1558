//! What the compiler knows of the processor. All sizes of vectors, lines and caches come from here.

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub vector_bytes: usize,
    pub vector_registers: usize,
    pub fused_multiply_add: bool,
    /// It loads a part of a vector about as fast as a whole one.
    pub masked_loads: bool,
    /// The same for stores.
    pub masked_stores: bool,
    /// In bytes: the data caches of one core, and the one that all share.
    pub first_cache: i64,
    pub second_cache: i64,
    pub last_cache: i64,
}

impl Machine {
    /// The runtime aligns large buffers to it.
    pub const LINE_BYTES: i64 = 64;

    /// Only AVX-512 gathers faster than it loads lane by lane.
    pub fn gathers(&self) -> bool {
        self.vector_bytes == 64
    }
}

impl Default for Machine {
    fn default() -> Self {
        Self {
            vector_bytes: 16,
            vector_registers: 16,
            fused_multiply_add: false,
            masked_loads: false,
            masked_stores: false,
            first_cache: 32 << 10,
            second_cache: 512 << 10,
            last_cache: 32 << 20,
        }
    }
}
