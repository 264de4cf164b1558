//! One run of the optimiser under a schedule whose steps all have their places.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use saccade_ir::*;
use saccade_lower::schedule::{Plans, plan_program};
use saccade_schedule::{Gate, Kind, Order, Place, Refusal, Schedule, Step};

use super::{Followed, Subject, catalogue, migration};
use crate::passes::{self, Runner};
use crate::pipeline::Observer;

pub struct Attempt {
    pub schedule: Schedule,
    /// Steps are known by their positions in the schedule.
    pub insisted: HashSet<usize>,
    /// The steps that reshaped `for` nests, and the program after them.
    pub reshapes: Vec<Step>,
    pub reshaped: Program,
    pub program: Program,
    pub remarks: Remarks,
    pub plans: Vec<Plans>,
    pub gate: Gate,
    /// For each of the gate's orders, the step that must be carried out, if any.
    duties: Vec<Option<usize>>,
}

fn labels(program: &Program) -> HashMap<&str, &Label> {
    program
        .sites
        .iter()
        .filter_map(|place| place.label.as_deref())
        .map(|label| (&*label.name, label))
        .collect()
}

pub fn name_at(program: &Program, site: Site) -> Option<&str> {
    Some(&program.site(site)?.label.as_ref()?.name)
}

/// Whether the step needs the `for` loop at its place, or those within, to become with-loops.
fn needs_with_loops(step: &Step) -> bool {
    !step.forbids
        && matches!(
            step.kind(),
            Some(Kind::Vectorise | Kind::Parallelise | Kind::Pack)
        )
}

/// Whether the step, at a `for` loop, keeps a transposed copy around it.
fn keeps_a_copy(step: &Step) -> bool {
    step.kind() == Some(Kind::Pack) && !step.forbids && step.parameters.is_empty()
}

/// Gives whether the step's first place is a loop.
fn check_places(step: &Step, labels: &HashMap<&str, &Label>) -> Followed<bool> {
    match step
        .places
        .iter()
        .find(|place| !labels.contains_key(&*place.name))
    {
        None => Ok(labels[&*step.places[0].name].is_loop),
        Some(Place { name, .. }) => {
            let hint = catalogue::hint(name, labels.keys().copied());
            Err(Refusal::of(
                step,
                format!("the program has no place `{name}`{hint}"),
            ))
        }
    }
}

impl Attempt {
    pub fn run(
        subject: &Subject,
        schedule: Schedule,
        insisted: HashSet<usize>,
        observer: Observer,
    ) -> Followed<Self> {
        let (mut program, settings) = (subject.program.clone(), &subject.settings);
        let mut after_pass = |pass, program: &Program| {
            observer(pass, program);
            subject.verify(pass, program, Stage::WithLoops);
        };
        let mut is_counted = false;
        let mut count_loops = |program: &mut Program| {
            if !std::mem::replace(&mut is_counted, true) {
                passes::count_loops(program, settings);
            }
        };

        let (mut reshapes, mut gated) = (Vec::new(), Vec::new());
        let mut steps = schedule.steps.iter().enumerate().peekable();
        while steps.peek().is_some() {
            let (labels, mut reshape) = (labels(&program), None);
            for (number, step) in steps.by_ref() {
                let at_loop = match check_places(step, &labels) {
                    Err(_) if migration::may_have_lost_its_place(&schedule, step) => continue,
                    found => found?,
                };
                reshape =
                    catalogue::reshaper(step, at_loop).map(|transformation| (transformation, step));
                if reshape.is_some() {
                    break;
                }
                catalogue::check_form(step).map_err(|reason| Refusal::of(step, reason))?;
                gated.push((number, step.clone(), at_loop));
            }
            let Some((transformation, step)) = reshape else {
                break;
            };
            if step.forbids {
                return Err(Refusal::of(
                    step,
                    "the optimiser never takes that step by itself",
                ));
            }
            count_loops(&mut program);
            let packs = gated
                .iter_mut()
                .filter(|(_, step, at_loop)| *at_loop && keeps_a_copy(step));
            let packs = packs.map(|(_, step, _)| &mut step.places[0].name);
            let packs = packs
                .map(|name| (loops_around(name, &program).len(), name))
                .collect_vec();
            saccade_nests::apply(transformation, step, &mut program, settings)
                .map_err(|why| Refusal::of(step, why))?;
            // A copy stays outside the loops that a later step puts around its own, or each of their iterations would make it.
            for (level, name) in packs {
                if let Some(outer) = loops_around(name, &program).into_iter().nth(level) {
                    *name = outer;
                }
            }
            reshapes.push(step.clone());
            after_pass("reshape", &program);
        }
        let reshaped = program.clone();

        // A later step of one name at one place replaces an earlier one.
        let gated = gated
            .iter()
            .map(|(number, step, at_loop)| (*number, step, *at_loop));
        let gated = gated
            .rev()
            .unique_by(|(_, step, _)| (&step.name, &step.places))
            .collect_vec();
        let mut converted = Vec::new();
        for &(number, step, _) in gated
            .iter()
            .filter(|(_, step, at_loop)| *at_loop && needs_with_loops(step))
        {
            let place = Place::new(&step.places[0].name);
            if insisted.contains(&number) {
                count_loops(&mut program);
                if step.kind() != Some(Kind::Pack) {
                    saccade_nests::loosen(&place, &mut program, settings);
                    after_pass("reshape", &program);
                }
                converted.extend(loops_within(&place, &program));
            }
            converted.extend((!keeps_a_copy(step)).then_some(place));
        }
        let implied = converted
            .into_iter()
            .cartesian_product([Kind::Promote, Kind::Convert]);
        let implied = implied.map(|(place, kind)| {
            (
                Order {
                    step: Step::new(kind.name(), vec![place]),
                    insists: false,
                },
                None,
            )
        });
        let written = gated.into_iter().rev().map(|(number, step, _)| {
            (
                Order {
                    step: step.clone(),
                    insists: insisted.contains(&number),
                },
                (!step.forbids).then_some(number),
            )
        });
        let (orders, duties) = implied.chain(written).unzip();

        let (gate, mut remarks) = (
            Gate::new(schedule.base, &program, orders),
            Remarks::default(),
        );
        let runner = &mut Runner {
            program: &mut program,
            settings,
            gate: &gate,
            remarks: &mut remarks,
            after_pass: &mut after_pass,
        };
        passes::optimise(runner, false);
        let plans = plan_program(&program, settings, &gate);
        Ok(Self {
            schedule,
            insisted,
            reshapes,
            reshaped,
            program,
            remarks,
            plans,
            gate,
            duties,
        })
    }

