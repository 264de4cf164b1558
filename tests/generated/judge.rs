//! Whether a compiled program did what the interpreter did.

use itertools::Itertools;
use saccade_interpret::Outcome;

use crate::generator::Program;

/// For the means of reals that are not whole numbers: of their size, or absolute below 1. All else is exact.
const TOLERANCE: f64 = 1e-4;
const STATISTICS: &str = "saccade: allocations=";

#[derive(Debug)]
pub struct Run {
    /// `None` after a signal.
    pub status: Option<i32>,
    pub output: String,
    pub errors: String,
}

impl Run {
    pub fn statistic(&self, name: &str) -> Option<u64> {
        self.errors
            .split_whitespace()
            .find_map(|word| word.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
    }

    fn message(&self) -> &str {
        self.errors.split(STATISTICS).next().unwrap_or_default()
    }
}

/// `runs` are those of one executable on different numbers of threads.
pub fn compare(program: &Program, expected: &Outcome, runs: &[Run]) -> Result<(), String> {
    let run = &runs[0];
    let require = |holds: bool, fault: &str| match holds {
        true => Ok(()),
        false => Err(format!(
            "{fault}\nexpected: {expected:?}\nfound: {:?}",
            runs.iter().format("\n       ")
        )),
    };
    match &expected.end {
        Ok(status) => {
            require(
                run.status == Some(*status),
                "fails where the interpreter does not",
            )?;
            require(
                runs.iter()
                    .all(|run| run.statistic("live_at_exit") == Some(0)),
                "leaks",
            )?;
        }
        Err(failure) => {
            require(
                program.faulty,
                "is of a program that fails with no planted fault",
            )?;
            let line = failure
                .place
                .as_ref()
                .map_or(String::new(), |place| format!("batch.sac:{}:", place.line));
            require(
                run.status == Some(1) && run.message().contains(&line),
                "does not report the planted fault",
            )?;
        }
    }
    require(
        agree(&expected.output, &run.output),
        "prints something else",
    )?;
    require(
        runs.iter()
            .map(|run| (run.status, &run.output, run.message()))
            .all_equal(),
        "depends on the threads",
    )
}

pub fn agree(expected: &str, found: &str) -> bool {
    let is_near =
        |(expected, found): (&str, &str)| match (expected.parse::<f64>(), found.parse::<f64>()) {
            (Ok(x), Ok(y)) if expected.contains('.') => {
                (x - y).abs() <= TOLERANCE * x.abs().max(1.0)
            }
            _ => expected == found,
        };
    expected.lines().count() == found.lines().count()
        && expected.lines().zip(found.lines()).all(is_near)
}
