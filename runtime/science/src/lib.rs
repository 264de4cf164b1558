//! The externals that need large crates or much code: data files, sorting and the FFT.
//!
//! This crate contains the runtime, and is linked in its place into the programs that call a `sac_science_*` function.
//! As in the runtime's library, each function's contract is its declaration in `stdlib/`.

mod csv;
mod fft;
mod file;
mod loaded;
mod npy;
mod png;
mod scratch;
mod shared_slice;
mod sort;
