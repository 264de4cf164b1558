//! Folds the columns of a large matrix a few rows at a time.
//!
//!     { [j] -> sum({ [i] -> a[i,j] * t[i] }) }   ==>   y = zeros; for (g ..) y = { [j] -> y[j] + sum of 8 rows from 8 g on };
//! A *companion*, which makes an element from each row of the same matrix, is computed with those rows, so the matrix is read once.
//!
//! Legal because a fold may be regrouped. Pays because memory is then read along its rows, and the loop over the groups
//! is an accumulation that threads can share. A matrix that fits the cache is quicker with its totals in registers.

mod companion;

use self::companion::Companion;
use itertools::Itertools;
use saccade_analysis::{Loop, Stride, Variance, reduction_between};
use saccade_ir::*;
use saccade_schedule::{Context, Kind};

use crate::pass::{self, Pass, Rule, are_cheap, definition_in, own_reads};

const ROWS_AT_ONCE: i64 = 8;

pub fn by_rows(function: &mut Function, context: &mut Context) -> bool {
    !context.settings.strict_float
        && pass::apply_where(
            function,
            context,
            |statement, values| {
                column_fold(statement, values).is_some()
                    || !accumulated(statement, values).is_empty()
            },
            &[Rule::step(Kind::Distribute, regroup), Rule::free(in_place)],
        )
}

/// A with-loop whose only loop is a fold down columns, at this position in its body.
#[derive(Clone, Copy)]
struct ColumnFold<'a> {
    outer: &'a With,
    position: usize,
    fold: &'a With,
}

fn column_fold<'a>(statement: &'a Statement, values: &Values) -> Option<ColumnFold<'a>> {
    let Op::With(outer) = &statement.op else {
        return None;
    };
    let position = outer
        .body
        .statements
        .iter()
        .positions(|inner| inner.op.is_loop())
        .exactly_one()
        .ok()?;
    let Op::With(fold) = &outer.body.statements[position].op else {
        return None;
    };
    let inside = outer.body.defined();
    let is_long = |axis: &&Axis| {
        values
            .static_length(**axis)
            .is_none_or(|length| length > 4 * ROWS_AT_ONCE)
    };
    let is_fold = |output: &Output| matches!(output, Output::Fold(op, start) if *op != BinaryOp::Mul && values.element(*start) != Scalar::Index);
    let (last, leading) = outer.axes.split_last()?;
    let is_fixed = |axis: &Axis| !inside.contains(&axis.lower) && !inside.contains(&axis.upper);
    let rows = fold.axes.len() - 1;
    if !is_long(&&fold.axes[rows])
        || !fold.axes.iter().all(is_fixed)
        || !fold.outputs.iter().all(is_fold)
        || values
            .static_length(*last)
            .is_some_and(|length| length < cost::SHORTEST_ROW)
        || leading
            .iter()
            .any(|&axis| values.static_length(axis) != Some(1))
        || fold.body.has_loop()
        || statement.effect() != Effect::None
        || outer.body.has_call()
        || !are_cheap(&outer.body.statements[..position], values)
    {
        return None;
    }
    let variance = Variance::of(
        &outer.body,
        &[outer.body.params[leading.len()], fold.body.params[rows]],
        values,
    );
    let goes_down = |read: &Statement| {
        matches!(&read.op, Op::Pure(Expr::Sel(array, at))
            if variance.stride(*array, at, 0) == Stride::Contiguous && variance.stride(*array, at, 1) == Stride::Scattered)
    };
    if fold.body.any(&goes_down) {
        Some(ColumnFold {
            outer,
            position,
            fold,
        })
    } else {
        None
    }
}

