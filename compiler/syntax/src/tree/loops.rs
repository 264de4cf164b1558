//! The operations of with-loops and the ranges of comprehensions.

use super::{Builder, Built, refuse};
use crate::Span;
use crate::ast::{
    Bound, ComprehensionIndex, ComprehensionPart, Dotted, Expr, ExprKind, FoldFunction, Ident,
    Name, Operation, OperationKind,
};
use crate::lexer::Token;

pub enum OperationArgument {
    Value(Expr),
    Operator(Name),
}

type Steps = (Option<Expr>, Option<Expr>);

pub fn operation(name: Ident, arguments: Vec<OperationArgument>, span: Span) -> Built<Operation> {
    let (counts, form) = match name.text.as_str() {
        "genarray" => (1..=2, "genarray(shape, default)"),
        "modarray" => (1..=1, "modarray(array)"),
        "propagate" => (1..=1, "propagate(object)"),
        "fold" => (2..=2, "fold(function, start)"),
        "foldfix" => (3..=3, "foldfix(function, start, stop)"),
        other => {
            let label = "expected `genarray`, `modarray`, `fold`, `foldfix`, `propagate` or `void`";
            return refuse(
                format!("`{other}` is not an operation of a with-loop"),
                name.span,
                label,
            );
        }
    };
    if !counts.contains(&arguments.len()) {
        return refuse(
            format!("wrong number of arguments for `{}`", name.text),
            span,
            format!("expected `{form}`"),
        );
    }
    let mut arguments = arguments.into_iter();
    let first = arguments.next().expect("every operation has an argument");
    let mut rest = arguments.map(value).collect::<Built<Vec<_>>>()?;
    let kind = match name.text.as_str() {
        "genarray" => OperationKind::Genarray {
            shape: value(first)?,
            default: rest.pop(),
        },
        "modarray" => OperationKind::Modarray(value(first)?),
        "propagate" => OperationKind::Propagate(value(first)?),
        _ => {
            let (function, arguments) = fold_function(first)?;
            OperationKind::Fold {
                function,
                arguments,
                start: rest.remove(0),
                stop: rest.pop(),
            }
        }
    };
    Ok(Operation { kind, span })
}

fn value(argument: OperationArgument) -> Built<Expr> {
    match argument {
        OperationArgument::Value(value) => Ok(value),
        OperationArgument::Operator(name) => refuse(
            format!("expected an expression, found `{name}`"),
            name.span(),
            "",
        ),
    }
}

fn fold_function(argument: OperationArgument) -> Built<(FoldFunction, Vec<Expr>)> {
    match argument {
        OperationArgument::Operator(name) => Ok((FoldFunction::Named(name), Vec::new())),
        OperationArgument::Value(value) => match value.kind {
            ExprKind::Variable(name) => Ok((FoldFunction::Named(name), Vec::new())),
            ExprKind::Call {
                function,
                arguments,
            } => Ok((FoldFunction::Named(*function), arguments)),
            ExprKind::Lambda(lambda) => Ok((FoldFunction::Anonymous(lambda), Vec::new())),
            _ => refuse(
                "expected the function to fold with",
                value.span,
                "not the name of a function or operator",
            ),
        },
    }
}

impl Builder<'_> {
    pub fn bound(&self, limit: Dotted<Expr>, relation: Token) -> Bound {
        let span = span_of(&limit);
        let value = if let Dotted::Given(value) = limit {
            Some(value)
        } else {
            None
        };
        Bound {
            value,
            inclusive: self.text.spells(relation, "<="),
            span,
        }
    }

    /// `index < upper` or `lower <= index`.
    pub fn half_range(
        &self,
        part: Box<ComprehensionPart>,
        left: Dotted<Expr>,
        relation: Token,
        right: Dotted<Expr>,
        steps: Steps,
    ) -> Built<Box<ComprehensionPart>> {
        if spells(&right, &part.index) && !spells(&left, &part.index) {
            range(part, Some(self.bound(left, relation)), right, None, steps)
        } else {
            range(part, None, left, Some(self.bound(right, relation)), steps)
        }
    }
}

pub fn range(
    mut part: Box<ComprehensionPart>,
    lower: Option<Bound>,
    index: Dotted<Expr>,
    upper: Option<Bound>,
    (step, width): Steps,
) -> Built<Box<ComprehensionPart>> {
    if !spells(&index, &part.index) {
        let expected = match &part.index {
            ComprehensionIndex::Vector(name) => name.text.clone(),
            ComprehensionIndex::Scalars(axes) => format!("[{}]", variables(axes).join(", ")),
        };
        return refuse(
            "the range must name the index before `->`",
            span_of(&index),
            format!("expected `{expected}`"),
        );
    }
    let last = width
        .as_ref()
        .or(step.as_ref())
        .map(|last| last.span)
        .or(upper.as_ref().map(|upper| upper.span));
    part.span = part.span.to(last.unwrap_or(span_of(&index)));
    (part.lower, part.upper, part.step, part.width) = (lower, upper, step, width);
    Ok(part)
}

fn span_of(limit: &Dotted<Expr>) -> Span {
    match *limit {
        Dotted::Given(Expr { span, .. }) | Dotted::Dot(span) | Dotted::Ellipsis(span) => span,
    }
}

fn variables(axes: &[Dotted<Ident>]) -> Vec<&str> {
    axes.iter()
        .filter_map(|axis| {
            if let Dotted::Given(name) = axis {
                Some(&*name.text)
            } else {
                None
            }
        })
        .collect()
}

fn variable(expr: &Expr) -> Option<&str> {
    if let ExprKind::Variable(Name {
        module: None,
        ident,
    }) = &expr.kind
    {
        Some(&ident.text)
    } else {
        None
    }
}

fn spells(limit: &Dotted<Expr>, index: &ComprehensionIndex) -> bool {
    match (limit, index) {
        (Dotted::Given(expr), ComprehensionIndex::Vector(name)) => {
            variable(expr) == Some(&name.text)
        }
        (
            Dotted::Given(Expr {
                kind: ExprKind::Array(elements),
                ..
            }),
            ComprehensionIndex::Scalars(axes),
        ) => elements
            .iter()
            .map(variable)
            .eq(variables(axes).into_iter().map(Some)),
        _ => false,
    }
}
