//! Finds the with-loop that folds along the rows of a matrix whose columns another folds.

use itertools::Itertools;
use saccade_ir::*;

use crate::pass::Pass;

#[derive(Clone, Copy)]
pub struct Companion<'a> {
    pub statement: &'a Statement,
    with: &'a With,
}

impl<'a> Companion<'a> {
    /// `fold` runs down the columns, within `statement`.
    pub fn find(pass: &Pass<'a>, statement: &'a Statement, fold: &'a With) -> Option<Self> {
        let (timeline, values, row) = (pass.timeline(), pass.values, fold.body.params[0]);
        let own = timeline.maker(
            *statement
                .results
                .iter()
                .find(|&&result| values.ty(result).is_counted())?,
        )?;
        let mut matrices = Vec::new();
        fold.body.walk(&mut |read| {
            if let Op::Pure(Expr::Sel(array, at)) = &read.op
                && at.len() > 1
                && at[0] == row
            {
                matrices.push(*array);
            }
        });
        let is_companion = |&user: &usize| {
            let number = timeline.holder(user, own).filter(|&number| number != own)?;
            let other = timeline.moments[number].statement;
            let (Op::With(with), Op::Pure(Expr::Sel(_, at))) =
                (&other.op, &timeline.moments[user].statement.op)
            else {
                return None;
            };
            let is_vector = |&result: &Value| values.extents(result).len() == 1;
            let is_rowwise = with.axes == fold.axes
                && at[0] == with.body.params[0]
                && with.outputs.iter().all(|output| *output == Output::Fresh)
                && other.results.iter().all(is_vector);
            // An earlier one must not be needed before, nor at other rows; a later one must not need anything since.
            let is_late_or_own_row = |reader: usize| match timeline.holder(reader, own) {
                Some(holder) if holder == own => {
                    matches!(&timeline.moments[reader].statement.op, Op::Pure(Expr::Sel(_, at)) if at[0] == row)
                }
                holder => holder.is_none_or(|holder| holder > own),
            };
            let may_move = if number < own {
                timeline.may_wait(number, own)
                    && other
                        .results
                        .iter()
                        .all(|&made| timeline.operand_users(made).all(is_late_or_own_row))
            } else {
                let since = timeline.moments[own..number]
                    .iter()
                    .flat_map(|moment| &moment.statement.results)
                    .collect_vec();
                !timeline.has_effect(&(own..number))
                    && !with
                        .body
                        .free_values(values)
                        .iter()
                        .any(|value| since.contains(&value))
            };
            let fits = is_rowwise
                && may_move
                && other.effect() == Effect::None
                && !pass.is_replaced(other);
            if fits {
                Some(Self {
                    statement: other,
                    with,
                })
            } else {
                None
            }
        };
        matrices
            .into_iter()
            .flat_map(|matrix| timeline.operand_users(matrix))
            .collect_vec()
            .iter()
            .find_map(is_companion)
    }

    /// Computes these rows into the arrays, which then stand for its results.
    pub fn some_rows(
        self,
        pass: &mut Pass<'a>,
        own: Axis,
        all: Axis,
        arrays: Vec<Value>,
    ) -> Vec<Value> {
        let body = pass.over(&[own], |pass, row| {
            pass.builder().assume_within(row[0], all);
            pass.inline(&self.with.body, row)
        });
        let outputs = arrays.into_iter().map(Output::Into).collect();
        let arrays = pass.builder().plain_with(vec![own], body, outputs);
        pass.copier.bind_all(&self.statement.results, &arrays);
        arrays
    }
}
