//! A partial evaluator from the typed tree to the IR.
//!
//! It runs the program on symbolic values. All that it learns about ranks, extents and small vectors is used up here,
//! and only the work that depends on run-time data is left as code.
//!
//! ```text
//! u[mod(iv + ov - 1, shp)]   ==>   sel u [(i + p - 1) mod m, (j + q - 1) mod n]
//! ```

mod assertion;
mod call;
mod callers;
mod checks;
mod constants;
mod control;
mod entry;
mod exports;
mod expression;
mod external;
mod fold;
mod form;
mod generate;
mod generator;
mod memo;
mod objects;
mod ordered;
mod pattern;
mod primitive;
mod section;
mod select;
mod shape;
mod specialise;
mod spelling;
mod statement;
mod structs;
mod value;
mod vector;
mod with_array;
mod with_loop;

use std::mem;

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_check::declare::{ConstantId, Definitions, ObjectId};
use saccade_check::tree::{Routine, RoutineId, Slot, Tree};
use saccade_ir::{self as ir, Builder, Site, Value};
use saccade_syntax::{Diagnostic, Sources, Span};

use crate::call_graph::CallGraph;
use crate::labels::Labels;
use checks::{Leniency, Reach};
pub use entry::{TEST_VARIABLE, constant, program, tests};
pub use exports::library;
use form::Form;
use specialise::Specialisations;
use value::Val;

struct Evaluator<'e> {
    definitions: &'e Definitions<'e>,
    tree: &'e Tree,
    calls: &'e CallGraph,
    sources: &'e Sources,
    labels: &'e Labels,
    /// Its functions are added last, from `specialisations`.
    program: ir::Program,
    sites: FxHashMap<(Span, Option<&'e str>, Option<Site>), Site>,
    globals: FxHashMap<(ObjectId, usize), ir::GlobalId>,
    literal_constants: FxHashMap<ConstantId, constants::Known>,
    specialisations: Specialisations,
    warnings: Vec<Diagnostic>,
    /// The user's code that is being evaluated, or that called the library.
    span: Span,
    /// How many expressions and statements are being evaluated, through all calls.
    depth: usize,
    b: Builder,
    unit: Unit,
    frame: Frame<'e>,
}

/// What belongs to the IR function that is being built.
#[derive(Default)]
struct Unit {
    reach: Reach,
    leniency: Leniency,
    /// How many checks have been left out for that reason.
    excused: usize,
    /// A with-loop is on trial for effects; those within it need no trials of their own.
    seeks_effects: bool,
    /// How many copies of the present code the unrolled with-loops around it make.
    copies: usize,
    /// A hash of the calls that are being expanded.
    path: u64,
    /// The ranks of the arguments of each call that is being expanded.
    expanding: FxHashMap<RoutineId, Vec<Vec<Option<usize>>>>,
    /// What earlier attempts at each loop have found, so that nests take polynomial time.
    widened: FxHashMap<u64, Vec<Option<Form>>>,
    sequential_folds: FxHashSet<u64>,
    /// The folds whose start values have been found to need no spreading.
    unspread_folds: FxHashSet<u64>,
    zero_arrays: FxHashSet<Value>,
    memo: memo::Memo,
    /// The constants that are computed at run time.
    constants: FxHashMap<ConstantId, Val>,
    /// In a region that is kept for its assertions, the value that depends on all of them so far.
    witness: Option<Value>,
}

/// The variables of one call. Assignments are logged, so that a branch can be undone.
struct Frame<'e> {
    id: RoutineId,
    routine: &'e Routine,
    /// The user's call that this frame expands.
    caller: Option<Site>,
    variables: Vec<Option<Val>>,
    trail: Vec<(Slot, Option<Val>)>,
    /// The user's variables by which to call extents. A function of the library borrows those of its caller.
    names: FxHashMap<Value, &'e str>,
}

impl<'e> Frame<'e> {
    fn new(tree: &'e Tree, id: RoutineId) -> Self {
        let routine = tree.routine(id);
        Frame {
            id,
            routine,
            caller: None,
            variables: vec![None; routine.variables.len()],
            trail: Vec::new(),
            names: FxHashMap::default(),
        }
    }

    fn get(&self, slots: &[Slot]) -> Vec<Option<Val>> {
        slots.iter().map(|slot| self.variables[slot.index()].clone()).collect()
    }

