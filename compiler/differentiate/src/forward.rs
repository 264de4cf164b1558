//! Forward mode: each active value gets a tangent, which is computed beside it, in the same loops and branches.
//!
//!     y = { [i] -> sin(x[i]) };   ==>   y, dy = { [i] -> (sin(x[i]), cos(x[i]) * dx[i]) };

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_ir::*;

use crate::Job;
use crate::activity::Activity;
use crate::arrays::{plus, retyped, zero, zeros_like};
use crate::requests::{Request, Requests, RuledCall, Use};
use crate::slopes::{Operation, Slopes, operands};

/// Gives the unfinished function and its results.
pub fn build(job: Job, slopes: &mut Slopes, requests: &mut Requests) -> (Builder, Vec<Value>) {
    let body = &job.source.body;
    let mut forward = Forward {
        copier: Copier::new(job.source),
        activity: job.activity,
        slopes,
        requests,
        tangents: FxHashMap::default(),
    };
    forward.copier.params(&body.params);
    forward.tangent_params(&body.params, &job.request.inputs);
    let results = forward.contents_with_tangents(body, &job.request.outputs);
    (forward.copier.builder, results)
}

struct Forward<'a> {
    copier: Copier<'a>,
    activity: &'a Activity,
    slopes: &'a mut Slopes,
    requests: &'a mut Requests,
    /// The new tangent of each old active value.
    tangents: FxHashMap<Value, Value>,
}

impl<'a> Rewriter<'a> for Forward<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        let active = self.activity.positions(&statement.results);
        if active.is_empty() {
            return self.copier.copy(statement);
        }
        let mut results = match &statement.op {
            Op::Pure(expr) => {
                self.copier.copy(statement);
                let result = statement.results[0];
                vec![self.copier.value(result), self.expression(expr, result)]
            }
            &Op::Hide(value) => {
                self.copier.copy(statement);
                vec![self.copier.value(statement.results[0]), self.tangent(value)]
            }
            Op::With(with) => self.with_loop(statement, with, &active),
            Op::If {
                condition,
                then,
                otherwise,
            } => {
                let condition = self.copier.value(*condition);
                self.choose(condition, |this, truth| {
                    this.contents_with_tangents(if truth { then } else { otherwise }, &active)
                })
            }
            Op::For { inits, body, .. } | Op::While { inits, body } => {
                return self.sequential_loop(statement, inits, body);
            }
            &Op::Call {
                function,
                ref arguments,
                effect,
            } => self.call(statement, function, arguments, effect, &active),
            op => unreachable!("{op:?} is never active"),
        };
        let tangents = results.split_off(statement.results.len());
        if matches!(statement.op, Op::If { .. }) {
            self.bind_with_types(statement, &results);
        } else {
            self.copier.bind_all(&statement.results, &results);
        }
        self.set_tangents(&statement.results, &active, &tangents);
    }
}

impl<'a> Forward<'a> {
    fn tangent(&mut self, old: Value) -> Value {
        if self.activity.has(old) {
            return self.tangents[&old];
        }
        let value = self.copier.value(old);
        let b = self.builder();
        if b.definition(value) == Some(&Expr::Undefined) {
            value
        } else {
            zeros_like(b, value)
        }
    }

    fn tangents_at(&mut self, old: &[Value], positions: &[usize]) -> Vec<Value> {
        positions.iter().map(|&at| self.tangent(old[at])).collect()
    }

    fn set_tangents(&mut self, old: &[Value], positions: &[usize], tangents: &[Value]) {
        for (&at, &tangent) in positions.iter().zip(tangents) {
            let value = self.copier.value(old[at]);
            let b = self.builder();
            let tangent = retyped(b, tangent, &b.ty(value).clone());
            self.tangents.insert(old[at], tangent);
        }
    }

    fn tangent_params(&mut self, old: &[Value], positions: &[usize]) {
        for &at in positions {
            let ty = self.copier.ty(old[at]);
            let tangent = self.builder().param(ty);
            self.tangents.insert(old[at], tangent);
        }
    }

    /// Gives the region's results, and then the tangents of those at these positions.
    fn contents_with_tangents(&mut self, region: &'a Region, positions: &[usize]) -> Vec<Value> {
        let mut results = self.contents(region);
        results.extend(self.tangents_at(&region.results, positions));
        results
    }

