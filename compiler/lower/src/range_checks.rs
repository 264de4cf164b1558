//! Tests both ends of a range by one comparison.
//!
//!     0 <= i && i < n   ==>   (unsigned) i < (unsigned) n
//!
//! Legal when `n` is not negative: a negative `i` is then the greater. Pays in scalar loops whose subscripts come from data.

use itertools::Itertools;
use saccade_ir::*;

const MOST_CONJUNCTS: usize = 8;

/// Builds the check, whose operands are new values.
pub fn check(builder: &mut Builder, check: Check) {
    if builder.decide(check.condition).is_some() || !builder.is_in_loop() {
        return builder.check(check.condition, check.message, check.values);
    }
    let condition = joined(builder, check.condition);
    builder.check(condition, check.message, check.values);
    builder.assume(check.condition, true);
}

fn joined(builder: &mut Builder, whole: Value) -> Value {
    let (mut pending, mut parts) = (vec![whole], Vec::new());
    while let Some(part) = pending.pop() {
        match builder.definition(part) {
            _ if parts.len() + pending.len() > MOST_CONJUNCTS => return whole,
            Some(&Expr::Binary(BinaryOp::And, a, b)) => pending.extend([a, b]),
            _ => parts.push(part),
        }
    }
    let mut tests = Vec::new();
    while let Some(part) = parts.pop() {
        let partner = parts
            .iter()
            .enumerate()
            .find_map(|(at, &other)| Some((at, as_range(builder, part, other)?)));
        let Some((at, ends)) = partner else {
            tests.push(part);
            continue;
        };
        parts.remove(at);
        let [offset, length] = ends.map(|form| {
            let index = builder.from_affine(form);
            builder.convert(index, Scalar::U64)
        });
        tests.push(builder.less(offset, length));
    }
    builder.all(tests)
}

/// The offset and the length, if the two conditions say that an offset lies within a length.
fn as_range(builder: &Builder, a: Value, b: Value) -> Option<[Affine; 2]> {
    let form = |condition: Value| match builder.definition(condition) {
        Some(&Expr::Unary(UnaryOp::NonNegative, form)) => Some(builder.affine(form)),
        _ => None,
    };
    let (a, b) = (form(a)?, form(b)?);
    let length = a.clone() + b.clone() + 1;
    let is_range = length.terms.len() <= 1
        && length.terms.len() < a.terms.len().max(b.terms.len())
        && builder.proves(&length);
    let offset = [a, b]
        .into_iter()
        .sorted_by_key(|form| (form.terms.len(), form.constant != 0))
        .next()?;
    is_range.then_some([offset, length])
}
