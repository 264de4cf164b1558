//! With-loops: their operands and generators, and the choice of how to build each.
//!
//! A pure one becomes with-loops of the IR. One with effects becomes loops that run in the order of the language.

use itertools::Itertools;
use saccade_check::declare::Elem;
use saccade_check::tree::{Expr, Fold, Operation, Partition, Slot, WithLoop};
use saccade_ir::{BinaryOp, Value};

use super::Evaluator;
use crate::symbolic::Builds;
use crate::symbolic::checks::{Leniency, Outcome, Shown};
use crate::symbolic::control::Control;
use crate::symbolic::generator::{Bounds, Generator, of_length};
use crate::symbolic::value::{SMALL, Val};
use crate::symbolic::vector::Vector;

/// A user's with-loop is unrolled if all copies of it together are no larger than this.
const UNROLLING_BUDGET: usize = 320;

/// An operation with its operands evaluated.
#[derive(Clone)]
pub(super) enum Job<'e> {
    Genarray {
        elem: Elem,
        shape: Vector,
        default: Option<Val>,
    },
    Modarray(Val),
    Fold {
        fold: &'e Fold,
        start: Val,
        stop: Option<Val>,
    },
    Propagate(Val, Option<Slot>),
}

impl Job<'_> {
    pub fn is_array(&self) -> bool {
        matches!(self, Job::Genarray { .. } | Job::Modarray(_))
    }
}

/// A with-loop that is ready to run.
#[derive(Clone)]
pub(super) struct Plan<'e> {
    pub with: &'e WithLoop,
    pub jobs: Vec<Job<'e>>,
    pub generators: Vec<Generator<'e>>,
    /// The index space of the genarrays and modarrays, if all partitions have indices of one length.
    pub frame: Option<Vector>,
    /// Whether they all have that index space. If not, it is the first one's.
    pub has_one_frame: Value,
}

impl<'e> Evaluator<'e> {
    pub(super) fn with_loop(&mut self, with: &'e WithLoop) -> Outcome<Vec<Val>> {
        let plan = self.plan(with)?;
        let is_ordered = plan.jobs.is_empty()
            || plan.jobs.iter().any(|job| {
                matches!(job, Job::Propagate(..)) || job.is_array() && plan.frame.is_none()
            })
            || self.has_effects(&plan)?;
        if is_ordered {
            return self.in_order(&plan);
        }
        self.choose_values(
            plan.has_one_frame,
            |this, has_one_frame| match has_one_frame {
                true => this.in_any_order(&plan),
                false => this.in_order(&plan),
            },
        )
    }

    fn in_any_order(&mut self, plan: &Plan<'e>) -> Outcome<Vec<Val>> {
        let (arrays, folds): (Vec<usize>, Vec<usize>) =
            (0..plan.jobs.len()).partition(|&at| plan.jobs[at].is_array());
        let mut results = Vec::new();
        if let Some(frame) = &plan.frame {
            results.extend(self.arrays(plan, frame, &arrays)?);
        }
        if !folds.is_empty() {
            results.extend(self.folds(plan, &folds)?);
        }
        Ok(arrays
            .into_iter()
            .chain(folds)
            .zip(results)
            .sorted_by_key(|&(at, _)| at)
            .map(|(_, result)| result)
            .collect())
    }

    /// The text says whether any instance of a function that it names has effects. The shapes may choose none of
    /// those, which a trial shows.
    fn has_effects(&mut self, plan: &Plan<'e>) -> Outcome<bool> {
        let suspected = self
            .calls
            .has_effects(self.tree, &self.frame.routine.uses[plan.with.uses.clone()]);
        if !suspected || self.unit.seeks_effects {
            return Ok(suspected);
        }
        self.unit.seeks_effects = true;
        let found = self.try_out(|this| this.in_order(plan).map(|_| this.code.b.has_effects()));
        self.unit.seeks_effects = false;
        Ok(found?.unwrap_or(true))
    }

    /// The element that a comprehension has everywhere, evaluated once. An empty result needs only its shape.
    fn constant_element(&mut self, element: &'e Expr, shape: &Vector) -> Outcome<Val> {
        let (inhabited, excused) = (
            self.code
                .every([shape], |b, [extent]| b.non_negative(b.affine(extent) - 1)),
            self.code.excused,
        );
        if !self.code.holds(inhabited) {
            self.try_out(|this| this.leniently(Leniency::Conditions, |this| this.value(element)))?;
        }
        if self.code.excused == excused {
            return self.value(element);
        }
        let mut values = self.choose_values(inhabited, |this, inhabited| match inhabited {
            true => this.values(element),
            false => this.leniently(Leniency::Calls, |this| this.values(element)),
        })?;
        Ok(values.remove(0))
    }

