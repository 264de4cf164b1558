//! Fuses `for` loops with the loop before them, where folding cannot.

use itertools::Itertools;
use saccade_analysis::{Accesses, Dependences, Loop, Role};
use saccade_ir::*;

use super::Nest;
use crate::pass::Pass;

/// A loop with one result, and the later loop of its region that alone uses that, if the first may wait for it.
pub fn with_successor<'a>(pass: &Pass<'a>, statement: &'a Statement) -> Option<[Loop<'a>; 2]> {
    let (first, &[between]) = (Loop::of(statement)?, &statement.results[..]) else {
        return None;
    };
    let timeline = pass.timeline();
    let (own, &[user]) = (timeline.maker(between)?, &timeline.users(between)?[..]) else {
        return None;
    };
    let second = Loop::of(timeline.moments[user].statement)?;
    let may_join = timeline.moments[user].parent == timeline.moments[own].parent
        && !pass.is_replaced(second.statement)
        && timeline.may_wait(own, user);
    may_join.then_some([first, second])
}

/// Joins two loops over one axis that accumulate into the same array.
///
///     for (k ..) g[p[k]] += u[k];  for (k ..) g[p[k] + 1] += v[k];   ==>   for (k ..) { g[p[k]] += u[k]; g[p[k] + 1] += v[k]; }
///
/// Legal because an accumulation may be regrouped, and nothing sees the array in between. Pays as what both read is read once.
pub fn accumulations<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some([first, second]) = with_successor(pass, statement) else {
        return false;
    };
    let operator = |root: Loop<'a>| {
        let roles = Nest::of(pass, root.statement)?
            .dependences
            .roles(root, pass.settings)
            .ok()?;
        if let [Role::Accumulated(op)] = roles[..] {
            Some(op)
        } else {
            None
        }
    };
    if first.axis != second.axis
        || first.body.size() + second.body.size() > cost::MEDIUM_BODY
        || operator(first).is_none_or(|op| operator(second) != Some(op))
    {
        return false;
    }
    pass.remarks.add_about(
        Topic::Fused,
        first.site(),
        "fused with a later loop that accumulates into the same array",
    );
    pass.replace(second.statement.results[0], move |pass, _| {
        let (axis, inits) = (
            pass.copier.axis(first.axis),
            pass.copier.values(first.inits),
        );
        let results = pass.repeat(axis, inits, |pass, index, carried| {
            let between = pass.inline(first.body, &[index, carried[0]]);
            pass.inline(second.body, &[index, between[0]])
        });
        pass.copier.bind_all(&second.statement.results, &results);
    });
    true
}

/// Computes an array's elements in the nest that stores them, although they come from the array that it updates.
///
///     t = { [i] -> u[2 * i] + u[2 * i + 2] }; for (i ..) u[2 * i + 1] = t[i];   ==>   for (i ..) u[2 * i + 1] = u[2 * i] + u[2 * i + 2];
///
/// Legal when no iteration writes an element that another one's read needs, so each read sees what it saw before the nest.
pub fn into_update<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let (Op::With(with), &[made]) = (&statement.op, &statement.results[..]) else {
        return false;
    };
    let (values, timeline) = (pass.values, pass.timeline());
    let (Some(own), Some(&[user])) = (timeline.maker(made), timeline.users(made).as_deref()) else {
        return false;
    };
    let read = timeline.moments[user].statement;
    let (Op::Pure(Expr::Sel(_, subscripts)), Some(holder)) = (&read.op, timeline.holder(user, own))
    else {
        return false;
    };
    let Some(root) =
        Loop::of(timeline.moments[holder].statement).filter(|root| root.inits.len() == 1)
    else {
        return false;
    };
    let loops = &timeline.moments[user].loops[timeline.moments[own].loops.len()..];
    let indices = loops
        .iter()
        .map(|&number| Loop::of(timeline.moments[number].statement).map(Loop::index));
    if with.outputs != [Output::Fresh]
        || with.body.has_loop()
        || with.axes.len() != subscripts.len()
        || !indices.eq(subscripts.iter().copied().map(Some))
        || statement.effect() != Effect::None
        || root.statement.effect() != Effect::None
        || !timeline.may_wait(own, holder)
    {
        return false;
    }
    let mut accesses = Accesses::of(root, values);
    let (Ok(write), None) = (
        accesses.list.iter().exactly_one().cloned(),
        accesses.irregular[0],
    ) else {
        return false;
    };
    // The version that the iteration starts from.
    let Op::Pure(Expr::Update(current, ..)) = write.statement.op else {
        return false;
    };
    accesses.include_earlier(statement, root.inits[0], 0);
    let dependences = Dependences::new(
        accesses,
        &[root.body],
        1,
        pass.contexts().around(root.body),
        values,
    );
    let gaps = with
        .body
        .params
        .iter()
        .zip(subscripts)
        .map(|(&made_at, &read_at)| Affine::atom(made_at) - Affine::atom(read_at));
    let apart = gaps
        .flat_map(|gap| [gap.clone() - 1, -gap - 1])
        .collect_vec();
    let mut cases = dependences.accesses.reads(0).cartesian_product(apart);
    let is_innermost =
        write.loops.len() + 1 == subscripts.len() && values.definition(current).is_none();
    if !is_innermost || cases.any(|(read, apart)| dependences.may_meet_when(&write, read, &[apart]))
    {
        return false;
    }
    pass.remarks.add_about(
        Topic::Folded,
        statement.site,
        "folded into the loop that stores its elements",
    );
    pass.replace(read.results[0], move |pass, read| {
        let (before, now) = (pass.copier.value(root.inits[0]), pass.copier.value(current));
        let index = pass.copier.values(subscripts);
        pass.copier.bind(root.inits[0], now);
        let element = pass.inline(&with.body, &index);
        pass.copier.bind(root.inits[0], before);
        pass.copier.bind_all(&read.results, &element);
    });
    true
}
