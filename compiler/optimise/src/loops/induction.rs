//! Computes a value that changes by the same amount in each iteration from the index.
//!
//!     for (i = 0; i < n; i++) { a[k] = ..; k += 3; }   ==>   for (i = 0; i < n; i++) a[k + 3 * i] = ..;  k += 3 * n;
//!
//! Always legal, since integers wrap. Pays as the iterations then no longer wait for each other, and subscripts
//! become affine.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_analysis::Loop;
use saccade_ir::*;

use crate::pass::Pass;

const LONGEST_CHAIN: usize = 16;

/// What is added in one iteration, each term with whether it is subtracted.
fn terms(root: Loop, position: usize, values: &Values) -> Option<Vec<(Value, bool)>> {
    let (param, mut value) = (root.carried()[position], root.body.results[position]);
    let is_integer = matches!(
        values.ty(param),
        Type::Scalar(Scalar::I32 | Scalar::I64 | Scalar::U32 | Scalar::U64)
    );
    let mut terms = Vec::new();
    if !is_integer {
        return None;
    }
    let inside = root.body.defined();
    while value != param {
        let (earlier, term) = match values.definition(value) {
            _ if terms.len() == LONGEST_CHAIN => return None,
            Some(&Expr::Binary(BinaryOp::Add, a, b)) if !inside.contains(&a) => (b, (a, false)),
            Some(&Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), a, b))
                if !inside.contains(&b) =>
            {
                (a, (b, op == BinaryOp::Sub))
            }
            _ => return None,
        };
        value = earlier;
        terms.push(term);
    }
    Some(terms)
}

pub fn substitute<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some(root) = Loop::of(statement).filter(|root| root.has_fixed_shapes(pass.values)) else {
        return false;
    };
    let found = (0..root.inits.len())
        .map(|position| terms(root, position, pass.values))
        .collect_vec();
    if found.iter().all(Option::is_none) {
        return false;
    }
    let (axis, inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    // Binds `old` to what they are after this many iterations.
    let bind_after = |pass: &mut Pass<'a>, old: &[Value], count: Value| {
        for (position, terms) in found.iter().enumerate() {
            let Some(terms) = terms else { continue };
            let mut value = inits[position];
            for &(term, is_subtracted) in terms {
                let term = pass.copier.value(term);
                let builder = pass.builder();
                let times = builder.convert(count, builder.element(term));
                let change = builder.mul(times, term);
                value = builder.binary(
                    if is_subtracted {
                        BinaryOp::Sub
                    } else {
                        BinaryOp::Add
                    },
                    value,
                    change,
                );
            }
            pass.copier.bind(old[position], value);
        }
    };
    let kept = found.iter().positions(Option::is_none).collect_vec();
    pass.keep_carrying(root, &kept, |pass, index| {
        let count = pass.builder().sub(index, axis.lower);
        bind_after(pass, root.carried(), count);
    });
    let count = pass.builder().length(axis);
    bind_after(pass, &statement.results, count);
    true
}

/// Carries two values as one if they start alike and stay so, as after `a = b;` at the end of each iteration.
pub fn merge_twins<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some(root) = Loop::of(statement).filter(|root| root.has_fixed_shapes(pass.values)) else {
        return false;
    };
    let mut firsts = FxHashMap::default();
    let twins = (0..root.inits.len())
        .map(|position| {
            *firsts
                .entry((root.inits[position], root.body.results[position]))
                .or_insert(position)
        })
        .collect_vec();
    let kept = twins.iter().copied().unique().collect_vec();
    if kept.len() == twins.len() {
        return false;
    }
    let bind_twins = |pass: &mut Pass<'a>, old: &[Value]| {
        for (position, &twin) in twins.iter().enumerate() {
            let new = pass.copier.value(old[twin]);
            pass.copier.bind(old[position], new);
        }
    };
    pass.keep_carrying(root, &kept, |pass, _| bind_twins(pass, root.carried()));
    bind_twins(pass, &statement.results);
    true
}
