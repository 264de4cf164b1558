//! Branches, loops and checks.

use itertools::Itertools;
use saccade_ir::*;

use crate::function::{Emitter, put};
use crate::text;

impl Emitter<'_> {
    fn yield_to(&mut self, region: &Region, results: &[Value]) {
        self.statements(region);
        results
            .iter()
            .zip(&region.results)
            .for_each(|(result, &value)| put!(self, "{result} = {};", self.value(value)));
    }

    pub fn branch(
        &mut self,
        condition: Value,
        then: &Region,
        otherwise: &Region,
        results: &[Value],
    ) {
        self.declare(results);
        put!(self, "if ({}) {{", self.value(condition));
        self.yield_to(then, results);
        if !(otherwise.statements.is_empty() && results.is_empty()) {
            self.line("} else {");
            self.yield_to(otherwise, results);
        }
        self.line("}");
    }

    /// A `For` over `axis`, or a `While`. The results hold the carried values between iterations.
    pub fn repeat(
        &mut self,
        axis: Option<Axis>,
        inits: &[Value],
        body: &Region,
        results: &[Value],
    ) {
        for (&result, &init) in results.iter().zip(inits) {
            put!(
                self,
                "{} {result} = {};",
                self.type_of(result),
                self.value(init)
            );
        }
        let carried = self.loop_head(axis, body, results);
        for (&param, result) in carried.iter().zip(results) {
            self.define(param, &result.to_string());
        }
        self.yield_to(body, results);
        self.line("}");
    }

    /// Opens the loop, and gives the parameters that stand for carried values.
    pub fn loop_head<'r>(
        &mut self,
        axis: Option<Axis>,
        body: &'r Region,
        results: &[Value],
    ) -> &'r [Value] {
        let Some(axis) = axis else {
            put!(self, "while ({}) {{", results[0]);
            return &body.params;
        };
        let (index, lower, upper) = (
            body.params[0],
            self.value(axis.lower),
            self.value(axis.upper),
        );
        put!(
            self,
            "for (int64_t {index} = {lower}; {index} < {upper}; {index}++) {{"
        );
        &body.params[1..]
    }

    pub fn check(&mut self, check: &Check) {
        let message = text::string(check.message.as_bytes());
        let failure = format!(
            "sac_fail({}, {message}, {})",
            self.site_text(),
            self.tagged(&check.values)
        );
        put!(
            self,
            "if (SAC_UNLIKELY(!{})) {failure};",
            self.value(check.condition)
        );
    }

    /// The two arguments `const sac_value *, int64_t`.
    pub fn tagged(&self, values: &[Value]) -> String {
        if values.is_empty() {
            return "NULL, 0".to_owned();
        }
        let tagged = values.iter().map(|&value| match self.values.ty(value) {
            Type::Handle => format!("{{SAC_STRING, 0, {{.p = {value}.data}}}}"),
            Type::Array(Scalar::I32, extents) if extents.len() == 1 => {
                format!(
                    "{{SAC_INTS, (int32_t){}, {{.p = {}}}}}",
                    self.value(extents[0]),
                    self.elements(value)
                )
            }
            Type::Array(..) | Type::Buffer(..) => {
                format!("{{SAC_POINTER, 0, {{.p = {}}}}}", self.elements(value))
            }
            Type::Scalar(_) | Type::Extent => {
                let scalar = self.values.element(value);
                format!(
                    "{{{}, 0, {{.{} = {}}}}}",
                    kind(scalar),
                    tagged_field(scalar),
                    self.value(value)
                )
            }
        });
        format!(
            "(const sac_value[]){{{}}}, {}",
            tagged.format(", "),
            values.len()
        )
    }
}

pub fn kind(scalar: Scalar) -> String {
    format!(
        "SAC_{}",
        if scalar == Scalar::Index {
            Scalar::I64
        } else {
            scalar
        }
        .name()
        .to_uppercase()
    )
}

pub fn tagged_field(scalar: Scalar) -> char {
    if scalar.is_real() { 'd' } else { 'i' }
}
