//! Symbolic values, and how each is held in values of the IR.

use std::rc::Rc;

use itertools::Itertools;
use saccade_check::declare::{Elem, Leaf};
use saccade_ir::{Literal, Scalar, Type, Value};
use saccade_syntax::ast::BaseType;

use super::Code;

/// An array of static shape with at most this many elements is held as scalars.
pub const SMALL: i64 = 16;

#[derive(Clone, Debug)]
pub enum Val {
    Array(Array),
    /// The rank is known only at run time: an `int` vector, and a vector of the elements in row-major order.
    Unranked {
        shape: Array,
        flat: Array,
    },
    /// A scalar that cannot be an array's element: a class's object, or a struct with a field of no fixed shape.
    Record(Elem, Vec<Val>),
}

/// A scalar, or an array of known rank.
#[derive(Clone, Debug)]
pub struct Array {
    pub elem: Elem,
    pub extents: Vec<Value>,
    /// One for each leaf of the element type, in the shape of `extents` followed by the leaf's trailing axes.
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug)]
pub enum Part {
    /// The elements in row-major order. All extents are literals.
    Items(Rc<[Value]>),
    /// An array of the IR.
    Whole(Value),
    /// The index vector of a row-major offset within a shape of run-time length. It is made only if it is needed.
    Index { offset: Value, shape: Value },
}

impl Array {
    pub fn scalar(elem: Elem, value: Value) -> Self {
        Array {
            elem,
            extents: Vec::new(),
            parts: vec![Part::Items(Rc::new([value]))],
        }
    }

    pub fn as_scalar(&self) -> Value {
        match &self.parts[..] {
            [Part::Items(items)] if self.extents.is_empty() => items[0],
            _ => panic!("a scalar is one item"),
        }
    }

    pub fn is_spread(&self) -> bool {
        self.parts.iter().all(|part| matches!(part, Part::Items(_)))
    }
}

impl Val {
    pub fn scalar(elem: Elem, value: Value) -> Self {
        Val::Array(Array::scalar(elem, value))
    }

    pub fn as_scalar(&self) -> Value {
        self.stored().as_scalar()
    }

    pub fn elem(&self) -> Elem {
        match self {
            Val::Array(array) | Val::Unranked { flat: array, .. } => array.elem,
            Val::Record(elem, _) => *elem,
        }
    }

    pub fn rank(&self) -> Option<usize> {
        match self {
            Val::Array(array) => Some(array.extents.len()),
            Val::Unranked { .. } => None,
            Val::Record(..) => Some(0),
        }
    }

    /// The array that holds the elements.
    pub fn stored(&self) -> &Array {
        match self {
            Val::Array(array) | Val::Unranked { flat: array, .. } => array,
            Val::Record(..) => panic!("a record is not an array's element"),
        }
    }
}

pub fn scalar_type(base: BaseType) -> Scalar {
    match base {
        BaseType::Bool => Scalar::Bool,
        BaseType::Char => Scalar::Char,
        BaseType::Byte => Scalar::I8,
        BaseType::Short => Scalar::I16,
        BaseType::Int => Scalar::I32,
        BaseType::Long | BaseType::LongLong => Scalar::I64,
        BaseType::UByte => Scalar::U8,
        BaseType::UShort => Scalar::U16,
        BaseType::UInt => Scalar::U32,
        BaseType::ULong | BaseType::ULongLong => Scalar::U64,
        BaseType::Float => Scalar::F32,
        BaseType::Double => Scalar::F64,
    }
}

pub fn base_scalar(elem: Elem) -> Scalar {
    let Elem::Base(base) = elem else {
        panic!("the checker allows only base types here")
    };
    scalar_type(base)
}

pub fn leaf_type(leaf: &Leaf, extents: Vec<Value>) -> Type {
    if let Elem::Base(base) = leaf.elem {
        Type::of_shape(scalar_type(base), extents)
    } else {
        Type::Handle
    }
}

pub fn count(shape: &[i64]) -> i64 {
    shape
        .iter()
        .fold(1, |count, &extent| count.saturating_mul(extent))
}

/// Every index of a box, in row-major order.
pub fn positions(ranges: impl IntoIterator<Item = std::ops::Range<i64>>) -> Vec<Vec<i64>> {
    let ranges = ranges.into_iter().collect_vec();
    if ranges.iter().any(|range| range.is_empty()) {
        return Vec::new();
    }
    ranges.into_iter().multi_cartesian_product().collect()
}

