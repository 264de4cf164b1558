//! Computes a contraction's operands into buffers that the register tile reads in order.

use itertools::Itertools;
use saccade_ir::*;

use super::tiles::Product;
use crate::blocks::{divide_up, index_at, piece, volume};
use crate::lowering::Lowering;

/// Columns of tiles are packed this many together, so that whole cache lines of a row are read at once.
const COLUMNS_TOGETHER: i64 = 8;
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
        axes.iter().zip(index).for_each(|(&axis, &index)| self.copier.bind(params[axis], index));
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
            let shift =
                builder.from_affine(builder.affine(start) - builder.affine(stretch.lower) - builder.affine(last.lower));
            let [lower, upper] = [run.lower, run.upper].map(|end| builder.add(last.lower, end));
            body(this, &index, Axis { lower, upper }, shift);
        });
    }

    /// Gives a buffer `[row, turn]` for each left operand. Rows past the end repeat the last one.
    pub fn pack_left(&mut self, product: &Product<'_, 'a>, rows: Axis, stretch: Axis) -> Vec<Value> {
        let (contraction, blocking) = (product.contraction, product.blocking);
        let extents = [blocking.rows * blocking.block_tiles, blocking.depth + ROW_PADDING]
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
            let (slot, last_row) = (builder.sub(row, rows.lower), builder.plus(product.row_count, -1));
            let row = builder.min(row, last_row);
            let index = index_at(builder, row, &product.row_axes);
            this.bind_axes(product, &contraction.batch, &product.batch);
            this.bind_axes(product, &contraction.rows, &index);
            this.along_fold(product, stretch, |this, outer, run, shift| {
                this.sweep(run, last_axis, Vec::new(), 1, true, &|this, last| {
                    this.builder().assume_within(last, last_axis);
                    this.copier.bind_all(&contraction.fold.body.params, &[outer, &[last]].concat());
                    let operands = this.operands(&contraction.left_code, &contraction.left);
                    let turn = this.builder().add(last, shift);
                    buffers
                        .iter()
                        .zip(operands)
                        .for_each(|(&buffer, operand)| this.store(buffer, vec![slot, turn], operand));
                    Vec::new()
                });
            });
        });
        buffers
    }

    /// Fills a buffer `[column of tiles, turn, lane]` for each right operand. Lanes past the end hold zero.
    pub fn pack_right(&mut self, product: &Product<'_, 'a>, buffers: &[Value], panel: Axis, stretch: Axis) {
        let contraction = product.contraction;
        let builder = self.builder();
        let together = builder.index(if contraction.right_is_contiguous { COLUMNS_TOGETHER } else { 1 });
        let (columns, turns, width) =
            (volume(builder, &[panel]), volume(builder, &[stretch]), builder.index(product.width));
        let blocks = divide_up(builder, columns, together);
        let work = product.job.plan.parallel.then(|| builder.product(&[columns, turns, width]));
        let last_fold_axis = product.fold_axes[product.fold_axes.len() - 1];
        self.each_block(blocks, work, false, |this, block| {
            let slots = piece(this.builder(), block, together, columns);
            this.bind_axes(product, &contraction.batch, &product.batch);
            this.along_fold(product, stretch, |this, outer, run, shift| {
                this.each(run, |this, last| {
                    this.builder().assume_within(last, last_fold_axis);
                    this.copier.bind_all(&contraction.fold.body.params, &[outer, &[last]].concat());
                    let turn = this.builder().add(last, shift);
                    this.each(slots, |this, slot| {
                        let number = this.builder().add(panel.lower, slot);
                        this.pack_lanes(product, buffers, number, [slot, turn]);
                    });
                });
            });
        });
    }

    fn pack_lanes(&mut self, product: &Product<'_, 'a>, buffers: &[Value], number: Value, [slot, turn]: [Value; 2]) {
        let contraction = product.contraction;
        let column = product.column(self.builder(), number);
        self.sweep(column.part, product.last_axis, Vec::new(), 1, true, &|this, last| {
            this.builder().assume_within(last, product.last_axis);
            this.bind_axes(product, &contraction.columns, &[&column.outer[..], &[last]].concat());
            let operands = this.operands(&contraction.right_code, &contraction.right);
            let lane = this.builder().sub(last, column.part.lower);
            buffers
                .iter()
                .zip(operands)
                .for_each(|(&buffer, operand)| this.store(buffer, vec![slot, turn, lane], operand));
            Vec::new()
        });
        let builder = self.builder();
        let rest =
            Axis { lower: builder.sub(column.part.upper, column.part.lower), upper: builder.index(product.width) };
        self.each(rest, |this, lane| {
            for &buffer in buffers {
                let zero = Literal::zero(this.builder().element(buffer));
                let zero = this.builder().literal(zero);
                this.store(buffer, vec![slot, turn, lane], zero);
            }
        });
    }
}
