//! Expressions on vectors.

use itertools::Itertools;
use saccade_ir::*;

use super::body::Body;
use super::library::vector_type;
use crate::function::{Emitter, put};
use crate::scalars::operator;
use crate::text::scalar_type;

pub fn signed_like(scalar: Scalar) -> Scalar {
    match scalar.bytes() {
        1 => Scalar::I8,
        2 => Scalar::I16,
        4 => Scalar::I32,
        _ => Scalar::I64,
    }
}

impl Body<'_, '_> {
    /// The type of the lanes that hold this scalar type.
    fn lane_type(&self, scalar: Scalar) -> Scalar {
        if scalar == Scalar::Bool {
            self.lanes.mask
        } else {
            scalar
        }
    }

    pub fn vector_type(&self, scalar: Scalar) -> String {
        vector_type(self.lane_type(scalar), self.lanes.count)
    }

    pub fn of_lanes(&self, scalar: Scalar, lanes: impl Iterator<Item = String>) -> String {
        let lanes = lanes.map(|lane| {
            if scalar == Scalar::Bool {
                format!("-(bool)({lane})")
            } else {
                lane
            }
        });
        format!("(({}){{{}}})", self.vector_type(scalar), lanes.format(", "))
    }

    pub fn splat(&self, scalar: Scalar, code: &str) -> String {
        self.of_lanes(
            scalar,
            std::iter::repeat_n(code.to_owned(), self.lanes.count),
        )
    }

    /// Any value as a vector.
    pub fn vector(&self, value: Value, copy: usize) -> String {
        if let Some(int) = self.lanes.widened(value, self.values) {
            return self.converted(&self.vector(int, copy), Scalar::I32, Scalar::Index);
        }
        match self.lanes.class(value) {
            Class::Varying => format!("{value}_{copy}"),
            UNIFORM => self.splat(self.values.element(value), &self.emitter.value(value)),
            Class::Stride(stride) => self.ramp(Scalar::Index, &value.to_string(), stride, copy),
        }
    }

    pub fn ramp(&self, scalar: Scalar, first: &str, stride: i64, copy: usize) -> String {
        let ty = scalar_type(scalar);
        let lanes = copy * self.lanes.count..(copy + 1) * self.lanes.count;
        let steps = self.of_lanes(
            scalar,
            lanes.map(|lane| format!("({ty}){}L", stride.wrapping_mul(lane as i64))),
        );
        format!(
            "({} + {steps})",
            self.splat(scalar, &format!("({ty}){first}"))
        )
    }

    /// Spells operands as one lane, counted across all the copies.
    pub fn lane(&self, lane: usize) -> impl Fn(&Emitter, Value) -> String {
        let (lanes, count) = (self.lanes, self.lanes.count);
        let of_atom = move |emitter: &Emitter, value| match lanes.class(value) {
            Class::Varying => match lanes.widened(value, emitter.values) {
                Some(int) => format!("(int64_t){int}_{}[{}]", lane / count, lane % count),
                None => format!("{value}_{}[{}]", lane / count, lane % count),
            },
            Class::Stride(stride) if stride != 0 && lane != 0 => {
                format!("({value} + {}L)", stride.wrapping_mul(lane as i64))
            }
            Class::Stride(_) => emitter.value(value),
        };
        // Neighbouring elements then share the work of taking a lane from its vector.
        move |emitter, value| match emitter.values.definition(value) {
            Some(Expr::Affine(form))
                if lanes.class(value) == Class::Varying && form.terms.len() == 1 =>
            {
                format!("({})", form.render(|atom| of_atom(emitter, atom)))
            }
            _ => of_atom(emitter, value),
        }
    }

    /// How far a value of this stride moves from the first lane to the last that lies within the loop.
    fn span(&self, stride: i64) -> String {
        match self.is_partial {
            true => format!("{stride}L * (left{} - 1)", self.id),
            false => format!(
                "{}L",
                stride.wrapping_mul((self.copies * self.lanes.count - 1) as i64)
            ),
        }
    }

