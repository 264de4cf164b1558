//! The table by which AVX2 moves the chosen lanes of a vector to its front.

#[unsafe(export_name = "sac_set_bits")]
static SET_BITS: [u32; 256] = {
    let mut table = [0; 256];
    let mut byte = 1;
    while byte < 256 {
        table[byte] = table[byte & (byte - 1)] << 4 | byte.trailing_zeros();
        byte += 1;
    }
    table
};
