//! What is said when no instance fits a call.

use itertools::Itertools;
use saccade_syntax::ast::TypeBound;
use saccade_syntax::{Diagnostic, error};

use super::call::Invocation;
use super::overloads::{accepts, gives, takes, takes_functions};
use super::routine::{Body, Typed};
use crate::declare::{Definitions, Elem, Function, STRING, Symbol};
use crate::habits;
use crate::hints::counted;
use crate::tree::ExprKind;

/// The most instances that an error lists.
const LISTED_CANDIDATES: usize = 8;

fn arity(function: &Function) -> usize {
    function.signature.parameters.len() + function.function_parameters.len()
}

impl<'a> Body<'_, '_, 'a> {
    /// Says nothing if an error has been reported for an operand, and the call may be right.
    pub fn report_no_instance(&mut self, call: &Invocation<'a>, operands: &[Typed]) {
        let (definitions, name) = (self.definitions, call.callee.name());
        let functions = match self.function_parameter(call.callee) {
            Some(binding) => vec![binding.declaration],
            None => self
                .checker
                .functions_named(self.routine.module, &name)
                .into_iter()
                .map(|(id, _)| id)
                .collect(),
        };
        let functions = functions
            .into_iter()
            .map(|id| definitions.function(id))
            .collect_vec();
        if functions.is_empty() {
            let diagnostic = definitions.unknown_name(self.routine.module, &name, "function");
            let is_variable =
                name.module.is_none() && self.environment.get(call.callee.text).is_some();
            let hint = format!(
                "help: `{name}` is a variable; an element of an array is written `{name}[i]`"
            );
            return self.report(diagnostic.with_notes_iter(is_variable.then_some(hint)));
        }
        let count = operands.len() + call.functions.len();
        let takes_all = |function: &&Function| {
            arity(function) == count
                || call.functions.is_empty()
                    && function.function_parameters.is_empty()
                    && takes(function, count)
        };
        let of_arity = functions.iter().copied().filter(takes_all).collect_vec();
        if of_arity.is_empty() {
            let counts = functions.iter().map(|function| arity(function));
            let message = format!(
                "`{name}` takes {}, not {count}",
                alternatives(counts, "argument")
            );
            let diagnostic =
                self.with_candidates(error(message, call.span, "in this call"), &functions);
            return self.report(diagnostic.with_notes_iter(self.library_hint(call, operands)));
        }
        if operands.iter().any(|operand| operand.elem == Elem::Unknown) {
            return;
        }
        let errors = self.function_argument_errors(call, operands, &of_arity);
        if errors.is_empty() {
            self.report(self.wrong_types(call, operands, &of_arity));
        }
        self.checker.errors.extend(errors);
    }

    /// The errors in a function argument, for the first instance that takes the values.
    fn function_argument_errors(
        &mut self,
        call: &Invocation<'a>,
        operands: &[Typed],
        functions: &[&Function],
    ) -> Vec<Diagnostic> {
        if call.functions.is_empty() {
            return Vec::new();
        }
        let described = operands
            .iter()
            .map(|operand| self.operand(operand.elem, [operand]))
            .collect_vec();
        let written = operands.iter().map(|operand| operand.elem).collect_vec();
        for types in std::iter::once(written).chain(self.choices(call, &described)) {
            let query = self.query(call, &types);
            for function in functions {
                if let Err(errors) =
                    self.checker
                        .instantiate(function, &query, self.call.unwrap_or(call.span))
                    && !errors.is_empty()
                {
                    return errors;
                }
            }
        }
        Vec::new()
    }

    fn wrong_types(
        &self,
        call: &Invocation,
        operands: &[Typed],
        functions: &[&Function],
    ) -> Diagnostic {
        let name = call.callee.name();
        let elems = operands.iter().map(|operand| operand.elem).collect_vec();
        let takes_types = |function: &&Function| match self.function_parameter(call.callee) {
            Some(binding) => self.checker.arguments.interface(binding.routine).parameters == elems,
            None => {
                takes_functions(function, call.functions.iter().map(|&(at, _)| at))
                    && accepts(self.definitions, function, &elems).is_some()
            }
        };
        let of_types = functions.iter().copied().filter(takes_types).collect_vec();
        if !of_types.is_empty()
            && !of_types
                .iter()
                .any(|function| gives(function, call.results))
        {
            let counts = of_types
                .iter()
                .map(|function| function.signature.results.len());
            let message = format!(
                "`{name}` gives {}, not {}",
                alternatives(counts, "result"),
                call.results
            );
            let label = if call.results == 0 {
                "its results must be assigned"
            } else {
                "in this call"
            };
            return self.with_candidates(error(message, call.span, label), &of_types);
        }
        let mut types = elems.iter().map(|&elem| self.type_name(elem)).collect_vec();
        for &(position, _) in &call.functions {
            types.insert(position, "a function".to_owned());
        }
        let hint = match functions
            .iter()
            .all(|function| !function.function_parameters.is_empty())
        {
            true => Some(
                "help: a function is passed by its name, as an operator, or as `x -> e`".to_owned(),
            )
            .filter(|_| call.functions.is_empty()),
            false => self.call_hint(call, operands, &elems),
        };
        let message = format!("no instance of `{name}` takes ({})", types.join(", "));
        let diagnostic = error(message, call.callee.span, "in this call").with_labels_iter(
            operands
                .iter()
                .map(|operand| operand.expr.span.secondary(self.type_name(operand.elem))),
        );
        self.with_candidates(diagnostic, functions)
            .with_notes_iter(hint)
    }

