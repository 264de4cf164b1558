//! Values at run time, and the frame that holds those of one call.

use crate::heap::Array;
use std::fmt;
use std::rc::Rc;

use saccade_ir::{EntityRef, Interval, Literal, Scalar, Type, Value, Values};

#[derive(Clone, Debug)]
pub enum Datum {
    Scalar(Literal),
    Text(Rc<str>),
    Array(Array),
    /// May be passed along, but not read.
    Undefined,
}

impl Datum {
    /// An array, or a scalar if the shape is empty.
    pub fn of_shape(shape: Vec<i64>, elements: Vec<Literal>) -> Self {
        assert!(
            shape.iter().all(|&extent| extent >= 0),
            "the shape {shape:?} has a negative extent"
        );
        assert_eq!(
            elements.len() as i64,
            shape.iter().product(),
            "the elements do not fill the shape {shape:?}"
        );
        if shape.is_empty() {
            Self::Scalar(elements[0])
        } else {
            Self::Array(Array::uncounted(shape, elements))
        }
    }

    pub fn of_integer(scalar: Scalar, value: i64) -> Self {
        Self::Scalar(Literal::integer(scalar, value.into()))
    }

    pub fn scalar(&self) -> Literal {
        let Self::Scalar(literal) = self else {
            panic!("{self:?} is read as a scalar")
        };
        *literal
    }

    pub fn integer(&self) -> i64 {
        self.scalar().as_integer() as i64
    }

    pub fn text(&self) -> &str {
        let Self::Text(text) = self else {
            panic!("{self:?} is read as a string")
        };
        text
    }

    pub fn array(&self) -> &Array {
        let Self::Array(array) = self else {
            panic!("{self:?} is read as an array")
        };
        array
    }
}

/// As a check's message shows it.
impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = |literal: &Literal| match literal.scalar {
            Scalar::F32 | Scalar::F64 | Scalar::Bool => literal.to_string(),
            _ => literal.as_integer().to_string(),
        };
        match self {
            Self::Scalar(literal) => f.write_str(&plain(literal)),
            Self::Text(text) => f.write_str(text),
            _ => write!(
                f,
                "[{}]",
                self.array()
                    .elements()
                    .iter()
                    .map(plain)
                    .collect::<Vec<_>>()
                    .join(",")
            ),
        }
    }
}

pub struct Frame<'a> {
    pub values: &'a Values,
    data: Vec<Option<Datum>>,
}

impl<'a> Frame<'a> {
    pub fn new(values: &'a Values) -> Self {
        let literal = |at: usize| values.as_literal(Value(at as u32)).map(Datum::Scalar);
        Self {
            values,
            data: (0..values.count()).map(literal).collect(),
        }
    }

    pub fn get(&self, value: Value) -> &Datum {
        self.data[value.index()]
            .as_ref()
            .unwrap_or_else(|| panic!("{value} is used before it is defined"))
    }

    pub fn all(&self, values: &[Value]) -> Vec<Datum> {
        values
            .iter()
            .map(|&value| self.get(value).clone())
            .collect()
    }

    pub fn integers(&self, values: &[Value]) -> Vec<i64> {
        values
            .iter()
            .map(|&value| self.get(value).integer())
            .collect()
    }

    /// The shape that the value's type gives it.
    pub fn shape(&self, value: Value) -> Vec<i64> {
        self.integers(self.values.extents(value))
    }

    /// A new array for this value. An element that is read before it is written then shows in the result.
    pub fn unset(&self, array: Value) -> Array {
        Array::filled(
            self.shape(array),
            Literal::integer(self.values.element(array), 77),
        )
    }

    pub fn bind_one(&mut self, value: Value, datum: Datum) {
        self.data[value.index()] = Some(datum);
        self.assert_type(value);
    }

    /// Binds all at once, for the type of one may name another.
    pub fn bind(&mut self, values: &[Value], data: Vec<Datum>) {
        assert_eq!(
            values.len(),
            data.len(),
            "{values:?} are bound to as many data"
        );
        values
            .iter()
            .zip(data)
            .for_each(|(value, datum)| self.data[value.index()] = Some(datum));
        values.iter().for_each(|&value| self.assert_type(value));
    }

    fn assert_type(&self, value: Value) {
        let (ty, datum) = (self.values.ty(value), self.get(value));
        let fits = match (ty, datum) {
            (Type::Scalar(scalar), Datum::Scalar(literal)) => literal.scalar == *scalar,
            (Type::Extent, Datum::Scalar(_)) => (0..=Interval::INT.max).contains(&datum.integer()),
            (Type::Array(scalar, _) | Type::Buffer(scalar, _), Datum::Array(array)) => {
                array.shape == self.shape(value) && array.element().is_none_or(|own| own == *scalar)
            }
            (Type::Handle, Datum::Text(_))
            | (Type::Handle | Type::Array(..) | Type::Buffer(..), Datum::Undefined) => true,
            _ => false,
        };
        assert!(
            fits,
            "{value}, of type {ty:?} and shape {:?}, is given {datum:?}",
            self.shape(value)
        );
    }
}
