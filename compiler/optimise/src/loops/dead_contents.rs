//! Finds the arrays that live on only as storage: whatever gets them writes each element before it reads it.

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::{EntityRef, Op, Statement, Value};

use super::Nest;
use crate::pass::Pass;

/// So many arrays are followed, which keeps long functions linear.
const MOST_VERSIONS: usize = 32;

/// A loop that starts from an array, or a loop or branch whose region gives it.
#[derive(Clone, Copy)]
struct Flow<'a> {
    statement: &'a Statement,
    /// Among the statement's results.
    position: usize,
}

/// Whether nothing reads the elements that the array holds now. Where a loop leads back to it, it is assumed so: a read
/// would have to lie on one of the ways that are followed.
pub fn is_unread<'a>(pass: &Pass<'a>, array: Value) -> bool {
    if pass.uses[array.index()] == 0 {
        return true;
    }
    let flows = flows(pass);
    let (mut pending, mut seen) = (vec![array], FxHashSet::default());
    while let Some(array) = pending.pop() {
        if !seen.insert(array) {
            continue;
        }
        let own = flows.get(&array).map_or(&[][..], Vec::as_slice);
        if own.len() != pass.uses[array.index()] as usize || seen.len() > MOST_VERSIONS {
            return false;
        }
        for &Flow {
            statement,
            position,
        } in own
        {
            pending.push(statement.results[position]);
            let (Op::For { inits, body, .. } | Op::While { inits, body }) = &statement.op else {
                continue;
            };
            let param = body.params[body.params.len() - inits.len() + position];
            let is_scratch = |nest: Nest| {
                nest.dependences.accesses.irregular[position].is_none()
                    && nest
                        .dependences
                        .is_scratch(position, pass.values.extents(param))
            };
            if !Nest::of(pass, statement).is_some_and(is_scratch) {
                pending.push(param);
            }
        }
    }
    true
}

fn flows<'a>(pass: &Pass<'a>) -> FxHashMap<Value, Vec<Flow<'a>>> {
    let mut flows: FxHashMap<Value, Vec<Flow>> = FxHashMap::default();
    pass.copier.source.body.walk(&mut |statement| {
        let starts = match &statement.op {
            Op::For { inits, .. } | Op::While { inits, .. } => &inits[..],
            Op::If { .. } => &[],
            _ => return,
        };
        let ends = statement
            .op
            .regions()
            .flat_map(|region| region.results.iter().enumerate());
        for (position, &array) in starts.iter().enumerate().chain(ends) {
            flows.entry(array).or_default().push(Flow {
                statement,
                position,
            });
        }
    });
    flows
}
