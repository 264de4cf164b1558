//! Links libraries. Each holds a runtime of its own and shows only its own functions, so any number share a process.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use itertools::Itertools;
use saccade_ir::Program;

use super::CCompiler;
use crate::error::{Error, Result};
use crate::options::{Library, LibraryKind, flag};

fn public_symbols(library: &Library, program: &Program) -> Vec<String> {
    match library.kind {
        LibraryKind::Shared | LibraryKind::Static => {
            saccade_emit::hosts::c_symbols(program, &library.name)
        }
        LibraryKind::Python => vec![format!("PyInit_{}", library.name)],
    }
}

/// What makes the linker write a shared library.
pub(super) fn shared_flags(
    library: &Library,
    program: &Program,
    scratch: &Path,
) -> Result<Vec<OsString>> {
    let script = scratch.join("symbols.map");
    let text = format!(
        "{{ global: {}; local: *; }};\n",
        public_symbols(library, program).iter().format("; ")
    );
    fs::write(&script, text).map_err(Error::cannot("write", &script))?;
    // It is never unloaded, since the pool's threads and the results outlive any call.
    Ok(vec![
        "-shared".into(),
        "-Wl,-z,nodelete".into(),
        "-Xlinker".into(),
        flag("--version-script=", &script),
    ])
}

/// Finishes `linker`, which has been given the objects, and puts the one object that it makes of them in an archive.
pub(super) fn archive(
    library: &Library,
    program: &Program,
    compiler: &CCompiler,
    mut linker: Command,
    scratch: &Path,
    archive: &Path,
) -> Result<()> {
    let (object, symbols) = (scratch.join("library.o"), scratch.join("symbols.txt"));
    fs::write(&symbols, public_symbols(library, program).join("\n"))
        .map_err(Error::cannot("write", &symbols))?;
    // Groups that stayed would be merged with another library's, whose symbols are as private as ours.
    succeed(
        linker
            .args(["-r", "-nostdlib", "-Wl,--force-group-allocation", "-o"])
            .arg(&object),
    )?;
    succeed(
        tool(compiler, "objcopy")?
            .arg(flag("--keep-global-symbols=", &symbols))
            .arg(&object),
    )?;
    succeed(tool(compiler, "ar")?.arg("rcsD").arg(archive).arg(&object))
}

/// The one of binutils that goes with this C compiler.
fn tool(compiler: &CCompiler, name: &str) -> Result<Command> {
    let answer = compiler.run(compiler.command().arg(format!("-print-prog-name={name}")))?;
    Ok(Command::new(OsStr::from_bytes(
        answer.stdout.trim_ascii_end(),
    )))
}

fn succeed(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_owned();
    let output = command
        .output()
        .map_err(Error::cannot("start", Path::new(&program)))?;
    if !output.status.success() {
        return Err(Error::User(format!(
            "`{}` failed:\n{}",
            program.display(),
            String::from_utf8_lossy(&output.stderr)
        )));
    }
    Ok(())
}
