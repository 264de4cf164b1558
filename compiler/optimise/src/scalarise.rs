//! Scalarisation: a with-loop whose cells are with-loops becomes one with more axes.
//!
//!     { [i] -> { [j] -> a[i,j] * x[i] } }   ==>   { [i,j] -> a[i,j] * x[i] }
//!
//! Legal when the body has no effects. Pays when what the body does besides making the cell is cheap, for that is
//! now done for each element.

use itertools::Itertools;
use saccade_ir::*;

use crate::pass::{Pass, are_cheap, definition_in};

pub fn scalarise<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::With(with) = &statement.op else {
        return false;
    };
    let values = pass.values;
    let cell_shapes = statement
        .results
        .iter()
        .map(|&result| values.extents(result).get(with.axes.len()..));
    let Ok(Some(cell_shape @ [_, ..])) = cell_shapes.into_iter().all_equal_value() else {
        return false;
    };
    let Some(makers) = cell_makers(pass, &with.body, &with.body.results) else {
        return false;
    };
    if statement.effect() != Effect::None {
        return false;
    }
    makers.iter().for_each(|maker| pass.defer(maker, false));
    let mut axes = pass.copier.axes(&with.axes);
    for extent in pass.copier.values(cell_shape) {
        axes.push(pass.builder().axis_to(extent));
    }
    if with
        .body
        .statements
        .iter()
        .any(|code| !matches!(code.op, Op::With(_)) && code.may_fail())
    {
        let (outer, inner) = axes.split_at(with.axes.len());
        pass.check_if_empty(inner, outer, |pass, index| {
            pass.copier.bind_all(&with.body.params, index);
            pass.statements(&with.body.statements);
            makers
                .iter()
                .filter(|maker| {
                    with.body
                        .statements
                        .iter()
                        .any(|code| std::ptr::eq(code, **maker))
                })
                .for_each(|maker| branch_checks(pass, maker));
        });
    }
    let outputs = with
        .outputs
        .iter()
        .map(|&output| pass.copier.output(output))
        .collect_vec();
    let body = pass.over(&axes, |pass, index| {
        let (outer, inner) = index.split_at(with.axes.len());
        pass.copier.bind_all(&with.body.params, outer);
        pass.statements(&with.body.statements);
        with.body
            .results
            .iter()
            .map(|&cell| pass.read(cell, inner))
            .collect()
    });
    makers
        .iter()
        .flat_map(|maker| &maker.results)
        .for_each(|result| _ = pass.deferred.remove(result));
    let results = pass.builder().plain_with(axes, body, outputs);
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks
        .add(statement.site, "merged with the with-loop that is its cell");
    true
}

/// Builds the checks in the branches that choose a cell.
fn branch_checks<'a>(pass: &mut Pass<'a>, maker: &'a Statement) {
    let Op::If {
        condition,
        then,
        otherwise,
    } = &maker.op
    else {
        return;
    };
    let (condition, yes) = (pass.copier.value(*condition), pass.builder().bool(true));
    let passed = pass.choose(condition, |pass, truth| {
        let branch = if truth { then } else { otherwise };
        pass.statements(&branch.statements);
        let makers = branch.statements.iter().filter(|code| {
            code.results
                .iter()
                .any(|result| pass.deferred.contains_key(result))
        });
        makers
            .collect_vec()
            .into_iter()
            .for_each(|inner| branch_checks(pass, inner));
        vec![yes]
    });
    pass.builder()
        .check(passed[0], "a check of an empty cell failed", Vec::new());
}

/// The statements that make the cells and can give their elements singly, if all else in the region is cheap.
pub fn cell_makers<'a>(
    pass: &Pass<'a>,
    region: &'a Region,
    cells: &[Value],
) -> Option<Vec<&'a Statement>> {
    let values = pass.values;
    let mut makers: Vec<&Statement> = Vec::new();
    let mut pending = cells.to_vec();
    while let Some(cell) = pending.pop() {
        if matches!(
            values.definition(cell),
            Some(Expr::Pack(_) | Expr::Undefined)
        ) {
            return None;
        }
        let Some(maker) = definition_in(region, cell) else {
            continue;
        };
        let is_whole_array =
            |&result: &Value| pass.uses[result.index()] == 1 && values.ty(result).is_counted();
        match &maker.op {
            _ if makers.iter().any(|known| std::ptr::eq(*known, maker)) => continue,
            Op::Pure(Expr::Slice(..) | Expr::Constant(_)) => continue,
            _ if !maker.results.iter().all(is_whole_array) => return None,
            Op::Pure(Expr::Reshape(source)) => pending.push(*source),
            Op::With(with) => {
                let is_flat = |&result: &Value| values.extents(result).len() == with.axes.len();
                if with.outputs.iter().any(|output| *output != Output::Fresh)
                    || !maker.results.iter().all(is_flat)
                {
                    return None;
                }
            }
            Op::If {
                then, otherwise, ..
            } => {
                makers.extend(cell_makers(pass, then, &then.results)?);
                makers.extend(cell_makers(pass, otherwise, &otherwise.results)?);
            }
            _ => return None,
        }
        makers.push(maker);
    }
    let rest = region
        .statements
        .iter()
        .filter(|statement| !makers.iter().any(|maker| std::ptr::eq(*maker, *statement)));
    let mut is_read_whole = true;
    for statement in &region.statements {
        let is_maker = makers.iter().any(|maker| std::ptr::eq(*maker, statement));
        let is_made = |value: Value| makers.iter().any(|maker| maker.results.contains(&value));
        if !is_maker {
            statement.for_each_use(&mut |value| is_read_whole &= !is_made(value));
        }
    }
    (is_read_whole && are_cheap(rest, values)).then_some(makers)
}
