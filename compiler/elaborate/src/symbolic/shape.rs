//! The shapes of values: reading, testing and changing them.

use itertools::Itertools;
use saccade_check::declare::{Elem, Shape};
use saccade_ir::{BinaryOp, Interval, Value};

use super::Code;
use super::checks::{Outcome, Shown};
use super::value::{Array, Part, Val, count};
use super::vector::Vector;

/// What all the elements of an array share, when they may be arrays themselves.
#[derive(Clone)]
pub struct Cell {
    pub elem: Elem,
    pub shape: Vector,
    pub storage: Vec<Value>,
}

impl Cell {
    pub fn scalar(elem: Elem) -> Self {
        Cell {
            elem,
            shape: Vector::Known(Vec::new()),
            storage: Vec::new(),
        }
    }
}

impl Code<'_> {
    pub fn shape(&mut self, value: &Val) -> Vector {
        match value {
            Val::Array(array) => Vector::Known(array.extents.clone()),
            Val::Record(..) => Vector::Known(Vec::new()),
            Val::Unranked { shape, .. } => {
                let shape = self.vector(shape.clone());
                shape
                    .known()
                    .into_iter()
                    .flatten()
                    .for_each(|&extent| self.assume_extent(extent));
                shape
            }
        }
    }

    pub fn assume_extent(&mut self, extent: Value) {
        let extent = self.b.affine(extent);
        self.b
            .assume_non_negative(-extent.clone() + Interval::INT.max);
        self.b.assume_non_negative(extent);
    }

    pub fn cell(&mut self, value: &Val) -> Cell {
        let shape = self.shape(value);
        let storage = shape.known().unwrap_or(&value.stored().extents).to_vec();
        Cell {
            elem: value.elem(),
            shape,
            storage,
        }
    }

    pub fn cell_of(&mut self, elem: Elem, shape: Vector) -> Outcome<Cell> {
        Ok(Cell {
            elem,
            storage: self.storage(&shape)?,
            shape,
        })
    }

    pub fn flatten_array(&mut self, array: &Array) -> Array {
        let count = self.b.product(&array.extents);
        self.rearrange(array, &[count])
    }

    /// The elements of `array` in a shape that holds as many.
    pub fn shaped(&mut self, array: &Array, shape: &Vector) -> Outcome<Val> {
        Ok(match shape {
            Vector::Known(extents) => {
                self.limit_rank(extents.len())?;
                Val::Array(self.rearrange(array, extents))
            }
            Vector::Open(vector) => {
                let shape = Array {
                    parts: vec![Part::Whole(self.whole(vector, 0))],
                    ..vector.clone()
                };
                Val::Unranked {
                    shape,
                    flat: self.flatten_array(array),
                }
            }
        })
    }

    /// The value under another spelling of its own shape, which may tell more.
    pub fn known_as(&mut self, value: Val, shape: &Vector) -> Outcome<Val> {
        match (&value, shape) {
            (Val::Array(array), Vector::Known(extents)) => {
                Ok(Val::Array(self.rename_extents(array, extents)))
            }
            (Val::Unranked { flat, .. }, _) => {
                shape
                    .known()
                    .into_iter()
                    .flatten()
                    .for_each(|&extent| self.assume_extent(extent));
                self.shaped(flat, shape)
            }
            _ => Ok(value),
        }
    }

    /// The value with its rank, if that has become known.
    pub fn settled(&mut self, value: Val) -> Outcome<Val> {
        if value.rank().is_some() {
            return Ok(value);
        }
        let shape = self.shape(&value);
        self.known_as(value, &shape)
    }

    /// Checks that a value has the cell's shape, and gives it as the cell is stored. The message shows the value's
    /// shape and then the cell's.
    pub fn conform(&mut self, value: &Val, cell: &Cell, message: &str) -> Outcome<Array> {
        let shape = self.shape(value);
        let same = self.equal(&shape, &cell.shape);
        self.require(
            same,
            message,
            &[Shown::Vector(&shape), Shown::Vector(&cell.shape)],
        )?;
        let stored = value.stored();
        Ok(match stored.extents.len() == cell.storage.len() {
            true => self.rename_extents(stored, &cell.storage),
            false => self.rearrange(stored, &cell.storage),
        })
    }

    pub fn require_extents(&mut self, shape: &Vector) -> Outcome<()> {
        let valid = self.every([shape], |b, [extent]| b.non_negative(b.affine(extent)));
        self.require(
            valid,
            "the shape {} has a negative extent",
            &[Shown::Vector(shape)],
        )
    }

    pub fn fits(&mut self, value: &Val, plain: &Shape) -> Value {
        let decided = match (plain, value.rank()) {
            (Shape::Any, _) => Some(true),
            (Shape::NonScalar, rank) => rank.map(|rank| rank > 0),
            (Shape::Rank(wanted), rank) => rank.map(|rank| rank == *wanted),
            (Shape::Exact(extents), Some(rank)) if rank == 0 || rank != extents.len() => {
                Some(rank == extents.len())
            }
            (Shape::Exact(_), _) => None,
        };
        if let Some(truth) = decided {
            return self.b.bool(truth);
        }
        let shape = self.shape(value);
        let rank = self.length(&shape);
        match plain {
            Shape::Exact(extents) => {
                let wanted = Vector::Known(self.indices(extents));
                self.equal(&shape, &wanted)
            }
            Shape::Rank(wanted) => {
                let wanted = self.b.index(*wanted as i64);
                self.b.binary(BinaryOp::Eq, rank, wanted)
            }
            Shape::NonScalar | Shape::Any => self.b.non_negative(self.b.affine(rank) - 1),
        }
    }

    /// Checks that a value fits a plain type, and gives it with all that the type tells. The message shows its shape.
    pub fn coerce(
        &mut self,
        value: Val,
        plain: &Shape,
        message: impl FnOnce() -> String,
    ) -> Outcome<Val> {
        let fits = self.fits(&value, plain);
        if !self.holds(fits) {
            let shape = self.shape(&value);
            self.require(fits, &message(), &[Shown::Vector(&shape)])?;
        }
        let extents = match plain {
            Shape::Exact(extents) if !extents.is_empty() || value.rank().is_none() => {
                self.indices(extents)
            }
            Shape::Rank(rank) if value.rank().is_none() => {
                let shape = self.shape(&value);
                self.first(&shape, *rank)
            }
            _ => return self.settled(value),
        };
        self.known_as(value, &Vector::Known(extents))
    }

    /// `what` names the value in the message, if it is no scalar.
    pub fn scalar_of(&mut self, value: Val, what: &str) -> Outcome<Value> {
        let value = self.coerce(value, &Shape::SCALAR, || {
            format!("{what} must be a scalar, but has the shape {{}}")
        })?;
        Ok(value.as_scalar())
    }

    pub fn index_of(&mut self, value: Val, what: &str) -> Outcome<Value> {
        let int = self.scalar_of(value, what)?;
        Ok(self.b.to_index(int))
    }

    pub fn reshape(&mut self, shape: &Vector, value: &Val) -> Outcome<Val> {
        self.require_extents(shape)?;
        let storage = self.storage(shape)?;
        let (wanted, count) = (
            self.checked_product(&storage),
            self.b.product(&value.stored().extents),
        );
        let same = self.b.binary(BinaryOp::Eq, wanted, count);
        self.require(
            same,
            "cannot reshape {} elements to the shape {}",
            &[Shown::Scalar(count), Shown::Vector(shape)],
        )?;
        self.shaped(value.stored(), shape)
    }

    /// The product of extents, or a number that is larger than any array if that would overflow.
    fn checked_product(&mut self, extents: &[Value]) -> Value {
        let Some((&last, front)) = extents.split_last().filter(|_| extents.len() > 2) else {
            return self.b.product(extents);
        };
        if let Some(shape) = self.literals(extents) {
            return self.b.index(count(&shape).min(1 << 62));
        }
        let (front, [one, ceiling]) = (
            self.checked_product(front),
            [1, 1 << 62].map(|number| self.b.index(number)),
        );
        let divisor = self.b.max(last, one);
        let most = self.b.binary(BinaryOp::Div, ceiling, divisor);
        let front = self.b.min(front, most);
        self.b.mul(front, last)
    }

    /// An array literal.
    pub fn stack(&mut self, elements: &[Val]) -> Outcome<Val> {
        let model = elements
            .iter()
            .find_or_first(|element| element.rank().is_some())
            .expect("a literal has an element");
        let cell = self.cell(model);
        let message = "the elements of an array must have one shape, not {} and {}";
        let rows: Vec<Array> = elements
            .iter()
            .map(|element| self.conform(element, &cell, message))
            .try_collect()?;
        let frame = vec![self.b.index(rows.len() as i64)];
        let stacked = self.stack_rows(&frame, &cell, &rows)?;
        let shape = self.concat(&Vector::Known(frame), &cell.shape);
        self.shaped(&stacked, &shape)
    }
}
