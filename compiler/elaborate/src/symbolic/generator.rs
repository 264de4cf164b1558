//! The index sets of partitions.

use itertools::{Itertools, izip};
use saccade_check::tree::Partition;
use saccade_ir::{Axis, BinaryOp, Builder, Value};

use super::Code;
use super::checks::{Outcome, Shown};
use super::vector::Vector;

/// A partition's vectors as they are written.
pub struct Bounds<'e> {
    pub partition: &'e Partition,
    pub lower: Option<Vector>,
    pub upper: Option<Vector>,
    pub step: Option<Vector>,
    pub width: Option<Vector>,
}

/// Holds each `iv` with `lower <= iv < upper` and `(iv - lower) % step < width`. All vectors have one length.
#[derive(Clone)]
pub struct Generator<'e> {
    pub partition: &'e Partition,
    pub lower: Vector,
    pub upper: Vector,
    pub step: Option<Vector>,
    width: Option<Vector>,
}

/// The loops that run through a generator.
pub struct Walk {
    pub axes: Vec<Axis>,
    /// Whether the loops also visit indices that the generator does not hold.
    pub has_gaps: bool,
    /// For an index of run-time length, the shape whose offsets the one axis counts.
    counts: Option<Vector>,
}

impl<'e> Bounds<'e> {
    /// The length of the index, as far as the partition itself gives it.
    pub fn index_length(&self, code: &mut Code) -> Option<Value> {
        if let Some(scalars) = &self.partition.scalars {
            return Some(code.b.index(scalars.len() as i64));
        }
        let vectors = [&self.upper, &self.lower, &self.step, &self.width]
            .into_iter()
            .flatten();
        vectors
            .find_or_first(|vector| vector.known().is_some())
            .map(|vector| code.length(vector))
    }

    /// The generator must lie within each of the `frames`, which have the index's length. Dots refer to the first.
    pub fn generator(
        self,
        code: &mut Code,
        length: Value,
        frames: &[Vector],
    ) -> Outcome<Generator<'e>> {
        let Bounds {
            partition,
            lower,
            upper,
            step,
            width,
        } = self;
        let mut fit = |vector: Option<Vector>, what| {
            vector
                .map(|vector| of_length(code, vector, length, what))
                .transpose()
        };
        let (lower, upper) = (
            fit(lower, "the lower bound")?,
            fit(upper, "the upper bound")?,
        );
        let (step, width) = (fit(step, "the step")?, fit(width, "the width")?);
        if let Some(scalars) = &partition.scalars {
            let count = code.b.index(scalars.len() as i64);
            let same = code.b.binary(BinaryOp::Eq, count, length);
            code.require(
                same,
                "{} indices are named, but the shape has {} axes",
                &[Shown::Scalar(count), Shown::Scalar(length)],
            )?;
        }
        let lower = lower.unwrap_or_else(|| code.filled(length, 0));
        let lower = shifted(code, lower, i64::from(!partition.lower_included));
        let dot = -i64::from(upper.is_none());
        let upper = upper
            .or(frames.first().cloned())
            .expect("the checker allows a dot only beside a shape");
        let upper = shifted(code, upper, dot + i64::from(partition.upper_included));
        if let Some(step) = &step {
            let positive = code.every([step], |b, [step]| b.non_negative(b.affine(step) - 1));
            code.require(
                positive,
                "the step {} has an entry below 1",
                &[Shown::Vector(step)],
            )?;
        }
        let is_ones = |vector: &Vector| {
            vector
                .known()
                .is_some_and(|items| items.iter().all(|&item| code.b.as_integer(item) == Some(1)))
        };
        let width = width.filter(|width| !is_ones(width));
        let step = step.filter(|step| width.is_some() || !is_ones(step));
        let generator = Generator {
            partition,
            lower,
            upper,
            step,
            width,
        };
        frames
            .iter()
            .try_for_each(|frame| generator.require_within(code, frame))?;
        Ok(generator)
    }
}

