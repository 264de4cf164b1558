//! The sums that make up each adjoint.
//!
//! The terms of an array's adjoint wait until the whole is needed. Those of a stencil are then added in one pass, and
//! those of single elements in place.

use saccade_ir::*;

use super::Reverse;
use super::terms::{Term, add_up};
use crate::arrays::{is_zero, plus, retyped, zeros};

#[derive(Clone, Default)]
pub struct Adjoint {
    /// The sum so far. A scalar has nothing else.
    stored: Option<Value>,
    terms: Vec<Term>,
}

impl Adjoint {
    pub fn stored(value: Value) -> Self {
        Self {
            stored: Some(value),
            terms: Vec::new(),
        }
    }
}

impl Reverse<'_> {
    /// Adds to the adjoint of an old value something of the same shape.
    pub(super) fn add(&mut self, old: Value, share: Value) {
        if !self.activity.has(old) || is_zero(self.builder(), share) {
            return;
        }
        let ty = self.copier.ty(old);
        let b = &mut self.copier.builder;
        let share = retyped(b, share, &ty);
        let adjoint = self.adjoints.entry(old).or_default();
        match adjoint.stored {
            None => adjoint.stored = Some(share),
            Some(_) if ty.is_counted() => adjoint.terms.push(Term::at(b, &[], share)),
            Some(sum) if self.fuses && self.slopes.is_hot => {
                adjoint.stored = Some(fused_sum(b, sum, share))
            }
            Some(sum) => adjoint.stored = Some(plus(b, sum, share)),
        }
    }

    pub(super) fn add_all(&mut self, old: &[Value], shares: &[Value]) {
        old.iter()
            .zip(shares)
            .for_each(|(&old, &share)| self.add(old, share));
    }

    pub(super) fn add_term(&mut self, array: Value, term: Term) {
        if self.activity.has(array) && !is_zero(self.builder(), term.source) {
            self.adjoints.entry(array).or_default().terms.push(term);
        }
    }

    /// Removes an adjoint, and gives it as one value unless nothing was added to it.
    pub(super) fn take(&mut self, old: Value) -> Option<Value> {
        let Adjoint { stored, terms } = self.adjoints.remove(&old)?;
        if terms.is_empty() {
            return stored;
        }
        let ty = self.copier.ty(old);
        Some(add_up(self.builder(), &ty, stored, terms))
    }

    pub(super) fn take_or_zeros(&mut self, old: Value) -> Value {
        self.take(old).unwrap_or_else(|| {
            let ty = self.copier.ty(old);
            zeros(self.builder(), &ty)
        })
    }

    pub(super) fn take_all(&mut self, old: &[Value]) -> Vec<Value> {
        old.iter().map(|&old| self.take_or_zeros(old)).collect()
    }

    /// A few elements go straight to the array that was reshaped, or each would cost as much as all.
    pub(super) fn unwind_reshape(&mut self, array: Value, result: Value) {
        let [from, to] = [result, array].map(|old| self.copier.ty(old));
        let adjoint = &self.adjoints[&result];
        let elements: Option<Vec<_>> = adjoint
            .terms
            .iter()
            .map(|term| Some((term.element()?, term.source)))
            .collect();
        let Some(elements) = elements.filter(|_| adjoint.stored.is_none()) else {
            let whole = self.take_or_zeros(result);
            let whole = self.builder().reshape(whole, to.extents());
            return self.add(array, whole);
        };
        self.adjoints.remove(&result);
        for (index, share) in elements {
            let b = self.builder();
            let offset = b.ravel(&index, from.extents());
            let index = b.unravel(offset, to.extents());
            let term = Term::at(b, &index, share);
            self.add_term(array, term);
        }
    }
}

/// The optimiser leaves a sum of two products unfused, lest a user expect them to cancel. No user sees these.
fn fused_sum(b: &mut Builder, sum: Value, share: Value) -> Value {
    for (product, addend) in [(share, sum), (sum, share)] {
        let (product, is_negated) = match b.definition(product) {
            Some(&Expr::Unary(UnaryOp::Neg, inner)) => (inner, true),
            _ => (product, false),
        };
        if let Some([x, y]) = b
            .factors(product)
            .filter(|_| sum != share && !is_zero(b, addend))
        {
            let x = if is_negated {
                b.unary(UnaryOp::Neg, x)
            } else {
                x
            };
            return b.mul_add(x, y, addend);
        }
    }
    plus(b, sum, share)
}
