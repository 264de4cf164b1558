//! Elaboration: from a program's files to the with-loop IR.
//!
//! [`load`] parses the files and [`declare`] collects what they define. [`check`] settles names and element types, which
//! gives the typed [`tree`]. [`evaluate`] then runs that tree on symbolic values, which settles shapes and leaves IR.
//!
//! All of it recurses on the program's structure, so it needs a stack of 1 GiB.

macro_rules! define_id {
    ($name:ident) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(u32);

        impl $name {
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

mod call_graph;
mod check;
mod declare;
mod evaluate;
mod exports;
mod hints;
mod labels;
mod load;
mod tree;
mod visit;

use std::path::{Path, PathBuf};

use itertools::Itertools;
use saccade_ir::Program;
use saccade_syntax::{Diagnostic, Preprocessor, Sources, Span, error};

use crate::call_graph::CallGraph;
use crate::declare::Definitions;
use crate::labels::Labels;
use crate::load::{Loader, Module};

/// The most axes that an array may be known to have at compile time.
pub const MAX_RANK: usize = 32;

/// Gives the file of a user's module and the way to preprocess it. With `None`, the library is tried.
pub type FindModule<'a> = &'a mut dyn FnMut(&str) -> Option<(PathBuf, Preprocessor)>;

pub struct Request<'a> {
    pub path: &'a Path,
    pub preprocessor: &'a Preprocessor,
    pub find_module: FindModule<'a>,
}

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

/// The name and text of each module of the standard library.
pub fn library() -> &'static [(&'static str, &'static str)] {
    include!(concat!(env!("OUT_DIR"), "/library.rs"))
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
    let mut loader = Loader::new(request.find_module);
    let root = loader.root(request.path, request.preprocessor, sources)?;
    let (modules, mut warnings) = loader.finish(sources)?;
    let mut errors = Vec::new();
    let definitions = Definitions::collect(&modules, &mut errors);
    if !errors.is_empty() {
        return Err(in_reading_order(errors));
    }
    let (exports, omissions) = exports::choose(&definitions, root)?;
    warnings.extend(omissions);
    let (tree, _) = check::check(&definitions, root, &exports, &mut errors);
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
    let mut loader = Loader::new(request.find_module);
    let root = loader.root(request.path, request.preprocessor, sources)?;
    let (modules, mut warnings) = loader.finish(sources)?;
    let mut errors = Vec::new();
    let definitions = Definitions::collect(&modules, &mut errors);
    let (tree, main) = check::check(&definitions, root, &[], &mut errors);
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

/// A generic function, or a macro's argument, may be checked several times.
fn in_reading_order(errors: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let place = |error: &Diagnostic| error.labels.first().map(|label| (label.file_id, label.range.start));
    errors.into_iter().unique_by(|error| (place(error), error.message.clone())).sorted_by_key(place).collect()
}
