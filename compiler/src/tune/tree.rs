//! The search tree. One step of a schedule takes three levels: a place, a transformation, and its parameters.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::problem::{Move, Outcome};

pub const ROOT: usize = 0;
const LEVELS_OF_A_STEP: usize = 3;
/// The first parameters that a transformation offers are its best guess; the others have this much of its prior.
const LATER_VARIANTS: f64 = 0.4;
/// What each step must gain. Otherwise noise would fill the depth with steps that do nothing.
const PRICE_OF_A_STEP: f64 = 1.03;

#[derive(Serialize, Deserialize)]
pub struct Tree {
    pub nodes: Vec<Node>,
    /// Of the C of each schedule that was measured.
    pub fingerprints: BTreeSet<String>,
    /// For each step that was measured, the most by which it multiplied the speed.
    pub gains: BTreeMap<String, f64>,
    pub evaluations: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Node {
    /// For a schedule, its last step.
    pub label: String,
    pub is_schedule: bool,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    /// From 0 to 1: how likely it is to matter.
    pub prior: f64,
    pub outcome: Option<Outcome>,
    /// Nothing is left to try here or below.
    pub is_closed: bool,
    pub visits: u32,
    /// Over the visits.
    pub total_reward: f64,
    pub best_reward: f64,
}

impl Node {
    fn new(label: String, is_schedule: bool, parent: Option<usize>, prior: f64) -> Self {
        let (children, outcome, is_closed, visits, total_reward, best_reward) = Default::default();
        Self {
            label,
            is_schedule,
            parent,
            children,
            prior,
            outcome,
            is_closed,
            visits,
            total_reward,
            best_reward,
        }
    }

    pub fn cost(&self) -> Option<f64> {
        match self.outcome {
            Some(Outcome::Cost(cost)) => Some(cost),
            _ => None,
        }
    }
}

impl Tree {
    pub fn new(label: String, cost: f64, fingerprint: String) -> Self {
        let outcome = Some(Outcome::Cost(cost));
        let root = Node {
            outcome,
            visits: 1,
            total_reward: 1.0,
            best_reward: 1.0,
            ..Node::new(label, true, None, 1.0)
        };
        Self {
            nodes: vec![root],
            fingerprints: [fingerprint].into(),
            gains: BTreeMap::new(),
            evaluations: 0,
        }
    }

    pub fn expand(&mut self, schedule: usize, moves: Vec<Move>) {
        let mut places = BTreeMap::new();
        // A place has the prior of its likeliest move, which comes first.
        let moves = moves
            .into_iter()
            .sorted_by(|a, b| b.prior.total_cmp(&a.prior));
        for Move {
            place,
            transformation,
            variants,
            prior,
        } in moves
        {
            let place = *places
                .entry(place)
                .or_insert_with_key(|place| self.add(schedule, place.clone(), false, prior));
            let transformation = self.add(
                place,
                transformation,
                false,
                prior / self.nodes[place].prior,
            );
            for (number, step) in variants.into_iter().enumerate() {
                self.add(
                    transformation,
                    step,
                    true,
                    if number == 0 { 1.0 } else { LATER_VARIANTS },
                );
            }
        }
    }

    fn add(&mut self, parent: usize, label: String, is_schedule: bool, prior: f64) -> usize {
        let number = self.nodes.len();
        self.nodes
            .push(Node::new(label, is_schedule, Some(parent), prior));
        self.nodes[parent].children.push(number);
        number
    }

    /// From the node up to the root.
    pub fn ancestry(&self, node: usize) -> Vec<usize> {
        std::iter::successors(Some(node), |&node| self.nodes[node].parent).collect()
    }

    pub fn steps(&self, node: usize) -> Vec<String> {
        let path = self
            .ancestry(node)
            .into_iter()
            .rev()
            .skip(1)
            .map(|node| &self.nodes[node]);
        path.filter(|node| node.is_schedule)
            .map(|node| node.label.clone())
            .collect()
    }

