//! Programs check only the library functions that they reach, so this test checks them all.

use itertools::Itertools;
use saccade_syntax::ast::BaseType;
use saccade_syntax::{Sources, Span};

use super::{Checker, Job};
use crate::declare::{ConstantId, Definitions, Elem, FunctionId, ObjectId, TypeId};
use crate::library;
use crate::load::Loader;

#[test]
fn every_function_checks_with_every_element_type() {
    let mut sources = Sources::new();
    let mut no_user_modules = |_: &str| None;
    let mut loader = Loader::new(&mut no_user_modules);
    for (name, _) in library() {
        loader
            .library_module(name, &mut sources)
            .unwrap_or_else(|errors| panic!("{name}: {errors:?}"));
    }
    let (modules, _) = loader.finish(&mut sources).unwrap();
    let mut errors = Vec::new();
    let definitions = Definitions::collect(&modules, &mut errors);
    let named = (0..definitions.types.len()).map(|id| Elem::Named(TypeId::new(id)));
    let named = named.filter(|&elem| definitions.can_be_element(elem));
    let elements = BaseType::ALL
        .map(Elem::Base)
        .into_iter()
        .chain(named)
        .collect_vec();

    let mut checker = Checker::new(&definitions);
    let mut roots = Vec::new();
    for (id, function) in definitions.functions.iter().enumerate() {
        let is_private = definitions
            .provided(function.module, function.name())
            .is_empty();
        if function.is_parameter()
            || is_private && !function.syntax.signature.type_parameters.is_empty()
        {
            // It is checked with the types that the public functions give it.
            continue;
        }
        let choices = function
            .syntax
            .signature
            .type_parameters
            .iter()
            .map(|parameter| {
                elements
                    .iter()
                    .copied()
                    .filter(|elem| parameter.bound.is_none_or(|bound| elem.satisfies(bound)))
            });
        for types in choices.multi_cartesian_product() {
            let functions = function
                .function_parameters
                .iter()
                .map(|&own| checker.stand_in(own, &types))
                .collect();
            roots.push(checker.request(
                Job::Function {
                    id: FunctionId::new(id),
                    types,
                    functions,
                },
                None,
            ));
        }
    }
    roots.extend(
        (0..definitions.objects.len())
            .filter_map(|id| checker.request_object(ObjectId::new(id), None)),
    );
    roots.extend(
        (0..definitions.constants.len())
            .map(|id| checker.request_constant(ConstantId::new(id), None)),
    );
    checker.reach(roots);
    errors.append(&mut checker.errors);
    let tree = checker.tree;

    // No bound says "any struct". A function that asks for fields has overloads for all other types.
    errors.retain(|error| !error.message.ends_with("is not a struct"));
    let described = errors.iter().map(|error| {
        let (file, start) = (error.labels[0].file_id, error.labels[0].range.start as u32);
        format!(
            "{}: {}",
            sources.locate(Span {
                file,
                start,
                end: start
            }),
            error.message
        )
    });
    assert!(errors.is_empty(), "{}", described.unique().format("\n"));
    assert!(tree.routines.len() > definitions.functions.len());
}
