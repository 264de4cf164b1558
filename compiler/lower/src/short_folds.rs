//! Cheap paths for folds whose length is known only at run time, and turns out to be short.
//!
//!     { [i] -> sum(p[i] * p[i]) }             the lanes take several rows, and each folds its own
//!     for (i ..) y[i] -= sum(a * y[i-w:i]);   a plain loop, without lanes or blocks
//!     for (i ..) x[i] -= sum(l[i,:i] * x[:i]);   no blocks while it is short, and its newest terms in scalars
//!
//! Legal as a fold may be regrouped. Pays as combining the lanes takes longer than a few terms do, and as a vector cannot
//! be loaded until the scalar stores within it have reached the cache.

use itertools::Itertools;
use saccade_analysis::End;
use saccade_ir::*;

use crate::lowering::Lowering;
use crate::nest::Job;
use crate::schedule::{Plan, Setting};

/// A fold of at most this length is short.
const SHORT: i64 = 7;
const LARGEST_TERM: usize = 20;
/// So many iterations of a recurrence take as long as a store takes to reach the cache.
const NEWEST_TERMS: i64 = 2;
/// A fold of at most this length is less than a block.
const UNCUT: i64 = 1024;

fn only_folds(with: &With) -> bool {
    with.outputs
        .iter()
        .all(|output| matches!(output, Output::Fold(..)))
}

fn is_at_most(lowering: &mut Lowering, axis: Axis, longest: i64) -> Value {
    let length = lowering.source().affine(axis.upper) - lowering.source().affine(axis.lower);
    let room = lowering.copier.form(&(-length + longest));
    let builder = lowering.builder();
    builder.non_negative(builder.affine(room))
}

/// If the job has left the lanes to the folds in its body: the condition under which they are short.
pub fn across_rows<'a>(lowering: &mut Lowering<'a>, job: &Job<'_, 'a>) -> Option<Value> {
    let (nest, plan, values) = (job.nest, job.plan, job.nest.values);
    let (body, last) = (&nest.with.body, nest.with.axes.len() - 1);
    let is_candidate = nest.settings.optimise
        && nest.setting == Setting::Outermost
        && plan.vector_unroll.is_none()
        && plan.contraction.is_none()
        && plan.jam.is_none()
        && plan.order.iter().copied().eq(0..=last)
        && body.size() <= cost::SMALL_BODY
        && values.static_length(nest.with.axes[last]).is_none()
        // Which rows share the lanes would depend on the number of processes.
        && !lowering.is_shared();
    if !is_candidate || nest.may_reorder().and(nest.fits_lanes(last)).is_err() {
        return None;
    }
    let mut loops = Vec::new();
    body.walk(&mut |own| loops.extend(own.op.is_loop().then_some(own)));
    let inside = body.defined();
    let row_of = |own: &Statement| match &own.op {
        Op::With(fold) if only_folds(fold) && !fold.body.has_loop() => {
            let row = fold.axes[fold.axes.len() - 1];
            let is_fixed = [row.lower, row.upper]
                .iter()
                .all(|end| !inside.contains(end));
            (is_fixed && values.static_length(row).is_none()).then_some(row)
        }
        _ => None,
    };
    let rows: Vec<Axis> = loops.into_iter().map(row_of).collect::<Option<_>>()?;
    let row = rows.into_iter().all_equal_value().ok()?;
    let is_short = is_at_most(lowering, row, SHORT);
    (lowering.builder().decide(is_short) != Some(false)).then_some(is_short)
}

/// If the job is a fold that reads what the last iterations of a recurrence stored: at which end.
pub fn newest_end(lowering: &Lowering, job: &Job) -> Option<End> {
    let index = job.nest.with.body.params.first()?;
    lowering.trailing_folds.get(index).copied()
}

pub fn is_old(builder: &mut Builder, index: Value, whole: Axis, newest: End) -> Value {
    let age = match newest {
        End::Lower => builder.affine(index) - builder.affine(whole.lower),
        End::Upper => builder.affine(whole.upper) - builder.affine(index) - 1,
    };
    builder.non_negative(age - NEWEST_TERMS)
}

/// Builds the job's loops, and a plain one beside them if it is a fold that a recurrence may wait for.
pub fn or_plain_loop<'a>(
    lowering: &mut Lowering<'a>,
    job: &Job<'_, 'a>,
    starts: Vec<Value>,
) -> Vec<Value> {
    let (nest, with) = (job.nest, job.nest.with);
    let is_candidate = nest.settings.optimise
        && nest.setting == Setting::Outermost
        && job.plan.vector_unroll.is_some()
        && with.axes.len() == 1
        && only_folds(with)
        && with.body.size() <= LARGEST_TERM
        && !with.body.has_loop()
        && nest.values.static_length(with.axes[0]).is_none()
        && lowering.cut_axis(with).is_none();
    // Only a window that slides with the loop around it is short in all iterations.
    let slides = || {
        let outer = lowering.contexts.around(&with.body).indices.last();
        let length =
            nest.values.affine(with.axes[0].upper) - nest.values.affine(with.axes[0].lower);
        outer.is_some_and(|&outer| {
            length.coefficient(outer) == 0
                && with.body.any(&|read| match &read.op {
                    Op::Pure(Expr::Sel(_, at)) => at.last().is_some_and(|&last| {
                        let lower = nest.values.affine(with.axes[0].lower);
                        nest.values
                            .affine(last)
                            .substitute(with.body.params[0], &lower)
                            .coefficient(outer)
                            != 0
                    }),
                    _ => false,
                })
        })
    };
    let (plain, longest) = if is_candidate && newest_end(lowering, job).is_some() {
        let uncut = Plan {
            parallel: false,
            ..job.plan.clone()
        };
        (
            uncut,
            if nest.settings.tiny_blocks {
                SHORT
            } else {
                UNCUT
            },
        )
    } else if is_candidate && slides() {
        (Plan::plain(nest), SHORT)
    } else {
        return lowering.run(job, starts);
    };
    let is_short = is_at_most(lowering, with.axes[0], longest);
    lowering.choose(is_short, |lowering, is_short| match is_short {
        true => lowering.run(&job.with_plan(&plain), starts.clone()),
        false => lowering.run(job, starts.clone()),
    })
}