    fn set(&mut self, slot: Slot, value: Val) {
        self.trail.push((slot, self.variables[slot.index()].replace(value)));
    }

    fn set_all(&mut self, slots: &[Slot], values: Vec<Option<Val>>) {
        for (&slot, value) in slots.iter().zip(values) {
            self.trail.push((slot, mem::replace(&mut self.variables[slot.index()], value)));
        }
    }
}

/// What evaluation reads.
#[derive(Clone, Copy)]
pub struct Inputs<'e> {
    pub definitions: &'e Definitions<'e>,
    pub tree: &'e Tree,
    pub calls: &'e CallGraph,
    pub sources: &'e Sources,
    pub labels: &'e Labels,
}

impl Unit {
    fn new(reach: Reach) -> Self {
        Unit { reach, copies: 1, ..Unit::default() }
    }
}

impl<'e> Evaluator<'e> {
    fn new(inputs: Inputs<'e>, root: RoutineId) -> Self {
        let Inputs { definitions, tree, calls, sources, labels } = inputs;
        Evaluator {
            definitions,
            tree,
            calls,
            sources,
            labels,
            program: ir::Program::default(),
            sites: FxHashMap::default(),
            globals: FxHashMap::default(),
            literal_constants: FxHashMap::default(),
            specialisations: Specialisations::default(),
            warnings: Vec::new(),
            span: Span::default(),
            depth: 0,
            b: Builder::new(Site::CALLER),
            unit: Unit::new(Reach::Always),
            frame: Frame::new(tree, root),
        }
    }

    fn in_library(&self) -> bool {
        self.definitions.in_library(self.frame.routine.module)
    }

    /// Gives new code this place, unless it is the library's: that keeps the place of the user's call.
    fn locate(&mut self, span: Span, callee: Option<&'e str>) {
        if self.in_library() {
            return;
        }
        self.span = span;
        self.b.site = *self.sites.entry((span, callee, self.frame.caller)).or_insert_with(|| {
            let location = self.sources.locate(span);
            let (line, column) = (location.line as u32, location.column as u32);
            self.program.sites.push(ir::Place {
                file: location.file.into(),
                line,
                column,
                length: span.end - span.start,
                function: self.frame.routine.name.as_str().into(),
                callee: callee.map(Into::into),
                caller: self.frame.caller,
                label: self.labels.get(&span).cloned(),
            });
            Site(self.program.sites.len() as u32 - 1)
        });
    }

    fn at<T>(&mut self, span: Span, run: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (self.span, self.b.site);
        self.locate(span, None);
        let result = run(self);
        (self.span, self.b.site) = outer;
        result
    }

    /// Runs code whose assignments are then forgotten.
    fn scoped<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.frame.trail.len();
        let result = run(self);
        for (slot, old) in self.frame.trail.drain(mark..).rev() {
            self.frame.variables[slot.index()] = old;
        }
        result
    }

    fn in_frame<T>(&mut self, routine: RoutineId, run: impl FnOnce(&mut Self) -> T) -> T {
        let frame = Frame { caller: self.caller_of(routine), ..Frame::new(self.tree, routine) };
        let mut caller = mem::replace(&mut self.frame, frame);
        let borrows_names = self.in_library();
        if borrows_names {
            mem::swap(&mut self.frame.names, &mut caller.names);
        }
        let result = run(self);
        if borrows_names {
            mem::swap(&mut self.frame.names, &mut caller.names);
        }
        self.frame = caller;
        result
    }

    /// Fills a region of the IR, which the program may never enter.
    fn perhaps<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let (reach, mark) = (mem::replace(&mut self.unit.reach, Reach::Perhaps), self.unit.memo.mark());
        let witness = self.unit.witness.take();
        let result = run(self);
        self.unit.witness = witness;
        self.unit.memo.forget_since(mark);
        self.unit.reach = reach;
        result
    }

    /// Fills the body of a loop.
    fn in_loop<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let reach = if self.in_library() { Reach::Perhaps } else { Reach::WithItsLoop };
        self.perhaps(|this| {
            this.unit.reach = reach;
            run(this)
        })
    }

    /// Names a node of the tree within the calls that are being expanded.
    fn key<T>(&self, node: &T, variant: usize) -> u64 {
        use std::hash::BuildHasher;
        rustc_hash::FxBuildHasher.hash_one((self.unit.path, std::ptr::from_ref(node), variant))
    }
}
