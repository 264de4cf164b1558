//! Shapes, indices and bounds. Each operation works on scalars if the length is known, and is a loop if it is not.

use itertools::Itertools;
use saccade_check::MAX_RANK;
use saccade_check::declare::{Elem, Shape};
use saccade_ir::{BinaryOp, Builder, Scalar, Value};

use super::Code;
use super::checks::{Outcome, Shown};
use super::memo::Operation;
use super::value::{Array, Part, Val};

#[derive(Clone, Debug)]
pub enum Vector {
    /// `Index` values.
    Known(Vec<Value>),
    /// An `int` vector of run-time length.
    Open(Array),
}

impl Vector {
    pub fn known(&self) -> Option<&[Value]> {
        if let Vector::Known(items) = self {
            Some(items)
        } else {
            None
        }
    }

    /// The array of the IR that holds it, if it is already there.
    pub fn whole(&self) -> Option<Value> {
        let Vector::Open(Array { parts, .. }) = self else {
            return None;
        };
        if let [Part::Whole(whole)] = parts[..] {
            Some(whole)
        } else {
            None
        }
    }

    /// Whether the two are plainly the same vector.
    pub fn is(&self, other: &Vector) -> bool {
        self.known()
            .is_some_and(|items| Some(items) == other.known())
            || self
                .whole()
                .is_some_and(|whole| Some(whole) == other.whole())
    }
}

fn read(b: &mut Builder, vector: Value, position: Value) -> Value {
    let item = b.sel(vector, &[position]);
    b.to_index(item)
}

