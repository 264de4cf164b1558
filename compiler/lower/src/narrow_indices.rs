//! Keeps the subscripts that come from data in `int`s within vector lanes, where twice as many fit as of indices.
//!
//!     table[min(toi(x[i]), n - 1)]
//!
//! The prover wants such a subscript as an index. Its checks and its value are computed again from the `int`s, and the
//! indices are left to die.

use crate::vectorise::SHORTEST_PERIOD;
use saccade_ir::*;

/// How many operations are looked through for data.
const DEEPEST: u32 = 6;

/// Whether an index is computed from an `int`, or a product of two values, that is defined at this depth or further in.
fn is_from_data(builder: &Builder, index: Value, depth: usize, level: u32) -> bool {
    let mut found = false;
    match builder.definition(index) {
        _ if builder.depth_of(index) < depth || level == DEEPEST => {}
        Some(&Expr::Convert(_, int)) => found = builder.element(int) == Scalar::I32,
        // Wide lanes multiply slowly.
        Some(&Expr::Binary(BinaryOp::Mul, a, b))
            if level > 0 && builder.depth_of(a).min(builder.depth_of(b)) >= depth =>
        {
            found = true
        }
        Some(expr) if builder.element(index) == Scalar::Index => expr.for_each_operand(|operand| {
            found = found || is_from_data(builder, operand, depth, level + 1)
        }),
        _ => {}
    }
    found
}

fn as_int(builder: &mut Builder, index: Value, depth: usize) -> Option<Value> {
    if is_from_data(builder, index, depth, 0) {
        builder.index_as_int(index, depth)
    } else {
        None
    }
}

/// The same subscript, as one conversion of an `int` if it comes from data.
pub fn subscript(builder: &mut Builder, index: Value, depth: usize) -> Value {
    as_int(builder, index, depth).map_or(index, |int| builder.opaque_index(int))
}

/// The same value, if it is an index or the `int` of one.
pub fn stored(builder: &mut Builder, value: Value, depth: usize) -> Value {
    match builder.definition(value) {
        Some(&Expr::Convert(Scalar::I32, index)) if builder.element(index) == Scalar::Index => {
            let int = match builder.definition(index) {
                Some(&Expr::Binary(BinaryOp::Mod | BinaryOp::Div, _, by))
                    if builder
                        .as_integer(by)
                        .is_some_and(|by| by < SHORTEST_PERIOD) =>
                {
                    builder.index_as_int(index, depth)
                }
                _ => as_int(builder, index, depth),
            };
            int.unwrap_or(value)
        }
        _ => value,
    }
}

/// The same condition, with each bound on an index from data as a comparison of `int`s.
pub fn condition(builder: &mut Builder, whole: Value, depth: usize) -> Value {
    match builder.definition(whole) {
        Some(&Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b))
            if builder.depth_of(whole) >= depth =>
        {
            let [a, b] = [a, b].map(|part| condition(builder, part, depth));
            builder.binary(op, a, b)
        }
        Some(&Expr::Unary(UnaryOp::NonNegative, form)) => {
            bound(builder, builder.affine(form), depth).unwrap_or(whole)
        }
        _ => whole,
    }
}

/// That the form is not negative, as a comparison of `int`s, if it bounds an index from data.
pub fn bound(builder: &mut Builder, form: Affine, depth: usize) -> Option<Value> {
    let &(atom, sign @ (1 | -1)) = form.terms.last()? else {
        return None;
    };
    let rest = form.without(atom);
    if rest.atoms().any(|other| builder.depth_of(other) >= depth) {
        return None;
    }
    let int = as_int(builder, atom, depth)?;
    // Beyond the range of `int`, the bound holds for all values or for none.
    let limit = builder.from_affine(rest * -sign);
    let [least, greatest] = [Interval::INT.min, Interval::INT.max].map(|end| builder.index(end));
    let (low, high) = if sign > 0 {
        (limit, greatest)
    } else {
        (least, limit)
    };
    let is_possible = builder.binary(BinaryOp::Le, low, high);
    let clamped = builder.min(limit, greatest);
    let clamped = builder.max(clamped, least);
    let clamped = builder.convert(clamped, Scalar::I32);
    let (low, high) = if sign > 0 {
        (clamped, int)
    } else {
        (int, clamped)
    };
    let holds = builder.narrow_comparison(BinaryOp::Le, low, high);
    Some(builder.and(is_possible, holds))
}
