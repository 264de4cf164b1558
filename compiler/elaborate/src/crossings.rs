//! How a value of any type is taken apart into what hosts know: numbers, complex numbers, strings and arrays.

use saccade_check::declare::{Definitions, Elem, Plain, STRING, Shape, TypeKind};
use saccade_syntax::ast::BaseType;

/// What is found by opening a type once. The inner types have the axes of the whole before their own.
pub enum Layer<'a> {
    Number(BaseType),
    Complex,
    Text,
    Alias(Plain),
    Struct(Vec<(&'a str, Plain)>),
    /// A class or an external type.
    Closed,
}

pub fn open<'a>(definitions: &Definitions<'a>, plain: &Plain) -> Layer<'a> {
    let within = |inner: &Plain| Plain {
        elem: inner.elem,
        shape: nested(&plain.shape, &inner.shape),
    };
    match (plain.elem, definitions.type_def(plain.elem)) {
        (Elem::Base(base), _) => Layer::Number(base),
        (STRING, _) => Layer::Text,
        (_, None) => Layer::Closed,
        (_, Some(definition)) => match &definition.kind {
            TypeKind::Alias(inner) if definition.name == "complex" && is_pair_of_doubles(inner) => {
                Layer::Complex
            }
            TypeKind::Alias(inner) => Layer::Alias(within(inner)),
            TypeKind::Struct(fields) => Layer::Struct(
                fields
                    .iter()
                    .map(|(name, inner)| (*name, within(inner)))
                    .collect(),
            ),
            TypeKind::Class(_) | TypeKind::Opaque { .. } => Layer::Closed,
        },
    }
}

/// The types of the ports, in order; `None` if the type cannot cross.
pub fn ports(definitions: &Definitions, plain: &Plain) -> Option<Vec<Plain>> {
    match open(definitions, plain) {
        Layer::Number(_) | Layer::Complex | Layer::Text => Some(vec![plain.clone()]),
        Layer::Alias(inner) => ports(definitions, &inner),
        Layer::Struct(fields) => {
            let of_fields: Option<Vec<_>> = fields
                .iter()
                .map(|(_, inner)| ports(definitions, inner))
                .collect();
            Some(of_fields?.concat())
        }
        Layer::Closed => None,
    }
}

fn is_pair_of_doubles(plain: &Plain) -> bool {
    plain.elem == Elem::Base(BaseType::Double) && plain.shape == Shape::Exact(vec![2])
}

fn nested(outer: &Shape, inner: &Shape) -> Shape {
    match (outer, inner) {
        (Shape::Exact(outer), Shape::Exact(inner)) => Shape::Exact([&outer[..], inner].concat()),
        _ if *outer == Shape::SCALAR => inner.clone(),
        _ if *inner == Shape::SCALAR => outer.clone(),
        _ => outer
            .rank()
            .zip(inner.rank())
            .map_or(Shape::NonScalar, |(outer, inner)| {
                Shape::Rank(outer + inner)
            }),
    }
}
