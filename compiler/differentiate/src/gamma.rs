//! The digamma function, which is the slope of `lgamma` and which C lacks. It is plain arithmetic, so it has slopes itself.

use std::f64::consts::PI;

use saccade_ir::*;

use crate::slopes::Formula;

/// The argument is raised by this much, after which the series is accurate to the last place.
const SHIFT: u32 = 10;
/// B(2k) / 2k for the Bernoulli numbers B, from k = 1.
const SERIES: [f64; 7] = [
    1.0 / 12.0,
    -1.0 / 120.0,
    1.0 / 252.0,
    -1.0 / 240.0,
    1.0 / 132.0,
    -691.0 / 32760.0,
    1.0 / 12.0,
];

pub fn digamma(b: &mut Builder, argument: Value) -> Value {
    let scalar = b.element(argument);
    let x = b.convert(argument, Scalar::F64);
    let mut c = Formula {
        b,
        scalar: Scalar::F64,
    };
    let (zero, one) = (c.number(0.0), c.number(1.0));

    // psi(x) = psi(1 - x) - pi / tan(pi x)
    let is_reflected = c.b.less(x, zero);
    let mirrored = c.b.sub(one, x);
    let mut z = c.b.select(is_reflected, mirrored, x);
    let whole = c.call(Math::Rint, x);
    let fraction = c.b.sub(x, whole);
    let angle = c.scaled(PI, fraction);
    let tangent = c.call(Math::Tan, angle);
    let pole = c.ratio(PI, tangent);
    let mut removed = c.b.select(is_reflected, pole, zero);

    // psi(z) = psi(z + 1) - 1 / z
    for _ in 0..SHIFT {
        let term = c.ratio(1.0, z);
        removed = c.b.add(removed, term);
        z = c.b.add(z, one);
    }

    // psi(z) = log(z) - 1 / 2z - the sum of SERIES[k] / z^(2k + 2)
    let reciprocal = c.ratio(1.0, z);
    let square = c.b.mul(reciprocal, reciprocal);
    let series = SERIES.iter().rev().fold(zero, |tail, &coefficient| {
        let coefficient = c.number(coefficient);
        let sum = c.b.add(tail, coefficient);
        c.b.mul(sum, square)
    });
    let terms = [c.scaled(0.5, reciprocal), series, removed];
    let logarithm = c.call(Math::Log, z);
    let psi = terms
        .into_iter()
        .fold(logarithm, |psi, term| b.sub(psi, term));
    b.convert(psi, scalar)
}
