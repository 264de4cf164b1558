//! Splits a loop after one of its statements, or after all where that is legal.
//!
//! ```text
//! for (i) { a[i] = ..; b[i] = ..; }   ==>   for (i.1) a[i] = ..; for (i.2) b[i] = ..;
//! ```
//!
//! Legal when nothing in an earlier piece depends on what a later piece did in an earlier iteration.

use itertools::Itertools;
use saccade_ir::Function;
use saccade_schedule::Parameters;

use super::each_of;
use crate::pieces::{Pieces, cuts};
use crate::{Names, Shape, Target, Transformation};

const NOTHING_TO_SPLIT: &str = "its body has only one statement";

pub struct Split;

pub fn legal_cuts(target: &Target) -> Result<Vec<usize>, String> {
    let outcomes = cuts(target.loops[0])
        .into_iter()
        .map(|cut| Pieces::plan(target, &[cut]).map(|_| cut));
    let (legal, reasons): (Vec<_>, Vec<_>) = outcomes.partition_result();
    if legal.is_empty() {
        Err(reasons
            .into_iter()
            .next()
            .unwrap_or(NOTHING_TO_SPLIT.into()))
    } else {
        Ok(legal)
    }
}

fn chosen_cuts(target: &Target) -> Result<Vec<usize>, String> {
    let all = cuts(target.loops[0]);
    if target.step.parameters.is_empty() || all.is_empty() {
        return legal_cuts(target);
    }
    Ok(vec![
        all[target.step.number("after", 1, 1, all.len() as i64)? as usize - 1],
    ])
}

impl Transformation for Split {
    fn name(&self) -> &'static str {
        "split"
    }

    fn shape(&self) -> Shape {
        Shape::Nested(1..=1)
    }

    fn parameters(&self) -> &'static [&'static str] {
        &["after"]
    }

    fn matches(&self, target: &Target) -> Vec<Parameters> {
        let count = cuts(target.loops[0]).len() as i64;
        [
            vec![Vec::new()],
            each_of("after", (1..=count).filter(|_| count > 1)),
        ]
        .concat()
    }

    fn check(&self, target: &Target) -> Result<(), String> {
        Pieces::plan(target, &chosen_cuts(target)?).map(drop)
    }

    fn apply(&self, target: &Target, names: &mut Names) -> Result<Function, String> {
        let cuts = chosen_cuts(target)?;
        let sites = (1..=cuts.len() + 1)
            .map(|number| names.derive(target.loops[0].site(), &number.to_string()));
        Ok(Pieces::plan(target, &cuts)?.build(target.function(), &sites.collect_vec()))
    }
}
