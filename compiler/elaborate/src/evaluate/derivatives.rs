//! Calls of `grad`, `jvp` and `vjp`, and the rules of functions.
//!
//! A derivative becomes a call of an empty function, which differentiation builds later. The function to differentiate
//! gets specialisations of its own, in which every function that has a rule stays a call.

use itertools::Itertools;
use saccade_check::declare::Elem;
use saccade_check::tree::{Differentiation, OverloadsId, RoutineId, Rules};
use saccade_ir::{self as ir, Builder, Effect, Literal, Mode, Op, Type, Value};

use super::Evaluator;
use super::specialise::{Callable, Key, integers};
use crate::symbolic::checks::{Outcome, quoted, survive};
use crate::symbolic::form::Form;
use crate::symbolic::tangents::is_real;
use crate::symbolic::value::{Val, base_scalar};

/// Orders above this are not told apart, so that a recursion through `grad` comes to an end.
const HIGHEST_ORDER: u8 = 6;

/// A value, with the values of the IR that carry it across a call.
pub(super) struct Carried {
    pub value: Val,
    pub form: Form,
    pub carriers: Vec<Value>,
}

impl<'e> Evaluator<'e> {
    /// `arguments` are those of the function, and then the direction if there is one.
    pub(super) fn differentiate(
        &mut self,
        kind: Differentiation,
        routine: RoutineId,
        mut arguments: Vec<Val>,
    ) -> Outcome<Vec<Val>> {
        let (mode, direction) = match kind {
            Differentiation::Gradient => (Mode::Reverse, None),
            Differentiation::Along(mode) => (mode, arguments.pop()),
        };
        self.expect_reals(&arguments[0], "the argument")?;
        let outer = self.derivative_order;
        self.derivative_order = HIGHEST_ORDER.min(outer + 1);
        let callable = self.callable(routine, &arguments);
        self.derivative_order = outer;
        let callable = callable?;
        let Some(y_form) = self
            .specialisations
            .results(callable.id)
            .map(|forms| forms[0].clone())
        else {
            // The function never returns, so the plain call reports why.
            return self.make_call(&callable);
        };
        let x = &callable.values[0];
        let mut passed = callable.arguments.clone();
        let integers = integers(&self.code.b, &passed);
        match (mode, direction) {
            (Mode::Forward, Some(dx)) => {
                let message = "the direction has the shape {}, but the argument has {}";
                passed.extend(self.code.flatten_direction(
                    dx,
                    &x.value,
                    &x.form,
                    &callable.shared,
                    message,
                )?);
            }
            (_, dy) => {
                for adjoint in self.seeds(&callable, &y_form, dy)? {
                    passed.extend(self.code.b.extents(adjoint));
                    passed.push(adjoint);
                }
            }
        }

        let y = self.carried(&y_form, &integers, Builder::fresh);
        self.expect_reals(&y.value, "the function's result")?;
        let (like, shared) = match mode {
            Mode::Forward => (&y, &integers),
            Mode::Reverse => (x, &callable.shared),
        };
        let mut results = y.carriers.clone();
        let slope = self
            .code
            .with_other_reals(&like.form, shared, &like.carriers, &mut |b, ty| {
                results.push(b.fresh(ty));
                results[results.len() - 1]
            });
        let inputs = x
            .carriers
            .iter()
            .positions(|&carrier| is_real(&self.code.b, carrier));
        let inputs = inputs
            .map(|position| callable.shared.len() + position)
            .collect();
        let site = self.code.b.site;
        let function = self
            .specialisations
            .add_derivative(callable.id, mode, inputs, site);
        let effect = if self.calls.summary(routine).has_effects {
            Effect::Ordered
        } else {
            Effect::None
        };
        self.code.b.push(
            Op::Call {
                function,
                arguments: passed,
                effect,
            },
            results,
        );
        let slope = self.code.as_derivative(slope, &like.value)?;
        let value = if kind == Differentiation::Gradient {
            self.scalar_result(y.value)?
        } else {
            y.value
        };
        Ok(vec![value, slope])
    }

    fn expect_reals(&self, value: &Val, what: &str) -> Outcome<()> {
        if self.definitions.has_reals(value.elem()) {
            return Ok(());
        }
        let label = format!("{what} is `{}`", self.definitions.type_name(value.elem()));
        Err(self.code.refuse("only reals have derivatives", label))
    }

    fn scalar_result(&mut self, y: Val) -> Outcome<Val> {
        let elem = y.elem();
        let what = "the result of a function that has a gradient";
        Ok(Val::scalar(elem, self.code.scalar_of(y, what)?))
    }

    /// The adjoints of a function's outputs: `dy`, or else 1.
    fn seeds(&mut self, callable: &Callable, form: &Form, dy: Option<Val>) -> Outcome<Vec<Value>> {
        if let (None, &Form::Array { elem, .. }, Some(0)) = (&dy, form, form.rank()) {
            return Ok(vec![self.one(elem)]);
        }
        // This call serves only to check a shape, so it goes if that is known without it.
        let mut y = self.make_call(callable)?.remove(0);
        let dy = match dy {
            Some(dy) => dy,
            None => {
                y = self.scalar_result(y)?;
                Val::scalar(y.elem(), self.one(y.elem()))
            }
        };
        let message = "the weights have the shape {}, but the function's result has {}";
        let integers = integers(&self.code.b, &callable.arguments);
        self.code
            .flatten_direction(dy, &y, form, &integers, message)
    }

    fn one(&mut self, elem: Elem) -> Value {
        self.code.b.literal(Literal::real(base_scalar(elem), 1.0))
    }