    pub fn last_lane(&self, value: Value) -> String {
        let Class::Stride(stride) = self.lanes.class(value) else {
            unreachable!("{value} does not step evenly")
        };
        format!("({value} + {})", self.span(stride))
    }

    /// Tests that what was computed for the first lane stands for all, as its class claims.
    pub fn confirm(&mut self, expr: &Expr, result: Value) {
        let (Expr::Unary(_, a) | Expr::Binary(_, a, _)) = *expr else {
            return;
        };
        let Class::Stride(stride @ (..=-1 | 1..)) = self.lanes.class(a) else {
            return;
        };
        let (span, last) = (self.span(stride), self.last_lane(a));
        let differs = match *expr {
            Expr::Unary(UnaryOp::Wrap, _) => format!("{result} + {span} != (int32_t){last}"),
            Expr::Unary(UnaryOp::NonNegative, _) => format!("({a} ^ {last}) < 0"),
            Expr::Unary(UnaryOp::IsZero, _) => {
                format!("({a} ^ {last}) < 0 || {a} == 0 || {last} == 0")
            }
            Expr::Binary(op, _, period) => {
                let period = self.emitter.value(period);
                let (negative, phase) = match op {
                    BinaryOp::Div => (
                        format!(" || ({a} | {last}) < 0"),
                        format!("{a} - {result} * {period}"),
                    ),
                    _ => (String::new(), result.to_string()),
                };
                format!(
                    "{period} <= 0{negative} || (uint64_t)({phase} + {span}) >= (uint64_t){period}"
                )
            }
            _ => unreachable!("{expr:?} keeps no stride"),
        };
        self.leave_if(&differs);
    }

    pub fn define(&mut self, result: Value, copy: usize, code: &str) {
        put!(
            self.emitter,
            "const {} {result}_{copy} = {code};",
            self.vector_type(self.values.element(result))
        );
    }

    pub fn varying(&mut self, expr: &Expr, result: Value) {
        for copy in 0..self.copies {
            let code = self
                .whole(expr, result, copy)
                .unwrap_or_else(|| self.lane_by_lane(expr, result, copy));
            self.define(result, copy, &code);
        }
    }

    /// Idle lanes give zero, so they neither load nor divide.
    pub fn lane_by_lane(&mut self, expr: &Expr, result: Value, copy: usize) -> String {
        let lanes = self.lanes;
        let mut codes = Vec::new();
        for lane in 0..lanes.count {
            let at = copy * lanes.count + lane;
            let mut names = Vec::new();
            expr.for_each_operand(|operand| {
                names.push((operand, self.lane(at)(self.emitter, operand)))
            });
            let name = |_: &Emitter, value| {
                names
                    .iter()
                    .find(|pair| pair.0 == value)
                    .expect("an operand")
                    .1
                    .clone()
            };
            let code = self.emitter.scalar(expr, result, &name);
            codes.push(match &self.mask {
                Some(mask) => format!("{mask}_{copy}[{lane}] ? ({code}) : 0"),
                None => code,
            });
        }
        self.of_lanes(self.values.element(result), codes.into_iter())
    }

