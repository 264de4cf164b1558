//! Runs executables, one at a time, and judges them by the default schedule's.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use regex::bytes::Regex;
use rustix::process::{Pid, Signal, kill_process_group};

use super::compare::Comparison;
use super::host::Host;
use super::problem::Outcome;
use super::sandbox::Sandbox;
use crate::error::{Error, Result};
use crate::listing::shorten;
use crate::session::Session;

/// A candidate is stopped at this many times the best run's time, plus the grace.
const PATIENCE: f64 = 1.5;
const GRACE: Duration = Duration::from_millis(100);
/// A candidate is run again only while it is within this factor of the best.
const CONTENDER: f64 = 1.1;
/// Noise averages out within a run that is longer than this.
const LONG_RUN: Duration = Duration::from_secs(2);
const POLLING_INTERVAL: Duration = Duration::from_millis(20);

pub struct Run {
    pub time: Duration,
    status: ExitStatus,
    /// Standard output and standard error.
    streams: [Vec<u8>; 2],
}

pub struct Trials {
    sandbox: Sandbox,
    host: Option<Host>,
    pub variables: Vec<(&'static str, OsString)>,
    pub comparison: Comparison,
    pub objective: Option<Regex>,
    pub stdin: Option<PathBuf>,
    name: PathBuf,
    pub repeats: usize,
    pub interrupted: Arc<AtomicBool>,
}

/// The least cost that a candidate has had, and how long that run took.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Record {
    pub cost: f64,
    pub time: Duration,
}

