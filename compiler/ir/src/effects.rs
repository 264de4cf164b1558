//! What statements do besides giving results.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::{EntityRef, FunctionId, Memory, Op, Program, Region, Statement};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    None,
    /// Happens once, in order with other effects and with errors.
    Ordered,
    /// Also, no work moves across it: it reads a clock.
    Barrier,
}

impl Statement {
    pub fn effect(&self) -> Effect {
        match &self.op {
            Op::Call { effect, .. } => *effect,
            Op::External(external) => external.effect,
            Op::GlobalGet(_) | Op::GlobalSet(..) => Effect::Ordered,
            Op::Memory(
                Memory::Store(..)
                | Memory::Append(_)
                | Memory::Prefetch(..)
                | Memory::Retain(_)
                | Memory::Release(_)
                | Memory::Park(..),
            ) => Effect::Ordered,
            op => op
                .regions()
                .map(Region::effect)
                .max()
                .unwrap_or(Effect::None),
        }
    }

    fn exits(&self) -> bool {
        matches!(&self.op, Op::External(external) if &*external.symbol == "sac_user_error")
    }

    /// Whether it has an effect after which the program goes on. Those that end it are ordered as failed checks are.
    pub fn has_lasting_effect(&self) -> bool {
        match self.op.regions().next() {
            None => self.effect() != Effect::None && !self.exits(),
            Some(_) => self
                .op
                .regions()
                .flat_map(|region| &region.statements)
                .any(Self::has_lasting_effect),
        }
    }

    /// Whether it can stop the program by a check of its own or of a function that it calls.
    pub fn may_fail(&self) -> bool {
        matches!(self.op, Op::Check(_) | Op::Call { .. } | Op::External(_))
            || self.op.regions().any(Region::may_fail)
    }
}

impl Region {
    /// Whether it runs into the library's `error`, which does not return.
    pub fn exits(&self) -> bool {
        self.statements.iter().any(Statement::exits)
    }

    pub fn effect(&self) -> Effect {
        self.statements
            .iter()
            .map(Statement::effect)
            .max()
            .unwrap_or(Effect::None)
    }

    pub fn may_fail(&self) -> bool {
        self.statements.iter().any(Statement::may_fail)
    }
}

/// Gives every call the effect of its function. Elaboration cannot, for a function that it has not finished.
pub fn infer_effects(program: &mut Program) {
    let mut effects = vec![Effect::None; program.functions.len()];
    set_calls(program, &effects);
    let mut callers = vec![Vec::new(); effects.len()];
    for (caller, callees) in call_graph(program).into_iter().enumerate() {
        callees
            .into_iter()
            .for_each(|callee| callers[callee.index()].push(caller));
    }
    let mut pending: Vec<_> = program
        .functions
        .iter()
        .map(|function| function.body.effect())
        .enumerate()
        .collect();
    while let Some((function, effect)) = pending.pop() {
        if effect > effects[function] {
            effects[function] = effect;
            pending.extend(callers[function].iter().map(|&caller| (caller, effect)));
        }
    }
    set_calls(program, &effects);
}

fn set_calls(program: &mut Program, effects: &[Effect]) {
    for function in &mut program.functions {
        function.body.walk_mut(&mut |statement| {
            if let Op::Call {
                function, effect, ..
            } = &mut statement.op
            {
                *effect = effects[function.index()];
            }
        });
    }
}

/// The cycles of calls and the functions outside them, each after all that it calls.
fn components(program: &Program) -> Vec<Vec<FunctionId>> {
    let mut graph: DiGraph<(), ()> = DiGraph::new();
    let nodes: Vec<_> = program
        .functions
        .iter()
        .map(|_| graph.add_node(()))
        .collect();
    for (caller, callees) in call_graph(program).into_iter().enumerate() {
        graph.extend_with_edges(
            callees
                .into_iter()
                .map(|callee| (nodes[caller], nodes[callee.index()])),
        );
    }
    let functions = |component: Vec<NodeIndex>| {
        component
            .into_iter()
            .map(|node| FunctionId(node.index() as u32))
            .collect()
    };
    kosaraju_scc(&graph).into_iter().map(functions).collect()
}

pub fn callees_first(program: &Program) -> Vec<FunctionId> {
    components(program).concat()
}

/// Marks the functions that lie in a cycle of calls.
pub fn recursive_functions(program: &Program) -> Vec<bool> {
    let mut recursive = vec![false; program.functions.len()];
    for component in components(program) {
        let is_cycle = component.len() > 1
            || program.functions[component[0].index()]
                .body
                .callees()
                .contains(&component[0]);
        component
            .into_iter()
            .for_each(|function| recursive[function.index()] = is_cycle);
    }
    recursive
}

fn call_graph(program: &Program) -> Vec<Vec<FunctionId>> {
    program
        .functions
        .iter()
        .map(|function| function.body.callees())
        .collect()
}
