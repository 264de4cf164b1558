//! Turns a loop over arrays into an array of loops.
//!
//!     with { ([0] <= [p] < [k]) : a[p] * x[p]; } : fold(+, zeros)   ==>   { [j] -> sum({ [p] -> a[p,j] * x[p] }) }
//!
//! Legal when each turn makes the new array from the old one's element at the same index; every element then sees
//! the same operations in the same order. Pays because the array is written once, and in parallel.

use itertools::Itertools;
use saccade_ir::*;

use crate::pass::{Pass, are_cheap, definition_in, others, own_reads};

pub fn interchange<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::For { axis, inits, body } = &statement.op else { return false };
    let values = pass.values;
    let Some(maker) = body.results.first().and_then(|&first| definition_in(body, first)) else { return false };
    let Op::With(with) = &maker.op else { return false };
    let carried = &body.params[1..];
    let is_flat = |&array: &Value| values.extents(array).len() == with.axes.len();
    let is_own_output = |(output, &array): (&Output, &Value)| [Output::Fresh, Output::Into(array)].contains(output);
    if maker.results != body.results
        || !carried.iter().all(is_flat)
        || !with.outputs.iter().zip(carried).all(is_own_output)
        || maker.results.iter().any(|result| pass.uses[result.index()] != 1)
        || statement.effect() != Effect::None
        || !are_cheap(others(body, maker), values)
    {
        return false;
    }
    let inside = body.defined();
    let reads = carried.iter().map(|&array| own_reads(with, array, values)).collect_vec();
    let other_uses: usize =
        carried.iter().zip(&reads).map(|(array, own)| pass.uses[array.index()] as usize - own.len()).sum();
    if other_uses != with.outputs.iter().filter(|output| **output != Output::Fresh).count()
        || with.axes.iter().any(|axis| inside.contains(&axis.lower) || inside.contains(&axis.upper))
    {
        return false;
    }

    let (turns, inits, axes) = (pass.copier.axis(*axis), pass.copier.values(inits), pass.copier.axes(&with.axes));
    let outputs = with
        .outputs
        .iter()
        .zip(&inits)
        .map(|(output, &init)| if *output == Output::Fresh { Output::Fresh } else { Output::Into(init) });
    let outputs = outputs.collect_vec();
    let builder = pass.builder();
    let is_updated = outputs.iter().any(|output| *output != Output::Fresh);
    let lies_within = |init: Value| {
        axes.iter().zip(builder.extents(init)).all(|(axis, &extent)| {
            builder.proves(&builder.affine(axis.lower))
                && builder.proves(&(builder.affine(extent) - builder.affine(axis.upper)))
        })
    };
    if is_updated && !inits.iter().all(|&init| lies_within(init)) {
        return false;
    }
    if others(body, maker).any(Statement::may_fail) {
        pass.check_if_empty(&axes, &[turns], |pass, turn| {
            pass.copier.bind(body.params[0], turn[0]);
            pass.statements(others(body, maker));
        });
    }
    let new_body = pass.over(&axes, |pass, index| {
        let starts = inits.iter().map(|&init| pass.builder().sel(init, index)).collect();
        pass.repeat(turns, starts, |pass, turn, elements| {
            pass.copier.bind(body.params[0], turn);
            pass.statements(others(body, maker));
            pass.locally(|pass| {
                reads
                    .iter()
                    .zip(elements)
                    .for_each(|(own, element)| own.iter().for_each(|&read| pass.replace_by(read, element)));
                pass.inline(&with.body, index)
            })
        })
    });
    let cells = vec![Vec::new(); outputs.len()];
    let results = pass.builder().with(With { axes, body: new_body, outputs, combine: None }, &cells);
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks.add(statement.site, "a loop over arrays, turned into an array of loops");
    true
}
