//! Gives each iteration a copy of a scratch array that has constant parts, or that is read after the loop.
//!
//!     t[0] = 0; for (i ..) { for (j = 1 ..) t[j] = ..; for (j = 1 ..) a[i,j] = t[j] - t[j-1]; }   ==>   for (i ..) { u = t; .. }
//!
//! Legal when an element that an iteration reads before it has written it is one that no earlier iteration writes, so that it
//! still is what it was before the loop. If the array is needed afterwards, all iterations must write the same elements. The
//! last one, which runs apart, then leaves it as the whole loop would. Pays if the iterations become independent.

use itertools::Itertools;
use saccade_analysis::Access;
use saccade_ir::*;

use super::Nest;
use super::dead_contents::is_unread;
use crate::pass::Pass;

pub fn copy_in<'a>(pass: &mut Pass<'a>, nest: &Nest<'a>) -> bool {
    let (root, dependences, values) = (nest.root, &nest.dependences, pass.values);
    if !root.body.has_loop() || !root.has_fixed_shapes(values) {
        return false;
    }
    let (kept, private): (Vec<_>, Vec<_>) = (0..root.inits.len())
        .partition(|&position| dependences.role(root, position, pass.settings).is_ok());
    let is_private = |&variable: &usize| {
        dependences.accesses.irregular[variable].is_none()
            && dependences
                .accesses
                .writes(variable)
                .all(|write| is_alike(nest, write))
            && dependences.hands_nothing_on(variable)
    };
    if kept.is_empty() || private.is_empty() || !private.iter().all(is_private) {
        return false;
    }
    let is_needed = |&variable: &usize| !is_unread(pass, root.statement.results[variable]);
    let last_runs_apart = private.iter().any(is_needed);
    if last_runs_apart && root.body.size() > cost::MEDIUM_BODY {
        return false;
    }
    let (axis, inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    let with_kept = |own: &[Value]| {
        let mut all = inits.clone();
        kept.iter()
            .zip(own)
            .for_each(|(&at, &value)| all[at] = value);
        all
    };
    let pick = |all: &[Value]| kept.iter().map(|&at| all[at]).collect_vec();
    let upper = pass.builder().plus(axis.upper, -i64::from(last_runs_apart));
    let results = pass.repeat(Axis { upper, ..axis }, pick(&inits), |pass, index, own| {
        pick(&pass.inline(root.body, &[vec![index], with_kept(&own)].concat()))
    });
    let mut results = with_kept(&results);
    if last_runs_apart {
        let runs = pass.builder().is_inhabited(&[axis]);
        results = pass.choose(runs, |pass, runs| match runs {
            true => pass.inline(root.body, &[&[upper], &results[..]].concat()),
            false => results.clone(),
        });
    }
    pass.bind_with_types(root.statement, &results);
    pass.remarks
        .add(root.site(), "each iteration has a copy of a scratch array");
    true
}

/// Whether the write is of the same elements in every iteration.
fn is_alike(nest: &Nest, write: &Access) -> bool {
    let is_fixed =
        |atom: Value| nest.is_invariant(atom) || write.loops.iter().any(|own| own.0 == atom);
    // The first two facts are the bounds of the root.
    let mut forms = write.subscripts.iter().chain(&write.domain[2..]);
    write.is_certain && forms.all(|form| form.atoms().all(is_fixed))
}
