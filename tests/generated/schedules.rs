//! Random legal schedules.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use itertools::Itertools;
use saccade::schedule::{Base, Schedule, Step};
use saccade::steer::Subject;
use saccade_ir::{EntityRef, FunctionId, Settings, Site};

use crate::coverage::Coverage;
use crate::generator::Program;

const MOST_STEPS: usize = 6;

/// Some steps for each program of a batch. They depend on its text alone, so a failure outlasts its batch.
/// The error is a schedule under which the compiler panics, or cannot list the further steps.
pub fn random(
    batch: &saccade_ir::Program,
    programs: &[Program],
    base: Base,
    settings: &Settings,
) -> Result<Schedule, Schedule> {
    let mut all = Schedule::new(base);
    for (number, program) in programs.iter().enumerate() {
        let (name, mut hasher, mut own) = (
            format!("program{number}"),
            DefaultHasher::new(),
            Schedule::new(base),
        );
        program.statements.hash(&mut hasher);
        let extend = || {
            let subject = Subject::of(alone(batch, &name, settings), settings.clone());
            walk(
                &subject,
                &format!("{name}/"),
                &mut own,
                &mut Rng::with_seed(hasher.finish()),
            );
        };
        if catch_unwind(AssertUnwindSafe(extend)).is_err() {
            return Err(own);
        }
        all.steps.extend(own.steps);
    }
    Ok(all)
}

/// One program of the batch, without the others' sites, which each attempt at a schedule would copy.
fn alone(batch: &saccade_ir::Program, name: &str, settings: &Settings) -> saccade_ir::Program {
    let entry = batch
        .functions
        .iter()
        .position(|function| function.name == name)
        .map(|at| FunctionId(at as u32));
    let mut alone = saccade_ir::Program {
        functions: batch.functions.clone(),
        entry,
        ..Default::default()
    };
    saccade::passes::count_loops(&mut alone, settings);
    let mut numbers = HashMap::from([(Site::CALLER, Site::CALLER)]);
    let mut keep = |site: &mut Site| {
        *site = *numbers.entry(*site).or_insert_with(|| {
            alone.sites.push(batch.sites[site.index()].clone());
            Site(alone.sites.len() as u32 - 1)
        });
    };
    for function in &mut alone.functions {
        keep(&mut function.site);
        function
            .body
            .walk_mut(&mut |statement| keep(&mut statement.site));
    }
    alone
}

fn walk(subject: &Subject, prefix: &str, schedule: &mut Schedule, rng: &mut Rng) {
    let base = schedule.base;
    for _ in 0..rng.usize(2..=MOST_STEPS) {
        let survey = subject.survey(schedule).expect("each step was checked");
        let bans = survey
            .taken
            .steps
            .into_iter()
            .filter(|_| base == Base::Default)
            .map(|mut step| {
                step.places.iter_mut().for_each(|place| place.axes.clear());
                vec![Step {
                    forbids: true,
                    parameters: Vec::new(),
                    ..step
                }]
            });
        let all = survey
            .candidates
            .into_iter()
            .map(|found| found.variants)
            .chain(bans);
        let own = all.filter(|variants| {
            variants[0]
                .places
                .iter()
                .all(|place| place.name.starts_with(prefix))
        });
        // Each kind is as likely as any other, however few its matches.
        let kinds = own
            .into_group_map_by(|variants| kind(&variants[0]))
            .into_iter()
            .sorted_by(|a, b| a.0.cmp(&b.0));
        let Some((_, matches)) = rng.choice(kinds) else {
            break;
        };
        let step = rng
            .choice(matches)
            .and_then(|variants| rng.choice(variants))
            .expect("no list is empty");
        schedule.steps.push(shrunk(step, rng));
        if subject.check(schedule).is_err() {
            schedule.steps.pop();
        }
    }
}

pub fn count(schedule: &Schedule, coverage: &mut Coverage) {
    let steps = &schedule.steps;
    steps
        .iter()
        .for_each(|step| coverage.count(&kind(step), true));
    coverage.count(
        "batches with steps on several loops",
        steps.iter().any(|step| step.places.len() > 1),
    );
    coverage.count(
        "batches with steps on axes",
        steps.iter().any(|step| !step.places[0].axes.is_empty()),
    );
}

/// The step's name, and what it is applied to.
fn kind(step: &Step) -> String {
    match (step.forbids, step.places.len(), step.places[0].axes.len()) {
        (true, ..) => "no".to_owned(),
        (_, 1, 0) => step.name.clone(),
        (_, 1, axes) => format!("{} {axes} of the axes", step.name),
        (_, loops, _) => format!("{} {loops} loops", step.name),
    }
}

/// Sizes that small arrays cross.
fn shrunk(mut step: Step, rng: &mut Rng) -> Step {
    for (name, numbers) in &mut step.parameters {
        match name.as_str() {
            "factor" if step.name == "skew" => numbers[0] = rng.i64(-2..=2),
            "size" | "factor" | "depth" | "height" | "width" => {
                numbers.fill_with(|| rng.i64(2..=5))
            }
            _ => {}
        }
    }
    step
}
