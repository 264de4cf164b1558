//! Sums `float`s in groups, and groups of groups, so that a long sum is about as accurate as a pairwise one.
//!
//! The error of a running sum grows with the number of terms that one accumulator takes. Here that is about 64.

use saccade_ir::*;

use crate::blocks::piece;
use crate::lowering::Lowering;
use crate::nest::{Job, Sink, Totals};

/// The sizes of the groups, from the largest. A vector loop has an accumulator for each lane.
pub const OF_VECTORS: &[i64] = &[1 << 18, 1 << 12];
pub const OF_SCALARS: &[i64] = &[1 << 12, 1 << 6];
pub const OF_ROWS: &[i64] = &[1 << 7];
const NARROW_GROUP: i64 = 1 << 14;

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

    /// Which folds are sums of `long`s so small that a group of them fits an `int`. Twice as many then fit a vector.
    pub fn narrow_sums(&self, job: &Job<'_, 'a>) -> Option<Vec<bool>> {
        let (with, values) = (job.nest.with, self.source());
        let limit = Interval::INT.max / NARROW_GROUP;
        let is_narrow = |(output, &element): (&Output, &Value)| {
            let is_small = values[element].interval.within(Interval {
                min: -limit,
                max: limit,
            });
            matches!(output, Output::Fold(BinaryOp::Add, _))
                && values.element(element) == Scalar::I64
                && is_small
        };
        let narrow: Vec<bool> = with
            .outputs
            .iter()
            .zip(&with.body.results)
            .filter(|pair| !pair.0.is_array())
            .map(is_narrow)
            .collect();
        let is_plain = job.plan.vector_unroll.is_some()
            && job.plan.order.len() == job.axes.len()
            && job.plan.jam.is_none();
        if is_plain && narrow.contains(&true) {
            Some(narrow)
        } else {
            None
        }
    }

    pub fn in_narrow_groups(
        &mut self,
        narrow: &[bool],
        axis: Axis,
        totals: Totals,
        fold: impl FnOnce(&mut Self, Axis, Totals) -> Totals,
    ) -> Totals {
        let size = if self.settings.tiny_blocks {
            21
        } else {
            NARROW_GROUP
        };
        let (groups, zero) = (self.builder().strips(axis, size), self.builder().int(0));
        self.carry(groups, totals, |this, group, before| {
            let part = this.builder().strip(axis, size, group);
            let starts = before
                .values
                .iter()
                .zip(narrow)
                .map(|(&total, &is_narrow)| if is_narrow { zero } else { total });
            let mut after = fold(
                this,
                part,
                Totals {
                    values: starts.collect(),
                    ..before
                },
            );
            for at in (0..narrow.len()).filter(|&at| narrow[at]) {
                let sum = this.builder().convert(after.values[at], Scalar::I64);
                after.values[at] = this.builder().add(before.values[at], sum);
            }
            after
        })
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
        let count = builder.divide_up(length, size);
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
