//! Gives the dear work after a fold along rows a with-loop of its own.
//!
//!     { [i] -> exp(sum(x[i] * w)) }   ==>   t = { [i] -> sum(x[i] * w) }; { [i] -> exp(t[i]) }
//!
//! Always legal. Pays because the fold takes the lanes, which would leave the rest of the body scalar.

use itertools::Itertools;
use saccade_analysis::{Stride, Variance};
use saccade_ir::*;
use saccade_schedule::{Context, Kind};

use crate::pass::{self, Pass, Rule, are_cheap};

pub fn separate(function: &mut Function, context: &mut Context) -> bool {
    pass::apply_where(
        function,
        context,
        |statement, values| find(statement, values).is_some(),
        &[Rule::step(Kind::Distribute, in_two_steps)],
    )
}

/// The with-loop, and the position of the fold in its body.
fn find<'a>(statement: &'a Statement, values: &Values) -> Option<(&'a With, usize)> {
    let Op::With(with) = &statement.op else {
        return None;
    };
    let position = with
        .body
        .statements
        .iter()
        .positions(|own| own.has_loop())
        .exactly_one()
        .ok()?;
    let inner = &with.body.statements[position];
    let Op::With(fold) = &inner.op else {
        return None;
    };
    let is_scalar = |&value: &Value| !values.ty(value).is_counted();
    if with.axes.len() > 1
        || values
            .static_volume(&fold.axes)
            .is_some_and(|length| length < cost::LONGEST_UNROLLED + 1)
        || with.body.cycles(values) - fold.body.cycles(values) < cost::DEAR_CYCLES
        || !inner
            .results
            .iter()
            .chain(&with.body.results)
            .all(is_scalar)
        || !are_cheap(&with.body.statements[..position], values)
        || with.body.has_call()
        || statement.effect() != Effect::None
    {
        return None;
    }
    let later = Region {
        statements: with.body.statements[position + 1..].to_vec(),
        ..Region::default()
    };
    let variance = Variance::of(
        &with.body,
        &[with.body.params[0], fold.body.params[fold.axes.len() - 1]],
        values,
    );
    let runs_along_rows = |read: &Statement| matches!(&read.op, Op::Pure(Expr::Sel(array, at)) if [0, 1].map(|index| variance.stride(*array, at, index)) == [Stride::Scattered, Stride::Contiguous]);
    if later.cycles(values) >= cost::DEAR_CYCLES && fold.body.any(&runs_along_rows) {
        Some((with, position))
    } else {
        None
    }
}

fn in_two_steps<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some((with, position)) = find(statement, pass.values) else {
        return false;
    };
    tabulate_folds(pass, statement, with, &[position]);
    pass.remarks.add(
        statement.site,
        "what follows its fold has a loop of its own",
    );
    true
}

/// Builds a with-loop of one axis, which reads the results of the folds at these positions of its body from tables.
pub fn tabulate_folds<'a>(
    pass: &mut Pass<'a>,
    statement: &'a Statement,
    with: &'a With,
    positions: &[usize],
) {
    let rows = pass.copier.axis(with.axes[0]);
    let length = pass.builder().length(rows);
    let axes = vec![pass.builder().axis_to(length)];
    pass.locally(|pass| {
        for &position in positions {
            let inner = &with.body.statements[position];
            let body = pass.over(&axes, |pass, offset| {
                let row = pass.builder().add(rows.lower, offset[0]);
                pass.builder().assume_within(row, rows);
                pass.copier.bind(with.body.params[0], row);
                pass.statements(&with.body.statements[..=position]);
                pass.copier.values(&inner.results)
            });
            let outputs = vec![Output::Fresh; inner.results.len()];
            let tables = pass.builder().plain_with(axes.clone(), body, outputs);
            pass.replace(inner.results[0], move |pass, inner| {
                let row = pass.copier.value(with.body.params[0]);
                let offset = pass.builder().sub(row, rows.lower);
                let totals = tables
                    .iter()
                    .map(|&table| pass.builder().sel(table, &[offset]))
                    .collect_vec();
                pass.copier.bind_all(&inner.results, &totals);
            });
        }
        pass.copy(statement);
    });
}
