//! Shifts an inner loop by a multiple of the outer index.
//!
//! ```text
//! for (i) for (j = 0; j < n; j++) a[j] ..   ==>   for (i) for (j = i; j < n + i; j++) a[j - i] ..
//! ```
//!
//! Always legal, as the order stays. It turns dependences that go backwards along the inner loop into ones that do
//! not, so that the nest can be tiled or interchanged.

use saccade_ir::Function;
use saccade_schedule::Parameters;

use super::each_of;
use crate::{Band, Names, Shape, Target, Transformation};

const LARGEST_FACTOR: i64 = 16;

pub struct Skew;

fn factor(target: &Target) -> Result<i64, String> {
    target
        .step
        .number("factor", 1, -LARGEST_FACTOR, LARGEST_FACTOR)
}

impl Transformation for Skew {
    fn name(&self) -> &'static str {
        "skew"
    }

    fn shape(&self) -> Shape {
        Shape::Nested(2..=2)
    }

    fn parameters(&self) -> &'static [&'static str] {
        &["factor"]
    }

    fn matches(&self, _: &Target) -> Vec<Parameters> {
        each_of("factor", [1, 2])
    }

    fn check(&self, target: &Target) -> Result<(), String> {
        factor(target).and(target.has_affine_bounds())
    }

    fn apply(&self, target: &Target, _: &mut Names) -> Result<Function, String> {
        target.rebuild(&Band {
            sites: target.loops.iter().map(|own| own.site()).collect(),
            indices: vec![
                target.variable(0),
                target.variable(1) - target.variable(0) * factor(target)?,
            ],
            constraints: Vec::new(),
        })
    }
}
