//! Finds the buffer that each array is built in: a new one, its parent's, or that of an operand.

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_analysis::dying_arrays;
use saccade_ir::*;

use crate::lowering::Lowering;
use crate::nest::{Job, Sink};
use crate::reuse::{self, Reads};

/// Where an array is written: the part of `buffer` at `prefix`.
#[derive(Clone)]
pub struct Destination {
    pub buffer: Value,
    pub prefix: Vec<Value>,
    /// The buffer holds only some rows, from this one on.
    pub first_row: Option<Value>,
}

impl Destination {
    pub fn whole(buffer: Value) -> Self {
        Self {
            buffer,
            prefix: Vec::new(),
            first_row: None,
        }
    }

    /// Where the part at `index` goes.
    pub fn at(&self, builder: &mut Builder, index: &[Value]) -> Self {
        let mut prefix = [&self.prefix, index].concat();
        if let Some(first_row) = self.first_row {
            prefix[0] = builder.sub(prefix[0], first_row);
        }
        Self {
            buffer: self.buffer,
            prefix,
            first_row: None,
        }
    }
}

/// Where a selection reads instead: in an array that holds the rows from `first_row` on, or only the one it wants.
#[derive(Clone, Copy)]
pub struct Redirect {
    pub array: Value,
    pub first_row: Option<Value>,
}

/// Where the old function's arrays are, or may be put.
#[derive(Default)]
pub struct Placement {
    /// Places in their parents that cells are offered; a with-loop that takes one removes it.
    pub offers: FxHashMap<Value, Destination>,
    /// By the selection's result.
    pub redirects: FxHashMap<Value, Redirect>,
    /// The versions of the arrays that a loop around has made unique for all its iterations.
    pub in_place: FxHashSet<Value>,
    /// The arrays that a loop goes on to write most of.
    pub swept: FxHashSet<Value>,
    /// For each with-loop's first result, the arrays that are not used after it.
    dying: FxHashMap<Value, Vec<Value>>,
}

impl Placement {
    pub fn new(function: &Function, settings: &Settings) -> Self {
        if !settings.optimise {
            return Self::default();
        }
        Self {
            swept: reuse::swept_arrays(function),
            dying: dying_arrays(function),
            ..Self::default()
        }
    }
}

impl<'a> Lowering<'a> {
    /// A buffer for an array of this type, with the storage of `reuse` if nothing else holds that.
    pub fn allocate(&mut self, ty: &Type, reuse: Option<Value>) -> Value {
        self.memory(
            Memory::Allocate {
                reuse,
                scratch: false,
                spares: Vec::new(),
            },
            ty.buffer(),
        )
    }

    pub fn scratch(&mut self, element: Scalar, extents: Vec<Value>) -> Value {
        self.memory(
            Memory::Allocate {
                reuse: None,
                scratch: true,
                spares: Vec::new(),
            },
            Type::Buffer(element, extents),
        )
    }

    /// A buffer with the elements of `array`, which stands for `old`.
    pub fn writable(&mut self, old: Value, array: Value) -> Value {
        if self.placement.in_place.contains(&old) {
            return self.opened(array);
        }
        let ty = self.builder().ty(array).buffer();
        self.memory(Memory::Unique(array), ty)
    }

    /// An array that a loop around writes in place, as a buffer. Any other value stays as it is.
    pub fn opened(&mut self, value: Value) -> Value {
        match self.builder().ty(value).clone() {
            ty @ Type::Array(..) => self.memory(Memory::Open(value), ty.buffer()),
            _ => value,
        }
    }

    /// A buffer as an array, after a write. Any other value stays as it is.
    pub fn sealed(&mut self, value: Value) -> Value {
        match self.builder().ty(value).clone() {
            ty @ Type::Buffer(..) => self.memory(Memory::Seal(value), ty.sealed()),
            _ => value,
        }
    }

    fn reads(&self, job: &Job<'_, 'a>, array: Value) -> Reads {
        reuse::reads(
            job.nest.statement,
            job.nest.with,
            array,
            self.contexts.around(&job.nest.with.body),
            self.source(),
        )
    }

    pub fn fresh_sink(
        &mut self,
        job: &mut Job<'_, 'a>,
        result: Value,
        rebound: &mut Vec<(Value, Value)>,
    ) -> Sink {
        let (ty, site) = (self.copier.ty(result), job.nest.statement.site);
        let builder = &self.copier.builder;
        let has_shape = |extents: &[Value]| {
            extents.len() == ty.extents().len()
                && extents
                    .iter()
                    .zip(ty.extents())
                    .all(|(&a, &b)| builder.proves_equal(a, b))
        };
        // The check of a cell's shape may come after it, so the offer is taken only where the shape is certain.
        if self
            .placement
            .offers
            .get(&result)
            .is_some_and(|to| has_shape(&builder.extents(to.buffer)[to.prefix.len()..]))
        {
            self.remarks.add_about(
                Topic::InPlace,
                site,
                "built straight in the array that it is a cell of",
            );
            return Sink::Array(self.placement.offers.remove(&result).expect("found above"));
        }
        let with = job.nest.with;
        let dying = self
            .placement
            .dying
            .get(&job.nest.statement.results[0])
            .cloned()
            .unwrap_or_default();
        let may_reuse = job.plan.contraction.is_none() && ty.extents().len() == with.axes.len();
        let reused = dying.into_iter().filter(|_| may_reuse).find(|&old| {
            let new = self.copier.value(old);
            let builder = &self.copier.builder;
            let (own, extents) = (builder.extents(new), ty.extents());
            builder.ty(new).matches(&ty)
                && own
                    .iter()
                    .zip(extents)
                    .all(|(&a, &b)| builder.proves_equal(a, b))
                && !rebound.iter().any(|pair| pair.0 == old)
                && !with.outputs.contains(&Output::Into(old))
                && self.reads(job, old) == Reads::OwnPart
        });
        // The body reads through a reference of its own: any other use then shows in the count.
        let reuse = reused.map(|old| {
            let new = self.copier.value(old);
            let own = self.builder().push_one(Op::Hide(new), ty.clone());
            rebound.push((old, new));
            self.copier.bind(old, own);
            job.reads_own_output = true;
            self.remarks.add_about(
                Topic::InPlace,
                site,
                "reuses the storage of an operand, if nothing else holds that",
            );
            own
        });
        Sink::Array(Destination::whole(self.allocate(&ty, reuse)))
    }

    /// If the body goes on reading the old array, that stays alive and `Unique` copies it.
    pub fn in_place_sink(
        &mut self,
        job: &mut Job<'_, 'a>,
        output: Output,
        rebound: &mut Vec<(Value, Value)>,
    ) -> Sink {
        let old = output.operand().expect("an update has a base");
        let earlier = rebound.iter().find(|pair| pair.0 == old).map(|pair| pair.1);
        let base = earlier.unwrap_or_else(|| self.copier.value(old));
        let reads = self.reads(job, old);
        let buffer = self.writable(old, base);
        let site = job.nest.statement.site;
        if reads == Reads::Anywhere {
            self.remarks.add_about(
                Topic::InPlace,
                site,
                "updates a copy: it reads elements that it also writes",
            );
        } else if earlier.is_none() {
            rebound.push((old, base));
            self.copier.bind(old, buffer);
            job.reads_own_output |= reads == Reads::OwnPart;
        }
        Sink::Array(Destination::whole(buffer))
    }
}
