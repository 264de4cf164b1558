//! Computes a contraction's operands into buffers that the register tile reads in order.

use itertools::Itertools;
use saccade_ir::*;

use super::columns::Column;
use super::sources::unless_unpacked;
use super::tiles::{Product, in_runs};
use crate::blocks::{index_at, volume};
use crate::lowering::Lowering;

/// Keeps the packed rows out of each other's cache sets.
const ROW_PADDING: i64 = 16;

impl<'a> Product<'_, 'a> {
    pub fn bind_axes(&self, lowering: &mut Lowering<'a>, axes: &[usize], index: &[Value]) {
        let params = &self.job.nest.with.body.params;
        axes.iter()
            .zip(index)
            .for_each(|(&axis, &index)| lowering.copier.bind(params[axis], index));
    }

    /// Visits a stretch of the fold as runs along its last axis. `body` gets the other indices, the run, and what
    /// to add to an index of the run to get its place in the stretch.
    fn along_fold(
        &self,
        lowering: &mut Lowering<'a>,
        stretch: Axis,
        body: impl FnOnce(&mut Lowering<'a>, &[Value], Axis, Value),
    ) {
        let (&last, outer) = self.fold_axes.split_last().expect("a fold has an axis");
        let length = volume(lowering.builder(), &[last]);
        in_runs(
            lowering,
            stretch,
            length,
            outer.is_empty(),
            |lowering, row, run| {
                let builder = lowering.builder();
                let index = index_at(builder, row, outer);
                let start = builder.mul(row, length);
                let shift = builder.from_affine(
                    builder.affine(start)
                        - builder.affine(stretch.lower)
                        - builder.affine(last.lower),
                );
                let [lower, upper] = [run.lower, run.upper].map(|end| builder.add(last.lower, end));
                body(lowering, &index, Axis { lower, upper }, shift);
            },
        );
    }

    pub fn left_operands(
        &self,
        lowering: &mut Lowering<'a>,
        row: &[Value],
        index: &[Value],
    ) -> Vec<Value> {
        let contraction = self.contraction;
        self.bind_axes(lowering, &contraction.batch, &self.batch);
        self.bind_axes(lowering, &contraction.rows, row);
        lowering
            .copier
            .bind_all(&contraction.fold.body.params, index);
        // What both sides share has been bound for the right operands, which keep their values.
        let right = lowering.copier.values(&contraction.right);
        let operands = operands(lowering, &contraction.left_code, &contraction.left);
        lowering.copier.bind_all(&contraction.right, &right);
        operands
    }

    /// Gives a buffer `[row, iteration]` for each left operand. Rows past the end repeat the last one.
    pub fn pack_left(&self, lowering: &mut Lowering<'a>, rows: Axis, stretch: Axis) -> Vec<Value> {
        let (contraction, blocking) = (self.contraction, self.blocking);
        let extents = [
            blocking.rows * blocking.block_tiles,
            blocking.depth + ROW_PADDING,
        ]
        .map(|extent| lowering.builder().index(extent));
        let values = lowering.source();
        let buffers = contraction
            .left
            .iter()
            .map(|&operand| lowering.scratch(values.element(operand), extents.to_vec()))
            .collect_vec();
        let last_axis = self.fold_axes[self.fold_axes.len() - 1];
        let rows = unless_unpacked(lowering.builder(), self.unpacked_left.as_ref(), rows);
        lowering.each(rows, |lowering, row| {
            let builder = lowering.builder();
            let (slot, last_row) = (
                builder.sub(row, rows.lower),
                builder.plus(self.row_count, -1),
            );
            let row = builder.min(row, last_row);
            let mut index = index_at(builder, row, &self.row_axes);
            if let (Some(half), Some(_)) = (self.wanted, &contraction.guard) {
                index[0] = half.nearest_row(builder, index[0], self.last_axis);
            }
            let own = Axis {
                lower: row,
                upper: builder.plus(row, 1),
            };
            let iterations = if contraction.is_ragged {
                self.shared_iterations(lowering, own, stretch)
            } else {
                stretch
            };
            let skipped = lowering.builder().sub(iterations.lower, stretch.lower);
            self.bind_axes(lowering, &contraction.batch, &self.batch);
            self.bind_axes(lowering, &contraction.rows, &index);
            let pack = |lowering: &mut Lowering<'a>, index: &[Value], iteration: Value| {
                lowering
                    .copier
                    .bind_all(&contraction.fold.body.params, index);
                let operands = operands(lowering, &contraction.left_code, &contraction.left);
                buffers.iter().zip(operands).for_each(|(&buffer, operand)| {
                    lowering.store(buffer, vec![slot, iteration], operand)
                });
                Vec::new()
            };
            if contraction.left_is_one_run() {
                let depth = volume(lowering.builder(), &self.fold_axes);
                let whole = lowering.builder().axis_to(depth);
                lowering.sweep(
                    stretch,
                    whole,
                    Vec::new(),
                    Stepping::REPEATABLE,
                    &|lowering, offset| {
                        let builder = lowering.builder();
                        builder.assume_within(offset, whole);
                        let (index, iteration) = (
                            index_at(builder, offset, &self.fold_axes),
                            builder.sub(offset, stretch.lower),
                        );
                        pack(lowering, &index, iteration)
                    },
                );
                return;
            }
            self.along_fold(lowering, iterations, |lowering, outer, run, shift| {
                let shift = lowering.builder().add(shift, skipped);
                lowering.sweep(
                    run,
                    last_axis,
                    Vec::new(),
                    Stepping::REPEATABLE,
                    &|lowering, last| {
                        lowering.builder().assume_within(last, last_axis);
                        let iteration = lowering.builder().add(last, shift);
                        pack(lowering, &[outer, &[last]].concat(), iteration)
                    },
                );
            });
        });
        buffers
    }

    /// Fills a buffer `[column of tiles, iteration, lane]` for each right operand. Lanes past the end hold zero.
    pub fn pack_right(
        &self,
        lowering: &mut Lowering<'a>,
        buffers: &[Value],
        panel: Axis,
        stretch: Axis,
    ) {
        let contraction = self.contraction;
        let builder = lowering.builder();
        let panel = unless_unpacked(builder, self.unpacked_right.as_ref(), panel);
        let (columns, iterations) = (builder.length(panel), volume(builder, &[stretch]));
        let width = builder.index(self.width);
        let work = self
            .job
            .plan
            .parallel
            .then(|| builder.product(&[columns, iterations, width]));
        let last_fold_axis = self.fold_axes[self.fold_axes.len() - 1];
        lowering.each_block(columns, work, false, |lowering, slot| {
            let builder = lowering.builder();
            let number = builder.add(panel.lower, slot);
            let column = self.column(builder, number);
            let length = builder.sub(column.part.upper, column.part.lower);
            let is_whole = self.is_whole(builder, &column);
            self.bind_axes(lowering, &contraction.batch, &self.batch);
            lowering.choose(is_whole, |lowering, is_whole| {
                self.along_fold(lowering, stretch, |lowering, outer, run, shift| {
                    lowering.each(run, |lowering, last| {
                        lowering.builder().assume_within(last, last_fold_axis);
                        lowering
                            .copier
                            .bind_all(&contraction.fold.body.params, &[outer, &[last]].concat());
                        let iteration = lowering.builder().add(last, shift);
                        self.pack_lanes(
                            lowering,
                            buffers,
                            &column,
                            if is_whole { width } else { length },
                            [slot, iteration],
                        );
                    });
                });
                Vec::new()
            });
        });
    }

    fn pack_lanes(
        &self,
        lowering: &mut Lowering<'a>,
        buffers: &[Value],
        column: &Column,
        length: Value,
        [slot, iteration]: [Value; 2],
    ) {
        let contraction = self.contraction;
        let builder = lowering.builder();
        let lanes = builder.axis_to(length);
        if builder.as_integer(length) != Some(self.width) {
            let all = builder.index(self.width);
            let all = builder.axis_to(all);
            lowering.sweep(all, all, Vec::new(), Stepping::PLAIN, &|lowering, lane| {
                for &buffer in buffers {
                    let zero = Literal::zero(lowering.builder().element(buffer));
                    let zero = lowering.builder().literal(zero);
                    lowering.store(buffer, vec![slot, iteration, lane], zero);
                }
                Vec::new()
            });
        }
        let stepping = Stepping {
            recurs: true,
            ..Stepping::PLAIN
        };
        self.sweep_column(
            lowering,
            column,
            lanes,
            stepping,
            &|lowering, lane, mut index| {
                if let (Some(half), Some(_)) = (self.wanted, &contraction.guard) {
                    index[0] = half.nearest_column(lowering.builder(), index[0], self.row_axes[0]);
                }
                self.bind_axes(lowering, &contraction.columns, &index);
                let operands = operands(lowering, &contraction.right_code, &contraction.right);
                buffers.iter().zip(operands).for_each(|(&buffer, operand)| {
                    lowering.store(buffer, vec![slot, iteration, lane], operand)
                });
            },
        );
    }
}

fn operands<'a>(
    lowering: &mut Lowering<'a>,
    code: &[&'a Statement],
    operands: &[Value],
) -> Vec<Value> {
    for &statement in code {
        lowering.builder().site = statement.site;
        lowering.statement(statement);
    }
    lowering.copier.values(operands)
}
