//! From a batch that fails to a small program that does.

use std::time::{Duration, Instant};

use itertools::Itertools;

use crate::batch::{Fault, Variant, Workshop};
use crate::generator::Program;
use crate::recipe::Recipe;

const CANDIDATES_IN_A_BATCH: usize = 12;

/// Finds the program at fault. One that stops its batch from being built is found by halving.
pub fn locate(
    workshop: &Workshop,
    programs: &[Program],
    variant: &Variant,
    fault: Fault,
) -> (usize, String) {
    match fault {
        (Some(number), fault) => (number, fault),
        (None, fault) if programs.len() == 1 => (0, fault),
        (None, fault) => {
            let (first, second) = programs.split_at(programs.len() / 2);
            match workshop.faults(first, variant, None).into_iter().next() {
                Some(fault) => locate(workshop, first, variant, fault),
                None => {
                    let (number, fault) = locate(workshop, second, variant, (None, fault));
                    (first.len() + number, fault)
                }
            }
        }
    }
}

/// Takes simpler programs that still fail, until there is none or the time is up.
pub fn shrink(
    workshop: &Workshop,
    recipe: &Recipe,
    variant: &Variant,
    fault: String,
    patience: Duration,
) -> (Program, String) {
    let deadline = Instant::now() + patience;
    let length = |program: &Program| program.text(0).len();
    let mut best = (Program::new(recipe), fault);
    loop {
        let recipes = best
            .0
            .recipe
            .simpler()
            .into_iter()
            .take_while(|_| Instant::now() < deadline);
        let candidates = recipes.map(|recipe| Program::new(&recipe));
        let candidates = candidates.filter(|program| length(program) < length(&best.0));
        // Making a program takes a trial run of its nests, so only those that are tried are made.
        let batches = candidates
            .unique_by(|program| program.text(0))
            .chunks(CANDIDATES_IN_A_BATCH);
        let smaller = batches.into_iter().find_map(|batch| {
            let batch = &batch.collect_vec();
            let faults = workshop.faults(batch, variant, None).into_iter();
            let fault = faults.min_by_key(|fault| fault.0.map(|number| length(&batch[number])))?;
            let (number, fault) = locate(workshop, batch, variant, fault);
            Some((Program::new(&batch[number].recipe), fault))
        });
        drop(batches);
        match smaller {
            Some(smaller) => best = smaller,
            None => return best,
        }
    }
}