impl Code<'_> {
    /// A length, if it is known here and could be a rank.
    pub fn short_length(&mut self, length: Value) -> Option<usize> {
        let length = self.b.from_affine(self.b.affine(length));
        self.b
            .as_integer(length)
            .and_then(|length| usize::try_from(length).ok())
            .filter(|&length| length <= MAX_RANK)
    }

    pub fn vector(&mut self, array: Array) -> Vector {
        let length = self.short_length(array.extents[0]);
        let vector = Vector::Open(array);
        length
            .map(|length| Vector::Known(self.first(&vector, length)))
            .unwrap_or(vector)
    }

    /// `what` names the value in the message, if it is no vector.
    pub fn vector_of(&mut self, value: Val, what: &str) -> Outcome<Vector> {
        let value = self.coerce(value, &Shape::Rank(1), || {
            format!("{what} must be a vector, but has the shape {{}}")
        })?;
        Ok(self.vector(value.stored().clone()))
    }

    pub fn vector_array(&mut self, vector: &Vector) -> Array {
        match vector {
            Vector::Open(array) => array.clone(),
            Vector::Known(indices) => {
                let items = indices
                    .iter()
                    .map(|&index| self.b.convert(index, Scalar::I32))
                    .collect();
                Array {
                    elem: Elem::INT,
                    extents: vec![self.length(vector)],
                    parts: vec![Part::Items(items)],
                }
            }
        }
    }

    pub fn vector_whole(&mut self, vector: &Vector) -> Value {
        let array = self.vector_array(vector);
        self.whole(&array, 0)
    }

    pub fn length(&mut self, vector: &Vector) -> Value {
        match vector {
            Vector::Known(items) => self.b.index(items.len() as i64),
            Vector::Open(array) => array.extents[0],
        }
    }

    /// The first entries of a vector that has at least so many.
    pub fn first(&mut self, vector: &Vector, count: usize) -> Vec<Value> {
        let positions = self.indices(&(0..count as i64).collect_vec());
        self.entries(vector, &positions)
    }

    pub fn entries(&mut self, vector: &Vector, positions: &[Value]) -> Vec<Value> {
        let known = self
            .literals(positions)
            .map(|positions| positions.into_iter().map(|at| at as usize));
        match (vector, known) {
            (Vector::Known(items), Some(positions)) => {
                return positions.map(|at| items[at]).collect();
            }
            (Vector::Open(Array { parts, .. }), Some(positions)) => {
                if let Part::Items(items) = &parts[0] {
                    return positions.map(|at| self.b.to_index(items[at])).collect();
                }
            }
            _ => {}
        }
        let whole = self.vector_whole(vector);
        positions
            .iter()
            .map(|&position| read(&mut self.b, whole, position))
            .collect()
    }

    fn open_vector(
        &mut self,
        length: Value,
        entry: impl FnOnce(&mut Builder, Value) -> Value,
    ) -> Vector {
        let whole = self.b.tabulate(&[length], |b, position| {
            let entry = entry(b, position[0]);
            b.convert(entry, Scalar::I32)
        });
        Vector::Open(Array {
            elem: Elem::INT,
            extents: vec![length],
            parts: vec![Part::Whole(whole)],
        })
    }

    pub fn filled(&mut self, length: Value, entry: i64) -> Vector {
        let value = self.b.index(entry);
        if let Some(length) = self.short_length(length) {
            return Vector::Known(vec![value; length]);
        }
        let vector = self.open_vector(length, |_, _| value);
        self.zero_arrays
            .extend(vector.whole().filter(|_| entry == 0));
        vector
    }

    pub fn is_zeros(&self, vector: &Vector) -> bool {
        match vector {
            Vector::Known(items) => items.iter().all(|&item| self.b.as_integer(item) == Some(0)),
            Vector::Open(_) => vector
                .whole()
                .is_some_and(|whole| self.zero_arrays.contains(&whole)),
        }
    }

    /// Entries that must all exist.
    pub fn slice(&mut self, vector: &Vector, start: Value, length: Value) -> Vector {
        if let Some((piece, start)) = self.piece_of(vector, start, length) {
            return self.slice(&piece, start, length);
        }
        if let Some(length) = self.short_length(length) {
            let positions = (0..length as i64)
                .map(|offset| self.b.plus(start, offset))
                .collect_vec();
            return Vector::Known(self.entries(vector, &positions));
        }
        let own = self.length(vector);
        if self.b.proves_equal(own, length) {
            return vector.clone();
        }
        let whole = self.vector_whole(vector);
        self.shared(
            Operation::Slice {
                vector: whole,
                start,
                length,
            },
            |this| {
                this.open_vector(length, |b, offset| {
                    let position = b.add(start, offset);
                    read(b, whole, position)
                })
            },
        )
    }

    /// The entries before `at`, and the others.
    pub fn split(&mut self, vector: &Vector, at: Value) -> (Vector, Vector) {
        let (start, length) = (self.b.index(0), self.length(vector));
        let rest = self.b.sub(length, at);
        (self.slice(vector, start, at), self.slice(vector, at, rest))
    }

    pub fn concat(&mut self, front: &Vector, back: &Vector) -> Vector {
        match (front.known(), back.known()) {
            (Some(front), Some(back)) => return Vector::Known([front, back].concat()),
            (Some([]), _) => return back.clone(),
            (_, Some([])) => return front.clone(),
            _ => {}
        }
        let (seam, rest) = (self.length(front), self.length(back));
        let pieces = [front.clone(), back.clone()];
        let (front, back, length) = (
            self.vector_whole(front),
            self.vector_whole(back),
            self.b.add(seam, rest),
        );
        let joined = self.shared(Operation::Concat(front, back), |this| {
            this.open_vector(length, |b, position| {
                let (in_front, in_back) = (b.less(position, seam), b.sub(position, seam));
                b.choose(
                    in_front,
                    |b| vec![b.sel(front, &[position])],
                    |b| vec![b.sel(back, &[in_back])],
                )[0]
            })
        });
        self.memo
            .pieces
            .entry(joined.whole().expect("it has just been built"))
            .or_insert(pieces);
        joined
    }

    /// The vectors' entries, position by position, if the length of any is known. All have at least the first's length.
    fn columns<const N: usize>(&mut self, vectors: [&Vector; N]) -> Option<Vec<[Value; N]>> {
        let length = self.length(vectors[0]);
        let length = self.short_length(length)?;
        let rows = vectors.map(|vector| self.first(vector, length));
        Some(
            (0..length)
                .map(|at| std::array::from_fn(|row| rows[row][at]))
                .collect(),
        )
    }

    pub fn zip<const N: usize>(
        &mut self,
        vectors: [&Vector; N],
        f: impl Fn(&mut Builder, [Value; N]) -> Value,
    ) -> Vector {
        if let Some(columns) = self.columns(vectors) {
            return Vector::Known(
                columns
                    .into_iter()
                    .map(|column| f(&mut self.b, column))
                    .collect(),
            );
        }
        let (length, wholes) = (
            self.length(vectors[0]),
            vectors.map(|vector| self.vector_whole(vector)),
        );
        self.open_vector(length, |b, position| {
            let column = wholes.map(|whole| read(b, whole, position));
            f(b, column)
        })
    }

    pub fn reduce<const N: usize>(
        &mut self,
        vectors: [&Vector; N],
        start: Value,
        f: impl Fn(&mut Builder, Value, [Value; N]) -> Value,
    ) -> Value {
        if let Some(columns) = self.columns(vectors) {
            return columns
                .into_iter()
                .fold(start, |so_far, column| f(&mut self.b, so_far, column));
        }
        let (length, wholes) = (
            self.length(vectors[0]),
            vectors.map(|vector| self.vector_whole(vector)),
        );
        let axis = self.b.axis_to(length);
        self.b.repeat(axis, vec![start], |b, position, so_far| {
            let column = wholes.map(|whole| read(b, whole, position));
            vec![f(b, so_far[0], column)]
        })[0]
    }

    pub fn every<const N: usize>(
        &mut self,
        vectors: [&Vector; N],
        f: impl Fn(&mut Builder, [Value; N]) -> Value,
    ) -> Value {
        let start = self.b.bool(true);
        self.reduce(vectors, start, |b, so_far, column| {
            let holds = f(b, column);
            b.and(so_far, holds)
        })
    }

    /// `first && second`, where the second can be found only if the first holds.
    pub fn and_then(&mut self, first: Value, second: impl FnOnce(&mut Self) -> Value) -> Value {
        match self.b.decide(first) {
            Some(true) => return second(self),
            Some(false) => return self.b.bool(false),
            None => self.b.open_branch(first, true),
        }
        let (holds, never) = (second(self), self.b.bool(false));
        let then = self.b.close(vec![holds]);
        self.b.open();
        let otherwise = self.b.close(vec![never]);
        let both = self.b.branch(first, then, otherwise)[0];
        // Whoever assumes the result also learns the first.
        self.b.and(first, both)
    }

    pub fn equal(&mut self, a: &Vector, b: &Vector) -> Value {
        if a.is(b) {
            return self.b.bool(true);
        }
        let pair = if b.known().is_some() { [b, a] } else { [a, b] };
        let [first, second] = pair.map(|vector| self.length(vector));
        let same_length = self.b.binary(BinaryOp::Eq, first, second);
        self.and_then(same_length, |this| {
            this.every(pair, |b, [x, y]| b.binary(BinaryOp::Eq, x, y))
        })
    }

    /// The extents under which an array of this shape is stored.
    pub fn storage(&mut self, shape: &Vector) -> Outcome<Vec<Value>> {
        if let Vector::Known(extents) = shape {
            self.limit_rank(extents.len())?;
            return Ok(extents.clone());
        }
        let [zero, one, too_many] = [0, 1, 1 << 31].map(|number| self.b.index(number));
        let product = Operation::Product(self.vector_whole(shape));
        let product = self.shared(product, |this| {
            Vector::Known(vec![this.reduce([shape], one, |b, count, [extent]| {
                let count = b.mul(count, extent);
                b.min(count, too_many)
            })])
        });
        let count = self.first(&product, 1)[0];
        let fits = self.b.within(
            count,
            saccade_ir::Axis {
                lower: zero,
                upper: too_many,
            },
        );
        self.require(
            fits,
            "the shape {} is too large for an array whose rank is found at run time",
            &[Shown::Vector(shape)],
        )?;
        Ok(vec![count])
    }

    /// The index vector for the loop indices that run over [`Self::storage`].
    pub fn index_within(&mut self, shape: &Vector, indices: &[Value]) -> Vector {
        let Vector::Open(array) = shape else {
            return Vector::Known(indices.to_vec());
        };
        let part = Part::Index {
            offset: indices[0],
            shape: self.whole(array, 0),
        };
        Vector::Open(Array {
            parts: vec![part],
            ..array.clone()
        })
    }

    pub fn unravel_open(&mut self, offset: Value, shape: Value) -> Value {
        let length = self.b.extents(shape)[0];
        self.b.tabulate(&[length], |b, axis| {
            let later = saccade_ir::Axis {
                lower: b.plus(axis[0], 1),
                upper: length,
            };
            let rows = b.repeat(later, vec![offset], |b, axis, rows| {
                let extent = read(b, shape, axis);
                vec![b.binary(BinaryOp::Div, rows[0], extent)]
            });
            let extent = read(b, shape, axis[0]);
            let index = b.binary(BinaryOp::Mod, rows[0], extent);
            b.convert(index, Scalar::I32)
        })
    }
}
