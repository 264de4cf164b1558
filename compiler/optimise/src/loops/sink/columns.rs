//! Finds the lines that run down the columns of a matrix, through arrays of their own.
//!
//!     for (j ..) { for (i ..) line[i] = f(a[2 * i, j]); for (i ..) a[i,j] = line[i]; }
//!
//! Those arrays keep the loops from being exchanged. Side by side, the lines read and write along memory.

use itertools::Itertools;
use saccade_analysis::{Dependences, Loop};
use saccade_ir::{Expr, Op, Output, Rewriter, Statement, Value, Values, With};

use crate::loops::{Nest, interchange};
use crate::pass::Pass;

/// Whether it is a `for` loop whose body makes an array, or a copy of an older one by updating that.
pub fn may_have_lines(statement: &Statement, values: &Values) -> bool {
    Loop::of(statement).is_some_and(|root| {
        let is_older = |array: &Value| values.ty(*array).is_counted() && *array < root.index();
        let makes_an_array = |own: &Statement| match &own.op {
            Op::With(with) => with.outputs.iter().any(|output| match output {
                Output::Into(base) => is_older(base),
                output => *output == Output::Fresh,
            }),
            Op::For { inits, .. } => inits.iter().any(is_older),
            op => matches!(op, Op::Pure(Expr::Unset)),
        };
        root.has_fixed_shapes(values) && root.body.statements.iter().any(makes_an_array)
    })
}

fn runs_down_columns<'a>(pass: &Pass<'a>, root: Loop<'a>) -> bool {
    let gains = |nest: Nest| {
        interchange::gains(&nest, &root.body.statements, pass.values)
            && nest.is_independent(pass.settings)
    };
    may_have_lines(root.statement, pass.values) && Nest::of(pass, root.statement).is_some_and(gains)
}

/// The innermost loops of such a line that are as long in all lines.
pub fn inner_loops<'a>(pass: &Pass<'a>, root: Loop<'a>) -> Option<Vec<Loop<'a>>> {
    if !runs_down_columns(pass, root) {
        return None;
    }
    let inside = root.body.defined();
    let is_alike = |inner: &Loop| {
        !inside.contains(&inner.axis.lower)
            && !inside.contains(&inner.axis.upper)
            && !inner.body.has_call()
            && inner.has_fixed_shapes(pass.values)
    };
    let found = root
        .body
        .statements
        .iter()
        .filter_map(Loop::of)
        .filter(is_alike)
        .collect_vec();
    (!found.is_empty()).then_some(found)
}

/// Turns the with-loops along such a line into `for` loops, which can then go round the lines.
pub fn as_loops<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some(root) = Loop::of(statement).filter(|&root| runs_down_columns(pass, root)) else {
        return false;
    };
    let along = |own: &'a Statement| match &own.op {
        Op::With(with) => Some((own, &**with, axis_in_order(pass, own, with)?)),
        _ => None,
    };
    let found = root.body.statements.iter().filter_map(along).collect_vec();
    if found.is_empty() {
        return false;
    }
    pass.locally(|pass| {
        for (own, with, axis) in found {
            pass.replace(own.results[0], move |pass, own| {
                as_loop(pass, own, with, axis)
            });
        }
        pass.without_rules(|pass| pass.copy(statement));
    });
    true
}

/// The with-loop's only long axis, if it may store each element as soon as it is computed.
fn axis_in_order<'a>(pass: &Pass<'a>, statement: &'a Statement, with: &'a With) -> Option<usize> {
    let values = pass.values;
    let axis = with
        .axes
        .iter()
        .positions(|&axis| values.static_length(axis) != Some(1))
        .exactly_one()
        .ok()?;
    let is_plain = |(&output, &element): (&Output, _)| match output {
        _ if values.ty(element).is_counted() => false,
        Output::Into(base) => {
            let dependences = Dependences::of_with_loop(
                statement,
                with,
                base,
                pass.contexts().around(&with.body),
                values,
            );
            dependences.accesses.irregular[0].is_none()
                && dependences.overwritten_reads().next().is_none()
        }
        Output::Fresh => true,
        // A long sum is more accurate as a fold.
        Output::Fold(op, start) => op.is_idempotent() || !values.element(start).is_real(),
        Output::Combine(_) => false,
    };
    let are_apart = with
        .outputs
        .iter()
        .filter(|output| output.is_array())
        .filter_map(|output| output.operand())
        .all_unique();
    (are_apart && with.outputs.iter().zip(&with.body.results).all(is_plain)).then_some(axis)
}

fn as_loop<'a>(pass: &mut Pass<'a>, statement: &'a Statement, with: &'a With, axis: usize) {
    let axes = pass.copier.axes(&with.axes);
    let mut inits = Vec::new();
    for (output, &result) in with.outputs.iter().zip(&statement.results) {
        let ty = pass.copier.ty(result);
        inits.push(match output.operand() {
            Some(operand) => pass.copier.value(operand),
            None => pass.builder().expr(Expr::Unset, ty),
        });
    }
    let bind_bases = |pass: &mut Pass<'a>, arrays: &[_]| {
        for (output, &array) in with.outputs.iter().zip(arrays) {
            if let Output::Into(base) = *output {
                pass.copier.bind(base, array);
            }
        }
    };
    let results = pass.repeat(axes[axis], inits.clone(), |pass, own, carried| {
        let mut index = axes.iter().map(|axis| axis.lower).collect_vec();
        index[axis] = own;
        bind_bases(pass, &carried);
        let elements = pass.inline(&with.body, &index);
        let next = |((output, so_far), element)| match output {
            &Output::Fold(op, _) => pass.builder().binary(op, so_far, element),
            _ => pass.builder().update(so_far, &index, element),
        };
        with.outputs
            .iter()
            .zip(carried)
            .zip(elements)
            .map(next)
            .collect()
    });
    bind_bases(pass, &inits);
    pass.copier.bind_all(&statement.results, &results);
}
