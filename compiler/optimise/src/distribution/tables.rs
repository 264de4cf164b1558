//! Computes parts of a nest's body ahead, for a box of its indices. From then on they stand for elements of those tables.

use itertools::Itertools;
use saccade_ir::*;

use super::find::{Nest, Product};
use crate::pass::Pass;

/// Builds the arrays of what `cells` gives, once the old indices are bound to each place in the new box.
fn tabulate<'a>(
    pass: &mut Pass<'a>,
    indices: &[Value],
    axes: &[Axis],
    shapes: &[Vec<Value>],
    cells: impl FnOnce(&mut Pass<'a>) -> Vec<Value>,
) -> Vec<Value> {
    let builder = pass.builder();
    let extents = builder.lengths(axes);
    let offsets = builder.axes_to(&extents);
    let body = pass.over(&offsets, |pass, offset| {
        for ((&old, &axis), &own) in indices.iter().zip(axes).zip(offset) {
            let index = pass.builder().add(axis.lower, own);
            pass.builder().assume_within(index, axis);
            pass.copier.bind(old, index);
        }
        cells(pass)
    });
    let with = With {
        axes: offsets,
        body,
        outputs: vec![Output::Fresh; shapes.len()],
        combine: None,
    };
    pass.builder().with(with, shapes)
}

fn look_up(pass: &mut Pass, table: Value, indices: &[Value], axes: &[Axis]) -> Value {
    let index = pass.copier.values(indices);
    let builder = pass.builder();
    let offset = index
        .iter()
        .zip(axes)
        .map(|(&own, axis)| builder.sub(own, axis.lower))
        .collect_vec();
    builder.sel(table, &offset)
}

/// Runs some code of the outer body, and keeps the results of `stored`, which are among it.
pub fn stage<'a>(
    pass: &mut Pass<'a>,
    nest: &Nest<'a>,
    axes: &[Axis],
    code: &[&'a Statement],
    stored: &[&'a Statement],
) {
    let (indices, results) = (
        nest.indices(None),
        stored
            .iter()
            .flat_map(|own| &own.results)
            .copied()
            .collect_vec(),
    );
    let shapes = results
        .iter()
        .map(|&own| pass.copier.values(pass.values.extents(own)))
        .collect_vec();
    let tables = tabulate(pass, &indices, axes, &shapes, |pass| {
        pass.statements(code.iter().copied());
        pass.copier.values(&results)
    });
    let mut tables = tables.into_iter();
    for statement in stored {
        let own = tables.by_ref().take(statement.results.len()).collect_vec();
        let (indices, axes) = (indices.clone(), axes.to_vec());
        pass.replace(statement.results[0], move |pass, statement| {
            for (&result, &table) in statement.results.iter().zip(&own) {
                let part = look_up(pass, table, &indices, &axes);
                pass.copier.bind(result, part);
            }
        });
    }
}

impl<'a> Product<'a> {
    pub fn tabulate(&self, pass: &mut Pass<'a>, nest: &Nest<'a>, axes: &[Axis]) {
        let [Output::Fold(op, start)] = self.fold.outputs[..] else {
            unreachable!("a product is one fold")
        };
        let (indices, joins_later) = (nest.indices(self.middle), nest.inside.contains(&start));
        let table = tabulate(pass, &indices, axes, &[Vec::new()], |pass| {
            pass.statements(self.code());
            let start = if joins_later {
                let element = pass.values.element(start);
                pass.builder().identity(op, element)
            } else {
                pass.copier.value(start)
            };
            let axes = pass.copier.axes(&self.fold.axes);
            let body = pass.over(&axes, |pass, index| pass.inline(&self.fold.body, index));
            let site = std::mem::replace(&mut pass.builder().site, self.statement.site);
            let total = pass
                .builder()
                .plain_with(axes, body, vec![Output::Fold(op, start)]);
            pass.builder().site = site;
            total
        })[0];
        let axes = axes.to_vec();
        pass.replace(self.statement.results[0], move |pass, fold| {
            let mut total = look_up(pass, table, &indices, &axes);
            if joins_later {
                let start = pass.copier.value(start);
                total = pass.builder().binary(op, start, total);
            }
            pass.copier.bind(fold.results[0], total);
        });
    }

    /// Whether it may be computed for all of a new box, even where its branch would skip it.
    pub fn may_fill(&self, pass: &mut Pass<'a>, nest: &Nest<'a>, axes: &[Axis]) -> bool {
        if !self.is_skipped {
            return true;
        }
        let mut is_safe = self.is_harmless(pass.values);
        let indices = [&nest.indices(self.middle)[..], &self.fold.body.params].concat();
        let axes = [axes, &pass.copier.axes(&self.fold.axes)].concat();
        let index = pass.builder().open_loop(&axes);
        pass.copier.bind_all(&indices, &index);
        for statement in self.code().chain(&self.fold.body.statements) {
            if is_safe && let Op::Pure(Expr::Sel(array, subscripts)) = &statement.op {
                let (array, subscripts) =
                    (pass.copier.value(*array), pass.copier.values(subscripts));
                let is_within = pass.is_within(array, &subscripts);
                is_safe = pass.builder().decide(is_within) == Some(true);
            }
            if !is_safe {
                break;
            }
            pass.copy(statement);
        }
        pass.builder().close(Vec::new());
        is_safe
    }
}
