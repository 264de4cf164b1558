//! Finds the loops whose number of iterations is known as they start.
//!
//!     for (i = a; i < b; i++) ..        for (i = a; i >= b; i -= 2) ..        for (i = a; i + lag < b; i += k) ..
//!
//! Their counter becomes an index, so the prover knows its range. Legal when the counter cannot wrap.

use super::loop_tests::{Test, find_tests};

use saccade_ir::Affine;
use saccade_ir::*;

use crate::pass::{Pass, definition_in};

/// How far a tested value has to go as the loop starts, and how far an iteration takes it.
struct Way {
    distance: Affine,
    size: Value,
    /// Its first step does not wrap, wherever the bound lies.
    may_start_past: bool,
}

impl Way {
    /// Fails if the value may not move towards its bound, or may wrap before it is past that.
    fn of(pass: &mut Pass, test: &Test, body: &Region, inits: &[Value]) -> Option<Self> {
        let (bound, step) = (pass.copier.value(test.bound), pass.copier.value(test.step));
        // The body tests what follows an iteration, so the first value is that which follows a step back.
        let back = if test.sign > 0 {
            BinaryOp::Sub
        } else {
            BinaryOp::Add
        };
        let before = pass.builder().binary(back, inits[test.position], step);
        pass.copier.bind(body.params[test.position], before);
        let inside = body.defined();
        let first = pass
            .copier
            .recompute(test.tested, &|value| inside.contains(&value));
        let builder = pass.builder();
        let [first, bound, step] = [first, bound, step].map(|int| builder.to_index(int));
        let size = builder.times(step, test.steps());
        let inclusive = i64::from(test.op == BinaryOp::Le);
        let distance = (builder.affine(bound) - builder.affine(first)) * test.direction + inclusive;
        if test.op == BinaryOp::Ne && !builder.proves(&distance) {
            return None;
        }
        let room = if test.direction > 0 {
            Interval::INT.max
        } else {
            -Interval::INT.min
        };
        let stays_in_range = builder.proves(
            &(builder.affine(bound) * -test.direction - builder.affine(size)
                + (room + 1 - inclusive)),
        );
        // With a step of one, a value that wraps passes its test for ever. Only an effect, or another test, could show that.
        let is_alone = matches!(
            pass.values.definition(body.results[0]),
            Some(Expr::Binary(BinaryOp::Lt | BinaryOp::Le, ..))
        );
        let builder = pass.builder();
        let may_wrap =
            builder.as_integer(size) == Some(1) && is_alone && body.effect() == Effect::None;
        let may_start_past = test.op != BinaryOp::Ne
            && builder
                .proves(&(builder.affine(first) * -test.direction - builder.affine(size) + room));
        (builder.proves(&(builder.affine(size) - 1)) && (stays_in_range || may_wrap)).then_some(
            Self {
                distance,
                size,
                may_start_past,
            },
        )
    }

    fn trip_count(&self, builder: &mut Builder) -> Value {
        let raised = builder.from_affine(self.distance.clone() + builder.affine(self.size) - 1);
        builder.binary(BinaryOp::Div, raised, self.size)
    }
}

