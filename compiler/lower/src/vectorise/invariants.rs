//! Moves what does not depend on a sweep's index to the start of its fast body, where it is done once for all the vectors.
//!
//! The builder leaves selections there, since they are safe only once the interior is entered. The C compiler would load them
//! again in each step, as it cannot tell that the stores leave them alone. No iteration writes what a later one reads.

use rustc_hash::FxHashSet;
use saccade_ir::{BinaryOp, Expr, Op, Region, Values};

pub fn move_to_start(fast: &mut Region, values: &Values) {
    let mut varying = FxHashSet::from_iter([fast.params[0]]);
    let mut is_checked = false;
    let (invariant, others): (Vec<_>, Vec<_>) = std::mem::take(&mut fast.statements)
        .into_iter()
        .partition(|statement| {
            let mut moves = match statement.op {
                Op::Pure(Expr::Sel(..)) => !is_checked,
                Op::Pure(Expr::Binary(BinaryOp::Div | BinaryOp::Rem, a, _)) => {
                    !is_checked || values.element(a).is_real()
                }
                Op::Pure(_) => true,
                _ => false,
            };
            statement
                .op
                .for_each_operand(|operand| moves &= !varying.contains(&operand));
            moves &= statement.results.iter().all(|&result| {
                !values
                    .extents(result)
                    .iter()
                    .any(|extent| varying.contains(extent))
            });
            is_checked |= statement.may_fail();
            if !moves {
                varying.extend(&statement.results);
            }
            moves
        });
    fast.statements = [invariant, others].concat();
}
