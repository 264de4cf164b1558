//! Finds which variables are still needed, so that branches and loops pass on no others.

use std::mem;

use fixedbitset::FixedBitSet;

use crate::tree::{Combiner, Expr, ExprKind, Operation, Routine, Slot, Stmt, Variable, WithLoop};

pub(super) fn annotate(routine: &mut Routine) {
    let pass = Pass {
        variables: &routine.variables,
        is_final: true,
    };
    let mut live = pass.nothing();
    live.extend(routine.results.iter().map(|slot| slot.index()));
    routine
        .body
        .iter_mut()
        .for_each(|body| pass.block(body, &mut live));
    routine
        .preconditions
        .iter_mut()
        .chain(&mut routine.postconditions)
        .for_each(|test| pass.expr(test, &mut live));
}

/// A backward walk. A loop's body is walked once more to learn what its head needs, and that walk changes nothing.
#[derive(Clone, Copy)]
struct Pass<'r> {
    variables: &'r [Variable],
    is_final: bool,
}

impl Pass<'_> {
    fn nothing(self) -> FixedBitSet {
        FixedBitSet::with_capacity(self.variables.len())
    }

    fn block(self, statements: &mut Vec<Stmt>, live: &mut FixedBitSet) {
        statements.reverse();
        statements.retain_mut(|statement| self.statement(statement, live) || !self.is_final);
        statements.reverse();
    }

    /// Tells whether the statement is to be kept. Most flags are set in vain.
    fn statement(self, statement: &mut Stmt, live: &mut FixedBitSet) -> bool {
        match statement {
            Stmt::Assign { targets, value } => {
                let is_idle = |slot: &Slot| {
                    !live[slot.index()] && self.variables[slot.index()].name.is_empty()
                };
                if matches!(value.kind, ExprKind::Literal(_)) && targets.iter().all(is_idle) {
                    return false;
                }
                let is_unread = |slot: &Slot| {
                    !live[slot.index()] && !self.variables[slot.index()].name.is_empty()
                };
                let is_unused = !targets.is_empty() && targets.iter().all(is_unread);
                targets.iter().for_each(|slot| live.remove(slot.index()));
                self.expr(value, live);
                if is_unused && self.is_final {
                    let kind = mem::replace(&mut value.kind, ExprKind::Array(Vec::new()));
                    *statement = Stmt::Unused {
                        targets: mem::take(targets),
                        value: Expr {
                            kind,
                            span: value.span,
                        },
                    };
                }
            }
            Stmt::Unused { .. } => unreachable!("only the last walk marks a statement"),
            Stmt::If {
                condition,
                then,
                otherwise,
                joined,
            } => {
                self.keep_live(joined, live);
                let mut other = live.clone();
                self.block(then, live);
                self.block(otherwise, &mut other);
                live.union_with(&other);
                self.expr(condition, live);
            }
            Stmt::Loop(repetition) => {
                let is_result = |slot: &Slot| {
                    live[slot.index()] && !self.variables[slot.index()].name.is_empty()
                };
                repetition.has_results = repetition.carried.iter().any(is_result);
                let mut after_test = live.clone();
                self.expr(&mut repetition.condition, live);
                let mut before_body = live.clone();
                Pass {
                    is_final: false,
                    ..self
                }
                .block(&mut repetition.body, &mut before_body);
                live.union_with(&before_body);
                after_test.union_with(&before_body);
                if self.is_final {
                    self.keep_live(&mut repetition.carried, &after_test);
                    self.block(&mut repetition.body, &mut live.clone());
                }
                if !repetition.tests_first {
                    *live = before_body;
                }
            }
        }
        true
    }

    fn keep_live(self, slots: &mut Vec<Slot>, live: &FixedBitSet) {
        slots.retain(|slot| !self.is_final || live[slot.index()]);
    }

    fn expr(self, expr: &mut Expr, live: &mut FixedBitSet) {
        match &mut expr.kind {
            ExprKind::Invalid
            | ExprKind::Literal(_)
            | ExprKind::Number(_)
            | ExprKind::Object(_)
            | ExprKind::Constant(_)
            | ExprKind::EmptyArray(..) => {}
            ExprKind::Variable(slot) => live.insert(slot.index()),
            ExprKind::Call(call) => self.all(&mut call.arguments, live),
            ExprKind::Primitive(_, operands)
            | ExprKind::Array(operands)
            | ExprKind::Tuple(operands)
            | ExprKind::Least(operands) => {
                self.all(operands, live);
            }
            ExprKind::Check {
                condition: first,
                values: rest,
                ..
            }
            | ExprKind::Assert {
                condition: first,
                message: rest,
            }
            | ExprKind::Section {
                array: first,
                operands: rest,
                ..
            } => self.all(rest.iter_mut().chain([&mut **first]), live),
            ExprKind::SetSection {
                array,
                operands,
                value,
                ..
            } => self.all(operands.iter_mut().chain([&mut **array, value]), live),
            ExprKind::Conditional { operands, .. } => self.all(operands.iter_mut(), live),
            ExprKind::Let(statements, value) => {
                self.expr(value, live);
                self.block(statements, live);
            }
            ExprKind::Cast(value, ..)
            | ExprKind::Wrap(value, _)
            | ExprKind::Field(value, _)
            | ExprKind::Arrange(value, _)
            | ExprKind::Extent(value, _) => self.expr(value, live),
            ExprKind::SetField { record, value, .. } => self.all([&mut **record, value], live),
            ExprKind::Construct(_, fields) => self.all(fields.iter_mut().flatten(), live),
            ExprKind::With(with) => self.with_loop(with, live),
        }
    }

    fn all<'e>(self, exprs: impl IntoIterator<Item = &'e mut Expr>, live: &mut FixedBitSet) {
        exprs.into_iter().for_each(|expr| self.expr(expr, live));
    }

    fn with_loop(self, with: &mut WithLoop, live: &mut FixedBitSet) {
        for partition in &mut with.partitions {
            let mut inner = self.nothing();
            self.all(&mut partition.values, &mut inner);
            self.block(&mut partition.statements, &mut inner);
            partition
                .vector
                .iter()
                .chain(partition.scalars.iter().flatten())
                .for_each(|slot| inner.remove(slot.index()));
            partition.reads = inner.ones().map(Slot::new).collect();
            live.union_with(&inner);
            let bounds = [
                &mut partition.lower,
                &mut partition.upper,
                &mut partition.step,
                &mut partition.width,
            ];
            self.all(bounds.into_iter().flatten(), live);
        }
        for operation in &mut with.operations {
            match operation {
                Operation::Genarray { shape, default, .. } => {
                    self.all(default.iter_mut().chain([shape]), live)
                }
                Operation::Modarray(value) | Operation::Propagate(value, _) => {
                    self.expr(value, live)
                }
                Operation::Fold(fold) => {
                    for Combiner { left, right, call } in
                        fold.merge.iter_mut().chain([&mut fold.combine])
                    {
                        self.expr(call, live);
                        live.remove(left.index());
                        live.remove(right.index());
                    }
                    self.all(fold.stop.iter_mut().chain([&mut fold.start]), live);
                }
            }
        }
    }
}
