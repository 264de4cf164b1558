//! The order of the transformations.

use saccade_ir::*;
use saccade_schedule::Gate;

use crate::reachable;
use crate::transformations::*;

/// One pass uncovers work for another, a level of nesting at a time. No real program needs this many rounds.
const MOST_ROUNDS: usize = 32;

type AfterPass<'a> = &'a mut dyn FnMut(&'static str, &Program);

/// Cuts arrays among processes. It runs once the loops are fused, and before their axes are joined or reordered.
pub type Partition = fn(&mut Program, &Settings, &mut Remarks);

pub fn optimise(
    program: &mut Program,
    settings: &Settings,
    remarks: &mut Remarks,
    after_pass: AfterPass,
) {
    optimise_under(&Gate::default(), program, settings, remarks, after_pass);
}

/// Optimises as far as the gate allows.
pub fn optimise_under(
    gate: &Gate,
    program: &mut Program,
    settings: &Settings,
    remarks: &mut Remarks,
    after_pass: AfterPass,
) {
    optimise_around(None, gate, program, settings, remarks, after_pass);
}

pub fn optimise_around(
    partition: Option<Partition>,
    gate: &Gate,
    program: &mut Program,
    settings: &Settings,
    remarks: &mut Remarks,
    after_pass: AfterPass,
) {
    let mut runner = Runner {
        program,
        settings,
        gate,
        remarks,
        after_pass,
    };
    runner.run(PRUNE);
    if !settings.optimise {
        return runner.partition(partition);
    }
    runner.run(INLINE);
    runner.choose_multiply_adds();
    runner.repeat(COUNT, runner.all());
    let stepped = runner.run(GUARD_STEPS);
    runner.repeat(COUNT, stepped);
    runner.run_all([FOLD, BOUND_COUNTERS, GUARD_OUTERMOST]);
    runner.normalise(runner.all());
    let guarded = runner.run(GUARD_INNER);
    runner.normalise(guarded);
    let peeled = runner.run(PEEL);
    runner.normalise(peeled);
    runner.run(UNROLL);
    let split = runner.run(COMPONENTS);
    runner.normalise(split);
    let unrolled = runner.run(UNROLL_UPDATES);
    runner.normalise(unrolled);
    runner.run_all([
        INTERLEAVE,
        WAVEFRONT,
        HOIST,
        UNROLL_LISTS,
        TABULATE,
        DISTRIBUTE,
        TURN_TRIANGLES,
        TRANSPOSE,
        PLANES,
        REROLL,
    ]);
    let fused = runner.run(FUSE);
    runner.run_on(INVERT_FUSED, &fused);
    if partition.is_some() {
        runner.run(JOIN_JOBS);
    } else {
        let batched = runner.run(BATCH);
        runner.normalise(batched.clone());
        runner.run_on(HOIST, &batched);
        runner.run_on(FUSE, &batched);
    }
    runner.partition(partition);
    runner.run_all([FILL_FIRST, COLUMNS, EPILOGUES, STAGE, PACK]);
    let packed = runner.run(PACK_RECORDS);
    runner.run_on(HOIST, &packed);
    runner.run_all([
        VIEWS,
        COLLAPSE,
        LINES,
        FORWARD,
        RECURRENCES,
        RESIZE,
        EXPLAIN_STORED,
    ]);
    reachable::drop_unreachable_functions(program);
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
        runner.choose_multiply_adds();
        runner.repeat(COUNT, runner.all());
        runner.run(FOLD);
        runner.normalise(runner.all());
        runner.run(HOIST);
    });
    program.functions.remove(0)
}

/// Under no schedule, and with nobody watching.
fn quietly(program: &mut Program, settings: &Settings, work: impl FnOnce(&mut Runner)) {
    work(&mut Runner {
        program,
        settings,
        gate: &Gate::default(),
        remarks: &mut Remarks::default(),
        after_pass: &mut |_, _| {},
    });
}

struct Runner<'a> {
    program: &'a mut Program,
    settings: &'a Settings,
    gate: &'a Gate,
    remarks: &'a mut Remarks,
    after_pass: AfterPass<'a>,
}

impl Runner<'_> {
    fn all(&self) -> Vec<bool> {
        vec![true; self.program.functions.len()]
    }

    /// Gives which functions have changed.
    fn run_on(&mut self, transformation: Transformation, chosen: &[bool]) -> Vec<bool> {
        let changed =
            transformation.apply(self.program, chosen, self.settings, self.gate, self.remarks);
        (self.after_pass)(transformation.name, self.program);
        changed
    }

    fn run(&mut self, transformation: Transformation) -> Vec<bool> {
        self.run_on(transformation, &self.all())
    }

    fn run_all(&mut self, transformations: impl IntoIterator<Item = Transformation>) {
        for transformation in transformations {
            self.run(transformation);
        }
    }

    /// Runs a transformation until it changes none of the chosen functions.
    fn repeat(&mut self, transformation: Transformation, mut chosen: Vec<bool>) {
        for _ in 0..MOST_ROUNDS {
            if chosen.contains(&true) {
                chosen = self.run_on(transformation, &chosen);
            }
        }
    }

    fn choose_multiply_adds(&mut self) {
        if self.settings.fuses() {
            self.run_all([FOLD_SINGLE_READS, MULADD]);
        }
    }

    /// Reshapes the loops of the chosen functions, and folds their arrays, until nothing changes.
    fn normalise(&mut self, mut unsettled: Vec<bool>) {
        let either =
            |a: &[bool], b: &[bool]| a.iter().zip(b).map(|(a, b)| a | b).collect::<Vec<_>>();
        self.repeat(DELINEARISE, unsettled.clone());
        for _ in 0..MOST_ROUNDS {
            if !unsettled.contains(&true) {
                break;
            }
            let changed = either(
                &self.run_on(LOOPS, &unsettled),
                &self.run_on(FOLD, &unsettled),
            );
            let settled: Vec<_> = unsettled
                .iter()
                .zip(&changed)
                .map(|(chosen, changed)| *chosen && !changed)
                .collect();
            unsettled = either(&changed, &self.run_on(REARRANGE, &settled));
        }
    }

    fn partition(&mut self, partition: Option<Partition>) {
        if let Some(partition) = partition {
            partition(self.program, self.settings, self.remarks);
            PRUNE.apply(self.program, &[], self.settings, self.gate, self.remarks);
            (self.after_pass)("partition", self.program);
        }
    }
}
