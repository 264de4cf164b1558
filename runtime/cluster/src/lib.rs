//! Arrays that are cut among MPI processes, and the exchanges between them.
//!
//! This crate is an object of its own, linked into the programs that are built with `--mpi`. It knows the runtime only
//! through C functions, and MPI only through `link.c`. `compiler/partition` writes the calls of its `sac_mpi_*` functions.
//! All processes make the same calls in the same order, each on the thread that runs the program. Whatever decides on
//! messages must therefore be the same in all of them: the extents, the layouts and the number of processes.

mod area;
mod buffer;
mod cut;
mod exchange;
mod job;
mod link;
mod npy;
mod reach;
mod root;
mod window;

use std::mem::MaybeUninit;

/// Where one of several results goes.
type Out<'a, T> = &'a mut MaybeUninit<T>;
