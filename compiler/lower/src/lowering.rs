//! Copies a function, giving each with-loop its buffers and its loops.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_analysis::{Contexts, Loop, dying_arrays};
use saccade_ir::*;

use crate::contraction::FinishedFold;
use crate::independent::Independent;
use crate::interior::Interior;
use crate::nest::{Job, Sink};
use crate::pipelines::Pipeline;
use crate::pivot_tiles::Elimination;
use crate::reuse::{self, Reads};
use crate::row_tiles::{Link, find_chains};
use crate::schedule::{Nest, Plans, Setting};

/// Where an array is written: the part of `buffer` at `prefix`.
#[derive(Clone)]
pub struct Destination {
    pub buffer: Value,
    pub prefix: Vec<Value>,
    /// The buffer holds only some rows, from this one on.
    pub first_row: Option<Value>,
}

impl Destination {
    pub fn whole(buffer: Value) -> Self {
        Self {
            buffer,
            prefix: Vec::new(),
            first_row: None,
        }
    }

    /// Where the part at `index` goes.
    pub fn at(&self, builder: &mut Builder, index: &[Value]) -> Self {
        let mut prefix = [&self.prefix, index].concat();
        if let Some(first_row) = self.first_row {
            prefix[0] = builder.sub(prefix[0], first_row);
        }
        Self {
            buffer: self.buffer,
            prefix,
            first_row: None,
        }
    }
}

/// Where a selection reads instead: in an array that holds the rows from `first_row` on, or only the one it wants.
#[derive(Clone, Copy)]
pub struct Redirect {
    pub array: Value,
    pub first_row: Option<Value>,
}

pub struct Lowering<'a> {
    pub copier: Copier<'a>,
    pub settings: &'a Settings,
    plans: &'a Plans,
    pub contexts: Contexts,
    pub remarks: Remarks,
    pub setting: Setting,
    /// Present while the fast body of a sweep is built.
    pub interior: Option<Interior>,
    /// Places in their parents that cells are offered; a with-loop that takes one removes it.
    pub offers: FxHashMap<Value, Destination>,
    /// By the selection's result.
    pub redirects: FxHashMap<Value, Redirect>,
    /// The versions of the arrays that a loop around has made unique for all its iterations.
    pub in_place: FxHashSet<Value>,
    /// The arrays that a loop goes on to write most of.
    swept: FxHashSet<Value>,
    pub finished_fold: Option<FinishedFold>,
    /// The indices that differ between processes.
    pub shares: OnceCell<FxHashSet<Value>>,
    chains: FxHashMap<Value, Vec<Link<'a>>>,
    /// By the first result of each stage.
    pipelines: FxHashMap<Value, Rc<Pipeline<'a>>>,
    /// For each with-loop's first result, the arrays that are not used after it.
    dying: FxHashMap<Value, Vec<Value>>,
}

