//! Takes what both arms of a branch do out of it.
//!
//!     up ? min(a[i], a[j]) : max(a[i], a[j])     ==>   x = a[i]; y = a[j]; up ? min(x, y) : max(x, y)
//!     if (up) a[i] = x; else a[i] = y;           ==>   a[i] = up ? x : y;
//!
//! Legal as the statement runs whichever way the branch goes. A load moves ahead only of what cannot fail, so it keeps the checks that it
//! relies on before it. Pays as lanes run both arms, and cannot store under a branch.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_analysis::Twins;
use saccade_ir::*;

use crate::pass::{Pass, definition_in};

pub fn merge<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::If {
        condition,
        then,
        otherwise,
    } = &statement.op
    else {
        return false;
    };
    let arms = [then, otherwise];
    let is_plain = |arm: &&Region| {
        (1..=cost::SMALL_BODY).contains(&arm.statements.len())
            && arm.effect() == Effect::None
            && !arm.has_loop()
    };
    if !arms.iter().all(is_plain) || !pass.builder().is_in_loop() {
        return false;
    }
    let common = common_start(arms, pass.values);
    let is_load = |[own, _]: &[&Statement; 2]| matches!(own.op, Op::Pure(Expr::Sel(..)));
    if common.iter().any(is_load) {
        let condition = pass.copier.value(*condition);
        for [own, twin] in common {
            build_once(pass, condition, own, twin);
        }
        // The builder finds the arms' own copies to be these.
        pass.builder().site = statement.site;
        pass.copy(statement);
        return true;
    }
    let last_updates = |position: usize| {
        let [first, second] = arms.map(|arm| last_update(pass, arm, position));
        Some((position, [first?, second?]))
    };
    let Some((position, updates)) = (0..statement.results.len())
        .filter_map(last_updates)
        .find(|(_, [first, second])| is_same_place(first, second, arms, pass.values))
    else {
        return false;
    };
    let condition = pass.copier.value(*condition);
    let mut results = pass.choose(condition, |pass, truth| {
        let arm = usize::from(!truth);
        let mut results = pass.contents(arms[arm]);
        results[position] = pass.copier.value(updates[arm].array);
        results.push(pass.copier.value(updates[arm].element));
        results
    });
    let element = results.pop().expect("the element comes last");
    pass.bind_with_types(statement, &results);
    let form = |&at: &Value| pass.copier.form(&pass.values.affine(at));
    let index = updates[0].subscripts.iter().map(form).collect_vec();
    let array = pass.copier.value(statement.results[position]);
    pass.builder().site = updates[0].site;
    let updated = pass.builder().update(array, &index, element);
    pass.copier.bind(statement.results[position], updated);
    true
}

/// A failed check still names the place in the arm that is taken.
fn build_once<'a>(pass: &mut Pass<'a>, takes_first: Value, own: &'a Statement, twin: &Statement) {
    if let Op::Check(check) = &own.op
        && own.site != twin.site
    {
        let (holds, shown) = (
            pass.copier.value(check.condition),
            pass.copier.values(&check.values),
        );
        let builder = pass.builder();
        let holds_in_second = builder.or(holds, takes_first);
        builder.site = twin.site;
        builder.check(holds_in_second, check.message.clone(), shown);
    }
    pass.statements([own]);
}

/// The statements that both arms have, before anything that may fail in only one of them.
fn common_start<'a>([first, second]: [&'a Region; 2], values: &Values) -> Vec<[&'a Statement; 2]> {
    let mut twins = Twins::new(values);
    let (mut common, mut matched) = (Vec::new(), FxHashSet::default());
    for own in &first.statements {
        let is_plain = match own.op {
            Op::Pure(_) => !values.ty(own.results[0]).is_counted(),
            _ => matches!(own.op, Op::Check(_)),
        };
        let twin = second
            .statements
            .iter()
            .enumerate()
            .take_while_inclusive(|(at, other)| matched.contains(at) || !other.may_fail())
            .find(|(_, other)| is_plain && twins.pair(own, other));
        match twin {
            Some((at, other)) => {
                matched.insert(at);
                common.push([own, other]);
            }
            None if own.may_fail() => break,
            None => {}
        }
    }
    common
}

struct Update<'a> {
    array: Value,
    subscripts: &'a [Value],
    element: Value,
    site: Site,
}

/// The update of an element that gives the arm's result, and serves nothing else.
fn last_update<'a>(pass: &Pass, arm: &'a Region, position: usize) -> Option<Update<'a>> {
    let result = arm.results[position];
    let maker = definition_in(arm, result).filter(|_| pass.uses[result.index()] == 1)?;
    match &maker.op {
        Op::Pure(Expr::Update(array, subscripts, element))
            if !pass.values.ty(*element).is_counted() =>
        {
            Some(Update {
                array: *array,
                subscripts,
                element: *element,
                site: maker.site,
            })
        }
        _ => None,
    }
}

fn is_same_place(first: &Update, second: &Update, arms: [&Region; 2], values: &Values) -> bool {
    let forms = |update: &Update| {
        update
            .subscripts
            .iter()
            .map(|&at| values.affine(at))
            .collect_vec()
    };
    let inside = arms[0].defined();
    forms(first) == forms(second)
        && !forms(first)
            .iter()
            .flat_map(Affine::atoms)
            .any(|atom| inside.contains(&atom))
}
