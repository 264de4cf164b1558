//! Cuts a with-loop into blocks for the threads.
//!
//! All loops but the innermost are collapsed into rows. A block is some whole rows, or a part of one; its bounds
//! depend only on the extents. Each block folds apart, and the blocks' results combine in order.

use crate::work::{TICKS_PER_CYCLE, work_of};
use itertools::Itertools;
use saccade_ir::*;

use crate::grouping::{OF_ROWS, OF_SCALARS};
use crate::lowering::Lowering;
use crate::nest::{Job, Sink, Totals};

/// About this many cycles make a block: few enough to balance, and enough to hide its set-up.
const BLOCK_CYCLES: i64 = 16_000;
/// Blocks of a vectorised row start at multiples of this, so that only the last has a remainder.
const WHOLE_VECTORS: i64 = 32;

/// How the rows and columns are cut.
pub struct Grid {
    height: Value,
    pub width: Value,
    across: Value,
    blocks: Value,
}

pub fn divide_up(builder: &mut Builder, count: Value, by: Value) -> Value {
    let raised = builder.from_affine(builder.affine(count) + builder.affine(by) - 1);
    builder.binary(BinaryOp::Div, raised, by)
}

/// The `number`th piece of `0..total`, cut into pieces of `size`. The caller knows that it is not empty.
pub fn piece(builder: &mut Builder, number: Value, size: Value, total: Value) -> Axis {
    let lower = builder.mul(number, size);
    let end = builder.add(lower, size);
    let axis = Axis {
        lower,
        upper: builder.min(end, total),
    };
    builder.assume_non_negative(builder.affine(lower));
    builder.assume_non_negative(builder.affine(axis.upper) - builder.affine(lower) - 1);
    axis
}

/// The index at a row-major offset within a box.
pub fn index_at(builder: &mut Builder, offset: Value, axes: &[Axis]) -> Vec<Value> {
    let lengths = axes
        .iter()
        .map(|axis| builder.sub(axis.upper, axis.lower))
        .collect_vec();
    let offsets = builder.unravel(offset, &lengths);
    let index = offsets
        .into_iter()
        .zip(axes)
        .map(|(offset, axis)| builder.add(axis.lower, offset))
        .collect_vec();
    index
        .iter()
        .zip(axes)
        .for_each(|(&index, &axis)| builder.assume_within(index, axis));
    index
}

/// The number of indices of a box that is not empty.
pub fn volume(builder: &mut Builder, axes: &[Axis]) -> Value {
    let lengths = axes
        .iter()
        .map(|axis| builder.sub(axis.upper, axis.lower))
        .collect_vec();
    let volume = builder.product(&lengths);
    builder.assume_non_negative(builder.affine(volume) - 1);
    volume
}

impl<'a> Lowering<'a> {
    pub fn in_blocks(&mut self, job: &Job<'_, 'a>, starts: Vec<Value>) -> Vec<Value> {
        let loops = job.loops();
        let (&inner, outer) = loops.split_last().expect("there is a loop");
        let ticks = self.ticks_per_index(job);
        let builder = self.builder();
        let (rows, columns) = (volume(builder, outer), volume(builder, &[inner]));
        let count = builder.mul(rows, columns);
        let work = work_of(builder, count, ticks);
        let grid = self.grid(
            rows,
            columns,
            ticks,
            job.plan.vector_unroll.is_some(),
            job.plan.tile_width,
        );
        let types = starts
            .iter()
            .map(|&start| self.builder().element(start))
            .collect_vec();
        let partials = types
            .into_iter()
            .map(|element| self.scratch(element, vec![grid.blocks]))
            .collect_vec();

        let work = job.plan.parallel.then_some(work);
        self.each_block(grid.blocks, work, job.nest.is_uneven(), |this, block| {
            let totals = this.block_start(job, block, &starts);
            let builder = this.builder();
            let position = if outer.is_empty() {
                vec![builder.index(0), block]
            } else {
                builder.unravel(block, &[rows, grid.across])
            };
            let part = piece(builder, position[1], grid.width, columns);
            let part = Axis {
                lower: builder.add(inner.lower, part.lower),
                upper: builder.add(inner.lower, part.upper),
            };
            let totals = if outer.is_empty() {
                this.row(job, &[], part, totals)
            } else {
                let own_rows = piece(builder, position[0], grid.height, rows);
                this.in_groups(job, OF_ROWS, own_rows, totals, |this, rows, totals| {
                    this.carry(rows, totals, |this, row, totals| {
                        let index = index_at(this.builder(), row, outer);
                        this.row(job, &index, part, totals)
                    })
                })
            };
            partials
                .iter()
                .zip(totals.values)
                .for_each(|(&partial, total)| this.store(partial, vec![block], total));
        });

        let (zero, one, started) = (
            self.builder().index(0),
            self.builder().index(1),
            self.builder().bool(true),
        );
        let of_block = |this: &mut Self, block| {
            partials
                .iter()
                .map(|&partial| this.load(partial, vec![block]))
                .collect()
        };
        let first = Totals {
            values: of_block(self, zero),
            started,
        };
        let later = Axis {
            lower: one,
            upper: grid.blocks,
        };
        let all = self.in_groups(job, OF_SCALARS, later, first, |this, blocks, totals| {
            this.carry(blocks, totals, |this, block, totals| {
                let elements = of_block(this, block);
                this.accumulate(job, totals, elements)
            })
        });
        all.values
    }

