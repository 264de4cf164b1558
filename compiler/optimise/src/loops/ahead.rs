//! Computes what does not depend on the recurrence ahead of it, in vector lanes.
//!
//!     for (j ..) { s = max(s - 1, f(x[j])); y[j] = s; }   ==>   t = { [j] -> f(x[j]) }; for (j ..) { s = max(s - 1, t[j]); y[j] = s; }
//!
//! Legal for values that are computed in every iteration, from the index and from arrays that the loop does not carry.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_analysis::{Loop, Stride, Variance};
use saccade_ir::*;

use super::Nest;
use crate::pass::Pass;

/// The tables of one strip stay in the first-level cache.
const STRIP: i64 = 1024;
const MOST_TABLES: usize = 3;
/// A table must save this many cycles of scalar work, beyond its own load.
const LEAST_CYCLES_PER_TABLE: u64 = 4;

pub fn compute_ahead<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let Some(root) =
        Loop::of(statement).filter(|root| !root.body.has_loop() && root.has_fixed_shapes(values))
    else {
        return false;
    };
    if values
        .static_length(root.axis)
        .is_some_and(|length| length < 32)
        || pass.contexts().around(root.body).is_in_with_loop
    {
        return false;
    }
    let variance = Variance::of(root.body, &root.body.params[..1], values);
    let mut late: FxHashSet<Value> = root.carried().iter().copied().collect();
    let (mut early, mut is_checked) = (Vec::new(), false);
    for own in &root.body.statements {
        let mut is_early = match &own.op {
            Op::Pure(Expr::Sel(array, at)) => {
                !is_checked && variance.stride(*array, at, 0) != Stride::Scattered
            }
            Op::Pure(Expr::Binary(BinaryOp::Div | BinaryOp::Rem, a, _)) => {
                !is_checked || values.element(*a).is_real()
            }
            Op::Pure(_) => !values.ty(own.results[0]).is_counted(),
            _ => false,
        };
        own.for_each_use(&mut |value| is_early &= !late.contains(&value));
        is_checked |= own.may_fail();
        if is_early {
            early.push(own)
        } else {
            late.extend(&own.results)
        }
    }
    // Loads and indices are as cheap as a table.
    let is_worth_a_table = |value: &Value| {
        early.iter().any(|own| own.results == [*value])
            && !matches!(values.element(*value), Scalar::Index | Scalar::Bool)
            && !matches!(values.definition(*value), Some(Expr::Sel(..)))
    };
    let mut tabled = root.body.results.clone();
    for own in root
        .body
        .statements
        .iter()
        .filter(|own| !early.iter().any(|early| std::ptr::eq(*early, *own)))
    {
        own.for_each_use(&mut |value| tabled.push(value));
    }
    let tabled = tabled
        .into_iter()
        .filter(is_worth_a_table)
        .unique()
        .collect_vec();
    let mut needed: FxHashSet<Value> = tabled.iter().copied().collect();
    let mut saved = 0;
    for own in early.iter().rev() {
        if let Op::Pure(expr) = &own.op
            && needed.contains(&own.results[0])
        {
            saved += expr.cycles(values);
            expr.for_each_operand(|operand| _ = needed.insert(operand));
        }
    }
    if !(1..=MOST_TABLES).contains(&tabled.len())
        || saved < LEAST_CYCLES_PER_TABLE * tabled.len() as u64
    {
        return false;
    }
    let Some(nest) = Nest::of(pass, statement) else {
        return false;
    };
    if nest.dependences.roles(root, pass.settings).is_ok() {
        return false;
    }
    let (axis, inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    let size = if pass.settings.tiny_blocks { 5 } else { STRIP };
    let strips = count_of_strips(pass.builder(), axis, size);
    let results = pass.repeat(strips, inits, |pass, strip, carried| {
        let builder = pass.builder();
        let lower = builder.from_affine(
            builder
                .affine(axis.lower)
                .plus_scaled(&builder.affine(strip), size),
        );
        let (rest, size) = (builder.sub(axis.upper, lower), builder.index(size));
        let length = builder.min(rest, size);
        let (offsets, all) = (builder.axis_to(length), builder.axis_to(size));
        let blanks = tabled.iter().map(|&value| {
            Output::Into(builder.expr(
                Expr::Unset,
                Type::Array(values.element(value), vec![all.upper]),
            ))
        });
        let outputs = blanks.collect_vec();
        let enter = |pass: &mut Pass<'a>, offset: Value| {
            let index = pass.builder().add(lower, offset);
            pass.builder().assume_within(index, axis);
            pass.copier.bind(root.index(), index);
        };
        let body = pass.over(&[offsets], |pass, offset| {
            enter(pass, offset[0]);
            pass.statements(early.iter().copied());
            pass.copier.values(&tabled)
        });
        let tables = pass.builder().with(
            With {
                axes: vec![offsets],
                body,
                outputs,
                combine: None,
            },
            &[],
        );
        pass.repeat(offsets, carried, |pass, offset, carried| {
            enter(pass, offset);
            pass.copier.bind_all(root.carried(), &carried);
            pass.locally(|pass| {
                for (&value, &table) in tabled.iter().zip(&tables) {
                    let element = pass.builder().sel(table, &[offset]);
                    pass.replace_by(value, element);
                }
                pass.contents(root.body)
            })
        })
    });
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks.add(
        root.site(),
        "what does not depend on its recurrence is computed ahead, in lanes",
    );
    true
}

pub fn count_of_strips(builder: &mut Builder, axis: Axis, size: i64) -> Axis {
    let (length, divisor) = (builder.length(axis), builder.index(size));
    let raised = builder.plus(length, size - 1);
    let count = builder.binary(BinaryOp::Div, raised, divisor);
    builder.axis_to(count)
}
