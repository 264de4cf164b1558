//! Gives an array that a nest updates through flat subscripts the axes that they stand for.
//!
//!     for (i ..) for (j = 0; j < n; j++) c[i * n + j] = ..;   ==>   c = reshape([rows, n], c); for (i ..) for (j ..) c[i,j] = ..;
//!
//! Legal when each first subscript is proved to be `row × n + column` with `column` in `0..n`. An array that is no whole
//! number of rows is padded to one. Pays as the subscripts become affine.

use itertools::Itertools;
use saccade_analysis::polyhedra::eliminate;
use saccade_analysis::{Access, Dependences, Loop};
use saccade_ir::*;

use super::Nest;
use crate::pass::Pass;

/// A shorter row is better left in the lanes.
const SHORTEST_CONSTANT_ROW: i64 = 8;

struct Split<'a> {
    statement: &'a Statement,
    row: Affine,
    column: Affine,
}

/// The lengths of rows that a subscript suggests: the invariant factors of its terms.
fn strides(nest: &Nest, subscript: &Affine, values: &Values) -> Vec<Affine> {
    let moving = subscript
        .terms
        .iter()
        .filter(|term| !nest.is_invariant(term.0))
        .collect_vec();
    let stride = |&&(atom, coefficient): &&(Value, i64)| match values.definition(atom) {
        Some(&Expr::Binary(BinaryOp::Mul, a, b)) => [a, b]
            .into_iter()
            .find(|&factor| nest.is_invariant(factor))
            .map(|factor| values.affine(factor)),
        _ if coefficient >= SHORTEST_CONSTANT_ROW => Some(Affine::constant(coefficient)),
        _ => None,
    };
    if moving.len() < 2 {
        Vec::new()
    } else {
        moving.iter().rev().filter_map(stride).collect()
    }
}

fn split<'a>(
    dependences: &Dependences,
    access: &Access<'a>,
    stride: &Affine,
    values: &Values,
) -> Option<Split<'a>> {
    let (mut row, mut column) = (Affine::default(), access.subscripts.first()?.clone());
    for (atom, coefficient) in column.terms.clone() {
        let multiple = match (stride.as_constant(), values.definition(atom)) {
            (Some(length), _) if coefficient % length == 0 => {
                Affine::atom(atom) * (coefficient / length)
            }
            (_, Some(&Expr::Binary(BinaryOp::Mul, a, b))) if values.affine(b) == *stride => {
                values.affine(a) * coefficient
            }
            (_, Some(&Expr::Binary(BinaryOp::Mul, a, b))) if values.affine(a) == *stride => {
                values.affine(b) * coefficient
            }
            _ => continue,
        };
        row = row + multiple;
        column = column.without(atom);
    }
    [0, 1, -1, 2, -2].into_iter().find_map(|rows| {
        let column = column.plus_scaled(stride, -rows);
        if !dependences.proves(access, &column)
            || !dependences.proves(access, &(stride.clone() - column.clone() - 1))
        {
            return None;
        }
        Some(Split {
            statement: access.statement,
            row: row.clone() + rows,
            column,
        })
    })
}

/// An invariant form that is above the row in every iteration.
fn rows_needed(nest: &Nest, access: &Access, row: &Affine) -> Option<Affine> {
    let wanted = Value(u32::MAX);
    let mut system = [
        access.domain.clone(),
        vec![row.clone() - Affine::atom(wanted)],
    ]
    .concat();
    while let Some(inner) = system
        .iter()
        .flat_map(Affine::atoms)
        .filter(|&atom| !nest.is_invariant(atom))
        .max()
    {
        system = eliminate(&system, inner)?;
    }
    system
        .iter()
        .find(|form| form.coefficient(wanted) == -1)
        .map(|form| form.without(wanted) + 1)
}

