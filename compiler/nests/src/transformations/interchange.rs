//! Exchanges two nested loops.
//!
//! ```text
//! for (i = 0; i < n; i++) for (j = 0; j < i; j++) ..   ==>   for (j = 0; j < n - 1; j++) for (i = j + 1; i < n; i++) ..
//! ```
//!
//! Legal when no dependence goes forwards along the outer loop and backwards along the inner one.

use saccade_ir::Function;
use saccade_schedule::Parameters;

use crate::{Band, Names, Shape, Target, Transformation};

pub struct Interchange;

impl Transformation for Interchange {
    fn name(&self) -> &'static str {
        "interchange"
    }

    fn shape(&self) -> Shape {
        Shape::Nested(2..=2)
    }

    fn matches(&self, _: &Target) -> Vec<Parameters> {
        vec![Vec::new()]
    }

    fn check(&self, target: &Target) -> Result<(), String> {
        target.has_affine_bounds()?;
        target.keeps_order(&[target.distance(1), target.distance(0)])
    }

    fn apply(&self, target: &Target, _: &mut Names) -> Result<Function, String> {
        target.rebuild(&Band {
            sites: vec![target.loops[1].site(), target.loops[0].site()],
            indices: vec![target.variable(1), target.variable(0)],
            constraints: Vec::new(),
        })
    }
}
