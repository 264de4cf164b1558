//! The loops around a contraction's register tile, after Goto and van de Geijn's layering for matrix products.
//!
//!     for each panel of columns, and each stretch of the fold:
//!         all threads pack the right operands                  (shared; for the last-level cache)
//!         each thread takes a block of rows, and packs its left operands     (for its second-level cache)
//!             for each column of tiles, for each tile in it: the kernel
//!             after the last stretch: what the body does with the fold's result

use super::symmetry::halve;
use super::triangles::{Half, outermost_iterations};
use crate::blocks::{even_pieces, index_at, piece, run_in, runs_of, volume};
use itertools::Itertools;
use saccade_ir::*;

use super::shares::Share;
use super::sources::Unpacked;
use super::{Contraction, columns};
use crate::lowering::Lowering;
use crate::nest::{Job, Sink};
use crate::placement::Destination;
use crate::schedule::{Blocking, Setting};

/// With fewer products than this, packing costs more than it saves.
const LEAST_PRODUCTS: i64 = 12_000;
/// Blocks are also cut along the columns until there are this many, or they are this many elements wide.
const ENOUGH_BLOCKS: i64 = 64;
const NARROWEST_BLOCK: i64 = 1024;

/// A contraction at one index of its batch.
#[derive(Clone)]
pub struct Product<'p, 'a> {
    pub job: &'p Job<'p, 'a>,
    pub contraction: &'p Contraction<'a>,
    pub blocking: Blocking,
    /// The number of elements in a row of the register tile.
    pub width: i64,
    pub batch: Vec<Value>,
    pub row_axes: Vec<Axis>,
    pub row_count: Value,
    /// Of the totals, as is the last axis.
    pub outer_column_axes: Vec<Axis>,
    pub last_axis: Axis,
    /// The with-loop's axes that the last one stands for, if it has several.
    pub joined_axes: Vec<Axis>,
    pub tiles_per_row: Value,
    pub tile_count: Value,
    pub fold_axes: Vec<Axis>,
    /// Holds the folds' results.
    pub totals: Destination,
    /// What the first stretch starts from; any other start value joins at the end.
    pub start: Option<Value>,
    /// The totals hold the start values already.
    pub continues: bool,
    /// The totals are not yet the with-loop's results.
    pub has_epilogue: bool,
    /// Tiles outside this half of the totals are skipped.
    pub wanted: Option<Half>,
    /// The other half is then copied from it.
    pub is_mirrored: Value,
    /// The packed operands have been tested, so a minimum or maximum need not look for NaN.
    pub is_free_of_nan: bool,
    /// One tile spans the columns and one stretch the fold, so a left operand is used once, and is not packed.
    pub reads_left_in_place: bool,
    pub unpacked_left: Option<Unpacked>,
    pub unpacked_right: Option<Unpacked>,
}

/// The iterations of the fold that are packed at one time.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub iterations: Axis,
    pub is_first: Value,
    pub is_last: Value,
}

impl Product<'_, '_> {
    /// The indices of the only row axis, from numbers of rows.
    pub fn own_rows(&self, builder: &mut Builder, rows: Axis) -> Axis {
        let [lower, upper] =
            [rows.lower, rows.upper].map(|end| builder.add(self.row_axes[0].lower, end));
        Axis { lower, upper }
    }

    pub fn total_at(&self, builder: &mut Builder, index: &[Value]) -> Vec<Value> {
        self.totals.at(builder, index).prefix
    }
}

