//! Elaborates small programs, and looks at the messages or the IR.

mod diagnostics;
mod growth;
mod mutants;
mod shapes;
mod slices;

use std::path::Path;
use std::{fs, thread};

use codespan_reporting::term::{self, termcolor::NoColor};
use saccade_elaborate::{Request, check};
use saccade_ir::{Program, Stage, verify};
use saccade_syntax::{Diagnostic, Preprocessor, Sources};

const STACK_BYTES: usize = 1 << 30;

/// The program's IR, unless it is a module or has errors, and the messages.
fn elaborate_files(text: &str, modules: &[(&str, &str)]) -> (Option<Program>, String) {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(format!("{name}.sac"));
    for (name, text) in modules.iter().chain([&("test", text)]) {
        fs::write(file(name), text).unwrap();
    }
    elaborate_path(&file("test"), folder.path())
}

/// The same for a file, whose modules are in the folder `modules`.
fn elaborate_path(path: &Path, modules: &Path) -> (Option<Program>, String) {
    let file = |name: &str| modules.join(format!("{name}.sac"));
    let run = || {
        let preprocessor = Preprocessor {
            program: "cc".into(),
            arguments: vec!["-I".into(), modules.into()],
        };
        let mut find_module = |name: &str| {
            file(name)
                .exists()
                .then(|| (file(name), preprocessor.clone()))
        };
        let request = Request {
            path,
            preprocessor: &preprocessor,
            find_module: &mut find_module,
        };
        let mut sources = Sources::new();
        let (program, messages) = match check(request, &mut sources) {
            Ok(checked) => (checked.program, checked.warnings),
            Err(errors) => (None, errors),
        };
        program
            .iter()
            .for_each(|program| verify(program, Stage::WithLoops).unwrap());
        (
            program,
            render(&messages, &sources).replace(&format!("{}/", modules.display()), ""),
        )
    };
    thread::scope(|scope| {
        thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, run)
            .unwrap()
            .join()
            .unwrap()
    })
}

fn render(diagnostics: &[Diagnostic], sources: &Sources) -> String {
    let mut output = NoColor::new(Vec::new());
    for diagnostic in diagnostics {
        term::emit(&mut output, &term::Config::default(), sources, diagnostic).unwrap();
    }
    String::from_utf8(output.into_inner()).unwrap()
}

/// A program with `Array` in scope, in which `unknown()` is an `int` that only run time knows.
fn program(text: &str) -> Program {
    let text =
        format!("use Array: all;\nexternal int unknown();\n#pragma effect World::TheWorld\n{text}");
    let (program, messages) = elaborate_files(&text, &[]);
    program.unwrap_or_else(|| panic!("{messages}"))
}
