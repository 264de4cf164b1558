//! Plans each with-loop of a program as the gate says, ahead of lowering.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_analysis::{Contexts, Loop};
use saccade_ir::*;
use saccade_schedule::{Base, Gate, Kind, Step as Written};

use super::cost_model::default_steps;
use super::wording::Wording;
use super::{Nest, Plan, Setting, Step, plan};
use crate::independent::Independent;
use crate::pipelines::Pipeline;
use crate::pivot_tiles::Elimination;
use crate::row_tiles::find_chains;

/// What the schedule made of one function's loops.
#[derive(Default)]
pub struct Plans {
    /// By the with-loop's first index.
    nests: FxHashMap<Value, Planned>,
    /// The results of chains and the indices of time loops that are not to be tiled.
    pub(crate) untiled: FxHashSet<Value>,
    /// By the index of a `for` loop whose iterations may run in any order.
    loops: FxHashMap<Value, Verdict>,
}

/// Why a `for` loop has no threads, and why no lanes.
#[derive(Clone, Copy, Default)]
pub struct Verdict {
    pub not_parallel: Option<&'static str>,
    pub not_vectorised: Option<&'static str>,
}

pub struct Planned {
    /// `None` if they come to the same as the cost model's.
    steps: Option<Vec<Step>>,
    setting: Setting,
    /// Which with-loop of its name it is, from 1.
    pub copy: usize,
    pub axes: Vec<String>,
    pub taken: Vec<Written>,
    /// The legal further steps, each with some choices of parameters.
    pub candidates: Vec<Vec<Written>>,
    pub not_parallel: Option<String>,
    pub not_vectorised: Option<String>,
}

impl Plans {
    pub fn of(&self, with: &With) -> Option<&Planned> {
        self.nests.get(&with.body.params[0])
    }

    /// Whether the loop may have threads, and whether lanes.
    pub(crate) fn allows(&self, root: Loop) -> (bool, bool) {
        let verdict = self.verdict(root).unwrap_or_default();
        (
            verdict.not_parallel.is_none(),
            verdict.not_vectorised.is_none(),
        )
    }

    pub fn verdict(&self, root: Loop) -> Option<Verdict> {
        self.loops.get(&root.index()).copied()
    }

    /// How a loop runs within another's lanes is part of vectorising that one, and always up to the cost model.
    pub(crate) fn plan(&self, nest: &Nest, remarks: Option<&mut Remarks>) -> Plan {
        let steps = match self.of(nest.with) {
            Some(Planned {
                steps: Some(steps),
                setting,
                ..
            }) if nest.setting != Setting::InLanes => {
                // Tiles of time or of rows have taken the threads.
                steps
                    .iter()
                    .filter(|step| nest.setting == *setting || **step != Step::Parallelise)
                    .cloned()
                    .collect()
            }
            _ => default_steps(nest),
        };
        plan(nest, steps, remarks)
    }
}

pub fn plan_program(program: &Program, settings: &Settings, gate: &Gate) -> Vec<Plans> {
    let mut copies = FxHashMap::default();
    let plan_function = |function: &Function| {
        if function.cold {
            return Plans::default();
        }
        let (plans, tiled) = Default::default();
        let mut planner = Planner {
            values: &function.values,
            contexts: Contexts::of(function),
            settings,
            gate,
            copies: &mut copies,
            plans,
            tiled,
        };
        for (result, chain) in find_chains(function) {
            let is_tiled = gate.decide(Kind::TileRows, &[chain.last().site], true);
            if is_tiled {
                &mut planner.tiled
            } else {
                &mut planner.plans.untiled
            }
            .insert(result);
        }
        for pipeline in Pipeline::all_chains(function) {
            let is_tiled = gate.decide(
                Kind::TileRows,
                &[pipeline.stages[pipeline.stages.len() - 1].statement.site],
                true,
            );
            if is_tiled {
                &mut planner.tiled
            } else {
                &mut planner.plans.untiled
            }
            .extend(pipeline.arrays.iter().map(|made| made.value));
        }
        planner.region(&function.body, Setting::Outermost, false);
        planner.plans
    };
    program.functions.iter().map(plan_function).collect()
}

