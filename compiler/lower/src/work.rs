//! Estimates, as code, what one index of a with-loop costs. The estimate depends only on extents.

use rustc_hash::FxHashSet;
use saccade_analysis::Loop;
use saccade_ir::*;

use crate::blocks::volume;
use crate::lowering::Lowering;
use crate::nest::Job;

/// One index of a loop in vector lanes may take less than a cycle, so it is timed in these.
pub const TICKS_PER_CYCLE: i64 = 8;
/// Stands for the iterations of a loop whose bounds are not known outside the with-loop.
const GUESSED_ITERATIONS: i64 = 64;
const LONGEST_STRIP: i64 = 4096;
/// A call may take any time, so a loop of calls counts as this much at least. The runtime then tries whether threads pay.
const LOOP_OF_CALLS_CYCLES: i64 = 380_000;
/// Estimates stop growing here, so that their products cannot overflow.
const CEILING: i64 = 1 << 30;

/// The cycles of `count` indices.
pub fn work_of(builder: &mut Builder, count: Value, ticks: Value) -> Value {
    let (all, per_cycle) = (builder.mul(count, ticks), builder.index(TICKS_PER_CYCLE));
    builder.binary(BinaryOp::Div, all, per_cycle)
}

impl<'a> Lowering<'a> {
    pub fn ticks_per_index(&mut self, job: &Job<'_, 'a>) -> Value {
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
        let cycles = builder.mul(cycles, rounds);
        let cycles = self.allowing_for_calls(cycles, &with.body, &job.loops());
        self.ticks(cycles, &with.body, job.plan.vector_unroll.is_some())
    }

    pub fn ticks_per_iteration(&mut self, root: Loop, axis: Axis, has_lanes: bool) -> Value {
        let cycles = self.cycles_of(root.body, &root.body.defined());
        let cycles = self.allowing_for_calls(cycles, root.body, &[axis]);
        self.ticks(cycles, root.body, has_lanes)
    }

    fn allowing_for_calls(&mut self, cycles: Value, body: &Region, axes: &[Axis]) -> Value {
        let is_hot_call = |own: &Statement| matches!(own.op, Op::Call { function, .. } if !self.is_cold[function.index()]);
        if !body.any(&is_hot_call) {
            return cycles;
        }
        let builder = self.builder();
        let (count, least) = (volume(builder, axes), builder.index(LOOP_OF_CALLS_CYCLES));
        let share = builder.binary(BinaryOp::Div, least, count);
        builder.max(cycles, share)
    }

    /// An operation on a vector takes about as long as two on scalars.
    fn ticks(&mut self, cycles: Value, body: &Region, has_lanes: bool) -> Value {
        let (values, mut widest) = (self.source(), 2);
        body.walk(&mut |statement| {
            if let Op::Pure(Expr::Sel(array, _) | Expr::Update(array, ..)) = statement.op {
                widest = widest.max(values.element(array).bytes());
            }
        });
        let widest = body
            .results
            .iter()
            .filter_map(|&result| values.ty(result).element())
            .map(Scalar::bytes)
            .fold(widest, usize::max);
        let lanes = (self.settings.machine.vector_bytes / widest) as i64;
        let (per_operation, fixed) = if has_lanes {
            (
                (2 * TICKS_PER_CYCLE / lanes).max(1),
                cost::MEMORY_CYCLES as i64,
            )
        } else {
            (TICKS_PER_CYCLE, 1)
        };
        let builder = self.builder();
        builder.from_affine((builder.affine(cycles) + fixed) * per_operation)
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
        let longest = self
            .source()
            .interval_of(&(self.source().affine(axis.upper) - self.source().affine(axis.lower)))
            .max;
        match (
            self.known_outside(axis.lower, inside),
            self.known_outside(axis.upper, inside),
        ) {
            (Some(lower), Some(upper)) => self.builder().sub(upper, lower),
            // A strip is mostly whole.
            _ if (1..=LONGEST_STRIP).contains(&longest) => self.builder().index(longest),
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
                            .fold(Affine::constant(cost::CALL_CYCLES as i64), |sum, size| {
                                sum + self.builder().affine(size)
                            }),
                    )
                }
                Op::External(_) => (&[][..], Affine::constant(cost::CALL_CYCLES as i64 / 4)),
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
