//! Finds the loops whose number of turns is known as they start.
//!
//!     for (i = a; i < b; i++) ..        for (i = a; i >= b; i -= 2) ..
//!
//! Their counter becomes an index, so the prover knows its range. Legal when the counter cannot wrap.

use saccade_ir::*;

use crate::pass::{Pass, definition_in};

struct Counter {
    /// Its place among the carried values.
    position: usize,
    step: i64,
    bound: Value,
    /// `Lt` or `Le`, with the counter on the left if it rises.
    test: BinaryOp,
}

fn find_counter(body: &Region, values: &Values) -> Option<Counter> {
    let &Expr::Binary(test @ (BinaryOp::Lt | BinaryOp::Le), left, right) = values.definition(body.results[0])? else {
        return None;
    };
    let counter = [(left, right, 1), (right, left, -1)].into_iter().find_map(|(next, bound, direction)| {
        let position = body.results.iter().position(|&result| result == next)?;
        let &Expr::Binary(BinaryOp::Add, now, step) = values.definition(next)? else { return None };
        let step = values.as_integer(step).filter(|step| step.signum() == direction)?;
        (now == body.params[position] && values.element(now) == Scalar::I32).then_some(Counter {
            position,
            step,
            bound,
            test,
        })
    });
    counter.filter(|counter| !body.defined().contains(&counter.bound))
}

pub fn count<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::While { inits, body } = &statement.op else { return false };
    let Some(Counter { position, step, bound, test }) = find_counter(body, pass.values) else { return false };
    let (mut inits, bound) = (pass.copier.values(inits), pass.copier.value(bound));
    let builder = pass.builder();
    let (first, bound) = (builder.to_index(inits[position]), builder.to_index(bound));
    let inclusive = i64::from(test == BinaryOp::Le);
    let distance = (builder.affine(bound) - builder.affine(first)) * step.signum() + inclusive;
    let runs = builder.non_negative(distance.clone() - 1);
    if !implies(builder, inits[0], runs) || !implies(builder, runs, inits[0]) {
        return false;
    }
    let room = if step > 0 { Interval::INT.max } else { -Interval::INT.min };
    let stays_in_range =
        builder.proves(&(builder.affine(bound) * -step.signum() + (room + 1 - inclusive - step.abs())));
    // With a step of one, a counter that wraps passes the test for ever, and only an effect could show that.
    if !stays_in_range && (step.abs() != 1 || body.effect() != Effect::None) {
        return false;
    }

    let (raised, size) = (builder.from_affine(distance.clone() + (step.abs() - 1)), builder.index(step.abs()));
    let turns = builder.binary(BinaryOp::Div, raised, size);
    let axis = if step == 1 { Axis { lower: first, upper: builder.add(first, turns) } } else { builder.axis_to(turns) };
    let counter_at = |builder: &mut Builder, index: Value| {
        let turn = builder.affine(index) - builder.affine(axis.lower);
        let counter = builder.from_affine(builder.affine(first).plus_scaled(&turn, step));
        builder.convert(counter, Scalar::I32)
    };
    let length = builder.length(axis);
    let end = builder.add(axis.lower, length);
    let last = counter_at(builder, end);

    let index = builder.open_loop(&[axis])[0];
    builder.assume_non_negative(
        (distance - 1).plus_scaled(&(builder.affine(index) - builder.affine(axis.lower)), -step.abs()),
    );
    let (counter, yes, no) = (counter_at(builder, index), builder.bool(true), builder.bool(false));
    let rest = |values: &[Value]| [&values[1..position], &values[position + 1..]].concat();
    pass.copier.bind_all(&[body.params[0], body.params[position]], &[yes, counter]);
    pass.copier.params(&rest(&body.params));
    let results = pass.contents(body);
    let body = pass.builder().close(rest(&results));
    inits = rest(&inits);
    let results = pass.builder().push_loop(Op::For { axis, inits, body });
    pass.copier.bind_all(&rest(&statement.results), &results);
    pass.copier.bind_all(&[statement.results[0], statement.results[position]], &[no, last]);
    pass.remarks.add(statement.site, "a counted loop");
    true
}

fn implies(builder: &mut Builder, premise: Value, conclusion: Value) -> bool {
    if builder.decide(premise) == Some(false) {
        return true;
    }
    builder.open_branch(premise, true);
    let conclusion = match builder.definition(conclusion) {
        Some(&Expr::Binary(op, a, b)) => builder.binary(op, a, b),
        _ => conclusion,
    };
    let follows = builder.decide(conclusion) == Some(true);
    builder.close(Vec::new());
    follows
}

/// Counts the iterations of a loop first, if only scalars that do not depend on its arrays decide when it ends.
///
///     while (time < end) { u = step(u); time += dt; }   ==>   n = 0; while (time < end) { time += dt; n++; } for (n times) u = step(u);
///
/// A loop that would never end then hides an error in its arrays, so this needs a body that cannot fail.
pub fn count_ahead<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let (Op::While { inits, body }, values) = (&statement.op, pass.values) else { return false };
    if !body.has_loop() || body.may_fail() || body.effect() != Effect::None || !inits.iter().any(|&init| values.ty(init).is_counted()) {
        return false;
    }
    let (mut clock, mut deciding, mut pending) = (vec![0], Vec::new(), vec![body.results[0]]);
    while let Some(value) = pending.pop() {
        if let Some(position) = body.params.iter().position(|&param| param == value).filter(|position| !clock.contains(position)) {
            clock.push(position);
            pending.push(body.results[position]);
        }
        let Some(maker) = definition_in(body, value).filter(|_| !deciding.contains(&value)) else { continue };
        if !matches!(maker.op, Op::Pure(_)) || values.ty(value).is_counted() {
            return false;
        }
        deciding.push(value);
        maker.for_each_use(&mut |operand| pending.push(operand));
    }
    if clock.iter().any(|&position| values.ty(inits[position]).is_counted()) {
        return false;
    }
    let pick = |all: &[Value]| clock.iter().map(|&position| all[position]).collect::<Vec<_>>();
    let mut starts = pass.copier.values(&pick(inits));
    starts.push(pass.builder().index(0));
    pass.builder().open_while();
    pass.copier.params(&pick(&body.params));
    let count = pass.builder().param(Type::INDEX);
    pass.statements(body.statements.iter().filter(|own| own.results.iter().any(|result| deciding.contains(result))));
    let mut next = pass.copier.values(&pick(&body.results));
    let builder = pass.builder();
    next.push(builder.plus(count, 1));
    let counting = builder.close(next);
    let count = builder.push_loop(Op::While { inits: starts, body: counting })[clock.len()];

    let (axis, yes, no) = (builder.axis_to(count), builder.bool(true), builder.bool(false));
    let starts = pass.copier.values(&inits[1..]);
    pass.builder().open_loop(&[axis]);
    pass.copier.bind(body.params[0], yes);
    pass.copier.params(&body.params[1..]);
    let next = pass.contents(body).split_off(1);
    let counted = pass.builder().close(next);
    let results = pass.builder().push_loop(Op::For { axis, inits: starts, body: counted });
    pass.copier.bind_all(&statement.results, &[vec![no], results].concat());
    pass.remarks.add(statement.site, "its iterations are counted before it starts");
    true
}
