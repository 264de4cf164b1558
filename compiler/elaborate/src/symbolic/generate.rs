//! Builds arrays from a rule for their cells: unrolled if they are small, else as one with-loop of the IR.

use itertools::Itertools;
use saccade_ir::{Axis, Output, Value, With};

use super::checks::{Outcome, survive};
use super::control::Control;
use super::shape::Cell;
use super::value::{Array, Part, Val, count, leaf_type, positions};
use super::vector::Vector;
use super::{Builds, Code};

/// Gives a cell of each of several arrays, for an index.
pub type Rule<'r, B> = &'r mut dyn FnMut(&mut B, &[Value]) -> Outcome<Vec<Val>>;

/// Arrays whose rules the builder evaluates itself.
pub trait Generate<'e>: Builds<'e> {
    /// Arrays whose cells have known shapes. The rule gives them as they are stored.
    fn generate(
        &mut self,
        frame: &[Value],
        cells: &[Cell],
        unroll: bool,
        rule: Rule<Self>,
    ) -> Outcome<Vec<Array>> {
        let code = self.code();
        let frame = frame
            .iter()
            .map(|&extent| code.b.from_affine(code.b.affine(extent)))
            .collect_vec();
        if let Some(shape) = self
            .code()
            .literals(&frame)
            .filter(|shape| unroll || shape.is_empty() || count(shape) == 0)
        {
            let rows = self.unrolled(&shape, rule)?;
            let stack = |(at, cell): (usize, &Cell)| {
                self.code().stack_rows(
                    &frame,
                    cell,
                    &rows
                        .iter()
                        .map(|row| row[at].stored().clone())
                        .collect_vec(),
                )
            };
            return cells.iter().enumerate().map(stack).collect();
        }
        let axes = frame
            .iter()
            .map(|&extent| self.code().b.axis_to(extent))
            .collect_vec();
        let elements = self.open_with(&axes, cells, rule)?;
        Ok(self.code().close_fresh(axes, cells, elements))
    }

    /// Arrays whose cells' shapes the rule decides; `None` if that gives no shape that holds for every index.
    fn generate_unshaped(
        &mut self,
        frame: &[Value],
        unroll: bool,
        rule: Rule<Self>,
    ) -> Outcome<Option<Vec<(Array, Cell)>>> {
        if let Some(shape) = self
            .code()
            .literals(frame)
            .filter(|shape| unroll || shape.is_empty())
        {
            let rows = self.unrolled(&shape, rule)?;
            let Some(first) = rows.first() else {
                return Ok(None);
            };
            let stack = |(at, model)| {
                let cell = self.code().cell(model);
                let rows: Vec<_> = rows
                    .iter()
                    .map(|row| self.code().conform(&row[at], &cell, DIFFERENT_CELLS))
                    .try_collect()?;
                Ok((self.code().stack_rows(frame, &cell, &rows)?, cell))
            };
            return first.iter().enumerate().map(stack).try_collect().map(Some);
        }
        let (axes, outside) = (
            frame
                .iter()
                .map(|&extent| self.code().b.axis_to(extent))
                .collect_vec(),
            self.code().b.depth(),
        );
        let index = self.code().b.open_loop(&axes);
        let values = survive(self.in_loop(|this| rule(this, &index)))?.ok();
        let Some((cells, values)) = values
            .and_then(|values| Some((self.code().cells_visible_at(&values, outside)?, values)))
        else {
            self.code().b.close(Vec::new());
            return Ok(None);
        };
        let elements = values
            .iter()
            .flat_map(|value| self.code().wholes(value.stored()))
            .collect();
        let body = self.code().b.suspend();
        cells
            .iter()
            .try_for_each(|cell| self.code().require_extents(&cell.shape))?;
        self.code().b.resume(body);
        Ok(Some(
            self.code()
                .close_fresh(axes, &cells, elements)
                .into_iter()
                .zip(cells)
                .collect(),
        ))
    }

