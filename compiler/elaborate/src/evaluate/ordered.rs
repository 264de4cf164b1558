//! With-loops that run in the order of the language: each partition in row-major order, the last partition first.
//!
//! Each element is computed once, since it may have effects. So if only an element can tell the shape of a genarray,
//! the array is made when the first one is there.

use itertools::{Itertools, izip};
use saccade_check::declare::Elem;
use saccade_check::tree::Slot;

use super::Evaluator;
use super::with_array::Probed;
use super::with_loop::{Job, Plan};
use crate::symbolic::checks::{Leniency, Outcome};
use crate::symbolic::control::{Control, state_of, values_of};
use crate::symbolic::generate::Generate;
use crate::symbolic::generator::{Generator, any_contains};
use crate::symbolic::shape::Cell;
use crate::symbolic::value::Val;
use crate::symbolic::vector::Vector;

impl<'e> Evaluator<'e> {
    /// The state has a value for each operation and then, if some genarrays wait for their shape, whether they have it.
    pub(super) fn in_order(&mut self, plan: &Plan<'e>) -> Outcome<Vec<Val>> {
        let (mut state, waiting) = self.initial_values(plan)?;
        let has_arrays = plan.jobs.iter().any(Job::is_array);
        let starts = state.clone();
        for (position, generator) in plan.generators.iter().enumerate().rev() {
            let mut entry = state.clone();
            for (job, start, value) in izip!(&plan.jobs, &starts, &mut entry) {
                if matches!(job, Job::Fold { fold, .. } if fold.merge.is_some()) {
                    *value = start.clone();
                }
            }
            let earlier = if has_arrays && plan.frame.is_some() {
                &plan.generators[..position]
            } else {
                &[]
            };
            let ended = self.run_through(
                generator,
                state_of(entry),
                &plan.jobs,
                &mut |this, index, state| {
                    let taken = any_contains(&mut this.code, earlier, index);
                    this.choose(taken, &mut |this, taken| match taken {
                        true => Ok(state.clone()),
                        false => this
                            .step(plan, generator, index, values_of(state.clone())?, &waiting)
                            .map(state_of),
                    })
                },
            )?;
            let mut ended = values_of(ended)?;
            for (job, before, value) in izip!(&plan.jobs, &state, &mut ended) {
                if let Job::Fold { fold, .. } = job
                    && position + 1 < plan.generators.len()
                {
                    *value = self.merge(fold, before.clone(), value.clone())?;
                }
            }
            state = ended;
        }
        // With no element at all, one at index zero gives the shape.
        self.make_waiting_arrays(plan, &mut state, &waiting, &|this| {
            this.sample(plan, &waiting, Leniency::Indices)
        })?;
        state.truncate(plan.jobs.len());
        Ok(state)
    }

    /// The first state, and the positions of the genarrays that wait for an element to give their shape.
    fn initial_values(&mut self, plan: &Plan<'e>) -> Outcome<(Vec<Val>, Vec<usize>)> {
        let mut bare = plan
            .jobs
            .iter()
            .positions(|job| matches!(job, Job::Genarray { default: None, .. }))
            .collect_vec();
        let probed = if bare.is_empty() {
            Probed::Cells(Vec::new())
        } else {
            self.try_probe(plan, &bare)?
        };
        let mut cell_shapes = match probed {
            Probed::Cells(cells) => {
                bare.clear();
                cells.into_iter().map(|cell| cell.storage).collect_vec()
            }
            Probed::Ranks(ranks) => ranks
                .into_iter()
                .map(|rank| self.code.indices(&vec![0; rank.unwrap_or(1)]))
                .collect(),
        }
        .into_iter();
        let mut state = Vec::new();
        for job in &plan.jobs {
            state.push(match job {
                Job::Genarray {
                    shape,
                    default: Some(default),
                    ..
                } => {
                    let default = self.code.settled(default.clone())?;
                    let cell = self.code.cell(&default);
                    self.blank_array(shape, &cell, Some(&default))?
                }
                Job::Genarray {
                    elem,
                    shape,
                    default: None,
                } => {
                    let cell = self.code.cell_of(
                        *elem,
                        Vector::Known(cell_shapes.next().expect("each has been probed")),
                    )?;
                    self.blank_array(shape, &cell, None)?
                }
                Job::Modarray(value)
                | Job::Fold { start: value, .. }
                | Job::Propagate(value, _) => value.clone(),
            });
        }
        if !bare.is_empty() {
            state.push(Val::scalar(Elem::BOOL, self.code.b.bool(false)));
        }
        Ok((state, bare))
    }

