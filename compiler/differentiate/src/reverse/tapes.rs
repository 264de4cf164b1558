//! Tapes, which keep some values for each iteration of a loop, and the means to carry them through loops.

use itertools::Itertools;
use saccade_ir::*;

use crate::arrays::{over, restored, retyped, storable};

/// Which extents of a carried array may change from one iteration to the next.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Fixed,
    Growing,
    Free,
}

impl Shape {
    fn changing(self, rank: usize) -> usize {
        match self {
            Self::Fixed => 0,
            Self::Growing => 1,
            Self::Free => rank,
        }
    }
}

/// Some new values that cross the border of a region together.
pub trait Bundle: Clone {
    fn each(&mut self, visit: &mut dyn FnMut(&mut Value, Shape));

    fn values(mut self) -> Vec<Value> {
        let mut values = Vec::new();
        self.each(&mut |value, _| values.push(*value));
        values
    }

    /// Undoes [`Self::values`].
    fn replace(&mut self, values: &[Value]) {
        let mut values = values.iter();
        self.each(&mut |value, _| *value = *values.next().expect("each has a new value"));
    }

    /// What a loop carries for it: each array after its changing extents.
    fn carriers(&self, b: &Builder) -> Vec<Value> {
        let mut carriers = Vec::new();
        self.clone().each(&mut |value, shape| {
            let extents = b.extents(*value);
            carriers.extend(&extents[..shape.changing(extents.len())]);
            carriers.push(*value);
        });
        carriers
    }

    /// The same bundle in new parameters of the open loop.
    fn params(&self, b: &mut Builder) -> Self {
        let mut params = self.clone();
        params.each(&mut |value, shape| {
            let mut ty = b.ty(*value).clone();
            match &mut ty {
                Type::Buffer(..) => unreachable!("only the loop IR has buffers"),
                Type::Array(_, extents) => {
                    let changing = shape.changing(extents.len());
                    extents[..changing].fill_with(|| b.param(Type::Extent));
                }
                Type::Extent => ty = Type::INDEX,
                Type::Scalar(_) | Type::Handle => {}
            }
            *value = b.param(ty);
        });
        params
    }

    /// The same bundle in the results of a loop that carried it.
    fn with_carriers(&self, b: &Builder, carriers: &[Value]) -> Self {
        let (mut bundle, mut carriers) = (self.clone(), carriers.iter());
        bundle.each(&mut |value, shape| {
            *value = *carriers
                .nth(shape.changing(b.extents(*value).len()))
                .expect("the loop carried it");
        });
        bundle
    }
}

impl Bundle for (Value, Shape) {
    fn each(&mut self, visit: &mut dyn FnMut(&mut Value, Shape)) {
        visit(&mut self.0, self.1);
    }
}

impl<B: Bundle> Bundle for Vec<B> {
    fn each(&mut self, visit: &mut dyn FnMut(&mut Value, Shape)) {
        self.iter_mut().for_each(|part| part.each(visit));
    }
}

impl<A: Bundle, B: Bundle> Bundle for (A, B) {
    fn each(&mut self, visit: &mut dyn FnMut(&mut Value, Shape)) {
        self.0.each(visit);
        self.1.each(visit);
    }
}

/// Builds a counted loop that carries a bundle.
pub fn repeat_bundle<'a, R: Rewriter<'a>, B: Bundle>(
    this: &mut R,
    axis: Axis,
    start: B,
    body: impl FnOnce(&mut R, Value, B) -> B,
) -> B {
    let b = this.builder();
    let inits = start.carriers(b);
    let index = b.open_loop(&[axis])[0];
    let params = start.params(b);
    let next = body(this, index, params);
    let b = this.builder();
    let body = b.close(next.carriers(b));
    let results = b.push_loop(Op::For { axis, inits, body });
    start.with_carriers(b, &results)
}

pub fn unset(b: &mut Builder, scalar: Scalar, rows: Value, cell: &[Value]) -> Value {
    b.expr(Expr::Unset, Type::Array(scalar, [&[rows], cell].concat()))
}