pub fn count<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::While { inits, body } = &statement.op else {
        return false;
    };
    let Some(tests) = find_tests(body, pass.values) else {
        return false;
    };
    let inits = pass.copier.values(inits);
    let ways = tests.iter().map(|test| Way::of(pass, test, body, &inits));
    let Some(ways) = ways.collect::<Option<Vec<_>>>() else {
        return false;
    };
    let Test { position, sign, .. } = tests[0];
    let direction = tests[0].direction * tests[0].scale.signum();
    let step = pass.copier.value(tests[0].step);
    let builder = pass.builder();
    let runs: Vec<Value> = ways
        .iter()
        .map(|way| builder.non_negative(way.distance.clone() - 1))
        .collect();
    let runs = builder.all(runs);
    let is_tested_first = [inits[0], on_indices(builder, inits[0])]
        .into_iter()
        .any(|tested| implies(builder, tested, runs) && implies(builder, runs, tested));
    // A `do` loop ends after its first iteration if a value starts past its bound.
    if !is_tested_first && !ways.iter().all(|way| way.may_start_past) {
        return false;
    }
    // Any other loop is a `do` loop under its first test, which may have been simplified by facts that are no longer known.
    if !is_tested_first && builder.decide(inits[0]) != Some(true) {
        let results = pass.choose(inits[0], |pass, is_entered| {
            if !is_entered {
                return inits.clone();
            }
            if pass.builder().decide(inits[0]) != Some(true) || !count(pass, statement) {
                pass.copy(statement);
            }
            pass.copier.values(&statement.results)
        });
        pass.bind_with_types(statement, &results);
        return true;
    }
    let [first, step] = [inits[position], step].map(|int| builder.to_index(int));
    let size = builder.times(step, sign * direction);
    let is_plain = direction > 0 && builder.as_integer(size) == Some(1);
    let lower = if is_plain { first } else { builder.index(0) };
    let mut ends = Vec::new();
    for way in &ways {
        let count = way.trip_count(builder);
        ends.push(builder.add(lower, count));
    }
    let mut upper = ends
        .into_iter()
        .reduce(|a, b| builder.min(a, b))
        .expect("there is a test");
    if !is_tested_first {
        let second = builder.plus(lower, 1);
        upper = builder.max(upper, second);
    }
    let axis = Axis { lower, upper };
    let travelled = |builder: &mut Builder, index: Value, size: Value| {
        let iteration = builder.sub(index, lower);
        let product = builder.mul(iteration, size);
        builder.affine(product)
    };
    let counter_at = |builder: &mut Builder, index: Value| {
        let way = travelled(builder, index, size);
        let counter = builder.from_affine(builder.affine(first).plus_scaled(&way, direction));
        builder.convert(counter, Scalar::I32)
    };
    let length = builder.length(axis);
    let end = builder.add(lower, length);
    let last = counter_at(builder, end);
    let index = builder.open_loop(&[axis])[0];
    for Way { distance, size, .. } in ways {
        let way = travelled(builder, index, size);
        builder.assume_non_negative(way.clone());
        if is_tested_first {
            builder.assume_non_negative(distance - 1 - way);
        }
    }
    let counter = counter_at(builder, index);
    let [yes, no] = [true, false].map(|truth| builder.bool(truth));
    let rest = |values: &[Value]| [&values[1..position], &values[position + 1..]].concat();
    pass.copier
        .bind_all(&[body.params[0], body.params[position]], &[yes, counter]);
    pass.copier.params(&rest(&body.params));
    let results = pass.contents(body);
    let body = pass.builder().close(rest(&results));
    let inits = rest(&inits);
    let results = pass.builder().push_loop(Op::For { axis, inits, body });
    pass.copier.bind_all(&rest(&statement.results), &results);
    pass.copier.bind_all(
        &[statement.results[0], statement.results[position]],
        &[no, last],
    );
    pass.remarks.add(statement.site, "a counted loop");
    true
}

/// The same condition, with its comparisons of `int`s made on indices.
fn on_indices(builder: &mut Builder, condition: Value) -> Value {
    match builder.definition(condition) {
        Some(&Expr::Binary(BinaryOp::And, a, b)) => {
            let [a, b] = [a, b].map(|part| on_indices(builder, part));
            builder.and(a, b)
        }
        Some(&Expr::Binary(op @ (BinaryOp::Lt | BinaryOp::Le), a, b))
            if builder.element(a) == Scalar::I32 =>
        {
            let [a, b] = [a, b].map(|int| builder.to_index(int));
            builder.binary(op, a, b)
        }
        _ => condition,
    }
}

fn implies(builder: &mut Builder, premise: Value, conclusion: Value) -> bool {
    if let Some(&Expr::Binary(BinaryOp::And, a, b)) = builder.definition(conclusion) {
        return implies(builder, premise, a) && implies(builder, premise, b);
    }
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
