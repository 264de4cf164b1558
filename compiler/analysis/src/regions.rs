//! Which rows of other arrays the rows of a with-loop read.
//!
//! Tiles across several with-loops ask this: a stage can run on a band of rows once the rows within its reach are there.

use rustc_hash::FxHashSet;
use saccade_ir::*;

use crate::{Context, Dependences};

/// The read of an element or a sub-array.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub result: Value,
    pub array: Value,
    subscripts: &'a [Value],
}

/// How some code uses some arrays.
#[derive(Default)]
pub struct Selections<'a> {
    pub list: Vec<Selection<'a>>,
    /// An array for each use that is no selection.
    pub whole_uses: Vec<Value>,
}

/// The rows that a selection may read, counted from the with-loop's own.
pub struct Reach {
    pub offsets: Interval,
    /// A row past an end stands for one at the other end.
    pub is_periodic: bool,
    /// The subscript of the row, if that is clamped at the ends of the axis.
    pub clamped: Option<Value>,
}

impl<'a> Selections<'a> {
    pub fn of(region: &'a Region, is_wanted: &dyn Fn(Value) -> bool) -> Self {
        let mut found = Self::default();
        for statement in &region.statements {
            found.add(statement, is_wanted);
        }
        let given = region.results.iter().copied();
        found
            .whole_uses
            .extend(given.filter(|&array| is_wanted(array)));
        found
    }

    pub fn of_statement(statement: &'a Statement, is_wanted: &dyn Fn(Value) -> bool) -> Self {
        let mut found = Self::default();
        found.add(statement, is_wanted);
        found
    }

    fn add(&mut self, statement: &'a Statement, is_wanted: &dyn Fn(Value) -> bool) {
        statement.walk(&mut |own| match &own.op {
            Op::Pure(Expr::Sel(array, subscripts) | Expr::Slice(array, subscripts)) => {
                if is_wanted(*array) {
                    self.list.push(Selection {
                        result: own.results[0],
                        array: *array,
                        subscripts,
                    });
                }
            }
            op => {
                let mut used: Vec<Value> = op
                    .regions()
                    .flat_map(|inner| inner.results.clone())
                    .collect();
                op.for_each_operand(|operand| used.push(operand));
                self.whole_uses
                    .extend(used.into_iter().filter(|&array| is_wanted(array)));
            }
        });
    }

    /// The selections, if nothing else uses the arrays.
    pub fn only(self) -> Option<Vec<Selection<'a>>> {
        if self.whole_uses.is_empty() {
            Some(self.list)
        } else {
            None
        }
    }
}

impl Selection<'_> {
    /// How far its row lies past an index, if that is a constant.
    pub fn rows_past(&self, index: Value, values: &Values) -> Option<i64> {
        (values.affine(self.subscripts[0]) - Affine::atom(index)).as_constant()
    }

    pub fn is_of_own_row(&self, with: &With) -> bool {
        self.subscripts[0] == with.body.params[0]
    }

    /// That of an element within a with-loop whose arrays have so many `rows`, unless it may exceed `longest`. The rows
    /// must be so few that no `int` within that reach of them wraps.
    pub fn reach(
        &self,
        statement: &Statement,
        with: &With,
        rows: Value,
        longest: i64,
        values: &Values,
    ) -> Option<Reach> {
        if values.ty(self.result).is_counted() {
            return None;
        }
        let (row, is_periodic) = match values.definition(self.subscripts[0]) {
            Some(&Expr::Binary(BinaryOp::Mod, inner, period)) if period == rows => (inner, true),
            _ => (self.subscripts[0], false),
        };
        let row = values.unwrapped(row);
        let index = with.body.params[0];
        let (offsets, is_clamped) = match offsets_of(row, index, rows, values) {
            Some(offsets) => {
                let gap = values.affine(row) - Affine::atom(index);
                (offsets, gap.as_constant().is_none())
            }
            None => (
                self.offset_in_branch(statement, with, longest, values)?,
                false,
            ),
        };
        let near = Interval {
            min: -longest,
            max: longest,
        };
        offsets.within(near).then_some(Reach {
            offsets,
            is_periodic,
            clamped: is_clamped.then_some(row),
        })
    }

    /// For a selection that only some rows make, as when the first row copies the second.
    fn offset_in_branch(
        &self,
        statement: &Statement,
        with: &With,
        longest: i64,
        values: &Values,
    ) -> Option<Interval> {
        let dependences =
            Dependences::of_with_loop(statement, with, self.array, &Context::default(), values);
        let read = dependences
            .accesses
            .reads(0)
            .find(|read| read.statement.results == [self.result])?;
        let gap = read.subscripts[0].clone() - Affine::atom(with.body.params[0]);
        let is_offset = |&offset: &i64| {
            dependences.proves(read, &(gap.clone() - offset))
                && dependences.proves(read, &(-gap.clone() + offset))
        };
        let offset = (-longest..=longest).find(is_offset)?;
        Some(Interval {
            min: offset,
            max: offset,
        })
    }
}

/// The results of the selections from an array that an update of it in place may overwrite before they are made.
pub fn overwritten_selections(
    statement: &Statement,
    with: &With,
    array: Value,
    values: &Values,
) -> FxHashSet<Value> {
    let dependences =
        Dependences::of_with_loop(statement, with, array, &Context::default(), values);
    let reads = dependences.overwritten_reads();
    reads
        .flat_map(|read| read.statement.results.iter().copied())
        .collect()
}

/// By how much a subscript may differ from an index that lies in `0..rows`.
fn offsets_of(subscript: Value, index: Value, rows: Value, values: &Values) -> Option<Interval> {
    if let Some(offset) = (values.affine(subscript) - Affine::atom(index)).as_constant() {
        return Some(Interval {
            min: offset,
            max: offset,
        });
    }
    let of = |operand: Value| offsets_of(values.unwrapped(operand), index, rows, values);
    let is_index_test = |condition: Value| match values.definition(condition) {
        Some(&Expr::Unary(UnaryOp::IsZero | UnaryOp::NonNegative, form)) => {
            values.affine(form).atoms().all(|atom| atom <= index)
        }
        _ => false,
    };
    match *values.definition(subscript)? {
        Expr::Select(condition, a, b) if is_index_test(condition) => Some(of(a)?.hull(of(b)?)),
        Expr::Binary(BinaryOp::Min, a, b) => {
            [(a, b), (b, a)].into_iter().find_map(|(moving, end)| {
                let (offsets, room) = (
                    of(moving)?,
                    (values.affine(end) - values.affine(rows) + 1).as_constant()?,
                );
                Some(Interval {
                    min: offsets.min.min(room),
                    ..offsets
                })
            })
        }
        Expr::Binary(BinaryOp::Max, a, b) => {
            [(a, b), (b, a)].into_iter().find_map(|(moving, end)| {
                let offsets = of(moving)?;
                Some(Interval {
                    max: offsets.max.max(values.as_integer(end)?),
                    ..offsets
                })
            })
        }
        _ => None,
    }
}