pub fn delinearise<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let Some(root) =
        Loop::of(statement).filter(|root| root.body.has_loop() && root.has_fixed_shapes(values))
    else {
        return false;
    };
    let Some(nest) = Nest::of(pass, statement) else {
        return false;
    };
    let accesses = &nest.dependences.accesses;
    for variable in accesses.regular().filter(|&variable| {
        accesses
            .of_variable(variable)
            .all(|access| access.is_of_element(values))
    }) {
        let Some(write) = accesses.writes(variable).next() else {
            continue;
        };
        for stride in strides(&nest, &write.subscripts[0], values) {
            let splits = accesses
                .of_variable(variable)
                .map(|access| split(&nest.dependences, access, &stride, values));
            let Some(splits) = splits.collect::<Option<Vec<_>>>() else {
                continue;
            };
            let needed = rows_needed(
                &nest,
                write,
                &splits[accesses
                    .of_variable(variable)
                    .position(|own| own.writes)
                    .unwrap_or(0)]
                .row,
            );
            pass.without_rules(|pass| rebuild(pass, &nest, variable, &stride, needed, splits));
            pass.remarks
                .add(root.site(), "a flat array that it updates is given rows");
            return true;
        }
    }
    false
}

fn rebuild<'a>(
    pass: &mut Pass<'a>,
    nest: &Nest<'a>,
    variable: usize,
    stride: &Affine,
    needed: Option<Affine>,
    splits: Vec<Split<'a>>,
) {
    let root = nest.root;
    let (flat, stride) = (
        pass.copier.value(root.inits[variable]),
        pass.copier.form(stride),
    );
    let needed = pass.copier.form(&needed.unwrap_or_default());
    let builder = pass.builder();
    let (extents, one) = (builder.extents(flat).to_vec(), builder.index(1));
    let width = builder.max(stride, one);
    let raised = builder.from_affine(builder.affine(extents[0]) + builder.affine(width) - 1);
    let rows = builder.binary(BinaryOp::Div, raised, width);
    // With enough rows by construction, later steps can prove that their boxes lie within the array.
    let rows = builder.max(rows, needed);
    let shape = [&[rows, width], &extents[1..]].concat();
    let count = builder.mul(rows, width);
    let is_whole = builder.binary(BinaryOp::Eq, count, extents[0]);
    let padded = pass.choose(is_whole, |pass, is_whole| {
        if is_whole {
            return vec![flat];
        }
        let axes = [&[count], &extents[1..]]
            .concat()
            .into_iter()
            .map(|extent| pass.builder().axis_to(extent))
            .collect_vec();
        let body = pass.over(&axes, |pass, index| vec![pass.read_if_within(flat, index)]);
        pass.builder().with(
            With {
                axes,
                body,
                outputs: vec![Output::Fresh],
                combine: None,
            },
            &[Vec::new()],
        )
    });
    let grid = pass.builder().reshape(padded[0], &shape);
    pass.locally(|pass| {
        for split in splits {
            pass.replace(split.statement.results[0], move |pass, access| {
                let Op::Pure(
                    expr @ (Expr::Sel(array, subscripts) | Expr::Update(array, subscripts, _)),
                ) = &access.op
                else {
                    unreachable!("an element is selected or updated")
                };
                let index = [
                    vec![
                        pass.copier.form(&split.row),
                        pass.copier.form(&split.column),
                    ],
                    pass.copier.values(&subscripts[1..]),
                ]
                .concat();
                let array = pass.copier.value(*array);
                let result = match *expr {
                    Expr::Update(_, _, new) => {
                        let new = pass.copier.value(new);
                        pass.builder().update(array, &index, new)
                    }
                    _ => pass.builder().sel(array, &index),
                };
                pass.copier.bind(access.results[0], result);
            });
        }
        let ty = pass.builder().ty(grid).clone();
        let versions = nest
            .dependences
            .accesses
            .variables
            .iter()
            .filter(|entry| *entry.1 == variable);
        pass.copier
            .retype(Some((versions.map(|entry| *entry.0).collect(), ty)));
        let (axis, mut inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
        inits[variable] = grid;
        let results = pass.repeat(axis, inits, |pass, index, carried| {
            pass.inline(root.body, &[vec![index], carried].concat())
        });
        pass.copier.retype(None);
        pass.copier.bind_all(&root.statement.results, &results);
    });
    let grid = pass.copier.value(root.statement.results[variable]);
    let builder = pass.builder();
    let padded = builder.reshape(grid, &[&[count], &extents[1..]].concat());
    let whole = |builder: &mut Builder| vec![builder.reshape(padded, &extents)];
    let result = builder.choose(is_whole, whole, |builder| {
        vec![builder.tabulate(&extents, |builder, index| builder.sel(padded, index))]
    });
    pass.bind_with_types_to(&root.statement.results[variable..=variable], &result);
}
