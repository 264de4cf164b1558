//! How a product is shared among the threads when it has too few rows for them.
//!
//! A *flat* product gives each thread narrow panels of its own, which stay in its cache. A *deep* one, whose result
//! is small, gives each a part of the fold; the parts' totals are then combined in order. Any other product is one
//! share, and its blocks of rows go to the threads.

use itertools::Itertools;
use saccade_ir::*;

use super::tiles::{Product, product_work};
use crate::blocks::{even_pieces, index_at, piece, volume};
use crate::lowering::Lowering;
use crate::placement::Destination;

/// A flat product's panels are this much narrower than the shared one.
const NARROWING: i64 = 16;
const LEAST_PANELS: i64 = 8;
/// A deep product has at most this many totals, and its parts at least this many stretches each.
const MOST_TOTALS: i64 = 1 << 14;
const LEAST_STRETCHES: i64 = 4;
const MOST_PARTS: i64 = 64;

/// What one thread does of a product.
pub struct Share {
    /// Numbers of panels, each of `panel_size` columns of tiles.
    pub panels: Axis,
    pub panel_size: Value,
    /// Row-major offsets in the fold's box.
    pub iterations: Axis,
    /// No stretch of any share is longer.
    pub most_iterations: Value,
    /// The share leaves its totals finished.
    pub is_complete: Value,
}

impl<'a> Product<'_, 'a> {
    pub fn shares(&self, lowering: &mut Lowering<'a>) {
        let (blocking, element) = (self.blocking, self.contraction.element);
        let is_cut = lowering.cut_axis(self.job.nest.with).is_some();
        let builder = lowering.builder();
        let (one, depth) = (builder.index(1), volume(builder, &self.fold_axes));
        let totals = builder.sel(self.totals.buffer, &self.totals.prefix);
        let extents = builder.extents(totals).to_vec();
        let total_count = builder.product(&extents);

        let narrow = (blocking.panel_tiles / NARROWING).max(1);
        let few_rows = builder
            .non_negative(-builder.affine(self.row_count) + blocking.rows * blocking.block_tiles);
        let many_tiles =
            builder.non_negative(builder.affine(self.tile_count) - LEAST_PANELS * narrow);
        let is_flat = builder.and(few_rows, many_tiles);
        let [narrow, wide] = [narrow, blocking.panel_tiles].map(|tiles| builder.index(tiles));
        let most_tiles = builder.select(is_flat, narrow, wide);
        let (panel_count, panel_size) =
            even_pieces(lowering.builder(), self.tile_count, most_tiles);

        let builder = lowering.builder();
        let (groups, group_size) = (
            builder.select(is_flat, panel_count, one),
            builder.select(is_flat, one, panel_count),
        );
        let is_deep = if is_cut {
            builder.bool(false)
        } else {
            builder.is_at_most(total_count, MOST_TOTALS)
        };
        let (most_parts, least_iterations) = (
            builder.index(MOST_PARTS),
            builder.index(LEAST_STRETCHES * blocking.depth),
        );
        let part_size = builder.divide_up(depth, most_parts);
        let part_size = builder.max(part_size, least_iterations);
        let part_size = builder.select(is_deep, part_size, depth);
        let parts = builder.divide_up(depth, part_size);
        let (later, has_parts) = (builder.plus(parts, -1), builder.less(one, parts));
        let goes_on = builder.or(has_parts, self.is_mirrored);
        let is_complete = builder.not(goes_on);
        let (count, all) = (
            builder.mul(groups, parts),
            [volume(builder, &self.job.axes), depth],
        );
        let most_iterations = builder.index(blocking.depth);
        let most_iterations = builder.min(most_iterations, depth);
        let later_totals = lowering.scratch(element, [&[later], &extents[..]].concat());

        let work = product_work(lowering, self.job, &all);
        lowering.each_block(count, work, true, |lowering, number| {
            let builder = lowering.builder();
            let [group, part] = builder.unravel(number, &[groups, parts])[..] else {
                unreachable!("two axes")
            };
            let (is_first, slot) = (
                builder.non_negative(-builder.affine(part)),
                builder.plus(part, -1),
            );
            let buffer = builder.choose(
                is_first,
                |_| vec![totals],
                |builder| vec![builder.sel(later_totals, &[slot])],
            )[0];
            let identity = builder.literal(self.contraction.identity());
            let own = Product {
                totals: Destination {
                    buffer,
                    prefix: Vec::new(),
                    first_row: self.totals.first_row,
                },
                start: self
                    .start
                    .map(|start| builder.select(is_first, start, identity)),
                ..self.clone()
            };
            let (panels, iterations) = (
                piece(builder, group, group_size, panel_count),
                piece(builder, part, part_size, depth),
            );
            own.panels(
                lowering,
                &Share {
                    panels,
                    panel_size,
                    iterations,
                    most_iterations,
                    is_complete,
                },
            );
        });
        lowering.when(has_parts, |lowering| {
            self.combine_parts(lowering, totals, later_totals)
        });
        lowering.when(self.is_mirrored, |lowering| self.mirror(lowering));
        if self.has_epilogue {
            lowering.when(goes_on, |lowering| self.late_epilogue(lowering));
        }
    }

    fn late_epilogue(&self, lowering: &mut Lowering<'a>) {
        let builder = lowering.builder();
        let (tiles, one) = (builder.axis_to(self.tile_count), builder.index(1));
        let columns = builder.times(self.tile_count, self.width);
        let work = self
            .job
            .plan
            .parallel
            .then(|| builder.mul(self.row_count, columns));
        lowering.each_block(self.row_count, work, false, |lowering, row| {
            let rows = piece(lowering.builder(), row, one, self.row_count);
            self.epilogue(lowering, rows, tiles);
        });
    }

    fn combine_parts(&self, lowering: &mut Lowering<'a>, totals: Value, later_totals: Value) {
        let builder = lowering.builder();
        let later = builder.extents(later_totals)[0];
        let totals = Destination {
            buffer: totals,
            prefix: Vec::new(),
            first_row: self.totals.first_row,
        };
        let column_axes = [&self.outer_column_axes[..], &[self.last_axis]].concat();
        let own_axes = [&self.row_axes[..], &column_axes].concat();
        let count = volume(builder, &own_axes);
        let [later, offsets] = [later, count].map(|end| builder.axis_to(end));
        lowering.each(offsets, |lowering, offset| {
            let builder = lowering.builder();
            let own = index_at(builder, offset, &own_axes);
            let place = totals.at(builder, &self.index_of(own)).prefix;
            let first = lowering.load(totals.buffer, place.clone());
            let total = lowering.repeat(later, vec![first], |lowering, part, total| {
                let next = lowering.load(
                    later_totals,
                    [part]
                        .into_iter()
                        .chain(place.iter().copied())
                        .collect_vec(),
                );
                vec![
                    lowering
                        .builder()
                        .binary(self.contraction.op, total[0], next),
                ]
            });
            lowering.store(totals.buffer, place, total[0]);
        });
    }
}
