//! The primitives: their names and element types.

use itertools::Itertools;
use saccade_ir::{BinaryOp, UnaryOp};
use saccade_syntax::ast::{self, BaseType, Literal, TypeBound};
use saccade_syntax::{Span, error};

use super::routine::{Body, Typed};
use crate::declare::{Elem, STRING};
use crate::hints::counted;
use crate::tree::{Expr, ExprKind, Stmt};

#[derive(Clone, Copy, Debug)]
pub enum Primitive {
    /// Element by element; bit `k` of the mask is set if operand `k` is a vector.
    Map(Operator, u8),
    All,
    Dim,
    Shape,
    Size,
    SameShape,
    Sel,
    /// Its first operand, once that is known to be an index of the second. It has no name in the source.
    IndexInto,
    Modarray,
    OffsetSel,
    OffsetModarray,
    Reshape,
    Take,
    Drop,
    Cat,
    Hide(Hidden),
    Zero,
    Least,
    Greatest,
    ConvertLike,
    /// Whether the value of an `int` is known as the program is compiled.
    IsConstant,
    /// How many derivatives may pass through the code, one within another.
    DerivativeOrder,
}

#[derive(Clone, Copy, Debug)]
pub enum Operator {
    Unary(UnaryOp, Operands),
    Binary(BinaryOp, Operands),
    /// The comparison with its operands exchanged.
    Mirrored(BinaryOp),
    Reciprocal,
    Convert(BaseType),
    Mask,
}

#[derive(Clone, Copy, Debug)]
pub enum Operands {
    Bool,
    Within(TypeBound),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hidden {
    Value,
    Shape,
    Rank,
}

/// What a primitive asks of one operand.
#[derive(Clone, Copy)]
enum Wanted {
    Exactly(Elem),
    Within(TypeBound),
    /// Anything that can be an array's element.
    Element,
    Anything,
    /// The type of the operand at this position.
    Like(usize),
}

impl Operator {
    fn named(name: &str) -> Option<Self> {
        use {BaseType::*, BinaryOp::*};
        let [number, integer, base] =
            [TypeBound::Number, TypeBound::Integer, TypeBound::Base].map(Operands::Within);
        Some(match name {
            "add" => Self::Binary(Add, number),
            "sub" => Self::Binary(Sub, number),
            "mul" => Self::Binary(Mul, number),
            "div" => Self::Binary(Div, number),
            "min" => Self::Binary(Min, base),
            "max" => Self::Binary(Max, base),
            "mod" => Self::Binary(Rem, integer),
            "aplmod" => Self::Binary(Mod, integer),
            "bitand" => Self::Binary(And, integer),
            "bitor" => Self::Binary(Or, integer),
            "bitxor" => Self::Binary(Xor, integer),
            "shl" => Self::Binary(Shl, integer),
            "shr" => Self::Binary(Shr, integer),
            "and" => Self::Binary(And, Operands::Bool),
            "or" => Self::Binary(Or, Operands::Bool),
            "eq" => Self::Binary(Eq, base),
            "neq" => Self::Binary(Ne, base),
            "lt" => Self::Binary(Lt, base),
            "le" => Self::Binary(Le, base),
            "gt" => Self::Mirrored(Lt),
            "ge" => Self::Mirrored(Le),
            "not" => Self::Unary(UnaryOp::Not, Operands::Bool),
            "neg" => Self::Unary(UnaryOp::Neg, number),
            "abs" => Self::Unary(UnaryOp::Abs, number),
            "reciproc" => Self::Reciprocal,
            "mask" => Self::Mask,
            "tob" => Self::Convert(Byte),
            "tos" => Self::Convert(Short),
            "toi" => Self::Convert(Int),
            "tol" => Self::Convert(Long),
            "toll" => Self::Convert(LongLong),
            "toub" => Self::Convert(UByte),
            "tous" => Self::Convert(UShort),
            "toui" => Self::Convert(UInt),
            "toul" => Self::Convert(ULong),
            "toull" => Self::Convert(ULongLong),
            "tof" => Self::Convert(Float),
            "tod" => Self::Convert(Double),
            "toc" => Self::Convert(Char),
            "tobool" => Self::Convert(Bool),
            _ => return None,
        })
    }

