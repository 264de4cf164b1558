//! Which arrays may be cut, along which axis, and how much work a loop is.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_ir::*;

/// An axis of at most this constant length is cut only if no other is longer.
const SHORT_AXIS: i64 = 16;
/// An array of at most this constant size is always replicated.
const SMALL_ARRAY: i64 = 64;
/// Stands for the iterations of a loop whose bounds are not known beforehand, and for the work of a call.
const GUESSED_ITERATIONS: i64 = 64;
/// Estimates stop growing here, so that their products cannot overflow.
const CEILING: i64 = 1 << 30;

/// `None` stands for a length that is known only at run time.
pub type Length = Option<i64>;

pub fn is_long(length: Length) -> bool {
    length.is_none_or(|length| length > SHORT_AXIS)
}

pub fn lengths_of_array(values: &Values, array: Value) -> Vec<Length> {
    values
        .extents(array)
        .iter()
        .map(|&extent| values.as_integer(extent))
        .collect()
}

pub fn lengths_of_box(values: &Values, axes: &[Axis]) -> Vec<Length> {
    axes.iter()
        .map(|&axis| values.static_length(axis))
        .collect()
}

pub fn is_small(lengths: &[Length]) -> bool {
    let count = lengths
        .iter()
        .try_fold(1i64, |count, &length| Some(count.saturating_mul(length?)));
    count.is_some_and(|count| count <= SMALL_ARRAY)
}

/// Whether it is an array that directing code holds as a handle.
pub fn is_large(values: &Values, value: Value) -> bool {
    !is_small(&lengths_of_array(values, value))
}

/// The first long axis, if few planes lie before it. Nine planes of a million points are not cut into nine.
pub fn cut_axis(lengths: &[Length]) -> usize {
    let first_long = lengths.iter().position(|&length| is_long(length));
    first_long
        .filter(|&axis| is_small(&lengths[..axis]))
        .unwrap_or(0)
}

pub fn axis_of_array(values: &Values, array: Value) -> usize {
    cut_axis(&lengths_of_array(values, array))
}

/// How many long axes there are. It stands for the size where the extents are unknown.
pub fn degree(lengths: &[Length]) -> usize {
    let long = lengths.iter().filter(|&&length| is_long(length)).count();
    long.max(usize::from(!is_small(lengths)))
}

pub fn degree_of_array(values: &Values, array: Value) -> usize {
    degree(&lengths_of_array(values, array))
}

pub fn with_extent(ty: &Type, axis: usize, extent: Value) -> Type {
    let mut ty = ty.clone();
    if let Type::Array(_, extents) = &mut ty {
        extents[axis] = extent;
    }
    ty
}

/// The size of the sub-arrays that so many subscripts select.
pub fn bytes(builder: &mut Builder, ty: &Type, subscripts: usize) -> Value {
    let count = builder.product(&ty.extents()[subscripts..]);
    builder.times(count, ty.element().expect("it is an array").bytes() as i64)
}

/// The number of planes before an axis, and the bytes of one row along it.
pub fn planes_and_row(builder: &mut Builder, ty: &Type, axis: usize) -> [Value; 2] {
    [
        builder.product(&ty.extents()[..axis]),
        bytes(builder, ty, axis + 1),
    ]
}

pub fn at_least(builder: &mut Builder, value: Value, least: i64) -> Value {
    let least = builder.index(least);
    builder.max(value, least)
}

pub fn at_most(builder: &mut Builder, value: Value, most: i64) -> Value {
    let most = builder.index(most);
    builder.min(value, most)
}

/// The `number`th stretch of `size` indices of an axis.
pub fn stretch(builder: &mut Builder, axis: Axis, number: Value, size: Value) -> Axis {
    let offset = builder.mul(number, size);
    builder.assume_non_negative(builder.affine(offset));
    let lower = builder.add(axis.lower, offset);
    let end = builder.add(lower, size);
    Axis {
        lower,
        upper: builder.min(end, axis.upper),
    }
}

pub fn capped_product(builder: &mut Builder, factors: impl IntoIterator<Item = Value>) -> Value {
    let one = builder.index(1);
    factors.into_iter().fold(one, |product, factor| {
        let factor = at_most(builder, factor, CEILING);
        let factor = at_least(builder, factor, 0);
        let product = builder.mul(product, factor);
        at_most(builder, product, CEILING)
    })
}

/// About how many elements one run of a loop's body visits. It depends only on extents.
pub fn weight(copier: &mut Copier, body: &Region) -> Value {
    weight_within(copier, body, &body.defined())
}

fn weight_within(copier: &mut Copier, region: &Region, inside: &FxHashSet<Value>) -> Value {
    let mut heaviest = copier.builder.index(1);
    for statement in &region.statements {
        let guess = copier.builder.index(GUESSED_ITERATIONS);
        let mut length = |axis: Axis| copier.greatest_length(axis, inside).unwrap_or(guess);
        let mut factors = match &statement.op {
            Op::With(with) => with.axes.iter().copied().map(length).collect_vec(),
            Op::For { axis, .. } => vec![length(*axis)],
            Op::While { .. } | Op::Call { .. } => vec![guess],
            Op::If { .. } => Vec::new(),
            _ => continue,
        };
        let inner = statement
            .op
            .regions()
            .map(|inner| weight_within(copier, inner, inside))
            .collect_vec();
        factors.extend(inner.into_iter().reduce(|a, b| copier.builder.max(a, b)));
        let own = capped_product(&mut copier.builder, factors);
        heaviest = copier.builder.max(heaviest, own);
    }
    heaviest
}
