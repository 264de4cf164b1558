//! Files, their items, and types.

use super::{Builder, Built, Parameters, refuse};
use crate::ast::{
    Constant, Declaration, ElementType, Expr, Feature, FeatureKind, File, Function, FunctionKind,
    Header, Ident, Item, Literal, Number, Object, Pragma, Signature, Type, TypeBound,
    TypeParameter, Typedef,
};
use crate::lexer::{Kind, Token};
use crate::{Diagnostic, Interface, Span, error};

pub enum Entry {
    Header(Box<Header>),
    Item(Box<Item>),
    Pragma(Pragma),
}

impl From<Item> for Entry {
    fn from(item: Item) -> Entry {
        Entry::Item(Box::new(item))
    }
}

/// Gives each pragma to the item before it. `own` holds all that the file could export.
pub fn file(builder: Builder, entries: Vec<Entry>, mut own: Interface) -> Result<File, Diagnostic> {
    let mut header: Option<Header> = None;
    let mut items = Vec::with_capacity(entries.len());
    for entry in entries {
        match entry {
            Entry::Header(first) if header.is_none() && items.is_empty() => header = Some(*first),
            Entry::Header(late) => {
                return Err(error(
                    "`module` or `class` must open the file",
                    late.span,
                    "something comes before this",
                ));
            }
            Entry::Item(item) => items.push(*item),
            Entry::Pragma(pragma) => match (items.last_mut(), &mut header) {
                (Some(Item::Function(Function { pragmas, .. })), _)
                | (Some(Item::Typedef(Typedef { pragmas, .. })), _)
                | (Some(Item::Object(Object { pragmas, .. })), _)
                | (
                    None,
                    Some(Header {
                        class: Some(Typedef { pragmas, .. }),
                        ..
                    }),
                ) => pragmas.push(pragma),
                _ => {
                    let label = "a pragma follows the function, type or object that it describes";
                    return Err(error("this pragma belongs to nothing", pragma.span, label));
                }
            },
        }
    }
    let lists = items.iter().filter_map(|item| match item {
        Item::Export(symbols) | Item::Provide(symbols) => Some(symbols),
        _ => None,
    });
    let lists: Vec<_> = lists.collect();
    own.retain(|name| lists.iter().any(|symbols| symbols.includes(name)));
    let span = Span {
        file: builder.text.file,
        start: 0,
        end: 0,
    };
    Ok(File {
        header,
        items,
        interface: own,
        warnings: builder.warnings,
        span,
    })
}

pub fn class(
    name: Ident,
    deprecated: Option<Vec<u8>>,
    definition: Option<Type>,
    span: Span,
) -> Entry {
    let class = Some(Typedef {
        name: name.clone(),
        definition,
        pragmas: Vec::new(),
        span,
    });
    Entry::Header(Box::new(Header {
        name,
        deprecated,
        class,
        span,
    }))
}

pub fn typedef(name: Ident, definition: Option<Type>, span: Span) -> Entry {
    Item::Typedef(Typedef {
        name,
        definition,
        pragmas: Vec::new(),
        span,
    })
    .into()
}

pub fn object(ty: Type, name: Ident, initialiser: Option<Expr>, span: Span) -> Entry {
    Item::Object(Object {
        ty,
        name,
        initialiser,
        pragmas: Vec::new(),
        span,
    })
    .into()
}

pub fn constant(ty: Type, name: Ident, value: Expr, span: Span) -> Entry {
    Item::Constant(Constant {
        ty,
        name,
        value,
        span,
    })
    .into()
}

pub fn function(signature: Signature, kind: FunctionKind, span: Span) -> Built<Entry> {
    if let (FunctionKind::External, Some(first)) = (&kind, signature.function_parameters.first()) {
        return refuse(
            "an external function cannot take a function",
            first.declaration.span,
            "C cannot call it",
        );
    }
    match signature.result_dots.or(signature.parameter_dots) {
        Some(dots) if !matches!(kind, FunctionKind::External) => {
            refuse("only an external function can have `...`", dots, "")
        }
        _ => Ok(Item::Function(Function {
            signature,
            kind,
            pragmas: Vec::new(),
            span,
        })
        .into()),
    }
}

