//! The runtime that `build.rs` embedded.

use std::fs;
use std::path::PathBuf;

use saccade_ir::{Op, Program};

use crate::cache::{Cache, Key};
use crate::error::{Error, Result};

const SMALL: (&str, &[u8]) = ("runtime.o", include_bytes!(concat!(env!("OUT_DIR"), "/runtime.o")));
const WITH_SCIENCE: (&str, &[u8]) = ("science.o", include_bytes!(concat!(env!("OUT_DIR"), "/science.o")));
const HEADERS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// What users' C includes to take arguments under `#pragma sacarg`.
pub const INTERFACE_HEADER: &[u8] = include_bytes!("../../../runtime/include/sacinterface.h");

/// The object to link a program with: the larger one only if it reads data files, sorts or takes FFTs.
pub fn object_name(program: &Program) -> &'static str {
    let mut needs_science = false;
    for function in &program.functions {
        function.body.walk(&mut |statement| {
            needs_science |= matches!(&statement.op, Op::External(call) if call.symbol.starts_with("sac_science_"));
        });
    }
    if needs_science { WITH_SCIENCE.0 } else { SMALL.0 }
}

/// A folder in the cache that holds the objects and the headers.
pub fn unpack(cache: &Cache) -> Result<PathBuf> {
    let key = Key::new("runtime", ());
    if let Some(folder) = cache.find(&key) {
        return Ok(folder);
    }
    let folder = cache.scratch()?;
    for (name, contents) in HEADERS.iter().chain(&[SMALL, WITH_SCIENCE]) {
        let path = folder.path().join(name);
        fs::write(&path, contents).map_err(Error::cannot("write", &path))?;
    }
    cache.publish(&key, folder)
}
