//! The slopes of operations on scalars. Multiplying by a slope is its own transpose, so both modes use these.
//!
//! A zero tangent or adjoint must give zero even where the slope is infinite or NaN, so products are *guarded*. Guards
//! would spoil a contraction and slow a long chain of products. There they are left out: the only harm of that is a
//! NaN, which no later sum or product removes. So the derivative is searched for one, and then computed again with all
//! its guards.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};

use rustc_hash::FxHashSet;
use saccade_ir::*;

use crate::arrays::{axes_of, is_zero, over, zero};
use crate::gamma::digamma;

pub struct Slopes {
    /// The code that is built will be differentiated again.
    is_inner: bool,
    may_leave_out_guards: bool,
    /// The code that is being built would suffer from guards.
    pub is_hot: bool,
    has_left_out_guards: bool,
    /// The guarded products whose zeros do not come from a choice of the program.
    unchosen: FxHashSet<Value>,
}

pub fn has_slope(function: Math, position: usize) -> bool {
    use Math::*;
    !matches!(
        (function, position),
        (Floor | Ceil | Rint | Round | Trunc | Logb, _) | (Copysign | Scalb, 1)
    )
}

pub fn operands(expr: &Expr) -> Vec<Value> {
    let mut operands = Vec::new();
    expr.for_each_operand(|operand| operands.push(operand));
    operands
}

/// An operation on scalars, with its new values.
pub struct Operation<'o> {
    pub expr: &'o Expr,
    pub operands: Vec<Value>,
    pub result: Value,
}

impl Slopes {
    pub fn new(is_inner: bool, may_leave_out_guards: bool) -> Self {
        Self {
            is_inner,
            may_leave_out_guards,
            is_hot: false,
            has_left_out_guards: false,
            unchosen: FxHashSet::default(),
        }
    }

    pub fn has_left_out_guards(&self) -> bool {
        self.has_left_out_guards
    }

    /// Whether a zero may be multiplied by anything here. Asking has the derivative searched for NaN.
    pub fn leave_out_guard(&mut self) -> bool {
        let may = self.is_hot && self.may_leave_out_guards;
        self.has_left_out_guards |= may;
        may
    }

    /// `d` times the slope of the result by the operand at `position`. A conversion leaves `d` in its own type.
    pub fn apply(
        &mut self,
        b: &mut Builder,
        operation: &Operation,
        position: usize,
        d: Value,
    ) -> Value {
        let (operands, result) = (&operation.operands[..], operation.result);
        let nothing = zero(b, b.element(d));
        if is_zero(b, d) {
            return nothing;
        }
        let only_if = |b: &mut Builder, condition, is_wanted: bool| match is_wanted {
            true => b.select(condition, d, nothing),
            false => b.select(condition, nothing, d),
        };
        match (operation.expr, position) {
            (Expr::Convert(..) | Expr::Binary(BinaryOp::Add, ..), _)
            | (Expr::Binary(BinaryOp::Sub, ..), 0)
            | (Expr::MulAdd(..) | Expr::Math(Math::Fma, _), 2) => d,
            (Expr::Unary(UnaryOp::Neg, _) | Expr::Binary(BinaryOp::Sub, ..), _) => {
                b.unary(UnaryOp::Neg, d)
            }
            (Expr::Unary(UnaryOp::Abs, _), _) => signed(b, d, operands[0]),
            (Expr::Binary(BinaryOp::Mul, ..) | Expr::MulAdd(..) | Expr::Math(Math::Fma, _), _) => {
                self.product(b, d, operands[1 - position])
            }
            (Expr::Binary(BinaryOp::Div, ..), 0) => {
                let quotient = b.binary(BinaryOp::Div, d, operands[1]);
                let is_safe = b
                    .as_literal(operands[1])
                    .is_some_and(|by| by.as_real().is_normal());
                if is_safe {
                    quotient
                } else {
                    self.guarded(b, d, quotient)
                }
            }
            (Expr::Binary(BinaryOp::Div, ..), _) => {
                // A reciprocal needs no second division, and any other quotient shares it with the dividend's slope.
                let quotient = match b.as_literal(operands[0]).map(Literal::as_real) {
                    Some(1.0) => b.mul(d, result),
                    _ => b.binary(BinaryOp::Div, d, operands[1]),
                };
                let negated = b.unary(UnaryOp::Neg, result);
                let product = b.mul(quotient, negated);
                self.guarded(b, d, product)
            }
            (Expr::Binary(BinaryOp::Min, ..), _) => {
                let takes_first = b.less(operands[0], operands[1]);
                only_if(b, takes_first, position == 0)
            }
            (Expr::Binary(BinaryOp::Max, ..), _) => {
                let takes_first = b.less(operands[1], operands[0]);
                only_if(b, takes_first, position == 0)
            }
            (Expr::Select(..), _) => only_if(b, operands[0], position == 1),
            (&Expr::Math(function, _), _) => self.math(b, function, operation, position, d),
            (expr, _) => unreachable!("{expr:?} is no operation on real scalars"),
        }
    }

