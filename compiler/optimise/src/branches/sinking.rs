//! Moves a fold into the only branch that needs it, within a `for` loop.
//!
//!     for (i ..) { s = sum(a[i]); if (wanted[i]) y[i] = s; }   ==>   for (i ..) if (wanted[i]) y[i] = sum(a[i]);
//!
//! Legal when the fold cannot fail, and only scalars are computed between it and the branch. Pays whenever the branch is
//! not taken.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_analysis::Loop;
use saccade_ir::{Effect, EntityRef, Op, Region, Rewriter, Scalar, Statement, Type, Value};

use crate::pass::Pass;

/// In statements.
const LONGEST_WAY: usize = 32;

/// Those of the statements before a branch whose results only this arm needs, in order.
fn needed_only_by<'a>(
    pass: &Pass<'a>,
    arm: &Region,
    before: &'a [Statement],
) -> Vec<&'a Statement> {
    let mut uses: FxHashMap<Value, u32> = FxHashMap::default();
    arm.for_each_use(&mut |value| *uses.entry(value).or_default() += 1);
    let gives_scalars = |own: &&Statement| {
        own.effect() == Effect::None
            && !own
                .results
                .iter()
                .any(|&result| pass.values.ty(result).is_counted())
    };
    let mut moved = Vec::new();
    for own in before
        .iter()
        .rev()
        .take(LONGEST_WAY)
        .take_while(gives_scalars)
    {
        // An index may also be an extent, which is no use.
        let is_private = |result: &Value| {
            matches!(pass.values.ty(*result), Type::Scalar(scalar) if *scalar != Scalar::Index)
                && uses.get(result) == Some(&pass.uses[result.index()])
        };
        if !own.may_fail() && own.results.iter().all(is_private) {
            own.for_each_use(&mut |value| *uses.entry(value).or_default() += 1);
            moved.insert(0, own);
        }
    }
    moved
}

/// It only chooses what will stand for the branches, so that other rules may still take the loop.
pub fn sink_folds<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some(root) = Loop::of(statement).filter(|root| root.body.has_loop()) else {
        return false;
    };
    for (position, choice) in root.body.statements.iter().enumerate() {
        let (
            Op::If {
                condition,
                then,
                otherwise,
            },
            Some(&first),
        ) = (&choice.op, choice.results.first())
        else {
            continue;
        };
        let moved = [then, otherwise]
            .map(|arm| needed_only_by(pass, arm, &root.body.statements[..position]));
        let folds = moved
            .iter()
            .flatten()
            .filter(|own| own.op.is_loop())
            .collect_vec();
        let Some(fold) = folds.first() else { continue };
        pass.remarks
            .add(fold.site, "computed in the branch that needs it");
        pass.replace(first, move |pass, choice| {
            let condition = pass.copier.value(*condition);
            let results = pass.choose(condition, |pass, truth| {
                pass.statements(moved[usize::from(!truth)].iter().copied());
                pass.contents(if truth { then } else { otherwise })
            });
            pass.bind_with_types(choice, &results);
        });
    }
    false
}
