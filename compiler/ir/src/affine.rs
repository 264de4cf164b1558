//! Affine forms over `Index` values, in one canonical form, and intervals.

use std::ops::{Add, Mul, Neg, Sub};

use itertools::{EitherOrBoth, Itertools};

use crate::Value;

/// `constant + Σ coefficient × atom`. The terms are sorted by atom, none is zero, and no atom is itself affine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Affine {
    pub terms: Vec<(Value, i64)>,
    pub constant: i64,
}

impl Affine {
    pub fn constant(constant: i64) -> Self {
        Self {
            terms: Vec::new(),
            constant,
        }
    }

    pub fn atom(atom: Value) -> Self {
        Self {
            terms: vec![(atom, 1)],
            constant: 0,
        }
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn coefficient(&self, atom: Value) -> i64 {
        self.terms
            .iter()
            .find(|term| term.0 == atom)
            .map_or(0, |term| term.1)
    }

    pub fn atoms(&self) -> impl Iterator<Item = Value> + '_ {
        self.terms.iter().map(|term| term.0)
    }

    pub fn without(&self, atom: Value) -> Self {
        Self {
            terms: self
                .terms
                .iter()
                .copied()
                .filter(|term| term.0 != atom)
                .collect(),
            constant: self.constant,
        }
    }

    pub fn substitute(&self, atom: Value, by: &Self) -> Self {
        self.without(atom).plus_scaled(by, self.coefficient(atom))
    }

    pub fn plus_scaled(&self, other: &Self, factor: i64) -> Self {
        let terms = self
            .terms
            .iter()
            .merge_join_by(&other.terms, |a, b| a.0.cmp(&b.0))
            .map(|pair| match pair {
                EitherOrBoth::Left(a) => *a,
                EitherOrBoth::Right(b) => (b.0, b.1.wrapping_mul(factor)),
                EitherOrBoth::Both(a, b) => (a.0, a.1.wrapping_add(b.1.wrapping_mul(factor))),
            });
        Self {
            terms: terms.filter(|term| term.1 != 0).collect(),
            constant: self
                .constant
                .wrapping_add(other.constant.wrapping_mul(factor)),
        }
    }

    /// Whether this dividend is spelt as in `(i + n - 1) % n`, where the period is only there to keep it from being negative.
    pub fn has_added_period(&self, period: &Self) -> bool {
        const NEAR: i64 = 8;
        let rest = self.clone() - period.clone();
        let cancels = match period.as_constant() {
            Some(length) => length > 2 * NEAR && (-NEAR..=NEAR).contains(&rest.constant),
            None => period.atoms().all(|atom| rest.coefficient(atom) == 0),
        };
        cancels && rest.terms.iter().any(|term| term.1 > 0)
    }

    /// The form with the smallest coefficients that is non-negative for exactly the same integers.
    pub fn tightened(mut self) -> Self {
        let divisor =
            self.terms
                .iter()
                .fold(0, |divisor, term| gcd(divisor, term.1.unsigned_abs())) as i64;
        if divisor > 1 {
            self.terms.iter_mut().for_each(|term| term.1 /= divisor);
            self.constant = self.constant.div_euclid(divisor);
        }
        self
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Add for Affine {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.plus_scaled(&other, 1)
    }
}

impl Sub for Affine {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.plus_scaled(&other, -1)
    }
}

impl Add<i64> for Affine {
    type Output = Self;
    fn add(self, constant: i64) -> Self {
        Self {
            terms: self.terms,
            constant: self.constant.wrapping_add(constant),
        }
    }
}

impl Sub<i64> for Affine {
    type Output = Self;
    fn sub(self, constant: i64) -> Self {
        Self {
            terms: self.terms,
            constant: self.constant.wrapping_sub(constant),
        }
    }
}

impl Mul<i64> for Affine {
    type Output = Self;
    fn mul(self, factor: i64) -> Self {
        Self::default().plus_scaled(&self, factor)
    }
}

impl Neg for Affine {
    type Output = Self;
    fn neg(self) -> Self {
        self * -1
    }
}

/// The values that an `Index` can take wherever it is defined. Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub min: i64,
    pub max: i64,
}

impl Interval {
    pub const ANY: Self = Self {
        min: i64::MIN,
        max: i64::MAX,
    };
    pub const INT: Self = Self {
        min: i32::MIN as i64,
        max: i32::MAX as i64,
    };

    pub fn clamped(min: i128, max: i128) -> Self {
        let clamp = |end: i128| end.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        Self {
            min: clamp(min),
            max: clamp(max),
        }
    }

    pub fn within(self, other: Self) -> bool {
        other.min <= self.min && self.max <= other.max
    }

    pub fn hull(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }

    pub fn times(self, other: Self) -> Self {
        let corners = [self.min, self.max]
            .map(|a| [other.min, other.max].map(|b| i128::from(a) * i128::from(b)));
        let [[a, b], [c, d]] = corners;
        Self::clamped(a.min(b).min(c).min(d), a.max(b).max(c).max(d))
    }
}
