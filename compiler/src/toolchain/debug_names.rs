//! Gives functions their SaC names in debug information and symbol tables.
//!
//! In C they cannot have them: overloads share a name, and `exp` or `read` would hide libc's. So they are compiled with
//! an ending, which is cut off once the linker has done its work.

use std::fs;
use std::path::Path;

use object::{Object, ObjectSection};
use saccade_emit::END_OF_NAME;

use crate::error::{Error, Result};

/// Both are strings that end in NUL, and are referred to by their starts.
const SECTIONS: [&str; 2] = [".debug_str", ".strtab"];

pub(super) fn restore(path: &Path) -> Result<()> {
    let mut bytes = fs::read(path).map_err(Error::cannot("read", path))?;
    let file = object::File::parse(&*bytes);
    let file = file
        .map_err(|cause| Error::Internal(format!("the linker's output cannot be read: {cause}")))?;
    let ranges = SECTIONS.map(|name| file.section_by_name(name)?.file_range());
    for (start, length) in ranges.into_iter().flatten() {
        for name in bytes[start as usize..][..length as usize].split_mut(|&byte| byte == 0) {
            let end = name
                .windows(END_OF_NAME.len())
                .rposition(|word| word == END_OF_NAME.as_bytes());
            if let Some(end @ 1..) = end {
                name[end] = 0;
            }
        }
    }
    fs::write(path, bytes).map_err(Error::cannot("write", path))
}
