//! Turns schedules into executables, and has them measured.

use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::time::Instant;

use itertools::Itertools;
use rayon::prelude::*;
use saccade_emit::Unit;
use saccade_ir::Program;
use saccade_schedule::{Refusal, Schedule, Step};
use tempfile::TempDir;

use super::heat::Heat;
use super::problem::{Move, Outcome, Problem};
use super::trial::{Record, Run, Trials};
use crate::cache::Inputs;
use crate::error::{Error, Result};
use crate::options::Library;
use crate::pipeline;
use crate::session::Session;
use crate::steer::Subject;
use crate::toolchain::CBuild;

/// No step is ruled out, even where the profile saw no time.
const LEAST_HEAT: f64 = 0.002;
/// Without a profile, a nest is taken to matter this many times as much as one that is a loop shallower.
const ITERATIONS_PER_LOOP: f64 = 8.0;

/// How often a transformation pays, from 0 to 1. Lanes, threads and the order of accesses make the large differences;
/// cutting up a single loop changes none of them.
fn promise(step: &Step, taken: &Schedule) -> f64 {
    let loops = step.places.len().max(step.places[0].axes.len());
    match step.name.as_str() {
        "tile" | "unroll" if loops == 1 => 0.1,
        "skew" => 0.1,
        _ if taken
            .steps
            .iter()
            .any(|own| own.name == step.name && own.places == step.places) =>
        {
            0.5
        }
        "vectorise" | "parallelise" | "pack" | "interchange" | "tile" => 1.0,
        _ => 0.5,
    }
}

pub struct Workshop {
    pub session: Session,
    pub subject: Subject,
}

pub struct Source {
    pub program: Program,
    pub units: Vec<Unit>,
}

pub struct Executable {
    pub path: PathBuf,
    _folder: TempDir,
}

impl Source {
    pub fn fingerprint(&self) -> String {
        blake3::hash(self.units[0].source.as_bytes()).to_string()
    }
}

impl Workshop {
    pub fn translate(&mut self, schedule: &Schedule) -> std::result::Result<Source, Refusal> {
        let (program, _) = self.subject.lower(schedule, &mut |_, _| {})?;
        Ok(Source {
            units: pipeline::emit(&mut self.session, &program, 1),
            program,
        })
    }

    pub fn build(&self, source: &Source) -> Result<Executable> {
        build(&self.session, source)
    }
}

pub fn build(session: &Session, source: &Source) -> Result<Executable> {
    let Session {
        options,
        compiler,
        processor,
        cache,
        ..
    } = session;
    let folder = cache.scratch()?;
    let path = folder.path().join(
        options
            .library
            .as_ref()
            .map_or("candidate".into(), Library::usual_file_name),
    );
    let c = CBuild::new(options, compiler, processor, &source.program, cache)?;
    let mut inputs = Inputs::default();
    c.link(&c.compile(&source.units, &mut inputs)?, &path, &mut inputs)?;
    Ok(Executable {
        path,
        _folder: folder,
    })
}

/// The real [`Problem`].
pub struct Tuning {
    pub workshop: Workshop,
    pub trials: Trials,
    pub reference: Run,
    pub heat: Heat,
    pub start: Schedule,
    /// Empty for all.
    pub allowed: Vec<String>,
    pub best: Option<Record>,
    pub deadline: Option<Instant>,
}

impl Tuning {
    pub fn schedule(&self, steps: &[String]) -> Schedule {
        let mut schedule = self.start.clone();
        schedule.steps.extend(
            steps
                .iter()
                .map(|step| step.parse().expect("a step parses as it prints")),
        );
        schedule
    }
}

impl Problem for Tuning {
    /// `None` if the compiler panicked. One such schedule should not cost the user the whole search.
    type Candidate = Option<Source>;

    fn moves(&mut self, steps: &[String]) -> Vec<Move> {
        let schedule = self.schedule(steps);
        let Ok(Ok(survey)) =
            panic::catch_unwind(AssertUnwindSafe(|| self.workshop.subject.survey(&schedule)))
        else {
            return Vec::new();
        };
        let mut matches = survey.candidates;
        matches.retain(|found| {
            self.allowed.is_empty() || self.allowed.contains(&found.variants[0].name)
        });
        let deepest = matches
            .iter()
            .map(|found| found.depth)
            .max()
            .unwrap_or_default();
        let moves = matches.into_iter().map(|found| {
            let step = &found.variants[0];
            let by_depth = ITERATIONS_PER_LOOP.powi(-((deepest - found.depth).min(3) as i32));
            let importance = self
                .heat
                .share(&found)
                .map_or(by_depth, |share| share.max(LEAST_HEAT));
            Move {
                place: step.places[0].name.clone(),
                transformation: format!("{}{}", if step.forbids { "no " } else { "" }, step.name),
                variants: found.variants.iter().map(ToString::to_string).collect(),
                prior: importance * promise(step, &survey.taken),
            }
        });
        moves.collect()
    }

    fn prepare(&mut self, steps: &[String]) -> Option<(Self::Candidate, String)> {
        let schedule = self.schedule(steps);
        let Ok(translated) =
            panic::catch_unwind(AssertUnwindSafe(|| self.workshop.translate(&schedule)))
        else {
            return Some((None, schedule.to_string()));
        };
        let source = translated.ok()?;
        let fingerprint = source.fingerprint();
        Some((Some(source), fingerprint))
    }

    fn evaluate(&mut self, candidates: Vec<Self::Candidate>) -> Result<Vec<Outcome>> {
        let build = |source: &Self::Candidate| match source {
            Some(source) => self.workshop.build(source),
            None => Err(Error::Internal("the compiler panicked".into())),
        };
        let executables: Vec<_> = candidates.par_iter().map(build).collect();
        let mut outcomes = Vec::new();
        for executable in executables {
            // Ctrl-C also ends the C compiler, whose failure then means nothing.
            if self.must_stop() {
                break;
            }
            outcomes.extend(match executable {
                Ok(executable) => {
                    self.trials
                        .measure(&executable.path, &self.reference, &mut self.best)?
                }
                Err(Error::Internal(fault)) => {
                    Some(Outcome::Fault(fault.lines().take(5).join("\n")))
                }
                Err(error) => return Err(error),
            });
        }
        Ok(outcomes)
    }

    fn must_stop(&self) -> bool {
        self.trials.is_interrupted()
            || self
                .deadline
                .is_some_and(|deadline| Instant::now() >= deadline)
    }
}
