//! The adjoint of a convolution sums over a window that may stick out of the seed. A condition around the product would
//! hide the contraction, so the seed gets a border of zeros instead.

use itertools::Itertools;
use saccade_analysis::Variance;
use saccade_ir::*;

use super::Reverse;
use super::gathers::{Share, range};
use super::nests::Line;
use super::with_loops::Seeded;
use crate::arrays::{from_corner, lengths, sel_or_zero, to_corner};

impl<'a> Reverse<'a> {
    /// The nest with wider seeds, if some lines have windows and an iteration with a zero seed can do no harm.
    pub(super) fn pad<'n>(
        &mut self,
        seeded: &Seeded<'n, 'a>,
        lines: &[Line],
    ) -> Option<Seeded<'n, 'a>> {
        let nest = seeded.nest;
        let windows = lines
            .iter()
            .filter(|line| !line.others.is_empty())
            .collect_vec();
        let is_polynomial = !nest.any(|own| match &own.op {
            Op::Pure(Expr::Binary(op, ..)) => {
                !matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul)
            }
            Op::Pure(Expr::Sel(..) | Expr::Affine(_) | Expr::MulAdd(..) | Expr::Unary(..)) => false,
            _ => true,
        });
        let b = &mut self.copier.builder;
        let can_pad = windows.iter().all(|line| line.axis < nest.outer_rank)
            && seeded
                .seeds
                .iter()
                .flatten()
                .all(|&seed| b.extents(seed).len() == nest.outer_rank);
        if windows.is_empty() || !is_polynomial || !can_pad || !self.slopes.leave_out_guard() {
            return None;
        }
        let mut padded = Seeded {
            seed_axes: seeded.axes[..nest.outer_rank].to_vec(),
            ..seeded.clone()
        };
        for line in windows {
            let (own, all) = (seeded.axes[line.axis], range(b, line, &seeded.axes));
            let border = b.from_affine(
                b.affine(all.upper) - b.affine(all.lower) - b.affine(own.upper)
                    + b.affine(own.lower),
            );
            padded.seed_axes[line.axis] = Axis {
                lower: b.sub(own.lower, border),
                upper: b.add(own.upper, border),
            };
        }
        let extents = lengths(b, &padded.seed_axes);
        for seed in padded.seeds.iter_mut().flatten() {
            let wide = b.tabulate(&extents, |b, offsets| {
                let index = from_corner(b, &padded.seed_axes, offsets);
                let within = index
                    .iter()
                    .zip(&seeded.seed_axes)
                    .map(|(&at, &axis)| b.within(at, axis))
                    .collect_vec();
                let exists = b.all(within);
                sel_or_zero(b, exists, *seed, |b| {
                    to_corner(b, &seeded.seed_axes, &index)
                })
            });
            // Folding would bring the condition back.
            *seed = b.push_one(Op::Hide(wide), b.ty(wide).clone());
        }
        Some(padded)
    }

    /// The shares of an iteration that lies in the border unless it `exists`. There its selections read zeros.
    pub(super) fn shares_of_padded(
        &mut self,
        padded: &Seeded<'_, 'a>,
        group: &[Share],
        index: &[Value],
        exists: Value,
    ) -> Vec<Value> {
        let nest = padded.nest;
        let windows = group[0].lines.iter().filter(|line| !line.others.is_empty());
        let solved = windows.map(|line| nest.indices[line.axis]).collect_vec();
        let variance =
            Variance::of_statements(nest.statements.iter().copied(), &solved, self.values);
        self.copier.bind_all(&nest.indices, index);
        let mut guarded = Vec::new();
        for &statement in &nest.statements {
            if let Op::Pure(Expr::Sel(array, subscripts)) = &statement.op
                && let result = statement.results[0]
                && variance.mask(result) != 0
            {
                let array = self
                    .redirected
                    .get(&result)
                    .copied()
                    .unwrap_or_else(|| self.copier.value(*array));
                let subscripts = self.copier.values(subscripts);
                let element = sel_or_zero(self.builder(), exists, array, |_| subscripts);
                self.known.insert(result, element);
                guarded.push(result);
            }
            self.statement(statement);
        }
        let shares = self.shares_at(padded, group, index);
        guarded.iter().for_each(|read| _ = self.known.remove(read));
        shares
    }
}
