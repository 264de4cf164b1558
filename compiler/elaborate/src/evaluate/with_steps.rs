//! The genarrays and modarrays whose partitions have steps, built by visiting only the indices that those hold.
//!
//! ```text
//! with { ([1] <= [i] < [n] step [s]) : f(i); } : modarray(a)
//!     ==>   v = { [k] -> f(1 + k * s) | [k] < [count] };
//!           for (k = 0; k < count; k++) a[1 + k * s] = v[k];
//! ```
//!
//! All values are computed before any is written, so they see the old array.

use std::slice;

use itertools::{Itertools, izip};
use saccade_ir::{BinaryOp, Value};

use super::Evaluator;
use super::with_array::{Filler, Targets};
use super::with_loop::Plan;
use crate::symbolic::checks::Outcome;
use crate::symbolic::control::Control;
use crate::symbolic::generate::Generate;
use crate::symbolic::generator::{Generator, any_contains};
use crate::symbolic::value::{Array, Val};

/// A genarray writes every element anyway, and as one box it can be folded. So it tests each index if no step is longer.
const LONGEST_TESTED_STEP: i64 = 4;
/// So does a modarray that replaces this much of its box: one pass over all of it then beats two over each partition.
const LEAST_TESTED_SHARE: f64 = 0.5;

fn steps<'g>(generators: &'g [Generator]) -> impl Iterator<Item = Value> + 'g {
    generators
        .iter()
        .filter_map(|generator| generator.step.as_ref()?.known())
        .flatten()
        .copied()
}

impl<'e> Evaluator<'e> {
    pub(super) fn visits_only_steps(&self, plan: &Plan, targets: &Targets) -> bool {
        let literal = |step| self.code.b.as_integer(step);
        let is_long = |step| literal(step).is_none_or(|step| step > LONGEST_TESTED_STEP);
        let share = |generator| {
            1.0 / steps(slice::from_ref(generator))
                .filter_map(literal)
                .map(|step| step as f64)
                .product::<f64>()
        };
        let modifies_few = targets
            .fillers
            .iter()
            .all(|filler| matches!(filler, Filler::Old(_)))
            && plan.generators.iter().map(share).sum::<f64>() < LEAST_TESTED_SHARE;
        targets.frame.known().is_some()
            && plan.generators.iter().all(Generator::is_lattice)
            && steps(&plan.generators).any(|step| modifies_few || is_long(step))
    }

    /// A step that is known only at run time is often 1 on the finest grid, where most of the work is. That case gets
    /// code of its own, with consecutive elements in the lanes.
    pub(super) fn stepped_arrays(
        &mut self,
        plan: &Plan<'e>,
        targets: &Targets,
    ) -> Outcome<Vec<Array>> {
        let one = self.code.b.index(1);
        let units = steps(&plan.generators)
            .map(|step| self.code.b.binary(BinaryOp::Eq, step, one))
            .collect_vec();
        let has_no_gaps = self.code.b.all(units);
        let arrays = self.choose_values(has_no_gaps, |this, has_no_gaps| {
            let arrays = if has_no_gaps {
                let mut dense = plan.clone();
                dense
                    .generators
                    .iter_mut()
                    .for_each(|generator| generator.step = None);
                this.dense_arrays(&dense, targets, false)?
            } else {
                this.scattered_arrays(plan, targets)?
            };
            Ok(arrays.into_iter().map(Val::Array).collect())
        })?;
        Ok(arrays.iter().map(|array| array.stored().clone()).collect())
    }

    fn scattered_arrays(&mut self, plan: &Plan<'e>, targets: &Targets) -> Outcome<Vec<Array>> {
        let mut values = Vec::new();
        for position in 0..plan.generators.len() {
            values.push(self.partition_values(
                &plan.generators[position],
                &plan.generators[..position],
                targets,
            )?);
        }
        let mut arrays = self.unfilled_arrays(targets)?;
        // The first partition wins, so it writes last.
        for (generator, values) in izip!(&plan.generators, values).rev() {
            let starts = generator
                .lower
                .known()
                .expect("the index has a known length");
            let steps = match &generator.step {
                Some(step) => self.code.first(step, starts.len()),
                None => self.code.indices(&vec![1; starts.len()]),
            };
            let written = izip!(arrays, &values)
                .map(|(array, values)| self.code.replace_lattice(array, starts, &steps, values));
            arrays = written.try_collect()?;
        }
        Ok(arrays)
    }

    /// The arrays as they are where no partition reaches.
    fn unfilled_arrays(&mut self, targets: &Targets) -> Outcome<Vec<Array>> {
        let old = |filler: &Filler| {
            if let Filler::Old(old) = filler {
                Some(old.clone())
            } else {
                None
            }
        };
        if let Some(arrays) = targets.fillers.iter().map(old).collect() {
            return Ok(arrays);
        }
        let storage = self.code.storage(targets.frame)?;
        self.generate(&storage, &targets.cells, false, &mut |this, indices| {
            this.cells_at_index(targets, &[], indices)
        })
    }

    /// A partition's elements, without gaps between them. One that an `earlier` partition overwrites is not computed,
    /// since it might fail.
    fn partition_values(
        &mut self,
        generator: &Generator<'e>,
        earlier: &[Generator<'e>],
        targets: &Targets,
    ) -> Outcome<Vec<Array>> {
        let rivals = earlier
            .iter()
            .filter(|other| !generator.misses(&mut self.code, other))
            .cloned()
            .collect_vec();
        let walk = generator.walk(&mut self.code)?;
        let counts = walk
            .axes
            .iter()
            .map(|&axis| self.code.b.length(axis))
            .collect_vec();
        self.generate(&counts, &targets.cells, false, &mut |this, position| {
            let indices = izip!(&walk.axes, position)
                .map(|(axis, &offset)| this.code.b.add(axis.lower, offset))
                .collect_vec();
            let index = generator.index_of_walk(&mut this.code, &walk, &indices);
            let is_taken = any_contains(&mut this.code, &rivals, &index);
            this.choose_values(is_taken, |this, is_taken| match is_taken {
                true => Ok(targets
                    .cells
                    .iter()
                    .map(|cell| Val::Array(this.code.zeros(cell.elem, cell.storage.clone())))
                    .collect()),
                false => this.cells_of(targets, generator, &index),
            })
        })
    }
}
