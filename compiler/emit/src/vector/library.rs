//! The vector types and functions that a unit uses; `saccade_vector.h` defines the functions.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use saccade_ir::Scalar;

use crate::text::scalar_type;

/// The header defines these only when asked. Scalars share their code, so that both give the same bits.
const ON_REQUEST: &[&str] = &[
    "exp",
    "exp2",
    "exp10",
    "expm1",
    "sinh",
    "cosh",
    "tanh",
    "log",
    "log2",
    "log10",
    "log1p",
    "asinh",
    "acosh",
    "atanh",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "atan2",
    "pow",
    "cbrt",
    "hypot",
    "erf",
    "erfc",
    "fmod",
    "copysign",
    "rint",
    "round",
    "trunc",
    "remainder",
    "logb",
    "scalb",
    "fma",
    "tgamma",
];
const EXACT: &[&str] = &[
    "sqrt",
    "multiplied_sqrt",
    "floor",
    "ceil",
    "fabs",
    "min",
    "max",
];

#[derive(Default)]
pub struct Library {
    lanes: BTreeSet<usize>,
    /// For each number of lanes and of bits, the functions that must be asked for.
    instances: BTreeMap<(usize, usize), BTreeSet<&'static str>>,
}

pub fn vector_type(scalar: Scalar, lanes: usize) -> String {
    let element = match scalar {
        Scalar::Index => Scalar::I64,
        Scalar::Char | Scalar::Bool => Scalar::U8,
        other => other,
    };
    format!("{}x{lanes}", element.name())
}

impl Library {
    pub fn use_lanes(&mut self, lanes: usize) {
        self.lanes.insert(lanes);
    }

    pub fn scalar_function(&mut self, name: &'static str, scalar: Scalar) -> String {
        if ON_REQUEST.contains(&name) {
            self.instances
                .entry((1, 8 * scalar.bytes()))
                .or_default()
                .insert(name);
            return format!("sac_{name}_{}", scalar.name());
        }
        format!(
            "__builtin_{name}{}",
            if scalar == Scalar::F32 { "f" } else { "" }
        )
    }

    /// The function on vectors of reals, if there is one.
    pub fn function(&mut self, name: &'static str, scalar: Scalar, lanes: usize) -> Option<String> {
        (ON_REQUEST.contains(&name) || EXACT.contains(&name))
            .then(|| self.helper(name, scalar, lanes))
    }

    /// A function that the header is known to have.
    pub fn helper(&mut self, name: &'static str, scalar: Scalar, lanes: usize) -> String {
        let wanted = self
            .instances
            .entry((lanes, 8 * scalar.bytes()))
            .or_default();
        wanted.extend(ON_REQUEST.contains(&name).then_some(name));
        format!("sac_{name}_{}", vector_type(scalar, lanes))
    }

    pub fn merged<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.lanes.extend(&part.lanes);
            part.instances
                .iter()
                .for_each(|(key, wanted)| all.instances.entry(*key).or_default().extend(wanted));
        }
        all
    }

    pub fn declarations(&self) -> String {
        use Scalar::*;
        let mut code = String::new();
        for &lanes in &self.lanes {
            for scalar in [I8, I16, I32, I64, U8, U16, U32, U64, F32, F64] {
                let (element, name, bytes) = (
                    scalar_type(scalar),
                    vector_type(scalar, lanes),
                    scalar.bytes() * lanes,
                );
                let _ = writeln!(
                    code,
                    "typedef {element} {name} __attribute__((vector_size({bytes})));"
                );
                let _ = writeln!(
                    code,
                    "typedef {name} {name}_anywhere __attribute__((aligned(1)));"
                );
            }
        }
        for ((lanes, bits), wanted) in &self.instances {
            let _ = writeln!(
                code,
                "#define SAC_LANES {lanes}\n#define SAC_REAL_BITS {bits}"
            );
            wanted
                .iter()
                .for_each(|name| code += &format!("#define SAC_WANT_{}\n", name.to_uppercase()));
            code += "#include \"saccade_vector.h\"\n";
        }
        code
    }
}
