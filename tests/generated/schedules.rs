//! Random legal schedules.

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use itertools::Itertools;
use saccade::schedule::{Base, Schedule, Step};
use saccade::steer::Subject;
use saccade_ir::{FunctionId, Settings};

use crate::generator::Program;

const MOST_STEPS: usize = 6;

/// Some steps for each program of a batch. They depend on its text alone, so a failure outlasts its batch.
pub fn random(batch: &saccade_ir::Program, programs: &[Program], base: Base, settings: &Settings) -> Schedule {
    let steps = programs.iter().enumerate().flat_map(|(number, program)| {
        let name = format!("program{number}");
        let mut alone = batch.clone();
        alone.entry = batch.functions.iter().position(|function| function.name == name).map(|at| FunctionId(at as u32));
        saccade_optimise::count_loops(&mut alone, settings);
        let mut hasher = DefaultHasher::new();
        program.statements.hash(&mut hasher);
        walk(&Subject::of(alone, settings.clone()), &format!("{name}/"), base, &mut Rng::with_seed(hasher.finish()))
    });
    Schedule { base, steps: steps.collect() }
}

fn walk(subject: &Subject, prefix: &str, base: Base, rng: &mut Rng) -> Vec<Step> {
    let mut schedule = Schedule::new(base);
    for _ in 0..rng.usize(2..=MOST_STEPS) {
        let survey = subject.survey(&schedule).expect("each step was checked");
        let bans = survey.taken.steps.into_iter().filter(|_| base == Base::Default).map(|mut step| {
            step.places.iter_mut().for_each(|place| place.axes.clear());
            vec![Step { forbids: true, parameters: Vec::new(), ..step }]
        });
        let all = survey.candidates.into_iter().map(|found| found.variants).chain(bans);
        let own = all.filter(|variants| variants[0].places.iter().all(|place| place.name.starts_with(prefix)));
        // Each kind is as likely as any other, however few its matches.
        let kinds = own.into_group_map_by(|variants| kind(&variants[0])).into_iter().sorted_by(|a, b| a.0.cmp(&b.0));
        let Some((_, matches)) = rng.choice(kinds) else { break };
        let step = rng.choice(matches).and_then(|variants| rng.choice(variants)).expect("no list is empty");
        let longer = schedule.then(shrunk(step, rng));
        if subject.check(&longer).is_ok() {
            schedule = longer;
        }
    }
    schedule.steps
}

/// The step's name, and what it is applied to.
pub fn kind(step: &Step) -> String {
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
            "size" | "factor" | "depth" | "height" | "width" => numbers.fill_with(|| rng.i64(2..=5)),
            _ => {}
        }
    }
    step
}
