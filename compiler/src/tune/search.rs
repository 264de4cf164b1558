//! Monte-Carlo tree search with the UCT policy, and random search to compare it with.
//!
//! A descent takes the child with the highest `value + C * sqrt(prior * ln(parent's visits) / (1 + visits))`, until it
//! meets a schedule that has not been measured. Measuring it stands in for a playout: runs are too dear for more.

use clap::ValueEnum;

use super::problem::{Outcome, Problem};
use super::tree::{ROOT, Tree};
use crate::error::Result;

/// Values lie between 0 and 1, which is the best merit so far.
const EXPLORATION: f64 = 0.2;
/// Random jitter on scores, which lets the seed decide between near equals.
const JITTER: f64 = 0.02;
/// What a step did elsewhere in the tree is expected of it here, within these bounds.
const EXPECTED_GAIN: (f64, f64) = (0.93, 1.5);

#[derive(Clone, Copy, Debug, Hash, ValueEnum)]
pub enum Strategy {
    /// Monte-Carlo tree search
    Uct,
    /// Random schedules of the same steps, as a baseline
    Random,
}

pub struct Search<'a, P> {
    pub problem: &'a mut P,
    pub tree: &'a mut Tree,
    pub strategy: Strategy,
    pub most_steps: usize,
    pub random: fastrand::Rng,
}

impl<P: Problem> Search<'_, P> {
    /// Evaluates up to `size` new schedules, and gives their nodes. None means that the search is over.
    pub fn advance(&mut self, size: usize) -> Result<Vec<usize>> {
        let (mut chosen, mut candidates) = (Vec::<(usize, String)>::new(), Vec::new());
        while chosen.len() < size && !self.tree.nodes[ROOT].is_closed && !self.problem.must_stop() {
            let pending: Vec<_> = chosen
                .iter()
                .flat_map(|(node, _)| self.tree.ancestry(*node))
                .collect();
            let Some(node) = self.descend(&pending) else {
                continue;
            };
            if pending.contains(&node) {
                break;
            }
            let is_new = |known: &String| {
                !self.tree.fingerprints.contains(known)
                    && chosen.iter().all(|(_, other)| other != known)
            };
            match self
                .problem
                .prepare(&self.tree.steps(node))
                .filter(|(_, fingerprint)| is_new(fingerprint))
            {
                Some((candidate, fingerprint)) => {
                    chosen.push((node, fingerprint));
                    candidates.push(candidate);
                }
                None => self.tree.close(node),
            }
        }
        let outcomes = self.problem.evaluate(candidates)?;
        let record = |((node, fingerprint), outcome): ((usize, String), Outcome)| {
            if matches!(outcome, Outcome::Fault(_))
                || self.tree.steps(node).len() >= self.most_steps
            {
                self.tree.close(node);
            }
            self.tree.fingerprints.insert(fingerprint);
            self.tree.record(node, outcome);
            node
        };
        Ok(chosen.into_iter().zip(outcomes).map(record).collect())
    }

    /// Gives a schedule to measure, or closes a dead end. `pending` has the nodes above those already chosen.
    fn descend(&mut self, pending: &[usize]) -> Option<usize> {
        let least_steps = match self.strategy {
            Strategy::Uct => 1,
            Strategy::Random => self.random.usize(1..=self.most_steps),
        };
        let (mut schedule, mut steps) = (ROOT, 0);
        loop {
            let is_new = self.tree.nodes[schedule].outcome.is_none();
            if is_new && steps >= least_steps {
                return Some(schedule);
            }
            if self.tree.nodes[schedule].children.is_empty() {
                let moves = self.problem.moves(&self.tree.steps(schedule));
                self.tree.expand(schedule, moves);
            }
            if self.tree.nodes[schedule].children.is_empty() {
                if !is_new {
                    self.tree.close(schedule);
                }
                return is_new.then_some(schedule);
            }
            let own_merit = self.tree.merit(schedule);
            let place = self.choose(schedule, own_merit, pending);
            let transformation = self.choose(place, own_merit, pending);
            schedule = self.choose(transformation, own_merit, pending);
            steps += 1;
        }
    }

    fn choose(&mut self, parent: usize, own_merit: f64, pending: &[usize]) -> usize {
        let tree = &*self.tree;
        // Visits that are under way count already, so that a batch spreads out.
        let visits = |node: usize| {
            f64::from(tree.nodes[node].visits)
                + pending.iter().filter(|&&other| other == node).count() as f64
        };
        let scored = tree.nodes[parent]
            .children
            .iter()
            .filter(|&&child| !tree.nodes[child].is_closed)
            .map(|&child| {
                let prior = tree.nodes[child].prior;
                let score = match self.strategy {
                    Strategy::Uct => {
                        let doubt =
                            (prior * (2.0 + visits(parent)).ln() / (1.0 + visits(child))).sqrt();
                        let value =
                            value(tree, child, own_merit, pending) / tree.nodes[ROOT].best_reward;
                        value + EXPLORATION * doubt + JITTER * self.random.f64()
                    }
                    // The highest of these falls to each child in proportion to its prior.
                    Strategy::Random => self.random.f64().ln() / prior,
                };
                (child, score)
            });
        scored
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .expect("an open node has an open child")
            .0
    }
}

/// Halfway between the mean and the best reward, since only the best schedule is kept in the end. But one poor step
/// must not hide the untried ones beside it.
fn value(tree: &Tree, number: usize, own_merit: f64, pending: &[usize]) -> f64 {
    let node = &tree.nodes[number];
    let found = (node.total_reward / f64::from(node.visits.max(1)) + node.best_reward) / 2.0;
    found.max(own_merit * hope(tree, number, pending))
}

