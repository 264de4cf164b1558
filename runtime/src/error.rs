//! Run-time errors. Raising one unwinds the compiled code's frames, up to the innermost `catch` of its thread. Each
//! call that is left on the way adds itself to the report, so a run without errors keeps no record of its calls.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::{fmt, ptr};

use crate::program;
use crate::report::Report;
use crate::value::SacValue;

unsafe extern "C" {
    /// The variable is C's, so that compiled code sets it without a call.
    safe fn sac_current_site_address() -> *mut Site;
    fn sac_with_jump_target(
        target: *mut *mut c_void,
        body: unsafe extern "C" fn(*mut c_void),
        env: *mut c_void,
    );
    fn sac_jump(target: *mut c_void) -> !;
    fn sac_unwind(target: *mut c_void) -> !;
}

struct Catcher {
    target: *mut c_void,
    report: Option<Report>,
}

thread_local! {
    static CATCHER: Cell<*mut Catcher> = const { Cell::new(ptr::null_mut()) };
}

/// Null, or a string constant of the compiled code: "file.sac:LINE:COLUMN", and a line for each expanded call around it.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Site(*const c_char);

impl Site {
    pub const UNKNOWN: Site = Site(ptr::null());

    pub fn current() -> Site {
        // SAFETY: the variable is this thread's own.
        unsafe { *sac_current_site_address() }
    }

    pub fn make_current(self) {
        // SAFETY: as in `current`.
        unsafe { *sac_current_site_address() = self };
    }

    /// Raises an error here or, if this site is unknown, at the current one.
    #[cold]
    pub fn fail(self, message: fmt::Arguments) -> ! {
        raise(self.report(message))
    }

    pub fn report(self, message: impl fmt::Display) -> Report {
        let Site(site) = if self.0.is_null() {
            Site::current()
        } else {
            self
        };
        if site.is_null() {
            return Report::new(format!("error: {message}"));
        }
        // SAFETY: a site that is not null is a string constant.
        let site = unsafe { CStr::from_ptr(site) }.to_string_lossy();
        let (place, calls) = site.split_at(site.find('\n').unwrap_or(site.len()));
        Report::new(format!("{place}: error: {message}{calls}"))
    }
}

/// Raises an error at the user's current call. Destructors do not run, so callers must hold nothing that has one.
pub fn fail(message: fmt::Arguments) -> ! {
    Site::UNKNOWN.fail(message)
}

pub(crate) fn raise(report: Report) -> ! {
    // SAFETY: the pointer is null, or to the catcher of a `catch` that is still running on this thread.
    unsafe {
        let Some(catcher) = CATCHER.get().as_mut() else {
            program::exit_with_error(&report)
        };
        // Where panics unwind, as in this crate's tests, Rust's frames abort instead of letting an unwinding pass.
        let leave = if cfg!(panic = "abort") && !report.is_full() {
            sac_unwind
        } else {
            sac_jump
        };
        catcher.report = Some(report);
        leave(catcher.target)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_note_call(call: *const c_char) {
    // SAFETY: the catcher is as in `raise`, and `call` is a string constant.
    unsafe {
        // Without a report it is a host that unwinds, to cancel its thread or with an exception of its own.
        let Some(Catcher {
            target,
            report: Some(report),
        }) = CATCHER.get().as_mut()
        else {
            return;
        };
        report.add_call(CStr::from_ptr(call));
        if report.is_full() {
            sac_jump(*target)
        }
    }
}

/// Runs `body` and gives the error that it raised, if any. It is `Copy` because it may never be dropped.
pub(crate) fn catch<F: FnOnce() + Copy>(mut body: F) -> Result<(), Report> {
    unsafe extern "C" fn enter<F: FnOnce() + Copy>(body: *mut c_void) {
        // SAFETY: `catch` passes its own `body`.
        unsafe { (*body.cast::<F>())() }
    }

    let site = Site::current();
    let mut catcher = Catcher {
        target: ptr::null_mut(),
        report: None,
    };
    let outer = CATCHER.replace(&raw mut catcher);
    // SAFETY: both pointers outlive the call.
    unsafe { sac_with_jump_target(&raw mut catcher.target, enter::<F>, (&raw mut body).cast()) };
    CATCHER.set(outer);
    site.make_current();
    catcher.report.map_or(Ok(()), Err)
}

/// A message from compiled code, with a value for each `{}`. If it ends in `{%}`, its values are a `printf` format and
/// the arguments of that.
struct Template<'a> {
    text: &'a CStr,
    values: &'a [SacValue],
}

impl fmt::Display for Template<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let text = self.text.to_string_lossy();
        if let Some(head) = text.strip_suffix("{%}") {
            // SAFETY: compiled code tags its values truly.
            return write!(out, "{head}{}", unsafe {
                crate::library::formatted_message(self.values)
            });
        }
        let mut rest = &*text;
        for value in self.values {
            let Some((before, after)) = rest.split_once("{}") else {
                break;
            };
            out.write_str(before)?;
            // SAFETY: compiled code tags its values truly.
            unsafe { value.write_to(out)? };
            rest = after;
        }
        out.write_str(rest)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_fail(
    site: Site,
    message: *const c_char,
    values: *const SacValue,
    count: i64,
) -> ! {
    // SAFETY: the caller passes a string and `count` values.
    let template = unsafe {
        let values = if count == 0 {
            &[]
        } else {
            std::slice::from_raw_parts(values, count as usize)
        };
        Template {
            text: CStr::from_ptr(message),
            values,
        }
    };
    raise(site.report(template))
}
