//! Parameter lists. The grammar reads them as a flat list, since a type may be a function parameter's first result:
//!
//! ```text
//! int[n] v, int, int parts(int)      a vector, and a function with two results
//! ```

use super::{Builder, Built, refuse, signature};
use crate::Span;
use crate::ast::{Function, FunctionKind, FunctionParameter, Ident, Parameter, Type};
use crate::lexer::Token;

/// What stands between two commas of a parameter list.
pub enum Listed {
    /// A type, perhaps with `&`, and perhaps with a name.
    Value(Type, Option<Token>, Option<Ident>),
    /// The last result, unless it is `void`, the name and the parameters.
    Function(Option<Type>, Ident, Vec<Listed>, Span),
    Void(Span),
    Dots(Span),
}

#[derive(Default)]
pub struct Parameters {
    pub values: Vec<Parameter>,
    pub functions: Vec<FunctionParameter>,
    pub dots: Option<Span>,
}

impl Builder<'_> {
    pub fn parameters(&self, list: Vec<Listed>) -> Built<Parameters> {
        let mut parameters = Parameters::default();
        let mut results: Vec<Type> = Vec::new();
        for listed in list {
            if let Some(dots) = parameters.dots {
                return refuse(
                    "`...` must end the parameters",
                    dots,
                    "something follows this",
                );
            }
            match listed {
                Listed::Value(ty, None, None) => results.push(ty),
                Listed::Function(last, name, own, span) if last.is_some() || results.is_empty() => {
                    let span = results.first().map_or(span, |first| first.span.to(span));
                    let results = results.drain(..).chain(last).collect();
                    let signature =
                        *signature((results, None), name, self.own_parameters(own)?, None, span);
                    let declaration = Function {
                        signature,
                        kind: FunctionKind::Parameter,
                        pragmas: Vec::new(),
                        span,
                    };
                    let position = parameters.values.len() + parameters.functions.len();
                    parameters.functions.push(FunctionParameter {
                        position,
                        declaration,
                    });
                }
                _ if !results.is_empty() => break,
                Listed::Value(ty, mark, Some(name)) => {
                    parameters.values.push(self.parameter(ty, mark, name)?)
                }
                Listed::Value(ty, Some(_), None) => results.push(ty),
                Listed::Dots(span) => parameters.dots = Some(span),
                Listed::Void(span) | Listed::Function(.., span) => {
                    return refuse(
                        "`void` is not a parameter",
                        span,
                        "a function without parameters is written `f()`",
                    );
                }
            }
        }
        match results.first() {
            Some(unnamed) => refuse(
                "this parameter needs a name",
                unnamed.span,
                "expected a name after this type",
            ),
            None => Ok(parameters),
        }
    }

    /// The parameters of a function parameter, which need no names.
    fn own_parameters(&self, list: Vec<Listed>) -> Built<Parameters> {
        if let [Listed::Void(_)] = list[..] {
            return Ok(Parameters::default());
        }
        let value = |listed| match listed {
            Listed::Value(ty, mark, name) => {
                let name = name.unwrap_or_else(|| Ident {
                    text: "_".to_owned(),
                    span: ty.span,
                });
                self.parameter(ty, mark, name)
            }
            Listed::Function(.., span) | Listed::Void(span) | Listed::Dots(span) => refuse(
                "a function that is a parameter takes only values",
                span,
                "expected a type",
            ),
        };
        Ok(Parameters {
            values: list.into_iter().map(value).collect::<Built<_>>()?,
            ..Parameters::default()
        })
    }

    fn parameter(&self, ty: Type, mark: Option<Token>, name: Ident) -> Built<Parameter> {
        match mark {
            Some(mark) if !self.text.spells(mark, "&") => {
                let message = format!(
                    "expected a name or `&`, found `{}`",
                    self.text.string(mark.range())
                );
                refuse(
                    message,
                    self.token_span(mark),
                    "there are no pointers; an array's type is written `int[.]`",
                )
            }
            _ => Ok(Parameter {
                ty,
                reference: mark.is_some(),
                name,
            }),
        }
    }
}
