//! Random expressions, each built beside the value that plain arithmetic gives it.

use fastrand::Rng;
use saccade_ir::{BinaryOp, Builder, Scalar, Site, Type, UnaryOp, Value};

/// `Index` is meant to be exact, so nothing larger is built of it.
const LARGEST_INDEX: i128 = 1 << 40;

#[derive(Clone, Copy, Debug)]
pub struct Known {
    pub value: Value,
    pub plain: i64,
}

pub struct Pool<'a> {
    pub builder: Builder,
    pub rng: &'a mut Rng,
    pub parameters: Vec<Known>,
    /// Of `int` and of `Index`.
    pub numbers: Vec<Known>,
    pub conditions: Vec<Known>,
    /// Of the operations as they were asked for.
    pub plain_cycles: u64,
}

impl<'a> Pool<'a> {
    pub fn new(rng: &'a mut Rng) -> Self {
        let builder = Builder::new(Site::CALLER);
        let mut pool = Self {
            builder,
            rng,
            parameters: vec![],
            numbers: vec![],
            conditions: vec![],
            plain_cycles: 0,
        };
        for ty in [
            Type::Scalar(Scalar::I32),
            Type::Scalar(Scalar::I32),
            Type::Extent,
            Type::Extent,
        ] {
            let plain = if ty == Type::Extent {
                pool.some_int().abs().min(i32::MAX.into())
            } else {
                pool.some_int()
            };
            let value = pool.builder.param(ty);
            pool.parameters.push(Known { value, plain });
        }
        pool.numbers = pool.parameters.clone();
        pool
    }

    fn some_int(&mut self) -> i64 {
        match self.rng.usize(..12) {
            0 => i64::from(i32::MAX) - self.rng.i64(0..4),
            1 => i64::from(i32::MIN) + self.rng.i64(0..4),
            2 => 1 << self.rng.i64(15..31),
            _ => self.rng.i64(-3..8),
        }
    }

    /// A constant, or an earlier number, converted if need be. Recent ones come more often.
    pub fn number(&mut self, scalar: Scalar) -> Known {
        if self.rng.usize(..4) == 0 {
            let plain = self.some_int();
            let value = self.builder.index(plain);
            return Known {
                value: self.builder.convert(value, scalar),
                plain,
            };
        }
        let count = self.numbers.len();
        let Known { value, plain } =
            self.numbers[self.rng.usize(..count).max(self.rng.usize(..count))];
        let plain = if scalar == Scalar::I32 {
            (plain as i32).into()
        } else {
            plain
        };
        Known {
            value: self.builder.convert(value, scalar),
            plain,
        }
    }

    pub fn arithmetic(&mut self, scalar: Scalar) -> Option<Known> {
        use BinaryOp::*;
        let (a, b) = (self.number(scalar), self.number(scalar));
        let (x, y) = (i128::from(a.plain), i128::from(b.plain));
        let op = self.rng.choice([
            Add, Add, Add, Sub, Sub, Sub, Mul, Mul, Div, Rem, Mod, Min, Min, Max, Max,
        ])?;
        let exact = match op {
            Add => x + y,
            Sub => x - y,
            Mul => x * y,
            Div => x.checked_div(y)?,
            Rem => x.checked_rem(y)?,
            Mod if y == 0 => x,
            Mod => x.rem_euclid(y) + if y < 0 && x % y != 0 { y } else { 0 },
            Min => x.min(y),
            _ => x.max(y),
        };
        let plain = if scalar == Scalar::I32 {
            (exact as i32).into()
        } else {
            exact as i64
        };
        if scalar == Scalar::Index && exact.abs() > LARGEST_INDEX {
            return None;
        }
        self.plain_cycles += saccade_ir::Expr::Binary(op, a.value, b.value).cycles(&self.builder);
        Some(Known {
            value: self.builder.binary(op, a.value, b.value),
            plain,
        })
    }

    pub fn unary_or_choice(&mut self, scalar: Scalar) -> Known {
        let (a, b) = (self.number(scalar), self.number(scalar));
        let (value, exact) = match self.rng.usize(..4) {
            0 => (self.builder.unary(UnaryOp::Neg, a.value), -a.plain),
            1 => (self.builder.unary(UnaryOp::Abs, a.value), a.plain.abs()),
            _ => {
                let condition = if self.rng.bool() {
                    self.compare(a, b)
                } else {
                    self.condition(scalar)
                };
                let (a, b) = if self.rng.bool() { (a, b) } else { (b, a) };
                (
                    self.builder.select(condition.value, a.value, b.value),
                    if condition.plain != 0 {
                        a.plain
                    } else {
                        b.plain
                    },
                )
            }
        };
        Known {
            value,
            plain: if scalar == Scalar::I32 {
                (exact as i32).into()
            } else {
                exact
            },
        }
    }

    fn compare(&mut self, a: Known, b: Known) -> Known {
        let (x, y) = (a.plain, b.plain);
        let (op, truth) = [
            (BinaryOp::Lt, x < y),
            (BinaryOp::Le, x <= y),
            (BinaryOp::Eq, x == y),
            (BinaryOp::Ne, x != y),
        ][self.rng.usize(..4)];
        Known {
            value: self.builder.binary(op, a.value, b.value),
            plain: truth.into(),
        }
    }

    pub fn condition(&mut self, scalar: Scalar) -> Known {
        let (a, b) = (self.number(scalar), self.number(scalar));
        let new = self.compare(a, b);
        let old = self.rng.choice(&self.conditions).copied().unwrap_or(new);
        match self.rng.usize(..8) {
            0 => Known {
                value: self.builder.not(new.value),
                plain: 1 - new.plain,
            },
            1 => Known {
                value: self.builder.and(new.value, old.value),
                plain: new.plain & old.plain,
            },
            2 => Known {
                value: self.builder.or(new.value, old.value),
                plain: new.plain | old.plain,
            },
            _ => new,
        }
    }
}
