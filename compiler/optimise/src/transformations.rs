//! The transformations that the pipeline is made of.

use rayon::prelude::*;
use saccade_ir::*;
use saccade_schedule::Gate;

use crate::branches;
use crate::column_triangles;
use crate::components;
use crate::pass::{self, Context, Rule};
use crate::tables;
use crate::windows;
use crate::*;

/// Each asks the analysis what is legal, its cost test what pays, and the gate what the schedule allows.
#[derive(Clone, Copy)]
pub struct Transformation {
    /// As `--after` and `--timings` know it.
    pub name: &'static str,
    scope: Scope,
}

#[derive(Clone, Copy)]
enum Scope {
    /// Gives whether it changed the function.
    Function(fn(&mut Function, &mut Context) -> bool),
    /// It adds or removes functions, and gives which of them have changed.
    Program(fn(&mut Program, &mut Context) -> Vec<bool>),
}

impl Transformation {
    /// Runs on the chosen functions, side by side, or on the whole program. Gives which functions it changed.
    pub fn apply(
        self,
        program: &mut Program,
        chosen: &[bool],
        settings: &Settings,
        gate: &Gate,
        remarks: &mut Remarks,
    ) -> Vec<bool> {
        let context = || Context {
            settings,
            gate,
            remarks: Remarks::default(),
        };
        match self.scope {
            Scope::Program(run) => {
                let mut context = context();
                let changed = run(program, &mut context);
                remarks.append(context.remarks);
                changed
            }
            Scope::Function(run) => {
                let run_on = |(function, &is_chosen): (&mut Function, &bool)| {
                    let mut context = context();
                    let is_changed = is_chosen && !function.cold && run(function, &mut context);
                    (is_changed, context.remarks)
                };
                let (changed, reports): (Vec<_>, Vec<_>) = program
                    .functions
                    .par_iter_mut()
                    .zip(chosen)
                    .map(run_on)
                    .unzip();
                reports
                    .into_iter()
                    .for_each(|report| remarks.append(report));
                changed
            }
        }
    }
}

const fn on_each(
    name: &'static str,
    run: fn(&mut Function, &mut Context) -> bool,
) -> Transformation {
    Transformation {
        name,
        scope: Scope::Function(run),
    }
}

const fn on_program(
    name: &'static str,
    run: fn(&mut Program, &mut Context) -> Vec<bool>,
) -> Transformation {
    Transformation {
        name,
        scope: Scope::Program(run),
    }
}

pub const PRUNE: Transformation = on_program("prune", |program, _| {
    infer_effects(program);
    program.functions.par_iter_mut().for_each(remove_dead_code);
    reachable::drop_unreachable_functions(program);
    vec![true; program.functions.len()]
});
pub const INLINE: Transformation = on_program("inline", |program, context| {
    known_arguments::propagate(program);
    // A debugger needs the frames.
    if context.settings.marks != Marks::Debug {
        tail_calls::into_loops(program, &mut context.remarks);
        inlining::inline_calls(program, &mut context.remarks);
    }
    reachable::drop_unreachable_functions(program);
    vec![true; program.functions.len()]
});
pub const GUARD_STEPS: Transformation = on_program("count-loops", |program, _| {
    loops::steps::guard_steps(program)
});
pub const GUARD_OUTERMOST: Transformation = on_program("guard", |program, context| {
    loops::guard::guard_nests(program, context.settings, &mut context.remarks, false)
});
pub const GUARD_INNER: Transformation = on_program("guard", |program, context| {
    loops::guard::guard_nests(program, context.settings, &mut context.remarks, true)
});

