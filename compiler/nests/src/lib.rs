//! Transformations of the users' `for` nests, from IR to IR.
//!
//! A loop carries its arrays as values. Where each array is only ever updated from its latest version, it behaves as
//! memory does, and a dependence analysis on the affine subscripts says which iterations may change their order.
//! No loop with effects is reordered; so a reordered nest fails if and only if the plain one does.

mod band;
mod building;
mod engine;
mod names;
mod pieces;
mod target;
mod transformations;

use std::ops::RangeInclusive;

pub use band::Band;
pub use engine::{apply, candidates, loosen, obstacle};
pub use names::Names;
pub use saccade_analysis::Loop;
use saccade_ir::Function;
use saccade_schedule::Parameters;
pub use target::Target;
pub use transformations::BUILT_IN;

/// A transformation of `for` loops. An error is the reason that the user is given.
pub trait Transformation: Sync {
    /// The first word of its steps.
    fn name(&self) -> &'static str;

    fn shape(&self) -> Shape;

    /// The names of the parameters that a step may have.
    fn parameters(&self) -> &'static [&'static str] {
        &[]
    }

    /// The parameters that are worth trying on these loops, the best guess first; none if it does not match.
    fn matches(&self, target: &Target) -> Vec<Parameters>;

    /// Fails if the step could change a result.
    fn check(&self, target: &Target) -> Result<(), String>;

    /// The function after a step that has passed [`Self::check`].
    fn apply(&self, target: &Target, names: &mut Names) -> Result<Function, String>;
}

/// The loops that a step names.
pub enum Shape {
    /// This many, each directly within the one before. What stands between them has been split off by the time
    /// that the transformation sees them, but for arithmetic and checks on their indices.
    Nested(RangeInclusive<usize>),
    /// Two in one block, the earlier first.
    Siblings,
}
