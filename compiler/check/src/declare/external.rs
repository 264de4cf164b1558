//! The pragmas of external functions.

use itertools::Itertools;
use saccade_ir::{Effect, Math};
use saccade_syntax::ast::{self, Pragma, PragmaArgument, TypeBound};
use saccade_syntax::{Diagnostic, error};

use super::{Definitions, Element, Pattern, Shape, Signature};
use crate::hints::counted;

pub struct External {
    pub symbol: String,
    pub header: Option<String>,
    /// For each result and then each parameter, its place in the C call; 0 is C's result.
    pub places: Vec<usize>,
    /// There is a result, and no pragma says how it is passed.
    pub first_result_is_unplaced: bool,
    pub effect: Effect,
    pub intrinsic: Option<Math>,
    /// The `...` parameters and results are passed with their types, and with `arrays` they need not be scalars.
    pub tagged: bool,
    pub arrays: bool,
    /// The positions that are passed as `SACarg *`.
    pub sacarg: Vec<usize>,
    pub objects: Vec<String>,
    pub libraries: Vec<String>,
}

fn named<'p>(pragmas: &'p [Pragma], name: &'p str) -> impl Iterator<Item = &'p Pragma> {
    pragmas
        .iter()
        .filter(move |pragma| pragma.name.text == name)
}

fn strings<'p>(pragmas: &'p [Pragma], name: &'p str) -> impl Iterator<Item = String> {
    named(pragmas, name).filter_map(|pragma| match &pragma.argument {
        PragmaArgument::String(text) => Some(String::from_utf8_lossy(text).into_owned()),
        _ => None,
    })
}

pub fn string_pragma(pragmas: &[Pragma], name: &str) -> Option<String> {
    strings(pragmas, name).last()
}

fn numbers<'p>(pragmas: &'p [Pragma], name: &'p str) -> Option<(&'p [usize], &'p Pragma)> {
    named(pragmas, name).find_map(|pragma| match &pragma.argument {
        PragmaArgument::Numbers(numbers) => Some((&numbers[..], pragma)),
        _ => None,
    })
}

fn is_c_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The pragmas' arguments have the right kind, and what reaches the C compiler as code is only a name.
pub(super) fn check_pragmas(pragmas: &[Pragma], errors: &mut Vec<Diagnostic>) {
    for pragma in pragmas {
        let text = if let PragmaArgument::String(text) = &pragma.argument {
            Some(String::from_utf8_lossy(text))
        } else {
            None
        };
        let expected = match &*pragma.name.text {
            "linkname" | "copyfun" | "freefun" if !text.as_deref().is_some_and(is_c_name) => {
                "a C name in quotes"
            }
            "header"
                if text
                    .as_ref()
                    .is_none_or(|text| text.contains(['"', '\n', '\r', '\0'])) =>
            {
                "a file's name in quotes"
            }
            "linkobj" | "linkwith" if text.is_none() => "a name in quotes",
            "intrinsic" if text.is_none_or(|text| Math::named(&text).is_none()) => {
                "a function of C's maths library"
            }
            "linksign" | "sacarg" if !matches!(pragma.argument, PragmaArgument::Numbers(_)) => {
                "a list such as `[0,1]`"
            }
            _ => continue,
        };
        errors.push(error(
            format!("`#pragma {}` needs {expected}", pragma.name.text),
            pragma.span,
            "here",
        ));
    }
}

