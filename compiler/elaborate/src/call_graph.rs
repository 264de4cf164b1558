//! What follows from who may call whom: effects, the constants and global objects to create, and which functions expand in place.

use std::rc::Rc;

use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;
use saccade_check::declare::{ConstantId, Definitions};
use saccade_check::tree::{Routine, RoutineId, Source, Tree, Use};
use saccade_syntax::ast::{FunctionKind, Inlining};
use saccade_syntax::{Diagnostic, error};

/// A function of this size costs about as much to expand as to call.
const SMALL: usize = 40;
/// No function is copied to several places if it is larger than this.
const LARGEST_COPIED: usize = 4000;
/// How many times larger than its longest chain of callees' texts an expansion may be. This stops the doubling of
/// functions that each call the one before twice.
const LARGEST_GROWTH: usize = 6;
/// The most members of a circle that an error points at.
const LISTED_IN_CIRCLE: usize = 6;

#[derive(Clone, Copy, Default)]
pub struct Summary {
    pub has_effects: bool,
    pub asserts: bool,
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
    constants: Vec<Rc<[ConstantId]>>,
}

impl CallGraph {
    /// Refuses constants that have effects or depend on themselves.
    pub fn of(definitions: &Definitions, tree: &Tree) -> Result<Self, Vec<Diagnostic>> {
        let count = tree.routines.len();
        let mut graph = DiGraph::new();
        tree.routines.iter().for_each(|_| _ = graph.add_node(()));
        let mut call_sites = vec![0usize; count];
        for (caller, routine) in tree.routines.iter().enumerate() {
            let callees = routine.uses.iter().flat_map(|&used| tree.callees(used));
            for callee in callees
                .inspect(|callee| call_sites[callee.index()] += 1)
                .unique()
            {
                graph.add_edge(NodeIndex::new(caller), NodeIndex::new(callee.index()), ());
            }
        }
        let components = tarjan_scc(&graph);
        let mut calls = CallGraph {
            graph,
            summaries: vec![Summary::default(); count],
            constants: vec![Rc::default(); count],
            keeps_calls: false,
        };
        let mut errors = Vec::new();
        for component in components {
            let is_recursive =
                component.len() > 1 || calls.graph.contains_edge(component[0], component[0]);
            let members = component
                .iter()
                .map(|node| RoutineId::new(node.index()))
                .collect_vec();
            for &id in &members {
                calls.summaries[id.index()] =
                    calls.summarise(definitions, tree, id, is_recursive, call_sites[id.index()]);
            }
            let has_effects = members.iter().any(|&id| calls.summary(id).has_effects);
            let asserts = members
                .iter()
                .any(|&id| calls.asserts(tree, &tree.routine(id).uses));
            let constants = calls.constants_of(tree, &members);
            for &id in &members {
                let summary = &mut calls.summaries[id.index()];
                (summary.has_effects, summary.asserts) = (has_effects, asserts);
                calls.constants[id.index()] = constants.clone();
            }
            let circle = is_recursive.then_some(&members[..]);
            let by_place = members
                .iter()
                .sorted_by_key(|&&id| tree.routine(id).span.start);
            errors.extend(
                by_place
                    .filter_map(|&id| constant_error(tree, id, circle, has_effects))
                    .next(),
            );
        }
        if errors.is_empty() {
            Ok(calls)
        } else {
            Err(errors)
        }
    }

