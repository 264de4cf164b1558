//! A compiled program's start and end.

use std::ffi::CString;
use std::sync::OnceLock;

static ARGUMENTS: OnceLock<Vec<CString>> = OnceLock::new();

/// The program's name and arguments; none when compiled code is called from a host.
pub fn arguments() -> &'static [CString] {
    ARGUMENTS.get().map_or(&[], Vec::as_slice)
}
