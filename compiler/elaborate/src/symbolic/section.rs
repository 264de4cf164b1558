//! Sections: selections with dots and slices, their assignment, and dots in the indices of comprehensions.
//!
//! Reading one is a with-loop over an affine map of the indices, which folding then removes. Assigning one updates a box.
//!
//! ```text
//! u[1:-1, 0]       ==>   { [i] -> u[1 + i, 0] | [i] < [max(n - 2, 0)] }
//! u[1:-1, 0] = v   ==>   with { ([1, 0] <= [i, j] < [n - 1, 1]) : v[i - 1]; } : modarray(u)
//! ```

use std::ops::Range;

use itertools::{Itertools, izip};
use saccade_check::declare::Shape;
use saccade_check::tree::{Axis, Bound, with_rest};
use saccade_ir::{self as ir, BinaryOp, Value};

use super::Code;
use super::checks::{Outcome, Shown};
use super::control::{Control, Repetition};
use super::generate::Generate;
use super::shape::Cell;
use super::value::{Array, Val, positions};
use super::vector::Vector;

/// The axes that one entry of an index list stands for.
struct Group {
    /// In the stored array, where a `...` of run-time length has become one axis.
    stored: Range<usize>,
    shape: Vector,
}

/// The indices `start`, `start + step` and so on of one stored axis.
#[derive(Clone, Copy)]
struct Run {
    start: Value,
    step: Value,
    count: Value,
    /// For a step of 1 or -1, the indices as a range. Its bounds are simpler than any made from `count`.
    range: Option<ir::Axis>,
    /// False for a scalar index.
    is_kept: bool,
}

struct Section {
    array: Array,
    /// One for each axis of `array`.
    runs: Vec<Run>,
    shape: Vector,
    /// A check has been left out, since only shapes are wanted. The elements must not be touched.
    is_excused: bool,
}

impl Section {
    fn storage(&self) -> Vec<Value> {
        self.runs
            .iter()
            .filter(|run| run.is_kept)
            .map(|run| run.count)
            .collect()
    }
}

/// A slice's bounds and step as they are written.
struct Written {
    start: Option<Value>,
    stop: Option<Value>,
    step: Option<Value>,
}

