//! Joins the last axes of a with-loop that treats them as one run of elements.
//!
//!     { [i,j] -> a[i,j] + b[i,j] | [i,j] < [n,3] }   ==>   reshape([n,3], { [k] -> flat_a[k] + flat_b[k] })
//!
//! Legal when their indices are used only as the last subscripts of arrays with those extents; the first of them
//! may be shifted, as in a convolution over the channels of an image. Pays because short rows would not fill the
//! vector lanes.

use itertools::Itertools;
use saccade_analysis::Variance;
use saccade_ir::*;
use saccade_schedule::{Context, Kind};

use crate::pass::{self, Pass, Rule};

pub fn collapse(function: &mut Function, context: &mut Context) -> bool {
    let has_candidate = function
        .body
        .any(&|statement| matches!(&statement.op, Op::With(with) if with.axes.len() > 1));
    let joined =
        has_candidate && pass::apply(function, context, &[Rule::step(Kind::Collapse, join_axes)]);
    if joined {
        pass::apply(function, context, &[Rule::free(lift_views)]);
    }
    joined
}

/// A view that is made within a with-loop would keep that out of the lanes. The body then finds it made.
fn lift_views<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::With(with) = &statement.op else {
        return false;
    };
    let mut views = Vec::new();
    with.body.walk(&mut |code| {
        views.extend(if let Op::Pure(Expr::Reshape(source)) = code.op {
            Some((code, source))
        } else {
            None
        })
    });
    let inside = if views.is_empty() {
        return false;
    } else {
        with.body.defined()
    };
    for (view, source) in views {
        if !pass
            .values
            .extents(view.results[0])
            .iter()
            .chain([&source])
            .any(|value| inside.contains(value))
        {
            pass.statements([view]);
        }
    }
    false
}

fn join_axes<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::With(with) = &statement.op else {
        return false;
    };
    let is_flat = |(output, &element): (&Output, &Value)| {
        !matches!(output, Output::Into(_)) && !pass.values.ty(element).is_counted()
    };
    if with.axes.len() < 2 || !with.outputs.iter().zip(&with.body.results).all(is_flat) {
        return false;
    }
    let axes = pass.copier.axes(&with.axes);
    let Some((kept, reads)) = (usize::from(is_in_pipeline(pass, statement, with))..axes.len() - 1)
        .find_map(|kept| Some((kept, plain_reads(pass, with, &axes, kept)?)))
    else {
        return false;
    };
    let builder = pass.builder();
    let lengths = axes[kept..]
        .iter()
        .map(|&axis| builder.length(axis))
        .collect_vec();
    let length = builder.product(&lengths);
    let run = builder.product(&lengths[1..]);
    let mut flat = Vec::new();
    for read in &reads {
        let array = pass.copier.value(read.array);
        let builder = pass.builder();
        let mut extents = builder.extents(array)[..=read.leading.len()].to_vec();
        extents[read.leading.len()] = builder.mul(extents[read.leading.len()], run);
        flat.push(builder.reshape(array, &extents));
    }
    let axes = [&axes[..kept], &[pass.builder().axis_to(length)]].concat();
    let outputs = with
        .outputs
        .iter()
        .map(|&output| pass.copier.output(output))
        .collect_vec();
    let body = pass.over(&axes, |pass, index| {
        pass.copier
            .bind_all(&with.body.params[..kept], &index[..kept]);
        // The first joined subscript is then only its shift.
        let (last, zero) = (index[kept], pass.builder().index(0));
        pass.copier.bind(with.body.params[kept], zero);
        for (
            &Read {
                result,
                leading,
                shifted,
                ..
            },
            flat,
        ) in reads.iter().zip(flat)
        {
            pass.replace(result, move |pass, _| {
                let (mut index, shift) = (pass.copier.values(leading), pass.copier.value(shifted));
                let builder = pass.builder();
                let shift = builder.mul(shift, run);
                index.push(builder.add(last, shift));
                let element = builder.sel(flat, &index);
                pass.copier.bind(result, element);
            });
        }
        pass.contents(&with.body)
    });
    let (combine, cells) = (pass.combine(with), vec![Vec::new(); outputs.len()]);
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
    pass.remarks
        .add(statement.site, "last axes joined into one run of elements");
    true
}

