//! Which definitions a name means in a module, through `use`, `import`, `export` and `provide`.

use std::mem::discriminant;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_syntax::ast::{Ident, Item, Name, Symbols};
use saccade_syntax::{Diagnostic, Span, error};

use super::{ConstantId, Definitions, FunctionId, ObjectId, TypeId};
use crate::habits;
use crate::hints::nearest;
use crate::load::{Module, ModuleId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Function(FunctionId),
    Type(TypeId),
    Struct(TypeId),
    Object(ObjectId),
    Constant(ConstantId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Defined or imported.
    Own,
    Used(ModuleId),
}

#[derive(Default)]
pub(super) struct Scope<'a> {
    local: FxHashMap<&'a str, Vec<(Symbol, Span)>>,
    uses: Vec<(ModuleId, &'a Symbols)>,
    imports: Vec<(ModuleId, &'a Symbols)>,
    exports: Vec<&'a Symbols>,
    provides: Vec<&'a Symbols>,
}

impl<'a> Scope<'a> {
    pub(super) fn of(id: ModuleId, module: &'a Module) -> Self {
        let mut scope = Scope::default();
        for item in &module.file.items {
            match item {
                Item::Use(import) => scope
                    .uses
                    .push((module.links[&import.module.text], &import.symbols)),
                Item::Import(import) => scope
                    .imports
                    .push((module.links[&import.module.text], &import.symbols)),
                Item::Export(symbols) => scope.exports.push(symbols),
                Item::Provide(symbols) => scope.provides.push(symbols),
                _ => {}
            }
        }
        scope.imports.retain(|&(from, _)| from != id);
        scope
    }
}

impl<'a> Definitions<'a> {
    pub(super) fn define(&mut self, module: ModuleId, name: &'a Ident, symbol: Symbol) {
        self.scopes[module.index()]
            .local
            .entry(&name.text)
            .or_default()
            .push((symbol, name.span));
    }

    /// Defines something that cannot be overloaded.
    pub(super) fn define_once(
        &mut self,
        module: ModuleId,
        name: &'a Ident,
        symbol: Symbol,
        errors: &mut Vec<Diagnostic>,
    ) {
        let mut earlier = self.scopes[module.index()]
            .local
            .get(&*name.text)
            .into_iter()
            .flatten();
        match earlier.find(|(other, _)| discriminant(other) == discriminant(&symbol)) {
            Some((_, first)) => errors.push(
                error(
                    format!("`{}` is defined twice", name.text),
                    name.span,
                    "defined again here",
                )
                .with_label(first.secondary("first defined here")),
            ),
            None => self.define(module, name, symbol),
        }
    }

    pub fn defines(&self, module: ModuleId, name: &str) -> bool {
        self.scopes[module.index()].local.contains_key(name)
    }

    /// Imported definitions, then local ones.
    fn own(&self, module: ModuleId, name: &str) -> Vec<Symbol> {
        let scope = &self.scopes[module.index()];
        let imports = scope
            .imports
            .iter()
            .filter(|(_, symbols)| symbols.includes(name));
        let local = scope
            .local
            .get(name)
            .into_iter()
            .flatten()
            .map(|&(symbol, _)| symbol);
        imports
            .flat_map(|&(from, _)| self.exported(from, name))
            .chain(local)
            .unique()
            .collect()
    }

    fn exported(&self, module: ModuleId, name: &str) -> Vec<Symbol> {
        let listed = self.scopes[module.index()]
            .exports
            .iter()
            .any(|symbols| symbols.includes(name));
        if listed {
            self.own(module, name)
        } else {
            Vec::new()
        }
    }

    pub fn provided(&self, module: ModuleId, name: &str) -> Vec<Symbol> {
        let scope = &self.scopes[module.index()];
        let listed = scope
            .exports
            .iter()
            .chain(&scope.provides)
            .any(|symbols| symbols.includes(name));
        if listed {
            self.own(module, name)
        } else {
            Vec::new()
        }
    }

    /// All that `name` may mean in `module`, in the order that breaks ties: its own definitions, those used from users'
    /// modules, and those used from the library.
    pub fn lookup(&self, module: ModuleId, name: &Name) -> Vec<(Symbol, Origin)> {
        let text = &name.ident.text;
        let own = |symbols: Vec<Symbol>| symbols.into_iter().map(|symbol| (symbol, Origin::Own));
        match self.qualifier(module, name) {
            Some(other) if other == module => own(self.own(module, text)).collect(),
            Some(other) => own(self.provided(other, text)).collect(),
            None => {
                let uses = self.scopes[module.index()]
                    .uses
                    .iter()
                    .filter(|(_, symbols)| symbols.includes(text));
                let used = uses
                    .sorted_by_key(|&&(from, _)| self.in_library(from))
                    .flat_map(|&(from, _)| {
                        self.provided(from, text)
                            .into_iter()
                            .map(move |symbol| (symbol, Origin::Used(from)))
                    });
                own(self.own(module, text))
                    .chain(used)
                    .unique_by(|&(symbol, _)| symbol)
                    .collect()
            }
        }
    }

    /// The first meaning of `name` that `pick` accepts.
    pub fn find<T>(
        &self,
        module: ModuleId,
        name: &Name,
        pick: impl Fn(Symbol) -> Option<T>,
    ) -> Option<T> {
        self.lookup(module, name)
            .into_iter()
            .find_map(|(symbol, _)| pick(symbol))
    }

    pub fn qualifier(&self, module: ModuleId, name: &Name) -> Option<ModuleId> {
        name.module
            .as_ref()
            .map(|qualifier| self.modules[module.index()].links[&qualifier.text])
    }

    /// The error for a name that means no `kind` of thing, with the best hint that can be found.
    pub fn unknown_name(&self, module: ModuleId, name: &Name, kind: &str) -> Diagnostic {
        let text = &name.ident.text;
        let diagnostic = error(
            format!("cannot find the {kind} `{name}`"),
            name.span(),
            "not found",
        );
        if let Some(other) = self.qualifier(module, name) {
            return diagnostic.with_notes_iter(self.why_not_offered(other, text));
        }
        let scope = &self.scopes[module.index()];
        let withheld = scope
            .uses
            .iter()
            .chain(&scope.imports)
            .find_map(|&(from, _)| {
                let module = &self.modules[from.index()];
                let qualified = format!("help: `{}` has it; write `{0}::{text}`", module.name);
                match self.provided(from, text).is_empty() {
                    false => Some(qualified),
                    true if !module.in_library && self.defines(from, text) => {
                        self.why_not_offered(from, text)
                    }
                    true => None,
                }
            });
        let visible = |candidate: &&str| {
            let ident = Ident {
                text: (*candidate).to_owned(),
                span: name.ident.span,
            };
            !self.lookup(module, &ident.into()).is_empty()
        };
        let hint = withheld
            .or_else(|| habits::for_function(text).filter(|_| kind == "function"))
            .or_else(|| self.whole_library().missing_use(text, |_, _| true))
            .or_else(|| nearest(text, self.all_names().filter(visible)));
        diagnostic.with_notes_iter(hint)
    }

    fn all_names(&self) -> impl Iterator<Item = &'a str> {
        self.scopes
            .iter()
            .flat_map(|scope| scope.local.keys().copied())
    }

    fn why_not_offered(&self, module: ModuleId, name: &str) -> Option<String> {
        let module_name = &self.modules[module.index()].name;
        if self.provided(module, name).is_empty() && self.defines(module, name) {
            return Some(format!(
                "help: `{module_name}` defines `{name}`, but neither provides nor exports it"
            ));
        }
        nearest(
            name,
            self.all_names()
                .filter(|candidate| !self.provided(module, candidate).is_empty()),
        )
    }

    /// Each name between the braces of a `use` or `import` must be on offer.
    pub(super) fn check_listed_names(&self, errors: &mut Vec<Diagnostic>) {
        for scope in &self.scopes {
            let lists = scope
                .uses
                .iter()
                .map(|list| (list, false))
                .chain(scope.imports.iter().map(|list| (list, true)));
            for (&(from, symbols), imported) in lists.filter(|((_, symbols), _)| !symbols.all) {
                let module = &self.modules[from.index()].name;
                for Ident { text, span } in &symbols.names {
                    if self.provided(from, text).is_empty() {
                        let diagnostic = error(
                            format!("the module `{module}` has no `{text}`"),
                            *span,
                            "not found",
                        );
                        errors.push(diagnostic.with_notes_iter(self.why_not_offered(from, text)));
                    } else if imported && self.exported(from, text).is_empty() {
                        let message = format!(
                            "the module `{module}` provides `{text}` but does not export it"
                        );
                        errors.push(error(message, *span, "this can be used, but not imported"));
                    }
                }
            }
        }
    }
}
