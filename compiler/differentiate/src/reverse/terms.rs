//! A term of an array's adjoint: the elements of one array, which go to evenly spaced places of another.
//!
//!     for (i ..) adjoint[i + 1] += g[i];   ==>   { [e] -> 1 <= e <= n ? g[e - 1] : 0 }

use itertools::Itertools;
use saccade_ir::*;

use crate::arrays::{axes_of, over, plus, sel_or_zero, zero, zeros};

/// More terms than this are added one after another, which keeps the bodies short.
const MOST_IN_ONE_PASS: usize = 64;

const MOST_COLUMNS: i64 = 16;

#[derive(Clone)]
pub struct Term {
    /// A scalar if all places are fixed.
    pub source: Value,
    /// One for each axis of the adjoint.
    pub places: Vec<Place>,
    /// Otherwise some places may lie outside the adjoint. Only zeros go there.
    pub is_inside: bool,
}

/// Where the elements go on one axis. `axis` is one of the source's, whose index 0 goes to `first`.
#[derive(Clone, Copy)]
pub enum Place {
    Fixed(Value),
    Stepped {
        axis: usize,
        first: Value,
        step: i64,
    },
    /// Modulo the length of the source's axis.
    Rotated {
        axis: usize,
        first: Value,
    },
}

impl Term {
    /// An element or sub-array at an index that is in range.
    pub fn at(b: &mut Builder, index: &[Value], source: Value) -> Self {
        let first = b.index(0);
        let cell = (0..b.extents(source).len()).map(|axis| Place::Stepped {
            axis,
            first,
            step: 1,
        });
        Self {
            source,
            places: index
                .iter()
                .copied()
                .map(Place::Fixed)
                .chain(cell)
                .collect(),
            is_inside: true,
        }
    }

    /// The first `count` rows of an array, which go to the rows from `first` on.
    pub fn rows(b: &mut Builder, array: Value, first: Value, count: Value) -> Self {
        let extents = [&[count], &b.extents(array)[1..]].concat();
        let source = b.tabulate(&extents, |b, index| b.sel(array, index));
        let mut term = Self::at(b, &[], source);
        term.places[0] = Place::Stepped {
            axis: 0,
            first,
            step: 1,
        };
        term
    }

    /// The index, if it is one element that is known to exist.
    pub fn element(&self) -> Option<Vec<Value>> {
        let fixed = |place: &Place| match *place {
            Place::Fixed(at) if self.is_inside => Some(at),
            _ => None,
        };
        self.places.iter().map(fixed).collect()
    }

    fn has_fixed_place(&self) -> bool {
        self.places
            .iter()
            .any(|place| matches!(place, Place::Fixed(_)))
    }

    /// The box around its places.
    fn hull(&self, b: &mut Builder) -> Vec<Axis> {
        let hull = |&place: &Place| match place {
            Place::Fixed(lower) => Axis {
                lower,
                upper: b.plus(lower, 1),
            },
            Place::Rotated { axis, .. } => b.axis_to(b.extents(self.source)[axis]),
            Place::Stepped { axis, first, step } => {
                let length = b.affine(b.extents(self.source)[axis]);
                let last = b.from_affine(b.affine(first).plus_scaled(&(length - 1), step));
                let (lower, highest) = if step > 0 {
                    (first, last)
                } else {
                    (last, first)
                };
                Axis {
                    lower,
                    upper: b.plus(highest, 1),
                }
            }
        };
        self.places.iter().map(hull).collect()
    }

    /// Whether it covers all of an array but a border.
    fn nearly_covers(&self, b: &mut Builder, extents: &[Value]) -> bool {
        let hull = self.hull(b);
        let is_near = |(axis, &extent): (&Axis, &Value)| {
            // A length is often `max(n - 2, 0)`.
            let uncovered = b.affine(extent) - b.affine(axis.upper) + b.affine(axis.lower);
            b.proves(&(-uncovered + 8))
        };
        !self.has_fixed_place() && hull.iter().zip(extents).all(is_near)
    }

    fn is_whole(&self, b: &Builder, extents: &[Value]) -> bool {
        self.places.iter().enumerate().all(|(position, place)| {
            matches!(*place, Place::Stepped { axis, first, step: 1 }
                if axis == position && b.as_integer(first) == Some(0) && b.proves_equal(b.extents(self.source)[axis], extents[axis]))
        })
    }

