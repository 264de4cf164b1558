//! Sweeps: loops whose iterations run side by side in vector lanes.
//!
//! The vector code is speculative. Where lanes would part ways over an affine condition, a period of `mod` or a
//! failing check, it jumps to the scalar copy of the body for those indices; it has stored nothing by then.

mod body;
mod expressions;
mod lanes;
mod library;

pub use library::Library;
use saccade_ir::*;

use self::body::Body;
use self::lanes::Lanes;
use crate::function::{Emitter, put};
use crate::scalars::binary;

impl Emitter<'_> {
    pub fn sweep(&mut self, sweep: &Sweep, results: &[Value]) {
        for (&result, &(_, start)) in results.iter().zip(&sweep.folds) {
            put!(self, "{} {result} = {};", self.type_of(result), self.value(start));
        }
        let lanes = Lanes::of(sweep, self.values, self.settings.target.vector_bytes);
        self.out.needs.vectors.use_lanes(lanes.count);
        let id = self.label();
        let (at, upper) = (format!("at{id}"), self.value(sweep.axis.upper));
        if sweep.whole_steps {
            put!(self, "for (int64_t {at} = {}; {at} < {upper};) {{", self.value(sweep.axis.lower));
            self.vector_loops(sweep, &lanes, id, results);
            return self.line("}");
        }
        let (from, to) = (self.value(sweep.interior.lower), self.value(sweep.interior.upper));
        put!(self, "for (int64_t {at} = {}; {at} < {upper};) {{", self.value(sweep.axis.lower));
        put!(self, "int64_t stop{id} = {at} < {from} && {from} < {upper} ? {from} : {upper};");
        put!(self, "if ({at} >= {from} && {at} + {} <= {to}) {{", lanes.count);
        self.vector_loops(sweep, &lanes, id, results);
        self.line("}");
        put!(self, "for (; {at} < stop{id}; {at}++) {{");
        self.define(sweep.general.params[0], &at);
        self.statements(&sweep.general);
        for ((&result, &(op, _)), &element) in results.iter().zip(&sweep.folds).zip(&sweep.general.results) {
            self.accumulate(op, result, &self.value(element));
        }
        self.line("}");
        self.line("}");
    }

    fn accumulate(&mut self, op: BinaryOp, total: Value, element: &str) {
        put!(self, "{total} = {};", binary(op, self.values.element(total), &total.to_string(), element, None));
    }

    fn vector_loops(&mut self, sweep: &Sweep, lanes: &Lanes, id: usize, results: &[Value]) {
        let (at, to, width) = (format!("at{id}"), self.value(sweep.interior.upper), lanes.count);
        let mut body = Body::new(self, lanes, sweep, id, results);
        body.start_folds();
        let end = format!("end{id}");
        if sweep.repeatable {
            // A first vector reaches a multiple of the width, and a last one overlaps to the end.
            body.emitter.line("for (;;) {");
            put!(body.emitter, "const int64_t {end} = {at} & {} ? {at} + {width} : {to};", width - 1);
        } else {
            put!(body.emitter, "const int64_t {end} = {to};");
        }
        let copies = [sweep.unroll, 1];
        for &copies in &copies[..if sweep.whole_steps || sweep.unroll == 1 { 1 } else { 2 }] {
            put!(body.emitter, "for (; {at} <= {end} - {0}; {at} += {0}) {{", width * copies);
            body.step(copies);
            body.emitter.line("}");
        }
        if sweep.repeatable {
            put!(body.emitter, "if ({at} >= {to}) break;");
            put!(body.emitter, "{at} &= -{width};");
            put!(body.emitter, "if ({at} + {width} > {to}) {at} = {to} - {width};");
            body.emitter.line("}");
        }
        if body.can_leave {
            put!(body.emitter, "if (0) scalar{id}: stop{id} = {at} + {width};");
        }
        body.finish_folds();
    }
}
