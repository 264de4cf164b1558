//! A pooled thread, and the handshake by which it joins a region.
//!
//! ```text
//! IDLE --caller--> OFFERED --worker--> WORKING --caller, going to sleep--> AWAITED
//! ```
//! The caller takes an `OFFERED` back to `IDLE`; the worker does so from the other two.

use std::cell::Cell;
use std::os::unix::thread::JoinHandleExt;
use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{hint, io, ptr};

use super::detour::{self, Detour};
use super::region::{Part, Region};
use crate::call::Team;
use crate::error::Site;
use crate::heap::Allocator;
use crate::{locale, machine, program, stack};

const IDLE: u32 = 0;
const OFFERED: u32 = 1;
const WORKING: u32 = 2;
const AWAITED: u32 = 3;
const DISMISSED: u32 = 4;

/// Long enough to bridge the serial code between the regions of a loop, or the end of another member's work.
const SPIN: Duration = Duration::from_millis(1);
/// After this a spinning thread yields between its looks, as the one that it waits for may need this very core.
const SELFISH_SPIN: Duration = Duration::from_micros(20);
/// Each member wakes this many others, so that no one thread makes all the system calls.
const WAKE_FAN_OUT: usize = 4;

struct Offer<'a> {
    workers: &'a [Worker],
    caller: Thread,
}

/// All that a member of a brief region reads, unless it must wake others or fails.
#[derive(Clone, Copy)]
struct Letter {
    offer: *const Offer<'static>,
    region: *const Region<'static>,
    part: Option<Part>,
    must_wake: bool,
}

impl Letter {
    /// # Safety
    /// The offer and its region must be alive.
    unsafe fn take_up(self, member: usize) {
        // SAFETY: the caller's promise.
        let (offer, region) = unsafe { (&*self.offer, &*self.region) };
        if self.must_wake {
            for worker in offer
                .workers
                .iter()
                .skip(member * WAKE_FAN_OUT)
                .take(WAKE_FAN_OUT)
            {
                worker.thread.unpark();
            }
        }
        match self.part {
            Some(part) => region.run(part),
            None => region.work_as(member),
        }
    }
}

/// The first three fields are one cache line. The others seldom change, so both threads keep a copy of their line.
#[repr(C, align(128))]
struct Mailbox {
    state: AtomicU32,
    /// Only a hint. If it comes late, a brief region does without this worker.
    is_asleep: AtomicBool,
    letter: Cell<Letter>,
    allocator: Cell<Allocator>,
    site: Cell<Site>,
    /// Only a hint, too.
    callers_core: AtomicI32,
}

const _: () = assert!(std::mem::offset_of!(Mailbox, allocator) == 64);

// SAFETY: the caller writes the cells only while the state is IDLE, and the worker reads them only while it works.
unsafe impl Sync for Mailbox {}
// SAFETY: it owns nothing that its pointers lead to.
unsafe impl Send for Mailbox {}

pub struct Worker {
    mailbox: Arc<Mailbox>,
    thread: Thread,
}

/// Runs the region on this thread and on those workers that come in time. All have left it on return.
pub fn share_out(region: &Region, workers: &[Worker], team: &Team) {
    let offer = Offer {
        workers,
        caller: thread::current(),
    };
    let part = region.part_of(0);
    let must_wake = part.is_none()
        || workers
            .iter()
            .any(|worker| worker.mailbox.is_asleep.load(Relaxed));
    let own = Letter {
        offer: ptr::from_ref(&offer).cast(),
        region: ptr::from_ref(region).cast(),
        part,
        must_wake,
    };
    let core = detour::present_core();
    for (Worker { mailbox, .. }, member) in workers.iter().zip(1..) {
        if mailbox.callers_core.load(Relaxed) != core {
            mailbox.callers_core.store(core, Relaxed);
        }
        set_if_different(&mailbox.allocator, team.allocator(member));
        set_if_different(&mailbox.site, Site::current());
        mailbox.letter.set(Letter {
            part: region.part_of(member),
            ..own
        });
        mailbox.state.store(OFFERED, Release);
    }
    // SAFETY: both are alive until this function returns.
    unsafe { own.take_up(0) };
    for (worker, member) in workers.iter().zip(1..) {
        if worker.mailbox.withdraw()
            && let Some(part) = region.part_of(member)
        {
            region.run(part);
        }
    }
    workers
        .iter()
        .for_each(|worker| worker.mailbox.await_idle());
}

