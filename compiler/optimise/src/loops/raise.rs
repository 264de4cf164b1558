//! Raises a counted loop to a with-loop, where folding, fusion and contractions apply.
//!
//!     for (j = 1; j < n; j++) { a[i,j] = a[i,j] * b[j]; s += b[j]; }
//!     ==>   a, s = with { ([i,1] <= [_,j] < [i+1,n]) : (a[i,j] * b[j], b[j]); } : (modarray(a), fold(+, s))
//!
//! Each array is written once in an iteration, all at the same subscripts, of which one steps with the index; each
//! scalar is a reduction. The write may be a with-loop's, whose box then grows by an axis.
//!
//! Legal when no read follows a write of its element, in its own iteration or an earlier one. All reads then see the
//! array as it was before the loop, which is what a with-loop's body sees. A reduction's element is the iteration
//! computed from the operator's identity. A triangle becomes its bounding box under a condition, which pays only for a
//! contraction.

use itertools::Itertools;
use saccade_analysis::{Access, Role};
use saccade_ir::*;

use super::pivots::Pivots;
use super::{Nest, reuse};
use crate::pass::{Pass, are_cheap};

/// A loop whose iteration `t` writes at `offset + direction × t` along the `moving` axis.
pub struct Raised<'n, 'a> {
    pub nest: &'n Nest<'a>,
    /// For each carried value, the old value of the element and, unless it is an array, the operator.
    elements: Vec<(Value, Option<BinaryOp>)>,
    /// The statements of the body that write.
    writers: Vec<usize>,
    pub inner: Option<&'a With>,
    /// For each axis of what one iteration writes, its lower and upper bound.
    bounds: Vec<[Affine; 2]>,
    pub moving: usize,
    pub direction: i64,
    pub offset: Affine,
}

pub fn raise<'a>(pass: &mut Pass<'a>, nest: &Nest<'a>) -> bool {
    let Some(raised) = Raised::find(nest, pass) else {
        return false;
    };
    let Some(pivots) = Pivots::find(&raised) else {
        return false;
    };
    let Some(axes) = raised.bounding_box(pass) else {
        return false;
    };
    let root = nest.root;
    let inits = pass.copier.values(root.inits);
    let body = pass.locally(|pass| {
        pivots.forward(pass, &raised, &inits);
        pass.over(&axes, |pass, index| raised.elements_at(pass, index, &inits))
    });
    let output = |(&(_, op), &init): (&(Value, Option<BinaryOp>), &Value)| {
        op.map_or(Output::Into(init), |op| Output::Fold(op, init))
    };
    let outputs = raised.elements.iter().zip(&inits).map(output).collect();
    pass.builder().site = root.site();
    let results = pass.builder().plain_with(axes, body, outputs);
    pass.copier.bind_all(&root.statement.results, &results);
    let remark = match raised.writers[..] {
        [] => "a loop that only accumulates, turned into a fold",
        _ => "a loop of independent updates, turned into a with-loop",
    };
    pass.remarks.add(root.site(), remark);
    true
}

impl<'n, 'a> Raised<'n, 'a> {
    fn find(nest: &'n Nest<'a>, pass: &Pass<'a>) -> Option<Self> {
        let (root, accesses, values) = (nest.root, &nest.dependences.accesses, pass.values);
        let writes: Vec<&Access> = accesses
            .regular()
            .map(|variable| accesses.writes(variable).exactly_one().ok())
            .collect::<Option<_>>()?;
        let is_outermost =
            |write: &&Access| std::ptr::eq(write.statement, &root.body.statements[write.position]);
        if !writes.iter().all(is_outermost) || !root.has_fixed_shapes(values) {
            return None;
        }
        let writers = writes
            .iter()
            .map(|write| write.position)
            .unique()
            .collect_vec();
        let inner = writes.iter().find_map(|write| {
            if let Op::With(with) = &write.statement.op {
                Some((write.statement, &**with))
            } else {
                None
            }
        });
        let mut elements = Vec::new();
        for (position, (&param, &next)) in root.carried().iter().zip(&root.body.results).enumerate()
        {
            let op = match accesses.irregular[position] {
                None => None,
                Some(_) => match nest.dependences.role(root, position, pass.settings) {
                    Ok(Role::Reduced(op)) => Some(op),
                    _ => return None,
                },
            };
            let element = match (inner, values.definition(next)) {
                (Some((statement, with)), _) => {
                    let at = statement
                        .results
                        .iter()
                        .position(|&result| result == next)?;
                    if with.outputs[at].operand() != Some(param)
                        || with.outputs.len() != root.inits.len()
                    {
                        return None;
                    }
                    with.body.results[at]
                }
                (None, Some(&Expr::Update(_, _, new))) => new,
                (None, _) => next,
            };
            if values.ty(element).is_counted() {
                return None;
            }
            elements.push((element, op));
        }
        let bounds = match (
            inner,
            writes
                .iter()
                .map(|write| &write.subscripts)
                .all_equal_value(),
        ) {
            (Some((_, with)), _) => with
                .axes
                .iter()
                .map(|axis| [axis.lower, axis.upper].map(|end| values.affine(end)))
                .collect_vec(),
            (None, Ok(subscripts)) => subscripts
                .iter()
                .map(|at| [at.clone(), at.clone() + 1])
                .collect(),
            (None, Err(None)) => vec![[Affine::atom(root.index()), Affine::atom(root.index()) + 1]],
            (None, Err(Some(_))) => return None,
        };
        let steps = |[lower, upper]: &[Affine; 2]| {
            lower.coefficient(root.index()) != 0 && *upper == lower.clone() + 1
        };
        let moving = bounds.iter().positions(steps).exactly_one().ok()?;
        let (direction, offset) = (
            bounds[moving][0].coefficient(root.index()),
            bounds[moving][0].without(root.index()),
        );
        let raised = Self {
            nest,
            elements,
            writers,
            inner: inner.map(|inner| inner.1),
            bounds,
            moving,
            direction,
            offset,
        };
        let keeps_order = direction == 1
            && raised.bounds[..moving]
                .iter()
                .all(|[lower, upper]| *upper == lower.clone() + 1);
        let others_exit = raised.others().any(|other| other.effect() != Effect::None);
        let fits = direction.abs() == 1
            && (root.body.effect() == Effect::None
                || keeps_order && !(inner.is_some() && others_exit))
            && raised
                .bounds
                .iter()
                .flatten()
                .all(|end| nest.is_linear(end))
            && (inner.is_none() || are_cheap(raised.others(), values))
            && (!raised.is_triangle()
                || raised.elements.iter().all(|element| element.1.is_none())
                    && reuse::has_folded_product(nest, values));
        if fits { Some(raised) } else { None }
    }

