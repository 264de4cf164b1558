//! Replaces a subscript by one that is not affine, which a transformation must not take for a loop's index.

use super::tree::{Condition, Int, Nest, Place, Statement, Value};
use crate::generator::Generator;

/// Bends one subscript of the nest, wherever about half of the arrays have it.
pub fn bend(g: &mut Generator, nest: &mut Nest) {
    let mut places = Vec::new();
    in_block(&mut nest.body, &mut places);
    let subscripts = places.iter().flat_map(|place| place.subscripts.clone());
    let subscripts: Vec<_> = subscripts.collect();
    if subscripts.is_empty() {
        return;
    }
    let (chosen, way) = (g.choices.pick(&subscripts), g.choices.below(6));
    let is_bent: Vec<_> = nest.variables.iter().map(|_| g.choices.one_in(2)).collect();
    for place in places.into_iter().filter(|place| is_bent[place.variable]) {
        let dimensions = &nest.variables[place.variable].axes;
        for (subscript, &dimension) in place.subscripts.iter_mut().zip(dimensions) {
            if *subscript == chosen {
                *subscript = bent(chosen.clone(), Int::Extent(dimension), way);
            }
        }
    }
}

/// It stays within the extent.
fn bent(subscript: Int, extent: Int, way: usize) -> Int {
    let next = |at: Int| (at + 1).with("%", extent.clone());
    match way {
        0 => subscript.with("/", 2),
        1 => subscript.with("%", 3),
        2 => subscript.with("min", 4),
        3 => (subscript - 1).with("max", 0),
        4 => next(subscript),
        _ => next(next(subscript)),
    }
}

fn in_block<'n>(block: &'n mut [Statement], places: &mut Vec<&'n mut Place>) {
    for statement in block {
        match statement {
            Statement::Loop(_, body) => in_block(body, places),
            Statement::Assign { place, value, .. } => {
                places.push(place);
                in_value(value, places);
            }
            Statement::If(condition, then, otherwise) => {
                in_condition(condition, places);
                in_block(then, places);
                in_block(otherwise, places);
            }
            Statement::Set(..) | Statement::Swap(..) => {}
        }
    }
}

fn in_condition<'n>(condition: &'n mut Condition, places: &mut Vec<&'n mut Place>) {
    if let Condition::Values(a, _, b) = condition {
        in_value(a, places);
        in_value(b, places);
    }
}

fn in_value<'n>(value: &'n mut Value, places: &mut Vec<&'n mut Place>) {
    match value {
        Value::Constant(_) | Value::Converted(_) => {}
        Value::Read(place) => places.push(place),
        Value::Binary(a, _, b) => {
            in_value(a, places);
            in_value(b, places);
        }
        Value::Choice(condition, a, b) => {
            in_condition(condition, places);
            in_value(a, places);
            in_value(b, places);
        }
    }
}
