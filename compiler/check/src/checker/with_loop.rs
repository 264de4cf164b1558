//! With-loops.

use std::mem;

use itertools::Itertools;
use saccade_syntax::ast::{self, Ident, Name, OperationKind};
use saccade_syntax::{Span, error};

use super::Primitive;
use super::call::Callee;
use super::routine::{Body, Typed};
use crate::declare::Elem;
use crate::hints::counted;
use crate::tree::{Combiner, Expr, ExprKind, Fold, Operation, Partition, Slot, Stmt, WithLoop};

/// An operation whose operands are checked, while the type of its elements is still open.
enum Pending<'a> {
    Genarray { shape: Expr, default: Option<Typed> },
    Modarray(Typed),
    Fold { function: &'a Name, arguments: Vec<Slot>, start: Typed, stop: Option<Expr> },
    Propagate(Typed, Option<(&'a Ident, Slot)>),
}

impl Pending<'_> {
    fn demand(&self) -> Demand {
        let (operand, role) = match self {
            Pending::Genarray { default, .. } => (default.as_ref()?, "the default"),
            Pending::Modarray(array) => (array, "the array"),
            Pending::Propagate(object, _) => (object, "the object"),
            Pending::Fold { .. } => return None,
        };
        Some((operand.elem, operand.expr.span, role))
    }
}

/// `&&` and `||` are not functions, but a fold may name them.
fn logical_primitive(function: &Name) -> Option<Primitive> {
    match &*function.ident.text {
        "&&" => Primitive::named("_and_SxS_"),
        "||" => Primitive::named("_or_SxS_"),
        _ => None,
    }
}

/// The type that an operation's elements must have, with the place and role of what says so.
pub(super) type Demand = Option<(Elem, Span, &'static str)>;

/// The names of a partition's index.
pub(super) struct IndexNames<'a> {
    pub vector: Option<&'a Ident>,
    pub scalars: Option<Vec<&'a Ident>>,
}

impl<'a> Body<'_, '_, 'a> {
    pub fn with_loop(&mut self, with: &'a ast::WithLoop, span: Span) -> (Expr, Vec<Elem>) {
        let mut held = Vec::new();
        let pending = with.operations.iter().map(|operation| self.pending(operation, &mut held)).collect_vec();
        let (uses, size) = (self.routine.uses.len(), self.routine.size);
        let mut demands = pending.iter().map(Pending::demand).collect_vec();
        let has_frame = pending.iter().any(|op| matches!(op, Pending::Genarray { .. } | Pending::Modarray(_)));
        let mut partitions = Vec::new();
        for syntax in &with.partitions {
            let (partition, elems) = self.partition(syntax, &pending, has_frame);
            self.agree_on_elements(&mut demands, elems, syntax.span);
            partitions.push(partition);
        }
        let several = partitions.len() > 1;
        let finish = |((pending, demand), syntax): ((_, Demand), &ast::Operation)| {
            self.operation(pending, demand.map(|(elem, span, _)| (elem, span)), several, syntax.span)
        };
        let (operations, elems) = pending.into_iter().zip(demands).zip(&with.operations).map(finish).unzip();
        let with = self.finish_with_loop(partitions, operations, (uses, size), false);
        (Expr { kind: ExprKind::Let(held, Box::new(Expr { kind: with, span })), span }, elems)
    }

    /// `start` has the lengths of the routine's uses and size before the partitions were checked.
    pub fn finish_with_loop(
        &mut self,
        partitions: Vec<Partition>,
        operations: Vec<Operation>,
        start: (usize, usize),
        is_comprehension: bool,
    ) -> ExprKind {
        let (uses, size) = (start.0..self.routine.uses.len(), self.routine.size - start.1);
        self.routine.size += 1;
        self.routine.has_loops = true;
        ExprKind::With(Box::new(WithLoop { partitions, operations, uses, size, is_comprehension }))
    }

    pub fn agree_on_elements(&mut self, demands: &mut [Demand], elems: Vec<(Elem, Span)>, span: Span) {
        if elems.len() != demands.len() {
            let message = format!("this with-loop has {}", counted(demands.len(), "operation"));
            demands.iter_mut().for_each(|demand| _ = demand.get_or_insert((Elem::Unknown, span, "")));
            return self.report(error(
                message,
                span,
                format!("this partition gives {}", counted(elems.len(), "value")),
            ));
        }
        for (demand, (elem, span)) in demands.iter_mut().zip(elems) {
            let (expected, reason, role) = *demand.get_or_insert((elem, span, "the first partition's element"));
            self.expect_at(elem, span, expected, Some((reason, role)));
        }
    }

    fn pending(&mut self, operation: &'a ast::Operation, held: &mut Vec<Stmt>) -> Pending<'a> {
        match &operation.kind {
            OperationKind::Genarray { shape, default } => Pending::Genarray {
                shape: self.integer(shape),
                default: default.as_ref().map(|value| self.value(value)),
            },
            OperationKind::Modarray(array) => Pending::Modarray(self.value(array)),
            OperationKind::Fold { function, arguments, start, stop } => {
                let mut hold = |argument| {
                    let argument = self.value(argument);
                    self.hold(argument, held)
                };
                let (arguments, start) = (arguments.iter().map(&mut hold).collect(), self.value(start));
                let stop = stop.as_ref().map(|stop| self.value(stop));
                stop.iter().for_each(|stop| self.expect(stop, start.elem, Some((start.expr.span, "the start value"))));
                Pending::Fold { function, arguments, start, stop: stop.map(|stop| stop.expr) }
            }
            OperationKind::Propagate(object) => {
                let value = self.value(object);
                let variable = match (&object.kind, &value.expr.kind) {
                    (ast::ExprKind::Variable(name), &ExprKind::Variable(slot)) => Some((&name.ident, slot)),
                    _ => None,
                };
                Pending::Propagate(value, variable)
            }
        }
    }

    fn operation(
        &mut self,
        pending: Pending<'a>,
        element: Option<(Elem, Span)>,
        several: bool,
        span: Span,
    ) -> (Operation, Elem) {
        match pending {
            Pending::Genarray { shape, default } => {
                let elem = element.map(|(elem, _)| elem).unwrap_or_else(|| {
                    self.fail(error("this genarray needs a default", span, "no partition gives an element"), span).elem
                });
                self.expect_element(elem, span);
                (Operation::Genarray { elem, shape, default: default.map(|default| default.expr) }, elem)
            }
            Pending::Modarray(array) => {
                self.expect_element(array.elem, span);
                (Operation::Modarray(array.expr), array.elem)
            }
            Pending::Propagate(object, variable) => {
                (Operation::Propagate(object.expr, variable.map(|(_, slot)| slot)), object.elem)
            }
            Pending::Fold { function, arguments, start, stop } => {
                let accumulator = (start.elem, start.expr.span);
                let combine = self.combiner(function, &arguments, accumulator, element.unwrap_or(accumulator), span);
                let types = arguments.iter().map(|&slot| self.elem_of(slot)).chain([start.elem; 2]).collect_vec();
                let merges = several
                    && (self.resolve(Callee::written(function), &types, 1, span))
                        .is_some_and(|overloads| self.checker.tree.overloads(overloads).results == [start.elem]);
                let merge = merges.then(|| self.combiner(function, &arguments, accumulator, accumulator, span));
                (Operation::Fold(Box::new(Fold { start: start.expr, stop, combine, merge })), start.elem)
            }
        }
    }

    fn combiner(
        &mut self,
        function: &'a Name,
        arguments: &[Slot],
        start: (Elem, Span),
        element: (Elem, Span),
        span: Span,
    ) -> Combiner {
        let (left, right) = (self.temporary(start.0), self.temporary(element.0));
        let operands = arguments.iter().map(|&slot| (slot, span)).chain([(left, start.1), (right, element.1)]);
        let operands = operands.map(|(slot, span)| self.load(slot, span)).collect();
        let call = match logical_primitive(function) {
            Some(primitive) => self.primitive(primitive, &function.ident.text, operands, span),
            None => self.apply(Callee::written(function), operands, span),
        };
        self.expect_at(call.elem, function.span(), start.0, Some((start.1, "the start value")));
        Combiner { left, right, call: call.expr }
    }

    fn partition(
        &mut self,
        syntax: &'a ast::Partition,
        pending: &[Pending<'a>],
        has_frame: bool,
    ) -> (Partition, Vec<(Elem, Span)>) {
        let generator = &syntax.generator;
        for bound in
            [&generator.lower, &generator.upper].into_iter().filter(|bound| bound.value.is_none() && !has_frame)
        {
            self.report(error(
                "a dot needs a genarray or a modarray",
                bound.span,
                "there is no shape for it to refer to",
            ));
        }
        let mut vector = |value: &'a Option<ast::Expr>| value.as_ref().map(|value| self.integer(value));
        let mut partition = Partition {
            lower: vector(&generator.lower.value),
            lower_included: generator.lower.inclusive,
            upper: vector(&generator.upper.value),
            upper_included: generator.upper.inclusive,
            step: vector(&generator.step),
            width: vector(&generator.width),
            ..Partition::everywhere(generator.span)
        };
        let scalars = generator.scalars.as_ref().map(|names| names.iter().collect());
        let elems = self.within(
            &mut partition,
            IndexNames { vector: generator.vector.as_ref(), scalars },
            |body, partition| {
                for operation in pending {
                    if let Pending::Propagate(object, Some((name, _))) = operation {
                        body.bind(name, object.elem);
                    }
                }
                partition.statements = body.block(&syntax.statements);
                if let ([value], 2..) = (&syntax.values[..], pending.len()) {
                    let (expr, elems) = body.values(value, &vec![None; pending.len()]);
                    partition.values.push(expr);
                    return elems.into_iter().map(|elem| (elem, value.span)).collect();
                }
                let mut values = syntax.values.iter().rev().map(|value| body.value(value)).collect_vec();
                values.reverse();
                let elems = values.iter().map(|value| (value.elem, value.expr.span)).collect();
                partition.values = values.into_iter().map(|value| value.expr).collect();
                elems
            },
        );
        (partition, elems)
    }

    /// Runs `check` in the scope of a partition, with its index bound.
    pub fn within<T>(
        &mut self,
        partition: &mut Partition,
        names: IndexNames<'a>,
        check: impl FnOnce(&mut Self, &mut Partition) -> T,
    ) -> T {
        let (mark, writes, loops) = (self.environment.mark(), self.writes.len(), mem::take(&mut self.exits.loops));
        self.partition_depth += 1;
        let all_names = names.vector.iter().chain(names.scalars.iter().flatten());
        for again in all_names.filter(|name| name.text != "_").duplicates_by(|name| &name.text) {
            self.report(error(format!("two indices are named `{}`", again.text), again.span, "the second"));
        }
        partition.vector = names.vector.map(|name| self.bind(name, Elem::INT));
        partition.scalars =
            names.scalars.map(|names| names.into_iter().map(|name| self.bind(name, Elem::INT)).collect());
        let result = check(self, partition);
        self.partition_depth -= 1;
        self.environment.undo(mark);
        self.writes.truncate(writes);
        self.exits.loops = loops;
        result
    }
}

impl Partition {
    /// `(. <= iv <= .)`, with nothing in it yet.
    pub(super) fn everywhere(span: Span) -> Self {
        Partition {
            lower: None,
            lower_included: true,
            upper: None,
            upper_included: true,
            step: None,
            width: None,
            vector: None,
            scalars: None,
            statements: Vec::new(),
            values: Vec::new(),
            reads: Vec::new(),
            span,
        }
    }
}
