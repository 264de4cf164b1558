//! Turns a new array that has something to compute only within a box into an update of that box.
//!
//!     for (k ..) a = { [i,j] -> i > k ? e : a[i,j] };   ==>   for (k ..) a = with { ([k+1,0] <= [i,j] < [m,n]) : e; } : modarray(a);
//!     r = { [j] -> j >= k ? sum(..) : 0 };              ==>   r = with { ([k] <= [j] < [n]) : sum(..); } : modarray(zeros);
//!
//! Legal when nothing outside the branch can fail. The first pays as the elements outside the box are not copied, and as it is
//! then the same program as the loops that do so. The second lets the folds down a matrix's columns be regrouped.

use itertools::Itertools;
use saccade_analysis::condition_facts;
use saccade_ir::*;

use crate::pass::{Pass, others};

/// A with-loop that ends in a branch on a box.
struct Boxed<'a> {
    statement: &'a Statement,
    with: &'a With,
    choice: &'a Statement,
    within: &'a Region,
    outside: &'a Region,
    /// The forms that are not negative within the box, each with the axis that it bounds.
    facts: Vec<(usize, Affine)>,
}

impl<'a> Boxed<'a> {
    /// `is_idle` tells the arm that lies outside the box.
    fn of(
        statement: &'a Statement,
        values: &Values,
        is_idle: impl Fn(&With, &Region) -> bool,
    ) -> Option<Self> {
        let Op::With(with) = &statement.op else {
            return None;
        };
        let choice = with.body.statements.last()?;
        let Op::If {
            condition,
            then,
            otherwise,
        } = &choice.op
        else {
            return None;
        };
        let (truth, within, outside) = [(true, then, otherwise), (false, otherwise, then)]
            .into_iter()
            .find(|arms| is_idle(with, arms.2))?;
        let mut facts = Vec::new();
        if with.outputs != [Output::Fresh]
            || choice.results != with.body.results
            || !others(&with.body, choice).all(|own| matches!(own.op, Op::Pure(_)))
            || !condition_facts(values, *condition, truth, &mut facts)
        {
            return None;
        }
        let inside = with.body.defined();
        let with_axis = |fact: Affine| {
            let moving = fact.terms.iter().filter(|term| inside.contains(&term.0));
            let (atom, factor) = *moving.exactly_one().ok()?;
            let axis = with.body.params.iter().position(|&index| index == atom)?;
            (factor.abs() == 1).then_some((axis, fact))
        };
        let facts = facts.into_iter().map(with_axis).collect::<Option<_>>()?;
        Some(Self {
            statement,
            with,
            choice,
            within,
            outside,
            facts,
        })
    }

    fn update(&self, pass: &mut Pass<'a>, base: Value) {
        let (body, mut axes) = (&self.with.body, pass.copier.axes(&self.with.axes));
        for (axis, fact) in &self.facts {
            let index = body.params[*axis];
            let rest = pass.copier.form(&fact.without(index));
            axes[*axis] = pass
                .builder()
                .clipped(axes[*axis], fact.coefficient(index), rest);
        }
        let body = pass.over(&axes, |pass, index| {
            pass.copier.bind_all(&body.params, index);
            pass.statements(others(body, self.choice));
            pass.contents(self.within)
        });
        let results = pass
            .builder()
            .plain_with(axes, body, vec![Output::Into(base)]);
        pass.copier.bind_all(&self.statement.results, &results);
        pass.remarks.add(
            self.statement.site,
            "changes only a box, so is built as an update",
        );
    }
}

/// The array whose element at the with-loop's own index is all that the arm gives.
fn kept(with: &With, arm: &Region) -> Option<Value> {
    let read = arm.statements.iter().exactly_one().ok()?;
    match &read.op {
        Op::Pure(Expr::Sel(array, at))
            if read.results == arm.results && *at == with.body.params =>
        {
            Some(*array)
        }
        _ => None,
    }
}

pub fn narrow<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let Some(boxed) = Boxed::of(statement, values, |with, arm| kept(with, arm).is_some()) else {
        return false;
    };
    let array = kept(boxed.with, boxed.outside).expect("it is the idle arm");
    let context = pass.contexts().around(&boxed.with.body);
    let moves = |(_, fact): &(usize, Affine)| {
        context
            .indices
            .iter()
            .any(|&iteration| fact.coefficient(iteration) != 0)
    };
    let pays = values.ty(array) == values.ty(statement.results[0])
        && !context.is_in_with_loop
        && context
            .indices
            .last()
            .is_some_and(|&iteration| array > iteration)
        && !boxed.with.body.defined().contains(&array)
        && boxed.facts.iter().any(moves);
    if pays {
        let base = pass.copier.value(array);
        boxed.update(pass, base);
    }
    pays
}

fn of_folds<'a>(statement: &'a Statement, values: &Values) -> Option<Boxed<'a>> {
    let is_fill = |with: &With, arm: &Region| {
        with.axes.len() == 1
            && arm.statements.is_empty()
            && arm
                .results
                .iter()
                .all(|&own| values.as_literal(own).is_some())
    };
    Boxed::of(statement, values, is_fill).filter(|boxed| boxed.within.has_loop())
}

pub fn has_folds_in_a_box(statement: &Statement, values: &Values) -> bool {
    of_folds(statement, values).is_some()
}

pub fn fill_first<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let is_outermost = |boxed: &Boxed| !pass.contexts().around(&boxed.with.body).is_in_with_loop;
    let Some(boxed) = of_folds(statement, pass.values).filter(is_outermost) else {
        return false;
    };
    let extents = pass
        .copier
        .values(pass.values.extents(statement.results[0]));
    let element = pass.copier.value(boxed.outside.results[0]);
    let base = pass.builder().tabulate(&extents, |_, _| element);
    boxed.update(pass, base);
    true
}
