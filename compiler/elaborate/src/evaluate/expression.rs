//! Expressions.

use itertools::Itertools;
use saccade_check::Primitive;
use saccade_check::declare::Shape;
use saccade_check::declare::{Elem, STRING};
use saccade_check::tree::{Adaptable, Expr, ExprKind, Slot, Source};
use saccade_ir::{self as ir, Value};
use saccade_syntax::ast::{BaseType, Literal, Number};

use super::Evaluator;
use crate::symbolic::checks::{Leniency, Outcome, Shown, Stop};
use crate::symbolic::control::Control;
use crate::symbolic::value::{Val, scalar_type};
use crate::symbolic::vector::Vector;

impl<'e> Evaluator<'e> {
    pub(super) fn condition(&mut self, expr: &'e Expr) -> Outcome<Value> {
        let value = self.value(expr)?;
        let hint = match value.rank() {
            Some(1..) => "; join arrays with `&` or `|`, and test them with `all` or `any`",
            _ => "",
        };
        let message = || format!("a condition must be a scalar, but has the shape {{}}{hint}");
        let value = self.at(expr.span, |this| {
            this.code.coerce(value, &Shape::SCALAR, message)
        })?;
        Ok(value.as_scalar())
    }

    pub(super) fn vector_at(&mut self, expr: &'e Expr, what: &str) -> Outcome<Vector> {
        let value = self.value(expr)?;
        self.at(expr.span, |this| this.code.vector_of(value, what))
    }

    pub(super) fn value(&mut self, expr: &'e Expr) -> Outcome<Val> {
        match &expr.kind {
            ExprKind::Literal(literal) => Ok(self.literal(literal)),
            ExprKind::Number(number) => Ok(self.adapted(*number)),
            ExprKind::Variable(slot) => {
                // Only a path that is never taken reads a variable without a value.
                let value = self.frame.value(*slot).cloned().ok_or(Stop::Dead(None))?;
                if self.notes_variables {
                    self.at(expr.span, |this| {
                        this.record_types(std::slice::from_ref(&value))
                    });
                }
                // What a loop carries or a branch merges was never assigned.
                if !self.in_library() {
                    self.code.name_in_ir(
                        &value,
                        self.frame.routine.variables[slot.index()]
                            .name
                            .trim_matches('`'),
                    );
                }
                Ok(value)
            }
            _ => Ok(self
                .values(expr)?
                .pop()
                .expect("the checker has counted the values")),
        }
    }

    /// Operands are evaluated from right to left.
    pub(super) fn operands(&mut self, exprs: &'e [Expr]) -> Outcome<Vec<Val>> {
        let mut values: Vec<Val> = exprs
            .iter()
            .rev()
            .map(|expr| self.value(expr))
            .try_collect()?;
        values.reverse();
        Ok(values)
    }

    pub(super) fn values(&mut self, expr: &'e Expr) -> Outcome<Vec<Val>> {
        match expr.kind {
            ExprKind::Literal(_) | ExprKind::Number(_) | ExprKind::Variable(_) => {
                Ok(vec![self.value(expr)?])
            }
            _ => self.at(expr.span, |this| {
                this.nested(|this| this.compound(expr))
                    .inspect(|values| this.record_types(values))
            }),
        }
    }

    fn compound(&mut self, expr: &'e Expr) -> Outcome<Vec<Val>> {
        match &expr.kind {
            ExprKind::Call(call) => self.call(call),
            ExprKind::Primitive(Primitive::DerivativeOrder, _) => {
                let order = self.code.b.int(self.derivative_order.into());
                Ok(vec![Val::scalar(Elem::INT, order)])
            }
            ExprKind::With(with) => self.with_loop(with),
            ExprKind::Check {
                condition,
                message,
                values,
            } => self
                .library_check(condition, message, values)
                .map(|()| Vec::new()),
            ExprKind::Assert { condition, message } => {
                self.assert(condition, message).map(|()| Vec::new())
            }
            ExprKind::Tuple(values) => self.operands(values),
            ExprKind::Let(statements, value) => {
                self.block(statements).and_then(|()| self.values(value))
            }
            ExprKind::Arrange(value, axes) => self
                .values(value)?
                .iter()
                .map(|value| self.code.arrange(value, axes))
                .collect(),
            ExprKind::Conditional { operands, rebound } => {
                self.conditional(operands, rebound).map(|value| vec![value])
            }
            _ => Ok(vec![self.operation(expr)?]),
        }
    }

