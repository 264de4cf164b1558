//! Takes loops and calls out of the loops that they do not depend on. (The builder does so for expressions.)
//!
//!     { [i,j] -> a[i,j] / sum(a[i]) }   ==>   t = { [i] -> sum(a[i]) }; { [i,j] -> a[i,j] / t[i] }
//!
//! A division or a function counts too, if it needs the last axis and another one, and a box repeats it.
//!
//! The work is done only if the loop runs, and after the checks that come before it in the loop's first iteration, so it
//! raises no new error. No work leaves a loop that reads a clock.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_analysis::Variance;
use saccade_ir::*;
use saccade_schedule::{Context, Kind};

use crate::pass::{self, Pass, Rule};

/// Each round lifts work out of one more loop.
const MOST_ROUNDS: usize = 4;

pub fn hoist(function: &mut Function, context: &mut Context) -> bool {
    let mut rounds = 0;
    while rounds < MOST_ROUNDS
        && function
            .body
            .any(&|statement| find(statement, &function.values).is_some())
    {
        pass::apply(function, context, &[Rule::step(Kind::Hoist, lift)]);
        rounds += 1;
    }
    rounds > 0
}

/// Work in a loop's body that can be done outside.
struct Lifted<'a> {
    body: &'a Region,
    /// What must run for it, in order, itself last.
    statements: Vec<&'a Statement>,
    /// The axes of the loop on which it depends; not all.
    axes: Vec<usize>,
}

fn find<'a>(statement: &'a Statement, values: &Values) -> Option<Lifted<'a>> {
    let (body, rank) = match &statement.op {
        Op::With(with) => (&with.body, with.axes.len()),
        Op::For { body, .. } => (body, 1),
        Op::While { body, .. } => (body, 0),
        _ => return None,
    };
    let is_work = |inner: &Statement| {
        inner.op.is_loop() || matches!(inner.op, Op::Call { .. } | Op::External(_))
    };
    let has_work =
        |inner: &Statement| is_work(inner) || inner.op.regions().any(|region| region.any(&is_work));
    let may_repeat = |inner: &Statement| rank > 2 && is_dear(inner, values);
    if rank > 32
        || !body.any(&is_work) && !body.statements.iter().any(may_repeat)
        || body.effect() == Effect::Barrier
    {
        return None;
    }
    let variance = Variance::of(body, &body.params, values);
    let has_work = |inner: &Statement| {
        has_work(inner)
            || may_repeat(inner) && is_repeated(statement, variance.mask_of_uses(inner), values)
    };
    let mut before = Vec::new();
    let mut skipped = FxHashSet::default();
    let mut after_effect = false;
    for inner in &body.statements {
        let mut is_available = inner.effect() == Effect::None;
        inner.for_each_use(&mut |value| is_available &= !skipped.contains(&value));
        after_effect |= inner.effect() != Effect::None;
        if is_available && !has_work(inner) && !(after_effect && inner.may_fail()) {
            before.push(inner);
            continue;
        }
        let mask = variance.mask_of_uses(inner);
        let axes = (0..rank)
            .filter(|&axis| mask & Variance::bit(axis) != 0)
            .collect_vec();
        let gives_scalars = inner.results.iter().all(|&result| {
            !values.ty(result).is_counted() && values.element(result) != Scalar::Index
        });
        let is_fill = matches!(&inner.op, Op::With(with) if with.body.statements.is_empty());
        let is_free =
            mask == 0 && !is_fill || gives_scalars && mask >> rank == 0 && axes.len() < rank;
        if is_available
            && is_free
            && !inner.results.is_empty()
            && !(after_effect && inner.may_fail())
        {
            before.push(inner);
            return Some(Lifted {
                body,
                statements: before,
                axes,
            });
        }
        // Later work may rely on this check, which cannot be made early.
        if matches!(inner.op, Op::Check(_)) {
            return None;
        }
        skipped.extend(inner.results.iter().copied());
    }
    None
}

