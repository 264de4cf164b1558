//! Converts a file's elements to the type that the program asked for, where that changes no value.

use std::fmt;
use std::io::Result;

use saccade_runtime::library::abi::reserved;
use saccade_runtime::refuse;
use saccade_runtime::value::*;

/// The kind that stands for `complex`, which the runtime does not tag.
pub const COMPLEX: i32 = -1;
/// A pair of floats, which only files hold.
pub const COMPLEX_FLOAT: i32 = -2;

#[derive(Clone, Copy)]
enum Number {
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
numbers_from!(Whole: i8, i16, i32, i64, u8, u16, u32, u64);
numbers_from!(Real: f32, f64);

impl<T: Into<f64>> From<[T; 2]> for Number {
    fn from([re, im]: [T; 2]) -> Self {
        Number::Complex(re.into(), im.into())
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
            _ => (self.real().filter(|value| value.fract() == 0.0)? as i128)
                .try_into()
                .ok(),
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
        self.real()
            .filter(|&value| f64::from(value as f32) == value || value.is_nan())
            .map(|value| value as f32)
    }

    fn complex(self) -> Option<[f64; 2]> {
        if let Number::Complex(re, im) = self {
            Some([re, im])
        } else {
            Some([self.real()?, 0.0])
        }
    }

    /// Adds the bytes of this number as an element of that kind.
    #[inline]
    fn append_as(self, kind: i32, bytes: &mut Vec<u8>) -> Result<()> {
        fn append<T: bytemuck::NoUninit>(value: Option<T>, bytes: &mut Vec<u8>) -> bool {
            value
                .inspect(|value| bytes.extend_from_slice(bytemuck::bytes_of(value)))
                .is_some()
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
            let name = if kind == COMPLEX {
                "complex"
            } else {
                saccade_runtime::library::type_name(kind)
            };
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
        SAC_I64 | SAC_U64 | SAC_F64 | COMPLEX_FLOAT => 8,
        SAC_I32 | SAC_U32 | SAC_F32 => 4,
        SAC_I16 | SAC_U16 => 2,
        _ => 1,
    }
}

pub fn swap_bytes(kind: i32, bytes: &mut [u8]) {
    let parts = if matches!(kind, COMPLEX | COMPLEX_FLOAT) {
        2
    } else {
        1
    };
    bytes
        .chunks_exact_mut(size(kind) / parts)
        .for_each(<[u8]>::reverse);
}

/// The elements of the kind `stored` as elements of the kind `wanted`.
pub fn convert(stored: i32, bytes: &[u8], wanted: i32) -> Result<Vec<u8>> {
    fn numbers<T: bytemuck::AnyBitPattern + Into<Number>>(bytes: &[u8]) -> Number {
        bytemuck::pod_read_unaligned::<T>(bytes).into()
    }
    let number: fn(&[u8]) -> Number = match stored {
        SAC_BOOL => |bytes| Number::Whole((bytes[0] != 0).into()),
        SAC_I8 => numbers::<i8>,
        SAC_I16 => numbers::<i16>,
        SAC_I32 => numbers::<i32>,
        SAC_I64 => numbers::<i64>,
        SAC_U8 => numbers::<u8>,
        SAC_U16 => numbers::<u16>,
        SAC_U32 => numbers::<u32>,
        SAC_U64 => numbers::<u64>,
        SAC_F32 => numbers::<f32>,
        SAC_F64 => numbers::<f64>,
        COMPLEX_FLOAT => numbers::<[f32; 2]>,
        _ => numbers::<[f64; 2]>,
    };
    let mut converted = reserved(bytes.len() / size(stored) * size(wanted))?;
    for element in bytes.chunks_exact(size(stored)) {
        number(element).append_as(wanted, &mut converted)?;
    }
    Ok(converted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_byte_but_zero_is_true() {
        assert_eq!(
            convert(SAC_BOOL, &[0, 1, 255], SAC_BOOL).unwrap(),
            [0, 1, 1]
        );
        assert_eq!(
            convert(SAC_BOOL, &[255], SAC_F64).unwrap(),
            1f64.to_ne_bytes()
        );
    }
}
