//! The loops of a with-loop whose schedule gives it tiles of its own, or a jammed loop.

use crate::work::work_of;
use itertools::Itertools;
use saccade_ir::*;

use crate::blocks::{piece, volume};
use crate::lowering::Lowering;
use crate::nest::{Job, Totals};
use crate::schedule::Plan;

/// With no tiles to share out, a thread takes this many iterations of the jammed loop at a time.
const JAMMED_ITERATIONS: i64 = 4;

impl<'a> Lowering<'a> {
    pub fn in_tiles(&mut self, job: &Job<'_, 'a>, starts: Vec<Value>) -> Vec<Value> {
        let totals = Totals {
            values: starts,
            started: self.builder().bool(true),
        };
        let sizes = match job.plan.jam {
            Some((axis, factor)) if job.plan.tiles.is_empty() && job.plan.parallel => {
                vec![(axis, factor * JAMMED_ITERATIONS)]
            }
            _ if job.plan.tiles.is_empty() => return self.part(job, &job.axes, &[], totals).values,
            _ => job.plan.tiles.clone(),
        };
        let builder = self.builder();
        let cuts = sizes.iter().map(|&(axis, size)| {
            (
                axis,
                builder.index(size),
                volume(builder, &[job.axes[axis]]),
            )
        });
        let cuts = cuts.collect_vec();
        let counts = cuts
            .iter()
            .map(|&(_, size, length)| builder.divide_up(length, size))
            .collect_vec();
        let tiles = builder.product(&counts);
        let tile = |this: &mut Self, number: Value, totals: Totals| {
            let (builder, mut parts) = (this.builder(), job.axes.clone());
            for (position, &(axis, size, length)) in
                builder.unravel(number, &counts).into_iter().zip(&cuts)
            {
                let (own, first) = (piece(builder, position, size, length), job.axes[axis].lower);
                parts[axis] = Axis {
                    lower: builder.add(first, own.lower),
                    upper: builder.add(first, own.upper),
                };
            }
            this.part(job, &parts, &[], totals)
        };
        if !job.plan.parallel {
            let all = builder.axis_to(tiles);
            return self.carry(all, totals, tile).values;
        }
        let (ticks, count) = (
            self.ticks_per_index(job),
            volume(self.builder(), &job.loops()),
        );
        let work = work_of(self.builder(), count, ticks);
        self.each_block(tiles, Some(work), job.nest.is_uneven(), |this, number| {
            _ = tile(this, number, totals)
        });
        Vec::new()
    }

    /// The loops over a box that is not empty, from the one within those whose indices are `outer`.
    fn part(
        &mut self,
        job: &Job<'_, 'a>,
        parts: &[Axis],
        outer: &[Value],
        totals: Totals,
    ) -> Totals {
        let axis = job.plan.order[outer.len()];
        let part = parts[axis];
        if axis == job.plan.innermost() {
            return self.row(job, outer, part, totals);
        }
        let within = |this: &mut Self, job: &Job<'_, 'a>, index: Value, totals| {
            this.builder().assume_within(index, job.axes[axis]);
            this.part(job, parts, &[outer, &[index]].concat(), totals)
        };
        let Some((_, factor)) = job.plan.jam.filter(|jam| jam.0 == axis) else {
            return self.carry(part, totals, |this, index, totals| {
                within(this, job, index, totals)
            });
        };
        let builder = self.builder();
        let (length, size) = (builder.length(part), builder.index(factor));
        let count = builder.binary(BinaryOp::Div, length, size);
        let start = |builder: &mut Builder, group: Value| {
            builder.from_affine(builder.affine(part.lower) + builder.affine(group) * factor)
        };
        let (groups, rest) = (
            builder.axis_to(count),
            Axis {
                lower: start(builder, count),
                upper: part.upper,
            },
        );
        let totals = self.carry(groups, totals, |this, group, totals| {
            let first = start(this.builder(), group);
            let last = this.builder().plus(first, factor - 1);
            this.builder().assume_within(last, job.axes[axis]);
            within(this, job, first, totals)
        });
        let plan = Plan {
            jam: None,
            ..job.plan.clone()
        };
        let single = Job {
            plan: &plan,
            axes: job.axes.clone(),
            sinks: job.sinks.clone(),
            ..*job
        };
        self.carry(rest, totals, |this, index, totals| {
            within(this, &single, index, totals)
        })
    }
}
