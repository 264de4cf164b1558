//! Turns a condition on the remainder of a loop's index into its step, where the other iterations do nothing.
//!
//!     for (j = 1; j < n; j++) if ((i + j) % 2 == c) u[i,j] = ..;   ==>   for (j = 1 + (c - i - 1) mod 2; j < n; j += 2) u[i,j] = ..;
//!
//! Legal as the iterations that are dropped left the carried values as they were, and could not fail. Pays where the loop reads
//! what it updates: the analysis then sees that the iterations which remain are independent.

use itertools::Itertools;
use saccade_analysis::Loop;
use saccade_ir::*;

use crate::clipping::{Condition, conjuncts, guard_of};
use crate::pass::Pass;

/// A condition that holds where `index + offset` leaves this remainder.
struct Phase {
    condition: Condition,
    offset: Affine,
    period: i64,
    remainder: Affine,
}

impl Phase {
    fn of(condition: Condition, root: Loop, values: &Values) -> Option<Self> {
        let (value, truth) = condition;
        let &Expr::Unary(test, form) = values.definition(value)? else {
            return None;
        };
        if !matches!(test, UnaryOp::IsZero | UnaryOp::NonNegative) {
            return None;
        }
        let (form, inside) = (values.affine(form), root.body.defined());
        let atom = form
            .atoms()
            .filter(|atom| inside.contains(atom))
            .exactly_one()
            .ok()?;
        let &Expr::Binary(BinaryOp::Mod, dividend, period) = values.definition(atom)? else {
            return None;
        };
        let period = values
            .as_integer(period)
            .filter(|period| (2..=cost::SHORTEST_ROW).contains(period))?;
        let offset = values.affine(dividend) - Affine::atom(root.index());
        if offset.atoms().any(|atom| inside.contains(&atom)) {
            return None;
        }
        let (factor, rest) = (form.coefficient(atom), form.without(atom));
        let remainder = match (test, truth) {
            (UnaryOp::IsZero, true) if factor.abs() == 1 => rest * -factor,
            (UnaryOp::IsZero, false) if factor.abs() == 1 && period == 2 => rest * factor + 1,
            (UnaryOp::NonNegative, _) => {
                let rest = rest.as_constant()?;
                let meets = |remainder: &i64| (factor * remainder + rest >= 0) == truth;
                Affine::constant((0..period).filter(meets).exactly_one().ok()?)
            }
            _ => return None,
        };
        Some(Self {
            condition,
            offset,
            period,
            remainder,
        })
    }
}

pub fn stride<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let Some(root) = Loop::of(statement).filter(|root| root.has_fixed_shapes(values)) else {
        return false;
    };
    let Some((choice, whole)) = guard_of(statement, root.body, values) else {
        return false;
    };
    let mut own_reads = 0;
    choice.walk(&mut |own| {
        own_reads += usize::from(
            matches!(own.op, Op::Pure(Expr::Sel(array, _)) if root.carried().contains(&array)),
        );
    });
    let mut conditions = conjuncts(whole, values).into_iter();
    let Some(phase) = conditions
        .find_map(|own| Phase::of(own, root, values))
        .filter(|_| own_reads > 1)
    else {
        return false;
    };
    let (axis, inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    let [offset, remainder] = [&phase.offset, &phase.remainder].map(|form| pass.copier.form(form));
    let builder = pass.builder();
    let period = builder.index(phase.period);
    let remainders = builder.axis_to(period);
    let is_a_remainder = builder.within(remainder, remainders);
    if builder.decide(is_a_remainder) != Some(true) {
        return false;
    }
    let gap = builder.from_affine(
        builder.affine(remainder) - builder.affine(offset) - builder.affine(axis.lower),
    );
    let skipped = builder.binary(BinaryOp::Mod, gap, period);
    let first = builder.add(axis.lower, skipped);
    let raised = builder
        .from_affine(builder.affine(axis.upper) - builder.affine(first) + (phase.period - 1));
    let count = builder.binary(BinaryOp::Div, raised, period);
    let steps = builder.axis_to(count);
    let results = pass.locally(|pass| {
        let (value, truth) = phase.condition;
        let truth = pass.builder().bool(truth);
        pass.replace_by(value, truth);
        pass.repeat(steps, inits, |pass, step, carried| {
            let builder = pass.builder();
            let index =
                builder.from_affine(builder.affine(first) + builder.affine(step) * phase.period);
            builder.assume_within(index, axis);
            pass.inline(root.body, &[vec![index], carried].concat())
        })
    });
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks
        .add(statement.site, "its condition became a step");
    true
}