impl Code<'_> {
    /// `a[i, ., lo:hi]`
    pub fn section(&mut self, value: &Val, axes: &[Axis], operands: &[Value]) -> Outcome<Val> {
        let section = self.locate_section(value, axes, operands)?;
        let (array, storage) = (&section.array, section.storage());
        if section.is_excused {
            let zeros = self.zeros(array.elem, storage);
            return self.shaped(&zeros, &section.shape);
        }
        let gathered = self.tabulate(&storage, &Cell::scalar(array.elem), |this, position| {
            let index = this.index_in(&section.runs, position);
            Ok(this.select_stored(array, &index))
        })?;
        self.shaped(&gathered, &section.shape)
    }

    /// The index in the array of a position in the section.
    fn index_in(&mut self, runs: &[Run], position: &[Value]) -> Vec<Value> {
        let mut position = position.iter();
        let index = |run: &Run| {
            if !run.is_kept {
                return run.start;
            }
            let offset = self.b.mul(
                *position.next().expect("each kept axis has a position"),
                run.step,
            );
            self.b.add(run.start, offset)
        };
        runs.iter().map(index).collect()
    }

    fn locate_section(
        &mut self,
        value: &Val,
        axes: &[Axis],
        operands: &[Value],
    ) -> Outcome<Section> {
        let axes = with_rest(axes);
        let (array, groups) = self.group(value, &axes)?;
        let (excused, whole) = (self.excused, self.shape(value));
        let mut operands = operands.iter().copied();
        let mut operand = |is_written: bool| {
            is_written.then(|| operands.next().expect("the axes count the operands"))
        };
        let (mut runs, mut shape) = (Vec::new(), Vector::Known(Vec::new()));
        for (axis, group) in axes.into_iter().zip(groups) {
            let extents = &array.extents[group.stored];
            match axis {
                Axis::Indexed => runs.push(self.single_index(
                    operand(true).expect("it is written"),
                    extents[0],
                    &whole,
                )?),
                Axis::Kept | Axis::Rest => {
                    runs.extend(extents.iter().map(|&extent| self.whole_axis(extent)));
                    shape = self.concat(&shape, &group.shape);
                }
                Axis::Sliced {
                    start,
                    stop,
                    has_step,
                } => {
                    let written = Written {
                        start: operand(start != Bound::Omitted),
                        stop: operand(stop != Bound::Omitted),
                        step: operand(has_step),
                    };
                    let run = self.sliced_axis(&written, [start, stop], extents[0])?;
                    shape = self.concat(&shape, &Vector::Known(vec![run.count]));
                    runs.push(run);
                }
            }
        }
        Ok(Section {
            array,
            runs,
            shape,
            is_excused: self.excused != excused,
        })
    }

    fn whole_axis(&mut self, extent: Value) -> Run {
        let range = self.b.axis_to(extent);
        Run {
            start: range.lower,
            step: self.b.index(1),
            count: extent,
            range: Some(range),
            is_kept: true,
        }
    }

    fn single_index(&mut self, index: Value, extent: Value, shape: &Vector) -> Outcome<Run> {
        let axis = self.b.axis_to(extent);
        let inside = self.b.within(index, axis);
        if !self.excuses(inside) {
            let shown = [
                Shown::Scalar(index),
                Shown::Scalar(extent),
                Shown::Vector(shape),
            ];
            self.require_index(
                inside,
                &[index],
                "the index {} is outside an axis of extent {}, in the shape {}",
                &shown,
            )?;
        }
        let (one, range) = (
            self.b.index(1),
            ir::Axis {
                lower: index,
                upper: self.b.plus(index, 1),
            },
        );
        Ok(Run {
            start: index,
            step: one,
            count: one,
            range: Some(range),
            is_kept: false,
        })
    }

    fn slice_step(&mut self, step: Option<Value>) -> Outcome<Value> {
        let [zero, one] = [0, 1].map(|number| self.b.index(number));
        let Some(step) = step else { return Ok(one) };
        let is_valid = self.b.binary(BinaryOp::Ne, step, zero);
        if self.excuses(is_valid) {
            return Ok(self.b.select(is_valid, step, one));
        }
        self.require(is_valid, "the step of a slice cannot be 0", &[])?;
        Ok(step)
    }

    fn sliced_axis(
        &mut self,
        written: &Written,
        bounds: [Bound; 2],
        extent: Value,
    ) -> Outcome<Run> {
        let step = self.slice_step(written.step)?;
        let b = &mut self.b;
        let (zero, before_first, last_index) = (b.index(0), b.index(-1), b.plus(extent, -1));
        let rises = b.less(zero, step);
        let mut bound = |value: Option<Value>, bound, rising, falling| match value {
            None => b.select(rises, rising, falling),
            Some(value) if bound == Bound::FromEnd => b.add(extent, value),
            Some(value) => value,
        };
        let start = bound(written.start, bounds[0], zero, last_index);
        let stop = bound(written.stop, bounds[1], extent, before_first);

        // All the indices lie in `hull`, but a step may end them before its far end.
        let (after_stop, after_start) = (b.plus(stop, 1), b.plus(start, 1));
        let hull = ir::Axis {
            lower: b.select(rises, start, after_stop),
            upper: b.select(rises, stop, after_start),
        };
        let (length, is_inhabited) = (b.length(hull), b.is_inhabited(&[hull]));
        let (starts_inside, ends_inside) = (
            b.binary(BinaryOp::Le, zero, hull.lower),
            b.binary(BinaryOp::Le, hull.upper, extent),
        );
        let mut inside = b.and(starts_inside, ends_inside);
        let mut run = Run {
            start,
            step,
            count: length,
            range: Some(hull),
            is_kept: true,
        };
        if !matches!(b.as_integer(step), Some(1 | -1)) {
            let negated = b.times(step, -1);
            let stride = b.select(rises, step, negated);
            let padded = b.from_affine(b.affine(length) + b.affine(stride) - 1);
            run = Run {
                count: b.binary(BinaryOp::Div, padded, stride),
                range: None,
                ..run
            };
            let (last, axis) = (last_of(b, run), b.axis_to(extent));
            let ends = [start, last].map(|index| b.within(index, axis));
            let both_inside = b.all(ends);
            inside = b.or(inside, both_inside);
        }
        let is_empty = b.not(is_inhabited);
        let is_valid = b.or(inside, is_empty);
        if !self.holds(is_valid) && !self.excuses(is_valid) {
            self.require_slice(is_valid, written, run, extent)?;
        }
        Ok(run)
    }

    fn require_slice(
        &mut self,
        is_valid: Value,
        written: &Written,
        run: Run,
        extent: Value,
    ) -> Outcome<()> {
        let hole = |value: Option<Value>| if value.is_some() { "{}" } else { "" };
        let step = if written.step.is_some() { ":{}" } else { "" };
        let slice = format!("{}:{}{step}", hole(written.start), hole(written.stop));
        let message = format!(
            "the slice {slice} holds the indices {{}} to {{}}, but the axis has the extent {{}}"
        );
        let given = [written.start, written.stop, written.step]
            .into_iter()
            .flatten();
        let shown = given
            .chain([run.start, last_of(&mut self.b, run), extent])
            .map(Shown::Scalar)
            .collect_vec();
        self.require(is_valid, &message, &shown)
    }

    /// `a[i, ., lo:hi] = new`
    pub fn set_section(
        &mut self,
        value: &Val,
        axes: &[Axis],
        operands: &[Value],
        new: Val,
    ) -> Outcome<Val> {
        let section = self.locate_section(value, axes, operands)?;
        if section.is_excused {
            return Ok(value.clone());
        }
        let is_scalar = self.fits(&new, &Shape::SCALAR);
        let updated = self.choose_array(is_scalar, |this, is_scalar| {
            let source = if is_scalar {
                this.known_as(new.clone(), &Vector::Known(Vec::new()))?
                    .stored()
                    .clone()
            } else {
                let cell = Cell {
                    elem: new.elem(),
                    shape: section.shape.clone(),
                    storage: section.storage(),
                };
                this.conform(
                    &new,
                    &cell,
                    "a value of shape {} cannot replace a selection of shape {}",
                )?
            };
            this.scatter(section.array.clone(), &section.runs, &source)
        })?;
        let shape = self.shape(value);
        self.shaped(&updated, &shape)
    }

    /// Writes `source` to the indices `start + k * step` of the leading axes, which must all exist.
    pub fn replace_lattice(
        &mut self,
        array: Array,
        starts: &[Value],
        steps: &[Value],
        source: &Array,
    ) -> Outcome<Array> {
        let mut runs = Vec::new();
        for (&start, &step, &count) in izip!(starts, steps, &source.extents) {
            let range = (self.b.as_integer(step) == Some(1)).then(|| ir::Axis {
                lower: start,
                upper: self.b.add(start, count),
            });
            runs.push(Run {
                start,
                step,
                count,
                range,
                is_kept: true,
            });
        }
        runs.extend(
            array.extents[starts.len()..]
                .iter()
                .map(|&extent| self.whole_axis(extent)),
        );
        self.scatter(array, &runs, source)
    }

    /// Writes `source`, which is a scalar or has an axis for each kept run.
    fn scatter(&mut self, mut array: Array, runs: &[Run], source: &Array) -> Outcome<Array> {
        let counts = runs
            .iter()
            .filter(|run| run.is_kept)
            .map(|run| run.count)
            .collect_vec();
        let Some(shape) = self.small_shape(&counts) else {
            return self.scatter_from(array, runs, source, &[]);
        };
        for position in positions(shape.into_iter().map(|count| 0..count)) {
            let position = self.indices(&position);
            array = self.store_element(&array, runs, source, &position);
        }
        Ok(array)
    }

    fn store_element(
        &mut self,
        array: &Array,
        runs: &[Run],
        source: &Array,
        position: &[Value],
    ) -> Array {
        let (index, new) = (
            self.index_in(runs, position),
            self.select_stored(source, &position[..source.extents.len()]),
        );
        self.update_stored(array, &index, &new)
    }

    /// The same within the positions `outer` on the first kept axes. A box cannot leave gaps, so the axes up to the last
    /// one with a longer step get loops of their own.
    fn scatter_from(
        &mut self,
        array: Array,
        runs: &[Run],
        source: &Array,
        outer: &[Value],
    ) -> Outcome<Array> {
        let inner = runs
            .iter()
            .filter(|run| run.is_kept)
            .skip(outer.len())
            .collect_vec();
        if inner.is_empty() {
            return Ok(self.store_element(&array, runs, source, outer));
        }
        if inner.iter().all(|run| run.range.is_some()) {
            return self.scatter_box(&array, runs, source, outer);
        }
        let axis = self.b.axis_to(inner[0].count);
        let mut state = self.repeat(
            None,
            Repetition::For(axis),
            vec![Some(Val::Array(array))],
            &mut |this, index, state| {
                let array = state[0]
                    .as_ref()
                    .expect("the array is carried")
                    .stored()
                    .clone();
                let outer = outer.iter().copied().chain(index).collect_vec();
                Ok((
                    None,
                    vec![Some(Val::Array(
                        this.scatter_from(array, runs, source, &outer)?,
                    ))],
                ))
            },
        )?;
        Ok(state
            .remove(0)
            .expect("the array is carried")
            .stored()
            .clone())
    }

    fn scatter_box(
        &mut self,
        array: &Array,
        runs: &[Run],
        source: &Array,
        outer: &[Value],
    ) -> Outcome<Array> {
        let mut fixed = outer.iter();
        let mut axes = Vec::new();
        for run in runs {
            axes.push(match if run.is_kept { fixed.next() } else { None } {
                Some(&position) => {
                    let index = self.index_in(&[*run], &[position])[0];
                    ir::Axis {
                        lower: index,
                        upper: self.b.plus(index, 1),
                    }
                }
                None => run.range.expect("the other axes have no gaps"),
            });
        }
        self.replace_box(array, axes, &[Cell::scalar(array.elem)], |this, index| {
            let mut position = outer.to_vec();
            for (run, &index) in izip!(runs, index)
                .filter(|(run, _)| run.is_kept)
                .skip(outer.len())
            {
                let offset = this.b.sub(index, run.start);
                position.push(this.b.mul(offset, run.step));
            }
            Ok(vec![Val::Array(
                this.select_stored(source, &position[..source.extents.len()]),
            )])
        })
    }

    /// The result of `{ [., i] -> e }`, given that of `{ [i] -> e }`.
    pub fn arrange(&mut self, value: &Val, axes: &[Axis]) -> Outcome<Val> {
        let axes = with_rest(axes);
        let order = (0..axes.len())
            .sorted_by_key(|&entry| axes[entry] != Axis::Indexed)
            .collect_vec();
        let (array, groups) =
            self.group(value, &order.iter().map(|&entry| axes[entry]).collect_vec())?;
        let placed = groups
            .iter()
            .zip(order)
            .sorted_by_key(|&(_, entry)| entry)
            .map(|(group, _)| group)
            .collect_vec();
        let axes = placed
            .iter()
            .flat_map(|group| group.stored.clone())
            .collect_vec();
        let extents = axes.iter().map(|&axis| array.extents[axis]).collect_vec();
        let arranged = self.tabulate(&extents, &Cell::scalar(array.elem), |this, index| {
            let source = axes
                .iter()
                .zip(index)
                .sorted_by_key(|&(axis, _)| axis)
                .map(|(_, &index)| index)
                .collect_vec();
            Ok(this.select_stored(&array, &source))
        })?;
        let shape = placed
            .iter()
            .fold(Vector::Known(Vec::new()), |shape, group| {
                self.concat(&shape, &group.shape)
            });
        self.shaped(&arranged, &shape)
    }

    fn group(&mut self, value: &Val, axes: &[Axis]) -> Outcome<(Array, Vec<Group>)> {
        let shape = self.shape(value);
        let (rank, single) = (self.length(&shape), self.b.index(axes.len() as i64 - 1));
        let enough = self.b.binary(BinaryOp::Le, single, rank);
        self.require(
            enough,
            "{} entries are too many for the shape {}",
            &[Shown::Scalar(single), Shown::Vector(&shape)],
        )?;
        let (mut start, mut extents, mut groups) = (self.b.index(0), Vec::new(), Vec::new());
        for &axis in axes {
            let length = if axis == Axis::Rest {
                self.b.sub(rank, single)
            } else {
                self.b.index(1)
            };
            let (first, shape) = (extents.len(), self.slice(&shape, start, length));
            extents.extend(self.storage(&shape)?);
            groups.push(Group {
                stored: first..extents.len(),
                shape,
            });
            start = self.b.add(start, length);
        }
        Ok((self.rearrange(value.stored(), &extents), groups))
    }
}

/// The last index of a run that is not empty.
fn last_of(b: &mut ir::Builder, run: Run) -> Value {
    let steps = b.plus(run.count, -1);
    let offset = b.mul(steps, run.step);
    b.add(run.start, offset)
}
