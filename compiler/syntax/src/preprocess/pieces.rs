//! Cuts source and preprocessed text alike into pieces that can be compared: words, quoted literals and single marks.

use std::ops::Range;

use crate::lexer::quoted_length;

#[derive(Clone, Copy)]
pub struct Piece {
    pub start: u32,
    pub end: u32,
    /// From 1.
    pub line: u32,
    /// Whether a directive lies between this piece and the one before.
    pub follows_directive: bool,
}

impl Piece {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A `#line` directive.
pub struct Renumbering {
    /// The number of pieces before it.
    pub position: usize,
    /// The true number of the next line.
    pub line: u32,
    pub number: u32,
}

/// A source file without its comments and directives. Pragmas stay, as they do in the preprocessor's output.
#[derive(Default)]
pub struct Pieces {
    pub pieces: Vec<Piece>,
    pub renumberings: Vec<Renumbering>,
}

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// The length of the piece that starts `rest`.
pub fn piece_length(rest: &[u8]) -> usize {
    match rest[0] {
        quote @ (b'"' | b'\'') => 1 + quoted_length(&rest[1..], quote).0,
        _ => rest
            .iter()
            .take_while(|&&byte| is_word_byte(byte))
            .count()
            .max(1),
    }
}

/// The length of the blank, comment or line continuation that starts `rest`.
fn gap_length(rest: &[u8]) -> Option<usize> {
    let is_continued = |end: usize| matches!(rest[..end], [.., b'\\'] | [.., b'\\', b'\r']);
    Some(match rest {
        [b'/', b'*', inside @ ..] => inside
            .windows(2)
            .position(|pair| pair == b"*/")
            .map_or(rest.len(), |end| end + 4),
        [b'/', b'/', ..] => (0..rest.len())
            .find(|&end| rest[end] == b'\n' && !is_continued(end))
            .unwrap_or(rest.len()),
        [b'\\', b'\n', ..] => 2,
        [b'\\', b'\r', b'\n', ..] => 3,
        [byte, ..] if byte.is_ascii_whitespace() => 1,
        _ => return None,
    })
}

impl Pieces {
    pub fn of(source: &[u8]) -> Pieces {
        let mut result = Pieces::default();
        let (mut offset, mut line, mut line_start, mut follows_directive) = (0, 1, 0, false);
        while offset < source.len() {
            let rest = &source[offset..];
            let gap = gap_length(rest);
            let length = gap.unwrap_or_else(|| piece_length(rest));
            if gap.is_none() {
                result.pieces.push(Piece {
                    start: offset as u32,
                    end: (offset + length) as u32,
                    line,
                    follows_directive,
                });
                follows_directive = false;
            }
            line += rest[..length].iter().filter(|&&byte| byte == b'\n').count() as u32;
            offset += length;
            if rest[0] == b'\n' || offset == source.len() {
                follows_directive |= result.end_line(source, line_start, line);
                line_start = result.pieces.len();
            }
        }
        result
    }

    /// Deals with the pieces since `start` if they are a directive, and tells whether they were.
    fn end_line(&mut self, source: &[u8], start: usize, next_line: u32) -> bool {
        let word = |index: usize| {
            self.pieces
                .get(start + index)
                .map_or(&[][..], |piece| &source[piece.range()])
        };
        if word(0) != b"#" {
            return false;
        }
        if word(1) == b"pragma" {
            self.pieces[start].follows_directive = true;
            return true;
        }
        if let Ok(number) =
            String::from_utf8_lossy(word(if word(1) == b"line" { 2 } else { 1 })).parse()
        {
            self.renumberings.push(Renumbering {
                position: start,
                line: next_line,
                number,
            });
        }
        self.pieces.truncate(start);
        true
    }
}
