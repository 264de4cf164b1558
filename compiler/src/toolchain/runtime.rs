//! The runtime that `build.rs` embedded.

use std::fs;
use std::path::PathBuf;

use crate::cache::{Cache, Key};
use crate::error::{Error, Result};

pub const OBJECT_NAME: &str = "runtime.o";
const OBJECT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/runtime.o"));
const HEADERS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// What users' C includes to take arguments under `#pragma sacarg`.
pub const INTERFACE_HEADER: &[u8] = include_bytes!("../../../runtime/include/sacinterface.h");

/// A folder in the cache that holds the object and the headers.
pub fn unpack(cache: &Cache) -> Result<PathBuf> {
    let key = Key::new("runtime", ());
    if let Some(folder) = cache.find(&key) {
        return Ok(folder);
    }
    let folder = cache.scratch()?;
    for (name, contents) in HEADERS.iter().chain([&(OBJECT_NAME, OBJECT)]) {
        let path = folder.path().join(name);
        fs::write(&path, contents).map_err(Error::cannot("write", &path))?;
    }
    cache.publish(&key, folder)
}
