//! The text that is parsed, which may be the preprocessor's output, and where each part of it came from.

use std::borrow::Cow;
use std::ops::Range;

use crate::ast::{Ident, Name};
use crate::lexer::{Token, token_at};
use crate::{FileId, Span};

pub struct Text {
    pub bytes: Vec<u8>,
    pub file: FileId,
    /// The offset and source of each piece, in order. `None` if `bytes` is the file's own text.
    pub origins: Option<Vec<(u32, Span)>>,
}

impl Text {
    pub fn token_at(&self, position: u32) -> Token {
        token_at(&self.bytes, position)
    }

    pub fn after(&self, token: Token) -> Token {
        self.token_at(token.end)
    }

    pub fn slice(&self, range: Range<u32>) -> &[u8] {
        &self.bytes[range.start as usize..range.end as usize]
    }

    pub fn string(&self, range: Range<u32>) -> Cow<'_, str> {
        String::from_utf8_lossy(self.slice(range))
    }

    pub fn spells(&self, token: Token, word: &str) -> bool {
        self.slice(token.range()) == word.as_bytes()
    }

    pub fn on_one_line(&self, first: Token, second: Token) -> bool {
        !self.slice(first.end..second.start).contains(&b'\n')
    }

    pub fn span(&self, range: Range<u32>) -> Span {
        let Some(origins) = &self.origins else {
            return Span {
                file: self.file,
                start: range.start,
                end: range.end,
            };
        };
        let origin = |offset: u32| match origins.partition_point(|&(start, _)| start <= offset) {
            0 => Span {
                file: self.file,
                start: 0,
                end: 0,
            },
            count => origins[count - 1].1,
        };
        origin(range.start).to(origin(range.end.saturating_sub(1)))
    }

    pub fn ident(&self, range: Range<u32>) -> Ident {
        Ident {
            text: self.string(range.clone()).into_owned(),
            span: self.span(range),
        }
    }

    pub fn name(&self, token: Token) -> Name {
        Name {
            module: token.module().map(|module| self.ident(module)),
            ident: self.ident(token.name()),
        }
    }
}
