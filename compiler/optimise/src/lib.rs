//! The passes over the with-loop IR. Each works on one function, and opens with what it does in SaC.

mod collapse;
mod column_folds;
mod copies;
mod distribution;
mod epilogues;
mod folding;
mod forwarding;
mod fusion;
mod hoisting;
mod inlining;
mod known_arguments;
mod loops;
mod multiply_add;
mod narrow_sums;
mod nested_folds;
mod partial_updates;
mod pass;
mod planes;
mod private_rows;
mod reachable;
mod rerolling;
mod resizing;
mod scalarise;
mod staging;
mod timeline;
mod transposed_copy;
mod triangular_folds;
mod views;
mod whole_updates;

use rayon::prelude::*;
use saccade_ir::*;
use saccade_schedule::Gate;

use crate::pass::{Context, Rule};

/// One pass uncovers work for another, a level of nesting at a time. No real program needs this many rounds.
const MOST_ROUNDS: usize = 32;

/// Rules that give loops their indices. They are tried on each statement in this order.
const COUNTING_RULES: &[Rule] = &[loops::counted::count, loops::induction::substitute];

/// Rules that reshape loops, under their names in schedules.
const LOOP_RULES: &[Rule] = &[
    loops::counted::count,
    loops::counted::run_once,
    loops::induction::substitute,
    loops::induction::merge_twins,
    loops::cells::drop_overwritten,
    copies::drop_copy,
    narrow_sums::narrow,
    nested_folds::drop_single_axes,
    nested_folds::shift_index,
    |pass, statement| pass.gated("convert", loops::rows::by_element, statement),
    |pass, statement| pass.gated("scalarise", loops::unroll::unroll, statement),
    |pass, statement| pass.gated("rebuild", whole_updates::rebuild, statement),
    |pass, statement| pass.gated("merge", nested_folds::merge, statement),
    |pass, statement| pass.gated("scalarise", scalarise::scalarise, statement),
    |pass, statement| pass.gated("scalarise", planes::unroll, statement),
    loops::simplify,
    triangular_folds::narrow,
];

/// Rules that wait until the others have settled.
const REARRANGING_RULES: &[Rule] = &[
    loops::counted::count_ahead,
    |pass, statement| pass.gated("convert", loops::separate_outputs, statement),
    |pass, statement| pass.gated("fuse", loops::fuse::accumulations, statement),
    |pass, statement| pass.gated("fuse", loops::fuse::into_update, statement),
    |pass, statement| pass.gated("fuse", loops::appends::fold_through, statement),
    |pass, statement| pass.gated("rebuild", partial_updates::narrow, statement),
    |pass, statement| pass.gated("fuse", private_rows::sink, statement),
    loops::rearrange,
];

/// Rules for the innermost loops that must keep their order.
const RECURRENCE_RULES: &[Rule] = &[
    |pass, statement| pass.gated("convert", loops::selection::select, statement),
    |pass, statement| pass.gated("distribute", loops::strips::share_columns, statement),
    loops::appends::start_unset,
    |pass, statement| pass.gated("forward", loops::jam::jam, statement),
    |pass, statement| pass.gated("forward", loops::behind::compute_behind, statement),
    |pass, statement| pass.gated("forward", loops::ahead::compute_ahead, statement),
];

/// Gives whether it changed the function.
type Pass = fn(&mut Function, &mut Context) -> bool;

