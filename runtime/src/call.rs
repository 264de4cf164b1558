//! One entry into compiled code: a whole program, or a call from a host.
//!
//! A call borrows a heap for each thread that works for it, and stamps each buffer with its number.
//! After an error it can therefore find all that it allocated, though allocation keeps no list.

use std::cell::{Cell, RefCell};
use std::ffi::{c_char, c_int, c_void};
use std::ptr;
use std::rc::Rc;

use crate::error::{self, Site};
use crate::heap::{self, Allocator, Heap};
use crate::report::Report;
use crate::{idle, locale, settings, shared, stack};

thread_local! {
    /// Null outside calls, and in parallel regions.
    static SERIAL_CALL: Cell<*const Team> = const { Cell::new(ptr::null()) };
}

/// What the threads of a call need to allocate for it.
pub struct Team {
    number: u64,
    heaps: RefCell<Vec<&'static Heap>>,
}

impl Team {
    /// Runs `region` with this thread's call, unless there is none or it is in a region already.
    pub fn with_current<T>(region: impl FnOnce(&Team) -> Option<T>) -> Option<T> {
        let team = SERIAL_CALL.replace(ptr::null());
        // SAFETY: a `Call` withdraws the pointer before it drops its team.
        let result = unsafe { team.as_ref() }.and_then(region);
        SERIAL_CALL.set(team);
        result
    }

    /// Member 0 is the calling thread.
    pub fn allocator(&self, member: usize) -> Allocator {
        let mut heaps = self.heaps.borrow_mut();
        while heaps.len() <= member {
            heaps.push(Heap::create());
        }
        Allocator::new(heaps[member], self.number)
    }
}

/// While this lives, its thread works for the call.
pub struct Call {
    team: Rc<Team>,
    /// A host may call in again from an external function.
    outer: (*const Team, Allocator),
}

impl Call {
    pub fn begin() -> Call {
        let mut shared = shared::lock();
        shared.calls_begun += 1;
        shared.calls_running += 1;
        let heaps = RefCell::new(shared.idle_heaps.pop().unwrap_or_default());
        let team = Rc::new(Team {
            number: shared.calls_begun,
            heaps,
        });
        drop(shared);
        Call {
            outer: (
                SERIAL_CALL.replace(Rc::as_ptr(&team)),
                team.allocator(0).install(),
            ),
            team,
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        SERIAL_CALL.set(self.outer.0);
        self.outer.1.install();
        let mut shared = shared::lock();
        shared.calls_running = shared.calls_running.saturating_sub(1);
        shared.idle_heaps.push(self.team.heaps.take());
        drop(shared);
        idle::watch_small_blocks();
    }
}

fn run_for_host(body: impl FnOnce() + Copy) -> Result<(), Report> {
    settings::load().map_err(|problem| Site::UNKNOWN.report(problem))?;
    let _locale = locale::Plain::enter();
    let call = Call::begin();
    // SAFETY: after an error no thread works for the call, and the frames that held its buffers are gone.
    error::catch(body)
        .inspect_err(|_| unsafe { heap::free_all_of(call.team.number, &call.team.heaps.borrow()) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_call(
    body: extern "C" fn(*mut c_void),
    env: *mut c_void,
    message: *mut *mut c_char,
) -> c_int {
    let Err(report) = stack::on_known_stack(|| run_for_host(|| body(env))) else {
        return 0;
    };
    if !message.is_null() {
        let report = report.to_string();
        // SAFETY: the host passes a place for the text, and no more than the report's length is read.
        unsafe { *message = libc::strndup(report.as_ptr().cast(), report.len()) };
    }
    1
}
