//! Large stacks, and the limit that `sac_check_stack` compares with.

use std::mem::MaybeUninit;
use std::thread::{Builder, JoinHandle};
use std::{io, ptr};

use crate::machine;

const MAIN_SIZE: usize = 1 << 30;
const WORKER_SIZE: usize = 256 << 20;
const LEAST_SIZE: usize = 256 << 10;
/// Room below the limit for the frames between two checks, and for reporting the error.
const MARGIN: usize = 4 << 20;

unsafe extern "C" {
    safe fn sac_stack_limit_address() -> *mut usize;
}

/// Small enough that a runaway recursion ends in our error rather than in the kernel's out-of-memory kill.
pub fn main_size() -> usize {
    MAIN_SIZE.min(budget())
}

/// None if this member of the pool would take the stacks past their budget.
pub fn worker_size(member: usize, threads: usize) -> Option<usize> {
    let size = (budget() / threads).clamp(LEAST_SIZE, WORKER_SIZE);
    (member * size <= budget()).then_some(size)
}

fn budget() -> usize {
    (machine::memory() / 4).min(machine::address_space() / 8)
}

/// Starts a thread with a stack of `size` bytes, or as much of that as can be had.
pub fn spawn<T: Send + 'static>(
    mut size: usize,
    body: impl FnOnce() -> T + Copy + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    loop {
        match Builder::new().stack_size(size.max(LEAST_SIZE)).spawn(body) {
            Err(_) if size > LEAST_SIZE => size /= 4,
            result => return result,
        }
    }
}

/// Sets this thread's limit, if it has none yet.
pub fn set_limit() {
    // SAFETY: the variable is this thread's own.
    let limit = unsafe { &mut *sac_stack_limit_address() };
    if *limit == 0
        && let Some((lowest, size)) = bounds()
    {
        // A host's main thread under `ulimit -s unlimited` reports all the free address space.
        let usable = size.min(MAIN_SIZE);
        *limit = lowest + (size - usable) + MARGIN.min(usable / 4);
    }
}

fn bounds() -> Option<(usize, usize)> {
    let mut attributes = MaybeUninit::uninit();
    let (mut lowest, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once they have been filled in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut lowest, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    Some((lowest.addr(), size))
}
