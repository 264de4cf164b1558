//! The loops of one pass of a pipeline: bands, their rows, and the stages of each.

use itertools::Itertools;
use saccade_ir::*;

use super::find::Stage;
use super::{BANDS_AT_ONCE, Pass, Pipeline, Sizes};
use crate::blocks::piece;
use crate::lowering::Lowering;
use crate::nest::Sink;
use crate::placement::{Destination, Redirect};
use crate::schedule::Setting;

/// A band is about this many times as high as what is computed again beside it, if there are rows enough.
const BAND_FACTOR: i64 = 28;
const MOST_BANDS: i64 = 128;
/// In bytes. Keeps the ring's rows out of each other's cache sets.
const ROW_PADDING: i64 = 5 * Machine::LINE_BYTES;

impl<'a> Pass<'_, 'a> {
    pub(super) fn bands(&self, lowering: &mut Lowering<'a>, sizes: &Sizes) {
        let (pipeline, factor) = (
            self.pipeline,
            if lowering.settings.tiny_blocks {
                1
            } else {
                BAND_FACTOR
            },
        );
        let builder = lowering.builder();
        let count = builder.sub(self.iterations.upper, self.iterations.lower);
        builder.assume_non_negative(builder.affine(count) - 1);
        // The first stage reads whole arrays, so it needs no margin of its own.
        let first_lag = pipeline.stages[0].lag;
        let margin = builder.from_affine(builder.affine(count) * pipeline.lag() - first_lag);
        let group_height = builder.times(count, BANDS_AT_ONCE * factor * pipeline.lag().max(1));
        let (groups, most) = (
            builder.divide_up(sizes.rows, group_height),
            builder.index(MOST_BANDS),
        );
        let wanted = builder.times(groups, BANDS_AT_ONCE);
        let wanted = builder.min(wanted, most);
        let height = builder.divide_up(sizes.rows, wanted);
        let (bands, work) = (
            builder.divide_up(sizes.rows, height),
            builder.product(&[sizes.rows, sizes.row_bytes, count]),
        );
        lowering.each_block(bands, Some(work), false, |lowering, band| {
            let band = piece(lowering.builder(), band, height, sizes.rows);
            let rings = (0..pipeline.arrays.len())
                .map(|array| pipeline.ring(lowering, array, count))
                .collect_vec();
            let builder = lowering.builder();
            let fronts = Axis {
                lower: builder.sub(band.lower, margin),
                upper: builder.add(band.upper, margin),
            };
            let levels = builder.axis_to(count);
            lowering.each(fronts, |lowering, front| {
                lowering.each(levels, |lowering, level| {
                    if let Some(root) = pipeline.time {
                        let iteration = lowering.builder().add(self.iterations.lower, level);
                        lowering.copier.bind(root.index(), iteration);
                        pipeline
                            .scalars
                            .iter()
                            .for_each(|statement| lowering.statement(statement));
                    }
                    for (number, stage) in pipeline.stages.iter().enumerate() {
                        let rows = lowering.copier.value(stage.rows(lowering.source()));
                        let builder = lowering.builder();
                        let rows = builder.axis_to(rows);
                        let lag = builder.affine(level) * pipeline.lag() + stage.lag - first_lag;
                        let row = builder.from_affine(builder.affine(front) - lag.clone());
                        let is_inside = builder
                            .non_negative(builder.affine(row) - builder.affine(fronts.lower) - lag);
                        let exists = if pipeline.is_periodic {
                            is_inside
                        } else {
                            builder.within(row, rows)
                        };
                        let is_needed = builder.and(is_inside, exists);
                        lowering.when(is_needed, |lowering| {
                            if stage.is_fold() {
                                self.row_of_fold(lowering, stage, &rings, [level, row], band)
                            } else {
                                self.row_of_stage(lowering, number, &rings, [level, row], band)
                            }
                            for read in &stage.reads {
                                lowering.placement.redirects.remove(&read.result);
                            }
                        });
                    }
                });
            });
        });
    }

    fn row_of_fold(
        &self,
        lowering: &mut Lowering<'a>,
        stage: &Stage<'a>,
        rings: &[Value],
        [level, row]: [Value; 2],
        band: Axis,
    ) {
        let rows = lowering.copier.axis(stage.with.axes[0]);
        let builder = lowering.builder();
        builder.site = stage.statement.site;
        let is_own = [band, rows].map(|axis| builder.within(row, axis));
        let is_own = builder.all(is_own);
        lowering.when(is_own, |lowering| {
            self.redirect_reads(lowering, stage, rings, [level, row]);
            let (values, builder) = (lowering.source(), lowering.builder());
            let start = |(op, like): (BinaryOp, Value)| {
                (Sink::Fold(op), builder.identity(op, values.element(like)))
            };
            let (sinks, starts) = stage.operators().map(start).unzip();
            let own = builder.single_axes(&[row])[0];
            let totals = lowering.within(Setting::Nested, |lowering| {
                lowering.rows_into(stage.statement, stage.with, own, sinks, starts)
            });
            for (&buffer, total) in self.totals.iter().zip(totals) {
                lowering.store(buffer, vec![row], total);
            }
        });
    }

    /// On a periodic axis the row may lie beyond either end.
    fn row_of_stage(
        &self,
        lowering: &mut Lowering<'a>,
        number: usize,
        rings: &[Value],
        [level, row]: [Value; 2],
        band: Axis,
    ) {
        let (pipeline, stage) = (self.pipeline, &self.pipeline.stages[number]);
        lowering.builder().site = stage.statement.site;
        self.redirect_reads(lowering, stage, rings, [level, row]);
        let rows = lowering.copier.value(stage.rows(lowering.source()));
        let builder = lowering.builder();
        let own = builder.binary(BinaryOp::Mod, row, rows);
        let own = Axis {
            lower: own,
            upper: builder.plus(own, 1),
        };
        let (is_in_band, left) = (
            builder.within(row, band),
            builder.sub(self.iterations.upper, self.iterations.lower),
        );
        let left = builder.sub(left, level);
        let (mut destinations, mut copies) = (Vec::new(), Vec::new());
        for (array, made) in pipeline
            .arrays
            .iter()
            .enumerate()
            .filter(|(_, made)| made.stage == number)
        {
            let results = match pipeline.time {
                Some(_) => pipeline
                    .carried
                    .iter()
                    .zip(&self.to)
                    .filter(|(source, _)| source.array == array)
                    .map(|(source, &to)| (source.delay, to))
                    .collect_vec(),
                None if made.escapes => vec![(
                    1,
                    self.to[pipeline.arrays[..array]
                        .iter()
                        .filter(|earlier| earlier.escapes)
                        .count()],
                )],
                None => Vec::new(),
            };
            let mut whole = Vec::new();
            for (delay, to) in results {
                let builder = lowering.builder();
                let wanted = builder.index(delay as i64);
                let is_last = builder.binary(BinaryOp::Eq, left, wanted);
                let is_result = builder.and(is_last, is_in_band);
                // A result that has no reader in the pipeline needs no ring.
                if delay == 1 && !pipeline.is_read_at_once(array) && whole.is_empty() {
                    whole.push((is_result, to));
                } else {
                    copies.push((is_result, to, destinations.len()));
                }
            }
            let buffer = row_view(lowering, made.value, &whole, rings[array], [level, row]);
            destinations.push(Destination {
                buffer,
                prefix: Vec::new(),
                first_row: Some(own.lower),
            });
        }
        let axes = lowering.copier.axes(&stage.with.axes);
        let is_computed = if stage.is_update() {
            lowering.builder().within(own.lower, axes[0])
        } else {
            lowering.builder().bool(true)
        };
        lowering.choose(is_computed, |lowering, is_computed| {
            keep_old_elements(
                lowering,
                stage,
                &destinations,
                own.lower,
                is_computed.then_some(&axes[1..]),
            );
            if is_computed {
                lowering.within(Setting::Nested, |lowering| {
                    lowering.some_rows(stage.statement, stage.with, own, destinations.clone())
                });
            }
            Vec::new()
        });
        for (is_result, to, made) in copies {
            lowering.when(is_result, |lowering| {
                let zero = lowering.builder().index(0);
                let elements = lowering.builder().sel(destinations[made].buffer, &[zero]);
                lowering.store(to, vec![row], elements);
            });
        }
    }

    fn redirect_reads(
        &self,
        lowering: &mut Lowering<'a>,
        stage: &Stage<'a>,
        rings: &[Value],
        [level, row]: [Value; 2],
    ) {
        for read in stage.reads.iter().unique_by(|read| read.row()) {
            // In its first iterations, a pipeline reads what the loop was given, as that moves from one name to the next.
            let (mut whole, mut given) = (Vec::new(), read.from);
            for early in 0..read.source.delay as i64 {
                let root = self.pipeline.time.expect("only a loop delays an array");
                while let Some(&Expr::Reshape(viewed)) = lowering.source().definition(given) {
                    given = viewed;
                }
                let position = root
                    .carried()
                    .iter()
                    .position(|&param| param == given)
                    .expect("a delayed array is carried");
                let builder = lowering.builder();
                whole.push((
                    builder.non_negative(-builder.affine(level) + early),
                    self.from[position],
                ));
                given = root.body.results[position];
            }
            let index = stage.with.body.params[0];
            lowering.copier.bind(index, row);
            let own = match read.clamped {
                Some(subscript) => lowering.copier.recompute(subscript, &|value| value > index),
                None => lowering.builder().plus(row, read.offsets.min),
            };
            let place = [
                lowering.builder().plus(level, -(read.source.delay as i64)),
                own,
            ];
            let array = row_view(lowering, read.from, &whole, rings[read.source.array], place);
            let alike = stage.reads.iter().filter(|other| other.row() == read.row());
            lowering.placement.redirects.extend(alike.map(|other| {
                (
                    other.result,
                    Redirect {
                        array,
                        first_row: None,
                    },
                )
            }));
        }
    }
}

