//! Joins two sweeps over alternate rows of one array.
//!
//!     for (i ..m) u[2 * i] = f(u, i);  for (i ..n) u[2 * i + 1] = g(u, i);
//!     ==>   for (i ..min(m, n)) { u[2 * i] = f(u, i); u[2 * i + 1] = g(u, i); }  and the rest of each loop
//!
//! Legal when neither loop touches an element that the other writes. Pays as the array is then read from memory once.

use itertools::Itertools;
use saccade_analysis::{Accesses, Dependences, Loop};
use saccade_ir::*;

use super::Nest;
use super::fuse::with_successor;
use crate::pass::Pass;

pub fn join<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some([first, second]) =
        with_successor(pass, statement).filter(|loops| loops[0].body.has_loop())
    else {
        return false;
    };
    let is_free = |root: Loop<'a>| {
        Nest::of(pass, root.statement)
            .is_some_and(|nest| skips_rows(&nest) && nest.is_independent(pass.settings))
    };
    if second.inits != statement.results
        || first.axis.lower != second.axis.lower
        || first.body.size() + second.body.size() > cost::MEDIUM_BODY
        || !is_free(first)
        || !is_free(second)
        || may_conflict(pass, first, second)
    {
        return false;
    }
    let remark = "fused with a later loop over the rows between its own";
    pass.remarks.add_about(Topic::Fused, first.site(), remark);
    pass.replace(second.statement.results[0], move |pass, _| {
        let [a, b] = [first, second].map(|root| pass.copier.axis(root.axis));
        let shorter = pass.builder().binary(BinaryOp::Min, a.upper, b.upper);
        let common = pass.builder().binary(BinaryOp::Max, a.lower, shorter);
        let parts: [(_, _, &[Loop]); 3] = [
            (a.lower, common, &[first, second]),
            (common, a.upper, &[first]),
            (common, b.upper, &[second]),
        ];
        let mut results = pass.copier.values(first.inits);
        for (lower, upper, roots) in parts {
            results = pass.repeat(Axis { lower, upper }, results, |pass, index, carried| {
                let run =
                    |carried: Vec<_>, root: &Loop<'a>| pass.inline(root.body, &[index, carried[0]]);
                roots.iter().fold(carried, run)
            });
        }
        pass.copier.bind_all(&second.statement.results, &results);
    });
    true
}

fn skips_rows(nest: &Nest) -> bool {
    let mut writes = nest.dependences.accesses.writes(0);
    writes.all(|write| {
        let row = write.subscripts.first();
        row.is_some_and(|row| row.coefficient(nest.root.index()) > 1)
    })
}

fn may_conflict(pass: &Pass, first: Loop, second: Loop) -> bool {
    let mut accesses = Accesses::of(first, pass.values);
    accesses.continue_in(second.statement);
    let (bodies, context) = (
        [first.body, second.body],
        pass.contexts().around(first.body),
    );
    let dependences = Dependences::new(accesses, &bodies, 1, context, pass.values);
    let (late, early): (Vec<_>, Vec<_>) =
        (dependences.accesses.list.iter()).partition(|access| access.position == usize::MAX);
    let mut pairs = early.into_iter().cartesian_product(late);
    dependences.accesses.irregular[0].is_some()
        || pairs.any(|(a, b)| (a.writes || b.writes) && dependences.may_meet_when(a, b, &[]))
}