/// The array with at least `rows` rows. It doubles, so that growing takes amortised constant time.
pub fn reserve(b: &mut Builder, array: Value, rows: Value) -> Value {
    let mut extents = b.extents(array).to_vec();
    let present = extents[0];
    let is_short = b.less(present, rows);
    let grow = |b: &mut Builder| {
        extents[0] = b.from_affine(b.affine(rows) * 2 + 6);
        let first = b.index(0);
        vec![b.expr(
            Expr::Resize(array, first, present),
            Type::Array(b.element(array), extents),
        )]
    };
    b.choose(is_short, grow, |_| vec![array])[0]
}

#[derive(Clone)]
pub struct Tape {
    columns: Vec<Column>,
    /// Its length is not known beforehand.
    grows: bool,
}

#[derive(Clone)]
struct Column {
    /// A value for each iteration, or else where that starts in the heap.
    rows: Value,
    /// Arrays whose shape changes lie end to end, up to the second value.
    heap: Option<(Value, Value)>,
}

impl Bundle for Tape {
    fn each(&mut self, visit: &mut dyn FnMut(&mut Value, Shape)) {
        for Column { rows, heap } in &mut self.columns {
            visit(
                rows,
                if self.grows {
                    Shape::Growing
                } else {
                    Shape::Fixed
                },
            );
            if let Some((elements, top)) = heap {
                visit(elements, Shape::Growing);
                visit(top, Shape::Fixed);
            }
        }
    }
}

impl Tape {
    /// For values like these. A tape without a length grows.
    pub fn new(b: &mut Builder, like: &[(Value, Shape)], length: Option<Value>) -> Self {
        let nothing = b.index(0);
        let rows = length.unwrap_or(nothing);
        let column = |&(value, shape): &(Value, Shape)| {
            let value = storable(b, value);
            let (scalar, cell) = (b.element(value), b.extents(value).to_vec());
            match shape {
                Shape::Fixed => Column {
                    rows: unset(b, scalar, rows, &cell),
                    heap: None,
                },
                _ => Column {
                    rows: unset(b, Scalar::I64, rows, &[]),
                    heap: Some((unset(b, scalar, nothing, &[]), nothing)),
                },
            }
        };
        Self {
            columns: like.iter().map(column).collect(),
            grows: length.is_none(),
        }
    }

    pub fn write(mut self, b: &mut Builder, row: Value, values: &[Value]) -> Self {
        for (Column { rows, heap }, &value) in self.columns.iter_mut().zip(values) {
            let mut entry = value;
            if let Some((elements, top)) = heap {
                let extents = b.extents(value).to_vec();
                let count = b.product(&extents);
                let (flat, part) = (
                    b.reshape(value, &[count]),
                    Axis {
                        lower: *top,
                        upper: b.add(*top, count),
                    },
                );
                let room = reserve(b, *elements, part.upper);
                *elements = over(b, &[part], Output::Into(room), |b, index| {
                    let offset = b.sub(index[0], part.lower);
                    b.sel(flat, &[offset])
                });
                entry = std::mem::replace(top, part.upper);
            }
            if self.grows {
                let needed = b.plus(row, 1);
                *rows = reserve(b, *rows, needed);
            }
            let entry = storable(b, entry);
            let cell = Type::of_shape(b.element(*rows), b.extents(*rows)[1..].to_vec());
            let entry = retyped(b, entry, &cell);
            *rows = b.update(*rows, &[row], entry);
        }
        self
    }

    pub fn read(&self, b: &mut Builder, column: usize, row: Value, ty: &Type) -> Value {
        let Column { rows, heap } = self.columns[column];
        let entry = b.sel(rows, &[row]);
        let Some((elements, _)) = heap else {
            return restored(b, entry, ty);
        };
        let (start, axes) = (restored(b, entry, &Type::INDEX), b.axes_to(ty.extents()));
        over(b, &axes, Output::Fresh, |b, index| {
            let offset = b.ravel(index, ty.extents());
            let at = b.add(start, offset);
            b.sel(elements, &[at])
        })
    }
}

pub fn fixed(values: &[Value]) -> Vec<(Value, Shape)> {
    values
        .iter()
        .map(|&value| (value, Shape::Fixed))
        .collect_vec()
}
