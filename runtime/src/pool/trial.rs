//! Finds out, now and then, whether short regions are quicker on the caller's thread alone.
//!
//! What a second thread costs depends on where its core lies: on some processors a cache line takes six times as long
//! to reach a core of another cluster, and a virtual machine's cores move. Short regions in a row share their data,
//! so they all go the same way. No result depends on the choice.

use std::time::Duration;

/// A region whose estimate is above this many cycles always gets its threads.
pub const SHORT_WORK: u64 = 400_000;
/// One that takes longer shows that the estimates are far too low.
const LONGEST_REGION: Duration = Duration::from_micros(300);
/// So many regions are timed in each way.
const WINDOW: u32 = 24;
/// After a change, the data must move between the caches, and the workers may have to wake.
const SETTLING: Duration = Duration::from_micros(150);
/// Threads are given up only if they take this many times as long.
const MARGIN: f64 = 1.1;
/// Trials waste about one part in so many of the time.
const PATIENCE: f64 = 100.0;

#[derive(Clone, Copy)]
enum Phase {
    /// So many regions are left until the next trial.
    Resting(u32),
    TimingUsual,
    /// These two hold the seconds that a cycle of work took in the usual way.
    Settling(f64),
    TimingOther(f64),
}

pub struct Trial {
    is_alone: bool,
    phase: Phase,
    /// Of the regions in this phase.
    count: u32,
    cycles: u64,
    time: Duration,
}

impl Default for Trial {
    fn default() -> Self {
        Self::entering(Phase::Resting(4 * WINDOW), false)
    }
}

impl Trial {
    fn entering(phase: Phase, is_alone: bool) -> Self {
        Self {
            is_alone,
            phase,
            count: 0,
            cycles: 0,
            time: Duration::ZERO,
        }
    }

    pub fn is_alone(&self) -> bool {
        self.is_alone
    }

    /// Whether the next region must be timed.
    pub fn needs_time(&self) -> bool {
        self.is_alone || !matches!(self.phase, Phase::Resting(_))
    }

    pub fn record(&mut self, cycles: u64, time: Duration) {
        self.count += 1;
        self.cycles += cycles;
        self.time += time;
        let rate = || self.time.as_secs_f64() / self.cycles as f64;
        *self = match self.phase {
            _ if time > LONGEST_REGION => Self::default(),
            Phase::Resting(length) if self.count >= length => {
                Self::entering(Phase::TimingUsual, self.is_alone)
            }
            Phase::TimingUsual if self.count == WINDOW => {
                Self::entering(Phase::Settling(rate()), !self.is_alone)
            }
            Phase::Settling(usual) if self.time >= SETTLING => {
                Self::entering(Phase::TimingOther(usual), self.is_alone)
            }
            Phase::TimingOther(usual) if self.count == WINDOW => {
                let threads_over_alone = if self.is_alone {
                    usual / rate()
                } else {
                    rate() / usual
                };
                let loss = threads_over_alone.max(threads_over_alone.recip()) - 1.0;
                let rest = 2.0 * f64::from(WINDOW) * PATIENCE * loss.clamp(0.1, 20.0);
                Self::entering(Phase::Resting(rest as u32), threads_over_alone > MARGIN)
            }
            _ => return,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 20,000 regions run alone, if each takes so many microseconds.
    fn alone(trial: &mut Trial, alone: u64, with_threads: u64) -> usize {
        let runs_alone = |_: &u32| {
            let is_alone = trial.is_alone();
            trial.record(
                20_000,
                Duration::from_micros(if is_alone { alone } else { with_threads }),
            );
            is_alone
        };
        (0..20_000).filter(runs_alone).count()
    }

    #[test]
    fn the_quicker_way_takes_nearly_all_regions_and_follows_a_change() {
        let mut trial = Trial::default();
        assert!(alone(&mut trial, 8, 4) < 400);
        assert!(alone(&mut trial, 8, 16) > 15_000);
        assert!(alone(&mut trial, 8, 4) < 5_000);
    }

    #[test]
    fn a_region_that_turns_out_long_brings_the_threads_back() {
        let mut trial = Trial::default();
        alone(&mut trial, 8, 16);
        assert_eq!(alone(&mut trial, 10_000, 5_000), 1);
    }
}