    fn unrolled(&mut self, shape: &[i64], rule: Rule<Self>) -> Outcome<Vec<Vec<Val>>> {
        let all = positions(shape.iter().map(|&extent| 0..extent));
        self.copied(all.len(), |this| {
            let cell = |position: &Vec<i64>| {
                let index = this.code().indices(position);
                rule(this, &index)
            };
            all.iter().map(cell).collect()
        })
    }

    /// Opens the body of a with-loop, and gives its results, one for each leaf of each cell.
    fn open_with(
        &mut self,
        axes: &[Axis],
        cells: &[Cell],
        rule: Rule<Self>,
    ) -> Outcome<Vec<Value>> {
        let index = self.code().b.open_loop(axes);
        match survive(self.in_loop(|this| rule(this, &index)))? {
            Ok(values) => Ok(values
                .iter()
                .flat_map(|value| self.code().wholes(value.stored()))
                .collect()),
            Err(_) => {
                let mut elements = Vec::new();
                for cell in cells {
                    for leaf in self.code().definitions.leaves(cell.elem).into_owned() {
                        let extents = self.code().leaf_extents(&cell.storage, &leaf);
                        elements.push(self.code().b.undefined(leaf_type(&leaf, extents)));
                    }
                }
                Ok(elements)
            }
        }
    }

    /// The array with the cells of a box replaced.
    fn replace_box(
        &mut self,
        array: &Array,
        axes: Vec<Axis>,
        cells: &[Cell],
        mut rule: impl FnMut(&mut Self, &[Value]) -> Outcome<Vec<Val>>,
    ) -> Outcome<Array> {
        let inhabited = self.code().b.is_inhabited(&axes);
        if self.code().b.decide(inhabited) == Some(false) {
            return Ok(array.clone());
        }
        let outputs = self
            .code()
            .wholes(array)
            .into_iter()
            .map(Output::Into)
            .collect();
        let elements = self.open_with(&axes, cells, &mut |this, indices| {
            for (&index, &extent) in indices.iter().zip(&array.extents) {
                let whole_axis = this.code().b.axis_to(extent);
                this.code().b.assume_within(index, whole_axis);
            }
            rule(this, indices)
        })?;
        let body = self.code().b.close(elements);
        let wholes = self.code().b.plain_with(axes, body, outputs);
        Ok(self
            .code()
            .assemble(array.elem, array.extents.clone(), wholes))
    }
}

impl<'e, B: Builds<'e>> Generate<'e> for B {}

