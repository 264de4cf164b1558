//! Arithmetic on `Index` values, and the way into it from `int`.
//!
//! `int` wraps and `Index` does not. Sums and products commute with wrapping, so an `int` expression is its
//! mathematical value wrapped once, at the end; where the prover shows that the value fits, no wrap is left.

use super::{Builder, Mobility};
use crate::program::Role;
use crate::*;

/// How many operations of one `int` expression are looked into; the rest is opaque.
const EXPRESSION_BUDGET: u32 = 48;

impl Builder {
    /// The `Index` that equals an `I32`.
    pub fn to_index(&mut self, int: Value) -> Value {
        self.widen(int, &mut { EXPRESSION_BUDGET })
    }

    fn widen(&mut self, int: Value, budget: &mut u32) -> Value {
        let mut form = self.modular_form(int, budget);
        form.terms
            .iter_mut()
            .for_each(|term| term.1 = (term.1 as i32).into());
        form.terms.retain(|term| term.1 != 0);
        form.constant = (form.constant as i32).into();
        self.wrap(form)
    }

    /// A form that equals `int` modulo 2^32.
    fn modular_form(&mut self, int: Value, budget: &mut u32) -> Affine {
        use BinaryOp::*;
        let definition = self
            .definition(int)
            .filter(|expr| *budget > 0 || matches!(expr, Expr::Literal(_)))
            .cloned();
        *budget = budget.saturating_sub(1);
        let index = match definition {
            Some(Expr::Literal(literal)) => return Affine::constant(literal.as_integer() as i64),
            Some(Expr::Convert(_, index)) if self.element(index) == Scalar::Index => index,
            Some(Expr::Convert(_, long))
                if self.element(long) == Scalar::I64
                    && *budget > 0
                    && self.fits(long, Scalar::I32) =>
            {
                let narrow = self.narrowed(int, 0);
                if narrow != int
                    && self.as_literal(narrow).is_none()
                    && !matches!(self.definition(narrow), Some(Expr::Convert(..)))
                {
                    return self.modular_form(narrow, budget);
                }
                self.share(
                    Expr::Convert(Scalar::Index, int),
                    Type::INDEX,
                    Mobility::Anywhere,
                )
            }
            Some(Expr::Unary(UnaryOp::Neg, a)) => return -self.modular_form(a, budget),
            Some(Expr::Binary(Add, a, b)) => {
                return self.modular_form(a, budget) + self.modular_form(b, budget);
            }
            Some(Expr::Binary(Sub, a, b)) => {
                return self.modular_form(a, budget) - self.modular_form(b, budget);
            }
            Some(Expr::Binary(Mul, a, b)) if self.as_literal(b).is_some() => {
                return self.modular_form(a, budget) * self.affine(b).constant;
            }
            Some(Expr::Binary(op @ (Mul | Div | Rem | Mod | Min | Max), a, b)) => {
                let (a, b) = (self.widen(a, budget), self.widen(b, budget));
                self.binary(op, a, b)
            }
            Some(Expr::Unary(UnaryOp::Abs, a)) => {
                let a = self.widen(a, budget);
                self.unary(UnaryOp::Abs, a)
            }
            Some(Expr::Select(condition, a, b)) => {
                // Each one doubles the prover's cases.
                *budget = budget.saturating_sub(EXPRESSION_BUDGET / 4);
                let (a, b) = (self.widen(a, budget), self.widen(b, budget));
                self.select(condition, a, b)
            }
            _ => self.share(
                Expr::Convert(Scalar::Index, int),
                Type::INDEX,
                Mobility::Anywhere,
            ),
        };
        self.affine(index)
    }

