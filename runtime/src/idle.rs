//! Gives a host back the memory and threads that a library has stopped using.
//!
//! A library is never unloaded, and a session may load a new one after each edit. So while a library holds anything
//! for later calls, a thread watches whether those come.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use crate::{heap, pool, program, shared};

const INTERVAL: Duration = Duration::from_secs(1);
/// So little is not worth a thread.
const NEGLIGIBLE_BYTES: usize = 4 << 20;

static IS_WATCHING: AtomicBool = AtomicBool::new(false);

/// To be called after something has been kept for later, and without the shared lock.
pub fn watch() {
    if IS_WATCHING.load(Relaxed) || !program::is_hosted() || IS_WATCHING.swap(true, Relaxed) {
        return;
    }
    if thread::Builder::new().spawn(wait_for_quiet).is_err() {
        IS_WATCHING.store(false, Relaxed);
    }
}

pub fn watch_small_blocks() {
    if heap::segment_bytes() > NEGLIGIBLE_BYTES {
        watch();
    }
}

/// For the child of a fork.
pub fn forget_watcher() {
    IS_WATCHING.store(false, Relaxed);
}

fn wait_for_quiet() {
    let mut earlier_calls = shared::lock().calls_begun;
    loop {
        thread::sleep(INTERVAL);
        let mut shared = shared::lock();
        if shared.calls_begun != earlier_calls {
            // Many small calls must not hold on to the blocks of one large call.
            shared.large.release_stale();
        } else if shared.calls_running == 0 {
            break;
        }
        earlier_calls = shared.calls_begun;
    }
    IS_WATCHING.store(false, Relaxed);
    sac_rest();
}

#[unsafe(no_mangle)]
extern "C" fn sac_rest() {
    pool::dismiss_workers();
    let shared = &mut *shared::lock();
    shared.large.release_all();
    for heap in shared.idle_heaps.iter().flatten() {
        heap.shrink(&mut shared.large);
    }
    for stack in shared.idle_stacks.drain(..) {
        // SAFETY: no call has an idle stack.
        unsafe { stack.unmap() };
    }
}
