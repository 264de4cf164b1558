//! Where the register tile reads its operands: in the packed buffers, or in the matrices that they come from.
//!
//! Packing pays by giving many tiles an operand that stays in the cache. An operand that few tiles read, or whose matrix is
//! small, is read where it is. A tile at an edge would then reach past the matrix, so it starts earlier, and overlaps the one before.

use itertools::Itertools;
use saccade_ir::*;

use super::columns::Column;
use super::tiles::{Product, Stretch};
use crate::blocks::volume;
use crate::lowering::Lowering;

/// So many columns of tiles may each load the left operand from its matrix.
const MOST_COLUMNS_OF_TILES: i64 = 4;
/// The start of the rows is fetched this far ahead. The processor follows a longer row by itself.
const TILES_AHEAD: i64 = 2;
const MOST_LINES: i64 = 8;

/// A matrix for each operand of one side, and where a tile's part of them starts.
#[derive(Clone)]
pub struct Source {
    pub matrices: Vec<Value>,
    /// For the left side a row and an iteration; for the right, an iteration and a lane.
    pub origin: [Value; 2],
}

impl Source {
    fn packed(builder: &mut Builder, matrices: Vec<Value>, row: Value) -> Self {
        Self {
            matrices,
            origin: [row, builder.index(0)],
        }
    }

    pub fn load(&self, lowering: &mut Lowering, offsets: [Value; 2]) -> Vec<Value> {
        let index = [0, 1].map(|axis| lowering.builder().add(self.origin[axis], offsets[axis]));
        let load = |&matrix: &Value| match lowering.builder().ty(matrix) {
            Type::Buffer(..) => lowering.load(matrix, index.to_vec()),
            _ => lowering.builder().sel(matrix, &index),
        };
        self.matrices.iter().map(load).collect()
    }
}

/// The only operand of a side, if it is an element of a matrix whose subscripts step with two of the indices.
#[derive(Clone)]
pub struct Unpacked {
    array: Value,
    /// In the old function's values.
    subscripts: Vec<Affine>,
    indices: [Value; 2],
    /// Whether the tiles within the edges read it there.
    pub pays: Value,
}

impl Unpacked {
    /// The source of a tile whose indices start at `corner`.
    fn source(&self, copier: &mut Copier, corner: [Value; 2]) -> Source {
        copier.bind_all(&self.indices, &corner);
        let index = self
            .subscripts
            .iter()
            .map(|form| copier.form(form))
            .collect_vec();
        let (prefix, &origin) = index.split_last_chunk().expect("it is a matrix");
        let array = copier.value(self.array);
        Source {
            matrices: vec![copier.builder.sel(array, prefix)],
            origin,
        }
    }

    fn source_or(&self, lowering: &mut Lowering, corner: [Value; 2], packed: Source) -> Source {
        let chosen = lowering.choose(self.pays, |lowering, pays| {
            let own = if pays {
                self.source(&mut lowering.copier, corner)
            } else {
                packed.clone()
            };
            [&own.matrices[..], &own.origin].concat()
        });
        Source {
            matrices: vec![chosen[0]],
            origin: [chosen[1], chosen[2]],
        }
    }
}

/// The part of a range that needs packing: all or none.
pub fn unless_unpacked(builder: &mut Builder, side: Option<&Unpacked>, range: Axis) -> Axis {
    let upper = side.map_or(range.upper, |side| {
        builder.select(side.pays, range.lower, range.upper)
    });
    Axis { upper, ..range }
}

