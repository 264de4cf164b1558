//! The tokens that can be told apart without context. [`crate::scanner`] refines them.

use std::ops::Range;

use logos::{Lexer, Logos};

use crate::ast::BaseType;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(source = [u8])]
pub enum Kind {
    #[regex(r"[ \t\r\n\x0b\x0c]+")]
    #[token("//", line_comment)]
    Blank,
    /// Holds whether it is closed.
    #[token("/*", block_comment)]
    Comment(bool),

    #[regex("[A-Za-z_][A-Za-z0-9_]*")]
    Identifier,
    #[regex(r"\.?[0-9]", number)]
    Number,
    /// Holds whether it is closed.
    #[token("'", |lexer| quoted(lexer, b'\''))]
    Char(bool),
    /// Holds whether it is closed.
    #[token("\"", |lexer| quoted(lexer, b'"'))]
    String(bool),
    #[token("true", |_| true)]
    #[token("false", |_| false)]
    Bool(bool),

    #[token("bool", |_| BaseType::Bool)]
    #[token("char", |_| BaseType::Char)]
    #[token("byte", |_| BaseType::Byte)]
    #[token("short", |_| BaseType::Short)]
    #[token("int", |_| BaseType::Int)]
    #[token("long", |_| BaseType::Long)]
    #[token("longlong", |_| BaseType::LongLong)]
    #[token("ubyte", |_| BaseType::UByte)]
    #[token("ushort", |_| BaseType::UShort)]
    #[token("uint", |_| BaseType::UInt)]
    #[token("ulong", |_| BaseType::ULong)]
    #[token("ulonglong", |_| BaseType::ULongLong)]
    #[token("float", |_| BaseType::Float)]
    #[token("double", |_| BaseType::Double)]
    BaseType(BaseType),

    #[token("class")]
    Class,
    #[token("classtype")]
    Classtype,
    #[token("deprecated")]
    Deprecated,
    #[token("do")]
    Do,
    #[token("else")]
    Else,
    #[token("export")]
    Export,
    #[token("external")]
    External,
    #[token("for")]
    For,
    #[token("if")]
    If,
    #[token("import")]
    Import,
    #[token("inline")]
    Inline,
    #[token("module")]
    Module,
    #[token("noinline")]
    Noinline,
    #[token("objdef")]
    Objdef,
    #[token("provide")]
    Provide,
    #[token("return")]
    Return,
    #[token("specialize")]
    Specialize,
    #[token("struct")]
    Struct,
    #[token("typedef")]
    Typedef,
    #[token("use")]
    Use,
    #[token("void")]
    Void,
    #[token("while")]
    While,
    #[token("with")]
    With,

    #[token("(")]
    OpenParen,
    #[token(")")]
    CloseParen,
    #[token("[")]
    OpenBracket,
    #[token("]")]
    CloseBracket,
    #[token("{")]
    OpenBrace,
    #[token("}")]
    CloseBrace,
    #[token(",")]
    Comma,
    #[token(";")]
    Semicolon,
    #[token(":")]
    Colon,
    #[token("::")]
    Colons,
    #[token("?")]
    Question,
    #[token(".")]
    Dot,
    #[token("...")]
    Ellipsis,
    #[token("->")]
    Arrow,
    #[token("#")]
    Hash,
    #[token("=")]
    Assign,
    #[regex(r"([-+*/%&|^]|<<|>>)=")]
    CompoundAssign,
    #[regex(r"[-+*/%!~&|^<>]|\+\+|--|<<|>>|[<>=!]=|&&|\|\|")]
    Operator,

    Unknown,
    End,

    // Only the scanner makes the rest.
    /// `M::name`, unless it is a type, an operator or a constructor.
    Qualified,
    TypeName,
    /// A struct's name before the `{` of its values.
    Constructor,
    OpenComprehension,
    /// The `(` before the parameters of an anonymous function.
    OpenLambda,
    /// The `->` of an anonymous function.
    MapsTo,
    Const,
    OpenTypeParameters,
    CloseTypeParameters,
    /// The `|` before constraints or a comprehension's range.
    Bar,
    /// `<` or `<=` beside an index.
    Relation,
    Step,
    Width,
    All,
    Except,
    Pragma,
}

