//! Lets a loop be raised although all its iterations read what one of them writes.
//!
//!     for (j ..) d[j] = min(d[j], d[k] + e[j]);   ==>   p = min(d[k], d[k] + e[k]); d = { [j] -> min(d[j], (j > k ? p : d[k]) + e[j]) }
//!
//! The iteration that writes the pivot comes before any that could change what it reads, so its elements can be
//! computed first, from the old array. Later iterations read those, and the others the old ones.

use itertools::Itertools;
use saccade_analysis::Access;
use saccade_ir::*;
use saccade_ir::{BinaryOp, Builder, Literal};

use super::raise::Raised;
use crate::pass::Pass;

pub struct Pivots<'n, 'a> {
    /// They are of one array, and have one subscript along the moving axis.
    reads: Vec<&'n Access<'a>>,
}

impl<'n, 'a> Pivots<'n, 'a> {
    /// Fails if any other read may follow a write of its element.
    pub fn find(raised: &Raised<'n, 'a>) -> Option<Self> {
        let (nest, dependences) = (raised.nest, &raised.nest.dependences);
        let mut reads = Vec::new();
        for variable in dependences.accesses.regular() {
            let write = dependences.accesses.writes(variable).next()?;
            for read in dependences.accesses.reads(variable) {
                if read.number > write.number && dependences.may_meet_together(write, read) {
                    return None;
                }
                if !dependences.may_meet_later(write, read) {
                    continue;
                }
                let is_beside = |axis: usize| {
                    axis == raised.moving || read.subscripts[axis] == write.subscripts[axis]
                };
                let is_pivot = matches!(read.statement.op, Op::Pure(Expr::Sel(..)))
                    && read.subscripts[raised.moving]
                        .atoms()
                        .all(|atom| nest.is_invariant(atom))
                    && (raised.inner.is_some() || (0..read.subscripts.len()).all(is_beside));
                if !is_pivot {
                    return None;
                }
                reads.push(read);
            }
        }
        let is_simple = dependences.accesses.regular().count() == nest.root.inits.len()
            && nest.root.body.effect() == Effect::None
            && !raised.is_triangle()
            && reads
                .iter()
                .map(|read| (read.variable, &read.subscripts[raised.moving]))
                .all_equal();
        if reads.is_empty() || is_simple {
            Some(Self { reads })
        } else {
            None
        }
    }

    /// Computes the pivot's new elements, and has the reads choose.
    pub fn forward(&self, pass: &mut Pass<'a>, raised: &Raised<'n, 'a>, inits: &[Value]) {
        let Some(first) = self.reads.first() else {
            return;
        };
        let (moving, root, array) = (raised.moving, raised.nest.root, inits[first.variable]);
        let axes = raised.bounding_box(pass).expect("a box has one");
        let pivot = pass.copier.form(&first.subscripts[moving]);
        let new_element = |pass: &mut Pass<'a>, index: &[Value]| {
            let within = index
                .iter()
                .zip(&axes)
                .map(|(&at, &axis)| pass.builder().within(at, axis))
                .collect_vec();
            let is_written = pass.builder().all(within);
            pass.choose(is_written, |pass, is_written| match is_written {
                true => vec![raised.elements_at(pass, index, inits)[first.variable]],
                false => vec![pass.read_if_within(array, index)],
            })
        };
        let is_slab = raised.inner.is_some();
        let renewed = if is_slab {
            let mut extents = pass.builder().extents(array).to_vec();
            extents.remove(moving);
            let slab = pass.builder().axes_to(&extents);
            if slab.is_empty() {
                new_element(pass, &[pivot])[0]
            } else {
                let body = pass.over(&slab, |pass, index| {
                    new_element(
                        pass,
                        &[&index[..moving], &[pivot], &index[moving..]].concat(),
                    )
                });
                pass.builder().plain_with(slab, body, vec![Output::Fresh])[0]
            }
        } else {
            let index = first
                .subscripts
                .iter()
                .map(|form| pass.copier.form(form))
                .collect_vec();
            new_element(pass, &index)[0]
        };
        let writer = pass
            .copier
            .form(&((first.subscripts[moving].clone() - raised.offset.clone()) * raised.direction));
        for read in &self.reads {
            pass.replace(read.statement.results[0], move |pass, read| {
                let Op::Pure(Expr::Sel(_, subscripts)) = &read.op else {
                    unreachable!("a pivot is selected")
                };
                let (index, iteration) = (
                    pass.copier.values(subscripts),
                    pass.copier.value(root.index()),
                );
                let builder = pass.builder();
                let is_later = builder.less(writer, iteration);
                let seen = if index.len() > 1 && is_slab {
                    let mut within = index.clone();
                    within.remove(moving);
                    let new = |builder: &mut Builder| vec![builder.sel(renewed, &within)];
                    builder.choose(is_later, new, |builder| vec![builder.sel(array, &index)])[0]
                } else {
                    let old = builder.sel(array, &index);
                    // A pivot seldom changes, and then the lanes need not choose.
                    let is_changed = may_differ(builder, old, renewed);
                    let seen = builder.select(is_later, renewed, old);
                    builder.select(is_changed, seen, old)
                };
                pass.copier.bind(read.results[0], seen);
            });
        }
    }
}

/// Zeros of either sign are equal, but not the same.
fn may_differ(builder: &mut Builder, a: Value, b: Value) -> Value {
    let differs = builder.binary(BinaryOp::Ne, a, b);
    if !builder.element(a).is_real() {
        return differs;
    }
    let zero = builder.literal(Literal::zero(builder.element(a)));
    let is_zero = builder.binary(BinaryOp::Eq, a, zero);
    builder.or(differs, is_zero)
}