    /// The expression on whole vectors, if the processor can be expected to have it.
    fn whole(&mut self, expr: &Expr, result: Value, copy: usize) -> Option<String> {
        let to = self.values.element(result);
        Some(match *expr {
            Expr::Affine(ref form) => form.render(|atom| self.vector(atom, copy)),
            Expr::Unary(op @ (UnaryOp::NonNegative | UnaryOp::IsZero), a)
                if matches!(self.lanes.class(a), Class::Stride(-1000..=1000)) =>
            {
                let Class::Stride(stride) = self.lanes.class(a) else {
                    unreachable!("the guard has tested that")
                };
                // Far from zero all lanes agree, so a clamped index tells as much, and fits narrow lanes.
                let first = format!(
                    "(int32_t)({a} < -0x1000000 ? -0x1000000 : {a} > 0x1000000 ? 0x1000000 : {a})"
                );
                // A mask of wide lanes needs no clamp and no widening.
                let (scalar, first) = if self.lanes.mask == Scalar::I64 {
                    (Scalar::Index, a.to_string())
                } else {
                    (Scalar::I32, first)
                };
                // The steps are constants, so each vector takes one comparison.
                let (sign, limit) = if op == UnaryOp::IsZero {
                    ("==", format!("-{first}"))
                } else {
                    (">", format!("~{first}"))
                };
                let steps = self.ramp(scalar, "0", stride, copy);
                self.compared(
                    scalar,
                    &format!("{steps} {sign} {}", self.splat(scalar, &limit)),
                )
            }
            Expr::Unary(op, a) => self.unary(op, self.values.element(a), &self.vector(a, copy)),
            Expr::Binary(op, a, b) => {
                let (scalar, x, y) = (
                    self.values.element(a),
                    self.vector(a, copy),
                    self.vector(b, copy),
                );
                match op {
                    BinaryOp::Div if scalar.is_real() => format!("{x} / {y}"),
                    // With the constant first, no test for NaN is left. Of two zeros the sum is the positive one.
                    BinaryOp::Min | BinaryOp::Max if scalar.is_real() => {
                        match self.values.as_literal(b).map(Literal::as_real) {
                            Some(limit) if limit.to_bits() == 0 => {
                                format!("({} + {y})", self.operate(op, scalar, &y, &x))
                            }
                            Some(limit) if limit.abs() > 0.0 => self.operate(op, scalar, &y, &x),
                            _ => self.operate(op, scalar, &x, &y),
                        }
                    }
                    BinaryOp::Div | BinaryOp::Rem | BinaryOp::Mod => self.divide(op, a, b, copy)?,
                    _ => self.operate(op, scalar, &x, &y),
                }
            }
            Expr::Math(math, ref operands) => {
                let is_shared = math == Math::Sqrt && copy % 2 == 1 && self.lanes.shares_roots;
                let name = if is_shared {
                    "multiplied_sqrt"
                } else {
                    math.name()
                };
                let function =
                    self.emitter
                        .out
                        .needs
                        .vectors
                        .function(name, to, self.lanes.count)?;
                // A zero in an idle lane would send some functions down their slow path.
                let operands = operands.iter().map(|&operand| match self.is_partial {
                    true => self.blend(
                        to,
                        &format!("within{}_0", self.id),
                        &self.vector(operand, 0),
                        &self.splat(to, "1"),
                    ),
                    false => self.vector(operand, copy),
                });
                format!("{function}({})", operands.format(", "))
            }
            Expr::MulAdd(a, b, c) => {
                self.mul_add(to, [a, b, c].map(|operand| self.vector(operand, copy)))
            }
            Expr::Convert(_, a) => self.convert(a, to, copy),
            // The processor's minimum and maximum are these selections.
            Expr::Select(condition, a, b)
                if to.is_real()
                    && matches!(self.values.definition(condition),
                        Some(&Expr::Binary(BinaryOp::Lt, x, y)) if [(a, b), (b, a)].contains(&(x, y))) =>
            {
                let is_least =
                    self.values.definition(condition) == Some(&Expr::Binary(BinaryOp::Lt, a, b));
                let name = if is_least { "min" } else { "max" };
                let function = self
                    .emitter
                    .out
                    .needs
                    .vectors
                    .helper(name, to, self.lanes.count);
                format!(
                    "{function}({}, {})",
                    self.vector(a, copy),
                    self.vector(b, copy)
                )
            }
            // A count takes one instruction, as a mask holds true as -1.
            Expr::Select(condition, a, b) if to == self.lanes.mask && self.is_successor(a, b) => {
                format!(
                    "{} - {}",
                    self.vector(b, copy),
                    self.vector(condition, copy)
                )
            }
            Expr::Select(condition, a, b) => self.blend(
                to,
                &self.vector(condition, copy),
                &self.vector(a, copy),
                &self.vector(b, copy),
            ),
            _ => unreachable!("{expr:?} gives no scalar"),
        })
    }

    fn is_successor(&self, next: Value, of: Value) -> bool {
        matches!(self.values.definition(next), Some(&Expr::Binary(BinaryOp::Add, a, b)) if a == of && self.values.as_integer(b) == Some(1))
    }