    fn expression(&mut self, expr: &Expr, result: Value) -> Value {
        let moved = match expr {
            Expr::Pack(elements) => Expr::Pack(
                elements
                    .iter()
                    .map(|&element| self.tangent(element))
                    .collect(),
            ),
            Expr::Sel(array, index) | Expr::Slice(array, index) => {
                Expr::Sel(self.tangent(*array), self.copier.values(index))
            }
            Expr::Reshape(array) => Expr::Reshape(self.tangent(*array)),
            Expr::Update(array, index, new) => Expr::Update(
                self.tangent(*array),
                self.copier.values(index),
                self.tangent(*new),
            ),
            &Expr::Resize(array, first, kept) => Expr::Resize(
                self.tangent(array),
                self.copier.value(first),
                self.copier.value(kept),
            ),
            &Expr::Select(condition, a, b) => Expr::Select(
                self.copier.value(condition),
                self.tangent(a),
                self.tangent(b),
            ),
            _ => return self.arithmetic(expr, result),
        };
        let ty = self.copier.ty(result);
        self.builder().expr(moved, ty)
    }

    fn arithmetic(&mut self, expr: &Expr, result: Value) -> Value {
        let old = operands(expr);
        let operation = Operation {
            expr,
            operands: self.copier.values(&old),
            result: self.copier.value(result),
        };
        let b = &mut self.copier.builder;
        let scalar = b.element(operation.result);
        let mut sum = zero(b, scalar);
        for position in self.activity.positions(&old) {
            let term = self
                .slopes
                .apply(b, &operation, position, self.tangents[&old[position]]);
            let term = b.convert(term, scalar);
            sum = plus(b, sum, term);
        }
        sum
    }

    fn with_loop(
        &mut self,
        statement: &'a Statement,
        with: &'a With,
        active: &[usize],
    ) -> Vec<Value> {
        let (axes, mut cells) = (
            self.copier.axes(&with.axes),
            self.copier.cells(statement, with),
        );
        let mut outputs = with
            .outputs
            .iter()
            .map(|&output| self.copier.output(output))
            .collect_vec();
        for &at in active {
            outputs.push(match with.outputs[at] {
                Output::Fresh => {
                    let ty = self.copier.ty(statement.results[at]);
                    cells.push(ty.extents()[axes.len()..].to_vec());
                    Output::Fresh
                }
                Output::Into(base) => Output::Into(self.tangent(base)),
                Output::Fold(BinaryOp::Add, start) => {
                    Output::Fold(BinaryOp::Add, self.tangent(start))
                }
                Output::Fold(..) | Output::Combine(_) => unreachable!("only sums are left"),
            });
        }
        let was_hot = self.slopes.is_hot;
        self.slopes.is_hot |= with.body.any(&|inner| matches!(inner.op, Op::With(_)));
        let body = self.over(&axes, |this, index| {
            this.copier.bind_all(&with.body.params, index);
            this.contents_with_tangents(&with.body, active)
        });
        self.slopes.is_hot = was_hot;
        let combine = self.copier.combine(with);
        self.builder().with(
            With {
                axes,
                body,
                outputs,
                combine,
            },
            &cells,
        )
    }

    fn sequential_loop(&mut self, statement: &'a Statement, inits: &[Value], body: &'a Region) {
        let params = statement.op.carried();
        let active = self.activity.positions(params);
        let inits = [self.copier.values(inits), self.tangents_at(inits, &active)].concat();
        let mut results = self.loop_like(&statement.op, inits, |this| {
            this.copier.params(params);
            this.tangent_params(params, &active);
            this.contents_with_tangents(body, &active)
        });
        let tangents = results.split_off(params.len());
        self.copier.bind_all(&statement.results, &results);
        self.set_tangents(&statement.results, &active, &tangents);
    }

    fn call(
        &mut self,
        statement: &'a Statement,
        of: FunctionId,
        old: &[Value],
        effect: Effect,
        outputs: &[usize],
    ) -> Vec<Value> {
        let mut arguments = self.copier.values(old);
        if self.requests.rules.contains_key(&of) {
            self.copier.copy(statement);
            let call = RuledCall {
                function: of,
                arguments,
                results: self.copier.values(&statement.results),
            };
            let direction = old
                .iter()
                .map(|&own| self.activity.has(own).then(|| self.tangents[&own]))
                .collect_vec();
            let slopes = self.requests.apply_rule(
                &mut self.copier.builder,
                &call,
                Mode::Forward,
                &direction,
            );
            let wanted = slopes.into_iter().filter(|(at, _)| outputs.contains(at));
            return call
                .results
                .into_iter()
                .chain(wanted.map(|(_, tangent)| tangent))
                .collect();
        }
        let inputs = self.activity.positions(old);
        arguments.extend(self.tangents_at(old, &inputs));
        let request = Request {
            of,
            mode: Mode::Forward,
            inputs,
            outputs: outputs.to_vec(),
            used_as: Use::Callee,
        };
        let function = self.requests.function(request, statement.site);
        let mut results = self.copier.fresh_like(&statement.results);
        for &at in outputs {
            let ty = self.copier.ty(statement.results[at]);
            results.push(self.builder().fresh(ty));
        }
        self.builder().push(
            Op::Call {
                function,
                arguments,
                effect,
            },
            results.clone(),
        );
        results
    }
}
