//! The loops of one with-loop, as its plan lays them out.

use crate::periods::{self, LongPeriod};
use crate::short_folds;
use itertools::Itertools;
use saccade_analysis::End;
use saccade_ir::*;

use crate::contraction::contraction_or_loops;
use crate::grouping::{OF_ROWS, OF_SCALARS, OF_VECTORS};
use crate::lowering::Lowering;
use crate::placement::Destination;
use crate::schedule::{Nest, Plan, Setting};

/// What becomes of one output's elements.
#[derive(Clone)]
pub enum Sink {
    Array(Destination),
    Fold(BinaryOp),
    Combine,
}

/// A with-loop that is being lowered. Its box is not empty.
pub struct Job<'j, 'a> {
    pub nest: &'j Nest<'a>,
    pub plan: &'j Plan,
    /// In the with-loop's order.
    pub axes: Vec<Axis>,
    pub sinks: Vec<Sink>,
    /// The body reads elements that it then overwrites.
    pub reads_own_output: bool,
}

impl<'j, 'a> Job<'j, 'a> {
    pub fn with_plan(&self, plan: &'j Plan) -> Self {
        Self {
            nest: self.nest,
            plan,
            axes: self.axes.clone(),
            sinks: self.sinks.clone(),
            reads_own_output: self.reads_own_output,
        }
    }

    /// The axes that become loops, outermost first.
    pub fn loops(&self) -> Vec<Axis> {
        self.plan
            .order
            .iter()
            .map(|&axis| self.axes[axis])
            .collect()
    }

    pub fn folds(&self) -> impl Iterator<Item = &Sink> {
        self.sinks
            .iter()
            .filter(|sink| !matches!(sink, Sink::Array(_)))
    }
}

/// What a sweep runs over: a part of a whole axis, both of which count in steps of `step` indices.
pub struct Steps {
    pub part: Axis,
    pub whole: Axis,
    pub step: i64,
    /// Unless this holds, the general body does all of it.
    pub lanes_if: Option<Value>,
}

impl Steps {
    pub fn single(part: Axis, whole: Axis) -> Self {
        Self {
            part,
            whole,
            step: 1,
            lanes_if: None,
        }
    }
}

/// The folds' values so far.
#[derive(Clone)]
pub struct Totals {
    pub values: Vec<Value>,
    /// Whether the values of `Combine` folds mean anything yet: they have no identity to start a block from.
    pub started: Value,
}

impl Totals {
    fn carried(mut self) -> Vec<Value> {
        self.values.push(self.started);
        self.values
    }

    fn from_carried(mut values: Vec<Value>) -> Self {
        Self {
            started: values.pop().expect("the flag is carried last"),
            values,
        }
    }
}

impl<'a> Lowering<'a> {
    /// Builds all the loops, and gives the results of the folds.
    pub fn run(&mut self, job: &Job<'_, 'a>, starts: Vec<Value>) -> Vec<Value> {
        match &job.plan.contraction {
            Some(blocking) => contraction_or_loops(self, job, blocking),
            None => self.loops(job, starts),
        }
    }

    pub fn loops(&mut self, job: &Job<'_, 'a>, starts: Vec<Value>) -> Vec<Value> {
        if job.plan.interleaved {
            self.interleaved_if_short(job, starts)
        } else {
            self.planned_loops(job, starts)
        }
    }

    pub fn planned_loops(&mut self, job: &Job<'_, 'a>, starts: Vec<Value>) -> Vec<Value> {
        if job.plan.is_cut() {
            return self.in_tiles(job, starts);
        }
        if job.plan.parallel || job.plan.tile_width.is_some() {
            return self.in_blocks(job, starts);
        }
        let totals = Totals {
            values: starts,
            started: self.builder().bool(true),
        };
        if job.plan.order.is_empty() {
            return self.rounds(job, &[], Some(totals)).values;
        }
        self.serially(job, &[], totals).values
    }

