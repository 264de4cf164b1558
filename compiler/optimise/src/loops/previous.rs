//! Computes again what an iteration hands to the next, if that needs only the index.
//!
//!     for (i ..) { right = f(x[i]); y[i] = right - left; left = right; }   ==>   for (i ..) y[i] = f(x[i]) - (i > 0 ? f(x[i - 1]) : left);
//!
//! Legal when the value comes from arrays that the loop does not change. Its checks stay in the iteration that had them. Pays if
//! nothing else makes the iterations wait for each other: they then get lanes and threads.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_ir::{Op, Rewriter, Scalar, Type, Value};

use super::Nest;
use crate::early;
use crate::pass::Pass;

/// Of the values that hand one on from iteration to iteration, as the taps of a filter do.
const LONGEST_DELAY: usize = 6;

/// The carried value at this position as the iteration `index` starts.
fn value_before<'a>(
    pass: &mut Pass<'a>,
    nest: &Nest<'a>,
    position: usize,
    index: Value,
    first: Value,
    inits: &[Value],
) -> Value {
    let (root, next) = (nest.root, nest.root.body.results[position]);
    let has_earlier = pass.builder().less(first, index);
    pass.choose(has_earlier, |pass, has_earlier| {
        if !has_earlier {
            return vec![inits[position]];
        }
        let earlier = pass.builder().plus(index, -1);
        vec![match root.carried().iter().position(|&own| own == next) {
            Some(source) => value_before(pass, nest, source, earlier, first, inits),
            None => early::at_index(pass, next, &nest.dependences.inside, root.index(), earlier),
        }]
    })[0]
}

pub fn recompute<'a>(pass: &mut Pass<'a>, nest: &Nest<'a>) -> bool {
    let (root, values, inside) = (nest.root, pass.values, &nest.dependences.inside);
    let mut known = FxHashSet::from_iter([root.index()]);
    for own in &root.body.statements {
        if let Op::Pure(expr) = &own.op {
            let mut is_known = early::is_safe(expr, own.results[0], values);
            expr.for_each_operand(|operand| {
                is_known &= known.contains(&operand) || !inside.contains(&operand)
            });
            known.extend(is_known.then_some(own.results[0]));
        }
    }
    // How many iterations back each carried value was computed, if it is handed on.
    let delay = |mut position: usize| {
        for delay in 1..=LONGEST_DELAY {
            let next = root.body.results[position];
            if !matches!(values.ty(next), Type::Scalar(scalar) if *scalar != Scalar::Index) {
                return None;
            }
            if known.contains(&next) || !inside.contains(&next) {
                return Some(delay);
            }
            position = root.carried().iter().position(|&own| own == next)?;
        }
        None
    };
    let (dropped, kept): (Vec<usize>, Vec<usize>) =
        (0..root.inits.len()).partition(|&position| delay(position).is_some());
    let is_free = |&position: &usize| nest.dependences.role(root, position, pass.settings).is_ok();
    if dropped.is_empty()
        || !kept.iter().all(is_free)
        || !root.has_fixed_shapes(values)
        || root.body.may_fail() && kept.is_empty()
    {
        return false;
    }
    let (axis, inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    // Binds `old` to what they are as the iteration `index` starts.
    let bind_before = |pass: &mut Pass<'a>, old: &[Value], index: Value| {
        let handed_on = dropped
            .iter()
            .map(|&position| value_before(pass, nest, position, index, axis.lower, &inits))
            .collect_vec();
        for (&position, value) in dropped.iter().zip(handed_on) {
            pass.copier.bind(old[position], value);
        }
    };
    pass.keep_carrying(root, &kept, |pass, index| {
        bind_before(pass, root.carried(), index);
        pass.copier.bind(root.index(), index);
    });
    bind_before(pass, &root.statement.results, axis.upper);
    pass.remarks.add(
        root.site(),
        "what an iteration hands to the next is computed again",
    );
    true
}
