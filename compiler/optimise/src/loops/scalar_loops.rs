//! Inner loops that compute only scalars, which the loop around can run in its lanes.

use rustc_hash::FxHashSet;
use saccade_analysis::Dependents;
use saccade_ir::*;

/// Whether it holds a loop or a call, and only computes scalars.
pub fn is_scalar_loop(statement: &Statement, values: &Values) -> bool {
    let (mut has_loop, mut is_plain) = (false, true);
    statement.walk(&mut |own| {
        let is_loop = own.op.is_loop() || matches!(own.op, Op::Call { .. });
        has_loop |= is_loop;
        is_plain &= !own
            .results
            .iter()
            .any(|&result| values.ty(result).is_counted())
            && (is_loop || matches!(own.op, Op::Pure(_) | Op::If { .. } | Op::Check(_)));
    });
    has_loop && is_plain
}

/// Whether it is a recurrence on scalars that loads nothing of its own line. Lanes across the lines then keep all in registers.
pub fn fits_registers(statement: &Statement, of_line: &FxHashSet<Value>, values: &Values) -> bool {
    let (Op::For { body, .. } | Op::While { body, .. }) = &statement.op else {
        return false;
    };
    let own = body.defined();
    let sources = of_line.iter().copied().filter(|value| !own.contains(value));
    let varying = Dependents::of(
        body,
        sources.chain(statement.op.carried().iter().copied()),
        &|_| false,
        values,
    );
    is_scalar_loop(statement, values)
        && !body
            .any(&|read| matches!(read.op, Op::Pure(Expr::Sel(..))) && varying.has_statement(read))
}
