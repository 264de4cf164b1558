//! The register tile: some rows of some vectors, folded over one stretch.

use itertools::Itertools;
use saccade_ir::*;

use super::tiles::{Column, Product, Stretch};
use crate::blocks::index_at;
use crate::lowering::Lowering;

const EDGE: Stepping = Stepping {
    recurs: true,
    ..Stepping::PLAIN
};

/// Packed buffers, and the position of a tile's operands in them.
type Packed<'b> = (&'b [Value], Value);

impl<'a> Lowering<'a> {
    pub fn tile(
        &mut self,
        product: &Product<'_, 'a>,
        left: Packed,
        right: Packed,
        row: Value,
        column: &Column,
        stretch: Stretch,
    ) {
        let packed = |this: &mut Self, iterations: Axis| {
            let [lower, upper] = [iterations.lower, iterations.upper]
                .map(|end| this.builder().sub(end, stretch.iterations.lower));
            Axis { lower, upper }
        };
        let register_tile = |this: &mut Self, iterations: Axis| {
            let stretch = Stretch {
                iterations,
                ..stretch
            };
            this.register_tile(product, left, right, row, column, stretch)
        };
        if !product.contraction.is_ragged {
            let iterations = packed(self, stretch.iterations);
            return register_tile(self, iterations);
        }
        let end_row = self.builder().plus(row, product.blocking.rows);
        let rows = Axis {
            lower: row,
            upper: self.builder().min(end_row, product.row_count),
        };
        let shared = self.shared_iterations(product, rows, stretch.iterations);
        let (iterations, has_iterations) =
            (packed(self, shared), self.builder().is_inhabited(&[shared]));
        let has_work = self.builder().or(has_iterations, stretch.is_first);
        self.when(has_work, |this| register_tile(this, iterations));
        self.beyond_shared_iterations(
            product,
            rows,
            [stretch.iterations, shared],
            |this, own_row, iterations| {
                let (iterations, builder) = (packed(this, iterations), this.builder());
                let left_row = builder.from_affine(
                    builder.affine(left.1) + builder.affine(own_row) - builder.affine(row),
                );
                let (index, is_first) = (
                    index_at(builder, own_row, &product.row_axes),
                    builder.bool(false),
                );
                this.sweep(
                    column.part,
                    product.last_axis,
                    Vec::new(),
                    EDGE,
                    &|this, last| {
                        let lane = this.builder().sub(last, column.part.lower);
                        let total =
                            this.fold_rows(product, 1, (left.0, left_row), right, lane, iterations)
                                [0];
                        this.add_to_total(
                            product,
                            &product.index(&index, column, last),
                            is_first,
                            total,
                        );
                        Vec::new()
                    },
                );
            },
        );
    }

    /// A whole tile goes straight to the totals. One at an edge goes through a buffer, of which a part is kept.
    /// The stretch's iterations are places in the packed buffers.
    fn register_tile(
        &mut self,
        product: &Product<'_, 'a>,
        left: Packed,
        right: Packed,
        row: Value,
        column: &Column,
        Stretch {
            iterations,
            is_first,
            ..
        }: Stretch,
    ) {
        let (height, element) = (product.blocking.rows, product.contraction.element);
        let builder = self.builder();
        let end_row = builder.plus(row, height);
        let has_rows = builder.binary(BinaryOp::Le, end_row, product.row_count);
        let has_lanes = builder.non_negative(
            builder.affine(column.part.upper) - builder.affine(column.part.lower) - product.width,
        );
        let is_whole = builder.and(has_rows, has_lanes);
        self.choose(is_whole, |this, is_whole| {
            if is_whole {
                let builder = this.builder();
                let rows = (0..height)
                    .map(|offset| builder.plus(row, offset))
                    .collect_vec();
                let rows = rows
                    .into_iter()
                    .map(|row| index_at(builder, row, &product.row_axes))
                    .collect_vec();
                this.prefetch_totals(product, &rows, column);
                this.kernel(
                    product,
                    left,
                    right,
                    iterations,
                    &|this, offset, lane, total| {
                        let last = this.builder().add(column.part.lower, lane);
                        this.add_to_total(
                            product,
                            &product.index(&rows[offset as usize], column, last),
                            is_first,
                            total,
                        );
                    },
                );
                return Vec::new();
            }
            let extents = vec![
                this.builder().index(height),
                this.builder().index(product.width),
            ];
            let tile = this.scratch(element, extents);
            this.kernel(
                product,
                left,
                right,
                iterations,
                &|this, offset, lane, total| {
                    let offset = this.builder().index(offset);
                    this.store(tile, vec![offset, lane], total);
                },
            );
            let rows = Axis {
                lower: row,
                upper: this.builder().min(end_row, product.row_count),
            };
            this.each(rows, |this, own_row| {
                let index = index_at(this.builder(), own_row, &product.row_axes);
                this.sweep(
                    column.part,
                    product.last_axis,
                    Vec::new(),
                    EDGE,
                    &|this, last| {
                        let place = vec![
                            this.builder().sub(own_row, row),
                            this.builder().sub(last, column.part.lower),
                        ];
                        let total = this.load(tile, place);
                        this.add_to_total(
                            product,
                            &product.index(&index, column, last),
                            is_first,
                            total,
                        );
                        Vec::new()
                    },
                );
            });
            Vec::new()
        });
    }

