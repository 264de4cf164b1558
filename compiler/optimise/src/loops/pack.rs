//! Copies a column that all the rows of a nest read, so that they read it along memory.
//!
//!     for (i ..) for (j = 0; j <= i; j++) a[i,j] -= a[i,k] * a[j,k];   ==>   c = a[:,k]; for (i ..) for (j ..) a[i,j] -= a[i,k] * c[j];
//!
//! Legal when the nest writes none of the elements that the read may be of. Only the part that some row reads is copied,
//! and only where it lies within the array. Pays as a vector is then one load.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_analysis::{Dependences, Loop, Variance, bounds};
use saccade_ir::*;
use saccade_schedule::{Context, Kind};

use super::extremes::Extremes;
use crate::pass::{self, Pass, Rule};

pub fn pack_columns(function: &mut Function, context: &mut Context) -> bool {
    pass::apply_where(
        function,
        context,
        |statement, values| !columns(statement, values).is_empty(),
        &[Rule::step(Kind::Hoist, copy_columns)],
    )
}

struct Column<'a> {
    read: &'a Statement,
    array: Value,
    subscripts: &'a [Value],
    /// The one that moves.
    axis: usize,
    /// What is known of the nest's indices at the read.
    facts: Vec<Affine>,
}

fn head(statement: &Statement) -> Option<(&[Axis], &Region)> {
    match &statement.op {
        Op::For { axis, body, .. } => Some((std::slice::from_ref(axis), body)),
        Op::With(with) => Some((&with.axes, &with.body)),
        _ => None,
    }
}

/// The nest is one with-loop, or a `for` loop and the innermost loops of its body.
fn columns<'a>(statement: &'a Statement, values: &Values) -> Vec<Column<'a>> {
    let Some((axes, body)) = head(statement) else {
        return Vec::new();
    };
    let is_long = |&axis: &Axis| values.may_reach(axis, cost::FEWEST_ITERATIONS);
    let (rows, inner_loops) = match statement.op {
        Op::For { .. } => (axes, body.statements.iter().filter_map(head).collect()),
        _ => (&axes[..axes.len() - 1], vec![(axes, body)]),
    };
    let mut found = Vec::new();
    for (inner_axes, inner) in inner_loops
        .into_iter()
        .filter(|(_, inner)| rows.iter().any(is_long) && !inner.has_loop())
    {
        let (along, index) = (
            inner_axes[inner_axes.len() - 1],
            inner.params[inner_axes.len() - 1],
        );
        let mut reads = Vec::new();
        for read in &inner.statements {
            if let Op::Pure(Expr::Sel(array, subscripts)) = &read.op
                && let Some(axis) = subscripts[..subscripts.len() - 1]
                    .iter()
                    .position(|&at| values.affine(at).coefficient(index) == 1)
            {
                reads.push((read, *array, &subscripts[..], axis));
            }
        }
        if reads.is_empty() || !is_long(&along) {
            continue;
        }
        let inside = body.defined();
        let variance = Variance::of(body, &body.params, values);
        // With one end fixed, the rows overlap.
        let is_reused = variance.mask(along.lower) == 0 || variance.mask(along.upper) == 0;
        let facts = [
            bounds(values, &body.params, axes),
            bounds(values, &inner.params, inner_axes),
        ]
        .concat();
        for (read, array, subscripts, axis) in reads {
            let mut atoms = subscripts.iter().enumerate().flat_map(|(own, &at)| {
                let form = values.affine(at);
                if own == axis {
                    form.without(index)
                } else {
                    form
                }
                .terms
            });
            if is_reused && !atoms.any(|(atom, _)| inside.contains(&atom)) {
                found.push(Column {
                    read,
                    array,
                    subscripts,
                    axis,
                    facts: facts.clone(),
                });
            }
        }
    }
    found
}

fn copy_columns<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let columns = columns(statement, pass.values);
    let Some((axes, body)) =
        head(statement).filter(|_| !columns.is_empty() && statement.effect() == Effect::None)
    else {
        return false;
    };
    let inside = body.defined();
    let carried = Loop::of(statement).map(|root| {
        (
            root,
            Dependences::of(root, pass.contexts().around(body), pass.values),
        )
    });
    let unchanged = |column: &Column| {
        if !inside.contains(&column.array) {
            return Some(column.array);
        }
        let (root, dependences) = carried.as_ref()?;
        let variable = dependences.accesses.variable_of(column.array)?;
        let read = dependences
            .accesses
            .reads(variable)
            .find(|read| std::ptr::eq(read.statement, column.read))?;
        let is_written = dependences
            .accesses
            .writes(variable)
            .any(|write| dependences.may_meet_when(write, read, &[]));
        Some(root.inits[variable]).filter(|_| !is_written)
    };
    let axes = pass.copier.axes(axes);
    let runs = pass.builder().is_inhabited(&axes);
    let copies = columns
        .iter()
        .filter_map(|column| {
            Some((
                column,
                column.copy(pass, unchanged(column)?, runs, &inside)?,
            ))
        })
        .collect_vec();
    if copies.is_empty() {
        return false;
    }
    pass.locally(|pass| {
        for (column, (copy, first)) in copies {
            let subscript = column.subscripts[column.axis];
            pass.replace(column.read.results[0], move |pass, read| {
                let at = pass.copier.value(subscript);
                let builder = pass.builder();
                let offset = builder.sub(at, first);
                let element = builder.sel(copy, &[offset]);
                pass.copier.bind(read.results[0], element);
            });
        }
        pass.without_rules(|pass| pass.copy(statement));
    });
    pass.remarks.add(
        statement.site,
        "a column that all its rows read is copied first",
    );
    true
}

impl Column<'_> {
    /// Gives the copy, and the subscript of its first element.
    fn copy(
        &self,
        pass: &mut Pass,
        source: Value,
        runs: Value,
        inside: &FxHashSet<Value>,
    ) -> Option<(Value, Value)> {
        let values = pass.values;
        let mut extremes = Extremes::new(&mut pass.copier, inside.clone(), self.facts.clone());
        let (least, greatest) = extremes.range(values.affine(self.subscripts[self.axis]))?;
        let source = pass.copier.value(source);
        let mut index = Vec::new();
        for (axis, &at) in self.subscripts.iter().enumerate() {
            index.push(if axis == self.axis {
                least
            } else {
                pass.copier.form(&values.affine(at))
            });
        }
        let builder = pass.builder();
        let (end, extent) = (
            builder.plus(greatest, 1),
            builder.extents(source)[self.axis],
        );
        let whole = builder.axis_to(extent);
        let part = builder.intersection(
            Axis {
                lower: least,
                upper: end,
            },
            whole,
        );
        index[self.axis] = part.lower;
        let exists = pass.is_within(source, &index);
        let builder = pass.builder();
        let (is_read, length, none) = (
            builder.and(runs, exists),
            builder.length(part),
            builder.index(0),
        );
        let length = builder.select(is_read, length, none);
        let copy = builder.tabulate(&[length], |builder, offset| {
            index[self.axis] = builder.add(part.lower, offset[0]);
            builder.sel(source, &index)
        });
        Some((copy, part.lower))
    }
}
