//! The genarrays and modarrays of pure with-loops.
//!
//! A genarray is one with-loop over its whole shape, whose body chooses among the partitions. A modarray of known rank
//! visits only the boxes of its partitions. Partitions with steps are left to [`super::with_steps`] where that pays.

use itertools::Itertools;
use saccade_check::tree::{Expr, ExprKind, Operation};
use saccade_ir::{Axis, Value};

use super::Evaluator;
use super::with_loop::{Job, Plan};
use crate::symbolic::Builds;
use crate::symbolic::checks::{Leniency, Outcome};
use crate::symbolic::control::Control;
use crate::symbolic::generate::{DIFFERENT_CELLS, Generate};
use crate::symbolic::generator::{Generator, any_contains};
use crate::symbolic::select::Cells;
use crate::symbolic::shape::Cell;
use crate::symbolic::value::{Array, Val, count};
use crate::symbolic::vector::Vector;

/// What an array holds where no partition reaches.
pub(super) enum Filler {
    Default(Array),
    Old(Array),
    Zero,
}

/// The arrays that are built together.
pub(super) struct Targets<'p> {
    pub frame: &'p Vector,
    /// Their positions among the operations.
    pub positions: &'p [usize],
    pub cells: Vec<Cell>,
    pub fillers: Vec<Filler>,
}

pub(super) enum Probed {
    Cells(Vec<Cell>),
    /// The extents are known only once an element has been computed.
    Ranks(Vec<Option<usize>>),
}

fn pick(values: Vec<Val>, positions: &[usize]) -> Vec<Val> {
    positions
        .iter()
        .map(|&position| values[position].clone())
        .collect()
}

impl<'e> Evaluator<'e> {
    /// Each copy of a loop would get several adjoint loops, where the rolled one gets a contraction.
    fn has_differentiated_loops(
        &mut self,
        plan: &Plan<'e>,
        frame: &Vector,
        storage: &[Value],
    ) -> bool {
        const MOST_COPIES: i64 = 4;
        let is_long = self
            .code
            .literals(storage)
            .is_some_and(|shape| count(&shape) > MOST_COPIES);
        let [only] = &plan.generators[..] else {
            return false;
        };
        if self.derivative_order == 0
            || self.in_library()
            || !is_long
            || !only.covers(&self.code, frame)
        {
            return false;
        }
        let found = self.try_out(|this| {
            let first = this.code.indices(&vec![0; storage.len()]);
            let index = this.code.index_within(frame, &first);
            this.element(only.partition, &index, &[])?;
            Ok(this.code.b.has_loops())
        });
        matches!(found, Ok(Some(true)))
    }

    pub(super) fn arrays(
        &mut self,
        plan: &Plan<'e>,
        frame: &Vector,
        positions: &[usize],
    ) -> Outcome<Vec<Val>> {
        let storage = self.code.storage(frame)?;
        let unroll = self
            .code
            .literals(&storage)
            .is_some_and(|shape| self.unrolls(plan.with, count(&shape)))
            && !self.has_differentiated_loops(plan, frame, &storage);
        let has_no_default =
            |&position: &usize| matches!(plan.jobs[position], Job::Genarray { default: None, .. });
        if let [only] = &plan.generators[..]
            && positions.iter().all(has_no_default)
            && only.covers(&self.code, frame)
        {
            let built = self.generate_unshaped(&storage, unroll, &mut |this, indices| {
                let index = this.code.index_within(frame, indices);
                Ok(pick(this.element(only.partition, &index, &[])?, positions))
            })?;
            if let Some(built) = built {
                return built
                    .iter()
                    .map(|(array, cell)| self.framed(array, frame, cell))
                    .collect();
            }
        }
        let targets = self.targets(plan, frame, positions)?;
        let unroll = unroll
            && targets
                .cells
                .iter()
                .all(|cell| self.code.small_shape(&cell.storage).is_some());
        let arrays = match !unroll && self.visits_only_steps(plan, &targets) {
            true => self.stepped_arrays(plan, &targets)?,
            false => self.dense_arrays(plan, &targets, unroll)?,
        };
        self.finish_arrays(plan, &targets, &arrays)
    }

    /// Visits whole boxes, and tests each index against the partitions.
    pub(super) fn dense_arrays(
        &mut self,
        plan: &Plan<'e>,
        targets: &Targets,
        unroll: bool,
    ) -> Outcome<Vec<Array>> {
        match (&targets.fillers[..], targets.frame) {
            ([Filler::Old(old)], Vector::Known(extents)) if !unroll && !extents.is_empty() => {
                Ok(vec![self.modify(plan, targets, old)?])
            }
            _ => {
                let storage = self.code.storage(targets.frame)?;
                self.generate(&storage, &targets.cells, unroll, &mut |this, indices| {
                    this.cells_at_index(targets, &plan.generators, indices)
                })
            }
        }
    }

