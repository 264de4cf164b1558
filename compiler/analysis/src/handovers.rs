//! The dependences of distance one whose read is sure to see its write.

use itertools::Itertools;
use saccade_ir::*;

/// More would not stay in registers.
const MOST_WRITES: usize = 8;

/// An element that one iteration of a counted loop writes, and the next reads.
pub struct Handover {
    /// Of the array among the carried values.
    pub position: usize,
    /// What the iteration before wrote, in terms of this iteration.
    pub subscripts: Vec<Affine>,
    pub written: Value,
    /// The results of the selections.
    pub reads: Vec<Value>,
}

pub fn handovers(statement: &Statement, values: &Values) -> Vec<Handover> {
    let Op::For { body, .. } = &statement.op else {
        return Vec::new();
    };
    let iteration = body.params[0];
    let find = |position: usize, array: Value, own: &[Value], written: Value| {
        let earlier = Affine::atom(iteration) - 1;
        let subscripts = own
            .iter()
            .map(|&at| values.affine(at).substitute(iteration, &earlier))
            .collect_vec();
        let mut reads = Vec::new();
        body.walk(&mut |read| match &read.op {
            Op::Pure(Expr::Sel(from, at)) if *from == array => reads.extend(
                at.iter()
                    .map(|&at| values.affine(at))
                    .eq(subscripts.clone())
                    .then_some(read.results[0]),
            ),
            _ => {}
        });
        let is_steady = || {
            let inside = body.defined();
            subscripts
                .iter()
                .flat_map(Affine::atoms)
                .all(|atom| atom == iteration || !inside.contains(&atom))
        };
        (!reads.is_empty() && is_steady()).then_some(Handover {
            position,
            subscripts,
            written,
            reads,
        })
    };
    let mut found = Vec::new();
    for (position, (&array, &updated)) in body.params[1..].iter().zip(&body.results).enumerate() {
        let writes = lasting_writes(updated, values);
        found.extend(
            writes
                .into_iter()
                .filter_map(|(own, written)| find(position, array, own, written)),
        );
    }
    found
}

/// The subscripts and elements of the last few updates that made an array, but for those that a later one may overwrite.
fn lasting_writes(mut array: Value, values: &Values) -> Vec<(&[Value], Value)> {
    let mut writes: Vec<(&[Value], Value)> = Vec::new();
    while let Some(Expr::Update(old, own, written)) = values.definition(array) {
        let differ = |(&a, &b): (&Value, &Value)| {
            (values.affine(a) - values.affine(b))
                .as_constant()
                .is_some_and(|distance| distance != 0)
        };
        if writes.len() == MOST_WRITES
            || !writes
                .iter()
                .all(|later| own.iter().zip(later.0).any(differ))
        {
            break;
        }
        writes.push((own, *written));
        array = *old;
    }
    writes
}
