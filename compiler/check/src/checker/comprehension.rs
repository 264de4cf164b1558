//! Tensor comprehensions become with-loops, with their missing bounds inferred from their text.
//!
//! ```text
//! { [i] -> a[i] * b[0, i] }   ==>   n = [min(shape(a)[0], shape(b)[1])];
//!                                   with { (. <= [i] < n) : a[i] * b[0, i]; } : genarray(n)
//! ```

use itertools::Itertools;
use saccade_ir::BinaryOp;
use saccade_syntax::ast::{
    self, BaseType, ComprehensionIndex, ComprehensionPart, Dotted, FoldFunction, Ident, Literal,
    OperationKind, StmtKind, Subscript, TypeBound,
};
use saccade_syntax::{Span, error};

use super::primitive::Operands;
use super::routine::{Body, Typed};
use super::with_loop::{Elements, IndexNames};
use super::{Operator, Primitive};
use crate::declare::Elem;
use crate::tree::{Axis, Expr, ExprKind, Operation, Partition, Slot, Stmt};
use crate::visit::{Node, index_variables, range};

/// An index variable that stands alone in a selection from `array`.
struct Selection<'a> {
    variable: &'a str,
    array: &'a ast::Expr,
    /// The axis, from the end if negative; `None` if the variable is the whole index.
    position: Option<isize>,
}

/// A variable in an index, and its position as in [`Selection`].
type Placed<'a> = (&'a str, Option<isize>);

fn variable_name(expr: &ast::Expr) -> Option<&str> {
    match &expr.kind {
        ast::ExprKind::Variable(name) if name.module.is_none() => Some(&name.ident.text),
        _ => None,
    }
}

/// The array, and each variable of the index with its position.
fn as_selection(expr: &ast::Expr) -> Option<(&ast::Expr, Vec<Placed<'_>>)> {
    let (array, index) = match &expr.kind {
        ast::ExprKind::Select { array, index } => (&**array, &**index),
        ast::ExprKind::Call {
            function,
            arguments,
        } if function.module.is_none() => match (&*function.ident.text, &arguments[..]) {
            ("sel" | "_sel_VxA_", [index, array]) => (array, index),
            _ => return None,
        },
        ast::ExprKind::Section {
            array,
            subscripts: indices,
        } => {
            let rest = indices
                .iter()
                .position(|index| matches!(index, Subscript::Ellipsis(_)))
                .unwrap_or(indices.len());
            let variables = indices.iter().enumerate().filter_map(|(at, index)| {
                let Subscript::Index(index) = index else {
                    return None;
                };
                Some((
                    variable_name(index)?,
                    Some(at as isize - if at < rest { 0 } else { indices.len() as isize }),
                ))
            });
            return Some((array, variables.collect()));
        }
        _ => return None,
    };
    let variables = match &index.kind {
        ast::ExprKind::Array(indices) => indices
            .iter()
            .enumerate()
            .filter_map(|(at, index)| Some((variable_name(index)?, Some(at as isize))))
            .collect(),
        _ => vec![(variable_name(index)?, None)],
    };
    Some((array, variables))
}

/// `local` has the partition's own index variables, `own` of them, and then the names bound further in.
fn find_selections<'a>(
    node: Node<'a>,
    local: &mut Vec<&'a str>,
    own: usize,
    found: &mut Vec<Selection<'a>>,
) {
    let outer = local.len();
    let Node::Expr(expr) = node else {
        return node
            .children()
            .into_iter()
            .for_each(|child| find_selections(child, local, own, found));
    };
    if let Some((array, variables)) = as_selection(expr)
        && !Node::Expr(array).mentions(&|name| local.contains(&name))
    {
        let unshadowed = variables
            .into_iter()
            .filter(|(variable, _)| !local[own..].contains(variable));
        found.extend(unshadowed.map(|(variable, position)| Selection {
            variable,
            array,
            position,
        }));
    }
    match &expr.kind {
        ast::ExprKind::Comprehension(parts) => {
            for part in parts {
                range(part).for_each(|bound| find_selections(Node::Expr(bound), local, own, found));
                local.extend(index_variables(part).into_iter().map(|name| &*name.text));
                find_selections(Node::Expr(&part.value), local, own, found);
                local.truncate(outer);
            }
            return;
        }
        ast::ExprKind::With(with) => {
            local.extend(
                with.partitions
                    .iter()
                    .flat_map(bound_in)
                    .map(|name| &*name.text),
            );
            for operation in &with.operations {
                if let OperationKind::Fold {
                    function: FoldFunction::Anonymous(lambda),
                    ..
                } = &operation.kind
                {
                    local.extend(lambda.parameters.iter().map(|name| &*name.text));
                }
            }
        }
        ast::ExprKind::Lambda(lambda) => {
            local.extend(lambda.parameters.iter().map(|name| &*name.text))
        }
        _ => {}
    }
    node.children()
        .into_iter()
        .for_each(|child| find_selections(child, local, own, found));
    local.truncate(outer);
}

