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
mod constants;
mod derivatives;
mod entry;
mod exports;
mod expression;
mod external;
mod failures;
mod fold;
mod frame;
mod objects;
mod ordered;
mod parameters;
mod sites;
mod specialisations;
mod specialise;
mod statement;
mod with_array;
mod with_loop;
mod with_steps;

use std::mem;

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_check::declare::{ConstantId, Definitions};
use saccade_check::tree::{RoutineId, Slot, Tree};
use saccade_ir as ir;
use saccade_syntax::{Sources, Span};

use crate::call_graph::CallGraph;
use crate::labels::Labels;
use crate::symbolic::checks::{Leniency, Outcome, Reach};
use crate::symbolic::value::Val;
use crate::symbolic::{Builds, Code};
pub use entry::{TEST_VARIABLE, constant, program, tests};
pub use exports::library;
use frame::Frame;
use objects::Objects;
use sites::Sites;
use specialisations::Specialisations;

/// The deepest nest of expressions and statements, counted through all the calls that lead to them.
const MAX_DEPTH: usize = 30_000;

/// Walks the typed tree. The work on values is left to [`Code`].
struct Evaluator<'e> {
    definitions: &'e Definitions<'e>,
    tree: &'e Tree,
    calls: &'e CallGraph,
    sources: &'e Sources,
    /// Its functions are added last, from `specialisations`.
    program: ir::Program,
    sites: Sites<'e>,
    notes_variables: bool,
    objects: Objects,
    literal_constants: FxHashMap<ConstantId, constants::Known>,
    specialisations: Specialisations,
    /// How many derivatives may pass through the code that is being built, one within another.
    derivative_order: u8,
    /// How many expressions and statements are being evaluated, through all calls.
    depth: usize,
    code: Code<'e>,
    unit: Unit,
    frame: Frame<'e>,
}

/// What the evaluator has found out while it builds one function of the IR.
#[derive(Default)]
struct Unit {
    /// A with-loop is on trial for effects; those within it need no trials of their own.
    seeks_effects: bool,
    /// A hash of the calls that are being expanded.
    path: u64,
    /// The ranks of the arguments of each call that is being expanded.
    expanding: FxHashMap<RoutineId, Vec<Vec<Option<usize>>>>,
    sequential_folds: FxHashSet<u64>,
    /// The folds whose start values have been found to need no spreading.
    unspread_folds: FxHashSet<u64>,
    /// The constants that are computed at run time.
    constants: FxHashMap<ConstantId, Val>,
}

/// What evaluation reads.
#[derive(Clone, Copy)]
pub struct Inputs<'e> {
    pub definitions: &'e Definitions<'e>,
    pub tree: &'e Tree,
    pub calls: &'e CallGraph,
    pub sources: &'e Sources,
    pub labels: &'e Labels,
    pub notes_variables: bool,
}

impl<'e> Builds<'e> for Evaluator<'e> {
    fn code(&mut self) -> &mut Code<'e> {
        &mut self.code
    }

    fn is_in_users_code(&self) -> bool {
        !self.in_library()
    }
}

impl<'e> Evaluator<'e> {
    fn new(inputs: Inputs<'e>, root: RoutineId) -> Self {
        let Inputs {
            definitions,
            tree,
            calls,
            sources,
            labels,
            notes_variables,
        } = inputs;
        Evaluator {
            definitions,
            tree,
            calls,
            sources,
            program: ir::Program::default(),
            sites: Sites::new(sources, labels),
            notes_variables,
            objects: Objects::default(),
            literal_constants: FxHashMap::default(),
            specialisations: Specialisations::default(),
            derivative_order: 0,
            depth: 0,
            code: Code::new(
                definitions,
                Span::default(),
                Reach::Always,
                Leniency::Strict,
            ),
            unit: Unit::default(),
            frame: Frame::new(tree, root, None),
        }
    }

