//! The names of all steps, and the stage that each belongs to.

use std::sync::OnceLock;

use itertools::Itertools;
use saccade_nests::{BUILT_IN, Transformation};
use saccade_schedule::{Kind, Refusal, Step};

static EXTENSIONS: OnceLock<&[&dyn Transformation]> = OnceLock::new();

/// Adds transformations from outside the compiler. Only the first call of a process counts.
pub fn extend(transformations: &'static [&'static dyn Transformation]) {
    EXTENSIONS.get_or_init(|| transformations);
}

pub fn transformations() -> impl Iterator<Item = &'static dyn Transformation> {
    EXTENSIONS
        .get()
        .copied()
        .unwrap_or_default()
        .iter()
        .chain(BUILT_IN)
        .copied()
}

pub fn names() -> Vec<&'static str> {
    let own = Kind::ALL
        .iter()
        .map(|kind| kind.name())
        .chain(["materialise"]);
    own.chain(transformations().map(Transformation::name))
        .unique()
        .collect()
}

pub fn check_name(name: &str) -> Result<(), String> {
    if names().contains(&name) {
        Ok(())
    } else {
        Err(format!("there is no step `{name}`{}", hint(name, names())))
    }
}

pub fn hint<'n>(wanted: &str, known: impl IntoIterator<Item = &'n str>) -> String {
    let distances = known
        .into_iter()
        .map(|name| (strsim::damerau_levenshtein(wanted, name), name));
    let nearest = distances.filter(|nearest| nearest.0 <= 2).min();
    nearest.map_or(String::new(), |nearest| {
        format!("; did you mean `{}`?", nearest.1)
    })
}

/// `materialise` is `no fold`.
pub fn normalised(step: &Step) -> Result<Step, Refusal> {
    check_name(&step.name).map_err(|message| Refusal {
        line: step.line.0,
        message,
    })?;
    match step.name.as_str() {
        "materialise" => Ok(Step {
            name: Kind::Fold.name().into(),
            forbids: !step.forbids,
            ..step.clone()
        }),
        _ => Ok(step.clone()),
    }
}

/// The transformation of `for` nests that a step asks for. `at_loop` tells whether its first place is a loop's.
pub fn reshaper(step: &Step, at_loop: bool) -> Option<&'static dyn Transformation> {
    let name = step.name.as_str();
    let is_for_with_loops =
        step.kind().is_some() && (!at_loop || step.forbids || !step.places[0].axes.is_empty());
    transformations().find(|own| own.name() == name && !is_for_with_loops)
}

/// What can be said of a gated step without seeing the program.
pub fn check_form(step: &Step) -> Result<(), String> {
    let count = if step.kind() == Some(Kind::Fuse) {
        2
    } else {
        1
    };
    let is_choice = step.kind().is_some_and(|kind| !kind.is_layout());
    if step.places.len() != count {
        return Err(format!(
            "it takes {}",
            if count == 1 {
                "one place"
            } else {
                "two places"
            }
        ));
    }
    if (is_choice || step.forbids) && step.places.iter().any(|place| !place.axes.is_empty()) {
        return Err("it takes no axes".into());
    }
    if is_choice && step.places.iter().any(|place| place.copy.is_some()) {
        return Err("it applies to all copies of a place".into());
    }
    if is_choice || step.forbids {
        step.takes(&[])
    } else {
        Ok(())
    }
}
