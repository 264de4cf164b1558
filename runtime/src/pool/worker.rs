//! A pooled thread, and the handshake by which it joins a region.
//!
//! ```text
//! IDLE --caller--> OFFERED --worker--> WORKING --caller, going to sleep--> AWAITED
//! ```
//! The caller takes an `OFFERED` back to `IDLE`; the worker does so from the other two.

use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{hint, io, ptr};

use super::region::Region;
use crate::call::Team;
use crate::heap::Allocator;
use crate::{machine, stack};

const IDLE: u32 = 0;
const OFFERED: u32 = 1;
const WORKING: u32 = 2;
const AWAITED: u32 = 3;

/// Long enough to bridge the serial code between the regions of a loop.
const WORKER_SPIN: Duration = Duration::from_micros(200);
/// Short, as the awaited worker may need this very core.
const CALLER_SPIN: Duration = Duration::from_micros(50);
/// Each member wakes this many others, so that no one thread makes all the system calls.
const WAKE_FAN_OUT: usize = 4;

struct Offer<'a> {
    region: &'a Region<'a>,
    workers: &'a [Worker],
    caller: Thread,
}

impl Offer<'_> {
    fn take_up(&self, member: usize) {
        for worker in self.workers.iter().skip(member * WAKE_FAN_OUT).take(WAKE_FAN_OUT) {
            worker.thread.unpark();
        }
        self.region.work_as(member);
    }
}

#[repr(align(128))]
struct Mailbox {
    state: AtomicU32,
    letter: Cell<(*const Offer<'static>, Allocator)>,
}

// SAFETY: the caller writes the letter only while the state is IDLE, and the worker reads it only while it works.
unsafe impl Sync for Mailbox {}

pub struct Worker {
    mailbox: &'static Mailbox,
    thread: Thread,
}

/// Runs the region on this thread and on those workers that come in time. All have left it on return.
pub fn share_out(region: &Region, workers: &[Worker], team: &Team) {
    let offer = Offer { region, workers, caller: thread::current() };
    for (index, worker) in workers.iter().enumerate() {
        worker.mailbox.letter.set((ptr::from_ref(&offer).cast(), team.allocator(index + 1)));
        worker.mailbox.state.store(OFFERED, Release);
    }
    offer.take_up(0);
    for worker in workers {
        worker.mailbox.withdraw_or_await();
    }
}

impl Worker {
    pub fn start(member: usize, stack_size: usize) -> io::Result<Worker> {
        let letter = Cell::new((ptr::null(), Allocator::OUTSIDE_CALLS));
        let mailbox: &Mailbox = Box::leak(Box::new(Mailbox { state: IDLE.into(), letter }));
        let spin = if member < machine::cores() { WORKER_SPIN } else { Duration::ZERO };
        let handle = stack::spawn(stack_size, move || mailbox.serve(member, spin))?;
        Ok(Worker { mailbox, thread: handle.thread().clone() })
    }
}

impl Mailbox {
    fn serve(&self, member: usize, spin: Duration) {
        stack::set_limit();
        loop {
            // Yielding matters when the scheduler has put this thread on the caller's core.
            if !spin_until(spin, thread::yield_now, || self.state.load(Relaxed) == OFFERED) {
                thread::park();
            }
            if self.state.compare_exchange(OFFERED, WORKING, Acquire, Relaxed).is_ok() {
                self.work(member);
            }
        }
    }

    fn work(&self, member: usize) {
        let (offer, allocator) = self.letter.get();
        allocator.install();
        // SAFETY: the caller keeps the offer alive until the state is IDLE again.
        unsafe { (*offer).take_up(member) };
        if self.state.compare_exchange(WORKING, IDLE, Release, Relaxed).is_err() {
            // SAFETY: the state is still AWAITED.
            let caller = unsafe { (*offer).caller.clone() };
            self.state.store(IDLE, Release);
            caller.unpark();
        }
    }

    fn withdraw_or_await(&self) {
        let is_idle = || self.state.load(Acquire) == IDLE;
        if is_idle()
            || self.state.compare_exchange(OFFERED, IDLE, Relaxed, Relaxed).is_ok()
            || spin_until(CALLER_SPIN, hint::spin_loop, is_idle)
        {
            return;
        }
        let _ = self.state.compare_exchange(WORKING, AWAITED, Relaxed, Relaxed);
        while !is_idle() {
            thread::park();
        }
    }
}

fn spin_until(limit: Duration, between_rounds: fn(), is_done: impl Fn() -> bool) -> bool {
    let mut deadline = None;
    loop {
        for _ in 0..128 {
            if is_done() {
                return true;
            }
            hint::spin_loop();
        }
        let now = Instant::now();
        if now >= *deadline.get_or_insert(now + limit) {
            return false;
        }
        between_rounds();
    }
}
