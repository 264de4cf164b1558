//! Turns the conditions on a loop's index into its bounds, where the other iterations do nothing.
//!
//!     for (k = 0; k < w; k++) if (i - k >= 0) s += t[k] * x[i - k];   ==>   for (k = 0; k < min(w, i + 1); k++) s += t[k] * x[i - k];
//!
//! Legal when nothing outside the branch can fail or has an effect: an iteration that is dropped left the carried values as they
//! were, or gave a fold nothing. Pays by skipping those iterations, and leaves a plain window, triangle or contraction.

use itertools::Itertools;
use saccade_ir::*;

use crate::pass::{Pass, definition_in, others};

const MOST_CONDITIONS: usize = 16;

/// A condition, and the value that it has in the iterations that count.
pub type Condition = (Value, bool);

struct Bound {
    condition: Condition,
    axis: usize,
    /// It is not negative in those iterations.
    form: Affine,
}

pub fn clip<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let (axes, body, starts) = match &statement.op {
        Op::For { axis, inits, body } => (std::slice::from_ref(axis), body, inits.clone()),
        Op::With(with)
            if with
                .outputs
                .iter()
                .all(|output| matches!(output, Output::Fold(..))) =>
        {
            (
                &with.axes[..],
                &with.body,
                with.outputs
                    .iter()
                    .filter_map(|output| output.operand())
                    .collect(),
            )
        }
        _ => return false,
    };
    let Some((choice, whole)) = guard_of(statement, body, values) else {
        return false;
    };
    let inside = body.defined();
    // A selection stays in the lanes of the loop around it, which a bound that moves with them would not.
    let lanes = pass
        .contexts()
        .around(body)
        .indices
        .last()
        .copied()
        .filter(|_| matches!(choice.op, Op::Pure(_)));
    let as_bound = |&condition: &Condition| {
        let (value, truth) = condition;
        let &Expr::Unary(UnaryOp::NonNegative, form) = values.definition(value)? else {
            return None;
        };
        let form = if truth {
            values.affine(form)
        } else {
            -values.affine(form) - 1
        };
        let index = form
            .atoms()
            .filter(|atom| inside.contains(atom))
            .exactly_one()
            .ok()?;
        let axis = body.params[..axes.len()]
            .iter()
            .position(|&own| own == index)?;
        let pays = form.coefficient(index).abs() == 1
            && values
                .static_length(axes[axis])
                .is_none_or(|length| length > cost::LARGEST_WINDOW)
            && lanes.is_none_or(|lanes| form.coefficient(lanes) == 0);
        pays.then_some(Bound {
            condition,
            axis,
            form,
        })
    };
    let conditions = conjuncts(whole, values);
    let bounds = conditions.iter().filter_map(as_bound).collect_vec();
    let has_fixed_shapes = body
        .params
        .iter()
        .flat_map(|&param| values.extents(param))
        .all(|extent| !inside.contains(extent));
    if bounds.is_empty() || !has_fixed_shapes {
        return false;
    }
    let invariant = conditions
        .into_iter()
        .filter(|(value, _)| !inside.contains(value))
        .collect_vec();
    let mut needed = Vec::new();
    for &(value, truth) in &invariant {
        let value = pass.copier.value(value);
        needed.push(if truth {
            value
        } else {
            pass.builder().not(value)
        });
    }
    let runs = pass.builder().all(needed);
    let results = pass.choose(runs, |pass, runs| {
        if !runs {
            return pass.copier.values(&starts);
        }
        let known = invariant
            .iter()
            .map(|&(value, _)| pass.copier.value(value))
            .collect_vec();
        for &(value, truth) in &invariant {
            let truth = pass.builder().bool(truth);
            pass.copier.bind(value, truth);
        }
        let results = pass.locally(|pass| build(pass, statement, axes, body, &bounds));
        for (&(value, _), new) in invariant.iter().zip(known) {
            pass.copier.bind(value, new);
        }
        results
    });
    pass.bind_with_types(statement, &results);
    pass.remarks
        .add(statement.site, "its condition became a bound");
    true
}

