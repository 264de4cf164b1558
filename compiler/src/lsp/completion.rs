//! Completion. A name that no `use` brings yet comes with the edit that adds one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::LazyLock;

use itertools::Itertools;
use lsp_types::{
    CompletionItem, CompletionItemKind, CompletionItemLabelDetails, Documentation,
    TextDocumentPositionParams, TextEdit,
};
use saccade_check::Definitions;
use saccade_check::declare::{Symbol, describe_type};
use saccade_check::load::{Loader, ModuleId};
use saccade_format::tokens::{Kind, Token};
use saccade_syntax::Sources;
use saccade_syntax::ast::Item;

use super::describe::{Description, markdown};
use super::documents::{Documents, Lines};
use super::names::{Target, name_of};
use super::navigation::is_name;
use super::view::{Subject, View};
use super::{Answer, repair};
use crate::formatting::sources_in;

/// Each is preprocessed for every completion.
const MOST_NEIGHBOURS: usize = 16;
const KEYWORDS: &str = "bool byte char const do double else export external false float fold for genarray if import \
    inline int long modarray module noinline provide return short step struct true typedef ubyte uint ulong use ushort \
    void while width with";

/// The instances of one name.
#[derive(Clone)]
struct Entry {
    kind: CompletionItemKind,
    instances: Vec<Description>,
}

/// By their names.
type Entries = BTreeMap<String, Entry>;

fn entries(
    definitions: &Definitions,
    sources: &Sources,
    meanings: impl Fn(&str) -> Vec<Symbol>,
) -> Entries {
    let functions = definitions.functions.iter().map(|function| function.name());
    let types = definitions.types.iter().map(|own| own.name);
    let constants = definitions
        .constants
        .iter()
        .map(|own| own.syntax.name.text.as_str());
    let objects = definitions
        .objects
        .iter()
        .map(|own| own.syntax.name.text.as_str());
    let entry = |name: &str| {
        let symbols = meanings(name);
        let kind = match symbols.first()? {
            Symbol::Function(_) => CompletionItemKind::FUNCTION,
            Symbol::Type(_) | Symbol::Struct(_) => CompletionItemKind::STRUCT,
            Symbol::Object(_) | Symbol::Constant(_) => CompletionItemKind::CONSTANT,
        };
        let instances = symbols
            .into_iter()
            .map(|symbol| Description::of(symbol, definitions, sources))
            .collect();
        Some((name.to_owned(), Entry { kind, instances }))
    };
    functions
        .chain(types)
        .chain(constants)
        .chain(objects)
        .unique()
        .filter(|name| is_name(name))
        .filter_map(entry)
        .collect()
}

pub struct Library {
    modules: BTreeMap<String, Entries>,
    /// The module to use for each name.
    usual: BTreeMap<String, String>,
}

impl Library {
    pub fn get() -> &'static Self {
        static LIBRARY: LazyLock<Library> = LazyLock::new(Library::load);
        &LIBRARY
    }

    fn load() -> Self {
        let (mut sources, mut no_user_modules) = (Sources::new(), |_: &str| None);
        let mut loader = Loader::new(&mut no_user_modules);
        for (name, _) in saccade_check::library() {
            loader
                .library_module(name, &mut sources)
                .expect("the library parses");
        }
        let (all, _) = loader.finish(&mut sources).expect("the library parses");
        let definitions = Definitions::collect(&all, &mut Vec::new());
        let offers = |id| {
            entries(&definitions, &sources, |name| {
                definitions.provided(ModuleId::new(id), name)
            })
        };
        let modules: BTreeMap<_, _> = all
            .iter()
            .enumerate()
            .map(|(id, module)| (module.name.clone(), offers(id)))
            .collect();
        let usual = modules
            .values()
            .flat_map(Entries::keys)
            .unique()
            .filter_map(|name| {
                Some((
                    name.clone(),
                    all[saccade_check::usual_module(&definitions, name, |_, _| true)?.index()]
                        .name
                        .clone(),
                ))
            });
        Self {
            usual: usual.collect(),
            modules,
        }
    }

    pub fn instances(&self, module: Option<&str>, name: &str) -> Vec<Description> {
        let entry = module
            .or(self.usual.get(name).map(String::as_str))
            .and_then(|module| self.modules.get(module)?.get(name));
        entry.map_or(Vec::new(), |entry| entry.instances.clone())
    }
}

