//! What follows from who may call whom: effects, the global objects to create, and which functions expand in place.

use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;
use saccade_check::declare::{Definitions, ObjectId};
use saccade_check::tree::{RoutineId, Source, Tree, Use};
use saccade_syntax::ast::{FunctionKind, Inlining};

/// A function of this size costs about as much to expand as to call.
const SMALL: usize = 40;
/// No function is copied to several places if it is larger than this.
const LARGEST_COPIED: usize = 4000;
/// How many times larger than its longest chain of callees' texts an expansion may be. This stops the doubling of
/// functions that each call the one before twice.
const LARGEST_GROWTH: usize = 6;

#[derive(Clone, Copy, Default)]
pub struct Summary {
    pub has_effects: bool,
    pub expands: bool,
    /// The routine's size with the users' functions in it expanded.
    size: usize,
    /// The size of the text along its longest chain of expansions.
    chain: usize,
}

pub struct CallGraph {
    graph: DiGraph<(), ()>,
    summaries: Vec<Summary>,
    /// See [`crate::Manner`].
    pub keeps_calls: bool,
}

impl CallGraph {
    pub fn of(definitions: &Definitions, tree: &Tree) -> Self {
        let mut graph = DiGraph::new();
        tree.routines.iter().for_each(|_| _ = graph.add_node(()));
        let mut call_sites = vec![0usize; tree.routines.len()];
        for (caller, routine) in tree.routines.iter().enumerate() {
            let callees = routine.uses.iter().flat_map(|&used| callees(tree, used));
            for callee in callees.inspect(|callee| call_sites[callee.index()] += 1).unique() {
                graph.add_edge(NodeIndex::new(caller), NodeIndex::new(callee.index()), ());
            }
        }
        let components = tarjan_scc(&graph);
        let mut calls =
            CallGraph { graph, summaries: vec![Summary::default(); tree.routines.len()], keeps_calls: false };
        for component in components {
            let is_recursive = component.len() > 1 || calls.graph.contains_edge(component[0], component[0]);
            for node in &component {
                let id = RoutineId::new(node.index());
                calls.summaries[id.index()] =
                    calls.summarise(definitions, tree, id, is_recursive, call_sites[id.index()]);
            }
            let has_effects = component.iter().any(|node| calls.summaries[node.index()].has_effects);
            component.iter().for_each(|node| calls.summaries[node.index()].has_effects = has_effects);
        }
        calls
    }

    fn summarise(
        &self,
        definitions: &Definitions,
        tree: &Tree,
        id: RoutineId,
        is_recursive: bool,
        sites: usize,
    ) -> Summary {
        let routine = tree.routine(id);
        let has_effects = self.has_effects(tree, &routine.uses);
        let Source::Function(function, _) = routine.source else {
            return Summary { has_effects, expands: true, ..Summary::default() };
        };
        let function = definitions.function(function);
        let FunctionKind::Defined { inlining, .. } = function.syntax.kind else {
            let has_effects =
                function.external.as_ref().is_some_and(|external| external.effect != saccade_ir::Effect::None);
            return Summary { has_effects, expands: true, ..Summary::default() };
        };
        if definitions.in_library(routine.module) {
            return Summary { has_effects, expands: inlining != Inlining::NoInline, ..Summary::default() };
        }
        let size = routine.size + self.added_size(tree, &routine.uses);
        let expanded = routine.uses.iter().flat_map(|&used| self.expanded(tree, used));
        let chain = routine.size + expanded.map(|callee| callee.chain).max().unwrap_or(0);
        let is_affordable = size <= SMALL || size <= LARGEST_COPIED.min(LARGEST_GROWTH * chain);
        let expands = match inlining {
            Inlining::NoInline => false,
            Inlining::Inline => sites == 1 || is_affordable,
            Inlining::Unmarked => !is_recursive && (size <= SMALL || sites == 1),
        };
        Summary { has_effects, expands, size, chain }
    }

    fn expanded(&self, tree: &Tree, used: Use) -> impl Iterator<Item = Summary> {
        callees(tree, used).into_iter().map(|callee| self.summary(callee)).filter(|summary| summary.expands)
    }

    pub fn summary(&self, id: RoutineId) -> Summary {
        self.summaries[id.index()]
    }

    pub fn has_effects(&self, tree: &Tree, uses: &[Use]) -> bool {
        uses.iter().any(|&used| match used {
            Use::Object(_) => true,
            Use::Call(id) => {
                tree.overloads(id).candidates.iter().any(|callee| self.summary(callee.routine).has_effects)
            }
        })
    }

    /// What expanding the users' functions among these calls adds to the size of their code.
    pub fn added_size(&self, tree: &Tree, uses: &[Use]) -> usize {
        uses.iter().filter_map(|&used| self.expanded(tree, used).map(|callee| callee.size).max()).sum()
    }

    /// The global objects that `main` may reach, each after those that its initialiser needs.
    pub fn objects(&self, tree: &Tree, main: RoutineId) -> Vec<(ObjectId, RoutineId)> {
        let mut search = DfsPostOrder::new(&self.graph, NodeIndex::new(main.index()));
        let reached = std::iter::from_fn(|| search.next(&self.graph)).map(|node| RoutineId::new(node.index()));
        let object = |id| if let Source::Object(object) = tree.routine(id).source { Some((object, id)) } else { None };
        reached.filter_map(object).collect()
    }
}

fn callees(tree: &Tree, used: Use) -> Vec<RoutineId> {
    match used {
        Use::Call(id) => tree.overloads(id).candidates.iter().map(|candidate| candidate.routine).collect(),
        Use::Object(object) => tree.initialisers.get(&object).copied().into_iter().collect(),
    }
}