impl Trials {
    /// `inputs` are copied into the sandbox, with what the arguments name.
    pub fn new(session: &Session, arguments: &[OsString], inputs: &[PathBuf]) -> Result<Trials> {
        let (host, arguments) = Host::of(&session.options, arguments)?;
        Ok(Trials {
            sandbox: Sandbox::new(session.cache.scratch()?, arguments, inputs)?,
            host,
            variables: Vec::new(),
            comparison: Comparison {
                masks: Vec::new(),
                tolerance: 0.0,
            },
            objective: None,
            stdin: None,
            name: session.options.program_name().to_owned(),
            repeats: 1,
            interrupted: Arc::default(),
        })
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Relaxed)
    }

    /// Runs the default schedule's program, twice at least, to learn what all others must print.
    pub fn reference(&mut self, executable: &Path) -> Result<(Run, Record)> {
        let first = self.complete_run(executable)?;
        if !first.status.success() {
            let message = shorten(String::from_utf8_lossy(&first.streams[1]).trim(), 2000);
            let advice = "it ran in a copy of the current folder, and may write only there; --input adds files to the copy";
            return Err(Error::User(format!(
                "the program fails ({}) before any tuning\n{message}\nnote: {advice}",
                first.status
            )));
        }
        let mut best = self
            .record(&first)
            .map_err(|problem| Error::User(format!("the program {problem}")))?;
        for _ in 1..if first.time < LONG_RUN {
            self.repeats.max(2)
        } else {
            2
        } {
            let run = self.complete_run(executable)?;
            let record = self.judge(&first, &run).map_err(|difference| {
                let advice = "--mask REGEX leaves out lines such as timings";
                Error::User(format!(
                    "two runs of the program differ: the second {difference}\nhelp: {advice}"
                ))
            })?;
            best = if record.cost < best.cost {
                record
            } else {
                best
            };
        }
        Ok((first, best))
    }

    /// The least cost of some runs, which replaces `best` if it is lower. `None` after an interruption.
    pub fn measure(
        &mut self,
        executable: &Path,
        reference: &Run,
        best: &mut Option<Record>,
    ) -> Result<Option<Outcome>> {
        let mut least: Option<Record> = None;
        for _ in 0..self.repeats {
            let limit = best.map(|best| best.time.mul_f64(PATIENCE) + GRACE);
            let Some(run) = self.run(executable, limit)? else {
                break;
            };
            let record = match self.judge(reference, &run) {
                Ok(record) => least
                    .filter(|least| least.cost < record.cost)
                    .unwrap_or(record),
                Err(difference) => {
                    return Ok(Some(Outcome::Fault(format!("its program {difference}"))));
                }
            };
            least = Some(record);
            if run.time > LONG_RUN || best.is_some_and(|best| record.cost > CONTENDER * best.cost) {
                break;
            }
        }
        let Some(least) = least else {
            return Ok((!self.is_interrupted()).then_some(Outcome::TimedOut));
        };
        *best = best.filter(|best| best.cost <= least.cost).or(Some(least));
        Ok(Some(Outcome::Cost(least.cost)))
    }

    fn judge(&self, reference: &Run, run: &Run) -> std::result::Result<Record, String> {
        if run.status != reference.status {
            return Err(format!("ended with {}", run.status));
        }
        let mut streams = reference.streams.iter().zip(&run.streams);
        match streams.find_map(|(expected, found)| self.comparison.difference(expected, found)) {
            Some(difference) => Err(format!("printed {difference}")),
            None => self.record(run),
        }
    }

    fn record(&self, run: &Run) -> std::result::Result<Record, String> {
        let Some(objective) = &self.objective else {
            return Ok(Record {
                cost: run.time.as_secs_f64(),
                time: run.time,
            });
        };
        let mut lines = run
            .streams
            .iter()
            .flat_map(|stream| stream.split(|&byte| byte == b'\n'));
        let found = lines.find_map(|line| objective.captures(line)?.get(1));
        let found = found
            .ok_or_else(|| format!("printed no line that matches the objective `{objective}`"))?;
        let text = String::from_utf8_lossy(found.as_bytes());
        let cost = text
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|cost| cost.is_finite() && *cost > 0.0);
        let cost = cost.ok_or_else(|| {
            format!("printed {text:?} as its objective, which is not a positive number")
        })?;
        Ok(Record {
            cost,
            time: run.time,
        })
    }

    fn complete_run(&mut self, executable: &Path) -> Result<Run> {
        self.run(executable, None)?.ok_or_else(interrupted_early)
    }

    /// `None` if the run was stopped, by the limit or by the user.
    pub fn run(&mut self, executable: &Path, limit: Option<Duration>) -> Result<Option<Run>> {
        let folder = self.sandbox.reset()?;
        let logs = ["stdout", "stderr"].map(|stream| executable.with_extension(stream));
        let create = |log: &PathBuf| File::create(log).map_err(Error::cannot("write", log));
        let stdin = self
            .stdin
            .as_ref()
            .map(|path| File::open(path).map_err(Error::cannot("read", path)))
            .transpose()?;
        let mut command = Command::new(executable);
        command.arg0(&self.name);
        if let Some(host) = &self.host {
            command = host.command(executable, &folder)?;
        }
        let program = PathBuf::from(command.get_program());
        command
            .envs(self.variables.iter().cloned())
            .args(&self.sandbox.arguments)
            .current_dir(&folder)
            .env("PWD", &folder);
        command
            .env("TMPDIR", &folder)
            .env_remove("SACCADE_STATS")
            .process_group(0);
        command
            .stdin(stdin.map_or_else(Stdio::null, Stdio::from))
            .stdout(create(&logs[0])?)
            .stderr(create(&logs[1])?);

        let launch = || {
            let confined = self
                .sandbox
                .confine_thread(executable.parent().expect("it lies in a folder"));
            confined
                .map_err(|cause| Error::User(format!("cannot confine the trial runs: {cause}")))?;
            Ok((
                Instant::now(),
                command.spawn().map_err(Error::cannot("run", &program))?,
            ))
        };
        let (start, mut child) =
            thread::scope(|scope| scope.spawn(launch).join()).expect("launching does not panic")?;
        let group = Pid::from_child(&child);
        let (sender, ending) = mpsc::channel();
        thread::spawn(move || sender.send((child.wait(), start.elapsed())));
        let (status, time) = loop {
            if let Ok(ended) = ending.recv_timeout(POLLING_INTERVAL) {
                break ended;
            }
            if self.is_interrupted() || limit.is_some_and(|limit| start.elapsed() > limit) {
                // It may have ended by itself just now.
                let _ = kill_process_group(group, Signal::KILL);
                let _ = ending.recv();
                return Ok(None);
            }
        };
        let read = |log: &PathBuf| fs::read(log).map_err(Error::cannot("read", log));
        let status = status.map_err(Error::cannot("wait for", executable))?;
        Ok(Some(Run {
            time,
            status,
            streams: [read(&logs[0])?, read(&logs[1])?],
        }))
    }
}

pub fn interrupted_early() -> Error {
    Error::User("interrupted before the search began".into())
}
