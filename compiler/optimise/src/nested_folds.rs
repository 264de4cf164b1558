//! Merges a fold of folds by one operator into a fold with more axes.
//!
//!     sum({ [p] -> sum({ [q] -> e | [q] < [n] }) | [p] < [m] })   ==>   sum({ [p,q] -> e | [p,q] < [m,n] })
//!
//! Legal when the inner box does not depend on the outer index, and the inner start value may count once instead
//! of `m` times. Pays by giving a contraction, or the threads, all the axes.

use saccade_ir::*;

use crate::pass::{Pass, are_cheap, definition_in, others};

pub fn merge<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::With(outer) = &statement.op else {
        return false;
    };
    let [Output::Fold(op, start)] = outer.outputs[..] else {
        return false;
    };
    let Some(inner_statement) = definition_in(&outer.body, outer.body.results[0]) else {
        return false;
    };
    let Op::With(inner) = &inner_statement.op else {
        return false;
    };
    let [Output::Fold(inner_op, inner_start)] = inner.outputs[..] else {
        return false;
    };
    let values = pass.values;
    let inside = outer.body.defined();
    let is_neutral = values
        .as_literal(inner_start)
        .is_some_and(|literal| literal.binary(op, literal) == Some(literal));
    if inner_op != op
        || !(is_neutral || op.is_idempotent() && !inside.contains(&inner_start))
        || pass.settings.strict_float && values.element(start).is_real()
        || inner
            .axes
            .iter()
            .any(|axis| inside.contains(&axis.lower) || inside.contains(&axis.upper))
        || pass.uses[inner_statement.results[0].index()] != 1
        || statement.effect() != Effect::None
        || outer
            .body
            .params
            .iter()
            .any(|&index| slides_with(inner_statement, index, values))
        || !are_cheap(others(&outer.body, inner_statement), values)
    {
        return false;
    }
    let (outer_axes, inner_axes) = (pass.copier.axes(&outer.axes), pass.copier.axes(&inner.axes));
    let (start, inner_start) = (pass.copier.value(start), pass.copier.value(inner_start));
    let builder = pass.builder();
    // The checks between the two folds guard the result even when the inner one is empty.
    let (runs, inner_runs) = (
        builder.is_inhabited(&outer_axes),
        builder.is_inhabited(&inner_axes),
    );
    if others(&outer.body, inner_statement).any(Statement::may_fail)
        && builder.decide(inner_runs) != Some(true)
    {
        return false;
    }
    let both = builder.binary(op, start, inner_start);
    let outputs = vec![Output::Fold(op, builder.select(runs, both, start))];
    let axes = [outer_axes, inner_axes].concat();
    let body = pass.over(&axes, |pass, index| {
        let (outer_index, inner_index) = index.split_at(outer.axes.len());
        pass.copier.bind_all(&outer.body.params, outer_index);
        pass.statements(others(&outer.body, inner_statement));
        pass.inline(&inner.body, inner_index)
    });
    let results = pass.builder().plain_with(axes, body, outputs);
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks
        .add(statement.site, "merged with the fold that is its element");
    true
}

/// Whether it is a loop that makes scalars of a window that slides with an index. The lanes then do better across that index than within it.
fn slides_with(statement: &Statement, index: Value, values: &Values) -> bool {
    let (mut within, mut gives_scalars, mut slides) = (Vec::new(), true, false);
    statement.walk(&mut |own| {
        match &own.op {
            Op::With(with) => within.extend(with.body.params.last()),
            Op::For { body, .. } => within.push(body.params[0]),
            Op::Pure(Expr::Sel(_, subscripts)) => {
                let column = values.affine(subscripts[subscripts.len() - 1]);
                slides |= column.coefficient(index) == 1
                    && within.iter().any(|&own| column.coefficient(own) != 0);
            }
            _ => {}
        }
        gives_scalars &= !own
            .results
            .iter()
            .any(|&result| values.ty(result).is_counted());
    });
    gives_scalars && slides
}

