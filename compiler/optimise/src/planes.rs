//! Computes the few planes of an array together, such as the components of a field.
//!
//!     { [q,i,j] -> q == 0 ? f(i, j) : g(i, j) | [q] < [2] }   ==>   c = { [i,j] -> [f(i, j), g(i, j)] }; { [q,i,j] -> c[i,j,q] }
//!
//! Always legal. Pays as the choice by plane goes, and what the planes share is computed once, so their producers fold.
//! When folding is over, the second with-loop and `c` become one nest that stores each element where it belongs.

use itertools::Itertools;
use saccade_analysis::Variance;
use saccade_ir::*;
use saccade_schedule::Context;

use crate::pass::Pass;

fn planes(with: &With, values: &Values) -> Option<i64> {
    let is_long = |&axis: &Axis| {
        values
            .static_length(axis)
            .is_none_or(|length| length > cost::LONGEST_LIST)
    };
    let count = values
        .static_length(with.axes[0])
        .filter(|count| (2..=cost::LONGEST_LIST).contains(count))?;
    let is_flat = with.outputs == [Output::Fresh] && !values.ty(with.body.results[0]).is_counted();
    if is_flat && with.axes.len() > 1 && with.axes[1..].iter().all(is_long) {
        Some(count)
    } else {
        None
    }
}

pub fn unroll<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let (Op::With(with), values) = (&statement.op, pass.values) else {
        return false;
    };
    let Some(count) = planes(with, values) else {
        return false;
    };
    let variance = Variance::of(&with.body, &with.body.params, values);
    let chooses = |inner: &Statement| match inner.op {
        Op::If { condition, .. } => variance.mask(condition) == 1,
        Op::Pure(Expr::Sel(list, ref at)) => {
            matches!(values.definition(list), Some(Expr::Pack(_)))
                && variance.mask(list) > 1
                && at.iter().all(|&own| variance.mask(own) <= 1)
        }
        _ => false,
    };
    if !with.body.any(&chooses)
        || with.body.has_loop()
        || with.body.has_call()
        || with.body.size() > cost::MEDIUM_BODY
    {
        return false;
    }
    let (axes, element) = (
        pass.copier.axes(&with.axes),
        values.element(statement.results[0]),
    );
    let body = pass.over(&axes[1..], |pass, index| {
        let plane = |plane: i64| {
            let index = [&[pass.builder().index(plane)], index].concat();
            pass.inline(&with.body, &index)[0]
        };
        let elements = (0..count).map(plane).collect();
        vec![pass.builder().pack(element, &[count], elements)]
    });
    let builder = pass.builder();
    let cells = builder.with(
        With {
            axes: axes[1..].to_vec(),
            body,
            outputs: vec![Output::Fresh],
            combine: None,
        },
        &[vec![axes[0].upper]],
    )[0];
    let extents = axes.iter().map(|axis| axis.upper).collect_vec();
    let array = builder.tabulate(&extents, |builder, index| {
        builder.sel(cells, &[&index[1..], &index[..1]].concat())
    });
    pass.copier.bind(statement.results[0], array);
    pass.remarks
        .add(statement.site, "its planes are computed together");
    true
}

/// The array whose last axis the with-loop moves to the front.
fn moved(statement: &Statement, values: &Values) -> Option<Value> {
    let Op::With(with) = &statement.op else {
        return None;
    };
    let [read] = &with.body.statements[..] else {
        return None;
    };
    let Op::Pure(Expr::Sel(cells, subscripts)) = &read.op else {
        return None;
    };
    planes(with, values)?;
    let mut extents = values.extents(statement.results[0]).to_vec();
    // A fold gives a scalar.
    extents.first()?;
    extents.rotate_left(1);
    let is_move = read.results == with.body.results
        && *subscripts == [&with.body.params[1..], &with.body.params[..1]].concat()
        && values.extents(*cells) == extents;
    if is_move { Some(*cells) } else { None }
}

pub fn store_in_place(function: &mut Function, context: &mut Context) -> bool {
    let values = &function.values;
    let mut pairs = Vec::new();
    let mut find = |region: &Region| {
        for (maker, mover) in region.statements.iter().tuple_windows() {
            if let (Op::With(with), Some(cells)) = (&maker.op, moved(mover, values))
                && maker.results == [cells]
                && matches!(values.definition(with.body.results[0]), Some(Expr::Pack(_)))
                && maker.effect() == Effect::None
            {
                pairs.push((cells, mover.results[0]));
            }
        }
    };
    find(&function.body);
    function
        .body
        .walk(&mut |statement| statement.op.regions().for_each(&mut find));
    if pairs.is_empty() {
        return false;
    }
    let mut pass = Pass::new(function, context.settings, &[]);
    pairs.retain(|pair| pass.uses[pair.0.index()] == 1);
    for (cells, array) in pairs {
        pass.replace(cells, move |pass, maker| {
            let Op::With(with) = &maker.op else {
                unreachable!("a with-loop makes the cells")
            };
            let (axes, ty) = (pass.copier.axes(&with.axes), pass.copier.ty(array));
            let unset = pass.builder().expr(Expr::Unset, ty);
            let filled = pass.nest(&axes, Vec::new(), vec![unset], &|pass, index, array| {
                vec![store_cell(pass, with, index, array[0])]
            })[0];
            pass.replace_by(array, filled);
        });
    }
    pass.finish().install(function, context)
}

fn store_cell<'a>(pass: &mut Pass<'a>, with: &'a With, index: &[Value], mut array: Value) -> Value {
    let cell = pass.inline(&with.body, index)[0];
    let builder = pass.builder();
    for (plane, element) in (0..).zip(builder.unpack(cell)) {
        let place = [&[builder.index(plane)], index].concat();
        array = builder.update(array, &place, element);
    }
    array
}
