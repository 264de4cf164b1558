//! Statements.

use saccade_check::declare::Shape;
use saccade_check::tree::{Expr, ExprKind, Loop, Slot, Stmt, Use};
use saccade_syntax::Diagnostic;

use super::Evaluator;
use crate::symbolic::Builds;
use crate::symbolic::checks::{Leniency, Outcome, Reach, Stop};
use crate::symbolic::control::Repetition;
use crate::symbolic::value::Val;

/// No further errors are looked for after so many.
const MOST_ERRORS: usize = 10;

impl<'e> Evaluator<'e> {
    pub(super) fn block(&mut self, statements: &'e [Stmt]) -> Outcome<()> {
        self.nested(|this| {
            let (regions, mut errors) = (this.code.b.depth(), Vec::new());
            for statement in statements {
                match this.statement(statement) {
                    Ok(()) => continue,
                    Err(Stop::Errors(more)) => errors.extend(more),
                    Err(dead) if errors.is_empty() => return Err(dead),
                    // It has read a variable that an error left without a value.
                    Err(Stop::Dead(None)) => {}
                    Err(Stop::Dead(Some(_))) => break,
                }
                if this.code.reach != Reach::Always
                    || this.in_library()
                    || this.code.b.depth() != regions
                    || errors.len() >= MOST_ERRORS
                {
                    break;
                }
                let assigned = assigned_by(statement);
                this.frame.set_all(assigned, vec![None; assigned.len()]);
            }
            if errors.is_empty() {
                Ok(())
            } else {
                Err(Stop::Errors(errors))
            }
        })
    }

    fn statement(&mut self, statement: &'e Stmt) -> Outcome<()> {
        match statement {
            Stmt::Assign { targets, value } => self.assignment(targets, value)?,
            Stmt::Unused { targets, value } => self.unused_assignment(targets, value)?,
            Stmt::If {
                condition,
                then,
                otherwise,
                joined,
            } => {
                let test = self.condition(condition)?;
                let mut arm = |this: &mut Self, first| {
                    this.failing(|this| {
                        this.block(if first { then } else { otherwise })
                            .map(|()| this.frame.get(joined))
                    })
                };
                let is_witnessed = self.needs_witness(self.frame_asserts(), !joined.is_empty());
                let state = self.at(condition.span, |this| {
                    this.keeping_failures(|this| {
                        this.choose_with_witness(test, is_witnessed, &mut arm)
                    })
                })?;
                self.frame.set_all(joined, state);
            }
            Stmt::Loop(repetition) => self.at(repetition.condition.span, |this| {
                this.repetition(repetition)
            })?,
        }
        Ok(())
    }

    fn assignment(&mut self, targets: &[Slot], value: &'e Expr) -> Outcome<()> {
        for (&slot, result) in targets.iter().zip(self.values(value)?) {
            let result = self.fit_declaration(slot, result, value)?;
            self.assign(slot, result);
        }
        Ok(())
    }

    /// sac2c never computes such a value, so programs that work may have a bad index in one. Its shapes must still fit.
    fn unused_assignment(&mut self, targets: &[Slot], value: &'e Expr) -> Outcome<()> {
        if self.code.leniency > Leniency::Strict || !self.is_pure(value) {
            return self.assignment(targets, value);
        }
        let (reach, excused) = (self.code.reach, self.code.excused);
        let rehearse = |this: &mut Self, leniency| {
            this.try_out(|this| {
                this.code.reach = reach;
                this.leniently(leniency, |this| {
                    this.scoped(|this| this.assignment(targets, value))
                })
            })
        };
        rehearse(self, Leniency::Indices)?;
        if self.code.excused == excused {
            return self.assignment(targets, value);
        }
        if reach == Reach::Always
            && let Err(Stop::Errors(errors)) = rehearse(self, Leniency::Strict)
        {
            let warning = |error: Diagnostic| {
                Diagnostic::warning()
                    .with_message(error.message)
                    .with_labels(error.labels)
            };
            let note = "nothing uses the result, so it is not computed";
            self.code.warnings.extend(
                errors
                    .into_iter()
                    .map(|error| warning(error).with_note(note)),
            );
        }
        Ok(())
    }

    /// With-loops do not count, since the checks in them go when they do.
    fn is_pure(&self, expr: &Expr) -> bool {
        let all = |exprs: &[Expr]| exprs.iter().all(|expr| self.is_pure(expr));
        match &expr.kind {
            ExprKind::Literal(_)
            | ExprKind::Number(_)
            | ExprKind::Variable(_)
            | ExprKind::Constant(_) => true,
            ExprKind::Call(call) => {
                self.tree.overloads(call.overloads).references.is_empty()
                    && !self
                        .calls
                        .has_effects(self.tree, &[Use::Call(call.overloads)])
                    && all(&call.arguments)
            }
            ExprKind::Primitive(_, operands) | ExprKind::Array(operands) => all(operands),
            ExprKind::Cast(value, ..) | ExprKind::Field(value, _) => self.is_pure(value),
            ExprKind::Section {
                array, operands, ..
            } => self.is_pure(array) && all(operands),
            _ => false,
        }
    }

    fn fit_declaration(&mut self, slot: Slot, value: Val, source: &Expr) -> Outcome<Val> {
        let variable = &self.frame.routine.variables[slot.index()];
        if variable.declared == Shape::Any {
            return Ok(value);
        }
        let (definitions, name, declared) = (self.definitions, &variable.name, &variable.declared);
        let message = || {
            format!(
                "{name} is `{}{declared}`, but this value has the shape {{}}",
                definitions.type_name(variable.elem)
            )
        };
        self.at(source.span, |this| {
            this.code.coerce(value, declared, message)
        })
    }

    fn repetition(&mut self, repetition: &'e Loop) -> Outcome<()> {
        let Loop {
            condition,
            tests_first,
            body,
            carried,
            has_results,
            uses,
        } = repetition;
        let first = if *tests_first {
            self.condition(condition)?
        } else {
            self.code.b.bool(true)
        };
        let (key, entry) = (self.key(repetition, 0), self.frame.get(carried));
        let asserts = self.frame_asserts()
            && self
                .calls
                .asserts(self.tree, &self.frame.routine.uses[uses.clone()]);
        let is_witnessed = self.needs_witness(asserts, *has_results);
        let mut iteration = |this: &mut Self, _, state| {
            // An earlier attempt at the loop, with narrower forms, may have failed where this one does not.
            this.code.holds_failure = false;
            let mut again = None;
            let state = this.failing(|this| {
                this.frame.set_all(carried, state);
                this.block(body)?;
                again = Some(this.condition(condition)?);
                Ok(this.frame.get(carried))
            })?;
            Ok((again, state))
        };
        let kind = Repetition::While(first);
        let state = self.keeping_failures(|this| {
            this.repeat_with_witness(key, kind, is_witnessed, entry, &mut iteration)
        })?;
        self.frame.set_all(carried, state);
        Ok(())
    }
}

fn assigned_by(statement: &Stmt) -> &[Slot] {
    match statement {
        Stmt::Assign { targets, .. } | Stmt::Unused { targets, .. } => targets,
        Stmt::If { joined, .. } => joined,
        Stmt::Loop(repetition) => &repetition.carried,
    }
}
