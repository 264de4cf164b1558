//! What a folder's `plan` file demands, and whether the loop nests that `saccade explain --json` lists meet it.

use std::str::FromStr;

use itertools::Itertools;
use serde::Deserialize;

/// One line of a `plan` file.
#[derive(Clone, Copy, Debug)]
pub enum Demand {
    /// Each innermost loop is, or lies in, a parallel loop that has at most this many loops around it.
    Parallel {
        level: usize,
    },
    /// Each innermost loop is, or lies in, a vectorised loop.
    Vectorised,
    Contraction,
    TimeTiles,
    Wavefront,
}

impl FromStr for Demand {
    type Err = String;

    fn from_str(line: &str) -> Result<Self, String> {
        match line {
            "parallel" => Ok(Self::Parallel { level: 0 }),
            "vectorised" => Ok(Self::Vectorised),
            "contraction" => Ok(Self::Contraction),
            "time tiles" => Ok(Self::TimeTiles),
            "wavefront" => Ok(Self::Wavefront),
            _ => match line.strip_prefix("parallel at level ").map(str::parse) {
                Some(Ok(level)) => Ok(Self::Parallel { level }),
                _ => Err(format!("`{line}` is no plan")),
            },
        }
    }
}

impl Demand {
    /// `roots` are the outermost nests of one spelling.
    pub fn is_met(self, roots: &[&Nest]) -> bool {
        let somewhere = |test: &dyn Fn(&Nest) -> bool| roots.iter().any(|root| root.any(test));
        match self {
            Self::Parallel { level } => everywhere(roots, &|nest| {
                nest.level <= level && nest.took("parallelise")
            }),
            Self::Vectorised => everywhere(roots, &|nest| {
                nest.took("vectorise") || nest.is_contraction()
            }),
            Self::Contraction => somewhere(&Nest::is_contraction),
            Self::TimeTiles => somewhere(&|nest| nest.took("tile-time")),
            // A loop over the fronts, around a loop over the tiles of each.
            Self::Wavefront => somewhere(&|nest| {
                nest.steps_through_tiles() && nest.inner.iter().any(Nest::steps_through_tiles)
            }),
        }
    }
}

/// Whether all the work is done within loops that pass the test.
///
/// A nest is listed once for each of its copies, and one copy is a plain fallback for when a guard fails. So one copy of
/// each has to pass. Beside other nests, a lone with-loop only prepares an array, and may exist in the fallback alone.
fn everywhere(roots: &[&Nest], test: &dyn Fn(&Nest) -> bool) -> bool {
    let only_lone_loops = roots.iter().all(|root| root.is_lone_with_loop());
    let working = roots
        .iter()
        .filter(|root| only_lone_loops || !root.is_lone_with_loop());
    let by_line = working.into_group_map_by(|root| root.line);
    !by_line.is_empty()
        && by_line
            .values()
            .all(|copies| copies.iter().any(|copy| copy.is_covered(test)))
}

#[derive(Deserialize)]
pub struct Nest {
    pub file: String,
    line: u32,
    kind: String,
    level: usize,
    steps: Vec<String>,
    #[serde(skip)]
    inner: Vec<Nest>,
}

/// The outermost nests of a report, each holding those within it.
pub fn roots(json: &str) -> serde_json::Result<Vec<Nest>> {
    #[derive(Deserialize)]
    struct Report {
        nests: Vec<Nest>,
    }

    let mut roots: Vec<Nest> = Vec::new();
    for nest in serde_json::from_str::<Report>(json)?.nests {
        let mut siblings = &mut roots;
        for _ in 0..nest.level {
            siblings = &mut siblings
                .last_mut()
                .expect("a nest follows the one around it")
                .inner;
        }
        siblings.push(nest);
    }
    Ok(roots)
}

impl Nest {
    fn took(&self, name: &str) -> bool {
        self.steps
            .iter()
            .any(|step| step.split(' ').next() == Some(name))
    }

    /// A `pack` step without a register tile only transposes an operand.
    fn is_contraction(&self) -> bool {
        self.steps
            .iter()
            .any(|step| step.starts_with("pack ") && step.contains(" rows="))
    }

    fn steps_through_tiles(&self) -> bool {
        self.kind == "for" && self.took("tile-time") && self.took("parallelise")
    }

    fn is_lone_with_loop(&self) -> bool {
        self.kind == "with" && self.inner.is_empty()
    }

    fn any(&self, test: &dyn Fn(&Nest) -> bool) -> bool {
        test(self) || self.inner.iter().any(|nest| nest.any(test))
    }

    fn is_covered(&self, test: &dyn Fn(&Nest) -> bool) -> bool {
        test(self)
            || (!self.inner.is_empty() && self.inner.iter().all(|nest| nest.is_covered(test)))
    }
}
