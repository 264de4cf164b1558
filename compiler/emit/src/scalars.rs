//! Expressions that give a scalar.

use itertools::Itertools;
use saccade_ir::*;

use crate::function::Emitter;
use crate::text::{literal, scalar_type};

/// Spells an operand: a variable, a literal, or one lane of a vector.
pub type Operand<'o> = &'o dyn Fn(&Emitter, Value) -> String;

impl Emitter<'_> {
    pub fn scalar(&mut self, expr: &Expr, result: Value, operand: Operand) -> String {
        let to = self.values.element(result);
        match expr {
            Expr::Affine(form) => form.render(|atom| operand(self, atom)),
            Expr::Unary(op, a) => unary(*op, self.values.element(*a), &operand(self, *a)),
            Expr::Binary(op, a, b) => binary(
                *op,
                self.values.element(*a),
                &operand(self, *a),
                &operand(self, *b),
                self.values.as_integer(*b),
            ),
            Expr::Math(math, operands) => {
                let function = self.out.needs.vectors.scalar_function(math.name(), to);
                format!(
                    "{function}({})",
                    operands.iter().map(|&a| operand(self, a)).join(", ")
                )
            }
            Expr::MulAdd(a, b, c) => mul_add(to, [a, b, c].map(|&part| operand(self, part))),
            Expr::Convert(_, a) => convert(self.values.element(*a), to, &operand(self, *a)),
            Expr::Select(condition, a, b) => {
                format!(
                    "{} ? {} : {}",
                    operand(self, *condition),
                    operand(self, *a),
                    operand(self, *b)
                )
            }
            Expr::Sel(array, index) => self.place(*array, index, operand),
            _ => unreachable!("{expr:?} gives no scalar"),
        }
    }
}

fn unary(op: UnaryOp, scalar: Scalar, a: &str) -> String {
    match (op, scalar) {
        (UnaryOp::Neg, _) => format!("-{a}"),
        (UnaryOp::Abs, Scalar::F64) => format!("__builtin_fabs({a})"),
        (UnaryOp::Abs, Scalar::F32) => format!("__builtin_fabsf({a})"),
        (UnaryOp::Abs, _) => format!("{a} < 0 ? -{a} : {a}"),
        (UnaryOp::Not, _) => format!("!{a}"),
        (UnaryOp::Wrap, _) => format!("(int32_t){a}"),
        (UnaryOp::NonNegative, _) => format!("{a} >= 0"),
        (UnaryOp::IsZero, _) => format!("{a} == 0"),
    }
}

pub fn mul_add(scalar: Scalar, operands: [String; 3]) -> String {
    format!(
        "__builtin_fma{}({})",
        if scalar == Scalar::F32 { "f" } else { "" },
        operands.join(", ")
    )
}

/// C's spelling of the operators that it has.
pub fn operator(op: BinaryOp) -> &'static str {
    match op {
        BinaryOp::Add => "+",
        BinaryOp::Sub => "-",
        BinaryOp::Mul => "*",
        BinaryOp::Div => "/",
        BinaryOp::Rem | BinaryOp::Mod => "%",
        BinaryOp::And => "&",
        BinaryOp::Or => "|",
        BinaryOp::Xor => "^",
        BinaryOp::Shl => "<<",
        BinaryOp::Shr => ">>",
        BinaryOp::Eq => "==",
        BinaryOp::Ne => "!=",
        BinaryOp::Lt | BinaryOp::Min => "<",
        BinaryOp::Le => "<=",
        BinaryOp::Max => ">",
    }
}

/// `known` is the right operand, if it is an integer literal.
pub fn binary(op: BinaryOp, scalar: Scalar, a: &str, b: &str, known: Option<i64>) -> String {
    let sign = operator(op);
    let positive = known.filter(|&divisor| divisor > 0);
    // The processor traps on the least integer divided by -1.
    let traps = scalar.is_signed_integer() && scalar != Scalar::Index && positive.is_none();
    let width = 8 * scalar.bytes();
    match op {
        BinaryOp::Min | BinaryOp::Max if scalar.is_real() => {
            let name = if op == BinaryOp::Min {
                "least"
            } else {
                "greatest"
            };
            format!(
                "SAC_UNLIKELY({a} != {a}) ? {a} : sac_{name}_{}({a}, {b})",
                scalar.name()
            )
        }
        BinaryOp::Min | BinaryOp::Max => format!("{a} {sign} {b} ? {a} : {b}"),
        BinaryOp::Div | BinaryOp::Rem if known == Some(0) => "0".to_owned(),
        BinaryOp::Div if traps => format!("{b} == -1 ? -{a} : {a} / {b}"),
        BinaryOp::Rem if traps => format!("{b} == -1 ? 0 : {a} % {b}"),
        BinaryOp::Mod => match positive {
            Some(divisor) if divisor.count_ones() == 1 => format!("{a} & ({b} - 1)"),
            _ if !scalar.is_signed_integer() => format!("{b} ? {a} % {b} : {a}"),
            Some(_) => format!("{a} % {b} + ({a} % {b} < 0 ? {b} : 0)"),
            None => format!("sac_mod({a}, {b})"),
        },
        BinaryOp::Shl => format!("(uint{}_t){a} << ({b} & {})", width.max(32), width - 1),
        BinaryOp::Shr => format!("{a} >> ({b} & {})", width - 1),
        _ => format!("{a} {sign} {b}"),
    }
}

fn convert(from: Scalar, to: Scalar, a: &str) -> String {
    let ty = scalar_type(to);
    if !from.is_real() || to.is_real() || to == Scalar::Bool {
        return format!("({ty}){a}");
    }
    let (least, greatest) = (literal(Literal::least(to)), literal(Literal::greatest(to)));
    if to.is_signed_integer() {
        format!("({ty})sac_to_signed({a}, {least}, {greatest})")
    } else {
        format!("({ty})sac_to_unsigned({a}, {greatest})")
    }
}
