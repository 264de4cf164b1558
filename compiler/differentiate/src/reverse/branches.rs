//! Branches. The recorded one hands out what is dear to compute, and the one that unwinds it computes the rest again.

use itertools::Itertools;
use saccade_ir::*;

use super::tapes::{Bundle, Shape};
use super::{COSTLY_CYCLES, Record, Reverse};
use crate::arrays::zeros;

/// For each statement of one side of a branch, its results if they are kept, and its own record.
pub type Arm = Vec<(Option<Vec<Value>>, Record)>;

impl Bundle for Record {
    fn each(&mut self, visit: &mut dyn FnMut(&mut Value, Shape)) {
        match self {
            Record::Nothing => {}
            Record::Branch(arms) => arms.iter_mut().for_each(|arm| arm.each(visit)),
            Record::Loop(history) => history.each(visit),
            Record::Slopes(slopes) => slopes
                .iter_mut()
                .for_each(|slope| visit(slope, Shape::Fixed)),
        }
    }
}

impl Bundle for Arm {
    fn each(&mut self, visit: &mut dyn FnMut(&mut Value, Shape)) {
        for (results, record) in self {
            results
                .iter_mut()
                .flatten()
                .for_each(|result| visit(result, Shape::Fixed));
            record.each(visit);
        }
    }
}

impl<'a> Reverse<'a> {
    fn is_kept(&self, statement: &Statement) -> bool {
        match &statement.op {
            Op::Pure(Expr::Sel(..)) => self.keeps_reads,
            Op::Pure(Expr::Update(..) | Expr::Resize(..) | Expr::Unset) => true,
            Op::Pure(expr) => {
                crate::activity::is_real(self.values, statement.results[0])
                    && expr.cycles(self.values) >= COSTLY_CYCLES
            }
            Op::Check(_) => false,
            _ => true,
        }
    }

    /// Both sides are built even if the condition is known, so that a record has one form.
    pub(super) fn record_branch(
        &mut self,
        statement: &'a Statement,
        condition: Value,
        regions: [&'a Region; 2],
    ) -> Record {
        let condition = self.copier.value(condition);
        let [then, otherwise] = [0, 1].map(|side| {
            self.builder().open_branch(condition, side == 0);
            let record = |inner: &'a Statement| {
                let record = self.record(inner);
                (
                    self.is_kept(inner)
                        .then(|| self.copier.values(&inner.results)),
                    record,
                )
            };
            let arm: Arm = regions[side].statements.iter().map(record).collect();
            (
                self.copier.values(&regions[side].results),
                self.builder().suspend(),
                arm,
            )
        });
        let mut record = Record::Branch(Box::new([then.2.clone(), otherwise.2.clone()]));
        let kept = [then.2.clone().values(), otherwise.2.clone().values()];
        let b = self.builder();
        let [then, otherwise] =
            [(0, then), (1, otherwise)].map(|(side, (mut results, open, _))| {
                b.resume(open);
                for (owner, values) in kept.iter().enumerate() {
                    results.extend(values.iter().map(|&value| {
                        if owner == side {
                            value
                        } else {
                            stand_in(b, value)
                        }
                    }));
                }
                b.close(results)
            });
        let mut results = b.branch(condition, then, otherwise);
        record.replace(&results.split_off(statement.results.len()));
        self.bind_with_types(statement, &results);
        record
    }

    pub(super) fn unwind_branch(
        &mut self,
        statement: &'a Statement,
        condition: Value,
        regions: [&'a Region; 2],
        record: Record,
    ) {
        let condition = self.copier.value(condition);
        let seeds = statement
            .results
            .iter()
            .map(|&result| self.take(result))
            .collect_vec();
        let mut targets = self.free_active(statement);
        statement.walk(&mut |inner| {
            targets.extend(
                inner
                    .results
                    .iter()
                    .filter(|&result| self.captured.contains(result)),
            )
        });
        // An array is added to in place, within the branch. A scalar gets the branch's share afterwards.
        let arrays = targets
            .iter()
            .copied()
            .filter(|&target| self.values.ty(target).is_counted())
            .collect_vec();
        let so_far = arrays
            .into_iter()
            .filter_map(|array| Some((array, self.take(array)?)))
            .collect_vec();
        let [then, otherwise] = match record {
            Record::Branch(arms) => arms.map(Some),
            _ => [None, None],
        };
        let sides = [(0, then), (1, otherwise)].map(|(side, arm)| {
            self.builder().open_branch(condition, side == 0);
            let adjoints = self.apart(|this| {
                so_far.iter().for_each(|&(array, sum)| this.add(array, sum));
                let statements = regions[side].statements.iter().collect_vec();
                match arm {
                    Some(arm) => {
                        let records = this.enter_arm(&statements, arm);
                        this.back(&statements, records, &regions[side].results, &seeds);
                    }
                    None => this.there_and_back(&statements, &regions[side].results, &seeds),
                }
                targets
                    .iter()
                    .map(|&target| this.take(target))
                    .collect_vec()
            });
            (adjoints, self.builder().suspend())
        });
        let reached = (0..targets.len())
            .filter(|&at| sides.iter().any(|(adjoints, _)| adjoints[at].is_some()))
            .collect_vec();
        let [then, otherwise] = sides.map(|(adjoints, open)| {
            self.builder().resume(open);
            let adjoint = |&at: &usize| {
                let ty = self.copier.ty(targets[at]);
                adjoints[at].unwrap_or_else(|| zeros(self.builder(), &ty))
            };
            let results = reached.iter().map(adjoint).collect();
            self.builder().close(results)
        });
        let adjoints = self.builder().branch(condition, then, otherwise);
        self.add_all(
            &reached.iter().map(|&at| targets[at]).collect_vec(),
            &adjoints,
        );
    }

    /// Binds the values of one side again.
    fn enter_arm(&mut self, statements: &[&'a Statement], arm: Arm) -> Vec<Record> {
        let enter =
            |(&statement, (results, record)): (&&'a Statement, (Option<Vec<Value>>, Record))| {
                match results {
                    Some(results) => self.bind_with_types(statement, &results),
                    None => self.at(statement.site, |this| this.statement(statement)),
                }
                record
            };
        statements.iter().zip(arm).map(enter).collect()
    }
}

/// What the other side gives for a value that only one side keeps.
fn stand_in(b: &mut Builder, value: Value) -> Value {
    let ty = match b.ty(value).clone() {
        Type::Array(scalar, extents) => Type::Array(scalar, vec![b.index(0); extents.len()]),
        ty => ty,
    };
    b.undefined(ty)
}
