//! Scalars tagged with their type, for error messages and variadic library functions.

use std::ffi::{CStr, c_void};
use std::fmt;

pub const SAC_BOOL: i32 = 0;
pub const SAC_CHAR: i32 = 1;
pub const SAC_I8: i32 = 2;
pub const SAC_I16: i32 = 3;
pub const SAC_I32: i32 = 4;
pub const SAC_I64: i32 = 5;
pub const SAC_U8: i32 = 6;
pub const SAC_U16: i32 = 7;
pub const SAC_U32: i32 = 8;
pub const SAC_U64: i32 = 9;
pub const SAC_F32: i32 = 10;
pub const SAC_F64: i32 = 11;
pub const SAC_STRING: i32 = 12;
pub const SAC_INTS: i32 = 13;
pub const SAC_POINTER: i32 = 14;

/// The header's `sac_value`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SacValue {
    pub kind: i32,
    /// How many `int32_t` a value of kind `SAC_INTS` points to.
    pub length: i32,
    pub payload: Payload,
}

/// Both reals are in `d`; strings, vectors and pointers in `p`; all else in `i`.
#[repr(C)]
#[derive(Clone, Copy)]
pub union Payload {
    pub i: i64,
    pub d: f64,
    pub p: *const c_void,
}

impl SacValue {
    /// Writes the value as error messages show it.
    ///
    /// # Safety
    /// The payload must be what `kind` says.
    pub unsafe fn write_to(&self, out: &mut impl fmt::Write) -> fmt::Result {
        // SAFETY: each arm reads the field that belongs to its kind.
        unsafe {
            let Payload { i } = self.payload;
            match self.kind {
                SAC_BOOL => write!(out, "{}", i != 0),
                SAC_CHAR => write!(out, "'{}'", (i as u8).escape_ascii()),
                SAC_U64 => write!(out, "{}", i as u64),
                SAC_F32 => write!(out, "{:?}", self.payload.d as f32),
                SAC_F64 => write!(out, "{:?}", self.payload.d),
                SAC_STRING => {
                    out.write_str(&CStr::from_ptr(self.payload.p.cast()).to_string_lossy())
                }
                SAC_POINTER => write!(out, "{:p}", self.payload.p),
                SAC_INTS => {
                    out.write_char('[')?;
                    for index in 0..self.length as usize {
                        let comma = if index == 0 { "" } else { "," };
                        write!(out, "{comma}{}", *self.payload.p.cast::<i32>().add(index))?;
                    }
                    out.write_char(']')
                }
                _ => write!(out, "{i}"),
            }
        }
    }
}
