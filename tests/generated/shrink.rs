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
        let candidates = best
            .0
            .recipe
            .simpler()
            .into_iter()
            .map(|recipe| Program::new(&recipe));
        let candidates = candidates.filter(|program| length(program) < length(&best.0));
        let candidates = candidates
            .unique_by(|program| program.text(0))
            .collect_vec();
        let mut batches = candidates
            .chunks(CANDIDATES_IN_A_BATCH)
            .take_while(|_| Instant::now() < deadline);
        let smaller = batches.find_map(|batch| {
            let faults = workshop.faults(batch, variant, None).into_iter();
            let fault = faults.min_by_key(|fault| fault.0.map(|number| length(&batch[number])))?;
            let (number, fault) = locate(workshop, batch, variant, fault);
            Some((Program::new(&batch[number].recipe), fault))
        });
        match smaller {
            Some(smaller) => best = smaller,
            None => return best,
        }
    }
}
