//! Divides vectors of integers, which processors cannot, through reals.
//!
//! For integers of up to 32 bits a `double` quotient, truncated, is exact. So is the product with a reciprocal that is a
//! little too large: it lifts a whole quotient over its rounding error, and lifts no other as far as the next integer.

use saccade_ir::*;

use super::body::Body;
use super::library::vector_type;
use crate::scalars::operator;

impl Body<'_, '_> {
    /// A quotient or remainder, unless it must be found lane by lane.
    pub fn divide(&mut self, op: BinaryOp, a: Value, b: Value, copy: usize) -> Option<String> {
        let scalar = self.values.element(a);
        let known = self.values.as_integer(b).filter(|&known| known > 0);
        let (x, y) = (self.vector(a, copy), self.vector(b, copy));
        if op == BinaryOp::Mod && known.is_some_and(|divisor| divisor.count_ones() == 1) {
            return Some(format!("{x} & ({y} - 1)"));
        }
        let is_int = |operand: Value| self.values[operand].interval.within(Interval::INT);
        let within = if scalar.bytes() == 8 && is_int(a) && is_int(b) {
            Scalar::I32
        } else {
            scalar
        };
        let (x, y) = (
            self.converted(&x, scalar, within),
            self.converted(&y, scalar, within),
        );
        let ty = self.vector_type(within);
        let rest = if known.is_some() {
            format!("{x} {} {y}", operator(op))
        } else if within.bytes() == 8 || within == Scalar::U32 || self.sweep.stepping.whole_steps {
            return None;
        } else {
            let quotient = self.real_quotient(within, &x, &y, b, copy);
            if op == BinaryOp::Div {
                quotient
            } else {
                format!("{x} - {quotient} * {y}")
            }
        };
        let code = match op {
            BinaryOp::Mod if within.is_signed_integer() => {
                format!(
                    "({{ const {ty} rest = {rest}; rest + ({y} & ({ty})((rest != 0) & ((rest ^ {y}) < 0))); }})"
                )
            }
            _ => rest,
        };
        Some(self.converted(&code, within, scalar))
    }

    fn real_quotient(
        &mut self,
        scalar: Scalar,
        x: &str,
        y: &str,
        divisor: Value,
        copy: usize,
    ) -> String {
        let (real, above_one) = if scalar.bytes() < 4 {
            (Scalar::F32, "0x1.000008p0f")
        } else {
            (Scalar::F64, "0x1.0000000000004p0")
        };
        let dividend = self.converted(x, scalar, real);
        // The scalar code takes the divisors for which a quotient may not fit, or does not exist.
        let quotient = if self.lanes.class(divisor) == UNIFORM {
            let divisor = self.emitter.value(divisor);
            self.leave_if(&format!("{divisor} == 0 || (int64_t){divisor} == -1"));
            format!(
                "{dividend} * {}",
                self.splat(real, &format!("{above_one} / {divisor}"))
            )
        } else {
            let ty = self.vector_type(scalar);
            let is_odd = self.compared(scalar, &format!("({y} == 0) | ({y} == ~({ty}){{0}})"));
            self.leave_if_any(&is_odd, copy);
            format!(
                "{dividend} / {}",
                self.converted(
                    &self.blend(scalar, &is_odd, &self.splat(scalar, "1"), y),
                    scalar,
                    real
                )
            )
        };
        let whole = format!(
            "__builtin_convertvector({quotient}, {})",
            vector_type(Scalar::I32, self.lanes.count)
        );
        self.converted(&whole, Scalar::I32, scalar)
    }
}
