//! Turns a loop over arrays into an array of loops.
//!
//!     for (p = 0; p < k; p++) y += a[p] * x[p];   ==>   y = { [j] -> y[j] + sum({ [p] -> a[p,j] * x[p] }) }
//!
//! Legal when each iteration makes an element from the old one at the same index, and from elements that no earlier
//! iteration has written: every element then sees the same operations in the same order. If the box moves with the
//! index, an element's loop runs over the iterations whose box holds it. Pays because the array is written once, and
//! because all orders of a nest's loops then give the same with-loop.

use itertools::Itertools;
use saccade_ir::*;

use super::{Nest, reuse};
use crate::pass::{Pass, are_cheap, definition_in, others, own_reads};

/// Where the next value of a carried array comes from: a result of the with-loop, or another carried array, by position.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    Made(usize),
    HandedOn(usize),
}

pub fn invert<'a>(pass: &mut Pass<'a>, nest: &Nest<'a>) -> bool {
    let (root, values, body) = (nest.root, pass.values, nest.root.body);
    let Some(maker) = body
        .results
        .iter()
        .find_map(|&next| definition_in(body, next))
    else {
        return false;
    };
    let Op::With(with) = &maker.op else {
        return false;
    };
    let source = |next: &Value| {
        let made = maker
            .results
            .iter()
            .position(|made| made == next)
            .map(Next::Made);
        made.or_else(|| {
            root.carried()
                .iter()
                .position(|param| param == next)
                .map(Next::HandedOn)
        })
    };
    let Some(sources) = body.results.iter().map(source).collect::<Option<Vec<_>>>() else {
        return false;
    };
    let is_fresh = |source: &Next| {
        matches!(*source, Next::HandedOn(_))
            || matches!(*source, Next::Made(place) if with.outputs[place] == Output::Fresh)
    };
    let reads = root
        .carried()
        .iter()
        .map(|&array| own_reads(with, array, values))
        .collect_vec();
    let is_elementwise = |position: usize| {
        let (array, next) = (root.carried()[position], body.results[position]);
        let handed_on = sources
            .iter()
            .filter(|source| **source == Next::HandedOn(position))
            .count();
        let other_uses = pass.uses[array.index()] as usize - reads[position].len() - handed_on;
        let is_whole = values
            .extents(array)
            .iter()
            .eq(with.axes.iter().map(|axis| &axis.upper))
            && sources.iter().all(is_fresh);
        values.extents(array).len() == with.axes.len()
            && match sources[position] {
                Next::HandedOn(_) => is_whole && other_uses == 0,
                Next::Made(_) if pass.uses[next.index()] != 1 => false,
                Next::Made(place) => match with.outputs[place] {
                    Output::Fresh => other_uses == 0 && reads[position].len() + handed_on > 0,
                    Output::Into(base) => {
                        base == array && sees_only_old_elements(nest, position, &reads[position])
                    }
                    Output::Fold(..) | Output::Combine(_) => false,
                },
            }
    };
    let made = sources
        .iter()
        .filter(|source| matches!(source, Next::Made(_)))
        .count();
    let ends = with
        .axes
        .iter()
        .map(|axis| [axis.lower, axis.upper].map(|end| values.affine(end)))
        .collect_vec();
    let slopes = ends
        .iter()
        .flatten()
        .map(|end| end.coefficient(root.index()))
        .collect_vec();
    let is_triangle = slopes.iter().any(|&slope| slope != 0);
    if made != maker.results.len()
        || !root.has_fixed_shapes(values)
        || !ends.iter().flatten().all(|end| nest.is_linear(end))
        || slopes.iter().any(|slope| slope.abs() > 1)
        || slopes.chunks(2).any(|ends| ends[0] != 0 && ends[1] != 0)
        || !are_cheap(others(body, maker), values)
        || is_triangle
            && (with.outputs.contains(&Output::Fresh)
                || body.may_fail()
                || !reuse::has_product(nest, &body.statements, values))
        || !(0..sources.len()).all(is_elementwise)
    {
        return false;
    }

    let (iterations, inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    let range = [
        values.affine(root.axis.lower),
        values.affine(root.axis.upper) - 1,
    ];
    let hull = |[lower, upper]: &[Affine; 2]| Axis {
        lower: pass.copier.form(&lower.substitute(
            root.index(),
            &range[usize::from(lower.coefficient(root.index()) < 0)],
        )),
        upper: pass.copier.form(&upper.substitute(
            root.index(),
            &range[usize::from(upper.coefficient(root.index()) > 0)],
        )),
    };
    let axes = ends.iter().map(hull).collect_vec();
    let output = |(source, &init): (&Next, &Value)| {
        if is_fresh(source) {
            Output::Fresh
        } else {
            Output::Into(init)
        }
    };
    let outputs = sources.iter().zip(&inits).map(output).collect_vec();
    if outputs.iter().any(|output| *output != Output::Fresh)
        && !root.inits.iter().all(|&array| pass.holds_box(array, &axes))
    {
        return false;
    }
    (0..inits.len())
        .for_each(|position| pass.copier.bind(root.carried()[position], inits[position]));
    if others(body, maker).any(Statement::may_fail) {
        pass.check_if_empty(&axes, &[iterations], |pass, iteration| {
            pass.copier.bind(root.index(), iteration[0]);
            pass.statements(others(body, maker));
        });
    }
    let new_body = pass.over(&axes, |pass, index| {
        let starts = inits
            .iter()
            .map(|&init| pass.builder().sel(init, index))
            .collect();
        let own = iterations_that_reach(pass, root.index(), iterations, &ends, index);
        pass.repeat(own, starts, |pass, iteration, elements| {
            pass.copier.bind(root.index(), iteration);
            pass.statements(others(body, maker));
            let results = pass.locally(|pass| {
                for (own, &element) in reads.iter().zip(&elements) {
                    own.iter().for_each(|&read| pass.replace_by(read, element));
                }
                pass.inline(&with.body, index)
            });
            let next = |source: &Next| match *source {
                Next::Made(place) => results[place],
                Next::HandedOn(position) => elements[position],
            };
            sources.iter().map(next).collect()
        })
    });
    let results = pass.builder().plain_with(axes, new_body, outputs);
    pass.copier.bind_all(&root.statement.results, &results);
    pass.remarks.add(
        root.site(),
        "a loop over arrays, turned into an array of loops",
    );
    true
}

