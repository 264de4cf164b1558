//! Computes a product transposed, if the length of its fold moves with the column.
//!
//!     { [i,j] -> sum({ [p] -> a[i,p] * u[p,j] | [p] <= [j] }) }   ==>   t = { [j,i] -> the same }; { [i,j] -> t[j,i] }
//!
//! Legal when what comes before the fold can be done again. Pays as the lanes then share their bounds, so it is a contraction.

use itertools::Itertools;
use saccade_analysis::Variance;
use saccade_ir::{Effect, Expr, Function, Op, Output, Rewriter, Statement, Values, With};
use saccade_schedule::{Context, Kind};

use crate::pass::{self, Pass, Rule, are_cheap};

pub fn turn(function: &mut Function, context: &mut Context) -> bool {
    !context.settings.strict_float
        && pass::apply_where(
            function,
            context,
            |statement, values| find(statement, values).is_some(),
            &[Rule::step(Kind::Distribute, transposed)],
        )
}

/// The with-loop, and the position of the fold in its body.
fn find<'a>(statement: &'a Statement, values: &Values) -> Option<(&'a With, usize)> {
    let Op::With(with) = &statement.op else {
        return None;
    };
    let (&[row, column], statements) = (&with.body.params[..], &with.body.statements) else {
        return None;
    };
    let position = statements
        .iter()
        .positions(|own| own.op.is_loop())
        .exactly_one()
        .ok()?;
    let Op::With(fold) = &statements[position].op else {
        return None;
    };
    let (&[axis], [Output::Fold(..)]) = (&fold.axes[..], &fold.outputs[..]) else {
        return None;
    };
    let variance = Variance::of(&with.body, &[row, column, fold.body.params[0]], values);
    let [rows, columns, terms] = [0, 1, 2].map(Variance::bit);
    let mut operands = Vec::new();
    fold.body.walk(&mut |read| {
        if let Op::Pure(Expr::Sel(_, at)) = &read.op {
            operands.push(at.iter().fold(0, |mask, &at| mask | variance.own_mask(at)));
        }
    });
    let mut ends = [axis.lower, axis.upper].map(|end| variance.mask(end));
    ends.sort_unstable();
    let fits = ends == [0, columns]
        && operands.contains(&(rows | terms))
        && operands.contains(&(columns | terms))
        && !operands
            .iter()
            .any(|mask| mask & rows != 0 && mask & columns != 0)
        && !with.has_folds()
        && !fold.body.has_loop()
        && statement.effect() == Effect::None
        && are_cheap(&statements[..position], values);
    fits.then_some((with, position))
}

fn transposed<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some((with, position)) = find(statement, pass.values) else {
        return false;
    };
    let fold = &with.body.statements[position];
    let axes = pass.copier.axes(&with.axes);
    let turned = [1, 0].map(|axis| {
        let length = pass.builder().length(axes[axis]);
        pass.builder().axis_to(length)
    });
    let body = pass.over(&turned, |pass, offsets| {
        for axis in 0..2 {
            let index = pass.builder().add(axes[axis].lower, offsets[1 - axis]);
            pass.builder().assume_within(index, axes[axis]);
            pass.copier.bind(with.body.params[axis], index);
        }
        pass.statements(&with.body.statements[..=position]);
        pass.copier.values(&fold.results)
    });
    let table = pass
        .builder()
        .plain_with(turned.to_vec(), body, vec![Output::Fresh])[0];
    pass.locally(|pass| {
        pass.replace(fold.results[0], move |pass, fold| {
            let index = pass.copier.values(&with.body.params);
            let offsets = [1, 0].map(|axis| pass.builder().sub(index[axis], axes[axis].lower));
            let total = pass.builder().sel(table, &offsets);
            pass.copier.bind(fold.results[0], total);
        });
        pass.copy(statement);
    });
    pass.remarks.add(
        fold.site,
        "computed transposed, as its length moves with the column",
    );
    true
}
