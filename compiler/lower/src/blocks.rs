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

/// Blocks of a vectorised row start at multiples of this, so that only the last has a remainder.
const WHOLE_VECTORS: i64 = 32;

const LONGEST_UNCUT_ROW: i64 = 256;
const FEWEST_UNCUT_ROWS: i64 = 2;

/// How the rows and columns are cut.
pub struct Grid {
    height: Value,
    pub width: Value,
    across: Value,
    blocks: Value,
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

/// Cuts `0..total` into the fewest pieces of at most `most`, and gives their number and their even size.
pub fn even_pieces(builder: &mut Builder, total: Value, most: Value) -> (Value, Value) {
    let least_count = builder.divide_up(total, most);
    builder.assume_non_negative(builder.affine(least_count) - 1);
    let size = builder.divide_up(total, least_count);
    builder.assume_non_negative(builder.affine(size) - 1);
    (builder.divide_up(total, size), size)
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

/// The numbers of the runs of this length that a range of offsets meets.
pub fn runs_of(builder: &mut Builder, range: Axis, length: Value) -> Axis {
    builder.assume_non_negative(builder.affine(length) - 1);
    Axis {
        lower: builder.binary(BinaryOp::Div, range.lower, length),
        upper: builder.divide_up(range.upper, length),
    }
}

/// The part of one of those runs that lies in the range.
pub fn run_in(builder: &mut Builder, range: Axis, length: Value, number: Value) -> Axis {
    let (start, whole) = (builder.mul(number, length), builder.axis_to(length));
    let shifted = Axis {
        lower: builder.sub(range.lower, start),
        upper: builder.sub(range.upper, start),
    };
    builder.intersection(shifted, whole)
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
        // A short row is never cut, so the C compiler sees its length.
        let whole_row = builder
            .static_length(inner)
            .filter(|&length| length <= LONGEST_UNCUT_ROW && job.plan.tile_width.is_none());
        let whole_row = whole_row.filter(|_| {
            builder
                .static_volume(outer)
                .is_none_or(|rows| rows >= FEWEST_UNCUT_ROWS)
                && !job.nest.with.body.has_loop()
        });
        let is_one_row = builder.as_integer(rows) == Some(1);
        let step = whole_row.unwrap_or(self.step_of_blocks(job.plan.vector_unroll.is_some()));
        let grid = self.grid(rows, columns, ticks, step, job.plan.tile_width);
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
            let zero = builder.index(0);
            let position = match whole_row {
                _ if is_one_row => vec![zero, block],
                Some(_) => vec![block, zero],
                None => {
                    let has_whole_rows = builder.is_at_most(grid.across, 1);
                    builder.choose(
                        has_whole_rows,
                        |_| vec![block, zero],
                        |builder| builder.unravel(block, &[rows, grid.across]),
                    )
                }
            };
            let part = piece(builder, position[1], grid.width, columns);
            let part = if whole_row.is_some() {
                inner
            } else {
                Axis {
                    lower: builder.add(inner.lower, part.lower),
                    upper: builder.add(inner.lower, part.upper),
                }
            };
            let totals = if is_one_row {
                this.row(
                    job,
                    &outer.iter().map(|axis| axis.lower).collect_vec(),
                    part,
                    totals,
                )
            } else {
                let own_rows = piece(builder, position[0], grid.height, rows);
                this.in_groups(job, OF_ROWS, own_rows, totals, |this, rows, totals| {
                    this.rows(job, outer, rows, part, totals)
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

    /// Runs a part of each of some rows, given by their row-major offsets. It divides only where the last of their axes starts anew.
    fn rows(
        &mut self,
        job: &Job<'_, 'a>,
        outer: &[Axis],
        offsets: Axis,
        part: Axis,
        totals: Totals,
    ) -> Totals {
        let (&last, leading) = outer.split_last().expect("rows have an axis");
        let run = |this: &mut Self, index: &[Value], run: Axis, totals| {
            this.carry(run, totals, |this, offset, totals| {
                let row = this.builder().add(last.lower, offset);
                this.builder().assume_within(row, last);
                this.row(job, &[index, &[row]].concat(), part, totals)
            })
        };
        if leading.is_empty() {
            return run(self, &[], offsets, totals);
        }
        let length = volume(self.builder(), &[last]);
        let planes = runs_of(self.builder(), offsets, length);
        self.carry(planes, totals, |this, plane, totals| {
            let (index, own) = (
                index_at(this.builder(), plane, leading),
                run_in(this.builder(), offsets, length, plane),
            );
            run(this, &index, own, totals)
        })
    }

    /// What the width of a block that is a part of a row is a multiple of.
    pub fn step_of_blocks(&self, has_lanes: bool) -> i64 {
        match has_lanes {
            true if self.settings.tiny_blocks => 19,
            true => WHOLE_VECTORS,
            false => 1,
        }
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
                let identity = builder.identity(*op, builder.element(start));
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
        step: i64,
        side: Option<i64>,
    ) -> Grid {
        let tiny = self.settings.tiny_blocks;
        let builder = self.builder();
        let sizes = [
            TICKS_PER_CYCLE * if tiny { 24 } else { cost::BLOCK_CYCLES as i64 },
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
