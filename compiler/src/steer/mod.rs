//! Compiling under a schedule.
//!
//! Steps take effect in three stages: those that reshape `for` nests, one after the other; then those that the
//! optimiser's passes ask the gate about; then those that lay out the loops of each with-loop.

mod attempt;
mod catalogue;
mod migration;
mod survey;
mod transform;

use std::collections::HashSet;
use std::fs;
use std::path::Path;

pub(crate) use catalogue::extend;
pub use catalogue::names;
use itertools::Itertools;
use rayon::prelude::*;
use saccade_ir::{Program, Remarks, Settings, Stage};
use saccade_schedule::{Base, Refusal, Schedule, Scope, Step};
pub use survey::{Match, Nest, NestKind, Survey};
pub use transform::{Mode, transform};

use self::attempt::Attempt;
use crate::error::{Error, Result};
use crate::passes::{self, Runner};
use crate::pipeline::{self, Observer};
use crate::session::Session;

type Followed<T> = std::result::Result<T, Refusal>;

/// An elaborated program, to be compiled under any number of schedules.
pub struct Subject {
    program: Program,
    settings: Settings,
    verifies: bool,
}

pub fn read_schedule(path: &Path) -> Result<Schedule> {
    let bytes = fs::read(path).map_err(Error::cannot("read", path))?;
    Schedule::parse(&String::from_utf8_lossy(&bytes))
        .map_err(|refusal| refused(&refusal, Some(path)))
}

/// `file` is where the refused step was read from, if it has a line.
pub fn refused(refusal: &Refusal, file: Option<&Path>) -> Error {
    Error::User(match file.zip(refusal.line) {
        Some((file, line)) => format!("{}:{line}: {refusal}", file.display()),
        None => refusal.to_string(),
    })
}

impl Subject {
    /// The program's sites must have their labels.
    pub fn of(program: Program, settings: Settings) -> Subject {
        Subject {
            program,
            settings,
            verifies: cfg!(debug_assertions),
        }
    }

    pub(crate) fn new(session: &mut Session) -> Result<Subject> {
        if session.options.unoptimised {
            return Err(Error::User(
                "-O0 runs no transformation, so it cannot follow a schedule".into(),
            ));
        }
        let program = pipeline::elaborate_with_labels(session)?;
        let subject = Subject::of(program, pipeline::settings(session));
        Ok(Subject {
            verifies: subject.verifies || session.options.verify,
            ..subject
        })
    }

    pub(crate) fn is_library(&self) -> bool {
        self.program.entry.is_none()
    }

    pub fn check(&self, schedule: &Schedule) -> Followed<()> {
        self.follow(schedule).map(drop)
    }

    pub fn survey(&self, schedule: &Schedule) -> Followed<Survey> {
        Ok(Survey::of(&self.follow(schedule)?, &self.settings))
    }

    /// The steps that may come next.
    pub fn matches(&self, schedule: &Schedule) -> Followed<Vec<Match>> {
        let attempt = self.follow(schedule)?;
        let is_legal = |found: &Match| {
            self.check(&attempt.schedule.then(found.variants[0].clone()))
                .is_ok()
        };
        Ok(Survey::of(&attempt, &self.settings)
            .candidates
            .into_par_iter()
            .filter(is_legal)
            .collect())
    }

    /// The loop IR.
    pub fn lower(&self, schedule: &Schedule, observer: Observer) -> Followed<(Program, Remarks)> {
        let settled = self.follow(schedule)?;
        observer("elaborate", &self.program);
        let Attempt {
            mut program,
            mut remarks,
            gate,
            ..
        } = Attempt::run(self, settled.schedule, settled.insisted, observer)?;
        passes::lower(&mut Runner {
            program: &mut program,
            settings: &self.settings,
            gate: &gate,
            remarks: &mut remarks,
            after_pass: &mut |pass, program| {
                observer(pass, program);
                self.verify(pass, program, Stage::Loops);
            },
        });
        Ok((program, remarks))
    }

    fn verify(&self, pass: &str, program: &Program, stage: Stage) {
        if self.verifies {
            pipeline::verify(pass, program, stage);
        }
    }

