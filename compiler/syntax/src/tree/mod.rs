//! The grammar's actions: they build the tree, and refuse what the wider grammar lets through.

mod expressions;
mod items;
mod loops;
mod parameters;
mod statements;

pub use expressions::{Chain, Suffix, at_most_one_ellipsis, call, index, section, slice};
pub use items::{
    Entry, array_type, base_type, class, constant, declare, file, function, object, signature,
    type_parameter, typedef,
};
pub use loops::{OperationArgument, operation, range};
pub use parameters::{Listed, Parameters};
pub use statements::{Clause, LoopHead, for_head};

use crate::ast::{Ident, Name};
use crate::lexer::Token;
use crate::text::Text;
use crate::{Diagnostic, MAX_DEPTH, Span, error, too_deep};

pub type ParseError = lalrpop_util::ParseError<u32, Token, Diagnostic>;
type Built<T> = Result<T, ParseError>;

pub struct Builder<'a> {
    text: &'a Text,
    /// The offset and depth of each subtree that has no parent yet, from left to right.
    subtrees: Vec<(u32, usize)>,
    warnings: Vec<Diagnostic>,
}

impl<'a> Builder<'a> {
    pub fn new(text: &'a Text) -> Self {
        Builder {
            text,
            subtrees: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn span(&self, start: u32, end: u32) -> Span {
        self.text.span(start..end)
    }

    pub fn token_span(&self, token: Token) -> Span {
        self.text.span(token.range())
    }

    pub fn ident(&self, token: Token) -> Ident {
        self.text.ident(token.range())
    }

    pub fn name(&self, token: Token) -> Name {
        self.text.name(token)
    }

    /// Accounts for `levels` of nodes above everything since `start`, so that too deep a tree is never built.
    fn nest(&mut self, start: u32, levels: usize) -> Built<()> {
        let mut depth = levels;
        while let Some((_, child)) = self.subtrees.pop_if(|(offset, _)| *offset >= start) {
            depth = depth.max(child + levels);
        }
        if depth > MAX_DEPTH {
            return Err(too_deep(self.token_span(self.text.token_at(start))).into());
        }
        self.subtrees.push((start, depth));
        Ok(())
    }
}

pub fn append<T>(mut list: Vec<T>, last: T) -> Vec<T> {
    list.push(last);
    list
}

fn refuse<T>(message: impl ToString, span: Span, label: impl ToString) -> Built<T> {
    Err(error(message, span, label).into())
}