    fn serially(&mut self, job: &Job<'_, 'a>, outer: &[Value], totals: Totals) -> Totals {
        let loops = job.loops();
        let axis = loops[outer.len()];
        if outer.len() + 1 == loops.len() {
            return self.row(job, outer, axis, totals);
        }
        self.in_groups(job, OF_ROWS, axis, totals, |this, part, totals| {
            this.carry_part(part, axis, totals, |this, index, totals| {
                this.serially(job, &[outer, &[index]].concat(), totals)
            })
        })
    }

    /// A loop that carries the totals.
    pub fn carry(
        &mut self,
        axis: Axis,
        totals: Totals,
        body: impl FnOnce(&mut Self, Value, Totals) -> Totals,
    ) -> Totals {
        self.carry_part(axis, axis, totals, body)
    }

    /// The same over a part of an axis.
    fn carry_part(
        &mut self,
        part: Axis,
        whole: Axis,
        totals: Totals,
        body: impl FnOnce(&mut Self, Value, Totals) -> Totals,
    ) -> Totals {
        let settled = self
            .builder()
            .as_literal(totals.started)
            .map(|_| totals.started);
        let carried = self.repeat(part, totals.carried(), |this, index, carried| {
            this.builder().assume_within(index, whole);
            this.enter_inner_loop(index, whole);
            let mut totals = Totals::from_carried(carried);
            totals.started = settled.unwrap_or(totals.started);
            body(this, index, totals).carried()
        });
        let totals = Totals::from_carried(carried);
        Totals {
            started: settled.unwrap_or(totals.started),
            ..totals
        }
    }

    /// The innermost loop, over a part of its axis that is not empty.
    pub fn row(
        &mut self,
        job: &Job<'_, 'a>,
        outer: &[Value],
        part: Axis,
        totals: Totals,
    ) -> Totals {
        let sizes = match job.plan.vector_unroll {
            Some(_) => OF_VECTORS,
            None if outer.is_empty() => OF_SCALARS,
            None => OF_ROWS,
        };
        if let Some(narrow) = self.narrow_sums(job) {
            return self.in_narrow_groups(&narrow, part, totals, |this, part, totals| {
                this.run_of_row(job, outer, part, totals)
            });
        }
        self.in_groups(job, sizes, part, totals, |this, part, totals| {
            match (LongPeriod::find(job), periods::short_period(job)) {
                (Some(period), _) => period.each(this, job, outer, part, totals),
                (None, Some(length)) => {
                    periods::by_short_periods(this, job, length, outer, part, totals)
                }
                (None, None) => this.run_of_row(job, outer, part, totals),
            }
        })
    }

    pub fn run_of_row(
        &mut self,
        job: &Job<'_, 'a>,
        outer: &[Value],
        part: Axis,
        totals: Totals,
    ) -> Totals {
        let whole = job.loops()[outer.len()];
        if job.plan.vector_unroll.is_some() {
            return self.sweep_steps(job, outer, Steps::single(part, whole), totals);
        }
        if let Some(are_short) = short_folds::across_rows(self, job) {
            let plan = Plan {
                vector_unroll: Some(1),
                ..job.plan.clone()
            };
            let steps = Steps {
                lanes_if: Some(are_short),
                ..Steps::single(part, whole)
            };
            return self.sweep_steps(&job.with_plan(&plan), outer, steps, totals);
        }
        self.carry_part(part, whole, totals, |this, index, totals| {
            let iteration = |this: &mut Self, index: &[Value], totals| {
                this.rounds(job, &[outer, index].concat(), Some(totals))
            };
            match job.plan.interleaved {
                true => this.carry(
                    job.axes[job.axes.len() - 1],
                    totals,
                    |this, last, totals| iteration(this, &[index, last], totals),
                ),
                false => iteration(this, &[index], totals),
            }
        })
    }

