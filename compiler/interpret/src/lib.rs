//! The reference interpreter of the with-loop IR.
//!
//! It runs every statement, in order, and trusts nothing: a selection out of range, a zero divisor, or an array whose
//! shape is not the one in its type is a broken invariant of the IR, and a panic.

mod datum;
mod expressions;
mod externals;
mod statements;

use saccade_ir::{Place, Program};

use crate::statements::Machine;

#[derive(Debug)]
pub struct Outcome {
    pub output: String,
    /// The result of `main`, or the first check that failed.
    pub end: Result<i32, Failure>,
}

#[derive(Debug)]
pub struct Failure {
    pub message: String,
    /// `None` within a library function that is not expanded in place.
    pub place: Option<Place>,
}

/// A run that needs more than this fails.
#[derive(Clone, Copy)]
pub struct Budget {
    /// Bodies of functions and loops, and branches.
    pub steps: u64,
    pub nested_calls: u64,
}

/// Runs a program on a command line, whose first word is its name.
pub fn run(program: &Program, arguments: &[String]) -> Outcome {
    run_within(
        Budget {
            steps: u64::MAX,
            nested_calls: u64::MAX,
        },
        program,
        arguments,
    )
}

pub fn run_within(budget: Budget, program: &Program, arguments: &[String]) -> Outcome {
    let mut machine = Machine::new(program, arguments, budget);
    let results = machine.call(program.entry.expect("a program has an entry"), Vec::new());
    Outcome {
        end: results.map(|results| results[0].integer() as i32),
        output: machine.output,
    }
}