    /// Whether the `int` expressions are built from indices or extents, and from no array element or loop state.
    pub(super) fn is_about_indices(&self, ints: [Value; 2]) -> bool {
        let (mut pending, mut found) = (ints.to_vec(), false);
        for _ in 0..EXPRESSION_BUDGET {
            let Some(value) = pending.pop() else {
                return found;
            };
            match self.definition(value) {
                _ if self.element(value) == Scalar::Index => found = true,
                _ if self.element(value).is_real() || self.values[value].role == Role::Carried => {
                    return false;
                }
                Some(Expr::Sel(..)) if self.depth_of(value) > 0 => return false,
                Some(Expr::Sel(..)) | None => {}
                Some(expr) => expr.for_each_operand(|operand| pending.push(operand)),
            }
        }
        false
    }

    pub(super) fn wrap(&mut self, form: Affine) -> Value {
        if self.fits_int(&form) {
            return self.from_affine(form);
        }
        let mut plain = form.clone();
        for atom in form.atoms() {
            if let Some(&Expr::Unary(UnaryOp::Wrap, inner)) = self.definition(atom) {
                plain = plain.substitute(atom, &self.affine(inner));
            }
        }
        let fits = plain != form && self.fits_int(&plain);
        let value = self.from_affine(plain);
        match self.as_literal(value) {
            _ if fits => value,
            Some(literal) => self.literal(literal.unary(UnaryOp::Wrap)),
            None => self.atom(Expr::Unary(UnaryOp::Wrap, value)),
        }
    }

    pub fn from_affine(&mut self, form: Affine) -> Value {
        let form = self.resolve(form);
        match form.terms[..] {
            [] => self.index(form.constant),
            [(atom, 1)] if form.constant == 0 => atom,
            _ => self.share(Expr::Affine(form), Type::INDEX, Mobility::Anywhere),
        }
    }

    fn atom(&mut self, expr: Expr) -> Value {
        let mobility = match expr {
            Expr::Binary(op, _, divisor)
                if self.can_fault(op, divisor) && self.values[divisor].interval.min <= 0 =>
            {
                Mobility::OutOfEnteredLoops
            }
            Expr::Binary(BinaryOp::Mod, _, divisor) if self.as_literal(divisor).is_none() => {
                Mobility::ToSaveRepeats
            }
            _ => Mobility::Anywhere,
        };
        let atom = self.share(expr, Type::INDEX, mobility);
        self.from_affine(Affine::atom(atom))
    }

    /// `a mod period`, where the period is known to be positive, in a form that cannot fault where it is not.
    pub fn safe_modulo(&mut self, a: Affine, period: Affine) -> Value {
        let (a, period, one) = (self.from_affine(a), self.from_affine(period), self.index(1));
        let positive = self.atom(Expr::Binary(BinaryOp::Max, period, one));
        self.atom(Expr::Binary(BinaryOp::Mod, a, positive))
    }

    pub fn add(&mut self, a: Value, b: Value) -> Value {
        self.binary(BinaryOp::Add, a, b)
    }

    pub fn sub(&mut self, a: Value, b: Value) -> Value {
        self.binary(BinaryOp::Sub, a, b)
    }

    pub fn mul(&mut self, a: Value, b: Value) -> Value {
        self.binary(BinaryOp::Mul, a, b)
    }

    pub fn min(&mut self, a: Value, b: Value) -> Value {
        self.binary(BinaryOp::Min, a, b)
    }

    pub fn max(&mut self, a: Value, b: Value) -> Value {
        self.binary(BinaryOp::Max, a, b)
    }

    pub fn less(&mut self, a: Value, b: Value) -> Value {
        self.binary(BinaryOp::Lt, a, b)
    }

    pub fn plus(&mut self, index: Value, constant: i64) -> Value {
        self.from_affine(self.affine(index) + constant)
    }

    pub fn times(&mut self, index: Value, constant: i64) -> Value {
        self.from_affine(self.affine(index) * constant)
    }

    pub fn product(&mut self, indices: &[Value]) -> Value {
        let one = self.index(1);
        indices
            .iter()
            .fold(one, |product, &index| self.mul(product, index))
    }

