//! Finds the operations that a register tile would speed up: those of two operands that each ignore an index of the
//! other, and share a third. A nest that has one is worth rearranging until it is a contraction.

use itertools::Itertools;
use saccade_analysis::Variance;
use saccade_ir::*;

use super::Nest;
use crate::pass::Pass;

/// The indices of the loops among the statements.
fn inner_indices<'s>(statements: impl IntoIterator<Item = &'s Statement>) -> Vec<Value> {
    let mut indices = Vec::new();
    for outer in statements {
        outer.walk(&mut |statement| match &statement.op {
            Op::For { body, .. } => indices.push(body.params[0]),
            Op::With(with) => indices.extend(&with.body.params),
            _ => {}
        });
    }
    indices
}

/// For each value, the indices that its subscripts move with.
struct Masks<'a> {
    variance: Variance<'a>,
    values: &'a Values,
}

impl Masks<'_> {
    fn of(&self, value: Value, depth: u32) -> u64 {
        match self.values.definition(value) {
            Some(Expr::Sel(_, subscripts)) => subscripts
                .iter()
                .fold(0, |mask, &at| mask | self.variance.own_mask(at)),
            Some(expr) if depth > 0 && self.values.element(value) != Scalar::Index => {
                let mut mask = 0;
                expr.for_each_operand(|operand| mask |= self.of(operand, depth - 1));
                mask
            }
            _ => 0,
        }
    }

    /// The indices of the statement's operands, if it is such an operation.
    fn product(&self, statement: &Statement) -> Option<u64> {
        let Op::Pure(Expr::Binary(_, a, b) | Expr::MulAdd(a, b, _)) = statement.op else {
            return None;
        };
        let [a, b] = [a, b].map(|operand| self.of(operand, 4));
        if a & !b != 0 && b & !a != 0 && a & b != 0 {
            Some(a | b)
        } else {
            None
        }
    }
}

/// Whether some of these statements of the loop's body hold such an operation that moves with the loop's index.
pub fn has_product<'s>(
    nest: &Nest,
    statements: impl IntoIterator<Item = &'s Statement>,
    values: &Values,
) -> bool {
    let body = nest.root.body;
    let indices = [
        vec![nest.root.index()],
        nest.context.indices.clone(),
        inner_indices(&body.statements),
    ]
    .concat();
    let masks = Masks {
        variance: Variance::of(body, &indices, values),
        values,
    };
    let mut found = false;
    for outer in statements.into_iter().filter(|outer| outer.has_loop()) {
        outer.walk(&mut |statement| {
            found |= masks.product(statement).is_some_and(|mask| mask & 1 != 0)
        });
    }
    found
}

/// The same, within a fold.
pub fn has_folded_product(nest: &Nest, values: &Values) -> bool {
    let mut folds = Vec::new();
    nest.root.body.walk(&mut |statement| {
        if matches!(&statement.op, Op::With(with) if matches!(with.outputs[..], [Output::Fold(..)]))
        {
            folds.push(statement);
        }
    });
    has_product(nest, folds, values)
}

/// Gives each output of a with-loop a with-loop of its own, if they share only reads, and each is such an operation or
/// ignores an index of one, as the norms beside a dot product do.
pub fn separate_outputs<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::With(with) = &statement.op else {
        return false;
    };
    let values = pass.values;
    let is_plain = |output: &Output| matches!(output, Output::Into(_) | Output::Fold(..));
    if !(2..=4).contains(&with.outputs.len())
        || !with.outputs.iter().all(is_plain)
        || with.body.has_loop()
        || with.body.has_call()
    {
        return false;
    }
    let indices = [
        &with.body.params[..],
        &pass.contexts().around(&with.body).indices,
    ]
    .concat();
    let masks = Masks {
        variance: Variance::of(&with.body, &indices, values),
        values,
    };
    let (mut joint, mut others, mut spanned) = (Vec::new(), Vec::new(), 0);
    for &element in &with.body.results {
        let (mut pending, mut own) = (vec![element], Vec::new());
        while let Some(value) = pending.pop() {
            let Some(maker) = with
                .body
                .statements
                .iter()
                .find(|maker| maker.results.contains(&value))
            else {
                continue;
            };
            if let Some(mask) = masks.product(maker) {
                spanned |= mask;
                own.push(value);
            } else if own.len() + pending.len() < 32 && !matches!(maker.op, Op::Pure(Expr::Sel(..)))
            {
                maker.op.for_each_operand(|operand| pending.push(operand));
            }
        }
        if with.body.size() > 40 {
            return false;
        }
        if own.is_empty() {
            others.push(masks.of(element, 4));
        }
        joint.extend(own.into_iter().unique());
    }
    // An array that one output updates must not be read by another, which would keep it from being updated in place.
    let bases = with
        .outputs
        .iter()
        .filter(|output| output.is_array())
        .count();
    let are_hoisted =
        others.is_empty() || bases == 0 && others.iter().all(|mask| spanned & !mask != 0);
    if !joint.iter().all_unique() || bases > 1 || !are_hoisted {
        return false;
    }
    let axes = pass.copier.axes(&with.axes);
    for at in (0..with.outputs.len()).sorted_by_key(|&at| with.outputs[at].is_array()) {
        let outputs = vec![pass.copier.output(with.outputs[at])];
        let body = pass.over(&axes, |pass, index| {
            vec![pass.inline(&with.body, index)[at]]
        });
        let result = pass.builder().plain_with(axes.clone(), body, outputs)[0];
        pass.copier.bind(statement.results[at], result);
    }
    pass.remarks.add(
        statement.site,
        "each of its results has a loop of its own, to become a contraction",
    );
    true
}
