//! Compiles units of C side by side and links them with the runtime.

use std::cmp::Reverse;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use itertools::Itertools;
use rayon::prelude::*;
use saccade_emit::Unit;
use saccade_ir::{Marks, Program};
use tempfile::TempDir;

use super::processor::Family;
use super::{CCompiler, MpiCompiler, Processor, Search, debug_names, externals, library, runtime};
use crate::cache::{Cache, Inputs, Key};
use crate::error::{Error, Result};
use crate::options::{LibraryKind, Options, Sac2cOptions, flag};

/// What the generated C relies on. It is vectorised already, so the C compiler's attempts would only cost time.
const FLAGS: &[&str] = &[
    "-std=gnu11",
    "-fwrapv",
    // A value must be rounded one way wherever it is computed, so only we may fuse a multiply-add.
    "-ffp-contract=off",
    // An error unwinds the stack, to learn the calls that led to it.
    "-fexceptions",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-strict-aliasing",
    "-fno-tree-vectorize",
    "-fno-tree-slp-vectorize",
    "-pipe",
    "-Wno-psabi",
    "-Wfatal-errors",
    // Otherwise an external that its header lacks would be taken to return an int.
    "-Werror=implicit-function-declaration",
];
/// These passes take a third of gcc's time, and find little that our own have left.
const GCC_FLAGS: &[&str] = &[
    "-fno-code-hoisting",
    "-fno-crossjumping",
    "-fno-gcse",
    "-fno-ipa-cp",
    "-fno-ipa-icf",
    "-fno-ipa-sra",
    "-fno-partial-inlining",
    "-fno-rerun-cse-after-loop",
    "-fno-schedule-insns2",
    "-fno-store-merging",
    // Its search for memsets is quadratic in the arrays that a loop writes, and the loops that matter are vectorised.
    "-fno-tree-loop-distribute-patterns",
    "-fno-tree-pre",
    "-fno-tree-pta",
    "-fno-tree-tail-merge",
    "-fno-tree-vrp",
];
/// In bytes of C. gcc's time grows faster than a function does.
const HUGE_FUNCTION: usize = 400_000;
/// Such a function has far more values than registers, so moving them out of its loops gains nothing. The second flag
/// keeps `vzeroupper`.
const GCC_FLAGS_FOR_HUGE_FUNCTIONS: &[&str] = &[
    "-O1",
    "-fexpensive-optimizations",
    "-fno-move-loop-invariants",
    "-fira-region=one",
];
const SANITIZER_FLAGS: &[&str] = &[
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover=all",
    "-fno-omit-frame-pointer",
    "-g",
];
/// The names of functions are changed in the result, so it must not be compressed.
const DEBUG_FLAGS: &[&str] = &["-g", "-gz=none", "-fno-omit-frame-pointer"];
const OBJECT: &str = "unit.o";

pub struct CBuild<'a> {
    options: &'a Options,
    compiler: &'a CCompiler,
    processor: &'a Processor,
    program: &'a Program,
    cache: &'a Cache,
    runtime: PathBuf,
    scratch: TempDir,
}

impl<'a> CBuild<'a> {
    pub fn new(
        options: &'a Options,
        compiler: &'a CCompiler,
        processor: &'a Processor,
        program: &'a Program,
        cache: &'a Cache,
    ) -> Result<Self> {
        let (runtime, scratch) = (runtime::unpack(cache)?, cache.scratch()?);
        Ok(Self {
            options,
            compiler,
            processor,
            program,
            cache,
            runtime,
            scratch,
        })
    }

    /// Gives the object files, and adds the users' headers to `inputs`.
    pub fn compile(&self, units: &[Unit], inputs: &mut Inputs) -> Result<Vec<PathBuf>> {
        // The longest first, so that no thread is left with a long one at the end.
        let mut results: Vec<_> = units
            .iter()
            .enumerate()
            .sorted_by_key(|(_, unit)| (unit.cold, Reverse(unit.source.len())))
            .par_bridge()
            .map(|(number, unit)| (number, self.object(number, unit)))
            .collect();
        results.sort_by_key(|&(number, _)| number);
        let mut objects = Vec::new();
        for (_, result) in results {
            let (folder, headers) = result?;
            objects.push(folder.join(OBJECT));
            inputs.merge(headers);
        }
        Ok(objects)
    }

