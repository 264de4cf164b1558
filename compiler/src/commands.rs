//! What each command does with the pipeline's results.

use std::env;
use std::ffi::OsString;
use std::fmt::Write;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;
use saccade_ir::Marks;

use crate::cache::Key;
use crate::error::{self, Error, Result};
use crate::session::Session;
use crate::toolchain::MpiCompiler;
use crate::{interruption, output, pipeline};

const WARNINGS: &str = ".warnings";

/// Becomes the program, so that its status and signals are the user's to see. Returns only on failure.
pub fn run(mut session: Session, arguments: &[OsString]) -> Result<()> {
    let mut path = executable(&mut session)?;
    let name = session.options.program_name().to_owned();
    let _open_file;
    if session.cache.is_temporary() {
        // Nobody is left to clean up afterwards, so the folder goes first and the program runs from its descriptor.
        _open_file = File::open(&path).map_err(Error::cannot("read", &path))?;
        path = format!("/proc/self/fd/{}", _open_file.as_raw_fd()).into();
        drop(session);
    }
    interruption::yield_to_handler();
    Err(Error::cannot("run", &path)(
        Command::new(&path).arg0(name).args(arguments).exec(),
    ))
}

pub fn build(mut session: Session, output: &Path) -> Result<()> {
    let path = executable(&mut session)?;
    if let Some(library) = &session.options.library {
        return library.deliver(&path, output, &session.inputs);
    }
    let contents = fs::read(&path).map_err(Error::cannot("read", &path))?;
    output::write(output, &contents, output::EXECUTABLE, &session.inputs)
}

/// The program's executable or library in the cache, built now if it is not there.
pub fn executable(session: &mut Session) -> Result<PathBuf> {
    // Python compiles a text in a new folder each time. The inputs' contents still tell two texts apart.
    let folder = env::current_dir().ok();
    let folder = folder
        .filter(|_| session.options.library.is_none() || session.options.marks == Marks::Debug);
    let mpi = session.options.mpi.then(MpiCompiler::find).transpose()?;
    let asked = (
        &session.options,
        folder,
        &session.compiler.identity,
        mpi.as_ref().map(|mpi| &mpi.identity),
        &session.processor,
    );
    let request = Key::new("request", asked);
    // Under the program's own name, which is what `ps` and profilers show.
    let name = session.options.program_name().to_owned();
    if let Some((entry, inputs)) = session
        .cache
        .find_result(&request)
        .filter(|_| !session.options.timings)
    {
        if session.warnings.is_empty() {
            error::show(&fs::read_to_string(entry.join(WARNINGS)).unwrap_or_default());
        }
        session.inputs = inputs;
        return Ok(entry.join(name));
    }
    interruption::handle();
    let entry = session.cache.scratch()?;
    pipeline::enter(|| pipeline::build(session, &entry.path().join(&name)))?;
    if !session.warnings.is_empty() {
        fs::write(entry.path().join(WARNINGS), &session.warnings)
            .map_err(Error::cannot("write in", entry.path()))?;
    }
    session.show_timings();
    let entry = session
        .cache
        .publish_result(&request, &session.inputs, entry)?;
    session.cache.evict();
    Ok(entry.join(name))
}

pub fn check(mut session: Session) -> Result<()> {
    session.options.may_lack_main = true;
    pipeline::enter(|| pipeline::check(&mut session)).map(drop)
}

pub fn emit_c(mut session: Session, output: Option<&Path>) -> Result<()> {
    let units = pipeline::enter(|| {
        let (program, _) = pipeline::loop_ir(&mut session, &mut |_, _| {})?;
        Ok(pipeline::emit(&mut session, &program, 1))
    })?;
    deliver(
        &session,
        &units.iter().map(|unit| &unit.source).join("\n"),
        output,
    )
}

/// The IR as it goes to the emitter, or after each run of the pass `after`.
pub fn emit_ir(mut session: Session, after: Option<&str>, output: Option<&Path>) -> Result<()> {
    let (mut text, mut passes) = (String::new(), Vec::new());
    let outcome = pipeline::enter(|| {
        let (program, _) = pipeline::loop_ir(&mut session, &mut |pass, program| {
            passes.push(pass);
            if after == Some(pass) || after == Some("all") {
                writeln!(text, "// after {pass}\n{program}").expect("a string takes any text");
            }
        })?;
        if after.is_none() {
            text = program.to_string();
        }
        Ok(())
    });
    match (outcome, after) {
        (Ok(()), Some(pass)) if text.is_empty() => Err(Error::User(format!(
            "no pass named `{pass}` ran; these did: {}",
            passes.iter().unique().join(", ")
        ))),
        (Ok(()), _) => deliver(&session, &text, output),
        // The IR that led to a fault of ours is what its mender wants to see.
        (Err(fault @ Error::Internal(_)), _) if output.is_none() => {
            output::print(text.as_bytes()).and(Err(fault))
        }
        (Err(error), _) => Err(error),
    }
}

fn deliver(session: &Session, text: &str, output: Option<&Path>) -> Result<()> {
    session.show_timings();
    match output {
        Some(path) => output::write(path, text.as_bytes(), output::TEXT, &session.inputs),
        None => output::print(text.as_bytes()),
    }
}
