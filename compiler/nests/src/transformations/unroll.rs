//! Runs several iterations of a loop in each iteration of a new one. Those that are left over get the loop `i.rest`.
//!
//! ```text
//! for (i) for (j) s(i,j);   ==>   for (i += 2) for (j) { s(i,j); s(i+1,j); }
//! ```
//!
//! Unrolling is always legal. Jamming the copies of an inner loop into one, as here, is legal where tiling is.

use itertools::Itertools;
use saccade_ir::*;
use saccade_schedule::Parameters;

use super::each_of;
use crate::building::{carry, copy_all, iteration, replace_loop, require_fixed_shapes};
use crate::{Loop, Names, Shape, Target, Transformation};

const LARGEST_FACTOR: i64 = 64;
/// In statements, of all copies together.
const LARGEST_BODY: usize = 2000;

pub struct Unroll;
pub struct UnrollAndJam;

fn factor(target: &Target) -> Result<i64, String> {
    let factor = target.step.number("factor", 4, 2, LARGEST_FACTOR)?;
    match target.loops[0].body.size() * factor as usize > LARGEST_BODY {
        true => Err(format!(
            "the copies would have more than {LARGEST_BODY} operations"
        )),
        false => Ok(factor),
    }
}

/// `group` builds the iterations at some consecutive indices.
fn in_groups<'a>(
    target: &Target<'a>,
    names: &mut Names,
    group: impl Fn(&mut Copier<'a>, &[Value], Vec<Value>) -> Vec<Value>,
) -> Result<Function, String> {
    let (old, factor) = (target.loops[0], factor(target)?);
    let rest = names.derive(old.site(), "rest");
    Ok(replace_loop(target.function(), old, |copier, inits| {
        let axis = copier.axis(old.axis);
        let builder = &mut copier.builder;
        let (length, size) = (builder.length(axis), builder.index(factor));
        let count = builder.binary(BinaryOp::Div, length, size);
        let at = |builder: &mut Builder, group: Value, offset: i64| {
            builder
                .from_affine(builder.affine(axis.lower) + builder.affine(group) * factor + offset)
        };
        let (groups, left_over) = (
            builder.axis_to(count),
            Axis {
                lower: at(builder, count, 0),
                upper: axis.upper,
            },
        );
        let grouped = carry(
            copier,
            old,
            (old.site(), groups),
            inits,
            |copier, number, carried| {
                let indices = (0..factor)
                    .map(|offset| at(&mut copier.builder, number, offset))
                    .collect_vec();
                indices
                    .iter()
                    .for_each(|&index| copier.builder.assume_within(index, axis));
                group(copier, &indices, carried)
            },
        );
        carry(
            copier,
            old,
            (rest, left_over),
            grouped,
            |copier, index, carried| iteration(copier, &[old], &[index], &carried),
        )
    }))
}

impl Transformation for Unroll {
    fn name(&self) -> &'static str {
        "unroll"
    }

    fn shape(&self) -> Shape {
        Shape::Nested(1..=1)
    }

    fn parameters(&self) -> &'static [&'static str] {
        &["factor"]
    }

    fn matches(&self, _: &Target) -> Vec<Parameters> {
        each_of("factor", [4, 2, 8])
    }

    fn check(&self, target: &Target) -> Result<(), String> {
        factor(target).and(require_fixed_shapes(
            target.loops[0],
            &target.function().values,
        ))
    }

    fn apply(&self, target: &Target, names: &mut Names) -> Result<Function, String> {
        in_groups(target, names, |copier, indices, carried| {
            indices.iter().fold(carried, |carried, &index| {
                iteration(copier, &target.loops, &[index], &carried)
            })
        })
    }
}

impl Transformation for UnrollAndJam {
    fn name(&self) -> &'static str {
        "unroll-and-jam"
    }

    fn shape(&self) -> Shape {
        Shape::Nested(2..=2)
    }

    fn parameters(&self) -> &'static [&'static str] {
        &["factor"]
    }

    fn matches(&self, _: &Target) -> Vec<Parameters> {
        each_of("factor", [4, 2, 8])
    }

    fn check(&self, target: &Target) -> Result<(), String> {
        factor(target)?;
        target.keeps_order(&[target.distance(1)])
    }

    fn apply<'a>(&self, target: &Target<'a>, names: &mut Names) -> Result<Function, String> {
        let (outer, inner) = (target.loops[0], target.loops[1]);
        let [head, tail] = ["head", "tail"].map(|suffix| names.derive(inner.site(), suffix));
        in_groups(target, names, |copier, indices, mut carried| {
            let run = |copier: &mut Copier<'a>, place, indices: &[Value], inits| {
                carry(copier, outer, place, inits, |copier, index, carried| {
                    indices.iter().fold(carried, |carried, &own| {
                        iteration(copier, &target.loops, &[own, index], &carried)
                    })
                })
            };
            // In a triangular nest the copies share only the middle of their inner loops.
            let axes = indices
                .iter()
                .map(|&index| inner_axis(copier, outer, inner, index))
                .collect_vec();
            let builder = &mut copier.builder;
            let lower = axes
                .iter()
                .fold(axes[0].lower, |lower, axis| builder.max(lower, axis.lower));
            let upper = axes
                .iter()
                .fold(axes[0].upper, |upper, axis| builder.min(upper, axis.upper));
            for (&index, axis) in indices.iter().zip(&axes) {
                let before = Axis {
                    lower: axis.lower,
                    upper: copier.builder.min(axis.upper, lower),
                };
                carried = run(copier, (head, before), &[index], carried);
            }
            carried = run(
                copier,
                (inner.site(), Axis { lower, upper }),
                indices,
                carried,
            );
            for (&index, axis) in indices
                .iter()
                .zip(&axes)
                .filter(|pair| pair.1.upper != upper)
            {
                let after = Axis {
                    lower: copier.builder.max(lower, upper),
                    upper: axis.upper,
                };
                carried = run(copier, (tail, after), &[index], carried);
            }
            carried
        })
    }
}

fn inner_axis<'a>(copier: &mut Copier<'a>, outer: Loop<'a>, inner: Loop<'a>, index: Value) -> Axis {
    copier.bind(outer.index(), index);
    copy_all(copier, &outer.body.statements[..outer.position_of(inner)]);
    copier.axis(inner.axis)
}
