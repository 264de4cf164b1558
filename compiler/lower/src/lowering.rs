//! Copies a function, giving each with-loop its buffers and its loops.

use crate::lists;
use crate::periods::Segment;
use crate::range_checks;
use crate::short_folds;
use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_analysis::{Contexts, End, Loop, trailing_folds};
use saccade_ir::*;

use crate::contraction::FinishedFold;
use crate::independent::Independent;
use crate::indirect::Indirections;
use crate::interior::Interior;
use crate::nest::{Job, Sink};
use crate::networks::Networks;
use crate::pipelines::Pipeline;
use crate::pivot_tiles::{Elimination, pivot_loop};
use crate::placement::{Destination, Placement, Redirect};

use crate::row_tiles::{Chain, find_chains};
use crate::schedule::{Nest, Plans, Setting};

pub struct Lowering<'a> {
    pub copier: Copier<'a>,
    pub settings: &'a Settings,
    plans: &'a Plans,
    pub contexts: Contexts,
    pub remarks: Remarks,
    pub setting: Setting,
    /// Present while the fast body of a sweep is built.
    pub interior: Option<Interior>,
    pub segment: Option<Segment>,
    pub loop_ends: FxHashSet<Value>,
    pub networks: Networks,
    pub trailing_folds: FxHashMap<Value, End>,
    indirections: Indirections,
    /// For each function of the program, whether it runs only when a guard fails.
    pub is_cold: &'a [bool],
    pub placement: Placement,
    tilings: Tilings<'a>,
    pub finished_fold: Option<FinishedFold>,
    /// The indices that differ between processes.
    pub shares: OnceCell<FxHashSet<Value>>,
}

/// The with-loops that are built together with others, by their results.
#[derive(Default)]
struct Tilings<'a> {
    chains: FxHashMap<Value, Rc<Chain<'a>>>,
    pipelines: FxHashMap<Value, Rc<Pipeline<'a>>>,
}

impl<'a> Tilings<'a> {
    fn find(function: &'a Function, plans: &Plans) -> Self {
        let mut chains = find_chains(function);
        chains.retain(|result, _| !plans.untiled.contains(result));
        let mut pipelines = FxHashMap::default();
        for pipeline in Pipeline::all_chains(function) {
            let members: Vec<Value> = pipeline
                .members
                .iter()
                .map(|member| member.results[0])
                .collect();
            if !members
                .iter()
                .any(|member| chains.contains_key(member) || plans.untiled.contains(member))
            {
                let pipeline = Rc::new(pipeline);
                pipelines.extend(members.into_iter().map(|member| (member, pipeline.clone())));
            }
        }
        Self { chains, pipelines }
    }
}

