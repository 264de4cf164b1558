//! Moves a parallel loop inside a sequential one, where memory is then read in order.
//!
//!     for (j ..) for (i ..) a[i,j] += a[i-1,j];   ==>   for (i ..) for (j ..) a[i,j] += a[i-1,j];
//!
//! Legal when no two iterations of the outer loop access one element, so that they may be interleaved in any way. A scalar
//! that the inner loop carries becomes an array with an element for each of them. Pays as the new inner loop gets lanes.

use itertools::Itertools;
use saccade_analysis::{Loop, Stride, Variance};
use saccade_ir::*;

use super::Nest;
use crate::pass::{Pass, are_cheap, others};

/// Whether the accesses in these statements' loops move through memory in order with the root's index, and not with their own.
pub fn gains<'s>(
    nest: &Nest,
    statements: impl IntoIterator<Item = &'s Statement>,
    values: &Values,
) -> bool {
    let mut gain = 0;
    for inner in statements {
        let (body, index) = match &inner.op {
            Op::For { body, .. } => (body, body.params[0]),
            Op::With(with) => {
                let long = with
                    .axes
                    .iter()
                    .rposition(|&axis| values.static_length(axis) != Some(1));
                (&with.body, with.body.params[long.unwrap_or(0)])
            }
            _ => continue,
        };
        let variance = Variance::of(nest.root.body, &[nest.root.index(), index], values);
        let mut count = |subscripts: &[Value]| {
            let is_scattered = |axis| variance.stride_of(subscripts, axis) == Stride::Scattered;
            if variance.stride_of(subscripts, 1) != Stride::Invariant {
                gain += i32::from(is_scattered(1)) - i32::from(is_scattered(0));
            }
        };
        if let Op::With(with) = &inner.op {
            with.outputs
                .iter()
                .filter(|output| output.is_array())
                .for_each(|_| count(&with.own_index(values)));
        }
        body.walk(&mut |statement| {
            if let Op::Pure(Expr::Sel(_, subscripts) | Expr::Update(_, subscripts, _)) =
                &statement.op
            {
                count(subscripts);
            }
        });
    }
    gain > 0
}

pub fn interchange<'a>(pass: &mut Pass<'a>, nest: &Nest<'a>) -> bool {
    let (root, values) = (nest.root, pass.values);
    let Some(inner) = root.body.statements.last().and_then(Loop::of) else {
        return false;
    };
    let Some(places) = (0..root.inits.len())
        .map(|position| root.passes_to(inner, position))
        .collect::<Option<Vec<_>>>()
    else {
        return false;
    };
    let scalars = (0..inner.inits.len())
        .filter(|at| !places.contains(at))
        .collect_vec();
    let is_scalar = |&at: &usize| matches!(values.ty(inner.inits[at]), Type::Scalar(scalar) if *scalar != Scalar::Index);
    let position = root.position_of(inner);
    let mut starts_only = true;
    let read_before = nest
        .dependences
        .accesses
        .list
        .iter()
        .any(|access| access.position < position);
    // What comes before the inner loop is done again in each of its iterations, by when the arrays have changed.
    if read_before {
        let is_index = |value: Value| {
            values.ty(value).matches(&Type::INDEX) || *values.ty(value) == Type::BOOL
        };
        let before: Vec<Value> = others(root.body, inner.statement)
            .flat_map(|code| code.results.clone())
            .collect();
        inner.body.for_each_use(&mut |value| {
            starts_only &=
                !before.contains(&value) || is_index(value) && is_steady(nest, value, values)
        });
    }
    if !nest.is_invariant(inner.axis.lower)
        || !nest.is_invariant(inner.axis.upper)
        || !starts_only
        || !scalars.iter().all(is_scalar)
        || inner.body.any(&|own| own.op.is_loop() && !is_fold(own))
        || others(root.body, inner.statement).any(Statement::may_fail)
        || !are_cheap(others(root.body, inner.statement), values)
        || !root.has_fixed_shapes(values)
        || !gains(nest, [inner.statement], values)
        || !nest.is_independent(pass.settings)
    {
        return false;
    }
    let (outer_axis, inner_axis) = (pass.copier.axis(root.axis), pass.copier.axis(inner.axis));
    let mut inits = pass.copier.values(root.inits);
    let builder = pass.builder();
    let origin = if builder.proves(&builder.affine(outer_axis.lower)) {
        builder.index(0)
    } else {
        outer_axis.lower
    };
    let length = builder.length(Axis {
        lower: origin,
        ..outer_axis
    });
    let arrays = inits.len();
    let before = |pass: &mut Pass<'a>, index: Value, current: &[Value]| {
        pass.copier.bind(root.index(), index);
        pass.copier.bind_all(root.carried(), &current[..arrays]);
        pass.statements(others(root.body, inner.statement));
        pass.builder().sub(index, origin)
    };
    for &at in &scalars {
        let unset = pass.builder().expr(
            Expr::Unset,
            Type::Array(values.element(inner.inits[at]), vec![length]),
        );
        let starts = pass.repeat(outer_axis, vec![unset], |pass, index, starts| {
            let slot = before(pass, index, &inits);
            let start = pass.copier.value(inner.inits[at]);
            vec![pass.builder().update(starts[0], &[slot], start)]
        });
        inits.extend(starts);
    }
    pass.builder().site = inner.site();
    let results = pass.repeat(inner_axis, inits, |pass, step, current| {
        pass.builder().site = root.site();
        let next = pass.repeat(outer_axis, current, |pass, index, current| {
            let slot = before(pass, index, &current);
            let mut arguments = vec![step; inner.inits.len() + 1];
            places
                .iter()
                .zip(&current)
                .for_each(|(&at, &array)| arguments[at + 1] = array);
            for (&at, &states) in scalars.iter().zip(&current[arrays..]) {
                arguments[at + 1] = pass.builder().sel(states, &[slot]);
            }
            let next = pass.inline(inner.body, &arguments);
            let states = scalars
                .iter()
                .zip(&current[arrays..])
                .map(|(&at, &states)| {
                    let updated = pass.builder().update(states, &[slot], next[at]);
                    pass.copier.name_after(inner.statement.results[at], updated);
                    pass.copier.name_after(inner.carried()[at], updated);
                    updated
                });
            places.iter().map(|&at| next[at]).chain(states).collect()
        });
        pass.builder().site = inner.site();
        next
    });
    pass.copier
        .bind_all(&root.statement.results, &results[..arrays]);
    pass.remarks.add(
        root.site(),
        "moved inside a recurrence, to run along memory",
    );
    true
}

/// Whether the value is computed from the root's index and invariants alone.
fn is_steady(nest: &Nest, value: Value, values: &Values) -> bool {
    let mut steady = true;
    match values.definition(value) {
        _ if nest.is_invariant(value) || value == nest.root.index() => {}
        Some(Expr::Sel(..)) | None => steady = false,
        Some(expr) => {
            expr.for_each_operand(|operand| steady = steady && is_steady(nest, operand, values))
        }
    }
    steady
}

fn is_fold(statement: &Statement) -> bool {
    matches!(&statement.op, Op::With(with) if with.outputs.iter().all(|output| matches!(output, Output::Fold(..))))
}
