//! Syntax tree to typed tree: resolves names and overloads, checks element types and uniqueness, and removes sugar.
//!
//! Every function of the users' files is checked. A function of the library is checked when a call may reach it, once
//! for each set of element types and function arguments.
//!
//! Resolving a call only names the routines that it needs. They are checked, and their errors count, once a routine
//! that is reached uses them; so a resolution that is tried and given up leaves no trace.

mod argument;
mod call;
mod comprehension;
mod derivative;
mod environment;
mod expression;
mod field;
mod fold;
mod literal;
mod liveness;
mod no_instance;
mod overloads;
mod place;
mod primitive;
mod routine;
mod statement;
mod uncalled;
mod variable;
mod with_loop;

use std::collections::VecDeque;
use std::mem;

use rustc_hash::FxHashMap;
use saccade_syntax::{Diagnostic, Span, error};

pub use primitive::{Hidden, Operator, Primitive, bound_name};

use crate::declare::{ConstantId, Definitions, Elem, Element, FunctionId, ObjectId, Shape};
use crate::load::ModuleId;
use crate::tree::{Candidate, ExprKind, OverloadsId, Routine, RoutineId, Tree};

/// A function, with a type for each of its element-type parameters.
pub type Instance = (FunctionId, Vec<Elem>);

/// What a routine is made from.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Job<'a> {
    Function {
        id: FunctionId,
        types: Vec<Elem>,
        functions: Vec<RoutineId>,
    },
    Object(ObjectId),
    Constant(ConstantId),
    Argument(argument::Request<'a>),
}

struct Progress<'a> {
    job: Job<'a>,
    /// The user's call that first needed the routine.
    call: Option<Span>,
    /// `None` until it has been checked.
    errors: Option<Vec<Diagnostic>>,
    is_reached: bool,
}

struct Checker<'d, 'a> {
    definitions: &'d Definitions<'a>,
    tree: Tree,
    /// One for each routine of the tree.
    progress: Vec<Progress<'a>>,
    routine_ids: FxHashMap<Job<'a>, RoutineId>,
    resolved: FxHashMap<overloads::Query<'a>, Option<OverloadsId>>,
    arguments: argument::Arguments<'a>,
    /// Those of the routine that is being checked, or else those that count.
    errors: Vec<Diagnostic>,
}

/// Gives the tree, and `main` if the root is a program and there are no `exports`. If `errors` is still empty
/// afterwards, every expression in the tree has a type.
pub fn check(
    definitions: &Definitions,
    root: ModuleId,
    exports: &[Instance],
    errors: &mut Vec<Diagnostic>,
) -> (Tree, Option<RoutineId>) {
    let mut checker = Checker::new(definitions);
    let mut roots = Vec::new();
    let mut templates = Vec::new();
    for (id, function) in definitions.functions.iter().enumerate() {
        if definitions.in_library(function.module) || function.is_parameter() {
            continue;
        }
        if function.syntax.signature.type_parameters.is_empty()
            && function.function_parameters.is_empty()
        {
            roots.push(checker.request_function(FunctionId::new(id), Vec::new()));
        } else {
            templates.push(FunctionId::new(id));
        }
    }
    for (id, object) in definitions.objects.iter().enumerate() {
        if !definitions.in_library(object.module) {
            roots.extend(checker.request_object(ObjectId::new(id), None));
        }
    }
    for (id, constant) in definitions.constants.iter().enumerate() {
        if !definitions.in_library(constant.module) {
            roots.push(checker.request_constant(ConstantId::new(id), None));
        }
    }
    for (function, types) in exports {
        let routine = checker.request_function(*function, types.clone());
        checker.tree.exports.push(Candidate {
            function: *function,
            routine,
            rival: None,
        });
        roots.push(routine);
    }
    let main = if exports.is_empty() {
        checker.main(root)
    } else {
        None
    };
    checker.reach(roots);
    checker.check_uncalled(templates);
    (checker.finish(errors), main)
}

/// Checks only one constant and what it needs.
pub fn check_constant(
    definitions: &Definitions,
    constant: ConstantId,
    errors: &mut Vec<Diagnostic>,
) -> Tree {
    let mut checker = Checker::new(definitions);
    let routine = checker.request_constant(constant, None);
    checker.reach(vec![routine]);
    checker.finish(errors)
}

impl<'d, 'a> Checker<'d, 'a> {
    fn new(definitions: &'d Definitions<'a>) -> Self {
        Checker {
            definitions,
            tree: Tree::default(),
            progress: Vec::new(),
            routine_ids: FxHashMap::default(),
            resolved: FxHashMap::default(),
            arguments: argument::Arguments::default(),
            errors: Vec::new(),
        }
    }

