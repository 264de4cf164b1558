//! The words of the IR's text.

use logos::Logos;

use crate::{Literal, Scalar};

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"[ \t\r]+|//[^\n]*")]
pub enum Kind {
    #[regex(r"[A-Za-z_][A-Za-z_0-9]*")]
    Word,
    #[regex(r"-?[0-9]+(\.[0-9]+)?(e-?[0-9]+)?([a-df-z][a-z0-9]*)?|-inff?")]
    Number,
    #[regex(r#""([^"\\\n]|\\.)*""#)]
    Text,
    #[regex(r"\.\.|>=|==|[-+*=,:|()\[\]{}\n]")]
    Sign,
}

#[derive(Clone, Copy)]
pub struct Token<'t> {
    /// `None` for a character that starts no token.
    pub kind: Option<Kind>,
    pub text: &'t str,
    pub offset: usize,
}

pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let token = |(kind, span): (Result<Kind, ()>, std::ops::Range<usize>)| Token {
        kind: kind.ok(),
        offset: span.start,
        text: &text[span],
    };
    Kind::lexer(text).spanned().map(token).collect()
}

pub fn scalar(name: &str) -> Option<Scalar> {
    use Scalar::*;
    [
        Bool, Char, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64, Index,
    ]
    .into_iter()
    .find(|scalar| scalar.name() == name)
}

pub fn literal(text: &str) -> Option<Literal> {
    if let Ok(truth) = text.parse() {
        return Some(Literal::bool(truth));
    }
    let (digits, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let integer_type = if suffix.is_empty() {
        Some(Scalar::Index)
    } else {
        scalar(suffix)
    };
    if let (Ok(integer), Some(scalar)) = (digits.parse(), integer_type) {
        return Some(Literal::integer(scalar, integer));
    }
    match text.parse() {
        Ok(real) => Some(Literal::real(Scalar::F64, real)),
        Err(_) => Some(Literal::real(
            Scalar::F32,
            text.strip_suffix('f')?.parse::<f32>().ok()?.into(),
        )),
    }
}

/// The bytes between the quotes, with the escapes of `escape_ascii` undone.
pub fn unquoted(text: &str) -> Option<Vec<u8>> {
    let mut rest = &text.as_bytes()[1..text.len() - 1];
    let mut bytes = Vec::new();
    loop {
        let (byte, after) = match rest {
            [] => return Some(bytes),
            [b'\\', b'n', after @ ..] => (b'\n', after),
            [b'\\', b'r', after @ ..] => (b'\r', after),
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', b'x', high, low, after @ ..] => (
                u8::from_str_radix(str::from_utf8(&[*high, *low]).ok()?, 16).ok()?,
                after,
            ),
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
        };
        bytes.push(byte);
        rest = after;
    }
}
