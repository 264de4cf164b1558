//! What a schedule has made of a program: its loop nests, the steps that were taken, and those that could be.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fmt;

use itertools::Itertools;
use saccade_ir::{self as ir, EntityRef, Function, Op, Program, Region, Settings, Site, Statement};
use saccade_nests::Loop;
use saccade_schedule::{Base, Kind, Place, Schedule, Step};

use super::attempt::{Attempt, name_at, why_sequential};
use super::catalogue;

/// Calls that are nested deeper than this add no more to the depth of a loop.
const DEEPEST_CALL: usize = 6;

pub struct Survey {
    /// All that was done, from scratch.
    pub taken: Schedule,
    pub nests: Vec<Nest>,
    /// Each is legal by itself, but may clash with a step that was taken.
    pub candidates: Vec<Match>,
}

/// One transformation at one place.
pub struct Match {
    /// The parameters that are worth trying, the best guess first.
    pub variants: Vec<Step>,
    /// How many loops lie around the innermost statement there, through calls too.
    pub depth: usize,
}

pub struct Nest {
    pub name: String,
    pub place: ir::Place,
    pub kind: NestKind,
    /// How many nests lie around it in its function.
    pub level: usize,
    pub loops: Vec<String>,
    pub steps: Vec<Step>,
    pub not_parallel: Option<String>,
    pub not_vectorised: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NestKind {
    For,
    While,
    With,
}

impl fmt::Display for NestKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::For => "for",
            Self::While => "while",
            Self::With => "with",
        })
    }
}

/// A loop of the program.
struct Found<'p> {
    function: usize,
    statement: &'p Statement,
    name: &'p str,
    level: usize,
    depth: usize,
}

fn rank(statement: &Statement) -> usize {
    if let Op::With(with) = &statement.op {
        with.axes.len()
    } else {
        usize::from(statement.op.is_loop())
    }
}

fn height(statement: &Statement) -> usize {
    rank(statement)
        + statement
            .op
            .regions()
            .flat_map(|region| &region.statements)
            .map(height)
            .max()
            .unwrap_or(0)
}

/// Visits each statement with the numbers of nests and of loops around it.
fn descend<'p>(
    region: &'p Region,
    level: usize,
    depth: usize,
    visit: &mut impl FnMut(&'p Statement, usize, usize),
) {
    for statement in &region.statements {
        visit(statement, level, depth);
        let (level, depth) = (
            level + usize::from(statement.op.is_loop()),
            depth + rank(statement),
        );
        statement
            .op
            .regions()
            .for_each(|inner| descend(inner, level, depth, visit));
    }
}

fn loops_of(program: &Program) -> Vec<Found<'_>> {
    let (mut entered, recursive) = (
        vec![0; program.functions.len()],
        ir::recursive_functions(program),
    );
    for (caller, function) in (0..DEEPEST_CALL).flat_map(|_| program.functions.iter().enumerate()) {
        let around = if recursive[caller] {
            1
        } else {
            entered[caller]
        };
        descend(&function.body, 0, around, &mut |statement, _, depth| {
            if let Op::Call { function, .. } = statement.op {
                entered[function.index()] = entered[function.index()].max(depth);
            }
        });
    }
    let mut found = Vec::new();
    for (function, Function { body, .. }) in program
        .functions
        .iter()
        .enumerate()
        .filter(|(_, own)| !own.cold)
    {
        descend(
            body,
            0,
            entered[function],
            &mut |statement, level, depth| {
                let name = name_at(program, statement.site).filter(|_| statement.op.is_loop());
                found.extend(name.map(|name| Found {
                    function,
                    statement,
                    name,
                    level,
                    depth: depth + height(statement),
                }));
            },
        );
    }
    found
}

