//! What a contraction's with-loop does with the results of its fold.

use saccade_ir::*;

use super::columns::Column;
use super::tiles::{Product, in_runs};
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

impl<'a> Product<'_, 'a> {
    /// Runs the with-loop's body on a finished block, with the fold's result in the fold's place.
    pub fn epilogue(&self, lowering: &mut Lowering<'a>, rows: Axis, tiles: Axis) {
        let (job, contraction) = (self.job, self.contraction);
        let body = &job.nest.with.body;
        let element = |lowering: &mut Lowering<'a>, of_total: Vec<Value>, index: Vec<Value>| {
            let place = self.total_at(lowering.builder(), &of_total);
            let total = lowering.load(self.totals.buffer, place);
            let late_start = self
                .start
                .is_none()
                .then_some((contraction.op, contraction.start));
            lowering.finished_fold = Some(FinishedFold {
                result: contraction.statement.results[0],
                total,
                late_start,
            });
            let results = lowering.inline(body, &index);
            lowering.finished_fold = None;
            for (sink, result) in job.sinks.iter().zip(results) {
                let Sink::Array(to) = sink else {
                    unreachable!("a contraction gives arrays")
                };
                let to = to.at(lowering.builder(), &index);
                lowering.store(to.buffer, to.prefix, result);
            }
        };
        lowering.each(rows, |lowering, row| {
            let row = index_at(lowering.builder(), row, &self.row_axes);
            in_runs(
                lowering,
                tiles,
                self.tiles_per_row,
                self.outer_column_axes.is_empty(),
                |lowering, outer, run| {
                    let builder = lowering.builder();
                    let outer = index_at(builder, outer, &self.outer_column_axes);
                    let [lower, end] = [run.lower, run.upper].map(|tile| {
                        builder.from_affine(
                            builder
                                .affine(self.last_axis.lower)
                                .plus_scaled(&builder.affine(tile), self.width),
                        )
                    });
                    let column = Column {
                        outer,
                        part: Axis {
                            lower,
                            upper: builder.min(end, self.last_axis.upper),
                        },
                    };
                    let length = builder.sub(column.part.upper, lower);
                    let lanes = builder.axis_to(length);
                    let stepping = Stepping {
                        recurs: !self.joined_axes.is_empty(),
                        ..Stepping::PLAIN
                    };
                    self.sweep_column(
                        lowering,
                        &column,
                        lanes,
                        stepping,
                        &|lowering, lane, own| {
                            let last = lowering.builder().add(lower, lane);
                            let index = self.index_of(row.iter().copied().chain(own));
                            element(lowering, self.index(&row, &column, last), index)
                        },
                    );
                },
            );
        });
    }
}