    pub fn product(&mut self, b: &mut Builder, d: Value, factor: Value) -> Value {
        let product = b.mul(d, factor);
        let is_finite = match b.definition(factor) {
            Some(Expr::Literal(literal)) => literal.as_real().is_finite(),
            Some(&Expr::Convert(_, from)) => !b.element(from).is_real(),
            _ => false,
        };
        // A choice is how programs set a NaN aside, which should not cost them a second run.
        let is_likely_needed = self.is_chosen(b, d);
        if is_finite || b.as_literal(d).is_some() || !is_likely_needed && self.leave_out_guard() {
            product
        } else {
            self.guarded(b, d, product)
        }
    }

    fn is_chosen(&self, b: &Builder, d: Value) -> bool {
        match b.definition(d) {
            Some(Expr::Select(..)) => !self.unchosen.contains(&d),
            Some(&Expr::Unary(UnaryOp::Neg, x)) => self.is_chosen(b, x),
            Some(&Expr::Binary(BinaryOp::Mul, x, y)) if b.as_literal(y).is_some() => {
                self.is_chosen(b, x)
            }
            Some(&Expr::Binary(BinaryOp::Add, x, y)) if x == y => self.is_chosen(b, x),
            _ => false,
        }
    }

    /// `product`, or zero if its factor `d` is.
    fn guarded(&mut self, b: &mut Builder, d: Value, product: Value) -> Value {
        let nothing = zero(b, b.element(d));
        let mut is_set_aside = b.binary(BinaryOp::Eq, d, nothing);
        // Where `d` is zero, its own tangent need not be, and must get through.
        if self.is_inner {
            let is_nan = b.binary(BinaryOp::Ne, product, product);
            is_set_aside = b.and(is_set_aside, is_nan);
        }
        let guarded = b.select(is_set_aside, nothing, product);
        if !self.is_chosen(b, d) {
            self.unchosen.insert(guarded);
        }
        guarded
    }

    fn math(
        &mut self,
        b: &mut Builder,
        function: Math,
        operation: &Operation,
        position: usize,
        d: Value,
    ) -> Value {
        use Math::*;
        let (x, y, result) = (
            operation.operands[0],
            operation.operands[operation.operands.len() - 1],
            operation.result,
        );
        let mut c = Formula {
            scalar: b.element(x),
            b,
        };
        let one = c.number(1.0);
        let slope = match function {
            Floor | Ceil | Rint | Round | Trunc | Logb => return c.number(0.0),
            Copysign | Scalb if position == 1 => return c.number(0.0),
            Fabs => return signed(b, d, x),
            Scalb => return b.math(Scalb, vec![d, y]),
            Fmod | Remainder if position == 0 => return d,
            Fma => unreachable!("it is a product and a sum"),
            Sin => c.call(Cos, x),
            Cos => {
                let sine = c.call(Sin, x);
                c.b.unary(UnaryOp::Neg, sine)
            }
            Tan => c.square_plus(result, one),
            Asin | Acos => {
                let square = c.one_minus_square(x);
                let root = c.call(Sqrt, square);
                c.ratio(if function == Asin { 1.0 } else { -1.0 }, root)
            }
            Atan => {
                let sum = c.square_plus(x, one);
                c.ratio(1.0, sum)
            }
            Sinh => c.call(Cosh, x),
            Cosh => c.call(Sinh, x),
            Tanh => c.one_minus_square(result),
            Asinh => {
                let root = c.b.math(Hypot, vec![x, one]);
                c.ratio(1.0, root)
            }
            Acosh => {
                let [below, above] =
                    [c.b.sub(x, one), c.b.add(x, one)].map(|side| c.call(Sqrt, side));
                let root = c.b.mul(below, above);
                c.ratio(1.0, root)
            }
            Atanh => {
                let square = c.one_minus_square(x);
                c.ratio(1.0, square)
            }
            Exp => result,
            Expm1 => c.call(Exp, x),
            Exp2 => c.scaled(LN_2, result),
            Exp10 => c.scaled(LN_10, result),
            Log => c.ratio(1.0, x),
            Log2 => c.ratio(1.0 / LN_2, x),
            Log10 => c.ratio(1.0 / LN_10, x),
            Log1p => {
                let sum = c.b.add(x, one);
                c.ratio(1.0, sum)
            }
            Sqrt => c.ratio(0.5, result),
            Cbrt => {
                let square = c.b.mul(result, result);
                c.ratio(1.0 / 3.0, square)
            }
            Erf | Erfc => {
                let negated = c.b.unary(UnaryOp::Neg, x);
                let exponent = c.b.mul(negated, x);
                let bell = c.call(Exp, exponent);
                c.scaled(
                    if function == Erf {
                        FRAC_2_SQRT_PI
                    } else {
                        -FRAC_2_SQRT_PI
                    },
                    bell,
                )
            }
            Lgamma => digamma(c.b, x),
            Tgamma => {
                let psi = digamma(c.b, x);
                c.b.mul(result, psi)
            }
            Pow if position == 0 => {
                let lowered = c.b.sub(y, one);
                let power = match c.b.as_literal(lowered).map(Literal::as_real) {
                    Some(0.0) => one,
                    Some(1.0) => x,
                    _ => c.b.math(Pow, vec![x, lowered]),
                };
                let product = c.b.mul(y, power);
                self.guarded(c.b, y, product)
            }
            Pow => {
                let logarithm = c.call(Log, x);
                let product = c.b.mul(result, logarithm);
                self.guarded(c.b, result, product)
            }
            Atan2 => {
                let side = if position == 0 {
                    y
                } else {
                    c.b.unary(UnaryOp::Neg, x)
                };
                let length = c.b.math(Hypot, vec![x, y]);
                let cosine = c.b.binary(BinaryOp::Div, side, length);
                c.b.binary(BinaryOp::Div, cosine, length)
            }
            // At the origin its slope is 0, as that of `abs` is.
            Hypot => {
                let cosine =
                    c.b.binary(BinaryOp::Div, operation.operands[position], result);
                self.guarded(c.b, result, cosine)
            }
            Fmod | Remainder => {
                let removed = c.b.sub(result, x);
                let periods = c.b.binary(BinaryOp::Div, removed, y);
                c.call(Rint, periods)
            }
            Copysign => {
                let sign = c.b.math(Copysign, vec![one, y]);
                signed(c.b, sign, x)
            }
        };
        let product = b.mul(d, slope);
        self.guarded(b, d, product)
    }
}

