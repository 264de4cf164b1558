//! Counts how often each transformation was applied, so that a run shows what it tested.

use crate::stages::Stages;
use std::collections::BTreeMap;
use std::fmt;

use saccade_ir::{Memory, Op};

/// Words of the optimiser's remarks. A new transformation adds its own here, and a step to the generator.
const REMARKS: &[&str] = &[
    "a counted loop",
    "built as a new array",
    "merged with the fold",
    "merged with the with-loop",
    "an array of loops",
    "a loop that only accumulates",
    "kept in a scalar",
    "a loop of independent updates",
    "folded into its readers",
    "computed outside a loop",
    "fused with",
    "copied, as its parent",
    "axes joined",
    "became a further axis",
    "writes to the next",
    "checked once, before",
    "scratch array of its own",
    "a copy of a scratch array",
    "works on the transpose",
    "computed for each row",
    "counts in an `int`",
    "stored once in an iteration",
    "distributed over",
    "moved inside a recurrence",
    "is given rows",
    "lines side by side",
    "strips of columns",
    "wrap round run apart",
    "its own line of a scratch",
    "a wavefront of tiles",
    "changes only a box",
    "reads across itself",
    "accumulates into the same array",
    "fold that reads its elements",
    "computed ahead",
    "found by two folds",
    "accumulate into copies",
    "a few rows at a time",
    "built straight in",
    "reuses the storage",
    "computed apart first",
    "all its rows read",
    "in place from one end",
    "updates the later ones",
    "keeps a transposed copy",
    "tiled across its iterations",
    "only a few rows at a time",
    "several pivots at a time",
    "a tile of rows at a time",
    "interchanged",
    "interleaved",
    "unrolled",
    "tiled in squares",
    "vectorised",
    "parallel",
    "packed as a contraction",
    "its condition became a bound",
    "outside its triangle",
    "half of it is copied",
    "the index that it slides with",
    "within the test of its indices",
    "into a table",
    "is computed again",
    "additions to neighbours",
    "has an array of its own",
    "for the sake of its border",
    "a small table from",
    "the rows between its own",
    "down the columns run first",
    "iterations in step",
    "became a step",
    "repeats an earlier one",
    "makes a new grid",
    "branch became selections",
];

#[derive(Default)]
pub struct Coverage(BTreeMap<String, usize>);

impl Coverage {
    pub fn count(&mut self, what: &str, happened: bool) {
        *self.0.entry(what.into()).or_default() += usize::from(happened);
    }

    pub fn add_passes(&mut self, stages: &Stages) {
        for remark in stages.remarks.sorted() {
            for words in REMARKS {
                let is_done = |(at, _): (usize, &str)| !remark.text[..at].ends_with("not ");
                self.count(words, remark.text.match_indices(words).any(is_done));
            }
        }
        for function in &stages.lowered().functions {
            function.body.walk(&mut |statement| match &statement.op {
                Op::Sweep(sweep) => self.count(
                    "split into an interior and borders",
                    sweep.interior != sweep.axis,
                ),
                Op::Memory(Memory::Unique(_)) => self.count("made unique for an update", true),
                _ => {}
            });
        }
    }

    pub fn merge(&mut self, other: Coverage) {
        for (what, count) in other.0 {
            *self.0.entry(what).or_default() += count;
        }
    }

    pub fn missing(&self) -> Vec<&str> {
        self.0
            .iter()
            .filter(|entry| *entry.1 == 0)
            .map(|entry| entry.0.as_str())
            .collect()
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .try_for_each(|(what, count)| writeln!(f, "{count:7} {what}"))
    }
}
