//! Random programs must do the same in the interpreter, at `-O0`, optimised, and under random schedules.
//! See `docs/testing.md`.

mod batch;
mod coverage;
mod derivatives;
mod generator;
mod judge;
#[path = "../runner/launcher.rs"]
mod launcher;
mod recipe;
mod schedules;
mod shrink;
mod stages;

use std::iter::repeat_with;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;
use std::{env, fs, thread};

use fastrand::Rng;
use saccade::schedule::Base;

use crate::batch::{Fault, Variant, Workshop};
use crate::coverage::Coverage;
use crate::generator::Program;
use crate::recipe::Recipe;

const PROGRAMS_IN_A_BATCH: usize = 50;
/// What elaboration asks for.
const STACK_BYTES: usize = 1 << 30;

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a number"))
    })
}

fn only_kind() -> Option<String> {
    env::var("SACCADE_TEST_ONLY").ok()
}

#[test]
fn generated_programs_agree() {
    let coverage = run(setting("SACCADE_TEST_PROGRAMS", 400) as usize, false);
    if only_kind().is_none() && !launcher::is_chosen() {
        assert_eq!(coverage.missing(), [""; 0], "no program reached these");
    }
}

#[test]
fn random_schedules_agree() {
    let coverage = run(setting("SACCADE_TEST_SCHEDULES", 25) as usize, true);
    assert_eq!(coverage.missing(), [""; 0], "no program reached these");
}

#[test]
fn derivatives_agree() {
    let tally = with_room(|| {
        let count = setting("SACCADE_TEST_DERIVATIVES", 20) as usize;
        let compiled_share = setting("SACCADE_TEST_COMPILED_SHARE", 10) as usize;
        derivatives::run(count, compiled_share, setting("SACCADE_TEST_SEED", 1))
    });
    assert_eq!(tally.failures, 0, "derivatives disagree");
    assert!(
        2 * tally.smooth > tally.programs,
        "too few programs have a slope to compare: {tally:?}"
    );
}

fn with_room<T: Send + 'static>(run: fn() -> T) -> T {
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(run)
        .unwrap()
        .join()
        .unwrap()
}

/// Programs that share an executable.
struct Batch {
    /// The number of the first.
    first: usize,
    programs: Vec<Program>,
    variant: Variant,
}

/// Works on as many batches at a time as there may be tests at a time.
fn run(count: usize, is_scheduled: bool) -> Coverage {
    let batches = Mutex::new(batches(count, is_scheduled));
    let next = || batches.lock().unwrap().next();
    let work = || {
        let (workshop, mut coverage) = (Workshop::new(), Coverage::default());
        let mut failures = 0;
        while let Some(batch) = next() {
            let faults = workshop.faults(&batch.programs, &batch.variant, Some(&mut coverage));
            let last = batch.first + batch.programs.len() - 1;
            println!(
                "programs {} to {last}: {} failures",
                batch.first,
                faults.len()
            );
            failures += faults.len();
            for fault in faults {
                save_shrunk(&workshop, &batch, fault);
            }
        }
        (coverage, failures)
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let (mut coverage, mut failures) = (Coverage::default(), 0);
    thread::scope(|scope| {
        let start = || {
            thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, work)
        };
        let workers: Vec<_> = (0..setting("RUST_TEST_THREADS", cores as u64))
            .map(|_| start().unwrap())
            .collect();
        for worker in workers {
            let (covered, failed) = worker.join().unwrap();
            coverage.merge(covered);
            failures += failed;
        }
    });
    println!("{coverage}");
    assert_eq!(failures, 0, "programs disagree");
    coverage
}

fn seed() -> u64 {
    setting("SACCADE_TEST_SEED", 1)
}

fn batches(count: usize, is_scheduled: bool) -> impl Iterator<Item = Batch> {
    let mut rng = Rng::with_seed(seed());
    let firsts = (0..count).step_by(PROGRAMS_IN_A_BATCH);
    firsts.enumerate().map(move |(batch, first)| {
        let mut variant = Variant::new(batch, &mut rng);
        variant.base = is_scheduled.then_some(if batch % 3 == 1 {
            Base::Default
        } else {
            Base::Scratch
        });
        // Most transformations are of `for` nests.
        let is_wanted = |program: &Program, at: usize| {
            !is_scheduled
                || at.is_multiple_of(2)
                || program.statements.concat().matches("for (").count() > 1
        };
        let chosen = |at, recipe| match only_kind() {
            Some(kind) => generator::only(&kind, recipe),
            None if is_scheduled => recipe,
            None => generator::with_idiom(at, recipe),
        };
        let mut program = |at| {
            repeat_with(|| Program::new(&chosen(at, Recipe::random(&mut rng))))
                .find(|new| is_wanted(new, at))
        };
        let programs: Vec<_> = (first..count.min(first + PROGRAMS_IN_A_BATCH))
            .filter_map(&mut program)
            .collect();
        Batch {
            first,
            programs,
            variant,
        }
    })
}

fn save_shrunk(workshop: &Workshop, batch: &Batch, fault: Fault) {
    let Batch {
        first,
        programs,
        variant,
    } = batch;
    let is_scheduled = variant.base.is_some();
    let patience = Duration::from_secs(setting("SACCADE_TEST_SHRINK_SECONDS", 60));
    let (number, fault) = shrink::locate(workshop, programs, variant, fault);
    let (program, fault) =
        shrink::shrink(workshop, &programs[number].recipe, variant, fault, patience);
    let kind = if is_scheduled {
        "scheduled"
    } else {
        "generated"
    };
    let name = format!("{kind}-{}-{}.sac", seed(), first + number);
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    println!(
        "{}, with {variant:?}: {fault}\n{}",
        path.display(),
        program.text(0)
    );
    let (directives, alone) = (
        format!("// flags: {}\n// args: 0\n", variant.flags.join(" ")),
        [program],
    );
    fs::write(&path, directives + &generator::source(&alone)).unwrap();
    if is_scheduled {
        workshop.faults(&alone, variant, None);
        // There is no schedule if the program cannot be elaborated.
        fs::rename(
            workshop.path("batch.schedule"),
            path.with_extension("schedule"),
        )
        .ok();
    }
}
