//! Prefetches, and stores that go past the caches.

use itertools::Itertools;
use saccade_ir::*;

use super::body::Body;
use crate::function::put;

/// Whether a parallel loop's body may write past the caches; such stores need a fence before other threads read.
pub fn bypasses_in(body: &Region) -> bool {
    let is_bypass = |stream: &Stream| matches!(stream, Stream::Bypass { .. });
    body.any(&|statement| matches!(&statement.op, Op::Sweep(sweep) if sweep.streams.iter().any(is_bypass)))
}

impl Body<'_, '_> {
    /// Defines the variables that say which buffers are written past the caches.
    pub fn start_streams(&mut self) {
        for &stream in &self.sweep.streams {
            let Stream::Bypass {
                buffer,
                least,
                least_in_row,
            } = stream
            else {
                continue;
            };
            let extents = self
                .values
                .extents(buffer)
                .iter()
                .map(|&extent| self.emitter.value(extent))
                .collect_vec();
            let flag = format!("bypass{}", self.emitter.label());
            let (count, row) = (extents.join(" * "), &extents[extents.len() - 1]);
            put!(
                self.emitter,
                "const bool {flag} = {count} >= {least} && {row} >= {least_in_row};"
            );
            put!(self.emitter, "bypassed |= {flag};");
            if self.skew.is_none()
                && let Some(row) = self.stored_row(buffer)
            {
                // A large buffer starts at a cache line.
                let offset = format!(
                    "({} - {})",
                    self.address(buffer, row, 0),
                    self.address(buffer, &[], 0)
                );
                let skew = format!("skew{}", self.id);
                put!(
                    self.emitter,
                    "const int64_t {skew} = {flag} ? {offset} % {} : 0;",
                    self.lanes.count
                );
                self.skew = Some((skew, flag.clone()));
            }
            self.bypass_flags.insert(buffer, flag);
        }
    }

    /// The leading subscripts of the first store to the buffer, if they are known before the loop and its index is the last.
    fn stored_row(&self, buffer: Value) -> Option<&[Value]> {
        let fast = &self.sweep.fast;
        let (&last, row) = fast
            .statements
            .iter()
            .find_map(|statement| match &statement.op {
                Op::Memory(Memory::Store(to, index, _)) if *to == buffer => index.split_last(),
                _ => None,
            })?;
        let inside = fast.defined();
        Some(row).filter(|row| last == fast.params[0] && !row.iter().any(|at| inside.contains(at)))
    }

    /// The place of the loop's next element within a vector that starts at a multiple of the width.
    pub fn phase(&self) -> String {
        let skew = self
            .skew
            .as_ref()
            .map_or(String::new(), |skew| format!(" + {}", skew.0));
        format!("((at{}{skew}) & {})", self.id, self.lanes.count - 1)
    }

    pub fn prefetch(&mut self, array: Value, index: &[Value], result: Value, copy: usize) {
        let size = self.values.element(array).bytes() as i64;
        let distance = self.sweep.streams.iter().find_map(|stream| match *stream {
            Stream::Ahead { load, bytes } if load == result => Some(bytes.to_string()),
            Stream::NextRow { load, bytes } if load == result => {
                let length = self
                    .emitter
                    .value(self.values.extents(array)[index.len() - 1]);
                let most = bytes / size;
                Some(format!("{size} * ({length} < {most} ? {length} : {most})"))
            }
            _ => None,
        });
        let lane = copy * self.lanes.count;
        let Some(distance) = distance.filter(|_| lane as i64 * size % Machine::LINE_BYTES == 0)
        else {
            return;
        };
        // The sum is of integers, since the address may lie past the array.
        let address = format!(
            "(uintptr_t){} + {distance}",
            self.address(array, index, lane)
        );
        for line in 0..self.lanes.spacing(array, index, self.values).unwrap_or(1) {
            put!(
                self.emitter,
                "__builtin_prefetch((const void *)({address} + {}));",
                line * Machine::LINE_BYTES
            );
        }
    }
}
