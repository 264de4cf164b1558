//! Slices of slices stay small.

use saccade_ir::{Builder, Expr, Site, Type, Value};

use crate::{for_each_seed, needed};

/// The elements `start..start + length` of a vector.
#[derive(Clone, Copy)]
struct Slice {
    start: Value,
    length: Value,
}

impl Slice {
    fn whole(builder: &mut Builder) -> Self {
        Self {
            start: builder.index(0),
            length: builder.param(Type::Extent),
        }
    }

    /// Drops elements at both ends, or all if there are too few.
    fn trim(self, builder: &mut Builder, front: Value, back: Value) -> Self {
        let (lost, zero) = (builder.add(front, back), builder.index(0));
        let left = builder.sub(self.length, lost);
        Self {
            start: builder.add(self.start, front),
            length: builder.max(left, zero),
        }
    }

    fn take(self, builder: &mut Builder, count: Value, from_end: bool) -> Self {
        let length = builder.min(self.length, count);
        let skipped = if from_end {
            builder.sub(self.length, length)
        } else {
            builder.index(0)
        };
        Self {
            start: builder.add(self.start, skipped),
            length,
        }
    }
}

#[test]
fn three_trims_are_one_offset_and_one_extent() {
    let mut builder = Builder::new(Site::CALLER);
    let (whole, one) = (Slice::whole(&mut builder), builder.index(1));
    let trimmed = (0..3).fold(whole, |slice, _| slice.trim(&mut builder, one, one));
    assert_eq!(builder.as_integer(trimmed.start), Some(3));
    let (left, zero) = (builder.plus(whole.length, -6), builder.index(0));
    assert_eq!(trimmed.length, builder.max(left, zero));
    assert_eq!(needed(&builder, &[trimmed.length]).len(), 2);
}

#[test]
fn chained_slices_grow_at_most_linearly() {
    const OPERANDS_FOR_EACH_SLICE: usize = 10;
    for_each_seed(100, |seed, rng| {
        let mut builder = Builder::new(Site::CALLER);
        let mut slice = Slice::whole(&mut builder);
        for count in 1..=60 {
            let [a, b] = [(); 2].map(|()| {
                if rng.bool() {
                    builder.index(rng.i64(0..50))
                } else {
                    builder.param(Type::Extent)
                }
            });
            slice = if rng.bool() {
                slice.trim(&mut builder, a, b)
            } else {
                slice.take(&mut builder, a, rng.bool())
            };
            let operands = |expr: &&Expr| {
                if let Expr::Affine(form) = expr {
                    form.terms.len()
                } else {
                    2
                }
            };
            let size: usize = needed(&builder, &[slice.start, slice.length])
                .iter()
                .map(operands)
                .sum();
            assert!(
                size <= OPERANDS_FOR_EACH_SLICE * count,
                "seed {seed}: {count} slices take {size} operands"
            );
        }
    });
}
