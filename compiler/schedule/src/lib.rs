//! Schedules: lists of steps that say which transformation happens at which place of the source.
//!
//! This crate knows their text, and the [`Gate`] that the passes ask. What a step means is up to the pass.

mod file;
mod gate;
mod step;

pub use file::{Base, Refusal, Schedule};
pub use gate::{Gate, Log, Order, Permission};
pub use step::{Line, Parameters, Place, Scope, Step};
