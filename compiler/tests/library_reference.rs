//! Builds `docs/library.md` from the comments and signatures of `stdlib/`, and checks that the page is current.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use itertools::Itertools;
use saccade_syntax::ast::{File, FunctionKind, Ident, Import, Item, Symbols};
use saccade_syntax::{Diagnostic, Interface, Modules, Sources, Span};

const UPDATE_VARIABLE: &str = "SACCADE_UPDATE_DOCS";

const INTRODUCTION: &str = "\
# The standard library

Write `use Array: all;` to bring in a module's names, or `Math::sqrt(x)` to reach one without `use`. Most programs need
only `Array`, `StdIO` and perhaps `Math`.

A signature that opens with `<T>` works on every element type, structs and typedefs included. A bound narrows it:

| Bound | Element types |
|---|---|
| `integer` | `byte`, `short`, `int`, `long`, `longlong` and their unsigned forms |
| `real` | `float`, `double` |
| `number` | the integers and reals |
| `signed` | the signed integers and reals |
| `base` | the numbers, `bool` and `char` |

`T[*]` has any rank, `T[+]` at least one axis, and `T[.]` exactly one.

This page is generated from the comments in `stdlib/`. After changing them, run
`SACCADE_UPDATE_DOCS=1 cargo test -p saccade --test library_reference`.
";

fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("..")
        .join(relative)
}

#[derive(Default)]
struct Library {
    modules: BTreeMap<String, File>,
}

impl Library {
    fn load(&mut self, name: &str, sources: &mut Sources) -> &File {
        if !self.modules.contains_key(name) {
            let path = format!("stdlib/{name}.sac");
            let text = fs::read_to_string(project_path(&path))
                .unwrap_or_else(|error| panic!("{path}: {error}"));
            let file =
                saccade_syntax::parse_text(&path, &text, sources, self).unwrap_or_else(|errors| {
                    let places = errors[0].labels.iter().map(|label| {
                        let start = label.range.start as u32;
                        sources.locate(Span {
                            file: label.file_id,
                            start,
                            end: start,
                        })
                    });
                    panic!("{}: {}", places.format(", "), errors[0].message)
                });
            self.modules.insert(name.to_owned(), file);
        }
        &self.modules[name]
    }
}

impl Modules for Library {
    fn interface(
        &mut self,
        module: &Ident,
        sources: &mut Sources,
    ) -> Result<Interface, Vec<Diagnostic>> {
        Ok(self.load(&module.text, sources).interface.clone())
    }
}

/// A function, type or object that a module defines.
struct Definition<'a> {
    name: &'a str,
    /// The part of the source that the page shows.
    heading: Span,
    is_function: bool,
}

fn definition(item: &Item) -> Option<Definition<'_>> {
    let (name, heading) = match item {
        Item::Function(function) => match function.kind {
            FunctionKind::Defined { .. } | FunctionKind::External => {
                (&function.signature.name, function.signature.span)
            }
            FunctionKind::Specialize | FunctionKind::Prototype | FunctionKind::Parameter => {
                return None;
            }
        },
        Item::Typedef(typedef) => (
            &typedef.name,
            Span {
                end: typedef.name.span.end,
                ..typedef.span
            },
        ),
        Item::Struct(structure) => (&structure.name, structure.span),
        Item::Object(object) => (
            &object.name,
            Span {
                end: object.name.span.end,
                ..object.span
            },
        ),
        Item::Constant(constant) => (
            &constant.name,
            Span {
                end: constant.name.span.end,
                ..constant.span
            },
        ),
        Item::Use(_) | Item::Import(_) | Item::Export(_) | Item::Provide(_) => return None,
    };
    Some(Definition {
        name: &name.text,
        heading,
        is_function: matches!(item, Item::Function(_)),
    })
}

struct Module<'a> {
    name: &'a str,
    file: &'a File,
    sources: &'a Sources,
}

