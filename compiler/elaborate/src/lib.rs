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

use saccade_check::load::Files;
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
    /// `None` if there is no root.
    pub program: Option<Program>,
    pub warnings: Vec<Diagnostic>,
    start: Span,
}

/// Which functions evaluation starts from.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Roots {
    #[default]
    Main,
    /// Those that the file offers to hosts.
    Exports,
    MainOrExports,
}

#[derive(Clone, Copy, Default)]
pub struct Manner {
    pub roots: Roots,
    /// The sites get the names that schedules know them by.
    pub has_labels: bool,
    /// Users' functions are called where that costs little, so that a debugger sees them.
    pub keeps_calls: bool,
}

/// Elaborates a program.
pub fn elaborate(request: Request, sources: &mut Sources) -> Result<Elaborated, Vec<Diagnostic>> {
    elaborate_as(Manner::default(), request, sources)
}

pub fn elaborate_with_labels(request: Request, sources: &mut Sources) -> Result<Elaborated, Vec<Diagnostic>> {
    elaborate_as(Manner { has_labels: true, ..Manner::default() }, request, sources)
}

pub fn elaborate_as(manner: Manner, request: Request, sources: &mut Sources) -> Result<Elaborated, Vec<Diagnostic>> {
    let Checked { module, program, warnings, start } = check_as(manner, request, sources)?;
    let program = program.ok_or_else(|| match module {
        Some(_) => vec![error("this is a module, not a program", start, "it has no `main` to run")],
        None => vec![error("this program has no `main`", start, "expected `int main() { ... }`")],
    })?;
    Ok(Elaborated { program, warnings })
}

/// Elaborates a program. Of a module, or another file without `main`, it checks the names and element types.
pub fn check(request: Request, sources: &mut Sources) -> Result<Checked, Vec<Diagnostic>> {
    check_as(Manner::default(), request, sources)
}

pub fn check_as(manner: Manner, request: Request, sources: &mut Sources) -> Result<Checked, Vec<Diagnostic>> {
    let Files { modules, root, mut warnings } = saccade_check::load(request, sources)?;
    let mut errors = Vec::new();
    let definitions = Definitions::collect(&modules, &mut errors);
    let exports =
        if errors.is_empty() { exports::choose(&definitions, root, manner.roots, &mut warnings)? } else { Vec::new() };
    let (tree, main) = saccade_check::check(&definitions, root, &exports, &mut errors);
    if !errors.is_empty() {
        return Err(in_reading_order(errors));
    }
    let mut calls = CallGraph::of(&definitions, &tree);
    calls.keeps_calls = manner.keeps_calls;
    let labels = if manner.has_labels { labels::of(&modules) } else { Labels::default() };
    let evaluated = match main {
        Some(main) => Some(evaluate::program(&definitions, &tree, &calls, sources, &labels, main)),
        None if exports.is_empty() => None,
        None => Some(evaluate::library(&definitions, &tree, &calls, sources, &labels)),
    };
    let program = evaluated.transpose().map_err(in_reading_order)?.map(|evaluated| {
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
