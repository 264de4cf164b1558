//! The functions of C's maths library that the compiler knows.

macro_rules! define_functions {
    ($($variant:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Math {
            $($variant,)*
        }

        impl Math {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// C's name for the function on `double`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

define_functions! {
    Sin "sin",
    Cos "cos",
    Tan "tan",
    Asin "asin",
    Acos "acos",
    Atan "atan",
    Sinh "sinh",
    Cosh "cosh",
    Tanh "tanh",
    Asinh "asinh",
    Acosh "acosh",
    Atanh "atanh",
    Exp "exp",
    Expm1 "expm1",
    Exp2 "exp2",
    Log "log",
    Log2 "log2",
    Log10 "log10",
    Log1p "log1p",
    Sqrt "sqrt",
    Cbrt "cbrt",
    Floor "floor",
    Ceil "ceil",
    Rint "rint",
    Round "round",
    Trunc "trunc",
    Fabs "fabs",
    Erf "erf",
    Erfc "erfc",
    Tgamma "tgamma",
    Lgamma "lgamma",
    Pow "pow",
    Atan2 "atan2",
    Fmod "fmod",
    Hypot "hypot",
    Copysign "copysign",
    Exp10 "exp10",
    Remainder "remainder",
    Logb "logb",
    Scalb "scalb",
    Fma "fma",
}

impl Math {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|own| own.name() == name)
    }

    pub fn operand_count(self) -> usize {
        use Math::*;
        match self {
            Fma => 3,
            Pow | Atan2 | Fmod | Remainder | Hypot | Copysign | Scalb => 2,
            _ => 1,
        }
    }
}