/// The user's modules on the search path, with what each offers.
fn neighbours(subject: Subject) -> BTreeMap<String, Entries> {
    let documents = subject.documents;
    let folders = documents.options(subject.path).include_folders;
    let paths = folders
        .iter()
        .flat_map(|folder| sources_in(folder, 1))
        .flatten()
        .map(|path| documents.original(&path));
    let modules = paths
        .unique()
        .filter(|path| path != subject.path)
        .filter_map(|path| {
            let open = documents.all().iter().find(|open| open.path == path);
            let text = open
                .map(|open| open.text.clone())
                .or_else(|| fs::read_to_string(&path).ok())?;
            let name = path.file_stem()?.to_str()?.to_owned();
            saccade_syntax::declares_module(text.as_bytes(), &name).then_some((name, path, text))
        });
    let offers = |(name, path, text): (String, std::path::PathBuf, String)| {
        let (sources, files) = Subject {
            documents,
            path: &path,
            text: &text,
        }
        .compile(&text, saccade_check::load)
        .ok()?;
        let files = files.ok()?;
        let definitions = Definitions::collect(&files.modules, &mut Vec::new());
        Some((
            name,
            entries(&definitions, &sources, |name| {
                definitions.provided(files.root, name)
            }),
        ))
    };
    modules.take(MOST_NEIGHBOURS).filter_map(offers).collect()
}

/// Lower ranks come first in the editor's list.
fn word(label: &str, kind: CompletionItemKind, rank: u8) -> CompletionItem {
    CompletionItem {
        label: label.into(),
        kind: Some(kind),
        sort_text: Some(format!("{rank}{label}")),
        ..Default::default()
    }
}

fn item(name: &str, entry: &Entry, rank: u8) -> CompletionItem {
    let first = &entry.instances[0];
    let documentation = Some(Documentation::MarkupContent(markdown(
        first.comment.clone(),
    )));
    CompletionItem {
        detail: Some(first.code.clone()),
        documentation,
        ..word(name, entry.kind, rank)
    }
}

pub fn complete(
    documents: &Documents,
    place: &TextDocumentPositionParams,
) -> Answer<Option<Vec<CompletionItem>>> {
    let (subject, offset) = Subject::at(documents, place)?;
    let code = repair::code(subject.text);
    let is_typed = |token: &Token| token.text[0].is_ascii_alphabetic() || token.text[0] == b'_';
    let before = code
        .iter()
        .take_while(|token| token.range().end < offset || token.start < offset && !is_typed(token));
    let before = before.collect_vec();
    let text = |token: &Token| &subject.text[token.range()];
    let of_module = |module: &str| {
        let own = neighbours(subject);
        let entries = own.get(module).or(Library::get().modules.get(module))?;
        Some(
            entries
                .iter()
                .map(|(name, entry)| item(name, entry, 0))
                .collect(),
        )
    };
    let statement = before
        .rsplit(|token| token.is(";"))
        .next()
        .unwrap_or_default();
    match (statement, &before[..]) {
        (_, [.., last]) if matches!(last.kind, Kind::Use | Kind::Import) => {
            let names = neighbours(subject)
                .into_keys()
                .chain(Library::get().modules.keys().cloned());
            Ok(Some(
                names
                    .unique()
                    .map(|name| word(&name, CompletionItemKind::MODULE, 0))
                    .collect(),
            ))
        }
        ([first, module, ..], _) if matches!(first.kind, Kind::Use | Kind::Import) => {
            Ok(of_module(text(module)))
        }
        (_, [.., module, colons]) if colons.kind == Kind::Colons => Ok(of_module(text(module))),
        (_, [.., owner, dot]) if dot.kind == Kind::Dot => {
            let follows_operand = matches!(
                owner.kind,
                Kind::Identifier | Kind::CloseBracket | Kind::CloseParen
            );
            if follows_operand {
                subject.view(Some(offset), |view| fields(view, text(owner)))
            } else {
                Ok(None)
            }
        }
        (_, [.., number]) if number.kind == Kind::Number && number.range().end == offset => {
            Ok(None)
        }
        _ => subject.view(Some(offset), |view| names(view, &code, offset)),
    }
}

