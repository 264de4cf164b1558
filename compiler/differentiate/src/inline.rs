//! Copies callees into a function, so that activity is known precisely and arrays fold across calls.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use saccade_ir::*;

/// In statements: how much all but the first copy of one callee may add to a caller.
const MOST_GROWTH: usize = 3000;

pub struct Inliner<'p, F> {
    program: &'p Program,
    recursive: Vec<bool>,
    may_inline: F,
    expanded: FxHashMap<FunctionId, Rc<Function>>,
}

impl<'p, F: Fn(FunctionId) -> bool> Inliner<'p, F> {
    pub fn new(program: &'p Program, may_inline: F) -> Self {
        Self {
            program,
            recursive: recursive_functions(program),
            may_inline,
            expanded: FxHashMap::default(),
        }
    }

    /// The function with its callees, and theirs, in it.
    pub fn expanded(&mut self, id: FunctionId) -> Rc<Function> {
        if let Some(known) = self.expanded.get(&id) {
            return known.clone();
        }
        let function = &self.program.functions[id.index()];
        let mut calls: FxHashMap<FunctionId, usize> = FxHashMap::default();
        for callee in function.body.callees() {
            let is_cold = self.program.functions[callee.index()].cold;
            if (self.may_inline)(callee)
                && !self.recursive[callee.index()]
                && is_cold <= function.cold
            {
                *calls.entry(callee).or_default() += 1;
            }
        }
        let mut bodies = FxHashMap::default();
        for (callee, count) in calls {
            let body = self.expanded(callee);
            if body.body.size() * (count - 1) <= MOST_GROWTH {
                bodies.insert(callee, body);
            }
        }
        let mut expanded = function.clone();
        if !bodies.is_empty() {
            expanded = Expansion {
                copier: Copier::new(function),
                bodies,
            }
            .rewrite();
            remove_dead_code(&mut expanded);
        }
        self.expanded.entry(id).or_insert(Rc::new(expanded)).clone()
    }
}

/// Inlines the functions that were called only for the sake of differentiation.
pub fn dissolve(program: &mut Program, is_temporary: impl Fn(FunctionId) -> bool) {
    let mut inliner = Inliner::new(program, |id| {
        is_temporary(id) && !program.functions[id.index()].noinline
    });
    let ids = (0..program.functions.len() as u32).map(FunctionId);
    let expanded: Vec<_> = ids.map(|id| inliner.expanded(id)).collect();
    drop(inliner);
    program.functions = expanded.into_iter().map(Rc::unwrap_or_clone).collect();
}

struct Expansion<'a> {
    copier: Copier<'a>,
    bodies: FxHashMap<FunctionId, Rc<Function>>,
}

impl<'a> Rewriter<'a> for Expansion<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        let Op::Call {
            function,
            arguments,
            ..
        } = &statement.op
        else {
            return self.copy(statement);
        };
        let Some(callee) = self.bodies.get(function) else {
            return self.copy(statement);
        };
        let mut callee = Function::clone(callee);
        callee.body.walk_mut(&mut |inner| {
            if inner.site == Site::CALLER {
                inner.site = statement.site;
            }
        });
        let arguments = self.copier.values(arguments);
        let results = self.copier.builder.inline(&callee, &arguments);
        self.bind_with_types(statement, &results);
    }
}
