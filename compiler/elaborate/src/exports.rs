//! Chooses the functions of a library that hosts may call.

use itertools::Itertools;
use saccade_check::Instance;
use saccade_check::declare::{
    Definitions, Elem, Element, Function, FunctionId, Pattern, Plain, Shape, Symbol,
};
use saccade_check::load::ModuleId;
use saccade_syntax::ast::{BaseType, TypeParameter};
use saccade_syntax::{Diagnostic, error};

use crate::{Roots, crossings};

/// What element-type parameters are instantiated with. All fourteen base types would take too long to compile.
const USUAL_TYPES: [BaseType; 4] = [
    BaseType::Double,
    BaseType::Float,
    BaseType::Long,
    BaseType::Int,
];
/// The instances multiply with each element-type parameter.
const MOST_TYPE_PARAMETERS: usize = 3;

/// The instances that `roots` asks for. Whoever asks for exports is warned of each function that is left out.
pub fn choose(
    definitions: &Definitions,
    root: ModuleId,
    roots: Roots,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Instance>, Vec<Diagnostic>> {
    let is_program = definitions.modules[root.index()].file.header.is_none()
        && definitions
            .functions
            .iter()
            .any(|function| function.module == root && function.name() == "main");
    match roots {
        Roots::Exports => {
            let (instances, omissions) = offered(definitions, root)?;
            warnings.extend(omissions);
            Ok(instances)
        }
        Roots::MainOrExports if !is_program => Ok(offered(definitions, root).unwrap_or_default().0),
        Roots::Main | Roots::MainOrExports => Ok(Vec::new()),
    }
}

/// The instances, those of one name in the order of dispatch, and a warning for each function that is left out.
fn offered(
    definitions: &Definitions,
    root: ModuleId,
) -> Result<(Vec<Instance>, Vec<Diagnostic>), Vec<Diagnostic>> {
    let (mut instances, mut warnings) = (Vec::new(), Vec::new());
    for id in (0..definitions.functions.len())
        .map(FunctionId::new)
        .filter(|&id| is_offered(definitions, root, id))
    {
        let function = definitions.function(id);
        let signature = &function.syntax.signature;
        if let Some(reason) = obstacle(definitions, function) {
            let warning =
                Diagnostic::warning().with_message(format!("`{}` is left out", function.name()));
            warnings.push(warning.with_label(signature.name.span.primary(reason)));
            continue;
        }
        let choices = signature
            .type_parameters
            .iter()
            .map(usual_types)
            .multi_cartesian_product();
        instances.extend(choices.map(|types| (id, types)));
    }
    if instances.is_empty() {
        let start = definitions.modules[root.index()].file.span;
        let diagnostic = error(
            "there is no function for a host to call",
            start,
            "in this file",
        );
        warnings
            .push(diagnostic.with_note("help: a module needs `export all;`, or a list of names"));
        return Err(warnings);
    }
    instances.sort_by_key(|(id, types)| (!types.is_empty(), vagueness(definitions.function(*id))));
    Ok((instances, warnings))
}

/// A file without a `module` line offers all its functions.
fn is_offered(definitions: &Definitions, root: ModuleId, id: FunctionId) -> bool {
    let function = definitions.function(id);
    let is_listed = match definitions.modules[root.index()].file.header {
        Some(_) => definitions
            .provided(root, function.name())
            .contains(&Symbol::Function(id)),
        None => function.module == root && function.name() != "main",
    };
    is_listed
        && !function.is_parameter()
        && function.external.is_none()
        && !definitions.in_library(function.module)
}

fn obstacle(definitions: &Definitions, function: &Function) -> Option<String> {
    let mut patterns = function
        .signature
        .parameters
        .iter()
        .chain(&function.signature.results);
    let is_closed = |pattern: &Pattern| {
        matches!(pattern.element, Element::Concrete(elem)
            if crossings::ports(definitions, &Plain { elem, shape: pattern.plain.clone() }).is_none())
    };
    if !function
        .name()
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    {
        Some("a host has no name for an operator".into())
    } else if !function.function_parameters.is_empty() {
        Some("a host cannot pass a function".into())
    } else if patterns.any(is_closed) {
        Some("classes and external types do not cross to a host".into())
    } else if function.syntax.signature.type_parameters.len() > MOST_TYPE_PARAMETERS {
        Some(format!(
            "it has more than {MOST_TYPE_PARAMETERS} element-type parameters"
        ))
    } else {
        None
    }
}

fn usual_types(parameter: &TypeParameter) -> Vec<Elem> {
    let is_allowed = |elem: &Elem| parameter.bound.is_none_or(|bound| elem.satisfies(bound));
    USUAL_TYPES
        .into_iter()
        .map(Elem::Base)
        .filter(is_allowed)
        .collect()
}

/// Smaller for a function whose parameters' shapes lie within another's.
fn vagueness(function: &Function) -> usize {
    let level = |shape: &Shape| match shape {
        Shape::Exact(_) => 0,
        Shape::Rank(_) => 1,
        Shape::NonScalar => 2,
        Shape::Any => 3,
    };
    function
        .signature
        .parameters
        .iter()
        .map(|pattern| level(&pattern.plain))
        .sum()
}
