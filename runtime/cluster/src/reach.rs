//! The rows of an array that a subscript may reach from some rows of a loop, by interval arithmetic.
//!
//! The compiler gives the subscript as a postfix formula, so that each process can work out what any other needs.
//!
//! | Letter | Pushes |
//! |---|---|
//! | `r` | the loop's rows |
//! | `v` | the next of the values |
//! | `?` | any number |
//! | `w` | the top, wrapped into an `int` |
//! | `+` `*` `/` `%` | C's operator on the two at the top |
//! | `m` | the remainder that has the sign of the divisor |
//! | `<` `>` | the minimum and the maximum |
//! | `h` | all from the least to the greatest of both |

use crate::area::Span;

/// No array has so many rows. An interval that passes this is taken for unknown, so nothing overflows.
const FAR: i128 = 1 << 60;

/// Both ends are included.
#[derive(Clone, Copy)]
struct Interval {
    min: i128,
    max: i128,
}

impl Interval {
    const ANY: Self = Self {
        min: -FAR,
        max: FAR,
    };

    fn new(min: i128, max: i128) -> Self {
        if min <= -FAR || max >= FAR {
            Self::ANY
        } else {
            Self { min, max }
        }
    }

    /// For an operation that is monotonic in each operand.
    fn corners(self, other: Self, op: fn(i128, i128) -> i128) -> Self {
        let [a, b] = [other.min, other.max].map(|end| op(self.min, end));
        let [c, d] = [other.min, other.max].map(|end| op(self.max, end));
        Self::new(a.min(b).min(c).min(d), a.max(b).max(c).max(d))
    }

    fn apply(self, letter: u8, other: Self) -> Self {
        let is_known = self.max < FAR && other.max < FAR;
        match letter {
            b'+' if is_known => self.corners(other, |a, b| a + b),
            b'*' if is_known => self.corners(other, |a, b| a * b),
            b'/' if is_known && other.min > 0 => self.corners(other, |a, b| a / b),
            b'%' | b'm' if other.min > 0 => {
                let lap = |end: i128| end / other.min;
                if is_known
                    && other.min == other.max
                    && self.min >= 0
                    && lap(self.min) == lap(self.max)
                {
                    Self::new(self.min % other.min, self.max % other.min)
                } else if letter == b'm' || self.min >= 0 {
                    Self::new(0, other.max)
                } else {
                    Self::new(-other.max, other.max)
                }
            }
            b'<' => self.corners(other, i128::min),
            b'>' => self.corners(other, i128::max),
            b'h' => Self::new(self.min.min(other.min), self.max.max(other.max)),
            _ => Self::ANY,
        }
    }

    fn wrapped(self) -> Self {
        let int = Self::new(i32::MIN.into(), i32::MAX.into());
        if int.min <= self.min && self.max <= int.max {
            self
        } else {
            int
        }
    }
}

pub struct Reach {
    pub formula: Vec<u8>,
    pub values: Vec<i64>,
}

impl Reach {
    pub fn moves(&self) -> bool {
        self.formula.contains(&b'r')
    }

    pub fn from(&self, rows: Span) -> Span {
        if rows.is_empty() {
            return Span::default();
        }
        let (mut stack, mut values) = (Vec::<Interval>::with_capacity(8), self.values.iter());
        for &letter in &self.formula {
            let mut pop = || stack.pop().expect("an operator follows its operands");
            let next = match letter {
                b'r' => Interval::new(rows.start.into(), (rows.end - 1).into()),
                b'v' => {
                    let value = i128::from(*values.next().expect("each `v` has a value"));
                    Interval::new(value, value)
                }
                b'?' => Interval::ANY,
                b'w' => pop().wrapped(),
                _ => {
                    let second = pop();
                    pop().apply(letter, second)
                }
            };
            stack.push(next);
        }
        Span::new(stack[0].min as i64, stack[0].max as i64 + 1)
    }
}
