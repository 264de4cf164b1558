//! Gives each search of a loop that carries only scalars a loop of its own, and its reductions another.
//!
//!     for (i ..) { s += x[i]; if (x[i] > top) { top = x[i]; at = i; } }   ==>   for (i ..) s += x[i];  for (i ..) if (x[i] > top) ..
//!
//! Always legal, as the groups need nothing of each other. Pays as each of the loops then gets lanes and threads.

use saccade_analysis::{Loop, Variance, reduction};
use saccade_ir::{Effect, Rewriter, Statement, Value};

use super::selection::{FEWEST_ITERATIONS, choice};
use crate::pass::Pass;

const MOST_CARRIED: usize = 12;

pub fn separate<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let is_plain = |root: &Loop| {
        (2..=MOST_CARRIED).contains(&root.inits.len())
            && root.inits.iter().all(|&init| !values.ty(init).is_counted())
            && values.may_reach(root.axis, FEWEST_ITERATIONS)
            && !root.body.has_loop()
            && !root.body.has_call()
    };
    let Some(root) = Loop::of(statement).filter(is_plain) else {
        return false;
    };
    let variance = Variance::of(root.body, root.carried(), values);
    let is_reduced = |position: usize| reduction(root.body, position, values).is_some();
    let positions = 0..root.inits.len();
    let mut groups = vec![
        positions
            .clone()
            .filter(|&position| is_reduced(position))
            .map(Variance::bit)
            .sum::<u64>(),
    ];
    for position in positions.clone() {
        let (next, param) = (root.body.results[position], root.carried()[position]);
        if !is_reduced(position)
            && choice(next, root.body, values).is_none_or(|[_, _, kept]| kept != param)
        {
            return false;
        }
        let own = variance.mask(next) | Variance::bit(position);
        let joined = groups
            .extract_if(.., |group| *group & own != 0)
            .fold(own, |joined, group| joined | group);
        groups.push(joined);
    }
    groups.retain(|&group| group != 0);
    let is_of_one_group = |own: &Statement| {
        groups
            .iter()
            .filter(|&group| variance.mask_of_uses(own) & group != 0)
            .count()
            <= 1
    };
    if groups.len() < 2
        || !root.body.statements.iter().all(is_of_one_group)
        || root.body.effect() != Effect::None
        || pass.contexts().around(root.body).is_in_with_loop
    {
        return false;
    }
    for group in groups {
        let pick = |all: &[Value]| {
            positions
                .clone()
                .filter(|&at| group & Variance::bit(at) != 0)
                .map(|at| all[at])
                .collect::<Vec<_>>()
        };
        let (axis, inits) = (
            pass.copier.axis(root.axis),
            pass.copier.values(&pick(root.inits)),
        );
        let results = pass.repeat(axis, inits, |pass, index, carried| {
            pass.copier.bind(root.index(), index);
            pass.copier.bind_all(&pick(root.carried()), &carried);
            pass.statements(
                root.body
                    .statements
                    .iter()
                    .filter(|own| variance.mask_of_uses(own) & !group == 0),
            );
            pass.copier.values(&pick(&root.body.results))
        });
        pass.copier.bind_all(&pick(&statement.results), &results);
    }
    pass.remarks
        .add(root.site(), "each of its searches has a loop of its own");
    true
}