    /// Whether `index` is one of the axis's.
    pub fn within(&mut self, index: Value, axis: Axis) -> Value {
        let above = self.binary(BinaryOp::Le, axis.lower, index);
        let below = self.less(index, axis.upper);
        self.and(above, below)
    }

    /// The row-major offset of `index` in an array with these leading extents.
    pub fn ravel(&mut self, index: &[Value], extents: &[Value]) -> Value {
        let zero = self.index(0);
        index
            .iter()
            .zip(extents)
            .fold(zero, |offset, (&index, &extent)| {
                let rows = self.mul(offset, extent);
                self.add(rows, index)
            })
    }

    /// The index of a row-major offset that lies within these extents.
    pub fn unravel(&mut self, mut offset: Value, extents: &[Value]) -> Vec<Value> {
        let mut index = vec![offset; extents.len()];
        for axis in (1..extents.len()).rev() {
            self.assume_non_negative(self.affine(offset));
            self.assume_non_negative(self.affine(extents[axis]) - 1);
            index[axis] = self.binary(BinaryOp::Mod, offset, extents[axis]);
            offset = self.binary(BinaryOp::Div, offset, extents[axis]);
            index[0] = offset;
        }
        index
    }

    pub(super) fn index_binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let (x, y) = (self.resolve(self.affine(a)), self.resolve(self.affine(b)));
        match op {
            BinaryOp::Add => self.from_affine(x + y),
            BinaryOp::Sub => self.from_affine(x - y),
            BinaryOp::Mul => match (x.as_constant(), y.as_constant()) {
                (_, Some(factor)) => self.from_affine(x * factor),
                (Some(factor), _) => self.from_affine(y * factor),
                _ => self.atom(Expr::Binary(op, a.min(b), a.max(b))),
            },
            BinaryOp::Div | BinaryOp::Rem | BinaryOp::Mod => self.divide(op, x, y),
            BinaryOp::Min => self.extremum(op, x, y, -1),
            BinaryOp::Max => self.extremum(op, x, y, 1),
            BinaryOp::Lt => self.non_negative(y - x - 1),
            BinaryOp::Le => self.non_negative(y - x),
            BinaryOp::Eq => self.is_zero(x - y),
            BinaryOp::Ne => {
                let equal = self.is_zero(x - y);
                self.not(equal)
            }
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor | BinaryOp::Shl | BinaryOp::Shr => {
                self.atom(Expr::Binary(op, a, b))
            }
        }
    }

    fn divide(&mut self, mut op: BinaryOp, mut x: Affine, y: Affine) -> Value {
        if y.as_constant() == Some(1) {
            return self.from_affine(if op == BinaryOp::Div {
                x
            } else {
                Affine::default()
            });
        }
        // A divisor above a dividend that is not negative is positive too.
        let positive = self.proves(&(y.clone() - 1))
            || self.proves(&x) && self.proves(&(y.clone() - x.clone() - 1));
        // `(i % n + n) % n` is how C spells a modulus that is never negative.
        let unshifted = x.clone() - y.clone();
        if positive
            && op != BinaryOp::Div
            && let (&[(atom, 1)], 0) = (&unshifted.terms[..], unshifted.constant)
            && let Some(&Expr::Binary(BinaryOp::Rem, inner, period)) = self.definition(atom)
            && self.affine(period) == y
        {
            return self.divide(BinaryOp::Mod, self.affine(inner), y);
        }
        let floors = positive && (op == BinaryOp::Mod || self.proves(&x));
        if floors {
            let (quotient, rest) = self.split_multiples(&x, &y);
            // A dividend within one period needs no division.
            for period in [0, -1, 1] {
                let remainder = rest.plus_scaled(&y, -period);
                if self.proves(&remainder) && self.proves(&(y.clone() - remainder.clone() - 1)) {
                    return self.from_affine(if op == BinaryOp::Div {
                        quotient + period
                    } else {
                        remainder
                    });
                }
            }
            if op == BinaryOp::Div && quotient != Affine::default() && self.proves(&rest) {
                let part = self.divide(op, rest, y);
                return self.from_affine(quotient + self.affine(part));
            }
            if op == BinaryOp::Rem {
                op = BinaryOp::Mod;
            }
            if op == BinaryOp::Mod && x.has_added_period(&y) {
                x = x - y.clone();
            }
        }
        let (a, b) = (self.from_affine(x), self.from_affine(y));
        match (self.as_literal(a), self.as_literal(b), op) {
            (Some(_), Some(_), _) => self.binary(op, a, b),
            (Some(zero), ..) if zero.as_integer() == 0 => a,
            _ => self.atom(Expr::Binary(op, a, b)),
        }
    }

    /// Writes `x` as `quotient × y + rest`, with the terms that are plain multiples of `y` in the quotient.
    fn split_multiples(&self, x: &Affine, y: &Affine) -> (Affine, Affine) {
        let (mut quotient, mut rest) = (Affine::default(), x.clone());
        for &(atom, coefficient) in &x.terms {
            let multiple = match (y.as_constant(), self.definition(atom)) {
                (Some(divisor), _) if divisor > 0 && coefficient % divisor == 0 => {
                    Affine::atom(atom) * (coefficient / divisor)
                }
                (_, Some(&Expr::Binary(BinaryOp::Mul, a, b)))
                    if self.resolve(self.affine(a)) == *y =>
                {
                    self.affine(b) * coefficient
                }
                (_, Some(&Expr::Binary(BinaryOp::Mul, a, b)))
                    if self.resolve(self.affine(b)) == *y =>
                {
                    self.affine(a) * coefficient
                }
                _ => continue,
            };
            quotient = quotient + multiple;
            rest = rest.without(atom);
        }
        (quotient, rest)
    }

    /// `sign` is 1 for the maximum and -1 for the minimum. Nested ones merge where that leaves two candidates,
    /// so `max(max(n - 2, 0) - 2, 0)` is `max(n - 4, 0)`; otherwise they stay as they are, and nothing grows.
    fn extremum(&mut self, op: BinaryOp, x: Affine, y: Affine, sign: i64) -> Value {
        let mut kept = self.undominated(vec![x, y], sign);
        if kept.len() == 2 {
            let candidates: Vec<_> = kept
                .iter()
                .flat_map(|form| self.candidates(form, op))
                .collect();
            if candidates.len() > 2 {
                let merged = self.undominated(candidates, sign);
                let size =
                    |forms: &[Affine]| forms.iter().map(|form| form.terms.len()).sum::<usize>();
                if merged.len() <= 2 && size(&merged) <= size(&kept) + 1 {
                    kept = merged;
                }
            }
        }
        match kept
            .into_iter()
            .map(|form| self.from_affine(form))
            .collect::<Vec<_>>()[..]
        {
            [a, b] => self.atom(Expr::Binary(op, a.min(b), a.max(b))),
            ref one => one[0],
        }
    }

    fn undominated(&self, candidates: Vec<Affine>, sign: i64) -> Vec<Affine> {
        let beats = |a: &Affine, b: &Affine| self.proves(&(a.plus_scaled(b, -1) * sign));
        let mut kept: Vec<Affine> = Vec::new();
        for candidate in candidates {
            if !kept.iter().any(|other| beats(other, &candidate)) {
                kept.retain(|other| !beats(&candidate, other));
                kept.push(candidate);
            }
        }
        kept
    }

    /// The forms of which `form` is the `op`.
    fn candidates(&self, form: &Affine, op: BinaryOp) -> Vec<Affine> {
        for &(atom, coefficient) in form.terms.iter().rev() {
            if let Some(&Expr::Binary(inner @ (BinaryOp::Min | BinaryOp::Max), a, b)) =
                self.definition(atom)
                && (inner == op) == (coefficient > 0)
            {
                return [a, b]
                    .map(|operand| form.substitute(atom, &self.affine(operand)))
                    .to_vec();
            }
        }
        vec![form.clone()]
    }

    pub(super) fn index_select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        if let Some(&Expr::Unary(UnaryOp::NonNegative, test)) = self.definition(condition) {
            let (test, gap) = (self.affine(test), self.affine(a) - self.affine(b));
            for (op, sign) in [(BinaryOp::Max, 1), (BinaryOp::Min, -1)] {
                if matches!(
                    (gap.clone() * sign - test.clone()).as_constant(),
                    Some(0 | 1)
                ) {
                    return self.index_binary(op, a, b);
                }
            }
        }
        self.atom(Expr::Select(condition, a, b))
    }

    pub fn is_at_least(&mut self, index: Value, least: i64) -> Value {
        self.non_negative(self.affine(index) - least)
    }

    pub fn is_at_most(&mut self, index: Value, most: i64) -> Value {
        self.non_negative(-self.affine(index) + most)
    }

    pub fn non_negative(&mut self, form: Affine) -> Value {
        let form = self.resolve(form).tightened();
        if let Some(truth) = self.decide_non_negative(&form) {
            return self.bool(truth);
        }
        let operand = self.from_affine(form);
        self.share(
            Expr::Unary(UnaryOp::NonNegative, operand),
            Type::BOOL,
            Mobility::Anywhere,
        )
    }

    pub fn is_zero(&mut self, form: Affine) -> Value {
        let form = self.resolve(form);
        let form = if form.terms.last().is_some_and(|term| term.1 < 0) {
            -form
        } else {
            form
        };
        match (
            self.decide_non_negative(&form),
            self.decide_non_negative(&-form.clone()),
        ) {
            (Some(false), _) | (_, Some(false)) => self.bool(false),
            (Some(true), Some(true)) => self.bool(true),
            _ => {
                let operand = self.from_affine(form);
                self.condition(Expr::Unary(UnaryOp::IsZero, operand), Mobility::Anywhere)
            }
        }
    }

    pub(super) fn interval_of_expr(&self, expr: &Expr, scalar: Scalar) -> Interval {
        let of = |value: Value| self.values[value].interval;
        match *expr {
            _ if scalar != Scalar::Index => {
                self.range_of_expr(expr, scalar).unwrap_or(Interval::ANY)
            }
            Expr::Literal(literal) => Interval::clamped(literal.as_integer(), literal.as_integer()),
            Expr::Affine(ref form) => self.interval_of(form),
            Expr::Unary(UnaryOp::Wrap, _) => Interval::INT,
            Expr::Convert(_, from) => self.range(from),
            Expr::Select(_, a, b) => of(a).hull(of(b)),
            Expr::Binary(op, a, b) => {
                let (a, b) = (of(a), of(b));
                let up_to_dividend = a.hull(Interval { min: 0, max: 0 });
                match op {
                    BinaryOp::Min => Interval {
                        min: a.min.min(b.min),
                        max: a.max.min(b.max),
                    },
                    BinaryOp::Max => Interval {
                        min: a.min.max(b.min),
                        max: a.max.max(b.max),
                    },
                    BinaryOp::Mul => a.times(b),
                    BinaryOp::Div if b.min > 0 => Interval {
                        min: up_to_dividend.min / b.min,
                        max: up_to_dividend.max / b.min,
                    },
                    BinaryOp::Div if b.min == 0 => up_to_dividend,
                    BinaryOp::Div => a.times(Interval { min: -1, max: 1 }),
                    BinaryOp::Rem if b.min > 0 => Interval {
                        min: up_to_dividend.min.max(1 - b.max),
                        max: up_to_dividend.max.min(b.max - 1),
                    },
                    BinaryOp::Rem => up_to_dividend,
                    BinaryOp::Mod if b.min > 0 => Interval {
                        min: 0,
                        max: b.max - 1,
                    },
                    BinaryOp::Mod => up_to_dividend.hull(b),
                    _ => Interval::ANY,
                }
            }
            _ => Interval::ANY,
        }
    }
}
