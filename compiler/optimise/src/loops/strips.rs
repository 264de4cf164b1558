//! Gives the threads strips of columns, where rows follow from each other but columns do not.
//!
//!     for (i ..) a[i] = a[i] + c * a[i - 1];   ==>   for each strip, in any order: for (i ..) a[i,strip] = a[i,strip] + c * a[i - 1,strip];
//!
//! Legal when each with-loop reads what the loop makes or updates only at its own last index: no value then passes from one
//! column to another. Pays as the threads need not meet after each row, which is seldom long enough to share.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_analysis::Loop;
use saccade_ir::*;

use super::Nest;
use crate::pass::Pass;

/// In columns. A narrower strip would read memory in pieces too short for the prefetcher.
const NARROWEST: i64 = 192;
const WIDEST: i64 = 768;

/// The statement's with-loop, if it makes one row, of which each element needs only its own column of the arrays `inside`.
fn as_row<'a>(
    statement: &'a Statement,
    inside: &FxHashSet<Value>,
    values: &Values,
) -> Option<&'a With> {
    let Op::With(with) = &statement.op else {
        return None;
    };
    let (columns, rows) = with.axes.split_last()?;
    let is_changing = |value: Value| inside.contains(&value) && values.ty(value).is_counted();
    let (mut uses, mut own_reads) = (0, 0);
    with.body
        .for_each_use(&mut |value| uses += usize::from(is_changing(value)));
    with.body.walk(&mut |read| {
        own_reads += usize::from(matches!(&read.op, Op::Pure(Expr::Sel(array, at)) if is_changing(*array) && at.last() == with.body.params.last()));
    });
    let is_row = |&result: &Value| {
        values.extents(result).len() == with.axes.len()
            && !values
                .extents(result)
                .iter()
                .any(|extent| inside.contains(extent))
    };
    let fits = uses == own_reads
        && values.static_volume(rows) == Some(1)
        && values
            .static_length(*columns)
            .is_none_or(|length| length >= 2 * NARROWEST)
        && !inside.contains(&columns.lower)
        && !inside.contains(&columns.upper)
        && statement.results.iter().all(is_row);
    if fits { Some(with) } else { None }
}

pub fn share_columns<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let Some(root) =
        Loop::of(statement).filter(|root| root.body.has_loop() && root.has_fixed_shapes(values))
    else {
        return false;
    };
    let inside = root.body.defined();
    let is_scalar_work = |own: &&Statement| {
        let mut is_plain = matches!(own.op, Op::Pure(_) | Op::Check(_))
            && !own
                .results
                .iter()
                .any(|&result| values.ty(result).is_counted());
        own.for_each_use(&mut |value| {
            is_plain &= !inside.contains(&value) || !values.ty(value).is_counted()
        });
        is_plain
    };
    let rows = root
        .body
        .statements
        .iter()
        .filter(|own| !is_scalar_work(own))
        .map(|own| Some((own, as_row(own, &inside, values)?)));
    let (Some(rows), Some(nest)) = (rows.collect::<Option<Vec<_>>>(), Nest::of(pass, statement))
    else {
        return false;
    };
    let accesses = &nest.dependences.accesses;
    let updates_a_variable = |output: &Output| {
        output
            .operand()
            .is_none_or(|base| accesses.variable_of(base).is_some())
    };
    if nest.context.is_in_with_loop
        || accesses.regular().count() != root.inits.len()
        || !rows
            .iter()
            .flat_map(|row| &row.1.outputs)
            .all(updates_a_variable)
        || nest.dependences.roles(root, pass.settings).is_ok()
    {
        return false;
    }
    let columns = rows
        .iter()
        .map(|(_, with)| pass.copier.axis(with.axes[with.axes.len() - 1]))
        .collect_vec();
    let (iterations, inits, tiny) = (
        pass.copier.axis(root.axis),
        pass.copier.values(root.inits),
        pass.settings.tiny_blocks,
    );
    let builder = pass.builder();
    let hull = |a: Axis, b: Axis| Axis {
        lower: builder.min(a.lower, b.lower),
        upper: builder.max(a.upper, b.upper),
    };
    let all = columns
        .into_iter()
        .reduce(hull)
        .expect("the body has a loop");
    let (count, width) = cut(builder, all, tiny);
    let numbers = builder.axis_to(count);
    let results = pass.without_rules(|pass| {
        pass.repeat(numbers, inits, |pass, number, carried| {
            let builder = pass.builder();
            builder.declare_unordered();
            let offset = builder.mul(number, width);
            let lower = builder.add(all.lower, offset);
            let strip = Axis {
                lower,
                upper: builder.add(lower, width),
            };
            pass.locally(|pass| {
                for &(row, with) in &rows {
                    pass.replace(row.results[0], move |pass, row| {
                        within_strip(pass, row, with, strip)
                    });
                }
                pass.repeat(iterations, carried, |pass, index, carried| {
                    pass.inline(root.body, &[vec![index], carried].concat())
                })
            })
        })
    });
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks.add(
        root.site(),
        "runs down strips of columns, which the threads share",
    );
    true
}

/// The number of strips, which is one or even, and their width, which is a multiple of any vector's.
fn cut(builder: &mut Builder, all: Axis, tiny: bool) -> (Value, Value) {
    let (narrowest, widest, step) = if tiny {
        (2, 3, 1)
    } else {
        (NARROWEST, WIDEST, 16)
    };
    let (length, one) = (builder.length(all), builder.index(1));
    let pairs = builder.strips(all, 2 * widest).upper;
    let (even, is_wide) = (
        builder.times(pairs, 2),
        builder.non_negative(builder.affine(length) - 2 * narrowest),
    );
    let count = builder.select(is_wide, even, one);
    let count = builder.max(count, one);
    let least = builder.binary(BinaryOp::Div, length, count);
    let least = builder.plus(least, 1);
    let least = builder.axis_to(least);
    let steps = builder.strips(least, step).upper;
    (count, builder.times(steps, step))
}

fn within_strip<'a>(pass: &mut Pass<'a>, row: &'a Statement, with: &'a With, strip: Axis) {
    let mut axes = pass.copier.axes(&with.axes);
    let last = axes.len() - 1;
    let columns = axes[last];
    axes[last] = pass.builder().intersection(columns, strip);
    let mut outputs = Vec::new();
    for (&output, &result) in with.outputs.iter().zip(&row.results) {
        let ty = pass.copier.ty(result);
        outputs.push(match output {
            Output::Fresh => Output::Into(pass.builder().expr(Expr::Unset, ty)),
            _ => pass.copier.output(output),
        });
    }
    let body = pass.over(&axes, |pass, index| pass.inline(&with.body, index));
    let results = pass.builder().plain_with(axes, body, outputs);
    pass.copier.bind_all(&row.results, &results);
}
