//! Makes each row of an array in the iteration of a fold that alone reads it.
//!
//!     d = { [i,c] -> f(i, c) }; sum({ [i] -> argmin(d[i]) })   ==>   sum({ [i] -> argmin({ [c] -> f(i, c) }) })
//!
//! It serves the arrays that are too costly to fold, as their elements are read more than once. Legal as folding is. Pays as only
//! a row is ever stored. Where the reader makes an array, lowering runs the two a tile of rows at a time.

use itertools::Itertools;
use saccade_ir::*;

use crate::pass::Pass;

pub fn sink<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let (Op::With(with), &[array], values) = (&statement.op, &statement.results[..], pass.values)
    else {
        return false;
    };
    if with.outputs != [Output::Fresh]
        || with.axes.len() < 2
        || values.extents(array).len() != with.axes.len()
        || with.body.has_loop()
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
    let Op::With(fold) = &reader.op else {
        return false;
    };
    let reads = users
        .iter()
        .map(|&user| timeline.moments[user].statement)
        .collect_vec();
    let is_of_own_row = |read: &&Statement| matches!(&read.op, Op::Pure(Expr::Sel(_, at)) if at[0] == fold.body.params[0]);
    if fold.axes != with.axes[..1]
        || !fold
            .outputs
            .iter()
            .all(|output| matches!(output, Output::Fold(..)))
        || !fold.body.has_loop()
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
            pass.copier.axes(&fold.axes),
            pass.copier.axes(&with.axes[1..]),
        );
        let outputs = fold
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
            pass.inline(&fold.body, index)
        });
        let results = pass.builder().plain_with(axes, body, outputs);
        pass.copier.bind_all(&reader.results, &results);
    });
    true
}
