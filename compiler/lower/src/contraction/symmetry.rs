//! Symmetric contractions, such as a Gram or distance matrix: the upper half is computed, and the lower copied.

use saccade_analysis::Variance;
use saccade_ir::*;

use super::tiles::Product;
use super::triangles::Half;
use crate::blocks::{piece, volume};
use crate::lowering::Lowering;

/// A shorter fold is cheaper to compute again than to copy.
const LEAST_DEPTH: i64 = 128;
/// The copy goes by squares of this side, which stay in the cache.
const SIDE: i64 = 32;
const MOST_COMPARISONS: u32 = 400;

pub fn is_symmetric(
    fold: &With,
    (row, column): (Value, Value),
    variance: &Variance,
    values: &Values,
) -> bool {
    let (element, axes) = (
        fold.body.results[0],
        variance.mask(row) | variance.mask(column),
    );
    Mirror {
        row,
        column,
        axes,
        variance,
        values,
        budget: MOST_COMPARISONS,
    }
    .agree(element, element)
}

struct Mirror<'m> {
    row: Value,
    column: Value,
    axes: u64,
    variance: &'m Variance<'m>,
    values: &'m Values,
    budget: u32,
}

impl Mirror<'_> {
    /// Whether `x` is `y` with the row and the column exchanged.
    fn agree(&mut self, x: Value, y: Value) -> bool {
        if self.variance.mask(x) & self.axes == 0 || self.budget == 0 {
            return x == y && self.budget > 0;
        }
        self.budget -= 1;
        let is_signed = self
            .values
            .ty(x)
            .element()
            .is_some_and(|own| own.is_real() || own.is_signed_integer());
        match (self.values.definition(x), self.values.definition(y)) {
            (None, None) => [(self.row, self.column), (self.column, self.row)].contains(&(x, y)),
            (Some(Expr::Sel(a, at)), Some(Expr::Sel(b, other))) => {
                self.agree(*a, *b) && self.all_agree(at, other)
            }
            (Some(Expr::Math(f, a)), Some(Expr::Math(g, b))) => f == g && self.all_agree(a, b),
            (Some(Expr::Convert(to, a)), Some(Expr::Convert(other, b))) => {
                to == other && self.agree(*a, *b)
            }
            (Some(&Expr::Select(c, a, b)), Some(&Expr::Select(f, d, e))) => {
                self.all_agree(&[c, a, b], &[f, d, e])
            }
            (Some(&Expr::MulAdd(a, b, c)), Some(&Expr::MulAdd(d, e, f))) => {
                self.agree(c, f)
                    && (self.all_agree(&[a, b], &[e, d]) || self.all_agree(&[a, b], &[d, e]))
            }
            (Some(&Expr::Unary(UnaryOp::Abs, a)), Some(&Expr::Unary(UnaryOp::Abs, b)))
                if is_signed =>
            {
                self.agree_in_size(a, b)
            }
            (Some(Expr::Unary(f, a)), Some(Expr::Unary(g, b))) => f == g && self.agree(*a, *b),
            (
                Some(&Expr::Binary(BinaryOp::Mul, a, b)),
                Some(&Expr::Binary(BinaryOp::Mul, c, d)),
            ) if a == b && c == d => self.agree_in_size(a, c),
            (Some(&Expr::Binary(f, a, b)), Some(&Expr::Binary(g, c, d))) if f == g => {
                // Of reals, `min` and `max` give the second of two zeros.
                let is_ordered = f.is_idempotent() && self.values.element(a).is_real();
                let commutes =
                    f.is_reducer() && !is_ordered || matches!(f, BinaryOp::Eq | BinaryOp::Ne);
                commutes && self.all_agree(&[a, b], &[d, c]) || self.all_agree(&[a, b], &[c, d])
            }
            _ => false,
        }
    }

    fn all_agree(&mut self, these: &[Value], those: &[Value]) -> bool {
        these.iter().zip(those).all(|(&x, &y)| self.agree(x, y))
    }

    fn agree_in_size(&mut self, x: Value, y: Value) -> bool {
        match (self.values.definition(x), self.values.definition(y)) {
            (
                Some(&Expr::Binary(BinaryOp::Sub, a, b)),
                Some(&Expr::Binary(BinaryOp::Sub, c, d)),
            ) if self.all_agree(&[a, b], &[d, c]) => true,
            _ => self.agree(x, y),
        }
    }
}

impl<'a> Product<'_, 'a> {
    pub fn mirror(&self, lowering: &mut Lowering<'a>) {
        let (side, builder) = (
            if lowering.settings.tiny_blocks {
                3
            } else {
                SIDE
            },
            lowering.builder(),
        );
        let (side, count) = (builder.index(side), self.row_count);
        let (squares, work) = (builder.divide_up(count, side), builder.mul(count, count));
        lowering.each_block(
            squares,
            self.job.plan.parallel.then_some(work),
            true,
            |lowering, down| {
                let builder = lowering.builder();
                let (rows, end) = (piece(builder, down, side, count), builder.plus(down, 1));
                let (rows, before) = (self.own_rows(builder, rows), builder.axis_to(end));
                lowering.each(before, |lowering, across| {
                    let columns = piece(lowering.builder(), across, side, count);
                    let columns = self.own_rows(lowering.builder(), columns);
                    lowering.each(rows, |lowering, row| {
                        let below = Axis {
                            upper: lowering.builder().min(columns.upper, row),
                            ..columns
                        };
                        lowering.each(below, |lowering, column| {
                            let [from, to] = [[column, row], [row, column]]
                                .map(|own| self.total_at(lowering.builder(), &self.index_of(own)));
                            let total = lowering.load(self.totals.buffer, from);
                            lowering.store(self.totals.buffer, to, total);
                        });
                    });
                });
            },
        );
    }
}

/// Makes a symmetric product want only its upper half, where the sizes make that pay.
pub fn halve<'a>(lowering: &mut Lowering<'a>, product: &mut Product<'_, 'a>) {
    let (least, builder) = (
        if lowering.settings.tiny_blocks {
            2
        } else {
            LEAST_DEPTH
        },
        lowering.builder(),
    );
    let (rows, columns) = (product.row_axes[0], product.last_axis);
    if builder.proves_equal(rows.lower, columns.lower)
        && builder.proves_equal(rows.upper, columns.upper)
    {
        let depth = volume(builder, &product.fold_axes);
        let (pays, zero) = (builder.is_at_least(depth, least), builder.index(0));
        product.is_mirrored = pays;
        product.wanted = Some(Half {
            row_sign: -1,
            rest: builder.select(pays, zero, product.row_count),
        });
        lowering.remarks.add_about(
            Topic::Loops,
            product.job.nest.statement.site,
            "symmetric, so half of it is copied",
        );
    }
}
