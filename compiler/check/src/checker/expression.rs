//! Expressions other than calls and with-loops.

use itertools::Itertools;
use saccade_syntax::ast::{self, BaseType, Ident, Literal, Name, Number, SliceBound, Subscript};
use saccade_syntax::{Span, error};

use super::argument::NOT_A_VALUE;
use super::call::Callee;
use super::routine::{Body, Typed, agree, conversion_hint};
use crate::declare::{Elem, Plain, STRING, Shape, TypeKind};
use crate::hints::counted;
use crate::tree::{Adaptable, Axis, Bound, Expr, ExprKind};
use crate::visit::operands;

pub(super) fn axes_of(subscripts: &[Subscript]) -> Vec<Axis> {
    let bound = |bound: &Option<SliceBound>| match bound {
        None => Bound::Omitted,
        Some(SliceBound {
            from_end: false, ..
        }) => Bound::FromStart,
        Some(SliceBound { from_end: true, .. }) => Bound::FromEnd,
    };
    let axis = |subscript: &Subscript| match subscript {
        Subscript::Index(_) => Axis::Indexed,
        Subscript::Dot(_) => Axis::Kept,
        Subscript::Ellipsis(_) => Axis::Rest,
        Subscript::Slice(slice) => Axis::Sliced {
            start: bound(&slice.start),
            stop: bound(&slice.stop),
            has_step: slice.step.is_some(),
        },
    };
    subscripts.iter().map(axis).collect()
}

fn literal(literal: &Literal, span: Span) -> Typed {
    let elem = match literal {
        Literal::Number(number) => {
            let number = Adaptable::new(*number);
            return Typed::new(ExprKind::Number(number), Elem::Base(number.base), span);
        }
        Literal::Bool(_) => Elem::BOOL,
        Literal::Char(_) => Elem::Base(BaseType::Char),
        Literal::Integer(_, base) => Elem::Base(*base),
        Literal::Float(_) => Elem::Base(BaseType::Float),
        Literal::Double(_) => Elem::Base(BaseType::Double),
        Literal::String(_) => STRING,
    };
    Typed::new(ExprKind::Literal(literal.clone()), elem, span)
}

impl<'a> Body<'_, '_, 'a> {
    /// An expression with one value for each of `receivers`, which are the types that their places need, where those
    /// are known. Literals adapt to them.
    pub fn values(&mut self, expr: &'a ast::Expr, receivers: &[Option<Elem>]) -> (Expr, Vec<Elem>) {
        let span = expr.span;
        let (checked, elems) = match &expr.kind {
            ast::ExprKind::Call {
                function,
                arguments,
            } => self.call(function, arguments, receivers, span),
            ast::ExprKind::With(with) => self.with_loop(with, span),
            ast::ExprKind::Comprehension(parts) => self.comprehension(parts, receivers.len(), span),
            ast::ExprKind::Tuple(values) => self.tuple(values, receivers, span),
            _ => {
                let value = self.value(expr);
                (value.expr, vec![value.elem])
            }
        };
        if let ([Some(wanted)], [elem]) = (receivers, &elems[..]) {
            let mut value = Typed {
                expr: checked,
                elem: *elem,
            };
            self.adapt(&mut value, *wanted);
            return (value.expr, vec![value.elem]);
        }
        if elems.len() == receivers.len() {
            return (checked, elems);
        }
        let message = format!(
            "expected {}, found {}",
            counted(receivers.len(), "value"),
            elems.len()
        );
        self.report(error(
            message,
            span,
            format!("this gives {}", counted(elems.len(), "value")),
        ));
        (checked, vec![Elem::Unknown; receivers.len()])
    }

    fn tuple(
        &mut self,
        values: &'a [ast::Expr],
        receivers: &[Option<Elem>],
        span: Span,
    ) -> (Expr, Vec<Elem>) {
        let mut values = values
            .iter()
            .rev()
            .map(|value| self.value(value))
            .collect_vec();
        values.reverse();
        for (value, wanted) in values.iter_mut().zip(receivers) {
            self.adapt(value, wanted.unwrap_or(value.elem));
        }
        let (values, elems) = values
            .into_iter()
            .map(|value| (value.expr, value.elem))
            .unzip();
        (
            Expr {
                kind: ExprKind::Tuple(values),
                span,
            },
            elems,
        )
    }