    /// What it adds at an index of the adjoint. The fixed places are taken to agree.
    fn share(&self, b: &mut Builder, index: &[Value]) -> Value {
        let lengths = b.extents(self.source).to_vec();
        let (mut conditions, mut own) = (Vec::new(), lengths.clone());
        for (&place, &at) in self.places.iter().zip(index) {
            match place {
                Place::Fixed(_) => {}
                Place::Stepped { axis, first, step } => {
                    let distance = b.from_affine((b.affine(at) - b.affine(first)) * step.signum());
                    let (step, nothing) = (b.index(step.abs()), b.index(0));
                    let span = b.mul(lengths[axis], step);
                    let rest = b.binary(BinaryOp::Mod, distance, step);
                    conditions.push(b.within(
                        distance,
                        Axis {
                            lower: nothing,
                            upper: span,
                        },
                    ));
                    conditions.push(b.binary(BinaryOp::Eq, rest, nothing));
                    own[axis] = b.binary(BinaryOp::Div, distance, step);
                }
                Place::Rotated { axis, first } => {
                    let distance = b.sub(at, first);
                    conditions.push(b.less(at, lengths[axis]));
                    own[axis] = b.binary(BinaryOp::Mod, distance, lengths[axis]);
                }
            }
        }
        let exists = b.all(conditions);
        sel_or_zero(b, exists, self.source, |_| own)
    }

    /// Adds it in place, at a cost that does not depend on the size of `sum`.
    fn add_to(&self, b: &mut Builder, sum: Value) -> Value {
        let (mut axes, mut conditions) = (self.hull(b), Vec::new());
        let whole = axes_of(b, sum);
        for ((axis, place), whole) in axes
            .iter_mut()
            .zip(&self.places)
            .zip(whole)
            .filter(|_| !self.is_inside)
        {
            match place {
                Place::Fixed(at) => conditions.push(b.within(*at, whole)),
                _ => {
                    *axis = Axis {
                        lower: b.max(axis.lower, whole.lower),
                        upper: b.min(axis.upper, whole.upper),
                    }
                }
            }
        }
        let raised = |b: &mut Builder, index: &[Value]| {
            let (old, share) = (b.sel(sum, index), self.share(b, index));
            plus(b, old, share)
        };
        let add = |b: &mut Builder| {
            if b.ty(self.source).is_counted() {
                return vec![over(b, &axes, Output::Into(sum), raised)];
            }
            let index = axes.iter().map(|axis| axis.lower).collect_vec();
            let element = raised(b, &index);
            vec![b.update(sum, &index, element)]
        };
        let exists = b.all(conditions);
        b.choose(exists, add, |_| vec![sum])[0]
    }
}

/// The sum of an array of type `ty`, if there is one, and some terms.
pub fn add_up(b: &mut Builder, ty: &Type, stored: Option<Value>, terms: Vec<Term>) -> Value {
    let extents = ty.extents();
    if let Some(columns) = columns(b, extents, &terms).filter(|_| stored.is_none()) {
        return from_columns(b, ty, &terms, &columns);
    }
    let (mut together, mut apart) = (Vec::new(), Vec::new());
    for term in terms {
        // A new array is written in full anyway.
        let is_wide = if stored.is_some() {
            term.nearly_covers(b, extents)
        } else {
            !term.has_fixed_place()
        };
        if is_wide && together.len() < MOST_IN_ONE_PASS {
            together.push(term)
        } else {
            apart.push(term)
        }
    }
    let sum = match (stored, &together[..]) {
        (None, []) => zeros(b, ty),
        (None, [only]) if only.is_whole(b, extents) => b.reshape(only.source, extents),
        (Some(sum), []) => sum,
        _ => {
            let axes = b.axes_to(extents);
            over(
                b,
                &axes,
                stored.map_or(Output::Fresh, Output::Into),
                |b, index| {
                    let nothing = zero(b, b.element(together[0].source));
                    let added = together.iter().fold(nothing, |sum, term| {
                        let share = term.share(b, index);
                        plus(b, sum, share)
                    });
                    let old = stored.map_or(nothing, |sum| b.sel(sum, index));
                    plus(b, old, added)
                },
            )
        }
    };
    apart.iter().fold(sum, |sum, term| term.add_to(b, sum))
}

/// The column that each term fills, if all do so in a short last axis.
fn columns(b: &Builder, extents: &[Value], terms: &[Term]) -> Option<Vec<i64>> {
    let (&last, leading) = extents.split_last()?;
    b.as_integer(last)
        .filter(|width| (1..=MOST_COLUMNS).contains(width) && !leading.is_empty())?;
    let column = |term: &Term| match term.places.split_last()? {
        (&Place::Fixed(at), others)
            if !others.iter().any(|place| matches!(place, Place::Fixed(_))) =>
        {
            b.as_integer(at)
        }
        _ => None,
    };
    terms.iter().map(column).collect()
}

/// Makes whole rows, where each column would take a pass of its own.
fn from_columns(b: &mut Builder, ty: &Type, terms: &[Term], columns: &[i64]) -> Value {
    let (&last, leading) = ty.extents().split_last().expect("it has columns");
    let width = b.as_integer(last).expect("they are few");
    let (axes, scalar) = (b.axes_to(leading), b.element(terms[0].source));
    over(b, &axes, Output::Fresh, |b, index| {
        let element = |column: i64| {
            let own = terms.iter().zip(columns).filter(|&(_, &own)| own == column);
            own.fold(zero(b, scalar), |sum, (term, _)| {
                let share = term.share(b, index);
                plus(b, sum, share)
            })
        };
        let row = (0..width).map(element).collect();
        b.pack(scalar, &[width], row)
    })
}