struct Planner<'p> {
    values: &'p Values,
    contexts: Contexts,
    settings: &'p Settings,
    gate: &'p Gate,
    copies: &'p mut FxHashMap<String, usize>,
    plans: Plans,
    /// The results of the with-loops that may run within tiles of time or of rows.
    tiled: FxHashSet<Value>,
}

impl Planner<'_> {
    /// `is_shared` tells that a loop around the region has the threads or the lanes.
    fn region(&mut self, region: &Region, setting: Setting, is_shared: bool) {
        for statement in &region.statements {
            match &statement.op {
                Op::With(with) => {
                    let nest = Nest::new(with, statement, self.values, setting, self.settings);
                    let plan = self.with_loop(&nest, is_shared);
                    let shares = plan.parallel
                        || plan.vector_unroll.is_some()
                        || plan.contraction.is_some()
                        || statement
                            .results
                            .iter()
                            .any(|result| self.tiled.contains(result));
                    self.region(
                        &with.body,
                        if nest.has_effects {
                            setting
                        } else {
                            Setting::Nested
                        },
                        is_shared || shares,
                    );
                    with.combine
                        .iter()
                        .for_each(|combine| self.region(combine, Setting::Nested, true));
                    continue;
                }
                Op::For { body, .. }
                    if setting == Setting::Outermost
                        && tiled_across_iterations(statement, self.values).is_some() =>
                {
                    match self.gate.decide(Kind::TileTime, &[statement.site], true) {
                        true => self.tiled.extend(
                            tiled_across_iterations(statement, self.values)
                                .into_iter()
                                .flatten(),
                        ),
                        false => _ = self.plans.untiled.insert(body.params[0]),
                    }
                }
                Op::For { body, .. }
                    if self.for_loop(statement, setting == Setting::Outermost && !is_shared) =>
                {
                    self.region(body, Setting::Nested, true);
                    continue;
                }
                _ => {}
            }
            statement
                .op
                .regions()
                .for_each(|inner| self.region(inner, setting, is_shared));
        }
    }

    /// Gives whether the loop gets threads or lanes.
    fn for_loop(&mut self, statement: &Statement, may_have_threads: bool) -> bool {
        let root = Loop::of(statement).expect("it is a counted loop");
        let Some(own) = Independent::find(root, &self.contexts, self.values, self.settings) else {
            return false;
        };
        let refused = |kind| {
            (!self.gate.decide(kind, &[root.site()], true))
                .then_some("the schedule does not ask for it")
        };
        let not_parallel = match may_have_threads {
            true => own.not_parallel.or_else(|| refused(Kind::Parallelise)),
            false => Some("a loop around it has the threads"),
        };
        let not_vectorised = match (own.has_lanes, root.body.has_loop()) {
            (true, _) => refused(Kind::Vectorise),
            (false, true) => Some("lanes are left to the loops within it"),
            (false, false) => {
                Some("its accesses are too scattered, or it has work that lanes cannot do")
            }
        };
        self.plans.loops.insert(
            root.index(),
            Verdict {
                not_parallel,
                not_vectorised,
            },
        );
        not_parallel.is_none() || not_vectorised.is_none()
    }

    fn with_loop(&mut self, nest: &Nest, is_shared: bool) -> Plan {
        let (gate, site, defaults) = (self.gate, nest.statement.site, default_steps(nest));
        let by_default = plan(nest, defaults.clone(), None);
        let Some(label) = gate.label(site) else {
            return by_default;
        };
        let copy = *self
            .copies
            .entry(label.name.clone())
            .and_modify(|count| *count += 1)
            .or_insert(1);
        let orders = gate
            .orders_at(site)
            .map(|(number, order)| (number, &order.step));
        let orders = orders
            .filter(|order| order.1.places[0].copy.is_none_or(|wanted| wanted == copy))
            .collect_vec();
        let is_ordered = |kind: Kind| {
            orders
                .iter()
                .any(|order| order.1.kind() == Some(kind) && !order.1.forbids)
        };
        let is_mentioned = |step: &Step| {
            orders
                .iter()
                .any(|order| order.1.kind() == Some(step.kind()))
        };
        let proposed = defaults
            .iter()
            .filter(|step| gate.base() == Base::Default && !is_mentioned(step));

        let wording = Wording::new(nest, label, &defaults);
        let (steps, taken) = Default::default();
        let mut draft = Draft {
            nest,
            wording: &wording,
            is_shared,
            plan: Plan::plain(nest),
            steps,
            taken,
        };
        // Lanes and threads go to the loops as the other steps leave them.
        for is_late in [false, true] {
            let is_due =
                |kind: Kind| matches!(kind, Kind::Vectorise | Kind::Parallelise) == is_late;
            while is_late && is_ordered(Kind::Vectorise) && draft.drop_single_iteration() {}
            for (number, written) in orders
                .iter()
                .filter(|order| !order.1.forbids && order.1.kind().is_some_and(is_due))
            {
                if let Some(step) = wording.read(written, &draft.plan) {
                    gate.report(*number, step.and_then(|step| Ok(draft.take(step)?)));
                }
            }
            proposed
                .clone()
                .filter(|step| is_due(step.kind()))
                .for_each(|step| _ = draft.take(step.clone()));
        }

        let why_not = |step: Step| {
            let is_wanted = defaults.iter().any(|own| own.kind() == step.kind());
            let otherwise = if is_wanted {
                "the schedule does not ask for it"
            } else {
                "the cost model expects no gain"
            };
            draft.check(&step).err().unwrap_or(otherwise).to_owned()
        };
        let candidates = wording.guesses(&draft.plan).into_iter().map(|variants| {
            let legal = variants.iter().filter(|step| draft.check(step).is_ok());
            legal
                .map(|step| wording.write(step, &draft.plan))
                .filter(|step| !draft.taken.contains(step))
                .collect_vec()
        });
        let planned = Planned {
            steps: (draft.plan != by_default).then(|| draft.steps.clone()),
            setting: nest.setting,
            copy,
            axes: wording.axes.clone(),
            taken: draft.taken.clone(),
            candidates: candidates.filter(|variants| !variants.is_empty()).collect(),
            not_parallel: (!draft.plan.parallel).then(|| why_not(Step::Parallelise)),
            not_vectorised: (draft.plan.vector_unroll.is_none()
                && draft.plan.contraction.is_none())
            .then(|| why_not(Step::Vectorise { unroll: 1 })),
        };
        self.plans.nests.insert(nest.with.body.params[0], planned);
        draft.plan
    }
}

