//! The folds of a recurrence that read up to the element which its last iteration wrote, as in a substitution.
//!
//! The answer only guides the choice of instructions, so it goes by how subscripts move and proves nothing.

use rustc_hash::FxHashMap;
use saccade_ir::*;

use crate::Loop;

const DEEPEST_BOUND: u32 = 4;

/// An end of a fold's axis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Lower,
    Upper,
}

/// For the index of each such fold, the end at which it reads the newest elements.
pub fn trailing_folds(function: &Function) -> FxHashMap<Value, End> {
    let mut found = FxHashMap::default();
    function.body.walk(&mut |statement| {
        if let Some(root) = Loop::of(statement) {
            let mut own = Vec::new();
            outside_loops(root.body, &mut own);
            let values = &function.values;
            found.extend(own.iter().filter_map(|fold| {
                own.iter()
                    .find_map(|write| newest_end(fold, write, root.index(), values))
            }));
        }
    });
    found
}

fn outside_loops<'a>(region: &'a Region, found: &mut Vec<&'a Statement>) {
    for statement in &region.statements {
        match &statement.op {
            Op::If { .. } => statement
                .op
                .regions()
                .for_each(|arm| outside_loops(arm, found)),
            Op::With(_) | Op::Pure(Expr::Update(..)) => found.push(statement),
            _ => {}
        }
    }
}

fn newest_end(
    fold: &Statement,
    write: &Statement,
    iteration: Value,
    values: &Values,
) -> Option<(Value, End)> {
    let (Op::With(with), Op::Pure(Expr::Update(array, written, _))) = (&fold.op, &write.op) else {
        return None;
    };
    let ([axis], Some((&column, row))) = (&with.axes[..], written.split_last()) else {
        return None;
    };
    let (index, step) = (with.body.params[0], slope(column, iteration, values, 0));
    if step == 0 || with.outputs.iter().any(|output| output.is_array()) {
        return None;
    }
    with.body.statements.iter().find_map(|read| {
        let Op::Pure(Expr::Sel(from, subscripts)) = &read.op else {
            return None;
        };
        let (&last, leading) = subscripts.split_last()?;
        let along = values.affine(last).coefficient(index);
        let (end, bound) = match (along * step).signum() {
            1 => (End::Upper, axis.upper),
            -1 => (End::Lower, axis.lower),
            _ => return None,
        };
        let [own, of_bound] = [last, bound].map(|value| slope(value, iteration, values, 0));
        let follows = first_version(*from, values) == first_version(*array, values)
            && leading == row
            && own + along * of_bound == step;
        follows.then_some((index, end))
    })
}

fn first_version(mut array: Value, values: &Values) -> Value {
    while let Some(&Expr::Update(old, ..)) = values.definition(array) {
        array = old;
    }
    array
}

/// By how much a value grows with an index, where no minimum or maximum holds it back.
fn slope(value: Value, index: Value, values: &Values, depth: u32) -> i64 {
    let of_atom = |atom: Value| match values.definition(atom) {
        Some(&Expr::Binary(BinaryOp::Min | BinaryOp::Max, a, b)) if depth < DEEPEST_BOUND => [a, b]
            .map(|operand| slope(operand, index, values, depth + 1))
            .into_iter()
            .find(|&slope| slope != 0)
            .unwrap_or(0),
        _ => i64::from(atom == index),
    };
    let terms = values.affine(value).terms;
    terms
        .into_iter()
        .map(|(atom, factor)| factor.saturating_mul(of_atom(atom)))
        .fold(0, i64::saturating_add)
}
