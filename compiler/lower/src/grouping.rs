//! Sums `float`s in groups, and groups of groups, so that a long sum is about as accurate as a pairwise one.
//!
//! The error of a running sum grows with the number of terms that one accumulator takes. Here that is about 64.

use saccade_ir::*;

use crate::blocks::{divide_up, piece};
use crate::lowering::Lowering;
use crate::nest::{Job, Sink, Totals};

/// The sizes of the groups, from the largest. A vector loop has an accumulator for each lane.
pub const OF_VECTORS: &[i64] = &[1 << 18, 1 << 12];
pub const OF_SCALARS: &[i64] = &[1 << 12, 1 << 6];
pub const OF_ROWS: &[i64] = &[1 << 7];

impl<'a> Lowering<'a> {
    /// Has `fold` cover the axis: at once, unless the job sums `float`s.
    pub fn in_groups(
        &mut self,
        job: &Job<'_, 'a>,
        sizes: &[i64],
        axis: Axis,
        totals: Totals,
        fold: impl FnOnce(&mut Self, Axis, Totals) -> Totals,
    ) -> Totals {
        let regroups = self.settings.optimise && job.nest.may_reorder().is_ok();
        let tiny = self.settings.tiny_blocks;
        let builder = self.builder();
        let is_summed = |(sink, &total): (&Sink, &Value)| {
            matches!(sink, Sink::Fold(BinaryOp::Add)) && builder.element(total) == Scalar::F32
        };
        let summed: Vec<bool> = job.folds().zip(&totals.values).map(is_summed).collect();
        if !regroups || !summed.contains(&true) {
            return fold(self, axis, totals);
        }
        let length = builder.affine(axis.upper) - builder.affine(axis.lower);
        let sizes = sizes.iter().copied().chain(tiny.then_some(5));
        let sizes: Vec<i64> = sizes
            .filter(|&size| !builder.proves(&(-length.clone() + size)))
            .collect();
        self.sum_groups(&summed, &sizes, axis, totals, fold)
    }

    fn sum_groups(
        &mut self,
        summed: &[bool],
        sizes: &[i64],
        axis: Axis,
        totals: Totals,
        fold: impl FnOnce(&mut Self, Axis, Totals) -> Totals,
    ) -> Totals {
        let Some((&size, smaller)) = sizes.split_first() else {
            return fold(self, axis, totals);
        };
        let builder = self.builder();
        let (length, size) = (builder.length(axis), builder.index(size));
        let count = divide_up(builder, length, size);
        let groups = builder.axis_to(count);
        let nothing = builder.literal(Literal::real(Scalar::F32, -0.0));
        self.carry(groups, totals, |this, group, before| {
            let builder = this.builder();
            let own = piece(builder, group, size, length);
            let part = Axis {
                lower: builder.add(axis.lower, own.lower),
                upper: builder.add(axis.lower, own.upper),
            };
            let starts = before
                .values
                .iter()
                .zip(summed)
                .map(|(&total, &is_summed)| if is_summed { nothing } else { total });
            let starts = Totals {
                values: starts.collect(),
                ..before
            };
            let mut after = this.sum_groups(summed, smaller, part, starts, fold);
            for at in (0..summed.len()).filter(|&at| summed[at]) {
                after.values[at] = this.builder().add(before.values[at], after.values[at]);
            }
            after
        })
    }
}
