//! The operations that only the loop IR has.

use crate::{Axis, BinaryOp, Lanes, Op, Region, Statement, Value};

/// The operations on buffers and reference counts.
#[derive(Clone, Debug)]
pub enum Memory {
    /// A buffer of the result's type. It takes over the storage of `reuse` if nothing else holds that, or else that of
    /// the first of `spares` that has any.
    Allocate {
        reuse: Option<Value>,
        scratch: bool,
        spares: Vec<Value>,
    },
    /// A buffer of the result's type whose bits are all zero.
    Zeroed,
    /// A buffer with the array's elements: the array itself if nothing else holds it, else a copy.
    Unique(Value),
    /// The array itself as a buffer. Nothing else reads the elements that are then written.
    Open(Value),
    Load(Value, Vec<Value>),
    /// Announces a read of an array's element, or a write to a buffer's.
    Prefetch(Value, Vec<Value>),
    /// Writes an element or a sub-array.
    Store(Value, Vec<Value>, Value),
    /// In a sweep: `Running(fold, element)` is that fold's total before this iteration, which adds `element` to it.
    Running(usize, Value),
    Append(Append),
    /// The buffer as an array, after its last write.
    Seal(Value),
    Retain(Value),
    Release(Value),
    /// A place for storage of the result's type, empty at first. It is released like a buffer.
    Spare,
    /// Moves an array's storage to the first empty one of these spares if nothing else holds it, or else releases it.
    Park(Value, Vec<Value>),
}

/// In a sweep: a store that only some iterations make, at the total of a fold that counts them.
#[derive(Clone, Copy, Debug)]
pub struct Append {
    pub buffer: Value,
    pub fold: usize,
    /// What is added to that total.
    pub offset: Value,
    pub element: Value,
    pub condition: Value,
    /// Anything may be stored from the position up to this one, since nothing reads that before it is written again.
    pub room: Value,
}

/// A loop of independent iterations that runs several at a time in vector lanes.
#[derive(Clone, Debug)]
pub struct Sweep {
    pub axis: Axis,
    /// The indices of `axis` for which `fast` does the same as `general`.
    pub interior: Axis,
    /// Takes the index; gives an element for each fold. Its stores come after all else.
    pub general: Region,
    pub fast: Region,
    /// The operator and start value of each result.
    pub folds: Vec<(BinaryOp, Value)>,
    pub stepping: Stepping,
    /// The pass `vectorise` fills this in.
    pub lanes: Option<Lanes>,
    /// The pass `stream` fills this in.
    pub streams: Vec<Stream>,
}

impl Sweep {
    /// The expressions at the start of the fast body that do not need the index, and the other statements.
    pub fn split_invariants(&self) -> (&[Statement], &[Statement]) {
        let is_invariant = |statement: &&Statement| {
            let mut is_invariant = matches!(statement.op, Op::Pure(_));
            statement
                .op
                .for_each_operand(|operand| is_invariant &= operand != self.fast.params[0]);
            is_invariant
        };
        let statements = &self.fast.statements;
        statements.split_at(statements.iter().take_while(is_invariant).count())
    }

    pub fn lanes(&self) -> &Lanes {
        self.lanes.as_ref().expect("the sweep has been vectorised")
    }
}

/// How a sweep helps the caches. None of these changes a result.
#[derive(Clone, Copy, Debug)]
pub enum Stream {
    /// The selection with this result prefetches so many bytes ahead.
    Ahead { load: Value, bytes: i64 },
    /// It prefetches the next row, or so many bytes ahead if that is nearer.
    NextRow { load: Value, bytes: i64 },
    /// The buffer is written past the caches if it has so many elements, and so many in a row.
    Bypass {
        buffer: Value,
        least: i64,
        least_in_row: i64,
    },
}

/// How a sweep steps through its axis.
#[derive(Clone, Copy, Debug)]
pub struct Stepping {
    /// How many vectors one step of the loop handles.
    pub unroll: usize,
    /// The length of the axis is a multiple of one step, and all of it is interior.
    pub whole_steps: bool,
    /// Running an index twice does no harm, so the last vector may overlap the one before.
    pub repeatable: bool,
    /// It is one of many rows, so the time spent at its ends matters.
    pub recurs: bool,
    /// It writes a part of a new array, none of which is read until all of it is written.
    pub fills: bool,
    /// The elements just past the interior have just been stored. Even a lane that is masked off would wait for them.
    pub trails: bool,
}

impl Stepping {
    pub const PLAIN: Self = Self {
        unroll: 1,
        whole_steps: false,
        repeatable: false,
        recurs: false,
        fills: false,
        trails: false,
    };
    pub const REPEATABLE: Self = Self {
        repeatable: true,
        ..Self::PLAIN
    };
}

/// Runs `body` on each block number in `0..blocks`, on any threads.
#[derive(Clone, Debug)]
pub struct Parallel {
    pub blocks: Value,
    /// An estimate, in cycles, for all blocks together.
    pub work: Value,
    /// Blocks differ in cost, so threads take them as they become free.
    pub uneven: bool,
    /// Takes the number of a block, and then the spares that its thread keeps from one block to the next.
    pub body: Region,
}
