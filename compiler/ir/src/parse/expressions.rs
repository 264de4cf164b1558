//! Reads the operations that depend on their operands alone.

use super::tokens::Kind;
use super::{Parsed, Parser};
use crate::print::lower_case;
use crate::*;

/// Completes an expression with what only its result's type says.
pub fn typed(expr: Expr, ty: &Type) -> Expr {
    match (expr, ty) {
        (Expr::Convert(_, operand), &Type::Scalar(to)) => Expr::Convert(to, operand),
        (Expr::Sel(array, index), Type::Array(..) | Type::Buffer(..)) => Expr::Slice(array, index),
        (expr, _) => expr,
    }
}

pub fn binary_op(name: &str) -> Option<BinaryOp> {
    use BinaryOp::*;
    [
        Add, Sub, Mul, Div, Rem, Mod, Min, Max, And, Or, Xor, Shl, Shr, Eq, Ne, Lt, Le,
    ]
    .into_iter()
    .find(|op| lower_case(op) == name)
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        let word = self.peek(0);
        if self
            .tokens
            .get(self.next)
            .is_some_and(|token| token.kind == Some(Kind::Text))
        {
            return Ok(Expr::Text(self.bytes()?.into()));
        }
        if word == "[" {
            let elements = self.subscripts()?;
            let literals: Option<_> = elements
                .iter()
                .map(|&element| self.builder.as_literal(element))
                .collect();
            return Ok(literals.map_or(Expr::Pack(elements), Expr::Constant));
        }
        if self.names.contains_key(word) || !word.starts_with(char::is_alphabetic) {
            return self.infix();
        }
        self.next += 1;
        Ok(match word {
            "unset" => Expr::Unset,
            "undefined" => Expr::Undefined,
            "update" => {
                let (array, index, new) = self.assignment()?;
                Expr::Update(array, index, new)
            }
            _ => {
                let operands = self.separated(Self::value)?;
                prefix(word, operands)
                    .ok_or_else(|| self.expected("an operation with its operands"))?
            }
        })
    }

    /// `array[index] = new`
    pub(super) fn assignment(&mut self) -> Parsed<(Value, Vec<Value>, Value)> {
        let (array, index) = (self.value()?, self.subscripts()?);
        self.expect("=")?;
        Ok((array, index, self.value()?))
    }

    fn infix(&mut self) -> Parsed<Expr> {
        let test = match self.peek(1) {
            "[" => return Ok(Expr::Sel(self.value()?, self.subscripts()?)),
            ">=" => UnaryOp::NonNegative,
            "==" => UnaryOp::IsZero,
            _ => return self.affine().map(Expr::Affine),
        };
        let operand = self.value()?;
        self.next += 1;
        self.expect("0")?;
        Ok(Expr::Unary(test, operand))
    }

    fn affine(&mut self) -> Parsed<Affine> {
        let mut form = Affine::default();
        let mut is_negative = self.eat("-");
        loop {
            let mut factor = if is_negative { -1 } else { 1 };
            if self.peek(1) == "*" {
                factor *= self.number::<i64>()?;
                self.next += 1;
            }
            let term = self.value()?;
            form = form.plus_scaled(&self.builder.affine(term), factor);
            is_negative = self.eat("-");
            if !is_negative && !self.eat("+") {
                return Ok(form);
            }
        }
    }
}

fn prefix(word: &str, operands: Vec<Value>) -> Option<Expr> {
    if let Some(function) =
        Math::named(word).filter(|function| function.operand_count() == operands.len())
    {
        return Some(Expr::Math(function, operands));
    }
    Some(match (word, &operands[..]) {
        ("neg", &[a]) => Expr::Unary(UnaryOp::Neg, a),
        ("abs", &[a]) => Expr::Unary(UnaryOp::Abs, a),
        ("not", &[a]) => Expr::Unary(UnaryOp::Not, a),
        ("wrap", &[a]) => Expr::Unary(UnaryOp::Wrap, a),
        ("convert", &[a]) => Expr::Convert(Scalar::Index, a),
        ("reshape", &[a]) => Expr::Reshape(a),
        ("muladd", &[a, b, c]) => Expr::MulAdd(a, b, c),
        ("select", &[a, b, c]) => Expr::Select(a, b, c),
        ("resize", &[a, b, c]) => Expr::Resize(a, b, c),
        (_, &[a, b]) => Expr::Binary(binary_op(word)?, a, b),
        _ => return None,
    })
}
