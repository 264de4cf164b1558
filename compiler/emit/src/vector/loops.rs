//! The loops that cover a sweep's interior with vectors, whatever its length.

use itertools::Itertools;
use saccade_ir::*;

use super::body::Body;
use crate::function::put;

/// In statements. A larger body is not worth a copy for single whole vectors, which the partial one can do too.
const SMALL_BODY: usize = 40;
/// Only a row of this many steps gains from a partial vector that takes them to a multiple of the width.
const ALIGNED_STEPS: usize = 8;

impl Body<'_, '_> {
    /// Without partial vectors, less than one vector may be left for the scalar loop.
    pub fn loops(&mut self) {
        let (stepping, to) = (
            self.sweep.stepping,
            self.emitter.value(self.sweep.interior.upper),
        );
        if stepping.whole_steps {
            self.steps(stepping.unroll, &to);
        } else if self.lanes.ends_partly {
            self.loops_with_partial_vectors(&to);
        } else if stepping.repeatable {
            self.overlapping_loops(&to);
        } else {
            self.steps_and_single_vectors(&to);
            if self.lanes.ends_overlapping {
                self.overlapping_step(&to);
            }
        }
    }

    /// The interior is known to hold a whole vector. If the step leaves, the scalar loop takes only what is left.
    fn overlapping_step(&mut self, to: &str) {
        let (id, width, ty) = (self.id, self.lanes.count, self.vector_type(Scalar::Bool));
        put!(self.emitter, "if (at{id} < {to}) {{");
        let done = self.splat(self.lanes.mask, &format!("at{id} - ({to} - {width})"));
        put!(
            self.emitter,
            "const {ty} within{id}_0 = ({ty}){{{}}} >= {done};",
            (0..width).format(", ")
        );
        self.step_at(&format!("{to} - {width}"), 1, true);
        put!(self.emitter, "at{id} = {to};");
        self.emitter.line("}");
    }

    /// A loop that takes this many vectors an iteration while they fit before `end`.
    fn steps(&mut self, copies: usize, end: &str) {
        let conditions = match copies == self.sweep.stepping.unroll {
            true => self.unswitched(),
            false => Vec::new(),
        };
        self.steps_under(&conditions, copies, end);
    }

    /// Unswitching: the C compiler drops the branches from each copy of the loop.
    fn steps_under(&mut self, conditions: &[String], copies: usize, end: &str) {
        if let [condition, others @ ..] = conditions {
            put!(self.emitter, "if ({condition}) {{");
            self.steps_under(others, copies, end);
            self.emitter.line("} else {");
            self.steps_under(others, copies, end);
            return self.emitter.line("}");
        }
        let (id, length) = (self.id, self.lanes.count * copies);
        put!(
            self.emitter,
            "for (; at{id} <= {end} - {length}; at{id} += {length}) {{"
        );
        self.step(copies);
        self.emitter.line("}");
    }

    fn steps_and_single_vectors(&mut self, end: &str) {
        [self.sweep.stepping.unroll, 1]
            .into_iter()
            .dedup()
            .for_each(|copies| self.steps(copies, end));
    }

    /// A first vector reaches a multiple of the width, and a last one overlaps to the end.
    fn overlapping_loops(&mut self, to: &str) {
        let (at, end, width) = (
            format!("at{}", self.id),
            format!("end{}", self.id),
            self.lanes.count,
        );
        let phase = self.phase();
        self.emitter.line("for (;;) {");
        put!(
            self.emitter,
            "const int64_t {end} = {phase} ? {at} + {width} : {to};"
        );
        self.steps_and_single_vectors(&end);
        put!(self.emitter, "if ({at} >= {to}) break;");
        put!(self.emitter, "{at} -= {phase};");
        put!(
            self.emitter,
            "if ({at} + {width} > {to}) {at} = {to} - {width};"
        );
        self.emitter.line("}");
    }

    fn loops_with_partial_vectors(&mut self, to: &str) {
        let [at, start, left] = ["at", "start", "left"].map(|name| format!("{name}{}", self.id));
        let (
            Stepping {
                unroll, repeatable, ..
            },
            width,
        ) = (self.sweep.stepping, self.lanes.count);
        let singles = (self.sweep.fast.size() <= SMALL_BODY).then_some(1);
        let waits = self.sweep.fast.has_loop() || singles.is_none();
        // A step that waits for its own results takes as long for one vector as for all its copies.
        let step = if repeatable && !waits { 1 } else { unroll };
        // What an overlapping step goes back over must count as short, or it is aligned again for ever.
        let long = (ALIGNED_STEPS * step * width).max(unroll * width + 1);
        put!(self.emitter, "for (const int64_t {start} = {at};;) {{");
        let head = match self.lanes.masks_stores {
            true => format!(
                "{to} - {at} < {long} ? 0 : -{} & {}",
                self.phase(),
                width - 1
            ),
            false => "0".to_owned(),
        };
        put!(self.emitter, "int64_t {left} = {head};");
        put!(self.emitter, "if (!{left}) {{");
        for copies in [unroll].into_iter().chain(singles).dedup() {
            self.steps(copies, to);
            put!(self.emitter, "if ({at} >= {to}) break;");
            if repeatable {
                // A step that overlaps beats a partial vector, and two single ones that wait for their own results.
                let (length, most_left) = (
                    copies * width,
                    if waits {
                        width.min((copies - 1) * width)
                    } else {
                        (copies - 1) * width
                    },
                );
                let is_cached = self
                    .skew
                    .as_ref()
                    .map_or(String::new(), |skew| format!(" && !{}", skew.1));
                put!(
                    self.emitter,
                    "if ({to} - {at} > {most_left} && {to} - {start} >= {length}{is_cached}) {{"
                );
                put!(self.emitter, "{at} = {to} - {length};");
                self.emitter.line("continue;");
                self.emitter.line("}");
            }
        }
        put!(
            self.emitter,
            "{left} = {to} - {at} < {width} ? {to} - {at} : {width};"
        );
        self.emitter.line("}");
        self.partial_step();
        put!(self.emitter, "{at} += {left};");
        self.emitter.line("}");
    }

    fn partial_step(&mut self) {
        let (id, ty) = (self.id, self.vector_type(Scalar::Bool));
        let left = self.splat(self.lanes.mask, &format!("left{id}"));
        put!(
            self.emitter,
            "const {ty} within{id}_0 = ({ty}){{{}}} < {left};",
            (0..self.lanes.count).format(", ")
        );
        (self.mask, self.is_partial) = (Some(format!("within{id}")), true);
        self.step(1);
        (self.mask, self.is_partial) = (None, false);
    }
}
