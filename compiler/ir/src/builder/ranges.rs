//! The ranges of integers that are no indices, and what follows from them.

use super::{Builder, Mobility};
use crate::*;

/// A longer constant is not searched for its extremes at each selection.
const LONGEST_SEARCHED: usize = 256;
const DEEPEST_NARROWED: u32 = 64;

impl Interval {
    /// All the values of an integer type that 64 signed bits hold.
    pub fn of_type(scalar: Scalar) -> Self {
        match scalar {
            Scalar::F32 | Scalar::F64 | Scalar::Index | Scalar::U64 => Self::ANY,
            Scalar::Bool => Self { min: 0, max: 1 },
            _ => Self::clamped(
                Literal::least(scalar).as_integer(),
                Literal::greatest(scalar).as_integer(),
            ),
        }
    }
}

impl Builder {
    /// What an integer is known to lie in. Nothing is known of a `U64`.
    pub fn range(&self, value: Value) -> Interval {
        let (own, scalar) = (self.values[value].interval, self.element(value));
        if own.within(Interval::of_type(scalar)) {
            own
        } else {
            Interval::of_type(scalar)
        }
    }

    /// The range of an expression on integers, if it cannot wrap.
    pub(super) fn range_of_expr(&self, expr: &Expr, scalar: Scalar) -> Option<Interval> {
        let of_literal =
            |literal: &Literal| Interval::clamped(literal.as_integer(), literal.as_integer());
        let wide = |range: Interval| [range.min, range.max].map(i128::from);
        let range = match *expr {
            _ if scalar.is_real() || scalar == Scalar::U64 => return None,
            Expr::Literal(ref literal) => of_literal(literal),
            Expr::Convert(_, a) => self.range(a),
            Expr::Select(_, a, b) => self.range(a).hull(self.range(b)),
            Expr::Sel(array, _) => match self.definition(array)? {
                Expr::Constant(elements) if elements.len() <= LONGEST_SEARCHED => {
                    elements.iter().map(of_literal).reduce(Interval::hull)?
                }
                _ => return None,
            },
            Expr::Unary(op @ (UnaryOp::Neg | UnaryOp::Abs), a) => {
                let [min, max] = wide(self.range(a));
                if op == UnaryOp::Neg {
                    Interval::clamped(-max, -min)
                } else {
                    Interval::clamped(0, max.max(-min))
                }
            }
            Expr::Binary(op, a, b) if !op.is_comparison() => {
                let ([x, y], [a, b]) = (
                    [a, b].map(|operand| self.range(operand)),
                    [a, b].map(|operand| wide(self.range(operand))),
                );
                let is_shift = y.min == y.max && (0..8 * scalar.bytes() as i64).contains(&y.min);
                match op {
                    BinaryOp::Add => Interval::clamped(a[0] + b[0], a[1] + b[1]),
                    BinaryOp::Sub => Interval::clamped(a[0] - b[1], a[1] - b[0]),
                    BinaryOp::Mul => x.times(y),
                    BinaryOp::Min => Interval {
                        min: x.min.min(y.min),
                        max: x.max.min(y.max),
                    },
                    BinaryOp::Max => Interval {
                        min: x.min.max(y.min),
                        max: x.max.max(y.max),
                    },
                    BinaryOp::And if x.min >= 0 || y.min >= 0 => Interval {
                        min: 0,
                        max: [x, y]
                            .iter()
                            .filter(|own| own.min >= 0)
                            .map(|own| own.max)
                            .min()?,
                    },
                    BinaryOp::Shr if is_shift => Interval {
                        min: x.min >> y.min,
                        max: x.max >> y.min,
                    },
                    BinaryOp::Div if y.min > 0 => Interval {
                        min: x.min.min(0) / y.min,
                        max: x.max.max(0) / y.min,
                    },
                    BinaryOp::Mod if y.min > 0 => Interval {
                        min: 0,
                        max: y.max - 1,
                    },
                    BinaryOp::Rem if y.min > 0 => Interval {
                        min: if x.min < 0 { 1 - y.max } else { 0 },
                        max: y.max - 1,
                    },
                    _ => return None,
                }
            }
            _ => return None,
        };
        let is_exact =
            range.min > i64::MIN && range.max < i64::MAX && range.within(Interval::of_type(scalar));
        if is_exact { Some(range) } else { None }
    }

