//! What compiled SaC programs link with: array heap, thread pool, errors and I/O.
//!
//! `include/saccade.h` is the interface, and states what each exported function asks of its caller.

mod call;
pub mod error;
mod heap;
pub mod library;
mod machine;
pub mod pool;
mod profile;
pub mod program;
mod sacarg;
mod settings;
mod shared;
mod stack;
mod statistics;
pub mod value;
