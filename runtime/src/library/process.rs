//! The program's arguments and environment, other programs, and stopping.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::abi::{OwnedText, Text};
use super::checked;
use super::format::formatted;
use super::tagged::scalars;
use crate::error::{self, Site};
use crate::program::arguments;
use crate::value::SacValue;

#[unsafe(no_mangle)]
extern "C" fn sac_argc() -> i32 {
    arguments().len() as i32
}

#[unsafe(no_mangle)]
extern "C" fn sac_argv(index: i32) -> OwnedText {
    OwnedText::new(
        arguments()
            .get(index as usize)
            .map_or(&[][..], |argument| argument.to_bytes()),
    )
}

#[unsafe(no_mangle)]
extern "C" fn sac_command_line() -> OwnedText {
    OwnedText::new(
        arguments()
            .iter()
            .map(|argument| argument.to_bytes())
            .collect::<Vec<_>>()
            .join(&b' '),
    )
}

#[unsafe(no_mangle)]
extern "C" fn sac_getenv(name: Text) -> OwnedText {
    OwnedText::new(
        std::env::var_os(OsStr::from_bytes(name.bytes()))
            .unwrap_or_default()
            .as_bytes(),
    )
}

#[unsafe(no_mangle)]
extern "C" fn sac_has_env(name: Text) -> bool {
    std::env::var_os(OsStr::from_bytes(name.bytes())).is_some()
}

/// True on failure, as programs expect from C's status.
#[unsafe(no_mangle)]
extern "C" fn sac_setenv(name: Text, value: Text, overwrite: bool) -> bool {
    // SAFETY: both are C strings; effects run on one thread, while the pool is idle.
    unsafe { libc::setenv(name.as_ptr(), value.as_ptr(), overwrite.into()) != 0 }
}

#[unsafe(no_mangle)]
extern "C" fn sac_unsetenv(name: Text) {
    // SAFETY: as in `sac_setenv`.
    unsafe { libc::unsetenv(name.as_ptr()) };
}

#[unsafe(no_mangle)]
extern "C" fn sac_env_count() -> i32 {
    std::env::vars_os().count() as i32
}

#[unsafe(no_mangle)]
extern "C" fn sac_env_entry(index: i32) -> OwnedText {
    match std::env::vars_os().nth(index as usize) {
        Some((name, value)) => OwnedText::joined(&[name.as_bytes(), b"=", value.as_bytes()]),
        None => OwnedText::new(""),
    }
}

#[unsafe(no_mangle)]
extern "C" fn sac_system(command: Text) -> i32 {
    // SAFETY: the command is a C string.
    unsafe { libc::system(command.as_ptr()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_user_error(
    status: i32,
    format: Text,
    values: *const SacValue,
    count: i64,
) {
    // SAFETY: compiled code passes `count` tagged values.
    let message = checked(|| formatted(format.bytes(), unsafe { scalars(values, count) }));
    // A host gets the text, since its process is not ours to end.
    let mut report = Site::UNKNOWN.report(String::from_utf8_lossy(&message).trim_end());
    report.own_exit = Some((
        [b"\n\n*** USER runtime error\n*** ", &message[..], b"\n\n"].concat(),
        status,
    ));
    drop(message);
    error::raise(report)
}