impl<'a> Product<'_, 'a> {
    pub fn panels(&self, lowering: &mut Lowering<'a>, share: &Share) {
        let builder = lowering.builder();
        let depth = volume(builder, &[share.iterations]);
        let (stretch_count, stretch_size) =
            even_pieces(lowering.builder(), depth, share.most_iterations);
        // The spare row keeps neighbouring columns of tiles out of the same cache sets.
        let extents = vec![
            share.panel_size,
            lowering.builder().plus(share.most_iterations, 1),
            lowering.builder().index(self.width),
        ];
        let values = lowering.source();
        let right = self
            .contraction
            .right
            .iter()
            .map(|&operand| lowering.scratch(values.element(operand), extents.clone()))
            .collect_vec();
        lowering.each(share.panels, |lowering, panel| {
            let panel = piece(lowering.builder(), panel, share.panel_size, self.tile_count);
            lowering.each_block(stretch_count, None, false, |lowering, number| {
                let builder = lowering.builder();
                let own = piece(builder, number, stretch_size, depth);
                let [lower, upper] =
                    [own.lower, own.upper].map(|end| builder.add(share.iterations.lower, end));
                let (is_first, is_last) = (
                    builder.non_negative(-builder.affine(number)),
                    builder.binary(BinaryOp::Le, depth, own.upper),
                );
                let stretch = Stretch {
                    iterations: Axis { lower, upper },
                    is_first: if self.continues {
                        builder.bool(false)
                    } else {
                        is_first
                    },
                    is_last: builder.and(is_last, share.is_complete),
                };
                self.pack_right(lowering, &right, panel, stretch.iterations);
                self.row_blocks(lowering, &right, panel, stretch);
            });
        });
    }

    fn row_blocks(
        &self,
        lowering: &mut Lowering<'a>,
        right: &[Value],
        panel: Axis,
        stretch: Stretch,
    ) {
        let blocking = self.blocking;
        let builder = lowering.builder();
        let tile_height = builder.index(blocking.rows);
        let row_tiles = builder.divide_up(self.row_count, tile_height);
        let (panel_size, stretch_size) = (
            volume(builder, &[panel]),
            volume(builder, &[stretch.iterations]),
        );
        let most_tiles = builder.index(blocking.block_tiles);
        let (down, block_height) = even_pieces(lowering.builder(), row_tiles, most_tiles);
        let builder = lowering.builder();
        let (enough, narrowest) = (
            builder.index(ENOUGH_BLOCKS),
            builder.index((NARROWEST_BLOCK / self.width).max(1)),
        );
        builder.assume_non_negative(builder.affine(down) - 1);
        let wanted = builder.divide_up(enough, down);
        let block_width = builder.divide_up(panel_size, wanted);
        // A single block of rows must be cut finer, or it would leave the other threads idle.
        let is_flat = builder.is_at_most(down, 3);
        let finer = builder.index((NARROWEST_BLOCK / 8 / self.width).max(1));
        let narrowest = builder.select(is_flat, finer, narrowest);
        // Narrow blocks lose only by packing their rows again.
        let narrowest = self.unpacked_left.as_ref().map_or(narrowest, |left| {
            let one = builder.index(1);
            let is_free = builder.and(is_flat, left.pays);
            builder.select(is_free, one, narrowest)
        });
        let block_width = builder.max(block_width, narrowest);
        let across = builder.divide_up(panel_size, block_width);
        let (blocks, tile_width) = (builder.mul(down, across), builder.index(self.width));
        let work = product_work(
            lowering,
            self.job,
            &[self.row_count, panel_size, tile_width, stretch_size],
        );
        lowering.each_block(blocks, work, true, |lowering, block| {
            let builder = lowering.builder();
            let position = builder.unravel(block, &[down, across]);
            let tiles = piece(builder, position[0], block_height, row_tiles);
            let columns = piece(builder, position[1], block_width, panel_size);
            let first_row = builder.times(tiles.lower, blocking.rows);
            let end_row = builder.times(tiles.upper, blocking.rows);
            let own_rows = Axis {
                lower: first_row,
                upper: end_row,
            };
            let left = if self.reads_left_in_place {
                Vec::new()
            } else {
                self.pack_left(lowering, own_rows, stretch.iterations)
            };
            let left_is_safe = self.left_gives_no_nan(lowering, &left, own_rows, stretch);
            lowering.each(columns, |lowering, slot| {
                let number = lowering.builder().add(panel.lower, slot);
                let column = self.column(lowering.builder(), number);
                let right_is_safe = self.right_gives_no_nan(lowering, right, slot, stretch);
                let is_safe = lowering.builder().and(left_is_safe, right_is_safe);
                let right = self.right_source(lowering, right, slot, &column, stretch);
                lowering.choose(is_safe, |lowering, is_free_of_nan| {
                    let product = &Product {
                        is_free_of_nan,
                        ..self.clone()
                    };
                    lowering.each(tiles, |lowering, tile| {
                        let row = lowering.builder().times(tile, blocking.rows);
                        let rows = Axis {
                            lower: row,
                            upper: lowering.builder().plus(row, blocking.rows),
                        };
                        product.if_wanted(lowering, rows, &column, |lowering| {
                            let is_first =
                                lowering.builder().binary(BinaryOp::Le, slot, columns.lower);
                            self.prefetch_left(lowering, row, is_first, stretch);
                            let left = self.left_source(lowering, &left, first_row, row, stretch);
                            product.tile(lowering, &left, &right, row, &column, stretch)
                        });
                    });
                    Vec::new()
                });
            });
            if self.has_epilogue {
                let builder = lowering.builder();
                let rows = Axis {
                    lower: first_row,
                    upper: builder.min(end_row, self.row_count),
                };
                let [lower, upper] =
                    [columns.lower, columns.upper].map(|slot| builder.add(panel.lower, slot));
                lowering.when(stretch.is_last, |lowering| {
                    self.epilogue(lowering, rows, Axis { lower, upper })
                });
            }
        });
    }
}

