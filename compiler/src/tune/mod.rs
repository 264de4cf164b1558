//! `saccade tune`: measures the default schedule, searches for a faster one, and writes whichever wins.

mod arguments;
mod compare;
mod heat;
mod host;
mod problem;
mod sandbox;
mod search;
mod tree;
mod trial;
mod workshop;

use std::env;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use itertools::Itertools;
use saccade_schedule::Schedule;
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

pub use self::arguments::Arguments;
use self::compare::Comparison;
pub use self::heat::Heat;
use self::problem::Outcome;
use self::search::Search;
use self::tree::{ROOT, Tree};
use self::trial::{Record, Trials};
use self::workshop::{Executable, Tuning, Workshop};
use crate::cache::Key;
use crate::error::{self, Error, Result};
use crate::options::{Library, Options};
use crate::session::Session;
use crate::steer::{self, Subject};
use crate::{output, pipeline};

const DEFAULT_BUDGET: Duration = Duration::from_secs(60);
/// The starting schedule may be far slower than the default. Its profile ends after this, or twice the default's time.
const LONGEST_PROFILE: Duration = Duration::from_secs(3);
/// A larger batch would choose too many candidates without knowing how the others fared.
const LARGEST_BATCH: usize = 4;
/// A schedule must beat the default by this factor; less is taken for noise.
const LEAST_GAIN: f64 = 1.03;
/// How often the winner and the default are measured again, in turns.
const FINAL_ROUNDS: u32 = 2;

/// What `--resume` goes on from.
#[derive(Serialize, Deserialize)]
struct Progress {
    tree: Tree,
    best: Option<Record>,
}

pub fn tune(mut session: Session, arguments: &Arguments) -> Result<()> {
    if session.options.unoptimised || session.options.marks != saccade_ir::Marks::None {
        return Err(Error::User(
            "`tune` takes none of -O0, -g and --profile".into(),
        ));
    }
    if arguments.lib || arguments.python {
        let library = if arguments.lib {
            Library::for_c
        } else {
            Library::for_python
        };
        session.options.library = Some(library(&session.options, None)?);
    }
    let mut name = session.options.program_name().as_os_str().to_owned();
    name.push(".tuned.schedule");
    let path = arguments.output.clone().unwrap_or(name.into());
    let folder = Path::new(".").join(path.parent().unwrap_or(&path));
    if !folder.is_dir() || path.is_dir() {
        return Err(Error::User(format!(
            "cannot write `{}`: it is a folder, or not in one",
            path.display()
        )));
    }
    pipeline::enter(|| Tuner::new(session, arguments)?.run(&path))
}

struct Tuner<'a> {
    arguments: &'a Arguments,
    tuning: Tuning,
    default: (Executable, Record),
    default_fingerprint: String,
    began: Instant,
}

impl<'a> Tuner<'a> {
    fn new(mut session: Session, arguments: &'a Arguments) -> Result<Self> {
        let began = Instant::now();
        let start = steer::starting_schedule(&session, arguments.from_scratch);
        let subject = Subject::new(&mut session)?;
        choose_library(&mut session.options, &subject)?;
        let mut trials = trials(&session, arguments)?;
        let mut workshop = Workshop { session, subject };
        let file = workshop.session.options.schedule_file.as_deref();
        workshop
            .subject
            .check(&start)
            .map_err(|refusal| steer::refused(&refusal, file))?;
        let source = workshop.translate(&Schedule::default()).map_err(refused)?;
        let executable = workshop.build(&source);
        if trials.is_interrupted() {
            return Err(trial::interrupted_early());
        }
        let executable = executable?;
        let (reference, record) = trials.reference(&executable.path)?;
        let Workshop { session, subject } = &mut workshop;
        let heat = match Heat::measure(
            session,
            subject,
            &start,
            &mut trials,
            Some(LONGEST_PROFILE.max(2 * record.time)),
        )? {
            None if subject.is_library() && !trials.is_interrupted() => {
                return Err(Error::User(
                    "the command does not load the library that is tuned".into(),
                ));
            }
            heat => heat.unwrap_or_default(),
        };
        let allowed = arguments.allow.clone();
        let tuning = Tuning {
            workshop,
            trials,
            reference,
            heat,
            start,
            allowed,
            best: None,
            deadline: None,
        };
        Ok(Self {
            arguments,
            tuning,
            default: (executable, record),
            default_fingerprint: source.fingerprint(),
            began,
        })
    }

