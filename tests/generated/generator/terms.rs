//! Expressions on scalars or whole arrays, with the bounds that keep arithmetic on reals exact.

use saccade_ir::Scalar;

use super::Generator;

/// Twice this is still exact in a `float`.
pub const LARGEST_EXACT: f64 = 8e6;
const LARGEST_FACTOR: f64 = 2e3;

#[derive(Clone)]
pub struct Term {
    /// Binds as tightly as a call does.
    pub text: String,
    pub element: Scalar,
    /// No real value is larger.
    pub bound: f64,
}

fn spelling(element: Scalar) -> (&'static str, &'static str) {
    match element {
        Scalar::I8 => ("tob", "b"),
        Scalar::I16 => ("tosh", "s"),
        Scalar::I32 => ("toi", ""),
        Scalar::I64 => ("tol", "l"),
        Scalar::U8 => ("toub", "ub"),
        Scalar::U16 => ("tous", "us"),
        Scalar::U32 => ("toui", "ui"),
        Scalar::U64 => ("toul", "ul"),
        Scalar::F32 => ("tof", "f"),
        Scalar::F64 => ("tod", "d"),
        Scalar::Bool | Scalar::Char | Scalar::Index => {
            unreachable!("no variable has these elements")
        }
    }
}

pub fn literal(element: Scalar, value: i64) -> String {
    format!("{value}{}", spelling(element).1)
}

/// The function that adds up these elements with no error. `is_small` says that an `int` would hold their sum.
pub fn adder(element: Scalar, is_small: bool) -> &'static str {
    match element {
        Scalar::F32 | Scalar::F64 | Scalar::U32 | Scalar::U64 => "sum",
        Scalar::I32 | Scalar::I64 if is_small => "sum",
        _ => "wrapped_sum",
    }
}

impl Term {
    pub fn int(text: String) -> Self {
        Self {
            text,
            element: Scalar::I32,
            bound: f64::INFINITY,
        }
    }

    pub fn constant(element: Scalar, value: i64) -> Self {
        Self {
            text: literal(element, value),
            element,
            bound: value as f64,
        }
    }

    /// Another expression of the same type and bound.
    pub fn with_text(&self, text: String) -> Self {
        Self {
            text,
            ..self.clone()
        }
    }

    /// Converts whatever the value, which may round.
    pub fn cast(&self, element: Scalar) -> String {
        if element == self.element {
            self.text.clone()
        } else {
            format!("{}({})", spelling(element).0, self.text)
        }
    }

    pub fn convert(&self, element: Scalar) -> Self {
        if element.is_real() && !self.element.is_real() {
            return self.reduced(element);
        }
        Self {
            text: self.cast(element),
            element,
            bound: self.bound,
        }
    }

    fn reduced(&self, element: Scalar) -> Self {
        Self {
            text: Self::int(format!("({} % 13)", self.cast(Scalar::I32))).cast(element),
            element,
            bound: 12.0,
        }
    }

    /// The same, or its remainder if it is a real that may exceed `most`.
    pub fn at_most(&self, most: f64) -> Self {
        if self.element.is_real() && self.bound > most {
            self.reduced(self.element)
        } else {
            self.clone()
        }
    }

    /// Small enough that `count` of them may be added.
    pub fn summand(&self, count: i64) -> Self {
        self.at_most(LARGEST_EXACT / 2.0 / count.max(1) as f64)
    }

    pub fn combine(&self, operator: &str, other: &Self) -> Self {
        let most = match operator {
            "*" => LARGEST_FACTOR,
            "+" | "-" => LARGEST_EXACT / 2.0,
            _ => LARGEST_EXACT,
        };
        let (a, b) = (self.at_most(most), other.at_most(most));
        let bound = match operator {
            "*" => a.bound * b.bound,
            "+" | "-" => a.bound + b.bound,
            _ => a.bound.max(b.bound),
        };
        let text = if operator.starts_with(char::is_alphabetic) {
            format!("{operator}({}, {})", a.text, b.text)
        } else {
            format!("({} {operator} {})", a.text, b.text)
        };
        Self {
            text,
            element: self.element,
            bound,
        }
    }

    pub fn either(&self, condition: &str, other: &Self) -> Self {
        let text = format!("({condition} ? {} : {})", self.text, other.text);
        Self {
            text,
            element: self.element,
            bound: self.bound.max(other.bound),
        }
    }
}

impl Generator {
    pub(super) fn constant(&mut self, element: Scalar) -> Term {
        Term::constant(element, self.choices.pick(&[1, 2, 3, 0, 5, 9]))
    }

    pub(super) fn operator(&mut self, element: Scalar) -> &'static str {
        let operators = [
            "+", "-", "*", "+", "min", "max", "^", "&", "|", "<<", ">>", "mod",
        ];
        self.choices.pick(
            &operators[..if element.is_real() {
                6
            } else {
                operators.len()
            }],
        )
    }

    pub(super) fn comparison(&mut self) -> &'static str {
        self.choices.pick(&["<", ">", "<=", ">=", "==", "!="])
    }

    /// An associative operator. Only the first few are known to the compiler, and work on whole arrays.
    pub(super) fn reducer(&mut self, element: Scalar, users_too: bool) -> &'static str {
        let mut operators = vec!["+", "+", "+", "min", "max"];
        operators.extend(["*", "^", "|"].into_iter().filter(|_| !element.is_real()));
        operators.extend(
            ["latest", "compound"]
                .into_iter()
                .take(usize::from(users_too) * (2 - usize::from(element.is_real()))),
        );
        self.choices.pick(&operators)
    }
}
