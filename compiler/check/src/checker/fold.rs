//! The fold of a with-loop: its function, and the types of its start and its elements.

use itertools::Itertools;
use saccade_syntax::Span;
use saccade_syntax::ast::{FoldFunction, Lambda, Name};

use super::call::{Callee, Invocation};
use super::routine::{Body, Typed};
use crate::declare::Elem;
use crate::tree::{Combiner, Fold, Operation, Slot, Stmt};

/// A fold whose operands are checked, while the type of its elements is still open.
pub(super) struct PendingFold<'a> {
    pub function: &'a FoldFunction,
    pub arguments: Vec<Typed>,
    pub start: Typed,
    pub stop: Option<Typed>,
}

/// The type of one of the function's two operands, and the place that gives it.
#[derive(Clone, Copy)]
struct Side {
    elem: Elem,
    span: Span,
}

impl Side {
    fn of(value: &Typed) -> Self {
        Side {
            elem: value.elem,
            span: value.expr.span,
        }
    }
}

impl<'a> Body<'_, '_, 'a> {
    /// `elements` has one for each partition. The function's further arguments are added to `held`.
    pub fn fold(
        &mut self,
        mut fold: PendingFold<'a>,
        elements: &mut [Typed],
        held: &mut Vec<Stmt>,
        span: Span,
    ) -> (Operation, Elem) {
        self.agree_on_elements(None, elements);
        match fold.function {
            FoldFunction::Named(name) => self.adapt_to_function(name, &mut fold, elements, span),
            FoldFunction::Anonymous(lambda) => {
                self.adapt_to_lambda(lambda, &mut fold.start, elements)
            }
        }
        let PendingFold {
            function,
            arguments,
            start,
            mut stop,
        } = fold;
        if let Some(stop) = &mut stop {
            self.fit(stop, start.elem, Some((start.expr.span, "the start value")));
        }
        let (accumulator, element) = (
            Side::of(&start),
            Side::of(elements.first().unwrap_or(&start)),
        );
        let arguments = arguments
            .into_iter()
            .map(|argument| self.hold(argument, held))
            .collect_vec();
        let combine = self.combiner(function, &arguments, accumulator, element, span);
        let merges = elements.len() > 1
            && match function {
                FoldFunction::Named(name) => {
                    let types = arguments
                        .iter()
                        .map(|&slot| self.elem_of(slot))
                        .chain([start.elem; 2])
                        .collect_vec();
                    self.result_of(name, &types, span) == Some(start.elem)
                }
                FoldFunction::Anonymous(_) => element.elem == start.elem,
            };
        let merge =
            merges.then(|| self.combiner(function, &arguments, accumulator, accumulator, span));
        let stop = stop.map(|stop| stop.expr);
        (
            Operation::Fold(Box::new(Fold {
                start: start.expr,
                stop,
                combine,
                merge,
            })),
            start.elem,
        )
    }

    fn result_of(&mut self, function: &'a Name, types: &[Elem], span: Span) -> Option<Elem> {
        let overloads = self.resolve(
            &Invocation::plain(Callee::written(function), 1, span),
            types,
        )?;
        self.checker
            .tree
            .overloads(overloads)
            .results
            .first()
            .copied()
    }

    fn adapt_to_function(
        &mut self,
        name: &'a Name,
        fold: &mut PendingFold<'a>,
        elements: &mut [Typed],
        span: Span,
    ) {
        let mut operands = fold
            .arguments
            .iter()
            .chain([&fold.start])
            .map(|value| self.operand(value.elem, [value]))
            .collect_vec();
        operands.push(match elements.first() {
            Some(first) => self.operand(first.elem, elements.iter()),
            None => self.operand(fold.start.elem, [&fold.start]),
        });
        let mut types = operands.iter().map(|operand| operand.elem).collect_vec();
        if types.contains(&Elem::Unknown) {
            return;
        }
        let start = fold.arguments.len();
        match self.result_of(name, &types, span) {
            // The start must also have the type of the result.
            Some(result) => types[start] = result,
            None => match self.adapted_types(
                &Invocation::plain(Callee::written(name), 1, span),
                &operands,
            ) {
                Some(adapted) => types = adapted,
                None => return,
            },
        }
        for (value, &elem) in fold
            .arguments
            .iter_mut()
            .chain([&mut fold.start])
            .zip(&types)
        {
            self.adapt(value, elem);
        }
        for element in elements {
            self.adapt(element, types[start + 1]);
        }
    }

    /// If an anonymous function is refused with the types as they stand, the start and the elements are given one.
    fn adapt_to_lambda(&mut self, lambda: &'a Lambda, start: &mut Typed, elements: &mut [Typed]) {
        let Some(element) = elements
            .first()
            .filter(|element| element.elem != start.elem)
        else {
            return;
        };
        let (errors, uses, size) = (
            self.checker.errors.len(),
            self.routine.uses.len(),
            self.routine.size,
        );
        self.lambda_combiner(lambda, Side::of(start), Side::of(element));
        let is_refused = self.checker.errors.len() > errors;
        // The function is checked again afterwards, and then its errors count.
        self.checker.errors.truncate(errors);
        self.routine.uses.truncate(uses);
        self.routine.size = size;
        if is_refused {
            self.unify(elements.iter_mut().chain([start]));
        }
    }

    fn combiner(
        &mut self,
        function: &'a FoldFunction,
        arguments: &[Slot],
        start: Side,
        element: Side,
        span: Span,
    ) -> Combiner {
        let name = match function {
            FoldFunction::Named(name) => name,
            FoldFunction::Anonymous(lambda) => return self.lambda_combiner(lambda, start, element),
        };
        let (left, right) = (self.temporary(start.elem), self.temporary(element.elem));
        let operands = arguments
            .iter()
            .map(|&slot| (slot, span))
            .chain([(left, start.span), (right, element.span)]);
        let operands = operands.map(|(slot, span)| self.load(slot, span)).collect();
        let call = self.apply(Callee::written(name), operands, span);
        self.expect_at(
            call.elem,
            name.span(),
            start.elem,
            Some((start.span, "the start value")),
        );
        Combiner {
            left,
            right,
            call: call.expr,
        }
    }

    fn lambda_combiner(&mut self, lambda: &'a Lambda, start: Side, element: Side) -> Combiner {
        let (left, right) = (self.temporary(start.elem), self.temporary(element.elem));
        let span = lambda.body.span;
        if !self.takes_arguments(lambda, 2, span) {
            return Combiner {
                left,
                right,
                call: Typed::unknown(span).expr,
            };
        }
        let mark = self.environment.mark();
        self.partition_depth += 1;
        for (name, slot) in lambda.parameters.iter().zip([left, right]) {
            self.name_slot(&name.text, slot, name.span);
        }
        let mut call = self.value(&lambda.body);
        self.partition_depth -= 1;
        self.environment.undo(mark);
        self.fit(&mut call, start.elem, Some((start.span, "the start value")));
        Combiner {
            left,
            right,
            call: call.expr,
        }
    }
}
