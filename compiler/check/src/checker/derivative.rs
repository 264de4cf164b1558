//! The primitives behind the module `Derivative`, and the pragmas that give a function its rules.

use itertools::Itertools;
use saccade_ir::Mode;
use saccade_syntax::ast::{self, Pragma, PragmaArgument};
use saccade_syntax::{Span, error};

use super::argument::Passed;
use super::call::{Callee, Invocation};
use super::routine::Body;
use crate::declare::{Elem, Function};
use crate::tree::{Differentiation, Expr, ExprKind, Meaning, OverloadsId, Rules, Use};

impl Differentiation {
    pub(super) fn named(name: &str) -> Option<Self> {
        match name {
            "_grad_" => Some(Self::Gradient),
            "_jvp_" => Some(Self::Along(Mode::Forward)),
            "_vjp_" => Some(Self::Along(Mode::Reverse)),
            _ => None,
        }
    }
}

impl<'a> Body<'_, '_, 'a> {
    /// `_grad_(f(x))`, `_jvp_(f(x), dx)` or `_vjp_(f(x), dy)`, of a function parameter `f`. Only the library has these.
    pub fn differentiation(
        &mut self,
        kind: Differentiation,
        arguments: &'a [ast::Expr],
    ) -> (Expr, Vec<Elem>) {
        let mut value = self.value(&arguments[0]);
        let ExprKind::Call(call) = &mut value.expr.kind else {
            return (value.expr, vec![Elem::Unknown; 2]);
        };
        let slope = match (kind, &call.arguments[0].kind) {
            (Differentiation::Along(Mode::Forward), _) => value.elem,
            (_, &ExprKind::Variable(slot)) => self.elem_of(slot),
            _ => Elem::Unknown,
        };
        call.differentiation = Some(kind);
        for direction in &arguments[1..] {
            call.arguments.push(self.value(direction).expr);
        }
        (value.expr, vec![value.elem, slope])
    }

    /// Reads the pragmas `tangent`, `adjoint` and `constant` of the function that is being checked.
    pub fn rules(&mut self, function: &Function<'a>) -> Option<Rules> {
        let syntax: &'a ast::Function = function.syntax;
        let [tangent, adjoint, constant] = ["tangent", "adjoint", "constant"].map(|name| {
            syntax
                .pragmas
                .iter()
                .find(|pragma| pragma.name.text == name)
        });
        let first = tangent.or(adjoint).or(constant)?;
        // Most programs have no derivative, and need not wait for the library's rules.
        let is_library = self.definitions.in_library(function.module);
        if is_library && !self.definitions.has_derivatives() {
            return None;
        }
        let signature = &syntax.signature;
        // A rule gives no slopes to what a function argument captures, which only the library may rely on.
        let obstacle = if !signature.function_parameters.is_empty() && !is_library {
            Some("it takes a function; give the rule to one that calls it")
        } else if signature.parameter_dots.is_some() || signature.result_dots.is_some() {
            Some("its signature has `...`")
        } else if signature.parameters.iter().any(|own| own.reference) {
            Some("it takes an argument by reference")
        } else if constant.is_some() && tangent.or(adjoint).is_some() {
            Some("`#pragma constant` says that its slope is 0")
        } else {
            None
        };
        if let Some(reason) = obstacle {
            let message = format!("`{}` cannot have this rule", function.name());
            self.report(error(message, first.span, reason));
            return None;
        }
        Some(Rules {
            tangent: tangent.and_then(|pragma| self.rule(function, pragma, Mode::Forward)),
            adjoint: adjoint.and_then(|pragma| self.rule(function, pragma, Mode::Reverse)),
        })
    }

    fn rule(
        &mut self,
        function: &Function<'a>,
        pragma: &'a Pragma,
        mode: Mode,
    ) -> Option<OverloadsId> {
        let name = match &pragma.argument {
            PragmaArgument::Names(names) if names.len() == 1 => &names[0],
            _ => {
                let message = format!(
                    "`#pragma {}` needs the name of a function",
                    pragma.name.text
                );
                self.report(error(message, pragma.span, "here"));
                return None;
            }
        };
        let [parameters, results] = [
            &self.routine.parameters[..function.signature.parameters.len()],
            &self.routine.results,
        ]
        .map(|slots| slots.iter().map(|&slot| self.elem_of(slot)).collect_vec());
        let [inputs, outputs] = [&parameters, &results].map(|types| {
            let real = types
                .iter()
                .filter(|&&elem| self.definitions.has_reals(elem));
            real.copied().collect_vec()
        });
        let (taken, given) = match mode {
            Mode::Forward => (inputs, outputs),
            Mode::Reverse => (outputs, inputs),
        };
        let taken = [parameters, results, taken].concat();
        if taken.contains(&Elem::Unknown) {
            return None;
        }
        let mut call = Invocation::plain(Callee::written(name), given.len(), name.span());
        let parameters = function
            .syntax
            .signature
            .function_parameters
            .iter()
            .zip(&function.function_parameters);
        for (parameter, &declaration) in parameters {
            let binding = &self.function_parameters[self.definitions.function(declaration).name()];
            call.functions.push((
                parameter.position,
                Passed::Parameter(binding.routine, name.span()),
            ));
        }
        let found = self.resolve(&call, &taken).filter(|&id| {
            let overloads = self.checker.tree.overloads(id);
            overloads.results == given && overloads.references.is_empty()
        });
        match found {
            Some(overloads) => {
                self.routine.uses.push(Use::Call(overloads));
                self.mention(name.span(), Meaning::Function(overloads));
            }
            None => self.report_unfit_rule(name, pragma.span, mode, [&taken, &given]),
        }
        found
    }

    fn report_unfit_rule(&mut self, name: &ast::Name, span: Span, mode: Mode, types: [&[Elem]; 2]) {
        let [taken, given] =
            types.map(|types| types.iter().map(|&elem| self.type_name(elem)).join(", "));
        let note = match mode {
            Mode::Forward => {
                "a tangent rule takes the arguments, the results and a tangent of each real argument, and gives a tangent of each real result"
            }
            Mode::Reverse => {
                "an adjoint rule takes the arguments, the results and an adjoint of each real result, and gives an adjoint of each real argument"
            }
        };
        let label = format!("it must take elements of ({taken}) and give ({given})");
        self.report(
            error(format!("no function `{name}` fits this rule"), span, label).with_note(note),
        );
    }
}
