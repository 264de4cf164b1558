//! The user's MPI. Its compiler wrapper compiles the one C file that calls it, and links the program.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use super::{CCompiler, runtime};
use crate::cache::{self, Cache, Key};
use crate::error::{Error, Result};

/// By these the wrappers of Open MPI, MPICH and Intel MPI are told which C compiler to run.
const COMPILER_VARIABLES: [&str; 3] = ["OMPI_CC", "MPICH_CC", "I_MPI_CC"];
const OBJECT: &str = "link.o";

pub struct MpiCompiler {
    program: PathBuf,
    /// The rest of `MPICC`.
    arguments: Vec<String>,
    /// Changes when another MPI is chosen, or this one is replaced.
    pub identity: Key,
}

impl MpiCompiler {
    pub fn find() -> Result<Self> {
        let chosen = env::var("MPICC")
            .ok()
            .filter(|text| !text.trim().is_empty());
        let chosen = chosen.unwrap_or_else(|| "mpicc".to_owned());
        let mut arguments = shlex::split(&chosen)
            .filter(|_| !Path::new(&chosen).is_file())
            .unwrap_or_default();
        let name = if arguments.is_empty() {
            chosen
        } else {
            arguments.remove(0)
        };
        let program = which::which(&name).map_err(|_| {
            Error::User(format!(
                "--mpi needs MPI's compiler, but `{name}` cannot be found: install MPICH or Open MPI \
                 (`apt install mpich`, `dnf install openmpi-devel`), load your cluster's MPI module, \
                 or name the compiler in the MPICC variable"
            ))
        })?;
        let target = fs::canonicalize(&program).ok();
        let variables: [Option<OsString>; 3] = COMPILER_VARIABLES.map(env::var_os);
        let identity = Key::new(
            "mpi",
            (
                &program,
                target,
                &arguments,
                cache::stamp(&program),
                variables,
            ),
        );
        Ok(Self {
            program,
            arguments,
            identity,
        })
    }

    /// The wrapper runs the C compiler that made the other objects, unless the user has named one.
    pub fn command(&self, compiler: &CCompiler) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(&self.arguments)
            .stdin(Stdio::null())
            .env("LC_ALL", "C");
        for variable in COMPILER_VARIABLES {
            if env::var_os(variable).is_none() && compiler.arguments.is_empty() {
                command.env(variable, &compiler.program);
            }
        }
        command
    }

    /// The object through which the runtime calls this MPI. `folder` holds the runtime's files.
    pub fn object(&self, compiler: &CCompiler, folder: &Path, cache: &Cache) -> Result<PathBuf> {
        let key = Key::new("mpi link", (&self.identity, &compiler.identity));
        if let Some(entry) = cache.find(&key) {
            return Ok(entry.join(OBJECT));
        }
        let entry = cache.scratch()?;
        let mut command = self.command(compiler);
        command
            .args(["-std=gnu11", "-O2", "-c"])
            .arg(folder.join(runtime::MPI_LINK.0))
            .arg("-o")
            .arg(entry.path().join(OBJECT));
        let output = compiler.run(&mut command)?;
        if !output.status.success() {
            return Err(Error::User(format!(
                "`{}` cannot compile a program for MPI 3: install MPI's development files, or name another compiler in MPICC\n{}",
                self.program.display(),
                String::from_utf8_lossy(&output.stderr).trim_end()
            )));
        }
        Ok(cache.publish(&key, entry)?.join(OBJECT))
    }
}
