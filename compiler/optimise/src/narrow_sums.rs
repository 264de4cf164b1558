//! Sums `int`s as `int`s where the total is known to fit. The library adds them as `long`s, to notice an overflow.

use saccade_ir::*;

use crate::pass::Pass;

pub fn narrow<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    match &statement.op {
        Op::With(with) => narrow_fold(pass, statement, with),
        &Op::Pure(Expr::Convert(Scalar::I32, sum)) if is_private_sum(pass, sum) => {
            let total = low_half(pass, sum);
            pass.copier.bind(statement.results[0], total);
            true
        }
        _ => false,
    }
}

/// Whether it is a part of an unrolled sum of `long`s that no check needs.
fn is_private_sum(pass: &Pass, value: Value) -> bool {
    matches!(
        pass.values.definition(value),
        Some(Expr::Binary(BinaryOp::Add, ..))
    ) && pass.values.element(value) == Scalar::I64
        && pass.uses[value.index()] == 1
}

fn low_half(pass: &mut Pass, sum: Value) -> Value {
    let (mut pending, mut total) = (vec![sum], pass.builder().int(0));
    while let Some(term) = pending.pop() {
        match pass.values.definition(term) {
            Some(&Expr::Binary(_, a, b)) if is_private_sum(pass, term) => pending.extend([a, b]),
            _ => {
                let term = pass.copier.value(term);
                let low = pass.builder().convert(term, Scalar::I32);
                total = pass.builder().binary(BinaryOp::Add, total, low);
            }
        }
    }
    total
}

fn narrow_fold<'a>(pass: &mut Pass<'a>, statement: &'a Statement, with: &'a With) -> bool {
    let values = pass.values;
    let [Output::Fold(BinaryOp::Add, start)] = with.outputs[..] else {
        return false;
    };
    let is_widened = matches!(values.definition(with.body.results[0]), Some(&Expr::Convert(_, from)) if values.element(from).bytes() <= 4);
    if values.element(start) != Scalar::I64
        || !is_widened
        || !values[statement.results[0]].interval.within(Interval::INT)
    {
        return false;
    }
    let (axes, start) = (pass.copier.axes(&with.axes), pass.copier.value(start));
    let body = pass.over(&axes, |pass, index| {
        let element = pass.inline(&with.body, index)[0];
        vec![pass.builder().convert(element, Scalar::I32)]
    });
    let builder = pass.builder();
    let outputs = vec![Output::Fold(
        BinaryOp::Add,
        builder.convert(start, Scalar::I32),
    )];
    let total = builder.plain_with(axes, body, outputs)[0];
    let total = builder.convert(total, Scalar::I64);
    pass.copier.bind(statement.results[0], total);
    true
}
