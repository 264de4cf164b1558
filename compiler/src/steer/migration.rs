//! Follows schedules of version 1.
//!
//! Their steps keep their names, and each now governs the passes that do its work. But the optimiser and the library
//! have changed, so a step may find its place gone, or its work done in another way. Such a step counts as met.

use saccade_schedule::{Base, Kind, Schedule, Step};

use super::attempt::Attempt;

/// A step without a line was typed or found just now.
fn is_stored(schedule: &Schedule, step: &Step) -> bool {
    schedule.is_version_one && step.line.0.is_some()
}

/// Whether the step may name a place that is no longer there. Only the names that the user chose are stable.
pub fn may_have_lost_its_place(schedule: &Schedule, step: &Step) -> bool {
    is_stored(schedule, step)
        && step
            .places
            .iter()
            .any(|place| place.name.contains(['.', '~']))
}

/// Whether a step that could not be carried out is passed over. One that was written by hand for a `for` loop is not.
pub fn is_met(attempt: &Attempt, number: usize) -> bool {
    let (schedule, step) = (&attempt.schedule, &attempt.schedule.steps[number]);
    let is_at_a_loop = attempt.is_loop(&step.places[0].name)
        && matches!(step.kind(), Some(Kind::Vectorise | Kind::Parallelise));
    is_stored(schedule, step) && (schedule.base == Base::Scratch || !is_at_a_loop)
}