fn bound_in(partition: &ast::Partition) -> Vec<&Ident> {
    let mut names = partition
        .generator
        .vector
        .iter()
        .chain(partition.generator.scalars.iter().flatten())
        .collect_vec();
    for statement in &partition.statements {
        Node::Stmt(statement).walk(&mut |node| {
            if let Node::Stmt(ast::Stmt {
                kind: StmtKind::Assign { targets, .. },
                ..
            }) = node
            {
                names.extend(targets.iter().map(|target| &target.variable));
            }
        });
    }
    names
}

fn dots(part: &ComprehensionPart) -> Option<Vec<Axis>> {
    let ComprehensionIndex::Scalars(entries) = &part.index else {
        return None;
    };
    let axis = |entry: &Dotted<Ident>| match entry {
        Dotted::Given(_) => Axis::Indexed,
        Dotted::Dot(_) => Axis::Kept,
        Dotted::Ellipsis(_) => Axis::Rest,
    };
    let axes = entries.iter().map(axis).collect_vec();
    (!axes.is_sorted_by_key(|&axis| axis != Axis::Indexed)).then_some(axes)
}

fn covers_all(part: &ComprehensionPart) -> bool {
    part.step.is_none()
        && part
            .lower
            .as_ref()
            .is_none_or(|lower| lower.value.is_none() && lower.inclusive)
}

/// The `a` of `iv -> a[iv]`.
fn copied_array(part: &ComprehensionPart) -> Option<&ast::Expr> {
    let (ComprehensionIndex::Vector(index), ast::ExprKind::Select { array, index: at }) =
        (&part.index, &part.value.kind)
    else {
        return None;
    };
    let is_plain = variable_name(at) == Some(&index.text)
        && !Node::Expr(array).mentions(&|name| name == index.text);
    (is_plain && covers_all(part) && part.upper.is_none()).then_some(array)
}

fn int_operation(op: BinaryOp, vectors: u8, operands: [Expr; 2], span: Span) -> Expr {
    let operator = Operator::Binary(op, Operands::Within(TypeBound::Number));
    Expr {
        kind: ExprKind::Primitive(Primitive::Map(operator, vectors), operands.into()),
        span,
    }
}

impl<'a> Body<'_, '_, 'a> {
    pub fn comprehension(
        &mut self,
        parts: &'a [ComprehensionPart],
        count: usize,
        span: Span,
    ) -> (Expr, Vec<Elem>) {
        let (last, earlier) = parts.split_last().expect("a comprehension has a partition");
        let mut held = Vec::new();
        let mut partitions = parts
            .iter()
            .map(|part| self.generator(part, &mut held))
            .collect_vec();
        let Some(shape) = self.shape(last, &mut partitions[earlier.len()], &mut held) else {
            return (Typed::unknown(span).expr, vec![Elem::Unknown; count]);
        };
        let own = index_variables(last);
        let is_constant = covers_all(last)
            && !Node::Expr(&last.value)
                .mentions(&|name| own.iter().any(|index| index.text == name));
        let mut base = copied_array(last)
            .filter(|_| count == 1 && !earlier.is_empty())
            .map(|array| self.value(array));
        let mut default = (count == 1 && is_constant).then(|| self.value(&last.value));
        let mut elements = Elements::new(count);
        if base.is_some() || default.is_some() {
            partitions.pop();
        }
        let start = (self.routine.uses.len(), self.routine.size);
        for (part, partition) in parts.iter().zip(&mut partitions) {
            if dots(part) != dots(last) {
                let diagnostic = error(
                    "the partitions of a comprehension must have the same dots",
                    part.span,
                    "this one",
                );
                self.report(diagnostic.with_label(last.span.secondary("differs from the last")));
            }
            elements.push(self.element(part, partition, count));
        }
        let mut elems = Vec::new();
        for values in &mut elements.of_operations {
            let model = base
                .as_mut()
                .or(default.as_mut())
                .map(|value| (value, "the last element"));
            elems.extend(self.agree_on_elements(model, values));
        }
        elements.store(&mut partitions);
        elems
            .iter()
            .for_each(|&elem| self.expect_element(elem, span));
        let mut default = default.map(|default| default.expr);
        let genarray = |&elem| Operation::Genarray {
            elem,
            shape: self.load(shape, span).expr,
            default: default.take(),
        };
        let operations = base.map_or_else(
            || elems.iter().map(genarray).collect(),
            |base| vec![Operation::Modarray(base.expr)],
        );
        let mut kind = self.finish_with_loop(partitions, operations, start, true);
        if let Some(axes) = dots(last) {
            kind = ExprKind::Arrange(Box::new(Expr { kind, span }), axes);
        }
        (
            Expr {
                kind: ExprKind::Let(held, Box::new(Expr { kind, span })),
                span,
            },
            elems,
        )
    }