    fn prefetch_totals(&mut self, product: &Product<'_, 'a>, rows: &[Vec<Value>], column: &Column) {
        let lanes = (0..product.width)
            .step_by(Machine::LINE_BYTES as usize / product.contraction.element.bytes())
            .chain([product.width - 1]);
        for (row, lane) in rows.iter().cartesian_product(lanes) {
            let last = self.builder().plus(column.part.lower, lane);
            let place = product.total_at(self.builder(), &product.index(row, column, last));
            self.builder().push(
                Op::Memory(Memory::Prefetch(product.totals.buffer, place)),
                Vec::new(),
            );
        }
    }

    fn add_to_total(
        &mut self,
        product: &Product<'_, 'a>,
        index: &[Value],
        is_first: Value,
        part: Value,
    ) {
        let (op, place) = (
            product.contraction.op,
            product.total_at(self.builder(), index),
        );
        let total = self.choose(is_first, |this, is_first| {
            let earlier = if is_first {
                product.start
            } else {
                Some(this.load(product.totals.buffer, place.clone()))
            };
            vec![earlier.map_or(part, |earlier| this.builder().binary(op, earlier, part))]
        });
        self.store(product.totals.buffer, place, total[0]);
    }

    /// `keep` gets each row's number, the lane, and their fold.
    fn kernel(
        &mut self,
        product: &Product<'_, 'a>,
        left: Packed,
        right: Packed,
        iterations: Axis,
        keep: &dyn Fn(&mut Self, i64, Value, Value),
    ) {
        let width = self.builder().index(product.width);
        let lanes = self.builder().axis_to(width);
        let fast = self.over(&[lanes], |this, lane| {
            let totals = this.fold_rows(
                product,
                product.blocking.rows,
                left,
                right,
                lane[0],
                iterations,
            );
            (0..)
                .zip(totals)
                .for_each(|(offset, total)| keep(this, offset, lane[0], total));
            Vec::new()
        });
        let stepping = Stepping {
            unroll: product.blocking.vectors as usize,
            whole_steps: true,
            ..Stepping::PLAIN
        };
        let sweep = Sweep {
            axis: lanes,
            interior: lanes,
            general: Region::default(),
            fast,
            folds: Vec::new(),
            stepping,
            lanes: None,
            streams: Vec::new(),
        };
        self.builder().push(Op::Sweep(Box::new(sweep)), Vec::new());
    }

    /// The folds of one lane in this many rows.
    fn fold_rows(
        &mut self,
        product: &Product<'_, 'a>,
        rows: i64,
        left: Packed,
        right: Packed,
        lane: Value,
        iterations: Axis,
    ) -> Vec<Value> {
        let contraction = product.contraction;
        let is_free_of_nan = product.is_free_of_nan;
        let identities = vec![self.builder().literal(contraction.identity()); rows as usize];
        let indices = (0..rows)
            .filter(|_| product.reads_left_in_place)
            .map(|offset| self.index_of_row(product, left.1, offset))
            .collect_vec();
        let axes = if product.reads_left_in_place {
            product.fold_axes.clone()
        } else {
            vec![iterations]
        };
        self.nested_loops(&axes, Vec::new(), identities, &|this, index, totals| {
            let builder = this.builder();
            let offsets = index
                .iter()
                .zip(&axes)
                .map(|(&at, axis)| builder.sub(at, axis.lower))
                .collect_vec();
            let lengths = axes
                .iter()
                .map(|axis| builder.sub(axis.upper, axis.lower))
                .collect_vec();
            let iteration = if product.reads_left_in_place {
                builder.ravel(&offsets, &lengths)
            } else {
                index[0]
            };
            let operands = right
                .0
                .iter()
                .map(|&buffer| this.load(buffer, vec![right.1, iteration, lane]))
                .collect_vec();
            this.copier.bind_all(&contraction.right, &operands);
            let row = |(offset, total)| {
                let row = this.builder().plus(left.1, offset);
                let operands = match indices.get(offset as usize) {
                    Some(row) => this.left_operands(product, row, index),
                    None => left
                        .0
                        .iter()
                        .map(|&buffer| this.load(buffer, vec![row, iteration]))
                        .collect_vec(),
                };
                this.copier.bind_all(&contraction.left, &operands);
                contraction
                    .kernel
                    .iter()
                    .for_each(|statement| this.copy(statement));
                let element = this.copier.value(contraction.fold.body.results[0]);
                if is_free_of_nan {
                    let (low, high) = if contraction.op == BinaryOp::Min {
                        (total, element)
                    } else {
                        (element, total)
                    };
                    let keeps = this.builder().less(low, high);
                    return this.builder().select(keeps, total, element);
                }
                this.fold_in(contraction.op, total, element)
            };
            (0..).zip(totals).map(row).collect()
        })
    }

    /// A row past the end repeats the last one.
    fn index_of_row(&mut self, product: &Product<'_, 'a>, first: Value, offset: i64) -> Vec<Value> {
        let builder = self.builder();
        let (row, last) = (
            builder.plus(first, offset),
            builder.plus(product.row_count, -1),
        );
        let row = builder.min(row, last);
        index_at(builder, row, &product.row_axes)
    }

    fn nested_loops(
        &mut self,
        axes: &[Axis],
        outer: Vec<Value>,
        totals: Vec<Value>,
        body: &Fold<'_, 'a>,
    ) -> Vec<Value> {
        let Some(&axis) = axes.get(outer.len()) else {
            return body(self, &outer, totals);
        };
        self.repeat(axis, totals, |this, index, totals| {
            this.nested_loops(axes, [outer, vec![index]].concat(), totals, body)
        })
    }
}

type Fold<'f, 'a> = dyn Fn(&mut Lowering<'a>, &[Value], Vec<Value>) -> Vec<Value> + 'f;