impl<'a> Pipeline<'a> {
    /// Holds the kept rows of an array for each iteration of a pass.
    fn ring(&self, lowering: &mut Lowering<'a>, array: usize, count: Value) -> Value {
        let old = self.arrays[array].value;
        let (extents, element) = (
            lowering.copier.values(&lowering.source().extents(old)[1..]),
            lowering.source().element(old),
        );
        let builder = lowering.builder();
        let (length, per_line) = (
            builder.product(&extents),
            Machine::LINE_BYTES / element.bytes() as i64,
        );
        let line = builder.index(per_line);
        let lines = builder.divide_up(length, line);
        let padded = builder
            .from_affine(builder.affine(lines) * per_line + ROW_PADDING / element.bytes() as i64);
        let extents = vec![count, builder.index(self.kept_rows(array)), padded];
        lowering.scratch(element, extents)
    }
}

/// One row as an array of one row: of a `whole` array if its condition holds, else of a ring.
fn row_view<'a>(
    lowering: &mut Lowering<'a>,
    old: Value,
    whole: &[(Value, Value)],
    ring: Value,
    [level, row]: [Value; 2],
) -> Value {
    let extents = lowering.copier.values(lowering.source().extents(old));
    let builder = lowering.builder();
    let shape = [&[builder.index(1)], &extents[1..]].concat();
    let view = |builder: &mut Builder, array: Value, leading: &[Value], period: Value| {
        let index = [leading, &[builder.binary(BinaryOp::Mod, row, period)]].concat();
        let part = builder.sel(array, &index);
        vec![builder.reshape(part, &shape)]
    };
    let Some((&(holds, array), others)) = whole.split_first() else {
        return view(builder, ring, &[level], builder.extents(ring)[1])[0];
    };
    lowering.choose(holds, |lowering, holds| match holds {
        true => view(lowering.builder(), array, &[], extents[0]),
        false => vec![row_view(lowering, old, others, ring, [level, row])],
    })[0]
}