/// Whether it feeds a stencil, or is a stencil over what another with-loop makes. A pipeline of the two needs their rows.
fn is_in_pipeline(pass: &Pass, statement: &Statement, with: &With) -> bool {
    let timeline = pass.timeline();
    let is_shifted = |read: &Statement, reader: &With| matches!(&read.op, Op::Pure(Expr::Sel(_, at)) if at.len() == reader.axes.len() && *at != reader.body.params);
    let is_in_stencil = |user: usize| {
        let moment = &timeline.moments[user];
        let mut readers = moment
            .loops
            .iter()
            .map(|&own| &timeline.moments[own].statement.op);
        readers.any(|op| matches!(op, Op::With(reader) if is_shifted(moment.statement, reader)))
    };
    let reads_a_stage = |read: &Statement| {
        let Op::Pure(Expr::Sel(array, _)) = read.op else {
            return false;
        };
        let maker = timeline
            .maker(array)
            .map(|own| &timeline.moments[own].statement.op);
        is_shifted(read, with) && matches!(maker, Some(Op::With(_)))
    };
    let has_long_rows = with.axes[1..]
        .iter()
        .any(|&axis| pass.values.may_reach(axis, cost::LARGEST_WINDOW));
    let mut users = statement
        .results
        .iter()
        .flat_map(|&array| timeline.users(array).unwrap_or_default());
    let is_long_loop = |own: &Statement| {
        own.op.is_loop()
            && !matches!(&own.op, Op::With(window) if pass.values.static_volume(&window.axes).is_some())
    };
    users.any(is_in_stencil)
        || has_long_rows && !with.body.any(&is_long_loop) && with.body.any(&reads_a_stage)
}

/// A selection whose last subscripts are the joined indices.
struct Read<'a> {
    result: Value,
    array: Value,
    leading: &'a [Value],
    /// The first joined index, plus something that depends on none of them.
    shifted: Value,
}

/// The selections that use the axes from `kept` on, if nothing else does.
fn plain_reads<'a>(
    pass: &mut Pass<'a>,
    with: &'a With,
    axes: &[Axis],
    kept: usize,
) -> Option<Vec<Read<'a>>> {
    let (values, joined) = (pass.values, &with.body.params[kept..]);
    let (mut reads, mut shifts) = (Vec::new(), Vec::new());
    let variance = Variance::of(&with.body, joined, values);
    with.body.walk(&mut |statement| match &statement.op {
        Op::Pure(Expr::Affine(form)) if form.coefficient(joined[0]) == 1 => {
            let is_shift = form
                .without(joined[0])
                .atoms()
                .all(|atom| variance.mask(atom) == 0);
            shifts.extend(is_shift.then_some(statement.results[0]));
        }
        Op::Pure(Expr::Sel(array, subscripts)) => {
            if let Some([leading @ .., shifted]) = subscripts.strip_suffix(&joined[1..])
                && (*shifted == joined[0] || shifts.contains(shifted))
            {
                reads.push(Read {
                    result: statement.results[0],
                    array: *array,
                    leading,
                    shifted: *shifted,
                });
            }
        }
        _ => {}
    });
    let inside = with.body.defined();
    let uses = joined
        .iter()
        .chain(&shifts)
        .map(|index| pass.uses[index.index()] as usize)
        .sum::<usize>();
    if uses != shifts.len() + reads.len() * joined.len()
        || reads.iter().any(|read| inside.contains(&read.array))
    {
        return None;
    }
    let arrays = reads
        .iter()
        .map(|read| (pass.copier.value(read.array), read.leading.len() + 1))
        .collect_vec();
    let builder = pass.builder();
    let spans = |(array, first): (Value, usize)| {
        let mut runs = builder.extents(array)[first..]
            .iter()
            .zip(&axes[kept + 1..]);
        runs.all(|(&extent, axis)| builder.proves_equal(extent, axis.upper))
    };
    // With nothing read, the product of the extents could overflow unseen.
    let is_bounded = !arrays.is_empty() || joined.len() == 2;
    let start_at_zero = axes[kept..]
        .iter()
        .all(|axis| builder.as_integer(axis.lower) == Some(0));
    (is_bounded && start_at_zero && arrays.into_iter().all(spans)).then_some(reads)
}
