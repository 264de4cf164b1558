//! The passes over the with-loop IR. Each works on one function, and opens with what it does in SaC.

mod accesses;
mod array_folds;
mod collapse;
mod copies;
mod counted_loops;
mod distribution;
mod folding;
mod forwarding;
mod fusion;
mod hoisting;
mod independent_loops;
mod multiply_add;
mod nested_folds;
mod pass;
mod promotion;
mod reachable;
mod reductions;
mod rerolling;
mod row_loops;
mod scalarise;
mod timeline;
mod transposed_copy;
mod triangular_folds;
mod views;
mod whole_updates;

use rayon::prelude::*;
pub use reductions::operator as reduction_operator;
use saccade_ir::*;
use saccade_schedule::Gate;

use crate::pass::{Context, Rule};

/// One pass uncovers work for another, a level of nesting at a time. No real program needs this many rounds.
const MOST_ROUNDS: usize = 12;

/// Rules that reshape loops. They are tried on each statement in this order, under their names in schedules.
const LOOP_RULES: &[Rule] = &[
    counted_loops::count,
    copies::drop_copy,
    |pass, statement| pass.gated("rebuild", whole_updates::rebuild, statement),
    |pass, statement| pass.gated("merge", nested_folds::merge, statement),
    |pass, statement| pass.gated("scalarise", scalarise::scalarise, statement),
    |pass, statement| pass.gated("invert", array_folds::interchange, statement),
    |pass, statement| pass.gated("convert", reductions::recognise, statement),
    |pass, statement| pass.gated("promote", promotion::promote, statement),
    |pass, statement| pass.gated("convert", independent_loops::recognise, statement),
    |pass, statement| pass.gated("convert", row_loops::split, statement),
    triangular_folds::narrow,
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
        let mut context = Context { settings, gate: &Gate::default(), remarks: Remarks::default() };
        (0..MOST_ROUNDS).all(|_| pass::apply(function, &mut context, &[counted_loops::count]));
    });
}

/// Optimises as far as the gate allows.
pub fn optimise_under(
    gate: &Gate,
    program: &mut Program,
    settings: &Settings,
    remarks: &mut Remarks,
    after_pass: &mut dyn FnMut(&'static str, &Program),
) {
    prune(program);
    after_pass("prune", program);
    if !settings.optimise {
        return;
    }

    let mut runner = Runner { program, settings, gate, remarks, after_pass };
    let all = vec![true; runner.program.functions.len()];
    if settings.fuses() {
        runner.run("fold", folding::fold_single_reads, &all);
        runner.run("muladd", multiply_add::fuse, &all);
    }
    let mut unsettled = all.clone();
    for _ in 0..MOST_ROUNDS {
        let reshaped = runner.run("loops", |function, context| pass::apply(function, context, LOOP_RULES), &unsettled);
        let folded = runner.run("fold", folding::fold, &unsettled);
        unsettled = reshaped.iter().zip(folded).map(|(reshaped, folded)| *reshaped || folded).collect();
        if !unsettled.contains(&true) {
            break;
        }
    }
    runner.run("hoist", hoisting::hoist, &all);
    runner.run("distribute", distribution::distribute, &all);
    runner.run("transpose", transposed_copy::keep_copies, &all);
    runner.run("reroll", rerolling::reroll, &all);
    runner.run("fuse", fusion::fuse, &all);
    runner.run("views", views::detach, &all);
    runner.run("collapse", collapse::collapse, &all);
    runner.run("forward", forwarding::forward, &all);
    runner.run("stored", folding::explain_stored, &all);
    reachable::drop_unreachable_functions(program);
}

struct Runner<'a> {
    program: &'a mut Program,
    settings: &'a Settings,
    gate: &'a Gate,
    remarks: &'a mut Remarks,
    after_pass: &'a mut dyn FnMut(&'static str, &Program),
}

impl Runner<'_> {
    /// Runs a pass on the chosen functions, side by side, and gives which of them it changed.
    fn run(&mut self, name: &'static str, pass: Pass, chosen: &[bool]) -> Vec<bool> {
        let (settings, gate) = (self.settings, self.gate);
        let run_on = |(function, &chosen): (&mut Function, &bool)| {
            let mut context = Context { settings, gate, remarks: Remarks::default() };
            (chosen && pass(function, &mut context), context.remarks)
        };
        let (changed, remarks): (Vec<_>, Vec<_>) =
            self.program.functions.par_iter_mut().zip(chosen).map(run_on).unzip();
        remarks.into_iter().for_each(|remarks| self.remarks.append(remarks));
        (self.after_pass)(name, self.program);
        changed
    }
}
