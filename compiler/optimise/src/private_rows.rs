//! Makes each row of an array in the iteration of a fold that alone reads it.
//!
//!     d = { [i,c] -> f(i, c) }; sum({ [i] -> argmin(d[i]) })   ==>   sum({ [i] -> argmin({ [c] -> f(i, c) }) })
//!
//! It serves the arrays that are too costly to fold, as their elements are read more than once. Legal as folding is. Pays as only
//! a row is ever stored. Where the reader makes an array, lowering runs the two a tile of rows at a time; among
//! processes each with-loop is a job of its own, so there the rows are made in that reader too.

use itertools::Itertools;
use saccade_ir::*;

use crate::pass::Pass;

/// A longer fold in the elements may be a contraction, which needs many rows at once.
const LONGEST_FOLD: i64 = 16;

pub fn sink_into_fold<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let is_fold = |output: &Output| matches!(output, Output::Fold(..));
    matches!(&statement.op, Op::With(with) if !with.body.has_loop())
        && sink(pass, statement, is_fold)
}

pub fn sink_into_job<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let is_short = |&axis: &Axis| {
        values
            .static_length(axis)
            .is_some_and(|length| length <= LONGEST_FOLD)
    };
    let is_long = |inner: &Statement| match &inner.op {
        Op::With(with) => !with.axes.iter().all(is_short),
        other => other.is_loop(),
    };
    let is_new = |output: &Output| matches!(output, Output::Fresh | Output::Fold(..));
    matches!(&statement.op, Op::With(with) if !with.body.any(&is_long))
        && sink(pass, statement, is_new)
}

fn sink<'a>(pass: &mut Pass<'a>, statement: &'a Statement, suits: fn(&Output) -> bool) -> bool {
    let (Op::With(with), &[array], values) = (&statement.op, &statement.results[..], pass.values)
    else {
        return false;
    };
    if with.outputs != [Output::Fresh]
        || with.axes.len() < 2
        || values.extents(array).len() != with.axes.len()
        || statement.effect() != Effect::None
    {
        return false;
    }
    let timeline = pass.timeline();
    let (Some(own), Some(users)) = (timeline.maker(array), timeline.users(array)) else {
        return false;
    };
    let Ok(Some(holder)) = users
        .iter()
        .map(|&user| timeline.holder(user, own))
        .all_equal_value()
    else {
        return false;
    };
    let reader = timeline.moments[holder].statement;
    let Op::With(reading) = &reader.op else {
        return false;
    };
    let reads = users
        .iter()
        .map(|&user| timeline.moments[user].statement)
        .collect_vec();
    let is_of_own_row = |read: &&Statement| matches!(&read.op, Op::Pure(Expr::Sel(_, at)) if at[0] == reading.body.params[0]);
    if reading.axes != with.axes[..1]
        || !reading.outputs.iter().all(suits)
        || reader
            .results
            .iter()
            .any(|&result| values.extents(result).len() > 1)
        || !reading.body.has_loop()
        || reader.effect() != Effect::None
        || !reads.iter().all(is_of_own_row)
        || !timeline.may_wait(own, holder)
        || pass.is_replaced(reader)
    {
        return false;
    }
    pass.remarks.add_about(
        Topic::Folded,
        statement.site,
        "each row is made where it is read",
    );
    pass.replace(reader.results[0], move |pass, reader| {
        let (axes, columns) = (
            pass.copier.axes(&reading.axes),
            pass.copier.axes(&with.axes[1..]),
        );
        let outputs = reading
            .outputs
            .iter()
            .map(|&output| pass.copier.output(output))
            .collect();
        let body = pass.over(&axes, |pass, index| {
            let body = pass.over(&columns, |pass, rest| {
                pass.inline(&with.body, &[index, rest].concat())
            });
            let row = pass
                .builder()
                .plain_with(columns.clone(), body, vec![Output::Fresh]);
            pass.copier.bind(array, row[0]);
            reads.iter().for_each(|read| {
                pass.resubscript(read, |pass, subscripts| {
                    pass.copier.values(&subscripts[1..])
                })
            });
            pass.inline(&reading.body, index)
        });
        let results = pass.builder().plain_with(axes, body, outputs);
        pass.copier.bind_all(&reader.results, &results);
    });
    true
}