fn regroup<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some(
        found @ ColumnFold {
            outer,
            position,
            fold,
        },
    ) = column_fold(statement, pass.values)
    else {
        return false;
    };
    if pass.contexts().around(&outer.body).is_in_with_loop {
        return false;
    }
    let (axes, mut planes) = (pass.copier.axes(&outer.axes), pass.copier.axes(&fold.axes));
    let rows = planes.pop().expect("a fold has an axis");
    let (columns, bytes) = (
        axes[axes.len() - 1],
        pass.values.element(fold.body.results[0]).bytes() as i64,
    );
    let (least_row, least) = if pass.settings.tiny_blocks {
        (1, 64)
    } else {
        (cost::SHORTEST_ROW, pass.settings.machine.second_cache)
    };
    let builder = pass.builder();
    let (width, height) = (
        builder.sub(columns.upper, columns.lower),
        builder.sub(rows.upper, rows.lower),
    );
    let mut count = builder.mul(width, height);
    for &axis in &planes {
        // Counting stops at what is enough, so it cannot overflow.
        let (length, enough) = (builder.length(axis), builder.index(least));
        let so_far = builder.min(count, enough);
        count = builder.mul(so_far, length);
    }
    let is_wide = builder.non_negative(builder.affine(width) - least_row);
    let is_large = builder.non_negative(builder.affine(count) * bytes - least);
    let is_tall = builder.non_negative(builder.affine(height) - 2 * ROWS_AT_ONCE);
    let pays = builder.all([is_wide, is_tall, is_large]);
    let inner = &outer.body.statements[position];
    let companion = Companion::find(pass, statement, fold).filter(|_| planes.is_empty());
    let made = companion
        .iter()
        .flat_map(|own| &own.statement.results)
        .chain(&statement.results)
        .copied()
        .collect_vec();
    let results = pass.choose(pays, |pass, pays| {
        pass.without_rules(|pass| {
            pass.locally(|pass| {
                if let Some(companion) = companion.filter(|_| !pays) {
                    pass.copy(companion.statement);
                }
                if pays {
                    let totals = totals_by_rows(pass, found, companion, &axes, &planes, rows);
                    pass.replace(inner.results[0], move |pass, inner| {
                        let column = pass.copier.value(outer.body.params[outer.axes.len() - 1]);
                        let slot = pass.builder().sub(column, columns.lower);
                        for ((&output, &total), &result) in
                            fold.outputs.iter().zip(&totals).zip(&inner.results)
                        {
                            let Output::Fold(op, start) = pass.copier.output(output) else {
                                unreachable!("all are folds")
                            };
                            let total = pass.builder().sel(total, &[slot]);
                            let total = pass.builder().binary(op, start, total);
                            pass.copier.bind(result, total);
                        }
                    });
                }
                pass.copy(statement);
                pass.copier.values(&made)
            })
        })
    });
    pass.bind_with_types_to(&made, &results);
    if let Some(companion) = companion {
        pass.replace(companion.statement.results[0], |_, _| {});
        pass.remarks.add_about(
            Topic::Fused,
            companion.statement.site,
            "computed with the folds down the columns when the matrix is large",
        );
    }
    pass.remarks.add(
        inner.site,
        "folds a few rows at a time when the matrix is large",
    );
    true
}

