//! Makes the checks of a nest before its adjoint.
//!
//! The primal may be dead, and a gather visits only the iterations that reach its elements, so neither is sure to report
//! an error. Each check runs over just the axes that it depends on, which costs a contraction next to nothing.

use itertools::Itertools;
use saccade_analysis::Variance;
use saccade_ir::*;

use super::Reverse;
use super::nests::Nest;
use crate::arrays::close_with;

impl<'a> Reverse<'a> {
    pub(super) fn check_nest(&mut self, nest: &Nest<'a>) {
        let variance =
            Variance::of_statements(nest.statements.iter().copied(), &nest.indices, self.values);
        let mask = |statement: &Statement| {
            let mut mask = 0;
            statement.for_each_use(&mut |value| mask |= variance.mask(value));
            statement
                .results
                .iter()
                .flat_map(|&result| self.values.extents(result))
                .fold(mask, |mask, &extent| mask | variance.mask(extent))
        };
        let masks = nest
            .statements
            .iter()
            .map(|statement| mask(statement))
            .collect_vec();
        let checked = nest
            .statements
            .iter()
            .zip(&masks)
            .filter(|(statement, _)| holds_check(statement));
        let checked = checked.map(|(_, &mask)| mask).unique().collect_vec();
        let widest = checked.iter().filter(|&&own| {
            !checked
                .iter()
                .any(|&other| other != own && other & own == own)
        });
        let axes = self.copier.axes(&nest.axes);
        for &within in widest {
            let b = self.builder();
            let (is_inhabited, yes, once) = (b.is_inhabited(&axes), b.bool(true), b.index(1));
            let once = b.axis_to(once);
            let own = |(at, &axis): (usize, &Axis)| {
                if within & Variance::bit(at) != 0 {
                    axis
                } else {
                    once
                }
            };
            let own = axes.iter().enumerate().map(own).collect_vec();
            let statements = nest
                .statements
                .iter()
                .zip(&masks)
                .filter(|(_, mask)| *mask & !within == 0);
            let statements = statements.map(|(&statement, _)| statement).collect_vec();
            let passed = self.choose(is_inhabited, |this, is_inhabited| {
                if !is_inhabited {
                    return vec![yes];
                }
                let index = this.builder().open_loop(&own);
                this.copier.bind_all(&nest.indices, &index);
                let passed = this.witness(statements.iter().copied());
                close_with(
                    this.builder(),
                    &own,
                    vec![passed],
                    vec![Output::Fold(BinaryOp::And, yes)],
                )
            });
            self.builder().check(
                passed[0],
                "a check of a differentiated function failed",
                Vec::new(),
            );
        }
    }

    /// Builds the statements, and gives a truth that keeps the checks in their branches alive.
    fn witness(&mut self, statements: impl Iterator<Item = &'a Statement>) -> Value {
        let mut passed = self.builder().bool(true);
        for statement in statements {
            self.at(statement.site, |this| this.statement(statement));
            if let Op::If {
                condition,
                then,
                otherwise,
            } = &statement.op
                && holds_check(statement)
            {
                let condition = self.copier.value(*condition);
                let own = self.choose(condition, |this, truth| {
                    vec![this.witness(if truth { then } else { otherwise }.statements.iter())]
                });
                passed = self.builder().and(passed, own[0]);
            }
        }
        passed
    }
}

/// Whether it is a check, or a branch with one. A loop makes its own checks when it is computed.
fn holds_check(statement: &Statement) -> bool {
    match &statement.op {
        Op::Check(_) => true,
        Op::If {
            then, otherwise, ..
        } => then
            .statements
            .iter()
            .chain(&otherwise.statements)
            .any(holds_check),
        _ => false,
    }
}
