//! Joins the last axes of a with-loop that treats them as one run of elements.
//!
//!     { [i,j] -> a[i,j] + b[i,j] | [i,j] < [n,3] }   ==>   reshape([n,3], { [k] -> flat_a[k] + flat_b[k] })
//!
//! Legal when their indices are used only as the last subscripts of arrays with those extents. Pays because short
//! rows would not fill the vector lanes.

use itertools::Itertools;
use saccade_ir::*;

use crate::pass::{self, Context, Pass};

pub fn collapse(function: &mut Function, context: &mut Context) -> bool {
    let has_candidate = function.body.any(&|statement| matches!(&statement.op, Op::With(with) if with.axes.len() > 1));
    has_candidate && pass::apply(function, context, &[|pass, statement| pass.gated("collapse", join_axes, statement)])
}

fn join_axes<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::With(with) = &statement.op else { return false };
    let is_flat = |(output, &element): (&Output, &Value)| {
        !matches!(output, Output::Into(_)) && !pass.values.ty(element).is_counted()
    };
    if with.axes.len() < 2 || with.body.has_loop() || !with.outputs.iter().zip(&with.body.results).all(is_flat) {
        return false;
    }
    let axes = pass.copier.axes(&with.axes);
    let Some((kept, reads)) = (0..axes.len() - 1).find_map(|kept| Some((kept, plain_reads(pass, with, &axes, kept)?)))
    else {
        return false;
    };
    let builder = pass.builder();
    let lengths = axes[kept..].iter().map(|&axis| builder.length(axis)).collect_vec();
    let length = builder.product(&lengths);
    let mut flat = Vec::new();
    for &(_, array, leading) in &reads {
        let array = pass.copier.value(array);
        let extents = [&pass.builder().extents(array)[..leading.len()], &[length]].concat();
        flat.push(pass.builder().reshape(array, &extents));
    }
    let axes = [&axes[..kept], &[pass.builder().axis_to(length)]].concat();
    let outputs = with.outputs.iter().map(|&output| pass.copier.output(output)).collect_vec();
    let body = pass.over(&axes, |pass, index| {
        pass.copier.bind_all(&with.body.params[..kept], &index[..kept]);
        let last = index[kept];
        for (&(read, _, leading), flat) in reads.iter().zip(flat) {
            pass.replace(read, move |pass, _| {
                let index = [pass.copier.values(leading), vec![last]].concat();
                let element = pass.builder().sel(flat, &index);
                pass.copier.bind(read, element);
            });
        }
        pass.contents(&with.body)
    });
    let (combine, cells) = (pass.combine(with), vec![Vec::new(); outputs.len()]);
    let results = pass.builder().with(With { axes, body, outputs, combine }, &cells);
    pass.bind_with_types(statement, &results);
    pass.remarks.add(statement.site, "last axes joined into one run of elements");
    true
}

/// The selections that use the axes from `kept` on, if nothing else does: each one's result, array and other subscripts.
fn plain_reads<'a>(
    pass: &mut Pass<'a>,
    with: &'a With,
    axes: &[Axis],
    kept: usize,
) -> Option<Vec<(Value, Value, &'a [Value])>> {
    let joined = &with.body.params[kept..];
    let mut reads = Vec::new();
    with.body.walk(&mut |statement| {
        if let Op::Pure(Expr::Sel(array, subscripts)) = &statement.op
            && let Some(leading) = subscripts.strip_suffix(joined)
        {
            reads.push((statement.results[0], *array, leading));
        }
    });
    let inside = with.body.defined();
    let uses = joined.iter().map(|index| pass.uses[index.index()] as usize).sum::<usize>();
    if uses != reads.len() * joined.len() || reads.iter().any(|read| inside.contains(&read.1)) {
        return None;
    }
    let arrays = reads.iter().map(|read| (pass.copier.value(read.1), read.2.len())).collect_vec();
    let builder = pass.builder();
    let spans = |(array, leading): (Value, usize)| {
        builder.extents(array)[leading..]
            .iter()
            .zip(&axes[kept..])
            .all(|(&extent, axis)| builder.proves_equal(extent, axis.upper))
    };
    // With nothing read, the product of the extents could overflow unseen.
    let is_bounded = !arrays.is_empty() || joined.len() == 2;
    (is_bounded
        && axes[kept..].iter().all(|axis| builder.as_integer(axis.lower) == Some(0))
        && arrays.into_iter().all(spans))
    .then_some(reads)
}
