//! What statements do besides giving results.

use crate::{FunctionId, Memory, Op, Program, Region, Statement};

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
            Op::Memory(Memory::Store(..) | Memory::Prefetch(..) | Memory::Retain(_) | Memory::Release(_)) => {
                Effect::Ordered
            }
            op => op.regions().map(Region::effect).max().unwrap_or(Effect::None),
        }
    }

    /// Whether it can stop the program by a check of its own or of a function that it calls.
    pub fn may_fail(&self) -> bool {
        matches!(self.op, Op::Check(_) | Op::Call { .. } | Op::External(_)) || self.op.regions().any(Region::may_fail)
    }
}

impl Region {
    pub fn effect(&self) -> Effect {
        self.statements.iter().map(Statement::effect).max().unwrap_or(Effect::None)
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
        callees.into_iter().for_each(|callee| callers[callee.index()].push(caller));
    }
    let mut pending: Vec<_> = program.functions.iter().map(|function| function.body.effect()).enumerate().collect();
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
            if let Op::Call { function, effect, .. } = &mut statement.op {
                *effect = effects[function.index()];
            }
        });
    }
}

/// Marks at least one function of every cycle of calls, and no function outside one.
pub fn recursive_functions(program: &Program) -> Vec<bool> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        Waiting,
        Open,
        Done,
    }
    fn visit(function: usize, graph: &[Vec<FunctionId>], state: &mut [Visit], recursive: &mut [bool]) {
        recursive[function] |= state[function] == Visit::Open;
        if state[function] == Visit::Waiting {
            state[function] = Visit::Open;
            graph[function].iter().for_each(|callee| visit(callee.index(), graph, state, recursive));
            state[function] = Visit::Done;
        }
    }
    let graph = call_graph(program);
    let (mut state, mut recursive) = (vec![Visit::Waiting; graph.len()], vec![false; graph.len()]);
    (0..graph.len()).for_each(|function| visit(function, &graph, &mut state, &mut recursive));
    recursive
}

fn call_graph(program: &Program) -> Vec<Vec<FunctionId>> {
    program.functions.iter().map(|function| function.body.callees()).collect()
}
