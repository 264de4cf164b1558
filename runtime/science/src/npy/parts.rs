//! Lets each process of a cluster read and write its own part of a file. `runtime/cluster` calls these.

use std::ffi::{CString, c_char, c_void};
use std::fs::File;
use std::io::{BufReader, Error, Result, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{self, Path};
use std::ptr;

use saccade_runtime::library::abi::{Out, Text, elements, elements_mut};
use saccade_runtime::library::checked;
use saccade_runtime::value::SacValue;

use super::{header, kind_of, read_part};
use crate::file::{self, Target};
use crate::loaded::Loaded;

/// The name under which the file was loaded, or null if it cannot be read in parts.
#[unsafe(no_mangle)]
extern "C" fn sac_science_npy_source(loaded: &Loaded, kind: Out<i32>) -> *const c_char {
    let Some((name, wanted)) = &loaded.source else {
        return ptr::null();
    };
    kind.write(*wanted);
    name.as_ptr()
}

/// Reads `length` bytes of the array from `offset` on. Errors show `name`.
#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_npy_read_part(
    path: Text,
    name: Text,
    kind: i32,
    offset: usize,
    part: *mut u8,
    length: usize,
) {
    let read = || {
        let file = File::open(path.path())?;
        let header = header::read(&mut BufReader::with_capacity(256, &file))?;
        // SAFETY: the caller has room for the part.
        read_part(&file, &header, kind, offset, unsafe {
            elements_mut(part, length)
        })
    };
    checked(|| read().map_err(|cause| file::failure("read", name.bytes(), &cause)));
}

/// Has all processes write the elements into the file at `draft`, from `offset` on. Gives 0 or the first `errno`.
type WriteParts = extern "C" fn(draft: *const c_char, offset: u64, env: *mut c_void) -> i32;

/// Gives all the elements, for a stream.
type Gather = extern "C" fn(env: *mut c_void, length: &mut usize) -> *const u8;

fn absolute(path: &Path) -> Result<CString> {
    Ok(CString::new(
        path::absolute(path)?.into_os_string().into_vec(),
    )?)
}

/// Like `sac_science_npy_save`, but the values lack the elements.
#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_npy_save_parts(
    name: Text,
    values: *const SacValue,
    count: i64,
    write_parts: WriteParts,
    gather: Gather,
    env: *mut c_void,
) {
    let save = || {
        // SAFETY: the values are the shape, and what `kind_of` takes.
        let header = unsafe {
            let shape = elements((*values).payload.p.cast::<i32>(), (*values).length as usize);
            header::encode(kind_of(values.add(1), count - 1), shape)
        };
        match file::target(name.path())? {
            Target::Stream(mut stream) => {
                let mut length = 0;
                let all = gather(env, &mut length);
                stream.write_all(&header)?;
                // SAFETY: they last as long as `env`.
                stream.write_all(unsafe { elements(all, length) })
            }
            Target::Replaced(path, permissions) => {
                file::write_beside(&path, permissions, |draft| {
                    draft.as_file().write_all(&header)?;
                    match write_parts(absolute(draft.path())?.as_ptr(), header.len() as u64, env) {
                        0 => Ok(()),
                        code => Err(Error::from_raw_os_error(code)),
                    }
                })
            }
        }
    };
    checked(|| save().map_err(|cause| file::failure("write", name.bytes(), &cause)));
}
