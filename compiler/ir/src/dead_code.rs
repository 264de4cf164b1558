//! Removes statements, outputs and carried values that nothing needs. A check lives as long as its region.

use crate::*;

pub fn remove_dead_code(function: &mut Function) {
    let mut marker = Marker {
        values: &function.values,
        live: vec![false; function.values.count()],
    };
    marker.mark_all(&function.body.results);
    marker.statements(&function.body);
    sweep(&mut function.body, &marker.live);
}

fn is_needed(statement: &Statement, live: &[bool]) -> bool {
    matches!(statement.op, Op::Check(_))
        || statement.results.iter().any(|result| live[result.index()])
        || statement.effect() != Effect::None
}

struct Marker<'a> {
    values: &'a Values,
    live: Vec<bool>,
}

impl Marker<'_> {
    fn mark(&mut self, value: Value) {
        if !std::mem::replace(&mut self.live[value.index()], true) {
            self.mark_all(self.values.extents(value));
        }
    }

    fn mark_all(&mut self, values: &[Value]) {
        values.iter().for_each(|&value| self.mark(value));
    }

    fn is_live(&self, value: Value) -> bool {
        self.live[value.index()]
    }

    fn statements(&mut self, region: &Region) {
        for statement in region.statements.iter().rev() {
            if is_needed(statement, &self.live) {
                self.statement(statement);
            }
        }
    }

    fn statement(&mut self, statement: &Statement) {
        let results = &statement.results;
        match &statement.op {
            Op::If {
                condition,
                then,
                otherwise,
            } => {
                self.mark(*condition);
                for region in [then, otherwise] {
                    self.mark_yields(results, &region.results);
                    self.statements(region);
                }
            }
            Op::While { inits, body } => {
                self.mark(results[0]);
                self.carried(results, inits, &body.params, body);
            }
            Op::For { axis, inits, body } => {
                self.mark_all(&[axis.lower, axis.upper]);
                self.carried(results, inits, &body.params[1..], body);
            }
            Op::With(with) => self.with(with, results),
            op => {
                self.mark_all(results);
                op.for_each_operand(|operand| self.mark(operand));
                for region in op.regions() {
                    self.mark_all(&region.results);
                    self.statements(region);
                }
            }
        }
    }

    fn mark_yields(&mut self, results: &[Value], yields: &[Value]) {
        for (&result, &value) in results.iter().zip(yields) {
            if self.is_live(result) {
                self.mark(value);
            }
        }
    }

    fn carried(&mut self, results: &[Value], inits: &[Value], params: &[Value], body: &Region) {
        loop {
            self.mark_yields(results, params);
            self.mark_yields(params, results);
            self.mark_yields(results, &body.results);
            self.statements(body);
            if params
                .iter()
                .zip(results)
                .all(|(&param, &result)| self.is_live(param) == self.is_live(result))
            {
                return self.mark_yields(results, inits);
            }
        }
    }

    fn with(&mut self, with: &With, results: &[Value]) {
        let outputs = || with.outputs.iter().zip(results);
        let combined: Vec<_> = outputs()
            .filter(|pair| matches!(pair.0, Output::Combine(_)))
            .map(|pair| *pair.1)
            .collect();
        if let Some(combine) = &with.combine
            && (combined.iter().any(|&result| self.is_live(result))
                || combine.effect() != Effect::None)
        {
            self.mark_all(&combined);
            self.mark_all(&combine.results);
            self.statements(combine);
        }
        for (output, &result) in outputs() {
            if self.is_live(result) {
                self.mark_all(output.operand().as_slice());
            }
        }
        with.axes
            .iter()
            .for_each(|axis| self.mark_all(&[axis.lower, axis.upper]));
        self.mark_yields(results, &with.body.results);
        self.statements(&with.body);
    }
}

fn sweep(region: &mut Region, live: &[bool]) {
    region
        .statements
        .retain(|statement| is_needed(statement, live));
    for statement in &mut region.statements {
        let kept: Vec<_> = statement
            .results
            .iter()
            .map(|result| live[result.index()])
            .collect();
        match &mut statement.op {
            Op::If {
                then, otherwise, ..
            } => {
                keep(&mut then.results, &kept);
                keep(&mut otherwise.results, &kept);
            }
            Op::While { inits, body } | Op::For { inits, body, .. } => {
                keep(inits, &kept);
                keep(&mut body.params, &kept);
                keep(&mut body.results, &kept);
            }
            Op::With(with) => {
                keep(&mut with.outputs, &kept);
                keep(&mut with.body.results, &kept);
                if !with
                    .outputs
                    .iter()
                    .any(|output| matches!(output, Output::Combine(_)))
                {
                    with.combine = None;
                }
            }
            _ => {}
        }
        keep(&mut statement.results, &kept);
        statement
            .op
            .regions_mut()
            .for_each(|inner| sweep(inner, live));
    }
}

/// `kept` speaks of the last items: a loop's index comes before its carried values.
fn keep<T>(items: &mut Vec<T>, kept: &[bool]) {
    let mut flags = std::iter::repeat_n(true, items.len() - kept.len()).chain(kept.iter().copied());
    items.retain(|_| flags.next() == Some(true));
}
