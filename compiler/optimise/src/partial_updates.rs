//! Turns a new array that keeps a loop's old elements outside a moving box into an update of that box.
//!
//!     for (k ..) a = { [i,j] -> i > k ? e : a[i,j] };   ==>   for (k ..) a = with { ([k+1,0] <= [i,j] < [m,n]) : e; } : modarray(a);
//!
//! Legal when nothing outside the branch can fail. Pays as the elements outside the box are not copied, and as it is then the
//! same program as the loops that do so.

use itertools::Itertools;
use saccade_analysis::condition_facts;
use saccade_ir::*;

use crate::pass::{Pass, others};

pub fn narrow<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let (Op::With(with), values) = (&statement.op, pass.values) else {
        return false;
    };
    let Some(
        choice @ Statement {
            op:
                Op::If {
                    condition,
                    then,
                    otherwise,
                },
            ..
        },
    ) = with.body.statements.last()
    else {
        return false;
    };
    let kept = |branch: &Region| match (&branch.statements[..], &branch.results[..]) {
        (
            [
                Statement {
                    op: Op::Pure(Expr::Sel(array, at)),
                    results,
                    ..
                },
            ],
            given,
        ) if results == given && *at == with.body.params => Some(*array),
        _ => None,
    };
    let Some((array, truth)) = kept(otherwise)
        .map(|array| (array, true))
        .or(kept(then).map(|array| (array, false)))
    else {
        return false;
    };
    let (mut facts, inside, context) = (
        Vec::new(),
        with.body.defined(),
        pass.contexts().around(&with.body),
    );
    let axis_of = |fact: &Affine| {
        let (atom, factor) = *fact
            .terms
            .iter()
            .filter(|term| inside.contains(&term.0))
            .exactly_one()
            .ok()?;
        with.body
            .params
            .iter()
            .position(|&index| index == atom)
            .filter(|_| factor.abs() == 1)
    };
    if with.outputs != [Output::Fresh]
        || choice.results != with.body.results
        || values.ty(array) != values.ty(statement.results[0])
        || context.is_in_with_loop
        || !context
            .indices
            .last()
            .is_some_and(|&iteration| array > iteration && !inside.contains(&array))
        || !others(&with.body, choice).all(|own| matches!(own.op, Op::Pure(_)))
        || !condition_facts(values, *condition, truth, &mut facts)
        || !facts.iter().all(|fact| axis_of(fact).is_some())
        || !facts.iter().any(|fact| {
            context
                .indices
                .iter()
                .any(|&iteration| fact.coefficient(iteration) != 0)
        })
    {
        return false;
    }

    let (mut axes, base) = (pass.copier.axes(&with.axes), pass.copier.value(array));
    for fact in &facts {
        let axis = axis_of(fact).expect("each fact bounds an axis");
        let rest = pass.copier.form(&fact.without(with.body.params[axis]));
        axes[axis] =
            pass.builder()
                .clipped(axes[axis], fact.coefficient(with.body.params[axis]), rest);
    }
    let body = pass.over(&axes, |pass, index| {
        pass.copier.bind_all(&with.body.params, index);
        pass.statements(others(&with.body, choice));
        pass.contents(if truth { then } else { otherwise })
    });
    let results = pass
        .builder()
        .plain_with(axes, body, vec![Output::Into(base)]);
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks.add(
        statement.site,
        "changes only a box, so is built as an update",
    );
    true
}
