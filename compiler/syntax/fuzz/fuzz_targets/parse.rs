//! Any text gives a tree or messages that can be shown, and never a panic.
//!
//! From `compiler/syntax`, with the library as the first inputs:
//!
//!     mkdir -p fuzz/corpus/parse
//!     cargo fuzz run -s none parse fuzz/corpus/parse ../../stdlib -- -max_total_time=600 -max_len=2048

#![no_main]

use codespan_reporting::term::{self, termcolor::NoColor};
use saccade_syntax::{Diagnostic, Interface, Modules, Sources, ast, parse_text};

/// Every module has one type and one operator.
struct AnyModule;

impl Modules for AnyModule {
    fn interface(&mut self, _: &ast::Ident, _: &mut Sources) -> Result<Interface, Vec<Diagnostic>> {
        Ok(Interface { types: ["string".into()].into(), operators: ["<+>".into()].into() })
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut sources = Sources::new();
    let diagnostics = match parse_text("fuzz.sac", &String::from_utf8_lossy(bytes), &mut sources, &mut AnyModule) {
        Ok(file) => file.warnings,
        Err(errors) => {
            assert!(!errors.is_empty());
            errors
        }
    };
    for diagnostic in &diagnostics {
        assert!(!diagnostic.labels.is_empty());
        term::emit(&mut NoColor::new(std::io::sink()), &term::Config::default(), &sources, diagnostic).unwrap();
    }
});
