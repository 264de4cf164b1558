//! Sums `int`s as `int`s where the total is known to fit. The library adds them as `long`s, to notice an overflow.

use saccade_ir::*;

use crate::pass::Pass;

pub fn narrow<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::With(with) = &statement.op else {
        return false;
    };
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