    /// Closes the node, and those above it that it leaves with no open child.
    pub fn close(&mut self, node: usize) {
        self.nodes[node].is_closed = true;
        if let Some(parent) = self.nodes[node].parent
            && self.nodes[parent]
                .children
                .iter()
                .all(|&child| self.nodes[child].is_closed)
        {
            self.close(parent);
        }
    }

    /// Relative to the root's; 0 if it is not known.
    pub fn speed(&self, node: usize) -> f64 {
        self.nodes[ROOT]
            .cost()
            .zip(self.nodes[node].cost())
            .map_or(0.0, |(root, own)| root / own)
    }

    /// The speed, less the price of the steps.
    pub fn merit(&self, node: usize) -> f64 {
        let steps = self.ancestry(node).len() / LEVELS_OF_A_STEP;
        self.speed(node) / PRICE_OF_A_STEP.powi(steps as i32)
    }

    /// A schedule's reward is the best merit on the way down from it, since the steps after that can be left out.
    pub fn record(&mut self, node: usize, outcome: Outcome) {
        self.evaluations += 1;
        self.nodes[node].outcome = Some(outcome);
        let path = self.ancestry(node);
        let before = path[1..]
            .iter()
            .find(|&&above| self.nodes[above].is_schedule)
            .map(|&above| self.speed(above));
        if let Some(before) = before.filter(|&speed| speed > 0.0) {
            let gain = self.speed(node) / before;
            let best = self
                .gains
                .entry(self.nodes[node].label.clone())
                .or_default();
            *best = best.max(gain);
        }
        let mut reward = 0.0;
        for above in path {
            reward = self.merit(above).max(reward);
            let above = &mut self.nodes[above];
            above.visits += 1;
            above.total_reward += reward;
            above.best_reward = above.best_reward.max(reward);
        }
    }

    pub fn best(&self) -> usize {
        let measured = self.nodes.iter().positions(|node| node.cost().is_some());
        measured
            .max_by(|&a, &b| self.merit(a).total_cmp(&self.merit(b)))
            .unwrap_or(ROOT)
    }

    /// The schedules whose programs misbehaved, with how.
    pub fn faults(&self) -> impl Iterator<Item = (usize, &str)> {
        self.nodes
            .iter()
            .enumerate()
            .filter_map(|(number, node)| match &node.outcome {
                Some(Outcome::Fault(fault)) => Some((number, fault.as_str())),
                _ => None,
            })
    }

    /// The nodes that were visited, the best first.
    pub fn picture(&self) -> String {
        let mut text = format!("{:>6} {:>8} {:>8}\n", "visits", "best", "own");
        let mut fastest = (0..self.nodes.len())
            .map(|number| self.speed(number))
            .collect_vec();
        for (number, node) in self.nodes.iter().enumerate().rev() {
            node.parent
                .into_iter()
                .for_each(|parent| fastest[parent] = fastest[parent].max(fastest[number]));
        }
        let mut pending = vec![(ROOT, 0)];
        while let Some((number, indent)) = pending.pop() {
            let node = &self.nodes[number];
            let own = match node.outcome {
                Some(Outcome::Cost(_)) => format!("{:.2}x", self.speed(number)),
                Some(Outcome::TimedOut) => "slow".to_owned(),
                Some(Outcome::Fault(_)) => "BUG".to_owned(),
                None => String::new(),
            };
            writeln!(
                text,
                "{:>6} {:>7.2}x {own:>8}  {:indent$}{}",
                node.visits, fastest[number], "", node.label
            )
            .expect("a string takes any text");
            let visited = node
                .children
                .iter()
                .filter(|&&child| self.nodes[child].visits > 0);
            let visited = visited.sorted_by(|&&a, &&b| fastest[a].total_cmp(&fastest[b]));
            pending.extend(visited.map(|&child| (child, indent + 2)));
        }
        text
    }
}
