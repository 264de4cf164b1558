//! Finds the loops whose number of iterations is known as they start.
//!
//!     for (i = a; i < b; i++) ..        for (i = a; i >= b; i -= 2) ..        for (i = a; i + 1 < b; i += k) ..
//!
//! Their counter becomes an index, so the prover knows its range. Legal when the counter cannot wrap.

use itertools::Itertools;
use saccade_ir::*;

use crate::pass::{Pass, definition_in};

pub struct Counter {
    /// Its place among the carried values.
    position: usize,
    /// What an iteration adds to it.
    pub step: Value,
    /// 1 if it rises, -1 if it falls.
    pub direction: i64,
    pub bound: Value,
    /// How far ahead of the counter the tested value is, as in `i + 1 < n`.
    lead: i64,
    is_inclusive: bool,
}

pub fn find_counter(body: &Region, values: &Values) -> Option<Counter> {
    let &Expr::Binary(test @ (BinaryOp::Lt | BinaryOp::Le), left, right) =
        values.definition(body.results[0])?
    else {
        return None;
    };
    let operands = |sum: Value| match values.definition(sum) {
        Some(&Expr::Binary(BinaryOp::Add, a, b)) => vec![(a, b), (b, a)],
        _ => Vec::new(),
    };
    let counter_at = |position: usize, (tested, bound, direction): (Value, Value, i64)| {
        let (now, next) = (body.params[position], body.results[position]);
        let (_, step) = operands(next)
            .into_iter()
            .find(|sum| sum.0 == now && values.element(now) == Scalar::I32)?;
        let lead = match operands(tested)
            .into_iter()
            .find(|sum| sum.0 == next || sum.0 == now)
        {
            _ if tested == next => 0,
            Some((from, added)) if from == next => values.as_integer(added)?,
            found => values.as_integer(found?.1)? - values.as_integer(step)?,
        };
        let is_forwards = values
            .as_integer(step)
            .is_none_or(|step| step.signum() == direction)
            && lead * direction >= 0;
        is_forwards.then_some(Counter {
            position,
            step,
            direction,
            bound,
            lead: lead.abs(),
            is_inclusive: test == BinaryOp::Le,
        })
    };
    let mut candidates =
        (1..body.params.len()).cartesian_product([(left, right, 1), (right, left, -1)]);
    let counter = candidates.find_map(|(position, side)| counter_at(position, side))?;
    let defined = body.defined();
    (!defined.contains(&counter.bound) && !defined.contains(&counter.step)).then_some(counter)
}