    /// Runs `body` on each of one or more blocks: on the threads if `work` is given, else in order.
    pub fn each_block(
        &mut self,
        blocks: Value,
        work: Option<Value>,
        uneven: bool,
        body: impl FnOnce(&mut Self, Value),
    ) {
        let axis = self.builder().axis_to(blocks);
        let count = self.builder().affine(blocks);
        self.builder().assume_non_negative(count - 1);
        let site = self.builder().site;
        let body = self.over(&[axis], |this, block| {
            body(this, block[0]);
            Vec::new()
        });
        let op = match work {
            Some(work) => Op::Parallel(Box::new(Parallel {
                blocks,
                work,
                uneven,
                body,
            })),
            None => Op::For {
                axis,
                inits: Vec::new(),
                body,
            },
        };
        self.builder().site = site;
        self.builder().push(op, Vec::new());
    }

    /// The first block starts from the folds' start values, and the others from nothing.
    fn block_start(&mut self, job: &Job<'_, 'a>, block: Value, starts: &[Value]) -> Totals {
        let builder = self.builder();
        let is_first = builder.non_negative(-builder.affine(block));
        let values = job.folds().zip(starts).map(|(sink, &start)| match sink {
            Sink::Fold(op) if !op.is_idempotent() => {
                let identity = Literal::identity(*op, builder.element(start))
                    .expect("a fold's operator has an identity");
                let identity = builder.literal(identity);
                builder.select(is_first, start, identity)
            }
            _ => start,
        });
        let values = values.collect();
        Totals {
            values,
            started: if job.nest.with.combine.is_some() {
                is_first
            } else {
                builder.bool(true)
            },
        }
    }

    /// The runtime works the grid out: as generated code, it would be much of what the C compiler spends its time on.
    pub fn grid(
        &mut self,
        rows: Value,
        columns: Value,
        ticks: Value,
        has_lanes: bool,
        side: Option<i64>,
    ) -> Grid {
        let tiny = self.settings.tiny_blocks;
        let step = match has_lanes {
            true if tiny => 19,
            true => WHOLE_VECTORS,
            false => 1,
        };
        let builder = self.builder();
        let sizes = [
            TICKS_PER_CYCLE * if tiny { 24 } else { BLOCK_CYCLES },
            step,
            side.unwrap_or(0),
        ]
        .map(|size| builder.index(size));
        let given = [rows, columns, ticks]
            .into_iter()
            .chain(sizes)
            .map(Argument::In);
        let call = External {
            symbol: "sac_cut".into(),
            header: Some("saccade_support.h".into()),
            form: ExternalForm::Function,
            effect: Effect::None,
            arguments: (0..3).map(Argument::Out).chain(given).collect(),
            returned: Some(3),
            destructors: vec![None; 4],
        };
        let results @ [height, width, across, blocks] =
            [(); 4].map(|()| builder.fresh(Type::INDEX));
        let site = std::mem::replace(&mut builder.site, Site::CALLER);
        builder.push(Op::External(Box::new(call)), results.to_vec());
        builder.site = site;
        Grid {
            height,
            width,
            across,
            blocks,
        }
    }
}
