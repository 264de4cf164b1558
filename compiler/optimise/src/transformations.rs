//! The transformations of the with-loop IR, and the rules that each is made of.

use rayon::prelude::*;
use saccade_ir::*;
use saccade_schedule::{Context, Kind, Transformation, on_each, on_program};

use crate::branches;
use crate::column_triangles;
use crate::components;
use crate::pass::{self, Rule};
use crate::tables;
use crate::windows;
use crate::*;

pub const PRUNE: Transformation = on_program("prune", |program, _| {
    infer_effects(program);
    program.functions.par_iter_mut().for_each(remove_dead_code);
    reachable::drop_unreachable_functions(program);
    vec![true; program.functions.len()]
});
pub const DROP_UNCALLED: Transformation = on_program("uncalled", |program, _| {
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

pub const SHARE: Transformation = on_each("share", repeats::share);
pub const FOLD_SINGLE_READS: Transformation = on_each("fold", folding::fold_single_reads);
pub const MULADD: Transformation = on_each("muladd", multiply_add::fuse);
pub const COUNT_ONLY: Transformation = on_each("count-loops", |function, context| {
    pass::apply(function, context, &[Rule::free(loops::counted::count)])
});
pub const COUNT: Transformation = on_each("count-loops", |function, context| {
    pass::apply(function, context, COUNTING_RULES)
});
pub const NARROW_COUNTERS: Transformation = on_each("count-loops", |function, context| {
    let rule = Rule::free(loops::wide_counters::narrow);
    pass::apply_where(function, context, loops::wide_counters::has_one, &[rule])
});
pub const BOUND_COUNTERS: Transformation = on_each("count-loops", loops::counters::bound_counters);
pub const FOLD: Transformation = on_each("fold", folding::fold);
pub const DELINEARISE: Transformation = on_each("delinearise", |function, context| {
    on_nests(function, context, &[Rule::free(loops::flat::delinearise)])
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
        &[Rule::step(Kind::Fuse, loops::interleaved::join)],
    )
});
pub const STATES_AHEAD: Transformation = on_each("recurrences", |function, context| {
    let rule = Rule::step(Kind::Forward, loops::behind::compute_loops_behind);
    pass::apply_where(function, context, loops::behind::has_scalar_loops, &[rule])
});
pub const WAVEFRONT: Transformation = on_each("wavefront", |function, context| {
    on_nests(
        function,
        context,
        &[Rule::step(Kind::TileTime, loops::wavefront::tile)],
    )
});
pub const HOIST: Transformation = on_each("hoist", hoisting::hoist);
pub const TABULATE: Transformation = on_each("hoist", tables::tabulate);
pub const UNROLL: Transformation = on_each("unroll", loops::unroll::unroll_folds);
pub const UNROLL_UPDATES: Transformation = on_each("unroll", loops::short_updates::unroll);
pub const UNROLL_LISTS: Transformation = on_each("unroll", loops::unroll::unroll_lists);
pub const COMPONENTS: Transformation = on_each("components", components::split);
pub const TURN_TRIANGLES: Transformation = on_each("distribute", column_triangles::turn);
pub const SELECT_TERMS: Transformation = on_each("distribute", distribution::selections::select);
pub const DISTRIBUTE: Transformation = on_each("distribute", distribution::distribute);
pub const DISTRIBUTE_STRIPS: Transformation =
    on_each("distribute", distribution::strips::distribute);
pub const LAYOUT: Transformation = on_each("transpose", |function, context| {
    on_nests(
        function,
        context,
        &[Rule::step(Kind::Pack, loops::layout::transpose)],
    )
});
pub const TRANSPOSE: Transformation = on_each("transpose", transposed_copy::keep_copies);
pub const PLANES: Transformation = on_each("planes", planes::store_in_place);
pub const REROLL: Transformation = on_each("reroll", rerolling::reroll);
pub const FUSE: Transformation = on_each("fuse", fusion::fuse);
pub const FUSE_ROWS: Transformation = on_each("fuse", row_fusion::fuse_rows);
pub const INVERT_FUSED: Transformation = on_each("loops", |function, context| {
    on_nests(function, context, &[Rule::free(loops::invert_fused)])
});
pub const JOIN_JOBS: Transformation = on_each("loops", |function, context| {
    on_nests(
        function,
        context,
        &[Rule::free(private_rows::sink_into_job)],
    )
});
pub const BATCH: Transformation = on_each("batch", |function, context| {
    let rule = Rule::step(Kind::Forward, batching::batch);
    pass::apply_where(function, context, batching::is_candidate, &[rule])
});
pub const FILL_FIRST: Transformation = on_each("columns", |function, context| {
    let rule = Rule::step(Kind::Rebuild, partial_updates::fill_first);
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
    let rule = Rule::step(Kind::Hoist, loops::records::transpose);
    pass::apply_where(function, context, loops::records::has_table, &[rule])
});
pub const VIEWS: Transformation = on_each("views", views::detach);
pub const COLLAPSE: Transformation = on_each("collapse", collapse::collapse);
pub const LINES: Transformation = on_each("lines", loops::sink::side_by_side);
pub const FORWARD: Transformation = on_each("forward", forwarding::forward);
pub const RECURRENCES: Transformation = on_each("recurrences", |function, context| {
    on_nests(function, context, RECURRENCE_RULES)
});
pub const JOIN_UPDATES: Transformation = on_each("updates", line_updates::join);
pub const RESIZE: Transformation = on_each("resize", resizing::resize);
pub const EXPLAIN_STORED: Transformation = on_each("stored", folding::explain_stored);

/// Rules that give loops their indices. They are tried on each statement in this order.
const COUNTING_RULES: &[Rule] = &[
    Rule::free(loops::unchanged::drop_unchanged),
    Rule::free(loops::counted::count),
    Rule::free(loops::induction::substitute),
];

/// Rules that reshape loops.
const LOOP_RULES: &[Rule] = &[
    Rule::free(loops::unchanged::drop_unchanged),
    Rule::free(loops::counted::count),
    Rule::free(loops::counted::run_once),
    Rule::free(loops::induction::substitute),
    Rule::free(loops::induction::merge_twins),
    Rule::free(loops::cells::drop_overwritten),
    Rule::free(copies::drop_copy),
    Rule::free(narrow_sums::narrow),
    Rule::free(nested_folds::drop_single_axes),
    Rule::free(nested_folds::shift_index),
    Rule::step(Kind::Convert, loops::rows::by_element),
    Rule::step(Kind::Scalarise, loops::unroll::unroll),
    Rule::step(Kind::Rebuild, whole_updates::rebuild),
    Rule::step(Kind::Merge, nested_folds::merge),
    Rule::step(Kind::Scalarise, scalarise::scalarise),
    Rule::step(Kind::Scalarise, planes::unroll),
    Rule::free(branches::threading::nest),
    Rule::free(branches::merging::merge),
    Rule::free(clipping::clip),
    Rule::free(striding::stride),
    Rule::free(windows::centre),
    Rule::free(loops::simplify),
    Rule::step(Kind::Scalarise, loops::unroll::unroll_updates),
];

/// Rules that wait until the others have settled.
const REARRANGING_RULES: &[Rule] = &[
    Rule::free(loops::counted::count_ahead),
    Rule::step(Kind::Convert, loops::separate_outputs),
    Rule::step(Kind::Fuse, loops::fuse::accumulations),
    Rule::step(Kind::Fuse, loops::fuse::into_update),
    Rule::step(Kind::Fuse, loops::appends::fold_through),
    Rule::step(Kind::Rebuild, partial_updates::narrow),
    Rule::step(Kind::Fuse, private_rows::sink_into_fold),
    Rule::step(Kind::Convert, loops::searches::separate),
    Rule::step(Kind::Distribute, column_cells::separate_folds),
    Rule::step(Kind::Convert, loops::selection::from_fold),
    Rule::step(Kind::Convert, branches::masking::mask),
    Rule::free(loops::rearrange),
    Rule::step(Kind::Rebuild, loops::borders::forget),
];

/// Rules for the innermost loops that must keep their order.
const RECURRENCE_RULES: &[Rule] = &[
    Rule::free(branches::sinking::sink_folds),
    Rule::step(Kind::Convert, loops::selection::select),
    Rule::step(Kind::Distribute, loops::strips::share_columns),
    Rule::free(loops::appends::start_unset),
    Rule::free(branches::flattening::flatten),
    Rule::step(Kind::Forward, loops::jam::jam),
    Rule::step(Kind::Forward, loops::behind::compute_behind),
    Rule::step(Kind::Forward, loops::ahead::compute_ahead),
];

const PEELING_RULES: &[Rule] = &[
    Rule::step(Kind::Convert, loops::peel::peel),
    Rule::step(Kind::Convert, loops::peel::peel_first_element),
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
