//! Exchanges a loop with the short window that it slides along an array.
//!
//!     for (j ..n) y[j:j + k] += x[j] * f;   ==>   for (q = k - 1; q >= 0; q--) y[q:q + n] += x * f[q];
//!
//! Legal when each element is made from the old one at its own index. The offsets run downwards, so an element meets the same
//! iterations in the same order. Pays as the rows are then long, and no vector is loaded while a store of a part of it is under way.

use saccade_ir::*;

use super::Nest;
use crate::pass::{Pass, are_cheap, own_reads};

pub fn exchange<'a>(pass: &mut Pass<'a>, nest: &Nest<'a>) -> bool {
    let (root, values) = (nest.root, pass.values);
    let (Some((update, before)), &[array]) = (root.body.statements.split_last(), root.carried())
    else {
        return false;
    };
    let Op::With(with) = &update.op else {
        return false;
    };
    let Some((&window, leading)) = with.axes.split_last() else {
        return false;
    };
    let first = values.affine(window.lower) - Affine::atom(root.index());
    let length = values.affine(window.upper) - values.affine(window.lower);
    let is_invariant = |form: &Affine| form.atoms().all(|atom| nest.is_invariant(atom));
    if with.outputs != [Output::Into(array)]
        || root.body.results != update.results
        || with.body.has_loop()
        || values.extents(array).len() != with.axes.len()
        || pass.uses[array.index()] as usize != 1 + own_reads(with, array, values).len()
        || !is_invariant(&first)
        || !is_invariant(&length)
        || !leading
            .iter()
            .all(|axis| nest.is_invariant(axis.lower) && nest.is_invariant(axis.upper))
        || !are_cheap(before, values)
        || before.iter().any(Statement::may_fail)
        || !values.may_reach(root.axis, cost::LARGEST_WINDOW)
        || length
            .as_constant()
            .is_some_and(|length| length <= cost::FEW)
    {
        return false;
    }
    let [first, length] = [first, length].map(|form| pass.copier.form(&form));
    let builder = pass.builder();
    let is_short = builder.is_at_most(length, cost::FEWEST_ITERATIONS);
    if builder.decide(is_short) == Some(false) {
        return false;
    }
    let results = pass.choose(is_short, |pass, is_short| {
        if !is_short {
            pass.copy(root.statement);
            return pass.copier.values(&root.statement.results);
        }
        let (iterations, leading) = (pass.copier.axis(root.axis), pass.copier.axes(leading));
        let (offsets, inits) = (
            pass.builder().axis_to(length),
            pass.copier.values(root.inits),
        );
        pass.repeat(offsets, inits, |pass, step, carried| {
            let builder = pass.builder();
            let shift = builder.from_affine(
                builder.affine(first) + builder.affine(length) - builder.affine(step) - 1,
            );
            let [lower, upper] =
                [iterations.lower, iterations.upper].map(|end| builder.add(end, shift));
            let axes = [&leading[..], &[Axis { lower, upper }]].concat();
            pass.copier.bind(array, carried[0]);
            let body = pass.over(&axes, |pass, index| {
                let iteration = pass.builder().sub(index[leading.len()], shift);
                pass.copier.bind(root.index(), iteration);
                pass.statements(before);
                pass.inline(&with.body, index)
            });
            pass.builder()
                .plain_with(axes, body, vec![Output::Into(carried[0])])
        })
    });
    pass.bind_with_types(root.statement, &results);
    pass.remarks.add(
        root.site(),
        "exchanged with the window that it slides, where that is short",
    );
    true
}
