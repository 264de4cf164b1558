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
        _ if coefficient >= cost::SHORTEST_ROW => Some(Affine::constant(coefficient)),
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
    for group in groups(&nest, values) {
        let own = accesses
            .list
            .iter()
            .filter(|access| group.contains(&access.variable))
            .collect_vec();
        let Some(write) = own
            .iter()
            .position(|access| access.writes)
            .filter(|_| own.iter().all(|access| access.is_of_element(values)))
        else {
            continue;
        };
        for stride in strides(&nest, &own[write].subscripts[0], values) {
            let splits = own
                .iter()
                .map(|access| split(&nest.dependences, access, &stride, values));
            let Some(splits) = splits.collect::<Option<Vec<_>>>() else {
                continue;
            };
            let needed = rows_needed(&nest, own[write], &splits[write].row);
            let grid = Grid::new(pass, root.inits[group[0]], &stride, needed);
            pass.without_rules(|pass| rebuild(pass, &nest, &group, &grid, splits));
            pass.remarks
                .add(root.site(), "a flat array that it updates is given rows");
            return true;
        }
    }
    false
}

/// The carried arrays that must get their rows together: a variable by itself, or arrays of one type that change places.
fn groups(nest: &Nest, values: &Values) -> Vec<Vec<usize>> {
    let (root, accesses) = (nest.root, &nest.dependences.accesses);
    let mut groups = accesses
        .regular()
        .map(|variable| vec![variable])
        .collect_vec();
    let irregular = accesses
        .irregular
        .iter()
        .positions(Option::is_some)
        .map(|position| values.ty(root.carried()[position]));
    for ty in irregular.filter(|ty| !ty.extents().is_empty()).unique() {
        let is_alike = |value: &Value| values.ty(*value).matches(ty);
        let group = root.carried().iter().positions(is_alike).collect_vec();
        let mut passed = root.body.results.clone();
        root.body.walk(&mut |statement| {
            passed.extend(statement.op.regions().flat_map(|region| &region.results));
            passed.extend(Loop::of(statement).map_or(&[][..], |inner| inner.inits));
            passed.extend(&statement.results);
        });
        let is_version =
            |value: Value| values.ty(value) == ty && accesses.variables.contains_key(&value);
        if passed.into_iter().filter(is_alike).all(is_version) {
            groups.push(group);
        }
    }
    groups
}

/// The shape that a flat array takes.
struct Grid {
    extents: Vec<Value>,
    shape: Vec<Value>,
    /// The extents of the flat array that has as many elements.
    padded: Vec<Value>,
    is_whole: Value,
}

impl Grid {
    fn new(pass: &mut Pass, like: Value, stride: &Affine, needed: Option<Affine>) -> Self {
        let (flat, stride) = (pass.copier.value(like), pass.copier.form(stride));
        let needed = pass.copier.form(&needed.unwrap_or_default());
        let builder = pass.builder();
        let (extents, one) = (builder.extents(flat).to_vec(), builder.index(1));
        let width = builder.max(stride, one);
        let raised = builder.from_affine(builder.affine(extents[0]) + builder.affine(width) - 1);
        let rows = builder.binary(BinaryOp::Div, raised, width);
        // With enough rows by construction, later steps can prove that their boxes lie within the array.
        let rows = builder.max(rows, needed);
        let count = builder.mul(rows, width);
        Self {
            shape: [&[rows, width], &extents[1..]].concat(),
            padded: [&[count], &extents[1..]].concat(),
            is_whole: builder.binary(BinaryOp::Eq, count, extents[0]),
            extents,
        }
    }

    fn with_rows(&self, pass: &mut Pass, flat: Value) -> Value {
        let padded = pass.choose(self.is_whole, |pass, is_whole| {
            if is_whole {
                return vec![flat];
            }
            let axes = self
                .padded
                .iter()
                .map(|&extent| pass.builder().axis_to(extent))
                .collect_vec();
            let body = pass.over(&axes, |pass, index| vec![pass.read_if_within(flat, index)]);
            pass.builder().plain_with(axes, body, vec![Output::Fresh])
        });
        pass.builder().reshape(padded[0], &self.shape)
    }

    fn flattened(&self, builder: &mut Builder, array: Value) -> Value {
        let padded = builder.reshape(array, &self.padded);
        let whole = |builder: &mut Builder| vec![builder.reshape(padded, &self.extents)];
        let cut = |builder: &mut Builder| {
            vec![builder.tabulate(&self.extents, |builder, index| builder.sel(padded, index))]
        };
        builder.choose(self.is_whole, whole, cut)[0]
    }
}

fn rebuild<'a>(
    pass: &mut Pass<'a>,
    nest: &Nest<'a>,
    group: &[usize],
    grid: &Grid,
    splits: Vec<Split<'a>>,
) {
    let root = nest.root;
    let (axis, mut inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    for &variable in group {
        inits[variable] = grid.with_rows(pass, inits[variable]);
    }
    pass.locally(|pass| {
        for Split {
            statement,
            row,
            column,
        } in splits
        {
            pass.resubscript(statement, move |pass, subscripts| {
                [
                    vec![pass.copier.form(&row), pass.copier.form(&column)],
                    pass.copier.values(&subscripts[1..]),
                ]
                .concat()
            });
        }
        let ty = pass.builder().ty(inits[group[0]]).clone();
        let versions = group.iter().flat_map(|&variable| nest.versions(variable));
        pass.copier.retype(Some((versions.collect(), ty)));
        let results = pass.repeat(axis, inits, |pass, index, carried| {
            pass.inline(root.body, &[vec![index], carried].concat())
        });
        pass.copier.retype(None);
        pass.copier.bind_all(&root.statement.results, &results);
    });
    for &variable in group {
        let array = pass.copier.value(root.statement.results[variable]);
        let flat = grid.flattened(pass.builder(), array);
        pass.bind_with_types_to(&[root.statement.results[variable]], &[flat]);
    }
}