    /// A value of this form, in new values of the IR.
    pub(super) fn carried(
        &mut self,
        form: &Form,
        shared: &[Value],
        new: fn(&mut Builder, Type) -> Value,
    ) -> Carried {
        let mut carriers = Vec::new();
        let value = self.code.rebuild(form, shared, &mut |b, ty| {
            carriers.push(new(b, ty));
            carriers[carriers.len() - 1]
        });
        Carried {
            value,
            form: form.clone(),
            carriers,
        }
    }

    /// Builds the rules of a specialisation that has just been finished.
    pub(super) fn add_rules(
        &mut self,
        id: usize,
        key: &Key,
        shared: usize,
        rules: Rules,
    ) -> Outcome<()> {
        let Some(results) = self.specialisations.results(id).map(<[Form]>::to_vec) else {
            return Ok(());
        };
        let mut rule = ir::DerivativeRule {
            of: ir::FunctionId(id as u32),
            inputs: Vec::new(),
            tangent: None,
            adjoint: None,
        };
        for (overloads, mode) in [
            (rules.tangent, Mode::Forward),
            (rules.adjoint, Mode::Reverse),
        ] {
            let Some(overloads) = overloads else { continue };
            let built = self.in_function(key.routine, self.code.reach, key.leniency, |this| {
                let signature = this.rule_parameters(key, shared, &results);
                rule.inputs = signature.inputs(&this.code.b);
                this.rule_body(&signature, overloads, mode).map(Some)
            })?;
            let function = self
                .specialisations
                .add_helper(id, built.expect("a rule is never given up"));
            match mode {
                Mode::Forward => rule.tangent = Some(function),
                Mode::Reverse => rule.adjoint = Some(function),
            }
        }
        self.specialisations.set_rule(id, rule);
        Ok(())
    }

    fn rule_parameters(&mut self, key: &Key, shared: usize, results: &[Form]) -> RuleSignature {
        let shared = (0..shared)
            .map(|_| self.code.b.param(Type::Extent))
            .collect_vec();
        let mut arguments = key
            .forms
            .iter()
            .map(|form| self.carried(form, &shared, Builder::param))
            .collect_vec();
        let carriers = arguments.iter().flat_map(|argument| &argument.carriers);
        let integers = integers(
            &self.code.b,
            &shared.iter().chain(carriers).copied().collect_vec(),
        );
        let constants = arguments.split_off(self.tree.routine(key.routine).parameters.len());
        let constants = constants.into_iter().map(|constant| constant.value);
        self.unit.constants = self
            .passed_constants(key.routine)
            .into_iter()
            .zip(constants)
            .collect();
        let results = results
            .iter()
            .map(|form| self.carried(form, &integers, Builder::param))
            .collect();
        let captured =
            arguments.split_off(self.function_of(key.routine).signature.parameters.len());
        RuleSignature {
            captured: captured.into_iter().map(|own| own.value).collect(),
            shared,
            integers,
            arguments,
            results,
        }
    }

    fn rule_body(
        &mut self,
        signature: &RuleSignature,
        overloads: OverloadsId,
        mode: Mode,
    ) -> Outcome<Vec<Value>> {
        let definitions = self.definitions;
        let has_reals = |own: &&Carried| definitions.has_reals(own.value.elem());
        let mut sides = [
            (&signature.arguments, &signature.shared),
            (&signature.results, &signature.integers),
        ];
        if mode == Mode::Reverse {
            sides.reverse();
        }
        let [(taken, taken_shared), (given, given_shared)] = sides;
        let taken = taken.iter().filter(has_reals).map(|own| {
            let reals = self.code.with_other_reals(
                &own.form,
                taken_shared,
                &own.carriers,
                &mut Builder::param,
            );
            (reals, &own.value)
        });
        let taken = taken.collect_vec();
        let overloads = self.tree.overloads(overloads);
        let message = format!(
            "the rule `{}` gives the shape {{}} for a value of shape {{}}",
            quoted(&overloads.name)
        );
        let call = |this: &mut Self| {
            let values = signature.arguments.iter().chain(&signature.results);
            let mut arguments = values.map(|own| own.value.clone()).collect_vec();
            for (reals, value) in taken {
                arguments.push(this.code.as_derivative(reals, value)?);
            }
            arguments.extend(signature.captured.iter().cloned());
            let slopes = this.call_overloads(overloads, &arguments, &[])?;
            let mut results = Vec::new();
            for (slope, own) in slopes.into_iter().zip(given.iter().filter(has_reals)) {
                results.extend(this.code.flatten_direction(
                    slope,
                    &own.value,
                    &own.form,
                    given_shared,
                    &message,
                )?);
            }
            Ok(results)
        };
        // After a check that is sure to fail, any values of the right types will do.
        Ok(survive(call(self))?.unwrap_or_else(|_| {
            let carriers = given.iter().flat_map(|own| &own.carriers).copied();
            carriers
                .filter(|&carrier| is_real(&self.code.b, carrier))
                .collect()
        }))
    }
}

/// The parameters that both rules of a function start with.
struct RuleSignature {
    shared: Vec<Value>,
    /// What the forms of the results share.
    integers: Vec<Value>,
    arguments: Vec<Carried>,
    /// By the function arguments.
    captured: Vec<Val>,
    results: Vec<Carried>,
}

impl RuleSignature {
    fn inputs(&self, b: &Builder) -> Vec<usize> {
        let carriers = self.arguments.iter().flat_map(|own| &own.carriers);
        self.shared
            .iter()
            .chain(carriers)
            .positions(|&carrier| is_real(b, carrier))
            .collect()
    }
}
