//! What the search needs of a program. Steps are lines of a schedule file.

use serde::{Deserialize, Serialize};

use crate::error::Result;

/// One transformation at one place.
pub struct Move {
    pub place: String,
    pub transformation: String,
    /// A step for each choice of parameters, the best guess first.
    pub variants: Vec<String>,
    /// From 0 to 1: how likely it is to pay.
    pub prior: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// Positive; lower is better.
    Cost(f64),
    TimedOut,
    /// The program was not built, or did not behave as the default's.
    Fault(String),
}

pub trait Problem {
    type Candidate;

    fn moves(&mut self, steps: &[String]) -> Vec<Move>;

    /// `None` if the steps are illegal. Candidates with the same fingerprint are the same program.
    fn prepare(&mut self, steps: &[String]) -> Option<(Self::Candidate, String)>;

    /// Gives an outcome for each candidate in turn, but fewer once it is time to stop.
    fn evaluate(&mut self, candidates: Vec<Self::Candidate>) -> Result<Vec<Outcome>>;

    fn must_stop(&self) -> bool;
}
