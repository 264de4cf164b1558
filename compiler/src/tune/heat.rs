//! Where a program spends its time, by the names that schedules give its places. One profiled run tells.

use std::collections::HashMap;
use std::ffi::OsString;
use std::time::Duration;
use std::{fs, iter, mem};

use saccade_ir::{Marks, Place, Program};
use saccade_schedule::Schedule;

use super::trial::Trials;
use super::workshop::{self, Source};
use crate::error::Result;
use crate::listing::Listing;
use crate::session::Session;
use crate::steer::{self, Match, Subject};
use crate::{interruption, pipeline};

/// Whoever lists steps is waiting, so a longer run is judged by its start.
const LONGEST_RUN_FOR_A_LIST: Duration = Duration::from_secs(3);
/// A folded expression is charged to another's line, so each place gets this much of its function's time.
const PART_OF_FUNCTION: f64 = 0.05;
/// A shorter run has too few samples to rank by.
const LEAST_SECONDS: f64 = 0.005;

/// From 0 to 1, for each place. It is empty if nothing is known.
#[derive(Default)]
pub struct Heat(HashMap<String, f64>);

/// Seconds, by file and line.
type Times<'a> = HashMap<(&'a str, u32), f64>;

impl Heat {
    /// Runs the program as `tune` would, in a copy of the current folder. One that fails there gives no ranking.
    pub fn for_list(
        session: &mut Session,
        subject: &Subject,
        schedule: &Schedule,
        arguments: &[OsString],
    ) -> Result<Heat> {
        if subject.is_library() && arguments.is_empty() {
            return Ok(Heat::default());
        }
        interruption::handle();
        super::choose_library(&mut session.options, subject)?;
        let mut trials = Trials::new(session, arguments, &[])?;
        Ok(Heat::measure(
            session,
            subject,
            schedule,
            &mut trials,
            Some(LONGEST_RUN_FOR_A_LIST),
        )?
        .unwrap_or_default())
    }

    /// `None` if the run wrote no profile.
    pub(super) fn measure(
        session: &mut Session,
        subject: &Subject,
        schedule: &Schedule,
        trials: &mut Trials,
        limit: Option<Duration>,
    ) -> Result<Option<Heat>> {
        let (program, _) = subject
            .lower(schedule, &mut |_, _| {})
            .map_err(|refusal| steer::refused(&refusal, None))?;
        let marks = mem::replace(&mut session.options.marks, Marks::Profile);
        let source = Source {
            units: pipeline::emit(session, &program, rayon::current_num_threads()),
            program,
        };
        session.options.marks = marks;
        let executable = workshop::build(session, &source)?;
        let rows = executable.path.with_extension("profile");
        trials
            .variables
            .push(("SACCADE_PROFILE", rows.clone().into()));
        trials.variables.extend(limit.map(|limit| {
            (
                "SACCADE_PROFILE_SECONDS",
                limit.as_secs().to_string().into(),
            )
        }));
        let outcome = trials.run(&executable.path, limit.map(|limit| 3 * limit));
        trials.variables.clear();
        outcome?;
        let Ok(rows) = fs::read_to_string(rows) else {
            return Ok(None);
        };
        let times = rows.lines().filter_map(row).collect();
        Ok(Some(Heat::of(
            &source.program,
            &times,
            &Listing::of(&session.sources),
        )))
    }

    fn of(program: &Program, times: &Times, listing: &Listing) -> Heat {
        let total: f64 = times.values().sum();
        if total < LEAST_SECONDS {
            return Heat::default();
        }
        // A line's time also counts for the calls that it was expanded in.
        let (mut within, mut functions) = (HashMap::new(), HashMap::new());
        for place in &program.sites {
            let line = (&*place.file, place.line);
            let Some(&seconds) = times.get(&line) else {
                continue;
            };
            functions
                .entry(&*place.function)
                .or_insert_with(Times::new)
                .insert(line, seconds);
            for call in iter::successors(Some(place), |inner| program.site(inner.caller?)) {
                within
                    .entry((&*call.file, call.line))
                    .or_insert_with(Times::new)
                    .insert(line, seconds);
            }
        }
        let share = |place: &Place| {
            let lines = (place.line..=listing.last_line(place))
                .filter_map(|line| within.get(&(&*place.file, line)));
            let own: f64 = lines
                .flatten()
                .collect::<HashMap<_, _>>()
                .into_values()
                .sum();
            let function: f64 = functions
                .get(&*place.function)
                .map_or(0.0, |times| times.values().sum());
            own.max(PART_OF_FUNCTION * function) / total
        };
        Heat(
            program
                .sites
                .iter()
                .filter_map(|place| Some((place.label.as_ref()?.name.clone(), share(place))))
                .collect(),
        )
    }

    /// The share of the time at the places of a step, if there is a profile.
    pub fn share(&self, found: &Match) -> Option<f64> {
        let shares = found.variants[0]
            .places
            .iter()
            .filter_map(|place| self.0.get(&place.name));
        (!self.0.is_empty()).then(|| shares.copied().fold(0.0, f64::max))
    }

    /// The dearest places first and, of those that are about as dear, the deepest.
    pub fn rank(&self, matches: &mut [Match]) {
        let key = |found: &Match| {
            self.share(found)
                .map_or(0, |share| (share * 50.0).round() as u32)
        };
        matches.sort_by_key(|found| std::cmp::Reverse((key(found), found.depth)));
    }
}

/// As `docs/profiling.md` describes it.
fn row(text: &str) -> Option<((&str, u32), f64)> {
    let [seconds, _, _, _, line, file] = text.splitn(6, '\t').collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(((file, line.parse().ok()?), seconds.parse().ok()?))
}
