//! Literals, operator precedence, and what may follow an operand.

use std::iter::Peekable;
use std::vec;

use super::{Builder, Built, refuse};
use crate::ast::{
    BaseType, Dotted, Expr, ExprKind, Ident, Lambda, Literal, Name, Number, Slice, SliceBound,
    Subscript,
};
use crate::lexer::{Kind, Token};
use crate::{Span, literal, too_large};

/// Operands and infix operators as written, before precedence groups them.
pub struct Chain {
    first: Expr,
    rest: Vec<(Token, Expr)>,
}

impl Chain {
    pub fn new(first: Expr) -> Chain {
        Chain {
            first,
            rest: Vec::new(),
        }
    }

    pub fn then(mut self, operator: Token, operand: Expr) -> Chain {
        self.rest.push((operator, operand));
        self
    }
}

pub enum Suffix {
    Index(Expr),
    Section(Vec<Subscript>),
    Field(Ident),
}

/// Higher binds tighter.
fn precedence(operator: &[u8]) -> u8 {
    match operator {
        b"||" => 1,
        b"&&" => 2,
        b"|" => 3,
        b"^" => 4,
        b"&" => 5,
        b"==" | b"!=" => 6,
        b"<" | b"<=" | b">" | b">=" => 7,
        b"++" => 8,
        b"<<" | b">>" => 9,
        b"+" | b"-" => 10,
        b"*" | b"/" | b"%" => 11,
        _ => 12,
    }
}

impl Builder<'_> {
    pub fn expression(&mut self, start: u32, kind: ExprKind, end: u32) -> Built<Expr> {
        self.nest(start, 1)?;
        Ok(Expr {
            kind,
            span: self.span(start, end),
        })
    }

    pub fn resolve(&mut self, start: u32, chain: Chain) -> Built<Expr> {
        if chain.rest.is_empty() {
            return Ok(chain.first);
        }
        self.nest(start, chain.rest.len())?;
        Ok(self.group(chain.first, &mut chain.rest.into_iter().peekable(), 0))
    }

    /// Extends `left` by the operators that bind tighter than `floor`.
    fn group(
        &self,
        mut left: Expr,
        rest: &mut Peekable<vec::IntoIter<(Token, Expr)>>,
        floor: u8,
    ) -> Expr {
        let level = |operator: Token| precedence(self.text.slice(operator.name()));
        while let Some((operator, right)) = rest.next_if(|&(operator, _)| level(operator) > floor) {
            let right = self.group(right, rest, level(operator));
            left = Expr {
                span: left.span.to(right.span),
                kind: call(self.name(operator), vec![left, right]),
            };
        }
        left
    }

    pub fn conditional(
        &mut self,
        start: u32,
        chain: Chain,
        question: Token,
        then: Expr,
        otherwise: Expr,
        end: u32,
    ) -> Built<Expr> {
        // The arms do not lie below the condition's operators, so they are set aside meanwhile.
        let arms = self.subtrees.split_off(
            self.subtrees
                .partition_point(|&(offset, _)| offset < question.start),
        );
        let condition = Box::new(self.resolve(start, chain)?);
        self.subtrees.extend(arms);
        let kind = ExprKind::Conditional {
            condition,
            then: Box::new(then),
            otherwise: Box::new(otherwise),
        };
        self.expression(start, kind, end)
    }

    pub fn prefix(&mut self, start: u32, operator: Token, operand: Expr, end: u32) -> Built<Expr> {
        self.expression(start, call(self.name(operator), vec![operand]), end)
    }

    pub fn postfix(
        &mut self,
        start: u32,
        mut operand: Expr,
        suffixes: Vec<(Suffix, u32)>,
    ) -> Built<Expr> {
        self.nest(start, suffixes.len())?;
        for (suffix, end) in suffixes {
            let array = Box::new(operand);
            let kind = match suffix {
                Suffix::Index(index) => ExprKind::Select {
                    array,
                    index: Box::new(index),
                },
                Suffix::Section(subscripts) => ExprKind::Section { array, subscripts },
                Suffix::Field(field) => ExprKind::Field {
                    value: array,
                    field,
                },
            };
            operand = Expr {
                kind,
                span: self.span(start, end),
            };
        }
        Ok(operand)
    }

    pub fn dot<T>(&self, token: Token) -> Dotted<T> {
        let span = self.token_span(token);
        if token.kind == Kind::Dot {
            Dotted::Dot(span)
        } else {
            Dotted::Ellipsis(span)
        }
    }

    pub fn dot_subscript(&self, token: Token) -> Subscript {
        let span = self.token_span(token);
        if token.kind == Kind::Dot {
            Subscript::Dot(span)
        } else {
            Subscript::Ellipsis(span)
        }
    }

    pub fn slice_bound(&self, start: u32, value: Expr) -> SliceBound {
        SliceBound {
            value,
            from_end: self.text.spells(self.text.token_at(start), "-"),
        }
    }

    pub fn lambda(
        &mut self,
        start: u32,
        parameters: Vec<Ident>,
        body: Expr,
        end: u32,
    ) -> Built<Expr> {
        self.expression(
            start,
            ExprKind::Lambda(Box::new(Lambda { parameters, body })),
            end,
        )
    }

    /// An operator that stands alone as an argument.
    pub fn operator_argument(&self, token: Token) -> Expr {
        Expr {
            kind: ExprKind::Variable(self.name(token)),
            span: self.token_span(token),
        }
    }

    fn literal(&self, token: Token, literal: Literal) -> Expr {
        Expr {
            kind: ExprKind::Literal(literal),
            span: self.token_span(token),
        }
    }

    pub fn truth(&self, token: Token) -> Expr {
        self.literal(token, Literal::Bool(token.kind == Kind::Bool(true)))
    }

    pub(super) fn number_value(&self, token: Token) -> Built<Literal> {
        literal::number(&self.text.string(token.range()))
            .or_else(|reason| refuse("invalid number", self.token_span(token), reason))
    }

    pub fn number(&mut self, token: Token) -> Built<Expr> {
        let mut value = self.number_value(token)?;
        // The sign bit is meant in `-2147483648` and in a pattern such as `0xffffffff`.
        let is_decimal = self.text.bytes[token.start as usize] != b'0';
        let is_negated = self
            .text
            .slice(0..token.start)
            .trim_ascii_end()
            .ends_with(b"-");
        let greatest = |bits: u32, signed: bool| {
            let mask = u64::MAX >> (64 - bits);
            if signed && is_decimal {
                mask / 2 + u64::from(is_negated)
            } else {
                mask
            }
        };
        let overflow = match &mut value {
            // Its type is not known yet, so any warning is the checker's.
            Literal::Number(Number::Integer { value, fits_int }) => {
                *fits_int = *value <= greatest(32, true).into();
                None
            }
            Literal::Integer(value, base) => {
                let (bits, signed) = base
                    .integer_format()
                    .expect("the suffix is an integer type's");
                let overflows = *value > greatest(bits, signed);
                *value &= u64::MAX >> (64 - bits);
                overflows.then_some(*base)
            }
            Literal::Float(value) if value.is_infinite() => Some(BaseType::Float),
            Literal::Double(value) if value.is_infinite() => Some(BaseType::Double),
            _ => None,
        };
        self.warnings
            .extend(overflow.map(|base| too_large(base, self.token_span(token))));
        Ok(self.literal(token, value))
    }

    pub fn character(&self, token: Token) -> Built<Expr> {
        match literal::unescape(self.text.slice(token.range()))[..] {
            [byte] => Ok(self.literal(token, Literal::Char(byte))),
            _ => refuse(
                "a character is exactly one byte",
                self.token_span(token),
                "a string needs double quotes",
            ),
        }
    }

    pub fn append_string(&self, mut bytes: Vec<u8>, token: Token) -> Vec<u8> {
        bytes.extend(literal::unescape(self.text.slice(token.range())));
        bytes
    }
}