pub fn count<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::While { inits, body } = &statement.op else {
        return false;
    };
    let Some(Counter {
        position,
        step,
        direction,
        bound,
        lead,
        is_inclusive,
    }) = find_counter(body, pass.values)
    else {
        return false;
    };
    let (mut inits, bound, step) = (
        pass.copier.values(inits),
        pass.copier.value(bound),
        pass.copier.value(step),
    );
    let builder = pass.builder();
    let [first, bound, step] = [inits[position], bound, step].map(|int| builder.to_index(int));
    let (size, inclusive) = (builder.times(step, direction), i64::from(is_inclusive));
    let distance = (builder.affine(bound) - builder.affine(first)) * direction + (inclusive - lead);
    let runs = builder.non_negative(distance.clone() - 1);
    if !builder.proves(&(builder.affine(size) - 1))
        || !implies(builder, inits[0], runs)
        || !implies(builder, runs, inits[0])
    {
        return false;
    }
    let room = if direction > 0 {
        Interval::INT.max
    } else {
        -Interval::INT.min
    };
    let stays_in_range = builder.proves(
        &(builder.affine(bound) * -direction - builder.affine(size) + (room + 1 - inclusive)),
    );
    // With a step of one, a counter that wraps passes the test for ever, and only an effect could show that.
    if !stays_in_range && (builder.as_integer(size) != Some(1) || body.effect() != Effect::None) {
        return false;
    }

    let raised = builder.from_affine(distance.clone() + builder.affine(size) - 1);
    let trips = builder.binary(BinaryOp::Div, raised, size);
    let is_plain = builder.as_integer(step) == Some(1);
    let axis = if is_plain {
        Axis {
            lower: first,
            upper: builder.add(first, trips),
        }
    } else {
        builder.axis_to(trips)
    };
    let travelled = |builder: &mut Builder, index: Value| {
        let iteration = builder.sub(index, axis.lower);
        let product = builder.mul(iteration, size);
        builder.affine(product)
    };
    let counter_at = |builder: &mut Builder, index: Value| {
        let way = travelled(builder, index);
        let counter = builder.from_affine(builder.affine(first).plus_scaled(&way, direction));
        builder.convert(counter, Scalar::I32)
    };
    let length = builder.length(axis);
    let end = builder.add(axis.lower, length);
    let last = counter_at(builder, end);

    let index = builder.open_loop(&[axis])[0];
    let way = travelled(builder, index);
    builder.assume_non_negative(way.clone());
    builder.assume_non_negative(distance - 1 - way);
    let (counter, yes, no) = (
        counter_at(builder, index),
        builder.bool(true),
        builder.bool(false),
    );
    let rest = |values: &[Value]| [&values[1..position], &values[position + 1..]].concat();
    pass.copier
        .bind_all(&[body.params[0], body.params[position]], &[yes, counter]);
    pass.copier.params(&rest(&body.params));
    let results = pass.contents(body);
    let body = pass.builder().close(rest(&results));
    inits = rest(&inits);
    let results = pass.builder().push_loop(Op::For { axis, inits, body });
    pass.copier.bind_all(&rest(&statement.results), &results);
    pass.copier.bind_all(
        &[statement.results[0], statement.results[position]],
        &[no, last],
    );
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
    let (Op::While { inits, body }, values) = (&statement.op, pass.values) else {
        return false;
    };
    if !body.has_loop()
        || body.may_fail()
        || body.effect() != Effect::None
        || !inits.iter().any(|&init| values.ty(init).is_counted())
    {
        return false;
    }
    let (mut clock, mut deciding, mut pending) = (vec![0], Vec::new(), vec![body.results[0]]);
    while let Some(value) = pending.pop() {
        if let Some(position) = body
            .params
            .iter()
            .position(|&param| param == value)
            .filter(|position| !clock.contains(position))
        {
            clock.push(position);
            pending.push(body.results[position]);
        }
        let Some(maker) = definition_in(body, value).filter(|_| !deciding.contains(&value)) else {
            continue;
        };
        if !matches!(maker.op, Op::Pure(_)) || values.ty(value).is_counted() {
            return false;
        }
        deciding.push(value);
        maker.for_each_use(&mut |operand| pending.push(operand));
    }
    if clock
        .iter()
        .any(|&position| values.ty(inits[position]).is_counted())
    {
        return false;
    }
    let pick = |all: &[Value]| {
        clock
            .iter()
            .map(|&position| all[position])
            .collect::<Vec<_>>()
    };
    let mut starts = pass.copier.values(&pick(inits));
    starts.push(pass.builder().index(0));
    pass.builder().open_while();
    pass.copier.params(&pick(&body.params));
    let count = pass.builder().param(Type::INDEX);
    pass.statements(
        body.statements
            .iter()
            .filter(|own| own.results.iter().any(|result| deciding.contains(result))),
    );
    let mut next = pass.copier.values(&pick(&body.results));
    let builder = pass.builder();
    next.push(builder.plus(count, 1));
    let counting = builder.close(next);
    let count = builder.push_loop(Op::While {
        inits: starts,
        body: counting,
    })[clock.len()];

    let (axis, yes, no) = (
        builder.axis_to(count),
        builder.bool(true),
        builder.bool(false),
    );
    let starts = pass.copier.values(&inits[1..]);
    pass.builder().open_loop(&[axis]);
    pass.copier.bind(body.params[0], yes);
    pass.copier.params(&body.params[1..]);
    let next = pass.contents(body).split_off(1);
    let counted = pass.builder().close(next);
    let results = pass.builder().push_loop(Op::For {
        axis,
        inits: starts,
        body: counted,
    });
    pass.copier
        .bind_all(&statement.results, &[vec![no], results].concat());
    pass.remarks.add(
        statement.site,
        "its iterations are counted before it starts",
    );
    true
}

/// Replaces a loop whose test is known to fail after one iteration by a branch.
pub fn run_once<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::While { inits, body } = &statement.op else {
        return false;
    };
    let has_fixed_shapes = body
        .params
        .iter()
        .flat_map(|&param| pass.values.extents(param))
        .all(|extent| !body.params.contains(extent));
    if pass.values.as_bool(body.results[0]) != Some(false) || !has_fixed_shapes {
        return false;
    }
    let inits = pass.copier.values(inits);
    let results = pass.choose(inits[0], |pass, runs| {
        if runs {
            pass.inline(body, &inits)
        } else {
            inits.clone()
        }
    });
    pass.bind_with_types(statement, &results);
    true
}
