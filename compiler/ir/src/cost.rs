//! The cost model: what operations take, which loops count as short, and how much code a pass may copy.
//!
//! Times are rough cycles of one core on scalars. [`Machine`] has the sizes of vectors and caches. A limit that
//! belongs to one mechanism alone stands in that mechanism's file.

use crate::*;

/// Gathering or scattering an element costs as much as lanes save on this many cycles of arithmetic.
pub const SCATTERED_CYCLES: u64 = 3;
/// What loading and storing an element add to its arithmetic.
pub const MEMORY_CYCLES: u64 = 4;
/// Storing an element and loading it again costs about as much as computing it again for this long.
pub const RECOMPUTED_CYCLES: u64 = 14;
/// Work of this much for each element, as of one elementary function, is worth a table or a loop of its own.
pub const DEAR_CYCLES: u64 = 20;
pub const CALL_CYCLES: u64 = 200;
/// What a thread takes at a time: little enough to balance, and enough to hide its set-up. Less gets no threads.
pub const BLOCK_CYCLES: u64 = 16_000;
/// The operations that a core starts in a cycle, if none waits for another.
pub const OPERATIONS_PER_CYCLE: u64 = 3;

/// So few indices, as of the components of a point, are too few for lanes and are written out.
pub const FEW: i64 = 4;
/// A shorter row leaves the lanes idle, and is not worth arranging loops or tiles for.
pub const SHORTEST_ROW: i64 = 8;
/// A fold of at most this constant length is unrolled, and the loop around it takes the lanes.
pub const LONGEST_UNROLLED: i64 = 9;
/// A longer loop pays for lanes of its own. The processor overlaps shorter recurrences by itself.
pub const SHORT_LOOP: i64 = 12;
/// With fewer iterations, a loop repays neither threads nor a copy that is made for it.
pub const FEWEST_ITERATIONS: i64 = 16;
/// An array of at most so many elements may be kept in scalars.
pub const LONGEST_LIST: i64 = 27;
/// A constant box of at most so many indices, such as a stencil's, is unrolled within the lanes.
pub const LARGEST_WINDOW: i64 = 32;

/// In statements, as are the next three. The C compiler hardly notices one more copy of a body this small.
pub const SMALL_BODY: usize = 100;
/// A pass may copy a body of this size, where that gives it lanes or saves a pass over memory.
pub const MEDIUM_BODY: usize = 400;
/// A pass may rebuild a body of this size around other arrays.
pub const LARGE_BODY: usize = 1000;
/// The analysis of a loop takes time in proportion to its body, at each level of nesting, and stops here.
pub const LARGEST_NEST: usize = 4000;

impl Expr {
    /// How long an operation that needs its result waits for it.
    pub fn latency(&self, result: Value, values: &Values) -> u64 {
        match self {
            Self::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::Mod, ..) | Self::Math(..) => 16,
            // Most elements that the next iteration needs are handed to it in a register.
            Self::Update(..) => 2,
            _ if values.ty(result).element().is_some_and(Scalar::is_real) => 4,
            _ => 1,
        }
    }

    /// How long it keeps the core busy.
    pub fn cycles(&self, values: &Values) -> u64 {
        match self {
            Self::Math(Math::Sqrt, _) => 8,
            Self::Math(
                Math::Floor
                | Math::Ceil
                | Math::Copysign
                | Math::Rint
                | Math::Round
                | Math::Trunc
                | Math::Fma,
                _,
            ) => 1,
            Self::Math(Math::Logb | Math::Scalb, _) => 4,
            Self::Math(Math::Hypot | Math::Fmod | Math::Remainder, _) => 12,
            Self::Math(
                Math::Pow | Math::Erf | Math::Erfc | Math::Asinh | Math::Acosh | Math::Atanh,
                _,
            ) => 48,
            Self::Math(Math::Tgamma, _) => 80,
            Self::Math(Math::Lgamma, _) => 200,
            Self::Math(..) => 24,
            Self::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::Mod, _, divisor) => {
                if values.as_integer(*divisor).is_some() {
                    3
                } else {
                    6
                }
            }
            Self::Pack(elements) => elements.len() as u64,
            Self::Unary(..)
            | Self::Binary(..)
            | Self::MulAdd(..)
            | Self::Select(..)
            | Self::Sel(..)
            | Self::Resize(..)
            | Self::Update(..) => 1,
            Self::Convert(to, from) => u64::from(to.is_real() || values.element(*from).is_real()),
            Self::Literal(_)
            | Self::Affine(_)
            | Self::Text(_)
            | Self::Constant(_)
            | Self::Undefined => 0,
            Self::Slice(..) | Self::Reshape(_) | Self::Unset => 0,
        }
    }
}

impl Region {
    /// The cost of running each expression once.
    pub fn cycles(&self, values: &Values) -> u64 {
        let mut cycles = 0;
        self.walk(&mut |statement| {
            if let Op::Pure(expr) = &statement.op {
                cycles += expr.cycles(values);
            }
        });
        cycles
    }

    pub fn has_loop(&self) -> bool {
        self.any(&|statement| statement.op.is_loop())
    }

    pub fn has_call(&self) -> bool {
        self.any(&|statement| matches!(statement.op, Op::Call { .. } | Op::External(_)))
    }
}

/// With so many rows, a product repays the packing of the operand that they share.
pub const ENOUGH_ROWS: i64 = 96;

/// How many rows of an array in between to make at a time. A tile aims at half of the second cache, has `enough` rows, and takes
/// at most a fifth of the last cache.
pub fn tile_height(
    builder: &mut Builder,
    settings: &Settings,
    row_bytes: Value,
    enough: Value,
) -> Value {
    if settings.tiny_blocks {
        return builder.index(5);
    }
    let machine = settings.machine;
    let [wanted, most] = [machine.second_cache / 2, machine.last_cache / 5].map(|bytes| {
        let bytes = builder.index(bytes);
        builder.divide_up(bytes, row_bytes)
    });
    let height = builder.max(wanted, enough);
    builder.min(height, most)
}