pub fn call(function: Name, mut arguments: Vec<Expr>) -> ExprKind {
    let lazy: Option<fn(_, _) -> _> = match (&function.module, function.ident.text.as_str()) {
        (None, "&&") => Some(ExprKind::And),
        (None, "||") => Some(ExprKind::Or),
        _ => None,
    };
    match lazy {
        Some(node) if arguments.len() == 2 => {
            node(Box::new(arguments.remove(0)), Box::new(arguments.remove(0)))
        }
        _ => ExprKind::Call {
            function: Box::new(function),
            arguments,
        },
    }
}

pub fn index(mut indices: Vec<Expr>, span: Span) -> Suffix {
    Suffix::Index(if indices.len() == 1 {
        indices.remove(0)
    } else {
        Expr {
            kind: ExprKind::Array(indices),
            span,
        }
    })
}

pub fn slice(
    start: Option<SliceBound>,
    stop: Option<SliceBound>,
    step: Option<Expr>,
    span: Span,
) -> Subscript {
    if start.is_none() && stop.is_none() && step.is_none() {
        return Subscript::Dot(span);
    }
    Subscript::Slice(Box::new(Slice {
        start,
        stop,
        step,
        span,
    }))
}

pub fn section(subscripts: Vec<Subscript>) -> Built<Suffix> {
    match subscripts
        .iter()
        .filter(|subscript| matches!(subscript, Subscript::Ellipsis(_)))
        .nth(1)
    {
        Some(&Subscript::Ellipsis(span)) => second_ellipsis(span),
        _ => Ok(Suffix::Section(subscripts)),
    }
}

fn second_ellipsis<T>(span: Span) -> Built<T> {
    refuse("an index has at most one `...`", span, "this is the second")
}

pub fn at_most_one_ellipsis<T>(entries: Vec<Dotted<T>>) -> Built<Vec<Dotted<T>>> {
    match entries
        .iter()
        .filter(|entry| matches!(entry, Dotted::Ellipsis(_)))
        .nth(1)
    {
        Some(&Dotted::Ellipsis(span)) => second_ellipsis(span),
        _ => Ok(entries),
    }
}
