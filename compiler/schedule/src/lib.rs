//! Schedules: lists of steps that say which transformation happens at which place of the source.
//!
//! This crate knows their text, the [`Kind`]s of step, the [`Transformation`]s' common type, and the [`Gate`] that
//! those ask. What a step means is up to its transformation.

mod file;
mod gate;
mod kind;
mod step;
mod transformation;

pub use file::{Base, Refusal, Schedule};
pub use gate::{Gate, Log, Order, Permission};
pub use kind::Kind;
pub use step::{Line, Parameters, Place, Scope, Step};
pub use transformation::{Context, Transformation, on_each, on_program};
