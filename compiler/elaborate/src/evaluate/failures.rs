//! Keeps the checks that are sure to fail wherever they are reached.
//!
//! The code after such a check is never built, so its assignments are missing. Were its variables seen to be unchanged,
//! a loop around it would be dropped with the check, although its result is used. So each branch and loop of the user's
//! that holds such a check gives hidden values.

use saccade_check::Hidden;

use super::Evaluator;
use crate::symbolic::checks::{Outcome, Stop};
use crate::symbolic::control::State;

impl Evaluator<'_> {
    /// Builds a branch or a loop, whose arms or body go through [`Self::failing`].
    pub(super) fn keeping_failures(
        &mut self,
        build: impl FnOnce(&mut Self) -> Outcome<State>,
    ) -> Outcome<State> {
        let before = std::mem::take(&mut self.code.holds_failure);
        let mut outcome = build(self);
        if let (true, Ok(state)) = (self.code.holds_failure, &mut outcome) {
            for value in state.iter_mut().flatten() {
                *value = self.code.hide(Hidden::Value, value);
            }
        }
        self.code.holds_failure |= before;
        outcome
    }

    /// Evaluates an arm or a body in a scope of its own. What follows a failing branch or loop within it is built on the
    /// knowledge that this was not entered, and so may lack assignments too.
    pub(super) fn failing(
        &mut self,
        run: impl FnOnce(&mut Self) -> Outcome<State>,
    ) -> Outcome<State> {
        let outcome = self.keeping_failures(|this| this.scoped(run));
        let fails = matches!(outcome, Err(Stop::Dead(Some(_))));
        self.code.holds_failure |= fails && !self.in_library();
        outcome
    }
}
