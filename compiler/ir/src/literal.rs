//! Scalar constants, and SaC's arithmetic on them.

use std::fmt;

use crate::{BinaryOp, Scalar, UnaryOp};

/// Integers are held extended to 64 bits, and reals as the bits of an `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Literal {
    pub scalar: Scalar,
    bits: u64,
}

impl Literal {
    /// Wraps `value` into an integer type, or converts it to a real or `bool`.
    pub fn integer(scalar: Scalar, value: i128) -> Self {
        let spare = 128 - 8 * scalar.bytes();
        let bits = match scalar {
            Scalar::F32 => f64::from(value as f32).to_bits(),
            Scalar::F64 => (value as f64).to_bits(),
            Scalar::Bool => u64::from(value != 0),
            _ if scalar.is_signed_integer() => ((value << spare) >> spare) as u64,
            _ => (((value as u128) << spare) >> spare) as u64,
        };
        Self { scalar, bits }
    }

    /// Rounds `value` to a real type, or saturates it into an integer type.
    pub fn real(scalar: Scalar, value: f64) -> Self {
        match scalar {
            Scalar::F32 => Self {
                scalar,
                bits: f64::from(value as f32).to_bits(),
            },
            Scalar::F64 => Self {
                scalar,
                bits: value.to_bits(),
            },
            Scalar::Bool => Self::bool(value != 0.0),
            _ => Self::integer(
                scalar,
                (value as i128).clamp(
                    Self::least(scalar).as_integer(),
                    Self::greatest(scalar).as_integer(),
                ),
            ),
        }
    }

    pub fn bool(value: bool) -> Self {
        Self {
            scalar: Scalar::Bool,
            bits: value.into(),
        }
    }

    pub fn zero(scalar: Scalar) -> Self {
        Self { scalar, bits: 0 }
    }

    /// The low end of the type's finite range.
    pub fn least(scalar: Scalar) -> Self {
        match scalar {
            Scalar::F32 => Self::real(scalar, f32::MIN.into()),
            Scalar::F64 => Self::real(scalar, f64::MIN),
            _ if scalar.is_signed_integer() => Self::integer(scalar, 1 << (8 * scalar.bytes() - 1)),
            _ => Self::zero(scalar),
        }
    }

    /// The high end of the type's finite range.
    pub fn greatest(scalar: Scalar) -> Self {
        let least = Self::least(scalar);
        if scalar.is_real() {
            Self::real(scalar, -least.as_real())
        } else {
            Self::integer(scalar, least.as_integer() - 1)
        }
    }

    /// The value that `op` leaves every other unchanged by, if a fold may use `op`.
    pub fn identity(op: BinaryOp, scalar: Scalar) -> Option<Self> {
        Some(match op {
            BinaryOp::Add => Self::real(scalar, -0.0),
            BinaryOp::Mul => Self::integer(scalar, 1),
            BinaryOp::Min if scalar.is_real() => Self::real(scalar, f64::INFINITY),
            BinaryOp::Max if scalar.is_real() => Self::real(scalar, f64::NEG_INFINITY),
            BinaryOp::Min => Self::greatest(scalar),
            BinaryOp::Max => Self::least(scalar),
            BinaryOp::And => Self::integer(scalar, -1),
            BinaryOp::Or | BinaryOp::Xor => Self::zero(scalar),
            _ => return None,
        })
    }

    pub fn as_integer(self) -> i128 {
        debug_assert!(!self.scalar.is_real());
        if self.scalar.is_signed_integer() {
            (self.bits as i64).into()
        } else {
            self.bits.into()
        }
    }

    pub fn as_real(self) -> f64 {
        debug_assert!(self.scalar.is_real());
        f64::from_bits(self.bits)
    }

    pub fn is_true(self) -> bool {
        self.bits != 0
    }

    pub fn convert(self, to: Scalar) -> Self {
        if self.scalar.is_real() {
            Self::real(to, self.as_real())
        } else {
            Self::integer(to, self.as_integer())
        }
    }

