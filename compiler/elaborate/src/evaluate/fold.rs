//! Folds, and the loops that run through a generator in order.
//!
//! A pure fold whose accumulators and elements are the same few scalars becomes a with-loop of the IR, which may be
//! split. Any other carries its accumulators through `For` loops.

use itertools::{Itertools, izip};
use saccade_check::declare::Elem;
use saccade_check::tree::{Combiner, ExprKind, Fold, WithLoop};
use saccade_ir::{Axis, BinaryOp, Output, Scalar, Value, With};

use super::Evaluator;
use super::with_loop::{Job, Plan};
use crate::symbolic::Builds;
use crate::symbolic::checks::{Outcome, survive};
use crate::symbolic::control::{Control, Repetition, State, state_of, values_of};
use crate::symbolic::form::Form;
use crate::symbolic::generator::{Generator, Walk};
use crate::symbolic::shape::Cell;
use crate::symbolic::value::{Val, count, positions};
use crate::symbolic::vector::Vector;

/// The library's fold functions that treat a scalar as an array of the other operand's shape.
const ELEMENT_WISE: [&str; 7] = ["+", "*", "min", "max", "&", "|", "^"];

/// Gives the state after one more index.
type Visit<'v, 'e> = &'v mut dyn FnMut(&mut Evaluator<'e>, &Vector, State) -> Outcome<State>;

/// A walk through a generator in row-major order.
struct Tour<'t, 'e> {
    generator: &'t Generator<'e>,
    walk: Walk,
    /// The value of the only accumulator at which the tour may end.
    stop: Option<Value>,
}

impl<'e> Evaluator<'e> {
    pub(super) fn combine(
        &mut self,
        combiner: &'e Combiner,
        left: Val,
        right: Val,
    ) -> Outcome<Val> {
        self.scoped(|this| {
            this.frame.set_all(
                &[combiner.left, combiner.right],
                vec![Some(left), Some(right)],
            );
            this.value(&combiner.call)
        })
    }

    /// Joins the results of two partitions. Without a function for that, `earlier` has gone on from `later`.
    pub(super) fn merge(&mut self, fold: &'e Fold, later: Val, earlier: Val) -> Outcome<Val> {
        match &fold.merge {
            Some(merge) => self.combine(merge, later, earlier),
            None => Ok(earlier),
        }
    }

    /// The folds at these positions among the operations of a pure with-loop.
    pub(super) fn folds(&mut self, plan: &Plan<'e>, positions: &[usize]) -> Outcome<Vec<Val>> {
        let job = |&position: &usize| match &plan.jobs[position] {
            Job::Fold { fold, start, .. } => (*fold, start.clone()),
            _ => unreachable!("these operations are folds"),
        };
        let (folds, starts): (Vec<&Fold>, Vec<Val>) = positions.iter().map(job).unzip();
        let mut totals = starts.clone();
        for (done, generator) in plan.generators.iter().rev().enumerate() {
            let entry = izip!(&folds, &starts, &totals).map(|(fold, start, total)| {
                if fold.merge.is_some() { start } else { total }.clone()
            });
            let ended = self.fold_partition(plan, generator, positions, &folds, entry.collect())?;
            for (fold, total, ended) in izip!(&folds, &mut totals, ended) {
                *total = if done == 0 {
                    ended
                } else {
                    self.merge(fold, total.clone(), ended)?
                };
            }
        }
        Ok(totals)
    }

