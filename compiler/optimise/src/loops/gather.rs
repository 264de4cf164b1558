//! Gives each of the updates by which iterations add to their neighbours a loop of its own, which is then parallel.
//!
//!     for (i ..) { r[i] -= f(i); r[i + 1] += f(i); }   ==>   for (i ..) r[i] -= f(i); for (i ..) r[i + 1] += f(i);
//!
//! Legal because an accumulation may be regrouped, so its updates need not keep their order. Pays as the loops get lanes, and
//! folding makes one pass of them.

use itertools::Itertools;
use saccade_analysis::Role;

use super::Nest;
use super::distribute::Plan;
use crate::pass::Pass;

/// Each loop computes again what the updates share.
const MOST_REPEATED_CYCLES: u64 = 600;

pub fn gather<'a>(pass: &mut Pass<'a>, nest: &Nest<'a>) -> bool {
    let Ok(roles) = nest.dependences.roles(nest.root, pass.settings) else {
        return false;
    };
    let commuting = roles
        .iter()
        .positions(|role| matches!(role, Role::Accumulated(_)))
        .collect_vec();
    if commuting.is_empty() {
        return false;
    }
    let Some(plan) = Plan::new(nest, commuting, pass.values) else {
        return false;
    };
    let parts = plan.parts();
    if parts.len() as u64 * nest.root.body.cycles(pass.values) > MOST_REPEATED_CYCLES
        || !parts
            .iter()
            .all(|part| plan.is_parallel(part, pass.settings))
        || parts.len() < 2
    {
        return false;
    }
    plan.build(pass, &parts);
    pass.remarks.add(
        nest.root.site(),
        "each of its additions to neighbours has a loop of its own",
    );
    true
}