/// `d` times the sign of `x`, which is 0 at 0.
fn signed(b: &mut Builder, d: Value, x: Value) -> Value {
    let nothing = zero(b, b.element(d));
    let (is_positive, is_negative) = (b.less(nothing, x), b.less(x, nothing));
    let negated = b.unary(UnaryOp::Neg, d);
    let otherwise = b.select(is_negative, negated, nothing);
    b.select(is_positive, d, otherwise)
}

/// Shorthands for arithmetic in one real type.
pub struct Formula<'b> {
    pub b: &'b mut Builder,
    pub scalar: Scalar,
}

impl Formula<'_> {
    pub fn number(&mut self, number: f64) -> Value {
        self.b.literal(Literal::real(self.scalar, number))
    }

    pub fn call(&mut self, function: Math, x: Value) -> Value {
        self.b.math(function, vec![x])
    }

    pub fn scaled(&mut self, factor: f64, x: Value) -> Value {
        let factor = self.number(factor);
        self.b.mul(factor, x)
    }

    pub fn ratio(&mut self, dividend: f64, x: Value) -> Value {
        let dividend = self.number(dividend);
        self.b.binary(BinaryOp::Div, dividend, x)
    }

    fn square_plus(&mut self, x: Value, addend: Value) -> Value {
        let square = self.b.mul(x, x);
        self.b.add(square, addend)
    }

    /// As a product, which is accurate near 1.
    fn one_minus_square(&mut self, x: Value) -> Value {
        let one = self.number(1.0);
        let (below, above) = (self.b.sub(one, x), self.b.add(one, x));
        self.b.mul(below, above)
    }
}

/// Replaces the results after the first `primal` by those of `fallback`, if any of them holds a NaN.
pub fn redo_if_nan(b: &mut Builder, fallback: FunctionId, results: &mut Vec<Value>, primal: usize) {
    let mut found = b.bool(false);
    for &slope in &results[primal..] {
        let is_nan = |b: &mut Builder, index: &[Value]| {
            let element = b.sel(slope, index);
            b.binary(BinaryOp::Ne, element, element)
        };
        let (axes, no) = (axes_of(b, slope), b.bool(false));
        let own = if axes.is_empty() {
            is_nan(b, &[])
        } else {
            over(b, &axes, Output::Fold(BinaryOp::Or, no), is_nan)
        };
        found = b.or(found, own);
    }
    let arguments = b.params().to_vec();
    let redo = |b: &mut Builder| {
        let again: Vec<_> = results
            .iter()
            .map(|&result| b.fresh(b.ty(result).clone()))
            .collect();
        b.push(
            Op::Call {
                function: fallback,
                arguments,
                effect: Effect::None,
            },
            again.clone(),
        );
        again[primal..].to_vec()
    };
    let slopes = b.choose(found, redo, |_| results[primal..].to_vec());
    results.splice(primal.., slopes);
}
