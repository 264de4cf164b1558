//! The layer between lexer and parser, which makes SaC's grammar LALR(1).
//!
//! It follows the brackets and the outline of each item, and so knows what a token means there: whether a name is
//! a type, how a run of symbols splits into operators, which `{` opens a comprehension, and which `|` and `<` belong
//! to a range rather than to an expression. It refuses only what no token can stand for; the rest is the parser's.

mod names;
mod operators;

use std::collections::BTreeSet;
use std::ops::Range;

use crate::lexer::{Kind, Token};
use crate::text::Text;
use crate::{Diagnostic, Interface, MAX_DEPTH, Modules, Sources, error, too_deep};
use operators::{Operators, free_name};

type Scanned<T> = Result<T, Vec<Diagnostic>>;

pub struct Scan {
    pub tokens: Vec<Token>,
    /// The tokens of each function definition. Only if the brackets match can parsing resume after one.
    pub functions: Vec<Range<usize>>,
    pub brackets_match: bool,
    /// The types and operators that the file defines or imports, and so could pass on.
    pub own: Interface,
}

/// How far the current item has come, outside all brackets.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Start,
    PragmaNames,
    TypeParameters,
    /// After a result's type, where the function's name may come.
    Results,
    Parameters,
    Constraints,
    /// In `module`, `class`, `use`, `import`, `export` or `provide`.
    Symbols,
    Typedef,
    Object,
}

/// What the tokens directly inside a pair of brackets are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Inside {
    Plain,
    Names,
    Partitions,
    /// The entries of a selection, where `::` may be two colons of a slice.
    Subscripts,
    /// A comprehension's index, which `->` ends.
    Index,
    /// A comprehension's element, which `|` ends.
    Element,
    /// A generator or a comprehension's range, after this many relations.
    Range(u8),
}

struct Bracket {
    closer: Kind,
    inside: Inside,
}

struct Scanner<'a> {
    text: &'a Text,
    sources: &'a mut Sources,
    modules: &'a mut dyn Modules,
    scan: Scan,
    brackets: Vec<Bracket>,
    stage: Stage,
    /// The index of the token that began the current item.
    item_start: usize,
    module_name: Option<String>,
    types: BTreeSet<Vec<u8>>,
    type_parameters: BTreeSet<&'a [u8]>,
    operators: Operators,
}

pub fn scan(text: &Text, sources: &mut Sources, modules: &mut dyn Modules) -> Scanned<Scan> {
    let mut scanner = Scanner {
        text,
        sources,
        modules,
        scan: Scan {
            tokens: Vec::new(),
            functions: Vec::new(),
            brackets_match: true,
            own: Interface::default(),
        },
        brackets: Vec::new(),
        stage: Stage::Start,
        item_start: 0,
        module_name: None,
        types: BTreeSet::new(),
        type_parameters: BTreeSet::new(),
        operators: Operators::default(),
    };
    let mut token = text.token_at(0);
    while token.kind != Kind::End && scanner.scan.brackets_match {
        token = text.token_at(scanner.advance(token)?);
    }
    scanner.scan.brackets_match &= scanner.brackets.is_empty();
    Ok(scanner.scan)
}