    /// The cache's folder with the unit's object, which is compiled now if it is not there.
    fn object(&self, number: usize, unit: &Unit) -> Result<(PathBuf, Inputs)> {
        let mut command = self.compile_command(unit);
        let flags = command.get_args().map(OsStr::to_owned).collect_vec();
        // Debug information names the current folder.
        let folder = env::current_dir()
            .ok()
            .filter(|_| flags.iter().any(|flag| flag.as_bytes().starts_with(b"-g")));
        let tools = (&self.compiler.identity, self.processor, &flags, folder);
        let request = Key::new("unit", (&unit.source, tools));
        if let Some(found) = self
            .cache
            .find_result(&request)
            .filter(|_| !self.options.timings)
        {
            return Ok(found);
        }
        let (source, entry) = (
            self.scratch.path().join(format!("unit{number}.c")),
            self.cache.scratch()?,
        );
        fs::write(&source, &unit.source).map_err(Error::cannot("write", &source))?;
        let output = self.compiler.run(
            command
                .arg("-c")
                .arg(&source)
                .arg("-o")
                .arg(entry.path().join(OBJECT)),
        )?;
        if !output.status.success() {
            let messages = lines(&output.stderr).filter(|line| included_header(line).is_none());
            let log = messages.map(String::from_utf8_lossy).join("\n");
            let ours = [self.scratch.path(), &self.runtime].map(Path::to_string_lossy);
            return Err(externals::blame_for_compiling(
                self.program,
                &log,
                [&ours[0], &ours[1]],
            ));
        }
        let headers = lines(&output.stderr).filter_map(included_header).unique();
        let headers = headers.filter(|header| !header.starts_with(&self.runtime));
        let texts = headers
            .map(|header| (header, fs::read(header).unwrap_or_default()))
            .collect_vec();
        let mut inputs = Inputs::default();
        let files = texts
            .iter()
            .map(|(header, text)| (*header, &text[..]))
            .collect_vec();
        Search::new(&flags, self.processor).record(&files, &mut inputs);
        Ok((self.cache.publish_result(&request, &inputs, entry)?, inputs))
    }

    /// The C compiler's temporary files then go with our own.
    fn command(&self) -> Command {
        let mut command = self.compiler.command();
        command.env("TMPDIR", self.scratch.path());
        command
    }

    fn link_command(&self) -> Result<Command> {
        if !self.options.mpi {
            return Ok(self.command());
        }
        let mpi = MpiCompiler::find()?;
        let mut command = mpi.command(self.compiler);
        command.env("TMPDIR", self.scratch.path()).arg(mpi.object(
            self.compiler,
            &self.runtime,
            self.cache,
        )?);
        Ok(command)
    }

    fn compile_command(&self, unit: &Unit) -> Command {
        let mut command = self.command();
        // The user's flags come first, so that ours win.
        command
            .args(&self.options.sac2c.compiler_flags)
            .args(FLAGS)
            .args(self.processor.flags());
        command
            .arg(if unit.cold { "-Og" } else { "-O2" })
            .arg(self.processor.extensions_flag());
        if self.options.marks == Marks::Debug {
            command.args(DEBUG_FLAGS);
        }
        if let Family::Gcc(version) = self.processor.family() {
            command
                .args(GCC_FLAGS)
                .args((version >= 11).then_some("-fno-ipa-modref"));
            let mut functions = unit.source.split("\n}\n");
            if !unit.cold && functions.any(|function| function.len() > HUGE_FUNCTION) {
                command.args(GCC_FLAGS_FOR_HUGE_FUNCTIONS);
            }
        }
        command.args(self.options.library.as_ref().map(|_| "-fPIC"));
        if self.options.sanitize {
            command.args(SANITIZER_FLAGS);
        }
        let folders = self
            .program
            .linkage
            .header_folders
            .iter()
            .chain(&self.options.include_folders);
        command.arg("-H").args(
            [&self.runtime]
                .into_iter()
                .chain(folders)
                .map(|folder| flag("-I", dotted(folder))),
        );
        command
    }

