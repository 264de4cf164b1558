//! Divides vectors of integers, which processors cannot, through reals.
//!
//! For integers of up to 32 bits a `double` quotient, truncated, is exact. So is the product with a reciprocal that is a
//! little too large: it lifts a whole quotient over its rounding error, and lifts no other as far as the next integer.
//!
//! Longer integers take a reciprocal that is a little too small, twice. The first product leaves a rest whose quotient is
//! below 2^15, and the second is at most one short of that.

use saccade_ir::*;

use super::body::Body;
use crate::scalars::operator;

/// Processors with fewer lanes of 64 bits cannot convert them to reals.
const FEWEST_LONG_LANES: usize = 8;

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
        let is_long = within.bytes() == 8;
        let takes_reals =
            !self.sweep.stepping.whole_steps && (!is_long || self.lanes.count >= FEWEST_LONG_LANES);
        // Compilers multiply by a constant's reciprocal, but longs only lane by lane.
        let is_cheap = |divisor: i64| !is_long || !takes_reals || divisor.count_ones() == 1;
        let rest = if known.is_some_and(is_cheap) {
            format!("{x} {} {y}", operator(op))
        } else if !takes_reals {
            return None;
        } else {
            let safe = self.safe_divisor(within, &y, b, copy);
            let quotient = match is_long {
                true => self.long_quotient(within, &x, &safe),
                false => self.short_quotient(within, &x, &safe, b),
            };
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

    /// The scalar code takes the divisors for which a quotient may not fit, or does not exist. Idle lanes divide by one.
    fn safe_divisor(&mut self, scalar: Scalar, y: &str, divisor: Value, copy: usize) -> String {
        if self.lanes.class(divisor) == UNIFORM {
            let divisor = self.emitter.value(divisor);
            self.leave_if(&format!("{divisor} == 0 || (int64_t){divisor} == -1"));
            return y.to_owned();
        }
        let ty = self.vector_type(scalar);
        let is_odd = self.compared(scalar, &format!("({y} == 0) | ({y} == ~({ty}){{0}})"));
        self.leave_if_any(&is_odd, copy);
        self.blend(scalar, &is_odd, &self.splat(scalar, "1"), y)
    }

    fn short_quotient(&self, scalar: Scalar, x: &str, y: &str, divisor: Value) -> String {
        let (real, above_one) = if scalar.bytes() < 4 {
            (Scalar::F32, "0x1.000008p0f")
        } else {
            (Scalar::F64, "0x1.0000000000004p0")
        };
        let dividend = self.converted(x, scalar, real);
        let quotient = if self.lanes.class(divisor) == UNIFORM {
            let reciprocal = format!("{above_one} / {}", self.emitter.value(divisor));
            format!("{dividend} * {}", self.splat(real, &reciprocal))
        } else {
            format!("{dividend} / {}", self.converted(y, scalar, real))
        };
        self.whole_part(&quotient, scalar)
    }

    fn long_quotient(&self, scalar: Scalar, x: &str, y: &str) -> String {
        let [ty, longs, reals] =
            [scalar, Scalar::U64, Scalar::F64].map(|own| self.vector_type(own));
        let [x_sign, y_sign] = [x, y].map(|own| match scalar.is_signed_integer() {
            true => format!("({longs})({own} >> 63)"),
            false => format!("({longs}){{0}}"),
        });
        let estimate = format!(
            "__builtin_convertvector(__builtin_convertvector(left, {reals}) * inverse, {longs})"
        );
        format!(
            "({{ const {longs} x_sign = {x_sign}, y_sign = {y_sign}, sign = x_sign ^ y_sign; \
            {longs} left = (({longs}){x} ^ x_sign) - x_sign, size = (({longs}){y} ^ y_sign) - y_sign; \
            const {reals} inverse = (1 - 0x1p-50) / __builtin_convertvector(size, {reals}); \
            const {longs} first = {estimate}; left -= first * size; \
            const {longs} second = {estimate}; left -= second * size; \
            ({ty})(((first + second - ({longs})(left >= size)) ^ sign) - sign); }})"
        )
    }
}
