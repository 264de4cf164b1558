//! Arithmetic on scalars. Every rule gives the same bits as the plain operation.

use super::{Builder, Mobility};
use crate::*;

impl Builder {
    pub fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        if let Some(literal) = self.as_literal(a) {
            return self.literal(literal.unary(op));
        }
        let scalar = self.element(a);
        match op {
            UnaryOp::Not => self.not(a),
            UnaryOp::Wrap => self.wrap(self.affine(a)),
            UnaryOp::NonNegative => self.non_negative(self.affine(a)),
            UnaryOp::IsZero => self.is_zero(self.affine(a)),
            UnaryOp::Neg if scalar == Scalar::Index => self.from_affine(-self.affine(a)),
            UnaryOp::Abs if scalar == Scalar::Index => {
                let negated = self.unary(UnaryOp::Neg, a);
                self.binary(BinaryOp::Max, a, negated)
            }
            UnaryOp::Abs if !scalar.is_real() && !scalar.is_signed_integer() => a,
            UnaryOp::Neg | UnaryOp::Abs => self.share(
                Expr::Unary(op, a),
                Type::Scalar(scalar),
                Mobility::OutOfLoops,
            ),
        }
    }

    pub fn not(&mut self, a: Value) -> Value {
        match self.definition(a).cloned() {
            Some(Expr::Literal(literal)) => self.bool(!literal.is_true()),
            Some(Expr::Unary(UnaryOp::Not, inner)) => inner,
            Some(Expr::Unary(UnaryOp::NonNegative, inner)) => {
                self.non_negative(-self.affine(inner) - 1)
            }
            _ => self.condition(Expr::Unary(UnaryOp::Not, a), Mobility::OutOfLoops),
        }
    }

    pub fn and(&mut self, a: Value, b: Value) -> Value {
        self.binary(BinaryOp::And, a, b)
    }

    pub fn or(&mut self, a: Value, b: Value) -> Value {
        self.binary(BinaryOp::Or, a, b)
    }

    /// Whether all the conditions hold.
    pub fn all(&mut self, conditions: impl IntoIterator<Item = Value>) -> Value {
        let start = self.bool(true);
        conditions
            .into_iter()
            .fold(start, |so_far, condition| self.and(so_far, condition))
    }

    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let scalar = self.element(a);
        debug_assert_eq!(scalar, self.element(b), "operands of {op:?}");
        let (left, right) = (self.as_literal(a), self.as_literal(b));
        if let (Some(left), Some(right)) = (left, right) {
            // A division by zero stands behind a check that fails.
            return self.literal(left.binary(op, right).unwrap_or(left));
        }
        if scalar == Scalar::Index {
            return self.index_binary(op, a, b);
        }
        if op.is_comparison() {
            return self.compare(op, a, b);
        }
        if let Some(identity) = Literal::identity(op, scalar) {
            // Of two zeros, min and max give the second.
            let commutes = !(scalar.is_real() && matches!(op, BinaryOp::Min | BinaryOp::Max));
            if left == Some(identity) {
                return b;
            }
            if commutes && (left.is_some() || (right.is_none() && a > b)) {
                return self.binary(op, b, a);
            }
            if right == Some(identity) {
                return a;
            }
        }
        let simpler = if scalar.is_real() {
            self.real_rules(op, a, right)
        } else {
            self.integer_rules(op, a, b)
        };
        simpler.unwrap_or_else(|| {
            let mobility = if self.can_fault(op, b) {
                Mobility::OutOfEnteredLoops
            } else {
                Mobility::OutOfLoops
            };
            let value = self.share(Expr::Binary(op, a, b), Type::Scalar(scalar), mobility);
            match self.values[value].interval {
                Interval { min, max } if min == max && op == BinaryOp::Shr => {
                    self.literal(Literal::integer(scalar, min.into()))
                }
                _ => value,
            }
        })
    }

    fn real_rules(&mut self, op: BinaryOp, a: Value, right: Option<Literal>) -> Option<Value> {
        let right = right?;
        let value = right.as_real();
        let is_power_of_two = value.to_bits() << 12 == 0 && (1e-30..1e30).contains(&value.abs());
        match op {
            BinaryOp::Sub if value.to_bits() == 0 => Some(a),
            BinaryOp::Div if is_power_of_two => {
                let reciprocal = self.literal(Literal::real(right.scalar, 1.0 / value));
                Some(self.binary(BinaryOp::Mul, a, reciprocal))
            }
            _ => None,
        }
    }

    fn integer_rules(&mut self, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
        let scalar = self.element(a);
        match (op, self.as_integer(b)) {
            (BinaryOp::Sub | BinaryOp::Xor, _) if a == b => {
                Some(self.literal(Literal::zero(scalar)))
            }
            (BinaryOp::And | BinaryOp::Or | BinaryOp::Min | BinaryOp::Max, _) if a == b => Some(a),
            (BinaryOp::Mul | BinaryOp::And, Some(0)) => Some(b),
            (BinaryOp::Or, Some(1)) if scalar == Scalar::Bool => Some(b),
            (BinaryOp::Div, Some(1)) | (BinaryOp::Shl | BinaryOp::Shr | BinaryOp::Mod, Some(0)) => {
                Some(a)
            }
            (BinaryOp::Rem | BinaryOp::Mod, Some(1)) => Some(self.literal(Literal::zero(scalar))),
            (BinaryOp::Sub, Some(_)) => {
                let negated = self.unary(UnaryOp::Neg, b);
                Some(self.binary(BinaryOp::Add, a, negated))
            }
            (BinaryOp::Add | BinaryOp::Mul, Some(_)) => match self.definition(a) {
                Some(&Expr::Binary(inner, x, y)) if inner == op && self.as_literal(y).is_some() => {
                    let merged = self.binary(op, y, b);
                    Some(self.binary(op, x, merged))
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether the operation is an integer division whose divisor may be zero.
    pub(super) fn can_fault(&self, op: BinaryOp, divisor: Value) -> bool {
        matches!(op, BinaryOp::Div | BinaryOp::Rem)
            && !self.element(divisor).is_real()
            && self.as_integer(divisor).is_none_or(|divisor| divisor == 0)
    }

    fn compare(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let scalar = self.element(a);
        if a == b && !scalar.is_real() {
            return self.bool(matches!(op, BinaryOp::Eq | BinaryOp::Le));
        }
        if let Some(truth) = self
            .compare_ranges(op, a, b)
            .filter(|_| self.fits(a, Scalar::I64))
        {
            return self.bool(truth);
        }
        if scalar == Scalar::I32 {
            let (left, right) = (self.to_index(a), self.to_index(b));
            let on_indices = self.index_binary(op, left, right);
            // Comparisons of data stay narrow: twice as many fit a vector.
            if self.as_literal(on_indices).is_some() || self.is_about_indices([a, b]) {
                return on_indices;
            }
        }
        self.condition(Expr::Binary(op, a, b), Mobility::OutOfLoops)
    }

    /// Shares a `bool` expression, unless a branch or check has settled it.
    pub(super) fn condition(&mut self, expr: Expr, mobility: Mobility) -> Value {
        let value = self.share(expr, Type::BOOL, mobility);
        self.recall(value).map_or(value, |truth| self.bool(truth))
    }

    pub fn math(&mut self, function: Math, operands: Vec<Value>) -> Value {
        let first = operands[0];
        let scalar = self.element(first);
        let last = self
            .as_literal(operands[operands.len() - 1])
            .map(Literal::as_real);
        // Only exactly rounded functions are folded, so the host's libm never shows.
        match (function, last) {
            (Math::Fabs, _) => self.unary(UnaryOp::Abs, first),
            (Math::Sqrt, Some(x)) if x >= 0.0 => self.literal(Literal::real(scalar, x.sqrt())),
            (Math::Floor, Some(x)) => self.literal(Literal::real(scalar, x.floor())),
            (Math::Ceil, Some(x)) => self.literal(Literal::real(scalar, x.ceil())),
            (Math::Pow, Some(2.0)) => self.binary(BinaryOp::Mul, first, first),
            _ => self.share(
                Expr::Math(function, operands),
                Type::Scalar(scalar),
                Mobility::OutOfLoops,
            ),
        }
    }

    /// `a * b + c`, rounded once.
    pub fn mul_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        let scalar = self.element(a);
        let [one, minus_one] = [1.0, -1.0].map(|unit| Some(Literal::real(scalar, unit)));
        match [a, b, c].map(|operand| self.as_literal(operand)) {
            [Some(a), Some(b), Some(c)] => self.literal(a.mul_add(b, c)),
            [Some(_), None, _] => self.mul_add(b, a, c),
            [_, _, addend] if addend == Literal::identity(BinaryOp::Add, scalar) => self.mul(a, b),
            [_, factor, _] if factor == one => self.add(a, c),
            [_, factor, _] if factor == minus_one => self.sub(c, a),
            _ => self.share(
                Expr::MulAdd(a, b, c),
                Type::Scalar(scalar),
                Mobility::OutOfLoops,
            ),
        }
    }

    /// One step of a fold. That may be regrouped, so it may also take a product in without rounding it first.
    pub fn fold_in(&mut self, op: BinaryOp, total: Value, element: Value, fuses: bool) -> Value {
        match (op, self.factors(element)) {
            (BinaryOp::Add, Some([a, b])) if fuses => self.mul_add(a, b, total),
            _ => self.binary(op, total, element),
        }
    }

    pub fn convert(&mut self, a: Value, to: Scalar) -> Value {
        let from = self.element(a);
        match (self.definition(a), from, to) {
            _ if from == to => a,
            (Some(Expr::Literal(literal)), ..) => self.literal(literal.convert(to)),
            (Some(&Expr::Convert(_, flag)), ..)
                if self.element(flag) == Scalar::Bool && to != Scalar::Index =>
            {
                self.convert(flag, to)
            }
            (_, Scalar::I32, Scalar::Index) => self.to_index(a),
            // The conversion in between kept the value.
            (Some(&Expr::Convert(_, first)), ..)
                if from != Scalar::Bool
                    && ![from, to, self.element(first)].contains(&Scalar::Index)
                    && self.fits(first, from) =>
            {
                self.convert(first, to)
            }
            (Some(&Expr::Convert(_, int)), Scalar::Index, Scalar::I32)
                if self.element(int) == to =>
            {
                int
            }
            (Some(&Expr::Unary(UnaryOp::Wrap, inner)), Scalar::Index, Scalar::I32) => {
                self.convert(inner, to)
            }
            _ => self.share(Expr::Convert(to, a), Type::Scalar(to), Mobility::OutOfLoops),
        }
    }

    /// An update of a list at `i` gives each element `i == c ? list[i] + x : list[c]`. With `list[c] + x` for the first
    /// arm, a loop that only accumulates shows as such.
    fn with_known_subscript(
        &mut self,
        condition: Value,
        chosen: Value,
        kept: Value,
    ) -> Option<Value> {
        let &Expr::Unary(UnaryOp::IsZero, gap) = self.definition(condition)? else {
            return None;
        };
        let is_kept = |operand: Value| {
            let Some(Expr::Sel(list, at)) = self.definition(operand) else {
                return false;
            };
            let (Some(Expr::Pack(elements)), &[at]) = (self.definition(*list), &at[..]) else {
                return false;
            };
            let position = (self.affine(at) - self.affine(gap)).as_constant();
            position.and_then(|position| elements.get(usize::try_from(position).ok()?))
                == Some(&kept)
        };
        match *self.definition(chosen)? {
            Expr::Binary(op, a, b) if self.can_fault(op, b) || op.is_comparison() || a == b => None,
            Expr::Binary(op, a, b) if is_kept(a) => Some(self.binary(op, kept, b)),
            Expr::Binary(op, a, b) if is_kept(b) => Some(self.binary(op, a, kept)),
            _ => None,
        }
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        let scalar = self.element(a);
        match self.decide(condition) {
            Some(true) => return a,
            Some(false) => return b,
            None if a == b => return a,
            None => {}
        }
        if scalar == Scalar::Bool {
            if self.as_bool(b) == Some(false) {
                return self.and(condition, a);
            }
            if self.as_bool(a) == Some(true) {
                return self.or(condition, b);
            }
        }
        let a = self.with_known_subscript(condition, a, b).unwrap_or(a);
        match self.definition(condition) {
            Some(&Expr::Unary(UnaryOp::Not, inner)) => self.select(inner, b, a),
            // A comparison of reals lets a NaN go, which `Min` and `Max` keep.
            Some(&Expr::Binary(BinaryOp::Lt | BinaryOp::Le, x, y))
                if !scalar.is_real() && (x, y) == (a, b) =>
            {
                self.min(a, b)
            }
            Some(&Expr::Binary(BinaryOp::Lt | BinaryOp::Le, x, y))
                if !scalar.is_real() && (x, y) == (b, a) =>
            {
                self.max(a, b)
            }
            _ if scalar == Scalar::Index => self.index_select(condition, a, b),
            _ => self.share(
                Expr::Select(condition, a, b),
                Type::Scalar(scalar),
                Mobility::OutOfLoops,
            ),
        }
    }
}