impl Survey {
    pub(super) fn of(attempt: &Attempt, settings: &Settings) -> Self {
        let log = attempt.gate.log();
        let steps_of = |choices: Vec<&(Vec<Site>, Kind)>| {
            choices
                .into_iter()
                .sorted_by_key(|(sites, kind)| (sites, kind.name()))
                .filter_map(|(sites, kind)| attempt.gate.step(*kind, sites))
                .unique()
                .collect_vec()
        };
        let (chosen, offered) = (
            steps_of(log.taken.iter().collect()),
            steps_of(log.offered.iter().collect()),
        );
        drop(log);
        let early = [&attempt.reshapes[..], &chosen].concat();
        let loops = loops_of(&attempt.program);
        let planned = |found: &Found| match &found.statement.op {
            Op::With(with) => attempt.plans[found.function].of(with),
            _ => None,
        };

        // Only copies that went different ways are told apart.
        let copies = loops
            .iter()
            .filter_map(|found| Some((found.name, &planned(found)?.taken)))
            .into_group_map();
        let by_name = early
            .iter()
            .map(|step| (step.places[step.places.len() - 1].name.as_str(), step))
            .into_group_map();
        let (mut taken, mut nests) = (early.clone(), Vec::new());
        for found in &loops {
            let mut nest = describe(attempt, found, settings);
            nest.steps.extend(
                by_name
                    .get(found.name)
                    .into_iter()
                    .flatten()
                    .copied()
                    .cloned(),
            );
            if let Some(planned) = planned(found) {
                let copy = (!copies[found.name].iter().all_equal()).then_some(planned.copy);
                let own = planned
                    .taken
                    .iter()
                    .cloned()
                    .update(|step| step.places[0].copy = copy)
                    .collect_vec();
                taken.extend(own.iter().cloned());
                nest.steps.extend(own);
                nest.name = Place {
                    copy,
                    ..Place::new(found.name)
                }
                .to_string();
                nest.loops = planned
                    .axes
                    .iter()
                    .map(|axis| format!("{}:{axis}", nest.name))
                    .collect();
                (nest.not_parallel, nest.not_vectorised) =
                    (planned.not_parallel.clone(), planned.not_vectorised.clone());
            }
            if let Some(verdict) = Loop::of(found.statement)
                .and_then(|root| attempt.plans[found.function].verdict(root))
            {
                nest.not_parallel = verdict.not_parallel.map(str::to_owned);
                nest.not_vectorised = verdict.not_vectorised.map(str::to_owned);
            }
            nest.steps = nest.steps.into_iter().unique().collect();
            nests.push(nest);
        }
        let late = taken.split_off(early.len()).into_iter().unique();
        let taken = Schedule {
            steps: taken.into_iter().chain(late).collect(),
            ..Schedule::new(Base::Scratch)
        };

        let mut counted = attempt.reshaped.clone();
        crate::passes::count_loops(&mut counted, settings);
        let reshapes = catalogue::transformations()
            .flat_map(|own| saccade_nests::candidates(own, &counted, settings));
        let layouts = loops
            .iter()
            .filter_map(|found| Some((planned(found)?, found.depth)));
        let layouts = layouts.flat_map(|(planned, depth)| {
            planned.candidates.iter().map(move |variants| Match {
                variants: variants.clone(),
                depth,
            })
        });
        let conversions = loops
            .iter()
            .flat_map(|found| conversions(attempt, found, settings));
        let choices = offered.into_iter().filter(|step| !chosen.contains(step));
        let stores = chosen
            .iter()
            .filter(|step| step.kind() == Some(Kind::Fold))
            .map(|step| Step::new("materialise", step.places.clone()));
        let single = conversions
            .chain(choices)
            .chain(stores)
            .map(|step| vec![step]);

        let mut depths: HashMap<&str, usize> = HashMap::new();
        let counted_loops = loops_of(&counted);
        for found in counted_loops.iter().chain(&loops) {
            depths
                .entry(found.name)
                .and_modify(|depth| *depth = found.depth.max(*depth))
                .or_insert(found.depth);
        }
        let by_place = |variants: Vec<Step>| Match {
            depth: depths
                .get(&*variants[0].places[0].name)
                .copied()
                .unwrap_or(1),
            variants,
        };
        let layouts = layouts.sorted_by_key(|found| Reverse(found.depth));
        let candidates = reshapes
            .map(by_place)
            .chain(layouts)
            .chain(single.map(by_place));
        let candidates = candidates.unique_by(|found| found.variants.clone());
        let sites = attempt.program.sites.iter().rev();
        let positions: HashMap<_, _> = sites
            .filter_map(|at| Some((&at.label.as_ref()?.name, (&at.file, at.line, at.column))))
            .collect();
        let candidates = candidates
            .sorted_by_key(|found| positions[&found.variants[0].places[0].name])
            .collect();
        Self {
            taken,
            nests,
            candidates,
        }
    }

    /// The best guess at each place where `step` has not been taken yet. Other parameters count only if it has some.
    pub(super) fn matches_left_for(&self, step: &Step) -> Vec<Step> {
        let spot = |own: &Step| {
            own.places
                .iter()
                .map(|place| Place {
                    copy: None,
                    ..place.clone()
                })
                .collect_vec()
        };
        let is_alike = |own: &&Step| {
            own.name == step.name && step.parameters.iter().all(|p| own.parameters.contains(p))
        };
        let done: HashSet<_> = self.taken.steps.iter().filter(is_alike).map(spot).collect();
        let guesses = self.candidates.iter().map(|found| &found.variants[0]);
        guesses
            .filter(|guess| !done.contains(&spot(guess)))
            .cloned()
            .collect()
    }
}

fn describe(attempt: &Attempt, found: &Found, settings: &Settings) -> Nest {
    let (program, statement) = (&attempt.program, found.statement);
    let is_offered = attempt
        .gate
        .log()
        .offered
        .contains(&(vec![statement.site], Kind::Convert));
    let reason = match is_offered {
        true => Some("the schedule does not ask for it".to_owned()),
        false => why_sequential(
            statement,
            &program.functions[found.function],
            program,
            settings,
        ),
    };
    Nest {
        name: found.name.to_owned(),
        place: program.sites[statement.site.index()].clone(),
        kind: match statement.op {
            Op::With(_) => NestKind::With,
            Op::For { .. } => NestKind::For,
            _ => NestKind::While,
        },
        level: found.level,
        loops: vec![found.name.to_owned()],
        steps: Vec::new(),
        not_parallel: reason.clone(),
        not_vectorised: reason,
    }
}

/// The steps that would make with-loops of a `for` loop, or of those within it.
fn conversions(attempt: &Attempt, found: &Found, settings: &Settings) -> Vec<Step> {
    let (program, statement) = (&attempt.program, found.statement);
    let mut names = Vec::new();
    if matches!(statement.op, Op::For { .. }) {
        if saccade_nests::obstacle(
            statement,
            &program.functions[found.function],
            program,
            settings,
        )
        .is_none()
        {
            names.extend(["vectorise", "parallelise"]);
        }
        names.extend(
            (height(statement) > 2
                && !attempt
                    .gate
                    .log()
                    .taken
                    .contains(&(vec![statement.site], Kind::Pack)))
            .then_some("pack"),
        );
    }
    names
        .into_iter()
        .map(|name| Step::new(name, vec![Place::new(found.name)]))
        .collect()
}