impl Kind {
    /// The bracket that closes this one, if it opens.
    pub fn closer(self) -> Option<Kind> {
        match self {
            Kind::OpenParen | Kind::OpenLambda => Some(Kind::CloseParen),
            Kind::OpenBracket => Some(Kind::CloseBracket),
            Kind::OpenBrace | Kind::OpenComprehension => Some(Kind::CloseBrace),
            _ => None,
        }
    }

    pub fn closes(self) -> bool {
        matches!(
            self,
            Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace
        )
    }
}

/// Offsets into the [`crate::text::Text`]. `M::name` is one token.
#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub start: u32,
    /// Equal to `start`, like `name_start`, if there is no `M::`.
    pub module_end: u32,
    pub name_start: u32,
    pub end: u32,
}

impl Token {
    pub fn new(kind: Kind, range: Range<u32>) -> Token {
        Token {
            kind,
            start: range.start,
            module_end: range.start,
            name_start: range.start,
            end: range.end,
        }
    }

    pub fn with_kind(self, kind: Kind) -> Token {
        Token { kind, ..self }
    }

    pub fn range(self) -> Range<u32> {
        self.start..self.end
    }

    pub fn module(self) -> Option<Range<u32>> {
        (self.module_end > self.start).then_some(self.start..self.module_end)
    }

    pub fn name(self) -> Range<u32> {
        self.name_start..self.end
    }
}

/// The first token at or after `position`.
pub fn token_at(bytes: &[u8], position: u32) -> Token {
    let mut lexer = Kind::lexer(&bytes[position as usize..]);
    loop {
        let kind = lexer
            .next()
            .map_or(Kind::End, |kind| kind.unwrap_or(Kind::Unknown));
        if !matches!(kind, Kind::Blank | Kind::Comment(true)) {
            let Range { start, end } = lexer.span();
            return Token::new(kind, position + start as u32..position + end as u32);
        }
    }
}

fn line_comment(lexer: &mut Lexer<Kind>) {
    lexer.bump(
        lexer
            .remainder()
            .iter()
            .take_while(|&&byte| byte != b'\n')
            .count(),
    );
}

fn block_comment(lexer: &mut Lexer<Kind>) -> bool {
    let end = lexer.remainder().windows(2).position(|pair| pair == b"*/");
    lexer.bump(end.map_or(0, |end| end + 2));
    end.is_some()
}

fn quoted(lexer: &mut Lexer<Kind>, quote: u8) -> bool {
    let (length, closed) = quoted_length(lexer.remainder(), quote);
    lexer.bump(length);
    closed
}

/// How far a literal reaches after its opening quote, and whether it is closed on that line.
pub fn quoted_length(rest: &[u8], quote: u8) -> (usize, bool) {
    let mut length = 0;
    loop {
        match rest[length..] {
            [] | [b'\n' | b'\r', ..] => return (length, false),
            [b'\\', b'\r', b'\n', ..] => length += 3,
            [b'\\', _, ..] => length += 2,
            [byte, ..] if byte == quote => return (length + 1, true),
            _ => length += 1,
        }
    }
}

/// Takes all that could belong to the number, so that a wrong suffix is reported as one.
fn number(lexer: &mut Lexer<Kind>) {
    let exponent = if matches!(lexer.remainder(), [b'x' | b'X', ..]) {
        b'p'
    } else {
        b'e'
    };
    let mut previous = b'0';
    let length = lexer.remainder().iter().take_while(|&&byte| {
        let is_sign = matches!(byte, b'+' | b'-') && previous == exponent;
        previous = byte.to_ascii_lowercase();
        is_sign || byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.')
    });
    let length = length.count();
    lexer.bump(length);
}
