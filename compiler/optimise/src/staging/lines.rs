//! Copies the lines that an update reads across itself, as the column of a rank-one update.
//!
//!     a[k+1:] = { [i,j] -> a[i,j] - a[i,k] * row[j] }   ==>   c = a[k+1:,k]; a[k+1:] = { [i,j] -> a[i,j] - c[i] * row[j] }
//!
//! Legal where each such read is certain to happen. Pays as a line is copied, and not all the new elements.

use itertools::Itertools;
use saccade_analysis::{Access, Dependences};
use saccade_ir::*;

use crate::pass::Pass;

/// A read whose subscripts depend on only some axes of the update.
struct Line<'a> {
    read: &'a Statement,
    array: Value,
    subscripts: Vec<Affine>,
    axes: Vec<usize>,
}

pub fn copy_first<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::With(with) = &statement.op else {
        return false;
    };
    let Some(bases) = with.bases() else {
        return false;
    };
    if with.axes.len() < 2
        || with.body.any(&|inner| matches!(inner.op, Op::Check { .. }))
        || statement.effect() != Effect::None
    {
        return false;
    }
    let mut lines = Vec::new();
    for &base in &bases {
        let dependences = Dependences::of_with_loop(
            statement,
            with,
            base,
            pass.contexts().around(&with.body),
            pass.values,
        );
        lines.extend(
            dependences
                .overwritten_reads()
                .map(|read| Line::of(read, with)),
        );
    }
    let Some(lines) = lines
        .into_iter()
        .collect::<Option<Vec<_>>>()
        .filter(|lines| !lines.is_empty())
    else {
        return false;
    };
    let axes = pass.copier.axes(&with.axes);
    // The subscripts are in range only if there is an element to compute.
    let has_first = axes
        .iter()
        .map(|&axis| pass.builder().within(axis.lower, axis))
        .collect_vec();
    let has_elements = pass.builder().all(has_first);
    let results = pass.choose(has_elements, |pass, has_elements| {
        if !has_elements {
            return pass.copier.values(&bases);
        }
        pass.locally(|pass| {
            lines.iter().for_each(|line| line.copy(pass, with, &axes));
            let outputs = with
                .outputs
                .iter()
                .map(|&output| pass.copier.output(output))
                .collect();
            let body = pass.over(&axes, |pass, index| pass.inline(&with.body, index));
            pass.builder().plain_with(axes.clone(), body, outputs)
        })
    });
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks.add_about(
        Topic::InPlace,
        statement.site,
        "the lines that it reads across itself are copied first",
    );
    true
}

impl<'a> Line<'a> {
    fn of(access: &Access<'a>, with: &With) -> Option<Self> {
        let Op::Pure(Expr::Sel(array, _)) = access.statement.op else {
            return None;
        };
        let (inside, index) = (with.body.defined(), &with.body.params);
        let atoms = access
            .subscripts
            .iter()
            .flat_map(Affine::atoms)
            .collect_vec();
        let axes = index
            .iter()
            .positions(|param| atoms.contains(param))
            .collect_vec();
        let is_line = with
            .body
            .statements
            .iter()
            .any(|own| std::ptr::eq(own, access.statement))
            && atoms
                .iter()
                .all(|atom| index.contains(atom) || !inside.contains(atom))
            && (1..index.len()).contains(&axes.len());
        is_line.then(|| Self {
            read: access.statement,
            array,
            subscripts: access.subscripts.clone(),
            axes,
        })
    }

    /// Makes the copy, and has the read take from it.
    fn copy(&self, pass: &mut Pass<'a>, with: &With, all: &[Axis]) {
        let own = self
            .axes
            .iter()
            .map(|&axis| (with.body.params[axis], all[axis]))
            .collect_vec();
        let lengths = own
            .iter()
            .map(|&(_, axis)| pass.builder().length(axis))
            .collect_vec();
        let axes = pass.builder().axes_to(&lengths);
        let body = pass.over(&axes, |pass, offsets| {
            for (&(param, axis), &offset) in own.iter().zip(offsets) {
                let at = pass.builder().add(axis.lower, offset);
                pass.copier.bind(param, at);
            }
            let at = self
                .subscripts
                .iter()
                .map(|form| pass.copier.form(form))
                .collect_vec();
            let array = pass.copier.value(self.array);
            vec![pass.builder().sel(array, &at)]
        });
        let copy = pass.builder().plain_with(axes, body, vec![Output::Fresh])[0];
        pass.replace(self.read.results[0], move |pass, read| {
            let offsets = own
                .iter()
                .map(|&(param, axis)| {
                    let at = pass.copier.value(param);
                    pass.builder().sub(at, axis.lower)
                })
                .collect_vec();
            let element = pass.builder().sel(copy, &offsets);
            pass.copier.bind(read.results[0], element);
        });
    }
}