    fn signature(self) -> (Vec<Wanted>, Wanted) {
        use Wanted::*;
        let first = |operands| {
            if let Operands::Within(bound) = operands {
                Within(bound)
            } else {
                Exactly(Elem::BOOL)
            }
        };
        match self {
            Self::Unary(_, operands) => (vec![first(operands)], Like(0)),
            Self::Binary(op, operands) if op.is_comparison() => {
                (vec![first(operands), Like(0)], Exactly(Elem::BOOL))
            }
            Self::Binary(_, operands) => (vec![first(operands), Like(0)], Like(0)),
            Self::Mirrored(_) => (vec![Within(TypeBound::Base), Like(0)], Exactly(Elem::BOOL)),
            Self::Reciprocal => (vec![Within(TypeBound::Number)], Like(0)),
            Self::Convert(to) => (vec![Within(TypeBound::Base)], Exactly(Elem::Base(to))),
            Self::Mask => (
                vec![Exactly(Elem::BOOL), Within(TypeBound::Base), Like(1)],
                Like(1),
            ),
        }
    }

    /// The type of the result, given that of the last operand.
    pub fn result(self, last: Elem) -> Elem {
        match self {
            Self::Binary(op, _) | Self::Mirrored(op) if op.is_comparison() => Elem::BOOL,
            Self::Convert(to) => Elem::Base(to),
            _ => last,
        }
    }
}

impl Primitive {
    pub fn named(name: &str) -> Option<Self> {
        let inner = name.strip_prefix('_')?.strip_suffix('_')?;
        Some(match inner {
            "all_V" => Self::All,
            "dim_A" => Self::Dim,
            "shape_A" => Self::Shape,
            "size_A" => Self::Size,
            "same_shape_AxA" => Self::SameShape,
            "sel_VxA" => Self::Sel,
            "modarray_AxVxS" | "modarray_AxVxA" => Self::Modarray,
            "idx_sel" => Self::OffsetSel,
            "idx_modarray_AxSxS" => Self::OffsetModarray,
            "reshape_VxA" => Self::Reshape,
            "take_SxV" => Self::Take,
            "drop_SxV" => Self::Drop,
            "cat_VxV" => Self::Cat,
            "hideValue_SxA" => Self::Hide(Hidden::Value),
            "hideShape_SxA" => Self::Hide(Hidden::Shape),
            "hideDim_SxA" => Self::Hide(Hidden::Rank),
            "zero_A" => Self::Zero,
            "least_A" => Self::Least,
            "greatest_A" => Self::Greatest,
            "is_constant_S" => Self::IsConstant,
            "derivative_order" => Self::DerivativeOrder,
            "convert_SxA" => Self::ConvertLike,
            _ => {
                let (operator, ranks) = inner.split_once('_')?;
                let (operator, ranks) =
                    (Operator::named(operator)?, ranks.split('x').collect_vec());
                if ranks.len() != operator.signature().0.len()
                    || ranks.iter().any(|rank| !["S", "V"].contains(rank))
                {
                    return None;
                }
                Self::Map(
                    operator,
                    ranks
                        .iter()
                        .positions(|&rank| rank == "V")
                        .map(|k| 1 << k)
                        .sum(),
                )
            }
        })
    }

    fn signature(self) -> (Vec<Wanted>, Wanted) {
        use Wanted::*;
        let (int, bool, base) = (
            Exactly(Elem::INT),
            Exactly(Elem::BOOL),
            Within(TypeBound::Base),
        );
        match self {
            Self::Map(operator, _) => operator.signature(),
            Self::All => (vec![bool], bool),
            Self::Dim | Self::Shape | Self::Size => (vec![Anything], int),
            Self::SameShape => (vec![Anything, Anything], bool),
            Self::Sel
            | Self::OffsetSel
            | Self::Reshape
            | Self::Take
            | Self::Drop
            | Self::Hide(_) => (vec![int, Element], Like(1)),
            Self::IndexInto => (vec![int, Element], int),
            Self::Modarray | Self::OffsetModarray => (vec![Element, int, Like(0)], Like(0)),
            Self::Cat => (vec![Element, Like(0)], Like(0)),
            Self::Zero => (vec![Element], Like(0)),
            Self::Least | Self::Greatest => (vec![base], Like(0)),
            Self::IsConstant => (vec![int], bool),
            Self::DerivativeOrder => (Vec::new(), int),
            Self::ConvertLike => (vec![base, base], Like(1)),
        }
    }
}

pub fn bound_name(bound: TypeBound) -> &'static str {
    match bound {
        TypeBound::Integer => "integer",
        TypeBound::Real => "real",
        TypeBound::Number => "number",
        TypeBound::Signed => "signed",
        TypeBound::Base => "base",
    }
}

