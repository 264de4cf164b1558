//! Gives the threads strips of columns, where rows follow from each other but columns do not.
//!
//!     for (i ..) a[i] = a[i] + c * a[i - 1];   ==>   for each strip, in any order: for (i ..) a[i,strip] = a[i,strip] + c * a[i - 1,strip];
//!
//! A row that each iteration makes anew for the next is made only within the strip, and its last version is copied out.
//!
//! Legal when each loop along a row accesses what the loop makes or updates only at its own last index: no value then passes from one
//! column to another. Pays as the threads need not meet after each row, which is seldom long enough to share.

use itertools::{Either, Itertools};
use rustc_hash::FxHashSet;
use saccade_analysis::Loop;
use saccade_ir::*;

use super::Nest;
use crate::pass::Pass;

/// In columns. A narrower strip would read memory in pieces too short for the prefetcher.
const NARROWEST: i64 = 192;
const WIDEST: i64 = 768;

/// A loop along one row, of which each element needs only its own column of the arrays that change.
#[derive(Clone, Copy)]
struct Row<'a> {
    statement: &'a Statement,
    columns: Axis,
}

impl<'a> Row<'a> {
    /// The arrays that change are those `inside` the loop over the rows.
    fn find(statement: &'a Statement, inside: &FxHashSet<Value>, values: &Values) -> Option<Self> {
        let (axes, body) = match &statement.op {
            Op::With(with) => (&with.axes[..], &with.body),
            Op::For { axis, body, .. } if !body.has_loop() => (std::slice::from_ref(axis), body),
            _ => return None,
        };
        let (&columns, rows) = axes.split_last()?;
        let index = body.params[rows.len()];
        let is_changing = |value: Value| inside.contains(&value) && values.ty(value).is_counted();
        let mut keeps_to_its_column = true;
        body.walk(&mut |own| match &own.op {
            Op::Pure(Expr::Sel(array, at) | Expr::Update(array, at, _)) if is_changing(*array) => {
                keeps_to_its_column &=
                    at.len() == values.extents(*array).len() && at.last() == Some(&index);
            }
            op => op.for_each_operand(|operand| keeps_to_its_column &= !is_changing(operand)),
        });
        let is_row = |&result: &Value| {
            let extents = values.extents(result);
            let has_rank = match &statement.op {
                Op::With(_) => extents.len() == axes.len(),
                _ => !extents.is_empty(),
            };
            has_rank && !extents.iter().any(|extent| inside.contains(extent))
        };
        let fits = keeps_to_its_column
            && values.static_volume(rows) == Some(1)
            && values.may_reach(columns, 2 * NARROWEST)
            && !inside.contains(&columns.lower)
            && !inside.contains(&columns.upper)
            && statement.results.iter().all(is_row);
        if fits {
            Some(Self { statement, columns })
        } else {
            None
        }
    }

    /// The arrays that it updates, and those that it makes.
    fn arrays(self) -> (Vec<Value>, Vec<Value>) {
        match &self.statement.op {
            Op::With(with) => {
                let outputs = with.outputs.iter().zip(&self.statement.results);
                outputs.partition_map(|(output, &result)| match output.operand() {
                    Some(base) => Either::Left(base),
                    None => Either::Right(result),
                })
            }
            Op::For { inits, .. } => (inits.clone(), Vec::new()),
            _ => unreachable!("a row is a loop"),
        }
    }

    fn within(self, pass: &mut Pass<'a>, strip: Axis) {
        let columns = pass.copier.axis(self.columns);
        let part = pass.builder().intersection(columns, strip);
        let results = match &self.statement.op {
            Op::With(with) => {
                let mut axes = pass.copier.axes(&with.axes[..with.axes.len() - 1]);
                axes.push(part);
                let mut outputs = Vec::new();
                for (&output, &result) in with.outputs.iter().zip(&self.statement.results) {
                    let ty = pass.copier.ty(result);
                    outputs.push(match output {
                        Output::Fresh => Output::Into(pass.builder().expr(Expr::Unset, ty)),
                        _ => pass.copier.output(output),
                    });
                }
                let body = pass.over(&axes, |pass, index| pass.inline(&with.body, index));
                pass.builder().plain_with(axes, body, outputs)
            }
            Op::For { inits, body, .. } => {
                let inits = pass.copier.values(inits);
                pass.repeat(part, inits, |pass, index, carried| {
                    pass.inline(body, &[vec![index], carried].concat())
                })
            }
            _ => unreachable!("a row is a loop"),
        };
        pass.copier.bind_all(&self.statement.results, &results);
    }
}