    fn operation(&mut self, expr: &'e Expr) -> Outcome<Val> {
        match &expr.kind {
            ExprKind::Object(object) => Ok(self.objects.read(&mut self.code, *object)),
            ExprKind::Constant(constant) => Ok(self.read_constant(*constant)),
            ExprKind::Primitive(primitive, operands) => {
                let operands = self.operands(operands)?;
                self.code.primitive(*primitive, operands)
            }
            ExprKind::Cast(value, elem, shape) => self
                .value(value)
                .and_then(|value| self.code.cast(value, *elem, shape)),
            ExprKind::Wrap(value, class) => self
                .value(value)
                .and_then(|value| self.code.wrap(value, *class)),
            ExprKind::Field(record, field) => self
                .value(record)
                .and_then(|record| self.code.field(record, *field)),
            ExprKind::SetField {
                record,
                field,
                value,
            } => {
                let (value, record) = (self.value(value)?, self.value(record)?);
                self.code.set_field(record, *field, value)
            }
            ExprKind::Construct(elem, fields) => {
                let given = fields
                    .iter()
                    .rev()
                    .map(|field| field.as_ref().map(|field| self.value(field)).transpose());
                let given: Vec<_> = given.try_collect()?;
                self.code
                    .construct(*elem, given.into_iter().rev().collect())
            }
            ExprKind::Array(elements) => self
                .operands(elements)
                .and_then(|elements| self.code.stack(&elements)),
            ExprKind::EmptyArray(elem, cell) => {
                let extents = self.code.indices(&[&[0], &cell[..]].concat());
                Ok(Val::Array(self.code.zeros(*elem, extents)))
            }
            ExprKind::Section {
                array,
                axes,
                operands,
            } => {
                let (array, operands) = (self.value(array)?, self.subscripts(operands)?);
                self.code.section(&array, axes, &operands)
            }
            ExprKind::SetSection {
                array,
                axes,
                operands,
                value,
            } => {
                let (value, operands, array) = (
                    self.value(value)?,
                    self.subscripts(operands)?,
                    self.value(array)?,
                );
                self.code.set_section(&array, axes, &operands, value)
            }
            ExprKind::Extent(array, axis) => self
                .value(array)
                .and_then(|array| self.extent(&array, *axis as i64)),
            ExprKind::Least(vectors) => self.least(vectors),
            _ => unreachable!("the other expressions may have several values"),
        }
    }

    fn literal(&mut self, literal: &Literal) -> Val {
        let (base, literal) = match *literal {
            Literal::String(ref bytes) => return Val::scalar(STRING, self.code.b.text(bytes)),
            Literal::Number(_) => unreachable!("the checker gives each number a type"),
            Literal::Bool(truth) => (BaseType::Bool, ir::Literal::bool(truth)),
            Literal::Char(code) => (
                BaseType::Char,
                ir::Literal::integer(ir::Scalar::Char, code.into()),
            ),
            Literal::Integer(bits, base) => {
                (base, ir::Literal::integer(scalar_type(base), bits.into()))
            }
            Literal::Float(real) => (
                BaseType::Float,
                ir::Literal::real(ir::Scalar::F32, real.into()),
            ),
            Literal::Double(real) => (BaseType::Double, ir::Literal::real(ir::Scalar::F64, real)),
        };
        Val::scalar(Elem::Base(base), self.code.b.literal(literal))
    }

    fn adapted(
        &mut self,
        Adaptable {
            number,
            is_negated,
            base,
        }: Adaptable,
    ) -> Val {
        let scalar = scalar_type(base);
        let real = |magnitude: f64| {
            ir::Literal::real(scalar, if is_negated { -magnitude } else { magnitude })
        };
        let literal = match number {
            Number::Real { float, .. } if base == BaseType::Float => real(float.into()),
            Number::Real { double, .. } => real(double),
            Number::Integer { value: 0, .. } => ir::Literal::zero(scalar),
            Number::Integer { value, .. } if scalar.is_real() => real(value as f64),
            Number::Integer { value, .. } => ir::Literal::integer(
                scalar,
                if is_negated {
                    value.wrapping_neg()
                } else {
                    value
                } as i128,
            ),
        };
        Val::scalar(Elem::Base(base), self.code.b.literal(literal))
    }

    fn subscripts(&mut self, operands: &'e [Expr]) -> Outcome<Vec<Value>> {
        let values = self.operands(operands)?.into_iter().zip(operands);
        values
            .map(|(value, expr)| {
                self.at(expr.span, |this| {
                    this.code.index_of(value, "an entry beside a dot or slice")
                })
            })
            .collect()
    }

    fn conditional(
        &mut self,
        [condition, then, otherwise]: &'e [Expr; 3],
        rebound: &[Slot],
    ) -> Outcome<Val> {
        let condition = self.condition(condition)?;
        let mut arm = |this: &mut Self, first| {
            this.failing(|this| {
                let value = this.value(if first { then } else { otherwise })?;
                Ok([this.frame.get(rebound), vec![Some(value)]].concat())
            })
        };
        let mut state = self.keeping_failures(|this| this.choose(condition, &mut arm))?;
        let value = state.pop().flatten().expect("each arm gives a value");
        self.frame.set_all(rebound, state);
        Ok(value)
    }