fn set_if_different<T: Copy + PartialEq>(cell: &Cell<T>, value: T) {
    if cell.get() != value {
        cell.set(value);
    }
}

impl Worker {
    pub fn start(member: usize, stack_size: usize) -> io::Result<Worker> {
        let mailbox = Arc::new(Mailbox {
            state: IDLE.into(),
            is_asleep: false.into(),
            letter: Cell::new(Letter {
                offer: ptr::null(),
                region: ptr::null(),
                part: None,
                must_wake: false,
            }),
            allocator: Cell::new(Allocator::OUTSIDE_CALLS),
            site: Cell::new(Site::UNKNOWN),
            callers_core: detour::present_core().into(),
        });
        let spin = if member < machine::cores() {
            SPIN
        } else {
            Duration::ZERO
        };
        let own = Arc::clone(&mailbox);
        let handle = stack::spawn(stack_size, move || own.serve(member, spin))?;
        // A new thread is ready to run, so the detour moves it at once.
        // SAFETY: the worker serves until it is dismissed.
        drop(unsafe { Detour::around(detour::present_core(), handle.as_pthread_t()) });
        Ok(Worker {
            mailbox,
            thread: handle.thread().clone(),
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.mailbox.state.store(DISMISSED, Relaxed);
        self.thread.unpark();
    }
}

impl Mailbox {
    fn serve(&self, member: usize, spin: Duration) {
        stack::set_limit();
        let _locale = program::is_hosted().then(locale::Plain::enter);
        loop {
            if !spin_until(spin, || self.state.load(Relaxed) != IDLE) {
                self.is_asleep.store(true, Relaxed);
                // One that has no core to itself would pay for this in every region.
                let core = if spin.is_zero() {
                    -1
                } else {
                    self.callers_core.load(Relaxed)
                };
                // SAFETY: it is the present thread.
                let detour = unsafe { Detour::around(core, libc::pthread_self()) };
                thread::park();
                drop(detour);
                self.is_asleep.store(false, Relaxed);
            }
            match self
                .state
                .compare_exchange(OFFERED, WORKING, Acquire, Relaxed)
            {
                Ok(_) => self.work(member),
                Err(DISMISSED) => return,
                Err(_) => {}
            }
        }
    }

    fn work(&self, member: usize) {
        let letter = self.letter.get();
        self.allocator.get().install();
        self.site.get().make_current();
        // SAFETY: the caller keeps the offer alive until the state is IDLE again.
        unsafe { letter.take_up(member) };
        if self
            .state
            .compare_exchange(WORKING, IDLE, Release, Relaxed)
            .is_err()
        {
            // SAFETY: the state is still AWAITED.
            let caller = unsafe { (*letter.offer).caller.clone() };
            self.state.store(IDLE, Release);
            caller.unpark();
        }
    }

    /// Whether the worker had not started, and now will not.
    fn withdraw(&self) -> bool {
        self.state.load(Relaxed) == OFFERED
            && self
                .state
                .compare_exchange(OFFERED, IDLE, Relaxed, Relaxed)
                .is_ok()
    }

    fn await_idle(&self) {
        let is_idle = || self.state.load(Acquire) == IDLE;
        if !spin_until(SPIN, is_idle) {
            let _ = self
                .state
                .compare_exchange(WORKING, AWAITED, Relaxed, Relaxed);
            while !is_idle() {
                thread::park();
            }
        }
    }
}

fn spin_until(limit: Duration, is_done: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..128 {
            if is_done() {
                return true;
            }
            hint::spin_loop();
        }
        let elapsed = start.get_or_insert_with(Instant::now).elapsed();
        if elapsed >= limit {
            return false;
        }
        if elapsed >= SELFISH_SPIN {
            thread::yield_now();
        }
    }
}
