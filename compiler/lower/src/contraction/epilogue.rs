//! What a contraction's with-loop does with the results of its fold.

use saccade_ir::*;

use super::tiles::{Column, Product};
use crate::blocks::index_at;
use crate::lowering::Lowering;
use crate::nest::Sink;

/// Stands for the fold while the body is built.
#[derive(Clone, Copy)]
pub struct FinishedFold {
    pub result: Value,
    total: Value,
    /// An old value of the body that the total does not yet hold.
    late_start: Option<(BinaryOp, Value)>,
}

impl FinishedFold {
    pub fn bind(self, copier: &mut Copier) {
        let total = self.late_start.map_or(self.total, |(op, start)| {
            let start = copier.value(start);
            copier.builder.binary(op, start, self.total)
        });
        copier.bind(self.result, total);
    }
}

impl<'a> Lowering<'a> {
    /// Runs the with-loop's body on a finished block, with the fold's result in the fold's place.
    pub fn epilogue(&mut self, product: &Product<'_, 'a>, rows: Axis, tiles: Axis) {
        let (job, contraction) = (product.job, product.contraction);
        let body = &job.nest.with.body;
        let element = |this: &mut Self, index: Vec<Value>| {
            let place = product.total_at(this.builder(), &index);
            let total = this.load(product.totals.buffer, place);
            let late_start = product
                .start
                .is_none()
                .then_some((contraction.op, contraction.start));
            this.finished_fold = Some(FinishedFold {
                result: contraction.statement.results[0],
                total,
                late_start,
            });
            let results = this.inline(body, &index);
            this.finished_fold = None;
            for (sink, result) in job.sinks.iter().zip(results) {
                let Sink::Array(to) = sink else {
                    unreachable!("a contraction gives arrays")
                };
                let to = to.at(this.builder(), &index);
                this.store(to.buffer, to.prefix, result);
            }
            Vec::new()
        };
        self.each(rows, |this, row| {
            let row = index_at(this.builder(), row, &product.row_axes);
            this.in_runs(
                tiles,
                product.tiles_per_row,
                product.outer_column_axes.is_empty(),
                |this, outer, run| {
                    let builder = this.builder();
                    let outer = index_at(builder, outer, &product.outer_column_axes);
                    let [lower, end] = [run.lower, run.upper].map(|tile| {
                        builder.from_affine(
                            builder
                                .affine(product.last_axis.lower)
                                .plus_scaled(&builder.affine(tile), product.width),
                        )
                    });
                    let column = Column {
                        outer,
                        part: Axis {
                            lower,
                            upper: builder.min(end, product.last_axis.upper),
                        },
                    };
                    this.sweep(
                        column.part,
                        product.last_axis,
                        Vec::new(),
                        Stepping::PLAIN,
                        &|this, last| {
                            this.builder().assume_within(last, product.last_axis);
                            element(this, product.index(&row, &column, last))
                        },
                    );
                },
            );
        });
    }
}
