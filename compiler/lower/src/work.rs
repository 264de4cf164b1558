//! Estimates, as code, what one index of a with-loop costs. The estimate depends only on extents.

use rustc_hash::FxHashSet;
use saccade_analysis::Loop;
use saccade_ir::*;

use crate::blocks::volume;
use crate::lowering::Lowering;
use crate::nest::Job;

/// Stands for the iterations of a loop whose bounds are not known outside the with-loop.
const GUESSED_ITERATIONS: i64 = 64;
const CALL_CYCLES: i64 = 200;
/// Estimates stop growing here, so that their products cannot overflow.
const CEILING: i64 = 1 << 30;

impl<'a> Lowering<'a> {
    pub fn cycles_per_index(&mut self, job: &Job<'_, 'a>) -> Value {
        let with = job.nest.with;
        let inside = with.body.defined();
        let mut cycles = self.cycles_of(&with.body, &inside);
        for &cell in &with.body.results {
            let size = self.size_of(cell, &inside);
            cycles = self.builder().add(cycles, size);
        }
        let unlooped = (0..job.axes.len())
            .filter(|axis| !job.plan.order.contains(axis))
            .map(|axis| job.axes[axis]);
        let builder = self.builder();
        let rounds = volume(builder, &unlooped.collect::<Vec<_>>());
        let speed = builder.index(if job.plan.vector_unroll.is_some() {
            4
        } else {
            1
        });
        let cycles = builder.mul(cycles, rounds);
        let cycles = builder.binary(BinaryOp::Div, cycles, speed);
        builder.plus(cycles, 1)
    }

    pub fn cycles_per_iteration(&mut self, root: Loop, has_lanes: bool) -> Value {
        let cycles = self.cycles_of(root.body, &root.body.defined());
        let builder = self.builder();
        let speed = builder.index(if has_lanes { 4 } else { 1 });
        let cycles = builder.binary(BinaryOp::Div, cycles, speed);
        builder.plus(cycles, 1)
    }

    fn capped_product(&mut self, a: Value, b: Value) -> Value {
        let builder = self.builder();
        let (zero, ceiling) = (builder.index(0), builder.index(CEILING));
        let [a, b] = [a, b].map(|factor| {
            let capped = builder.min(factor, ceiling);
            builder.max(capped, zero)
        });
        let product = builder.mul(a, b);
        builder.min(product, ceiling)
    }

    fn known_outside(&mut self, old: Value, inside: &FxHashSet<Value>) -> Option<Value> {
        (!inside.contains(&old)).then(|| self.copier.value(old))
    }

    fn size_of(&mut self, old: Value, inside: &FxHashSet<Value>) -> Value {
        let one = self.builder().index(1);
        self.source()
            .extents(old)
            .iter()
            .fold(one, |size, &extent| {
                let extent = self
                    .known_outside(extent, inside)
                    .unwrap_or_else(|| self.builder().index(GUESSED_ITERATIONS));
                self.capped_product(size, extent)
            })
    }

    fn iterations(&mut self, axis: Axis, inside: &FxHashSet<Value>) -> Value {
        if let Some(length) = self.source().static_length(axis) {
            return self.builder().index(length);
        }
        if self.is_shared()
            && let Some(length) = self.copier.greatest_length(axis, inside)
        {
            return length;
        }
        match (
            self.known_outside(axis.lower, inside),
            self.known_outside(axis.upper, inside),
        ) {
            (Some(lower), Some(upper)) => self.builder().sub(upper, lower),
            // A triangle's rows are half as long as its side.
            (None, Some(end)) | (Some(end), None) if self.builder().as_literal(end).is_none() => {
                let two = self.builder().index(2);
                self.builder().binary(BinaryOp::Div, end, two)
            }
            _ => self.builder().index(GUESSED_ITERATIONS),
        }
    }

    fn cycles_of(&mut self, region: &Region, inside: &FxHashSet<Value>) -> Value {
        let mut total = Affine::default();
        for statement in &region.statements {
            let (axes, mut cycles) = match &statement.op {
                Op::Pure(expr) => {
                    total = total + expr.cycles(self.source()) as i64;
                    continue;
                }
                Op::Call { arguments, .. } => {
                    let arrays = arguments
                        .iter()
                        .chain(&statement.results)
                        .map(|&value| self.size_of(value, inside));
                    let sizes: Vec<_> = arrays.collect();
                    (
                        &[][..],
                        sizes
                            .into_iter()
                            .fold(Affine::constant(CALL_CYCLES), |sum, size| {
                                sum + self.builder().affine(size)
                            }),
                    )
                }
                Op::External(_) => (&[][..], Affine::constant(CALL_CYCLES / 4)),
                Op::With(with) => (&with.axes[..], Affine::constant(1)),
                Op::For { axis, .. } => (std::slice::from_ref(axis), Affine::constant(1)),
                _ => (&[][..], Affine::default()),
            };
            for inner in statement.op.regions() {
                let inner = self.cycles_of(inner, inside);
                cycles = cycles + self.builder().affine(inner);
            }
            let mut cycles = self.builder().from_affine(cycles);
            let mut factors: Vec<_> = axes
                .iter()
                .map(|&axis| self.iterations(axis, inside))
                .collect();
            factors.extend(
                matches!(statement.op, Op::While { .. })
                    .then(|| self.builder().index(GUESSED_ITERATIONS)),
            );
            factors
                .into_iter()
                .for_each(|factor| cycles = self.capped_product(cycles, factor));
            total = total + self.builder().affine(cycles);
        }
        self.builder().from_affine(total)
    }
}