    fn job(&mut self, operation: &'e Operation, is_comprehension: bool) -> Outcome<Job<'e>> {
        Ok(match operation {
            Operation::Genarray {
                elem,
                shape,
                default,
            } => {
                let shape = self.vector_at(shape, "a shape")?;
                self.code.require_extents(&shape)?;
                let default = match default {
                    Some(element) if is_comprehension => {
                        Some(self.constant_element(element, &shape)?)
                    }
                    Some(default) => Some(self.value(default)?),
                    None => None,
                };
                Job::Genarray {
                    elem: *elem,
                    shape,
                    default,
                }
            }
            Operation::Modarray(array) => Job::Modarray(self.value(array)?),
            Operation::Fold(fold) => {
                let stop = fold
                    .stop
                    .as_ref()
                    .map(|stop| self.value(stop))
                    .transpose()?;
                Job::Fold {
                    fold,
                    start: self.value(&fold.start)?,
                    stop,
                }
            }
            Operation::Propagate(object, slot) => Job::Propagate(self.value(object)?, *slot),
        })
    }

    fn bounds(&mut self, partition: &'e Partition) -> Outcome<Bounds<'e>> {
        let mut vector = |expr: &'e Option<_>, what| {
            expr.as_ref()
                .map(|expr| self.vector_at(expr, what))
                .transpose()
        };
        Ok(Bounds {
            partition,
            lower: vector(&partition.lower, "a bound")?,
            upper: vector(&partition.upper, "a bound")?,
            step: vector(&partition.step, "a step")?,
            width: vector(&partition.width, "a width")?,
        })
    }

    fn plan(&mut self, with: &'e WithLoop) -> Outcome<Plan<'e>> {
        let mut jobs: Vec<Job> = with
            .operations
            .iter()
            .map(|operation| self.job(operation, with.is_comprehension))
            .try_collect()?;
        let bounds: Vec<Bounds> = with
            .partitions
            .iter()
            .map(|partition| self.bounds(partition))
            .try_collect()?;
        let own_lengths = bounds
            .iter()
            .map(|bounds| bounds.index_length(&mut self.code))
            .collect_vec();
        let of_shapes = jobs.iter().filter_map(|job| {
            if let Job::Genarray { shape, .. } = job {
                Some(shape)
            } else {
                None
            }
        });
        let of_shapes = of_shapes.map(|shape| self.code.length(shape)).collect_vec();
        let is_known = |length: &Value| self.code.b.as_literal(*length).is_some();
        let common = of_shapes
            .iter()
            .chain(own_lengths.iter().flatten())
            .copied()
            .find_or_first(is_known)
            .filter(|_| !of_shapes.is_empty());
        for job in &mut jobs {
            if let (Job::Genarray { shape, .. }, Some(length)) = (job, common) {
                *shape = of_length(&mut self.code, shape.clone(), length, "the shape")?;
            }
        }
        let (mut generators, mut frames) = (Vec::new(), Vec::new());
        for (bounds, own) in bounds.into_iter().zip(own_lengths) {
            let (generator, own_frames) = self.at(bounds.partition.span, |this| {
                let frames = this.frames_of(&jobs, common.or(own))?;
                let length = frames
                    .first()
                    .map(|frame| this.code.length(frame))
                    .or(own)
                    .expect("a partition without a frame has bounds");
                Ok((bounds.generator(&mut this.code, length, &frames)?, frames))
            })?;
            generators.push(generator);
            frames.extend(own_frames);
        }
        if generators.is_empty() {
            frames.extend(self.frames_of(&jobs, common)?);
        }
        let lengths = frames
            .iter()
            .map(|frame| self.code.length(frame))
            .collect_vec();
        let agree = lengths
            .iter()
            .all(|&length| self.code.b.proves_equal(length, lengths[0]));
        frames.truncate(if agree {
            jobs.iter().filter(|job| job.is_array()).count()
        } else {
            0
        });
        let same = frames
            .iter()
            .skip(1)
            .map(|other| self.code.equal(&frames[0], other))
            .collect_vec();
        Ok(Plan {
            with,
            jobs,
            generators,
            frame: frames.into_iter().next(),
            has_one_frame: self.code.b.all(same),
        })
    }

    /// For each genarray and modarray, the shape that indices of this length run over; by default they reach scalars.
    fn frames_of(&mut self, jobs: &[Job], mut length: Option<Value>) -> Outcome<Vec<Vector>> {
        let mut frames = Vec::new();
        for job in jobs {
            let shape = match job {
                Job::Genarray { shape, .. } => shape.clone(),
                Job::Modarray(array) => {
                    let shape = self.code.shape(array);
                    let (start, rank) = (self.code.b.index(0), self.code.length(&shape));
                    let length = *length.get_or_insert(rank);
                    let fits = self.code.b.binary(BinaryOp::Le, length, rank);
                    self.code.require(
                        fits,
                        "an index of length {} is too long for the shape {}",
                        &[Shown::Scalar(length), Shown::Vector(&shape)],
                    )?;
                    self.code.slice(&shape, start, length)
                }
                Job::Fold { .. } | Job::Propagate(..) => continue,
            };
            frames.push(shape);
        }
        Ok(frames)
    }

    /// The partition's values at an index. `objects` are the variables that it propagates.
    pub(super) fn element(
        &mut self,
        partition: &'e Partition,
        index: &Vector,
        objects: &[(Slot, Val)],
    ) -> Outcome<Vec<Val>> {
        self.scoped(|this| {
            objects
                .iter()
                .for_each(|(slot, object)| this.frame.set(*slot, object.clone()));
            if let Some(slot) = partition.vector {
                let vector = this.code.vector_array(index);
                this.frame.set(slot, Val::Array(vector));
            }
            if let Some(slots) = &partition.scalars {
                for (&slot, index) in slots.iter().zip(this.code.first(index, slots.len())) {
                    let index = this.code.int_of(index);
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

    /// Whether a with-loop over so many indices is to be unrolled.
    pub(super) fn unrolls(&self, with: &WithLoop, count: i64) -> bool {
        if !(2..=SMALL).contains(&count) {
            return count <= 1;
        }
        let added = self
            .calls
            .added_size(self.tree, &self.frame.routine.uses[with.uses.clone()]);
        self.in_library() && added == 0
            || (with.size + added).max(1) * count as usize * self.code.copies <= UNROLLING_BUDGET
    }
}