pub fn contraction_or_loops<'a>(
    lowering: &mut Lowering<'a>,
    job: &Job<'_, 'a>,
    blocking: &Blocking,
) -> Vec<Value> {
    let contraction = job
        .nest
        .contraction
        .as_ref()
        .expect("only a contraction is packed");
    let fold_axes = all_iterations(lowering, job, contraction);
    let half = contraction
        .guard
        .as_ref()
        .map(|guard| guard.half(&mut lowering.copier));
    let width =
        blocking.vectors * (lowering.settings.machine.vector_bytes / contraction.widest) as i64;
    let tiny = lowering.settings.tiny_blocks;
    // Tiles and plain loops round differently, so a process's share of an axis always counts as long.
    let mut judged = job.axes.clone();
    if let Some(cut) = lowering.cut_axis(job.nest.with) {
        let long = lowering.builder().index(LEAST_PRODUCTS);
        judged[cut] = lowering.builder().axis_to(long);
    }
    let builder = lowering.builder();
    let pick = |axes: &[usize]| axes.iter().map(|&axis| judged[axis]).collect_vec();
    let (rows, columns) = (
        volume(builder, &pick(&contraction.rows)),
        volume(builder, &pick(&contraction.columns)),
    );
    let run = contraction.axes_in_a_run(job.nest.with);
    let last = volume(builder, &judged[judged.len() - run..]);
    let lengths = builder.lengths(&fold_axes);
    let depth = builder.product(&lengths);
    let products = builder.product(&[rows, columns, depth]);
    let least = [
        (rows, 4),
        (last, (width / 8).max(3)),
        (depth, 2),
        (products, LEAST_PRODUCTS),
    ];
    let least = least.map(|(size, least)| {
        builder.non_negative(builder.affine(size) - if tiny { 2 } else { least })
    });
    let inhabited = builder.is_inhabited(&fold_axes);
    let is_wanted = half.map(|half| {
        half.meets(
            builder,
            job.axes[contraction.rows[0]],
            job.axes[job.axes.len() - 1],
        )
    });
    let pays = builder.all(least.into_iter().chain([inhabited]).chain(is_wanted));
    if half.is_some() || contraction.is_ragged {
        lowering.remarks.add_about(
            Topic::Loops,
            job.nest.statement.site,
            "tiles outside its triangle are skipped",
        );
    }
    lowering.choose(pays, |lowering, pays| {
        if pays {
            lowering.within(Setting::Nested, |lowering| {
                batches(lowering, job, contraction, *blocking, width, &fold_axes)
            });
            Vec::new()
        } else {
            lowering.loops(job, Vec::new())
        }
    })
}

/// The box of the fold, around that of each row.
fn all_iterations<'a>(
    lowering: &mut Lowering<'a>,
    job: &Job<'_, 'a>,
    contraction: &Contraction<'a>,
) -> Vec<Axis> {
    if !contraction.is_ragged {
        return lowering.copier.axes(&contraction.fold.axes);
    }
    let axis = contraction.rows[0];
    let [first, last] = outermost_iterations(
        lowering,
        &job.nest.with.body,
        axis,
        contraction.fold,
        job.axes[axis],
    );
    let builder = lowering.builder();
    vec![Axis {
        lower: builder.min(first.lower, last.lower),
        upper: builder.max(first.upper, last.upper),
    }]
}

