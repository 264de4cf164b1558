//! Which values lie on a path of reals from an input to an output.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_ir::*;

use crate::requests::{Request, Rules};
use crate::slopes::has_slope;

pub struct Activity {
    is_on_path: Vec<bool>,
    is_real: Vec<bool>,
}

pub fn is_real(values: &Values, value: Value) -> bool {
    values.ty(value).element().is_some_and(Scalar::is_real)
}

pub fn real_positions(values: &Values, list: &[Value]) -> Vec<usize> {
    list.iter()
        .positions(|&value| is_real(values, value))
        .collect()
}

impl Activity {
    /// For a function whose only active folds are sums. Its minima and maxima serve to find places.
    pub fn of(function: &Function, request: &Request, calls: &CallFlows) -> Self {
        Self::find(function, request, calls, false)
    }

    pub fn with_all_folds(function: &Function, request: &Request, calls: &CallFlows) -> Self {
        Self::find(function, request, calls, true)
    }

    fn find(function: &Function, request: &Request, calls: &CallFlows, all_folds: bool) -> Self {
        let values = &function.values;
        let edges = Flows::of(function, calls, all_folds);
        let inputs = request.inputs.iter().map(|&at| function.body.params[at]);
        let outputs = request.outputs.iter().map(|&at| function.body.results[at]);
        let varied = reach(values, inputs, edges.iter().copied());
        let useful = reach(values, outputs, edges.iter().map(|&(from, to)| (to, from)));
        Self {
            is_on_path: varied
                .iter()
                .zip(useful)
                .map(|(&varied, useful)| varied && useful)
                .collect(),
            is_real: (0..values.count() as u32)
                .map(|value| is_real(values, Value(value)))
                .collect(),
        }
    }

    pub fn has(&self, value: Value) -> bool {
        self.is_on_path[value.index()] && self.is_real[value.index()]
    }

    pub fn has_any(&self, values: &[Value]) -> bool {
        values.iter().any(|&value| self.has(value))
    }

    pub fn positions(&self, values: &[Value]) -> Vec<usize> {
        values.iter().positions(|&value| self.has(value)).collect()
    }

    /// The first call of C on a path. A real may also pass through a string or an external type.
    pub fn external_call(&self, function: &Function) -> Option<Site> {
        let mut first = None;
        function.body.walk(&mut |statement| {
            let is_on_path = |result: &Value| self.is_on_path[result.index()];
            if matches!(statement.op, Op::External(_)) && statement.results.iter().any(is_on_path) {
                first.get_or_insert(statement.site);
            }
        });
        first
    }
}

/// For some functions, the positions of the parameters and results that a path joins. In any other, all are joined.
pub struct CallFlows(FxHashMap<FunctionId, Vec<(usize, usize)>>);

impl CallFlows {
    /// For all that `caller` may call. A recursion starts from no paths, and goes on until it finds no more.
    pub fn of(caller: &Function, program: &Program, rules: &Rules) -> Self {
        let (mut flows, mut bodies) = (Self(FxHashMap::default()), Vec::new());
        let mut pending = caller.body.callees();
        while let Some(id) = pending.pop() {
            let rule = rules.get(&id);
            let has_slopes = rule.is_some_and(|rule| rule.tangent.or(rule.adjoint).is_some());
            if !has_slopes && flows.0.insert(id, Vec::new()).is_none() && rule.is_none() {
                bodies.push((id, &program.functions[id.index()]));
                pending.extend(program.functions[id.index()].body.callees());
            }
        }
        loop {
            let mut has_changed = false;
            for &(id, function) in bodies.iter().rev() {
                let paths = flows.paths(function);
                has_changed |= flows.0[&id] != paths;
                flows.0.insert(id, paths);
            }
            if !has_changed {
                return flows;
            }
        }
    }

