//! Turns an update of nearly all of an array, or of a new constant one, into a new array.
//!
//!     with { (. < iv < .) : e; } : modarray(a)   ==>   { iv -> 0 < iv < shape(a) - 1 ? e : a[iv] }
//!
//! Always legal. Pays because `a` need not be copied first when `e` reads it, and the result can be folded;
//! if nothing stands in the way, it still reuses the storage of `a`. An accumulation stays, or its loop would lose its threads.

use itertools::Itertools;
use saccade_ir::*;

use crate::pass::Pass;

pub const WIDEST_BORDER: i64 = 4;
/// Beside a shorter axis, a border is not a small part.
const SHORTEST_AXIS: i64 = 32;

pub fn rebuild<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::With(with) = &statement.op else {
        return false;
    };
    let values = pass.values;
    // Folds stay as they are, so the box must not grow.
    let has_folds = with.has_folds();
    let arrays = with.outputs.iter().filter(|output| output.is_array());
    let Some(old_bases) = arrays
        .map(|output| output.operand())
        .collect::<Option<Vec<_>>>()
    else {
        return false;
    };
    if statement.has_lasting_effect()
        || old_bases.iter().any(|base| pass.accumulated.contains(base))
        || !old_bases
            .iter()
            .map(|&base| values.extents(base))
            .all_equal()
        || old_bases.is_empty()
        || with.combine.is_some()
    {
        return false;
    }
    // A border's condition would hide a contraction.
    let has_long_loop = with.body.any(&|inner| match &inner.op {
        Op::With(fold) => values.static_volume(&fold.axes).is_none(),
        Op::For { axis, .. } => values.static_length(*axis).is_none(),
        _ => false,
    });
    let is_listed = with
        .body
        .results
        .iter()
        .all(|&cell| matches!(values.definition(cell), Some(Expr::Pack(_))));
    let (axes, bases) = (pass.copier.axes(&with.axes), pass.copier.values(&old_bases));
    // All of a new constant array is written anyway.
    let is_fill = |&base: &Value| {
        pass.fills.contains(&base)
            && pass.uses[base.index()] == 1
            && values.extents(base).len() == axes.len()
    };
    let fills_anyway = old_bases.iter().all(is_fill)
        && !has_long_loop
        && !has_folds
        && axes.iter().all(|&axis| {
            pass.copier
                .builder
                .static_length(axis)
                .is_none_or(|length| length >= SHORTEST_AXIS)
        })
        && pass.holds_box(old_bases[0], &axes);
    // Several arrays with borders could not all keep their storage in a loop, but the caller may still hold an argument.
    let parameters = &pass.copier.source.body.params;
    let is_new_anyway = !has_folds
        && (old_bases.len() == 1 || old_bases.iter().all(|base| parameters.contains(base)));
    let (builder, base) = (pass.builder(), bases[0]);
    let (extents, cell) = builder.extents(base).split_at(axes.len());
    let (extents, cell) = (extents.to_vec(), cell.to_vec());
    let nearly_covers = |(&axis, &extent): (&Axis, &Value)| {
        let is_long = builder
            .static_length(axis)
            .is_none_or(|length| length >= SHORTEST_AXIS);
        let widest = if is_new_anyway && is_long && (cell.is_empty() || is_listed) && !has_long_loop
        {
            WIDEST_BORDER
        } else {
            0
        };
        let borders = [
            builder.affine(axis.lower),
            builder.affine(extent) - builder.affine(axis.upper),
        ];
        borders
            .into_iter()
            .all(|border| builder.proves(&border) && builder.proves(&(-border + widest)))
    };
    if !fills_anyway && !axes.iter().zip(&extents).all(nearly_covers) {
        return false;
    }
    let whole = builder.axes_to(&extents);
    let body = pass.over(&whole, |pass, index| {
        if has_folds {
            return pass.inline(&with.body, index);
        }
        let inside: Vec<_> = index
            .iter()
            .zip(&axes)
            .map(|(&index, &axis)| pass.builder().within(index, axis))
            .collect();
        let inside = pass.builder().all(inside);
        pass.choose(inside, |pass, inside| {
            if inside {
                pass.inline(&with.body, index)
            } else {
                bases
                    .iter()
                    .map(|&base| old_cell(pass.builder(), base, index, is_listed))
                    .collect()
            }
        })
    });
    let rebuilt = |&output: &Output| {
        if output.is_array() {
            Output::Fresh
        } else {
            pass.copier.output(output)
        }
    };
    let outputs = with.outputs.iter().map(rebuilt).collect();
    let results = pass.builder().with(
        With {
            axes: whole,
            body,
            outputs,
            combine: None,
        },
        &vec![cell; bases.len()],
    );
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks.add(
        statement.site,
        "replaces nearly all elements, so is built as a new array",
    );
    true
}

/// A list of scalars is no array in the vector lanes, as a view would be.
fn old_cell(builder: &mut Builder, array: Value, index: &[Value], is_listed: bool) -> Value {
    let shape: Option<Vec<i64>> = builder.extents(array)[index.len()..]
        .iter()
        .map(|&extent| builder.as_integer(extent))
        .collect();
    let Some(shape) = shape.filter(|_| is_listed) else {
        return builder.sel(array, index);
    };
    let mut elements = Vec::new();
    for offsets in shape
        .iter()
        .map(|&extent| 0..extent)
        .multi_cartesian_product()
    {
        let within = offsets
            .into_iter()
            .map(|offset| builder.index(offset))
            .collect_vec();
        elements.push(builder.sel(array, &[index, &within].concat()));
    }
    builder.pack(builder.element(array), &shape, elements)
}
