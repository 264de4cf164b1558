//! Loads and stores of elements that lie a few apart, such as the parts of complex numbers or the channels of pixels.

use itertools::Itertools;
use saccade_ir::*;

use super::body::Body;
use super::library::vector_type;
use crate::function::put;

impl Body<'_, '_> {
    /// The whole vectors that cover the lanes' elements start at these offsets. The last ends with the last element.
    fn starts(&self, spacing: usize) -> Vec<usize> {
        let count = self.lanes.count;
        (0..spacing)
            .map(|part| (part * count).min((spacing - 1) * (count - 1)))
            .dedup()
            .collect()
    }

    fn vector_at(&self, array: Value, index: &[Value], copy: usize, offset: usize) -> String {
        let ty = vector_type(self.values.element(array), self.lanes.count);
        format!(
            "*({ty}_anywhere *)({} + {offset})",
            self.address(array, index, copy * self.lanes.count)
        )
    }

    /// Loads whole vectors, and shuffles the lanes' elements out of them.
    pub fn picked(&self, array: Value, index: &[Value], copy: usize, spacing: usize) -> String {
        let (count, last) = (self.lanes.count, index[index.len() - 1]);
        let cell = self
            .values
            .as_integer(self.values.extents(array)[index.len() - 1]);
        // The parts of a cell all load the same whole cells, so the C compiler loads those once.
        let (index, first, starts) = match self.values.as_integer(last) {
            Some(part) if cell == Some(spacing as i64) => (
                &index[..index.len() - 1],
                part as usize,
                (0..spacing).map(|part| part * count).collect(),
            ),
            _ => (index, 0, self.starts(spacing)),
        };
        let mut code = self.vector_at(array, index, copy, 0);
        for (part, &start) in starts.iter().enumerate().skip(1) {
            let source = |lane: usize| match first + lane * spacing {
                offset if offset >= start && offset < start + count => count + offset - start,
                offset if part == 1 && offset < count => offset,
                _ => lane,
            };
            code = format!(
                "SAC_SHUFFLE({code}, {}, {})",
                self.vector_at(array, index, copy, start),
                (0..count).map(source).join(", ")
            );
        }
        code
    }

    /// Gives false if the elements must be stored lane by lane.
    pub fn store_spaced(
        &mut self,
        buffer: Value,
        index: &[Value],
        value: Value,
        spacing: usize,
    ) -> bool {
        let (count, element) = (self.lanes.count, self.values.element(buffer));
        if element == Scalar::Bool {
            return false;
        }
        if let Some(group) = self.interleaved_stores(buffer, index, spacing) {
            // The last of the group stores them all, since all the values are then there.
            if group.last().is_some_and(|last| last.0 == index) {
                let group = group
                    .into_iter()
                    .sorted_by_key(|store| self.values.as_integer(store.0[index.len() - 1]))
                    .collect_vec();
                (0..self.copies).for_each(|copy| self.interleave(buffer, &group, copy));
            }
            return true;
        }
        if !self.lanes.masks_stores || element.bytes() < 4 || count * element.bytes() < 32 {
            return false;
        }
        let (store, ty) = self.word_helper("store_some", buffer);
        // A load that overlaps a store waits for it, so no store reaches past the last element.
        for (copy, start) in (0..self.copies).cartesian_product(self.starts(spacing)) {
            let offsets = start..start + count;
            let stored: u32 = offsets
                .clone()
                .enumerate()
                .filter(|(_, offset)| offset % spacing == 0)
                .map(|(lane, _)| 1 << lane)
                .sum();
            let (vector, address) = (
                self.vector(value, copy),
                self.address(buffer, index, copy * count),
            );
            let spread = format!(
                "SAC_SHUFFLE({vector}, {vector}, {})",
                offsets.map(|offset| offset / spacing).join(", ")
            );
            put!(
                self.emitter,
                "{store}((uintptr_t){address} + {}, ({ty}){spread}, {stored});",
                start * element.bytes()
            );
        }
        true
    }

    /// The stores of the body that fill the gaps of this one along a short last axis, in their order, if there are such.
    fn interleaved_stores(
        &self,
        buffer: Value,
        index: &[Value],
        spacing: usize,
    ) -> Option<Vec<(Vec<Value>, Value)>> {
        let (_, leading) = index.split_last()?;
        let is_beside = |other: &[Value]| {
            other.starts_with(leading) && self.values.as_integer(other[leading.len()]).is_some()
        };
        let group = self
            .sweep
            .fast
            .statements
            .iter()
            .filter_map(|statement| match &statement.op {
                Op::Memory(Memory::Store(to, at, value)) if *to == buffer && is_beside(at) => {
                    Some((at.clone(), *value))
                }
                _ => None,
            });
        let group = group.collect_vec();
        let is_whole = self
            .values
            .as_integer(self.values.extents(buffer)[leading.len()])
            == Some(spacing as i64);
        if is_whole
            && is_beside(index)
            && group.len() == spacing
            && group.iter().map(|store| &store.0).all_unique()
        {
            Some(group)
        } else {
            None
        }
    }

    fn interleave(&mut self, buffer: Value, group: &[(Vec<Value>, Value)], copy: usize) {
        let (count, spacing) = (self.lanes.count, group.len());
        for part in 0..spacing {
            let mut code = self.vector(group[0].1, copy);
            for (member, store) in group.iter().enumerate().skip(1) {
                let source = |lane: usize| match (
                    (part * count + lane) / spacing,
                    (part * count + lane) % spacing,
                ) {
                    (from, own) if own == member => count + from,
                    (from, _) if member == 1 => from,
                    _ => lane,
                };
                code = format!(
                    "SAC_SHUFFLE({code}, {}, {})",
                    self.vector(store.1, copy),
                    (0..count).map(source).join(", ")
                );
            }
            put!(
                self.emitter,
                "{} = {code};",
                self.vector_at(buffer, &group[0].0, copy, part * count)
            );
        }
    }
}