pub const FOLD_SINGLE_READS: Transformation = on_each("fold", folding::fold_single_reads);
pub const MULADD: Transformation = on_each("muladd", multiply_add::fuse);
pub const COUNT_ONLY: Transformation = on_each("count-loops", |function, context| {
    pass::apply(function, context, &[loops::counted::count])
});
pub const COUNT: Transformation = on_each("count-loops", |function, context| {
    pass::apply(function, context, COUNTING_RULES)
});
pub const BOUND_COUNTERS: Transformation = on_each("count-loops", loops::counters::bound_counters);
pub const FOLD: Transformation = on_each("fold", folding::fold);
pub const DELINEARISE: Transformation = on_each("delinearise", |function, context| {
    on_nests(function, context, &[loops::flat::delinearise])
});
pub const LOOPS: Transformation = on_each("loops", |function, context| {
    pass::apply(function, context, LOOP_RULES)
});
pub const REARRANGE: Transformation = on_each("rearrange", |function, context| {
    let has_inner_loop = |statement: &Statement| {
        statement.op.is_loop() && statement.op.regions().any(Region::has_loop)
    };
    (has_nest(function) || function.body.any(&has_inner_loop))
        && pass::apply(function, context, REARRANGING_RULES)
});
pub const PEEL: Transformation = on_each("peel", |function, context| {
    on_nests(function, context, PEELING_RULES)
});
pub const INTERLEAVE: Transformation = on_each("fuse", |function, context| {
    on_nests(
        function,
        context,
        &[|pass, own| pass.gated("fuse", loops::interleaved::join, own)],
    )
});
pub const WAVEFRONT: Transformation = on_each("wavefront", |function, context| {
    on_nests(
        function,
        context,
        &[|pass, own| pass.gated("tile-time", loops::wavefront::tile, own)],
    )
});
pub const HOIST: Transformation = on_each("hoist", hoisting::hoist);
pub const TABULATE: Transformation = on_each("hoist", tables::tabulate);
pub const UNROLL: Transformation = on_each("unroll", loops::unroll::unroll_folds);
pub const UNROLL_UPDATES: Transformation = on_each("unroll", loops::short_updates::unroll);
pub const UNROLL_LISTS: Transformation = on_each("unroll", loops::unroll::unroll_lists);
pub const COMPONENTS: Transformation = on_each("components", components::split);
pub const TURN_TRIANGLES: Transformation = on_each("distribute", column_triangles::turn);
pub const DISTRIBUTE: Transformation = on_each("distribute", distribution::distribute);
pub const TRANSPOSE: Transformation = on_each("transpose", transposed_copy::keep_copies);
pub const PLANES: Transformation = on_each("planes", planes::store_in_place);
pub const REROLL: Transformation = on_each("reroll", rerolling::reroll);
pub const FUSE: Transformation = on_each("fuse", fusion::fuse);
pub const INVERT_FUSED: Transformation = on_each("loops", |function, context| {
    on_nests(function, context, &[loops::invert_fused])
});
pub const JOIN_JOBS: Transformation = on_each("loops", |function, context| {
    on_nests(function, context, &[private_rows::sink_into_job])
});
pub const BATCH: Transformation = on_each("batch", |function, context| {
    let rule: Rule = |pass, own| pass.gated("forward", batching::batch, own);
    pass::apply_where(function, context, batching::is_candidate, &[rule])
});
pub const FILL_FIRST: Transformation = on_each("columns", |function, context| {
    let rule: Rule = |pass, own| pass.gated("rebuild", partial_updates::fill_first, own);
    pass::apply_where(
        function,
        context,
        partial_updates::has_folds_in_a_box,
        &[rule],
    )
});
pub const COLUMNS: Transformation = on_each("columns", column_folds::by_rows);
pub const EPILOGUES: Transformation = on_each("epilogues", epilogues::separate);
pub const STAGE: Transformation = on_each("stage", staging::stage);
pub const PACK: Transformation = on_each("pack", loops::pack::pack_columns);
pub const PACK_RECORDS: Transformation = on_each("pack", |function, context| {
    let rule: Rule = |pass, own| pass.gated("hoist", loops::records::transpose, own);
    pass::apply_where(function, context, loops::records::has_table, &[rule])
});
pub const VIEWS: Transformation = on_each("views", views::detach);
pub const COLLAPSE: Transformation = on_each("collapse", collapse::collapse);
pub const LINES: Transformation = on_each("lines", loops::sink::side_by_side);
pub const FORWARD: Transformation = on_each("forward", forwarding::forward);
pub const RECURRENCES: Transformation = on_each("recurrences", |function, context| {
    on_nests(function, context, RECURRENCE_RULES)
});
pub const RESIZE: Transformation = on_each("resize", resizing::resize);
pub const EXPLAIN_STORED: Transformation = on_each("stored", folding::explain_stored);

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
    branches::threading::nest,
    branches::merging::merge,
    clipping::clip,
    windows::centre,
    loops::simplify,
    |pass, statement| pass.gated("scalarise", loops::unroll::unroll_updates, statement),
];

/// Rules that wait until the others have settled.
const REARRANGING_RULES: &[Rule] = &[
    loops::counted::count_ahead,
    |pass, statement| pass.gated("convert", loops::separate_outputs, statement),
    |pass, statement| pass.gated("fuse", loops::fuse::accumulations, statement),
    |pass, statement| pass.gated("fuse", loops::fuse::into_update, statement),
    |pass, statement| pass.gated("fuse", loops::appends::fold_through, statement),
    |pass, statement| pass.gated("rebuild", partial_updates::narrow, statement),
    |pass, statement| pass.gated("fuse", private_rows::sink_into_fold, statement),
    |pass, statement| pass.gated("convert", loops::searches::separate, statement),
    |pass, statement| pass.gated("distribute", column_cells::separate_folds, statement),
    |pass, statement| pass.gated("convert", loops::selection::from_fold, statement),
    loops::rearrange,
    |pass, statement| pass.gated("rebuild", loops::borders::forget, statement),
];

/// Rules for the innermost loops that must keep their order.
const RECURRENCE_RULES: &[Rule] = &[
    branches::sinking::sink_folds,
    |pass, statement| pass.gated("convert", loops::selection::select, statement),
    |pass, statement| pass.gated("distribute", loops::strips::share_columns, statement),
    loops::appends::start_unset,
    branches::flattening::flatten,
    |pass, statement| pass.gated("forward", loops::jam::jam, statement),
    |pass, statement| pass.gated("forward", loops::behind::compute_behind, statement),
    |pass, statement| pass.gated("forward", loops::ahead::compute_ahead, statement),
];

const PEELING_RULES: &[Rule] = &[
    |pass, statement| pass.gated("convert", loops::peel::peel, statement),
    |pass, statement| pass.gated("convert", loops::peel::peel_first_element, statement),
];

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
