//! What compiled SaC programs link with: array heap, thread pool, errors and I/O.

pub mod error;
mod library;
pub mod program;
pub mod value;
