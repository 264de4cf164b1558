//! The typed tree: a function for given element types, with its names resolved and its sugar gone.
//!
//! Element types are settled here, and shapes are not. There is no `return`, `break` or `continue`: they have become
//! assignments to flags, and tests of those.

mod walk;

use std::ops::Range;

use rustc_hash::FxHashMap;
use saccade_syntax::ast::{BaseType, Literal, Number};
use saccade_syntax::{Diagnostic, Span};

use crate::checker::Primitive;
use crate::declare::{ConstantId, Elem, FunctionId, ObjectId, Shape};
use crate::load::ModuleId;

define_id!(RoutineId);
define_id!(OverloadsId);
define_id!(Slot);

#[derive(Default)]
pub struct Tree {
    /// Every routine that the users' code may reach. Those that were only tried have no body and no uses.
    pub routines: Vec<Routine>,
    pub overloads: Vec<Overloads>,
    /// For each global object that is mentioned and not external.
    pub initialisers: FxHashMap<ObjectId, RoutineId>,
    pub constants: FxHashMap<ConstantId, RoutineId>,
    pub warnings: Vec<Diagnostic>,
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

    /// The routines that may run for one use.
    pub fn callees(&self, used: Use) -> Vec<RoutineId> {
        match used {
            Use::Call(id) => self
                .overloads(id)
                .candidates
                .iter()
                .map(|candidate| candidate.routine)
                .collect(),
            Use::Object(object) => self
                .initialisers
                .get(&object)
                .copied()
                .into_iter()
                .collect(),
            Use::Constant(constant) => vec![self.constants[&constant]],
            Use::Assertion => Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A function, with a type for each of its element-type parameters.
    Function(FunctionId, Vec<Elem>),
    /// The initialiser of a global object.
    Object(ObjectId),
    Constant(ConstantId),
    /// A function that is passed as an argument, for the element types that the callee gives it.
    Argument,
}

/// A function with function parameters has a routine for each choice of those. It takes the variables that they
/// capture as further parameters, after its own, and so does the routine of each such argument.
pub struct Routine {
    pub source: Source,
    /// The name of the function or constant in whose text it stands, and the place of its own head.
    pub name: String,
    pub span: Span,
    pub module: ModuleId,
    /// A name has one slot for each element type that it takes.
    pub variables: Vec<Variable>,
    pub parameters: Vec<Slot>,
    /// The slot of each name in the signature's patterns.
    pub pattern_names: Vec<Slot>,
    /// Copies that are made on entry, to and from: the names that function parameters' patterns use.
    pub saved_names: Vec<(Slot, Slot)>,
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
    pub rules: Option<Rules>,
}

/// The functions that give a routine's derivatives. With neither, its slope is 0.
#[derive(Clone, Copy)]
pub struct Rules {
    pub tangent: Option<OverloadsId>,
    pub adjoint: Option<OverloadsId>,
}

#[derive(Clone, Copy, Debug)]
pub enum Use {
    Call(OverloadsId),
    Object(ObjectId),
    Constant(ConstantId),
    Assertion,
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
    Constant(ConstantId),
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
    /// In a call of a function parameter, this is its declaration, and the routine is that of the argument.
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
    /// Whether any of the user's variables among them is needed afterwards.
    pub has_results: bool,
    /// What it calls and mentions, within [`Routine::uses`].
    pub uses: Range<usize>,
}

pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

pub enum ExprKind {
    /// Stands for an expression about which an error has been reported.
    Invalid,
    /// Any literal but a number without a suffix.
    Literal(Literal),
    Number(Adaptable),
    Variable(Slot),
    Object(ObjectId),
    Constant(ConstantId),
    /// Several values at once.
    Tuple(Vec<Expr>),
    /// `assert`. The message is empty, or a format and its values.
    Assert {
        condition: Box<Expr>,
        message: Vec<Expr>,
    },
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
    /// `a[i, ., 1:n]`. The operands are the indices, bounds and steps that the axes call for, in order.
    Section {
        array: Box<Expr>,
        axes: Vec<Axis>,
        operands: Vec<Expr>,
    },
    /// The array with such a section replaced.
    SetSection {
        array: Box<Expr>,
        axes: Vec<Axis>,
        operands: Vec<Expr>,
        value: Box<Expr>,
    },
    /// Moves the leading axes of each value to the places of [`Axis::Indexed`], as `{ [., i] -> .. }` does.
    Arrange(Box<Expr>, Vec<Axis>),
    /// The extent of one axis; a negative one counts from the end.
    Extent(Box<Expr>, isize),
    /// The element-wise minimum of vectors, as long as the shortest.
    Least(Vec<Expr>),
    With(Box<WithLoop>),
}

/// A number without a suffix, and the type that it has been given.
#[derive(Clone, Copy, Debug)]
pub struct Adaptable {
    pub number: Number,
    pub is_negated: bool,
    pub base: BaseType,
}

/// An entry of an index list that has dots or slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Indexed,
    Kept,
    /// `...`
    Rest,
    Sliced {
        start: Bound,
        stop: Bound,
        has_step: bool,
    },
}

/// How a bound of a slice is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    Omitted,
    FromStart,
    FromEnd,
}

/// The axes with their `...`, which stands last if it is not written.
pub fn with_rest(axes: &[Axis]) -> Vec<Axis> {
    let mut axes = axes.to_vec();
    if !axes.contains(&Axis::Rest) {
        axes.push(Axis::Rest);
    }
    axes
}

pub struct Call {
    pub overloads: OverloadsId,
    /// The values; for a function parameter, then the names that its patterns share with the caller's; then the
    /// variables that function arguments capture.
    pub arguments: Vec<Expr>,
    /// The types of the results that stand for an external's `...`.
    pub further_results: Vec<Elem>,
    /// The call also gives a derivative with respect to its first argument.
    pub differentiation: Option<Differentiation>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Differentiation {
    Gradient,
    /// The direction is a further argument, after all others.
    Along(saccade_ir::Mode),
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
