//! Lets a window that slides with an index count from that index.
//!
//!     { [i] -> sum over k in max(0, i - r)..min(n, i + r + 1) of x[k] }   ==>   .. over k in max(-i, -r)..min(n - i, r + 1) of x[i + k]
//!
//! Always legal. Pays as the bounds are then the same for neighbouring indices, away from the borders, so those can share
//! the vector lanes.

use itertools::Itertools;
use saccade_analysis::Context;
use saccade_ir::{Affine, Axis, BinaryOp, Expr, Op, Rewriter, Statement, Value, Values};

use crate::pass::Pass;

/// The forms that the lower and the upper end may be. That a slice is never shorter than empty makes no difference to a loop.
fn ends(axis: Axis, values: &Values) -> [Vec<Affine>; 2] {
    let (lower, mut upper) = (values.affine(axis.lower), values.affine(axis.upper));
    if let [zero, length] = &candidates(upper.clone() - lower.clone(), BinaryOp::Max, values)[..]
        && zero.as_constant() == Some(0)
    {
        upper = lower.clone() + length.clone();
    }
    [
        candidates(lower, BinaryOp::Max, values),
        candidates(upper, BinaryOp::Min, values),
    ]
}

/// The form itself, or what it is with either operand of the `op` in it.
fn candidates(form: Affine, op: BinaryOp, values: &Values) -> Vec<Affine> {
    let operands = form
        .terms
        .iter()
        .find_map(|&(atom, factor)| match values.definition(atom) {
            Some(&Expr::Binary(own, a, b)) if own == op && factor == 1 => {
                Some([a, b].map(|operand| form.substitute(atom, &values.affine(operand))))
            }
            _ => None,
        });
    operands.map_or(vec![form], Vec::from)
}

/// The multiples of outer indices by which both ends of the axis move.
fn slide(axis: Axis, context: &Context, values: &Values) -> Option<Affine> {
    let moving = |form: &Affine| Affine {
        terms: form
            .terms
            .iter()
            .copied()
            .filter(|(atom, _)| context.indices.contains(atom))
            .collect(),
        constant: 0,
    };
    let [lowers, uppers] = ends(axis, values);
    let is_clipped = lowers.len() + uppers.len() > 2;
    lowers
        .into_iter()
        .cartesian_product(uppers)
        .find_map(|(lower, upper)| {
            let (offset, length) = (moving(&lower), upper - lower);
            // In a convolution, it is the long operand that slides past a window which stays.
            let bounds_an_index = |fact: &Affine| {
                offset.atoms().any(|index| fact.coefficient(index) < 0)
                    && length.atoms().any(|atom| fact.coefficient(atom) > 0)
            };
            let is_long = is_clipped && context.facts.iter().any(bounds_an_index);
            (!offset.terms.is_empty() && moving(&length).terms.is_empty() && !is_long)
                .then_some(offset)
        })
}

pub fn centre<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let (axes, body) = match &statement.op {
        Op::For { axis, body, .. } => (std::slice::from_ref(axis), body),
        Op::With(with) if with.combine.is_none() => (&with.axes[..], &with.body),
        _ => return false,
    };
    if axes
        .iter()
        .all(|axis| values.as_literal(axis.lower).is_some())
        || statement
            .results
            .iter()
            .any(|&result| values.ty(result).is_counted())
    {
        return false;
    }
    let context = pass.contexts().around(body);
    let slides = axes
        .iter()
        .map(|&axis| slide(axis, context, values))
        .collect_vec();
    if !context.is_in_with_loop || slides.iter().all(Option::is_none) {
        return false;
    }
    let mut offsets = Vec::new();
    let mut centred = Vec::new();
    for (&axis, slide) in axes.iter().zip(slides) {
        let offset = slide.unwrap_or_default();
        let [lowers, uppers] = ends(axis, values);
        let [lower, upper] =
            [(lowers, BinaryOp::Max), (uppers, BinaryOp::Min)].map(|(forms, op)| {
                let ends = forms
                    .into_iter()
                    .map(|form| pass.copier.form(&(form - offset.clone())));
                ends.collect_vec()
                    .into_iter()
                    .reduce(|a, b| pass.builder().binary(op, a, b))
                    .expect("there is a candidate")
            });
        centred.push(Axis { lower, upper });
        offsets.push(pass.copier.form(&offset));
    }
    let iteration = |pass: &mut Pass<'a>, index: &[Value], carried: Vec<Value>| {
        let index = index
            .iter()
            .zip(&offsets)
            .map(|(&own, &offset)| pass.builder().add(own, offset));
        let arguments = index.chain(carried).collect_vec();
        pass.inline(body, &arguments)
    };
    let results = match &statement.op {
        Op::With(with) => {
            let outputs = with
                .outputs
                .iter()
                .map(|&output| pass.copier.output(output))
                .collect();
            let body = pass.over(&centred, |pass, index| iteration(pass, index, Vec::new()));
            pass.builder().plain_with(centred, body, outputs)
        }
        Op::For { inits, .. } => {
            let inits = pass.copier.values(inits);
            pass.repeat(centred[0], inits, |pass, index, carried| {
                iteration(pass, &[index], carried)
            })
        }
        _ => unreachable!("a window is a loop"),
    };
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks
        .add(statement.site, "counts from the index that it slides with");
    true
}