fn build<'a>(
    pass: &mut Pass<'a>,
    statement: &'a Statement,
    axes: &[Axis],
    body: &'a Region,
    bounds: &[Bound],
) -> Vec<Value> {
    let mut axes = pass.copier.axes(axes);
    for &Bound {
        condition: (value, truth),
        axis,
        ref form,
    } in bounds
    {
        let index = body.params[axis];
        let rest = pass.copier.form(&form.without(index));
        axes[axis] = pass
            .builder()
            .clipped(axes[axis], form.coefficient(index), rest);
        let truth = pass.builder().bool(truth);
        pass.replace_by(value, truth);
    }
    match &statement.op {
        Op::With(with) => {
            let outputs = with
                .outputs
                .iter()
                .map(|&output| pass.copier.output(output))
                .collect();
            let body = pass.over(&axes, |pass, index| pass.inline(body, index));
            pass.builder().plain_with(axes, body, outputs)
        }
        Op::For { inits, .. } => {
            let inits = pass.copier.values(inits);
            pass.repeat(axes[0], inits, |pass, index, carried| {
                pass.inline(body, &[vec![index], carried].concat())
            })
        }
        _ => unreachable!("only loops are clipped"),
    }
}

/// The branch or selection that gives all the body's results, and the condition without which an iteration does nothing.
pub fn guard_of<'a>(
    statement: &Statement,
    body: &'a Region,
    values: &Values,
) -> Option<(&'a Statement, Condition)> {
    let choice = definition_in(body, *body.results.first()?)?;
    let is_harmless = |own: &Statement| !own.may_fail() && own.effect() == Effect::None;
    let is_idle = |given: &[Value]| {
        body.results.iter().enumerate().all(|(position, result)| {
            let at = choice.results.iter().position(|own| own == result);
            at.is_some_and(|at| match &statement.op {
                Op::With(with) => adds_nothing(with.outputs[position], given[at], values),
                _ => given[at] == body.params[position + 1],
            })
        })
    };
    let (condition, idle) = match &choice.op {
        &Op::Pure(Expr::Select(condition, a, b)) => (condition, [a, b].map(|arm| is_idle(&[arm]))),
        Op::If {
            condition,
            then,
            otherwise,
        } => (
            *condition,
            [then, otherwise]
                .map(|arm| is_idle(&arm.results) && arm.statements.iter().all(is_harmless)),
        ),
        _ => return None,
    };
    let [_, truth] = idle;
    (idle.contains(&true) && others(body, choice).all(is_harmless))
        .then_some((choice, (condition, truth)))
}

fn adds_nothing(output: Output, element: Value, values: &Values) -> bool {
    let (Output::Fold(op, start), Some(literal)) = (output, values.as_literal(element)) else {
        return false;
    };
    let repeats_start =
        values.as_literal(start) == Some(literal) && literal.binary(op, literal) == Some(literal);
    // A sum that starts from 0.0 is never -0.0, so that adds nothing to it either.
    let is_neutral = repeats_start
        && (op.is_idempotent() || op == BinaryOp::Add && literal == Literal::zero(literal.scalar));
    is_neutral || Literal::identity(op, literal.scalar) == Some(literal)
}

/// Conditions that all hold if this one does.
pub fn conjuncts(whole: Condition, values: &Values) -> Vec<Condition> {
    let (mut pending, mut found) = (vec![whole], Vec::new());
    for _ in 0..2 * MOST_CONDITIONS {
        let Some((value, truth)) = pending.pop() else {
            break;
        };
        match values.definition(value) {
            Some(&Expr::Unary(UnaryOp::Not, a)) => pending.push((a, !truth)),
            Some(&Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b))
                if truth == (op == BinaryOp::And) =>
            {
                pending.extend([(a, truth), (b, truth)]);
            }
            _ => found.push((value, truth)),
        }
    }
    found.into_iter().unique_by(|&(value, _)| value).collect()
}
