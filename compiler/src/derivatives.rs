//! Runs differentiation, and words its refusals.

use saccade_differentiate::{Obstacle, Refusal};
use saccade_ir::{Mode, Program, Settings, Site};
use saccade_syntax::{Diagnostic, Location, Sources, Span, error};

pub fn differentiate(
    program: &mut Program,
    settings: &Settings,
    sources: &Sources,
) -> Result<(), Vec<Diagnostic>> {
    saccade_differentiate::differentiate(program, settings, crate::passes::simplify)
        .map_err(|refusal| vec![diagnostic(refusal, program, sources)])
}

fn span_of(site: Site, program: &Program, sources: &Sources) -> Option<Span> {
    let place = program.site(site)?;
    let location = Location {
        file: &place.file,
        line: place.line as usize,
        column: place.column as usize,
    };
    sources.span_at(location, place.length)
}

fn diagnostic(refusal: Refusal, program: &Program, sources: &Sources) -> Diagnostic {
    let request = span_of(refusal.request, program, sources);
    let span = span_of(refusal.site, program, sources)
        .or(request)
        .unwrap_or_default();
    let written = sources
        .text(span)
        .split('(')
        .next()
        .unwrap_or_default()
        .trim();
    let name = program
        .site(refusal.site)
        .and_then(|place| place.callee.as_deref())
        .unwrap_or(written);
    let (message, label, help) = match refusal.obstacle {
        Obstacle::Effect => (
            format!("a function that uses `{name}` has no derivative"),
            "this has an effect",
            "move it out of the function that is differentiated".to_owned(),
        ),
        Obstacle::External => (
            format!("a derivative cannot pass through `{name}`"),
            "this calls a C function that has no rule",
            "give it one with `#pragma tangent`, or pass it `constant(x)` if its slope is not to count".to_owned(),
        ),
        Obstacle::EndlessNesting => (
            "this derivative needs itself".to_owned(),
            "the function that it differentiates leads back here",
            "derivatives nest only to a depth that the text shows".to_owned(),
        ),
        Obstacle::CircularRule(missing) => (
            format!("`{name}` needs both its rules"),
            "its one rule passes the direction to the function itself",
            format!("add `#pragma {}`", if missing == Mode::Forward { "tangent" } else { "adjoint" }),
        ),
        Obstacle::CarriedHandle => (
            "this loop cannot be differentiated in reverse".to_owned(),
            "it changes and reads a string or a value of an external type",
            "compute what depends on that value before the loop".to_owned(),
        ),
    };
    let asked = request
        .filter(|&request| request != span)
        .map(|request| request.secondary("for this derivative"));
    error(message, span, label)
        .with_labels_iter(asked)
        .with_note(format!("help: {help}"))
}