/// Copies what an update leaves of a row: all of it, or what lies outside the box that has these further axes.
fn keep_old_elements<'a>(
    lowering: &mut Lowering<'a>,
    stage: &Stage<'a>,
    destinations: &[Destination],
    row: Value,
    inner: Option<&[Axis]>,
) {
    let bases = stage
        .with
        .outputs
        .iter()
        .filter_map(|output| output.operand());
    for ((base, result), to) in bases.zip(&stage.statement.results).zip(destinations) {
        let zero = lowering.builder().index(0);
        let (array, at) = match lowering.placement.redirects.get(result) {
            Some(redirect) => (redirect.array, zero),
            None => (lowering.copier.value(base), row),
        };
        let old = lowering.builder().sel(array, &[at]);
        match inner {
            Some(inner) => copy_outside(lowering, old, to.buffer, vec![zero], inner),
            None => lowering.store(to.buffer, vec![zero], old),
        }
    }
}

/// `place` is an index into the buffer of one row; without its first subscript, it is one into the old row.
fn copy_outside<'a>(
    lowering: &mut Lowering<'a>,
    old: Value,
    buffer: Value,
    place: Vec<Value>,
    inner: &[Axis],
) {
    let Some((&axis, further)) = inner.split_first() else {
        return;
    };
    let extent = lowering.builder().extents(buffer)[place.len()];
    for border in [
        lowering.builder().axis_to(axis.lower),
        Axis {
            lower: axis.upper,
            upper: extent,
        },
    ] {
        lowering.each(border, |lowering, index| {
            let place = [&place[..], &[index]].concat();
            let part = lowering.builder().sel(old, &place[1..]);
            lowering.store(buffer, place, part);
        });
    }
    if !further.is_empty() {
        lowering.each(axis, |lowering, index| {
            copy_outside(
                lowering,
                old,
                buffer,
                [&place[..], &[index]].concat(),
                further,
            )
        });
    }
}
