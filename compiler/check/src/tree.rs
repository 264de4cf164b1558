//! The typed tree: a function for given element types, with its names resolved and its sugar gone.
//!
//! Element types are settled here, and shapes are not. There is no `return`, `break` or `continue`: they have become
//! assignments to flags, and tests of those.

use std::ops::Range;

use rustc_hash::FxHashMap;
use saccade_syntax::Span;
use saccade_syntax::ast::Literal;

use crate::checker::Primitive;
use crate::declare::{Elem, FunctionId, ObjectId, Shape};
use crate::load::ModuleId;

define_id!(RoutineId);
define_id!(OverloadsId);
define_id!(Slot);

/// Every routine that the users' code may reach.
#[derive(Default)]
pub struct Tree {
    pub routines: Vec<Routine>,
    pub overloads: Vec<Overloads>,
    /// For each global object that is mentioned and not external.
    pub initialisers: FxHashMap<ObjectId, RoutineId>,
    /// In a library, what hosts may call.
    pub exports: Vec<Candidate>,
}

impl Tree {
    pub fn routine(&self, id: RoutineId) -> &Routine {
        &self.routines[id.index()]
    }

    pub fn overloads(&self, id: OverloadsId) -> &Overloads {
        &self.overloads[id.index()]
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A function, with a type for each of its element-type parameters.
    Function(FunctionId, Vec<Elem>),
    /// The initialiser of a global object.
    Object(ObjectId),
}

pub struct Routine {
    pub source: Source,
    pub module: ModuleId,
    /// A name has one slot for each element type that it takes.
    pub variables: Vec<Variable>,
    pub parameters: Vec<Slot>,
    /// The slot of each name in the signature's patterns.
    pub pattern_names: Vec<Slot>,
    pub preconditions: Vec<Expr>,
    pub postconditions: Vec<Expr>,
    /// `None` for an external function.
    pub body: Option<Vec<Stmt>>,
    /// Where the body leaves its results, and then its reference parameters.
    pub results: Vec<Slot>,
    /// What the routine calls and mentions, in the order in which it was checked.
    pub uses: Vec<Use>,
    /// What each name in its text means. It is left empty in the library.
    pub mentions: Vec<Mention>,
    /// The number of calls, loops and primitives in its text.
    pub size: usize,
    pub has_loops: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Use {
    Call(OverloadsId),
    Object(ObjectId),
}

/// A name or an operator in the source, with what it was resolved to.
#[derive(Clone, Copy, Debug)]
pub struct Mention {
    pub span: Span,
    pub meaning: Meaning,
}

#[derive(Clone, Copy, Debug)]
pub enum Meaning {
    /// With the assignment or parameter that gives it its value here; one of them, if paths have met.
    Variable(Slot, Span),
    Function(OverloadsId),
    Object(ObjectId),
    /// A struct, and the position of one of its fields.
    Field(Elem, usize),
}

pub struct Variable {
    pub name: String,
    pub elem: Elem,
    /// What every assignment must fit.
    pub declared: Shape,
}

/// The instances that a call may mean, given its element types.
pub struct Overloads {
    pub name: String,
    /// The first that the arguments' shapes fit is called.
    pub candidates: Vec<Candidate>,
    pub results: Vec<Elem>,
    /// The positions of the reference parameters.
    pub references: Vec<usize>,
}

pub struct Candidate {
    pub function: FunctionId,
    pub routine: RoutineId,
    /// An instance from another module that has as good a claim.
    pub rival: Option<FunctionId>,
}

pub enum Stmt {
    Assign {
        targets: Vec<Slot>,
        value: Expr,
    },
    /// An assignment to the user's variables that nothing reads.
    Unused {
        targets: Vec<Slot>,
        value: Expr,
    },
    If {
        condition: Expr,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
        /// The variables that an arm assigns and that are needed afterwards.
        joined: Vec<Slot>,
    },
    Loop(Loop),
}

pub struct Loop {
    pub condition: Expr,
    /// False for `do`.
    pub tests_first: bool,
    pub body: Vec<Stmt>,
    /// The variables that the loop assigns and that are needed in a later round or afterwards.
    pub carried: Vec<Slot>,
}

pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

pub enum ExprKind {
    Literal(Literal),
    Variable(Slot),
    Object(ObjectId),
    Call(Call),
    Primitive(Primitive, Vec<Expr>),
    Check {
        condition: Box<Expr>,
        message: String,
        values: Vec<Expr>,
    },
    Conditional {
        /// The condition and the two arms.
        operands: Box<[Expr; 3]>,
        /// The variables that an arm passes by reference.
        rebound: Vec<Slot>,
    },
    /// Runs assignments to temporaries first.
    Let(Vec<Stmt>, Box<Expr>),
    Cast(Box<Expr>, Elem, Shape),
    /// From a class's representation to the class. The way back is field 0.
    Wrap(Box<Expr>, Elem),
    Field(Box<Expr>, usize),
    SetField {
        record: Box<Expr>,
        field: usize,
        value: Box<Expr>,
    },
    /// A missing field is zero.
    Construct(Elem, Vec<Option<Expr>>),
    Array(Vec<Expr>),
    EmptyArray(Elem, Vec<i32>),
    /// `a[i, ., j]`, with one index for each [`Axis::Indexed`].
    DotSelect {
        array: Box<Expr>,
        axes: Vec<Axis>,
        indices: Vec<Expr>,
    },
    /// Moves the leading axes of each value to the places of [`Axis::Indexed`], as `{ [., i] -> .. }` does.
    Arrange(Box<Expr>, Vec<Axis>),
    /// The extent of one axis; a negative one counts from the end.
    Extent(Box<Expr>, isize),
    /// The element-wise minimum of vectors, as long as the shortest.
    Least(Vec<Expr>),
    With(Box<WithLoop>),
}

/// An entry of an index list that has dots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Indexed,
    Kept,
    /// `...`
    Rest,
}

pub struct Call {
    pub overloads: OverloadsId,
    pub arguments: Vec<Expr>,
    /// The types of the results that stand for an external's `...`.
    pub further_results: Vec<Elem>,
}

pub struct WithLoop {
    pub partitions: Vec<Partition>,
    pub operations: Vec<Operation>,
    /// What the partitions and the folds' functions call and mention, within [`Routine::uses`].
    pub uses: Range<usize>,
    /// The same measure as [`Routine::size`].
    pub size: usize,
    pub is_comprehension: bool,
}

pub struct Partition {
    /// `None` for a dot.
    pub lower: Option<Expr>,
    pub lower_included: bool,
    pub upper: Option<Expr>,
    pub upper_included: bool,
    pub step: Option<Expr>,
    pub width: Option<Expr>,
    pub vector: Option<Slot>,
    pub scalars: Option<Vec<Slot>>,
    pub statements: Vec<Stmt>,
    /// Together they give one value for each operation.
    pub values: Vec<Expr>,
    /// The outer variables that the statements and values read.
    pub reads: Vec<Slot>,
    pub span: Span,
}

pub enum Operation {
    Genarray {
        elem: Elem,
        shape: Expr,
        default: Option<Expr>,
    },
    Modarray(Expr),
    Fold(Box<Fold>),
    /// The object's first value, and the variable that holds it in the partitions.
    Propagate(Expr, Option<Slot>),
}

pub struct Fold {
    pub start: Expr,
    pub stop: Option<Expr>,
    /// Takes the accumulator and an element.
    pub combine: Combiner,
    /// Takes two accumulators; `None` if there is one partition or no such function.
    pub merge: Option<Combiner>,
}

pub struct Combiner {
    pub left: Slot,
    pub right: Slot,
    pub call: Expr,
}
