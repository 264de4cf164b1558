//! Rules that move code into branches, and out of them.

pub mod flattening;
pub mod masking;
pub mod merging;
pub mod sinking;
pub mod threading;

use saccade_ir::{Op, Region, Statement, Value};

/// A branch of which one arm has no statements.
#[derive(Clone, Copy)]
pub struct OneArmed<'a> {
    pub condition: Value,
    /// For which value of the condition the arm runs.
    pub truth: bool,
    pub arm: &'a Region,
    /// What the branch gives otherwise.
    pub idle_results: &'a [Value],
}

impl<'a> OneArmed<'a> {
    pub fn of(statement: &'a Statement) -> Option<Self> {
        let Op::If {
            condition,
            then,
            otherwise,
        } = &statement.op
        else {
            return None;
        };
        let truth = otherwise.statements.is_empty();
        let (arm, idle) = if truth {
            (then, otherwise)
        } else {
            (otherwise, then)
        };
        idle.statements.is_empty().then_some(Self {
            condition: *condition,
            truth,
            arm,
            idle_results: &idle.results,
        })
    }
}