    /// A comparison of vectors of `scalar` as a mask.
    pub fn compared(&self, scalar: Scalar, comparison: &str) -> String {
        self.converted(
            comparison,
            signed_like(self.lane_type(scalar)),
            self.lanes.mask,
        )
    }

    pub fn blend(&self, scalar: Scalar, mask: &str, a: &str, b: &str) -> String {
        let bits = signed_like(self.lane_type(scalar));
        let (ty, raw, mask) = (
            self.vector_type(scalar),
            self.vector_type(bits),
            self.converted(mask, self.lanes.mask, bits),
        );
        format!("(({ty})(({mask} & ({raw}){a}) | (~{mask} & ({raw}){b})))")
    }

    fn unary(&mut self, op: UnaryOp, scalar: Scalar, a: &str) -> String {
        match op {
            UnaryOp::Neg => format!("-{a}"),
            UnaryOp::Not => format!("~{a}"),
            UnaryOp::Abs if scalar.is_real() => {
                format!(
                    "{}({a})",
                    self.emitter
                        .out
                        .needs
                        .vectors
                        .helper("fabs", scalar, self.lanes.count)
                )
            }
            UnaryOp::Abs => self.operate(BinaryOp::Max, scalar, a, &format!("(-{a})")),
            UnaryOp::Wrap => self.converted(&self.low_halves(a, scalar), Scalar::I32, scalar),
            UnaryOp::NonNegative => self.compared(scalar, &format!("{a} >= 0")),
            UnaryOp::IsZero => self.compared(scalar, &format!("{a} == 0")),
        }
    }

    pub fn mul_add(&mut self, scalar: Scalar, operands: [String; 3]) -> String {
        format!(
            "{}({})",
            self.emitter
                .out
                .needs
                .vectors
                .helper("madd", scalar, self.lanes.count),
            operands.join(", ")
        )
    }

    fn integer_extreme(&mut self, op: BinaryOp, scalar: Scalar, a: &str, b: &str) -> String {
        let headers = &mut self.emitter.out.needs.headers;
        headers.insert("\"saccade_extremes.h\"".to_owned());
        let name = if op == BinaryOp::Min { "min" } else { "max" };
        let sign = if scalar.is_signed_integer() { 's' } else { 'u' };
        let size = ['b', 'w', 'd', 'q'][scalar.bytes().ilog2() as usize];
        let bits = match 8 * scalar.bytes() * self.lanes.count {
            bits @ 128..=512 => bits,
            _ => 0,
        };
        format!(
            "SAC_EXTREME({name}, {}, {sign}, {size}, {bits}, ({a}), ({b}))",
            operator(op)
        )
    }

    /// Any operator but the divisions.
    pub fn operate(&mut self, op: BinaryOp, scalar: Scalar, a: &str, b: &str) -> String {
        let sign = operator(op);
        // A mask holds true as -1, which turns the order round.
        let (x, y) = if scalar == Scalar::Bool {
            (b, a)
        } else {
            (a, b)
        };
        match op {
            BinaryOp::Min | BinaryOp::Max if scalar.is_real() => {
                let name = if op == BinaryOp::Min {
                    "minimum"
                } else {
                    "maximum"
                };
                let library = &mut self.emitter.out.needs.vectors;
                format!(
                    "{}({a}, {b})",
                    library.helper(name, scalar, self.lanes.count)
                )
            }
            BinaryOp::Min if scalar == Scalar::Bool => format!("({a} & {b})"),
            BinaryOp::Max if scalar == Scalar::Bool => format!("({a} | {b})"),
            BinaryOp::Min | BinaryOp::Max => self.integer_extreme(op, scalar, a, b),
            BinaryOp::Shl | BinaryOp::Shr => {
                format!("{a} {sign} ({b} & {})", 8 * scalar.bytes() - 1)
            }
            _ if op.is_comparison() => self.compared(scalar, &format!("{x} {sign} {y}")),
            _ => format!("{a} {sign} {b}"),
        }
    }
}