    /// The innermost loop in lanes.
    pub fn sweep_steps(
        &mut self,
        job: &Job<'_, 'a>,
        outer: &[Value],
        Steps {
            part,
            whole,
            step,
            lanes_if,
        }: Steps,
        totals: Totals,
    ) -> Totals {
        let row = job.loops()[outer.len()];
        let newest = short_folds::newest_end(self, job);
        let rounds = |this: &mut Self, index: &[Value]| {
            if let (Some(interior), builder) = (&mut this.interior, &mut this.copier.builder) {
                let is_old = newest.map(|end| short_folds::is_old(builder, index[0], whole, end));
                for condition in lanes_if.into_iter().chain(is_old) {
                    interior.require_condition(builder, condition);
                }
            }
            let builder = this.builder();
            builder.assume_within(index[0], whole);
            let first = builder.times(index[0], step);
            if step > 1 {
                let last = builder.plus(first, step - 1);
                builder.assume_within(first, row);
                builder.assume_within(last, row);
            }
            this.rounds(job, &[outer, &[first], &index[1..]].concat(), None)
        };
        let op = |sink: &Sink| {
            if let Sink::Fold(op) = sink {
                *op
            } else {
                unreachable!("lanes hold only known folds")
            }
        };
        // A narrow group sums in another type than the with-loop.
        let types = totals
            .values
            .iter()
            .map(|&total| self.builder().element(total))
            .collect_vec();
        let folds = job.folds().map(op).zip(totals.values).collect_vec();
        let stepping = Stepping {
            unroll: job.plan.vector_unroll.expect("the plan has lanes"),
            repeatable: folds.is_empty() && !job.reads_own_output,
            recurs: !outer.is_empty() || job.nest.setting != Setting::Outermost,
            fills: !job.reads_own_output
                && (!job.nest.with.outputs.iter().any(|to| matches!(to, Output::Into(_)))
                    // A process fills its part of a new array in a few pieces.
                    || self.cut_axis(job.nest.with).is_some()),
            trails: newest == Some(End::Upper),
            ..Stepping::PLAIN
        };
        let interleaved = job.plan.interleaved.then(|| self.interleaved_row(job));
        let values = self.sweep_row(
            part,
            whole,
            interleaved.as_ref(),
            folds,
            stepping,
            &|this, index| {
                let elements = rounds(this, index).values;
                elements
                    .into_iter()
                    .zip(&types)
                    .map(|(element, &scalar)| this.builder().convert(element, scalar))
                    .collect()
            },
        );
        Totals {
            values,
            started: totals.started,
        }
    }

    pub fn accumulate(
        &mut self,
        job: &Job<'_, 'a>,
        mut totals: Totals,
        elements: Vec<Value>,
    ) -> Totals {
        let mut combined = Vec::new();
        for (at, sink) in job.folds().enumerate() {
            match sink {
                Sink::Fold(op) => {
                    totals.values[at] = self.fold_in(*op, totals.values[at], elements[at])
                }
                _ => combined.push(at),
            }
        }
        if let Some(combine) = &job.nest.with.combine {
            let pick = |values: &[Value]| combined.iter().map(|&at| values[at]).collect_vec();
            let arguments = [pick(&totals.values), pick(&elements)].concat();
            let results = self.within(Setting::Nested, |this| {
                this.choose(totals.started, |this, started| {
                    if started {
                        this.inline(combine, &arguments)
                    } else {
                        pick(&elements)
                    }
                })
            });
            combined
                .iter()
                .zip(results)
                .for_each(|(&at, result)| totals.values[at] = result);
        }
        Totals {
            started: self.builder().bool(true),
            ..totals
        }
    }

    pub fn fold_in(&mut self, op: BinaryOp, total: Value, element: Value) -> Value {
        let fuses = self.settings.fuses();
        self.builder().fold_in(op, total, element, fuses)
    }

    pub fn within<T>(&mut self, setting: Setting, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.setting;
        self.setting = outer.max(setting);
        let built = build(self);
        self.setting = outer;
        built
    }

