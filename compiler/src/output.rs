//! Writes results so that a failure leaves the old file, or none, and never a part of the new one.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use crate::cache::Inputs;
use crate::error::{Error, Result};
use crate::interruption;

/// Permissions, before the umask.
pub const TEXT: u32 = 0o666;
pub const EXECUTABLE: u32 = 0o777;

pub fn write(path: &Path, contents: &[u8], mode: u32, inputs: &Inputs) -> Result<()> {
    let place = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    if inputs
        .paths()
        .any(|input| fs::canonicalize(input).is_ok_and(|input| input == place))
    {
        return Err(Error::User(format!(
            "the output `{}` would overwrite a source of the program",
            path.display()
        )));
    }
    replace(&place, contents, mode, None).map_err(Error::cannot("write", path))
}

/// Changes a user's file, or the one that it links to, and keeps its permissions.
pub fn rewrite(path: &Path, contents: &[u8]) -> Result<()> {
    let attempt = || {
        let permissions = fs::metadata(path)?.permissions();
        if permissions.readonly() {
            return Err(io::Error::other("it is read-only"));
        }
        replace(
            &fs::canonicalize(path)?,
            contents,
            permissions.mode(),
            Some(permissions),
        )
    };
    attempt().map_err(Error::cannot("write", path))
}

/// `exact` overrules the umask.
fn replace(
    path: &Path,
    contents: &[u8],
    mode: u32,
    exact: Option<fs::Permissions>,
) -> io::Result<()> {
    // A device or a pipe, such as /dev/null, must stay what it is.
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return fs::write(path, contents);
    }
    let folder = path.parent().unwrap_or(Path::new(""));
    let _whole_or_absent = interruption::hold_off();
    let create = |name: &Path| {
        fs::OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(name)
    };
    let mut file = tempfile::Builder::new().make_in(folder, create)?;
    file.as_file_mut().write_all(contents)?;
    exact.map_or(Ok(()), |permissions| {
        file.as_file().set_permissions(permissions)
    })?;
    file.persist(path)?;
    Ok(())
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
pub fn print(contents: &[u8]) -> Result<()> {
    let mut stdout = io::stdout();
    match stdout.write_all(contents).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(Error::User(format!(
            "cannot write to standard output: {cause}"
        ))),
        _ => Ok(()),
    }
}
