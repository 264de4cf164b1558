//! The primitives.

use itertools::Itertools;
use saccade_check::declare::{Elem, Shape};
use saccade_check::{Hidden, Operator, Primitive};
use saccade_ir::{BinaryOp, Literal, Op, Output, Type, UnaryOp, Value};

use super::Code;
use super::checks::{Outcome, Shown};
use super::control::Control;
use super::shape::Cell;
use super::value::{Array, Part, Val, base_scalar, scalar_type};
use super::vector::Vector;

impl Code<'_> {
    pub fn primitive(&mut self, primitive: Primitive, operands: Vec<Val>) -> Outcome<Val> {
        match (primitive, &operands[..]) {
            (Primitive::Map(operator, vectors), _) => self.map(operator, vectors, operands),
            (Primitive::All, [vector]) => self
                .array_of_rank_one(vector)
                .map(|vector| self.all(&vector)),
            (Primitive::Dim, [array]) => {
                let shape = self.shape(array);
                let rank = self.length(&shape);
                Ok(self.int_of(rank))
            }
            (Primitive::Shape, [array]) => {
                let shape = self.shape(array);
                Ok(Val::Array(self.vector_array(&shape)))
            }
            (Primitive::Size, [array]) => {
                let extents = if array.rank() == Some(0) {
                    &[]
                } else {
                    &array.stored().extents[..]
                };
                let (count, most) = (self.b.product(extents), self.b.index(i32::MAX.into()));
                let fits = self.b.binary(BinaryOp::Le, count, most);
                self.require(
                    fits,
                    "the size {} is too large for an `int`",
                    &[Shown::Scalar(count)],
                )?;
                Ok(self.int_of(count))
            }
            (Primitive::SameShape, [a, b]) => {
                let (a, b) = (self.shape(a), self.shape(b));
                Ok(Val::scalar(Elem::BOOL, self.equal(&a, &b)))
            }
            (Primitive::Sel, [index, array]) => self
                .index_vector(index)
                .and_then(|index| self.select(&index, array)),
            (Primitive::IndexInto, [index, array]) => {
                let index = self.index_vector(index)?;
                self.check_index(&index, array)?;
                Ok(Val::Array(self.vector_array(&index)))
            }
            (Primitive::Modarray, [array, index, new]) => self
                .index_vector(index)
                .and_then(|index| self.update(array, &index, new)),
            (Primitive::OffsetSel, [offset, array]) => {
                let (offset, flat) = (
                    self.index_vector(offset)?,
                    self.flatten_array(array.stored()),
                );
                self.select(&offset, &Val::Array(flat))
            }
            (Primitive::OffsetModarray, [array, offset, new]) => {
                let (offset, flat) = (
                    self.index_vector(offset)?,
                    self.flatten_array(array.stored()),
                );
                let (updated, shape) = (
                    self.update(&Val::Array(flat), &offset, new)?,
                    self.shape(array),
                );
                self.shaped(updated.stored(), &shape)
            }
            (Primitive::Reshape, [shape, array]) => self
                .vector_of(shape.clone(), "a shape")
                .and_then(|shape| self.reshape(&shape, array)),
            (Primitive::Take, [count, vector]) => self.cut(count, vector, true),
            (Primitive::Drop, [count, vector]) => self.cut(count, vector, false),
            (Primitive::Cat, [front, back]) => self.cat(front, back),
            (Primitive::Hide(hidden), [_, array]) => Ok(self.hide(hidden, array)),
            (Primitive::Zero, [like]) => Ok(Val::Array(self.zeros(like.elem(), Vec::new()))),
            (Primitive::Least, [like]) => Ok(Val::scalar(
                like.elem(),
                self.b.literal(Literal::least(base_scalar(like.elem()))),
            )),
            (Primitive::Greatest, [like]) => Ok(Val::scalar(
                like.elem(),
                self.b.literal(Literal::greatest(base_scalar(like.elem()))),
            )),
            (Primitive::IsConstant, [value]) => {
                let value = self.scalar_of(value.clone(), "this operand")?;
                let is_known = self.b.as_literal(value).is_some();
                Ok(Val::scalar(Elem::BOOL, self.b.bool(is_known)))
            }
            (Primitive::ConvertLike, [value, like]) => {
                let value = self.scalar_of(value.clone(), "this operand")?;
                Ok(Val::scalar(
                    like.elem(),
                    self.b.convert(value, base_scalar(like.elem())),
                ))
            }
            _ => unreachable!("the checker has counted the operands"),
        }
    }

    fn index_vector(&mut self, index: &Val) -> Outcome<Vector> {
        match index.rank() {
            Some(0) => Ok(Vector::Known(vec![self.b.to_index(index.as_scalar())])),
            Some(_) => self.vector_of(index.clone(), "an index"),
            None => {
                let shape = self.shape(index);
                let (rank, one) = (self.length(&shape), self.b.index(1));
                let fits = self.b.binary(BinaryOp::Le, rank, one);
                self.require(
                    fits,
                    "an index must be a vector, but has the shape {}",
                    &[Shown::Vector(&shape)],
                )?;
                Ok(self.vector(index.stored().clone()))
            }
        }
    }

    fn array_of_rank_one(&mut self, value: &Val) -> Outcome<Array> {
        let message = || "this operand must be a vector, but has the shape {}".to_owned();
        Ok(self
            .coerce(value.clone(), &Shape::Rank(1), message)?
            .stored()
            .clone())
    }

    fn map(&mut self, operator: Operator, vectors: u8, operands: Vec<Val>) -> Outcome<Val> {
        let elem = operator.result(operands[operands.len() - 1].elem());
        let operand = |(position, value): (usize, Val)| match vectors >> position & 1 {
            0 => Ok(Array::scalar(
                value.elem(),
                self.scalar_of(value, "this operand")?,
            )),
            _ => self.array_of_rank_one(&value),
        };
        let mut operands: Vec<Array> = operands
            .into_iter()
            .enumerate()
            .map(operand)
            .try_collect()?;
        let lengths = operands
            .iter()
            .flat_map(|operand| operand.extents.clone())
            .collect_vec();
        for (first, second) in lengths.iter().copied().tuple_windows() {
            let same = self.b.binary(BinaryOp::Eq, first, second);
            self.require(
                same,
                "the vectors have different lengths, {} and {}",
                &[Shown::Scalar(first), Shown::Scalar(second)],
            )?;
        }
        let Some(&length) = lengths
            .iter()
            .find_or_first(|&&length| self.b.as_literal(length).is_some())
        else {
            let scalars = operands.iter().map(Array::as_scalar).collect_vec();
            return Ok(Val::scalar(elem, self.apply(operator, &scalars)?));
        };
        operands
            .iter_mut()
            .for_each(|operand| self.materialise(operand));
        let mapped = self.tabulate(&[length], &Cell::scalar(elem), |this, index| {
            let scalars = operands.iter().map(|operand| {
                this.select_stored(operand, &index[..operand.extents.len()])
                    .as_scalar()
            });
            let scalars = scalars.collect_vec();
            Ok(Array::scalar(elem, this.apply(operator, &scalars)?))
        })?;
        Ok(Val::Array(mapped))
    }

    /// Makes an index vector once, before a loop reads its entries.
    fn materialise(&mut self, array: &mut Array) {
        if let Part::Index { .. } = array.parts[0] {
            array.parts[0] = Part::Whole(self.whole(array, 0));
        }
    }

    fn apply(&mut self, operator: Operator, operands: &[Value]) -> Outcome<Value> {
        Ok(match (operator, operands) {
            (Operator::Unary(UnaryOp::Not, _), &[a]) => self.b.not(a),
            (Operator::Unary(op, _), &[a]) => self.b.unary(op, a),
            (Operator::Binary(op @ (BinaryOp::Div | BinaryOp::Rem), _), &[a, b]) => {
                self.divide(op, a, b)?
            }
            (Operator::Binary(op, _), &[a, b]) | (Operator::Mirrored(op), &[b, a]) => {
                self.b.binary(op, a, b)
            }
            (Operator::Reciprocal, &[a]) => {
                let one = self.b.literal(Literal::integer(self.b.element(a), 1));
                self.divide(BinaryOp::Div, one, a)?
            }
            (Operator::Convert(to), &[a]) => self.b.convert(a, scalar_type(to)),
            (Operator::Mask, &[condition, a, b]) => self.b.select(condition, a, b),
            _ => unreachable!("the checker has counted the operands"),
        })
    }

    fn divide(&mut self, op: BinaryOp, dividend: Value, mut divisor: Value) -> Outcome<Value> {
        let scalar = self.b.element(divisor);
        if !scalar.is_real() {
            let [zero, one] = [0, 1].map(|number| self.b.literal(Literal::integer(scalar, number)));
            let is_valid = self.b.binary(BinaryOp::Ne, divisor, zero);
            if self.excuses(is_valid) {
                divisor = self.b.select(is_valid, divisor, one);
            } else {
                self.require(
                    is_valid,
                    "division of {} by zero",
                    &[Shown::Scalar(dividend)],
                )?;
            }
        }
        Ok(self.b.binary(op, dividend, divisor))
    }

    fn all(&mut self, vector: &Array) -> Val {
        if let Part::Items(items) = &vector.parts[0] {
            return Val::scalar(Elem::BOOL, self.b.all(items.iter().copied()));
        }
        let (whole, axes, start) = (
            self.whole(vector, 0),
            vec![self.b.axis_to(vector.extents[0])],
            self.b.bool(true),
        );
        let index = self.b.open_loop(&axes);
        let element = self.b.sel(whole, &index);
        let (body, outputs) = (
            self.b.close(vec![element]),
            vec![Output::Fold(BinaryOp::And, start)],
        );
        Val::scalar(Elem::BOOL, self.b.plain_with(axes, body, outputs)[0])
    }

    /// `_take_SxV_` or `_drop_SxV_`.
    fn cut(&mut self, count: &Val, vector: &Val, takes: bool) -> Outcome<Val> {
        let (count, mut vector) = (
            self.index_of(count.clone(), "a count")?,
            self.array_of_rank_one(vector)?,
        );
        let (length, amount, zero) = (
            vector.extents[0],
            self.b.unary(UnaryOp::Abs, count),
            self.b.index(0),
        );
        let enough = self.b.binary(BinaryOp::Le, amount, length);
        self.require(
            enough,
            "the count {} exceeds the length {}",
            &[Shown::Scalar(count), Shown::Scalar(length)],
        )?;
        let (from_end, rest) = (self.b.less(count, zero), self.b.sub(length, amount));
        let (start, kept) = match takes {
            true => (self.b.select(from_end, rest, zero), amount),
            false => (self.b.max(count, zero), rest),
        };
        if self.b.proves_equal(kept, length) {
            return Ok(Val::Array(vector));
        }
        self.materialise(&mut vector);
        let part = self.tabulate(&[kept], &Cell::scalar(vector.elem), |this, index| {
            let source = this.b.add(start, index[0]);
            Ok(this.select_stored(&vector, &[source]))
        })?;
        Ok(Val::Array(part))
    }

    fn cat(&mut self, front: &Val, back: &Val) -> Outcome<Val> {
        let (mut front, mut back) = (
            self.array_of_rank_one(front)?,
            self.array_of_rank_one(back)?,
        );
        [&mut front, &mut back]
            .into_iter()
            .for_each(|vector| self.materialise(vector));
        let seam = front.extents[0];
        let (length, most) = (
            self.b.add(seam, back.extents[0]),
            self.b.index(i32::MAX.into()),
        );
        let fits = self.b.binary(BinaryOp::Le, length, most);
        self.require(fits, "the length {} is too large", &[Shown::Scalar(length)])?;
        let joined = self.tabulate(&[length], &Cell::scalar(front.elem), |this, index| {
            let (in_front, rest) = (this.b.less(index[0], seam), this.b.sub(index[0], seam));
            this.choose_array(in_front, |this, in_front| {
                Ok(if in_front {
                    this.select_stored(&front, index)
                } else {
                    this.select_stored(&back, &[rest])
                })
            })
        })?;
        Ok(Val::Array(joined))
    }

    pub fn hide(&mut self, hidden: Hidden, value: &Val) -> Val {
        let shape = match value {
            Val::Record(elem, fields) => {
                let fields = fields.iter().map(|field| self.hide(Hidden::Value, field));
                return Val::Record(*elem, fields.collect());
            }
            Val::Unranked { shape, .. } => shape.clone(),
            Val::Array(array) if hidden == Hidden::Rank => {
                let shape = self.vector_array(&Vector::Known(array.extents.clone()));
                self.hide_array(&shape, true)
            }
            _ => return Val::Array(self.hide_array(value.stored(), hidden == Hidden::Shape)),
        };
        let flat = self.flatten_array(value.stored());
        Val::Unranked {
            shape,
            flat: self.hide_array(&flat, true),
        }
    }

    fn hide_array(&mut self, array: &Array, with_extents: bool) -> Array {
        let hide_extent = |&extent: &Value| {
            if with_extents {
                self.b.push_one(Op::Hide(extent), Type::Extent)
            } else {
                extent
            }
        };
        let extents = array.extents.iter().map(hide_extent).collect_vec();
        let leaves = self.definitions.leaves(array.elem);
        let hide_part = |(part, leaf)| {
            let (whole, extents) = (self.whole(array, part), self.leaf_extents(&extents, &leaf));
            self.b.push_one(
                Op::Hide(whole),
                Type::of_shape(self.b.element(whole), extents),
            )
        };
        let wholes = leaves
            .iter()
            .cloned()
            .enumerate()
            .map(hide_part)
            .collect_vec();
        self.assemble(array.elem, extents, wholes)
    }
}
