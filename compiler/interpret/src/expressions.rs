//! The operations that depend on their operands alone.

use saccade_ir::{Expr, Literal, Math, Scalar, Value};

use crate::datum::{Datum, Frame};
use crate::heap::{Array, Heap};

pub fn evaluate(frame: &Frame, heap: &mut Heap, expr: &Expr, result: Value) -> Datum {
    let scalar = |value: &Value| frame.get(*value).scalar();
    let shaped = |elements: Vec<Literal>| Datum::of_shape(frame.shape(result), elements);
    match expr {
        Expr::Literal(literal) => Datum::Scalar(*literal),
        Expr::Affine(form) => {
            let terms = form
                .terms
                .iter()
                .map(|&(atom, factor)| frame.get(atom).integer().wrapping_mul(factor));
            Datum::of_integer(Scalar::Index, terms.fold(form.constant, i64::wrapping_add))
        }
        Expr::Unary(op, a) => Datum::Scalar(scalar(a).unary(*op)),
        Expr::Binary(op, a, b) => Datum::Scalar(
            scalar(a)
                .binary(*op, scalar(b))
                .expect("no check stopped a division by zero"),
        ),
        Expr::Math(function, operands) => {
            let reals: Vec<_> = operands
                .iter()
                .map(|operand| scalar(operand).as_real())
                .collect();
            Datum::Scalar(Literal::real(
                frame.values.element(result),
                math(*function, &reals),
            ))
        }
        Expr::MulAdd(a, b, c) => Datum::Scalar(scalar(a).mul_add(scalar(b), scalar(c))),
        Expr::Unset => Datum::Array(frame.unset(result)),
        Expr::Resize(array, first, kept) => {
            let row: i64 = frame.shape(result)[1..].iter().product();
            let [first, kept] =
                [first, kept].map(|rows| (frame.get(*rows).integer() * row) as usize);
            let mut elements = frame.unset(result).elements();
            if kept > 0 {
                elements[..kept]
                    .copy_from_slice(&frame.get(*array).array().elements()[first..][..kept]);
            }
            heap.release(frame.get(*array));
            Datum::Array(heap.own(Array::uncounted(frame.shape(result), elements)))
        }
        Expr::Convert(to, a) => Datum::Scalar(scalar(a).convert(*to)),
        Expr::Select(condition, a, b) => {
            Datum::Scalar(scalar(if scalar(condition).is_true() { a } else { b }))
        }
        Expr::Text(bytes) => Datum::Text(String::from_utf8_lossy(bytes).into()),
        Expr::Constant(elements) => shaped(elements.to_vec()),
        Expr::Pack(elements) => shaped(elements.iter().map(scalar).collect()),
        Expr::Sel(array, index) | Expr::Slice(array, index) => {
            frame.get(*array).array().get(&frame.integers(index))
        }
        Expr::Reshape(array) => {
            let is_buffer = frame.values.ty(*array).is_buffer();
            Datum::Array(
                frame
                    .get(*array)
                    .array()
                    .reshaped(frame.shape(result), is_buffer),
            )
        }
        Expr::Update(array, index, new) => {
            let updated = heap.unique(frame.get(*array));
            updated.set(&frame.integers(index), frame.get(*new));
            Datum::Array(updated)
        }
        Expr::Undefined => Datum::Undefined,
    }
}

fn math(function: Math, operands: &[f64]) -> f64 {
    let (x, y) = (operands[0], operands[operands.len() - 1]);
    match function {
        Math::Sin => x.sin(),
        Math::Cos => x.cos(),
        Math::Tan => x.tan(),
        Math::Asin => x.asin(),
        Math::Acos => x.acos(),
        Math::Atan => x.atan(),
        Math::Sinh => x.sinh(),
        Math::Cosh => x.cosh(),
        Math::Tanh => x.tanh(),
        Math::Asinh => libm::asinh(x),
        Math::Acosh => libm::acosh(x),
        Math::Atanh => libm::atanh(x),
        Math::Exp => x.exp(),
        Math::Expm1 => x.exp_m1(),
        Math::Exp2 => x.exp2(),
        Math::Log => x.ln(),
        Math::Log2 => x.log2(),
        Math::Log10 => x.log10(),
        Math::Log1p => x.ln_1p(),
        Math::Sqrt => x.sqrt(),
        Math::Cbrt => x.cbrt(),
        Math::Floor => x.floor(),
        Math::Ceil => x.ceil(),
        Math::Rint => x.round_ties_even(),
        Math::Round => x.round(),
        Math::Trunc => x.trunc(),
        Math::Fabs => x.abs(),
        Math::Erf => libm::erf(x),
        Math::Erfc => libm::erfc(x),
        Math::Tgamma => libm::tgamma(x),
        Math::Lgamma => libm::lgamma(x),
        Math::Pow => x.powf(y),
        Math::Atan2 => x.atan2(y),
        Math::Fmod => x % y,
        Math::Hypot => x.hypot(y),
        Math::Copysign => x.copysign(y),
        Math::Exp10 => libm::exp10(x),
        Math::Remainder => libm::remainder(x, y),
        Math::Logb => logb(x),
        Math::Scalb => libm::scalbn(x, y as i32),
        Math::Fma => x.mul_add(operands[1], operands[2]),
    }
}

fn logb(x: f64) -> f64 {
    if x.is_finite() && x != 0.0 {
        libm::ilogb(x).into()
    } else {
        x.abs().log2()
    }
}
