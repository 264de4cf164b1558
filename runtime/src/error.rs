//! Run-time errors.

use std::fmt;

/// Stops the running call with an error at the user's current call site.
pub fn fail(message: fmt::Arguments) -> ! {
    // SAFETY: a null stream means all streams.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    eprintln!("error: {message}");
    std::process::exit(1)
}