    pub fn names(&self) -> HashSet<String> {
        labels(&self.program)
            .into_keys()
            .map(str::to_owned)
            .collect()
    }

    pub fn is_loop(&self, name: &str) -> bool {
        labels(&self.program)
            .get(name)
            .is_some_and(|label| label.is_loop)
    }

    /// The steps that were not carried out anywhere.
    pub fn missed(&self) -> Vec<usize> {
        let log = self.gate.log();
        self.duties
            .iter()
            .enumerate()
            .filter_map(|(order, duty)| duty.filter(|_| !log.fulfilled.contains(&order)))
            .collect()
    }

    pub fn refusal(&self, number: usize, settings: &Settings) -> Refusal {
        let step = &self.schedule.steps[number];
        let order = self
            .duties
            .iter()
            .position(|duty| *duty == Some(number))
            .expect("a missed step has an order");
        let mut reason = self.gate.log().reasons.get(&order).cloned();
        let mut exists = false;
        for function in self
            .program
            .functions
            .iter()
            .filter(|function| !function.cold)
        {
            function.body.walk(&mut |statement| {
                if statement.op.is_loop()
                    && name_at(&self.program, statement.site) == Some(&step.places[0].name)
                {
                    exists = true;
                    if matches!(
                        step.kind(),
                        Some(Kind::Vectorise | Kind::Parallelise | Kind::Convert)
                    ) && reason.is_none()
                    {
                        reason = why_sequential(statement, function, &self.program, settings);
                    }
                }
            });
        }
        if let [first, second] = &step.places[..] {
            let log = self.gate.log();
            let reversed = Step::new(&step.name, vec![second.clone(), first.clone()]);
            let mut known = log.taken.iter().chain(&log.offered);
            if known.any(|(sites, kind)| self.gate.step(*kind, sites).as_ref() == Some(&reversed)) {
                reason = Some(format!(
                    "`{second}` is computed first, so write `{reversed}`"
                ));
            }
        }
        let otherwise = match exists {
            true => "it does not match there",
            false => "no loop is left at that place: it is unused, or has become a part of another",
        };
        Refusal::of(step, reason.as_deref().unwrap_or(otherwise))
    }
}

/// Why a loop that is no with-loop has not become one, if the schedule is not to blame.
pub fn why_sequential(
    statement: &Statement,
    function: &Function,
    program: &Program,
    settings: &Settings,
) -> Option<String> {
    const IRREGULAR: &str = "its iterations may run in any order, but it needs an array that it updates as a whole, or has no room for threads";
    match statement.op {
        Op::For { .. } => saccade_nests::obstacle(statement, function, program, settings)
            .or(Some(IRREGULAR.into())),
        Op::While { .. } => Some("its number of iterations is not known as it starts".into()),
        _ => None,
    }
}

/// The names of the loops around the first one of this name, outermost first.
fn loops_around(name: &str, program: &Program) -> Vec<String> {
    fn search(region: &Region, name: &str, program: &Program) -> Option<Vec<String>> {
        region.statements.iter().find_map(|statement| {
            let own = name_at(program, statement.site).filter(|_| statement.op.is_loop());
            if own == Some(name) {
                return Some(Vec::new());
            }
            let inner = statement
                .op
                .regions()
                .find_map(|inner| search(inner, name, program))?;
            Some(own.map(str::to_owned).into_iter().chain(inner).collect())
        })
    }
    program
        .functions
        .iter()
        .find_map(|function| search(&function.body, name, program))
        .unwrap_or_default()
}

fn loops_within(place: &Place, program: &Program) -> Vec<Place> {
    let mut found = Vec::new();
    let mut collect = |inner: &Statement| {
        found.extend(
            name_at(program, inner.site)
                .filter(|_| matches!(inner.op, Op::For { .. }))
                .map(Place::new),
        );
    };
    for function in &program.functions {
        function.body.walk(&mut |statement| {
            if name_at(program, statement.site) == Some(&place.name) {
                statement
                    .op
                    .regions()
                    .for_each(|body| body.walk(&mut collect));
            }
        });
    }
    found
}
