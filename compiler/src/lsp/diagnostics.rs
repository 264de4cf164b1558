//! The errors and warnings of a document: those of `saccade check`, and more after a syntax error.

use std::ops::Range;

use codespan_reporting::diagnostic::{LabelStyle, Severity};
use itertools::Itertools;
use lsp_types::{DiagnosticRelatedInformation, DiagnosticSeverity};
use saccade_elaborate::{Checked, Manner, Roots};
use saccade_ir::Settings;
use saccade_syntax::{Diagnostic, Label, Span};

use super::documents::{Document, Documents, Lines, is_source};
use super::view::{Places, Subject};
use super::{Answer, repair};
use crate::derivatives;

pub fn of(documents: &Documents, document: &Document) -> Answer<Vec<lsp_types::Diagnostic>> {
    // An included file makes sense only in its place.
    if !is_source(&document.path) || documents.is_in_library(&document.path) {
        return Ok(Vec::new());
    }
    let subject = Subject {
        documents,
        path: &document.path,
        text: &document.text,
    };
    let (found, has_errors) = check(subject, subject.text)?;
    if !has_errors {
        return Ok(found);
    }
    // A syntax error stops the compiler. The other functions are checked without the broken parts.
    let parsed = subject.parse(None)?;
    if parsed.blanked.is_empty() {
        return Ok(found);
    }
    let (code, lines) = (repair::code(subject.text), document.lines());
    let around = |part: &Range<usize>| {
        let item =
            repair::item_at(&code, part.start).filter(|item| item.body.start <= part.start)?;
        Some(lines.range(item.whole))
    };
    // Without an item's head, or a `use`, the errors elsewhere would be false ones.
    let Some(items) = parsed
        .blanked
        .iter()
        .map(around)
        .collect::<Option<Vec<_>>>()
    else {
        return Ok(found);
    };
    let (further, _) = check(subject, &repair::blanked(subject.text, &parsed.blanked))?;
    let is_sound = |found: &lsp_types::Diagnostic| {
        items
            .iter()
            .all(|item| !(item.start..=item.end).contains(&found.range.start))
    };
    Ok(found
        .into_iter()
        .chain(further.into_iter().filter(is_sound))
        .collect())
}

/// Also tells whether there are errors.
fn check(subject: Subject, text: &str) -> Answer<(Vec<lsp_types::Diagnostic>, bool)> {
    let (mut sources, mut result) = subject.compile(text, saccade_elaborate::check)?;
    if let Ok(Checked {
        program: None,
        module: None,
        ..
    }) = result
    {
        let manner = Manner {
            roots: Roots::MainOrExports,
            ..Manner::default()
        };
        (sources, result) = subject.compile(text, |request, sources| {
            saccade_elaborate::check_as(manner, request, sources)
        })?;
    }
    if let Ok(Checked {
        program: Some(program),
        ..
    }) = &mut result
    {
        let settings = Settings {
            optimise: false,
            ..Settings::default()
        };
        if let Err(errors) = derivatives::differentiate(program, &settings, &sources) {
            result = Err(errors);
        }
    }
    let (places, has_errors) = (Places::new(subject, &sources), result.is_err());
    let messages = result.map_or_else(|errors| errors, |checked| checked.warnings);
    Ok((
        messages
            .iter()
            .filter_map(|message| convert(message, &places))
            .collect(),
        has_errors,
    ))
}

/// An error in another file stands where this one names that file, or else at its top.
fn convert(message: &Diagnostic, places: &Places) -> Option<lsp_types::Diagnostic> {
    let span = |label: &Label| Span {
        file: label.file_id,
        start: label.range.start as u32,
        end: label.range.end as u32,
    };
    let labels = message
        .labels
        .iter()
        .sorted_by_key(|label| label.style != LabelStyle::Primary)
        .collect_vec();
    let own = labels.iter().position(|label| places.is_own(label.file_id));
    let is_error = message.severity >= Severity::Error;
    let (range, detail) = match (own.map(|at| labels[at]), labels.first()) {
        (Some(label), _) => (places.location(span(label)).range, label.message.clone()),
        (None, _) if !is_error => return None,
        (None, None) => (lsp_types::Range::default(), String::new()),
        (None, Some(label)) => {
            let (path, text) = (places.path(label.file_id), places.subject.text);
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            let named = text.find(&*name).map_or(0..0, |at| at..at + name.len());
            let line = places.sources.locate(span(label)).line;
            (
                Lines::of(text).range(named),
                format!("in {}:{line}", path.display()),
            )
        }
    };
    let others = labels
        .iter()
        .enumerate()
        .filter(|&(at, _)| Some(at) != own)
        .map(|(_, label)| DiagnosticRelatedInformation {
            location: places.location(span(label)),
            message: label.message.clone(),
        });
    Some(lsp_types::Diagnostic {
        range,
        severity: Some(if is_error {
            DiagnosticSeverity::ERROR
        } else {
            DiagnosticSeverity::WARNING
        }),
        source: Some("saccade".into()),
        message: [&message.message, &detail]
            .into_iter()
            .chain(&message.notes)
            .filter(|line| !line.is_empty())
            .join("\n"),
        related_information: Some(others.collect()),
        ..Default::default()
    })
}