    /// Builds a further function of the IR. `run` gives its results, or `None` if it is given up.
    fn in_function(
        &mut self,
        routine: RoutineId,
        reach: Reach,
        leniency: Leniency,
        run: impl FnOnce(&mut Self) -> Outcome<Option<Vec<ir::Value>>>,
    ) -> Outcome<Option<ir::Function>> {
        let inner = Code::new(self.definitions, self.code.span, reach, leniency);
        let frame = Frame::new(self.tree, routine, None);
        let outer = (
            mem::replace(&mut self.code, inner),
            mem::take(&mut self.unit),
            mem::replace(&mut self.frame, frame),
        );
        let (routine, is_library) = (self.frame.routine, self.in_library());
        self.locate(routine.span, None);
        let site = self.code.b.site;
        let results = run(self);
        let inner = mem::replace(&mut self.code, outer.0);
        (self.unit, self.frame) = (outer.1, outer.2);
        self.code.warnings.extend(inner.warnings);
        Ok(results?.map(|results| {
            inner
                .b
                .finish(routine.name.clone(), site, is_library, results)
        }))
    }

    fn in_library(&self) -> bool {
        self.definitions.in_library(self.frame.routine.module)
    }

    /// Gives new code this place, unless it is the library's: that keeps the place of the user's call.
    fn locate(&mut self, span: Span, callee: Option<&'e str>) {
        if !self.in_library() {
            self.code.span = span;
            self.code.b.site = self
                .sites
                .site(&mut self.program, &self.frame, span, callee);
        }
    }

    fn at<T>(&mut self, span: Span, run: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (self.code.span, self.code.b.site);
        self.locate(span, None);
        let result = run(self);
        (self.code.span, self.code.b.site) = outer;
        result
    }

    /// Runs code whose assignments are then forgotten.
    fn scoped<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.frame.mark();
        let result = run(self);
        self.frame.undo(mark);
        result
    }

    /// A function of the library calls extents by the names of its caller.
    fn in_frame<T>(&mut self, routine: RoutineId, run: impl FnOnce(&mut Self) -> T) -> T {
        let frame = Frame::new(self.tree, routine, self.caller_of(routine));
        let caller = mem::replace(&mut self.frame, frame);
        let names = (!self.in_library()).then(|| mem::take(&mut self.code.names));
        let result = run(self);
        if let Some(names) = names {
            self.code.names = names;
        }
        self.frame = caller;
        result
    }

    fn assign(&mut self, slot: Slot, value: Val) {
        let variable = &self.frame.routine.variables[slot.index()];
        assert_eq!(
            value.elem(),
            variable.elem,
            "{} has the element type that the checker gave it",
            variable.name
        );
        if !self.in_library() {
            self.code
                .name_value(&value, variable.name.trim_matches('`'));
        }
        self.frame.set(slot, value);
    }

    /// Records the types of those of an expression's values that are arrays.
    fn record_types(&mut self, values: &[Val]) {
        if self.in_library() || self.code.leniency > Leniency::Strict {
            return;
        }
        for value in values
            .iter()
            .filter(|value| self.notes_variables || value.rank() != Some(0))
        {
            self.program
                .array_types
                .insert((self.code.b.site, self.code.spell_type(value).into()));
        }
    }

    fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth == MAX_DEPTH {
            let label = format!(
                "the limit is {MAX_DEPTH} levels of statements and expressions, through all calls"
            );
            return Err(self
                .code
                .refuse("calls are nested too deeply to be specialised", label));
        }
        self.depth += 1;
        let result = run(self);
        self.depth -= 1;
        result
    }

    /// Names a node of the tree within the calls that are being expanded.
    fn key<T>(&self, node: &T, variant: usize) -> u64 {
        use std::hash::BuildHasher;
        rustc_hash::FxBuildHasher.hash_one((self.unit.path, std::ptr::from_ref(node), variant))
    }
}
