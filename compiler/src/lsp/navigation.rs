//! Definitions, references and renaming.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::mem::discriminant;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use lsp_types::{Location, TextDocumentPositionParams, TextEdit, WorkspaceEdit};
use saccade_check::declare::Symbol;
use saccade_check::tree::Meaning;
use saccade_format::tokens::{Kind, Token};
use saccade_syntax::ast::FunctionKind;

use super::documents::Documents;
use super::names::{Occurrence, Target, contains, name_of};
use super::view::{Subject, View};
use super::{Answer, repair};
use crate::formatting::sources_in;

pub fn definitions(
    documents: &Documents,
    place: &TextDocumentPositionParams,
) -> Answer<Option<Vec<Location>>> {
    let (subject, offset) = Subject::at(documents, place)?;
    let found = subject.view(Some(offset), |view| {
        let here = view.occurrence_at(offset)?;
        let span = |&target| match target {
            Target::Variable(item) => Some(assignment(view, &here, item)),
            _ => view.declaration(target),
        };
        Some(
            here.targets
                .iter()
                .filter_map(span)
                .unique()
                .map(|span| view.places.location(span))
                .collect(),
        )
    });
    Ok(found?.flatten())
}

/// The assignment whose value a variable has here, or else the first place of its name.
fn assignment(view: &View, here: &Occurrence, item: saccade_syntax::Span) -> saccade_syntax::Span {
    let assigned = view
        .mentions()
        .find_map(|(_, mention)| match mention.meaning {
            Meaning::Variable(_, assigned)
                if mention.span == here.span && contains(item, assigned) =>
            {
                Some(assigned)
            }
            _ => None,
        });
    let mut all = view
        .occurrences(here.span.file, |token| token.is(here.name))
        .into_iter();
    assigned
        .or_else(|| Some(all.find(|other| other.targets == here.targets)?.span))
        .unwrap_or(here.span)
}

/// A target, in terms that hold in every program. The instances that one file gives a function count as one.
#[derive(Clone, PartialEq)]
struct Identity {
    path: PathBuf,
    kind: Option<std::mem::Discriminant<Symbol>>,
    /// Of a variable's function, or of any definition but a function's.
    offset: Option<u32>,
}

fn identity(view: &View, target: Target) -> Option<Identity> {
    let span = if let Target::Variable(item) = target {
        item
    } else {
        view.declaration(target)?
    };
    let kind = if let Target::Symbol(symbol) = &target {
        Some(discriminant(symbol))
    } else {
        None
    };
    let is_function = matches!(target, Target::Symbol(Symbol::Function(_)));
    Some(Identity {
        path: view.places.path(span.file),
        kind,
        offset: (!is_function).then_some(span.start),
    })
}

/// All the places of one name.
#[derive(Default)]
struct Search {
    name: String,
    wanted: Vec<Identity>,
    /// The name that it is to get, if any.
    new_name: String,
    /// Each tells whether it is a definition.
    found: Vec<(Location, bool)>,
    /// Why renaming would break the program.
    obstacles: Vec<String>,
}