impl Code<'_> {
    pub fn literals(&self, values: &[Value]) -> Option<Vec<i64>> {
        values
            .iter()
            .map(|&value| self.b.as_integer(value))
            .collect()
    }

    pub fn indices(&mut self, numbers: &[impl Into<i64> + Copy]) -> Vec<Value> {
        numbers
            .iter()
            .map(|&number| self.b.index(number.into()))
            .collect()
    }

    pub fn small_shape(&self, extents: &[Value]) -> Option<Vec<i64>> {
        self.literals(extents).filter(|shape| count(shape) <= SMALL)
    }

    pub fn int_of(&mut self, index: Value) -> Val {
        Val::scalar(Elem::INT, self.b.convert(index, Scalar::I32))
    }

    /// The extents of one leaf of an array.
    pub fn leaf_extents(&mut self, extents: &[Value], leaf: &Leaf) -> Vec<Value> {
        extents
            .iter()
            .copied()
            .chain(self.indices(&leaf.trailing))
            .collect()
    }

    fn part_extents(&mut self, array: &Array, part: usize) -> (Elem, Vec<Value>) {
        let leaf = self.definitions.leaves(array.elem)[part].clone();
        (leaf.elem, self.leaf_extents(&array.extents, &leaf))
    }

    /// One part as one value of the IR.
    pub fn whole(&mut self, array: &Array, part: usize) -> Value {
        match array.parts[part] {
            Part::Whole(whole) => whole,
            Part::Index { offset, shape } => self.unravel_open(offset, shape),
            Part::Items(ref items) => match self.part_extents(array, part) {
                (_, extents) if extents.is_empty() => items[0],
                (elem, extents) => {
                    let shape = self.literals(&extents).expect("items have a static shape");
                    self.b.pack(base_scalar(elem), &shape, items.to_vec())
                }
            },
        }
    }

    pub fn wholes(&mut self, array: &Array) -> Vec<Value> {
        (0..array.parts.len())
            .map(|part| self.whole(array, part))
            .collect()
    }

    /// The elements of one part of an array of static shape.
    pub fn items(&mut self, array: &Array, part: usize) -> Rc<[Value]> {
        if let Part::Items(items) = &array.parts[part] {
            return items.clone();
        }
        let (whole, (_, extents)) = (self.whole(array, part), self.part_extents(array, part));
        let shape = self
            .literals(&extents)
            .expect("only an array of static shape is spread");
        self.read_items(whole, &[], &shape)
    }

    fn read_items(&mut self, whole: Value, index: &[Value], cell: &[i64]) -> Rc<[Value]> {
        let read = |position: Vec<i64>| {
            let index = [index, &self.indices(&position)].concat();
            self.b.sel(whole, &index)
        };
        positions(cell.iter().map(|&extent| 0..extent))
            .into_iter()
            .map(read)
            .collect()
    }

    /// The cell at `index` of an array of the IR; a small one is read at once.
    pub fn read(&mut self, whole: Value, index: &[Value], cell: &[Value]) -> Part {
        match self.small_shape(cell) {
            Some(shape) => Part::Items(self.read_items(whole, index, &shape)),
            None => Part::Whole(self.b.sel(whole, index)),
        }
    }

    /// An array from one value of the IR for each leaf.
    pub fn assemble(
        &mut self,
        elem: Elem,
        extents: Vec<Value>,
        wholes: impl IntoIterator<Item = Value>,
    ) -> Array {
        let leaves = self.definitions.leaves(elem);
        let read = |(leaf, whole): (Leaf, Value)| {
            let cell = self.leaf_extents(&extents, &leaf);
            self.read(whole, &[], &cell)
        };
        let parts = leaves.iter().cloned().zip(wholes).map(read).collect();
        Array {
            elem,
            extents,
            parts,
        }
    }

    /// An array of a base type from its elements. A large one becomes an array of the IR here, so only once.
    pub fn pack(&mut self, elem: Elem, extents: Vec<Value>, items: Vec<Value>) -> Array {
        let is_large = items.len() > saccade_check::MAX_RANK;
        let array = Array {
            elem,
            extents,
            parts: vec![Part::Items(items.into())],
        };
        if is_large {
            Array {
                parts: vec![Part::Whole(self.whole(&array, 0))],
                ..array
            }
        } else {
            array
        }
    }

    pub fn zeros(&mut self, elem: Elem, extents: Vec<Value>) -> Array {
        let leaves = self.definitions.leaves(elem);
        let zero = |leaf: Leaf| {
            let (zero, extents) = (
                self.b.literal(Literal::zero(base_scalar(leaf.elem))),
                self.leaf_extents(&extents, &leaf),
            );
            match self.small_shape(&extents) {
                Some(shape) => Part::Items(vec![zero; count(&shape) as usize].into()),
                None => {
                    let whole = self.b.tabulate(&extents, |_, _| zero);
                    self.zero_arrays.insert(whole);
                    Part::Whole(whole)
                }
            }
        };
        let parts = leaves.iter().cloned().map(zero).collect();
        Array {
            elem,
            extents,
            parts,
        }
    }

    /// The same elements under other extents, which must hold as many.
    pub fn rearrange(&mut self, array: &Array, extents: &[Value]) -> Array {
        if array.extents == extents {
            return array.clone();
        }
        let is_static = self.literals(extents).is_some();
        let mut parts = Vec::new();
        for (part, leaf) in self.definitions.leaves(array.elem).iter().enumerate() {
            if is_static && matches!(array.parts[part], Part::Items(_)) {
                parts.push(array.parts[part].clone());
                continue;
            }
            let (whole, cell) = (self.whole(array, part), self.leaf_extents(extents, leaf));
            parts.push(if extents.is_empty() {
                let first = self.indices(&vec![0; array.extents.len()]);
                self.read(whole, &first, &cell)
            } else {
                let reshaped = self.b.reshape(whole, &cell);
                self.read(reshaped, &[], &cell)
            });
        }
        Array {
            elem: array.elem,
            extents: extents.to_vec(),
            parts,
        }
    }

    /// The same array under other names for its extents. Literals are kept.
    pub fn rename_extents(&mut self, array: &Array, extents: &[Value]) -> Array {
        let better = |(&own, &other): (&Value, &Value)| {
            if self.b.as_literal(own).is_some() {
                own
            } else {
                other
            }
        };
        let extents = array.extents.iter().zip(extents).map(better).collect_vec();
        if array.extents == extents || self.small_shape(&extents).is_none() {
            return Array {
                extents,
                ..array.clone()
            };
        }
        let wholes = self.wholes(array);
        self.assemble(array.elem, extents, wholes)
    }
}
