//! Array handles for C functions declared with `#pragma sacarg`; see `include/sacinterface.h`.

use std::ffi::c_void;
use std::{ptr, slice};

use crate::error::fail;

/// The name and size of each element type, indexed by its kind.
const ELEMENT_TYPES: [(&str, usize); 12] = [
    ("bool", 1),
    ("char", 1),
    ("byte", 1),
    ("short", 2),
    ("int", 4),
    ("long", 8),
    ("ubyte", 1),
    ("ushort", 2),
    ("uint", 4),
    ("ulong", 8),
    ("float", 4),
    ("double", 8),
];

struct Handle {
    kind: i32,
    shape: Vec<i32>,
    data: *mut c_void,
    bytes: usize,
    owns_data: bool,
}

fn element_type(kind: i32) -> (&'static str, usize) {
    *ELEMENT_TYPES
        .get(kind as usize)
        .unwrap_or_else(|| fail(format_args!("{kind} is not the element type of a SACarg")))
}

unsafe fn create(
    kind: i32,
    rank: i32,
    shape: *const i32,
    data: *mut c_void,
    owns_data: bool,
) -> Box<Handle> {
    let shape = match rank {
        ..0 => fail(format_args!("a SACarg cannot have rank {rank}")),
        0 => &[],
        // SAFETY: the caller passes one extent for each axis.
        1.. => unsafe { slice::from_raw_parts(shape, rank as usize) },
    };
    let times = |bytes: usize, &extent: &i32| bytes.checked_mul(extent.try_into().ok()?);
    let Some(bytes) = shape.iter().try_fold(element_type(kind).1, times) else {
        fail(format_args!("a SACarg cannot have shape {shape:?}"))
    };
    if data.is_null() && bytes > 0 {
        fail(format_args!(
            "a SACarg of shape {shape:?} needs data, but got a null pointer"
        ));
    }
    Box::new(Handle {
        kind,
        shape: shape.to_vec(),
        data,
        bytes,
        owns_data,
    })
}

fn present(handle: Option<&Handle>) -> &Handle {
    handle.unwrap_or_else(|| fail(format_args!("expected a SACarg, but got a null pointer")))
}

unsafe fn copy_to_malloc(source: *const c_void, bytes: usize) -> *mut c_void {
    // SAFETY: the caller vouches for the source, and the copy has the same length.
    unsafe {
        let copy = libc::malloc(bytes.max(1));
        if copy.is_null() {
            fail(format_args!(
                "out of memory: cannot copy a SACarg of {bytes} bytes"
            ));
        }
        ptr::copy_nonoverlapping(source.cast::<u8>(), copy.cast(), bytes);
        copy
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_arg_new(
    kind: i32,
    rank: i32,
    shape: *const i32,
    data: *const c_void,
) -> Box<Handle> {
    // SAFETY: the caller passes one extent for each axis.
    unsafe { create(kind, rank, shape, data.cast_mut(), false) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_arg_adopt(
    kind: i32,
    data: *mut c_void,
    rank: i32,
    shape: *const i32,
) -> Box<Handle> {
    // SAFETY: the caller passes one extent for each axis.
    unsafe { create(kind, rank, shape, data, true) }
}

#[unsafe(no_mangle)]
extern "C" fn sac_arg_kind(handle: Option<&Handle>) -> i32 {
    present(handle).kind
}

#[unsafe(no_mangle)]
extern "C" fn sac_arg_rank(handle: Option<&Handle>) -> i32 {
    present(handle).shape.len() as i32
}

#[unsafe(no_mangle)]
extern "C" fn sac_arg_shape(handle: Option<&Handle>) -> *mut i32 {
    let shape = present(handle).shape.as_slice();
    // SAFETY: the length is the slice's.
    unsafe { copy_to_malloc(shape.as_ptr().cast(), size_of_val(shape)).cast() }
}

#[unsafe(no_mangle)]
extern "C" fn sac_arg_data(handle: Option<&Handle>) -> *mut c_void {
    let handle = present(handle);
    // SAFETY: whoever made the handle promised data of its shape.
    unsafe { copy_to_malloc(handle.data, handle.bytes) }
}

#[unsafe(no_mangle)]
extern "C" fn sac_arg_free(handle: Option<Box<Handle>>) {
    if let Some(handle) = handle.filter(|handle| handle.owns_data) {
        // SAFETY: adopted data come from malloc.
        unsafe { libc::free(handle.data) };
    }
}

#[unsafe(export_name = "SACARGgetDim")]
extern "C" fn get_dim(handle: Option<&Handle>) -> i32 {
    sac_arg_rank(handle)
}

#[unsafe(export_name = "SACARGgetShape")]
extern "C" fn get_shape(handle: Option<&Handle>, axis: i32) -> i32 {
    let shape = &present(handle).shape;
    *shape.get(axis as usize).unwrap_or_else(|| {
        fail(format_args!(
            "a SACarg of shape {shape:?} has no axis {axis}"
        ))
    })
}

#[unsafe(export_name = "SACARGgetSharedData")]
extern "C" fn get_shared_data(kind: i32, handle: Option<&Handle>) -> *const c_void {
    let handle = present(handle);
    if handle.kind != kind {
        fail(format_args!(
            "a SACarg of {} was read as {}",
            element_type(handle.kind).0,
            element_type(kind).0
        ));
    }
    handle.data
}
