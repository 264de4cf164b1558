//! Expressions, loads and stores on vectors.

use itertools::Itertools;
use saccade_ir::*;

use super::body::Body;
use super::lanes::{Class, UNIFORM};
use super::library::vector_type;
use crate::function::{Emitter, put};
use crate::scalars::operator;
use crate::text::scalar_type;

fn signed_like(scalar: Scalar) -> Scalar {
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
        if scalar == Scalar::Bool { self.lanes.mask } else { scalar }
    }

    pub fn vector_type(&self, scalar: Scalar) -> String {
        vector_type(self.lane_type(scalar), self.lanes.count)
    }

    fn of_lanes(&self, scalar: Scalar, lanes: impl Iterator<Item = String>) -> String {
        let lanes = lanes.map(|lane| if scalar == Scalar::Bool { format!("-(bool)({lane})") } else { lane });
        format!("(({}){{{}}})", self.vector_type(scalar), lanes.format(", "))
    }

    pub fn splat(&self, scalar: Scalar, code: &str) -> String {
        self.of_lanes(scalar, std::iter::repeat_n(code.to_owned(), self.lanes.count))
    }

    /// Any value as a vector.
    pub fn vector(&self, value: Value, copy: usize) -> String {
        match self.lanes.class(value) {
            Class::Varying => format!("{value}_{copy}"),
            UNIFORM => self.splat(self.values.element(value), &self.emitter.value(value)),
            Class::Stride(stride) => self.ramp(Scalar::Index, value, stride, copy),
        }
    }

    fn ramp(&self, scalar: Scalar, first: Value, stride: i64, copy: usize) -> String {
        let ty = scalar_type(scalar);
        let lanes = copy * self.lanes.count..(copy + 1) * self.lanes.count;
        let steps = self.of_lanes(scalar, lanes.map(|lane| format!("({ty}){}L", stride.wrapping_mul(lane as i64))));
        format!("({} + {steps})", self.splat(scalar, &format!("({ty}){first}")))
    }

    /// Spells operands as one lane, counted across all the copies.
    fn lane(&self, lane: usize) -> impl Fn(&Emitter, Value) -> String {
        let (lanes, count) = (self.lanes, self.lanes.count);
        move |emitter, value| match lanes.class(value) {
            Class::Varying => format!("{value}_{}[{}]", lane / count, lane % count),
            Class::Stride(stride) if stride != 0 && lane != 0 => {
                format!("({value} + {}L)", stride.wrapping_mul(lane as i64))
            }
            Class::Stride(_) => emitter.value(value),
        }
    }

    fn last_lane(&self, value: Value) -> String {
        self.lane(self.copies * self.lanes.count - 1)(self.emitter, value)
    }

    /// Tests that what was computed for the first lane stands for all, as its class claims.
    pub fn confirm(&mut self, expr: &Expr, result: Value) {
        let (Expr::Unary(_, a) | Expr::Binary(_, a, _)) = *expr else { return };
        let Class::Stride(stride @ (..=-1 | 1..)) = self.lanes.class(a) else { return };
        let last = self.last_lane(a);
        let span = stride.wrapping_mul((self.copies * self.lanes.count - 1) as i64);
        let differs = match *expr {
            Expr::Unary(UnaryOp::Wrap, _) => format!("{result} + {span}L != (int32_t){last}"),
            Expr::Unary(UnaryOp::NonNegative, _) => format!("({a} ^ {last}) < 0"),
            Expr::Unary(UnaryOp::IsZero, _) => format!("({a} ^ {last}) < 0 || {a} == 0 || {last} == 0"),
            Expr::Binary(op, _, period) => {
                let period = self.emitter.value(period);
                let (negative, phase) = match op {
                    BinaryOp::Div => (format!(" || ({a} | {last}) < 0"), format!("{a} - {result} * {period}")),
                    _ => (String::new(), result.to_string()),
                };
                format!("{period} <= 0{negative} || (uint64_t)({phase} + {span}L) >= (uint64_t){period}")
            }
            _ => unreachable!("{expr:?} keeps no stride"),
        };
        self.leave_if(&differs);
    }

    fn define(&mut self, result: Value, copy: usize, code: &str) {
        put!(self.emitter, "const {} {result}_{copy} = {code};", self.vector_type(self.values.element(result)));
    }

    pub fn varying(&mut self, expr: &Expr, result: Value) {
        for copy in 0..self.copies {
            let code = self.whole(expr, result, copy).unwrap_or_else(|| self.lane_by_lane(expr, result, copy));
            self.define(result, copy, &code);
        }
    }

    /// Idle lanes give zero, so they neither load nor divide.
    fn lane_by_lane(&mut self, expr: &Expr, result: Value, copy: usize) -> String {
        let lanes = self.lanes;
        let mut codes = Vec::new();
        for lane in 0..lanes.count {
            let at = copy * lanes.count + lane;
            let mut names = Vec::new();
            expr.for_each_operand(|operand| names.push((operand, self.lane(at)(self.emitter, operand))));
            let name = |_: &Emitter, value| names.iter().find(|pair| pair.0 == value).expect("an operand").1.clone();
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
            Expr::Unary(op, a) => self.unary(op, self.values.element(a), &self.vector(a, copy)),
            Expr::Binary(op, a, b) => {
                let (scalar, x, y) = (self.values.element(a), self.vector(a, copy), self.vector(b, copy));
                match (op, self.values.as_integer(b).filter(|&known| known > 0)) {
                    (BinaryOp::Div, _) if scalar.is_real() => format!("{x} / {y}"),
                    (BinaryOp::Mod, Some(divisor)) if divisor.count_ones() == 1 => format!("{x} & ({y} - 1)"),
                    (BinaryOp::Div | BinaryOp::Rem, Some(_)) => format!("{x} {} {y}", operator(op)),
                    (BinaryOp::Mod, Some(_)) => {
                        format!("{x} % {y} + ({y} & ({})({x} % {y} < 0))", self.vector_type(scalar))
                    }
                    (BinaryOp::Div | BinaryOp::Rem | BinaryOp::Mod, None) => return None,
                    _ => self.operate(op, scalar, &x, &y),
                }
            }
            Expr::Math(name, ref operands) => {
                let function = self.emitter.out.needs.vectors.function(name, to, self.lanes.count)?;
                format!("{function}({})", operands.iter().map(|&operand| self.vector(operand, copy)).join(", "))
            }
            Expr::Convert(_, a) => match (self.values.element(a), self.lanes.class(a)) {
                (_, Class::Stride(stride)) if to == Scalar::I32 => self.ramp(to, a, stride, copy),
                (from, _) if to == Scalar::Bool => self.compared(from, &format!("{} != 0", self.vector(a, copy))),
                (Scalar::Bool, _) if to.is_real() => {
                    self.blend(to, &self.vector(a, copy), &self.splat(to, "1"), &self.splat(to, "0"))
                }
                (Scalar::Bool, _) => self.converted(&format!("-{}", self.vector(a, copy)), self.lanes.mask, to),
                (from, _) if from.is_real() && to == Scalar::I32 => self.truncated(from, &self.vector(a, copy)),
                (from, _) if from.is_real() && !to.is_real() => return None,
                (from, _) => self.converted(&self.vector(a, copy), from, to),
            },
            Expr::Select(condition, a, b) if self.lanes.class(condition) == UNIFORM => {
                format!("{} ? {} : {}", self.emitter.value(condition), self.vector(a, copy), self.vector(b, copy))
            }
            Expr::Select(condition, a, b) => {
                self.blend(to, &self.vector(condition, copy), &self.vector(a, copy), &self.vector(b, copy))
            }
            _ => unreachable!("{expr:?} gives no scalar"),
        })
    }

    fn converted(&self, code: &str, from: Scalar, to: Scalar) -> String {
        // Compilers widen and narrow well by one step, and badly by more.
        if from.bytes().min(to.bytes()) < 4 && from.bytes().max(to.bytes()) == 8 || from.bytes() < 4 && to.is_real() {
            return self.converted(&self.converted(code, from, Scalar::I32), Scalar::I32, to);
        }
        let (source, ty) = (self.vector_type(from), self.vector_type(to));
        if source == ty {
            format!("({ty})({code})")
        } else if from.bytes() < to.bytes() {
            // GCC widens a list of lanes in one instruction, but __builtin_convertvector a half at a time.
            let lanes = (0..self.lanes.count).map(|lane| format!("({})narrow[{lane}]", scalar_type(to)));
            format!("({{ const {source} narrow = ({source})({code}); {}; }})", self.of_lanes(to, lanes))
        } else if from.bytes() > to.bytes() && !from.is_real() && !to.is_real() && self.lanes.count * from.bytes() < 64
        {
            // Without AVX-512 it narrows lane by lane. The low part of a lane comes first on all our targets.
            let parts =
                format!("{} __attribute__((vector_size({})))", scalar_type(to), self.lanes.count * from.bytes());
            let picked = (0..self.lanes.count).map(|lane| lane * from.bytes() / to.bytes()).join(", ");
            format!(
                "({{ const {parts} wide = ({parts})({code}); ({ty})__builtin_shufflevector(wide, wide, {picked}); }})"
            )
        } else {
            format!("__builtin_convertvector({code}, {ty})")
        }
    }

    /// Reals as `int`s. C leaves undefined those out of range, so they are converted as zero and then replaced.
    fn truncated(&self, from: Scalar, a: &str) -> String {
        let limit = self.splat(from, "2147483648.0");
        let (high, low) =
            (self.compared(from, &format!("{a} >= {limit}")), self.compared(from, &format!("{a} <= -{limit}")));
        let within = self.compared(from, &format!("({a} < {limit}) & ({a} > -{limit})"));
        let plain = self.converted(&self.blend(from, &within, a, &self.splat(from, "0")), from, Scalar::I32);
        let capped = self.blend(Scalar::I32, &high, &self.splat(Scalar::I32, "INT32_MAX"), &plain);
        self.blend(Scalar::I32, &low, &self.splat(Scalar::I32, "INT32_MIN"), &capped)
    }

    /// A comparison of vectors of `scalar` as a mask.
    fn compared(&self, scalar: Scalar, comparison: &str) -> String {
        self.converted(comparison, signed_like(self.lane_type(scalar)), self.lanes.mask)
    }

    pub fn blend(&self, scalar: Scalar, mask: &str, a: &str, b: &str) -> String {
        let bits = signed_like(self.lane_type(scalar));
        let (ty, raw, mask) =
            (self.vector_type(scalar), self.vector_type(bits), self.converted(mask, self.lanes.mask, bits));
        format!("(({ty})(({mask} & ({raw}){a}) | (~{mask} & ({raw}){b})))")
    }

    fn unary(&mut self, op: UnaryOp, scalar: Scalar, a: &str) -> String {
        match op {
            UnaryOp::Neg => format!("-{a}"),
            UnaryOp::Not => format!("~{a}"),
            UnaryOp::Abs if scalar.is_real() => {
                format!("{}({a})", self.emitter.out.needs.vectors.helper("fabs", scalar, self.lanes.count))
            }
            UnaryOp::Abs => self.operate(BinaryOp::Max, scalar, a, &format!("(-{a})")),
            UnaryOp::Wrap => self.converted(&self.converted(a, scalar, Scalar::I32), Scalar::I32, scalar),
            UnaryOp::NonNegative => self.compared(scalar, &format!("{a} >= 0")),
            UnaryOp::IsZero => self.compared(scalar, &format!("{a} == 0")),
        }
    }

    /// Any operator but the divisions.
    pub fn operate(&mut self, op: BinaryOp, scalar: Scalar, a: &str, b: &str) -> String {
        let sign = operator(op);
        // A mask holds true as -1, which turns the order round.
        let (x, y) = if scalar == Scalar::Bool { (b, a) } else { (a, b) };
        match op {
            BinaryOp::Min | BinaryOp::Max if scalar.is_real() || scalar == Scalar::I32 => {
                let name = if op == BinaryOp::Min { "min" } else { "max" };
                format!("{}({a}, {b})", self.emitter.out.needs.vectors.helper(name, scalar, self.lanes.count))
            }
            BinaryOp::Min | BinaryOp::Max => {
                self.blend(scalar, &self.compared(scalar, &format!("{x} {sign} {y}")), a, b)
            }
            BinaryOp::Shl | BinaryOp::Shr => format!("{a} {sign} ({b} & {})", 8 * scalar.bytes() - 1),
            _ if op.is_comparison() => self.compared(scalar, &format!("{x} {sign} {y}")),
            _ => format!("{a} {sign} {b}"),
        }
    }

    /// The distance between neighbouring lanes' elements, if only the last index varies, and evenly.
    fn spacing(&self, index: &[Value]) -> Option<i64> {
        let (&last, leading) = index.split_last()?;
        match self.lanes.class(last) {
            Class::Stride(stride) if leading.iter().all(|&other| self.lanes.class(other) == UNIFORM) => Some(stride),
            _ => None,
        }
    }

    /// The vector in memory that starts at one lane's element.
    fn in_memory(&self, array: Value, index: &[Value], lane: usize) -> String {
        let ty = vector_type(self.values.element(array), self.lanes.count);
        format!("*({ty}_anywhere *)&{}", self.emitter.place(array, index, &self.lane(lane)))
    }

    pub fn load(&mut self, array: Value, index: &[Value], result: Value) {
        let Some(spacing @ (1 | -1)) = self.spacing(index) else {
            for copy in 0..self.copies {
                let code = self.lane_by_lane(&Expr::Sel(array, index.to_vec()), result, copy);
                self.define(result, copy, &code);
            }
            return;
        };
        if self.mask.is_some() {
            // Only the active lanes are known to be in range.
            let (first, extent) =
                (index[index.len() - 1], self.emitter.value(self.values.extents(array)[index.len() - 1]));
            let outside = |end: String| format!("(uint64_t){end} >= (uint64_t){extent}");
            self.leave_if(&format!("{} || {}", outside(first.to_string()), outside(self.last_lane(first))));
        }
        let count = self.lanes.count;
        for copy in 0..self.copies {
            let mut code = self.in_memory(array, index, copy * count + if spacing < 0 { count - 1 } else { 0 });
            if spacing < 0 {
                code = format!("__builtin_shufflevector({code}, {code}, {})", (0..count).rev().join(", "));
            }
            if self.values.element(array) == Scalar::Bool {
                code = format!("-{}", self.converted(&code, Scalar::U8, self.lanes.mask));
            }
            self.define(result, copy, &code);
        }
    }

    pub fn store(&mut self, buffer: Value, index: &[Value], value: Value) {
        if self.spacing(index) != Some(1) {
            for lane in 0..self.copies * self.lanes.count {
                let place = self.emitter.place(buffer, index, &self.lane(lane));
                put!(self.emitter, "{place} = {};", self.lane(lane)(self.emitter, value));
            }
            return;
        }
        for copy in 0..self.copies {
            let mut code = self.vector(value, copy);
            if self.values.element(buffer) == Scalar::Bool {
                code = self.converted(&format!("-{code}"), self.lanes.mask, Scalar::U8);
            }
            put!(self.emitter, "{} = {code};", self.in_memory(buffer, index, copy * self.lanes.count));
        }
    }
}
