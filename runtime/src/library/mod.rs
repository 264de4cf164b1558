//! The externals of the standard library.
//!
//! Each `sac_*` function is declared in a module of `stdlib/`, and that declaration is its contract: it passes live
//! pointers, and as many elements as the counts beside them say.

/// Returns from the enclosing function with an error for the user.
#[macro_export]
macro_rules! refuse {
    ($($message:tt)*) => { return Err(std::io::Error::other(format!($($message)*))) };
}

pub mod abi;
mod calendar;
mod columns;
mod errno;
mod fibre;
mod file_system;
mod files;
mod format;
mod image;
mod list;
mod long_options;
mod options;
mod print;
mod process;
mod random;
mod scan;
mod stream;
mod string_array;
mod strings;
mod tagged;
mod timers;

use std::io::{Cursor, Result, Write};

pub use format::formatted_message;
pub(crate) use random::Generators;
pub use tagged::type_name;

/// Runs the body of an external, and stops the program if it fails.
///
/// `fail` does not unwind, so it is called only once the body's values and the error itself have been dropped.
pub fn checked<T>(body: impl FnOnce() -> Result<T>) -> T {
    body().unwrap_or_else(|error| stop(error))
}

#[cold]
fn stop(error: std::io::Error) -> ! {
    let mut message = Cursor::new([0; 1024]);
    // A longer message is cut off.
    let _ = write!(message, "{error}");
    drop(error);
    let bytes = &message.get_ref()[..message.position() as usize];
    crate::error::fail(format_args!(
        "{}",
        bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    ))
}

/// A user's text as messages show it.
pub fn quoted(text: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(text))
}

/// A count that the user gave; `what` names it in the error.
fn non_negative(count: i32, what: &str) -> Result<usize> {
    let Ok(count) = usize::try_from(count) else {
        refuse!("{what} must not be negative, but is {count}")
    };
    Ok(count)
}

/// A length or position as SaC's `int`.
fn to_int(size: usize) -> Result<i32> {
    let Ok(size) = i32::try_from(size) else {
        refuse!("the size {size} does not fit an int")
    };
    Ok(size)
}