    fn paths(&self, function: &Function) -> Vec<(usize, usize)> {
        let edges = Flows::of(function, self, true);
        let from = |(position, &param): (usize, &Value)| {
            let reached = reach(&function.values, [param].into_iter(), edges.iter().copied());
            let results = function
                .body
                .results
                .iter()
                .positions(move |result| reached[result.index()]);
            results.map(move |result| (position, result))
        };
        function
            .body
            .params
            .iter()
            .enumerate()
            .flat_map(from)
            .collect()
    }
}

fn reach(
    values: &Values,
    starts: impl Iterator<Item = Value>,
    edges: impl Iterator<Item = (Value, Value)>,
) -> Vec<bool> {
    let next = edges.into_group_map();
    let mut reached = vec![false; values.count()];
    let mut pending = starts.collect_vec();
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut reached[value.index()], true) {
            pending.extend(next.get(&value).into_iter().flatten());
        }
    }
    reached
}

struct Flows<'f> {
    values: &'f Values,
    calls: &'f CallFlows,
    all_folds: bool,
    edges: Vec<(Value, Value)>,
}

impl Flows<'_> {
    fn of(function: &Function, calls: &CallFlows, all_folds: bool) -> Vec<(Value, Value)> {
        let mut flows = Flows {
            values: &function.values,
            calls,
            all_folds,
            edges: Vec::new(),
        };
        function
            .body
            .walk(&mut |statement| flows.statement(statement));
        flows.edges
    }

    fn edge(&mut self, from: Value, to: Value) {
        let carries = |value| self.values.ty(value).element().is_none_or(Scalar::is_real);
        if carries(from) && carries(to) {
            self.edges.push((from, to));
        }
    }

    fn pairwise(&mut self, from: &[Value], to: &[Value]) {
        from.iter()
            .zip(to)
            .for_each(|(&from, &to)| self.edge(from, to));
    }

    fn statement(&mut self, statement: &Statement) {
        let results = &statement.results;
        match &statement.op {
            Op::Pure(Expr::Math(function, operands)) => {
                for (position, &operand) in operands.iter().enumerate() {
                    if has_slope(*function, position) {
                        self.edge(operand, results[0]);
                    }
                }
            }
            Op::With(with) => self.with_loop(with, results),
            Op::If {
                then, otherwise, ..
            } => {
                self.pairwise(&then.results, results);
                self.pairwise(&otherwise.results, results);
            }
            Op::While { inits, body } | Op::For { inits, body, .. } => {
                let params = statement.op.carried();
                self.pairwise(inits, params);
                self.pairwise(&body.results, params);
                self.pairwise(params, results);
            }
            Op::Call {
                function,
                arguments,
                ..
            } if self.calls.0.contains_key(function) => {
                for &(from, to) in &self.calls.0[function] {
                    self.edge(arguments[from], results[to]);
                }
            }
            Op::Pure(_) | Op::Call { .. } | Op::External(_) | Op::Hide(_) => {
                statement.op.for_each_operand(|operand| {
                    results
                        .iter()
                        .for_each(|&result| self.edge(operand, result));
                });
            }
            Op::Check(_) | Op::GlobalGet(_) | Op::GlobalSet(..) => {}
            Op::Memory(_) | Op::Sweep(_) | Op::Parallel(_) => {
                unreachable!("the loop IR is not differentiated")
            }
        }
    }

    fn with_loop(&mut self, with: &With, results: &[Value]) {
        let mut combined = 0;
        for ((&output, &element), &result) in
            with.outputs.iter().zip(&with.body.results).zip(results)
        {
            match (output, &with.combine) {
                (Output::Fold(BinaryOp::Min | BinaryOp::Max, _), _) if !self.all_folds => {}
                (Output::Combine(start), Some(combine)) => {
                    let accumulator = combine.params[combined];
                    self.edge(start, accumulator);
                    self.edge(element, combine.params[combine.results.len() + combined]);
                    self.edge(combine.results[combined], accumulator);
                    self.edge(accumulator, result);
                    combined += 1;
                }
                _ => output
                    .operand()
                    .into_iter()
                    .chain([element])
                    .for_each(|from| self.edge(from, result)),
            }
        }
    }
}