pub fn share_columns<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let Some(root) =
        Loop::of(statement).filter(|root| root.body.has_loop() && root.has_fixed_shapes(values))
    else {
        return false;
    };
    let inside = root.body.defined();
    let is_scalar_work = |own: &&Statement| {
        let mut is_plain = matches!(own.op, Op::Pure(_) | Op::Check(_))
            && !own
                .results
                .iter()
                .any(|&result| values.ty(result).is_counted());
        own.for_each_use(&mut |value| {
            is_plain &= !inside.contains(&value) || !values.ty(value).is_counted()
        });
        is_plain
    };
    let rows = root
        .body
        .statements
        .iter()
        .filter(|own| !is_scalar_work(own))
        .map(|own| Row::find(own, &inside, values));
    let (Some(rows), Some(nest)) = (rows.collect::<Option<Vec<_>>>(), Nest::of(pass, statement))
    else {
        return false;
    };
    let accesses = &nest.dependences.accesses;
    let (updated, made): (Vec<_>, Vec<_>) = rows.iter().map(|row| row.arrays()).unzip();
    let (updated, made) = (updated.concat(), made.concat());
    let renewed = accesses
        .irregular
        .iter()
        .positions(Option::is_some)
        .collect_vec();
    let is_renewed = |&position: &usize| {
        let next = &root.body.results[position];
        let is_handed_on = renewed.iter().any(|&other| root.carried()[other] == *next);
        values.extents(*next).len() == 1 && (made.contains(next) || is_handed_on)
    };
    if nest.context.is_in_with_loop
        || !renewed.iter().all(is_renewed)
        || renewed.len() == root.inits.len()
        || !updated
            .iter()
            .all(|&base| accesses.variable_of(base).is_some())
        || nest.dependences.roles(root, pass.settings).is_ok()
    {
        return false;
    }
    let mut columns = rows
        .iter()
        .map(|row| pass.copier.axis(row.columns))
        .collect_vec();
    for &position in &renewed {
        let extent = pass.copier.value(values.extents(root.inits[position])[0]);
        columns.push(pass.builder().axis_to(extent));
    }
    let (iterations, inits, tiny) = (
        pass.copier.axis(root.axis),
        pass.copier.values(root.inits),
        pass.settings.tiny_blocks,
    );
    let builder = pass.builder();
    let hull = |a: Axis, b: Axis| Axis {
        lower: builder.min(a.lower, b.lower),
        upper: builder.max(a.upper, b.upper),
    };
    let all = columns
        .into_iter()
        .reduce(hull)
        .expect("the body has a loop");
    let (count, width) = cut(builder, all, tiny);
    let numbers = builder.axis_to(count);
    let mut collected = inits.clone();
    for &position in &renewed {
        collected[position] = builder.expr(Expr::Unset, builder.ty(inits[position]).clone());
    }
    let results = pass.without_rules(|pass| {
        pass.repeat(numbers, collected, |pass, number, carried| {
            let builder = pass.builder();
            builder.declare_unordered();
            let offset = builder.mul(number, width);
            let lower = builder.add(all.lower, offset);
            let strip = Axis {
                lower,
                upper: builder.add(lower, width),
            };
            pass.locally(|pass| {
                for &row in &rows {
                    pass.replace(row.statement.results[0], move |pass, _| {
                        row.within(pass, strip)
                    });
                }
                let mut starts = carried.clone();
                renewed
                    .iter()
                    .for_each(|&position| starts[position] = inits[position]);
                let mut ends = pass.repeat(iterations, starts, |pass, index, carried| {
                    pass.inline(root.body, &[vec![index], carried].concat())
                });
                for &position in &renewed {
                    ends[position] =
                        copy_strip(pass.builder(), ends[position], carried[position], strip);
                }
                ends
            })
        })
    });
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks.add(
        root.site(),
        "runs down strips of columns, which the threads share",
    );
    true
}

/// The number of strips, which is one or even, and their width, which is a multiple of any vector's.
fn cut(builder: &mut Builder, all: Axis, tiny: bool) -> (Value, Value) {
    let (narrowest, widest, step) = if tiny {
        (2, 3, 1)
    } else {
        (NARROWEST, WIDEST, 16)
    };
    let (length, one) = (builder.length(all), builder.index(1));
    let pairs = builder.strips(all, 2 * widest).upper;
    let (even, is_wide) = (
        builder.times(pairs, 2),
        builder.non_negative(builder.affine(length) - 2 * narrowest),
    );
    let count = builder.select(is_wide, even, one);
    let count = builder.max(count, one);
    let least = builder.binary(BinaryOp::Div, length, count);
    let least = builder.plus(least, 1);
    let least = builder.axis_to(least);
    let steps = builder.strips(least, step).upper;
    (count, builder.times(steps, step))
}

fn copy_strip(builder: &mut Builder, from: Value, to: Value, strip: Axis) -> Value {
    let whole = builder.axis_to(builder.extents(to)[0]);
    let axes = vec![builder.intersection(whole, strip)];
    let index = builder.open_loop(&axes);
    let element = builder.sel(from, &index);
    let body = builder.close(vec![element]);
    builder.plain_with(axes, body, vec![Output::Into(to)])[0]
}
