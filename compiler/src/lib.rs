//! A compiler from the array language SaC to multithreaded, vectorised C.
//!
//! The stages are crates of their own. This one strings them together in `pipeline` and `passes`, and holds all that touches the
//! outside: the command lines, the C compiler, the cache and the output files.

mod cache;
mod cli;
mod commands;
mod derivatives;
mod error;
mod explain;
mod formatting;
mod hosts;
mod interruption;
mod listing;
mod lsp;
mod modules;
mod options;
mod output;
pub mod passes;
mod pipeline;
mod sac2c;
mod session;
pub mod steer;
mod testing;
mod threads;
mod timings;
mod toolchain;
mod tune;
mod words;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
pub use {saccade_ir as ir, saccade_nests as nests, saccade_schedule as schedule};

/// Like [`main`], for a compiler that has further transformations.
pub fn main_with(
    arguments: Vec<OsString>,
    transformations: &'static [&'static dyn nests::Transformation],
) -> ExitCode {
    steer::extend(transformations);
    main(arguments)
}

/// Carries out a command line, whose first word is the name that we were called by.
pub fn main(arguments: Vec<OsString>) -> ExitCode {
    let name = arguments
        .first()
        .and_then(|path| Path::new(path).file_name())
        .unwrap_or_default();
    let result = if name == "sac2c" || name == "sac2c_p" {
        sac2c::main(&arguments[1..])
    } else {
        cli::Cli::parse_from(arguments).execute()
    };
    interruption::yield_to_handler();
    result.map_or_else(|error| error.report(), |()| ExitCode::SUCCESS)
}