    fn finish_arrays(
        &mut self,
        plan: &Plan<'e>,
        targets: &Targets,
        arrays: &[Array],
    ) -> Outcome<Vec<Val>> {
        let finish = |((array, cell), &position)| match &plan.jobs[position] {
            Job::Modarray(old) => {
                let shape = self.code.shape(old);
                self.code.shaped(array, &shape)
            }
            _ => self.framed(array, targets.frame, cell),
        };
        arrays
            .iter()
            .zip(&targets.cells)
            .zip(targets.positions)
            .map(finish)
            .collect()
    }

    pub(super) fn framed(&mut self, array: &Array, frame: &Vector, cell: &Cell) -> Outcome<Val> {
        match self.code.concat(frame, &cell.shape) {
            Vector::Known(extents) if extents.len() == array.extents.len() => {
                self.code.limit_rank(extents.len())?;
                Ok(Val::Array(array.clone()))
            }
            shape => {
                if !cell.storage.is_empty() {
                    self.code.storage(&shape)?;
                }
                self.code.shaped(array, &shape)
            }
        }
    }

    fn targets<'p>(
        &mut self,
        plan: &Plan<'e>,
        frame: &'p Vector,
        positions: &'p [usize],
    ) -> Outcome<Targets<'p>> {
        let bare = positions
            .iter()
            .copied()
            .filter(|&at| matches!(plan.jobs[at], Job::Genarray { default: None, .. }))
            .collect_vec();
        let mut probed = if bare.is_empty() {
            Vec::new()
        } else {
            self.probe(plan, &bare)?
        }
        .into_iter();
        let mut targets = Targets {
            frame,
            positions,
            cells: Vec::new(),
            fillers: Vec::new(),
        };
        for &position in positions {
            let (cell, filler) = match &plan.jobs[position] {
                Job::Genarray {
                    default: Some(default),
                    ..
                } => {
                    let default = self.code.settled(default.clone())?;
                    (
                        self.code.cell(&default),
                        Filler::Default(default.stored().clone()),
                    )
                }
                Job::Modarray(old) => {
                    let length = self.code.length(frame);
                    let Cells { array, cell, .. } = self.code.cells(old, length)?;
                    (cell, Filler::Old(array))
                }
                _ => (
                    probed
                        .next()
                        .expect("each genarray without a default is probed"),
                    Filler::Zero,
                ),
            };
            targets.cells.push(cell);
            targets.fillers.push(filler);
        }
        Ok(targets)
    }

    /// The shapes of the elements, from the last partition at its first index, or at zero if it has none.
    fn probe(&mut self, plan: &Plan<'e>, positions: &[usize]) -> Outcome<Vec<Cell>> {
        if let Probed::Cells(cells) = self.try_probe(plan, positions)? {
            return Ok(cells);
        }
        let inhabited = plan
            .generators
            .last()
            .expect("a genarray has a default or a partition")
            .is_inhabited(&mut self.code);
        let leniency = if self.code.holds(inhabited) {
            Leniency::Strict
        } else {
            Leniency::Calls
        };
        Ok(self
            .sample(plan, positions, leniency)?
            .iter()
            .map(|value| self.code.cell(value))
            .collect())
    }

    /// What is known of those shapes without any code that runs.
    pub(super) fn try_probe(&mut self, plan: &Plan<'e>, positions: &[usize]) -> Outcome<Probed> {
        let Some(values) =
            self.try_out(|this| this.sample(plan, positions, Leniency::Conditions))?
        else {
            let scalar = |&position: &usize| match plan.jobs[position] {
                Job::Genarray { elem, .. } => Cell::scalar(elem),
                _ => unreachable!("only genarrays are probed"),
            };
            return Ok(Probed::Cells(positions.iter().map(scalar).collect()));
        };
        let Some(cells) = self.code.cells_visible_at(&values, self.code.b.depth()) else {
            return Ok(Probed::Ranks(values.iter().map(Val::rank).collect()));
        };
        cells
            .iter()
            .try_for_each(|cell| self.code.require_extents(&cell.shape))?;
        Ok(Probed::Cells(cells))
    }

    pub(super) fn sample(
        &mut self,
        plan: &Plan<'e>,
        positions: &[usize],
        leniency: Leniency,
    ) -> Outcome<Vec<Val>> {
        let last = plan
            .generators
            .last()
            .expect("a genarray has a default or a partition");
        let (inhabited, zero) = (last.is_inhabited(&mut self.code), self.code.b.index(0));
        let index = self
            .code
            .zip([&last.lower], |b, [lower]| b.select(inhabited, lower, zero));
        let objects = plan.jobs.iter().filter_map(|job| {
            if let Job::Propagate(object, slot) = job {
                Some(((*slot)?, object.clone()))
            } else {
                None
            }
        });
        let objects = objects.collect_vec();
        Ok(pick(
            self.leniently(leniency, |this| {
                this.element(last.partition, &index, &objects)
            })?,
            positions,
        ))
    }

    /// The cells at one place of the frame's storage: those of the first generator that holds it, or the fillers.
    pub(super) fn cells_at_index(
        &mut self,
        targets: &Targets,
        generators: &[Generator<'e>],
        indices: &[Value],
    ) -> Outcome<Vec<Val>> {
        let Some((generator, later)) = generators.split_first() else {
            let filler = |(filler, cell): (&Filler, &Cell)| match filler {
                Filler::Default(default) => default.clone(),
                Filler::Old(old) => self.code.select_stored(old, indices),
                Filler::Zero => self.code.zeros(cell.elem, cell.storage.clone()),
            };
            return Ok(targets
                .fillers
                .iter()
                .zip(&targets.cells)
                .map(filler)
                .map(Val::Array)
                .collect());
        };
        let index = self.code.index_within(targets.frame, indices);
        let inside = if generator.covers(&self.code, targets.frame) {
            self.code.b.bool(true)
        } else {
            generator.contains(&mut self.code, &index)
        };
        self.choose_values(inside, |this, inside| match inside {
            true => this.cells_of(targets, generator, &index),
            false => this.cells_at_index(targets, later, indices),
        })
    }

    pub(super) fn cells_of(
        &mut self,
        targets: &Targets,
        generator: &Generator<'e>,
        index: &Vector,
    ) -> Outcome<Vec<Val>> {
        let partition = generator.partition;
        let values = pick(self.element(partition, index, &[])?, targets.positions);
        self.at(partition.values[0].span, |this| {
            values
                .iter()
                .zip(&targets.cells)
                .map(|(value, cell)| {
                    Ok(Val::Array(this.code.conform(
                        value,
                        cell,
                        DIFFERENT_CELLS,
                    )?))
                })
                .collect()
        })
    }

    /// A modarray whose index has a known length. Partitions that do not read the array update it one after another.
    fn modify(&mut self, plan: &Plan<'e>, targets: &Targets, old: &Array) -> Outcome<Array> {
        let boxes = plan
            .generators
            .iter()
            .map(|generator| self.box_of(generator))
            .collect_vec();
        let is_read = match &plan.with.operations[targets.positions[0]] {
            Operation::Modarray(Expr {
                kind: ExprKind::Variable(slot),
                ..
            }) => plan
                .generators
                .iter()
                .any(|generator| generator.partition.reads.contains(slot)),
            _ => false,
        };
        if is_read && boxes.len() > 1 {
            let axes = self.hull(&boxes, &old.extents);
            return self.replace_box(old, axes, &targets.cells, |this, indices| {
                this.cells_at_index(targets, &plan.generators, indices)
            });
        }
        let mut array = old.clone();
        for (position, (generator, axes)) in plan.generators.iter().zip(boxes).enumerate() {
            array = self.replace_box(&array, axes, &targets.cells, |this, indices| {
                let index = Vector::Known(indices.to_vec());
                let (taken, inside) = (
                    any_contains(&mut this.code, &plan.generators[..position], &index),
                    generator.contains(&mut this.code, &index),
                );
                let free = this.code.b.not(taken);
                let is_own = this.code.b.and(inside, free);
                this.choose_values(is_own, |this, is_own| match is_own {
                    true => this.cells_of(targets, generator, &index),
                    false => Ok(vec![Val::Array(this.code.select_stored(&array, indices))]),
                })
            })?;
        }
        Ok(array)
    }

    fn box_of(&mut self, generator: &Generator) -> Vec<Axis> {
        let reach = generator.reach(&mut self.code);
        let [lower, upper] = [&generator.lower, &reach]
            .map(|bound| bound.known().expect("the index has a known length"));
        lower
            .iter()
            .zip(upper)
            .map(|(&lower, &upper)| Axis { lower, upper })
            .collect()
    }

    /// A box within the extents that holds all of these. An empty one may lie outside.
    fn hull(&mut self, boxes: &[Vec<Axis>], extents: &[Value]) -> Vec<Axis> {
        let axis = |at: usize| {
            let lower = boxes.iter().fold(boxes[0][at].lower, |lower, axes| {
                self.code.b.min(lower, axes[at].lower)
            });
            let upper = boxes.iter().fold(boxes[0][at].upper, |upper, axes| {
                self.code.b.max(upper, axes[at].upper)
            });
            let zero = self.code.b.index(0);
            Axis {
                lower: self.code.b.max(lower, zero),
                upper: self.code.b.min(upper, extents[at]),
            }
        };
        (0..boxes[0].len()).map(axis).collect()
    }
}
