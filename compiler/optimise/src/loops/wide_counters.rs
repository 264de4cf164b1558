//! Gives a loop with a `long` or unsigned counter an `int` one, so that it can be counted.
//!
//!     for (i = 0l; i < n; i++) ..   ==>   if (n fits) { for (k = 0; k < toi(n); k++) { i = tol(k); .. } } else { the same loop }
//!
//! Legal when the counter rises by a constant, and it starts and ends between 0 and the largest `int`, less that step: both
//! counters then have the same values. Pays as the loop may then have threads and lanes.

use saccade_ir::*;

use crate::pass::Pass;

const LARGEST_STEP: i128 = 1 << 16;

struct Counter {
    /// Among the carried values.
    position: usize,
    step: i32,
    /// `Lt` or `Le`.
    op: BinaryOp,
    bound: Value,
}

fn find(body: &Region, values: &Values) -> Option<Counter> {
    let &Expr::Binary(op @ (BinaryOp::Lt | BinaryOp::Le), next, bound) =
        values.definition(body.results[0])?
    else {
        return None;
    };
    let position = body.results.iter().position(|&result| result == next)?;
    let &Expr::Binary(BinaryOp::Add, now, step) = values.definition(next)? else {
        return None;
    };
    let is_wide = matches!(values.element(now), Scalar::I64 | Scalar::U32 | Scalar::U64);
    let step = values.as_literal(step).filter(|_| is_wide)?.as_integer();
    let fits = now == body.params[position]
        && (1..=LARGEST_STEP).contains(&step)
        && body.size() <= cost::MEDIUM_BODY
        && body.effect() == Effect::None
        && !body.defined().contains(&bound);
    fits.then_some(Counter {
        position,
        step: step as i32,
        op,
        bound,
    })
}

pub fn has_one(statement: &Statement, values: &Values) -> bool {
    matches!(&statement.op, Op::While { body, .. } if find(body, values).is_some())
}

pub fn narrow<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::While { inits, body } = &statement.op else {
        return false;
    };
    let Some(counter) = find(body, pass.values) else {
        return false;
    };
    let (inits, bound) = (pass.copier.values(inits), pass.copier.value(counter.bound));
    let (builder, first) = (pass.builder(), inits[counter.position]);
    if builder.binary(counter.op, first, bound) != inits[0] {
        return false;
    }
    let wide = builder.element(bound);
    let [least, most] = [0, i32::MAX - counter.step].map(|end| {
        let end = builder.int(end);
        builder.convert(end, wide)
    });
    let fits = [[least, first], [first, most], [least, bound], [bound, most]]
        .map(|[low, high]| builder.binary(BinaryOp::Le, low, high));
    let fits = builder.all(fits);
    let results = pass.choose(fits, |pass, fits| {
        if fits {
            return with_int_counter(pass, body, &counter, inits.clone());
        }
        pass.without_rules(|pass| pass.copy(statement));
        pass.copier.values(&statement.results)
    });
    pass.bind_with_types(statement, &results);
    pass.remarks.add(
        statement.site,
        "counts in an `int` if that holds its bounds",
    );
    true
}

fn with_int_counter<'a>(
    pass: &mut Pass<'a>,
    body: &'a Region,
    counter: &Counter,
    mut inits: Vec<Value>,
) -> Vec<Value> {
    let (position, bound) = (counter.position, pass.copier.value(counter.bound));
    let builder = pass.builder();
    let wide = builder.element(bound);
    let [first, bound] = [inits[position], bound].map(|end| builder.convert(end, Scalar::I32));
    for end in [first, bound] {
        let end = builder.to_index(end);
        builder.assume_non_negative(builder.affine(end));
        builder.assume_non_negative(-builder.affine(end) + i64::from(i32::MAX - counter.step));
    }
    (inits[0], inits[position]) = (builder.binary(counter.op, first, bound), first);
    builder.open_while();
    pass.copier.params(&body.params[..position]);
    let now = pass.builder().param(Type::Scalar(Scalar::I32));
    pass.copier.params(&body.params[position + 1..]);
    let widened = pass.builder().convert(now, wide);
    pass.copier.bind(body.params[position], widened);
    let mut next = pass.contents(body);
    let builder = pass.builder();
    let step = builder.int(counter.step);
    next[position] = builder.add(now, step);
    next[0] = builder.binary(counter.op, next[position], bound);
    let body = builder.close(next);
    let mut results = builder.push_loop(Op::While { inits, body });
    results[position] = builder.convert(results[position], wide);
    results
}