impl<'a> Rewriter<'a> for Lowering<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        if let Some(segment) = self.segment.as_ref().filter(|own| own.has(statement)) {
            return segment.clone().divide(self, statement);
        }
        if let Op::With(_) | Op::Pure(Expr::Reshape(_)) = statement.op {
            if let Some(fold) = self
                .finished_fold
                .filter(|fold| statement.results == [fold.result])
            {
                return fold.bind(&mut self.copier);
            }
            if let Some(chain) = statement
                .results
                .first()
                .and_then(|first| self.tilings.chains.get(first))
                .cloned()
            {
                if std::ptr::eq(chain.last(), statement) {
                    chain.lower(self);
                }
                return;
            }
            if let Some(pipeline) = self.pipeline_of(statement) {
                if pipeline
                    .stages
                    .last()
                    .is_some_and(|last| std::ptr::eq(last.statement, statement))
                {
                    pipeline.staged_chain(self);
                }
                return;
            }
        }
        match &statement.op {
            Op::With(with) if self.is_zero_fill(statement, with) => {
                let ty = self.copier.ty(statement.results[0]);
                let buffer = self.memory(Memory::Zeroed, ty.buffer());
                let zeros = self.sealed(buffer);
                self.copier.bind(statement.results[0], zeros);
            }
            Op::With(with) => self.with_loop(statement, with),
            Op::For { body, .. } if self.settings.optimise && self.interior.is_none() => {
                let may_tile = self.setting == Setting::Outermost
                    && !self.plans.untiled.contains(&body.params[0]);
                if may_tile
                    && let Some(pipeline) =
                        Loop::of(statement).and_then(|root| Pipeline::of_loop(root, self.source()))
                {
                    pipeline.time_loop(self)
                } else if may_tile && let Some(elimination) = Elimination::find(body, self.source())
                {
                    pivot_loop(self, statement, &elimination)
                } else {
                    self.for_loop(statement)
                }
            }
            Op::Pure(Expr::Update(array, subscripts, new))
                if self.placement.in_place.contains(array) =>
            {
                let (buffer, index, new) = (
                    self.copier.value(*array),
                    self.copier.values(subscripts),
                    self.copier.value(*new),
                );
                let buffer = self.opened(buffer);
                self.store(buffer, index, new);
                let updated = self.sealed(buffer);
                self.copier.bind(statement.results[0], updated);
            }
            Op::Pure(Expr::Sel(_, subscripts) | Expr::Slice(_, subscripts))
                if self.placement.redirects.contains_key(&statement.results[0]) =>
            {
                let (Redirect { array, first_row }, mut index) = (
                    self.placement.redirects[&statement.results[0]],
                    self.copier.values(subscripts),
                );
                index[0] = self.builder().sub(index[0], first_row.unwrap_or(index[0]));
                self.select(statement, array, index)
            }
            Op::Pure(Expr::Sel(array, subscripts)) if self.interior.is_some() => {
                let (array, index) = (self.copier.value(*array), self.copier.values(subscripts));
                let depth = self.interior.as_ref().map_or(0, |interior| interior.depth);
                match lists::choose_from(self.builder(), array, &index, depth) {
                    Some(element) => self.copier.bind(statement.results[0], element),
                    None => self.select(statement, array, index),
                }
            }
            Op::Pure(Expr::Sel(..)) => {
                self.copy(statement);
                // A pipeline or a chain of tiles has only some rows of its arrays.
                if self.placement.redirects.is_empty() {
                    self.indirections
                        .prefetch(&mut self.copier, statement, self.settings);
                }
            }
            Op::Pure(Expr::Unset) => {
                let ty = self.copier.ty(statement.results[0]);
                let buffer = self.allocate(&ty, None);
                let array = self.sealed(buffer);
                self.copier.bind(statement.results[0], array);
            }
            Op::Check(check) if !self.settings.checked => {
                let condition = self.copier.value(check.condition);
                self.builder().assume(condition, true);
            }
            Op::Check(check) if self.settings.optimise && self.interior.is_none() => {
                let check = Check {
                    condition: self.copier.value(check.condition),
                    message: check.message.clone(),
                    values: self.copier.values(&check.values),
                };
                range_checks::check(self.builder(), check);
            }
            _ if self.interior.is_some() && speculate(self, statement) => {}
            _ if self.interior.is_some() => self.interior_statement(statement),
            _ => self.copy(statement),
        }
    }
}

impl<'a> Lowering<'a> {
    pub fn new(
        function: &'a Function,
        settings: &'a Settings,
        plans: &'a Plans,
        is_cold: &'a [bool],
    ) -> Self {
        Self {
            copier: Copier::new(function),
            settings,
            plans,
            contexts: Contexts::of(function),
            remarks: Remarks::default(),
            setting: if function.cold {
                Setting::Nested
            } else {
                Setting::Outermost
            },
            interior: None,
            segment: None,
            is_cold,
            networks: Networks::of(function),
            trailing_folds: if settings.optimise {
                trailing_folds(function)
            } else {
                FxHashMap::default()
            },
            indirections: if settings.optimise {
                Indirections::of(function)
            } else {
                Indirections::default()
            },
            loop_ends: crate::interior::loop_ends(function),
            placement: Placement::new(function, settings),
            tilings: if settings.optimise {
                Tilings::find(function, plans)
            } else {
                Tilings::default()
            },
            finished_fold: None,
            shares: OnceCell::new(),
        }
    }

