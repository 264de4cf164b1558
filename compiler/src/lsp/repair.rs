//! Makes text with syntax errors parse, by blanking the broken parts, so that the rest is still understood.
//! Every byte keeps its offset.

use std::ops::Range;

use saccade_format::Vocabulary;
use saccade_format::tokens::{self, Kind, Token};

pub fn code(text: &str) -> Vec<Token<'_>> {
    let vocabulary = Vocabulary::of(text.as_bytes(), &mut |_| None);
    tokens::read(text.as_bytes(), &vocabulary)
        .into_iter()
        .filter(Token::is_code)
        .collect()
}

/// The outermost pair of braces around an offset, with the head of its item.
pub struct Item {
    pub whole: Range<usize>,
    pub body: Range<usize>,
}

pub fn item_at(code: &[Token], offset: usize) -> Option<Item> {
    let (mut depth, mut start, mut body) = (0usize, 0, 0);
    for token in code {
        let end = token.range().end;
        match token.kind {
            Kind::OpenBrace if depth == 0 => (depth, body) = (1, end),
            Kind::OpenBrace => depth += 1,
            Kind::CloseBrace if depth == 1 && offset <= token.start => {
                return (offset >= start).then_some(Item {
                    whole: start..end,
                    body: body..token.start,
                });
            }
            Kind::CloseBrace => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 && matches!(token.kind, Kind::CloseBrace | Kind::Semicolon) {
            start = end;
        }
    }
    None
}

fn line_at(text: &str, offset: usize) -> Range<usize> {
    let offset = text.floor_char_boundary(offset);
    let end = text[offset..]
        .find('\n')
        .map_or(text.len(), |length| offset + length);
    text[..offset].rfind('\n').map_or(0, |at| at + 1)..end
}

/// The parts to blank for errors at these offsets, the gentlest choice first: lines, then whole bodies.
pub fn choices(text: &str, errors: &[usize], cursor: Option<usize>) -> Vec<Vec<Range<usize>>> {
    let code = code(text);
    // An unfinished statement shows as an error at the first token of the next line.
    let culprit = |&offset: &usize| {
        let before = code.iter().rfind(|token| token.start < offset);
        let is_unfinished = |token: &&Token| {
            !matches!(
                token.kind,
                Kind::Semicolon | Kind::OpenBrace | Kind::CloseBrace
            )
        };
        before
            .filter(is_unfinished)
            .map_or(offset, |token| token.start)
    };
    let body = |offset: usize| match item_at(&code, offset) {
        Some(item) if item.body.contains(&offset) || item.body.end == offset => item.body,
        Some(item) => item.whole,
        None => line_at(text, offset),
    };
    let mut choices: Vec<Vec<_>> = cursor
        .map(|cursor| vec![line_at(text, cursor)])
        .into_iter()
        .collect();
    choices.push(
        errors
            .iter()
            .map(culprit)
            .map(|offset| line_at(text, offset))
            .collect(),
    );
    choices.push(errors.iter().map(culprit).chain(cursor).map(body).collect());
    choices.dedup();
    choices
}

pub fn blanked(text: &str, parts: &[Range<usize>]) -> String {
    let mut bytes = text.as_bytes().to_vec();
    for part in parts {
        bytes[part.clone()]
            .iter_mut()
            .filter(|byte| **byte != b'\n')
            .for_each(|byte| *byte = b' ');
    }
    String::from_utf8(bytes).expect("parts end between characters")
}
