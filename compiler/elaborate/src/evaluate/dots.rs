//! Dots in selections and in the indices of comprehensions.

use std::ops::Range;

use itertools::Itertools;
use saccade_check::tree::Axis;
use saccade_ir::{BinaryOp, Value};

use super::Evaluator;
use super::checks::{Outcome, Shown};
use super::shape::Cell;
use super::value::{Array, Val};
use super::vector::Vector;

/// The axes that one entry of an index list stands for.
struct Group {
    /// In the stored array, where a `...` of run-time length has become one axis.
    stored: Range<usize>,
    shape: Vector,
}

fn with_rest(axes: &[Axis]) -> Vec<Axis> {
    axes.iter().copied().chain((!axes.contains(&Axis::Rest)).then_some(Axis::Rest)).collect()
}

impl Evaluator<'_> {
    /// `a[i, ., j]`
    pub(super) fn select_dotted(&mut self, value: &Val, axes: &[Axis], indices: Vec<Value>) -> Outcome<Val> {
        let axes = with_rest(axes);
        let (array, groups) = self.group(value, &axes)?;
        let (indexed, kept): (Vec<_>, Vec<_>) = groups.iter().zip(&axes).partition(|(_, axis)| **axis == Axis::Indexed);
        let mut source = self.indices(&vec![0; array.extents.len()]);
        for ((group, _), index) in indexed.into_iter().zip(indices) {
            source[group.stored.start] = index;
            let (axis, shape) = (self.b.axis_to(array.extents[group.stored.start]), self.shape(value));
            let inside = self.b.within(index, axis);
            if self.excuses(inside) {
                return self.gather(&array, None, &kept.into_iter().map(|(group, _)| group).collect_vec());
            }
            let shown = [Shown::Scalar(index), Shown::Scalar(axis.upper), Shown::Vector(&shape)];
            self.require(inside, "the index {} is outside an axis of extent {}, in the shape {}", &shown)?;
        }
        self.gather(&array, Some(source), &kept.into_iter().map(|(group, _)| group).collect_vec())
    }

    /// The result of `{ [., i] -> e }`, given that of `{ [i] -> e }`.
    pub(super) fn arrange(&mut self, value: &Val, axes: &[Axis]) -> Outcome<Val> {
        let axes = with_rest(axes);
        let order = (0..axes.len()).sorted_by_key(|&entry| axes[entry] != Axis::Indexed).collect_vec();
        let (array, groups) = self.group(value, &order.iter().map(|&entry| axes[entry]).collect_vec())?;
        let placed = groups.iter().zip(order).sorted_by_key(|&(_, entry)| entry).map(|(group, _)| group).collect_vec();
        let source = self.indices(&vec![0; array.extents.len()]);
        self.gather(&array, Some(source), &placed)
    }

    fn group(&mut self, value: &Val, axes: &[Axis]) -> Outcome<(Array, Vec<Group>)> {
        let shape = self.shape(value);
        let (rank, single) = (self.length(&shape), self.b.index(axes.len() as i64 - 1));
        let enough = self.b.binary(BinaryOp::Le, single, rank);
        self.require(
            enough,
            "{} indices and dots are too many for the shape {}",
            &[Shown::Scalar(single), Shown::Vector(&shape)],
        )?;
        let (mut start, mut extents, mut groups) = (self.b.index(0), Vec::new(), Vec::new());
        for &axis in axes {
            let length = if axis == Axis::Rest { self.b.sub(rank, single) } else { self.b.index(1) };
            let (first, shape) = (extents.len(), self.slice(&shape, start, length));
            extents.extend(self.storage(&shape)?);
            groups.push(Group { stored: first..extents.len(), shape });
            start = self.b.add(start, length);
        }
        Ok((self.rearrange(value.stored(), &extents), groups))
    }

    /// The array with only these groups of axes, in this order. `source` has the indices on the other axes; without
    /// it the elements are zeros.
    fn gather(&mut self, array: &Array, source: Option<Vec<Value>>, groups: &[&Group]) -> Outcome<Val> {
        let axes = groups.iter().flat_map(|group| group.stored.clone()).collect_vec();
        let extents = axes.iter().map(|&axis| array.extents[axis]).collect_vec();
        let gathered = match source {
            Some(mut source) => self.tabulate(&extents, &Cell::scalar(array.elem), |this, index| {
                axes.iter().zip(index).for_each(|(&axis, &index)| source[axis] = index);
                Ok(this.select_stored(array, &source))
            })?,
            None => self.zeros(array.elem, extents),
        };
        let shape = groups.iter().fold(Vector::Known(Vec::new()), |shape, group| self.concat(&shape, &group.shape));
        self.shaped(&gathered, &shape)
    }
}
