//! Turns a condition on a fold's index into one of its bounds.
//!
//!     { [i,j] -> sum({ [p] -> p <= i ? a[i,p] * b[p,j] : 0.0 | [p] < [n] }) }   ==>   .. | [p] < [min(n, i + 1)] ..
//!
//! Legal when the other iterations add nothing, and nothing outside the branch can fail. Pays by skipping them, and leaves
//! a contraction. A bound that moves with the last axis would keep that axis out of vector lanes, so none is made.

use saccade_ir::*;

use crate::pass::{Pass, definition_in, others};

pub fn narrow<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::With(outer) = &statement.op else {
        return false;
    };
    let values = pass.values;
    let found = outer
        .body
        .statements
        .iter()
        .find_map(|inner| Some((inner, find(inner, outer, values)?)));
    let Some((inner, triangle)) = found.filter(|_| outer.axes.len() > 1) else {
        return false;
    };
    pass.locally(|pass| {
        pass.replace(inner.results[0], move |pass, inner| {
            triangle.build(pass, inner)
        });
        pass.copy(statement);
    });
    pass.remarks.add(inner.site, "its condition became a bound");
    true
}

struct Triangle<'a> {
    fold: &'a With,
    /// The `If` or `Select` that gives the element.
    choice: &'a Statement,
    /// The iterations that count are those where this is not negative.
    form: Affine,
    /// The value that the choice's condition has there.
    truth: bool,
}

fn find<'a>(statement: &'a Statement, outer: &With, values: &Values) -> Option<Triangle<'a>> {
    let Op::With(fold) = &statement.op else {
        return None;
    };
    let (&[Output::Fold(op, start)], &[iteration]) = (&fold.outputs[..], &fold.body.params[..])
    else {
        return None;
    };
    let choice = definition_in(&fold.body, fold.body.results[0])?;
    let (condition, arms) = match &choice.op {
        &Op::Pure(Expr::Select(condition, a, b)) => (condition, [(a, false), (b, false)]),
        Op::If {
            condition,
            then,
            otherwise,
        } if choice.results.len() == 1 => (
            *condition,
            [then, otherwise].map(|arm| (arm.results[0], arm.may_fail())),
        ),
        _ => return None,
    };
    // A sum that starts from 0.0 is never -0.0, so that adds nothing to it either.
    let is_idle = |(element, may_fail): (Value, bool)| {
        values.as_literal(element).is_some_and(|literal| {
            let repeats_start = values.as_literal(start) == Some(literal)
                && literal.binary(op, literal) == Some(literal);
            let is_neutral = repeats_start
                && (op.is_idempotent()
                    || op == BinaryOp::Add && literal == Literal::zero(literal.scalar));
            !may_fail && (is_neutral || Literal::identity(op, literal.scalar) == Some(literal))
        })
    };
    let truth = is_idle(arms[1]);
    let &Expr::Unary(UnaryOp::NonNegative, form) = values.definition(condition)? else {
        return None;
    };
    let form = if truth {
        values.affine(form)
    } else {
        -values.affine(form) - 1
    };
    let (rows, inside) = (
        &outer.body.params[..outer.axes.len() - 1],
        outer.body.defined(),
    );
    let is_bound = form.coefficient(iteration).abs() == 1
        && form
            .without(iteration)
            .atoms()
            .all(|atom| rows.contains(&atom) || !inside.contains(&atom));
    let is_alone =
        !others(&fold.body, choice).any(Statement::may_fail) && statement.effect() == Effect::None;
    ((truth || is_idle(arms[0])) && is_bound && is_alone).then_some(Triangle {
        fold,
        choice,
        form,
        truth,
    })
}

impl<'a> Triangle<'a> {
    fn build(&self, pass: &mut Pass<'a>, statement: &'a Statement) {
        let (fold, iteration) = (self.fold, self.fold.body.params[0]);
        let (mut axis, rest) = (
            pass.copier.axis(fold.axes[0]),
            Expr::Affine(self.form.without(iteration)),
        );
        let (rest, builder) = (pass.copier.expr(&rest, iteration), pass.builder());
        if self.form.coefficient(iteration) > 0 {
            let least = builder.times(rest, -1);
            axis.lower = builder.max(axis.lower, least);
        } else {
            let end = builder.plus(rest, 1);
            axis.upper = builder.min(axis.upper, end);
        }
        let body = pass.over(&[axis], |pass, index| {
            pass.copier.bind(iteration, index[0]);
            pass.statements(others(&fold.body, self.choice));
            match &self.choice.op {
                &Op::Pure(Expr::Select(_, a, b)) => {
                    vec![pass.copier.value(if self.truth { a } else { b })]
                }
                Op::If {
                    then, otherwise, ..
                } => pass.contents(if self.truth { then } else { otherwise }),
                _ => unreachable!("a choice is a branch or a selection"),
            }
        });
        let outputs = vec![pass.copier.output(fold.outputs[0])];
        let results = pass.builder().plain_with(vec![axis], body, outputs);
        pass.copier.bind_all(&statement.results, &results);
    }
}
