//! Assertions. Each is a check of the IR, and no effect.
//!
//! A check lives only as long as the region that holds it, and a branch, loop or call whose results nothing uses is
//! dropped. One that is there for its assertions alone therefore gets a further result, the *witness*: the conjunction
//! of their conditions. A check of the witness, which cannot fail, keeps it alive.
//!
//! ```text
//! for (..) assert(v[i] > 0);   ==>   w = true; for (..) { w = w & v[i] > 0; check v[i] > 0; }  check w;
//! ```

use itertools::Itertools;
use saccade_check::declare::Elem;
use saccade_check::tree::{Expr, ExprKind, RoutineId};
use saccade_ir::{Check, Value};

use super::Evaluator;
use crate::symbolic::checks::{Leniency, Outcome, Reach, quoted};
use crate::symbolic::control::{Control, Iteration, Repetition, State};
use crate::symbolic::value::Val;

impl<'e> Evaluator<'e> {
    /// Even an assertion that is sure to fail is left to run time, which can format its message.
    pub(super) fn assert(&mut self, condition: &'e Expr, message: &'e [Expr]) -> Outcome<()> {
        let test = self.condition(condition)?;
        if self.code.holds(test)
            || self.code.leniency >= Leniency::Conditions && self.code.excuses(test)
        {
            return Ok(());
        }
        let values = self.message_values(test, message)?;
        let mut text = format!(
            "the assertion `{}` does not hold",
            quoted(self.sources.text(condition.span))
        );
        if !values.is_empty() {
            text = format!("{text}: {}", Check::FORMATTED);
        }
        if self.code.b.decide(test).is_some() {
            self.code.reach = Reach::Perhaps;
        }
        self.code.witness = self
            .code
            .witness
            .map(|witness| self.code.b.and(witness, test));
        self.code.b.check(test, text, values);
        Ok(())
    }

    /// Those that take any work are computed only if the test fails.
    fn message_values(&mut self, test: Value, message: &'e [Expr]) -> Outcome<Vec<Value>> {
        let is_ready = |expr: &Expr| {
            matches!(
                expr.kind,
                ExprKind::Literal(_) | ExprKind::Number(_) | ExprKind::Variable(_)
            )
        };
        let scalar = |this: &mut Self, expr: &'e Expr| {
            let value = this.value(expr)?;
            let elem = value.elem();
            Ok(Val::scalar(
                elem,
                this.at(expr.span, |this| {
                    this.code.scalar_of(value, "a value in a message")
                })?,
            ))
        };
        let costly = message.iter().filter(|expr| !is_ready(expr)).collect_vec();
        let mut computed = Vec::new();
        if !costly.is_empty() {
            computed = self.choose(test, &mut |this, holds| match holds {
                true => Ok(vec![None; costly.len()]),
                false => this.scoped(|this| {
                    costly
                        .iter()
                        .rev()
                        .map(|expr| scalar(this, expr).map(Some))
                        .collect()
                }),
            })?;
        }
        let mut values = Vec::new();
        for expr in message {
            let value = if is_ready(expr) {
                Some(scalar(self, expr)?)
            } else {
                computed.pop().flatten()
            };
            // If computing the values is sure to fail, that failure is the message.
            let Some(value) = value else {
                return Ok(Vec::new());
            };
            values.push(value.as_scalar());
        }
        Ok(values)
    }

    /// Whether a function of the IR for this routine gives a witness as its only result.
    pub(super) fn gives_witness(&self, routine: RoutineId) -> bool {
        let summary = self.calls.summary(routine);
        summary.asserts && !summary.has_effects && self.tree.routine(routine).results.is_empty()
    }

    /// Runs code in the present region with a witness that starts from `start`, and gives that too.
    pub(super) fn witnessed<T>(
        &mut self,
        start: Value,
        run: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<(T, Val)> {
        let outer = self.code.witness.replace(start);
        let result = run(self);
        let witness =
            std::mem::replace(&mut self.code.witness, outer).expect("the witness has been set");
        Ok((result?, Val::scalar(Elem::BOOL, witness)))
    }

    /// Makes the present region depend on the witness of a region or call within it.
    pub(super) fn keep_alive(&mut self, witness: &Val) {
        match self.code.witness {
            Some(so_far) => self.code.witness = Some(self.code.b.and(so_far, witness.as_scalar())),
            None => self.code.b.check(
                witness.as_scalar(),
                "an assertion does not hold",
                Vec::new(),
            ),
        }
    }

    /// Whether the present routine, or anything that it calls, has an assertion.
    pub(super) fn frame_asserts(&self) -> bool {
        self.calls.summary(self.frame.id).asserts
    }

    /// Whether a branch or loop needs a witness.
    pub(super) fn needs_witness(&self, asserts: bool, has_results: bool) -> bool {
        asserts && (!has_results || self.code.witness.is_some())
    }

    /// Like [`Self::choose`].
    pub(super) fn choose_with_witness(
        &mut self,
        condition: Value,
        is_needed: bool,
        arm: &mut dyn FnMut(&mut Self, bool) -> Outcome<State>,
    ) -> Outcome<State> {
        if !is_needed || self.code.b.decide(condition).is_some() {
            return self.choose(condition, arm);
        }
        let start = self.code.b.bool(true);
        let mut state = self.choose(condition, &mut |this, truth| {
            let (mut state, witness) = this.witnessed(start, |this| arm(this, truth))?;
            state.push(Some(witness));
            Ok(state)
        })?;
        self.keep_alive(&state.pop().flatten().expect("each arm gives a witness"));
        Ok(state)
    }

    /// Like [`Self::repeat`].
    pub(super) fn repeat_with_witness(
        &mut self,
        key: u64,
        kind: Repetition,
        is_needed: bool,
        mut entry: State,
        iteration: Iteration<Self>,
    ) -> Outcome<State> {
        if !is_needed {
            return self.repeat(Some(key), kind, entry, iteration);
        }
        entry.push(Some(Val::scalar(Elem::BOOL, self.code.b.bool(true))));
        let mut state = self.repeat(Some(key), kind, entry, &mut |this, index, mut state| {
            let so_far = state
                .pop()
                .flatten()
                .expect("the witness is carried")
                .as_scalar();
            let ((again, mut state), witness) =
                this.witnessed(so_far, |this| iteration(this, index, state))?;
            state.push(Some(witness));
            Ok((again, state))
        })?;
        self.keep_alive(&state.pop().flatten().expect("the witness is carried"));
        Ok(state)
    }
}
