//! Conversions between the element types of vectors.

use itertools::Itertools;
use saccade_ir::*;

use super::body::Body;
use super::expressions::signed_like;
use crate::text::{literal, scalar_type};

impl Body<'_, '_> {
    pub fn convert(&mut self, a: Value, to: Scalar, copy: usize) -> String {
        let (from, lanes) = (self.values.element(a), self.vector(a, copy));
        match (from, self.lanes.class(a)) {
            (_, Class::Stride(stride)) if to == Scalar::I32 => {
                self.ramp(to, &a.to_string(), stride, copy)
            }
            _ if to == Scalar::Bool => self.compared(from, &format!("{lanes} != 0")),
            (Scalar::Bool, _) if to.is_real() => {
                self.blend(to, &lanes, &self.splat(to, "1"), &self.splat(to, "0"))
            }
            (Scalar::Bool, _) => self.converted(&format!("-{lanes}"), self.lanes.mask, to),
            _ if from.is_real() && !to.is_real() => self.truncated(&lanes, from, to),
            (Scalar::I64 | Scalar::Index, _) if to == Scalar::I32 => self.low_halves(&lanes, from),
            _ => self.converted(&lanes, from, to),
        }
    }

    /// C's conversion of each lane.
    pub fn converted(&self, code: &str, from: Scalar, to: Scalar) -> String {
        // Compilers widen and narrow well by one step, and badly by more.
        if from.bytes().min(to.bytes()) < 4 && from.bytes().max(to.bytes()) == 8
            || from.bytes() < 4 && to.is_real()
        {
            let ints = self.opaque(self.converted(code, from, Scalar::I32));
            return self.converted(&ints, Scalar::I32, to);
        }
        if (from, to) == (Scalar::U32, Scalar::F64) {
            // Only signed lanes are widened to reals in one instruction.
            let signed = format!(
                "({})(({code}) ^ 0x80000000u)",
                self.vector_type(Scalar::I32)
            );
            return format!(
                "({} + 0x1p31)",
                self.converted(&self.opaque(signed), Scalar::I32, to)
            );
        }
        let (source, ty) = (self.vector_type(from), self.vector_type(to));
        if source == ty {
            format!("({ty})({code})")
        } else if from.bytes() < to.bytes() {
            // GCC widens a list of lanes in one instruction, but __builtin_convertvector a half at a time.
            let lanes =
                (0..self.lanes.count).map(|lane| format!("({})narrow[{lane}]", scalar_type(to)));
            format!(
                "({{ const {source} narrow = ({source})({code}); {}; }})",
                self.of_lanes(to, lanes)
            )
        } else if from.bytes() > to.bytes()
            && !from.is_real()
            && !to.is_real()
            && self.lanes.count * from.bytes() < 64
        {
            // Without AVX-512 it narrows lane by lane. The low part of a lane comes first on all our targets.
            let parts = format!(
                "{} __attribute__((vector_size({})))",
                scalar_type(to),
                self.lanes.count * from.bytes()
            );
            let picked = (0..self.lanes.count)
                .map(|lane| lane * from.bytes() / to.bytes())
                .join(", ");
            format!(
                "({{ const {parts} wide = ({parts})({code}); ({ty})SAC_SHUFFLE(wide, wide, {picked}); }})"
            )
        } else if to.bytes() < 4 && self.lanes.count * to.bytes() >= 16 && from.bytes() > to.bytes()
        {
            let wide = self.opaque(code.to_owned());
            format!("SAC_OPAQUE(__builtin_convertvector({wide}, {ty}))")
        } else {
            format!("__builtin_convertvector({code}, {ty})")
        }
    }

    /// Lanes of up to 32 bits, which gcc would convert again lane by lane if it saw where they came from.
    fn opaque(&self, ints: String) -> String {
        let is_one_register = self.lanes.count >= 4 && self.lanes.mask.bytes() >= 4;
        if is_one_register {
            format!("SAC_OPAQUE({ints})")
        } else {
            ints
        }
    }

    pub fn low_halves(&self, code: &str, from: Scalar) -> String {
        self.opaque(self.converted(code, from, Scalar::I32))
    }

    /// Reals as integers. C leaves undefined those out of range, so they are clamped first, and a NaN is cleared.
    fn truncated(&mut self, a: &str, from: Scalar, to: Scalar) -> String {
        let (reals, bits) = (self.vector_type(from), self.vector_type(signed_like(from)));
        let library = &mut self.emitter.out.needs.vectors;
        let [min, max, fabs] =
            ["min", "max", "fabs"].map(|name| library.helper(name, from, self.lanes.count));
        let any = library.helper("any", signed_like(from), self.lanes.count);
        let [least, greatest] =
            [Literal::least(to), Literal::greatest(to)].map(Literal::as_integer);
        let digits = if from == Scalar::F64 {
            f64::MANTISSA_DIGITS
        } else {
            f32::MANTISSA_DIGITS
        };
        // The real may have too few digits for the greatest integer.
        let lost = greatest >> digits;
        let [low, high] = [least, greatest - lost]
            .map(|end| self.splat(from, &literal(Literal::real(from, end as f64))));
        // The maximum of a NaN is its second operand.
        let number = match least {
            0 => a.to_owned(),
            _ => format!("({reals})(({bits}){a} & ({bits})({a} == {a}))"),
        };
        let mut whole = self.whole_part(&format!("{min}({max}({number}, {low}), {high})"), to);
        if lost != 0 {
            let is_beyond =
                self.converted(&format!("({bits})({a} > {high})"), signed_like(from), to);
            whole = format!("({whole} | ({is_beyond} & {lost}))");
        }
        if least == 0 || to.bytes() < 4 {
            return whole;
        }
        // Few reals are beyond an `int`, and a test is quicker than clamping.
        let is_odd = format!("{any}(~({bits})({fabs}({a}) <= {high}))");
        format!(
            "(SAC_UNLIKELY({is_odd}) ? {whole} : {})",
            self.whole_part(a, to)
        )
    }

    /// Reals that are in the range of an integer type, as that type.
    pub fn whole_part(&self, reals: &str, to: Scalar) -> String {
        let first = if to.bytes() < 4 { Scalar::I32 } else { to };
        let whole = format!(
            "__builtin_convertvector({reals}, {})",
            self.vector_type(first)
        );
        match first == to {
            true => whole,
            false => self.converted(&self.opaque(whole), first, to),
        }
    }
}
