//! With-loops.

use std::mem;

use itertools::Itertools;
use saccade_syntax::ast::{self, Ident, OperationKind};
use saccade_syntax::{Span, error};

use super::fold::PendingFold;
use super::routine::{Body, Typed};
use crate::declare::Elem;
use crate::hints::counted;
use crate::tree::{Expr, ExprKind, Operation, Partition, Slot, Stmt, WithLoop};

/// An operation whose operands are checked, while the type of its elements is still open.
enum Pending<'a> {
    Genarray { shape: Expr, default: Option<Typed> },
    Modarray(Typed),
    Fold(PendingFold<'a>),
    Propagate(Typed, Option<(&'a Ident, Slot)>),
}

/// The partitions' values, a list for each operation. They wait here until their literals have adapted.
pub(super) struct Elements {
    pub of_operations: Vec<Vec<Typed>>,
}

impl Elements {
    pub fn new(operations: usize) -> Self {
        Elements {
            of_operations: (0..operations).map(|_| Vec::new()).collect(),
        }
    }

    pub fn push(&mut self, values: Vec<Typed>) {
        self.of_operations
            .iter_mut()
            .zip(values)
            .for_each(|(elements, value)| elements.push(value));
    }

    /// Hands the values to their partitions, but for those that have one expression for all of theirs.
    pub fn store(self, partitions: &mut [Partition]) {
        let takes_values = partitions
            .iter()
            .map(|partition| partition.values.is_empty())
            .collect_vec();
        for elements in self.of_operations {
            for (at, element) in elements
                .into_iter()
                .enumerate()
                .filter(|&(at, _)| takes_values[at])
            {
                partitions[at].values.push(element.expr);
            }
        }
    }
}

/// The names of a partition's index.
pub(super) struct IndexNames<'a> {
    pub vector: Option<&'a Ident>,
    pub scalars: Option<Vec<&'a Ident>>,
}

impl<'a> Body<'_, '_, 'a> {
    pub fn with_loop(&mut self, with: &'a ast::WithLoop, span: Span) -> (Expr, Vec<Elem>) {
        let pending = with
            .operations
            .iter()
            .map(|operation| self.pending(operation))
            .collect_vec();
        let (uses, size) = (self.routine.uses.len(), self.routine.size);
        let has_frame = pending
            .iter()
            .any(|op| matches!(op, Pending::Genarray { .. } | Pending::Modarray(_)));
        let (mut partitions, mut elements) = (Vec::new(), Elements::new(pending.len()));
        for syntax in &with.partitions {
            let (partition, mut values) = self.partition(syntax, &pending, has_frame);
            if values.len() != pending.len() {
                let message = format!("this with-loop has {}", counted(pending.len(), "operation"));
                let label = format!("this partition gives {}", counted(values.len(), "value"));
                self.report(error(message, syntax.span, label));
                values = pending
                    .iter()
                    .map(|_| Typed::unknown(syntax.span))
                    .collect();
            }
            elements.push(values);
            partitions.push(partition);
        }
        let mut held = Vec::new();
        let (operations, elems) =
            itertools::izip!(pending, &mut elements.of_operations, &with.operations)
                .map(|(pending, elements, syntax)| {
                    self.operation(pending, elements, &mut held, syntax.span)
                })
                .unzip();
        elements.store(&mut partitions);
        let with = self.finish_with_loop(partitions, operations, (uses, size), false);
        (
            Expr {
                kind: ExprKind::Let(held, Box::new(Expr { kind: with, span })),
                span,
            },
            elems,
        )
    }

    /// `start` has the lengths of the routine's uses and size before the partitions were checked.
    pub fn finish_with_loop(
        &mut self,
        partitions: Vec<Partition>,
        operations: Vec<Operation>,
        start: (usize, usize),
        is_comprehension: bool,
    ) -> ExprKind {
        let (uses, size) = (
            start.0..self.routine.uses.len(),
            self.routine.size - start.1,
        );
        self.routine.size += 1;
        self.routine.has_loops = true;
        ExprKind::With(Box::new(WithLoop {
            partitions,
            operations,
            uses,
            size,
            is_comprehension,
        }))
    }

    /// Gives one type to an operation's elements and to `model`, an operand with its role. `None` if there are none.
    pub fn agree_on_elements(
        &mut self,
        model: Option<(&mut Typed, &str)>,
        elements: &mut [Typed],
    ) -> Option<Elem> {
        let role = model
            .as_ref()
            .map_or("the first partition's element", |&(_, role)| role);
        let mut values = model
            .map(|(value, _)| value)
            .into_iter()
            .chain(elements)
            .collect_vec();
        self.unify(values.iter_mut().map(|value| &mut **value));
        let (first, others) = values.split_first_mut()?;
        for other in others {
            self.fit(other, first.elem, Some((first.expr.span, role)));
        }
        Some(first.elem)
    }

    /// The `count` values that one expression gives a partition. If there are several, the partition gets the
    /// expression now, and only their types are given.
    pub fn partition_values(
        &mut self,
        value: &'a ast::Expr,
        count: usize,
        partition: &mut Partition,
    ) -> Vec<Typed> {
        if count == 1 {
            return vec![self.value(value)];
        }
        let (expr, elems) = self.values(value, &vec![None; count]);
        partition.values.push(expr);
        elems
            .into_iter()
            .map(|elem| Typed {
                elem,
                ..Typed::unknown(value.span)
            })
            .collect()
    }

    fn pending(&mut self, operation: &'a ast::Operation) -> Pending<'a> {
        match &operation.kind {
            OperationKind::Genarray { shape, default } => Pending::Genarray {
                shape: self.integer(shape),
                default: default.as_ref().map(|value| self.value(value)),
            },
            OperationKind::Modarray(array) => Pending::Modarray(self.value(array)),
            OperationKind::Fold {
                function,
                arguments,
                start,
                stop,
            } => Pending::Fold(PendingFold {
                function,
                arguments: arguments
                    .iter()
                    .map(|argument| self.value(argument))
                    .collect(),
                start: self.value(start),
                stop: stop.as_ref().map(|stop| self.value(stop)),
            }),
            OperationKind::Propagate(object) => {
                let value = self.value(object);
                let variable = match (&object.kind, &value.expr.kind) {
                    (ast::ExprKind::Variable(name), &ExprKind::Variable(slot)) => {
                        Some((&name.ident, slot))
                    }
                    _ => None,
                };
                Pending::Propagate(value, variable)
            }
        }
    }

    fn operation(
        &mut self,
        pending: Pending<'a>,
        elements: &mut [Typed],
        held: &mut Vec<Stmt>,
        span: Span,
    ) -> (Operation, Elem) {
        match pending {
            Pending::Genarray { shape, mut default } => {
                let model = default.as_mut().map(|default| (default, "the default"));
                let elem = self.agree_on_elements(model, elements).unwrap_or_else(|| {
                    self.fail(
                        error(
                            "this genarray needs a default",
                            span,
                            "no partition gives an element",
                        ),
                        span,
                    )
                    .elem
                });
                self.expect_element(elem, span);
                (
                    Operation::Genarray {
                        elem,
                        shape,
                        default: default.map(|default| default.expr),
                    },
                    elem,
                )
            }
            Pending::Modarray(mut array) => {
                self.agree_on_elements(Some((&mut array, "the array")), elements);
                self.expect_element(array.elem, span);
                (Operation::Modarray(array.expr), array.elem)
            }
            Pending::Propagate(mut object, variable) => {
                self.agree_on_elements(Some((&mut object, "the object")), elements);
                (
                    Operation::Propagate(object.expr, variable.map(|(_, slot)| slot)),
                    object.elem,
                )
            }
            Pending::Fold(fold) => self.fold(fold, elements, held, span),
        }
    }

    fn partition(
        &mut self,
        syntax: &'a ast::Partition,
        pending: &[Pending<'a>],
        has_frame: bool,
    ) -> (Partition, Vec<Typed>) {
        let generator = &syntax.generator;
        for bound in [&generator.lower, &generator.upper]
            .into_iter()
            .filter(|bound| bound.value.is_none() && !has_frame)
        {
            self.report(error(
                "a dot needs a genarray or a modarray",
                bound.span,
                "there is no shape for it to refer to",
            ));
        }
        let mut vector =
            |value: &'a Option<ast::Expr>| value.as_ref().map(|value| self.integer(value));
        let mut partition = Partition {
            lower: vector(&generator.lower.value),
            lower_included: generator.lower.inclusive,
            upper: vector(&generator.upper.value),
            upper_included: generator.upper.inclusive,
            step: vector(&generator.step),
            width: vector(&generator.width),
            ..Partition::everywhere(generator.span)
        };
        let scalars = generator
            .scalars
            .as_ref()
            .map(|names| names.iter().collect());
        let values = self.within(
            &mut partition,
            IndexNames {
                vector: generator.vector.as_ref(),
                scalars,
            },
            |body, partition| {
                for operation in pending {
                    if let Pending::Propagate(object, Some((name, _))) = operation {
                        body.bind(name, object.elem);
                    }
                }
                partition.statements = body.block(&syntax.statements);
                if let ([value], 2..) = (&syntax.values[..], pending.len()) {
                    return body.partition_values(value, pending.len(), partition);
                }
                let mut values = syntax
                    .values
                    .iter()
                    .rev()
                    .map(|value| body.value(value))
                    .collect_vec();
                values.reverse();
                values
            },
        );
        (partition, values)
    }

    /// Runs `check` in the scope of a partition, with its index bound.
    pub fn within<T>(
        &mut self,
        partition: &mut Partition,
        names: IndexNames<'a>,
        check: impl FnOnce(&mut Self, &mut Partition) -> T,
    ) -> T {
        let (mark, writes, loops) = (
            self.environment.mark(),
            self.writes.len(),
            mem::take(&mut self.exits.loops),
        );
        self.partition_depth += 1;
        let all_names = names.vector.iter().chain(names.scalars.iter().flatten());
        for again in all_names
            .filter(|name| name.text != "_")
            .duplicates_by(|name| &name.text)
        {
            self.report(error(
                format!("two indices are named `{}`", again.text),
                again.span,
                "the second",
            ));
        }
        partition.vector = names.vector.map(|name| self.bind(name, Elem::INT));
        partition.scalars = names.scalars.map(|names| {
            names
                .into_iter()
                .map(|name| self.bind(name, Elem::INT))
                .collect()
        });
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