    pub(super) fn range_of_sum(&self, axes: &[Axis], start: Value, element: Value) -> Interval {
        let longest = |axis: &Axis| {
            self.interval_of(&(self.affine(axis.upper) - self.affine(axis.lower)))
                .max
                .max(0)
        };
        let count = Interval {
            min: 0,
            max: axes.iter().map(longest).fold(1, i64::saturating_mul),
        };
        let (start, terms) = (self.range(start), self.range(element).times(count));
        let sum = Interval::clamped(
            i128::from(start.min) + i128::from(terms.min),
            i128::from(start.max) + i128::from(terms.max),
        );
        let is_exact = |range: Interval| range.min > i64::MIN && range.max < i64::MAX;
        if is_exact(terms) && is_exact(sum) {
            sum
        } else {
            Interval::ANY
        }
    }

    /// Whether converting an integer to this type keeps its value.
    pub fn fits(&self, value: Value, scalar: Scalar) -> bool {
        let is_exact = |own: Scalar| !own.is_real() && own != Scalar::U64;
        is_exact(scalar)
            && is_exact(self.element(value))
            && self.range(value).within(Interval::of_type(scalar))
    }

    /// The result of a comparison of integers, if their ranges tell.
    pub(super) fn compare_ranges(&self, op: BinaryOp, a: Value, b: Value) -> Option<bool> {
        let (x, y) = (self.range(a), self.range(b));
        match op {
            BinaryOp::Lt if x.max < y.min || x.min >= y.max => Some(x.max < y.min),
            BinaryOp::Le if x.max <= y.min || x.min > y.max => Some(x.max <= y.min),
            BinaryOp::Eq | BinaryOp::Ne if x.max < y.min || y.max < x.min => {
                Some(op == BinaryOp::Ne)
            }
            _ => None,
        }
    }

    /// The same integer, computed in the fewest bits that its operations allow: twice as many then fit a vector.
    /// Values of a lesser depth than `depth` are taken as they are.
    pub fn narrowed(&mut self, value: Value, depth: usize) -> Value {
        let own = self.element(value);
        if own.is_real()
            || own == Scalar::Bool
            || own == Scalar::Index
            || self.ty(value).is_counted()
        {
            return value;
        }
        let narrow = [Scalar::I16, Scalar::I32]
            .into_iter()
            .filter(|&to| own.bytes() <= to.bytes() || self.fits(value, to));
        let narrow: Vec<Scalar> = narrow.collect();
        let found = narrow
            .into_iter()
            .find_map(|to| self.low_bits(value, to, depth, &mut Default::default(), 0));
        found.map_or(value, |low| self.convert(low, own))
    }

