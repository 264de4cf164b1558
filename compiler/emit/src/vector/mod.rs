//! Sweeps: loops whose iterations run side by side in vector lanes.
//!
//! The vector code is speculative. Where lanes would part ways over an affine condition, a period of `mod` or a
//! failing check, it jumps to the scalar copy of the body for those indices; it has stored nothing by then.

mod body;
mod branches;
mod conversions;
mod division;
mod expressions;
mod gathers;
mod library;
mod loops;
mod memory;
mod scans;
mod spaced;
mod streams;

pub use library::Library;
use saccade_ir::*;
pub use streams::bypasses_in;

use self::body::Body;
use crate::function::{Emitter, put};
use crate::scalars::{binary, mul_add};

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
        let lanes = sweep.lanes();
        self.out.needs.vectors.use_lanes(lanes.count);
        let id = self.label();
        let (at, upper) = (format!("at{id}"), self.value(sweep.axis.upper));
        put!(
            self,
            "for (int64_t {at} = {}; {at} < {upper};) {{",
            self.value(sweep.axis.lower)
        );
        if sweep.stepping.whole_steps {
            self.vector_loops(sweep, id, results);
            return self.line("}");
        }
        let least = lanes.least;
        let (from, to) = (
            self.value(sweep.interior.lower),
            self.value(sweep.interior.upper),
        );
        put!(
            self,
            "int64_t stop{id} = {at} < {from} && {from} < {upper} ? {from} : {upper};"
        );
        put!(self, "if ({at} >= {from} && {at} + {least} <= {to}) {{");
        self.vector_loops(sweep, id, results);
        self.line("}");
        put!(self, "for (; {at} < stop{id}; {at}++) {{");
        self.define(sweep.general.params[0], &at);
        self.statements(&sweep.general);
        for ((&result, &(op, _)), &element) in
            results.iter().zip(&sweep.folds).zip(&sweep.general.results)
        {
            match self.fused_factors(lanes, op, element, &sweep.general) {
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

    /// The factors of an element that a sum takes in without rounding it first.
    fn fused_factors(
        &self,
        lanes: &Lanes,
        op: BinaryOp,
        element: Value,
        body: &Region,
    ) -> Option<[Value; 2]> {
        // The factors of a product from outside the loop may not have been passed to this C function.
        body.statements
            .iter()
            .find(|own| own.results == [element])?;
        self.values
            .factors(element)
            .filter(|_| op == BinaryOp::Add && lanes.fuses)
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

    fn vector_loops(&mut self, sweep: &Sweep, id: usize, results: &[Value]) {
        let lanes = sweep.lanes();
        let (at, to, width) = (
            format!("at{id}"),
            self.value(sweep.interior.upper),
            lanes.count,
        );
        let mut body = Body::new(self, lanes, sweep, id, results);
        body.statements(sweep.split_invariants().0);
        body.start_folds();
        body.start_streams();
        body.loops();
        if body.can_leave {
            put!(
                body.emitter,
                "if (0) scalar{id}: stop{id} = {at} + {width} < {to} ? {at} + {width} : {to};"
            );
        }
        body.finish_folds();
    }
}