fn is_dear(statement: &Statement, values: &Values) -> bool {
    matches!(&statement.op, Op::Pure(expr @ (Expr::Binary(BinaryOp::Div, ..) | Expr::Math(..)))
        if expr.cycles(values) > 4 && values.element(statement.results[0]).is_real())
}

/// Whether a box that makes an array repeats what needs these axes, in a way that neither the builder nor a table of
/// one index mends.
fn is_repeated(statement: &Statement, mask: u64, values: &Values) -> bool {
    let Op::With(with) = &statement.op else {
        return false;
    };
    let is_needed = |axis: usize| mask & Variance::bit(axis) != 0;
    let repeats =
        |(axis, &range): (usize, &Axis)| !is_needed(axis) && values.may_reach(range, cost::FEW);
    with.outputs.iter().any(|output| output.is_array())
        && mask.count_ones() > 1
        && is_needed(with.axes.len() - 1)
        && with.axes.iter().enumerate().any(repeats)
}

fn lift<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some(lifted) = find(statement, pass.values) else {
        return false;
    };
    let (axes, inits) = match &statement.op {
        Op::With(with) => (pass.copier.axes(&with.axes), Vec::new()),
        Op::For { axis, inits, .. } => (vec![pass.copier.axis(*axis)], pass.copier.values(inits)),
        Op::While { inits, .. } => (Vec::new(), pass.copier.values(inits)),
        _ => unreachable!("only loops have work lifted"),
    };
    let work = lifted.statements[lifted.statements.len() - 1];
    let runs = if axes.is_empty() {
        inits[0]
    } else {
        pass.builder().is_inhabited(&axes)
    };
    if pass.builder().decide(runs) == Some(false) {
        return false;
    }
    let first_iteration = axes
        .iter()
        .map(|axis| axis.lower)
        .chain(inits)
        .collect_vec();
    let compute = |pass: &mut Pass<'a>, iteration: &[Value]| {
        pass.copier.bind_all(&lifted.body.params, iteration);
        pass.statements(lifted.statements.iter().copied());
        pass.copier.values(&work.results)
    };
    let lengths = lifted
        .axes
        .iter()
        .map(|&axis| pass.builder().length(axes[axis]))
        .collect_vec();
    let mut types = Vec::new();
    let results = pass.choose(runs, |pass, runs| {
        if !runs {
            return types
                .iter()
                .map(|ty: &Type| pass.builder().undefined(ty.clone()))
                .collect();
        }
        let results = if lengths.is_empty() {
            compute(pass, &first_iteration)
        } else {
            let table = pass.builder().axes_to(&lengths);
            let body = pass.over(&table, |pass, offsets| {
                let mut iteration = first_iteration.clone();
                lifted
                    .axes
                    .iter()
                    .zip(offsets)
                    .for_each(|(&axis, &offset)| {
                        iteration[axis] = pass.builder().add(iteration[axis], offset)
                    });
                compute(pass, &iteration)
            });
            let count = work.results.len();
            pass.builder()
                .plain_with(table, body, vec![Output::Fresh; count])
        };
        types = results
            .iter()
            .map(|&result| shapeless(pass.builder(), result))
            .collect();
        results
    });
    pass.remarks.add(
        work.site,
        "computed outside a loop that it does not depend on",
    );
    let subscripts = lifted
        .axes
        .iter()
        .map(|&axis| (lifted.body.params[axis], axes[axis].lower))
        .collect_vec();
    pass.locally(|pass| {
        pass.replace(work.results[0], move |pass, work| {
            let offset = |&(index, lower): &(Value, Value)| {
                let index = pass.copier.value(index);
                pass.builder().sub(index, lower)
            };
            let index = subscripts.iter().map(offset).collect_vec();
            let results = results
                .iter()
                .map(|&result| pass.builder().sel(result, &index))
                .collect_vec();
            pass.bind_with_types(work, &results);
        });
        pass.copy(statement);
    });
    true
}

/// The value's type, with extents that are visible anywhere.
fn shapeless(builder: &mut Builder, value: Value) -> Type {
    match builder.ty(value).clone() {
        Type::Array(element, extents) => {
            Type::Array(element, vec![builder.index(0); extents.len()])
        }
        ty => ty,
    }
}
