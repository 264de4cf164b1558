//! An array from a file, held until compiled code has asked for its shape and made room for it.

use std::io::Result;

use saccade_runtime::library::abi::owned_array;
use saccade_runtime::refuse;

#[cfg_attr(test, derive(Clone, Debug, PartialEq))]
pub struct Loaded {
    shape: Vec<i32>,
    /// The elements in row-major order, in the type that was asked for.
    bytes: Vec<u8>,
}

impl Loaded {
    pub fn new(shape: &[usize], bytes: Vec<u8>) -> Result<Self> {
        let Ok(extents) = shape.iter().map(|&extent| i32::try_from(extent)).collect() else {
            refuse!("the shape {shape:?} has an extent that does not fit an int")
        };
        Ok(Self { shape: extents, bytes })
    }
}

#[unsafe(no_mangle)]
extern "C" fn sac_science_loaded_rank(loaded: &Loaded) -> i32 {
    loaded.shape.len() as i32
}

#[unsafe(no_mangle)]
extern "C" fn sac_science_loaded_shape(loaded: &Loaded, _rank: i32) -> *mut i32 {
    owned_array(&loaded.shape)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_loaded_fill(array: *mut u8, loaded: &Loaded) {
    // SAFETY: the array has the loaded shape and element type.
    unsafe { array.copy_from_nonoverlapping(loaded.bytes.as_ptr(), loaded.bytes.len()) };
}

#[unsafe(no_mangle)]
extern "C" fn sac_science_loaded_free(_: Box<Loaded>) {}
