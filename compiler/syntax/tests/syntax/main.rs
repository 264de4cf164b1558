//! The parser through its public interface.

mod diagnostics;
mod grammar;
mod limits;
mod preprocessing;
mod print;

use codespan_reporting::term::{self, termcolor::NoColor};
use saccade_syntax::{Diagnostic, Interface, Modules, Sources, ast, error, parse_text};

/// Three small modules, and a record of which were asked for.
#[derive(Default)]
struct Library {
    asked: Vec<String>,
}

impl Modules for Library {
    fn interface(
        &mut self,
        module: &ast::Ident,
        sources: &mut Sources,
    ) -> Result<Interface, Vec<Diagnostic>> {
        self.asked.push(module.text.clone());
        let text = match module.text.as_str() {
            "Time" => {
                "module Time; export all except {secret}; typedef int minutes; typedef int secret;
                 minutes >>> (minutes t, int n) { return t; }"
            }
            "Imports" => "module Imports; import Time: all; export all;",
            "Uses" => "module Uses; use Time: all; export all;",
            _ => return Err(vec![error("unknown module", module.span, "")]),
        };
        parse_text(&module.text, text, sources, self).map(|file| file.interface)
    }
}

fn render(diagnostics: &[Diagnostic], sources: &Sources) -> String {
    let mut output = NoColor::new(Vec::new());
    for diagnostic in diagnostics {
        term::emit(&mut output, &term::Config::default(), sources, diagnostic).unwrap();
    }
    String::from_utf8(output.into_inner()).unwrap()
}

/// The tree, or the messages.
fn parse(text: &str) -> Result<ast::File, String> {
    let mut sources = Sources::new();
    parse_text("test.sac", text, &mut sources, &mut Library::default())
        .map_err(|errors| render(&errors, &sources))
}

fn in_body(statements: &str) -> String {
    format!("int main() {{ {statements} }}")
}