fn sees_only_old_elements(nest: &Nest, variable: usize, own_reads: &[Value]) -> bool {
    let (dependences, accesses) = (&nest.dependences, &nest.dependences.accesses);
    let Ok(write) = accesses.writes(variable).exactly_one() else {
        return false;
    };
    let mut others = accesses.reads(variable).filter(|read| {
        !read
            .statement
            .results
            .iter()
            .any(|result| own_reads.contains(result))
    });
    accesses.irregular[variable].is_none()
        && others.all(|read| read.number < write.number && !dependences.may_meet_later(write, read))
}

/// The iterations whose box, which has these ends, holds the index.
fn iterations_that_reach(
    pass: &mut Pass,
    old_index: Value,
    mut own: Axis,
    ends: &[[Affine; 2]],
    index: &[Value],
) -> Axis {
    for ([lower, upper], &at) in ends.iter().zip(index) {
        for (end, sign, margin) in [(lower, -1, 0), (upper, 1, 1)]
            .into_iter()
            .filter(|(end, ..)| end.coefficient(old_index) != 0)
        {
            // The index is inside where `slope × iteration + rest` is not negative.
            let fixed = pass.copier.form(&end.without(old_index));
            let builder = pass.builder();
            let rest = (builder.affine(fixed) - builder.affine(at)) * sign - margin;
            if end.coefficient(old_index) * sign > 0 {
                let least = builder.from_affine(-rest);
                own.lower = builder.max(own.lower, least);
            } else {
                let end = builder.from_affine(rest + 1);
                own.upper = builder.min(own.upper, end);
            }
        }
    }
    own
}
