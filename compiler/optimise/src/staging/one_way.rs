//! Updates a line in place, where all that it reads of itself lies on one side of the element being written.
//!
//!     v[:k] = p * v[1:k+1] + q * v[:k]   ==>   for (j = 0; j < k; j++) v[j] = p * v[j + 1] + q * v[j];
//!
//! Legal when the loop runs towards those elements: each is then read before it is written, as a with-loop's body needs.
//! Lanes keep that order, since a step loads before it stores. Pays while the line fits the caches; a longer one is
//! better shared among the threads.

use itertools::Itertools;
use saccade_analysis::Dependences;
use saccade_ir::*;

use crate::pass::Pass;

pub struct OneWay {
    axis: usize,
    ascends: bool,
}

impl OneWay {
    pub fn find<'a>(pass: &Pass<'a>, statement: &'a Statement, with: &'a With) -> Option<Self> {
        let values = pass.values;
        let bases = with.bases()?;
        let axis = with
            .axes
            .iter()
            .positions(|&axis| values.static_length(axis) != Some(1))
            .exactly_one()
            .ok()?;
        let has_cells = with
            .body
            .results
            .iter()
            .any(|&cell| values.ty(cell).is_counted());
        if axis + 1 != with.axes.len()
            || has_cells
            || !bases.iter().all_unique()
            || with.body.has_loop()
            || with.body.has_call()
        {
            return None;
        }
        let context = pass.contexts().around(&with.body);
        let all = bases
            .iter()
            .map(|&base| Dependences::of_with_loop(statement, with, base, context, values))
            .collect_vec();
        let reads_first = |dependences: &Dependences, direction: i64| {
            let (write, reads) = dependences
                .accesses
                .list
                .split_last()
                .expect("the with-loop's own write comes last");
            let later = [dependences.distance(axis) * direction - 1];
            dependences.accesses.irregular[0].is_none()
                && reads.iter().all(|read| {
                    read.is_of_element(values) && !dependences.may_meet_when(write, read, &later)
                })
        };
        let direction = [1, -1]
            .into_iter()
            .find(|&direction| all.iter().all(|own| reads_first(own, direction)))?;
        Some(Self {
            axis,
            ascends: direction > 0,
        })
    }

    /// Whether the line is short enough.
    pub fn pays(&self, pass: &mut Pass, with: &With) -> Value {
        let bytes: usize = with
            .body
            .results
            .iter()
            .map(|&element| pass.values.element(element).bytes())
            .sum();
        let longest = if pass.settings.tiny_blocks {
            40
        } else {
            4 * pass.settings.machine.second_cache / bytes as i64
        };
        let line = pass.copier.axis(with.axes[self.axis]);
        let builder = pass.builder();
        builder.non_negative(builder.affine(line.lower) - builder.affine(line.upper) + longest)
    }

    pub fn build<'a>(&self, pass: &mut Pass<'a>, with: &'a With) -> Vec<Value> {
        let bases = with.bases().expect("it only updates");
        let (axes, arrays) = (pass.copier.axes(&with.axes), pass.copier.values(&bases));
        let line = axes[self.axis];
        let results = pass.repeat(line, arrays.clone(), |pass, step, current| {
            let builder = pass.builder();
            let mirrored =
                builder.affine(line.lower) + builder.affine(line.upper) - builder.affine(step) - 1;
            let mut index = axes.iter().map(|axis| axis.lower).collect_vec();
            index[self.axis] = if self.ascends {
                step
            } else {
                builder.from_affine(mirrored)
            };
            pass.copier.bind_all(&bases, &current);
            let elements = pass.inline(&with.body, &index);
            current
                .into_iter()
                .zip(elements)
                .map(|(array, element)| pass.builder().update(array, &index, element))
                .collect()
        });
        pass.copier.bind_all(&bases, &arrays);
        results
    }
}
