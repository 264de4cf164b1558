//! Computes a value of a loop at another index than its own, and so ahead of its checks.

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::{BinaryOp, Expr, Value, Values};

use crate::pass::Pass;

/// Whether the expression gives a scalar, and is safe on any operands once its selections are guarded.
pub fn is_safe(expr: &Expr, result: Value, values: &Values) -> bool {
    let may_fault = matches!(*expr, Expr::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::Mod, _, by)
        if !values.element(by).is_real() && values.as_integer(by).is_none_or(|by| by <= 0));
    !may_fault && !values.ty(result).is_counted()
}

/// The value `old` if the old index were the new one. Of what lies `inside`, it needs only that index and safe expressions.
/// An element that is out of range counts as zero.
pub fn at_index(
    pass: &mut Pass,
    old: Value,
    inside: &FxHashSet<Value>,
    old_index: Value,
    index: Value,
) -> Value {
    recompute(
        pass,
        old,
        inside,
        &mut FxHashMap::from_iter([(old_index, index)]),
    )
}

fn recompute(
    pass: &mut Pass,
    old: Value,
    inside: &FxHashSet<Value>,
    known: &mut FxHashMap<Value, Value>,
) -> Value {
    if let Some(&new) = known.get(&old) {
        return new;
    }
    let Some(expr) = pass
        .values
        .definition(old)
        .filter(|_| inside.contains(&old))
    else {
        return pass.copier.value(old);
    };
    expr.for_each_operand(|operand| {
        let new = recompute(pass, operand, inside, known);
        pass.copier.bind(operand, new);
    });
    let new = match expr {
        Expr::Sel(array, subscripts) => {
            let (array, index) = (pass.copier.value(*array), pass.copier.values(subscripts));
            pass.read_if_within(array, &index)
        }
        _ => pass.copier.expr(expr, old),
    };
    known.insert(old, new);
    new
}
