//! The order of all transformations, from the elaborated program to the loop IR that is printed as C.

mod runner;

use saccade_ir::{Function, Program, Settings};
use saccade_lower::transformations::*;
use saccade_optimise::transformations::*;
use saccade_partition::PARTITION;

pub use self::runner::Runner;
use self::runner::{MOST_ROUNDS, either, quietly};

/// With-loop IR to with-loop IR. If `is_partitioned`, arrays are cut among processes.
pub fn optimise(runner: &mut Runner, is_partitioned: bool) {
    runner.run(PRUNE);
    let optimises = runner.settings.optimise;
    if optimises {
        runner.run_all([INLINE, SHARE]);
        choose_multiply_adds(runner);
        find_the_loops(runner);
        restructure(runner, is_partitioned);
    }
    // Once the loops are fused, and before their axes are joined or reordered.
    if is_partitioned {
        if optimises {
            runner.run(JOIN_JOBS);
        }
        runner.run_all([PARTITION, PRUNE]);
    }
    // Which iterations share a strip would depend on the number of processes.
    if optimises && !is_partitioned {
        let batched = runner.run(BATCH);
        normalise(runner, batched.clone());
        runner.run_on(HOIST, &batched);
        runner.run_on(FUSE, &batched);
    }
    if optimises {
        suit_the_machine(runner);
    }
}

/// With-loop IR to loop IR.
pub fn lower(runner: &mut Runner) {
    runner.run_all([LOWER, LISTS, VECTORISE, STREAM, COUNT_REFERENCES, SPARES]);
}

fn choose_multiply_adds(runner: &mut Runner) {
    if runner.settings.fuses() {
        runner.run_all([FOLD_SINGLE_READS, MULADD]);
    }
}

/// Brings all spellings of a computation to one program. Each step may uncover more for `normalise`.
fn find_the_loops(runner: &mut Runner) {
    runner.repeat(COUNT, runner.all());
    let narrowed = runner.run(NARROW_COUNTERS);
    runner.repeat(COUNT, narrowed);
    let stepped = runner.run(GUARD_STEPS);
    runner.repeat(COUNT, stepped);
    runner.run_all([FOLD, BOUND_COUNTERS, GUARD_OUTERMOST]);
    normalise(runner, runner.all());
    let guarded = runner.run(GUARD_INNER);
    normalise(runner, guarded);
    let peeled = runner.run(PEEL);
    normalise(runner, peeled);
    runner.run(UNROLL);
    let split = runner.run(COMPONENTS);
    normalise(runner, split);
    let unrolled = runner.run(UNROLL_UPDATES);
    normalise(runner, unrolled);
}

/// Reshapes the loops of the chosen functions, and folds their arrays, until nothing changes.
fn normalise(runner: &mut Runner, mut unsettled: Vec<bool>) {
    runner.repeat(DELINEARISE, unsettled.clone());
    for _ in 0..MOST_ROUNDS {
        if !unsettled.contains(&true) {
            break;
        }
        let reshaped = runner.run_on(LOOPS, &unsettled);
        let changed = either(&reshaped, &runner.run_on(FOLD, &unsettled));
        let settled: Vec<_> = unsettled
            .iter()
            .zip(&changed)
            .map(|(chosen, changed)| *chosen && !changed)
            .collect();
        unsettled = either(&changed, &runner.run_on(REARRANGE, &settled));
    }
}

/// Moves work among the nests, for reuse.
fn restructure(runner: &mut Runner, is_partitioned: bool) {
    runner.run_all([INTERLEAVE, WAVEFRONT, SELECT_TERMS]);
    // A loop over strips would hide the rows that the processes share out.
    if !is_partitioned {
        for strips in [STATES_AHEAD, DISTRIBUTE_STRIPS] {
            let cut = runner.run(strips);
            normalise(runner, cut);
        }
    }
    runner.run_all([
        HOIST,
        UNROLL_LISTS,
        TABULATE,
        DISTRIBUTE,
        TURN_TRIANGLES,
        LAYOUT,
        TRANSPOSE,
        PLANES,
        REROLL,
    ]);
    let fused = runner.run(FUSE);
    // For the folds that have come together.
    runner.run_on(FUSE, &fused);
    // An array whose readers have come together is now read once.
    runner.run_on(FOLD_SINGLE_READS, &fused);
    runner.run_on(INVERT_FUSED, &fused);
    runner.run(FUSE_ROWS);
}

/// Readies each nest for lanes, threads and updates in place.
fn suit_the_machine(runner: &mut Runner) {
    runner.run_all([FILL_FIRST, COLUMNS, EPILOGUES, STAGE, PACK]);
    let packed = runner.run(PACK_RECORDS);
    runner.run_on(HOIST, &packed);
    runner.run_all([
        VIEWS,
        COLLAPSE,
        LINES,
        FORWARD,
        RECURRENCES,
        JOIN_UPDATES,
        RESIZE,
        EXPLAIN_STORED,
        DROP_UNCALLED,
    ]);
}

/// Only finds the counted loops, which is how the transformations of `for` nests want a program.
pub fn count_loops(program: &mut Program, settings: &Settings) {
    quietly(program, settings, |runner| {
        let all = runner.run(PRUNE);
        runner.repeat(COUNT_ONLY, all);
    });
}

/// Folds the arrays of one function and normalises its loops, which is how differentiation wants it.
pub fn simplify(function: Function, settings: &Settings) -> Function {
    if !settings.optimise {
        return function;
    }
    let mut program = Program {
        functions: vec![function],
        ..Program::default()
    };
    quietly(&mut program, settings, |runner| {
        choose_multiply_adds(runner);
        runner.repeat(COUNT, runner.all());
        runner.run(FOLD);
        normalise(runner, runner.all());
        runner.run(HOIST);
    });
    program.functions.remove(0)
}
