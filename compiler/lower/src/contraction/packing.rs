//! Computes a contraction's operands into buffers that the register tile reads in order.

use itertools::Itertools;
use saccade_ir::*;

use super::tiles::{Column, Product};
use crate::blocks::{index_at, volume};
use crate::lowering::Lowering;

/// Keeps the packed rows out of each other's cache sets.
const ROW_PADDING: i64 = 16;

impl<'a> Lowering<'a> {
    fn operands(&mut self, code: &[&'a Statement], operands: &[Value]) -> Vec<Value> {
        for &statement in code {
            self.builder().site = statement.site;
            self.statement(statement);
        }
        self.copier.values(operands)
    }

    fn bind_axes(&mut self, product: &Product<'_, 'a>, axes: &[usize], index: &[Value]) {
        let params = &product.job.nest.with.body.params;
        axes.iter()
            .zip(index)
            .for_each(|(&axis, &index)| self.copier.bind(params[axis], index));
    }

    /// Visits a stretch of the fold as runs along its last axis. `body` gets the other indices, the run, and what
    /// to add to an index of the run to get its place in the stretch.
    fn along_fold(
        &mut self,
        product: &Product<'_, 'a>,
        stretch: Axis,
        body: impl FnOnce(&mut Self, &[Value], Axis, Value),
    ) {
        let (&last, outer) = product.fold_axes.split_last().expect("a fold has an axis");
        let length = volume(self.builder(), &[last]);
        self.in_runs(stretch, length, outer.is_empty(), |this, row, run| {
            let builder = this.builder();
            let index = index_at(builder, row, outer);
            let start = builder.mul(row, length);
            let shift = builder.from_affine(
                builder.affine(start) - builder.affine(stretch.lower) - builder.affine(last.lower),
            );
            let [lower, upper] = [run.lower, run.upper].map(|end| builder.add(last.lower, end));
            body(this, &index, Axis { lower, upper }, shift);
        });
    }

    pub fn left_operands(
        &mut self,
        product: &Product<'_, 'a>,
        row: &[Value],
        index: &[Value],
    ) -> Vec<Value> {
        let contraction = product.contraction;
        self.bind_axes(product, &contraction.batch, &product.batch);
        self.bind_axes(product, &contraction.rows, row);
        self.copier.bind_all(&contraction.fold.body.params, index);
        // What both sides share has been bound for the right operands, which keep their values.
        let right = self.copier.values(&contraction.right);
        let operands = self.operands(&contraction.left_code, &contraction.left);
        self.copier.bind_all(&contraction.right, &right);
        operands
    }

    /// Gives a buffer `[row, iteration]` for each left operand. Rows past the end repeat the last one.
    pub fn pack_left(
        &mut self,
        product: &Product<'_, 'a>,
        rows: Axis,
        stretch: Axis,
    ) -> Vec<Value> {
        let (contraction, blocking) = (product.contraction, product.blocking);
        let extents = [
            blocking.rows * blocking.block_tiles,
            blocking.depth + ROW_PADDING,
        ]
        .map(|extent| self.builder().index(extent));
        let values = self.source();
        let buffers = contraction
            .left
            .iter()
            .map(|&operand| self.scratch(values.element(operand), extents.to_vec()))
            .collect_vec();
        let last_axis = product.fold_axes[product.fold_axes.len() - 1];
        self.each(rows, |this, row| {
            let builder = this.builder();
            let (slot, last_row) = (
                builder.sub(row, rows.lower),
                builder.plus(product.row_count, -1),
            );
            let row = builder.min(row, last_row);
            let mut index = index_at(builder, row, &product.row_axes);
            if let (Some(half), Some(_)) = (product.wanted, &contraction.guard) {
                index[0] = half.nearest_row(builder, index[0], product.last_axis);
            }
            let own = Axis {
                lower: row,
                upper: builder.plus(row, 1),
            };
            let iterations = if contraction.is_ragged {
                this.shared_iterations(product, own, stretch)
            } else {
                stretch
            };
            let skipped = this.builder().sub(iterations.lower, stretch.lower);
            this.bind_axes(product, &contraction.batch, &product.batch);
            this.bind_axes(product, &contraction.rows, &index);
            let pack = |this: &mut Self, index: &[Value], iteration: Value| {
                this.copier.bind_all(&contraction.fold.body.params, index);
                let operands = this.operands(&contraction.left_code, &contraction.left);
                buffers.iter().zip(operands).for_each(|(&buffer, operand)| {
                    this.store(buffer, vec![slot, iteration], operand)
                });
                Vec::new()
            };
            if contraction.left_is_one_run() {
                let depth = volume(this.builder(), &product.fold_axes);
                let whole = this.builder().axis_to(depth);
                this.sweep(
                    stretch,
                    whole,
                    Vec::new(),
                    Stepping::REPEATABLE,
                    &|this, offset| {
                        let builder = this.builder();
                        builder.assume_within(offset, whole);
                        let (index, iteration) = (
                            index_at(builder, offset, &product.fold_axes),
                            builder.sub(offset, stretch.lower),
                        );
                        pack(this, &index, iteration)
                    },
                );
                return;
            }
            this.along_fold(product, iterations, |this, outer, run, shift| {
                let shift = this.builder().add(shift, skipped);
                this.sweep(
                    run,
                    last_axis,
                    Vec::new(),
                    Stepping::REPEATABLE,
                    &|this, last| {
                        this.builder().assume_within(last, last_axis);
                        let iteration = this.builder().add(last, shift);
                        pack(this, &[outer, &[last]].concat(), iteration)
                    },
                );
            });
        });
        buffers
    }

    /// Fills a buffer `[column of tiles, iteration, lane]` for each right operand. Lanes past the end hold zero.
    pub fn pack_right(
        &mut self,
        product: &Product<'_, 'a>,
        buffers: &[Value],
        panel: Axis,
        stretch: Axis,
    ) {
        let contraction = product.contraction;
        let builder = self.builder();
        let (columns, iterations) = (volume(builder, &[panel]), volume(builder, &[stretch]));
        let width = builder.index(product.width);
        let work = product
            .job
            .plan
            .parallel
            .then(|| builder.product(&[columns, iterations, width]));
        let last_fold_axis = product.fold_axes[product.fold_axes.len() - 1];
        self.each_block(columns, work, false, |this, slot| {
            let builder = this.builder();
            let number = builder.add(panel.lower, slot);
            let column = product.column(builder, number);
            let length = builder.sub(column.part.upper, column.part.lower);
            let is_whole = builder.binary(BinaryOp::Le, width, length);
            this.bind_axes(product, &contraction.batch, &product.batch);
            this.choose(is_whole, |this, is_whole| {
                this.along_fold(product, stretch, |this, outer, run, shift| {
                    this.each(run, |this, last| {
                        this.builder().assume_within(last, last_fold_axis);
                        this.copier
                            .bind_all(&contraction.fold.body.params, &[outer, &[last]].concat());
                        let iteration = this.builder().add(last, shift);
                        this.pack_lanes(
                            product,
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
        &mut self,
        product: &Product<'_, 'a>,
        buffers: &[Value],
        column: &Column,
        length: Value,
        [slot, iteration]: [Value; 2],
    ) {
        let contraction = product.contraction;
        let builder = self.builder();
        let lanes = builder.axis_to(length);
        let [lower, upper] = [product.last_axis.lower, product.last_axis.upper]
            .map(|end| builder.sub(end, column.part.lower));
        let rest = Axis {
            lower: length,
            upper: builder.index(product.width),
        };
        self.sweep(
            lanes,
            Axis { lower, upper },
            Vec::new(),
            Stepping::PLAIN,
            &|this, lane| {
                let last = this.builder().add(column.part.lower, lane);
                this.builder().assume_within(last, product.last_axis);
                let half = product.wanted.filter(|_| contraction.guard.is_some());
                let last = half.map_or(last, |half| {
                    half.nearest_column(this.builder(), last, product.row_axes[0])
                });
                this.bind_axes(
                    product,
                    &contraction.columns,
                    &[&column.outer[..], &[last]].concat(),
                );
                let operands = this.operands(&contraction.right_code, &contraction.right);
                buffers.iter().zip(operands).for_each(|(&buffer, operand)| {
                    this.store(buffer, vec![slot, iteration, lane], operand)
                });
                Vec::new()
            },
        );
        self.each(rest, |this, lane| {
            for &buffer in buffers {
                let zero = Literal::zero(this.builder().element(buffer));
                let zero = this.builder().literal(zero);
                this.store(buffer, vec![slot, iteration, lane], zero);
            }
        });
    }
}
