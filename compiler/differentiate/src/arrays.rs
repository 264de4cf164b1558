//! Small pieces of code on arrays that several parts build.

use itertools::Itertools;
use saccade_ir::*;

/// An array of zeros up to this size is a constant, whose elements the builder then keeps apart.
const LARGEST_CONSTANT: i64 = 16;

pub fn zero(b: &mut Builder, scalar: Scalar) -> Value {
    b.literal(Literal::zero(scalar))
}

pub fn is_zero(b: &Builder, value: Value) -> bool {
    b.as_literal(value)
        .is_some_and(|literal| literal.as_real() == 0.0)
}

/// A sum of reals, without the terms that are known to be zero.
pub fn plus(b: &mut Builder, x: Value, y: Value) -> Value {
    match (is_zero(b, x), is_zero(b, y)) {
        (true, _) => y,
        (_, true) => x,
        _ => b.add(x, y),
    }
}

pub fn zeros(b: &mut Builder, ty: &Type) -> Value {
    let scalar = ty.element().expect("a handle has no derivative");
    let zero = zero(b, scalar);
    let shape: Option<Vec<_>> = ty
        .extents()
        .iter()
        .map(|&extent| b.as_integer(extent))
        .collect();
    let count = |shape: &[i64]| {
        shape
            .iter()
            .fold(1i64, |count, &extent| count.saturating_mul(extent))
    };
    match shape.filter(|shape| (1..=LARGEST_CONSTANT).contains(&count(shape))) {
        Some(shape) => b.pack(scalar, &shape, vec![zero; count(&shape) as usize]),
        None => b.tabulate(ty.extents(), |_, _| zero),
    }
}

pub fn zeros_like(b: &mut Builder, value: Value) -> Value {
    zeros(b, &b.ty(value).clone())
}

/// The value under the extents of `ty`, which equal its own.
pub fn retyped(b: &mut Builder, value: Value, ty: &Type) -> Value {
    let mut pairs = b.extents(value).iter().zip(ty.extents());
    if pairs.all(|(&own, &wanted)| b.proves_equal(own, wanted)) {
        value
    } else {
        b.reshape(value, ty.extents())
    }
}

/// Each value after its extents.
pub fn with_extents(b: &Builder, values: &[Value]) -> Vec<Value> {
    values
        .iter()
        .flat_map(|&value| b.extents(value).iter().copied().chain([value]))
        .collect()
}

/// Parameters for a value of this element type and rank that comes after its extents.
pub fn param_with_extents(b: &mut Builder, scalar: Scalar, rank: usize) -> Value {
    let extents = (0..rank).map(|_| b.param(Type::Extent)).collect();
    b.param(Type::of_shape(scalar, extents))
}

pub fn axes_of(b: &mut Builder, array: Value) -> Vec<Axis> {
    with_cell_axes(b, &[], array)
}

pub fn lengths(b: &mut Builder, axes: &[Axis]) -> Vec<Value> {
    axes.iter().map(|&axis| b.length(axis)).collect()
}

/// The index in a box that lies this far from its corner.
pub fn from_corner(b: &mut Builder, axes: &[Axis], offsets: &[Value]) -> Vec<Value> {
    axes.iter()
        .zip(offsets)
        .map(|(axis, &offset)| b.add(axis.lower, offset))
        .collect()
}

pub fn to_corner(b: &mut Builder, axes: &[Axis], index: &[Value]) -> Vec<Value> {
    axes.iter()
        .zip(index)
        .map(|(axis, &at)| b.sub(at, axis.lower))
        .collect()
}

/// The box of the cells of `array` whose leading subscripts lie in `leading`.
pub fn with_cell_axes(b: &mut Builder, leading: &[Axis], array: Value) -> Vec<Axis> {
    let cell = b.extents(array)[leading.len()..].to_vec();
    [leading, &b.axes_to(&cell)].concat()
}

/// Closes the open body of a with-loop.
pub fn close_with(
    b: &mut Builder,
    axes: &[Axis],
    elements: Vec<Value>,
    outputs: Vec<Output>,
) -> Vec<Value> {
    let fresh = outputs
        .iter()
        .zip(&elements)
        .filter(|(output, _)| **output == Output::Fresh);
    let cells = fresh
        .map(|(_, &element)| b.extents(element).to_vec())
        .collect_vec();
    let body = b.close(elements);
    b.with(
        With {
            axes: axes.to_vec(),
            body,
            outputs,
            combine: None,
        },
        &cells,
    )
}

/// A with-loop of one output.
pub fn over(
    b: &mut Builder,
    axes: &[Axis],
    output: Output,
    element: impl FnOnce(&mut Builder, &[Value]) -> Value,
) -> Value {
    let index = b.open_loop(axes);
    let element = element(b, &index);
    close_with(b, axes, vec![element], vec![output])[0]
}

/// An element that exists only if `exists`, and else zero.
pub fn sel_or_zero(
    b: &mut Builder,
    exists: Value,
    array: Value,
    index: impl FnOnce(&mut Builder) -> Vec<Value>,
) -> Value {
    let zero = zero(b, b.element(array));
    let read = |b: &mut Builder| {
        let index = index(b);
        vec![b.sel(array, &index)]
    };
    b.choose(exists, read, |_| vec![zero])[0]
}

/// A value as an array can hold it: there are no arrays of indices.
pub fn storable(b: &mut Builder, value: Value) -> Value {
    if b.element(value) == Scalar::Index {
        b.convert(value, Scalar::I64)
    } else {
        value
    }
}

/// Undoes [`storable`].
pub fn restored(b: &mut Builder, stored: Value, ty: &Type) -> Value {
    if ty.element() != Some(Scalar::Index) {
        return retyped(b, stored, ty);
    }
    if *ty != Type::Extent {
        return b.convert(stored, Scalar::Index);
    }
    // The clamp changes nothing, but shows later passes that this is an extent.
    let int = b.convert(stored, Scalar::I32);
    let (extent, least) = (b.to_index(int), b.index(0));
    b.max(extent, least)
}

/// Gets an index and the carried values, and gives their next values.
type Step<'s, R> = &'s mut dyn FnMut(&mut R, &[Value], Vec<Value>) -> Vec<Value>;

/// Sequential loops over a box, in row-major order.
pub fn repeat_over<'a, R: Rewriter<'a>>(
    this: &mut R,
    axes: &[Axis],
    outer: &[Value],
    inits: Vec<Value>,
    body: Step<R>,
) -> Vec<Value> {
    let Some((&axis, inner)) = axes.split_first() else {
        return body(this, outer, inits);
    };
    this.repeat(axis, inits, |this, index, carried| {
        repeat_over(this, inner, &[outer, &[index]].concat(), carried, body)
    })
}
