//! SaC text to syntax tree.
//!
//! ```text
//! preprocess -> lexer -> scanner -> grammar.lalrpop -> tree
//! ```

pub mod ast;
pub mod lexer;
mod literal;
mod parser;
mod preprocess;
mod scanner;
mod source;
mod text;
mod tree;
mod unexpected;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

pub use source::{FileId, Location, Sources, Span};

pub type Diagnostic = codespan_reporting::diagnostic::Diagnostic<FileId>;
pub type Label = codespan_reporting::diagnostic::Label<FileId>;

/// The most levels that a syntax tree may have.
pub const MAX_DEPTH: usize = 5_000;

/// The largest source file, before and after preprocessing.
pub const MAX_SOURCE_BYTES: usize = 16 << 20;

/// An error with one primary label.
pub fn error(message: impl ToString, span: Span, label: impl ToString) -> Diagnostic {
    Diagnostic::error()
        .with_message(message)
        .with_label(span.primary(label))
}

/// The warning for a literal that its type cannot hold.
pub fn too_large(base: ast::BaseType, span: Span) -> Diagnostic {
    let outcome = match base.integer_format() {
        Some((bits, _)) => format!("only its lowest {bits} bits are kept"),
        None => "it becomes infinity".to_owned(),
    };
    let message = format!("this number is too large for `{}`", base.keyword());
    Diagnostic::warning()
        .with_message(message)
        .with_label(span.primary(outcome))
}

fn too_deep(span: Span) -> Diagnostic {
    error("nesting is too deep", span, format!("more than {MAX_DEPTH} levels"))
        .with_note("each bracket, operator of a chain and `else if` is a level; name some parts, or use an array")
}

/// The names that a module exports or provides, as far as they change how its users are parsed.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub types: BTreeSet<String>,
    /// Function names that are neither identifiers nor standard operators.
    pub operators: BTreeSet<String>,
}

impl Interface {
    fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.types.retain(|name| keep(name));
        self.operators.retain(|name| keep(name));
    }
}

/// Finds the modules that a file names.
pub trait Modules {
    /// Loads `module` and returns its [`ast::File::interface`]. An error ends the parse, which returns it.
    ///
    /// Asked at each `use` and `import`, and at an `M::name` that could be a type or a user operator.
    fn interface(
        &mut self,
        module: &ast::Ident,
        sources: &mut Sources,
    ) -> Result<Interface, Vec<Diagnostic>>;

    /// Whether there is a module of this name. Asked at `a[name::`, which is otherwise the start of a slice.
    ///
    /// By default it goes by the custom that modules, and few variables, start with a capital.
    fn exists(&mut self, name: &str) -> bool {
        name.starts_with(|first: char| first.is_ascii_uppercase())
    }
}

/// Whether a file's text has the line that makes it the module or class `name`.
pub fn declares_module(text: &[u8], name: &str) -> bool {
    let tokens = std::iter::successors(Some(lexer::token_at(text, 0)), |token| {
        Some(lexer::token_at(text, token.end))
    });
    let mut tokens = tokens.take_while(|token| token.kind != lexer::Kind::End);
    tokens.any(|token| matches!(token.kind, lexer::Kind::Module | lexer::Kind::Class))
        && tokens
            .next()
            .is_some_and(|token| &text[token.start as usize..token.end as usize] == name.as_bytes())
}

/// How to run the C preprocessor.
#[derive(Clone, Debug)]
pub struct Preprocessor {
    /// The C compiler: gcc or clang.
    pub program: OsString,
    /// Its own leading arguments, then `-DNAME=VALUE` and `-IDIR` flags, predefined macros included.
    pub arguments: Vec<OsString>,
}

/// Reads, preprocesses and parses a user's file.
pub fn parse_file(
    path: &Path,
    preprocessor: &Preprocessor,
    sources: &mut Sources,
    modules: &mut dyn Modules,
) -> Result<ast::File, Vec<Diagnostic>> {
    let text = preprocess::preprocess(path, preprocessor, sources)?;
    parser::parse(&text, sources, modules)
}

/// Parses text that needs no preprocessing, such as the library's. `name` is shown in messages.
pub fn parse_text(
    name: &str,
    text: &str,
    sources: &mut Sources,
    modules: &mut dyn Modules,
) -> Result<ast::File, Vec<Diagnostic>> {
    let file = sources.add_text(name, text);
    let text = text::Text {
        bytes: sources.file_text(file).into(),
        file,
        origins: None,
    };
    parser::parse(&text, sources, modules)
}
