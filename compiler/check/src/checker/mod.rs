//! Syntax tree to typed tree: resolves names and overloads, checks element types and uniqueness, and removes sugar.
//!
//! Every function of the users' files is checked. A function of the library is checked when a call may reach it, once
//! for each set of element types.

mod call;
mod comprehension;
mod environment;
mod expression;
mod liveness;
mod overloads;
mod primitive;
mod routine;
mod statement;
mod with_loop;

use rustc_hash::FxHashMap;
use saccade_syntax::{Diagnostic, Span, error};

pub use primitive::{Hidden, Operator, Primitive, bound_name};

use crate::declare::{Definitions, Elem, Element, FunctionId, ObjectId, Shape};
use crate::load::ModuleId;
use crate::tree::{Candidate, OverloadsId, RoutineId, Source, Tree};

/// A function, with a type for each of its element-type parameters.
pub type Instance = (FunctionId, Vec<Elem>);

struct Checker<'d, 'a> {
    definitions: &'d Definitions<'a>,
    tree: Tree,
    /// For each routine, checked or waiting, the user's call that first needed it.
    requests: Vec<(Source, Option<Span>)>,
    routine_ids: FxHashMap<Source, RoutineId>,
    resolved: FxHashMap<overloads::Query<'a>, Option<OverloadsId>>,
    errors: &'d mut Vec<Diagnostic>,
}

/// Gives the tree, and `main` if the root is a program and there are no `exports`.
pub fn check(
    definitions: &Definitions,
    root: ModuleId,
    exports: &[Instance],
    errors: &mut Vec<Diagnostic>,
) -> (Tree, Option<RoutineId>) {
    let mut checker = Checker::new(definitions, errors);
    for (id, function) in definitions.functions.iter().enumerate() {
        if !definitions.in_library(function.module) {
            let unknown_types = vec![Elem::Unknown; function.syntax.signature.type_parameters.len()];
            checker.request(Source::Function(FunctionId::new(id), unknown_types), None);
        }
    }
    for (id, object) in definitions.objects.iter().enumerate() {
        if !definitions.in_library(object.module) {
            checker.request_object(ObjectId::new(id), None);
        }
    }
    for (function, types) in exports {
        let routine = checker.request(Source::Function(*function, types.clone()), None);
        checker.tree.exports.push(Candidate { function: *function, routine, rival: None });
    }
    let main = if exports.is_empty() { checker.main(root) } else { None };
    (checker.finish(), main)
}

impl<'d, 'a> Checker<'d, 'a> {
    fn new(definitions: &'d Definitions<'a>, errors: &'d mut Vec<Diagnostic>) -> Self {
        Checker {
            definitions,
            tree: Tree::default(),
            requests: Vec::new(),
            routine_ids: FxHashMap::default(),
            resolved: FxHashMap::default(),
            errors,
        }
    }

    /// Checks the routines that were requested, and those that they need.
    fn finish(mut self) -> Tree {
        while let Some((source, call)) = self.requests.get(self.tree.routines.len()).cloned() {
            let before = self.errors.len();
            let routine = routine::check(&mut self, source, call);
            if let Some(call) = call {
                for diagnostic in &mut self.errors[before..] {
                    diagnostic.labels.push(call.secondary("needed for this call"));
                }
            }
            self.tree.routines.push(routine);
        }
        self.tree
    }

    fn request(&mut self, source: Source, call: Option<Span>) -> RoutineId {
        *self.routine_ids.entry(source).or_insert_with_key(|source| {
            self.requests.push((source.clone(), call));
            RoutineId::new(self.requests.len() - 1)
        })
    }

    fn request_object(&mut self, object: ObjectId, mention: Option<Span>) {
        if self.definitions.objects[object.index()].syntax.initialiser.is_some() {
            let routine = self.request(Source::Object(object), mention);
            self.tree.initialisers.insert(object, routine);
        }
    }

    fn main(&mut self, root: ModuleId) -> Option<RoutineId> {
        let file = &self.definitions.modules[root.index()].file;
        if file.header.is_some() {
            return None;
        }
        let functions = self.definitions.functions.iter().enumerate();
        let mut mains = functions.filter(|(_, function)| function.module == root && function.name() == "main");
        let (id, main) = mains.next()?;
        let gives_int = matches!(&main.signature.results[..],
            [result] if result.element == Element::Concrete(Elem::INT) && result.plain == Shape::SCALAR);
        if !gives_int || !main.signature.parameters.is_empty() || main.external.is_some() {
            let diagnostic =
                error("`main` has the wrong signature", main.syntax.signature.span, "expected `int main()`");
            self.errors
                .push(diagnostic.with_note("help: the arguments come from `argc()` and `argv(i)` in `CommandLine`"));
        }
        if let Some((_, second)) = mains.next() {
            let first = main.syntax.signature.span.secondary("first defined here");
            self.errors.push(error("`main` is defined twice", second.syntax.signature.span, "again").with_label(first));
        }
        Some(self.request(Source::Function(FunctionId::new(id), Vec::new()), None))
    }
}

#[cfg(test)]
mod whole_library;
