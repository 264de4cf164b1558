//! Tells the prover the range of a counter that each iteration raises by at most one.
//!
//!     for (i = 0; i < n; i++) if (..) kept[count++] = ..;     has     0 <= count <= i, and count <= n at the end
//!
//! Pays by the checks that go, in the loop and in a `take` after it.

use itertools::Itertools;
use saccade_analysis::Loop;
use saccade_ir::*;
use saccade_schedule::Context;

use crate::pass::{self, Pass, Rule, definition_in};

/// Whether the value is the counter, or one more.
fn is_at_most_a_step(value: Value, counter: Value, region: &Region, values: &Values) -> bool {
    let is_step = |value: Value, region: &Region| is_at_most_a_step(value, counter, region, values);
    match (values.definition(value), definition_in(region, value)) {
        _ if value == counter => true,
        (Some(&Expr::Binary(BinaryOp::Add, a, b)), _) => {
            [(a, b), (b, a)].into_iter().any(|(old, added)| {
                old == counter && values[added].interval.within(Interval { min: 0, max: 1 })
            })
        }
        (Some(&Expr::Select(_, a, b)), _) => {
            a == counter && is_step(b, region) || b == counter && is_step(a, region)
        }
        (
            _,
            Some(Statement {
                op: Op::If {
                    then, otherwise, ..
                },
                results,
                ..
            }),
        ) => {
            let at = results
                .iter()
                .position(|&result| result == value)
                .expect("it makes the value");
            is_step(then.results[at], then) && is_step(otherwise.results[at], otherwise)
        }
        _ => false,
    }
}

fn counters(root: Loop, values: &Values) -> Vec<usize> {
    let is_counter = |(&param, &next): (&Value, &Value)| {
        *values.ty(param) == Type::Scalar(Scalar::I32)
            && is_at_most_a_step(next, param, root.body, values)
    };
    root.carried()
        .iter()
        .zip(&root.body.results)
        .positions(is_counter)
        .collect()
}

pub fn bound_counters(function: &mut Function, context: &mut Context) -> bool {
    pass::apply_where(
        function,
        context,
        |statement, values| {
            Loop::of(statement).is_some_and(|root| !counters(root, values).is_empty())
        },
        &[Rule::free(bound)],
    )
}

fn bound<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some(root) = Loop::of(statement).filter(|root| root.has_fixed_shapes(pass.values)) else {
        return false;
    };
    let positions = counters(root, pass.values);
    if positions.is_empty() {
        return false;
    }
    let (axis, inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    let builder = pass.builder();
    let length = builder.length(axis);
    let mut starts = positions
        .into_iter()
        .map(|position| (position, builder.to_index(inits[position])))
        .collect_vec();
    starts
        .retain(|&(_, start)| builder.fits_int(&(builder.affine(start) + builder.affine(length))));
    let assume = |builder: &mut Builder, counts: &[Value], iterations: Value| {
        for &(position, start) in &starts {
            let (count, end) = (
                builder.to_index(counts[position]),
                builder.add(start, iterations),
            );
            let upper = builder.plus(end, 1);
            builder.assume_within(
                count,
                Axis {
                    lower: start,
                    upper,
                },
            );
        }
    };
    let results = pass.repeat(axis, inits, |pass, index, carried| {
        let done = pass.builder().sub(index, axis.lower);
        assume(pass.builder(), &carried, done);
        pass.inline(root.body, &[vec![index], carried].concat())
    });
    assume(pass.builder(), &results, length);
    pass.copier.bind_all(&statement.results, &results);
    true
}