impl Generator<'_> {
    pub fn covers(&self, code: &Code, frame: &Vector) -> bool {
        let same_upper = match (self.upper.known(), frame.known()) {
            (Some(upper), Some(frame)) => upper
                .iter()
                .zip(frame)
                .all(|(&a, &b)| code.b.proves_equal(a, b)),
            _ => self.upper.is(frame),
        };
        self.step.is_none() && code.is_zeros(&self.lower) && same_upper
    }

    /// Whether its width is 1, so that its indices are `lower + k * step`.
    pub fn is_lattice(&self) -> bool {
        self.width.is_none()
    }

    /// Whether two lattices plainly have no index in common: they have one step on some axis, and start out of phase.
    pub fn misses(&self, code: &mut Code, other: &Generator) -> bool {
        let vectors = [
            self.step.as_ref(),
            other.step.as_ref(),
            Some(&self.lower),
            Some(&other.lower),
        ];
        let [
            Some(steps),
            Some(other_steps),
            Some(lower),
            Some(other_lower),
        ] = vectors.map(|vector| vector?.known())
        else {
            return false;
        };
        izip!(steps, other_steps, lower, other_lower).any(
            |(&step, &other_step, &start, &other_start)| {
                let distance = code.b.sub(start, other_start);
                let numbers = code.b.as_integer(distance).zip(code.b.as_integer(step));
                step == other_step && numbers.is_some_and(|(distance, step)| distance % step != 0)
            },
        )
    }

    pub fn is_inhabited(&self, code: &mut Code) -> Value {
        code.every([&self.lower, &self.upper], |b, [lower, upper]| {
            b.less(lower, upper)
        })
    }

    fn widths(&self, code: &mut Code) -> Vector {
        let length = code.length(&self.lower);
        self.width.clone().unwrap_or_else(|| code.filled(length, 1))
    }

    /// The upper bound, lowered to just past the last index that the steps reach.
    pub fn reach(&self, code: &mut Code) -> Vector {
        let Some(step) = &self.step else {
            return self.upper.clone();
        };
        let width = self.widths(code);
        code.zip(
            [&self.lower, &self.upper, step, &width],
            |b, [lower, upper, step, width]| {
                let last = b.from_affine(b.affine(upper) - b.affine(lower) - 1);
                let phase = b.binary(BinaryOp::Mod, last, step);
                let filled = b.from_affine(b.affine(upper) - 1 - b.affine(phase) + b.affine(width));
                b.min(upper, filled)
            },
        )
    }

    fn require_within(&self, code: &mut Code, frame: &Vector) -> Outcome<()> {
        if self.covers(code, frame) {
            return Ok(());
        }
        let reach = self.reach(code);
        let inside = code.every([&self.lower, &reach, frame], |b, [lower, upper, extent]| {
            let (starts, ends) = (
                b.non_negative(b.affine(lower)),
                b.binary(BinaryOp::Le, upper, extent),
            );
            b.and(starts, ends)
        });
        let inhabited = self.is_inhabited(code);
        let empty = code.b.not(inhabited);
        let valid = code.b.or(inside, empty);
        let shown = [&self.lower, &self.upper, frame].map(Shown::Vector);
        code.require(
            valid,
            "the range from {} up to {} does not lie within the shape {}",
            &shown,
        )
    }

    pub fn contains(&self, code: &mut Code, index: &Vector) -> Value {
        let vectors = [&self.lower, &self.upper, index];
        let in_box = code.every(vectors, |b, [lower, upper, index]| {
            b.within(index, Axis { lower, upper })
        });
        let Some(step) = &self.step else {
            return in_box;
        };
        let width = self.widths(code);
        let on_step = code.every(
            [&self.lower, index, step, &width],
            |b, [lower, index, step, width]| {
                let offset = b.sub(index, lower);
                let phase = b.binary(BinaryOp::Mod, offset, step);
                b.less(phase, width)
            },
        );
        code.b.and(in_box, on_step)
    }

    pub fn walk(&self, code: &mut Code) -> Outcome<Walk> {
        let Generator {
            lower,
            upper,
            step,
            width,
            ..
        } = self;
        let has_gaps = width.is_some();
        let counts = match (step, lower.known(), upper.known()) {
            (Some(step), ..) if !has_gaps => {
                code.zip([lower, upper, step], |b, [lower, upper, step]| {
                    let length = b.length(Axis { lower, upper });
                    let padded = b.from_affine(b.affine(length) + b.affine(step) - 1);
                    b.binary(BinaryOp::Div, padded, step)
                })
            }
            (_, Some(lower), Some(upper)) => {
                let axes = lower
                    .iter()
                    .zip(upper)
                    .map(|(&lower, &upper)| Axis { lower, upper })
                    .collect();
                return Ok(Walk {
                    axes,
                    has_gaps,
                    counts: None,
                });
            }
            _ => code.zip([lower, upper], |b: &mut Builder, [lower, upper]| {
                b.length(Axis { lower, upper })
            }),
        };
        let axes = code
            .storage(&counts)?
            .into_iter()
            .map(|count| code.b.axis_to(count))
            .collect();
        // Where the walk is not empty, counts from zero are the upper bound, and indices then select by their offset.
        let is_from_zero = code.is_zeros(lower) && (step.is_none() || has_gaps);
        Ok(Walk {
            axes,
            has_gaps,
            counts: Some(if is_from_zero { upper.clone() } else { counts }),
        })
    }

    pub fn index_of_walk(&self, code: &mut Code, walk: &Walk, indices: &[Value]) -> Vector {
        let Some(counts) = &walk.counts else {
            return Vector::Known(indices.to_vec());
        };
        let mut index = code.index_within(counts, indices);
        if let Some(step) = self.step.as_ref().filter(|_| !walk.has_gaps) {
            index = code.zip([&index, step], |b, [count, step]| b.mul(count, step));
        }
        if !code.is_zeros(&self.lower) {
            index = code.zip([&index, &self.lower], |b, [offset, lower]| {
                b.add(offset, lower)
            });
        }
        if let [Some(index), Some(lower), Some(upper)] =
            [&index, &self.lower, &self.upper].map(Vector::known)
        {
            for (&index, &lower, &upper) in izip!(index, lower, upper) {
                code.b.assume_within(index, Axis { lower, upper });
            }
        }
        index
    }
}

/// A vector that must have this length.
pub fn of_length(code: &mut Code, vector: Vector, length: Value, what: &str) -> Outcome<Vector> {
    let own = code.length(&vector);
    let same = code.b.binary(BinaryOp::Eq, own, length);
    if !code.holds(same) {
        let message = format!("{what} {{}} does not have the length of the index, {{}}");
        code.require(
            same,
            &message,
            &[Shown::Vector(&vector), Shown::Scalar(length)],
        )?;
    }
    Ok(code
        .short_length(length)
        .map(|length| Vector::Known(code.first(&vector, length)))
        .unwrap_or(vector))
}

fn shifted(code: &mut Code, vector: Vector, by: i64) -> Vector {
    if by == 0 {
        vector
    } else {
        code.zip([&vector], |b, [entry]| b.plus(entry, by))
    }
}

pub fn any_contains(code: &mut Code, generators: &[Generator], index: &Vector) -> Value {
    let none = code.b.bool(false);
    generators.iter().fold(none, |so_far, generator| {
        let contains = generator.contains(code, index);
        code.b.or(so_far, contains)
    })
}