impl Code<'_> {
    /// One array, from a rule that is short and gives cells of the right shape.
    pub fn tabulate(
        &mut self,
        frame: &[Value],
        cell: &Cell,
        mut rule: impl FnMut(&mut Self, &[Value]) -> Outcome<Array>,
    ) -> Outcome<Array> {
        let is_short_vector = matches!(*frame, [length] if self.short_length(length).is_some());
        let unroll =
            cell.storage.is_empty() && (is_short_vector || self.small_shape(frame).is_some());
        let arrays = self.generate(
            frame,
            std::slice::from_ref(cell),
            unroll,
            &mut |this, index| Ok(vec![Val::Array(rule(this, index)?)]),
        )?;
        Ok(arrays
            .into_iter()
            .exactly_one()
            .expect("one rule gives one array"))
    }

    /// The shapes of these values, if all their extents can be used at this depth of regions.
    pub fn cells_visible_at(&self, values: &[Val], depth: usize) -> Option<Vec<Cell>> {
        let cell = |value: &Val| {
            let Val::Array(Array { elem, extents, .. }) = value else {
                return None;
            };
            let is_visible = extents
                .iter()
                .all(|&extent| self.b.depth_of(extent) <= depth);
            is_visible.then(|| Cell {
                elem: *elem,
                shape: Vector::Known(extents.clone()),
                storage: extents.clone(),
            })
        };
        values.iter().map(cell).collect()
    }

    fn close_fresh(&mut self, axes: Vec<Axis>, cells: &[Cell], elements: Vec<Value>) -> Vec<Array> {
        let is_zero = elements
            .iter()
            .map(|&element| self.b.as_integer(element) == Some(0))
            .collect_vec();
        let (outputs, body) = (vec![Output::Fresh; elements.len()], self.b.close(elements));
        let leaves = cells.iter().flat_map(|cell| {
            self.definitions
                .leaves(cell.elem)
                .into_owned()
                .into_iter()
                .map(move |leaf| (cell, leaf))
        });
        let extents = leaves
            .collect_vec()
            .iter()
            .map(|(cell, leaf)| self.leaf_extents(&cell.storage, leaf))
            .collect_vec();
        let frame = axes.iter().map(|axis| axis.upper).collect_vec();
        let wholes = self.b.with(
            With {
                axes,
                body,
                outputs,
                combine: None,
            },
            &extents,
        );
        self.zero_arrays.extend(
            wholes
                .iter()
                .zip(is_zero)
                .filter(|(_, is_zero)| *is_zero)
                .map(|(&whole, _)| whole),
        );
        let mut wholes = wholes.into_iter();
        cells
            .iter()
            .map(|cell| self.assemble(cell.elem, [&frame[..], &cell.storage].concat(), &mut wholes))
            .collect()
    }

    /// The array of these cells, in row-major order of a static frame.
    pub fn stack_rows(&mut self, frame: &[Value], cell: &Cell, rows: &[Array]) -> Outcome<Array> {
        let extents = [frame, &cell.storage].concat();
        self.limit_rank(extents.len())?;
        if let ([], [row]) = (frame, rows) {
            return Ok(row.clone());
        }
        if rows.is_empty() {
            return Ok(self.zeros(cell.elem, extents));
        }
        let mut parts = Vec::new();
        for (part, leaf) in self.definitions.leaves(cell.elem).iter().enumerate() {
            let inner = self.leaf_extents(&cell.storage, leaf);
            let of_leaf = |row: &Array| Array {
                elem: leaf.elem,
                extents: inner.clone(),
                parts: vec![row.parts[part].clone()],
            };
            parts.extend(
                self.stack_leaves(frame, &rows.iter().map(of_leaf).collect_vec())?
                    .parts,
            );
        }
        Ok(Array {
            elem: cell.elem,
            extents,
            parts,
        })
    }

    /// The same for some arrays of a base type.
    fn stack_leaves(&mut self, frame: &[Value], rows: &[Array]) -> Outcome<Array> {
        let (elem, inner) = (rows[0].elem, &rows[0].extents);
        let extents = [frame, inner].concat();
        let is_listed =
            self.literals(inner).is_some() && rows.iter().all(|row| self.is_listed(&row.parts[0]));
        if is_listed || self.small_shape(inner).is_some() {
            let items = rows
                .iter()
                .flat_map(|row| self.items(row, 0).to_vec())
                .collect();
            return Ok(self.pack(elem, extents, items));
        }
        let mut stacked = self.generate(
            &extents,
            &[Cell::scalar(elem)],
            false,
            &mut |this, index| {
                let (row, inner) = index.split_at(frame.len());
                let row = this.b.ravel(row, frame);
                Ok(vec![Val::Array(this.select_from_rows(rows, row, inner)?)])
            },
        )?;
        Ok(stacked.remove(0))
    }

    fn is_listed(&self, part: &Part) -> bool {
        match *part {
            Part::Items(_) => true,
            Part::Whole(whole) => {
                matches!(
                    self.b.definition(whole),
                    Some(saccade_ir::Expr::Constant(_) | saccade_ir::Expr::Pack(_))
                )
            }
            Part::Index { .. } => false,
        }
    }

    fn select_from_rows(&mut self, rows: &[Array], row: Value, index: &[Value]) -> Outcome<Array> {
        if let [only] = rows {
            return Ok(self.select_stored(only, index));
        }
        let (front, back) = rows.split_at(rows.len() / 2);
        let middle = self.b.index(front.len() as i64);
        let (in_front, row_in_back) = (self.b.less(row, middle), self.b.sub(row, middle));
        self.choose_array(in_front, |this, in_front| match in_front {
            true => this.select_from_rows(front, row, index),
            false => this.select_from_rows(back, row_in_back, index),
        })
    }
}

pub const DIFFERENT_CELLS: &str =
    "this element has the shape {}, but the array's elements have the shape {}";
