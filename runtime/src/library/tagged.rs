//! The `...` arguments of an external, decoded.

use std::ffi::{CStr, c_void};

use super::abi::elements;
use crate::value::*;

#[derive(Clone, Copy)]
pub enum Scalar<'a> {
    /// Any integer, `bool` or `char`.
    Whole {
        kind: i32,
        value: i128,
    },
    Real {
        kind: i32,
        value: f64,
    },
    Text(&'a [u8]),
    /// An array or an opaque value.
    Other,
}

impl Scalar<'_> {
    pub fn type_name(self) -> &'static str {
        match self {
            Scalar::Whole { kind, .. } | Scalar::Real { kind, .. } => type_name(kind),
            Scalar::Text(_) => type_name(SAC_STRING),
            Scalar::Other => type_name(SAC_POINTER),
        }
    }

    /// Whole numbers converted to `double`.
    pub fn as_real(self) -> Self {
        match self {
            Scalar::Whole { value, .. } => (value as f64).into(),
            other => other,
        }
    }
}

impl From<i32> for Scalar<'_> {
    fn from(value: i32) -> Self {
        Scalar::Whole {
            kind: SAC_I32,
            value: value.into(),
        }
    }
}

impl From<f64> for Scalar<'_> {
    fn from(value: f64) -> Self {
        Scalar::Real {
            kind: SAC_F64,
            value,
        }
    }
}

pub fn type_name(kind: i32) -> &'static str {
    match kind {
        SAC_BOOL => "bool",
        SAC_CHAR => "char",
        SAC_I8 => "byte",
        SAC_I16 => "short",
        SAC_I32 => "int",
        SAC_I64 => "long",
        SAC_U8 => "ubyte",
        SAC_U16 => "ushort",
        SAC_U32 => "uint",
        SAC_U64 => "ulong",
        SAC_F32 => "float",
        SAC_F64 => "double",
        SAC_STRING => "string",
        _ => "array or opaque value",
    }
}

pub fn is_real(kind: i32) -> bool {
    matches!(kind, SAC_F32 | SAC_F64)
}

pub fn is_signed(kind: i32) -> bool {
    (SAC_I8..=SAC_I64).contains(&kind)
}

/// The width of an integer, `bool` or `char`.
pub fn bits(kind: i32) -> u32 {
    match kind {
        SAC_I64 | SAC_U64 => 64,
        SAC_I32 | SAC_U32 => 32,
        SAC_I16 | SAC_U16 => 16,
        _ => 8,
    }
}

/// The low `bits` of `value`, as C's casts read them.
pub fn wrap(value: i128, bits: u32, signed: bool) -> i128 {
    let unused = 128 - bits;
    if signed {
        value << unused >> unused
    } else {
        ((value as u128) << unused >> unused) as i128
    }
}

fn whole(kind: i32, value: i128) -> Scalar<'static> {
    Scalar::Whole {
        kind,
        value: wrap(value, bits(kind), is_signed(kind)),
    }
}

/// # Safety
/// `values` must point to `count` values whose payloads are what their kinds say.
pub unsafe fn scalars<'a>(values: *const SacValue, count: i64) -> impl Iterator<Item = Scalar<'a>> {
    // SAFETY: the caller's promise; each arm reads the field that belongs to its kind.
    unsafe {
        elements(values, count as usize)
            .iter()
            .map(|&SacValue { kind, payload, .. }| match kind {
                SAC_BOOL..=SAC_U64 => whole(kind, payload.i.into()),
                SAC_F32 | SAC_F64 => Scalar::Real {
                    kind,
                    value: payload.d,
                },
                SAC_STRING => Scalar::Text(CStr::from_ptr(payload.p.cast()).to_bytes()),
                _ => Scalar::Other,
            })
    }
}

/// An array of any base type and rank.
pub struct Array<'a> {
    pub shape: Vec<usize>,
    pub kind: i32,
    storage: Storage<'a>,
}

enum Storage<'a> {
    /// Compiled code passes what it knows to be a scalar by value.
    Value(Scalar<'a>),
    Memory(*const c_void),
}

impl<'a> Array<'a> {
    /// # Safety
    /// `values` must be `shape(a)`, `zero(a)` and `a`.
    pub unsafe fn from_tagged(values: *const SacValue, count: i64) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let [shape, zero, array] = elements(values, count as usize) else {
                unreachable!("the library passes a shape, a zero and an array")
            };
            let storage = match scalars(array, 1).next() {
                Some(Scalar::Other) | None => Storage::Memory(array.payload.p),
                Some(value) => Storage::Value(value),
            };
            let shape = elements(shape.payload.p.cast::<i32>(), shape.length as usize);
            Array {
                shape: shape.iter().map(|&extent| extent as usize).collect(),
                kind: zero.kind,
                storage,
            }
        }
    }

    #[cfg(test)]
    pub fn of<T>(shape: &[usize], kind: i32, data: &'a [T]) -> Self {
        assert_eq!(data.len(), shape.iter().product());
        Array {
            shape: shape.to_vec(),
            kind,
            storage: Storage::Memory(data.as_ptr().cast()),
        }
    }

    pub fn count(&self) -> usize {
        if self.shape.contains(&0) {
            0
        } else {
            self.shape.iter().product()
        }
    }

    /// The element at a row-major offset.
    pub fn get(&self, offset: usize) -> Scalar<'a> {
        assert!(offset < self.count());
        let kind = self.kind;
        let data = match self.storage {
            Storage::Value(value) => return value,
            Storage::Memory(data) => data,
        };
        // SAFETY: the offset is inside the array, and each arm reads the type that the kind names.
        unsafe {
            match (kind, bits(kind)) {
                (SAC_F32, _) => Scalar::Real {
                    kind,
                    value: (*data.cast::<f32>().add(offset)).into(),
                },
                (SAC_F64, _) => Scalar::Real {
                    kind,
                    value: *data.cast::<f64>().add(offset),
                },
                (_, 64) => whole(kind, (*data.cast::<u64>().add(offset)).into()),
                (_, 32) => whole(kind, (*data.cast::<u32>().add(offset)).into()),
                (_, 16) => whole(kind, (*data.cast::<u16>().add(offset)).into()),
                _ => whole(kind, (*data.cast::<u8>().add(offset)).into()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ints(values: &[i32]) -> SacValue {
        SacValue {
            kind: SAC_INTS,
            length: values.len() as i32,
            payload: Payload {
                p: values.as_ptr().cast(),
            },
        }
    }

    fn short(i: i64) -> SacValue {
        SacValue {
            kind: SAC_I16,
            length: 0,
            payload: Payload { i },
        }
    }

    #[test]
    fn an_array_arrives_by_pointer_and_a_scalar_by_value() {
        let (shape, data) = ([1, 2], [7i16, -8]);
        let pointer = SacValue {
            kind: SAC_POINTER,
            length: 0,
            payload: Payload {
                p: data.as_ptr().cast(),
            },
        };
        // SAFETY: each list is a shape, a zero and a value of that shape.
        let (array, scalar) = unsafe {
            (
                Array::from_tagged([ints(&shape), short(0), pointer].as_ptr(), 3),
                Array::from_tagged([ints(&[]), short(0), short(-9)].as_ptr(), 3),
            )
        };
        assert_eq!(array.shape, [1, 2]);
        assert!(matches!(
            array.get(1),
            Scalar::Whole {
                kind: SAC_I16,
                value: -8
            }
        ));
        assert!(matches!(
            scalar.get(0),
            Scalar::Whole {
                kind: SAC_I16,
                value: -9
            }
        ));
    }
}
