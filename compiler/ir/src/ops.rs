//! Statements and their operations.
//!
//! Nothing here checks its operands: a selection must be in range and an integer divisor not zero. Whoever builds
//! one puts a [`Check`] before it, and passes may rely on both.

use std::sync::Arc;

use crate::{
    Affine, Effect, FunctionId, GlobalId, Literal, Math, Memory, Parallel, Scalar, Site, Sweep,
    Value,
};

/// Straight-line code that binds `params`, sees every value of the regions around it, and gives `results`.
#[derive(Clone, Debug, Default)]
pub struct Region {
    pub params: Vec<Value>,
    pub statements: Vec<Statement>,
    pub results: Vec<Value>,
}

#[derive(Clone, Debug)]
pub struct Statement {
    /// The type of a result may name earlier results as extents.
    pub results: Vec<Value>,
    pub op: Op,
    pub site: Site,
}

#[derive(Clone, Debug)]
pub enum Op {
    Pure(Expr),
    With(Box<With>),
    If {
        condition: Value,
        then: Region,
        otherwise: Region,
    },
    /// Runs `body` on the carried values while the first of them, a `bool`, is true. They are also the results.
    While {
        inits: Vec<Value>,
        body: Region,
    },
    /// Runs `body` on each index in rising order, followed by the carried values, which are also the results.
    For {
        axis: Axis,
        inits: Vec<Value>,
        body: Region,
    },
    /// `effect` is a guess until [`crate::infer_effects`] has run.
    Call {
        function: FunctionId,
        arguments: Vec<Value>,
        effect: Effect,
    },
    External(Box<External>),
    GlobalGet(GlobalId),
    GlobalSet(GlobalId, Value),
    Check(Check),
    /// Its operand, about which the optimiser then knows only the type.
    Hide(Value),
    /// Loop IR only.
    Memory(Memory),
    /// Loop IR only.
    Sweep(Box<Sweep>),
    /// Loop IR only.
    Parallel(Box<Parallel>),
}

/// An operation with one result that depends on its operands alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// Never a statement: literals are visible everywhere.
    Literal(Literal),
    Affine(Affine),
    Unary(UnaryOp, Value),
    Binary(BinaryOp, Value, Value),
    /// C's function for `double`, or its counterpart for `float`.
    Math(Math, Vec<Value>),
    /// `a * b + c` on reals, rounded once.
    MulAdd(Value, Value, Value),
    /// Integers wrap and reals saturate.
    Convert(Scalar, Value),
    /// On scalars; all three operands are computed.
    Select(Value, Value, Value),
    /// A string, without its closing NUL.
    Text(Arc<[u8]>),
    /// An array's elements, in row-major order.
    Constant(Arc<[Literal]>),
    /// An array of these scalars, in row-major order.
    Pack(Vec<Value>),
    /// One element: there is an index for each axis.
    Sel(Value, Vec<Value>),
    /// A sub-array: there are fewer indices than axes.
    Slice(Value, Vec<Value>),
    /// The same elements in the result's shape.
    Reshape(Value),
    /// The array with one element or sub-array replaced.
    Update(Value, Vec<Value>, Value),
    /// `Resize(array, first, kept)` starts with `kept` rows of the array, from `first` on. Its other rows are unset.
    /// If `kept` is the result's first extent, the result may share the array's storage.
    Resize(Value, Value, Value),
    /// An array or handle that is passed along but never read. Its extents mean nothing.
    Undefined,
    /// A new array, each element of which is written before it is read.
    Unset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Neg,
    Abs,
    /// On `bool`.
    Not,
    /// An `Index` wrapped into the range of `int`.
    Wrap,
    /// The builder turns every comparison of `Index` values into one of these two.
    NonNegative,
    IsZero,
}

/// Both operands have one type. For `>` and `>=`, exchange them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// Truncates integers.
    Div,
    /// Has the sign of the dividend.
    Rem,
    /// Has the sign of the divisor; `x` modulo 0 is `x`.
    Mod,
    /// `a < b ? a : b`, but NaN if either is NaN.
    Min,
    /// `a > b ? a : b`, but NaN if either is NaN.
    Max,
    /// On `bool` or integers, as are the next two.
    And,
    Or,
    Xor,
    /// The count is taken modulo the width.
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
}