pub fn signature(
    (results, result_dots): (Vec<Type>, Option<Span>),
    name: Ident,
    Parameters {
        values: parameters,
        functions: function_parameters,
        dots: parameter_dots,
    }: Parameters,
    constraints: Option<Vec<Expr>>,
    span: Span,
) -> Box<Signature> {
    let (type_parameters, constraints) = (Vec::new(), constraints.unwrap_or_default());
    Box::new(Signature {
        type_parameters,
        results,
        result_dots,
        name,
        parameters,
        function_parameters,
        parameter_dots,
        constraints,
        span,
    })
}

pub fn type_parameter(name: Ident, bound: Option<Ident>) -> Built<TypeParameter> {
    let bound = bound.map(|bound| match bound.text.as_str() {
        "integer" => Ok(TypeBound::Integer),
        "real" => Ok(TypeBound::Real),
        "number" => Ok(TypeBound::Number),
        "signed" => Ok(TypeBound::Signed),
        "base" => Ok(TypeBound::Base),
        other => {
            let label = "expected `integer`, `real`, `number`, `signed` or `base`";
            refuse(format!("unknown bound `{other}`"), bound.span, label)
        }
    });
    Ok(TypeParameter {
        name,
        bound: bound.transpose()?,
    })
}

pub fn declare(
    mut declarations: Vec<Declaration>,
    ty: Type,
    names: Vec<Ident>,
) -> Vec<Declaration> {
    declarations.extend(names.into_iter().map(|name| Declaration {
        ty: ty.clone(),
        name,
    }));
    declarations
}

pub fn base_type(token: Token) -> ElementType {
    let Kind::BaseType(base) = token.kind else {
        unreachable!("the grammar passes a base type")
    };
    ElementType::Base(base)
}

pub fn array_type(element: ElementType, features: Vec<Feature>, span: Span) -> Built<Type> {
    match features
        .iter()
        .filter(|feature| matches!(feature.kind, FeatureKind::Star | FeatureKind::Plus))
        .nth(1)
    {
        Some(second) => refuse(
            "a type has at most one `*` or `+`",
            second.span,
            "this is the second",
        ),
        None => Ok(Type {
            element,
            features,
            span,
        }),
    }
}

impl Builder<'_> {
    /// An extent, a rank or a position.
    pub fn count(&self, token: Token) -> Built<i32> {
        let count = match self.number_value(token)? {
            Literal::Number(Number::Integer { value, .. }) => i32::try_from(value).ok(),
            Literal::Integer(value, _) => i32::try_from(value).ok(),
            _ => None,
        };
        match count {
            Some(count) => Ok(count),
            None => refuse(
                format!("expected a whole number up to {}", i32::MAX),
                self.token_span(token),
                "",
            ),
        }
    }

    pub fn wildcard(&self, token: Token) -> Built<FeatureKind> {
        match self.text.slice(token.range()) {
            b"*" => Ok(FeatureKind::Star),
            b"+" => Ok(FeatureKind::Plus),
            _ => self.bad_feature(token),
        }
    }

    /// The middle of `d>0:shp`, and not arithmetic such as `n-1`.
    pub fn above_zero(&self, operator: Token, operand: Token) -> Built<()> {
        if self.text.spells(operator, ">") && self.text.spells(operand, "0") {
            Ok(())
        } else {
            self.bad_feature(operator)
        }
    }

    fn bad_feature<T>(&self, token: Token) -> Built<T> {
        let label = "expected `.`, `*`, `+`, a number, a name, `d:shp` or `d>0:shp`";
        refuse(
            "this cannot describe a shape",
            self.token_span(token),
            label,
        )
    }
}
