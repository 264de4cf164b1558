//! Replaces a short branch on data in a sequential loop by selections, and stores whether or not it is taken.
//!
//!     if (a[i] != a[i - 1]) { len[k] = c; k++; c = 1; } else c++;   ==>   len[k] = differs ? c : len[k]; k += differs; c = differs ? 1 : c + 1;
//!
//! Legal when the arms cannot fail. Where an element may be out of range, the branch stays for that case. Pays as a branch that
//! follows the data is often mispredicted, which costs as much as dozens of operations. One that compares with what the loop
//! has found so far, as a search for the best does, is soon predicted well, and stays.

use itertools::Itertools;
use saccade_analysis::{Loop, Variance};
use saccade_ir::*;

use crate::loops::Nest;
use crate::pass::Pass;

const MOST_CYCLES: u64 = 8;

pub fn flatten<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let Some(root) = Loop::of(statement).filter(|root| !root.body.has_loop()) else {
        return false;
    };
    let candidates = root.body.statements.iter();
    let mut branches = candidates
        .filter(|own| is_short_update(own, values))
        .collect_vec();
    if branches.is_empty() {
        return false;
    }
    let variance = Variance::of(root.body, &root.body.params, values);
    branches.retain(|branch| {
        matches!(branch.op, Op::If { condition, .. }
            if variance.mask(condition) == Variance::bit(0) && follows_data(condition, values))
    });
    let is_sequential = |nest: Nest<'a>| nest.dependences.scans(root, pass.settings).is_err();
    if branches.is_empty() || !Nest::of(pass, statement).is_some_and(is_sequential) {
        return false;
    }
    for branch in branches {
        pass.replace(branch.results[0], by_selections);
    }
    // Other rules may still take the loop.
    false
}

fn follows_data(condition: Value, values: &Values) -> bool {
    match values.definition(condition) {
        Some(&Expr::Unary(UnaryOp::Not, inner)) => follows_data(inner, values),
        Some(&Expr::Binary(BinaryOp::And | BinaryOp::Or, a, b)) => {
            follows_data(a, values) || follows_data(b, values)
        }
        Some(Expr::Binary(..) | Expr::Sel(..)) => true,
        _ => false,
    }
}

/// Whether it is a cheap branch that updates one element, in one of its arms.
fn is_short_update(statement: &Statement, values: &Values) -> bool {
    let Op::If {
        then, otherwise, ..
    } = &statement.op
    else {
        return false;
    };
    let is_array = |value: Value| values.ty(value).is_counted();
    let is_cheap = |own: &Statement| match own.op {
        Op::Pure(Expr::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::Mod, ..)) => false,
        Op::Pure(Expr::Update(_, _, new)) => !is_array(new),
        Op::Pure(_) => !is_array(own.results[0]),
        _ => false,
    };
    let statements = then.statements.iter().chain(&otherwise.statements);
    let updates = statements.clone().filter_map(|own| match own.op {
        Op::Pure(Expr::Update(array, ..)) => Some([array, own.results[0]]),
        _ => None,
    });
    let Ok([base, updated]) = updates.exactly_one() else {
        return false;
    };
    let is_given =
        |(&a, &b): (&Value, &Value)| !is_array(a) || [[a, b], [b, a]].contains(&[base, updated]);
    let loads = statements
        .clone()
        .filter(|own| matches!(own.op, Op::Pure(Expr::Sel(..))));
    let variance = Variance::of_statements(
        statements.clone(),
        &loads.map(|own| own.results[0]).collect_vec(),
        values,
    );
    let is_known_early = |own: &Statement| match &own.op {
        Op::Pure(Expr::Sel(array, at) | Expr::Update(array, at, _)) => {
            *array != updated && at.iter().all(|&subscript| variance.mask(subscript) == 0)
        }
        _ => true,
    };
    statements
        .clone()
        .all(|own| is_cheap(own) && is_known_early(own))
        && then.results.iter().zip(&otherwise.results).all(is_given)
        && then.cycles(values) + otherwise.cycles(values) <= MOST_CYCLES
}

fn by_selections<'a>(pass: &mut Pass<'a>, branch: &'a Statement) {
    let Op::If {
        condition,
        then,
        otherwise,
    } = &branch.op
    else {
        unreachable!("it is a branch")
    };
    let (mut exist, mut update) = (Vec::new(), None);
    let inside = [then, otherwise].map(Region::defined);
    for (arm, truth) in [(then, true), (otherwise, false)] {
        for own in &arm.statements {
            let Op::Pure(expr @ (Expr::Sel(array, at) | Expr::Update(array, at, _))) = &own.op
            else {
                continue;
            };
            let is_inside = |value: Value| inside[usize::from(!truth)].contains(&value);
            let index = at
                .iter()
                .map(|&own| pass.copier.recompute(own, &is_inside))
                .collect_vec();
            let array = pass.copier.value(*array);
            exist.push(pass.is_within(array, &index));
            if let Expr::Update(_, _, new) = *expr {
                update = Some((array, index, new, truth));
            }
        }
    }
    let (array, index, new, truth) = update.expect("one arm updates an element");
    let all_exist = pass.builder().all(exist);
    let results = pass.choose(all_exist, |pass, all_exist| {
        if !all_exist {
            pass.copy(branch);
            return pass.copier.values(&branch.results);
        }
        let statements = then.statements.iter().chain(&otherwise.statements);
        pass.statements(statements.filter(|own| !matches!(own.op, Op::Pure(Expr::Update(..)))));
        let (condition, new) = (pass.copier.value(*condition), pass.copier.value(new));
        let builder = pass.builder();
        let old = builder.sel(array, &index);
        let [first, second] = if truth { [new, old] } else { [old, new] };
        let element = blend(builder, condition, first, second);
        let updated = builder.update(array, &index, element);
        let chosen = |(&a, &b): (&Value, &Value)| {
            if pass.values.ty(a).is_counted() {
                return updated;
            }
            let [a, b] = [a, b].map(|given| pass.copier.value(given));
            blend(pass.builder(), condition, a, b)
        };
        then.results
            .iter()
            .zip(&otherwise.results)
            .map(chosen)
            .collect()
    });
    pass.bind_with_types(branch, &results);
    pass.remarks
        .add(branch.site, "its branch became selections");
}

/// Selects integers by a mask, as the C compiler would join selections on one condition into a branch again.
fn blend(builder: &mut Builder, condition: Value, a: Value, b: Value) -> Value {
    let scalar = builder.element(a);
    if scalar.is_real() || matches!(scalar, Scalar::Bool | Scalar::Index) {
        return builder.select(condition, a, b);
    }
    let flag = builder.convert(condition, scalar);
    let mask = builder.unary(UnaryOp::Neg, flag);
    let difference = builder.binary(BinaryOp::Xor, a, b);
    let change = builder.binary(BinaryOp::And, difference, mask);
    builder.binary(BinaryOp::Xor, b, change)
}
