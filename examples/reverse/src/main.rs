//! Saccade with one more step: `reverse f/i` runs the iterations of a `for` loop from the last to the first.

use std::process::ExitCode;

use saccade::ir::Function;
use saccade::nests::{Band, Names, Shape, Target, Transformation};
use saccade::schedule::Parameters;

struct Reverse;

impl Transformation for Reverse {
    fn name(&self) -> &'static str {
        "reverse"
    }

    fn shape(&self) -> Shape {
        Shape::Nested(1..=1)
    }

    fn matches(&self, _: &Target) -> Vec<Parameters> {
        vec![Parameters::new()]
    }

    fn check(&self, target: &Target) -> Result<(), String> {
        target.has_affine_bounds()?;
        target.keeps_order(&[-target.distance(0)])
    }

    fn apply(&self, target: &Target, _: &mut Names) -> Result<Function, String> {
        target.rebuild(&Band {
            sites: vec![target.loops[0].site()],
            indices: vec![-target.variable(0)],
            constraints: Vec::new(),
        })
    }
}

fn main() -> ExitCode {
    saccade::main_with(std::env::args_os().collect(), &[&Reverse])
}
