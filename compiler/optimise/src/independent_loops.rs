//! Turns a counted loop whose turns write different elements into a with-loop.
//!
//!     for (j = 1; j < n; j++) a[i,j] = a[i,j] * b[j];   ==>   with { ([i,1] <= [_,j] < [i+1,n]) : a[i,j] * b[j]; } : modarray(a)
//!
//! Legal when a turn reads only the element that it writes, and those that no turn writes. A loop around such a
//! with-loop joins it in the same way. Pays through vector lanes and threads.

use itertools::Itertools;
use saccade_ir::*;

use crate::accesses::{Survey, count_reads};
use crate::pass::{Pass, are_cheap, definition_in, others};

/// What one turn writes: for each axis of the array, an old subscript or the old axis of an inner with-loop.
struct Write<'a> {
    statement: &'a Statement,
    /// The old subscripts of the element that is written.
    own: Vec<Value>,
    /// For each axis, the old lower bound, and the upper one unless the length is one.
    bounds: Vec<(Value, Option<Value>)>,
}

fn find_write<'a>(body: &'a Region, values: &Values) -> Option<Write<'a>> {
    let (&[_, array], &[updated]) = (&body.params[..], &body.results[..]) else { return None };
    let statement = definition_in(body, updated)?;
    match &statement.op {
        Op::Pure(Expr::Update(source, own, new)) if *source == array && !values.ty(*new).is_counted() => Some(Write {
            statement,
            own: own.clone(),
            bounds: own.iter().map(|&subscript| (subscript, None)).collect(),
        }),
        Op::With(with) if with.outputs == [Output::Into(array)] && with.axes.len() == values.extents(array).len() => {
            let bounds = with
                .axes
                .iter()
                .map(|&axis| (axis.lower, (values.static_length(axis) != Some(1)).then_some(axis.upper)));
            are_cheap(others(body, statement), values).then(|| Write {
                statement,
                own: with.own_index(values),
                bounds: bounds.collect(),
            })
        }
        _ => None,
    }
}

pub fn recognise<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    convert(pass, statement).is_some()
}

fn convert<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> Option<()> {
    let Op::For { axis, inits, body } = &statement.op else { return None };
    let values = pass.values;
    let write = find_write(body, values)?;
    let (turn, array) = (body.params[0], body.params[1]);
    let inside = body.defined();
    let moves = |bound: &(Value, Option<Value>)| {
        inside.contains(&bound.0) || bound.1.is_some_and(|upper| inside.contains(&upper))
    };
    let (moving, &(subscript, None)) =
        write.bounds.iter().enumerate().filter(|pair| moves(pair.1)).exactly_one().ok()?
    else {
        return None;
    };
    let subscript = values.affine(subscript);
    let (direction, offset) = (subscript.coefficient(turn), subscript.without(turn));
    if direction.abs() != 1
        || offset.atoms().any(|atom| inside.contains(&atom))
        || pass.uses[write.statement.results[0].index()] != 1
        || pass.uses[array.index()] != 1 + count_reads(body, array)
        || body.effect() != Effect::None
    {
        return None;
    }

    let (turns, base) = (pass.copier.axis(*axis), pass.copier.value(inits[0]));
    let offset = pass.copier.expr(&Expr::Affine(offset), turn);
    let mut axes = Vec::new();
    for (at, &(lower, upper)) in write.bounds.iter().enumerate() {
        axes.push(if at == moving {
            let builder = pass.builder();
            let ends = [turns.lower, turns.upper]
                .map(|end| builder.affine(offset).plus_scaled(&builder.affine(end), direction));
            let [lower, upper] = if direction > 0 { ends } else { [ends[1].clone() + 1, ends[0].clone() + 1] };
            Axis { lower: builder.from_affine(lower), upper: builder.from_affine(upper) }
        } else {
            let lower = pass.copier.value(lower);
            Axis {
                lower,
                upper: upper.map(|upper| pass.copier.value(upper)).unwrap_or_else(|| pass.builder().plus(lower, 1)),
            }
        });
    }
    pass.explore(|copier| Survey::of_loop(copier, statement, array, &write.own, axes.clone()))?;

    let new_body = pass.over(&axes, |pass, index| {
        let builder = pass.builder();
        let turn_now = builder.from_affine((builder.affine(index[moving]) - builder.affine(offset)) * direction);
        pass.copier.bind_all(&body.params, &[turn_now, base]);
        pass.statements(others(body, write.statement));
        match &write.statement.op {
            Op::With(with) => pass.inline(&with.body, index),
            Op::Pure(Expr::Update(_, _, new)) => vec![pass.copier.value(*new)],
            _ => unreachable!("a write is an update or a with-loop"),
        }
    });
    let results =
        pass.builder().with(With { axes, body: new_body, outputs: vec![Output::Into(base)], combine: None }, &[]);
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks.add(statement.site, "a loop of independent updates, turned into a with-loop");
    Some(())
}
