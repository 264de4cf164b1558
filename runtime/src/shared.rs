//! The state that all threads share, behind one lock so that a fork can leave it whole.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::mem::ManuallyDrop;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use crate::heap::{Heap, LargeBlocks};
use crate::library::Generators;
use crate::stack::Stack;
use crate::{idle, pool};

pub struct Shared {
    pub large: LargeBlocks,
    /// The heaps of calls that have ended, for later calls to take over.
    pub idle_heaps: Vec<Vec<&'static Heap>>,
    /// The stacks of calls that came from coroutines.
    pub idle_stacks: Vec<Stack>,
    pub calls_begun: u64,
    pub calls_running: usize,
    /// The live buffers that are in no heap. Addresses are inverted, to hide them from LeakSanitizer.
    pub loose_buffers: BTreeSet<usize>,
    pub generators: Generators,
}

static SHARED: Mutex<Shared> = Mutex::new(Shared {
    large: LargeBlocks::new(),
    idle_heaps: Vec::new(),
    idle_stacks: Vec::new(),
    calls_begun: 0,
    calls_running: 0,
    loose_buffers: BTreeSet::new(),
    generators: Generators::new(),
});

thread_local! {
    static HELD_ACROSS_FORK: Cell<Option<ManuallyDrop<MutexGuard<'static, Shared>>>> = const { Cell::new(None) };
}

pub fn lock() -> MutexGuard<'static, Shared> {
    static FORK_HANDLERS: Once = Once::new();
    // SAFETY: the handlers only take and release the lock, and forget the pool.
    FORK_HANDLERS.call_once(|| unsafe {
        libc::pthread_atfork(
            Some(before_fork),
            Some(after_fork),
            Some(after_fork_in_child),
        );
    });
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn before_fork() {
    HELD_ACROSS_FORK.set(Some(ManuallyDrop::new(lock())));
}

extern "C" fn after_fork() {
    drop(HELD_ACROSS_FORK.take().map(ManuallyDrop::into_inner));
}

extern "C" fn after_fork_in_child() {
    pool::forget_workers();
    idle::forget_watcher();
    after_fork();
    lock().calls_running = 0;
}
