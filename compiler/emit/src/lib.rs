//! Prints the loop IR as C11 with GCC and Clang vector types. It knows nothing of the machine: all choices are in the IR.

mod arrays;
mod control;
mod externals;
mod function;
pub mod hosts;
mod marks;
mod references;
mod renaming;
mod scalars;

mod text;
mod units;
mod variables;
mod vector;

use rayon::prelude::*;
use saccade_ir::{FunctionId, Marks, Program, recursive_functions};

use crate::function::Emitter;
pub use crate::marks::{ORIGIN, profile_table};
pub use crate::references::END_OF_NAME;

/// One file for the C compiler.
pub struct Unit {
    pub source: String,
    /// Little time is spent in its own code, so it is not worth optimising hard.
    pub cold: bool,
}

/// The program as files that `most_units` compilers can take side by side; one file, if that is 1.
pub fn emit(program: &Program, marks: Marks, most_units: usize) -> Vec<Unit> {
    let recursive = recursive_functions(program);
    let definitions = (0..program.functions.len())
        .into_par_iter()
        .map(|at| Emitter::function(program, marks, FunctionId(at as u32), recursive[at]))
        .collect();
    units::assemble(program, marks, definitions, most_units)
}
