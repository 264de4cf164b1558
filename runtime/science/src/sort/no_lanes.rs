//! What `lanes.rs` does on a processor without AVX-512, for the architectures that never have it.

pub fn is_supported() -> bool {
    false
}

pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    work()
}

pub fn order<K>(_keys: &mut [K], _places: Option<&[usize]>) -> bool {
    false
}

pub fn halve<K>(_keys: &mut [K]) -> usize {
    0
}