    fn fold_partition(
        &mut self,
        plan: &Plan<'e>,
        generator: &Generator<'e>,
        positions: &[usize],
        folds: &[&'e Fold],
        starts: Vec<Val>,
    ) -> Outcome<Vec<Val>> {
        let elements = |this: &mut Self, index: &Vector| {
            let values = this.element(generator.partition, index, &[])?;
            Ok(positions
                .iter()
                .map(|&position| values[position].clone())
                .collect_vec())
        };
        let tour = self.tour(generator, &plan.jobs)?;
        let key = self.key(
            generator.partition,
            starts.iter().filter_map(Val::rank).sum(),
        );
        if self.unrolled_indices(&tour.walk, Some(plan.with)).is_none() && tour.stop.is_none() {
            if !self.unit.sequential_folds.contains(&key) {
                if let Some(results) = self.splittable_fold(&tour, folds, &starts, &elements)? {
                    return Ok(results);
                }
                self.unit.sequential_folds.insert(key);
            }
            if !self.unit.unspread_folds.contains(&key) {
                if let Some(shapes) = self.shapes_to_spread_to(&tour, folds, &starts, &elements)? {
                    let inhabited = self.code.b.is_inhabited(&tour.walk.axes);
                    return self.choose_values(inhabited, |this, inhabited| {
                        if !inhabited {
                            return Ok(starts.clone());
                        }
                        let starts = izip!(&starts, &shapes)
                            .map(|(start, shape)| this.spread(start, shape))
                            .try_collect()?;
                        this.fold_partition(plan, generator, positions, folds, starts)
                    });
                }
                self.unit.unspread_folds.insert(key);
            }
        }
        values_of(self.run_tour(
            &tour,
            Some(plan.with),
            state_of(starts),
            &mut |this, index, state| {
                let next = izip!(folds, values_of(state)?, elements(this, index)?);
                next.map(|(fold, total, element)| {
                    this.combine(&fold.combine, total, element).map(Some)
                })
                .collect()
            },
        )?)
    }

    /// `fold(+, 0)` over arrays gives what it gives from an array of zeros, and from there it keeps one shape. This is
    /// the elements' shape for each such fold and `[]` for the others, or `None` if there is no such fold.
    fn shapes_to_spread_to(
        &mut self,
        tour: &Tour<'_, 'e>,
        folds: &[&'e Fold],
        starts: &[Val],
        elements: &dyn Fn(&mut Self, &Vector) -> Outcome<Vec<Val>>,
    ) -> Outcome<Option<Vec<Vec<Value>>>> {
        let spreads = izip!(folds, starts)
            .map(|(fold, start)| start.rank() == Some(0) && self.is_element_wise(fold))
            .collect_vec();
        if tour.walk.has_gaps || !spreads.contains(&true) {
            return Ok(None);
        }
        let (outside, indices) = (self.code.b.depth(), self.code.b.open_loop(&tour.walk.axes));
        let index = tour
            .generator
            .index_of_walk(&mut self.code, &tour.walk, &indices);
        let values = survive(self.perhaps(|this| elements(this, &index)))?.unwrap_or_default();
        self.code.b.close(Vec::new());
        let shape =
            |(value, spreads): (Val, bool)| match self.code.cells_visible_at(&[value], outside) {
                Some(mut cells) if spreads => cells.remove(0).storage,
                _ => Vec::new(),
            };
        let shapes = values.into_iter().zip(spreads).map(shape).collect_vec();
        Ok(shapes
            .iter()
            .any(|shape| !shape.is_empty())
            .then_some(shapes))
    }

    fn is_element_wise(&self, fold: &Fold) -> bool {
        let ExprKind::Call(call) = &fold.combine.call.kind else {
            return false;
        };
        let overloads = self.tree.overloads(call.overloads);
        overloads
            .candidates
            .iter()
            .map(|candidate| self.definitions.function(candidate.function))
            .all(|function| {
                self.definitions.in_library(function.module)
                    && ELEMENT_WISE.contains(&function.name())
            })
    }

    fn spread(&mut self, start: &Val, shape: &[Value]) -> Outcome<Val> {
        if shape.is_empty() {
            return Ok(start.clone());
        }
        self.code.require_extents(&Vector::Known(shape.to_vec()))?;
        self.code
            .tabulate(shape, &Cell::scalar(start.elem()), |_, _| {
                Ok(start.stored().clone())
            })
            .map(Val::Array)
    }

    /// `None` if the accumulators and the elements do not all keep one small shape.
    fn splittable_fold(
        &mut self,
        tour: &Tour<'_, 'e>,
        folds: &[&'e Fold],
        starts: &[Val],
        elements: &dyn Fn(&mut Self, &Vector) -> Outcome<Vec<Val>>,
    ) -> Outcome<Option<Vec<Val>>> {
        let variables = &self.frame.routine.variables;
        let has_one_type = |fold: &&Fold| {
            variables[fold.combine.left.index()].elem == variables[fold.combine.right.index()].elem
        };
        let is_spread = |start: &Val| matches!(start, Val::Array(array) if array.is_spread() && self.definitions.can_be_element(array.elem));
        if tour.walk.has_gaps || !folds.iter().all(has_one_type) || !starts.iter().all(is_spread) {
            return Ok(None);
        }
        let forms = starts
            .iter()
            .map(|start| self.code.describe(start, &mut Vec::new(), None))
            .collect_vec();
        let Some(inits) = self
            .scalars_of(&forms, starts)
            .filter(|inits| !inits.is_empty())
        else {
            return Ok(None);
        };
        self.code.b.open();
        let [lefts, rights] = [(); 2].map(|()| {
            forms
                .iter()
                .map(|form| self.code.rebuild(form, &[], &mut |b, ty| b.param(ty)))
                .collect_vec()
        });
        let combined = self.perhaps(|this| {
            izip!(folds, lefts, rights)
                .map(|(fold, left, right)| this.combine(&fold.combine, left, right))
                .collect()
        });
        let results = survive(combined)?
            .ok()
            .and_then(|values: Vec<Val>| self.scalars_of(&forms, &values));
        let combine = self.code.b.close(results.unwrap_or_default());
        if combine.results.is_empty() {
            return Ok(None);
        }
        let indices = self.code.b.open_loop(&tour.walk.axes);
        let index = tour
            .generator
            .index_of_walk(&mut self.code, &tour.walk, &indices);
        let results = survive(self.perhaps(|this| elements(this, &index)))?
            .ok()
            .and_then(|values| self.scalars_of(&forms, &values));
        let body = self.code.b.close(results.unwrap_or_default());
        if body.results.is_empty() {
            return Ok(None);
        }
        let outputs = inits.into_iter().map(Output::Combine).collect();
        let mut totals = self
            .code
            .b
            .with(
                With {
                    axes: tour.walk.axes.clone(),
                    body,
                    outputs,
                    combine: Some(combine),
                },
                &[],
            )
            .into_iter();
        Ok(Some(
            forms
                .iter()
                .map(|form| {
                    self.code.rebuild(form, &[], &mut |_, _| {
                        totals.next().expect("a total for each scalar")
                    })
                })
                .collect(),
        ))
    }

    /// The scalars of values, if they have these forms and those are all scalars.
    fn scalars_of(&mut self, forms: &[Form], values: &[Val]) -> Option<Vec<Value>> {
        let mut scalars = Vec::new();
        for (form, value) in forms.iter().zip(values) {
            let mut widened = form.clone();
            self.code.widen(&mut widened, value, &[]);
            widened.for_each_array(&mut |_, _, is_stored| *is_stored = false);
            if widened != *form {
                return None;
            }
            self.code
                .flatten(form, Some(value), &[], false, &mut scalars);
        }
        scalars
            .iter()
            .all(|&scalar| !self.code.b.ty(scalar).is_counted())
            .then_some(scalars)
    }

    fn tour<'t>(&mut self, generator: &'t Generator<'e>, jobs: &[Job]) -> Outcome<Tour<'t, 'e>> {
        let stop = match jobs {
            [
                Job::Fold {
                    stop: Some(stop), ..
                },
            ] if stop.rank() == Some(0) && matches!(stop.elem(), Elem::Base(_)) => {
                Some(stop.as_scalar())
            }
            _ => None,
        };
        Ok(Tour {
            generator,
            walk: generator.walk(&mut self.code)?,
            stop,
        })
    }

    /// Visits each index of a generator in row-major order.
    pub(super) fn run_through(
        &mut self,
        generator: &Generator<'e>,
        state: State,
        jobs: &[Job],
        visit: Visit<'_, 'e>,
    ) -> Outcome<State> {
        let tour = self.tour(generator, jobs)?;
        self.run_tour(&tour, None, state, visit)
    }

    /// The indices of a walk that is to be unrolled. Without `unrollable`, its body is never copied.
    fn unrolled_indices(
        &self,
        walk: &Walk,
        unrollable: Option<&WithLoop>,
    ) -> Option<Vec<Vec<i64>>> {
        let ranges: Vec<_> = walk
            .axes
            .iter()
            .map(|axis| {
                Some(self.code.b.as_integer(axis.lower)?..self.code.b.as_integer(axis.upper)?)
            })
            .collect::<Option<_>>()?;
        let trips = count(
            &ranges
                .iter()
                .map(|range| (range.end - range.start).max(0))
                .collect_vec(),
        );
        unrollable
            .map_or(trips <= 1, |with| self.unrolls(with, trips))
            .then(|| positions(ranges))
    }

    fn run_tour(
        &mut self,
        tour: &Tour<'_, 'e>,
        unrollable: Option<&WithLoop>,
        state: State,
        visit: Visit<'_, 'e>,
    ) -> Outcome<State> {
        let Some(all) = self.unrolled_indices(&tour.walk, unrollable) else {
            return self.run_axes(tour, &[], state, visit);
        };
        self.copied(all.len(), |this| {
            all.iter().try_fold(state, |state, position| {
                let indices = this.code.indices(position);
                this.run_axes(tour, &indices, state, visit)
            })
        })
    }

    /// The loops over the axes after those that `outer` fixes.
    fn run_axes(
        &mut self,
        tour: &Tour<'_, 'e>,
        outer: &[Value],
        state: State,
        visit: Visit<'_, 'e>,
    ) -> Outcome<State> {
        let is_witnessed = state.is_empty() && self.frame_asserts();
        let Some(&axis) = tour.walk.axes.get(outer.len()) else {
            let index = tour
                .generator
                .index_of_walk(&mut self.code, &tour.walk, outer);
            let is_held = if tour.walk.has_gaps {
                tour.generator.contains(&mut self.code, &index)
            } else {
                self.code.b.bool(true)
            };
            return self.choose_with_witness(is_held, is_witnessed, &mut |this, is_held| {
                if is_held {
                    visit(this, &index, state.clone())
                } else {
                    Ok(state.clone())
                }
            });
        };
        let key = self.key(tour.generator.partition, outer.len());
        let mut inner = |this: &mut Self, index: Value, state| {
            this.run_axes(tour, &[outer, &[index]].concat(), state, visit)
        };
        let Some(stop) = tour.stop else {
            return self.repeat_with_witness(
                key,
                Repetition::For(axis),
                is_witnessed,
                state,
                &mut |this, index, state| {
                    Ok((
                        None,
                        inner(this, index.expect("a For has an index"), state)?,
                    ))
                },
            );
        };
        let (first, entry) = self.until(axis, axis.lower, stop, state);
        let mut state = self.repeat(
            Some(key),
            Repetition::While(first),
            entry,
            &mut |this, _, mut state| {
                let index = this.code.b.to_index(
                    state
                        .pop()
                        .flatten()
                        .expect("the index is carried")
                        .as_scalar(),
                );
                this.code.b.assume_within(index, axis);
                let (state, next) = (inner(this, index, state)?, this.code.b.plus(index, 1));
                let (again, state) = this.until(axis, next, stop, state);
                Ok((Some(again), state))
            },
        )?;
        state.pop();
        Ok(state)
    }

    /// Whether a foldfix goes on at this index, and its state with the index last.
    fn until(&mut self, axis: Axis, index: Value, stop: Value, mut state: State) -> (Value, State) {
        let mut goes_on = self.code.b.less(index, axis.upper);
        if let Some(total) = state[0].as_ref().filter(|total| total.rank() == Some(0)) {
            let differs = self.code.b.binary(BinaryOp::Ne, total.as_scalar(), stop);
            goes_on = self.code.b.and(goes_on, differs);
        }
        state.push(Some(Val::scalar(
            Elem::INT,
            self.code.b.convert(index, Scalar::I32),
        )));
        (goes_on, state)
    }
}