impl BinaryOp {
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le)
    }

    /// Whether using an operand twice changes nothing.
    pub fn is_idempotent(self) -> bool {
        matches!(self, Self::Min | Self::Max | Self::And | Self::Or)
    }

    /// Whether a fold may regroup and reorder this operator's operands.
    pub fn is_reducer(self) -> bool {
        matches!(
            self,
            Self::Add | Self::Mul | Self::Min | Self::Max | Self::And | Self::Or | Self::Xor
        )
    }
}

/// The `Index` values `lower..upper`; there are none if `lower >= upper`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub lower: Value,
    pub upper: Value,
}

/// Runs `body` once for each index of a box: in row-major order if it has effects, else in any.
#[derive(Clone, Debug)]
pub struct With {
    /// At least one.
    pub axes: Vec<Axis>,
    /// Takes an index for each axis, and gives an element or sub-array for each output.
    pub body: Region,
    /// One for each result of the statement.
    pub outputs: Vec<Output>,
    /// Takes the accumulators of all [`Output::Combine`], then their elements, and gives the new accumulators.
    /// Blocks of the box may be folded apart, but operands keep their order.
    pub combine: Option<Region>,
}

impl With {
    pub fn has_folds(&self) -> bool {
        !self.outputs.iter().all(|output| output.is_array())
    }

    /// The arrays that it updates, if it gives nothing else.
    pub fn bases(&self) -> Option<Vec<Value>> {
        let base = |output: &Output| output.operand().filter(|_| output.is_array());
        self.outputs.iter().map(base).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// A new array. The lower bounds are zero, and its leading extents are the upper bounds.
    Fresh,
    /// This array with the box replaced. The body sees the old array, and fails a check at any index outside it.
    Into(Value),
    /// A fold of scalars by an operator that [`BinaryOp::is_reducer`], from a start value.
    Fold(BinaryOp, Value),
    /// A fold of scalars by [`With::combine`], from a start value.
    Combine(Value),
}

impl Output {
    pub fn operand(self) -> Option<Value> {
        match self {
            Self::Fresh => None,
            Self::Into(value) | Self::Fold(_, value) | Self::Combine(value) => Some(value),
        }
    }

    pub fn is_array(self) -> bool {
        matches!(self, Self::Fresh | Self::Into(_))
    }
}

/// Stops the program unless `condition` holds. It is dropped only when proved, or with the region that holds it.
#[derive(Clone, Debug)]
pub struct Check {
    pub condition: Value,
    /// Each `{}` shows one of `values`.
    pub message: Arc<str>,
    /// Scalars, strings or `I32` vectors.
    pub values: Vec<Value>,
}

impl Check {
    /// Ends a message whose last values are a `printf` format and its arguments.
    pub const FORMATTED: &str = "{%}";
}

/// A call of a C function.
#[derive(Clone, Debug)]
pub struct External {
    pub symbol: Arc<str>,
    /// Declares the symbol, as `<math.h>` or `x.h`; without one the emitter does.
    pub header: Option<Arc<str>>,
    pub form: ExternalForm,
    pub effect: Effect,
    /// In C's order.
    pub arguments: Vec<Argument>,
    /// Which result of the statement is C's result.
    pub returned: Option<usize>,
    /// For each result, the C function that destroys it, if it is a handle that has one. Arrays come from `malloc`.
    pub destructors: Vec<Option<Arc<str>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExternalForm {
    Function,
    /// The first argument is a pointer to a result, unless the header declares that result as the function's own.
    AsDeclared,
    /// The arguments after this many are C's variadic ones.
    Variadic(usize),
    /// Not a call: the symbol is a variable, which is read.
    Variable,
    /// A function of `runtime/cluster`. It takes and gives arrays with their owners, and its scalar results may differ
    /// between processes.
    Cluster,
}

/// Numbers name results of the statement.
#[derive(Clone, Debug)]
pub enum Argument {
    /// A scalar by value, a handle's pointer, or a pointer to an array's elements.
    In(Value),
    /// A pointer to where C writes the result.
    Out(usize),
    /// A pointer to a copy of a scalar, of a handle's pointer or of an array's elements, which becomes the result.
    InOut(Value, usize),
    /// `const sac_value *, int64_t`. Handles count as strings.
    Tagged(Vec<Value>),
    /// `sac_value *, int64_t`, for scalar results.
    TaggedOut(Vec<usize>),
    /// Not passed, but alive until the call returns.
    Keep(Value),
}
