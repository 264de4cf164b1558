//! The user's command that calls a library, which stands in for a program when a file has no `main`.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::error::{Error, Result};
use crate::options::{Library, LibraryKind, Options};

pub struct Host {
    program: OsString,
    /// Lists the folders in which the host looks for the library.
    variable: &'static str,
}

impl Host {
    /// The first argument is then the host's program. Gives the other arguments too.
    pub fn of<'a>(
        options: &Options,
        arguments: &'a [OsString],
    ) -> Result<(Option<Host>, &'a [OsString])> {
        let Some(Library { kind, name }) = &options.library else {
            return Ok((None, arguments));
        };
        let Some((program, rest)) = arguments.split_first() else {
            return Err(Error::User(format!(
                "this file has no `main`, so name a command that calls it, as in `-- python bench.py` for a script \
                 that imports `{name}`, or `--lib -- ./host` for a program that is linked with it"
            )));
        };
        let variable = if *kind == LibraryKind::Python {
            "PYTHONPATH"
        } else {
            "LD_LIBRARY_PATH"
        };
        Ok((
            Some(Host {
                program: program.clone(),
                variable,
            }),
            rest,
        ))
    }

    /// A command that finds this build of the library when it runs in `folder`.
    pub fn command(&self, library: &Path, folder: &Path) -> Result<Command> {
        // An older build there would be found first.
        let older = folder.join(library.file_name().expect("a library is a file"));
        if older.exists() {
            fs::copy(library, &older).map_err(Error::cannot("write", &older))?;
        }
        let others = env::var_os(self.variable).filter(|list| !list.is_empty());
        let own = library
            .parent()
            .expect("it lies in a folder")
            .as_os_str()
            .to_owned();
        let mut command = Command::new(&self.program);
        command.env(
            self.variable,
            [own]
                .into_iter()
                .chain(others)
                .collect::<Vec<_>>()
                .join(OsStr::new(":")),
        );
        Ok(command)
    }
}
