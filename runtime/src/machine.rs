//! The cores and memory that this process may use.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{mem, thread};

use crate::cgroup;

pub fn cores() -> usize {
    static CORES: AtomicUsize = AtomicUsize::new(0);
    remember(&CORES, || {
        thread::available_parallelism().map_or(1, usize::from)
    })
}

/// Bytes of memory and swap, or the control group's limit if that is less.
pub fn memory() -> usize {
    static MEMORY: AtomicUsize = AtomicUsize::new(0);
    remember(&MEMORY, || {
        installed_memory().min(cgroup::memory_limit().unwrap_or(usize::MAX))
    })
}

/// The limit of `ulimit -v` or `ulimit -d`, in bytes.
pub fn address_space() -> usize {
    let limit = |resource| {
        let mut limit = libc::rlimit {
            rlim_cur: libc::RLIM_INFINITY,
            rlim_max: libc::RLIM_INFINITY,
        };
        // SAFETY: the pointer is to a local.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur as usize
    };
    limit(libc::RLIMIT_AS).min(limit(libc::RLIMIT_DATA))
}

/// Unlike a `OnceLock`, this cannot be left half done by a fork.
fn remember(cell: &AtomicUsize, find: fn() -> usize) -> usize {
    if cell.load(Relaxed) == 0 {
        cell.store(find(), Relaxed);
    }
    cell.load(Relaxed)
}

fn installed_memory() -> usize {
    // SAFETY: the structure holds only integers, and the pointer is to a local.
    let info = unsafe {
        let mut info: libc::sysinfo = mem::zeroed();
        if libc::sysinfo(&mut info) != 0 {
            return usize::MAX;
        }
        info
    };
    (info.totalram + info.totalswap) as usize * info.mem_unit as usize
}