impl Search {
    fn run(
        documents: &Documents,
        place: &TextDocumentPositionParams,
        new_name: &str,
    ) -> Answer<Option<Self>> {
        let (subject, offset) = Subject::at(documents, place)?;
        let started = subject.view(Some(offset), |view| {
            let here = view.occurrence_at(offset)?;
            let wanted = here
                .targets
                .iter()
                .filter_map(|&target| identity(view, target))
                .dedup()
                .collect();
            let mut search = Self {
                name: here.name.into(),
                wanted,
                new_name: new_name.into(),
                ..Self::default()
            };
            search.obstacles.extend(
                here.targets
                    .iter()
                    .find_map(|&target| fixed(view, target, here.name)),
            );
            search.look_in(view);
            let is_private = |&target: &Target| match target {
                Target::Variable(_) => true,
                _ => {
                    view.syntax().header.is_none()
                        && view
                            .declaration(target)
                            .is_some_and(|span| span.file == view.file)
                }
            };
            Some((search, here.targets.iter().all(is_private)))
        });
        let Some((mut search, is_private)) = started?.flatten() else {
            return Ok(None);
        };
        for path in search
            .other_files(subject)
            .into_iter()
            .filter(|_| !is_private)
        {
            let open = documents.all().iter().find(|open| open.path == path);
            let Some(text) = open.map(|open| open.text.clone()).or_else(|| read(&path)) else {
                continue;
            };
            if text.contains(&search.name)
                && (Subject {
                    documents,
                    path: &path,
                    text: &text,
                })
                .view(None, |view| search.look_in(view))?
                .is_none()
                && search.wanted.iter().any(|own| {
                    text.contains(&*own.path.file_stem().unwrap_or_default().to_string_lossy())
                })
            {
                search.obstacles.push(format!(
                    "`{}` may use it, and does not parse",
                    path.display()
                ));
            }
        }
        search.found = search
            .found
            .into_iter()
            .unique_by(|(found, _)| (found.uri.to_string(), found.range))
            .collect();
        Ok(Some(search))
    }

    fn other_files(&self, subject: Subject) -> BTreeSet<PathBuf> {
        let documents = subject.documents;
        let homes = self
            .wanted
            .iter()
            .map(|own| own.path.as_path())
            .filter(|path| !documents.is_in_library(path));
        let beside = homes
            .chain([subject.path])
            .filter_map(Path::parent)
            .flat_map(|folder| sources_in(folder, 1));
        let in_workspace = documents
            .roots
            .iter()
            .flat_map(|root| sources_in(root, usize::MAX));
        let open = documents.all().iter().map(|open| open.path.clone());
        let all = beside.chain(in_workspace).flatten().chain(open);
        all.filter(|path| {
            path != subject.path
                && super::documents::is_source(path)
                && !documents.is_in_library(path)
        })
        .collect()
    }

    fn look_in(&mut self, view: &View) {
        let before = self.found.len();
        let mut scopes = Vec::new();
        for file in view.own_files() {
            for found in view.occurrences(file, |token| token.is(&self.name)) {
                let is_wanted = |&target: &Target| {
                    identity(view, target).is_some_and(|own| self.wanted.contains(&own))
                };
                if !found.targets.iter().any(is_wanted) {
                    continue;
                }
                if !found.targets.iter().all(is_wanted) {
                    self.obstacles.push(format!(
                        "{} may also mean another `{}`",
                        self.place(view, found.span),
                        self.name
                    ));
                }
                let is_definition = |&target: &Target| view.declaration(target) == Some(found.span);
                self.found.push((
                    view.places.location(found.span),
                    found.targets.iter().any(is_definition),
                ));
                scopes.push(found.targets[0]);
            }
        }
        if let Some(&target) = scopes
            .first()
            .filter(|_| self.found.len() > before && !self.new_name.is_empty())
        {
            self.obstacles.extend(self.obstacle(view, target));
        }
    }

    fn place(&self, view: &View, span: saccade_syntax::Span) -> String {
        format!(
            "{}:{}",
            view.places.path(span.file).display(),
            view.places.sources.locate(span).line
        )
    }

