//! Strings, arrays and results as compiled code passes them.

use std::ffi::{CStr, OsStr, c_char};
use std::io::Result;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::non_negative;
use crate::error::fail;
use crate::heap::HUGE_PAGE;

/// Where one of several results goes.
pub type Out<'a, T> = &'a mut MaybeUninit<T>;

/// A borrowed `string`. It always points to bytes that end in a NUL.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text<'a>(*const c_char, PhantomData<&'a CStr>);

impl<'a> Text<'a> {
    pub fn as_ptr(self) -> *const c_char {
        self.0
    }

    pub fn bytes(self) -> &'a [u8] {
        // SAFETY: the type's invariant.
        unsafe { CStr::from_ptr(self.0) }.to_bytes()
    }

    /// At most `limit` bytes, found without reading the rest.
    pub fn prefix(self, limit: usize) -> &'a [u8] {
        // SAFETY: strnlen stops at the NUL.
        unsafe { std::slice::from_raw_parts(self.0.cast(), libc::strnlen(self.0, limit)) }
    }

    /// What follows `end`, which a C parser has set to a place in this text.
    pub fn rest(self, end: *const c_char) -> &'a [u8] {
        &self.bytes()[end.addr() - self.0.addr()..]
    }

    pub fn path(self) -> &'a Path {
        Path::new(OsStr::from_bytes(self.bytes()))
    }
}

impl<'a> From<&'a CStr> for Text<'a> {
    fn from(text: &'a CStr) -> Self {
        Text(text.as_ptr(), PhantomData)
    }
}

/// A `string` result, from `malloc`.
#[repr(transparent)]
pub struct OwnedText(*mut u8);

impl OwnedText {
    pub fn new(bytes: impl AsRef<[u8]>) -> Self {
        Self::joined(&[bytes.as_ref()])
    }

    pub fn joined(parts: &[&[u8]]) -> Self {
        let start = allocate::<u8>(parts.iter().map(|part| part.len()).sum::<usize>() + 1);
        let mut end = start;
        // SAFETY: the fresh block has room for all parts and the NUL.
        unsafe {
            for part in parts {
                end.copy_from_nonoverlapping(part.as_ptr(), part.len());
                end = end.add(part.len());
            }
            end.write(0);
        }
        OwnedText(start)
    }

    #[cfg(test)]
    pub fn text(&self) -> String {
        String::from_utf8_lossy(Text(self.0.cast(), PhantomData).bytes()).into_owned()
    }
}

impl Drop for OwnedText {
    fn drop(&mut self) {
        // SAFETY: the block came from malloc, and was not handed to compiled code, or it would not be dropped.
        unsafe { libc::free(self.0.cast()) }
    }
}

/// An array result: a copy of `elements` from `malloc`.
pub fn owned_array<T: Copy>(elements: &[T]) -> *mut T {
    let array = allocate::<T>(elements.len());
    // SAFETY: the fresh block has room for the elements.
    unsafe { array.copy_from_nonoverlapping(elements.as_ptr(), elements.len()) };
    array
}

fn allocate<T>(count: usize) -> *mut T {
    let bytes = count * size_of::<T>();
    // SAFETY: malloc takes any size.
    let block = unsafe { libc::malloc(bytes.max(1)) };
    if block.is_null() {
        fail(format_args!("out of memory: cannot allocate {bytes} bytes"));
    }
    block.cast()
}

/// The elements of an array argument, whose pointer may be null if it has none.
///
/// # Safety
/// `count` elements must be readable for `'a`.
pub unsafe fn elements<'a, T>(data: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if count == 0 {
        &[]
    } else {
        unsafe { std::slice::from_raw_parts(data, count) }
    }
}

/// The same for an array that shares its place with a result.
///
/// # Safety
/// `count` elements must be writable for `'a`, and by nothing else.
pub unsafe fn elements_mut<'a, T>(data: *mut T, count: usize) -> &'a mut [T] {
    // SAFETY: the caller's promise.
    if count == 0 {
        &mut []
    } else {
        unsafe { std::slice::from_raw_parts_mut(data, count) }
    }
}

/// The extents in a shape vector.
pub fn extents(shape: &[i32]) -> Result<Vec<usize>> {
    shape
        .iter()
        .map(|&extent| non_negative(extent, "an extent"))
        .collect()
}

/// How many elements an array of this shape has.
pub fn element_count(shape: &[usize]) -> Result<usize> {
    if shape.contains(&0) {
        return Ok(0);
    }
    match shape
        .iter()
        .try_fold(1usize, |count, &extent| count.checked_mul(extent))
    {
        Some(count) => Ok(count),
        None => refuse!("an array of shape {shape:?} is too large"),
    }
}

/// An empty vector that can take `count` elements, where the user chose the count.
pub fn reserved<T>(count: usize) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    if vector.try_reserve_exact(count).is_err() {
        refuse!("out of memory: cannot allocate {count} elements");
    }
    ask_for_huge_pages(vector.spare_capacity_mut());
    Ok(vector)
}

/// Faulting in small pages takes several times as long as filling them.
fn ask_for_huge_pages<T>(room: &mut [T]) {
    let Range { start, end } = room.as_mut_ptr_range();
    let first = start.map_addr(|address| address.next_multiple_of(HUGE_PAGE));
    let length = end.addr().saturating_sub(first.addr()) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies in the room, and advice changes no contents.
        unsafe { libc::madvise(first.cast(), length, libc::MADV_HUGEPAGE) };
    }
}