/// Drops the axes that have one index: of a fold, or of new arrays whose elements hold loops, which are then reshaped.
pub fn drop_single_axes<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::With(with) = &statement.op else {
        return false;
    };
    let is_single = |axis: &Axis| pass.values.static_length(*axis) == Some(1);
    let kept: Vec<usize> = (0..with.axes.len())
        .filter(|&at| !is_single(&with.axes[at]))
        .collect();
    let is_new = |(output, &element): (&Output, &Value)| {
        *output == Output::Fresh && !pass.values.ty(element).is_counted() && with.body.has_loop()
    };
    let is_plain = with
        .outputs
        .iter()
        .zip(&with.body.results)
        .all(|pair| !pair.0.is_array() || is_new(pair));
    if kept.is_empty() || kept.len() == with.axes.len() || !is_plain {
        return false;
    }
    let all = pass.copier.axes(&with.axes);
    let axes: Vec<Axis> = kept.iter().map(|&at| all[at]).collect();
    let outputs = with
        .outputs
        .iter()
        .map(|&output| pass.copier.output(output))
        .collect();
    let body = pass.over(&axes, |pass, own| {
        let mut index: Vec<Value> = all.iter().map(|axis| axis.lower).collect();
        kept.iter().zip(own).for_each(|(&at, &own)| index[at] = own);
        pass.inline(&with.body, &index)
    });
    let combine = pass.combine(with);
    let cells = vec![Vec::new(); with.outputs.len()];
    let results = pass.builder().with(
        With {
            axes,
            body,
            outputs,
            combine,
        },
        &cells,
    );
    pass.bind_with_types(statement, &results);
    true
}

/// Lets a fold over a slice count in the subscripts of the array, as a `for` loop over the same elements would.
pub fn shift_index<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let (Op::With(with), values) = (&statement.op, pass.values) else {
        return false;
    };
    let (&[axis], [Output::Fold(..)]) = (&with.axes[..], &with.outputs[..]) else {
        return false;
    };
    let index = with.body.params[0];
    let mut offsets = Vec::new();
    with.body.walk(&mut |inner| match &inner.op {
        Op::Pure(Expr::Affine(form)) if form.coefficient(index) == 1 => offsets.push(Affine {
            constant: 0,
            ..form.without(index)
        }),
        _ => {}
    });
    let Some(offset) = offsets
        .first()
        .filter(|first| !first.terms.is_empty() && offsets.iter().all(|other| other == *first))
    else {
        return false;
    };
    let (inside, context) = (with.body.defined(), pass.contexts().around(&with.body));
    // Within a with-loop, bounds that move keep the fold out of the lanes, unless they are a triangle's anyway.
    let end = values.affine(axis.upper) + offset.clone();
    let makes_a_triangle = !context
        .indices
        .iter()
        .any(|&outer| end.coefficient(outer) != 0)
        && context
            .indices
            .last()
            .is_some_and(|&last| offset.coefficient(last) == 0);
    if offsets.len() != pass.uses[index.index()] as usize
        || values.static_length(axis).is_some()
        || context.is_in_with_loop && !makes_a_triangle
        || context.indices.is_empty()
        || offset.atoms().any(|atom| inside.contains(&atom))
    {
        return false;
    }
    let (offset, old, outputs) = (
        pass.copier.form(offset),
        pass.copier.axis(axis),
        vec![pass.copier.output(with.outputs[0])],
    );
    let builder = pass.builder();
    let axes = vec![Axis {
        lower: builder.add(old.lower, offset),
        upper: builder.add(old.upper, offset),
    }];
    let body = pass.over(&axes, |pass, shifted| {
        let index = pass.builder().sub(shifted[0], offset);
        pass.inline(&with.body, &[index])
    });
    let results = pass.builder().plain_with(axes, body, outputs);
    pass.copier.bind_all(&statement.results, &results);
    true
}
