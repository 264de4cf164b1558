//! Schedules: lists of transformations that say how a with-loop becomes loops.
//!
//! A [`Step`] can say why it is illegal for a [`Nest`], and apply itself to a [`Plan`], which lowering then builds.
//! The cost model only proposes steps.

mod cost_model;
mod nest;
mod steering;
mod steps;
mod wording;

pub(crate) use cost_model::vectors_per_iteration;
pub use nest::{Nest, Setting};
pub(crate) use nest::{fits_lanes, has_uneven_cost};
use saccade_ir::{Remarks, Topic};
pub use steering::{Planned, Plans, Verdict, plan_program};
pub use steps::{Blocking, Plan, Step};

/// Applies those of the steps that are legal.
fn plan(nest: &Nest, steps: Vec<Step>, mut remarks: Option<&mut Remarks>) -> Plan {
    let mut plan = Plan::plain(nest);
    for step in steps {
        let remark = match step.check(nest, &plan) {
            Ok(()) => {
                step.apply(&mut plan);
                step.to_string()
            }
            Err(reason) => format!("not {}: {reason}", step.participle()),
        };
        remarks.iter_mut().for_each(|remarks| {
            remarks.add_about(Topic::Loops, nest.statement.site, remark.clone())
        });
    }
    plan
}
