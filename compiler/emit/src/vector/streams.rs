//! Helps the caches with a sweep over arrays that are too large for them.
//!
//! A large new array is written past the caches, which saves reading it first. A stencil reads too many rows for the
//! processor to foresee which is new, so that one is prefetched. A second sweep over a row leaves the memory idle, so
//! it prefetches the next row.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_ir::*;

use super::body::Body;
use super::lanes::UNIFORM;
use crate::function::put;

/// A smaller array may still be in the last-level cache when it is read.
const LEAST_BYPASSING_BYTES: usize = 40 << 20;
/// The ends of a row share cache lines with other stores, and a line that is written in both ways is slow.
const LEAST_BYPASSING_ROW_BYTES: usize = 2048;
const LEAST_PREFETCHED_ROWS: usize = 4;
const PREFETCH_BYTES: usize = 4096;
const FARTHEST_ROW_BYTES: usize = 16 << 10;
const CACHE_LINE: usize = 64;

#[derive(Default)]
pub struct Streams {
    /// For each buffer that may be written past the caches, the variable that says whether it is.
    flags: FxHashMap<Value, String>,
    /// The variables that say how far the first such row lies past the start of a vector, and whether it bypasses.
    pub skew: Option<(String, String)>,
    /// For the result of each load that is prefetched, how many bytes ahead.
    leaders: FxHashMap<Value, String>,
}

impl Streams {
    pub fn bypass_flag(&self, buffer: Value) -> Option<String> {
        self.flags.get(&buffer).cloned()
    }
}

/// Whether a parallel loop's body may write past the caches; such stores need a fence before other threads read.
pub fn streams_in(body: &Region) -> bool {
    body.any(&|statement| matches!(&statement.op, Op::Sweep(sweep) if sweep.pace.fills))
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

impl Body<'_, '_> {
    pub fn choose_streams(&mut self) {
        let (mut reads, mut buffers) = (Vec::new(), Vec::new());
        for statement in &self.sweep.fast.statements {
            match &statement.op {
                Op::Pure(Expr::Sel(array, index)) if self.runs_along_last_axis(*array, index) => {
                    reads.push((*array, (&index[..index.len() - 1], statement.results[0])));
                }
                Op::Memory(Memory::Store(buffer, index, _))
                    if self.runs_along_last_axis(*buffer, index)
                        && self.lanes.spacing(*buffer, index, self.values) == Some(1) =>
                {
                    buffers.push((*buffer, &index[..]))
                }
                _ => {}
            }
        }
        let jammed = buffers
            .iter()
            .counts_by(|store| store.0)
            .into_values()
            .max()
            .unwrap_or(1);
        for (array, reads) in reads.into_iter().into_group_map() {
            let rows = reads.into_iter().unique_by(|read| read.0).collect_vec();
            if rows.len() >= LEAST_PREFETCHED_ROWS {
                let offsets =
                    |row: &[Value]| row.iter().map(|&at| offset(at, self.values)).collect_vec();
                let leading = rows
                    .into_iter()
                    .sorted_by_key(|read| offsets(read.0))
                    .rev()
                    .take(jammed);
                self.streams
                    .leaders
                    .extend(leading.map(|read| (read.1, PREFETCH_BYTES.to_string())));
            } else if let [(row @ [_, ..], result)] = rows[..]
                && self.sweep.pace.recurs
                && !self.emitter.swept_rows.insert((array, row.to_vec()))
            {
                let (length, bytes) = (
                    self.values.extents(array)[row.len()],
                    self.values.element(array).bytes(),
                );
                let (length, most) = (self.emitter.value(length), FARTHEST_ROW_BYTES / bytes);
                self.streams.leaders.insert(
                    result,
                    format!("{bytes} * ({length} < {most} ? {length} : {most})"),
                );
            }
        }
        if self.sweep.pace.fills && self.emitter.in_parallel_loop {
            buffers
                .into_iter()
                .unique_by(|store| store.0)
                .for_each(|(buffer, index)| self.choose_bypass(buffer, index));
        }
    }

    fn runs_along_last_axis(&self, array: Value, index: &[Value]) -> bool {
        matches!(
            self.lanes.spacing(array, index, self.values),
            Some(1..=LONGEST_SHUFFLED_STRIDE)
        ) && index[..index.len() - 1]
            .iter()
            .all(|&at| self.lanes.class(at) == UNIFORM)
    }

    fn choose_bypass(&mut self, buffer: Value, index: &[Value]) {
        let (bytes, extents) = (
            self.values.element(buffer).bytes(),
            self.values.extents(buffer),
        );
        let [least, least_row] = match self.emitter.settings.tiny_blocks {
            true => [64, 2],
            false => [LEAST_BYPASSING_BYTES, LEAST_BYPASSING_ROW_BYTES]
                .map(|least| (least / bytes) as i64),
        };
        let is_short = |length: i64| length < least_row;
        let is_small = |shape: Vec<i64>| shape.into_iter().fold(1, i64::saturating_mul) < least;
        let (row, is_one_row) = (
            extents[extents.len() - 1],
            self.values.as_integer(extents[0]) == Some(1),
        );
        if bytes < 4
            || is_one_row
            || self.values.as_integer(row).is_some_and(is_short)
            || self.values.static_shape(buffer).is_some_and(is_small)
        {
            return;
        }
        let count = extents
            .iter()
            .map(|&extent| self.emitter.value(extent))
            .join(" * ");
        let (flag, row) = (
            format!("bypass{}", self.emitter.label()),
            self.emitter.value(row),
        );
        put!(
            self.emitter,
            "const bool {flag} = {count} >= {least} && {row} >= {least_row};"
        );
        put!(self.emitter, "bypassed |= {flag};");
        let (&last, leading) = index.split_last().expect("a store has a subscript");
        let inside = self.sweep.fast.defined();
        if self.streams.skew.is_none()
            && last == self.sweep.fast.params[0]
            && !leading.iter().any(|at| inside.contains(at))
        {
            // A large buffer starts at a cache line.
            let offset = format!(
                "({} - {})",
                self.address(buffer, leading, 0),
                self.address(buffer, &[], 0)
            );
            let skew = format!("skew{}", self.id);
            put!(
                self.emitter,
                "const int64_t {skew} = {flag} ? {offset} % {} : 0;",
                self.lanes.count
            );
            self.streams.skew = Some((skew, flag.clone()));
        }
        self.streams.flags.insert(buffer, flag);
    }

    /// The place of the loop's next element within a vector that starts at a multiple of the width.
    pub fn phase(&self) -> String {
        let skew = self
            .streams
            .skew
            .as_ref()
            .map_or(String::new(), |skew| format!(" + {}", skew.0));
        format!("((at{}{skew}) & {})", self.id, self.lanes.count - 1)
    }

    pub fn prefetch(&mut self, array: Value, index: &[Value], result: Value, copy: usize) {
        let lane = copy * self.lanes.count;
        if let Some(distance) = self.streams.leaders.get(&result)
            && (lane * self.values.element(array).bytes()).is_multiple_of(CACHE_LINE)
        {
            // The sum is of integers, since the address may lie past the array.
            let address = format!(
                "(uintptr_t){} + {distance}",
                self.address(array, index, lane)
            );
            for line in 0..self.lanes.spacing(array, index, self.values).unwrap_or(1) as usize {
                put!(
                    self.emitter,
                    "__builtin_prefetch((const void *)({address} + {}));",
                    line * CACHE_LINE
                );
            }
        }
    }
}
