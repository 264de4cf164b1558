//! Types and signatures as messages show them.

use itertools::Itertools;
use saccade_syntax::ast::{
    ElementType, Feature, FeatureKind, Parameter, Signature, Type, TypeParameter,
};

use super::Function;
use crate::checker::bound_name;

impl Function<'_> {
    pub fn describe(&self) -> String {
        describe_signature(&self.syntax.signature)
    }
}

fn describe_signature(signature: &Signature) -> String {
    let dots = |present: bool| present.then(|| "...".to_owned());
    let results = signature
        .results
        .iter()
        .map(describe_type)
        .chain(dots(signature.result_dots.is_some()))
        .join(", ");
    let value = |parameter: &Parameter| {
        describe_type(&parameter.ty) + if parameter.reference { " &" } else { "" }
    };
    let mut parameters = signature.parameters.iter().map(value).collect_vec();
    for function in &signature.function_parameters {
        parameters.insert(
            function.position,
            describe_signature(&function.declaration.signature),
        );
    }
    let parameters = parameters
        .into_iter()
        .chain(dots(signature.parameter_dots.is_some()))
        .join(", ");
    let generics = match &signature.type_parameters[..] {
        [] => String::new(),
        all => format!("<{}> ", all.iter().map(describe_parameter).format(", ")),
    };
    format!(
        "{generics}{} {}({parameters})",
        if results.is_empty() { "void" } else { &results },
        signature.name.text
    )
}

fn describe_parameter(parameter: &TypeParameter) -> String {
    let name = &parameter.name.text;
    parameter.bound.map_or(name.clone(), |bound| {
        format!("{name}: {}", bound_name(bound))
    })
}

pub fn describe_type(ty: &Type) -> String {
    let element = match &ty.element {
        ElementType::Base(base) => base.keyword().to_owned(),
        ElementType::Named(name) => name.to_string(),
        ElementType::Struct(name) => format!("struct {name}"),
    };
    if ty.features.is_empty() {
        element
    } else {
        format!(
            "{element}[{}]",
            ty.features.iter().map(describe_feature).format(",")
        )
    }
}

fn describe_feature(feature: &Feature) -> String {
    match &feature.kind {
        FeatureKind::Dot => ".".to_owned(),
        FeatureKind::Star => "*".to_owned(),
        FeatureKind::Plus => "+".to_owned(),
        FeatureKind::Extent(extent) => extent.to_string(),
        FeatureKind::Named(name) => name.text.clone(),
        FeatureKind::Qualified(name) => name.to_string(),
        FeatureKind::FixedRank { rank, shape } => format!("{rank}:{}", shape.text),
        FeatureKind::NamedRank {
            rank,
            positive,
            shape,
        } => {
            format!(
                "{}{}:{}",
                rank.text,
                if *positive { ">0" } else { "" },
                shape.text
            )
        }
    }
}