    fn library_check(
        &mut self,
        condition: &'e Expr,
        message: &str,
        values: &'e [Expr],
    ) -> Outcome<()> {
        let test = self.condition(condition)?;
        // Only generic code is sure to rest on primitives, and not on C functions that trust the check.
        let is_generic =
            matches!(&self.frame.routine.source, Source::Function(_, types) if !types.is_empty());
        if is_generic
            && self.code.leniency >= Leniency::Conditions
            && same_shape_operands(condition).is_none()
            && self.code.excuses(test)
        {
            return Ok(());
        }
        if !self.code.holds(test) {
            let values = self.operands(values)?;
            let show = |value: Val| match value.elem() == Elem::INT && value.rank() != Some(0) {
                true => self.code.vector_of(value, "a value in a message").map(Err),
                false => self.code.scalar_of(value, "a value in a message").map(Ok),
            };
            let values: Vec<Result<Value, Vector>> = values.into_iter().map(show).try_collect()?;
            let shown = values.iter().map(|value| {
                value
                    .as_ref()
                    .map_or_else(Shown::Vector, |&value| Shown::Scalar(value))
            });
            let ranks = same_shape_operands(condition).map(|slots| {
                self.frame
                    .get(&slots)
                    .iter()
                    .map(|value| value.as_ref()?.rank())
                    .collect_vec()
            });
            let hint = match ranks.as_deref() {
                Some([Some(a), Some(b)]) if a != b => {
                    "; to stretch the smaller, write `Shaping::broadcast(shape(large), small)`"
                }
                _ => "",
            };
            self.code
                .require(test, &format!("{message}{hint}"), &shown.collect_vec())?;
        }
        if let Some(pair) = same_shape_operands(condition) {
            self.share_shape(pair)?;
        }
        Ok(())
    }

    /// Lets two variables of equal shapes name one shape, so that an index of either selects from both without a check.
    fn share_shape(&mut self, slots: [Slot; 2]) -> Outcome<()> {
        let [Some(first), Some(second)] = slots.map(|slot| self.frame.value(slot).cloned()) else {
            return Ok(());
        };
        let shape = self
            .code
            .shape(if first.rank().is_none() && second.rank().is_some() {
                &second
            } else {
                &first
            });
        let second = self.code.known_as(second, &shape)?;
        let shape = self.code.shape(&second);
        let first = self.code.known_as(first, &shape)?;
        self.frame.set_all(&slots, vec![Some(first), Some(second)]);
        Ok(())
    }

    fn extent(&mut self, array: &Val, axis: i64) -> Outcome<Val> {
        let shape = self.code.shape(array);
        let rank = self.code.length(&shape);
        let (position, axes) = (
            if axis < 0 {
                self.code.b.plus(rank, axis)
            } else {
                self.code.b.index(axis)
            },
            self.code.b.axis_to(rank),
        );
        let exists = self.code.b.within(position, axes);
        self.code.require(
            exists,
            "this array is selected from with too many indices for its shape {}",
            &[Shown::Vector(&shape)],
        )?;
        let extent = self.code.entries(&shape, &[position])[0];
        Ok(self.code.int_of(extent))
    }

    fn least(&mut self, vectors: &'e [Expr]) -> Outcome<Val> {
        let vectors: Vec<Vector> = vectors
            .iter()
            .map(|vector| self.vector_at(vector, "a bound"))
            .try_collect()?;
        let least = vectors.into_iter().reduce(|a, b| {
            if a.is(&b) {
                return a;
            }
            let lengths = [&a, &b].map(|vector| self.code.length(vector));
            let (start, length) = (
                self.code.b.index(0),
                self.code.b.min(lengths[0], lengths[1]),
            );
            let a = self.code.slice(&a, start, length);
            self.code.zip([&a, &b], |b, [x, y]| b.min(x, y))
        });
        Ok(Val::Array(
            self.code
                .vector_array(&least.expect("a bound has a candidate")),
        ))
    }
}

/// Two variables whose shapes are equal if `condition` holds.
fn same_shape_operands(condition: &Expr) -> Option<[Slot; 2]> {
    let ExprKind::Primitive(Primitive::SameShape, operands) = &condition.kind else {
        return None;
    };
    match [&operands[0].kind, &operands[1].kind] {
        [ExprKind::Variable(a), ExprKind::Variable(b)] => Some([*a, *b]),
        _ => None,
    }
}
