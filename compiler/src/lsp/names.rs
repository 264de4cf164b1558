//! What each name in a file means.
//!
//! The checker tells for the names in expressions. Those in definitions, types, lists of symbols and code that the
//! preprocessor skips are looked up by their text.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use saccade_check::declare::{Elem, FunctionId, Symbol, TypeId};
use saccade_check::load::ModuleId;
use saccade_check::tree::{Meaning, Mention, Routine, Variable};
use saccade_format::tokens::{Kind, Token};
use saccade_syntax::ast::{self, Ident, Item, Name};
use saccade_syntax::{FileId, Span};

use super::repair;
use super::view::View;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    /// All that has this name within a function, which is given by its span.
    Variable(Span),
    Symbol(Symbol),
    Field(Elem, usize),
    Module(ModuleId),
}

pub struct Occurrence<'a> {
    pub span: Span,
    pub name: &'a str,
    /// A call may mean several instances of a function.
    pub targets: Vec<Target>,
}

impl<'a> View<'a> {
    pub fn syntax(&self) -> &'a ast::File {
        &self.definitions.modules[self.root.index()].file
    }

    pub fn mentions(&self) -> impl Iterator<Item = (&'a Routine, &'a Mention)> {
        let own = self
            .tree
            .routines
            .iter()
            .filter(|routine| routine.module == self.root);
        own.flat_map(|routine| {
            routine
                .mentions
                .iter()
                .map(move |mention| (routine, mention))
        })
    }

    /// The function, constant or object in whose text a place lies.
    pub fn item_around(&self, place: Span) -> Option<(&'a Item, Span)> {
        self.syntax().items.iter().find_map(|item| {
            let span = match item {
                Item::Function(function) => function.span,
                Item::Constant(constant) => constant.span,
                Item::Object(object) => object.span,
                _ => return None,
            };
            contains(span, place).then_some((item, span))
        })
    }

    /// The root's file and those that it includes.
    pub fn own_files(&self) -> Vec<FileId> {
        let functions = self
            .definitions
            .functions
            .iter()
            .filter(|function| function.module == self.root);
        let spans = functions.map(|function| function.syntax.span).chain(
            self.syntax().items.iter().filter_map(|item| match item {
                Item::Struct(ast::Struct { span, .. })
                | Item::Typedef(ast::Typedef { span, .. }) => Some(*span),
                Item::Constant(ast::Constant { span, .. })
                | Item::Use(ast::Import { span, .. }) => Some(*span),
                _ => None,
            }),
        );
        [self.file]
            .into_iter()
            .chain(spans.map(|span| span.file))
            .unique()
            .collect()
    }

    /// A name is taken before an operator that touches it.
    pub fn occurrence_at(&self, offset: usize) -> Option<Occurrence<'a>> {
        let is_here = |token: &Token| (token.start..=token.range().end).contains(&offset);
        let is_word = |found: &Occurrence| {
            found
                .name
                .starts_with(|first: char| first.is_alphabetic() || first == '_')
        };
        self.occurrences(self.file, is_here)
            .into_iter()
            .max_by_key(is_word)
    }

    pub fn occurrences(
        &self,
        file: FileId,
        is_wanted: impl Fn(&Token) -> bool,
    ) -> Vec<Occurrence<'a>> {
        let text = self.places.text(file);
        let code = repair::code(text);
        let mut meanings: HashMap<u32, Vec<Meaning>> = HashMap::new();
        for (_, mention) in self
            .mentions()
            .filter(|(_, mention)| mention.span.file == file)
        {
            meanings
                .entry(mention.span.end)
                .or_default()
                .push(mention.meaning);
        }
        let mut found = Vec::new();
        for (at, token) in code.iter().enumerate() {
            if !matches!(token.kind, Kind::Identifier | Kind::Operator) || !is_wanted(token) {
                continue;
            }
            let span = Span {
                file,
                start: token.start as u32,
                end: token.range().end as u32,
            };
            let name = &text[token.range()];
            let checked = meanings
                .get(&span.end)
                .into_iter()
                .flatten()
                .flat_map(|meaning| self.meant(*meaning, span, name));
            let mut targets = checked.unique().collect_vec();
            if targets.is_empty() {
                targets = self.looked_up(&code, at, span, name);
            }
            if !targets.is_empty() {
                found.push(Occurrence {
                    span,
                    name,
                    targets,
                });
            }
        }
        found
    }

    fn meant(&self, meaning: Meaning, span: Span, name: &str) -> Vec<Target> {
        let variable = || {
            self.item_around(span)
                .map(|(_, item)| Target::Variable(item))
        };
        match meaning {
            Meaning::Variable(..) => variable().into_iter().collect(),
            // Sugar such as `a[i]` also calls a function, under another name than the text's.
            Meaning::Function(overloads) => {
                let functions = self
                    .tree
                    .overloads(overloads)
                    .candidates
                    .iter()
                    .map(|candidate| candidate.function);
                let target = |id: FunctionId| match self.definitions.function(id) {
                    function if function.name() != name => None,
                    function if function.is_parameter() => variable(),
                    _ => Some(Target::Symbol(Symbol::Function(id))),
                };
                functions.filter_map(target).collect()
            }
            Meaning::Constant(id) => vec![Target::Symbol(Symbol::Constant(id))],
            Meaning::Object(id) => vec![Target::Symbol(Symbol::Object(id))],
            Meaning::Field(elem, position) => vec![Target::Field(elem, position)],
        }
    }

    fn looked_up(&self, code: &[Token], at: usize, span: Span, name: &str) -> Vec<Target> {
        let kind_at = |at: usize| code.get(at).map(|token| token.kind);
        let (before, after) = (kind_at(at.wrapping_sub(1)), kind_at(at + 1));
        let names_module = matches!(
            before,
            Some(Kind::Use | Kind::Import | Kind::Module | Kind::Class)
        );
        if let Some(module) = self
            .module(name)
            .filter(|_| names_module || after == Some(Kind::Colons))
        {
            return vec![Target::Module(module)];
        }
        let defined = self
            .everything()
            .filter(|&target| self.declaration(target) == Some(span))
            .collect_vec();
        if !defined.is_empty() {
            return defined;
        }
        if before == Some(Kind::Dot) {
            return self
                .fields()
                .filter(|(_, field)| field.name.text == name)
                .map(|(target, _)| target)
                .collect();
        }
        let qualifier = (before == Some(Kind::Colons) && at > 1)
            .then(|| String::from_utf8_lossy(code[at - 2].text));
        let listing = self.syntax().items.iter().find_map(|item| match item {
            Item::Use(import) | Item::Import(import) if contains(import.symbols.span, span) => {
                Some(&import.module.text)
            }
            _ => None,
        });
        let qualifier = listing
            .map(String::as_str)
            .or(qualifier.as_deref())
            .filter(|name| self.module(name).is_some());
        let mut symbols = self.lookup(qualifier, name);
        if before == Some(Kind::Struct) {
            symbols.retain(|symbol| matches!(symbol, Symbol::Struct(_)));
        } else if let Some((item, around)) = self.item_around(span).filter(|_| qualifier.is_none())
        {
            let is_call = after == Some(Kind::OpenParen);
            if self.is_local(item, around, name, is_call) {
                return vec![Target::Variable(around)];
            }
            symbols.retain(|symbol| !is_call || matches!(symbol, Symbol::Function(_)));
        }
        symbols.into_iter().map(Target::Symbol).collect()
    }

    fn is_local(&self, item: &Item, around: Span, name: &str, is_call: bool) -> bool {
        let Item::Function(function) = item else {
            return false;
        };
        let mut functions = function.signature.function_parameters.iter();
        functions.any(|parameter| parameter.declaration.signature.name.text == name)
            || !is_call
                && (self.variables(around).contains(name)
                    || function
                        .signature
                        .parameters
                        .iter()
                        .any(|own| own.name.text == name))
    }

    /// With those that macros make.
    pub fn variables(&self, item: Span) -> HashSet<&'a str> {
        let routines = self
            .tree
            .routines
            .iter()
            .filter(|routine| contains(item, routine.span));
        routines
            .flat_map(|routine| &routine.variables)
            .map(name_of)
            .collect()
    }

    pub fn module(&self, name: &str) -> Option<ModuleId> {
        let own = &self.definitions.modules[self.root.index()];
        own.links
            .get(name)
            .copied()
            .or((own.name == name).then_some(self.root))
    }

    /// A qualifier must be a module that the root knows.
    pub fn lookup(&self, qualifier: Option<&str>, name: &str) -> Vec<Symbol> {
        match qualifier
            .and_then(|qualifier| self.module(qualifier))
            .filter(|&module| module != self.root)
        {
            Some(module) => self.definitions.provided(module, name),
            None => {
                let name = Name::from(Ident {
                    text: name.to_owned(),
                    span: Span::default(),
                });
                self.definitions
                    .lookup(self.root, &name)
                    .into_iter()
                    .map(|(symbol, _)| symbol)
                    .collect()
            }
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = (Target, &'a ast::Declaration)> + use<'a> {
        let definitions = self.definitions;
        let items = definitions
            .modules
            .iter()
            .flat_map(|module| &module.file.items);
        let structs = items.filter_map(|item| {
            if let Item::Struct(found) = item {
                Some(found)
            } else {
                None
            }
        });
        structs.flat_map(move |syntax| {
            let is_it = |own: &saccade_check::declare::TypeDef| {
                own.name == syntax.name.text && contains(syntax.span, own.span)
            };
            let elem = definitions
                .types
                .iter()
                .position(is_it)
                .map_or(Elem::Unknown, |id| Elem::Named(TypeId::new(id)));
            syntax
                .fields
                .iter()
                .enumerate()
                .map(move |(position, field)| (Target::Field(elem, position), field))
        })
    }

    /// The root's own functions and all fields.
    fn everything(&self) -> impl Iterator<Item = Target> {
        let functions = self
            .definitions
            .functions
            .iter()
            .positions(|function| function.module == self.root && !function.is_parameter());
        functions
            .map(|id| Target::Symbol(Symbol::Function(FunctionId::new(id))))
            .chain(self.fields().map(|(target, _)| target))
    }

    /// Where its name is defined. A variable has no one such place.
    pub fn declaration(&self, target: Target) -> Option<Span> {
        let definitions = self.definitions;
        match target {
            Target::Variable(_) => None,
            Target::Symbol(Symbol::Function(id)) => {
                Some(definitions.function(id).syntax.signature.name.span)
            }
            Target::Symbol(Symbol::Constant(id)) => Some(definitions.constant(id).syntax.name.span),
            Target::Symbol(Symbol::Object(id)) => {
                Some(definitions.objects[id.index()].syntax.name.span)
            }
            Target::Symbol(Symbol::Type(id) | Symbol::Struct(id)) => {
                Some(definitions.types[id.index()].span)
            }
            Target::Field(..) => self
                .fields()
                .find(|(field, _)| *field == target)
                .map(|(_, field)| field.name.span),
            Target::Module(id) => definitions.modules[id.index()]
                .file
                .header
                .as_ref()
                .map(|header| header.name.span),
        }
    }
}

/// The checker keeps it quoted, for its messages.
pub fn name_of(variable: &Variable) -> &str {
    variable.name.trim_matches('`')
}

pub fn contains(outer: Span, inner: Span) -> bool {
    outer.file == inner.file && outer.start <= inner.start && inner.end <= outer.end
}
