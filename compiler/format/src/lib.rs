//! The formatter. It works on the tokens of a file as it was written, before preprocessing, so it keeps comments,
//! directives and macros, and needs no valid program.
//!
//! It sets the indentation, the spaces within a line and the number of blank lines. Where lines break is left to the
//! author. Bytes stay bytes, so a comment in any encoding survives.

mod layout;
mod roles;
mod spacing;
pub mod tokens;
mod vocabulary;

use std::ops::Range;

pub use vocabulary::{Dependency, Vocabulary};

/// Why a text was left as it is.
#[derive(Debug, PartialEq)]
pub struct Refusal {
    pub message: &'static str,
    /// In bytes.
    pub place: Range<usize>,
}

pub fn format(text: &[u8], vocabulary: &Vocabulary) -> Result<Vec<u8>, Refusal> {
    let before = tokens::read(text, vocabulary);
    let roles = roles::assign(&before, vocabulary)?;
    let formatted = layout::write(&before, &roles, vocabulary);

    // A user's operator can be almost any text, so this is checked and not only argued.
    let after = tokens::read(&formatted, vocabulary);
    let is_kept = |at: usize| {
        after
            .get(at)
            .is_some_and(|token| token.is_same(&before[at]))
    };
    if let Some(changed) = (0..before.len()).find(|&at| !is_kept(at)) {
        return Err(before[changed].refusal("formatting would change this token"));
    }
    Ok([&text[..tokens::mark_length(text)], &formatted].concat())
}
