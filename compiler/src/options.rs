//! What the user asked to have compiled, and how.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use saccade_ir::Marks;
use saccade_schedule::Schedule;

/// All of this is part of the cache's key.
#[derive(Clone, Debug, Default, Hash)]
pub struct Options {
    pub source: PathBuf,
    /// `NAME` or `NAME=VALUE`.
    pub defines: Vec<OsString>,
    /// Searched for included files and for modules.
    pub include_folders: Vec<PathBuf>,
    pub unoptimised: bool,
    pub unchecked: bool,
    pub strict_float: bool,
    /// Several MPI processes run the program together.
    pub mpi: bool,
    pub cpu: Option<String>,
    pub schedule_file: Option<PathBuf>,
    /// Read from that file as the session starts, unless it is given.
    pub schedule: Option<Schedule>,
    pub timings: bool,
    pub marks: Marks,
    pub tiny_blocks: bool,
    pub verify: bool,
    pub sanitize: bool,
    pub sac2c: Sac2cOptions,
    /// What is built instead of an executable.
    pub library: Option<Library>,
    /// A file without `main` then stands for the functions that it offers to hosts.
    pub may_lack_main: bool,
    /// The only ones of those to compile, each by its name or its whole declaration. Empty for all.
    pub functions: Vec<String>,
}

#[derive(Clone, Debug, Hash)]
pub struct Library {
    pub kind: LibraryKind,
    /// An identifier: the start of the C functions' names, or the name of the Python module.
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum LibraryKind {
    Shared,
    Static,
    Python,
}

/// What only sac2c's command line can set.
#[derive(Clone, Debug, Default, Hash)]
pub struct Sac2cOptions {
    pub target: Sac2cTarget,
    /// Searched for compiled modules.
    pub module_folders: Vec<PathBuf>,
    /// Searched for C libraries, also when the program runs.
    pub library_folders: Vec<PathBuf>,
    pub preprocessor_flags: Vec<OsString>,
    pub compiler_flags: Vec<OsString>,
    pub linker_flags: Vec<OsString>,
}

/// The targets differ in a macro, and in the folder of compiled modules. Only `Distributed` gives other code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
pub enum Sac2cTarget {
    #[default]
    Sequential,
    SequentialWithChecks,
    Threaded,
    /// Any of those whose names start with `distmem`, which name a library for communication.
    Distributed,
}

impl Sac2cTarget {
    pub const ALL: [Self; 3] = [Self::Sequential, Self::SequentialWithChecks, Self::Threaded];

    pub fn name(self) -> &'static str {
        match self {
            Self::Sequential => "seq",
            Self::SequentialWithChecks => "seq_checks",
            Self::Threaded => "mt_pth",
            Self::Distributed => "distmem_mpi",
        }
    }

    pub fn module_folder(self) -> &'static str {
        match self {
            Self::Sequential | Self::SequentialWithChecks => "seq",
            Self::Threaded => "mt-pth",
            Self::Distributed => "distmem-mpi",
        }
    }
}

impl Options {
    /// Where modules and included files are looked for, in order.
    pub fn search_folders(&self) -> impl Iterator<Item = &Path> {
        self.source
            .parent()
            .into_iter()
            .chain(self.include_folders.iter().map(PathBuf::as_path))
    }

    /// The source's name without folder or extension.
    pub fn program_name(&self) -> &Path {
        Path::new(self.source.file_stem().unwrap_or_default())
    }

    pub fn preprocessor_flags(&self) -> Vec<OsString> {
        let target = self.sac2c.target.name();
        let predefined = [
            "SAC_BACKEND_C99".to_owned(),
            "SAC_BACKEND_STRING=\"C99\"".to_owned(),
            "SAC_BUILD_STYLE=\"full\"".to_owned(),
            format!("SAC_TARGET_{target}"),
            format!("SAC_TARGET_STRING=\"{target}\""),
        ];
        let defines = predefined.iter().map(|define| flag("-D", define));
        let defines = defines.chain(self.defines.iter().map(|define| flag("-D", define)));
        let folders = self.include_folders.iter().map(|folder| flag("-I", folder));
        defines
            .chain(folders)
            .chain(self.sac2c.preprocessor_flags.iter().cloned())
            .collect()
    }
}

/// A C compiler's flag with its value attached. A value that stood alone could be read as a flag or an `@file`.
pub fn flag(name: &str, value: impl AsRef<std::ffi::OsStr>) -> OsString {
    let mut flag = OsString::from(name);
    flag.push(value);
    flag
}
