//! Unrolls a short loop over small arrays, whose elements then stay in scalars.
//!
//!     for (q = 0; q < 3; q++) cell[q] = f[q,i] * w[q];   ==>   cell = [f[0,i] * w[0], f[1,i] * w[1], f[2,i] * w[2]];
//!
//! Always legal. Pays within another loop, which can have lanes only if its body makes no array.

use itertools::Itertools;
use saccade_analysis::Loop;
use saccade_ir::*;
use saccade_ir::{Effect, Function};
use saccade_schedule::{Context, Kind};

use crate::pass::{self, Pass, Rule};

/// A list that exists anyway may be longer than one that unrolling makes.
const LONGEST_FOLDED_LIST: i64 = 64;
/// In statements.
const LARGEST_UNROLLED: i64 = 1200;

pub fn is_small(shape: &[i64]) -> bool {
    shape
        .iter()
        .all(|extent| (1..=cost::LONGEST_LIST).contains(extent))
        && shape.iter().product::<i64>() <= cost::LONGEST_LIST
}

fn is_list(value: Value, values: &Values) -> bool {
    matches!(
        values.definition(value),
        Some(Expr::Pack(_) | Expr::Constant(_))
    ) && values
        .static_shape(value)
        .is_some_and(|shape| is_small(&shape))
}

/// The most statements that a body has once the short loops over lists within it are unrolled too.
fn unrolled_size(body: &Region, values: &Values) -> i64 {
    let size = |statement: &Statement| {
        let copies = match Loop::of(statement) {
            Some(inner)
                if inner.inits.iter().any(|&init| {
                    values
                        .static_shape(init)
                        .is_some_and(|shape| !shape.is_empty() && is_small(&shape))
                }) =>
            {
                values
                    .interval_of(
                        &(values.affine(inner.axis.upper) - values.affine(inner.axis.lower)),
                    )
                    .max
                    .max(0)
            }
            _ if statement.op.is_loop() => i64::MAX,
            _ => 1,
        };
        statement
            .op
            .regions()
            .map(|inner| unrolled_size(inner, values).saturating_mul(copies))
            .fold(1, i64::saturating_add)
    };
    body.statements
        .iter()
        .map(size)
        .fold(0, i64::saturating_add)
}

/// The indices of a short box within another loop, if there are few enough to copy its body for each.
fn few_indices(pass: &Pass, axes: &[Axis], body: &Region) -> Option<Vec<Vec<i64>>> {
    indices_up_to(cost::LONGEST_LIST, pass, axes, body)
}

fn indices_up_to(most: i64, pass: &Pass, axes: &[Axis], body: &Region) -> Option<Vec<Vec<i64>>> {
    let values = pass.values;
    let ranges = axes
        .iter()
        .map(|axis| Some(values.as_integer(axis.lower)?..values.as_integer(axis.upper)?));
    let ranges: Vec<_> = ranges.collect::<Option<_>>()?;
    let count = values
        .static_volume(axes)
        .filter(|count| (1..=most).contains(count))?;
    let is_cheap =
        !body.has_call() && count.saturating_mul(unrolled_size(body, values)) <= LARGEST_UNROLLED;
    if !is_cheap || pass.contexts().around(body).indices.is_empty() {
        return None;
    }
    Some(ranges.into_iter().multi_cartesian_product().collect())
}

fn selects_from_a_list(body: &Region, values: &Values) -> bool {
    body.any(&|statement| matches!(statement.op, Op::Pure(Expr::Sel(array, _)) if is_list(array, values)))
}

pub fn unroll<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    match &statement.op {
        Op::For { .. } => unroll_loop(pass, Loop::of(statement).expect("it is counted")),
        Op::With(with) => unroll_with_loop(pass, statement, with),
        _ => false,
    }
}

fn unroll_loop<'a>(pass: &mut Pass<'a>, root: Loop<'a>) -> bool {
    let Some(indices) = few_indices(pass, &[root.axis], root.body) else {
        return false;
    };
    let values = pass.values;
    let carries_only_scalars = root.inits.iter().all(|&init| !values.ty(init).is_counted());
    // A short recurrence is as quick without its loop; a reduction becomes a fold, which lowering unrolls.
    let is_recurrence = carries_only_scalars
        && (0..root.inits.len())
            .any(|at| saccade_analysis::reduction(root.body, at, values).is_none());
    let is_tiny = is_recurrence && indices.len() * root.body.size() <= 100;
    if !root.has_fixed_shapes(values)
        || !is_tiny
            && !root.inits.iter().any(|&init| is_list(init, values))
            && !selects_from_a_list(root.body, values)
    {
        return false;
    }
    copy_iterations(pass, root, indices);
    true
}