    fn run(mut self, path: &Path) -> Result<()> {
        error::show(&format!(
            "default schedule: {}\n",
            self.cost(self.default.1.cost)
        ));
        let mut progress = if self.arguments.resume {
            self.load()?
        } else {
            self.begin()?
        };
        self.search(&mut progress)?;
        let tree = &progress.tree;
        let found = self.tuning.schedule(&tree.steps(tree.best()));
        let cost = self.confirm(&found, tree)?;
        let (start, default) = (
            tree.nodes[ROOT].cost().expect("the root is measured"),
            self.default.1.cost,
        );
        let wins = cost * LEAST_GAIN < default;
        let schedule = if wins {
            found.clone()
        } else {
            Schedule::default()
        };
        output::write(
            path,
            schedule.to_string().as_bytes(),
            output::TEXT,
            &self.tuning.workshop.session.inputs,
        )?;

        let mut report = if self.arguments.tree {
            tree.picture() + "\n"
        } else {
            String::new()
        };
        report += &format!("{found}\nevaluations  {}\n", tree.evaluations);
        let mut gains = format!("{:.2}x the default", default / cost);
        if self.tuning.start != Schedule::default() {
            report += &format!("start        {}\n", self.cost(start));
            gains += &format!(", {:.2}x the start", start / cost);
        }
        report += &format!(
            "default      {}\nbest found   {}: {gains}\n",
            self.cost(default),
            self.cost(cost)
        );
        let which = if wins {
            "this schedule"
        } else {
            "the default schedule, since none was clearly faster,"
        };
        output::print(format!("{report}wrote {which} to {}\n", path.display()).as_bytes())?;
        self.report_faults(tree)
    }

    fn begin(&mut self) -> Result<Progress> {
        let start = self.tuning.start.clone();
        let source = self.tuning.workshop.translate(&start).map_err(refused)?;
        let mut best = (source.fingerprint() == self.default_fingerprint).then_some(self.default.1);
        if best.is_none() {
            let executable = self.tuning.workshop.build(&source)?;
            if let Some(Outcome::Fault(fault)) =
                self.tuning
                    .trials
                    .measure(&executable.path, &self.tuning.reference, &mut best)?
            {
                return Err(faulty(&format!("{start}{fault}")));
            }
        }
        let cost = best.ok_or_else(trial::interrupted_early)?.cost;
        if start != Schedule::default() {
            error::show(&format!("starting point: {}\n", self.cost(cost)));
        }
        Ok(Progress {
            tree: Tree::new("start".into(), cost, source.fingerprint()),
            best,
        })
    }

    fn search(&mut self, progress: &mut Progress) -> Result<()> {
        let Arguments {
            budget,
            evaluations,
            seed,
            strategy,
            depth,
            ..
        } = *self.arguments;
        let budget = budget.or(evaluations.is_none().then_some(DEFAULT_BUDGET));
        let finale = self.default.1.time * 2 * FINAL_ROUNDS * self.tuning.trials.repeats as u32;
        self.tuning.deadline =
            budget.and_then(|budget| self.began.checked_add(budget - finale.min(budget / 4)));
        self.tuning.best = progress.best;
        let last = progress
            .tree
            .evaluations
            .saturating_add(evaluations.unwrap_or(usize::MAX));
        loop {
            let tree = &mut progress.tree;
            let size = rayon::current_num_threads()
                .min(LARGEST_BATCH)
                .min(last - tree.evaluations);
            let random = fastrand::Rng::with_seed(seed.rotate_left(32) ^ tree.evaluations as u64);
            let measured = Search {
                problem: &mut self.tuning,
                tree,
                strategy,
                most_steps: depth,
                random,
            }
            .advance(size)?;
            progress.best = self.tuning.best;
            let bytes = serde_json::to_vec(progress).expect("progress is plain data");
            self.tuning
                .workshop
                .session
                .cache
                .write(&self.key(), &bytes)?;
            if measured.is_empty() {
                return Ok(());
            }
            let tree = &progress.tree;
            for (number, &node) in (tree.evaluations + 1 - measured.len()..).zip(&measured) {
                let result = match tree.nodes[node].outcome {
                    Some(Outcome::Cost(cost)) => {
                        format!("{} {:>6.2}x", self.cost(cost), tree.speed(node))
                    }
                    Some(Outcome::Fault(_)) => "BUG".to_owned(),
                    Some(Outcome::TimedOut) | None => "too slow".to_owned(),
                };
                let (seconds, mark) = (
                    self.began.elapsed().as_secs(),
                    if node == tree.best() { '*' } else { ' ' },
                );
                error::show(&format!(
                    "{number:>4} {seconds:>4}s {result:>20} {mark} {}\n",
                    tree.steps(node).join("; ")
                ));
            }
        }
    }