impl<'a> Body<'_, '_, 'a> {
    pub fn primitive(
        &mut self,
        primitive: Primitive,
        name: &str,
        mut operands: Vec<Typed>,
        span: Span,
    ) -> Typed {
        let (parameters, result) = primitive.signature();
        if parameters.len() != operands.len() {
            let message = format!(
                "`{name}` takes {}, not {}",
                counted(parameters.len(), "argument"),
                operands.len()
            );
            return self.fail(error(message, span, "in this call"), span);
        }
        for (position, wanted) in parameters.iter().enumerate() {
            if let Wanted::Like(other) = *wanted {
                self.unify(
                    operands
                        .get_disjoint_mut([other, position])
                        .expect("an operand is like another"),
                );
            }
        }
        for (wanted, operand) in parameters.into_iter().zip(&operands) {
            match wanted {
                Wanted::Exactly(elem) => self.expect(operand, elem, None),
                Wanted::Like(other) => {
                    self.expect(
                        operand,
                        operands[other].elem,
                        Some((operands[other].expr.span, "this operand")),
                    );
                }
                Wanted::Within(bound)
                    if !operand.elem.satisfies(bound) && operand.elem != Elem::Unknown =>
                {
                    let label = format!(
                        "`{}` is not among the {} types",
                        self.type_name(operand.elem),
                        bound_name(bound)
                    );
                    self.report(error(
                        format!("`{name}` does not take this type"),
                        operand.expr.span,
                        label,
                    ));
                }
                Wanted::Element => self.expect_element(operand.elem, operand.expr.span),
                Wanted::Within(_) | Wanted::Anything => {}
            }
        }
        let elem = match result {
            Wanted::Exactly(elem) => elem,
            Wanted::Like(position) => operands[position].elem,
            Wanted::Within(_) | Wanted::Element | Wanted::Anything => {
                unreachable!("a result has one type")
            }
        };
        self.routine.size += 1;
        Typed::new(
            ExprKind::Primitive(
                primitive,
                operands.into_iter().map(|operand| operand.expr).collect(),
            ),
            elem,
            span,
        )
    }

    /// `_each_field_(f, s);` is `f("name", s.name);` for each field of a struct, in order.
    pub fn each_field(&mut self, arguments: &'a [ast::Expr], span: Span) -> Expr {
        let [
            ast::Expr {
                kind: ast::ExprKind::Variable(function),
                ..
            },
            record,
        ] = arguments
        else {
            return self
                .fail(
                    error(
                        "`_each_field_` takes a function's name and a struct",
                        span,
                        "in this call",
                    ),
                    span,
                )
                .expr;
        };
        let record = self.value(record);
        let Some(fields) = self.definitions.fields(record.elem) else {
            let message = format!("`{}` is not a struct", self.type_name(record.elem));
            return self
                .fail(error(message, record.expr.span, "it has no fields"), span)
                .expr;
        };
        let mut statements = Vec::new();
        let record = self.hold(record, &mut statements);
        for (position, (name, plain)) in fields.iter().enumerate() {
            let name = Typed::new(
                ExprKind::Literal(Literal::String(name.as_bytes().to_vec())),
                STRING,
                span,
            );
            let field = Typed::new(
                ExprKind::Field(Box::new(self.load(record, span).expr), position),
                plain.elem,
                span,
            );
            let (call, _) = self.forward(function, vec![name, field], &[], &[]);
            statements.push(Stmt::Assign {
                targets: Vec::new(),
                value: call,
            });
        }
        Expr {
            kind: ExprKind::Let(
                statements,
                Box::new(Expr {
                    kind: ExprKind::Tuple(Vec::new()),
                    span,
                }),
            ),
            span,
        }
    }

    /// `_check_(condition, "message with {}", values..)`
    pub fn library_check(&mut self, arguments: &'a [ast::Expr], span: Span) -> Expr {
        let [
            condition,
            ast::Expr {
                kind: ast::ExprKind::Literal(Literal::String(text)),
                ..
            },
            values @ ..,
        ] = arguments
        else {
            return self
                .fail(
                    error(
                        "`_check_` takes a condition and a literal message",
                        span,
                        "in this call",
                    ),
                    span,
                )
                .expr;
        };
        let message = String::from_utf8_lossy(text).into_owned();
        let places = message.matches("{}").count();
        if places != values.len() {
            self.report(error(
                format!("this message shows {}", counted(places, "value")),
                span,
                format!("not {}", values.len()),
            ));
        }
        let condition = Box::new(self.condition(condition));
        let values = values.iter().map(|value| self.value(value)).collect_vec();
        for value in values.iter().filter(|value| value.elem != Elem::Unknown) {
            if !value.elem.satisfies(TypeBound::Base) && value.elem != STRING {
                self.report(error(
                    "a message can show scalars, strings and `int` vectors",
                    value.expr.span,
                    "not this",
                ));
            }
        }
        Expr {
            kind: ExprKind::Check {
                condition,
                message,
                values: values.into_iter().map(|value| value.expr).collect(),
            },
            span,
        }
    }
}