/// Unrolls an innermost loop over a few components that no other rule has taken. The loop around it then sees its updates.
pub fn unroll_updates<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let is_short = |root: &Loop| {
        values
            .static_length(root.axis)
            .is_some_and(|length| length <= cost::FEW)
            && root.inits.iter().any(|&init| values.ty(init).is_counted())
            && root.has_fixed_shapes(values)
    };
    let Some(root) = Loop::of(statement).filter(is_short) else {
        return false;
    };
    let indices = few_indices(pass, &[root.axis], root.body);
    indices
        .map(|indices| copy_iterations(pass, root, indices))
        .is_some()
}

fn copy_iterations<'a>(pass: &mut Pass<'a>, root: Loop<'a>, indices: Vec<Vec<i64>>) {
    let mut carried = pass.copier.values(root.inits);
    for index in indices {
        let arguments = [vec![pass.builder().index(index[0])], carried].concat();
        carried = pass.inline(root.body, &arguments);
    }
    pass.bind_with_types(root.statement, &carried);
    pass.remarks.add(root.site(), "unrolled, as it is short");
}

fn unroll_with_loop<'a>(pass: &mut Pass<'a>, statement: &'a Statement, with: &'a With) -> bool {
    let values = pass.values;
    let is_listed = |(output, &element): (&Output, &Value)| {
        !values.ty(element).is_counted()
            && matches!(*output, Output::Into(base) if is_list(base, values))
    };
    if !with.outputs.iter().zip(&with.body.results).all(is_listed) {
        return false;
    }
    let Some(indices) = few_indices(pass, &with.axes, &with.body) else {
        return false;
    };
    let mut arrays = with
        .outputs
        .iter()
        .filter_map(|output| output.operand())
        .map(|base| pass.copier.value(base))
        .collect_vec();
    for index in indices {
        let index = index
            .into_iter()
            .map(|at| pass.builder().index(at))
            .collect_vec();
        for (array, element) in arrays.iter_mut().zip(pass.inline(&with.body, &index)) {
            *array = pass.builder().update(*array, &index, element);
        }
    }
    pass.copier.bind_all(&statement.results, &arrays);
    true
}

/// Unrolls the shortest folds within loops, as over the axes of space. The later passes then see a body without a loop.
pub fn unroll_folds(function: &mut Function, context: &mut Context) -> bool {
    let rule = Rule::step(Kind::Scalarise, |pass, own| {
        is_short_fold(own, pass.values) && unroll_fold(pass, own)
    });
    pass::apply_where(function, context, is_short_fold, &[rule])
}

/// Unrolls the folds over a list of scalars, which would otherwise be stored and loaded again.
pub fn unroll_lists(function: &mut Function, context: &mut Context) -> bool {
    let rule = Rule::step(Kind::Scalarise, |pass, own| {
        folds_a_list(own, pass.values) && unroll_fold(pass, own)
    });
    pass::apply_where(function, context, folds_a_list, &[rule])
}

fn as_fold(statement: &Statement) -> Option<&With> {
    let Op::With(with) = &statement.op else {
        return None;
    };
    let folds = with
        .outputs
        .iter()
        .all(|output| matches!(output, Output::Fold(..)));
    (folds && with.body.effect() == Effect::None).then_some(with)
}

fn is_short_fold(statement: &Statement, values: &Values) -> bool {
    as_fold(statement)
        .and_then(|fold| values.static_volume(&fold.axes))
        .is_some_and(|count| count <= cost::FEW)
}

fn folds_a_list(statement: &Statement, values: &Values) -> bool {
    as_fold(statement).is_some_and(|fold| {
        fold.body.statements.iter().any(|read| {
            matches!(&read.op, Op::Pure(Expr::Sel(list, at))
                if *at == fold.body.params && matches!(values.definition(*list), Some(Expr::Pack(_))))
        })
    })
}

fn unroll_fold<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let with = as_fold(statement).expect("it is a fold");
    let Some(indices) = indices_up_to(LONGEST_FOLDED_LIST, pass, &with.axes, &with.body) else {
        return false;
    };
    let fuses = pass.settings.fuses();
    let mut outputs = with
        .outputs
        .iter()
        .map(|&output| pass.copier.output(output))
        .collect_vec();
    for index in indices {
        let index = index
            .into_iter()
            .map(|at| pass.builder().index(at))
            .collect_vec();
        for (output, element) in outputs.iter_mut().zip(pass.inline(&with.body, &index)) {
            if let Output::Fold(op, total) = output {
                *total = pass.builder().fold_in(*op, *total, element, fuses);
            }
        }
    }
    let totals = outputs
        .into_iter()
        .filter_map(Output::operand)
        .collect_vec();
    pass.copier.bind_all(&statement.results, &totals);
    pass.remarks.add(statement.site, "unrolled, as it is short");
    true
}