    /// The best of many candidates owes a part of its lead to luck, so it and the default are measured afresh.
    fn confirm(&mut self, found: &Schedule, tree: &Tree) -> Result<f64> {
        let earlier = tree.nodes[tree.best()]
            .cost()
            .expect("the best is measured");
        let Tuning {
            workshop,
            trials,
            reference,
            ..
        } = &mut self.tuning;
        let source = workshop.translate(found).map_err(refused)?;
        if source.fingerprint() == self.default_fingerprint {
            return Ok(self.default.1.cost);
        }
        if trials.is_interrupted() || earlier * LEAST_GAIN >= self.default.1.cost {
            return Ok(earlier);
        }
        let executable = workshop.build(&source)?;
        let (mut own, mut default) = (None, Some(self.default.1));
        for _ in 0..FINAL_ROUNDS {
            trials.measure(&self.default.0.path, reference, &mut default)?;
            if let Some(Outcome::Fault(fault)) =
                trials.measure(&executable.path, reference, &mut own)?
            {
                return Err(faulty(&format!("{found}{fault}")));
            }
        }
        self.default.1 = default.unwrap_or(self.default.1);
        Ok(own.map_or(earlier, |own| own.cost))
    }

    fn report_faults(&self, tree: &Tree) -> Result<()> {
        let mut faults = tree
            .faults()
            .map(|(node, fault)| format!("{}{fault}", self.tuning.schedule(&tree.steps(node))));
        let text = faults.join("\n\n");
        if text.is_empty() {
            Ok(())
        } else {
            Err(faulty(&text))
        }
    }

    fn load(&self) -> Result<Progress> {
        let saved = self.tuning.workshop.session.cache.read(&self.key());
        let progress = saved.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        progress.ok_or_else(|| {
            Error::User("there is no search to resume for this program, arguments and flags".into())
        })
    }

    fn key(&self) -> Key {
        let Arguments {
            depth,
            allow,
            strategy,
            objective,
            stdin,
            arguments,
            ..
        } = self.arguments;
        let session = &self.tuning.workshop.session;
        let tools = (
            &session.options,
            &session.compiler.identity,
            &session.processor,
        );
        let program = (
            &self.default_fingerprint,
            &session.inputs,
            &self.tuning.start,
            env::current_dir().ok(),
        );
        let flags = (
            depth,
            allow,
            strategy,
            objective.as_ref().map(|pattern| pattern.as_str()),
            stdin,
            arguments,
        );
        Key::new("search", (tools, program, flags))
    }

    fn cost(&self, cost: f64) -> String {
        format!(
            "{cost:.6}{}",
            if self.arguments.objective.is_some() {
                ""
            } else {
                " s"
            }
        )
    }
}

/// A file without `main` is built as a Python module, unless the user has chosen.
fn choose_library(options: &mut Options, subject: &Subject) -> Result<()> {
    if subject.is_library() && options.library.is_none() {
        options.library = Some(Library::for_python(options, None)?);
    }
    Ok(())
}

fn trials(session: &Session, arguments: &Arguments) -> Result<Trials> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, interrupted.clone())
            .expect("these signals can be caught");
    }
    let masks = arguments
        .mask
        .iter()
        .chain(&arguments.objective)
        .cloned()
        .collect();
    let mut trials = Trials::new(session, &arguments.arguments, &arguments.input)?;
    trials.comparison = Comparison {
        masks,
        tolerance: arguments.tolerance,
    };
    trials.objective = arguments.objective.clone();
    trials.stdin = arguments.stdin.clone();
    trials.repeats = arguments.repeats;
    trials.interrupted = interrupted;
    Ok(trials)
}

fn refused(refusal: saccade_schedule::Refusal) -> Error {
    steer::refused(&refusal, None)
}

fn faulty(schedules: &str) -> Error {
    let advice = "if only the last digits of a sum of reals differ, raise --tolerance or pass --strict-float";
    Error::Internal(format!(
        "a legal schedule went wrong:\n\n{schedules}\n\nnote: {advice}"
    ))
}