    /// An array of defaults, or else of zeros.
    fn blank_array(&mut self, frame: &Vector, cell: &Cell, default: Option<&Val>) -> Outcome<Val> {
        let storage = self.code.storage(frame)?;
        let arrays = self.generate(
            &storage,
            std::slice::from_ref(cell),
            false,
            &mut |this, _| {
                Ok(vec![Val::Array(match default {
                    Some(default) => default.stored().clone(),
                    None => this.code.zeros(cell.elem, cell.storage.clone()),
                })])
            },
        )?;
        self.framed(&arrays[0], frame, cell)
    }

    /// Makes the genarrays that wait for their shape, unless that has been done. `models` gives an element of each.
    fn make_waiting_arrays(
        &mut self,
        plan: &Plan<'e>,
        state: &mut [Val],
        waiting: &[usize],
        models: &dyn Fn(&mut Self) -> Outcome<Vec<Val>>,
    ) -> Outcome<()> {
        let Some(are_made) = state.get(plan.jobs.len()).map(Val::as_scalar) else {
            return Ok(());
        };
        let arrays = self.choose_values(are_made, |this, are_made| {
            if are_made {
                return Ok(waiting.iter().map(|&at| state[at].clone()).collect());
            }
            let mut arrays = Vec::new();
            for (&at, model) in waiting.iter().zip(models(this)?) {
                let Job::Genarray { shape, .. } = &plan.jobs[at] else {
                    unreachable!("only a genarray waits")
                };
                let cell = this.code.cell(&model);
                arrays.push(this.blank_array(shape, &cell, None)?);
            }
            Ok(arrays)
        })?;
        for (&at, array) in waiting.iter().zip(arrays) {
            state[at] = array;
        }
        state[plan.jobs.len()] = Val::scalar(Elem::BOOL, self.code.b.bool(true));
        Ok(())
    }

    /// The state after one more index.
    fn step(
        &mut self,
        plan: &Plan<'e>,
        generator: &Generator<'e>,
        index: &Vector,
        mut state: Vec<Val>,
        waiting: &[usize],
    ) -> Outcome<Vec<Val>> {
        let elements = self.element(generator.partition, index, &propagated(&plan.jobs, &state))?;
        self.make_waiting_arrays(plan, &mut state, waiting, &|_| {
            Ok(waiting.iter().map(|&at| elements[at].clone()).collect())
        })?;
        for (job, value, element) in izip!(&plan.jobs, &mut state, elements) {
            *value = match job {
                Job::Genarray { .. } | Job::Modarray(_) => {
                    self.code.update(value, index, &element)?
                }
                Job::Fold { fold, .. } => self.combine(&fold.combine, value.clone(), element)?,
                Job::Propagate(..) => element,
            };
        }
        Ok(state)
    }
}

/// The variable and present value of each object that is propagated.
fn propagated(jobs: &[Job], state: &[Val]) -> Vec<(Slot, Val)> {
    let object = |(job, value): (&Job, &Val)| {
        if let Job::Propagate(_, slot) = job {
            Some(((*slot)?, value.clone()))
        } else {
            None
        }
    };
    jobs.iter().zip(state).filter_map(object).collect()
}
