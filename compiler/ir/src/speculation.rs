//! Computes both arms of a cheap branch on data, and selects.
//!
//! ```text
//! done[v] ? d[v] : d[v] + w[v]
//! ```
//!
//! The builder does so for arithmetic. Here loads count too if they are in range whichever way the branch goes. Vector lanes then
//! need no test of whether any of them takes it.

use crate::*;

const MOST_CYCLES: u64 = 28;

/// A condition on indices is mostly the same for all lanes, unless it picks every few, as on a checkerboard.
fn is_on_indices(condition: Value, values: &Values) -> bool {
    tests_an_index(condition, values, &|_| true)
        && !tests_an_index(condition, values, &|atom| has_short_period(atom, values))
}

fn tests_an_index(condition: Value, values: &Values, is_wanted: &dyn Fn(Value) -> bool) -> bool {
    let tests = |part: Value| tests_an_index(part, values, is_wanted);
    match values.definition(condition) {
        Some(&Expr::Unary(UnaryOp::NonNegative | UnaryOp::IsZero, form)) => {
            values.affine(form).atoms().any(is_wanted)
        }
        Some(&Expr::Unary(UnaryOp::Not, a)) => tests(a),
        Some(&Expr::Binary(BinaryOp::And | BinaryOp::Or, a, b)) => tests(a) || tests(b),
        _ => false,
    }
}

fn has_short_period(atom: Value, values: &Values) -> bool {
    matches!(values.definition(atom), Some(&Expr::Binary(BinaryOp::Mod | BinaryOp::Rem, _, period)) if matches!(values.as_integer(period), Some(1..=cost::FEW)))
}

/// Gives false, having built nothing, unless the statement is such a branch.
pub fn speculate<'a>(rewriter: &mut impl Rewriter<'a>, statement: &'a Statement) -> bool {
    let (
        Op::If {
            condition,
            then,
            otherwise,
        },
        values,
    ) = (&statement.op, &rewriter.copier().source.values)
    else {
        return false;
    };
    let is_scalar = |&result: &Value| {
        !values.ty(result).is_counted() && values.element(result) != Scalar::Index
    };
    if is_on_indices(*condition, values)
        || !statement.results.iter().all(is_scalar)
        || then.cycles(values) + otherwise.cycles(values) > MOST_CYCLES
    {
        return false;
    }
    let mut is_safe = true;
    for branch in [then, otherwise] {
        let inside = branch.defined();
        branch.walk(&mut |inner| {
            is_safe = is_safe
                && match &inner.op {
                    Op::Pure(Expr::Sel(array, at)) => {
                        !at.iter().chain([array]).any(|value| inside.contains(value))
                            && is_in_range(rewriter.copier(), *array, at)
                    }
                    Op::Pure(Expr::Binary(BinaryOp::Div | BinaryOp::Rem, a, _)) => {
                        values.element(*a).is_real()
                    }
                    Op::Pure(_) | Op::If { .. } => inner.results.iter().all(is_scalar),
                    _ => false,
                };
        });
    }
    if is_safe {
        let (condition, [chosen, others]) = (
            rewriter.copier().value(*condition),
            [then, otherwise].map(|branch| rewriter.contents(branch)),
        );
        for ((&result, a), b) in statement.results.iter().zip(chosen).zip(others) {
            let selected = rewriter.builder().select(condition, a, b);
            rewriter.copier().bind(result, selected);
        }
    }
    is_safe
}

fn is_in_range(copier: &mut Copier, array: Value, subscripts: &[Value]) -> bool {
    let (index, extents) = (
        copier.values(subscripts),
        copier.values(copier.source.values.extents(array)),
    );
    let builder = &mut copier.builder;
    index.into_iter().zip(extents).all(|(at, extent)| {
        builder.proves(&builder.affine(at))
            && builder.proves(&(builder.affine(extent) - builder.affine(at) - 1))
    })
}
