//! Shares the loops that work on shapes of run-time length, as the builder shares expressions.

use rustc_hash::FxHashMap;
use saccade_ir::Value;

use super::Code;
use super::vector::Vector;

/// An operation on vectors, each of which is named by its array.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Operation {
    Slice {
        vector: Value,
        start: Value,
        length: Value,
    },
    Concat(Value, Value),
    Product(Value),
}

/// The results in the regions that are still open.
#[derive(Default)]
pub struct Memo {
    results: FxHashMap<Operation, Vector>,
    order: Vec<Operation>,
    /// The two vectors that each concatenation was made from.
    pub pieces: FxHashMap<Value, [Vector; 2]>,
}

impl Memo {
    pub fn mark(&self) -> usize {
        self.order.len()
    }

    pub fn forget_since(&mut self, mark: usize) {
        for operation in self.order.drain(mark..) {
            self.results.remove(&operation);
        }
    }
}

impl Code<'_> {
    pub fn shared(
        &mut self,
        operation: Operation,
        build: impl FnOnce(&mut Self) -> Vector,
    ) -> Vector {
        if let Some(result) = self.memo.results.get(&operation) {
            return result.clone();
        }
        let result = build(self);
        self.memo.results.insert(operation.clone(), result.clone());
        self.memo.order.push(operation);
        result
    }

    /// The piece of a concatenation that holds a range of its entries, and where the range starts in it.
    pub fn piece_of(
        &mut self,
        vector: &Vector,
        start: Value,
        length: Value,
    ) -> Option<(Vector, Value)> {
        let [front, back] = self.memo.pieces.get(&vector.whole()?)?.clone();
        let seam = self.length(&front);
        let in_back = self.b.affine(start) - self.b.affine(seam);
        if self.b.proves(&(-in_back.clone() - self.b.affine(length))) {
            return Some((front, start));
        }
        self.b
            .proves(&in_back)
            .then(|| (back, self.b.from_affine(in_back)))
    }
}