/// The best gain that is expected of an untried step in this node; 0 if it has none.
fn hope(tree: &Tree, number: usize, pending: &[usize]) -> f64 {
    let node = &tree.nodes[number];
    if !node.is_schedule {
        node.children
            .iter()
            .map(|&child| hope(tree, child, pending))
            .fold(0.0, f64::max)
    } else if node.is_closed || node.outcome.is_some() || pending.contains(&number) {
        0.0
    } else {
        tree.gains
            .get(&node.label)
            .map_or(1.0, |gain| gain.clamp(EXPECTED_GAIN.0, EXPECTED_GAIN.1))
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::super::problem::Move;
    use super::*;

    /// Three steps pay, each only after the one before. The others cost a little, or are illegal, wrong or idle.
    #[derive(Default)]
    struct Ladder {
        evaluated: Vec<Vec<String>>,
    }

    const RUNGS: [&str; 3] = ["tile b 1", "unroll a 0", "skew c 1"];

    impl Problem for Ladder {
        type Candidate = Vec<String>;

        fn moves(&mut self, steps: &[String]) -> Vec<Move> {
            let pairs = ["a", "b", "c"]
                .into_iter()
                .cartesian_product(["tile", "unroll", "skew"]);
            let offer = |(place, name): (&str, &str)| {
                let variants = (0..2).map(|size| format!("{name} {place} {size}"));
                let variants = variants.filter(|step| !steps.contains(step)).collect_vec();
                (!variants.is_empty()).then(|| Move {
                    place: place.into(),
                    transformation: name.into(),
                    variants,
                    prior: 1.0,
                })
            };
            pairs.filter_map(offer).collect()
        }

        fn prepare(&mut self, steps: &[String]) -> Option<(Vec<String>, String)> {
            let fingerprint = steps.iter().filter(|step| *step != "tile a 0").join(";");
            (!fingerprint.contains("skew a")).then(|| (steps.to_vec(), fingerprint))
        }

        fn evaluate(&mut self, candidates: Vec<Vec<String>>) -> Result<Vec<Outcome>> {
            let outcome = |steps: &Vec<String>| {
                let mut rest = steps.iter();
                let climbed = RUNGS
                    .iter()
                    .take_while(|rung| rest.any(|step| step == *rung))
                    .count() as i32;
                match steps.iter().any(|step| step == "unroll c 0") {
                    true => Outcome::Fault("wrong".into()),
                    false => Outcome::Cost(
                        0.5f64.powi(climbed) * 1.1f64.powi(steps.len() as i32 - climbed),
                    ),
                }
            };
            let outcomes = candidates.iter().map(outcome).collect();
            self.evaluated.extend(candidates);
            Ok(outcomes)
        }

        fn must_stop(&self) -> bool {
            false
        }
    }

    fn fresh() -> Tree {
        Tree::new("root".into(), 1.0, String::new())
    }

    fn search(
        tree: &mut Tree,
        strategy: Strategy,
        seed: u64,
        most_steps: usize,
        count: usize,
    ) -> Vec<Vec<String>> {
        let (mut problem, random) = (Ladder::default(), fastrand::Rng::with_seed(seed));
        let mut search = Search {
            problem: &mut problem,
            tree,
            strategy,
            most_steps,
            random,
        };
        while !search
            .advance(2.min(count - search.problem.evaluated.len()))
            .unwrap()
            .is_empty()
        {}
        problem.evaluated
    }

    #[test]
    fn uct_climbs_where_random_search_does_not() {
        let best_speeds = |strategy| {
            let run = |seed| {
                let mut tree = fresh();
                assert_eq!(search(&mut tree, strategy, seed, 6, 70).len(), 70);
                tree.speed(tree.best())
            };
            (0..10).map(run).collect_vec()
        };
        let (uct, random) = (best_speeds(Strategy::Uct), best_speeds(Strategy::Random));
        assert!(uct.iter().all(|&speed| speed > 6.0), "{uct:?}");
        assert!(
            random.iter().sum::<f64>() < uct.iter().sum::<f64>() / 2.0,
            "{random:?}"
        );
    }

    #[test]
    fn the_seed_decides_the_course() {
        let course = |seed| search(&mut fresh(), Strategy::Uct, seed, 4, 30);
        assert_eq!(course(1), course(1));
        assert_ne!(course(1), course(2));
    }

    #[test]
    fn a_small_space_is_exhausted_without_illegal_repeated_or_deep_schedules() {
        let mut tree = fresh();
        let evaluated = search(&mut tree, Strategy::Uct, 0, 2, 10_000);
        // Of 18 steps two are illegal and one is idle; nothing is built on the wrong one.
        assert_eq!(evaluated.len(), 15 + 14 * 14);
        assert!(evaluated.iter().all_unique());
        assert_eq!(tree.steps(tree.best()), RUNGS[..2]);
        assert_eq!(tree.faults().count(), 15);
        assert!(search(&mut fresh(), Strategy::Random, 0, 2, 10_000).len() < 18 * 18);
    }

    #[test]
    fn a_saved_tree_resumes_without_repeating_itself() {
        let mut tree = fresh();
        let first = search(&mut tree, Strategy::Uct, 0, 6, 20);
        let mut tree: Tree = serde_json::from_str(&serde_json::to_string(&tree).unwrap()).unwrap();
        let second = search(&mut tree, Strategy::Uct, 0, 6, 20);
        assert!(first.iter().chain(&second).all_unique());
        assert_eq!((tree.evaluations, tree.nodes[ROOT].visits), (40, 41));
    }
}
