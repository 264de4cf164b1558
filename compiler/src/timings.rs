//! Where compile time goes, for `--timings`.

use std::fmt;
use std::time::{Duration, Instant};

pub struct Timings {
    lap_start: Instant,
    /// In order of first appearance. A pass that runs again adds to its row.
    rows: Vec<(&'static str, Duration)>,
}

impl Timings {
    pub fn start() -> Self {
        Self {
            lap_start: Instant::now(),
            rows: Vec::new(),
        }
    }

    /// Charges the time since the last lap to `stage`.
    pub fn lap(&mut self, stage: &'static str) {
        let elapsed = std::mem::replace(&mut self.lap_start, Instant::now()).elapsed();
        match self.rows.iter_mut().find(|(name, _)| *name == stage) {
            Some((_, time)) => *time += elapsed,
            None => self.rows.push((stage, elapsed)),
        }
    }
}

impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let total = ("total", self.rows.iter().map(|(_, time)| time).sum());
        for (stage, time) in self.rows.iter().chain([&total]) {
            writeln!(f, "{stage:<24}{:>9.1} ms", time.as_secs_f64() * 1e3)?;
        }
        Ok(())
    }
}
