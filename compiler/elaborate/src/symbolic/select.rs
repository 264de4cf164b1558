//! Selection and update.

use itertools::Itertools;
use saccade_ir::{BinaryOp, Expr, Value};

use super::Code;
use super::checks::{Outcome, Shown};
use super::control::Control;
use super::shape::Cell;
use super::value::{Array, Part, Val, count, positions};
use super::vector::Vector;

/// An update at a run-time index of this many scalars is a choice for each, not a store.
const MOST_CHOSEN: usize = 4;

const OUTSIDE: &str = "the index {} is outside the shape {}";

/// A value seen as an array of cells.
pub struct Cells {
    /// Its leading axes store the frame, and the others a cell.
    pub array: Array,
    pub frame: Vector,
    pub cell: Cell,
}

impl Code<'_> {
    /// `length` is the number of axes in the frame; the value has at least so many.
    pub fn cells(&mut self, value: &Val, length: Value) -> Outcome<Cells> {
        let shape = self.shape(value);
        let (frame, cell) = self.split(&shape, length);
        let cell = self.cell_of(value.elem(), cell)?;
        let stored = value.stored();
        let array = if value.rank().is_none() && cell.storage.is_empty() && frame.known().is_none()
        {
            stored.clone()
        } else {
            let extents = [self.storage(&frame)?, cell.storage.clone()].concat();
            self.rearrange(stored, &extents)
        };
        Ok(Cells { array, frame, cell })
    }

    fn cells_at(&mut self, value: &Val, index: &Vector) -> Outcome<Cells> {
        let length = self.index_length(value, index)?;
        self.cells(value, length)
    }

    /// Checks an index as a selection would, but reads nothing.
    pub fn check_index(&mut self, index: &Vector, value: &Val) -> Outcome<()> {
        let (length, shape) = (self.index_length(value, index)?, self.shape(value));
        let (frame, _) = self.split(&shape, length);
        let inside = self.is_inside(index, &frame);
        if self.excuses(inside) {
            Ok(())
        } else {
            self.require_inside(inside, index, value)
        }
    }

    fn index_length(&mut self, value: &Val, index: &Vector) -> Outcome<Value> {
        let shape = self.shape(value);
        let (length, rank) = (self.length(index), self.length(&shape));
        let fits = self.b.binary(BinaryOp::Le, length, rank);
        let message = "the index {} has more entries than the shape {} has axes";
        self.require(
            fits,
            message,
            &[Shown::Vector(index), Shown::Vector(&shape)],
        )?;
        Ok(length)
    }

    fn offset_within(index: &Vector, frame: &Vector) -> Option<Value> {
        let Vector::Open(Array { parts, .. }) = index else {
            return None;
        };
        if let Part::Index { offset, shape } = parts[0] {
            (frame.whole() == Some(shape)).then_some(offset)
        } else {
            None
        }
    }

    fn is_inside(&mut self, index: &Vector, frame: &Vector) -> Value {
        if Self::offset_within(index, frame).is_some() {
            return self.b.bool(true);
        }
        self.every([frame, index], |b, [extent, index]| {
            let axis = b.axis_to(extent);
            b.within(index, axis)
        })
    }

    /// Where an index that lies inside a frame is in its storage.
    pub fn stored_index(&mut self, index: &Vector, frame: &Vector) -> Vec<Value> {
        if let Vector::Known(extents) = frame {
            return self.first(index, extents.len());
        }
        let start = self.b.index(0);
        vec![Self::offset_within(index, frame).unwrap_or_else(|| {
            self.reduce([frame, index], start, |b, offset, [extent, index]| {
                let rows = b.mul(offset, extent);
                b.add(rows, index)
            })
        })]
    }

    fn require_inside(&mut self, inside: Value, index: &Vector, value: &Val) -> Outcome<()> {
        let shape = self.shape(value);
        self.require_index(
            inside,
            index.known().unwrap_or_default(),
            OUTSIDE,
            &[Shown::Vector(index), Shown::Vector(&shape)],
        )
    }

    /// Like [`Self::require`], with a hint for those who expect `v[-1]` to be the last element.
    pub fn require_index(
        &mut self,
        inside: Value,
        index: &[Value],
        message: &str,
        shown: &[Shown],
    ) -> Outcome<()> {
        if !index
            .iter()
            .any(|&entry| self.b.as_integer(entry).is_some_and(|entry| entry < 0))
        {
            return self.require(inside, message, shown);
        }
        let hint = "only the bounds of a slice count from the end, so the last element is `v[shape(v)[0] - 1]`";
        self.require(inside, &format!("{message}; {hint}"), shown)
    }

    pub fn select(&mut self, index: &Vector, value: &Val) -> Outcome<Val> {
        let Cells { array, frame, cell } = self.cells_at(value, index)?;
        let inside = self.is_inside(index, &frame);
        let read = |this: &mut Self| {
            let stored = this.stored_index(index, &frame);
            this.select_stored(&array, &stored)
        };
        let selected = if self.excuses(inside) {
            self.choose_array(inside, |this, inside| {
                Ok(if inside {
                    read(this)
                } else {
                    this.zeros(cell.elem, cell.storage.clone())
                })
            })?
        } else {
            self.require_inside(inside, index, value)?;
            read(self)
        };
        self.shaped(&selected, &cell.shape)
    }

    /// Where the cell at an index lies among the items of a part, if that is known.
    fn item_range(
        &self,
        array: &Array,
        index: &[Value],
        items: usize,
    ) -> Option<std::ops::Range<usize>> {
        let (index, frame) = (
            self.literals(index)?,
            self.literals(&array.extents[..index.len()])?,
        );
        let inside = index
            .iter()
            .zip(&frame)
            .all(|(index, &extent)| (0..extent).contains(index));
        let offset = index
            .iter()
            .zip(&frame)
            .fold(0, |offset, (index, extent)| offset * extent + index)
            as usize;
        inside
            .then(|| items / count(&frame) as usize)
            .map(|length| offset * length..(offset + 1) * length)
    }

    /// The index must lie inside the array.
    pub fn select_stored(&mut self, array: &Array, index: &[Value]) -> Array {
        if index.is_empty() {
            return array.clone();
        }
        let extents = array.extents[index.len()..].to_vec();
        let mut parts = Vec::new();
        for (part, leaf) in self.definitions.leaves(array.elem).iter().enumerate() {
            if let Part::Items(items) = &array.parts[part]
                && let Some(range) = self.item_range(array, index, items.len())
            {
                parts.push(Part::Items(items[range].into()));
                continue;
            }
            let (whole, cell) = (self.whole(array, part), self.leaf_extents(&extents, leaf));
            parts.push(self.read(whole, index, &cell));
        }
        Array {
            elem: array.elem,
            extents,
            parts,
        }
    }

    pub fn update(&mut self, value: &Val, index: &Vector, new: &Val) -> Outcome<Val> {
        let Cells { array, frame, cell } = self.cells_at(value, index)?;
        let inside = self.is_inside(index, &frame);
        let is_excused = self.excuses(inside);
        if !is_excused {
            self.require_inside(inside, index, value)?;
        }
        let message = match (new.rank(), &cell.shape) {
            (Some(0), Vector::Known(extents)) if !extents.is_empty() => {
                "a value of shape {} cannot replace one of shape {}; to fill it, write `a[i, :] = x`"
            }
            _ => "a value of shape {} cannot replace one of shape {}",
        };
        let new = self.conform(new, &cell, message)?;
        let write = |this: &mut Self| {
            let stored = this.stored_index(index, &frame);
            this.update_stored(&array, &stored, &new)
        };
        let updated = match is_excused {
            true => self.choose_array(inside, |this, inside| {
                Ok(if inside { write(this) } else { array.clone() })
            })?,
            false => write(self),
        };
        let shape = self.shape(value);
        self.shaped(&updated, &shape)
    }

    pub fn update_stored(&mut self, array: &Array, index: &[Value], new: &Array) -> Array {
        if index.is_empty() {
            return new.clone();
        }
        let update = |(at, part): (usize, &Part)| {
            if let Part::Items(items) = part {
                if let Some(range) = self.item_range(array, index, items.len()) {
                    return Part::Items(
                        [
                            &items[..range.start],
                            &self.items(new, at),
                            &items[range.end..],
                        ]
                        .concat()
                        .into(),
                    );
                }
                if (1..=MOST_CHOSEN).contains(&items.len()) {
                    let new = self.items(new, at);
                    return Part::Items(
                        self.choose_items(items, &array.extents[..index.len()], index, &new)
                            .into(),
                    );
                }
            }
            let (whole, new) = (self.whole(array, at), self.whole(new, at));
            Part::Whole(self.store(whole, index, new))
        };
        Array {
            parts: array.parts.iter().enumerate().map(update).collect(),
            ..array.clone()
        }
    }

    fn choose_items(
        &mut self,
        items: &[Value],
        frame: &[Value],
        index: &[Value],
        new: &[Value],
    ) -> Vec<Value> {
        let frame = self.literals(frame).expect("items have a static shape");
        let mut chosen = Vec::new();
        for (position, old) in positions(frame.into_iter().map(|extent| 0..extent))
            .iter()
            .zip(items.chunks(new.len()))
        {
            let position = self.indices(position);
            let hit = self.equal(&Vector::Known(position), &Vector::Known(index.to_vec()));
            chosen.extend(
                new.iter()
                    .zip(old)
                    .map(|(&new, &old)| self.b.select(hit, new, old)),
            );
        }
        chosen
    }

    /// `a[i].f = x` leaves the other fields alone, and `a[i][j] = x` does not copy the row.
    fn store(&mut self, whole: Value, index: &[Value], new: Value) -> Value {
        let is_same_place = |value: Value| matches!(self.b.definition(value), Some(Expr::Sel(array, at) | Expr::Slice(array, at)) if *array == whole && at == index);
        match self.b.definition(new) {
            _ if is_same_place(new) => whole,
            Some(Expr::Update(row, inner, element)) if is_same_place(*row) => {
                let (index, element) = (index.iter().chain(inner).copied().collect_vec(), *element);
                self.b.update(whole, &index, element)
            }
            _ => self.b.update(whole, index, new),
        }
    }
}