    /// Checks these routines and all that they use, and counts their errors.
    fn reach(&mut self, roots: Vec<RoutineId>) {
        let mut waiting = VecDeque::from(roots);
        while let Some(id) = waiting.pop_front() {
            if mem::replace(&mut self.progress[id.index()].is_reached, true) {
                continue;
            }
            let call = self.progress[id.index()]
                .call
                .map(|call| call.secondary("needed for this call"));
            let errors = self.errors_of(id).to_vec();
            self.errors.extend(
                errors
                    .into_iter()
                    .map(|error| error.with_labels_iter(call.clone())),
            );
            waiting.extend(
                self.tree
                    .routine(id)
                    .uses
                    .iter()
                    .flat_map(|&used| self.tree.callees(used)),
            );
        }
    }

    /// Checks a routine, if that has not been done yet.
    fn errors_of(&mut self, id: RoutineId) -> &[Diagnostic] {
        let Progress {
            job, call, errors, ..
        } = &self.progress[id.index()];
        if errors.is_none() {
            let (job, call) = (job.clone(), *call);
            let outer = mem::take(&mut self.errors);
            self.tree.routines[id.index()] = routine::check(self, &job, call);
            self.progress[id.index()].errors = Some(mem::replace(&mut self.errors, outer));
        }
        self.progress[id.index()]
            .errors
            .as_deref()
            .unwrap_or_default()
    }

    fn finish(mut self, errors: &mut Vec<Diagnostic>) -> Tree {
        errors.append(&mut self.errors);
        errors.extend(self.arguments.endless_growth);
        for (routine, progress) in self.tree.routines.iter_mut().zip(&self.progress) {
            if !progress.is_reached {
                routine.body = None;
                routine.uses.clear();
            } else if errors.is_empty() {
                assert_typed(routine);
                self.tree.warnings.extend(literal::warnings(routine));
            }
        }
        self.tree
    }

    fn request(&mut self, job: Job<'a>, call: Option<Span>) -> RoutineId {
        *self.routine_ids.entry(job).or_insert_with_key(|job| {
            self.tree
                .routines
                .push(routine::unchecked(self.definitions, job));
            self.progress.push(Progress {
                job: job.clone(),
                call,
                errors: None,
                is_reached: false,
            });
            RoutineId::new(self.progress.len() - 1)
        })
    }

    fn request_function(&mut self, id: FunctionId, types: Vec<Elem>) -> RoutineId {
        self.request(
            Job::Function {
                id,
                types,
                functions: Vec::new(),
            },
            None,
        )
    }

    /// An external object has no routine.
    fn request_object(&mut self, object: ObjectId, mention: Option<Span>) -> Option<RoutineId> {
        self.definitions.objects[object.index()]
            .syntax
            .initialiser
            .as_ref()?;
        let routine = self.request(Job::Object(object), mention);
        self.tree.initialisers.insert(object, routine);
        Some(routine)
    }

    fn request_constant(&mut self, constant: ConstantId, mention: Option<Span>) -> RoutineId {
        let routine = self.request(Job::Constant(constant), mention);
        self.tree.constants.insert(constant, routine);
        routine
    }

    fn main(&mut self, root: ModuleId) -> Option<RoutineId> {
        let file = &self.definitions.modules[root.index()].file;
        if file.header.is_some() {
            return None;
        }
        let functions = self.definitions.functions.iter().enumerate();
        let mut mains = functions.filter(|(_, function)| {
            function.module == root && function.name() == "main" && !function.is_parameter()
        });
        let (id, main) = mains.next()?;
        let gives_int = matches!(&main.signature.results[..],
            [result] if result.element == Element::Concrete(Elem::INT) && result.plain == Shape::SCALAR);
        if !gives_int
            || !main.signature.parameters.is_empty()
            || !main.function_parameters.is_empty()
            || main.external.is_some()
        {
            let diagnostic = error(
                "`main` has the wrong signature",
                main.syntax.signature.span,
                "expected `int main()`",
            );
            self.errors.push(diagnostic.with_note(
                "help: the arguments come from `argc()` and `argv(i)` in `CommandLine`",
            ));
        }
        if let Some((_, second)) = mains.next() {
            let first = main.syntax.signature.span.secondary("first defined here");
            self.errors.push(
                error(
                    "`main` is defined twice",
                    second.syntax.signature.span,
                    "again",
                )
                .with_label(first),
            );
        }
        Some(self.request_function(FunctionId::new(id), Vec::new()))
    }
}

/// An unknown type silences further errors, so one without an error of its own would let a wrong program through.
fn assert_typed(routine: &Routine) {
    let mut is_typed = routine
        .parameters
        .iter()
        .all(|slot| routine.variables[slot.index()].elem != Elem::Unknown);
    routine.walk(&mut |expr| {
        is_typed &= match expr.kind {
            ExprKind::Invalid => false,
            ExprKind::Variable(slot) => routine.variables[slot.index()].elem != Elem::Unknown,
            _ => true,
        };
    });
    assert!(
        is_typed,
        "a value in `{}` has no type, but no error was reported",
        routine.name
    );
}

#[cfg(test)]
mod whole_library;
