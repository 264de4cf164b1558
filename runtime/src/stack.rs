//! Large stacks, and the limit that `sac_check_stack` compares with.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::thread::{Builder, JoinHandle};
use std::{io, ptr};

use crate::error::Site;
use crate::report::Report;
use crate::{idle, machine, shared};

const MAIN_SIZE: usize = 1 << 30;
const WORKER_SIZE: usize = 256 << 20;
const LEAST_SIZE: usize = 256 << 10;
/// Room below the limit for the frames between two checks, and for reporting the error.
const MARGIN: usize = 4 << 20;

unsafe extern "C" {
    safe fn sac_stack_limit_address() -> *mut usize;
    fn sac_on_stack(
        lowest: *mut c_void,
        size: usize,
        body: unsafe extern "C" fn(*mut c_void),
        env: *mut c_void,
    );
}

/// The memory of a stack, which grows down.
#[derive(Clone, Copy)]
pub struct Stack {
    lowest: usize,
    size: usize,
}

thread_local! {
    /// The stack that this thread's limit belongs to.
    static CURRENT: Cell<Option<Stack>> = const { Cell::new(None) };
}

impl Stack {
    /// For a thread whose bounds are unknown. Its limit is 0.
    const UNBOUNDED: Stack = Stack {
        lowest: 0,
        size: usize::MAX,
    };

    fn map() -> Option<Stack> {
        let size = WORKER_SIZE.min(budget()).next_multiple_of(LEAST_SIZE);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
        // SAFETY: a new anonymous mapping disturbs nothing. Its first page becomes a guard.
        unsafe {
            let lowest = libc::mmap(
                ptr::null_mut(),
                size,
                libc::PROT_READ | libc::PROT_WRITE,
                flags,
                -1,
                0,
            );
            let is_ready =
                lowest != libc::MAP_FAILED && libc::mprotect(lowest, 1, libc::PROT_NONE) == 0;
            is_ready.then(|| Stack {
                lowest: lowest.expose_provenance(),
                size,
            })
        }
    }

    /// # Safety
    /// It must come from `map`, and be in use no more.
    pub unsafe fn unmap(self) {
        // SAFETY: the caller gives it up.
        unsafe { libc::munmap(ptr::with_exposed_provenance_mut(self.lowest), self.size) };
    }

    fn make_current(self) {
        // A host's main thread under `ulimit -s unlimited` reports all the free address space.
        let usable = self.size.min(MAIN_SIZE);
        let limit = if self.lowest == 0 {
            0
        } else {
            self.lowest + (self.size - usable) + MARGIN.min(usable / 4)
        };
        CURRENT.set(Some(self));
        // SAFETY: the variable is this thread's own.
        unsafe { *sac_stack_limit_address() = limit };
    }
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
    body: impl FnOnce() -> T + Clone + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    loop {
        match Builder::new()
            .stack_size(size.max(LEAST_SIZE))
            .spawn(body.clone())
        {
            Err(_) if size > LEAST_SIZE => size /= 4,
            result => return result,
        }
    }
}

/// Sets this thread's limit, if it has none yet, and gives the stack that it belongs to.
pub fn set_limit() -> Stack {
    CURRENT.get().unwrap_or_else(|| {
        let stack = bounds().unwrap_or(Stack::UNBOUNDED);
        stack.make_current();
        stack
    })
}

/// Runs `body` where an overflow is noticed. Nothing tells where a coroutine's stack ends, so one of ours stands in.
pub fn on_known_stack(body: impl Fn() -> Result<(), Report>) -> Result<(), Report> {
    unsafe extern "C" fn enter(task: *mut c_void) {
        // SAFETY: the task below is passed.
        unsafe { (*task.cast::<&mut dyn FnMut()>())() }
    }

    let outer = set_limit();
    if (&raw const outer).addr().wrapping_sub(outer.lowest) < outer.size {
        return body();
    }
    let spare = shared::lock().idle_stacks.pop().or_else(Stack::map);
    let stack =
        spare.ok_or_else(|| Site::UNKNOWN.report("out of memory: cannot allocate a stack"))?;
    let mut outcome = Ok(());
    let mut task: &mut dyn FnMut() = &mut || outcome = body();
    stack.make_current();
    // SAFETY: the stack is this call's alone, and the task outlives it.
    unsafe {
        sac_on_stack(
            ptr::with_exposed_provenance_mut(stack.lowest),
            stack.size,
            enter,
            (&raw mut task).cast(),
        )
    };
    outer.make_current();
    shared::lock().idle_stacks.push(stack);
    idle::watch();
    outcome
}

fn bounds() -> Option<Stack> {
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
    Some(Stack {
        lowest: lowest.addr(),
        size,
    })
}