impl Definitions<'_> {
    pub(super) fn external(
        &self,
        syntax: &ast::Function,
        signature: &Signature,
        errors: &mut Vec<Diagnostic>,
    ) -> External {
        let (pragmas, name) = (&syntax.pragmas, &syntax.signature.name);
        check_pragmas(pragmas, errors);
        let has = |pragma| named(pragmas, pragma).next().is_some();
        let symbol = string_pragma(pragmas, "linkname").unwrap_or_else(|| name.text.clone());
        if !has("linkname") && !is_c_name(&symbol) {
            errors.push(error(
                format!("`{symbol}` is not a name in C"),
                name.span,
                "this needs `#pragma linkname`",
            ));
        }
        let intrinsic = string_pragma(pragmas, "intrinsic").and_then(|name| Math::named(&name));
        match intrinsic {
            Some(function) if !suits_intrinsic(function, &syntax.signature, signature) => {
                errors.push(error(
                    format!("this is not the signature of `{}`", function.name()),
                    syntax.signature.span,
                    "on real scalars",
                ));
            }
            None if !has("intrinsic") && !syntax.signature.type_parameters.is_empty() => {
                errors.push(error(
                    "an external function cannot be generic",
                    name.span,
                    "C needs each type",
                ));
            }
            _ => {}
        }
        let is_unique = |pattern: &Pattern| matches!(pattern.element, Element::Concrete(elem) if self.is_unique(elem));
        let has_effects = has("effect")
            || signature.results.is_empty() && syntax.signature.result_dots.is_none()
            || signature
                .results
                .iter()
                .chain(&signature.parameters)
                .any(is_unique);
        let effect = match (has("barrier"), has_effects) {
            (true, _) => Effect::Barrier,
            (false, true) => Effect::Ordered,
            (false, false) => Effect::None,
        };
        let places = places(syntax, signature, errors);
        External {
            first_result_is_unplaced: !has("linksign")
                && !signature.results.is_empty()
                && places[0] != 0,
            symbol,
            header: string_pragma(pragmas, "header"),
            places,
            effect,
            intrinsic,
            tagged: has("tagged"),
            arrays: has("arrays"),
            sacarg: numbers(pragmas, "sacarg")
                .map(|(positions, _)| positions.to_vec())
                .unwrap_or_default(),
            objects: strings(pragmas, "linkobj").collect(),
            libraries: strings(pragmas, "linkwith").collect(),
        }
    }
}

fn suits_intrinsic(function: Math, syntax: &ast::Signature, signature: &Signature) -> bool {
    let [result] = &signature.results[..] else {
        return false;
    };
    let is_real = match result.element {
        Element::Concrete(elem) => elem.satisfies(TypeBound::Real),
        Element::Parameter(position) => {
            syntax.type_parameters[position].bound == Some(TypeBound::Real)
        }
    };
    let is_alike =
        |pattern: &Pattern| pattern.element == result.element && pattern.plain == Shape::SCALAR;
    is_real
        && signature.parameters.len() == function.operand_count()
        && signature.parameters.iter().chain([result]).all(is_alike)
}

fn places(
    syntax: &ast::Function,
    signature: &Signature,
    errors: &mut Vec<Diagnostic>,
) -> Vec<usize> {
    let (results, count) = (
        signature.results.len(),
        signature.results.len() + signature.parameters.len(),
    );
    let Some((places, pragma)) = numbers(&syntax.pragmas, "linksign") else {
        // The releases of sac2c that know `sacarg` take such a result as C's.
        let is_returned = results > 0
            && numbers(&syntax.pragmas, "sacarg")
                .is_some_and(|(positions, _)| positions.contains(&0));
        return (usize::from(!is_returned)..).take(count).collect();
    };
    let used = places
        .iter()
        .copied()
        .filter(|&place| place > 0)
        .sorted()
        .dedup();
    let problem = if places.len() != count {
        format!(
            "expected {}, one for each result and parameter",
            counted(count, "place")
        )
    } else if places[results..].contains(&0) {
        "only a result can have place 0".to_owned()
    } else if !places[..results].iter().all_unique() || !places[results..].iter().all_unique() {
        "only a result and a parameter can share a place".to_owned()
    } else if !used.clone().eq(1..=used.count()) {
        "the places must leave no gap".to_owned()
    } else {
        return places.to_vec();
    };
    errors.push(error(
        "this `linksign` does not fit the function",
        pragma.span,
        problem,
    ));
    (1..=count).collect()
}