    /// The SaC way to write a call, or the module that has an instance for it.
    fn library_hint(&self, call: &Invocation, operands: &[Typed]) -> Option<String> {
        let text = call.callee.text;
        let elems = operands.iter().map(|operand| operand.elem).collect_vec();
        let is_portable = |elem: &Elem| matches!(*elem, Elem::Base(_) | STRING);
        if !elems.iter().all(is_portable) || self.function_parameter(call.callee).is_some() {
            return None;
        }
        let offering = |elems: &[Elem], is_wanted: fn(&Function) -> bool| {
            self.definitions
                .whole_library()
                .missing_use(text, |library: &Definitions, module| {
                    library.provided(module, text).into_iter().any(|symbol| {
                        let Symbol::Function(id) = symbol else {
                            return false;
                        };
                        let function = library.function(id);
                        is_wanted(function)
                            && gives(function, call.results)
                            && takes_functions(function, call.functions.iter().map(|&(at, _)| at))
                            && accepts(library, function, elems).is_some()
                    })
                })
        };
        let ends_in_literal =
            matches!(operands, [_, last] if matches!(last.expr.kind, ExprKind::Number(_)));
        if let ([array, Elem::INT], true) = (&elems[..], ends_in_literal)
            && let Some(hint) = offering(&[Elem::INT, *array], habits::takes_axis_first)
        {
            let order = format!("the axis comes first, as in `{text}(0, a)`");
            let visible = self
                .checker
                .functions_named(self.routine.module, &call.callee.name());
            let is_used = visible
                .into_iter()
                .any(|(id, _)| habits::takes_axis_first(self.definitions.function(id)));
            return Some(match is_used {
                true => format!("help: {order}"),
                false => format!("{hint}\n{order}"),
            });
        }
        habits::for_call(text, &elems).or_else(|| offering(&elems, |_| true))
    }

    fn call_hint(&self, call: &Invocation, operands: &[Typed], elems: &[Elem]) -> Option<String> {
        if let Some(hint) = self.library_hint(call, operands) {
            return Some(hint);
        }
        if !elems.iter().all(|elem| elem.satisfies(TypeBound::Number)) || !call.functions.is_empty()
        {
            return None;
        }
        let mut pairs = operands
            .iter()
            .cartesian_product(elems)
            .filter(|(operand, other)| operand.elem != **other);
        let of_literal = pairs.find_map(|(operand, &other)| match operand.expr.kind {
            ExprKind::Variable(slot)
                if self
                    .assigning
                    .is_some_and(|name| self.slots.get(&(name, operand.elem)) == Some(&slot)) =>
            {
                self.real_literal_hint(slot, other)
            }
            _ => self.inexact_hint(operand, other),
        });
        of_literal.or_else(|| {
            Some(
                "help: only literals adapt; convert other values with `toi`, `tof` or `tod`"
                    .to_owned(),
            )
        })
    }

    fn with_candidates(&self, diagnostic: Diagnostic, functions: &[&Function]) -> Diagnostic {
        let (library, users): (Vec<&Function>, Vec<_>) = functions
            .iter()
            .partition(|function| self.definitions.in_library(function.module));
        let labels = users
            .iter()
            .take(LISTED_CANDIDATES)
            .map(|f| f.syntax.signature.span.secondary("a candidate"));
        let mut lines = library
            .iter()
            .take(LISTED_CANDIDATES)
            .map(|f| format!("  {}", f.describe()))
            .collect_vec();
        if library.len() > LISTED_CANDIDATES {
            lines.push(format!("  and {} more", library.len() - LISTED_CANDIDATES));
        }
        let note = (!lines.is_empty()).then(|| format!("the library has:\n{}", lines.join("\n")));
        diagnostic.with_labels_iter(labels).with_notes_iter(note)
    }
}

/// "1 argument", "1 or 2 arguments".
fn alternatives(counts: impl Iterator<Item = usize>, noun: &str) -> String {
    let mut counts = counts.sorted().dedup().collect_vec();
    let last = counts.pop().map(|count| counted(count, noun));
    counts.iter().map(usize::to_string).chain(last).join(" or ")
}