    pub fn unary(self, op: UnaryOp) -> Self {
        let scalar = self.scalar;
        match op {
            UnaryOp::Neg if scalar.is_real() => Self::real(scalar, -self.as_real()),
            UnaryOp::Abs if scalar.is_real() => Self::real(scalar, self.as_real().abs()),
            UnaryOp::Neg => Self::integer(scalar, -self.as_integer()),
            UnaryOp::Abs => Self::integer(scalar, self.as_integer().abs()),
            UnaryOp::Not => Self::bool(!self.is_true()),
            UnaryOp::Wrap => self.convert(Scalar::I32).convert(Scalar::Index),
            UnaryOp::NonNegative => Self::bool(self.as_integer() >= 0),
            UnaryOp::IsZero => Self::bool(self.as_integer() == 0),
        }
    }

    /// `self * factor + addend` on reals, rounded once.
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        let [a, b, c] = [self, factor, addend].map(Self::as_real);
        match self.scalar {
            Scalar::F32 => Self::real(Scalar::F32, (a as f32).mul_add(b as f32, c as f32).into()),
            scalar => Self::real(scalar, a.mul_add(b, c)),
        }
    }

    /// `None` for an integer division by zero.
    pub fn binary(self, op: BinaryOp, other: Self) -> Option<Self> {
        let scalar = self.scalar;
        let order = if scalar.is_real() {
            self.as_real().partial_cmp(&other.as_real())
        } else {
            Some(self.as_integer().cmp(&other.as_integer()))
        };
        Some(match op {
            BinaryOp::Eq => Self::bool(order.is_some_and(|order| order.is_eq())),
            BinaryOp::Ne => Self::bool(!order.is_some_and(|order| order.is_eq())),
            BinaryOp::Lt => Self::bool(order.is_some_and(|order| order.is_lt())),
            BinaryOp::Le => Self::bool(order.is_some_and(|order| order.is_le())),
            BinaryOp::Min | BinaryOp::Max if scalar.is_real() && self.as_real().is_nan() => self,
            BinaryOp::Min if order.is_some_and(|order| order.is_lt()) => self,
            BinaryOp::Max if order.is_some_and(|order| order.is_gt()) => self,
            BinaryOp::Min | BinaryOp::Max => other,
            // An f64 is wide enough that rounding twice gives the f32 result.
            _ if scalar.is_real() => {
                Self::real(scalar, real_arithmetic(op, self.as_real(), other.as_real()))
            }
            _ => Self::integer(
                scalar,
                integer_arithmetic(op, self.as_integer(), other.as_integer(), scalar)?,
            ),
        })
    }
}

fn real_arithmetic(op: BinaryOp, x: f64, y: f64) -> f64 {
    match op {
        BinaryOp::Add => x + y,
        BinaryOp::Sub => x - y,
        BinaryOp::Mul => x * y,
        BinaryOp::Div => x / y,
        _ => unreachable!("{op:?} is not defined on reals"),
    }
}

fn integer_arithmetic(op: BinaryOp, x: i128, y: i128, scalar: Scalar) -> Option<i128> {
    let count = y & (8 * scalar.bytes() as i128 - 1);
    Some(match op {
        BinaryOp::Add => x + y,
        BinaryOp::Sub => x - y,
        BinaryOp::Mul => x.wrapping_mul(y),
        BinaryOp::Div => x.checked_div(y)?,
        BinaryOp::Rem => x.checked_rem(y)?,
        BinaryOp::Mod if y == 0 => x,
        BinaryOp::Mod => (x % y + y) % y,
        BinaryOp::And => x & y,
        BinaryOp::Or => x | y,
        BinaryOp::Xor => x ^ y,
        BinaryOp::Shl => x << count,
        BinaryOp::Shr => x >> count,
        _ => unreachable!("{op:?} is a comparison"),
    })
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar {
            Scalar::Bool => write!(f, "{}", self.is_true()),
            Scalar::F64 => write!(f, "{:?}", self.as_real()),
            Scalar::F32 => write!(f, "{:?}f", self.as_real() as f32),
            Scalar::Index => write!(f, "{}", self.as_integer()),
            scalar => write!(f, "{}{}", self.as_integer(), scalar.name()),
        }
    }
}
