//! Sweeps: loops whose iterations run side by side in vector lanes.
//!
//! The vector code is speculative. Where lanes would part ways over an affine condition, a period of `mod` or a
//! failing check, it jumps to the scalar copy of the body for those indices; it has stored nothing by then.

mod body;
mod division;
mod expressions;
mod lanes;
mod library;
mod loops;
mod memory;
mod scans;
mod spaced;
mod streams;

pub use library::Library;
use saccade_ir::*;
pub use streams::streams_in;

use self::body::Body;
use self::lanes::Lanes;
use crate::function::{Emitter, put};
use crate::scalars::{binary, mul_add};

/// A vector that is only partly used pays for about this many cycles of scalar work.
const PARTIAL_CYCLES: u64 = 16;
/// Gathers save so little that it takes this many to pay for combining the lanes of a fold.
const GATHERED_VECTORS: usize = 2;

impl Emitter<'_> {
    pub fn sweep(&mut self, sweep: &Sweep, results: &[Value]) {
        for (&result, &(_, start)) in results.iter().zip(&sweep.folds) {
            put!(
                self,
                "{} {result} = {};",
                self.type_of(result),
                self.value(start)
            );
        }
        self.totals = results.to_vec();
        let lanes = Lanes::of(sweep, self.values, self.settings.target.vector_bytes);
        self.out.needs.vectors.use_lanes(lanes.count);
        let id = self.label();
        let (at, upper) = (format!("at{id}"), self.value(sweep.axis.upper));
        put!(
            self,
            "for (int64_t {at} = {}; {at} < {upper};) {{",
            self.value(sweep.axis.lower)
        );
        if sweep.pace.whole_steps {
            self.vector_loops(sweep, &lanes, id, results, false);
            return self.line("}");
        }
        let is_partial = self.ends_in_a_partial_vector(sweep, &lanes);
        let cycles = sweep.fast.cycles(self.values);
        let least = match is_partial {
            _ if !sweep.folds.is_empty()
                && cycles < PARTIAL_CYCLES
                && lanes.has_scattered_load(&sweep.fast) =>
            {
                GATHERED_VECTORS * lanes.count
            }
            true => (PARTIAL_CYCLES / (cycles + 1)).clamp(2, 6) as usize,
            false => lanes.count,
        };
        let (from, to) = (
            self.value(sweep.interior.lower),
            self.value(sweep.interior.upper),
        );
        put!(
            self,
            "int64_t stop{id} = {at} < {from} && {from} < {upper} ? {from} : {upper};"
        );
        put!(self, "if ({at} >= {from} && {at} + {least} <= {to}) {{");
        self.vector_loops(sweep, &lanes, id, results, is_partial);
        self.line("}");
        put!(self, "for (; {at} < stop{id}; {at}++) {{");
        self.define(sweep.general.params[0], &at);
        self.statements(&sweep.general);
        for ((&result, &(op, _)), &element) in
            results.iter().zip(&sweep.folds).zip(&sweep.general.results)
        {
            match self.fused_factors(op, element, &sweep.general) {
                Some([a, b]) => {
                    let operands = [a, b, result].map(|operand| self.value(operand));
                    put!(
                        self,
                        "{result} = {};",
                        mul_add(self.values.element(result), operands)
                    );
                }
                None => self.accumulate(op, result, &self.value(element)),
            }
        }
        self.line("}");
        self.line("}");
    }

    fn ends_in_a_partial_vector(&self, sweep: &Sweep, lanes: &Lanes) -> bool {
        let is_whole = self
            .values
            .static_length(sweep.interior)
            .is_some_and(|length| length % lanes.count as i64 == 0);
        (self.settings.target.masked_memory || self.settings.tiny_blocks)
            && (sweep.pace.recurs || sweep.pace.unroll > 1)
            && !is_whole
            && lanes.moves_only_words(&sweep.fast, self.values)
    }

    /// The factors of an element that a sum takes in without rounding it first.
    fn fused_factors(&self, op: BinaryOp, element: Value, body: &Region) -> Option<[Value; 2]> {
        // The factors of a product from outside the loop may not have been passed to this C function.
        body.statements
            .iter()
            .find(|own| own.results == [element])?;
        self.values
            .factors(element)
            .filter(|_| op == BinaryOp::Add && self.settings.fuses())
    }

    fn accumulate(&mut self, op: BinaryOp, total: Value, element: &str) {
        put!(
            self,
            "{total} = {};",
            binary(
                op,
                self.values.element(total),
                &total.to_string(),
                element,
                None
            )
        );
    }

    fn vector_loops(
        &mut self,
        sweep: &Sweep,
        lanes: &Lanes,
        id: usize,
        results: &[Value],
        is_partial: bool,
    ) {
        let (at, to, width) = (
            format!("at{id}"),
            self.value(sweep.interior.upper),
            lanes.count,
        );
        let mut body = Body::new(self, lanes, sweep, id, results);
        body.start_folds();
        body.choose_streams();
        body.loops(is_partial);
        if body.can_leave {
            put!(
                body.emitter,
                "if (0) scalar{id}: stop{id} = {at} + {width} < {to} ? {at} + {width} : {to};"
            );
        }
        body.finish_folds();
    }
}
