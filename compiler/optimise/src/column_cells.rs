//! Takes the folds out of a with-loop that makes a cell from each column of a matrix.
//!
//!     { [j] -> a[.,j] / sum(a[.,j]) }   ==>   t = { [j] -> sum(a[.,j]) }; { [j] -> a[.,j] / t[j] }
//!
//! Always legal. Pays as the folds then run side by side along the rows, and the cells merge with their with-loop, which
//! may take its axes in the order of memory or fold into a transposition.

use itertools::Itertools;
use saccade_analysis::{Stride, Variance};
use saccade_ir::*;

use crate::epilogues::tabulate_folds;
use crate::pass::{Pass, are_cheap};

pub fn separate_folds<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let (Op::With(with), values) = (&statement.op, pass.values) else {
        return false;
    };
    let code = &with.body.statements;
    let is_array = |&value: &Value| values.ty(value).is_counted();
    let has_long_cell = |&cell: &Value| {
        is_array(&cell)
            && values
                .static_shape(cell)
                .is_none_or(|shape| shape[0] >= cost::LARGEST_WINDOW)
    };
    if with.axes.len() > 1
        || !with.body.results.iter().all(has_long_cell)
        || statement.effect() != Effect::None
    {
        return false;
    }
    let is_fold = |own: &Statement| {
        matches!(&own.op, Op::With(fold) if runs_down_a_column(fold, with, values))
            && !own.results.iter().any(is_array)
    };
    let folds = code.iter().positions(is_fold).collect_vec();
    let Some(&last) = folds.last() else {
        return false;
    };
    if !are_cheap(code[..last].iter().filter(|own| !is_fold(own)), values) {
        return false;
    }
    pass.without_rules(|pass| tabulate_folds(pass, statement, with, &folds));
    pass.remarks
        .add(statement.site, "its folds down the columns run first");
    true
}

fn runs_down_a_column(fold: &With, outer: &With, values: &Values) -> bool {
    let indices = [outer.body.params[0], fold.body.params[fold.axes.len() - 1]];
    let variance = Variance::of(&outer.body, &indices, values);
    fold.body.any(&|read| match &read.op {
        Op::Pure(Expr::Sel(array, at)) => {
            [0, 1].map(|index| variance.stride(*array, at, index))
                == [Stride::Contiguous, Stride::Scattered]
        }
        _ => false,
    })
}
