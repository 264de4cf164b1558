//! The derived functions that the code being built calls. Each gets its number at once, and is built later.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use saccade_ir::*;

use crate::arrays::{with_extents, zeros_like};

pub type Rules = FxHashMap<FunctionId, DerivativeRule>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Use {
    /// It has the signature of [`Derivative::function`], as have the next three.
    Root,
    /// It stands for a call, and gives the slopes of its one output at once.
    Eager,
    /// It runs if the root, which leaves out some guards, finds a NaN.
    Fallback,
    /// It stands for this missing rule, and is the reverse of the other one.
    Rule(Mode),
    /// A derivative passes through a call. In reverse mode the function also takes the adjoint so far of each input
    /// that is an array, adds to that, and gives only adjoints.
    Callee,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    pub of: FunctionId,
    pub mode: Mode,
    /// The positions of the parameters and of the results that take part.
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub used_as: Use,
}

pub struct Requests {
    pub rules: Rules,
    pub function_count: usize,
    known: FxHashMap<Request, FunctionId>,
    pending: VecDeque<(FunctionId, Request, Site)>,
}

/// The new values of a call of a function that has a rule.
pub struct RuledCall {
    pub function: FunctionId,
    pub arguments: Vec<Value>,
    pub results: Vec<Value>,
}

impl Requests {
    pub fn new(rules: Vec<DerivativeRule>, function_count: usize) -> Self {
        Self {
            rules: rules.into_iter().map(|rule| (rule.of, rule)).collect(),
            function_count,
            known: FxHashMap::default(),
            pending: VecDeque::new(),
        }
    }

    /// What is built for an inner derivative differs from what is built for an outer one, so nothing is shared.
    pub fn put_at(&mut self, id: FunctionId, request: Request, site: Site) {
        self.known.clear();
        self.pending.push_back((id, request, site));
    }

    pub fn function(&mut self, request: Request, site: Site) -> FunctionId {
        *self.known.entry(request.clone()).or_insert_with(|| {
            let id = FunctionId(self.function_count as u32);
            self.function_count += 1;
            self.pending.push_back((id, request, site));
            id
        })
    }

    pub fn next(&mut self) -> Option<(FunctionId, Request, Site)> {
        self.pending.pop_front()
    }

    /// Applies a rule. `direction` has an entry for each argument in forward mode, and for each result in reverse
    /// mode. The answer has the position and derivative of each value on the other side.
    pub fn apply_rule(
        &mut self,
        b: &mut Builder,
        call: &RuledCall,
        mode: Mode,
        direction: &[Option<Value>],
    ) -> Vec<(usize, Value)> {
        let rule = self.rules[&call.function].clone();
        let outputs = crate::activity::real_positions(b, &call.results);
        let mut sides = [(&call.arguments, &rule.inputs), (&call.results, &outputs)];
        let mut functions = [rule.tangent, rule.adjoint];
        if mode == Mode::Reverse {
            sides.reverse();
            functions.reverse();
        }
        let [(sources, from), (targets, to)] = sides;
        let given: Vec<_> = from
            .iter()
            .map(|&at| direction[at].unwrap_or_else(|| zeros_like(b, sources[at])))
            .collect();
        let like = |b: &mut Builder, values: &[Value], positions: &[usize]| -> Vec<Value> {
            positions
                .iter()
                .map(|&at| b.fresh(b.ty(values[at]).clone()))
                .collect()
        };
        let mut arguments = [&call.arguments[..], &call.results].concat();
        let mut results = Vec::new();
        let function = match functions {
            [Some(own), _] => {
                arguments.extend(given);
                own
            }
            // Each rule is linear in its direction, and is the transpose of the other. So any point will do.
            [None, Some(other)] => {
                let inputs = (arguments.len()..).take(to.len()).collect();
                arguments.extend(to.iter().map(|&at| zeros_like(b, targets[at])));
                arguments.extend(with_extents(b, &given));
                results = like(b, sources, from);
                let outputs = (0..from.len()).collect();
                self.function(
                    Request {
                        of: other,
                        mode: Mode::Reverse,
                        inputs,
                        outputs,
                        used_as: Use::Rule(mode),
                    },
                    b.site,
                )
            }
            [None, None] => return Vec::new(),
        };
        let slopes = like(b, targets, to);
        results.extend(&slopes);
        b.push(
            Op::Call {
                function,
                arguments,
                effect: Effect::None,
            },
            results,
        );
        to.iter().copied().zip(slopes).collect()
    }
}
