//! A compiled program's start and end.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int};
use std::io::{self, Write};
use std::sync::OnceLock;
use std::{ptr, thread};

use crate::call::Call;
use crate::error::{self, Site};
use crate::report::Report;
use crate::{cluster, settings, stack, statistics};

static ARGUMENTS: OnceLock<Vec<CString>> = OnceLock::new();

/// The program's name and arguments; none when compiled code is called from a host.
pub fn arguments() -> &'static [CString] {
    ARGUMENTS.get().map_or(&[], Vec::as_slice)
}

/// Whether the process is a host's, and not a SaC program's.
pub(crate) fn is_hosted() -> bool {
    ARGUMENTS.get().is_none()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_run(
    argc: c_int,
    argv: *const *const c_char,
    entry: extern "C" fn() -> i32,
) -> c_int {
    // SAFETY: these are the arguments of C's `main`.
    ARGUMENTS.get_or_init(|| {
        (0..argc as usize)
            .map(|index| unsafe { CStr::from_ptr(*argv.add(index)) }.into())
            .collect()
    });
    if let Err(problem) = settings::load() {
        error::fail(format_args!("{problem}"));
    }
    // SAFETY: `finish` may run at any exit, including one that the program asks for.
    unsafe { libc::atexit(finish) };

    // Arrays do not come from malloc, and an arena for each thread would take 64 MB of address space.
    #[cfg(target_env = "gnu")]
    // SAFETY: this only tunes malloc.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };

    let main = move || {
        stack::set_limit();
        let (_call, status) = (Call::begin(), Cell::new(0));
        // An error exits at once, and does not tidy a heap that is about to vanish.
        error::catch(|| status.set(entry())).unwrap_or_else(|report| exit_with_error(&report));
        status.get()
    };
    match stack::spawn(stack::main_size(), main).map(thread::JoinHandle::join) {
        Ok(Ok(status)) => status,
        Ok(Err(panic)) => std::panic::resume_unwind(panic),
        // No further thread is allowed, so make do with this one's stack.
        Err(_) => main(),
    }
}

extern "C" fn finish() {
    if let Err(cause) = flush_output() {
        exit_with_error(&Site::UNKNOWN.report(format_args!("cannot write the output: {cause}")));
    }
    if settings::statistics() {
        print_line(&statistics::summary());
    }
}

/// An error of ours skips the exit handlers: statistics and leak reports would mislead, as nothing has been freed.
pub(crate) fn exit_with_error(report: &Report) -> ! {
    let _ = flush_output();
    if let Some(cluster) = cluster::joined() {
        let ours = || (format!("{report}\n").into_bytes(), 1);
        let (text, status) = report.own_exit.clone().unwrap_or_else(ours);
        // SAFETY: the text has that length.
        unsafe { (cluster.fail)(text.as_ptr(), text.len(), status) };
    }
    if let Some((message, status)) = &report.own_exit {
        let _ = io::stderr().write_all(message);
        std::process::exit(*status);
    }
    print_line(&report.to_string());
    // SAFETY: ending the process is always allowed.
    unsafe { libc::_exit(1) }
}

fn flush_output() -> io::Result<()> {
    // SAFETY: a null stream means all streams.
    if unsafe { libc::fflush(ptr::null_mut()) } == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}

fn print_line(line: &str) {
    // There is nowhere left to report a failure of standard error.
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
