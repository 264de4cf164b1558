//! The index sets of partitions.

use itertools::{Itertools, izip};
use saccade_check::tree::{Partition, Slot};
use saccade_ir::{Axis, BinaryOp, Builder, Value};

use super::Evaluator;
use super::checks::{Outcome, Shown};
use super::value::Val;
use super::vector::Vector;

/// A partition's vectors as they are written.
pub(super) struct Bounds<'e> {
    pub partition: &'e Partition,
    lower: Option<Vector>,
    upper: Option<Vector>,
    step: Option<Vector>,
    width: Option<Vector>,
}

/// Holds each `iv` with `lower <= iv < upper` and `(iv - lower) % step < width`. All vectors have one length.
pub(super) struct Generator<'e> {
    pub partition: &'e Partition,
    pub lower: Vector,
    pub upper: Vector,
    pub step: Option<Vector>,
    width: Option<Vector>,
}

/// The loops that run through a generator.
pub(super) struct Walk {
    pub axes: Vec<Axis>,
    /// Whether the loops also visit indices that the generator does not hold.
    pub has_gaps: bool,
    /// For an index of run-time length, the shape whose offsets the one axis counts.
    counts: Option<Vector>,
}

impl<'e> Evaluator<'e> {
    pub(super) fn bounds(&mut self, partition: &'e Partition) -> Outcome<Bounds<'e>> {
        let mut vector = |expr: &'e Option<_>, what| expr.as_ref().map(|expr| self.vector_at(expr, what)).transpose();
        Ok(Bounds {
            partition,
            lower: vector(&partition.lower, "a bound")?,
            upper: vector(&partition.upper, "a bound")?,
            step: vector(&partition.step, "a step")?,
            width: vector(&partition.width, "a width")?,
        })
    }

    /// The length of the index, as far as the partition itself gives it.
    pub(super) fn index_length(&mut self, bounds: &Bounds) -> Option<Value> {
        if let Some(scalars) = &bounds.partition.scalars {
            return Some(self.b.index(scalars.len() as i64));
        }
        let vectors = [&bounds.upper, &bounds.lower, &bounds.step, &bounds.width].into_iter().flatten();
        vectors.find_or_first(|vector| vector.known().is_some()).map(|vector| self.length(vector))
    }

    /// A vector that must have this length.
    pub(super) fn of_length(&mut self, vector: Vector, length: Value, what: &str) -> Outcome<Vector> {
        let own = self.length(&vector);
        let same = self.b.binary(BinaryOp::Eq, own, length);
        if !self.holds(same) {
            let message = format!("{what} {{}} does not have the length of the index, {{}}");
            self.require(same, &message, &[Shown::Vector(&vector), Shown::Scalar(length)])?;
        }
        Ok(self.short_length(length).map(|length| Vector::Known(self.first(&vector, length))).unwrap_or(vector))
    }

    /// The generator must lie within each of the `frames`, which have the index's length. Dots refer to the first.
    pub(super) fn generator(&mut self, bounds: Bounds<'e>, length: Value, frames: &[Vector]) -> Outcome<Generator<'e>> {
        let Bounds { partition, lower, upper, step, width } = bounds;
        let mut fit =
            |vector: Option<Vector>, what| vector.map(|vector| self.of_length(vector, length, what)).transpose();
        let (lower, upper) = (fit(lower, "the lower bound")?, fit(upper, "the upper bound")?);
        let (step, width) = (fit(step, "the step")?, fit(width, "the width")?);
        if let Some(scalars) = &partition.scalars {
            let count = self.b.index(scalars.len() as i64);
            let same = self.b.binary(BinaryOp::Eq, count, length);
            self.require(
                same,
                "{} indices are named, but the shape has {} axes",
                &[Shown::Scalar(count), Shown::Scalar(length)],
            )?;
        }
        let lower = lower.unwrap_or_else(|| self.filled(length, 0));
        let lower = self.shifted(lower, i64::from(!partition.lower_included));
        let dot = -i64::from(upper.is_none());
        let upper = upper.or(frames.first().cloned()).expect("the checker allows a dot only beside a shape");
        let upper = self.shifted(upper, dot + i64::from(partition.upper_included));
        if let Some(step) = &step {
            let positive = self.every([step], |b, [step]| b.non_negative(b.affine(step) - 1));
            self.require(positive, "the step {} has an entry below 1", &[Shown::Vector(step)])?;
        }
        let generator = Generator { partition, lower, upper, step, width };
        frames.iter().try_for_each(|frame| self.require_within(&generator, frame))?;
        Ok(generator)
    }

    fn shifted(&mut self, vector: Vector, by: i64) -> Vector {
        if by == 0 { vector } else { self.zip([&vector], |b, [entry]| b.plus(entry, by)) }
    }

    pub(super) fn covers(&self, generator: &Generator, frame: &Vector) -> bool {
        let same_upper = match (generator.upper.known(), frame.known()) {
            (Some(upper), Some(frame)) => upper.iter().zip(frame).all(|(&a, &b)| self.b.proves_equal(a, b)),
            _ => generator.upper.is(frame),
        };
        generator.step.is_none() && self.is_zeros(&generator.lower) && same_upper
    }

    pub(super) fn is_inhabited(&mut self, generator: &Generator) -> Value {
        self.every([&generator.lower, &generator.upper], |b, [lower, upper]| b.less(lower, upper))
    }

    fn widths(&mut self, generator: &Generator) -> Vector {
        let length = self.length(&generator.lower);
        generator.width.clone().unwrap_or_else(|| self.filled(length, 1))
    }

    /// The upper bound, lowered to just past the last index that the steps reach.
    pub(super) fn reach(&mut self, generator: &Generator) -> Vector {
        let Some(step) = &generator.step else { return generator.upper.clone() };
        let width = self.widths(generator);
        self.zip([&generator.lower, &generator.upper, step, &width], |b, [lower, upper, step, width]| {
            let last = b.from_affine(b.affine(upper) - b.affine(lower) - 1);
            let phase = b.binary(BinaryOp::Mod, last, step);
            let filled = b.from_affine(b.affine(upper) - 1 - b.affine(phase) + b.affine(width));
            b.min(upper, filled)
        })
    }

    fn require_within(&mut self, generator: &Generator, frame: &Vector) -> Outcome<()> {
        if self.covers(generator, frame) {
            return Ok(());
        }
        let reach = self.reach(generator);
        let inside = self.every([&generator.lower, &reach, frame], |b, [lower, upper, extent]| {
            let (starts, ends) = (b.non_negative(b.affine(lower)), b.binary(BinaryOp::Le, upper, extent));
            b.and(starts, ends)
        });
        let inhabited = self.is_inhabited(generator);
        let empty = self.b.not(inhabited);
        let valid = self.b.or(inside, empty);
        let shown = [&generator.lower, &generator.upper, frame].map(Shown::Vector);
        self.require(valid, "the range from {} up to {} does not lie within the shape {}", &shown)
    }

    pub(super) fn contains(&mut self, generator: &Generator, index: &Vector) -> Value {
        let vectors = [&generator.lower, &generator.upper, index];
        let in_box = self.every(vectors, |b, [lower, upper, index]| b.within(index, Axis { lower, upper }));
        let Some(step) = &generator.step else { return in_box };
        let width = self.widths(generator);
        let on_step = self.every([&generator.lower, index, step, &width], |b, [lower, index, step, width]| {
            let offset = b.sub(index, lower);
            let phase = b.binary(BinaryOp::Mod, offset, step);
            b.less(phase, width)
        });
        self.b.and(in_box, on_step)
    }

    pub(super) fn walk(&mut self, generator: &Generator) -> Outcome<Walk> {
        let Generator { lower, upper, step, width, .. } = generator;
        let has_gaps = width.is_some();
        let counts = match (step, lower.known(), upper.known()) {
            (Some(step), ..) if !has_gaps => self.zip([lower, upper, step], |b, [lower, upper, step]| {
                let length = b.length(Axis { lower, upper });
                let padded = b.from_affine(b.affine(length) + b.affine(step) - 1);
                b.binary(BinaryOp::Div, padded, step)
            }),
            (_, Some(lower), Some(upper)) => {
                let axes = lower.iter().zip(upper).map(|(&lower, &upper)| Axis { lower, upper }).collect();
                return Ok(Walk { axes, has_gaps, counts: None });
            }
            _ => self.zip([lower, upper], |b: &mut Builder, [lower, upper]| b.length(Axis { lower, upper })),
        };
        let axes = self.storage(&counts)?.into_iter().map(|count| self.b.axis_to(count)).collect();
        // Where the walk is not empty, counts from zero are the upper bound, and indices then select by their offset.
        let is_from_zero = self.is_zeros(lower) && (step.is_none() || has_gaps);
        Ok(Walk { axes, has_gaps, counts: Some(if is_from_zero { upper.clone() } else { counts }) })
    }

    pub(super) fn index_of_walk(&mut self, generator: &Generator, walk: &Walk, indices: &[Value]) -> Vector {
        let Some(counts) = &walk.counts else { return Vector::Known(indices.to_vec()) };
        let mut index = self.index_within(counts, indices);
        if let Some(step) = generator.step.as_ref().filter(|_| !walk.has_gaps) {
            index = self.zip([&index, step], |b, [count, step]| b.mul(count, step));
        }
        if !self.is_zeros(&generator.lower) {
            index = self.zip([&index, &generator.lower], |b, [offset, lower]| b.add(offset, lower));
        }
        if let [Some(index), Some(lower), Some(upper)] = [&index, &generator.lower, &generator.upper].map(Vector::known)
        {
            for (&index, &lower, &upper) in izip!(index, lower, upper) {
                self.b.assume_within(index, Axis { lower, upper });
            }
        }
        index
    }

    /// The partition's values at an index. `objects` are the variables that it propagates.
    pub(super) fn element(
        &mut self,
        partition: &'e Partition,
        index: &Vector,
        objects: &[(Slot, Val)],
    ) -> Outcome<Vec<Val>> {
        self.scoped(|this| {
            objects.iter().for_each(|(slot, object)| this.frame.set(*slot, object.clone()));
            if let Some(slot) = partition.vector {
                let vector = this.vector_array(index);
                this.frame.set(slot, Val::Array(vector));
            }
            if let Some(slots) = &partition.scalars {
                for (&slot, index) in slots.iter().zip(this.first(index, slots.len())) {
                    let index = this.int_of(index);
                    this.frame.set(slot, index);
                }
            }
            this.block(&partition.statements)?;
            match &partition.values[..] {
                [only] => this.values(only),
                values => this.operands(values),
            }
        })
    }
}
