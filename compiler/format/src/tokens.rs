//! A file's tokens as they were written, with its comments and directives.

use std::ops::Range;

pub use saccade_syntax::lexer::Kind;
use saccade_syntax::lexer::token_at;

use crate::{Refusal, Vocabulary};

/// Beside the lexer's kinds, `Comment` is a comment of either sort, `Hash` a whole directive, `Blank` a backslash that
/// joins two lines, and `Operator` also a user's operator.
#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a [u8],
    pub start: usize,
    /// The white space before it.
    pub gap: &'a [u8],
}

impl<'a> Token<'a> {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub fn is(&self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    pub fn is_code(&self) -> bool {
        !matches!(self.kind, Kind::Comment(_) | Kind::Hash | Kind::Blank)
    }

    pub fn line_breaks(&self) -> usize {
        self.gap.iter().filter(|&&byte| byte == b'\n').count()
    }

    /// The white space before it on its own line.
    pub fn indentation(&self) -> &'a [u8] {
        self.gap
            .rsplit(|&byte| byte == b'\n')
            .next()
            .unwrap_or_default()
    }

    /// A directive's name and the rest of it.
    pub fn directive(&self) -> Option<(&'a [u8], &'a [u8])> {
        let text = self
            .text
            .strip_prefix(b"#")
            .filter(|_| self.kind == Kind::Hash)?
            .trim_ascii_start();
        let (name, rest) = text.split_at(
            text.iter()
                .take_while(|byte| byte.is_ascii_alphabetic())
                .count(),
        );
        Some((name, rest.trim_ascii_start()))
    }

    /// The lines of a comment may have moved together.
    pub(crate) fn is_same(&self, other: &Token) -> bool {
        let ink = |token: &Token| {
            token
                .text
                .iter()
                .copied()
                .filter(|byte| !byte.is_ascii_whitespace())
                .collect::<Vec<_>>()
        };
        self.text == other.text || matches!(self.kind, Kind::Comment(_)) && ink(self) == ink(other)
    }

    pub(crate) fn refusal(&self, message: &'static str) -> Refusal {
        Refusal {
            message,
            place: self.range(),
        }
    }
}

pub fn read<'a>(text: &'a [u8], vocabulary: &Vocabulary) -> Vec<Token<'a>> {
    let mut tokens = Vec::new();
    let (mut end, mut is_first_in_line) = (mark_length(text), true);
    loop {
        let start = end
            + text[end..]
                .iter()
                .take_while(|&&byte| is_blank(byte))
                .count();
        if start == text.len() {
            return tokens;
        }
        let gap = &text[end..start];
        is_first_in_line |= gap.contains(&b'\n');
        let (kind, length) = match text[start] {
            b'#' if is_first_in_line => (Kind::Hash, directive_length(&text[start..])),
            _ => first(&text[start..], vocabulary),
        };
        end = start + length;
        tokens.push(Token {
            kind,
            text: &text[start..end],
            start,
            gap,
        });
        is_first_in_line &= matches!(kind, Kind::Comment(_));
    }
}

/// Of the byte order mark, if the text starts with one.
pub(crate) fn mark_length(text: &[u8]) -> usize {
    if text.starts_with("\u{feff}".as_bytes()) {
        '\u{feff}'.len_utf8()
    } else {
        0
    }
}

fn is_blank(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == 0x0b
}

/// The kind and length of the token or comment that starts the text.
pub(crate) fn first(text: &[u8], vocabulary: &Vocabulary) -> (Kind, usize) {
    if let Some(found) = comment(text) {
        return found;
    }
    if let Some(length) = splice_length(text) {
        return (Kind::Blank, length);
    }
    let token = token_at(text, 0);
    let length = token.end as usize;
    match (vocabulary.operator_length(text), token.kind) {
        (Some(longest), kind) if longest > length || kind == Kind::Unknown => {
            (Kind::Operator, longest)
        }
        (_, Kind::Hash) => (Kind::Unknown, length),
        (_, kind) => (kind, length),
    }
}

fn splice_length(text: &[u8]) -> Option<usize> {
    [&b"\\\n"[..], b"\\\r\n"]
        .into_iter()
        .find(|splice| text.starts_with(splice))
        .map(<[u8]>::len)
}

fn comment(text: &[u8]) -> Option<(Kind, usize)> {
    match text {
        [b'/', b'*', inside @ ..] => {
            let end = inside.windows(2).position(|pair| pair == b"*/");
            Some((
                Kind::Comment(end.is_some()),
                end.map_or(text.len(), |end| end + 4),
            ))
        }
        [b'/', b'/', ..] => Some((Kind::Comment(true), line_length(text, |_| 1))),
        _ => None,
    }
}

/// Up to the end of the line, with the lines that backslashes join to it. `step` passes over what may hide an end.
fn line_length(text: &[u8], step: impl Fn(&[u8]) -> usize) -> usize {
    let mut length = 0;
    while length < text.len() && text[length] != b'\n' {
        length += splice_length(&text[length..]).unwrap_or_else(|| step(&text[length..]));
    }
    // Without the blanks after it, a last backslash would join the next line.
    let trimmed = text[..length].trim_ascii_end();
    if trimmed.ends_with(b"\\") {
        text[..length]
            .strip_suffix(b"\r")
            .map_or(length, <[u8]>::len)
    } else {
        trimmed.len()
    }
}

fn plain_line_length(text: &[u8]) -> usize {
    line_length(text, |rest| match rest[0] {
        b'"' | b'\'' => token_at(rest, 0).end as usize,
        _ => comment(rest).map_or(1, |(_, length)| length),
    })
}

/// The text that `#if 0` skips need not be SaC, so it counts as part of the directive.
fn directive_length(text: &[u8]) -> usize {
    let line = |start: usize| {
        let text = &text[start..start + plain_line_length(&text[start..])];
        Token {
            kind: Kind::Hash,
            text,
            start,
            gap: b"",
        }
    };
    let mut end = line(0).text.len();
    let is_skipped = |(name, rest): (&[u8], &[u8])| {
        name == b"if" && rest.split(|&byte| is_blank(byte)).next() == Some(b"0")
    };
    let mut depth = usize::from(line(0).directive().is_some_and(is_skipped));
    while depth > 0 && !text[end..].trim_ascii_start().is_empty() {
        let next = line(text.len() - text[end..].trim_ascii_start().len());
        match next.directive().map(|(name, _)| name) {
            Some(b"if" | b"ifdef" | b"ifndef") => depth += 1,
            Some(b"endif" | b"else" | b"elif") if depth == 1 => break,
            Some(b"endif") => depth -= 1,
            _ => {}
        }
        end = next.range().end;
    }
    end
}
