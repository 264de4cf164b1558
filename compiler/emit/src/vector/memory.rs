//! Loads and stores of vectors.

use itertools::Itertools;
use saccade_ir::*;

use super::body::Body;
use super::library::vector_type;
use crate::function::put;

impl Body<'_, '_> {
    pub fn address(&self, array: Value, index: &[Value], lane: usize) -> String {
        format!("&{}", self.emitter.place(array, index, &self.lane(lane)))
    }

    /// The vector in memory that starts at one lane's element.
    fn in_memory(&self, array: Value, index: &[Value], lane: usize) -> String {
        let ty = vector_type(self.values.element(array), self.lanes.count);
        format!("*({ty}_anywhere *){}", self.address(array, index, lane))
    }

    /// Between the order of the lanes and that of an access that runs backwards.
    fn reversed(&self, vector: String) -> String {
        if self.lanes.is_mirrored {
            return vector;
        }
        format!(
            "SAC_SHUFFLE({vector}, {vector}, {})",
            (0..self.lanes.count).rev().join(", ")
        )
    }

    /// One of the header's operations on memory, which know only the size of an element, and the type that it takes.
    pub fn word_helper(&mut self, name: &'static str, array: Value) -> (String, String) {
        let word = if self.values.element(array).bytes() == 8 {
            Scalar::U64
        } else {
            Scalar::U32
        };
        (
            self.emitter
                .out
                .needs
                .vectors
                .helper(name, word, self.lanes.count),
            self.vector_type(word),
        )
    }

    pub fn load(&mut self, array: Value, index: &[Value], result: Value) {
        let Some(spacing @ (-1 | 1..=LONGEST_SHUFFLED_STRIDE)) =
            self.lanes.spacing(array, index, self.values)
        else {
            for copy in 0..self.copies {
                let code = match self.lanes.gathers(array, index, self.values) {
                    true => self.gather(array, index, copy),
                    false => self.lane_by_lane(&Expr::Sel(array, index.to_vec()), result, copy),
                };
                self.define(result, copy, &code);
            }
            return;
        };
        if self.is_in_branch() {
            // Only the active lanes are known to be in range.
            for (&first, &extent) in index
                .iter()
                .zip(self.values.extents(array))
                .filter(|pair| self.lanes.class(*pair.0) != UNIFORM)
            {
                let extent = self.emitter.value(extent);
                let outside = |end: String| format!("(uint64_t){end} >= (uint64_t){extent}");
                self.leave_if(&format!(
                    "{} || {}",
                    outside(first.to_string()),
                    outside(self.last_lane(first))
                ));
            }
        }
        if self.is_partial {
            let (ty, (load, _)) = (
                self.vector_type(self.values.element(array)),
                self.word_helper("load_first", array),
            );
            return self.define(
                result,
                0,
                &format!(
                    "({ty}){load}({}, left{})",
                    self.address(array, index, 0),
                    self.id
                ),
            );
        }
        let count = self.lanes.count;
        for copy in 0..self.copies {
            self.prefetch(array, index, result, copy);
            let mut code = self.in_memory(
                array,
                index,
                copy * count + if spacing < 0 { count - 1 } else { 0 },
            );
            if spacing < 0 {
                code = self.reversed(code);
            }
            if spacing > 1 {
                code = self.picked(array, index, copy, spacing as usize);
                if self.values.element(array).bytes() < 4
                    && count * self.values.element(array).bytes() >= 16
                {
                    code = format!("SAC_OPAQUE({code})");
                }
            }
            if self.values.element(array) == Scalar::Bool {
                code = format!("-{}", self.converted(&code, Scalar::U8, self.lanes.mask));
            }
            self.define(result, copy, &code);
        }
    }

    pub fn store(&mut self, buffer: Value, index: &[Value], value: Value) {
        if self.is_partial {
            let ((store, ty), address) = (
                self.word_helper("store_first", buffer),
                self.address(buffer, index, 0),
            );
            return put!(
                self.emitter,
                "{store}({address}, ({ty}){}, left{});",
                self.vector(value, 0),
                self.id
            );
        }
        match self.lanes.spacing(buffer, index, self.values) {
            Some(1) => {}
            Some(-1) if self.values.element(buffer) != Scalar::Bool => {
                let count = self.lanes.count;
                for copy in 0..self.copies {
                    let (vector, place) = (
                        self.vector(value, copy),
                        self.in_memory(buffer, index, (copy + 1) * count - 1),
                    );
                    put!(self.emitter, "{place} = {};", self.reversed(vector));
                }
                return;
            }
            Some(spacing @ 2..=LONGEST_SHUFFLED_STRIDE)
                if self.store_spaced(buffer, index, value, spacing as usize) =>
            {
                return;
            }
            _ => {
                for lane in 0..self.copies * self.lanes.count {
                    let place = self.emitter.place(buffer, index, &self.lane(lane));
                    put!(
                        self.emitter,
                        "{place} = {};",
                        self.lane(lane)(self.emitter, value)
                    );
                }
                return;
            }
        }
        for copy in 0..self.copies {
            let (mut code, lane) = (self.vector(value, copy), copy * self.lanes.count);
            if let Some(bypasses) = self.bypass_flags.get(&buffer).cloned() {
                let ((store, ty), address) = (
                    self.word_helper("stream", buffer),
                    self.address(buffer, index, lane),
                );
                put!(
                    self.emitter,
                    "{store}({address}, ({ty}){code}, {bypasses});"
                );
                continue;
            }
            if self.values.element(buffer) == Scalar::Bool {
                code = self.converted(&format!("-{code}"), self.lanes.mask, Scalar::U8);
            }
            put!(
                self.emitter,
                "{} = {code};",
                self.in_memory(buffer, index, lane)
            );
        }
    }
}