impl<'a> Product<'_, 'a> {
    /// Finds the sides that need no packing.
    pub fn find_unpacked(&mut self, lowering: &mut Lowering<'a>) {
        let (contraction, params) = (self.contraction, &self.job.nest.with.body.params);
        let &[iteration] = &contraction.fold.body.params[..] else {
            return;
        };
        if contraction.guard.is_some() || contraction.is_ragged || contraction.is_tropical() {
            return;
        }
        if let &[row] = &contraction.rows[..]
            && !self.reads_left_in_place
        {
            let (pays, indices) = (
                self.left_may_stay(lowering.builder()),
                [params[row], iteration],
            );
            self.unpacked_left = self.unpacked(
                lowering,
                &contraction.left,
                &contraction.left_code,
                indices,
                pays,
            );
        }
        if let &[column] = &contraction.columns[..] {
            let (pays, indices) = (self.right_may_stay(lowering), [iteration, params[column]]);
            self.unpacked_right = self.unpacked(
                lowering,
                &contraction.right,
                &contraction.right_code,
                indices,
                pays,
            );
        }
    }

    fn left_may_stay(&self, builder: &mut Builder) -> Value {
        let depth = volume(builder, &self.fold_axes);
        let has_few_columns = builder.is_at_most(self.tile_count, MOST_COLUMNS_OF_TILES);
        let is_shallow = builder.is_at_most(depth, self.blocking.depth);
        let gains = builder.or(has_few_columns, is_shallow);
        let fills_a_tile = builder.is_at_least(self.row_count, self.blocking.rows);
        builder.and(fills_a_tile, gains)
    }

    fn right_may_stay(&self, lowering: &mut Lowering<'a>) -> Value {
        let room = lowering.settings.machine.second_cache / 2 / self.contraction.widest as i64;
        let (blocking, builder) = (self.blocking, lowering.builder());
        let (depth, most) = (
            volume(builder, &self.fold_axes),
            builder.index(blocking.depth),
        );
        let (stretch, length) = (builder.min(depth, most), volume(builder, &[self.last_axis]));
        let count = builder.mul(stretch, length);
        let is_cached = builder.is_at_most(count, room);
        let is_one_block = builder.is_at_most(self.row_count, blocking.rows * blocking.block_tiles);
        let is_small = builder.and(is_one_block, is_cached);
        let is_one_tile = builder.is_at_most(self.row_count, blocking.rows);
        let gains = builder.or(is_one_tile, is_small);
        let fills_a_tile = builder.is_at_least(length, self.width);
        builder.and(fills_a_tile, gains)
    }

    /// The number of the first row that the tile for the rows from `row` on computes.
    pub fn first_row_of_tile(&self, builder: &mut Builder, row: Value) -> Value {
        self.unpacked_left.as_ref().map_or(row, |left| {
            let last = builder.plus(self.row_count, -self.blocking.rows);
            let inside = builder.min(row, last);
            builder.select(left.pays, inside, row)
        })
    }

    /// The same for its first index on the last axis.
    pub fn first_lane_of_tile(&self, builder: &mut Builder, column: &Column) -> Value {
        self.unpacked_right
            .as_ref()
            .map_or(column.part.lower, |right| {
                let (lanes, _) = self.lanes_at_edge(builder, column);
                let inside = builder.sub(column.part.upper, lanes);
                builder.select(right.pays, inside, column.part.lower)
            })
    }

    /// For the tile at `row`, where the buffers hold the rows from `first_packed` on.
    pub fn left_source(
        &self,
        lowering: &mut Lowering<'a>,
        buffers: &[Value],
        first_packed: Value,
        row: Value,
        stretch: Stretch,
    ) -> Source {
        let builder = lowering.builder();
        if self.reads_left_in_place {
            return Source::packed(builder, Vec::new(), row);
        }
        let slot = builder.sub(row, first_packed);
        let packed = Source::packed(builder, buffers.to_vec(), slot);
        let Some(left) = &self.unpacked_left else {
            return packed;
        };
        let corner = self.left_corner(lowering, row, stretch);
        left.source_or(lowering, corner, packed)
    }

    pub fn right_source(
        &self,
        lowering: &mut Lowering<'a>,
        buffers: &[Value],
        slot: Value,
        column: &Column,
        stretch: Stretch,
    ) -> Source {
        let builder = lowering.builder();
        let matrices = buffers
            .iter()
            .map(|&buffer| builder.sel(buffer, &[slot]))
            .collect();
        let zero = builder.index(0);
        let packed = Source::packed(builder, matrices, zero);
        let Some(right) = &self.unpacked_right else {
            return packed;
        };
        let corner = [
            self.first_iteration(builder, stretch),
            self.first_lane_of_tile(builder, column),
        ];
        self.bind_axes(lowering, &self.contraction.batch, &self.batch);
        right.source_or(lowering, corner, packed)
    }

    /// Packing would have streamed the rows in. The tile takes turns among them, and would wait for each.
    pub fn prefetch_left(
        &self,
        lowering: &mut Lowering<'a>,
        row: Value,
        is_first_column: Value,
        stretch: Stretch,
    ) {
        let Some(left) = &self.unpacked_left else {
            return;
        };
        let (builder, height) = (lowering.builder(), self.blocking.rows);
        let (ahead, lines) = (
            builder.plus(row, TILES_AHEAD * height),
            builder.index(MOST_LINES),
        );
        let exists = builder.less(ahead, self.row_count);
        let is_wanted = builder.all([left.pays, is_first_column, exists]);
        let per_line = Machine::LINE_BYTES / self.contraction.widest as i64;
        let all = builder.strips(stretch.iterations, per_line);
        let lines = builder.min(all.upper, lines);
        let lines = builder.axis_to(lines);
        lowering.when(is_wanted, |lowering| {
            let corner = self.left_corner(lowering, ahead, stretch);
            let Source { matrices, origin } = left.source(&mut lowering.copier, corner);
            lowering.each(lines, |lowering, line| {
                let builder = lowering.builder();
                let skipped = builder.times(line, per_line);
                let iteration = builder.add(origin[1], skipped);
                for offset in 0..height {
                    let place = vec![builder.plus(origin[0], offset), iteration];
                    builder.push(Op::Memory(Memory::Prefetch(matrices[0], place)), Vec::new());
                }
            });
        });
    }

    fn left_corner(&self, lowering: &mut Lowering<'a>, row: Value, stretch: Stretch) -> [Value; 2] {
        self.bind_axes(lowering, &self.contraction.batch, &self.batch);
        let builder = lowering.builder();
        let row = self.first_row_of_tile(builder, row);
        [
            builder.add(self.row_axes[0].lower, row),
            self.first_iteration(builder, stretch),
        ]
    }

    fn first_iteration(&self, builder: &mut Builder, stretch: Stretch) -> Value {
        builder.add(self.fold_axes[0].lower, stretch.iterations.lower)
    }

    fn unpacked(
        &self,
        lowering: &Lowering<'a>,
        operands: &[Value],
        code: &[&Statement],
        indices: [Value; 2],
        pays: Value,
    ) -> Option<Unpacked> {
        let (values, body) = (lowering.source(), &self.job.nest.with.body);
        let &[operand] = operands else {
            return None;
        };
        let Some(Expr::Sel(array, subscripts)) = values.definition(operand) else {
            return None;
        };
        let (inside, first) = (body.defined(), subscripts.len().checked_sub(2)?);
        let subscripts = subscripts
            .iter()
            .map(|&own| values.affine(own))
            .collect_vec();
        let steps = |(axis, form): (usize, &Affine)| {
            (0..2).all(|own| form.coefficient(indices[own]) == i64::from(axis == first + own))
        };
        let is_known = |atom: Value| {
            !inside.contains(&atom) || indices.contains(&atom) || body.params.contains(&atom)
        };
        let fits = subscripts.iter().enumerate().all(steps)
            && subscripts.iter().flat_map(Affine::atoms).all(is_known)
            && !inside.contains(array)
            && !code.iter().any(|own| own.may_fail())
            && !lowering.placement.redirects.contains_key(&operand);
        fits.then_some(Unpacked {
            array: *array,
            subscripts,
            indices,
            pays,
        })
    }
}
