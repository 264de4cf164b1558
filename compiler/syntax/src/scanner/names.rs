//! What an identifier is at its place, and which types and operators are known there.

use std::collections::BTreeSet;

use super::operators::{MAX_OPERATOR_BYTES, Operators, free_name, is_user_operator};
use super::{Bracket, Inside, Scanned, Scanner, Stage};
use crate::lexer::{Kind, Token};
use crate::{Interface, error};

/// Whether a type fits at some place. Where none does, a type's name is free for other use.
#[derive(PartialEq, Eq)]
enum Room {
    None,
    /// As in `(t) -x` and `[t]`.
    Either,
    Only,
}

impl Scanner<'_> {
    pub(super) fn classify_name(&mut self, mut token: Token) -> Scanned<Token> {
        let word = self.text.slice(token.range());
        if self.at(Stage::Symbols) {
            return Ok(token.with_kind(match (word, self.behind(1)) {
                (b"all", Kind::Colon | Kind::Export | Kind::Provide) => Kind::All,
                (b"except", Kind::All) => Kind::Except,
                _ => Kind::Identifier,
            }));
        }
        if matches!(self.inside(), Inside::Range(1..)) && self.bound_has_ended() {
            match word {
                b"step" => return Ok(token.with_kind(Kind::Step)),
                b"width" => return Ok(token.with_kind(Kind::Width)),
                _ => {}
            }
        }
        let mut next = self.text.after(token);
        if word == b"const" && self.at(Stage::Start) && self.opens_constant(next) {
            return Ok(token.with_kind(Kind::Const));
        }
        if next.kind == Kind::Colons
            && (self.inside() != Inside::Subscripts || self.is_module(token))
        {
            let Some(qualified) = self.qualified(token, self.text.after(next))? else {
                return Ok(token);
            };
            token = qualified;
            next = self.text.after(token);
        }
        Ok(
            if token.kind == Kind::Operator
                || self.at(Stage::PragmaNames)
                || self.behind(1) == Kind::Struct
            {
                token
            } else if next.kind == Kind::OpenBrace
                && (!self.brackets.is_empty() || self.stage == Stage::Object)
            {
                token.with_kind(Kind::Constructor)
            } else if self.is_type(token, next)? {
                token.with_kind(Kind::TypeName)
            } else {
                token
            },
        )
    }

    /// Whether the word `const` before `next` starts a constant. It is not reserved, so it may name a type.
    fn opens_constant(&self, next: Token) -> bool {
        let is_type = self.types.contains(&b"const"[..]) || self.behind(1) == Kind::Struct;
        !is_type
            && matches!(
                next.kind,
                Kind::BaseType(_) | Kind::Identifier | Kind::Struct
            )
    }

    fn is_module(&mut self, name: Token) -> bool {
        let name = self.text.string(name.range());
        self.module_name.as_deref() == Some(&name) || self.modules.exists(&name)
    }

    fn bound_has_ended(&self) -> bool {
        match self.behind(1) {
            Kind::Dot => self.behind(2) == Kind::Relation,
            kind => {
                kind.closes() || matches!(kind, Kind::Identifier | Kind::Qualified | Kind::Number)
            }
        }
    }

    /// Joins `module` and what starts at `first` into one token, if that is a name.
    fn qualified(&mut self, module: Token, first: Token) -> Scanned<Option<Token>> {
        let mut name = first;
        let may_be_longer = free_name(self.text, first).is_some_and(|run| run.end > first.end);
        if first.kind == Kind::Unknown || (first.kind != Kind::Identifier && may_be_longer) {
            let mut operators = Operators::default();
            self.interface_of(module)?
                .operators
                .iter()
                .for_each(|operator| operators.add(operator));
            name = operators.longest_match(self.text, first);
        }
        let kind = match name.kind {
            Kind::Identifier => Kind::Qualified,
            Kind::Operator => Kind::Operator,
            _ => return Ok(None),
        };
        Ok(Some(Token {
            kind,
            start: module.start,
            module_end: module.end,
            name_start: name.start,
            end: name.end,
        }))
    }

    fn is_type(&mut self, token: Token, next: Token) -> Scanned<bool> {
        let name = self.text.slice(token.name());
        let Some(module) = token.module() else {
            let is_known = self.types.contains(name) || self.type_parameters.contains(name);
            return Ok(is_known && self.room_for_type(next) != Room::None);
        };
        Ok(match self.room_for_type(next) {
            Room::None => false,
            Room::Only => true,
            Room::Either => {
                let interface = self.interface_of(Token::new(Kind::Identifier, module))?;
                interface.types.contains(&*String::from_utf8_lossy(name))
            }
        })
    }

    /// Whether a type could stand at the name before `next`.
    fn room_for_type(&self, next: Token) -> Room {
        let previous = self.behind(1);
        let only_if = |condition| if condition { Room::Only } else { Room::None };
        let is_paren = |bracket: &Bracket| bracket.closer == Kind::CloseParen;
        match &self.brackets[..] {
            [] => {
                return only_if(
                    self.stage == Stage::Start
                        || matches!(
                            previous,
                            Kind::Typedef | Kind::Classtype | Kind::Objdef | Kind::Const
                        ),
                );
            }
            [outer, inner @ ..]
                if self.stage == Stage::Parameters
                    && is_paren(outer)
                    && inner.iter().all(is_paren) =>
            {
                return only_if(matches!(previous, Kind::OpenParen | Kind::Comma));
            }
            _ => {}
        }
        let distance = if previous == Kind::Colon { 2 } else { 1 };
        let opens_arguments = matches!(
            self.behind(distance + 1),
            Kind::Identifier | Kind::Qualified | Kind::CloseBracket | Kind::If | Kind::While
        );
        match (self.behind(distance), self.after_shape(next).kind) {
            (Kind::OpenParen, Kind::CloseParen) | (Kind::OpenBracket, Kind::CloseBracket)
                if !opens_arguments =>
            {
                Room::Either
            }
            (Kind::OpenBrace | Kind::CloseBrace | Kind::Semicolon, Kind::Identifier) => {
                only_if(distance == 1)
            }
            _ => Room::None,
        }
    }

    /// Skips what could be the brackets of a type.
    fn after_shape(&self, mut token: Token) -> Token {
        if token.kind != Kind::OpenBracket {
            return token;
        }
        loop {
            token = self.text.after(token);
            match token.kind {
                Kind::CloseBracket => return self.text.after(token),
                Kind::OpenBracket | Kind::Semicolon | Kind::Comment(_) | Kind::End => return token,
                _ => {}
            }
        }
    }

    fn interface_of(&mut self, module: Token) -> Scanned<Interface> {
        let module = self.text.ident(module.range());
        if self.module_name.as_ref() == Some(&module.text) {
            return Ok(self.scan.own.clone());
        }
        self.modules.interface(&module, self.sources)
    }

    /// Classifies a token after the `<` of a signature, where user operators must not swallow `:` or `>`.
    pub(super) fn type_parameter(&mut self, token: Token) -> Token {
        if token.kind == Kind::Identifier && self.behind(1) != Kind::Colon {
            self.type_parameters.insert(self.text.slice(token.range()));
        }
        if self.text.spells(token, ">") {
            token.with_kind(Kind::CloseTypeParameters)
        } else {
            token
        }
    }

    /// The name of the function that is declared here, as `name (` or `(name) (`, and the offset after it.
    pub(super) fn function_name(&self, first: Token) -> Option<(Token, u32)> {
        let (name, last) = if first.kind == Kind::OpenParen {
            let name = free_name(self.text, self.text.after(first))?;
            (
                name,
                Some(self.text.after(name)).filter(|close| close.kind == Kind::CloseParen)?,
            )
        } else {
            free_name(self.text, first).map(|name| (name, name))?
        };
        (self.text.after(last).kind == Kind::OpenParen).then_some((name, last.end))
    }

    pub(super) fn define_function(&mut self, name: Token) -> Scanned<()> {
        if is_user_operator(self.text.slice(name.range())) {
            if name.range().len() > MAX_OPERATOR_BYTES {
                let label = format!("longer than {MAX_OPERATOR_BYTES} bytes");
                return Err(vec![error(
                    "this operator's name is too long",
                    self.text.span(name.range()),
                    label,
                )]);
            }
            let name = self.text.string(name.range()).into_owned();
            self.operators.add(&name);
            self.scan.own.operators.insert(name);
        }
        Ok(())
    }

    /// At the `;` of an item, adds the types and operators that it defines or brings.
    pub(super) fn learn_names(&mut self) -> Scanned<()> {
        match (self.stage, &self.scan.tokens[self.item_start..]) {
            (Stage::Typedef, &[.., name]) if name.kind == Kind::Identifier => {
                self.define_type(name)
            }
            (Stage::Symbols, &[keyword, name, ..]) if name.kind == Kind::Identifier => {
                match keyword.kind {
                    Kind::Use | Kind::Import => self.bring(name, keyword.kind == Kind::Import)?,
                    Kind::Module | Kind::Class => {
                        self.module_name = Some(self.text.string(name.range()).into_owned());
                        if keyword.kind == Kind::Class {
                            self.define_type(name);
                        }
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn define_type(&mut self, name: Token) {
        self.types.insert(self.text.slice(name.range()).into());
        self.scan
            .own
            .types
            .insert(self.text.string(name.range()).into_owned());
    }

    fn bring(&mut self, module: Token, imported: bool) -> Scanned<()> {
        let mut interface = self
            .modules
            .interface(&self.text.ident(module.range()), self.sources)?;
        let symbols = &self.scan.tokens[self.item_start + 2..];
        let all = symbols.iter().any(|token| token.kind == Kind::All);
        let names = symbols
            .iter()
            .filter(|token| token.kind == Kind::Identifier);
        let listed: BTreeSet<_> = names.map(|token| self.text.slice(token.range())).collect();
        interface.retain(|name| all != listed.contains(name.as_bytes()));
        self.types
            .extend(interface.types.iter().map(|name| name.clone().into_bytes()));
        interface
            .operators
            .iter()
            .for_each(|name| self.operators.add(name));
        if imported {
            self.scan.own.types.extend(interface.types);
            self.scan.own.operators.extend(interface.operators);
        }
        Ok(())
    }
}
