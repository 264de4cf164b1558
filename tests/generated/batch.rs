//! Builds some programs as one executable, with and without optimisation, and runs each.

use std::fs;
use std::io::{Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use fastrand::Rng;
use saccade::schedule::Base;
use saccade_elaborate::Request;
use saccade_ir::Settings;
use saccade_syntax::{Preprocessor, Sources};
use tempfile::TempDir;
use wait_timeout::ChildExt;

use crate::coverage::Coverage;
use crate::generator::{self, Program};
use crate::judge::{self, Run};
use crate::stages::Stages;
use crate::{launcher, schedules};

const THREADS: [&str; 3] = ["1", "2", "5"];
const PATIENCE: Duration = Duration::from_secs(300);

/// How the optimised executable is built.
#[derive(Clone, Debug)]
pub struct Variant {
    pub flags: Vec<&'static str>,
    /// The C compiler takes most of the time, so it seldom optimises as it does for users.
    c_level: &'static str,
    /// It is built without the optimiser too.
    has_plain_build: bool,
    /// Picks the pass within the optimiser after which the program is interpreted too.
    watched_pass: usize,
    /// It follows a random schedule from this start, and is the only one.
    pub base: Option<Base>,
}

impl Variant {
    pub fn new(batch: usize, rng: &mut Rng) -> Self {
        let mut flags = Vec::new();
        flags.extend(batch.is_multiple_of(2).then_some("--tiny-blocks"));
        flags.extend((rng.usize(..5) == 0 && batch > 0).then_some("--strict-float"));
        flags.extend(launcher::is_chosen().then_some("--mpi"));
        #[cfg(target_arch = "x86_64")]
        match rng.usize(..3) {
            0 => flags.push("--cpu=x86-64"),
            1 if is_x86_feature_detected!("avx2") => flags.push("--cpu=haswell"),
            _ => {}
        }
        Self {
            flags,
            c_level: if batch % 7 == 6 { "-O2" } else { "-O0" },
            has_plain_build: batch.is_multiple_of(4) && !launcher::is_chosen(),
            watched_pass: batch,
            base: None,
        }
    }
}

/// A folder for executables, with a cache of its own.
pub struct Workshop {
    folder: TempDir,
    compiler: String,
}

/// What went wrong, and with which program; with none if the batch could not be built.
pub type Fault = (Option<usize>, String);

impl Workshop {
    pub fn new() -> Self {
        let workshop = Self {
            folder: TempDir::new().unwrap(),
            compiler: std::env::var("CC").unwrap_or("cc".into()),
        };
        for level in ["-O0", "-O2"] {
            let script = workshop.path(&format!("cc{level}"));
            fs::write(
                &script,
                format!("#!/bin/sh\nexec {} \"$@\" {level}\n", workshop.compiler),
            )
            .unwrap();
            fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
        }
        workshop
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn faults(
        &self,
        programs: &[Program],
        variant: &Variant,
        coverage: Option<&mut Coverage>,
    ) -> Vec<Fault> {
        let source = self.path("batch.sac");
        fs::write(&source, generator::source(programs)).unwrap();
        let builds = [
            ("plain", &["-O0", "--tiny-blocks"][..], "-O0"),
            ("optimised", &variant.flags, variant.c_level),
        ];
        let builds = &builds[usize::from(variant.base.is_some() || !variant.has_plain_build)..];
        let mut ignored = Coverage::default();
        let coverage = coverage.unwrap_or(&mut ignored);
        let Ok(elaborated) = catch_unwind(|| self.elaborate(&source)) else {
            return vec![(None, "it cannot be elaborated".into())];
        };
        let settings = Settings {
            tiny_blocks: variant.flags.contains(&"--tiny-blocks"),
            strict_float: variant.flags.contains(&"--strict-float"),
            ..Settings::default()
        };
        if let Some(base) = variant.base {
            let walked = schedules::random(&elaborated, programs, base, &settings);
            let (Ok(schedule) | Err(schedule)) = &walked;
            fs::write(self.path("batch.schedule"), schedule.to_string()).unwrap();
            if walked.is_err() {
                return vec![(None, "a schedule makes the compiler panic".into())];
            }
            schedules::count(schedule, coverage);
        }
        for &(name, flags, c_level) in builds {
            let schedule = variant
                .base
                .map(|_| format!("--schedule={}", self.path("batch.schedule").display()));
            let flags = flags.iter().copied().chain(schedule.as_deref());
            let run = self.build(&source, name, flags, c_level);
            if run.status != Some(0) {
                return vec![(None, format!("the {name} build fails:\n{}", run.errors))];
            }
        }

        let stages = variant
            .base
            .is_none()
            .then(|| Stages::of(elaborated.clone(), &settings, variant.watched_pass));
        stages.iter().for_each(|stages| coverage.add_passes(stages));
        let mut faults = Vec::new();
        for (number, program) in programs.iter().enumerate() {
            let arguments = ["batch".into(), number.to_string()];
            let Ok(expected) = catch_unwind(AssertUnwindSafe(|| {
                saccade_interpret::run(&elaborated, &arguments)
            })) else {
                faults.push((Some(number), "the interpreter finds the IR broken".into()));
                continue;
            };
            coverage.count("run-time error", expected.end.is_err());
            let verdict = builds.iter().try_for_each(|(name, ..)| {
                let runs = self.runs(name, number);
                coverage.count(
                    &format!("{name} build ran on the pool"),
                    runs[2].statistic("parallel_regions") > Some(0),
                );
                judge::compare(program, &expected, &runs)
                    .map_err(|fault| format!("the {name} build {fault}"))
            });
            let verdict = verdict.and_then(|()| {
                stages
                    .iter()
                    .try_for_each(|stages| stages.compare(&arguments, &expected))
            });
            faults.extend(verdict.err().map(|fault| (Some(number), fault)));
        }
        faults
    }

    fn build<'f>(
        &self,
        source: &Path,
        name: &str,
        flags: impl Iterator<Item = &'f str>,
        c_level: &str,
    ) -> Run {
        execute(
            Command::new(env!("CARGO_BIN_EXE_saccade"))
                .args(["build", "--verify"])
                .arg(source)
                .arg("-o")
                .arg(self.path(name))
                .args(flags)
                .env("CC", self.path(&format!("cc{c_level}")))
                .env("XDG_CACHE_HOME", self.path("cache")),
        )
    }

    pub fn build_optimised(&self, source: &Path, variant: &Variant) -> Run {
        self.build(
            source,
            "optimised",
            variant.flags.iter().copied(),
            variant.c_level,
        )
    }

    /// Runs one program of an executable in each way.
    pub fn runs(&self, name: &str, number: usize) -> [Run; 3] {
        commands(&self.path(name))
            .map(|mut command| execute(command.arg(number.to_string()).env("SACCADE_STATS", "1")))
    }

    pub fn elaborate(&self, path: &Path) -> saccade_ir::Program {
        let preprocessor = Preprocessor {
            program: self.path("cc-O0").into(),
            arguments: Vec::new(),
        };
        let request = Request {
            path,
            preprocessor: &preprocessor,
            find_module: &mut |_| None,
        };
        saccade_elaborate::elaborate_with_labels(request, &mut Sources::default())
            .expect("it is well typed")
            .program
    }
}

/// The ways to run a program: on different numbers of threads, or of processes.
fn commands(program: &Path) -> [Command; 3] {
    if launcher::is_chosen() {
        return [1, 2, 3].map(|processes| launcher::command(program.as_os_str(), processes));
    }
    THREADS.map(|threads| {
        let mut command = Command::new(program);
        command
            .env("SAC_PARALLEL", threads)
            .env("SACCADE_EAGER", "1");
        command
    })
}

fn execute(command: &mut Command) -> Run {
    let mut files = [(); 2].map(|()| tempfile::tempfile().unwrap());
    let mut child = command
        .stdout(files[0].try_clone().unwrap())
        .stderr(files[1].try_clone().unwrap())
        .spawn()
        .unwrap();
    if child.wait_timeout(PATIENCE).unwrap().is_none() {
        child.kill().unwrap();
    }
    let status = child.wait().unwrap().code();
    let [output, errors] = files.each_mut().map(|file| {
        let mut text = String::new();
        file.rewind()
            .and_then(|()| file.read_to_string(&mut text))
            .unwrap();
        text
    });
    Run {
        status,
        output,
        errors,
    }
}
