//! Working memory from the runtime's heap, which keeps large blocks for reuse where `malloc` would map them anew.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

#[repr(C)]
struct Array {
    owner: *mut c_void,
    data: *mut c_void,
}

unsafe extern "C" {
    fn sac_scratch(count: i64, element_size: i64, site: *const c_char) -> Array;
    fn sac_free(owner: *mut c_void);
}

/// Calls `work` with room for `count` elements. Stops the program if there is none.
pub fn with_room<T, R>(count: usize, work: impl FnOnce(&mut [MaybeUninit<T>]) -> R) -> R {
    // SAFETY: the block is aligned for any number, and is freed after its last use.
    unsafe {
        let array = sac_scratch(count.max(1) as i64, size_of::<T>() as i64, std::ptr::null());
        let result = work(std::slice::from_raw_parts_mut(array.data.cast(), count));
        sac_free(array.owner);
        result
    }
}

/// Fills the room with `element` of each place.
pub fn filled<T>(room: &mut [MaybeUninit<T>], element: impl Fn(usize) -> T) -> &mut [T] {
    for (at, place) in room.iter_mut().enumerate() {
        place.write(element(at));
    }
    // SAFETY: every place has been written.
    unsafe { room.assume_init_mut() }
}
