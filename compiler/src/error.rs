//! Why a command failed.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::{fmt, io};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub enum Error {
    /// Mistakes in the source, rendered with their places.
    Source(String),
    /// A problem outside the source: a file, a flag or a tool.
    User(String),
    /// A fault of ours.
    Internal(String),
}

impl Error {
    /// For `map_err`: "cannot `action` `path`: cause".
    pub fn cannot(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
        move |cause| Error::User(format!("cannot {action} `{}`: {cause}", path.display()))
    }

    pub fn report(&self) -> ExitCode {
        show(self);
        // The status of a panic, which is the other way that our faults end.
        ExitCode::from(if matches!(self, Error::Internal(_)) {
            101
        } else {
            1
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Error::Source(diagnostics) => f.write_str(diagnostics),
            Error::User(message) => writeln!(f, "error: {}", message.trim_end()),
            Error::Internal(message) => {
                writeln!(f, "internal compiler error: {}", message.trim_end())?;
                writeln!(
                    f,
                    "This is a fault in Saccade, not in your program. Please report it."
                )
            }
        }
    }
}

/// Writes to standard error, without colours unless that is a terminal.
pub fn show(message: &dyn fmt::Display) {
    // There is nowhere left to report a failure.
    let _ = write!(anstream::stderr(), "{message}");
}
