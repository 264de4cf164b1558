//! How a sweep's fast body lies in vector lanes.

use rustc_hash::FxHashMap;

use crate::{Expr, Scalar, Value, Values};

/// How a value differs from lane to lane.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// An `Index` that grows by this much from lane to lane, or with 0 any value that is the same in all.
    /// A scalar variable holds the first lane.
    Stride(i64),
    Varying,
}

pub const UNIFORM: Class = Class::Stride(0);

impl Class {
    pub fn join(self, other: Self) -> Self {
        if self == other { self } else { Self::Varying }
    }
}

#[derive(Clone, Debug)]
pub struct Lanes {
    /// A value that is not here is uniform.
    pub classes: FxHashMap<Value, Class>,
    /// As many as the widest varying type has in a register.
    pub count: usize,
    /// The integer type whose vectors hold `bool`s, as all ones or zero.
    pub mask: Scalar,
    /// With fewer indices left in the interior, they all take the general body.
    pub least: usize,
    /// The last indices fill a part of a vector.
    pub ends_partly: bool,
    /// They share a last vector with earlier ones, whose elements the folds then leave out.
    pub ends_overlapping: bool,
    /// A part of a vector may be stored anywhere: to reach an aligned address, or between the elements of others.
    pub masks_stores: bool,
    pub has_gathers: bool,
    /// All accesses run backwards through memory, so the vectors hold the last lane first, and need no shuffles.
    pub is_mirrored: bool,
    /// A sum takes in an element that is a product without rounding it first.
    pub fuses: bool,
    /// The multipliers take every other vector of square roots from the divider.
    pub shares_roots: bool,
}

impl Lanes {
    /// With every value uniform, and no option taken.
    pub fn new(count: usize, mask: Scalar) -> Self {
        Self {
            classes: FxHashMap::default(),
            count,
            mask,
            least: count,
            ends_partly: false,
            ends_overlapping: false,
            masks_stores: false,
            has_gathers: false,
            is_mirrored: false,
            fuses: false,
            shares_roots: false,
        }
    }

    pub fn class(&self, value: Value) -> Class {
        self.classes.get(&value).copied().unwrap_or(UNIFORM)
    }

    /// The varying `int` of which the value is the `Index`. Only that `int` has a vector.
    pub fn widened(&self, value: Value, values: &Values) -> Option<Value> {
        match values.definition(value) {
            Some(&Expr::Convert(Scalar::Index, int))
                if values.element(int) == Scalar::I32 && self.class(value) == Class::Varying =>
            {
                Some(int)
            }
            _ => None,
        }
    }

    /// Whether only the last subscript differs between the lanes, and is an `int`.
    pub fn takes_ints(&self, index: &[Value], values: &Values) -> bool {
        index.split_last().is_some_and(|(&last, leading)| {
            self.widened(last, values).is_some()
                && leading.iter().all(|&at| self.class(at) == UNIFORM)
        })
    }

    /// The distance between neighbouring lanes' elements, if it is a constant.
    pub fn spacing(&self, array: Value, index: &[Value], values: &Values) -> Option<i64> {
        values.element_distance(array, index, |at| {
            if let Class::Stride(stride) = self.class(at) {
                Some(stride)
            } else {
                None
            }
        })
    }

    /// Whether one instruction gathers these elements, at offsets that only a vector holds.
    pub fn gathers(&self, array: Value, index: &[Value], values: &Values) -> bool {
        self.has_gathers
            && values.element(array).bytes() >= 4
            && index.iter().any(|&at| self.class(at) == Class::Varying)
    }
}
