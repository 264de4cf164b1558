//! Converts a file's elements to the type that the program asked for, where that changes no value.

use std::fmt;
use std::io::Result;

use npyz::num_complex::Complex;
use saccade_runtime::refuse;
use saccade_runtime::value::*;

/// The kind that stands for `complex`, which the runtime does not tag.
pub const COMPLEX: i32 = -1;

#[derive(Clone, Copy)]
pub enum Number {
    Whole(i128),
    Real(f64),
    Complex(f64, f64),
}

macro_rules! numbers_from {
    ($variant:ident: $($source:ty),*) => {$(
        impl From<$source> for Number {
            fn from(value: $source) -> Self {
                Number::$variant(value.into())
            }
        }
    )*};
}
numbers_from!(Whole: bool, i8, i16, i32, i64, u8, u16, u32, u64);
numbers_from!(Real: f32, f64);

impl<T: Into<f64>> From<Complex<T>> for Number {
    fn from(value: Complex<T>) -> Self {
        Number::Complex(value.re.into(), value.im.into())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Number::Whole(value) => write!(out, "{value}"),
            Number::Real(value) => write!(out, "{value:?}"),
            Number::Complex(re, im) => write!(out, "{re:?}{im:+?}i"),
        }
    }
}

impl Number {
    fn whole<T: TryFrom<i128>>(self) -> Option<T> {
        match self {
            Number::Whole(value) => value.try_into().ok(),
            _ => (self.real().filter(|value| value.fract() == 0.0)? as i128).try_into().ok(),
        }
    }

    fn real(self) -> Option<f64> {
        match self {
            Number::Whole(value) => Some(value as f64).filter(|&real| real as i128 == value),
            Number::Real(value) => Some(value),
            Number::Complex(re, im) => (im == 0.0).then_some(re),
        }
    }

    fn float(self) -> Option<f32> {
        self.real().filter(|&value| f64::from(value as f32) == value || value.is_nan()).map(|value| value as f32)
    }

    fn complex(self) -> Option<[f64; 2]> {
        if let Number::Complex(re, im) = self { Some([re, im]) } else { Some([self.real()?, 0.0]) }
    }

    /// Adds the bytes of this number as an element of that kind.
    pub fn append_as(self, kind: i32, bytes: &mut Vec<u8>) -> Result<()> {
        fn append<T: bytemuck::NoUninit>(value: Option<T>, bytes: &mut Vec<u8>) -> bool {
            value.inspect(|value| bytes.extend_from_slice(bytemuck::bytes_of(value))).is_some()
        }
        let fits = match kind {
            SAC_BOOL => append(self.whole::<u8>().filter(|&value| value <= 1), bytes),
            SAC_CHAR | SAC_U8 => append(self.whole::<u8>(), bytes),
            SAC_U16 => append(self.whole::<u16>(), bytes),
            SAC_U32 => append(self.whole::<u32>(), bytes),
            SAC_U64 => append(self.whole::<u64>(), bytes),
            SAC_I8 => append(self.whole::<i8>(), bytes),
            SAC_I16 => append(self.whole::<i16>(), bytes),
            SAC_I32 => append(self.whole::<i32>(), bytes),
            SAC_I64 => append(self.whole::<i64>(), bytes),
            SAC_F32 => append(self.float(), bytes),
            SAC_F64 => append(self.real(), bytes),
            _ => append(self.complex(), bytes),
        };
        if !fits {
            let name = if kind == COMPLEX { "complex" } else { saccade_runtime::library::type_name(kind) };
            refuse!(
                "it holds {self}, which the type {name} cannot hold exactly: read it as its own type, then convert"
            );
        }
        Ok(())
    }
}

pub fn size(kind: i32) -> usize {
    match kind {
        COMPLEX => 16,
        SAC_I64 | SAC_U64 | SAC_F64 => 8,
        SAC_I32 | SAC_U32 | SAC_F32 => 4,
        SAC_I16 | SAC_U16 => 2,
        _ => 1,
    }
}