    fn constants_of(&self, tree: &Tree, members: &[RoutineId]) -> Rc<[ConstantId]> {
        let mut constants = Vec::new();
        for &used in members.iter().flat_map(|&id| &tree.routine(id).uses) {
            match used {
                Use::Constant(constant) => constants.push(constant),
                Use::Call(_) => constants.extend(
                    tree.callees(used)
                        .into_iter()
                        .flat_map(|id| self.constants(id)),
                ),
                Use::Object(_) | Use::Assertion => {}
            }
        }
        constants.into_iter().unique().collect()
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
        let inlining = match routine.source {
            Source::Object(_) | Source::Constant(_) => {
                return Summary {
                    has_effects,
                    ..Summary::default()
                };
            }
            Source::Argument => Inlining::Inline,
            Source::Function(function, _) => {
                let function = definitions.function(function);
                let FunctionKind::Defined { inlining, .. } = function.syntax.kind else {
                    let has_effects = function
                        .external
                        .as_ref()
                        .is_some_and(|external| external.effect != saccade_ir::Effect::None);
                    return Summary {
                        has_effects,
                        expands: true,
                        ..Summary::default()
                    };
                };
                inlining
            }
        };
        // The library's own text does not count, but that of the users' functions which it is given does.
        let in_library = definitions.in_library(routine.module);
        let own = if in_library { 0 } else { routine.size };
        let size = own + self.added_size(tree, &routine.uses);
        let expanded = routine
            .uses
            .iter()
            .flat_map(|&used| self.expanded(tree, used));
        let chain = own + expanded.map(|callee| callee.chain).max().unwrap_or(0);
        let is_affordable = size <= SMALL || size <= LARGEST_COPIED.min(LARGEST_GROWTH * chain);
        let expands = match inlining {
            Inlining::NoInline => false,
            _ if in_library && size == 0 => true,
            Inlining::Unmarked if !in_library => !is_recursive && (size <= SMALL || sites == 1),
            Inlining::Inline | Inlining::Unmarked => sites == 1 || is_affordable,
        };
        Summary {
            has_effects,
            asserts: false,
            expands,
            size,
            chain,
        }
    }

    fn expanded(&self, tree: &Tree, used: Use) -> impl Iterator<Item = Summary> {
        tree.callees(used)
            .into_iter()
            .map(|callee| self.summary(callee))
            .filter(|summary| summary.expands)
    }

    pub fn summary(&self, id: RoutineId) -> Summary {
        self.summaries[id.index()]
    }

    pub fn has_effects(&self, tree: &Tree, uses: &[Use]) -> bool {
        uses.iter().any(|&used| match used {
            Use::Object(_) => true,
            Use::Constant(_) | Use::Assertion => false,
            Use::Call(id) => tree
                .overloads(id)
                .candidates
                .iter()
                .any(|callee| self.summary(callee.routine).has_effects),
        })
    }

    pub fn asserts(&self, tree: &Tree, uses: &[Use]) -> bool {
        uses.iter().any(|&used| match used {
            Use::Assertion => true,
            Use::Object(_) | Use::Constant(_) => false,
            Use::Call(id) => tree
                .overloads(id)
                .candidates
                .iter()
                .any(|callee| self.summary(callee.routine).asserts),
        })
    }

    /// What expanding the users' functions among these calls adds to the size of their code.
    pub fn added_size(&self, tree: &Tree, uses: &[Use]) -> usize {
        uses.iter()
            .filter_map(|&used| self.expanded(tree, used).map(|callee| callee.size).max())
            .sum()
    }

    /// The constants and global objects that `root` may reach, each after those that it needs.
    pub fn initialisers(&self, tree: &Tree, root: RoutineId) -> Vec<RoutineId> {
        let mut search = DfsPostOrder::new(&self.graph, NodeIndex::new(root.index()));
        let reached = std::iter::from_fn(|| search.next(&self.graph))
            .map(|node| RoutineId::new(node.index()));
        reached
            .filter(|&id| {
                matches!(
                    tree.routine(id).source,
                    Source::Object(_) | Source::Constant(_)
                )
            })
            .collect()
    }

    /// The constants that a routine or any of its callees reads.
    pub fn constants(&self, id: RoutineId) -> &[ConstantId] {
        &self.constants[id.index()]
    }
}

/// Why a constant has no value, if that follows from what it calls. `circle` is its component, if that is recursive.
fn constant_error(
    tree: &Tree,
    id: RoutineId,
    circle: Option<&[RoutineId]>,
    has_effects: bool,
) -> Option<Diagnostic> {
    let Routine {
        source: Source::Constant(_),
        name,
        span,
        ..
    } = tree.routine(id)
    else {
        return None;
    };
    if let Some(circle) = circle {
        let others = circle
            .iter()
            .filter(|&&other| other != id)
            .take(LISTED_IN_CIRCLE);
        let labels = others.map(|&other| tree.routine(other).span.secondary("through this"));
        let diagnostic = error(
            format!("the constant `{name}` depends on itself"),
            *span,
            "its value is needed in a circle",
        );
        return Some(diagnostic.with_labels_iter(labels));
    }
    has_effects.then(|| {
        error(
            format!("the constant `{name}` has effects"),
            *span,
            "its value must be a pure expression",
        )
    })
}