pub fn optimise(
    program: &mut Program,
    settings: &Settings,
    remarks: &mut Remarks,
    after_pass: &mut dyn FnMut(&'static str, &Program),
) {
    optimise_under(&Gate::default(), program, settings, remarks, after_pass);
}

fn prune(program: &mut Program) {
    infer_effects(program);
    program.functions.par_iter_mut().for_each(remove_dead_code);
    reachable::drop_unreachable_functions(program);
}

/// Only finds the counted loops, which is how the transformations of `for` nests want a program.
pub fn count_loops(program: &mut Program, settings: &Settings) {
    prune(program);
    program.functions.par_iter_mut().for_each(|function| {
        let mut context = Context {
            settings,
            gate: &Gate::default(),
            remarks: Remarks::default(),
        };
        (0..MOST_ROUNDS).all(|_| pass::apply(function, &mut context, &[loops::counted::count]));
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
    let mut runner = Runner {
        program: &mut program,
        settings,
        gate: &Gate::default(),
        remarks: &mut Remarks::default(),
        after_pass: &mut |_, _| {},
    };
    let count: Pass = |function, context| pass::apply(function, context, COUNTING_RULES);
    if settings.fuses() {
        runner.run("fold", folding::fold_single_reads, &[true]);
        runner.run("muladd", multiply_add::fuse, &[true]);
    }
    runner.repeat("count-loops", count, vec![true]);
    runner.run("fold", folding::fold, &[true]);
    runner.normalise(vec![true]);
    runner.run("hoist", hoisting::hoist, &[true]);
    program.functions.remove(0)
}

/// Optimises as far as the gate allows.
pub fn optimise_under(
    gate: &Gate,
    program: &mut Program,
    settings: &Settings,
    remarks: &mut Remarks,
    after_pass: &mut dyn FnMut(&'static str, &Program),
) {
    optimise_around(None, gate, program, settings, remarks, after_pass);
}

/// Cuts arrays among processes. It runs once the loops are fused, and before their axes are joined or reordered.
pub type Partition = fn(&mut Program, &Settings, &mut Remarks);

pub fn optimise_around(
    partition: Option<Partition>,
    gate: &Gate,
    program: &mut Program,
    settings: &Settings,
    remarks: &mut Remarks,
    after_pass: &mut dyn FnMut(&'static str, &Program),
) {
    prune(program);
    after_pass("prune", program);
    if !settings.optimise {
        if let Some(partition) = partition {
            partition(program, settings, remarks);
            prune(program);
            after_pass("partition", program);
        }
        return;
    }

    known_arguments::propagate(program);
    // A debugger needs the frames.
    if settings.marks != Marks::Debug {
        inlining::inline_calls(program, remarks);
    }
    reachable::drop_unreachable_functions(program);
    after_pass("inline", program);
    let mut runner = Runner {
        program,
        settings,
        gate,
        remarks,
        after_pass,
    };
    let all = runner.all();
    if settings.fuses() {
        runner.run("fold", folding::fold_single_reads, &all);
        runner.run("muladd", multiply_add::fuse, &all);
    }
    let count: Pass = |function, context| pass::apply(function, context, COUNTING_RULES);
    runner.repeat("count-loops", count, all);
    let stepped = loops::steps::guard_steps(runner.program);
    runner.repeat("count-loops", count, stepped);
    runner.run("fold", folding::fold, &runner.all());
    runner.run(
        "count-loops",
        loops::counters::bound_counters,
        &runner.all(),
    );
    runner.guard(false);
    runner.normalise(runner.all());
    let guarded = runner.guard(true);
    runner.normalise(guarded);
    let peel: Pass = |function, context| {
        on_nests(
            function,
            context,
            &[
                |pass, own| pass.gated("convert", loops::peel::peel, own),
                |pass, own| pass.gated("convert", loops::peel::peel_first_element, own),
            ],
        )
    };
    let peeled = runner.run("peel", peel, &runner.all());
    runner.normalise(peeled);
    let all = runner.all();
    runner.run(
        "wavefront",
        |function, context| {
            on_nests(
                function,
                context,
                &[|pass, own| pass.gated("tile-time", loops::wavefront::tile, own)],
            )
        },
        &all,
    );
    runner.run("hoist", hoisting::hoist, &all);
    runner.run("distribute", distribution::distribute, &all);
    runner.run("transpose", transposed_copy::keep_copies, &all);
    runner.run("planes", planes::store_in_place, &all);
    runner.run("reroll", rerolling::reroll, &all);
    let fused = runner.run("fuse", fusion::fuse, &all);
    runner.run(
        "loops",
        |function, context| on_nests(function, context, &[loops::invert_fused]),
        &fused,
    );
    if let Some(partition) = partition {
        partition(runner.program, settings, runner.remarks);
        prune(runner.program);
        (runner.after_pass)("partition", runner.program);
    }
    let all = runner.all();
    runner.run("columns", column_folds::by_rows, &all);
    runner.run("epilogues", epilogues::separate, &all);
    runner.run("stage", staging::stage, &all);
    runner.run("views", views::detach, &all);
    runner.run("collapse", collapse::collapse, &all);
    runner.run("lines", loops::sink::side_by_side, &all);
    runner.run("forward", forwarding::forward, &all);
    runner.run(
        "recurrences",
        |function, context| on_nests(function, context, RECURRENCE_RULES),
        &all,
    );
    runner.run("resize", resizing::resize, &all);
    runner.run("stored", folding::explain_stored, &all);
    reachable::drop_unreachable_functions(program);
}

/// Whether it has a `for` loop, or a with-loop of several outputs.
fn has_nest(function: &Function) -> bool {
    function.body.any(&|statement| {
        matches!(statement.op, Op::For { .. } | Op::While { .. })
            || statement.op.is_loop() && statement.results.len() > 1
    })
}

fn on_nests(function: &mut Function, context: &mut Context, rules: &[Rule]) -> bool {
    has_nest(function) && pass::apply(function, context, rules)
}

struct Runner<'a> {
    program: &'a mut Program,
    settings: &'a Settings,
    gate: &'a Gate,
    remarks: &'a mut Remarks,
    after_pass: &'a mut dyn FnMut(&'static str, &Program),
}

impl Runner<'_> {
    fn all(&self) -> Vec<bool> {
        vec![true; self.program.functions.len()]
    }

    fn guard(&mut self, is_late: bool) -> Vec<bool> {
        let changed = loops::guard::guard_nests(self.program, self.settings, self.remarks, is_late);
        (self.after_pass)("guard", self.program);
        changed
    }

    /// Runs a pass until it changes none of the chosen functions.
    fn repeat(&mut self, name: &'static str, pass: Pass, mut chosen: Vec<bool>) {
        for _ in 0..MOST_ROUNDS {
            if chosen.contains(&true) {
                chosen = self.run(name, pass, &chosen);
            }
        }
    }

    /// Reshapes the loops of the chosen functions, and folds their arrays, until nothing changes.
    fn normalise(&mut self, mut unsettled: Vec<bool>) {
        let delinearise: Pass =
            |function, context| on_nests(function, context, &[loops::flat::delinearise]);
        let rearrange: Pass = |function, context| {
            let has_inner_loop = |statement: &Statement| {
                statement.op.is_loop() && statement.op.regions().any(Region::has_loop)
            };
            (has_nest(function) || function.body.any(&has_inner_loop))
                && pass::apply(function, context, REARRANGING_RULES)
        };
        self.repeat("delinearise", delinearise, unsettled.clone());
        for _ in 0..MOST_ROUNDS {
            if !unsettled.contains(&true) {
                break;
            }
            let reshaped = self.run(
                "loops",
                |function, context| pass::apply(function, context, LOOP_RULES),
                &unsettled,
            );
            let folded = self.run("fold", folding::fold, &unsettled);
            let changed: Vec<_> = reshaped
                .iter()
                .zip(folded)
                .map(|(reshaped, folded)| *reshaped || folded)
                .collect();
            let settled: Vec<_> = unsettled
                .iter()
                .zip(&changed)
                .map(|(chosen, changed)| *chosen && !changed)
                .collect();
            let rearranged = self.run("rearrange", rearrange, &settled);
            unsettled = changed
                .iter()
                .zip(rearranged)
                .map(|(changed, rearranged)| *changed || rearranged)
                .collect();
        }
    }

    /// Runs a pass on the chosen functions, side by side, and gives which of them it changed.
    fn run(&mut self, name: &'static str, pass: Pass, chosen: &[bool]) -> Vec<bool> {
        let (settings, gate) = (self.settings, self.gate);
        let run_on = |(function, &chosen): (&mut Function, &bool)| {
            let mut context = Context {
                settings,
                gate,
                remarks: Remarks::default(),
            };
            (
                chosen && !function.cold && pass(function, &mut context),
                context.remarks,
            )
        };
        let (changed, remarks): (Vec<_>, Vec<_>) = self
            .program
            .functions
            .par_iter_mut()
            .zip(chosen)
            .map(run_on)
            .unzip();
        remarks
            .into_iter()
            .for_each(|remarks| self.remarks.append(remarks));
        (self.after_pass)(name, self.program);
        changed
    }
}
