//! Computes the new elements of an update apart, if it reads elements that it also writes.
//!
//!     with { ([i,1] <= [_,j] < [i+1,n]) : a[i,j-1]; } : modarray(a)   ==>   t = { [j] -> a[i,j] | [j] < [n-1] }; a[i,1:] = t;
//!
//! Always legal. Pays because the array is then updated in place, where all of it would have been copied.

use self::one_way::OneWay;
use crate::whole_updates::WIDEST_BORDER;
mod lines;
mod one_way;

use itertools::Itertools;
use saccade_analysis::Dependences;
use saccade_analysis::Loop;
use saccade_ir::*;
use saccade_schedule::Context;

use crate::pass::{self, Pass, Rule};

pub fn stage(function: &mut Function, context: &mut Context) -> bool {
    let updates = |statement: &Statement| matches!(&statement.op, Op::With(with) if with.outputs.iter().any(|to| matches!(to, Output::Into(_))));
    function.body.any(&updates)
        && pass::apply(
            function,
            context,
            &[Rule::free(lines::copy_first), Rule::free(in_two_steps)],
        )
}

fn in_two_steps<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::With(with) = &statement.op else {
        return false;
    };
    let values = pass.values;
    let overwrites_a_read = |output: &Output| {
        let &Output::Into(base) = output else {
            return false;
        };
        let context = pass.contexts().around(&with.body);
        Dependences::of_with_loop(statement, with, base, context, values)
            .overwritten_reads()
            .next()
            .is_some()
    };
    let staged = with
        .outputs
        .iter()
        .positions(|output| output.is_array())
        .collect_vec();
    let is_plain_update = |&at: &usize| {
        with.outputs[at] != Output::Fresh && !values.ty(with.body.results[at]).is_counted()
    };
    if !staged.iter().all(is_plain_update)
        || !with.outputs.iter().any(overwrites_a_read)
        || is_whole_step(pass, statement, with)
    {
        return false;
    }
    let results = match OneWay::find(pass, statement, with) {
        Some(one_way) => {
            let pays = one_way.pays(pass, with);
            pass.remarks.add_about(
                Topic::InPlace,
                statement.site,
                "updated in place from one end, unless it is long",
            );
            pass.choose(pays, |pass, pays| {
                if pays {
                    one_way.build(pass, with)
                } else {
                    computed_apart(pass, with, &staged)
                }
            })
        }
        None => {
            pass.remarks.add_about(
                Topic::InPlace,
                statement.site,
                "computed apart first: it reads elements that it also writes",
            );
            computed_apart(pass, with, &staged)
        }
    };
    pass.bind_with_types(statement, &results);
    true
}

/// `staged` has the positions of the outputs that are arrays.
fn computed_apart<'a>(pass: &mut Pass<'a>, with: &'a With, staged: &[usize]) -> Vec<Value> {
    let axes = pass.copier.axes(&with.axes);
    let builder = pass.builder();
    let lengths = builder.lengths(&axes);
    let from_zero = builder.axes_to(&lengths);
    let body = pass.over(&from_zero, |pass, offsets| {
        let builder = pass.builder();
        let index = offsets
            .iter()
            .zip(&axes)
            .map(|(&offset, axis)| builder.add(axis.lower, offset))
            .collect_vec();
        index
            .iter()
            .zip(&axes)
            .for_each(|(&at, &axis)| builder.assume_within(at, axis));
        pass.inline(&with.body, &index)
    });
    let targets = with
        .outputs
        .iter()
        .map(|&output| pass.copier.output(output))
        .collect_vec();
    let outputs = targets
        .iter()
        .map(|&output| {
            if output.is_array() {
                Output::Fresh
            } else {
                output
            }
        })
        .collect();
    let combine = pass.combine(with);
    let builder = pass.builder();
    let mut results = builder.with(
        With {
            axes: from_zero,
            body,
            outputs,
            combine,
        },
        &vec![Vec::new(); staged.len()],
    );
    for &at in staged {
        let index = builder.open_loop(&axes);
        let offsets = index
            .iter()
            .zip(&axes)
            .map(|(&at, axis)| builder.sub(at, axis.lower))
            .collect_vec();
        let element = builder.sel(results[at], &offsets);
        let body = builder.close(vec![element]);
        results[at] = builder.plain_with(axes.clone(), body, vec![targets[at]])[0];
    }
    results
}

/// Whether a loop repeats the update over what looks like all of a grid but its border. A copy of the grid then costs no more
/// than two steps would, and a pipeline saves both.
fn is_whole_step(pass: &Pass, statement: &Statement, with: &With) -> bool {
    let (values, timeline) = (pass.values, pass.timeline());
    let parent = statement
        .results
        .iter()
        .find_map(|&array| timeline.moments[timeline.maker(array)?].parent);
    let Some(time) = parent.and_then(|parent| Loop::of(timeline.moments[parent].statement)) else {
        return false;
    };
    let inside = time.body.defined();
    let spans = |axis: &Axis| {
        values
            .as_integer(axis.lower)
            .is_some_and(|border| border <= WIDEST_BORDER)
            && values.as_literal(axis.upper).is_none()
            && !inside.contains(&axis.upper)
    };
    with.axes.len() > 1
        && with.axes.iter().all(spans)
        && pass.contexts().around(time.body).indices.is_empty()
}
