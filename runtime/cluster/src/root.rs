//! What one process has, and all need: the results of an effect, or what a relay's runner has computed.

use std::ffi::{CStr, c_char};
use std::ptr;

use crate::Out;
use crate::buffer::{Array, Buffer};
use crate::link;

/// Comes before each effect, none of which may follow an error. Gives whether this process is to have it.
#[unsafe(no_mangle)]
extern "C" fn sac_mpi_before_effect() -> bool {
    link::settle();
    if link::rank() != link::ROOT {
        link::stop_if_alarmed();
    }
    link::rank() == link::ROOT
}

/// Comes before values are shared.
#[unsafe(no_mangle)]
extern "C" fn sac_mpi_agree() {
    link::agree();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_mpi_share_scalar(from: i64, scalar: *mut u8, bytes: i64) {
    // SAFETY: compiled code passes a variable with its size.
    unsafe { link::broadcast(from as usize, scalar, bytes) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_mpi_share_array(from: i64, array: Array, bytes: i64, shared: Out<Buffer>) {
    let is_source = link::rank() == from as usize;
    // SAFETY: the source passes an array with its size.
    let buffer = if is_source {
        unsafe { Buffer::keep(array, bytes) }
    } else {
        Buffer::new(bytes)
    };
    // The allocation may have failed.
    link::agree();
    // SAFETY: each buffer has that size.
    unsafe { link::broadcast(from as usize, buffer.data(), bytes) };
    shared.write(buffer);
}

/// The root's string, or `None` if that is null. It must follow an agreement.
///
/// # Safety
/// On the root, `text` must be null or a string.
pub unsafe fn shared_text(text: *const c_char) -> Option<Vec<u8>> {
    let mut own: &[u8] = &[];
    if link::rank() == link::ROOT && !text.is_null() {
        // SAFETY: the caller's promise.
        own = unsafe { CStr::from_ptr(text) }.to_bytes_with_nul();
    }
    Some(link::shared_bytes(link::ROOT, own)).filter(|bytes| !bytes.is_empty())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_mpi_share_string(text: *const c_char, shared: Out<*mut c_char>) {
    // SAFETY: the root passes a string, and the shared bytes end in a NUL.
    shared.write(unsafe {
        shared_text(text).map_or(ptr::null_mut(), |bytes| libc::strdup(bytes.as_ptr().cast()))
    });
}
