//! The reference interpreter of both IRs.
//!
//! It runs every statement, in order, and trusts nothing: a selection out of range, a zero divisor, or an array whose
//! shape is not the one in its type is a broken invariant of the IR, and a panic. So are a leak and a use after the
//! last release, in a program that counts references.

mod datum;
mod expressions;
mod externals;
mod heap;
mod loop_ops;
mod statements;

use saccade_ir::{EntityRef, FunctionId, Literal, Place, Program, Type};

use crate::datum::{Datum, Frame};
use crate::statements::Interpreter;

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

const UNLIMITED: Budget = Budget {
    steps: u64::MAX,
    nested_calls: u64::MAX,
};

/// Runs a program on a command line, whose first word is its name.
pub fn run(program: &Program, arguments: &[String]) -> Outcome {
    run_within(UNLIMITED, program, arguments)
}

pub fn run_within(budget: Budget, program: &Program, arguments: &[String]) -> Outcome {
    finish(Interpreter::new(program, arguments, budget), program)
}

/// Runs a lowered program that has its reference counts.
pub fn run_with_counts(program: &Program, arguments: &[String]) -> Outcome {
    let mut interpreter = Interpreter::new(program, arguments, UNLIMITED);
    interpreter.heap.keeps_counts = true;
    finish(interpreter, program)
}

fn finish(mut interpreter: Interpreter, program: &Program) -> Outcome {
    let results = interpreter.call(program.entry.expect("a program has an entry"), Vec::new());
    if results.is_ok() {
        interpreter.release_globals();
        assert_eq!(interpreter.heap.live, 0, "arrays have leaked");
    }
    Outcome {
        end: results.map(|results| results[0].integer() as i32),
        output: interpreter.output,
    }
}

/// The scalars and elements that a function gives for arguments made from their types: each extent is `extent`, another
/// integer is 2, and elements are small whole numbers, so that no grouping of sums rounds.
pub fn sample(
    program: &Program,
    function: FunctionId,
    extent: i64,
) -> Result<Vec<Literal>, Failure> {
    let own = &program.functions[function.index()];
    let mut frame = Frame::new(&own.values);
    let mut seed = 1;
    for &param in &own.body.params {
        let scalar = own.values.element(param);
        let datum = match own.values.ty(param) {
            Type::Extent => Datum::of_integer(scalar, extent),
            Type::Scalar(_) => Datum::of_integer(scalar, 2),
            _ => {
                let shape = frame.shape(param);
                let elements = (0..shape.iter().product()).map(|_: i64| {
                    seed = seed * 75 % 65537;
                    Literal::integer(scalar, seed % 4)
                });
                Datum::of_shape(shape.clone(), elements.collect())
            }
        };
        frame.bind_one(param, datum);
    }
    let results =
        Interpreter::new(program, &[], UNLIMITED).call(function, frame.all(&own.body.params))?;
    let elements = |result: Datum| match result {
        Datum::Scalar(scalar) => vec![scalar],
        array => array.array().elements(),
    };
    Ok(results.into_iter().flat_map(elements).collect())
}