    /// `convert(value, to)`, by operations that are no wider.
    fn low_bits(
        &mut self,
        value: Value,
        to: Scalar,
        depth: usize,
        known: &mut Known,
        level: u32,
    ) -> Option<Value> {
        use BinaryOp::*;
        if let Some(&low) = known.get(&value) {
            return Some(low);
        }
        let is_narrow = self.element(value).bytes() <= to.bytes();
        let unsigned = if to == Scalar::I16 {
            Scalar::U16
        } else {
            Scalar::U32
        };
        let is_integer = |builder: &Self, a: Value| {
            !builder.element(a).is_real() && builder.element(a) != Scalar::Index
        };
        let low = match self.definition(value).cloned() {
            _ if self.depth_of(value) < depth => self.convert(value, to),
            _ if level == DEEPEST_NARROWED => return None,
            Some(Expr::Convert(own, a))
                if is_integer(self, a) && self.element(a).bytes() > to.bytes() =>
            {
                let low = self.low_bits(a, to, depth, known, level + 1)?;
                let cut = if is_narrow {
                    self.convert(low, own)
                } else {
                    low
                };
                self.convert(cut, to)
            }
            Some(Expr::Convert(_, a)) if is_integer(self, a) && !is_narrow => {
                self.low_bits(a, to, depth, known, level + 1)?
            }
            _ if is_narrow => self.convert(value, to),
            Some(Expr::Unary(op, a))
                if op == UnaryOp::Neg
                    || op == UnaryOp::Abs && self.fits(a, to) && self.fits(value, to) =>
            {
                let a = self.low_bits(a, to, depth, known, level + 1)?;
                self.unary(op, a)
            }
            Some(Expr::Binary(op, a, b)) => {
                let is_short_shift = self
                    .as_integer(b)
                    .is_some_and(|count| (0..8 * to.bytes() as i64).contains(&count));
                let exact = [to, unsigned]
                    .into_iter()
                    .find(|&own| self.fits(a, own) && self.fits(b, own));
                let within = match op {
                    Add | Sub | Mul | And | Or | Xor => to,
                    Shl if is_short_shift => to,
                    Shr if is_short_shift => exact?,
                    Min | Max => exact?,
                    _ => return None,
                };
                let [a, b] = [
                    self.low_bits(a, to, depth, known, level + 1)?,
                    self.low_bits(b, to, depth, known, level + 1)?,
                ];
                let [a, b] = [a, b].map(|operand| self.convert(operand, within));
                let low = self.binary(op, a, b);
                self.convert(low, to)
            }
            _ => return None,
        };
        known.insert(value, low);
        Some(low)
    }
}

type Known = rustc_hash::FxHashMap<Value, Value>;

impl Builder {
    /// An `Index` as an `int`, computed from the `int`s that it was made of. Values of a lesser depth are converted as they are.
    pub fn index_as_int(&mut self, index: Value, depth: usize) -> Option<Value> {
        if !self.values[index].interval.within(Interval::INT) {
            return None;
        }
        self.low_bits_of_index(index, depth, &mut { DEEPEST_NARROWED })
    }

    fn low_bits_of_index(&mut self, index: Value, depth: usize, budget: &mut u32) -> Option<Value> {
        use BinaryOp::*;
        *budget = budget.checked_sub(1)?;
        let is_int =
            |builder: &Self, operand: Value| builder.values[operand].interval.within(Interval::INT);
        let low = match self.definition(index).cloned() {
            Some(Expr::Convert(_, int)) if self.element(int) == Scalar::I32 => int,
            _ if self.depth_of(index) < depth => self.convert(index, Scalar::I32),
            Some(Expr::Unary(UnaryOp::Wrap, inner)) => {
                self.low_bits_of_index(inner, depth, budget)?
            }
            Some(Expr::Affine(form)) => {
                let mut sum = self.int(form.constant as i32);
                for (atom, factor) in form.terms {
                    let (low, factor) = (
                        self.low_bits_of_index(atom, depth, budget)?,
                        self.int(factor as i32),
                    );
                    let term = self.mul(low, factor);
                    sum = self.add(sum, term);
                }
                sum
            }
            Some(Expr::Binary(op, a, b))
                if op == Mul
                    || matches!(op, Min | Max | Div | Rem | Mod)
                        && is_int(self, a)
                        && is_int(self, b) =>
            {
                let (a, b) = (
                    self.low_bits_of_index(a, depth, budget)?,
                    self.low_bits_of_index(b, depth, budget)?,
                );
                self.binary(op, a, b)
            }
            Some(Expr::Select(condition, a, b)) => {
                let (a, b) = (
                    self.low_bits_of_index(a, depth, budget)?,
                    self.low_bits_of_index(b, depth, budget)?,
                );
                self.select(condition, a, b)
            }
            _ => self.convert(index, Scalar::I32),
        };
        Some(low)
    }

    /// An `int` as an `Index` that does not show how it was computed.
    pub fn opaque_index(&mut self, int: Value) -> Value {
        match self.as_integer(int) {
            Some(known) => self.index(known),
            None => self.share(
                Expr::Convert(Scalar::Index, int),
                Type::INDEX,
                Mobility::OutOfLoops,
            ),
        }
    }

    /// Compares two `int`s as such, where [`Self::binary`] might compare them as indices.
    pub fn narrow_comparison(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.condition(Expr::Binary(op, a, b), Mobility::OutOfLoops)
    }
}
