//! Elaboration: from a program's files to the with-loop IR.
//!
//! [`saccade_check`] settles names and element types, which gives the typed tree. `evaluate` then runs that tree on
//! symbolic values, which settles shapes and leaves IR.
//!
//! All of it recurses on the program's structure, so it needs a stack of 1 GiB.

mod call_graph;
mod crossings;
mod evaluate;
mod exports;
mod extents;
mod labels;
mod symbolic;

use saccade_check::declare::{Function, FunctionId};
use saccade_check::load::{Files, ModuleId};
use saccade_check::tree::{RoutineId, Tree};
use saccade_check::{Definitions, Instance, in_reading_order};
pub use saccade_check::{FindModule, Request, library};
use saccade_ir::Program;
use saccade_syntax::ast::FunctionKind;
use saccade_syntax::{Diagnostic, Sources, Span, error};

use crate::call_graph::CallGraph;
use crate::evaluate::Inputs;
pub use crate::evaluate::TEST_VARIABLE;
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
    /// [`Program::array_types`] also gets the type of each variable that is read, scalar or not.
    pub notes_variables: bool,
}

pub struct Tests {
    pub names: Vec<String>,
    /// It runs the test whose position [`TEST_VARIABLE`] holds. `None` if there are no tests.
    pub program: Option<Program>,
    pub warnings: Vec<Diagnostic>,
}

/// Elaborates a program.
pub fn elaborate(request: Request, sources: &mut Sources) -> Result<Elaborated, Vec<Diagnostic>> {
    elaborate_as(Manner::default(), request, sources)
}

pub fn elaborate_with_labels(
    request: Request,
    sources: &mut Sources,
) -> Result<Elaborated, Vec<Diagnostic>> {
    elaborate_as(
        Manner {
            has_labels: true,
            ..Manner::default()
        },
        request,
        sources,
    )
}

pub fn elaborate_as(
    manner: Manner,
    request: Request,
    sources: &mut Sources,
) -> Result<Elaborated, Vec<Diagnostic>> {
    let Checked {
        module,
        program,
        warnings,
        start,
    } = check_as(manner, request, sources)?;
    let program = program.ok_or_else(|| match module {
        Some(_) => vec![error(
            "this is a module, not a program",
            start,
            "it has no `main` to run",
        )],
        None => vec![error(
            "this program has no `main`",
            start,
            "expected `int main() { ... }`",
        )],
    })?;
    Ok(Elaborated { program, warnings })
}

/// Elaborates a program. Of a module, or another file without `main`, it checks the names and element types.
pub fn check(request: Request, sources: &mut Sources) -> Result<Checked, Vec<Diagnostic>> {
    check_as(Manner::default(), request, sources)
}

pub fn check_as(
    manner: Manner,
    request: Request,
    sources: &mut Sources,
) -> Result<Checked, Vec<Diagnostic>> {
    let Files {
        modules,
        root,
        mut warnings,
    } = saccade_check::load(request, sources)?;
    let mut errors = Vec::new();
    let definitions = extents::collect(&modules, sources, &mut errors);
    let exports = if errors.is_empty() {
        exports::choose(&definitions, root, manner.roots, &mut warnings)?
    } else {
        Vec::new()
    };
    let mut typed = Typed::of(&definitions, root, &exports, errors, &mut warnings)?;
    typed.calls.keeps_calls = manner.keeps_calls;
    let labels = if manner.has_labels {
        labels::of(&modules)
    } else {
        Labels::default()
    };
    let inputs = Inputs {
        notes_variables: manner.notes_variables,
        ..typed.inputs(&definitions, sources, &labels)
    };
    let evaluated = match typed.main {
        Some(main) => Some(evaluate::program(inputs, main)),
        None if exports.is_empty() => None,
        None => Some(evaluate::library(inputs)),
    };
    let program = evaluated
        .map(|evaluated| settle(evaluated, &mut warnings))
        .transpose()?;
    let file = &modules[root.index()].file;
    Ok(Checked {
        module: file.header.as_ref().map(|header| header.name.text.clone()),
        program,
        warnings,
        start: file.header.as_ref().map_or(file.span, |header| header.span),
    })
}

/// Elaborates each `void test_NAME()` of a program or a module.
pub fn elaborate_tests(request: Request, sources: &mut Sources) -> Result<Tests, Vec<Diagnostic>> {
    let Files {
        modules,
        root,
        mut warnings,
    } = saccade_check::load(request, sources)?;
    let mut errors = Vec::new();
    let definitions = extents::collect(&modules, sources, &mut errors);
    let functions = definitions.functions.iter().enumerate();
    let (tests, names): (Vec<Instance>, _) = functions
        .filter(|(_, function)| function.module == root && is_test(function))
        .map(|(id, function)| {
            (
                (FunctionId::new(id), Vec::new()),
                function.name().to_owned(),
            )
        })
        .unzip();
    let typed = Typed::of(&definitions, root, &tests, errors, &mut warnings)?;
    let evaluated = (!tests.is_empty())
        .then(|| evaluate::tests(typed.inputs(&definitions, sources, &Labels::default())));
    let program = evaluated
        .map(|evaluated| settle(evaluated, &mut warnings))
        .transpose()?;
    Ok(Tests {
        names,
        program,
        warnings,
    })
}

fn is_test(function: &Function) -> bool {
    let signature = &function.syntax.signature;
    function.name().starts_with("test_")
        && matches!(function.syntax.kind, FunctionKind::Defined { .. })
        && signature.results.is_empty()
        && signature.parameters.is_empty()
        && signature.function_parameters.is_empty()
}

fn settle(
    evaluated: Result<Elaborated, Vec<Diagnostic>>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Program, Vec<Diagnostic>> {
    let evaluated = evaluated.map_err(in_reading_order)?;
    warnings.extend(in_reading_order(evaluated.warnings));
    Ok(evaluated.program)
}

/// A typed tree without errors.
struct Typed {
    tree: Tree,
    calls: CallGraph,
    main: Option<RoutineId>,
}

impl Typed {
    /// `errors` has those of the definitions.
    fn of(
        definitions: &Definitions,
        root: ModuleId,
        exports: &[Instance],
        mut errors: Vec<Diagnostic>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self, Vec<Diagnostic>> {
        let (mut tree, main) = saccade_check::check(definitions, root, exports, &mut errors);
        if !errors.is_empty() {
            return Err(in_reading_order(errors));
        }
        warnings.extend(in_reading_order(std::mem::take(&mut tree.warnings)));
        let calls = CallGraph::of(definitions, &tree).map_err(in_reading_order)?;
        Ok(Typed { tree, calls, main })
    }

    fn inputs<'e>(
        &'e self,
        definitions: &'e Definitions<'e>,
        sources: &'e Sources,
        labels: &'e Labels,
    ) -> Inputs<'e> {
        Inputs {
            definitions,
            tree: &self.tree,
            calls: &self.calls,
            sources,
            labels,
            notes_variables: false,
        }
    }
}