    fn element(
        &mut self,
        part: &'a ComprehensionPart,
        partition: &mut Partition,
        count: usize,
    ) -> Vec<Typed> {
        let names = match &part.index {
            ComprehensionIndex::Vector(name) => IndexNames {
                vector: Some(name),
                scalars: None,
            },
            ComprehensionIndex::Scalars(_) => IndexNames {
                vector: None,
                scalars: Some(index_variables(part)),
            },
        };
        self.within(partition, names, |body, partition| {
            body.partition_values(&part.value, count, partition)
        })
    }

    /// The variable that holds the result's shape, which the last partition's upper bound gives.
    fn shape(
        &mut self,
        last: &ComprehensionPart,
        partition: &mut Partition,
        held: &mut Vec<Stmt>,
    ) -> Option<Slot> {
        let Some(mut upper) = partition.upper.take() else {
            let diagnostic = match &last.upper {
                Some(dot) => {
                    error("the last partition gives the shape", dot.span, "so its upper bound cannot be a dot")
                }
                None => error("cannot infer the shape of this comprehension", last.span, "an index has no upper bound")
                    .with_note("an index gets its bound from a selection in which it stands alone, as in `a[i]`")
                    .with_note("help: write the bound, as in `{ [i] -> e | [i] < [n] }`"),
            };
            self.report(diagnostic);
            return None;
        };
        let span = upper.span;
        if partition.upper_included {
            let one = Expr {
                kind: ExprKind::Literal(Literal::Integer(1, BaseType::Int)),
                span,
            };
            upper = int_operation(BinaryOp::Add, 1, [upper, one], span);
        }
        let shape = self.hold(
            Typed {
                expr: upper,
                elem: Elem::INT,
            },
            held,
        );
        (partition.upper, partition.upper_included) = (Some(self.load(shape, span).expr), false);
        Some(shape)
    }

    fn generator(&mut self, part: &'a ComprehensionPart, held: &mut Vec<Stmt>) -> Partition {
        let mut partition = Partition::everywhere(part.span);
        let mut lower = None;
        if let Some(bound) = &part.lower {
            let value = bound.value.as_ref().map(|value| Typed {
                expr: self.integer(value),
                elem: Elem::INT,
            });
            lower = value.map(|value| self.hold(value, held));
            (partition.lower, partition.lower_included) = (
                lower.map(|slot| self.load(slot, bound.span).expr),
                bound.inclusive,
            );
        }
        (partition.upper, partition.upper_included) = match &part.upper {
            Some(bound) => (
                bound.value.as_ref().map(|value| self.integer(value)),
                bound.inclusive,
            ),
            None => self
                .inferred_bound(part, lower)
                .map_or((None, true), |upper| (Some(upper), false)),
        };
        partition.step = part.step.as_ref().map(|step| self.integer(step));
        partition.width = part.width.as_ref().map(|width| self.integer(width));
        partition
    }

    fn inferred_bound(&mut self, part: &'a ComprehensionPart, lower: Option<Slot>) -> Option<Expr> {
        let span = part.span;
        let own = index_variables(part)
            .into_iter()
            .map(|name| &*name.text)
            .collect_vec();
        let mut found = Vec::new();
        find_selections(
            Node::Expr(&part.value),
            &mut own.clone(),
            own.len(),
            &mut found,
        );
        // Generic code may select from one array many times.
        let found = found.into_iter().enumerate().unique_by(|(at, selection)| {
            (
                selection.variable,
                selection.position,
                variable_name(selection.array).ok_or(*at),
            )
        });
        let found = found.map(|(_, selection)| selection).collect_vec();
        let kind = if let ComprehensionIndex::Vector(_) = part.index {
            let whole = found
                .iter()
                .filter(|selection| selection.variable == own[0] && selection.position.is_none());
            let shape = |array: Expr| Expr {
                kind: ExprKind::Primitive(Primitive::Shape, vec![array]),
                span,
            };
            let shapes = whole
                .map(|selection| shape(self.value(selection.array).expr))
                .collect_vec();
            let least = (!shapes.is_empty()).then_some(ExprKind::Least(shapes))?;
            let Some(lower) = lower else {
                return Some(Expr { kind: least, span });
            };
            let length = Expr {
                kind: ExprKind::Extent(Box::new(self.load(lower, span).expr), 0),
                span,
            };
            ExprKind::Primitive(Primitive::Take, vec![length, Expr { kind: least, span }])
        } else if own.is_empty() {
            ExprKind::EmptyArray(Elem::INT, Vec::new())
        } else {
            let bound = |&variable| {
                let extents = found
                    .iter()
                    .filter(|selection| selection.variable == variable)
                    .map(|selection| {
                        let array = self.value(selection.array).expr;
                        Expr {
                            span: array.span,
                            kind: ExprKind::Extent(
                                Box::new(array),
                                selection.position.unwrap_or(0),
                            ),
                        }
                    });
                extents.reduce(|a, b| int_operation(BinaryOp::Min, 0, [a, b], span))
            };
            ExprKind::Array(own.iter().map(bound).collect::<Option<_>>()?)
        };
        Some(Expr { kind, span })
    }
}
