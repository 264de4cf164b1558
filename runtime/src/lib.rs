//! What compiled SaC programs link with: array heap, thread pool, errors and I/O.
//!
//! `include/saccade.h` is the interface, and states what each exported function asks of its caller.

mod call;
mod cgroup;
mod cluster;
mod copy;
pub mod error;
mod heap;
mod idle;
pub mod library;
mod locale;
mod machine;
pub mod pool;
mod processor;
mod profile;
pub mod program;
mod report;
mod sacarg;
mod set_bits;
mod settings;
mod shared;
mod stack;
mod statistics;
pub mod value;