/// For each of the fold's outputs, a vector of the columns' totals.
fn totals_by_rows<'a>(
    pass: &mut Pass<'a>,
    ColumnFold {
        outer,
        position,
        fold,
    }: ColumnFold<'a>,
    companion: Option<Companion<'a>>,
    axes: &[Axis],
    planes: &[Axis],
    rows: Axis,
) -> Vec<Value> {
    let values = pass.values;
    let builder = pass.builder();
    let columns = axes[axes.len() - 1];
    let (width, height, size) = (
        builder.length(columns),
        builder.length(rows),
        builder.index(ROWS_AT_ONCE),
    );
    let mut folds = Vec::new();
    for output in &fold.outputs {
        let &Output::Fold(op, start) = output else {
            unreachable!("all are folds")
        };
        folds.push((op, builder.identity(op, values.element(start))));
    }
    let add_rows = |pass: &mut Pass<'a>, plane: &[Value], own: Axis, mut totals: Vec<Value>| {
        let mut arrays = totals.split_off(folds.len());
        if let Some(companion) = companion {
            arrays = companion.some_rows(pass, own, rows, arrays);
        }
        let slots = vec![pass.builder().axis_to(width)];
        let body = pass.over(&slots, |pass, slot| {
            let column = pass.builder().add(columns.lower, slot[0]);
            pass.builder().assume_within(column, columns);
            let index = axes[..axes.len() - 1]
                .iter()
                .map(|axis| axis.lower)
                .chain([column])
                .collect_vec();
            pass.copier.bind_all(&outer.body.params, &index);
            pass.statements(&outer.body.statements[..position]);
            let body = pass.over(&[own], |pass, row| {
                pass.builder().assume_within(row[0], rows);
                pass.inline(&fold.body, &[plane, row].concat())
            });
            let builder = pass.builder();
            let outputs = folds
                .iter()
                .map(|&(op, identity)| Output::Fold(op, identity))
                .collect();
            let parts = builder.plain_with(vec![own], body, outputs);
            let add = |((&total, part), &(op, _)): ((&Value, Value), &(BinaryOp, Value))| {
                let so_far = builder.sel(total, slot);
                builder.binary(op, so_far, part)
            };
            totals.iter().zip(parts).zip(&folds).map(add).collect()
        });
        let totals =
            pass.builder()
                .plain_with(slots, body, totals.into_iter().map(Output::Into).collect());
        [totals, arrays].concat()
    };
    let builder = pass.builder();
    let mut empty = folds
        .iter()
        .map(|&(_, identity)| builder.tabulate(&[width], |_, _| identity))
        .collect_vec();
    for &result in companion.iter().flat_map(|own| &own.statement.results) {
        empty.push(builder.expr(
            Expr::Unset,
            Type::Array(values.element(result), vec![rows.upper]),
        ));
    }
    let count = builder.binary(BinaryOp::Div, height, size);
    let start = |builder: &mut Builder, group: Value| {
        builder.from_affine(
            builder
                .affine(rows.lower)
                .plus_scaled(&builder.affine(group), ROWS_AT_ONCE),
        )
    };
    let (groups, rest) = (
        builder.axis_to(count),
        Axis {
            lower: start(builder, count),
            upper: rows.upper,
        },
    );
    pass.nest(planes, Vec::new(), empty, &|pass, plane, totals| {
        let totals = pass.repeat(groups, totals, |pass, group, totals| {
            let lower = start(pass.builder(), group);
            let own = Axis {
                lower,
                upper: pass.builder().plus(lower, ROWS_AT_ONCE),
            };
            add_rows(pass, plane, own, totals)
        });
        add_rows(pass, plane, rest, totals)
    })
}

/// The with-loops in a loop's body that make a carried array anew only to add to it, with that array.
fn accumulated<'a>(statement: &'a Statement, values: &Values) -> Vec<(&'a Statement, Value)> {
    let Some(root) = Loop::of(statement) else {
        return Vec::new();
    };
    let find = |(&array, &next): (&Value, &Value)| {
        let maker =
            definition_in(root.body, next).filter(|_| values.ty(array) == values.ty(next))?;
        let Op::With(with) = &maker.op else {
            return None;
        };
        let reads = own_reads(with, array, values);
        let mut uses = 0;
        root.body
            .for_each_use(&mut |value| uses += usize::from(value == array || value == next));
        let adds = with.outputs == [Output::Fresh]
            && uses == reads.len() + 1
            && reduction_between(&reads, &with.body, values).is_some();
        if adds { Some((maker, array)) } else { None }
    };
    let found = root
        .carried()
        .iter()
        .zip(&root.body.results)
        .filter(|pair| values.ty(*pair.0).is_counted());
    found.filter_map(find).collect()
}

/// Makes such a with-loop an update, which is how the analysis knows an accumulation.
fn in_place<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let found = accumulated(statement, pass.values);
    for &(maker, array) in &found {
        pass.replace(maker.results[0], move |pass, maker| {
            let Op::With(with) = &maker.op else {
                unreachable!("a with-loop makes it")
            };
            let (axes, outputs) = (
                pass.copier.axes(&with.axes),
                vec![Output::Into(pass.copier.value(array))],
            );
            let body = pass.over(&axes, |pass, index| pass.inline(&with.body, index));
            let updated = pass.builder().plain_with(axes, body, outputs);
            pass.copier.bind_all(&maker.results, &updated);
        });
    }
    false
}
