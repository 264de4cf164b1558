//! Counted references to the runtime's buffers.

use std::ffi::c_char;
use std::ptr;

unsafe extern "C" {
    fn sac_allocate(count: i64, element_size: i64, site: *const c_char) -> Array;
    fn sac_free(owner: *mut i64);
    fn sac_copy_array(to: *mut u8, from: *const u8, bytes: i64);
}

/// The header's `sac_array`. A buffer starts with its count.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Array {
    owner: *mut i64,
    data: *mut u8,
}

impl Array {
    /// Whether it is only passed along, or empty. Its extents may then mean nothing.
    pub fn is_undefined(self) -> bool {
        self.data.is_null()
    }
}

/// An array that holds a reference to its buffer.
#[repr(transparent)]
pub struct Buffer(Array);

/// # Safety
/// The places must not overlap, and have room for the bytes.
pub unsafe fn copy(to: *mut u8, from: *const u8, bytes: i64) {
    if bytes > 0 {
        // SAFETY: the caller's promise.
        unsafe { sac_copy_array(to, from, bytes) }
    }
}

impl Buffer {
    pub fn new(bytes: i64) -> Self {
        // SAFETY: without a site, an error names the user's current call.
        Self(unsafe { sac_allocate(bytes, 1, ptr::null()) })
    }

    /// An array without an owner may lie on the stack, so it is copied.
    ///
    /// # Safety
    /// The array must be alive, and have that many bytes.
    pub unsafe fn keep(array: Array, bytes: i64) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(count) = array.owner.as_mut() {
                *count += 1;
                return Self(array);
            }
            let buffer = Self::new(bytes);
            copy(buffer.data(), array.data, bytes);
            buffer
        }
    }

    pub fn data(&self) -> *mut u8 {
        self.0.data
    }

    pub fn is_unique(&self) -> bool {
        // SAFETY: the reference keeps the buffer alive.
        unsafe { *self.0.owner == 1 }
    }

    /// Another reference, which starts further in.
    pub fn from(&self, offset: i64) -> Self {
        // SAFETY: the reference keeps the buffer alive.
        unsafe { *self.0.owner += 1 };
        Self(Array {
            data: self.0.data.wrapping_offset(offset as isize),
            ..self.0
        })
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        self.from(0)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: this gives up one reference, and the last frees the buffer.
        unsafe {
            *self.0.owner -= 1;
            if *self.0.owner == 0 {
                sac_free(self.0.owner);
            }
        }
    }
}