    fn obstacle(&self, view: &View, target: Target) -> Option<String> {
        let (name, new_name, path) = (
            &self.name,
            &self.new_name,
            view.places.subject.path.display(),
        );
        if !view.blanked.is_empty() {
            return Some(format!("`{path}` has a syntax error"));
        }
        let within = if let Target::Variable(item) = target {
            Some(item)
        } else {
            None
        };
        let has_word = |file, word: &str, is_in_directive: bool| {
            let text = view.places.text(file);
            let tokens = saccade_format::tokens::read(text.as_bytes(), &Default::default());
            let is_within = |token: &&Token| {
                within.is_none_or(|item| item.file == file && item.range().contains(&token.start))
            };
            match is_in_directive {
                true => tokens
                    .iter()
                    .filter_map(Token::directive)
                    .any(|(directive, rest)| {
                        directive != b"include"
                            && repair::code(&String::from_utf8_lossy(rest))
                                .iter()
                                .any(|token| token.is(word))
                    }),
                false => tokens.iter().filter(is_within).any(|token| token.is(word)),
            }
        };
        let files = view.own_files();
        let is_taken = match within {
            Some(item) => view.variables(item).contains(new_name.as_str()),
            None => !view.lookup(None, new_name).is_empty(),
        };
        if is_taken || files.iter().any(|&file| has_word(file, new_name, false)) {
            return Some(format!("`{path}` has a `{new_name}` already"));
        }
        let is_in_macro = match within {
            Some(item) => view.mentions().any(|(routine, mention)| {
                matches!(mention.meaning, Meaning::Variable(slot, _) if name_of(&routine.variables[slot.index()]) == name)
                    && contains(item, mention.span)
                    && view.places.sources.text(mention.span) != name
            }),
            None => files.iter().any(|&file| has_word(file, name, true)),
        };
        is_in_macro.then(|| format!("a macro or a pragma of `{path}` has the name `{name}`"))
    }
}

fn read(path: &Path) -> Option<String> {
    fs::read(path).ok().map(|bytes| {
        String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .to_owned()
    })
}

/// Why something keeps its name, wherever it is used.
fn fixed(view: &View, target: Target, name: &str) -> Option<String> {
    let is_built_in = view
        .declaration(target)
        .is_some_and(|span| view.places.sources.is_built_in(span.file));
    let reason = match target {
        _ if is_built_in => "belongs to the library",
        _ if !is_name(name) => "is an operator",
        Target::Module(_) => "is named after its file",
        Target::Symbol(Symbol::Type(id)) if view.definitions.types[id.index()].class.is_some() => {
            "is named after its file"
        }
        Target::Symbol(Symbol::Function(_)) if name == "main" => "starts the program",
        Target::Symbol(Symbol::Function(id))
            if matches!(
                view.definitions.function(id).syntax.kind,
                FunctionKind::External
            ) =>
        {
            "is defined in C"
        }
        _ => return None,
    };
    Some(format!("`{name}` {reason}"))
}

pub fn is_name(text: &str) -> bool {
    let token = saccade_syntax::lexer::token_at(text.as_bytes(), 0);
    token.kind == Kind::Identifier && token.range().len() == text.len()
}

pub fn references(
    documents: &Documents,
    place: &TextDocumentPositionParams,
    with_definitions: bool,
) -> Answer<Option<Vec<Location>>> {
    let wanted = |(location, is_definition): (Location, bool)| {
        (with_definitions || !is_definition).then_some(location)
    };
    Ok(Search::run(documents, place, "")?
        .map(|search| search.found.into_iter().filter_map(wanted).collect()))
}

pub fn rename(
    documents: &Documents,
    place: &TextDocumentPositionParams,
    new_name: &str,
) -> Answer<WorkspaceEdit> {
    if !is_name(new_name) {
        return Err(format!("`{new_name}` is not a name"));
    }
    let search =
        Search::run(documents, place, new_name)?.ok_or("there is nothing to rename here")?;
    if let Some(obstacle) = search.obstacles.first() {
        return Err(format!("cannot rename: {obstacle}"));
    }
    let edits = search
        .found
        .into_iter()
        .map(|(found, _)| (found.uri, TextEdit::new(found.range, new_name.into())));
    #[expect(
        clippy::mutable_key_type,
        reason = "the protocol's type has these keys"
    )]
    let changes: HashMap<_, _> = edits.into_group_map();
    Ok(WorkspaceEdit::new(changes))
}
