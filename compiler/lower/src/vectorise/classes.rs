//! Finds how each value of a sweep's fast body varies across the lanes.

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::*;

/// With a shorter period, most vectors would hold its end.
pub const SHORTEST_PERIOD: i64 = 128;

pub fn classify(body: &Region, values: &Values) -> FxHashMap<Value, Class> {
    let mut classifier = Classifier {
        classes: FxHashMap::from_iter([(body.params[0], Class::Stride(1))]),
        choosing: &choosing(body, values) | &crossing(body, values),
    };
    classifier.region(body, values);
    classifier.classes
}

/// The conditions that choose between data, and decide no branch or subscript.
fn choosing(body: &Region, values: &Values) -> FxHashSet<Value> {
    let (mut pending, mut branching) = (Vec::new(), Vec::new());
    body.walk(&mut |statement| match statement.op {
        Op::Pure(Expr::Select(condition, a, _)) if values.element(a) == Scalar::Index => {
            branching.push(condition)
        }
        Op::Pure(Expr::Select(condition, ..) | Expr::Convert(_, condition)) => {
            pending.push(condition)
        }
        Op::If { condition, .. } => branching.push(condition),
        _ => {}
    });
    let parts = |mut pending: Vec<Value>| {
        let mut found = FxHashSet::default();
        while let Some(condition) = pending.pop() {
            if values.element(condition) == Scalar::Bool && found.insert(condition) {
                values
                    .definition(condition)
                    .into_iter()
                    .for_each(|expr| expr.for_each_operand(|operand| pending.push(operand)));
            }
        }
        found
    };
    &parts(pending) - &parts(branching)
}

/// The tests on the index of a long inner loop. Lanes would part over them at some iteration, in nearly every step.
fn crossing(body: &Region, values: &Values) -> FxHashSet<Value> {
    let (mut indices, mut tests) = (FxHashSet::default(), FxHashSet::default());
    body.walk(&mut |statement| match &statement.op {
        Op::For { axis, body, .. } if values.static_length(*axis).is_none() => {
            indices.insert(body.params[0]);
        }
        Op::Pure(Expr::Unary(UnaryOp::NonNegative | UnaryOp::IsZero, form))
            if values
                .affine(*form)
                .atoms()
                .any(|atom| indices.contains(&atom)) =>
        {
            tests.insert(statement.results[0]);
        }
        _ => {}
    });
    // A check sends all its lanes to the scalar code anyway.
    body.walk(&mut |statement| {
        if let Op::Check(check) = &statement.op {
            tests.remove(&check.condition);
        }
    });
    tests
}

struct Classifier {
    classes: FxHashMap<Value, Class>,
    /// Each lane has its own of these, even where they test an index.
    choosing: FxHashSet<Value>,
}

impl Classifier {
    fn class(&self, value: Value) -> Class {
        self.classes.get(&value).copied().unwrap_or(UNIFORM)
    }

    fn region(&mut self, region: &Region, values: &Values) {
        for statement in &region.statements {
            let results = &statement.results;
            match &statement.op {
                Op::Pure(Expr::Unary(UnaryOp::NonNegative | UnaryOp::IsZero, a))
                    if self.choosing.contains(&results[0]) && self.class(*a) != UNIFORM =>
                {
                    self.set(results[0], Class::Varying);
                }
                Op::Pure(expr) => self.set(results[0], self.expr(expr, values)),
                Op::Memory(Memory::Load(_, index)) => {
                    self.set(results[0], self.uniform_if_all_are(index))
                }
                Op::If {
                    condition,
                    then,
                    otherwise,
                } => {
                    self.region(then, values);
                    self.region(otherwise, values);
                    for (at, &result) in results.iter().enumerate() {
                        self.set(
                            result,
                            self.chosen(*condition, then.results[at], otherwise.results[at]),
                        );
                    }
                }
                Op::For { inits, body, .. } => {
                    self.carried(inits, &body.params[1..], body, results, values, false)
                }
                Op::While { inits, body } => {
                    self.carried(inits, &body.params, body, results, values, true)
                }
                Op::Memory(Memory::Running(..)) => self.set(results[0], Class::Varying),
                Op::Check(_) | Op::Memory(Memory::Store(..) | Memory::Append(_)) => {}
                op => unreachable!("a sweep cannot hold {op:?}"),
            }
        }
    }

    fn set(&mut self, value: Value, class: Class) {
        self.classes.insert(value, class);
    }

    fn uniform_if_all_are(&self, operands: &[Value]) -> Class {
        operands
            .iter()
            .fold(UNIFORM, |class, &operand| class.join(self.class(operand)))
    }

    fn chosen(&self, condition: Value, a: Value, b: Value) -> Class {
        if self.class(condition) == UNIFORM {
            self.class(a).join(self.class(b))
        } else {
            Class::Varying
        }
    }

    fn carried(
        &mut self,
        inits: &[Value],
        params: &[Value],
        body: &Region,
        results: &[Value],
        values: &Values,
        tests: bool,
    ) {
        for (&param, &init) in params.iter().zip(inits) {
            // What an earlier visit found is kept, so that nested loops are not visited exponentially often.
            let earlier = self.classes.get(&param).copied();
            self.set(
                param,
                earlier.map_or(self.class(init), |class| class.join(self.class(init))),
            );
        }
        loop {
            self.region(body, values);
            let before: Vec<_> = params.iter().map(|&param| self.class(param)).collect();
            let after: Vec<_> = before
                .iter()
                .zip(&body.results)
                .map(|(class, &next)| class.join(self.class(next)))
                .collect();
            // Lanes that are still running keep in step, but they finish at different times.
            let parts = tests && after[0] == Class::Varying;
            for ((&param, &result), &class) in params.iter().zip(results).zip(&after) {
                self.set(param, class);
                self.set(result, if parts { Class::Varying } else { class });
            }
            if before == after {
                return;
            }
        }
    }

    fn expr(&self, expr: &Expr, values: &Values) -> Class {
        let strides =
            |value: Value| matches!(self.class(value), Class::Stride(stride) if stride != 0);
        let has_long_period = |a: Value, b: Value| {
            matches!(self.class(a), Class::Stride(1 | -1))
                && self.class(b) == UNIFORM
                && values
                    .as_integer(b)
                    .is_none_or(|period| period >= SHORTEST_PERIOD)
        };
        match *expr {
            Expr::Affine(ref form) => {
                form.terms.iter().fold(UNIFORM, |sum, &(atom, factor)| {
                    match (sum, self.class(atom)) {
                        (Class::Stride(sum), Class::Stride(stride)) => {
                            Class::Stride(sum.wrapping_add(stride.wrapping_mul(factor)))
                        }
                        _ => Class::Varying,
                    }
                })
            }
            Expr::Unary(UnaryOp::Wrap, a) if matches!(self.class(a), Class::Stride(-64..=64)) => {
                self.class(a)
            }
            Expr::Unary(UnaryOp::NonNegative | UnaryOp::IsZero, a) if strides(a) => UNIFORM,
            Expr::Binary(BinaryOp::Mod, a, b) if has_long_period(a, b) => self.class(a),
            Expr::Binary(BinaryOp::Div, a, b) if has_long_period(a, b) => UNIFORM,
            Expr::Select(condition, a, b) => self.chosen(condition, a, b),
            _ => {
                let mut operands = Vec::new();
                expr.for_each_operand(|operand| operands.push(operand));
                self.uniform_if_all_are(&operands)
            }
        }
    }
}
