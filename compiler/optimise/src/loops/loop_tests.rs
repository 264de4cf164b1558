//! Takes apart the condition of a `while` loop that counts.
//!
//!     i < n        i + lag < n        2 * i + 1 <= n        i != n        i < first + size && i < n

use rustc_hash::FxHashSet;
use saccade_ir::{BinaryOp, Expr, Region, Scalar, UnaryOp, Value, Values};

const DEEPEST_OPERAND: u32 = 5;
const LARGEST_SCALE: i64 = 1 << 16;
const MOST_TESTS: usize = 4;

/// A comparison of a value that moves evenly with a counter, and a bound that stays.
pub struct Test {
    /// The counter's place among the carried values.
    pub position: usize,
    /// An iteration adds `sign × step` to the counter.
    pub step: Value,
    pub sign: i64,
    /// It is `scale × counter` plus something that stays.
    pub tested: Value,
    pub scale: i64,
    /// 1 if the tested value must rise to reach the bound, -1 if it must fall.
    pub direction: i64,
    pub bound: Value,
    /// `Lt`, `Le` or `Ne`.
    pub op: BinaryOp,
}

impl Test {
    /// An iteration brings the tested value this many steps nearer to its bound.
    pub fn steps(&self) -> i64 {
        self.sign * self.scale * self.direction
    }
}

/// The comparisons that must all hold for the loop to go on, if it has no other condition.
pub fn find_tests(body: &Region, values: &Values) -> Option<Vec<Test>> {
    let inside = body.defined();
    let mut pending = vec![body.results[0]];
    let mut tests = Vec::new();
    while let Some(condition) = pending.pop() {
        match *values.definition(condition)? {
            _ if tests.len() + pending.len() >= MOST_TESTS => return None,
            Expr::Binary(BinaryOp::And, a, b) => pending.extend([b, a]),
            Expr::Binary(op @ (BinaryOp::Lt | BinaryOp::Le | BinaryOp::Ne), left, right) => {
                let (tested, bound, direction) = if inside.contains(&left) {
                    (left, right, 1)
                } else {
                    (right, left, -1)
                };
                if inside.contains(&bound) || values.element(bound) != Scalar::I32 {
                    return None;
                }
                let by_counter = |position: usize| {
                    let counter = Counter {
                        now: body.params[position],
                        inside: &inside,
                        values,
                    };
                    let (step, sign) = counter.step_to(body.results[position])?;
                    let scale = counter.scale_of(tested, DEEPEST_OPERAND)?;
                    // A value that takes single steps cannot pass the bound that it must differ from.
                    let direction = match op {
                        BinaryOp::Ne => Some(values.as_integer(step)? * sign * scale)
                            .filter(|change| change.abs() == 1)?,
                        _ => direction,
                    };
                    Some(Test {
                        position,
                        step,
                        sign,
                        tested,
                        scale,
                        direction,
                        bound,
                        op,
                    })
                };
                let test = (1..body.params.len()).find_map(by_counter)?;
                if test.scale == 0
                    || values
                        .as_integer(test.step)
                        .is_some_and(|step| step * test.steps() <= 0)
                {
                    return None;
                }
                tests.push(test);
            }
            _ => return None,
        }
    }
    Some(tests)
}

struct Counter<'c> {
    now: Value,
    inside: &'c FxHashSet<Value>,
    values: &'c Values,
}

impl Counter<'_> {
    /// What lies between the counter and its next value, and the sign of that.
    fn step_to(&self, next: Value) -> Option<(Value, i64)> {
        let (step, sign) = match *self.values.definition(next)? {
            Expr::Binary(BinaryOp::Add, a, b) if a == self.now => (b, 1),
            Expr::Binary(BinaryOp::Add, a, b) if b == self.now => (a, 1),
            Expr::Binary(BinaryOp::Sub, a, b) if a == self.now => (b, -1),
            _ => return None,
        };
        (!self.inside.contains(&step)).then_some((step, sign))
    }

    /// By how much a value grows with the counter, if nothing else in it changes.
    fn scale_of(&self, value: Value, depth: u32) -> Option<i64> {
        if value == self.now || !self.inside.contains(&value) {
            return Some(i64::from(value == self.now));
        }
        let of = |operand: Value| self.scale_of(operand, depth.checked_sub(1)?);
        let scale = match *self.values.definition(value)? {
            Expr::Unary(UnaryOp::Neg, a) => -of(a)?,
            Expr::Binary(BinaryOp::Add, a, b) => of(a)? + of(b)?,
            Expr::Binary(BinaryOp::Sub, a, b) => of(a)? - of(b)?,
            Expr::Binary(BinaryOp::Mul, a, b) => of(a)? * self.values.as_integer(b)?,
            _ => return None,
        };
        (scale.abs() <= LARGEST_SCALE).then_some(scale)
    }
}