    /// Writes the executable or library, and adds the users' objects and libraries to `inputs`.
    pub fn link(&self, objects: &[PathBuf], executable: &Path, inputs: &mut Inputs) -> Result<()> {
        let linkage = &self.program.linkage;
        if let Some(missing) = linkage.objects.iter().find(|object| !object.is_file()) {
            let missing = missing.display();
            return Err(Error::User(format!(
                "cannot find the object file `{missing}` that `#pragma linkobj` names"
            )));
        }
        inputs.extend(&linkage.objects);
        let mut command = self.link_command()?;
        command
            .args(objects)
            .args(linkage.objects.iter().map(|object| dotted(object)));
        command.args(
            runtime::object_names(self.program)
                .iter()
                .map(|name| self.runtime.join(name)),
        );
        if let Some(library) = &self.options.library {
            let scratch = self.scratch.path();
            if library.kind == LibraryKind::Static {
                return library::archive(
                    library,
                    self.program,
                    self.compiler,
                    command,
                    scratch,
                    executable,
                );
            }
            command.args(library::shared_flags(library, self.program, scratch)?);
            // An external that is defined nowhere is an error now, not in the host. The sanitizers come from there.
            command.args((!self.options.sanitize).then_some("-Wl,-z,defs"));
        }
        command.arg("-o").arg(executable);
        command
            .args(self.library_flags())
            .args(["-Wl,--gc-sections", "-pthread", "-lm", "-ldl"]);
        if self.options.sanitize {
            command.args(SANITIZER_FLAGS);
        }
        if self.options.marks == Marks::Debug {
            command.args(DEBUG_FLAGS);
        }
        let has_libraries =
            !linkage.libraries.is_empty() || !self.options.sac2c.linker_flags.is_empty();
        let output = self
            .compiler
            .run(command.args(has_libraries.then_some("-Wl,--trace")))?;
        if !output.status.success() {
            return Err(externals::blame_for_linking(
                self.program,
                &String::from_utf8_lossy(&output.stderr),
            ));
        }
        // A shared library is read anew by each run; what is taken from the others is fixed now.
        let is_fixed = |file: &&Path| {
            file.extension()
                .is_some_and(|extension| extension == "a" || extension == "o")
        };
        let is_ours = |file: &Path| {
            file.starts_with(&self.runtime) || objects.iter().any(|object| object == file)
        };
        inputs.extend(
            lines(&output.stdout)
                .map(as_path)
                .filter(is_fixed)
                .filter(|file| !is_ours(file)),
        );
        if self.options.marks == Marks::Debug {
            debug_names::restore(executable)?;
        }
        Ok(())
    }

    fn library_flags(&self) -> Vec<OsString> {
        let Sac2cOptions {
            library_folders,
            linker_flags,
            ..
        } = &self.options.sac2c;
        let mut flags = Vec::new();
        if !self.program.linkage.libraries.is_empty() {
            for folder in library_folders
                .iter()
                .filter_map(|folder| folder.canonicalize().ok())
            {
                flags.extend([
                    flag("-L", &folder),
                    "-Xlinker".into(),
                    flag("-rpath=", &folder),
                ]);
            }
        }
        flags.extend(linker_flags.iter().cloned());
        flags.extend(
            self.program
                .linkage
                .libraries
                .iter()
                .map(|library| flag("-l", library)),
        );
        flags
    }
}

/// The same place, by a name that is not empty and cannot be read as a flag.
fn dotted(path: &Path) -> PathBuf {
    Path::new(".").join(path)
}

/// `-H` prints each header after a dot for each level of inclusion.
fn included_header(line: &[u8]) -> Option<&Path> {
    let dots = line.iter().take_while(|&&byte| byte == b'.').count();
    line[dots..]
        .strip_prefix(b" ")
        .filter(|_| dots > 0)
        .map(as_path)
}

fn lines(log: &[u8]) -> impl Iterator<Item = &[u8]> {
    log.split(|&byte| byte == b'\n')
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