    pub fn source(&self) -> &'a Values {
        &self.copier.source.values
    }

    pub fn memory(&mut self, memory: Memory, ty: Type) -> Value {
        self.builder().push_one(Op::Memory(memory), ty)
    }

    pub fn load(&mut self, buffer: Value, index: Vec<Value>) -> Value {
        let element = self.builder().element(buffer);
        self.memory(Memory::Load(buffer, index), Type::Scalar(element))
    }

    fn select(&mut self, statement: &Statement, array: Value, index: Vec<Value>) {
        let (array, index) = self.flatten(array, index);
        let part = self.builder().sel(array, &index);
        self.copier.bind(statement.results[0], part);
    }

    /// A cell of listed scalars is written without being made.
    pub fn store(&mut self, buffer: Value, index: Vec<Value>, value: Value) {
        let (is_in_lanes, builder) = (self.interior.is_some(), self.builder());
        let is_listed = match builder.definition(value) {
            Some(Expr::Pack(_)) => true,
            // Unrolling may have made all of a list constant.
            Some(Expr::Constant(_)) => is_in_lanes,
            _ => false,
        };
        if let Some(shape) = builder.static_shape(value).filter(|_| is_listed) {
            for row in 0..shape[0] {
                let row = self.builder().index(row);
                let part = self.builder().sel(value, &[row]);
                self.store(buffer, [&index[..], &[row]].concat(), part);
            }
            return;
        }
        let (buffer, index) = self.flatten(buffer, index);
        let value = self.narrowed(value);
        self.builder()
            .push(Op::Memory(Memory::Store(buffer, index, value)), Vec::new());
    }

    fn pipeline_of(&self, stage: &Statement) -> Option<Rc<Pipeline<'a>>> {
        self.tilings
            .pipelines
            .get(stage.results.first()?)
            .filter(|_| self.setting == Setting::Outermost)
            .cloned()
    }

    /// The runtime clears an array without touching its pages. Each then costs a fault if it is written.
    fn is_zero_fill(&self, statement: &Statement, with: &With) -> bool {
        let (values, array) = (self.source(), statement.results.first());
        let is_zero = |&element: &Value| {
            values
                .as_literal(element)
                .is_some_and(|literal| literal == Literal::zero(literal.scalar))
        };
        with.outputs == [Output::Fresh]
            && with.body.statements.is_empty()
            && with.body.results.iter().all(is_zero)
            && self.settings.optimise
            && self.contexts.around(&with.body).indices.is_empty()
            && values
                .static_volume(&with.axes)
                .is_none_or(|count| count > 4096)
            && array.is_some_and(|array| {
                !self.placement.offers.contains_key(array) && !self.placement.swept.contains(array)
            })
    }

    fn for_loop(&mut self, statement: &'a Statement) {
        let root = Loop::of(statement).expect("it is a counted loop");
        let (may_have_threads, may_have_lanes) = self.plans.allows(root);
        let may_have_threads = may_have_threads && self.setting == Setting::Outermost;
        let is_worth_asking = may_have_threads
            || may_have_lanes && !root.body.any(&|inner| matches!(inner.op, Op::With(_)));
        let found = if is_worth_asking {
            Independent::find(root, &self.contexts, self.source(), self.settings)
        } else {
            None
        };
        match found.map(|own| Independent {
            has_lanes: own.has_lanes && may_have_lanes,
            ..own
        }) {
            Some(own) if own.not_parallel.is_none() && may_have_threads => {
                own.independent_loop(self, true)
            }
            Some(own) if own.has_lanes => own.independent_loop(self, false),
            _ => self.counted_loop(statement),
        }
    }

    /// Once the loop is known to run, its invariant checks and loads can leave it, and so can the test whether an
    /// array that each iteration updates is unique.
    pub fn counted_loop(&mut self, statement: &'a Statement) {
        let Op::For { axis, inits, body } = &statement.op else {
            unreachable!("a counted loop is a For")
        };
        let (axis, mut inits) = (self.copier.axis(*axis), self.copier.values(inits));
        let runs = self.builder().is_inhabited(&[axis]);
        let unchanged = inits.clone();
        let results = self.choose(runs, |this, runs| {
            if !runs {
                return unchanged.clone();
            }
            for (init, &carried) in inits.iter_mut().zip(&body.params[1..]) {
                let updates =
                    |code: &Statement| matches!(code.op, Op::Pure(Expr::Update(array, ..)) if array == carried);
                if let Some(update) = body.statements.iter().find(|code| updates(code)) {
                    this.builder().site = update.site;
                    *init = this.writable(carried, *init);
                    this.builder().site = statement.site;
                }
            }
            let index = this.builder().open_loop(&[axis])[0];
            this.copier.bind(body.params[0], index);
            this.copier.params(&body.params[1..]);
            let next = this.contents(body);
            let body = this.builder().close(next);
            this.builder().push_loop(Op::For { axis, inits: inits.clone(), body })
        });
        self.bind_with_types(statement, &results);
    }

    pub fn each(&mut self, axis: Axis, body: impl FnOnce(&mut Self, Value)) {
        self.repeat(axis, Vec::new(), |this, index, _| {
            body(this, index);
            Vec::new()
        });
    }

    pub fn when(&mut self, condition: Value, body: impl Fn(&mut Self)) {
        self.choose(condition, |this, holds| {
            if holds {
                body(this);
            }
            Vec::new()
        });
    }

    /// Builds some rows of a with-loop whose outputs are arrays. An update finds its old rows in `to`.
    pub fn some_rows(
        &mut self,
        statement: &'a Statement,
        with: &'a With,
        rows: Axis,
        to: Vec<Destination>,
    ) {
        let sinks = to.into_iter().map(Sink::Array).collect();
        self.rows_into(statement, with, rows, sinks, Vec::new());
    }

    /// The same for any outputs. Gives the results of the folds.
    pub fn rows_into(
        &mut self,
        statement: &'a Statement,
        with: &'a With,
        rows: Axis,
        sinks: Vec<Sink>,
        starts: Vec<Value>,
    ) -> Vec<Value> {
        let nest = Nest::new(with, statement, self.source(), self.setting, self.settings);
        let mut plan = self.plans.plan(&nest, Some(&mut self.remarks));
        // These rows are not a constant number, even if all of them are, so they cannot be unrolled.
        if !plan.order.contains(&0) {
            plan.order.insert(0, 0);
        }
        let mut axes = self.copier.axes(&with.axes);
        let all_rows = std::mem::replace(&mut axes[0], rows);
        let reads_own_output = with
            .outputs
            .iter()
            .any(|output| matches!(output, Output::Into(_)));
        let job = Job {
            nest: &nest,
            plan: &plan,
            axes,
            sinks,
            reads_own_output,
        };
        let builder = self.builder();
        builder.assume_non_negative(builder.affine(rows.lower));
        builder.assume_non_negative(builder.affine(all_rows.upper) - builder.affine(rows.upper));
        let inhabited = builder.is_inhabited(&job.axes);
        self.choose(inhabited, |this, runs| {
            if runs {
                this.run(&job, starts.clone())
            } else {
                starts.clone()
            }
        })
    }

    pub fn with_loop(&mut self, statement: &'a Statement, with: &'a With) {
        let nest = Nest::new(with, statement, self.source(), self.setting, self.settings);
        let plan = self.plans.plan(
            &nest,
            (self.setting != Setting::InLanes).then_some(&mut self.remarks),
        );
        let axes = self.copier.axes(&with.axes);
        let mut job = Job {
            nest: &nest,
            plan: &plan,
            axes,
            sinks: Vec::new(),
            reads_own_output: false,
        };
        let mut rebound = Vec::new();
        let mut starts = Vec::new();
        for (&output, &result) in with.outputs.iter().zip(&statement.results) {
            let sink = match self.copier.output(output) {
                Output::Fresh => self.fresh_sink(&mut job, result, &mut rebound),
                Output::Into(_) => self.in_place_sink(&mut job, output, &mut rebound),
                Output::Fold(op, start) => {
                    starts.push(start);
                    Sink::Fold(op)
                }
                Output::Combine(start) => {
                    starts.push(start);
                    Sink::Combine
                }
            };
            job.sinks.push(sink);
        }

        let inhabited = self.builder().is_inhabited(&job.axes);
        let folded = self.choose(inhabited, |this, runs| {
            if runs {
                short_folds::or_plain_loop(this, &job, starts.clone())
            } else {
                starts.clone()
            }
        });

        rebound
            .into_iter()
            .for_each(|(old, new)| self.copier.bind(old, new));
        self.builder().site = statement.site;
        let mut folded = folded.into_iter();
        for (sink, &result) in job.sinks.iter().zip(&statement.results) {
            let ty = self.copier.ty(result);
            let value = match sink {
                Sink::Array(to) if to.prefix.is_empty() => self.memory(Memory::Seal(to.buffer), ty),
                Sink::Array(_) => self.builder().undefined(ty),
                Sink::Fold(_) | Sink::Combine => folded.next().expect("each fold has a result"),
            };
            self.copier.bind(result, value);
        }
    }
}
