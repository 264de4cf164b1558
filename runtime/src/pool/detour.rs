//! Keeps a sleeping worker off its caller's core until it has woken.
//!
//! Linux may wake a thread on the core of the one that wakes it, above all in a virtual machine, whose idle cores look
//! busy. The two then share that core for many milliseconds, since the caller does the late worker's blocks itself.

use std::mem;

/// The core that the present thread runs on, or a negative number.
pub fn present_core() -> i32 {
    // SAFETY: it takes no arguments.
    unsafe { libc::sched_getcpu() }
}

/// Gives a thread all its cores back when it is dropped.
pub struct Detour {
    thread: libc::pthread_t,
    allowed: libc::cpu_set_t,
}

impl Detour {
    /// # Safety
    /// The thread must outlive the detour.
    pub unsafe fn around(core: i32, thread: libc::pthread_t) -> Option<Self> {
        let core = usize::try_from(core)
            .ok()
            .filter(|&core| core < libc::CPU_SETSIZE as usize)?;
        // SAFETY: a set is plain bits, of which `core` is one, and the thread is alive.
        unsafe {
            let mut allowed: libc::cpu_set_t = mem::zeroed();
            if libc::pthread_getaffinity_np(thread, size_of_val(&allowed), &mut allowed) != 0 {
                return None;
            }
            let mut others = allowed;
            libc::CPU_CLR(core, &mut others);
            // This fails if no core is left.
            let is_set = libc::pthread_setaffinity_np(thread, size_of_val(&others), &others) == 0;
            is_set.then(|| Self { thread, allowed })
        }
    }
}

impl Drop for Detour {
    fn drop(&mut self) {
        // SAFETY: the thread outlives the detour.
        unsafe {
            libc::pthread_setaffinity_np(self.thread, size_of_val(&self.allowed), &self.allowed)
        };
    }
}