    pub fn value(&mut self, expr: &'a ast::Expr) -> Typed {
        let span = expr.span;
        match &expr.kind {
            ast::ExprKind::Call { .. }
            | ast::ExprKind::With(_)
            | ast::ExprKind::Comprehension(_)
            | ast::ExprKind::Tuple(_) => {
                let (expr, elems) = self.values(expr, &[None]);
                Typed {
                    expr,
                    elem: elems[0],
                }
            }
            ast::ExprKind::Literal(value) => literal(value, span),
            ast::ExprKind::Lambda(_) => self.fail(
                error("a function is not a value", span, "a value is needed here")
                    .with_note(NOT_A_VALUE),
                span,
            ),
            ast::ExprKind::Variable(name) => {
                let value = self.variable(name);
                self.consume(&name.ident);
                value
            }
            ast::ExprKind::And(a, b) => self.conditional(a, span, |body, first| match first {
                true => Typed {
                    expr: body.condition(b),
                    elem: Elem::BOOL,
                },
                false => Typed::bool(false, span),
            }),
            ast::ExprKind::Or(a, b) => self.conditional(a, span, |body, first| match first {
                true => Typed::bool(true, span),
                false => Typed {
                    expr: body.condition(b),
                    elem: Elem::BOOL,
                },
            }),
            ast::ExprKind::Conditional {
                condition,
                then,
                otherwise,
            } => self.conditional(condition, span, |body, first| {
                body.value(if first { then } else { otherwise })
            }),
            ast::ExprKind::Cast { ty, value } => self.cast(ty, value, span),
            ast::ExprKind::Select { array, index } => {
                let operands = vec![self.value(index), self.value(array)];
                self.apply(Callee::implied("sel", span), operands, span)
            }
            ast::ExprKind::Section { array, subscripts } => {
                let array = self.value(array);
                let operands = operands(subscripts)
                    .map(|operand| self.subscript(operand))
                    .collect();
                self.section(array, axes_of(subscripts), operands, span)
            }
            ast::ExprKind::Field { value, field } => {
                let record = self.value(value);
                self.field(record, field, span)
            }
            ast::ExprKind::Array(elements) => self.array(elements, span),
            ast::ExprKind::EmptyArray(ty) => match self.plain(ty) {
                Plain {
                    elem,
                    shape: Shape::Exact(cell),
                } => {
                    self.expect_element(elem, span);
                    Typed::new(ExprKind::EmptyArray(elem, cell), elem, span)
                }
                _ => self.fail(
                    error(
                        "an empty array needs elements of a known shape",
                        ty.span,
                        "not known",
                    ),
                    span,
                ),
            },
            ast::ExprKind::Construct { name, values } => {
                self.construct_in_order(name, values, span)
            }
            ast::ExprKind::ConstructNamed { name, fields } => {
                self.construct_by_name(name, fields, span)
            }
        }
    }

    pub fn condition(&mut self, expr: &'a ast::Expr) -> Expr {
        let value = self.value(expr);
        self.expect(&value, Elem::BOOL, None);
        value.expr
    }

    pub fn integer(&mut self, expr: &'a ast::Expr) -> Expr {
        let value = self.value(expr);
        self.expect(&value, Elem::INT, None);
        value.expr
    }

    /// An index, a bound or a step in a section. Slices need no `use`, so neither does the minus of `v[:-1]`.
    pub fn subscript(&mut self, expr: &'a ast::Expr) -> Expr {
        if let ast::ExprKind::Call {
            function,
            arguments,
        } = &expr.kind
            && let [
                ast::Expr {
                    kind: ast::ExprKind::Literal(Literal::Number(number @ Number::Integer { .. })),
                    ..
                },
            ] = arguments[..]
            && function.ident.text == "-"
            && !self.names_function(function)
        {
            return Expr {
                kind: ExprKind::Number(Adaptable {
                    is_negated: true,
                    ..Adaptable::new(number)
                }),
                span: expr.span,
            };
        }
        self.integer(expr)
    }

    pub fn section(
        &mut self,
        array: Typed,
        axes: Vec<Axis>,
        operands: Vec<Expr>,
        span: Span,
    ) -> Typed {
        self.expect_element(array.elem, span);
        self.routine.size += 1;
        Typed::new(
            ExprKind::Section {
                array: Box::new(array.expr),
                axes,
                operands,
            },
            array.elem,
            span,
        )
    }

    /// `arm` checks the first or the second arm.
    fn conditional(
        &mut self,
        test: &'a ast::Expr,
        span: Span,
        mut arm: impl FnMut(&mut Self, bool) -> Typed,
    ) -> Typed {
        let test = self.condition(test);
        let (mark, writes) = (self.environment.mark(), self.writes.len());
        let [(mut then, first), (mut otherwise, second)] =
            [true, false].map(|which| (arm(self, which), self.environment.undo(mark)));
        self.environment.join([first, second]);
        self.unify([&mut then, &mut otherwise]);
        self.fit(
            &mut otherwise,
            then.elem,
            Some((then.expr.span, "the other arm")),
        );
        let operands = Box::new([test, then.expr, otherwise.expr]);
        Typed::new(
            ExprKind::Conditional {
                operands,
                rebound: self.written_since(writes),
            },
            then.elem,
            span,
        )
    }