fn batches<'a>(
    lowering: &mut Lowering<'a>,
    job: &Job<'_, 'a>,
    contraction: &Contraction<'a>,
    blocking: Blocking,
    width: i64,
    fold_axes: &[Axis],
) {
    let continues = lowering.adds_panel(job, contraction);
    let mut totals = match &job.sinks[0] {
        Sink::Array(to)
            if (continues || !job.reads_own_output)
                && lowering.builder().element(to.buffer) == contraction.element =>
        {
            to.clone()
        }
        _ => {
            let mut extents = job.axes.iter().map(|axis| axis.upper).collect_vec();
            extents[0] = volume(lowering.builder(), &job.axes[..1]);
            Destination {
                first_row: Some(job.axes[0].lower),
                ..Destination::whole(lowering.scratch(contraction.element, extents))
            }
        }
    };
    let start = (!job.nest.with.body.defined().contains(&contraction.start))
        .then(|| lowering.copier.value(contraction.start));
    let wanted = contraction
        .guard
        .as_ref()
        .map(|guard| guard.half(&mut lowering.copier));
    let builder = lowering.builder();
    let pick = |axes: &[usize]| axes.iter().map(|&axis| job.axes[axis]).collect_vec();
    let (batch_axes, row_axes, mut outer_column_axes) = (
        pick(&contraction.batch),
        pick(&contraction.rows),
        pick(&contraction.columns),
    );
    let is_own = matches!(&job.sinks[0], Sink::Array(to) if to.buffer == totals.buffer);
    let mut joined_axes = Vec::new();
    let run = contraction.axes_in_a_run(job.nest.with);
    if run > 1 {
        joined_axes = outer_column_axes.split_off(outer_column_axes.len() - run);
        let count = volume(builder, &joined_axes);
        outer_column_axes.push(builder.axis_to(count));
        totals = columns::joined(builder, totals, &joined_axes);
    }
    let last_axis = outer_column_axes.pop().expect("there is a column axis");
    let (length, tile_width) = (volume(builder, &[last_axis]), builder.index(width));
    let (tiles_per_row, outer_columns) = (
        builder.divide_up(length, tile_width),
        volume(builder, &outer_column_axes),
    );
    let outer_column_axes_are_none = outer_column_axes.is_empty();
    let body = &job.nest.with.body;
    let checks = body
        .statements
        .iter()
        .any(|code| !std::ptr::eq(code, contraction.statement) && code.may_fail());
    let mut product = Product {
        has_epilogue: checks
            || !is_own
            || start.is_none() && !continues
            || body.results != contraction.statement.results,
        tile_count: builder.mul(outer_columns, tiles_per_row),
        job,
        contraction,
        blocking,
        width,
        batch: Vec::new(),
        row_count: volume(builder, &row_axes),
        row_axes,
        outer_column_axes,
        last_axis,
        joined_axes,
        tiles_per_row,
        fold_axes: fold_axes.to_vec(),
        totals,
        start,
        continues,
        wanted,
        is_mirrored: builder.bool(false),
        is_free_of_nan: false,
        unpacked_left: None,
        unpacked_right: None,
        reads_left_in_place: contraction.left_is_loaded()
            && outer_column_axes_are_none
            && builder
                .static_length(last_axis)
                .is_some_and(|columns| columns <= width)
            && builder
                .static_volume(fold_axes)
                .is_some_and(|depth| depth <= blocking.depth),
    };
    if contraction.is_symmetric {
        halve(lowering, &mut product);
    }
    product.find_unpacked(lowering);
    let builder = lowering.builder();
    if batch_axes.is_empty() {
        return product.shares(lowering);
    }
    // A long batch goes to the threads; a short one is a single block, which leaves them to its products.
    let (count, long, one) = (
        volume(builder, &batch_axes),
        builder.index(16),
        builder.index(1),
    );
    let is_short = builder.less(count, long);
    let (blocks, size) = (
        builder.select(is_short, one, count),
        builder.select(is_short, count, one),
    );
    let work = [volume(builder, &job.axes), volume(builder, fold_axes)];
    let work = product_work(lowering, job, &work);
    lowering.each_block(blocks, work, false, |lowering, block| {
        let own = piece(lowering.builder(), block, size, count);
        lowering.each(own, |lowering, number| {
            product.batch = index_at(lowering.builder(), number, &batch_axes);
            product.shares(lowering);
        });
    });
}

pub fn product_work<'a>(
    lowering: &mut Lowering<'a>,
    job: &Job<'_, 'a>,
    sizes: &[Value],
) -> Option<Value> {
    let builder = lowering.builder();
    let (products, per_cycle) = (builder.product(sizes), builder.index(4));
    job.plan
        .parallel
        .then(|| builder.binary(BinaryOp::Div, products, per_cycle))
}

/// Visits a range of row-major offsets as runs within rows of `length`: `body` gets the row and the run in it.
pub fn in_runs<'a>(
    lowering: &mut Lowering<'a>,
    range: Axis,
    length: Value,
    is_one_row: bool,
    body: impl FnOnce(&mut Lowering<'a>, Value, Axis),
) {
    let builder = lowering.builder();
    let zero = builder.index(0);
    if is_one_row {
        return body(lowering, zero, range);
    }
    let rows = runs_of(builder, range, length);
    lowering.each(rows, |lowering, row| {
        let run = run_in(lowering.builder(), range, length, row);
        body(lowering, row, run);
    });
}
