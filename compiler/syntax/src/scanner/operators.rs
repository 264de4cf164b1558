//! User operators: how their names are written, and the longest match among those known.

use std::collections::BTreeSet;

use crate::lexer::{Kind, Token, token_at};
use crate::text::Text;

/// Bounds the search for the longest match.
pub const MAX_OPERATOR_BYTES: usize = 64;

#[derive(Default)]
pub struct Operators {
    names: BTreeSet<Vec<u8>>,
    first_bytes: BTreeSet<u8>,
    longest: usize,
}

impl Operators {
    pub fn add(&mut self, name: &str) {
        self.first_bytes.extend(name.bytes().next());
        self.longest = self.longest.max(name.len());
        self.names.insert(name.into());
    }

    /// The longest operator that starts where `token` does and outreaches it; otherwise `token`.
    pub fn longest_match(&self, text: &Text, token: Token) -> Token {
        let rest = &text.bytes[token.start as usize..];
        if !rest
            .first()
            .is_some_and(|byte| self.first_bytes.contains(byte))
        {
            return token;
        }
        let shortest = if token.kind == Kind::Unknown {
            1
        } else {
            token.range().len() + 1
        };
        let found = (shortest..=self.longest.min(rest.len()))
            .rfind(|&length| self.names.contains(&rest[..length]));
        found.map_or(token, |length| {
            Token::new(Kind::Operator, token.start..token.start + length as u32)
        })
    }
}

/// The name that starts at `first`, read as in a definition or a list of symbols: all up to a blank or a delimiter.
pub fn free_name(text: &Text, first: Token) -> Option<Token> {
    let rest = &text.bytes[first.start as usize..];
    let ends = |offset: usize| match rest[offset..] {
        [b'/', b'/' | b'*', ..] => true,
        [byte, ..] => byte <= b' ' || b"(),{};[]'\"".contains(&byte),
        [] => true,
    };
    // Far enough to tell that an operator is too long, but not so far that a line without blanks takes quadratic time.
    let limit = first.range().len() + 4 * MAX_OPERATOR_BYTES;
    let starts_character = |offset: usize| rest[offset] & 0xc0 != 0x80;
    let length = (0..rest.len())
        .find(|&offset| ends(offset) || (offset >= limit && starts_character(offset)));
    let length = length.unwrap_or(rest.len());
    let name = Token::new(Kind::Identifier, first.start..first.start + length as u32);
    let allowed = match first.kind {
        Kind::Number => false,
        Kind::Identifier => text.after(first).kind != Kind::Colons,
        Kind::Operator | Kind::Unknown => true,
        _ => name.end > first.end,
    };
    (allowed && length > 0).then_some(name)
}

/// Whether the lexer needs to be told of this function name.
pub fn is_user_operator(name: &[u8]) -> bool {
    let token = token_at(name, 0);
    token.kind == Kind::Unknown || (token.end as usize) < name.len()
}
