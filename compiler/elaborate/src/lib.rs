//! Elaboration: from a program's files to the with-loop IR.
//!
//! [`saccade_check`] settles names and element types, which gives the typed tree. `evaluate` then runs that tree on
//! symbolic values, which settles shapes and leaves IR.
//!
//! All of it recurses on the program's structure, so it needs a stack of 1 GiB.

mod call_graph;
mod evaluate;
mod exports;
mod labels;

use saccade_check::load::{Files, Module};
use saccade_check::{Definitions, in_reading_order};
pub use saccade_check::{FindModule, Request, library};
use saccade_ir::Program;
use saccade_syntax::{Diagnostic, Sources, Span, error};

use crate::call_graph::CallGraph;
use crate::labels::Labels;

pub struct Elaborated {
    pub program: Program,
    pub warnings: Vec<Diagnostic>,
}

pub struct Checked {
    /// The name of the root file, if it is a module.
    pub module: Option<String>,
    /// `None` for a module.
    pub program: Option<Program>,
    pub warnings: Vec<Diagnostic>,
    start: Span,
}

/// Elaborates a program.
pub fn elaborate(request: Request, sources: &mut Sources) -> Result<Elaborated, Vec<Diagnostic>> {
    as_program(check(request, sources)?)
}

/// Also gives the sites the names that schedules know them by.
pub fn elaborate_with_labels(request: Request, sources: &mut Sources) -> Result<Elaborated, Vec<Diagnostic>> {
    as_program(check_with(request, sources, labels::of)?)
}

fn as_program(Checked { program, warnings, start, .. }: Checked) -> Result<Elaborated, Vec<Diagnostic>> {
    let program =
        program.ok_or_else(|| vec![error("this is a module, not a program", start, "it has no `main` to run")])?;
    Ok(Elaborated { program, warnings })
}

/// Elaborates the functions that a file offers to hosts.
pub fn elaborate_library(request: Request, sources: &mut Sources) -> Result<Elaborated, Vec<Diagnostic>> {
    library_with(request, sources, |_| Labels::default())
}

pub fn elaborate_library_with_labels(request: Request, sources: &mut Sources) -> Result<Elaborated, Vec<Diagnostic>> {
    library_with(request, sources, labels::of)
}

fn library_with(
    request: Request,
    sources: &mut Sources,
    label: fn(&[Module]) -> Labels,
) -> Result<Elaborated, Vec<Diagnostic>> {
    let Files { modules, root, mut warnings } = saccade_check::load(request, sources)?;
    let mut errors = Vec::new();
    let definitions = Definitions::collect(&modules, &mut errors);
    if !errors.is_empty() {
        return Err(in_reading_order(errors));
    }
    let (exports, omissions) = exports::choose(&definitions, root)?;
    warnings.extend(omissions);
    let (tree, _) = saccade_check::check(&definitions, root, &exports, &mut errors);
    if !errors.is_empty() {
        return Err(in_reading_order(errors));
    }
    let calls = CallGraph::of(&definitions, &tree);
    let evaluated =
        evaluate::library(&definitions, &tree, &calls, sources, &label(&modules)).map_err(in_reading_order)?;
    warnings.extend(in_reading_order(evaluated.warnings));
    Ok(Elaborated { warnings, ..evaluated })
}

/// Elaborates a program, or checks the names and element types of a module.
pub fn check(request: Request, sources: &mut Sources) -> Result<Checked, Vec<Diagnostic>> {
    check_with(request, sources, |_| Labels::default())
}

fn check_with(
    request: Request,
    sources: &mut Sources,
    label: fn(&[Module]) -> Labels,
) -> Result<Checked, Vec<Diagnostic>> {
    let Files { modules, root, mut warnings } = saccade_check::load(request, sources)?;
    let mut errors = Vec::new();
    let definitions = Definitions::collect(&modules, &mut errors);
    let (tree, main) = saccade_check::check(&definitions, root, &[], &mut errors);
    if !errors.is_empty() {
        return Err(in_reading_order(errors));
    }
    let calls = CallGraph::of(&definitions, &tree);
    let evaluated =
        main.map(|main| evaluate::program(&definitions, &tree, &calls, sources, &label(&modules), main)).transpose();
    let program = evaluated.map_err(in_reading_order)?.map(|evaluated| {
        warnings.extend(in_reading_order(evaluated.warnings));
        evaluated.program
    });
    let file = &modules[root.index()].file;
    Ok(Checked {
        module: file.header.as_ref().map(|header| header.name.text.clone()),
        program,
        warnings,
        start: file.header.as_ref().map_or(file.span, |header| header.span),
    })
}
