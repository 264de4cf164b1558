//! Rewrites the active folds that are no sums, so that neither mode needs a rule for them.
//!
//!     m = maxval({ [i] -> e(i) });   ==>   k = the last place of that maximum; m = e(k);
//!     p = prod({ [i] -> e(i) });     ==>   p = 1; for (i ..) p *= e(i);
//!
//! The search for the place has no derivative, so it keeps its lanes and threads, and only one element gets a slope.

use itertools::{Itertools, izip};
use saccade_ir::*;

use crate::activity::Activity;
use crate::arrays::{from_corner, lengths, over, repeat_over, zero};

/// A long search first finds its block of this many elements, so that it reads the others only once.
const BLOCK: i64 = 2048;

pub fn leave_only_sums(function: &Function, activity: &Activity) -> Function {
    let mut rewritten = Folds {
        copier: Copier::new(function),
        activity,
        depth: 0,
    }
    .rewrite();
    remove_dead_code(&mut rewritten);
    rewritten
}

struct Folds<'a> {
    copier: Copier<'a>,
    activity: &'a Activity,
    /// How many with-loops lie around the present statement.
    depth: usize,
}

impl<'a> Rewriter<'a> for Folds<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        let Op::With(with) = &statement.op else {
            return self.copy(statement);
        };
        self.within(|this| this.copy(statement));
        for (position, (&output, &result)) in
            with.outputs.iter().zip(&statement.results).enumerate()
        {
            let new = match output {
                _ if !self.activity.has(result) => continue,
                Output::Fold(op @ (BinaryOp::Min | BinaryOp::Max), start) => {
                    self.extreme(with, position, op, start)
                }
                Output::Fold(BinaryOp::Mul, start) => self.product(with, position, start),
                _ => continue,
            };
            self.copier.bind(result, new);
        }
        self.combination(statement, with);
    }
}

impl<'a> Folds<'a> {
    fn within<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        let built = build(self);
        self.depth -= 1;
        built
    }

    fn extreme(&mut self, with: &'a With, position: usize, op: BinaryOp, start: Value) -> Value {
        let (axes, start) = (self.copier.axes(&with.axes), self.copier.value(start));
        let (lengths, is_outermost) = (lengths(self.builder(), &axes), self.depth == 0);
        let offsets = self.builder().axes_to(&lengths);
        // The elements are compared with their extreme, so they are computed once, and rounded one way.
        let body = self.over(&offsets, |this, offsets| {
            let index = from_corner(this.builder(), &axes, offsets);
            vec![this.within(|this| this.inline(&with.body, &index))[position]]
        });
        let b = self.builder();
        let all = With {
            axes: offsets.clone(),
            body,
            outputs: vec![Output::Fresh],
            combine: None,
        };
        let elements = b.with(all, &[Vec::new()])[0];
        let count = b.product(&lengths);
        let (elements, mut searched) = (b.reshape(elements, &[count]), b.axis_to(count));
        let extreme = if is_outermost {
            let extremes = of_blocks(b, elements, op);
            let blocks = b.axis_to(b.extents(extremes)[0]);
            let extreme = over(b, &[blocks], Output::Fold(op, start), |b, index| {
                b.sel(extremes, index)
            });
            let last = last_place(b, extremes, blocks, extreme);
            let (last, first) = (b.convert(last, Scalar::Index), b.index(0));
            let last = b.max(last, first);
            searched = block(b, last, count);
            extreme
        } else {
            over(b, &[searched], Output::Fold(op, start), |b, index| {
                b.sel(elements, index)
            })
        };
        let place = last_place(b, elements, searched, extreme);
        let scalar = b.element(place);
        let first = zero(b, scalar);
        let is_found = b.binary(BinaryOp::Le, first, place);
        self.choose(is_found, |this, is_found| {
            if !is_found {
                return vec![start];
            }
            let b = this.builder();
            let offset = b.convert(place, Scalar::Index);
            let offsets = b.unravel(offset, &lengths);
            let index = from_corner(b, &axes, &offsets);
            index
                .iter()
                .zip(&axes)
                .for_each(|(&at, &axis)| b.assume_within(at, axis));
            vec![this.inline(&with.body, &index)[position]]
        })[0]
    }

    fn product(&mut self, with: &'a With, position: usize, start: Value) -> Value {
        let (axes, start) = (self.copier.axes(&with.axes), self.copier.value(start));
        repeat_over(
            self,
            &axes,
            &[],
            vec![start],
            &mut |this, index, product| {
                let factor = this.inline(&with.body, index)[position];
                vec![this.builder().mul(product[0], factor)]
            },
        )[0]
    }

    fn combination(&mut self, statement: &'a Statement, with: &'a With) {
        let combined = izip!(0.., &with.outputs, &statement.results).filter_map(
            |(position, output, &result)| match *output {
                Output::Combine(start) => Some((position, start, result)),
                _ => None,
            },
        );
        let (positions, starts, results): (Vec<usize>, Vec<_>, Vec<_>) = combined.multiunzip();
        let Some(combine) = &with.combine else {
            return;
        };
        if !self.activity.has_any(&results) {
            return;
        }
        let (axes, starts) = (self.copier.axes(&with.axes), self.copier.values(&starts));
        let totals = repeat_over(
            self,
            &axes,
            &[],
            starts,
            &mut |this, index, mut operands| {
                let elements = this.inline(&with.body, index);
                operands.extend(positions.iter().map(|&position| elements[position]));
                this.inline(combine, &operands)
            },
        );
        self.copier.bind_all(&results, &totals);
    }
}

fn block(b: &mut Builder, number: Value, count: Value) -> Axis {
    let lower = b.times(number, BLOCK);
    let end = b.plus(lower, BLOCK);
    Axis {
        lower,
        upper: b.min(end, count),
    }
}

fn of_blocks(b: &mut Builder, elements: Value, op: BinaryOp) -> Value {
    let (count, size) = (b.extents(elements)[0], b.index(BLOCK));
    let raised = b.plus(count, BLOCK - 1);
    let blocks = b.binary(BinaryOp::Div, raised, size);
    let identity = b.identity(op, b.element(elements));
    b.tabulate(&[blocks], |b, number| {
        let own = block(b, number[0], count);
        over(b, &[own], Output::Fold(op, identity), |b, index| {
            b.sel(elements, index)
        })
    })
}

/// The last place of `extreme` or of a NaN in a part of a vector, or else -1. It is as wide as the elements, to share their lanes.
fn last_place(b: &mut Builder, elements: Value, part: Axis, extreme: Value) -> Value {
    let scalar = if b.element(extreme) == Scalar::F32 {
        Scalar::I32
    } else {
        Scalar::I64
    };
    let nowhere = b.literal(Literal::integer(scalar, -1));
    over(
        b,
        &[part],
        Output::Fold(BinaryOp::Max, nowhere),
        |b, index| {
            let element = b.sel(elements, index);
            let (is_equal, is_nan) = (
                b.binary(BinaryOp::Eq, element, extreme),
                b.binary(BinaryOp::Ne, element, element),
            );
            let (is_extreme, place) = (b.or(is_equal, is_nan), b.convert(index[0], scalar));
            b.select(is_extreme, place, nowhere)
        },
    )
}
