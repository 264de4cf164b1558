//! The runtime that `build.rs` embedded.

use std::fs;
use std::path::PathBuf;

use saccade_ir::{Op, Program};

use crate::cache::{Cache, Key};
use crate::error::{Error, Result};

const SMALL: (&str, &[u8]) = (
    "runtime.o",
    include_bytes!(concat!(env!("OUT_DIR"), "/runtime.o")),
);
const WITH_SCIENCE: (&str, &[u8]) = (
    "science.o",
    include_bytes!(concat!(env!("OUT_DIR"), "/science.o")),
);
const DENSE: (&str, &[u8]) = (
    "dense.o",
    include_bytes!(concat!(env!("OUT_DIR"), "/dense.o")),
);
const CLUSTER: (&str, &[u8]) = (
    "cluster.o",
    include_bytes!(concat!(env!("OUT_DIR"), "/cluster.o")),
);
/// The C file through which that reaches MPI.
pub const MPI_LINK: (&str, &[u8]) = ("link.c", include_bytes!("../../../runtime/cluster/link.c"));
const HEADERS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// What users' C includes to take arguments under `#pragma sacarg`.
pub const INTERFACE_HEADER: &[u8] = include_bytes!("../../../runtime/include/sacinterface.h");

/// The objects to link a program with. Only those that need them get data files, sorting, the FFT and factorisations.
pub fn object_names(program: &Program) -> Vec<&'static str> {
    let calls = |prefix: &str| {
        let mut found = false;
        for function in &program.functions {
            function.body.walk(&mut |statement| {
                found |= matches!(&statement.op, Op::External(call) if call.symbol.starts_with(prefix));
            });
        }
        found
    };
    let mut names = vec![if calls("sac_science_") || calls("sac_mpi_") {
        WITH_SCIENCE.0
    } else {
        SMALL.0
    }];
    if calls("sac_dense_") {
        names.push(DENSE.0);
    }
    if calls("sac_mpi_") {
        names.push(CLUSTER.0);
    }
    names
}

/// A folder in the cache that holds the objects and the headers.
pub fn unpack(cache: &Cache) -> Result<PathBuf> {
    let key = Key::new("runtime", ());
    if let Some(folder) = cache.find(&key) {
        return Ok(folder);
    }
    let folder = cache.scratch()?;
    for (name, contents) in HEADERS
        .iter()
        .chain(&[SMALL, WITH_SCIENCE, DENSE, CLUSTER, MPI_LINK])
    {
        let path = folder.path().join(name);
        fs::write(&path, contents).map_err(Error::cannot("write", &path))?;
    }
    cache.publish(&key, folder)
}