/// Those of the variable's struct, or else of every struct.
fn fields(view: &View, owner: &str) -> Vec<CompletionItem> {
    let routines = view
        .tree
        .routines
        .iter()
        .filter(|routine| routine.module == view.root);
    let variables = routines
        .flat_map(|routine| &routine.variables)
        .filter(|variable| name_of(variable) == owner);
    let structs = variables
        .map(|variable| variable.elem)
        .filter(|&elem| view.definitions.fields(elem).is_some());
    let structs = structs.collect_vec();
    let is_own = |target: &Target| {
        structs.is_empty() || matches!(target, Target::Field(elem, _) if structs.contains(elem))
    };
    let own = view
        .fields()
        .filter(|(target, _)| is_own(target))
        .map(|(_, field)| field)
        .unique_by(|field| &field.name.text);
    own.map(|field| CompletionItem {
        detail: Some(describe_type(&field.ty)),
        ..word(&field.name.text, CompletionItemKind::FIELD, 0)
    })
    .collect()
}

fn names(view: &View, code: &[Token], offset: usize) -> Vec<CompletionItem> {
    let subject = view.places.subject;
    let visible = entries(view.definitions, view.places.sources, |name| {
        view.lookup(None, name)
    });
    // Variables come from the text, as the function may not parse just now.
    let around = repair::item_at(code, offset).map_or(0..0, |item| item.whole);
    let is_variable = |(before, token, after): &(&Token, &Token, &Token)| {
        let is_other = matches!(before.kind, Kind::Dot | Kind::Colons | Kind::Struct)
            || matches!(after.kind, Kind::OpenParen | Kind::Colons | Kind::OpenBrace);
        let is_being_typed = (token.start..=token.range().end).contains(&offset);
        token.kind == Kind::Identifier
            && around.contains(&token.start)
            && !is_other
            && !is_being_typed
    };
    let variables: BTreeSet<_> = code
        .iter()
        .tuple_windows()
        .filter(is_variable)
        .map(|(_, token, _)| &subject.text[token.range()])
        .collect();

    let mut items = variables
        .iter()
        .map(|name| word(name, CompletionItemKind::VARIABLE, 0))
        .collect_vec();
    items.extend(visible.iter().map(|(name, entry)| item(name, entry, 1)));
    items.extend(
        KEYWORDS
            .split(' ')
            .map(|keyword| word(keyword, CompletionItemKind::KEYWORD, 2)),
    );
    let (library, neighbours, lines) =
        (Library::get(), neighbours(subject), Lines::of(subject.text));
    let users = neighbours.iter().flat_map(|(module, entries)| {
        entries
            .iter()
            .map(move |(name, entry)| (module, name, entry))
    });
    let usual = library
        .usual
        .iter()
        .filter(|(_, module)| !neighbours.contains_key(*module));
    let usual = usual.map(|(name, module)| (module, name, &library.modules[module][name]));
    for (module, name, entry) in users
        .chain(usual)
        .filter(|(_, name, _)| !visible.contains_key(*name))
    {
        let (at, new_text) = added_use(view, module, name);
        items.push(CompletionItem {
            label_details: Some(CompletionItemLabelDetails {
                detail: None,
                description: Some(format!("use {module}")),
            }),
            additional_text_edits: Some(vec![TextEdit::new(lines.range(at..at), new_text)]),
            ..item(name, entry, 3)
        });
    }
    items
}

/// What to insert, and where. Only the one name is brought in, as others could clash with the program's own.
fn added_use(view: &View, module: &str, name: &str) -> (usize, String) {
    let (syntax, text) = (view.syntax(), view.places.subject.text);
    let start_of = |item: &Item| match item {
        Item::Function(function) => Some(function.span),
        Item::Constant(constant) => Some(constant.span),
        _ => None,
    };
    let first_use = syntax
        .items
        .iter()
        .filter_map(start_of)
        .find(|span| span.file == view.file);
    let imports = syntax.items.iter().filter_map(|item| match item {
        Item::Use(import) | Item::Import(import) if import.span.file == view.file => {
            Some((item, import))
        }
        _ => None,
    });
    let imports = imports
        .filter(|(_, import)| first_use.is_none_or(|first| import.span.start < first.start))
        .collect_vec();
    let listed = imports.iter().find(|(item, import)| {
        matches!(item, Item::Use(_)) && import.module.text == module && !import.symbols.all
    });
    if let Some(last) = listed.and_then(|(_, import)| import.symbols.names.last()) {
        return (last.span.end as usize, format!(", {name}"));
    }
    let line = format!("use {module}: {{ {name} }};");
    match imports
        .last()
        .map(|(_, import)| import.span)
        .or(syntax.header.as_ref().map(|header| header.span))
    {
        Some(last) => {
            let rest = text[last.end as usize..].lines().next().unwrap_or_default();
            (last.end as usize + rest.len(), format!("\n{line}"))
        }
        None => (0, format!("{line}\n")),
    }
}
