//! The register tile: some rows of some vectors, folded over one stretch.

use itertools::Itertools;
use saccade_ir::*;

use super::columns::Column;
use super::sources::Source;
use super::tiles::{Product, Stretch};
use crate::blocks::index_at;
use crate::lowering::Lowering;

const EDGE: Stepping = Stepping {
    recurs: true,
    ..Stepping::PLAIN
};

impl<'a> Product<'_, 'a> {
    pub fn tile(
        &self,
        lowering: &mut Lowering<'a>,
        left: &Source,
        right: &Source,
        row: Value,
        column: &Column,
        stretch: Stretch,
    ) {
        let packed = |lowering: &mut Lowering<'a>, iterations: Axis| {
            let [lower, upper] = [iterations.lower, iterations.upper]
                .map(|end| lowering.builder().sub(end, stretch.iterations.lower));
            Axis { lower, upper }
        };
        let register_tile = |lowering: &mut Lowering<'a>, iterations: Axis| {
            let stretch = Stretch {
                iterations,
                ..stretch
            };
            self.register_tile(lowering, left, right, row, column, stretch)
        };
        if !self.contraction.is_ragged {
            let iterations = packed(lowering, stretch.iterations);
            return register_tile(lowering, iterations);
        }
        let end_row = lowering.builder().plus(row, self.blocking.rows);
        let rows = Axis {
            lower: row,
            upper: lowering.builder().min(end_row, self.row_count),
        };
        let shared = self.shared_iterations(lowering, rows, stretch.iterations);
        let (iterations, has_iterations) = (
            packed(lowering, shared),
            lowering.builder().is_inhabited(&[shared]),
        );
        let has_work = lowering.builder().or(has_iterations, stretch.is_first);
        lowering.when(has_work, |lowering| register_tile(lowering, iterations));
        self.beyond_shared_iterations(
            lowering,
            rows,
            [stretch.iterations, shared],
            |lowering, own_row, iterations| {
                let (iterations, builder) = (packed(lowering, iterations), lowering.builder());
                let offset = builder.sub(own_row, row);
                let left = &Source {
                    origin: [builder.add(left.origin[0], offset), left.origin[1]],
                    ..left.clone()
                };
                let (index, is_first) = (
                    index_at(builder, own_row, &self.row_axes),
                    builder.bool(false),
                );
                lowering.sweep(
                    column.part,
                    self.last_axis,
                    Vec::new(),
                    EDGE,
                    &|lowering, last| {
                        let lane = lowering.builder().sub(last, column.part.lower);
                        let total = self.fold_rows(lowering, 1, left, right, lane, iterations)[0];
                        self.add_to_total(
                            lowering,
                            &self.index(&index, column, last),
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
        &self,
        lowering: &mut Lowering<'a>,
        left: &Source,
        right: &Source,
        row: Value,
        column: &Column,
        Stretch {
            iterations,
            is_first,
            ..
        }: Stretch,
    ) {
        let (height, element) = (self.blocking.rows, self.contraction.element);
        let builder = lowering.builder();
        let end_row = builder.plus(row, height);
        let has_rows = builder.binary(BinaryOp::Le, end_row, self.row_count);
        let has_lanes = self.is_whole(builder, column);
        let is_whole = builder.and(has_rows, has_lanes);
        lowering.choose(is_whole, |lowering, is_whole| {
            if is_whole {
                let builder = lowering.builder();
                let rows = (0..height)
                    .map(|offset| builder.plus(row, offset))
                    .collect_vec();
                let rows = rows
                    .into_iter()
                    .map(|row| index_at(builder, row, &self.row_axes))
                    .collect_vec();
                self.prefetch_totals(lowering, &rows, column);
                let width = lowering.builder().index(self.width);
                self.kernel(
                    lowering,
                    [left, right],
                    iterations,
                    (width, self.blocking.vectors),
                    &|lowering, offset, lane, total| {
                        let last = lowering.builder().add(column.part.lower, lane);
                        self.add_to_total(
                            lowering,
                            &self.index(&rows[offset as usize], column, last),
                            is_first,
                            total,
                        );
                    },
                );
                return Vec::new();
            }
            let extents = vec![
                lowering.builder().index(height),
                lowering.builder().index(self.width),
            ];
            let tile = lowering.scratch(element, extents);
            let lanes = self.lanes_at_edge(lowering.builder(), column);
            self.kernel(
                lowering,
                [left, right],
                iterations,
                lanes,
                &|lowering, offset, lane, total| {
                    let offset = lowering.builder().index(offset);
                    lowering.store(tile, vec![offset, lane], total);
                },
            );
            let rows = Axis {
                lower: row,
                upper: lowering.builder().min(end_row, self.row_count),
            };
            let builder = lowering.builder();
            let corner = [
                self.first_row_of_tile(builder, row),
                self.first_lane_of_tile(builder, column),
            ];
            lowering.each(rows, |lowering, own_row| {
                let index = index_at(lowering.builder(), own_row, &self.row_axes);
                lowering.sweep(
                    column.part,
                    self.last_axis,
                    Vec::new(),
                    EDGE,
                    &|lowering, last| {
                        let builder = lowering.builder();
                        let place = vec![
                            builder.sub(own_row, corner[0]),
                            builder.sub(last, corner[1]),
                        ];
                        let total = lowering.load(tile, place);
                        self.add_to_total(
                            lowering,
                            &self.index(&index, column, last),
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

    /// A tile at an edge goes by halves, and leaves out one that is empty.
    pub fn lanes_at_edge(&self, builder: &mut Builder, column: &Column) -> (Value, i64) {
        let (vectors, whole) = (self.blocking.vectors, builder.index(self.width));
        if vectors % 2 != 0 {
            return (whole, vectors);
        }
        let half = builder.index(self.width / 2);
        let length = builder.sub(column.part.upper, column.part.lower);
        let needs_both = builder.less(half, length);
        (builder.select(needs_both, whole, half), vectors / 2)
    }

    fn prefetch_totals(&self, lowering: &mut Lowering<'a>, rows: &[Vec<Value>], column: &Column) {
        let lanes = (0..self.width)
            .step_by(Machine::LINE_BYTES as usize / self.contraction.element.bytes())
            .chain([self.width - 1]);
        for (row, lane) in rows.iter().cartesian_product(lanes) {
            let last = lowering.builder().plus(column.part.lower, lane);
            let place = self.total_at(lowering.builder(), &self.index(row, column, last));
            lowering.builder().push(
                Op::Memory(Memory::Prefetch(self.totals.buffer, place)),
                Vec::new(),
            );
        }
    }

    fn add_to_total(
        &self,
        lowering: &mut Lowering<'a>,
        index: &[Value],
        is_first: Value,
        part: Value,
    ) {
        let (op, place) = (
            self.contraction.op,
            self.total_at(lowering.builder(), index),
        );
        let total = lowering.choose(is_first, |lowering, is_first| {
            let earlier = if is_first {
                self.start.filter(|_| !self.contraction.adds_to_zero)
            } else {
                Some(lowering.load(self.totals.buffer, place.clone()))
            };
            vec![earlier.map_or(part, |earlier| lowering.builder().binary(op, earlier, part))]
        });
        lowering.store(self.totals.buffer, place, total[0]);
    }

    /// Goes over so many lanes, so many vectors at a time. `keep` gets each row's number, the lane, and their fold.
    fn kernel(
        &self,
        lowering: &mut Lowering<'a>,
        [left, right]: [&Source; 2],
        iterations: Axis,
        (width, vectors): (Value, i64),
        keep: &dyn Fn(&mut Lowering<'a>, i64, Value, Value),
    ) {
        let lanes = lowering.builder().axis_to(width);
        let fast = lowering.over(&[lanes], |lowering, lane| {
            let totals = self.fold_rows(
                lowering,
                self.blocking.rows,
                left,
                right,
                lane[0],
                iterations,
            );
            (0..)
                .zip(totals)
                .for_each(|(offset, total)| keep(lowering, offset, lane[0], total));
            Vec::new()
        });
        let stepping = Stepping {
            unroll: vectors as usize,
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
        lowering
            .builder()
            .push(Op::Sweep(Box::new(sweep)), Vec::new());
    }

    /// The folds of one lane in this many rows.
    fn fold_rows(
        &self,
        lowering: &mut Lowering<'a>,
        rows: i64,
        left: &Source,
        right: &Source,
        lane: Value,
        iterations: Axis,
    ) -> Vec<Value> {
        let contraction = self.contraction;
        let is_free_of_nan = self.is_free_of_nan;
        // Holding -0.0 and the start in registers would push an operand out of them.
        let first = if contraction.adds_to_zero {
            Literal::zero(contraction.element)
        } else {
            contraction.identity()
        };
        let identities = vec![lowering.builder().literal(first); rows as usize];
        let indices = (0..rows)
            .filter(|_| self.reads_left_in_place)
            .map(|offset| self.index_of_row(lowering, left.origin[0], offset))
            .collect_vec();
        let axes = if self.reads_left_in_place {
            self.fold_axes.clone()
        } else {
            vec![iterations]
        };
        nested_loops(
            lowering,
            &axes,
            Vec::new(),
            identities,
            &|lowering, index, totals| {
                let builder = lowering.builder();
                let offsets = index
                    .iter()
                    .zip(&axes)
                    .map(|(&at, axis)| builder.sub(at, axis.lower))
                    .collect_vec();
                let lengths = axes
                    .iter()
                    .map(|axis| builder.sub(axis.upper, axis.lower))
                    .collect_vec();
                let iteration = if self.reads_left_in_place {
                    builder.ravel(&offsets, &lengths)
                } else {
                    index[0]
                };
                let operands = right.load(lowering, [iteration, lane]);
                lowering.copier.bind_all(&contraction.right, &operands);
                let row = |(offset, total)| {
                    let row = lowering.builder().index(offset);
                    let operands = match indices.get(offset as usize) {
                        Some(row) => self.left_operands(lowering, row, index),
                        None => left.load(lowering, [row, iteration]),
                    };
                    lowering.copier.bind_all(&contraction.left, &operands);
                    contraction
                        .kernel
                        .iter()
                        .for_each(|statement| lowering.copy(statement));
                    let element = lowering.copier.value(contraction.fold.body.results[0]);
                    if is_free_of_nan {
                        let (low, high) = if contraction.op == BinaryOp::Min {
                            (total, element)
                        } else {
                            (element, total)
                        };
                        let keeps = lowering.builder().less(low, high);
                        return lowering.builder().select(keeps, total, element);
                    }
                    lowering.fold_in(contraction.op, total, element)
                };
                (0..).zip(totals).map(row).collect()
            },
        )
    }

    /// A row past the end repeats the last one.
    fn index_of_row(&self, lowering: &mut Lowering<'a>, first: Value, offset: i64) -> Vec<Value> {
        let builder = lowering.builder();
        let (row, last) = (
            builder.plus(first, offset),
            builder.plus(self.row_count, -1),
        );
        let row = builder.min(row, last);
        index_at(builder, row, &self.row_axes)
    }
}

fn nested_loops<'a>(
    lowering: &mut Lowering<'a>,
    axes: &[Axis],
    outer: Vec<Value>,
    totals: Vec<Value>,
    body: &Fold<'_, 'a>,
) -> Vec<Value> {
    let Some(&axis) = axes.get(outer.len()) else {
        return body(lowering, &outer, totals);
    };
    lowering.repeat(axis, totals, |lowering, index, totals| {
        nested_loops(lowering, axes, [outer, vec![index]].concat(), totals, body)
    })
}

type Fold<'f, 'a> = dyn Fn(&mut Lowering<'a>, &[Value], Vec<Value>) -> Vec<Value> + 'f;