    fn cast(&mut self, ty: &ast::Type, value: &'a ast::Expr, span: Span) -> Typed {
        let (Plain { elem, shape }, value) = (self.plain(ty), self.value(value));
        let represents =
            |class: Elem, by: Elem| self.representation(class).is_some_and(|plain| plain == by);
        let kind = if represents(elem, value.elem) {
            ExprKind::Wrap(Box::new(value.expr), elem)
        } else if represents(value.elem, elem) {
            ExprKind::Cast(
                Box::new(Expr {
                    kind: ExprKind::Field(Box::new(value.expr), 0),
                    span,
                }),
                elem,
                shape,
            )
        } else {
            if !agree(
                self.definitions.unfolded(value.elem).0,
                self.definitions.unfolded(elem).0,
            ) {
                let message = format!(
                    "cannot cast `{}` to `{}`",
                    self.type_name(value.elem),
                    self.type_name(elem)
                );
                let diagnostic = error(message, span, "a cast only adds or removes typedefs");
                self.report(diagnostic.with_notes_iter(conversion_hint(value.elem, elem)));
            }
            ExprKind::Cast(Box::new(value.expr), elem, shape)
        };
        Typed::new(kind, elem, span)
    }

    /// The element type that represents a class, inside that class.
    pub fn representation(&self, class: Elem) -> Option<Elem> {
        let definition = self
            .definitions
            .type_def(class)
            .filter(|ty| ty.class == Some(self.routine.module))?;
        if let TypeKind::Class(plain) = &definition.kind {
            Some(plain.elem)
        } else {
            None
        }
    }

    fn array(&mut self, elements: &'a [ast::Expr], span: Span) -> Typed {
        let mut elements = elements
            .iter()
            .map(|element| self.value(element))
            .collect_vec();
        self.unify(&mut elements);
        let Some(&Typed {
            elem,
            expr: Expr { span: first, .. },
        }) = elements.first()
        else {
            return Typed::new(ExprKind::EmptyArray(Elem::INT, Vec::new()), Elem::INT, span);
        };
        self.expect_element(elem, span);
        if let Some(other) = elements
            .iter_mut()
            .find(|element| !agree(element.elem, elem))
        {
            self.fit(other, elem, Some((first, "the first element")));
        }
        Typed::new(
            ExprKind::Array(elements.into_iter().map(|element| element.expr).collect()),
            elem,
            span,
        )
    }

    fn construct_in_order(&mut self, name: &Name, values: &'a [ast::Expr], span: Span) -> Typed {
        let elem =
            self.definitions
                .struct_named(self.routine.module, name, &mut self.checker.errors);
        let count = self
            .definitions
            .fields(elem)
            .map_or(values.len(), <[_]>::len);
        if !values.is_empty() && values.len() != count {
            let message = format!("`{}` has {}", self.type_name(elem), counted(count, "field"));
            return self.fail(
                error(
                    message,
                    span,
                    format!("this gives {}", counted(values.len(), "value")),
                ),
                span,
            );
        }
        self.construct(elem, values.iter().enumerate().collect(), span)
    }

    fn construct_by_name(
        &mut self,
        name: &Name,
        fields: &'a [(Ident, ast::Expr)],
        span: Span,
    ) -> Typed {
        let elem =
            self.definitions
                .struct_named(self.routine.module, name, &mut self.checker.errors);
        for (again, _) in fields.iter().duplicates_by(|(field, _)| &field.text) {
            self.report(error(
                format!("the field `{}` is given twice", again.text),
                again.span,
                "given again here",
            ));
        }
        let given = fields
            .iter()
            .filter_map(|(field, value)| Some((self.field_of(elem, field)?.0, value)))
            .collect();
        self.construct(elem, given, span)
    }

    fn construct(&mut self, elem: Elem, given: Vec<(usize, &'a ast::Expr)>, span: Span) -> Typed {
        let Some(fields) = self.definitions.fields(elem) else {
            return Typed::unknown(span);
        };
        let mut values = fields.iter().map(|_| None).collect_vec();
        for (position, value) in given {
            let mut value = self.value(value);
            self.fit(&mut value, fields[position].1.elem, None);
            values[position] = Some(value.expr);
        }
        for ((name, plain), _) in fields
            .iter()
            .zip(&values)
            .filter(|(_, value)| value.is_none())
        {
            if !self.definitions.has_zero(plain.elem) {
                let label = format!("`{}` has no zero", self.type_name(plain.elem));
                self.report(error(
                    format!("the field `{name}` needs a value"),
                    span,
                    label,
                ));
            }
        }
        Typed::new(ExprKind::Construct(elem, values), elem, span)
    }
}