    /// Builds the body at one index of the loops, once for each index of the unrolled axes, and then all the stores.
    /// The folds take in each round's elements at once, which frees their registers. Without totals, they start at the first.
    fn rounds(
        &mut self,
        job: &Job<'_, 'a>,
        looped: &[Value],
        mut totals: Option<Totals>,
    ) -> Totals {
        let builder = self.builder();
        let choices = job.axes.iter().enumerate().map(|(at, &axis)| {
            match job.plan.order.iter().position(|&a| a == at) {
                Some(position) => match job.plan.jam {
                    Some((jammed, factor)) if jammed == at => (0..factor)
                        .map(|offset| builder.plus(looped[position], offset))
                        .collect(),
                    _ => vec![looped[position]],
                },
                None if job.plan.interleaved && at + 1 == job.axes.len() => {
                    vec![looped[looped.len() - 1]]
                }
                None => {
                    let length = builder
                        .static_length(axis)
                        .expect("an unrolled axis has a constant length");
                    (0..length)
                        .map(|offset| builder.plus(axis.lower, offset))
                        .collect()
                }
            }
        });
        let rounds = choices.collect_vec().into_iter().multi_cartesian_product();
        let mut stores = Vec::new();
        // Loads that go straight into their products need no register, and gcc spills the totals if they come between.
        let rounds = rounds.collect_vec();
        let at_once = if only_multiplies(&job.nest.with.body, self.source()) {
            rounds.len().max(1)
        } else {
            1
        };
        for group in rounds.chunks(at_once) {
            let elements = group
                .iter()
                .map(|index| self.round(job, index, &mut stores))
                .collect_vec();
            self.builder().site = job.nest.statement.site;
            let started = self.builder().bool(true);
            for values in elements {
                totals = Some(match totals {
                    Some(totals) => self.accumulate(job, totals, values),
                    None => Totals { values, started },
                });
            }
        }
        stores
            .into_iter()
            .for_each(|(to, value): (Destination, Value)| self.store(to.buffer, to.prefix, value));
        totals.expect("there is an element")
    }

    fn round(
        &mut self,
        job: &Job<'_, 'a>,
        index: &[Value],
        stores: &mut Vec<(Destination, Value)>,
    ) -> Vec<Value> {
        let body = &job.nest.with.body;
        let mut offered = Vec::new();
        for (sink, &cell) in job.sinks.iter().zip(&body.results) {
            if let Sink::Array(to) = sink
                && self.settings.optimise
                && !job.reads_own_output
                && self.source().ty(cell).is_counted()
                && is_made_only_to_be_given(cell, body)
            {
                let place = to.at(self.builder(), index);
                self.placement.offers.insert(cell, place);
                offered.push(cell);
            }
        }
        // The with-loops within one that must run in order may still use the threads.
        let setting = if job.nest.has_effects {
            Setting::Outermost
        } else {
            Setting::Nested
        };
        let results = self.within(setting, |this| this.inline(body, index));
        let mut elements = Vec::new();
        for ((sink, cell), value) in job.sinks.iter().zip(&body.results).zip(results) {
            match sink {
                Sink::Array(_)
                    if offered.contains(cell) && self.placement.offers.remove(cell).is_none() => {}
                Sink::Array(to) => stores.push((to.at(self.builder(), index), value)),
                Sink::Fold(_) | Sink::Combine => elements.push(value),
            }
        }
        elements
    }
}

/// Whether a body's arithmetic, apart from that on subscripts, is one operation at most.
fn only_multiplies(body: &Region, values: &Values) -> bool {
    let is_arithmetic = |own: &&Statement| match own.op {
        Op::Pure(Expr::Sel(..)) | Op::Check(_) => false,
        Op::Pure(_) => !matches!(
            values.ty(own.results[0]).element(),
            Some(Scalar::Index | Scalar::Bool)
        ),
        _ => true,
    };
    body.statements.iter().filter(is_arithmetic).count() <= 1
}

fn is_made_only_to_be_given(cell: Value, body: &Region) -> bool {
    let mut uses = 0;
    body.for_each_use(&mut |value| uses += usize::from(value == cell));
    uses == 1
        && body
            .statements
            .iter()
            .any(|statement| statement.results.contains(&cell))
}
