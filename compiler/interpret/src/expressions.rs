//! The operations that depend on their operands alone.

use std::rc::Rc;

use saccade_ir::{Expr, Literal, Scalar, Value};

use crate::datum::{Datum, Frame};

pub fn evaluate(frame: &Frame, expr: &Expr, result: Value) -> Datum {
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
        Expr::Math(name, operands) => {
            let reals: Vec<_> = operands
                .iter()
                .map(|operand| scalar(operand).as_real())
                .collect();
            Datum::Scalar(Literal::real(
                frame.values.element(result),
                math(name, &reals),
            ))
        }
        Expr::MulAdd(a, b, c) => Datum::Scalar(scalar(a).mul_add(scalar(b), scalar(c))),
        Expr::Unset => shaped(unset(frame, result)),
        Expr::Resize(array, first, kept) => {
            let row: i64 = frame.shape(result)[1..].iter().product();
            let [first, kept] =
                [first, kept].map(|rows| (frame.get(*rows).integer() * row) as usize);
            let mut elements = unset(frame, result);
            if kept > 0 {
                elements[..kept]
                    .copy_from_slice(&frame.get(*array).array().elements[first..][..kept]);
            }
            shaped(elements)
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
        Expr::Reshape(array) => shaped(frame.get(*array).array().elements.clone()),
        Expr::Update(array, index, new) => {
            let mut copy = frame.get(*array).array().clone();
            copy.set(&frame.integers(index), frame.get(*new));
            Datum::Array(Rc::new(copy))
        }
        Expr::Undefined => Datum::Undefined,
    }
}

/// An element that is read before it is written then shows in the result.
fn unset(frame: &Frame, array: Value) -> Vec<Literal> {
    vec![
        Literal::integer(frame.values.element(array), 77);
        frame.shape(array).iter().product::<i64>() as usize
    ]
}

/// The C functions that [`math`] has.
pub const KNOWN_FUNCTIONS: &[&str] = &[
    "sin", "cos", "exp", "log", "log2", "log10", "sqrt", "fabs", "floor", "ceil", "trunc", "round",
    "rint", "pow",
];

fn math(name: &str, operands: &[f64]) -> f64 {
    match (name, operands) {
        ("sin", [x]) => x.sin(),
        ("cos", [x]) => x.cos(),
        ("exp", [x]) => x.exp(),
        ("log", [x]) => x.ln(),
        ("log2", [x]) => x.log2(),
        ("log10", [x]) => x.log10(),
        ("sqrt", [x]) => x.sqrt(),
        ("fabs", [x]) => x.abs(),
        ("floor", [x]) => x.floor(),
        ("ceil", [x]) => x.ceil(),
        ("trunc", [x]) => x.trunc(),
        ("round", [x]) => x.round(),
        ("rint", [x]) => x.round_ties_even(),
        ("pow", [x, y]) => x.powf(*y),
        _ => panic!("the interpreter does not know the function {name}"),
    }
}