struct Draft<'d, 'a> {
    nest: &'d Nest<'a>,
    wording: &'d Wording<'d, 'a>,
    is_shared: bool,
    plan: Plan,
    steps: Vec<Step>,
    taken: Vec<Written>,
}

impl Draft<'_, '_> {
    /// A step that rearranges the loops is judged as if it came before lanes and threads, where it will be put.
    fn check(&self, step: &Step) -> Result<(), &'static str> {
        match step {
            Step::Parallelise if self.is_shared => {
                Err("a loop around it is already parallel or vectorised")
            }
            Step::UnrollAll
                if self
                    .steps
                    .iter()
                    .any(|own| !matches!(own, Step::Vectorise { .. } | Step::Parallelise)) =>
            {
                Err("its loops have already been rearranged")
            }
            _ => step.check(
                self.nest,
                &Plan {
                    vector_unroll: None,
                    ..self.plan.clone()
                },
            ),
        }
    }

    fn take(&mut self, step: Step) -> Result<(), &'static str> {
        self.check(&step)?;
        self.taken.push(self.wording.write(&step, &self.plan));
        step.apply(&mut self.plan);
        self.steps.push(step);
        Ok(())
    }

    /// Unrolls an innermost loop of one iteration, as a converted `for` may have, and gives whether there was one.
    fn drop_single_iteration(&mut self) -> bool {
        let is_single =
            |axis: &usize| self.nest.values.static_length(self.nest.with.axes[*axis]) == Some(1);
        self.plan
            .order
            .last()
            .copied()
            .filter(is_single)
            .is_some_and(|axis| self.take(Step::Unroll { axis }).is_ok())
    }
}

/// The results of a loop's with-loops, if the loop can be tiled across its iterations.
fn tiled_across_iterations(statement: &Statement, values: &Values) -> Option<Vec<Value>> {
    let root = Loop::of(statement)?;
    match Pipeline::of_loop(root, values) {
        Some(pipeline) => Some(pipeline.arrays.iter().map(|made| made.value).collect()),
        None => Some(Elimination::find(root.body, values)?.members().collect()),
    }
}
