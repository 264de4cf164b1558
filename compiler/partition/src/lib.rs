//! Turns a program into one that several processes run together.
//!
//! Every process runs all of the *directing* code: what lies outside the loops over arrays. There each array that may be
//! large is a handle of `runtime/cluster`, which decides from its size whether it is cut or replicated. A loop over arrays
//! becomes a *job*: each process computes its own rows, from *windows* on the arrays that it reads. Any other statement
//! runs on every process, on gathered arrays. Effects happen on one process, which shares their results.
//!
//! No rounding depends on the number of processes: folds go by *chunks* of rows, whose bounds depend only on extents.

mod blocks;
mod directing;
mod effects;
mod files;
mod job;
mod panels;
mod reads;
mod row_loops;
mod runtime;
mod shapes;
mod splitting;
mod survey;
mod time_loops;
mod with_loops;

use saccade_ir::*;
use saccade_schedule::{Transformation, on_program};

use crate::directing::{Copies, Director};
use crate::splitting::Splitter;
use crate::survey::{Summaries, Survey};

pub const PARTITION: Transformation = on_program("partition", |program, context| {
    partition(program, context.settings, &mut context.remarks);
    vec![true; program.functions.len()]
});

fn partition(program: &mut Program, settings: &Settings, remarks: &mut Remarks) {
    let entry = program
        .entry
        .expect("only a program runs on several processes");
    effects::mark(program, remarks);
    let summaries = Summaries::of(program, settings);

    // A function keeps its plain form for the calls from within jobs, and gets a directing copy for the others.
    let mut copies = Copies::after(program);
    program.entry = Some(copies.of(entry));
    let mut directing = Vec::new();
    while let Some(&original) = copies.originals.get(directing.len()) {
        let function = &program.functions[original.index()];
        let survey = Survey::of(function, &summaries, settings, true);
        let mut split = Splitter::new(function, &survey, settings, remarks).rewrite();
        remove_dead_code(&mut split);
        let survey = Survey::of(&split, &summaries, settings, false);
        directing.push(
            Director::new(&split, program, &survey, settings, &mut copies, remarks).function(),
        );
    }
    program.functions.extend(directing);
    effects::run_once(program);
}