impl Module<'_> {
    fn text(&self) -> &str {
        self.sources.file_text(self.file.span.file)
    }

    fn comment(&self) -> String {
        self.text()
            .lines()
            .map_while(|line| line.strip_prefix("//!"))
            .map(str::trim)
            .join(" ")
    }

    fn comment_above(&self, span: Span) -> String {
        let above = self
            .text()
            .lines()
            .take(self.sources.locate(span).line - 1)
            .collect_vec();
        let lines = above
            .iter()
            .rev()
            .map_while(|line| line.strip_prefix("///"))
            .collect_vec();
        lines.iter().rev().map(|line| line.trim()).join(" ")
    }

    fn exports(&self) -> impl Iterator<Item = &Symbols> {
        self.file.items.iter().filter_map(|item| match item {
            Item::Export(symbols) | Item::Provide(symbols) => Some(symbols),
            _ => None,
        })
    }

    fn public_definitions(&self) -> impl Iterator<Item = Definition<'_>> {
        let definitions = self.file.items.iter().filter_map(definition);
        definitions.filter(|definition| {
            self.exports()
                .any(|symbols| symbols.includes(definition.name))
        })
    }

    fn missing_comments(&self) -> Vec<String> {
        let module = self
            .comment()
            .is_empty()
            .then(|| format!("{} lacks its `//!` comment", self.name));
        let functions = self
            .public_definitions()
            .filter(|definition| {
                definition.is_function && self.comment_above(definition.heading).is_empty()
            })
            .map(|function| {
                format!(
                    "{}: `{}` lacks its `///`",
                    self.sources.locate(function.heading),
                    function.name
                )
            });
        module.into_iter().chain(functions).collect()
    }

    /// What this module passes on of an import, in words.
    fn re_export(&self, import: &Import) -> Option<String> {
        let source = link(&import.module.text);
        let listed = import.symbols.names.iter().map(|name| name.text.as_str());
        if !import.symbols.all {
            let public = listed
                .filter(|name| self.exports().any(|symbols| symbols.includes(name)))
                .collect_vec();
            return (!public.is_empty()).then(|| format!("`{}` of {source}", public.join(" ")));
        }
        self.exports()
            .any(|symbols| symbols.all)
            .then(|| match import.symbols.names.as_slice() {
                [] => source,
                _ => format!("{source} except `{}`", listed.format(" ")),
            })
    }

    fn index_row(&self) -> String {
        let comment = self.comment();
        let first_sentence = comment.split_inclusive(". ").next().unwrap_or_default();
        table_row(&link(self.name), first_sentence.trim_end())
    }

    fn section(&self) -> String {
        let mut paragraphs = vec![format!("## {}", self.name), self.comment()];

        let re_exports = self.file.items.iter().filter_map(|item| match item {
            Item::Import(import) => self.re_export(import),
            _ => None,
        });
        let re_exports = re_exports.collect_vec();
        if !re_exports.is_empty() {
            paragraphs.push(format!("Includes {}.", re_exports.join("; ")));
        }

        // Neighbours with one description share a row.
        let groups = self
            .public_definitions()
            .chunk_by(|definition| self.comment_above(definition.heading));
        let rows = groups.into_iter().map(|(comment, definitions)| {
            let mut headings = definitions.map(|definition| {
                let source = self.sources.text(definition.heading).trim_end_matches(';');
                format!("`{}`", source.split_whitespace().format(" "))
            });
            table_row(&headings.join("<br>"), &comment)
        });
        let rows = rows.collect_vec();
        if !rows.is_empty() {
            paragraphs.push(format!(
                "| Definition | Description |\n|---|---|\n{}",
                rows.join("\n")
            ));
        }
        paragraphs.join("\n\n")
    }
}

fn link(module: &str) -> String {
    format!("[{module}](#{})", module.to_lowercase())
}

fn table_row(left: &str, right: &str) -> String {
    format!(
        "| {} | {} |",
        left.replace('|', "\\|"),
        right.replace('|', "\\|")
    )
}

fn page(modules: &[Module]) -> String {
    let index = modules.iter().map(Module::index_row).format("\n");
    let sections = modules.iter().map(Module::section).format("\n\n");
    format!("{INTRODUCTION}\n| Module | Contents |\n|---|---|\n{index}\n\n{sections}\n")
}

#[test]
fn reference_is_complete_and_current() {
    let mut sources = Sources::new();
    let mut library = Library::default();
    for entry in fs::read_dir(project_path("stdlib")).unwrap() {
        let file_name = entry.unwrap().file_name();
        if let Some(name) = file_name.to_string_lossy().strip_suffix(".sac") {
            library.load(name, &mut sources);
        }
    }
    let modules = library
        .modules
        .iter()
        .map(|(name, file)| Module {
            name,
            file,
            sources: &sources,
        })
        .collect_vec();

    let missing = modules
        .iter()
        .flat_map(Module::missing_comments)
        .collect_vec();
    assert!(missing.is_empty(), "{}", missing.join("\n"));

    let path = project_path("docs/library.md");
    let current = page(&modules);
    if env::var_os(UPDATE_VARIABLE).is_some() {
        fs::write(&path, &current).unwrap();
    }
    let stored = fs::read_to_string(&path).unwrap();
    assert!(
        stored.lines().eq(current.lines()),
        "docs/library.md is stale: run this test with {UPDATE_VARIABLE}=1"
    );
}
