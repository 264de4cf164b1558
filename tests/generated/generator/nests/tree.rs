//! A nest of loops as a tree, which can be tried out before it is written as SaC.

use std::fmt;
use std::ops::{Add, Sub};

/// An `int` expression.
#[derive(Clone, PartialEq)]
pub enum Int {
    Constant(i64),
    /// The extent of one of the nest's dimensions.
    Extent(usize),
    /// A loop's index, or a variable that depends on the data.
    Name(String),
    /// An element of a table of `int`s.
    Entry(String, Box<Int>),
    Binary(Box<Int>, &'static str, Box<Int>),
}

impl Int {
    pub fn with(self, operator: &'static str, other: impl Into<Self>) -> Self {
        match (self, operator, other.into()) {
            (own, "+" | "-", Self::Constant(0)) => own,
            (Self::Constant(a), "+", Self::Constant(b)) => Self::Constant(a + b),
            (own, "+", Self::Constant(by)) if by < 0 => own.with("-", -by),
            (own, _, other) => Self::Binary(own.into(), operator, other.into()),
        }
    }

    /// As it is written where it is no operand.
    pub fn bare(&self) -> String {
        match self {
            Self::Constant(value) => value.to_string(),
            Self::Extent(dimension) => format!("${dimension}"),
            Self::Name(name) => name.clone(),
            Self::Entry(table, at) => format!("{table}[{}]", at.bare()),
            Self::Binary(a, operator, b) if is_function(operator) => {
                format!("{operator}({}, {})", a.bare(), b.bare())
            }
            Self::Binary(a, operator, b) => format!("{a} {operator} {b}"),
        }
    }
}

pub fn is_function(operator: &str) -> bool {
    operator.starts_with(char::is_alphabetic)
}

/// Extents are written `$0`, `$1` and so on, as their names are chosen last.
impl fmt::Display for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Binary(_, operator, _) if !is_function(operator) => {
                write!(f, "({})", self.bare())
            }
            _ => f.write_str(&self.bare()),
        }
    }
}

impl From<i64> for Int {
    fn from(value: i64) -> Self {
        Self::Constant(value)
    }
}

impl<T: Into<Int>> Add<T> for Int {
    type Output = Self;

    fn add(self, other: T) -> Self {
        self.with("+", other)
    }
}

impl<T: Into<Int>> Sub<T> for Int {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self.with("-", other)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Input,
    /// It is updated and then shown.
    Output,
    /// It exists before the nest, but nothing reads it afterwards.
    Scratch,
    /// A scalar that is first assigned within the nest.
    Local,
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub role: Role,
    /// The dimension of each axis.
    pub axes: Vec<usize>,
    /// It is a vector, with subscripts such as `i * n + j`.
    pub is_flat: bool,
    /// Otherwise it starts with noise.
    pub starts_at_zero: bool,
}

#[derive(Clone, PartialEq)]
pub struct Place {
    pub variable: usize,
    pub subscripts: Vec<Int>,
}

impl Place {
    pub fn read(&self) -> Value {
        Value::Read(self.clone())
    }

    /// The same, but for one subscript.
    pub fn moved(&self, axis: usize, by: i64) -> Self {
        let mut place = self.clone();
        place.subscripts[axis] = place.subscripts[axis].clone() + by;
        place
    }

    pub fn offset(&self, variable: &Variable) -> Int {
        let mut axes = self.subscripts.iter().cloned().zip(&variable.axes);
        let first = axes
            .next()
            .map_or(Int::Constant(0), |(subscript, _)| subscript);
        axes.fold(first, |offset, (subscript, &dimension)| {
            offset.with("*", Int::Extent(dimension)) + subscript
        })
    }

    pub fn assign(&self, value: Value) -> Statement {
        Statement::Assign {
            place: self.clone(),
            operator: None,
            value,
        }
    }

    pub fn update(&self, operator: &'static str, value: Value) -> Statement {
        Statement::Assign {
            place: self.clone(),
            operator: Some(operator),
            value,
        }
    }
}

/// An expression of the nest's element type.
#[derive(Clone)]
pub enum Value {
    Constant(i64),
    Read(Place),
    /// The remainder of an `int` by 13.
    Converted(Int),
    Binary(Box<Value>, &'static str, Box<Value>),
    Choice(Box<Condition>, Box<Value>, Box<Value>),
}

impl Value {
    pub fn with(self, operator: &'static str, other: Self) -> Self {
        Self::Binary(self.into(), operator, other.into())
    }
}

#[derive(Clone)]
pub enum Condition {
    Values(Value, &'static str, Value),
    Ints(Int, &'static str, Int),
}

/// A loop over `lower..upper`.
#[derive(Clone)]
pub struct Head {
    pub index: String,
    pub lower: Int,
    pub upper: Int,
    pub step: i64,
    pub runs_down: bool,
    /// Its index stays below the extent of this dimension.
    pub dimension: usize,
}

#[derive(Clone)]
pub enum Statement {
    Loop(Head, Vec<Statement>),
    Assign {
        place: Place,
        operator: Option<&'static str>,
        value: Value,
    },
    If(Condition, Vec<Statement>, Vec<Statement>),
    /// Assigns an `int` variable.
    Set(String, Int),
    /// Exchanges two whole arrays.
    Swap(usize, usize),
}

impl Statement {
    pub fn when(self, condition: Condition) -> Self {
        Self::If(condition, vec![self], Vec::new())
    }
}

/// An array of `int`s that the nest only reads.
pub struct Table {
    pub name: String,
    /// The call that makes it.
    pub source: String,
}

#[derive(Default)]
pub struct Nest {
    pub variables: Vec<Variable>,
    pub tables: Vec<Table>,
    /// The `int` variables that start at zero and are shown.
    pub counters: Vec<String>,
    pub body: Vec<Statement>,
}