    fn others(&self) -> impl Iterator<Item = &'a Statement> {
        let statements = self.nest.root.body.statements.iter().enumerate();
        statements
            .filter(|(position, _)| !self.writers.contains(position))
            .map(|(_, statement)| statement)
    }

    pub fn is_triangle(&self) -> bool {
        let mut others = self
            .bounds
            .iter()
            .enumerate()
            .filter(|(axis, _)| *axis != self.moving);
        others.any(|(_, ends)| {
            ends.iter()
                .any(|end| end.coefficient(self.nest.root.index()) != 0)
        })
    }

    /// The box around all that the loop writes, unless a triangle's may reach outside an array.
    pub fn bounding_box(&self, pass: &mut Pass<'a>) -> Option<Vec<Axis>> {
        let (root, values) = (self.nest.root, pass.values);
        let ends = [
            values.affine(root.axis.lower),
            values.affine(root.axis.upper) - 1,
        ];
        let axis = |[lower, upper]: &[Affine; 2]| {
            let least = &ends[usize::from(lower.coefficient(root.index()) < 0)];
            let greatest = &ends[usize::from(upper.coefficient(root.index()) > 0)];
            Axis {
                lower: pass.copier.form(&lower.substitute(root.index(), least)),
                upper: pass.copier.form(&upper.substitute(root.index(), greatest)),
            }
        };
        let axes = self.bounds.iter().map(axis).collect_vec();
        if self.is_triangle() && !root.inits.iter().all(|&array| pass.holds_box(array, &axes)) {
            return None;
        }
        Some(axes)
    }

    /// The new elements at an index of the bounding box.
    pub fn elements_at(&self, pass: &mut Pass<'a>, index: &[Value], inits: &[Value]) -> Vec<Value> {
        let (nest, root) = (self.nest, self.nest.root);
        let (offset, iterations) = (pass.copier.form(&self.offset), pass.copier.axis(root.axis));
        let builder = pass.builder();
        let iteration = builder.from_affine(
            (builder.affine(index[self.moving]) - builder.affine(offset)) * self.direction,
        );
        builder.assume_within(iteration, iterations);
        pass.copier.bind(root.index(), iteration);
        for (position, &(_, op)) in self.elements.iter().enumerate() {
            match op {
                None => nest.bind_versions(pass, position, inits[position]),
                Some(op) => {
                    let builder = pass.builder();
                    let identity = builder.identity(op, builder.element(inits[position]));
                    pass.copier.bind(root.carried()[position], identity);
                }
            }
        }
        let mut is_written = pass.builder().bool(true);
        for (ends, &at) in self.bounds.iter().zip(index).filter(|_| self.is_triangle()) {
            let [lower, upper] = [&ends[0], &ends[1]].map(|end| pass.copier.form(end));
            let within = pass.builder().within(at, Axis { lower, upper });
            is_written = pass.builder().and(is_written, within);
        }
        pass.choose(is_written, |pass, is_written| {
            if !is_written {
                return inits
                    .iter()
                    .map(|&array| pass.builder().sel(array, index))
                    .collect();
            }
            let last_writer = self.writers.iter().max().map_or(0, |&position| position);
            for (position, statement) in root.body.statements.iter().enumerate() {
                match self.inner {
                    Some(with) if position == last_writer => _ = pass.inline(&with.body, index),
                    _ if self.writers.contains(&position) => {}
                    _ => pass.statements([statement]),
                }
            }
            self.elements
                .iter()
                .map(|element| pass.copier.value(element.0))
                .collect()
        })
    }
}