    fn follow(&self, schedule: &Schedule) -> Followed<Attempt> {
        let mut placed = Schedule {
            steps: Vec::new(),
            ..*schedule
        };
        for step in &schedule.steps {
            let step = catalogue::normalised(step)?;
            match step.scope {
                Scope::At => placed.steps.push(step),
                Scope::First | Scope::Everywhere => self.place(&step, &mut placed)?,
            }
        }
        self.settle(placed)
    }

    /// Optimises until each step has been taken, insisting on those that the cost model passes over.
    fn settle(&self, schedule: Schedule) -> Followed<Attempt> {
        let mut attempt = Attempt::run(self, schedule, HashSet::new(), &mut |_, _| {})?;
        loop {
            let mut missed = attempt.missed();
            missed.retain(|&number| {
                !attempt.insisted.contains(&number) || !migration::is_met(&attempt, number)
            });
            if let Some(&number) = missed
                .iter()
                .find(|number| attempt.insisted.contains(number))
            {
                return Err(attempt.refusal(number, &self.settings));
            }
            if missed.is_empty() {
                return Ok(attempt);
            }
            attempt.insisted.extend(missed);
            attempt = Attempt::run(self, attempt.schedule, attempt.insisted, &mut |_, _| {})?;
        }
    }

    /// Adds a step that has no place of its own at its first match, or at all. Each place is visited once, and a
    /// loop that the step itself creates is not, so this ends even for a step that undoes itself.
    fn place(&self, step: &Step, placed: &mut Schedule) -> Followed<()> {
        let (before, mut visited) = (placed.steps.len(), HashSet::new());
        let mut attempt = self.settle(placed.clone())?;
        let (known, mut complaint) = (attempt.names(), None);
        loop {
            let survey = Survey::of(&attempt, &self.settings);
            let found = match step.forbids {
                true => survey.taken.steps,
                false => survey.matches_left_for(step),
            };
            let found = found.into_iter().filter(|found| found.name == step.name);
            let found = found.map(|found| step_at(step, found)).filter(|found| {
                found.places.iter().all(|place| known.contains(&place.name))
                    && visited.insert(found.places.clone())
            });
            let (found, count) = (found.collect_vec(), placed.steps.len());
            let all = Schedule {
                steps: [&placed.steps[..], &found].concat(),
                ..*placed
            };
            if let Some(next) = (step.scope == Scope::Everywhere)
                .then(|| self.settle(all.clone()).ok())
                .flatten()
            {
                (attempt, *placed) = (next, all);
            } else {
                for found in found {
                    match self.settle(placed.then(found.clone())) {
                        Ok(next) => attempt = next,
                        Err(refusal) => {
                            complaint = complaint.or(Some(refusal));
                            continue;
                        }
                    }
                    placed.steps.push(found);
                    if step.scope == Scope::First {
                        return Ok(());
                    }
                }
            }
            if placed.steps.len() == count {
                return match complaint {
                    _ if count > before => Ok(()),
                    // Parameters that suit none of the matches are a mistake.
                    Some(refusal) if !step.parameters.is_empty() => Err(refusal),
                    _ if step.scope == Scope::First => {
                        Err(Refusal::of(step, "it has no legal match"))
                    }
                    _ => Ok(()),
                };
            }
        }
    }
}

/// `step` at the place of a match.
fn step_at(step: &Step, found: Step) -> Step {
    let mut placed = Step {
        scope: Scope::At,
        places: found.places,
        ..step.clone()
    };
    if step.forbids {
        placed
            .places
            .iter_mut()
            .for_each(|place| place.axes.clear());
    } else if placed.parameters.is_empty() {
        placed.parameters = found.parameters;
    }
    placed
}

/// The schedule that a command starts from.
pub fn starting_schedule(session: &Session, from_scratch: bool) -> Schedule {
    let base = if from_scratch {
        Base::Scratch
    } else {
        Base::Default
    };
    session
        .options
        .schedule
        .clone()
        .unwrap_or(Schedule::new(base))
}
