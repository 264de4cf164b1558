//! Helps the caches with a sweep over arrays that are too large for them.
//!
//! A large new array is written past the caches, which saves reading it first. A stencil reads too many rows for the
//! processor to foresee which is new, so that one is prefetched. A second sweep over a row leaves the memory idle, so
//! it prefetches the next row. So does the work between the sweeps over a loop's strips, so each prefetches the next strip.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_ir::*;

/// The ends of a row share cache lines with other stores, and a line that is written in both ways is slow.
const LEAST_BYPASSING_ROW_BYTES: i64 = 32 * Machine::LINE_BYTES;
const LEAST_PREFETCHED_ROWS: usize = 4;
const PREFETCH_BYTES: i64 = 64 * Machine::LINE_BYTES;

pub fn choose_streams(function: &mut Function, settings: &Settings) {
    let mut chooser = Chooser {
        values: &function.values,
        settings,
        swept_rows: FxHashSet::default(),
    };
    chooser.region(&mut function.body, false);
}

struct Chooser<'a> {
    values: &'a Values,
    settings: &'a Settings,
    /// The arrays and leading subscripts that sweeps have read so far.
    swept_rows: FxHashSet<(Value, Vec<Value>)>,
}

/// A selection that runs along the last axis.
struct Read<'a> {
    row: &'a [Value],
    along: Value,
    load: Value,
}

impl Chooser<'_> {
    fn region(&mut self, region: &mut Region, in_parallel_loop: bool) {
        for statement in &mut region.statements {
            if let Op::Sweep(sweep) = &mut statement.op {
                sweep.streams = self.streams(sweep, in_parallel_loop);
            }
            let in_parallel_loop = in_parallel_loop || matches!(statement.op, Op::Parallel(_));
            for inner in statement.op.regions_mut() {
                self.region(inner, in_parallel_loop);
            }
        }
    }

    fn streams(&mut self, sweep: &Sweep, in_parallel_loop: bool) -> Vec<Stream> {
        let lanes = sweep.lanes();
        let spacing_in_row = |array: Value, index: &[Value]| {
            let stays_in_row = index[..index.len() - 1]
                .iter()
                .all(|&at| lanes.class(at) == UNIFORM);
            lanes
                .spacing(array, index, self.values)
                .filter(|_| stays_in_row)
        };
        let (mut reads, mut buffers) = (Vec::new(), Vec::new());
        for statement in &sweep.fast.statements {
            match &statement.op {
                Op::Pure(Expr::Sel(array, index))
                    if matches!(
                        spacing_in_row(*array, index),
                        Some(1..=LONGEST_SHUFFLED_STRIDE)
                    ) =>
                {
                    reads.push((
                        *array,
                        Read {
                            row: &index[..index.len() - 1],
                            along: index[index.len() - 1],
                            load: statement.results[0],
                        },
                    ));
                }
                Op::Memory(Memory::Store(buffer, index, _))
                    if spacing_in_row(*buffer, index) == Some(1) =>
                {
                    buffers.push(*buffer)
                }
                _ => {}
            }
        }
        let jammed = buffers.iter().counts().into_values().max().unwrap_or(1);
        let mut streams = Vec::new();
        for (array, reads) in reads
            .into_iter()
            .into_group_map()
            .into_iter()
            .sorted_by_key(|(array, _)| *array)
        {
            let rows = reads.into_iter().unique_by(|read| read.row).collect_vec();
            if self.is_cached(array) {
                continue;
            }
            if rows.len() >= LEAST_PREFETCHED_ROWS {
                let offsets = |read: &Read| {
                    read.row
                        .iter()
                        .map(|&at| offset(at, self.values))
                        .collect_vec()
                };
                let leading = rows.into_iter().sorted_by_key(offsets).rev().take(jammed);
                streams.extend(leading.map(|Read { load, .. }| Stream::Ahead {
                    load,
                    bytes: PREFETCH_BYTES,
                }));
            } else if let [
                Read {
                    row: row @ [_, ..],
                    load,
                    ..
                },
            ] = rows[..]
                && sweep.stepping.recurs
                && !self.swept_rows.insert((array, row.to_vec()))
            {
                let bytes = self.settings.machine.first_cache / 2;
                streams.push(Stream::NextRow { load, bytes });
            } else {
                streams.extend(
                    rows.iter()
                        .filter_map(|read| self.next_strip(sweep, array, read)),
                );
            }
        }
        if sweep.stepping.fills && in_parallel_loop {
            streams.extend(
                buffers
                    .into_iter()
                    .unique()
                    .filter_map(|buffer| self.bypass(buffer)),
            );
        }
        streams
    }

    /// If the read's subscript steps from one sweep to the next by the sweep's greatest length.
    fn next_strip(&self, sweep: &Sweep, array: Value, read: &Read) -> Option<Stream> {
        let values = self.values;
        let length = values.static_greatest_length(sweep.axis)?;
        let moves_on = |at: Value| values.affine(at).terms.iter().any(|term| term.1 == length);
        let bytes = length.saturating_mul(values.element(array).bytes() as i64);
        let fits =
            (4 * Machine::LINE_BYTES..=self.settings.machine.first_cache / 4).contains(&bytes);
        if fits && (moves_on(read.along) || moves_on(sweep.axis.lower)) {
            Some(Stream::Ahead {
                load: read.load,
                bytes,
            })
        } else {
            None
        }
    }

    fn is_cached(&self, array: Value) -> bool {
        let bytes = self.values.element(array).bytes() as i64;
        let is_small = |shape: Vec<i64>| {
            shape.into_iter().fold(bytes, i64::saturating_mul) <= self.settings.machine.first_cache
        };
        self.values.static_shape(array).is_some_and(is_small)
    }

    fn bypass(&self, buffer: Value) -> Option<Stream> {
        let values = self.values;
        let bytes = values.element(buffer).bytes() as i64;
        // A smaller array may still be in the last cache when it is read.
        let (least, least_in_row) = match self.settings.tiny_blocks {
            true => (64, 2),
            false => (
                self.settings.machine.last_cache * 5 / 4 / bytes,
                LEAST_BYPASSING_ROW_BYTES / bytes,
            ),
        };
        let extents = values.extents(buffer);
        let is_one_row = values.as_integer(extents[0]) == Some(1);
        let is_narrow = values
            .as_integer(extents[extents.len() - 1])
            .is_some_and(|length| length < least_in_row);
        let is_small = values
            .static_shape(buffer)
            .is_some_and(|shape| shape.into_iter().fold(1, i64::saturating_mul) < least);
        if bytes < 4 || is_one_row || is_narrow || is_small {
            return None;
        }
        Some(Stream::Bypass {
            buffer,
            least,
            least_in_row,
        })
    }
}

/// The constant by which a subscript differs from a loop's index, but at the borders.
fn offset(subscript: Value, values: &Values) -> i64 {
    let form = values.affine(subscript);
    let within = |atom: Value| match values.definition(atom) {
        Some(
            &(Expr::Unary(UnaryOp::Wrap, a) | Expr::Binary(BinaryOp::Mod | BinaryOp::Rem, a, _)),
        ) => offset(a, values),
        Some(&Expr::Binary(BinaryOp::Min | BinaryOp::Max, a, b)) => offset(a.max(b), values),
        _ => 0,
    };
    form.atoms()
        .map(within)
        .fold(form.constant, i64::wrapping_add)
}
