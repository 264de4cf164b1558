//! The C compiler: finding it, asking it about the processor, and turning C into an executable or a library.

mod debug_names;
mod executable;
mod externals;
mod includes;
mod library;
mod mpi;
mod processor;
mod runtime;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::sync::Mutex;

use saccade_syntax::Preprocessor;

pub use executable::CBuild;
pub use includes::Search;
pub use mpi::MpiCompiler;
pub use processor::Processor;
pub use runtime::{INTERFACE_HEADER, unpack as unpack_runtime};

use crate::cache::{self, Cache, Key};
use crate::error::{Error, Result};
use crate::{interruption, words};

const TARGET: &str = env!("SACCADE_TARGET");

/// What gcc and clang read from the environment, and that changes their result.
const VARIABLES: [&str; 4] = [
    "CPATH",
    "C_INCLUDE_PATH",
    "LIBRARY_PATH",
    "SOURCE_DATE_EPOCH",
];

pub struct CCompiler {
    program: PathBuf,
    /// The rest of `CC`, as in `CC="ccache gcc"`.
    arguments: Vec<OsString>,
    /// Changes when the compiler is replaced or its environment differs.
    pub identity: Key,
    /// Of all the preprocessors that were asked for. A registered module brings flags of its own.
    preprocessor_flags: Mutex<Vec<OsString>>,
}

impl CCompiler {
    /// Starts no process once the cache knows this environment.
    pub fn find(cache: &Cache) -> Result<CCompiler> {
        let choices = [
            "CC".into(),
            "HOST_CC".into(),
            format!("CC_{TARGET}"),
            format!("CC_{}", TARGET.replace('-', "_")),
        ];
        let command = cache.remember(
            &Key::new("compiler", choices.map(env::var_os)),
            ask_cc_crate,
        )?;
        let mut arguments = words::decode(&command);
        let name = if arguments.is_empty() {
            OsString::new()
        } else {
            arguments.remove(0)
        };
        let program = which::which(&name).map_err(|_| {
            let advice = "install gcc or clang, or name one in the CC variable";
            Error::User(format!(
                "cannot find the C compiler `{}`: {advice}",
                name.display()
            ))
        })?;
        // Under a wrapper, the real compiler is the first argument.
        let wrapped = arguments.first().and_then(|word| which::which(word).ok());
        let stamps = (cache::stamp(&program), wrapped.as_deref().map(cache::stamp));
        let identity = Key::new(
            "compiler",
            (&program, &arguments, stamps, VARIABLES.map(env::var_os)),
        );
        Ok(CCompiler {
            program,
            arguments,
            identity,
            preprocessor_flags: Mutex::default(),
        })
    }

    pub fn preprocessor(&self, flags: Vec<OsString>) -> Preprocessor {
        self.preprocessor_flags
            .lock()
            .expect("no holder panics")
            .extend(flags.iter().cloned());
        Preprocessor {
            program: self.program.clone().into(),
            arguments: [self.arguments.clone(), flags].concat(),
        }
    }

    pub fn preprocessor_flags_so_far(&self) -> Vec<OsString> {
        self.preprocessor_flags
            .lock()
            .expect("no holder panics")
            .clone()
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        // Standard input is the program's, and messages are read in English.
        command
            .args(&self.arguments)
            .stdin(Stdio::null())
            .env("LC_ALL", "C");
        command
    }

    pub fn run(&self, command: &mut Command) -> Result<Output> {
        let started = {
            let _known_to_handler = interruption::hold_off();
            command
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
        };
        started
            .and_then(|child| child.wait_with_output())
            .map_err(Error::cannot("start the C compiler", &self.program))
    }
}

fn ask_cc_crate() -> Result<Vec<u8>> {
    let mut build = cc::Build::new();
    build
        .target(TARGET)
        .host(TARGET)
        .opt_level(0)
        .debug(false)
        .no_default_flags(true)
        .out_dir(env::temp_dir());
    build
        .cargo_metadata(false)
        .cargo_warnings(false)
        .cargo_output(false);
    let tool = build
        .try_get_compiler()
        .map_err(|cause| Error::User(format!("cannot find a C compiler: {cause}")))?;
    let command = tool.to_command();
    // The tool's own arguments come last. They hold CFLAGS, which could change the meaning of our C.
    let from_cc = command.get_args().len() - tool.args().len();
    Ok(words::encode(
        [command.get_program()]
            .into_iter()
            .chain(command.get_args().take(from_cc)),
    ))
}