impl<'a> Rewriter<'a> for Lowering<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        if let Op::With(_) | Op::Pure(Expr::Reshape(_)) = statement.op {
            if let Some(fold) = self
                .finished_fold
                .filter(|fold| statement.results == [fold.result])
            {
                return fold.bind(&mut self.copier);
            }
            if let Some(pipeline) = self.pipeline_of(statement) {
                if pipeline
                    .stages
                    .last()
                    .is_some_and(|last| std::ptr::eq(last.statement, statement))
                {
                    self.staged_chain(&pipeline);
                }
                return;
            }
        }
        match &statement.op {
            Op::With(with) if self.is_zero_fill(statement, with) => {
                let ty = self.copier.ty(statement.results[0]);
                let buffer = self.memory(Memory::Zeroed, ty);
                let zeros = self.sealed(buffer);
                self.copier.bind(statement.results[0], zeros);
            }
            Op::With(with) => match statement
                .results
                .first()
                .and_then(|first| self.chains.get(first))
                .cloned()
            {
                Some(chain) if Self::is_last_link(&chain, statement) => self.chain(&chain),
                Some(_) => {}
                None => self.with_loop(statement, with),
            },
            Op::For { body, .. } if self.settings.optimise && self.interior.is_none() => {
                let may_tile = self.setting == Setting::Outermost
                    && !self.plans.untiled.contains(&body.params[0]);
                if may_tile
                    && let Some(pipeline) =
                        Loop::of(statement).and_then(|root| Pipeline::of_loop(root, self.source()))
                {
                    self.time_loop(&pipeline)
                } else if may_tile && let Some(elimination) = Elimination::find(body, self.source())
                {
                    self.pivot_loop(statement, &elimination)
                } else {
                    self.for_loop(statement)
                }
            }
            Op::Pure(Expr::Update(array, subscripts, new)) if self.in_place.contains(array) => {
                let (buffer, index, new) = (
                    self.copier.value(*array),
                    self.copier.values(subscripts),
                    self.copier.value(*new),
                );
                self.store(buffer, index, new);
                let updated = self.sealed(buffer);
                self.copier.bind(statement.results[0], updated);
            }
            Op::Pure(Expr::Sel(_, subscripts) | Expr::Slice(_, subscripts))
                if self.redirects.contains_key(&statement.results[0]) =>
            {
                let (Redirect { array, first_row }, mut index) = (
                    self.redirects[&statement.results[0]],
                    self.copier.values(subscripts),
                );
                index[0] = self.builder().sub(index[0], first_row.unwrap_or(index[0]));
                self.select(statement, array, index)
            }
            Op::Pure(Expr::Sel(array, subscripts)) if self.interior.is_some() => {
                let (array, index) = (self.copier.value(*array), self.copier.values(subscripts));
                self.select(statement, array, index)
            }
            Op::Pure(Expr::Unset) => {
                let ty = self.copier.ty(statement.results[0]);
                let buffer = self.memory(
                    Memory::Allocate {
                        reuse: None,
                        scratch: false,
                    },
                    ty.clone(),
                );
                let array = self.memory(Memory::Seal(buffer), ty);
                self.copier.bind(statement.results[0], array);
            }
            Op::Check(check) if !self.settings.checked => {
                let condition = self.copier.value(check.condition);
                self.builder().assume(condition, true);
            }
            _ if self.interior.is_some() && self.speculate(statement) => {}
            _ if self.interior.is_some() => self.interior_statement(statement),
            _ => self.copy(statement),
        }
    }
}

impl<'a> Lowering<'a> {
    pub fn new(function: &'a Function, settings: &'a Settings, plans: &'a Plans) -> Self {
        let mut chains = if settings.optimise {
            find_chains(function)
        } else {
            FxHashMap::default()
        };
        chains.retain(|result, _| !plans.untiled.contains(result));
        let mut pipelines = FxHashMap::default();
        for pipeline in if settings.optimise {
            Pipeline::all_chains(function)
        } else {
            Vec::new()
        } {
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
        Self {
            pipelines,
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
            offers: FxHashMap::default(),
            redirects: FxHashMap::default(),
            in_place: FxHashSet::default(),
            swept: reuse::swept_arrays(function),
            finished_fold: None,
            shares: OnceCell::new(),
            chains,
            dying: if settings.optimise {
                dying_arrays(function)
            } else {
                FxHashMap::default()
            },
        }
    }

    pub fn source(&self) -> &'a Values {
        &self.copier.source.values
    }

    pub fn memory(&mut self, memory: Memory, ty: Type) -> Value {
        self.builder().push_one(Op::Memory(memory), ty)
    }

