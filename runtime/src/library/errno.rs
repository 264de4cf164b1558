//! `syserr`, and the system's named constants.

use std::ffi::CStr;
use std::io::{Error, Result};

use super::abi::{OwnedText, Text};

/// An `errno` value, or -1 for success.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SysErr(pub i32);

impl SysErr {
    pub const SUCCESS: Self = SysErr(-1);

    pub fn last() -> Self {
        Self::of(&Err::<(), _>(Error::last_os_error()))
    }

    /// For a C function that returns -1 on failure.
    pub fn from_status(status: i32) -> Self {
        if status == -1 {
            Self::last()
        } else {
            Self::SUCCESS
        }
    }

    pub fn of<T>(result: &Result<T>) -> Self {
        result.as_ref().err().map_or(Self::SUCCESS, |error| {
            SysErr(error.raw_os_error().unwrap_or(libc::EINVAL))
        })
    }
}

/// C's message for the error.
pub fn describe(error: SysErr) -> String {
    let mut message = [0u8; 256];
    // SAFETY: the size leaves the buffer's last NUL alone.
    unsafe { libc::strerror_r(error.0, message.as_mut_ptr().cast(), message.len() - 1) };
    CStr::from_bytes_until_nul(&message)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

#[unsafe(no_mangle)]
extern "C" fn sac_strerror(error: SysErr) -> OwnedText {
    OwnedText::new(describe(error))
}

macro_rules! named {
    ($($name:ident)*) => { &[$((stringify!($name), libc::$name)),*] };
}

const CONSTANTS: &[(&str, i32)] = named!(
    EPERM ENOENT ESRCH EINTR EIO ENXIO E2BIG ENOEXEC EBADF ECHILD EAGAIN ENOMEM EACCES EFAULT ENOTBLK EBUSY EEXIST
    EXDEV ENODEV ENOTDIR EISDIR EINVAL ENFILE EMFILE ENOTTY ETXTBSY EFBIG ENOSPC ESPIPE EROFS EMLINK EPIPE ELOOP
    ENAMETOOLONG ENETDOWN ENETUNREACH ENETRESET ECONNABORTED ECONNRESET ENOBUFS EISCONN ENOTCONN ESHUTDOWN
    ETOOMANYREFS ETIMEDOUT ECONNREFUSED EHOSTDOWN EHOSTUNREACH ENOTEMPTY EUSERS EDQUOT ESTALE EREMOTE
    O_RDONLY O_WRONLY O_RDWR O_CREAT O_TRUNC
);

/// The numbers differ between systems, so the library asks for them by name.
#[unsafe(no_mangle)]
extern "C" fn sac_constant(name: Text) -> i32 {
    let found = CONSTANTS
        .iter()
        .find(|(known, _)| known.as_bytes() == name.bytes());
    found.expect("the library asks only for listed constants").1
}
