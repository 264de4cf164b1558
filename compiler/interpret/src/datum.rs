//! Values at run time, and the frame that holds those of one call.

use std::fmt;
use std::rc::Rc;

use saccade_ir::{Interval, Literal, Scalar, Type, Value, Values};

#[derive(Clone, Debug)]
pub enum Datum {
    Scalar(Literal),
    Text(Rc<str>),
    Array(Rc<Array>),
    /// May be passed along, but not read.
    Undefined,
}

#[derive(Clone, Debug)]
pub struct Array {
    pub shape: Vec<i64>,
    pub elements: Vec<Literal>,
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
            Self::Array(Rc::new(Array { shape, elements }))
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

    /// The shape and elements of a scalar or an array.
    pub fn parts(&self) -> (&[i64], &[Literal]) {
        match self {
            Self::Scalar(literal) => (&[], std::slice::from_ref(literal)),
            _ => (&self.array().shape, &self.array().elements),
        }
    }
}

impl Array {
    fn cell_range(&self, index: &[i64]) -> std::ops::Range<usize> {
        let shape = &self.shape;
        let is_within = index.len() <= shape.len()
            && index
                .iter()
                .zip(shape)
                .all(|(at, end)| (0..*end).contains(at));
        assert!(
            is_within,
            "no check stopped the index {index:?} outside the shape {shape:?}"
        );
        let cell = index
            .iter()
            .zip(shape)
            .fold(0, |offset, (at, extent)| offset * extent + at);
        let size: i64 = shape[index.len()..].iter().product();
        (cell * size) as usize..((cell + 1) * size) as usize
    }

    pub fn get(&self, index: &[i64]) -> Datum {
        let elements = &self.elements[self.cell_range(index)];
        match &self.shape[index.len()..] {
            [] => Datum::Scalar(elements[0]),
            shape => Datum::of_shape(shape.to_vec(), elements.to_vec()),
        }
    }

    pub fn set(&mut self, index: &[i64], cell: &Datum) {
        let (range, (shape, elements)) = (self.cell_range(index), cell.parts());
        assert_eq!(
            shape,
            &self.shape[index.len()..],
            "no check stopped a cell of the wrong shape"
        );
        self.elements[range].copy_from_slice(elements);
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
                    .elements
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
            (Type::Array(scalar, _), Datum::Array(array)) => {
                array.shape == self.shape(value)
                    && array
                        .elements
                        .first()
                        .is_none_or(|first| first.scalar == *scalar)
            }
            (Type::Handle, Datum::Text(_)) | (Type::Handle | Type::Array(..), Datum::Undefined) => {
                true
            }
            _ => false,
        };
        assert!(
            fits,
            "{value}, of type {ty:?} and shape {:?}, is given {datum:?}",
            self.shape(value)
        );
    }
}
