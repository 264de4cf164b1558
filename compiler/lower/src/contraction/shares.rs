//! How a product is shared among the threads when it has too few rows for them.
//!
//! A *flat* product gives each thread narrow panels of its own, which stay in its cache. A *deep* one, whose result
//! is small, gives each a part of the fold; the parts' totals are then combined in order. Any other product is one
//! share, and its blocks of rows go to the threads.

use itertools::Itertools;
use saccade_ir::*;

use super::tiles::Product;
use crate::blocks::{divide_up, index_at, piece, volume};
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

impl<'a> Lowering<'a> {
    pub fn shares(&mut self, product: &Product<'_, 'a>) {
        let (blocking, element) = (product.blocking, product.contraction.element);
        let is_cut = self.cut_axis(product.job.nest.with).is_some();
        let builder = self.builder();
        let (one, depth) = (builder.index(1), volume(builder, &product.fold_axes));
        let totals = builder.sel(product.totals.buffer, &product.totals.prefix);
        let extents = builder.extents(totals).to_vec();
        let total_count = builder.product(&extents);

        let narrow = (blocking.panel_tiles / NARROWING).max(1);
        let few_rows = builder.non_negative(
            -builder.affine(product.row_count) + blocking.rows * blocking.block_tiles,
        );
        let many_tiles =
            builder.non_negative(builder.affine(product.tile_count) - LEAST_PANELS * narrow);
        let is_flat = builder.and(few_rows, many_tiles);
        let [narrow, wide] = [narrow, blocking.panel_tiles].map(|tiles| builder.index(tiles));
        let most_tiles = builder.select(is_flat, narrow, wide);
        let (panel_count, panel_size) = self.even_pieces(product.tile_count, most_tiles);

        let builder = self.builder();
        let (groups, group_size) = (
            builder.select(is_flat, panel_count, one),
            builder.select(is_flat, one, panel_count),
        );
        let is_deep = if is_cut {
            builder.bool(false)
        } else {
            builder.non_negative(-builder.affine(total_count) + MOST_TOTALS)
        };
        let (most_parts, least_iterations) = (
            builder.index(MOST_PARTS),
            builder.index(LEAST_STRETCHES * blocking.depth),
        );
        let part_size = divide_up(builder, depth, most_parts);
        let part_size = builder.max(part_size, least_iterations);
        let part_size = builder.select(is_deep, part_size, depth);
        let parts = divide_up(builder, depth, part_size);
        let (later, has_parts) = (builder.plus(parts, -1), builder.less(one, parts));
        let goes_on = builder.or(has_parts, product.is_mirrored);
        let is_complete = builder.not(goes_on);
        let (count, all) = (
            builder.mul(groups, parts),
            [volume(builder, &product.job.axes), depth],
        );
        let most_iterations = builder.index(blocking.depth);
        let most_iterations = builder.min(most_iterations, depth);
        let later_totals = self.scratch(element, [&[later], &extents[..]].concat());

        let work = self.product_work(product.job, &all);
        self.each_block(count, work, true, |this, number| {
            let builder = this.builder();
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
            let identity = builder.literal(product.contraction.identity());
            let own = Product {
                totals: Destination {
                    buffer,
                    prefix: Vec::new(),
                    first_row: product.totals.first_row,
                },
                start: product
                    .start
                    .map(|start| builder.select(is_first, start, identity)),
                ..product.clone()
            };
            let (panels, iterations) = (
                piece(builder, group, group_size, panel_count),
                piece(builder, part, part_size, depth),
            );
            this.panels(
                &own,
                &Share {
                    panels,
                    panel_size,
                    iterations,
                    most_iterations,
                    is_complete,
                },
            );
        });
        self.when(has_parts, |this| {
            this.combine_parts(product, totals, later_totals)
        });
        self.when(product.is_mirrored, |this| this.mirror(product));
        if product.has_epilogue {
            self.when(goes_on, |this| this.late_epilogue(product));
        }
    }

    fn late_epilogue(&mut self, product: &Product<'_, 'a>) {
        let builder = self.builder();
        let (tiles, one) = (builder.axis_to(product.tile_count), builder.index(1));
        let columns = builder.times(product.tile_count, product.width);
        let work = product
            .job
            .plan
            .parallel
            .then(|| builder.mul(product.row_count, columns));
        self.each_block(product.row_count, work, false, |this, row| {
            let rows = piece(this.builder(), row, one, product.row_count);
            this.epilogue(product, rows, tiles);
        });
    }

    fn combine_parts(&mut self, product: &Product<'_, 'a>, totals: Value, later_totals: Value) {
        let builder = self.builder();
        let later = builder.extents(later_totals)[0];
        let totals = Destination {
            buffer: totals,
            prefix: Vec::new(),
            first_row: product.totals.first_row,
        };
        let column_axes = [&product.outer_column_axes[..], &[product.last_axis]].concat();
        let own_axes = [&product.row_axes[..], &column_axes].concat();
        let count = volume(builder, &own_axes);
        let [later, offsets] = [later, count].map(|end| builder.axis_to(end));
        self.each(offsets, |this, offset| {
            let builder = this.builder();
            let own = index_at(builder, offset, &own_axes);
            let place = totals.at(builder, &product.index_of(own)).prefix;
            let first = this.load(totals.buffer, place.clone());
            let total = this.repeat(later, vec![first], |this, part, total| {
                let next = this.load(
                    later_totals,
                    [part]
                        .into_iter()
                        .chain(place.iter().copied())
                        .collect_vec(),
                );
                vec![
                    this.builder()
                        .binary(product.contraction.op, total[0], next),
                ]
            });
            this.store(totals.buffer, place, total[0]);
        });
    }
}
