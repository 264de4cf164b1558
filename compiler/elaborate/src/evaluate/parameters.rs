//! The two ends of a call, in the callee's frame: its parameters, its constraints, and the patterns of its results.

use itertools::Itertools;
use saccade_check::declare::Elem;
use saccade_check::tree::Expr;

use super::Evaluator;
use crate::symbolic::checks::{Outcome, Shown, quoted};
use crate::symbolic::pattern::Bindings;
use crate::symbolic::value::Val;

impl<'e> Evaluator<'e> {
    /// Sets the parameters and the patterns' names.
    pub(super) fn bind_parameters(&mut self, arguments: &[Val], bindings: &Bindings) {
        let routine = self.frame.routine;
        routine
            .parameters
            .iter()
            .zip(arguments)
            .for_each(|(&slot, argument)| self.assign(slot, argument.clone()));
        for (&slot, value) in routine
            .pattern_names
            .iter()
            .zip(bindings.variables(&mut self.code))
        {
            if let Some(value) = value {
                self.assign(slot, value);
            }
        }
        for &(copy, original) in &routine.saved_names {
            self.frame.set_all(&[copy], self.frame.get(&[original]));
        }
    }

    pub(super) fn check_constraints(
        &mut self,
        constraints: &'e [Expr],
        bindings: &Bindings,
    ) -> Outcome<()> {
        let function = bindings.function;
        for constraint in constraints {
            let holds = self.condition(constraint)?;
            if self.code.holds(holds) {
                continue;
            }
            let text = self.sources.text(constraint.span);
            let words = text
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .collect_vec();
            let parameters = function
                .syntax
                .signature
                .parameters
                .iter()
                .zip(&self.frame.routine.parameters);
            let scalars = parameters.filter_map(|(parameter, slot)| {
                let value = self.frame.value(*slot)?;
                let is_shown = value.rank() == Some(0) && matches!(value.elem(), Elem::Base(_));
                is_shown.then(|| (&*parameter.name.text, Shown::Scalar(value.as_scalar())))
            });
            let (names, shown): (Vec<_>, Vec<_>) = scalars
                .chain(bindings.shown())
                .filter(|(name, _)| words.contains(name))
                .unique_by(|(name, _)| *name)
                .unzip();
            let values = names
                .iter()
                .map(|name| format!("{name} is {{}}"))
                .join(", ");
            let values = if values.is_empty() {
                values
            } else {
                format!(": {values}")
            };
            let message = format!(
                "the constraint `{}` of `{}` does not hold{values}",
                quoted(text),
                quoted(function.name())
            );
            self.code.require(holds, &message, &shown)?;
        }
        Ok(())
    }

    /// Checks the results' patterns and the constraints on them.
    pub(super) fn finish_call(
        &mut self,
        arguments: &[Val],
        mut results: Vec<Val>,
        mut bindings: Bindings,
    ) -> Outcome<Vec<Val>> {
        let signature = &bindings.function.signature;
        for &position in &signature.result_order {
            let (result, span) = (results[position].clone(), signature.results[position].span);
            results[position] = self.at(span, |this| {
                bindings.match_result(&mut this.code, position, result)
            })?;
        }
        if let postconditions @ [first, ..] = &self.frame.routine.postconditions[..] {
            self.bind_parameters(arguments, &bindings);
            self.at(first.span, |this| {
                this.check_constraints(postconditions, &bindings)
            })?;
        }
        Ok(results)
    }
}