    pub fn scratch(&mut self, element: Scalar, extents: Vec<Value>) -> Value {
        self.memory(
            Memory::Allocate {
                reuse: None,
                scratch: true,
            },
            Type::Array(element, extents),
        )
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
        self.pipelines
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
                !self.chains.contains_key(array)
                    && !self.offers.contains_key(array)
                    && !self.swept.contains(array)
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
            Some(own) if own.has_threads && may_have_threads => self.independent_loop(&own, true),
            Some(own) if own.has_lanes => self.independent_loop(&own, false),
            _ => self.counted_loop(statement),
        }
    }

    /// A buffer with the elements of `array`, which stands for `old`.
    pub fn writable(&mut self, old: Value, array: Value) -> Value {
        let ty = self.builder().ty(array).clone();
        if self.in_place.contains(&old) {
            array
        } else {
            self.memory(Memory::Unique(array), ty)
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

    /// Builds some rows of a with-loop whose outputs are arrays. An update finds its old rows in `to`.
    pub fn some_rows(
        &mut self,
        statement: &'a Statement,
        with: &'a With,
        rows: Axis,
        to: Vec<Destination>,
    ) {
        let nest = Nest::new(with, statement, self.source(), self.setting, self.settings);
        let mut plan = self.plans.plan(&nest, Some(&mut self.remarks));
        // These rows are not a constant number, even if all of them are, so they cannot be unrolled.
        if !plan.order.contains(&0) {
            plan.order.insert(0, 0);
        }
        let mut axes = self.copier.axes(&with.axes);
        let all_rows = std::mem::replace(&mut axes[0], rows);
        let reads_own_output = with.outputs.iter().any(|output| *output != Output::Fresh);
        let job = Job {
            nest: &nest,
            plan: &plan,
            axes,
            sinks: to.into_iter().map(Sink::Array).collect(),
            reads_own_output,
        };
        let builder = self.builder();
        builder.assume_non_negative(builder.affine(rows.lower));
        builder.assume_non_negative(builder.affine(all_rows.upper) - builder.affine(rows.upper));
        let inhabited = builder.is_inhabited(&job.axes);
        self.choose(inhabited, |this, runs| {
            if runs {
                this.run(&job, Vec::new())
            } else {
                Vec::new()
            }
        });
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
                this.run(&job, starts.clone())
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

    fn reads(&self, job: &Job<'_, 'a>, array: Value) -> Reads {
        reuse::reads(
            job.nest.statement,
            job.nest.with,
            array,
            self.contexts.around(&job.nest.with.body),
            self.source(),
        )
    }

    fn fresh_sink(
        &mut self,
        job: &mut Job<'_, 'a>,
        result: Value,
        rebound: &mut Vec<(Value, Value)>,
    ) -> Sink {
        let (ty, site) = (self.copier.ty(result), job.nest.statement.site);
        let builder = &self.copier.builder;
        let has_shape = |extents: &[Value]| {
            extents.len() == ty.extents().len()
                && extents
                    .iter()
                    .zip(ty.extents())
                    .all(|(&a, &b)| builder.proves_equal(a, b))
        };
        // The check of a cell's shape may come after it, so the offer is taken only where the shape is certain.
        if self
            .offers
            .get(&result)
            .is_some_and(|to| has_shape(&builder.extents(to.buffer)[to.prefix.len()..]))
        {
            self.remarks.add_about(
                Topic::InPlace,
                site,
                "built straight in the array that it is a cell of",
            );
            return Sink::Array(self.offers.remove(&result).expect("found above"));
        }
        let with = job.nest.with;
        let dying = self
            .dying
            .get(&job.nest.statement.results[0])
            .cloned()
            .unwrap_or_default();
        let may_reuse = job.plan.contraction.is_none() && ty.extents().len() == with.axes.len();
        let reused = dying.into_iter().filter(|_| may_reuse).find(|&old| {
            let new = self.copier.value(old);
            let builder = &self.copier.builder;
            let (own, extents) = (builder.extents(new), ty.extents());
            builder.ty(new).matches(&ty)
                && own
                    .iter()
                    .zip(extents)
                    .all(|(&a, &b)| builder.proves_equal(a, b))
                && !rebound.iter().any(|pair| pair.0 == old)
                && !with.outputs.contains(&Output::Into(old))
                && self.reads(job, old) == Reads::OwnPart
        });
        // The body reads through a reference of its own: any other use then shows in the count.
        let reuse = reused.map(|old| {
            let new = self.copier.value(old);
            let own = self.builder().push_one(Op::Hide(new), ty.clone());
            rebound.push((old, new));
            self.copier.bind(old, own);
            job.reads_own_output = true;
            self.remarks.add_about(
                Topic::InPlace,
                site,
                "reuses the storage of an operand, if nothing else holds that",
            );
            own
        });
        Sink::Array(Destination::whole(self.memory(
            Memory::Allocate {
                reuse,
                scratch: false,
            },
            ty,
        )))
    }

    /// If the body goes on reading the old array, that stays alive and `Unique` copies it.
    fn in_place_sink(
        &mut self,
        job: &mut Job<'_, 'a>,
        output: Output,
        rebound: &mut Vec<(Value, Value)>,
    ) -> Sink {
        let old = output.operand().expect("an update has a base");
        let earlier = rebound.iter().find(|pair| pair.0 == old).map(|pair| pair.1);
        let base = earlier.unwrap_or_else(|| self.copier.value(old));
        let reads = self.reads(job, old);
        let buffer = self.writable(old, base);
        let site = job.nest.statement.site;
        if reads == Reads::Anywhere {
            self.remarks.add_about(
                Topic::InPlace,
                site,
                "updates a copy: it reads elements that it also writes",
            );
        } else if earlier.is_none() {
            rebound.push((old, base));
            self.copier.bind(old, buffer);
            job.reads_own_output |= reads == Reads::OwnPart;
        }
        Sink::Array(Destination::whole(buffer))
    }
}