impl Scanner<'_> {
    /// Takes what starts at the lexer's token `first`, and returns the offset after it.
    fn advance(&mut self, first: Token) -> Scanned<u32> {
        if self.at(Stage::Results)
            && let Some((name, end)) = self.function_name(first)
        {
            self.define_function(name)?;
            self.scan.tokens.push(name);
            self.stage = Stage::Parameters;
            return Ok(end);
        }
        let token = match self.inside() {
            Inside::Names => free_name(self.text, first).unwrap_or(first),
            _ if self.at(Stage::TypeParameters) => self.type_parameter(first),
            _ => self.classify(first)?,
        };
        if token.kind == Kind::Hash && self.text.spells(self.text.after(token), "pragma") {
            return Ok(self.pragma(token));
        }
        self.refuse_malformed(token)?;
        if self.brackets.is_empty() {
            self.follow_item(token)?;
        }
        self.follow_brackets(token)?;
        self.scan.tokens.push(token);
        Ok(token.end)
    }

    fn at(&self, stage: Stage) -> bool {
        self.brackets.is_empty() && self.stage == stage
    }

    fn inside(&self) -> Inside {
        self.brackets
            .last()
            .map_or(Inside::Plain, |bracket| bracket.inside)
    }

    /// The kind of the token `distance` places back.
    fn behind(&self, distance: usize) -> Kind {
        self.scan
            .tokens
            .iter()
            .nth_back(distance - 1)
            .map_or(Kind::End, |token| token.kind)
    }

    fn classify(&mut self, first: Token) -> Scanned<Token> {
        let token = self.operators.longest_match(self.text, first);
        let kind = match (token.kind, self.text.slice(token.range()), self.inside()) {
            (Kind::Identifier, ..) => return self.classify_name(token),
            (Kind::Operator, b"|", Inside::Element) => Kind::Bar,
            (Kind::Operator, b"|", _) if self.at(Stage::Parameters) => Kind::Bar,
            (Kind::Operator, b"<" | b"<=", Inside::Range(0 | 1)) => Kind::Relation,
            (Kind::Colons, _, Inside::Subscripts) => {
                return Ok(Token::new(Kind::Colon, token.start..token.start + 1));
            }
            (Kind::Arrow, _, inside) if inside != Inside::Index => Kind::MapsTo,
            (Kind::OpenParen, ..) if self.opens_lambda(token) => Kind::OpenLambda,
            (Kind::OpenBrace, ..) if self.opens_comprehension(token) => Kind::OpenComprehension,
            _ if self.at(Stage::Start) && self.text.spells(first, "<") => {
                return Ok(first.with_kind(Kind::OpenTypeParameters));
            }
            (kind, ..) => kind,
        };
        Ok(token.with_kind(kind))
    }

    /// Whether `iv ->` or `[i, ., j] ->` follows.
    fn opens_comprehension(&self, brace: Token) -> bool {
        let mut token = self.text.after(brace);
        if token.kind == Kind::OpenBracket {
            token = self.text.after(token);
            while matches!(
                token.kind,
                Kind::Identifier | Kind::Comma | Kind::Dot | Kind::Ellipsis
            ) {
                token = self.text.after(token);
            }
        }
        matches!(token.kind, Kind::Identifier | Kind::CloseBracket)
            && self.text.after(token).kind == Kind::Arrow
    }

    /// Whether `x, y) ->` follows.
    fn opens_lambda(&self, paren: Token) -> bool {
        let mut token = self.text.after(paren);
        while matches!(token.kind, Kind::Identifier | Kind::Comma) {
            token = self.text.after(token);
        }
        token.kind == Kind::CloseParen
            && self
                .operators
                .longest_match(self.text, self.text.after(token))
                .kind
                == Kind::Arrow
    }

    /// Takes `#pragma` and its name, or skips a whole pragma that is only a hint.
    fn pragma(&mut self, hash: Token) -> u32 {
        let word = self.text.after(hash);
        let name = self.text.after(word);
        let argument = self.text.after(name);
        match self.text.slice(name.range()) {
            b"safe" | b"nocuda" => return name.end,
            b"wlcomp" | b"gpukernel" => {
                if let Some(end) = self.call_end(argument) {
                    return end;
                }
            }
            _ => {}
        }
        self.scan
            .tokens
            .push(Token::new(Kind::Pragma, hash.start..word.end));
        if !matches!(name.kind, Kind::Identifier | Kind::Noinline) {
            return word.end;
        }
        self.scan.tokens.push(name.with_kind(Kind::Identifier));
        let takes_names = self.text.spells(name, "effect") || self.text.on_one_line(name, argument);
        if self.at(Stage::Start) && argument.kind == Kind::Identifier && takes_names {
            self.stage = Stage::PragmaNames;
        }
        name.end
    }

    fn call_end(&self, function: Token) -> Option<u32> {
        let mut token = function;
        let mut depth = 0;
        loop {
            token = self.text.after(token);
            match token.kind {
                Kind::OpenParen => depth += 1,
                _ if depth == 0 => return None,
                Kind::CloseParen if depth == 1 => return Some(token.end),
                Kind::CloseParen => depth -= 1,
                Kind::End | Kind::Hash | Kind::Semicolon | Kind::Comment(_) => return None,
                _ => {}
            }
        }
    }

    fn refuse_malformed(&self, token: Token) -> Scanned<()> {
        let span = || self.text.span(token.range());
        Err(vec![match token.kind {
            Kind::Comment(_) => error("unterminated comment", span(), "no `*/` follows"),
            Kind::String(false) => error(
                "unterminated string",
                span(),
                "the line ends before the closing quote",
            ),
            Kind::Char(false) => error(
                "unterminated character",
                span(),
                "the line ends before the closing quote",
            ),
            Kind::Unknown => self.unknown_character(token),
            _ => return Ok(()),
        }])
    }

    fn unknown_character(&self, token: Token) -> Diagnostic {
        let mut span = self.text.span(token.start..token.start + 1);
        let source = &self.sources.file_text(span.file)[span.start as usize..];
        let byte = self.text.bytes[token.start as usize];
        // gcc spells a letter outside ASCII as `\U000000e9`, so the source has the better name for it.
        let foreign = source
            .char_indices()
            .take(span.range().len())
            .find(|(_, c)| !c.is_ascii());
        let mut character = char::from(byte);
        if let Some((offset, found)) = foreign.filter(|_| !byte.is_ascii() || byte == b'\\') {
            span.start += offset as u32;
            span.end = span.start + found.len_utf8() as u32;
            character = found;
        }
        let shown = if character == '\\' {
            "\\".to_owned()
        } else {
            character.escape_debug().to_string()
        };
        let help = match character {
            '@' => "help: a matrix product is written `LinearAlgebra::matmul(a, b)`",
            _ => {
                "help: names are made of ASCII letters, digits and `_`; an operator is defined before its use"
            }
        };
        error(
            format!("unexpected character `{shown}`"),
            span,
            "not part of any name or known operator",
        )
        .with_note(help)
    }

    fn follow_item(&mut self, token: Token) -> Scanned<()> {
        self.stage = match (token.kind, self.stage) {
            (
                Kind::Module
                | Kind::Class
                | Kind::Use
                | Kind::Import
                | Kind::Export
                | Kind::Provide,
                _,
            ) => {
                self.item_start = self.scan.tokens.len();
                Stage::Symbols
            }
            (Kind::Typedef | Kind::Classtype, _) => Stage::Typedef,
            (Kind::Objdef | Kind::Const, _) => Stage::Object,
            (Kind::Semicolon, _) => {
                self.learn_names()?;
                self.end_item();
                Stage::Start
            }
            (Kind::OpenTypeParameters, _) => Stage::TypeParameters,
            (Kind::CloseTypeParameters, _) | (Kind::Comma, Stage::Results) => Stage::Start,
            (Kind::BaseType(_) | Kind::TypeName | Kind::Void | Kind::Ellipsis, Stage::Start) => {
                Stage::Results
            }
            (_, Stage::Start) if self.behind(1) == Kind::Struct => Stage::Results,
            (Kind::Identifier | Kind::Qualified, Stage::PragmaNames)
                if self.text.after(token).kind != Kind::Comma =>
            {
                Stage::Start
            }
            (Kind::Bar, _) => Stage::Constraints,
            (_, stage) => stage,
        };
        Ok(())
    }

    fn end_item(&mut self) {
        self.stage = Stage::Start;
        self.item_start = self.scan.tokens.len() + 1;
        self.type_parameters.clear();
    }

    fn follow_brackets(&mut self, token: Token) -> Scanned<()> {
        if let Some(closer) = token.kind.closer() {
            if self.brackets.len() == MAX_DEPTH {
                return Err(vec![too_deep(self.text.span(token.range()))]);
            }
            let inside = match (token.kind, self.behind(1), self.inside()) {
                (Kind::OpenBrace, Kind::With, _) => Inside::Partitions,
                (Kind::OpenBrace, Kind::Colon | Kind::Except | Kind::Export | Kind::Provide, _)
                    if self.at(Stage::Symbols) =>
                {
                    Inside::Names
                }
                (Kind::OpenParen, Kind::OpenBrace | Kind::Semicolon, Inside::Partitions) => {
                    Inside::Range(0)
                }
                (Kind::OpenComprehension, ..) => Inside::Index,
                (Kind::OpenBracket, Kind::OpenBracket, Inside::Subscripts) => Inside::Subscripts,
                (Kind::OpenBracket, before, _)
                    if before.closes() || matches!(before, Kind::Identifier | Kind::Qualified) =>
                {
                    Inside::Subscripts
                }
                _ => Inside::Plain,
            };
            self.brackets.push(Bracket { closer, inside });
        } else if token.kind.closes() {
            self.scan.brackets_match = self
                .brackets
                .pop()
                .is_some_and(|bracket| bracket.closer == token.kind);
            let ends_body = self.at(Stage::Parameters) || self.at(Stage::Constraints);
            // In a constraint, the braces of a with-loop are followed by `:`.
            if ends_body
                && token.kind == Kind::CloseBrace
                && self.text.after(token).kind != Kind::Colon
            {
                self.scan
                    .functions
                    .push(self.item_start..self.scan.tokens.len() + 1);
                self.end_item();
            }
        } else if let Some(bracket) = self.brackets.last_mut() {
            bracket.inside = match (token.kind, bracket.inside) {
                (Kind::Arrow, _) => Inside::Element,
                (Kind::Bar, _) => Inside::Range(0),
                (Kind::Relation, Inside::Range(count)) => Inside::Range(count + 1),
                (Kind::Semicolon, Inside::Element | Inside::Range(_)) => Inside::Index,
                (_, inside) => inside,
            };
        }
        Ok(())
    }
}
