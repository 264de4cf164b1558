//! An array from a file, held until compiled code has asked for its shape and made room for it.

use std::ffi::CString;
use std::io::Result;

use saccade_runtime::library::abi::{elements_mut, owned_array};
use saccade_runtime::library::checked;
use saccade_runtime::refuse;

type Fill = dyn Fn(&mut [u8]) -> Result<()>;

pub struct Loaded {
    shape: Vec<i32>,
    size: usize,
    /// Writes `size` bytes: the elements in row-major order, in the type that was asked for.
    fill: Box<Fill>,
    /// The file's name and the kind that was asked for, if any part of the elements can be read from it.
    pub source: Option<(CString, i32)>,
}

impl Loaded {
    pub fn new(
        shape: &[usize],
        size: usize,
        fill: impl Fn(&mut [u8]) -> Result<()> + 'static,
    ) -> Result<Self> {
        let Ok(extents) = shape.iter().map(|&extent| i32::try_from(extent)).collect() else {
            refuse!("the shape {shape:?} has an extent that does not fit an int")
        };
        Ok(Self {
            shape: extents,
            size,
            fill: Box::new(fill),
            source: None,
        })
    }

    pub fn of<T: bytemuck::NoUninit>(shape: &[usize], elements: Vec<T>) -> Result<Self> {
        Self::new(shape, size_of_val(&elements[..]), move |array| {
            array.copy_from_slice(bytemuck::cast_slice(&elements));
            Ok(())
        })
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
    checked(|| (loaded.fill)(unsafe { elements_mut(array, loaded.size) }));
}

#[unsafe(no_mangle)]
extern "C" fn sac_science_loaded_free(_: Box<Loaded>) {}
