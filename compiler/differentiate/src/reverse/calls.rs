//! Calls that were not inlined: those of functions with rules, and recursions.
//!
//! A function that unwinds a call records its body again, so a recursion is computed once for each level above it. One
//! of a few scalars avoids that: it gives its slopes with its result, and unwinding only scales them.

use itertools::Itertools;
use saccade_ir::*;

use super::Reverse;
use crate::arrays::with_extents;
use crate::requests::{Request, RuledCall, Use};

impl<'a> Reverse<'a> {
    pub(super) fn has_few_slopes(&self, statement: &Statement) -> bool {
        let Op::Call {
            function,
            arguments,
            ..
        } = &statement.op
        else {
            return false;
        };
        let mut active = arguments
            .iter()
            .chain(&statement.results)
            .filter(|&&value| self.activity.has(value));
        !self.requests.rules.contains_key(function)
            && self.activity.positions(&statement.results).len() == 1
            && active.all(|&value| !self.values.ty(value).is_counted())
    }

    pub(super) fn record_slopes(&mut self, statement: &'a Statement) -> Vec<Value> {
        let &Op::Call {
            function: of,
            arguments: ref old,
            effect,
        } = &statement.op
        else {
            unreachable!("it is a call")
        };
        let (inputs, outputs) = (
            self.activity.positions(old),
            self.activity.positions(&statement.results),
        );
        let mut arguments = self.copier.values(old);
        let seed = Literal::real(self.values.element(statement.results[outputs[0]]), 1.0);
        arguments.push(self.builder().literal(seed));
        let mut results = self.copier.fresh_like(&statement.results);
        let b = &mut self.copier.builder;
        let slopes = inputs
            .iter()
            .map(|&at| b.fresh(self.values.ty(old[at]).clone()))
            .collect_vec();
        results.extend(&slopes);
        let function = self.requests.function(
            Request {
                of,
                mode: Mode::Reverse,
                inputs,
                outputs,
                used_as: Use::Eager,
            },
            statement.site,
        );
        b.push(
            Op::Call {
                function,
                arguments,
                effect,
            },
            results,
        );
        slopes
    }

    pub(super) fn unwind_slopes(
        &mut self,
        statement: &Statement,
        arguments: &[Value],
        slopes: &[Value],
    ) {
        let seed =
            self.take_or_zeros(statement.results[self.activity.positions(&statement.results)[0]]);
        for (at, &slope) in self.activity.positions(arguments).into_iter().zip(slopes) {
            let b = &mut self.copier.builder;
            let seed = b.convert(seed, b.element(slope));
            let share = self.slopes.product(b, seed, slope);
            self.add(arguments[at], share);
        }
    }

    pub(super) fn unwind_call(
        &mut self,
        statement: &'a Statement,
        of: FunctionId,
        old: &[Value],
        effect: Effect,
    ) {
        let mut arguments = self.copier.values(old);
        if self.requests.rules.contains_key(&of) {
            let call = RuledCall {
                function: of,
                arguments,
                results: self.copier.values(&statement.results),
            };
            let seeds = statement
                .results
                .iter()
                .map(|&result| self.take(result))
                .collect_vec();
            for (at, adjoint) in
                self.requests
                    .apply_rule(&mut self.copier.builder, &call, Mode::Reverse, &seeds)
            {
                self.add(old[at], adjoint);
            }
            return;
        }
        let (inputs, outputs) = (
            self.activity.positions(old),
            self.activity.positions(&statement.results),
        );
        let seeds = outputs
            .iter()
            .map(|&at| self.take_or_zeros(statement.results[at]))
            .collect_vec();
        arguments.extend(with_extents(self.builder(), &seeds));
        let targets = inputs.iter().map(|&at| old[at]).collect_vec();
        for &target in &targets {
            if self.values.ty(target).is_counted() {
                arguments.push(self.take_or_zeros(target));
            }
        }
        let function = self.requests.function(
            Request {
                of,
                mode: Mode::Reverse,
                inputs,
                outputs,
                used_as: Use::Callee,
            },
            statement.site,
        );
        let fresh = |&target: &Value| {
            let ty = self.copier.ty(target);
            self.builder().fresh(ty)
        };
        let adjoints = targets.iter().map(fresh).collect_vec();
        self.builder().push(
            Op::Call {
                function,
                arguments,
                effect,
            },
            adjoints.clone(),
        );
        self.add_all(&targets, &adjoints);
    }
}
