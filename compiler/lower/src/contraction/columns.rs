//! The columns of a contraction's tiles.
//!
//! A column of tiles is a part of the last axis, at one index of the other column axes. Where the result has several of them as one
//! run of elements, as a convolution has its image, they are *joined* into one, so that short rows still fill the tiles.

use itertools::Itertools;
use saccade_ir::*;

use super::Contraction;
use super::tiles::{Product, in_runs};
use crate::blocks::{index_at, piece, volume};
use crate::lowering::Lowering;
use crate::placement::Destination;

/// One column of tiles.
pub struct Column {
    pub outer: Vec<Value>,
    /// Its part of the last axis.
    pub part: Axis,
}

impl Contraction<'_> {
    /// How many of the with-loop's last axes the last axis of the totals stands for.
    pub fn axes_in_a_run(&self, with: &With) -> usize {
        if with.outputs.iter().any(|output| *output != Output::Fresh) {
            return 1;
        }
        let pairs = self.columns.iter().rev().zip((1..with.axes.len()).rev());
        pairs.take_while(|&(&column, axis)| column == axis).count()
    }
}

/// The same place, with its last axes as one.
pub fn joined(builder: &mut Builder, totals: Destination, axes: &[Axis]) -> Destination {
    let mut extents = builder.extents(totals.buffer).to_vec();
    extents.truncate(extents.len() - axes.len());
    extents.push(volume(builder, axes));
    Destination {
        buffer: builder.reshape(totals.buffer, &extents),
        ..totals
    }
}

impl<'a> Product<'_, 'a> {
    pub fn column(&self, builder: &mut Builder, number: Value) -> Column {
        let position = match self.outer_column_axes[..] {
            [] => vec![number, number],
            _ => builder.unravel(number, &[number, self.tiles_per_row]),
        };
        let (width, length) = (
            builder.index(self.width),
            volume(builder, &[self.last_axis]),
        );
        let part = piece(builder, position[1], width, length);
        let [lower, upper] =
            [part.lower, part.upper].map(|end| builder.add(self.last_axis.lower, end));
        Column {
            outer: index_at(builder, position[0], &self.outer_column_axes),
            part: Axis { lower, upper },
        }
    }

    /// Whether the column fills the width of a tile.
    pub fn is_whole(&self, builder: &mut Builder, column: &Column) -> Value {
        let length = builder.affine(column.part.upper) - builder.affine(column.part.lower);
        builder.non_negative(length - self.width)
    }

    /// Sweeps over some lanes, of which the first is at the start of the column. `body` gets the lane, and the with-loop's
    /// index on the column axes.
    pub fn sweep_column(
        &self,
        lowering: &mut Lowering<'a>,
        column: &Column,
        lanes: Axis,
        stepping: Stepping,
        body: &dyn Fn(&mut Lowering<'a>, Value, Vec<Value>),
    ) {
        let sweep = |lowering: &mut Lowering<'a>, lanes, outer: &[Value], row: Axis, start| {
            let [lower, upper] =
                [row.lower, row.upper].map(|end| lowering.builder().sub(end, start));
            let whole = Axis { lower, upper };
            lowering.sweep(lanes, whole, Vec::new(), stepping, &|lowering, lane| {
                let last = lowering.builder().add(start, lane);
                lowering.builder().assume_within(last, row);
                body(lowering, lane, [outer, &[last]].concat());
                Vec::new()
            });
        };
        let Some((&row, outer)) = self.joined_axes.split_last() else {
            return sweep(
                lowering,
                lanes,
                &column.outer,
                self.last_axis,
                column.part.lower,
            );
        };
        let length = volume(lowering.builder(), &[row]);
        in_runs(
            lowering,
            column.part,
            length,
            false,
            |lowering, number, run| {
                let builder = lowering.builder();
                let index = [column.outer.clone(), index_at(builder, number, outer)].concat();
                let first = builder.mul(number, length);
                let start = builder.sub(column.part.lower, first);
                let [lower, upper] = [run.lower, run.upper].map(|end| builder.sub(end, start));
                sweep(lowering, Axis { lower, upper }, &index, row, start);
            },
        );
    }

    /// The index of a total, from its row and its column.
    pub fn index(&self, row: &[Value], column: &Column, last: Value) -> Vec<Value> {
        self.index_of(row.iter().chain(&column.outer).copied().chain([last]))
    }

    /// An index in the with-loop's order, from that of the rows followed by that of the columns.
    pub fn index_of(&self, own: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let contraction = self.contraction;
        let axes = contraction
            .batch
            .iter()
            .chain(&contraction.rows)
            .chain(&contraction.columns);
        axes.zip(self.batch.iter().copied().chain(own))
            .sorted_by_key(|pair| pair.0)
            .map(|pair| pair.1)
            .collect()
    }
}
