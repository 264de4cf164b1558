//! Tiles a loop of rank-one updates across its iterations, as in Gaussian elimination and Floyd-Warshall.
//!
//!     for (k = 0; k < n; k++) d = { [i,j] -> min(d[i,j], d[i,k] + d[k,j]) };
//!
//! The pivot rows of several iterations are worked out first, one after another. Each row then goes through all those iterations
//! while it is in the first-level cache. Every element sees the same operations as before.

mod find;
mod rows;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_ir::*;

pub use self::find::Elimination;
use self::find::{Manner, Role};
use self::rows::{Rows, as_one_row};
use crate::blocks::{divide_up, piece};
use crate::lowering::Lowering;
use crate::placement::{Destination, Redirect};
use crate::schedule::Setting;

const SHORTEST_ROW_BYTES: i64 = 512;
const ITERATIONS: [i64; 2] = [4, 32];
const ROWS_PER_BLOCK: i64 = 8;

/// One pass over the array, through some iterations.
struct Stride<'s, 'a> {
    elimination: &'s Elimination<'a>,
    iteration: Value,
    iterations: Axis,
    array: Value,
    /// For each state whose pivot row is read, and each shared array: what it is in each of the iterations.
    panels: &'s FxHashMap<Value, Rows>,
}

impl<'a> Lowering<'a> {
    /// Builds a `For` whose body is the elimination: tiled where the sizes make that pay.
    pub fn pivot_loop(&mut self, statement: &'a Statement, elimination: &Elimination<'a>) {
        let Op::For { axis, inits, body } = &statement.op else {
            unreachable!("an elimination is found in a For")
        };
        let (iterations, start, ty) = (
            self.copier.axis(*axis),
            self.copier.value(inits[0]),
            self.copier.ty(body.params[1]),
        );
        let tiny = self.settings.tiny_blocks;
        // A smaller array stays in the cache anyway. The pivot rows that are kept take half of it.
        let cache = self.settings.machine.second_cache;
        let builder = self.builder();
        let (rows, row_length) = (ty.extents()[0], builder.product(&ty.extents()[1..]));
        let row_bytes = builder.times(row_length, builder.element(start).bytes() as i64);
        let (bytes, count) = (
            builder.mul(rows, row_bytes),
            builder.sub(iterations.upper, iterations.lower),
        );
        let mut pays = [
            (row_bytes, SHORTEST_ROW_BYTES),
            (bytes, cache),
            (count, ITERATIONS[0]),
        ]
        .map(|(size, least)| {
            builder.non_negative(builder.affine(size) - if tiny { 1 } else { least })
        })
        .to_vec();
        pays.push(builder.non_negative(builder.affine(row_bytes) * -ITERATIONS[0] + cache / 2));
        pays.push(builder.non_negative(builder.affine(iterations.lower) + elimination.offset));
        pays.push(builder.non_negative(
            builder.affine(rows) - builder.affine(iterations.upper) - elimination.offset,
        ));
        pays.extend(self.stages_lie_within(elimination, body.params[0], iterations, rows));
        let builder = self.builder();
        let pays = builder.all(pays);
        if builder.decide(pays) != Some(false) {
            self.remarks.add(
                statement.site,
                "its rows take several pivots at a time when the array is large",
            );
        }
        let result = self.choose(pays, |this, pays| {
            if !pays {
                this.counted_loop(statement);
                return this.copier.values(&statement.results);
            }
            let builder = this.builder();
            let (panel_bytes, most) = (
                builder.index(cache / 2),
                builder.index(if tiny { 3 } else { ITERATIONS[1] }),
            );
            let fitting = builder.binary(BinaryOp::Div, panel_bytes, row_bytes);
            let together = builder.min(fitting, most);
            let (strides, together) = this.even_pieces(count, together);
            let (array, panels) = (
                this.memory(Memory::Unique(start), ty.buffer()),
                this.panels_of(elimination, together),
            );
            let strides = this.builder().axis_to(strides);
            this.each(strides, |this, number| {
                let builder = this.builder();
                let own = piece(builder, number, together, count);
                let [lower, upper] =
                    [own.lower, own.upper].map(|end| builder.add(iterations.lower, end));
                let iterations = Axis { lower, upper };
                this.phases(
                    &Stride {
                        elimination,
                        iteration: body.params[0],
                        iterations,
                        array,
                        panels: &panels,
                    },
                    row_length,
                );
            });
            vec![this.memory(Memory::Seal(array), ty.clone())]
        });
        self.bind_with_types(statement, &result);
    }

    /// Only the array's rows are visited, so a stage that names others must run plainly, and fail its check.
    fn stages_lie_within(
        &mut self,
        elimination: &Elimination<'a>,
        iteration: Value,
        iterations: Axis,
        rows: Value,
    ) -> Vec<Value> {
        let mut conditions = Vec::new();
        for own_iteration in [iterations.lower, self.builder().plus(iterations.upper, -1)] {
            self.copier.bind(iteration, own_iteration);
            for (_, role) in &elimination.steps {
                let Role::Stage(with, _) = role else { continue };
                let ends =
                    [with.axes[0].lower, with.axes[0].upper].map(|end| self.source().affine(end));
                let [lower, upper] = ends.map(|end| self.copier.form(&end));
                let builder = self.builder();
                conditions.push(builder.non_negative(builder.affine(lower)));
                conditions.push(builder.binary(BinaryOp::Le, upper, rows));
            }
        }
        conditions
    }

    fn panels_of(
        &mut self,
        elimination: &Elimination<'a>,
        iterations: Value,
    ) -> FxHashMap<Value, Rows> {
        let pivots = elimination
            .reads
            .iter()
            .filter(|read| read.is_of_pivot)
            .map(|read| (read.array, 1));
        let shared = elimination
            .steps
            .iter()
            .filter(|step| matches!(step.1, Role::Shared));
        let panel = |(old, first_axis): (Value, usize)| {
            let extents = self
                .copier
                .values(&self.source().extents(old)[first_axis..]);
            (
                old,
                self.aligned_rows(self.source().element(old), iterations, extents),
            )
        };
        pivots
            .unique()
            .chain(shared.map(|step| (step.0.results[0], 0)))
            .map(panel)
            .collect()
    }

    /// A phase for each iteration takes a copy of its pivot row that far; the last phase takes all rows through all iterations.
    fn phases(&mut self, stride: &Stride<'_, 'a>, row_length: Value) {
        let (height, builder) = (
            if self.settings.tiny_blocks {
                2
            } else {
                ROWS_PER_BLOCK
            },
            self.builder(),
        );
        let (rows, count) = (
            builder.extents(stride.array)[0],
            builder.sub(stride.iterations.upper, stride.iterations.lower),
        );
        let (one, height, phases) = (
            builder.index(1),
            builder.index(height),
            builder.plus(count, 1),
        );
        let phases = builder.axis_to(phases);
        self.each(phases, |this, phase| {
            let builder = this.builder();
            let (is_pivot, pivot) = (
                builder.less(phase, count),
                builder.add(stride.iterations.lower, phase),
            );
            let (pivot, zero, reached) = (
                builder.plus(pivot, stride.elimination.offset),
                builder.index(0),
                builder.plus(phase, 1),
            );
            let (first, row_count) = (
                builder.select(is_pivot, pivot, zero),
                builder.select(is_pivot, one, rows),
            );
            let (blocks, reached) = (
                divide_up(builder, row_count, height),
                builder.min(reached, count),
            );
            let work = builder.product(&[row_count, row_length, count]);
            this.each_block(blocks, Some(work), true, |this, block| {
                let builder = this.builder();
                let (own, two) = (piece(builder, block, height, row_count), builder.index(2));
                let (element, extents) = (
                    builder.element(stride.array),
                    builder.extents(stride.array).to_vec(),
                );
                let spare_rows = this.aligned_rows(element, two, extents[1..].to_vec());
                this.each(own, |this, number| {
                    let builder = this.builder();
                    let (row, all_rows) = (builder.add(first, number), builder.axis_to(rows));
                    builder.assume_within(row, all_rows);
                    this.within(Setting::Nested, |this| {
                        this.advance(stride, &spare_rows, row, phase, [is_pivot, reached])
                    });
                });
            });
        });
    }

    /// Takes one row through the first `reached` iterations. A stage that is no update writes the other spare row.
    fn advance(
        &mut self,
        stride: &Stride<'_, 'a>,
        spare_rows: &Rows,
        row: Value,
        phase: Value,
        [is_pivot, reached]: [Value; 2],
    ) {
        let is_fresh = |step: &&(_, Role)| matches!(step.1, Role::Stage(_, Manner::Fresh));
        let moves = stride.elimination.steps.iter().filter(is_fresh).count() as i64;
        let builder = self.builder();
        let (zero, two, yes) = (builder.index(0), builder.index(2), builder.bool(true));
        let is_copied = if moves == 0 { is_pivot } else { yes };
        let after = |builder: &mut Builder, iterations: Value, further: i64| {
            let moved = builder.from_affine(builder.affine(iterations) * moves + further);
            let slot = builder.binary(BinaryOp::Mod, moved, two);
            let copy = |builder: &mut Builder| vec![spare_rows.at(builder, slot)];
            builder.choose(is_copied, copy, |builder| {
                vec![builder.sel(stride.array, &[row])]
            })[0]
        };
        self.when(is_copied, |this| {
            let own = this.builder().sel(stride.array, &[row]);
            this.put_row(spare_rows, zero, own);
        });
        let numbers = self.builder().axis_to(reached);
        self.each(numbers, |this, number| {
            let records = this.builder().binary(BinaryOp::Eq, number, phase);
            this.one_iteration(stride, row, number, records, &|builder, moved| {
                after(builder, number, moved)
            });
        });
        if moves > 0 {
            let is_final = self.builder().not(is_pivot);
            self.when(is_final, |this| {
                let own = after(this.builder(), reached, 0);
                this.store(stride.array, vec![row], own);
            });
        }
    }

    /// `place` gives the row's storage after this many of the iteration's stages have moved it.
    fn one_iteration(
        &mut self,
        stride: &Stride<'_, 'a>,
        row: Value,
        number: Value,
        records: Value,
        place: &dyn Fn(&mut Builder, i64) -> Value,
    ) {
        let (elimination, builder) = (stride.elimination, self.builder());
        let (iteration, own) = (
            builder.add(stride.iterations.lower, number),
            Axis {
                lower: row,
                upper: builder.plus(row, 1),
            },
        );
        self.copier.bind(stride.iteration, iteration);
        let (mut moved, mut storage) = (0, place(self.builder(), 0));
        self.publish(stride, elimination.states[0], storage, number, records);
        for &(statement, role) in &elimination.steps {
            self.builder().site = statement.site;
            let to = |buffer| Destination {
                buffer,
                prefix: Vec::new(),
                first_row: Some(row),
            };
            match role {
                Role::Scalar => self.statement(statement),
                Role::Shared => {
                    let (result, panel) =
                        (statement.results[0], &stride.panels[&statement.results[0]]);
                    self.when(records, |this| {
                        this.statement(statement);
                        let shared = this.copier.value(result);
                        this.put_row(panel, number, shared);
                    });
                    let shared = panel.at(self.builder(), number);
                    let shared = self.as_it_is_now(shared);
                    self.copier.bind(result, shared);
                }
                Role::Column(with) => {
                    let Type::Array(element, mut extents) = self.copier.ty(statement.results[0])
                    else {
                        unreachable!("a column is an array")
                    };
                    extents[0] = self.builder().index(1);
                    let cell = self.scratch(element, extents);
                    self.some_rows(statement, with, own, vec![to(cell)]);
                    self.redirect(elimination, statement.results[0], false, cell);
                }
                Role::Stage(with, manner) => {
                    moved += i64::from(manner == Manner::Fresh);
                    storage = place(self.builder(), moved);
                    let (buffer, axis) = (
                        as_one_row(self.builder(), storage),
                        self.copier.axis(with.axes[0]),
                    );
                    let is_changed = self.builder().within(row, axis);
                    self.when(is_changed, |this| {
                        if let (Manner::FromCopy, Output::Into(old)) = (manner, with.outputs[0]) {
                            let element = this.builder().element(buffer);
                            let extents = this.builder().extents(buffer).to_vec();
                            let copy = this.scratch(element, extents);
                            let zero = this.builder().index(0);
                            this.store(copy, vec![zero], storage);
                            this.redirect(elimination, old, false, copy);
                        }
                        this.some_rows(statement, with, own, vec![to(buffer)])
                    });
                    self.publish(stride, statement.results[0], storage, number, records);
                }
            }
        }
        elimination
            .reads
            .iter()
            .for_each(|read| _ = self.placement.redirects.remove(&read.result));
    }

    /// Lets what follows read a state: its own row from `storage`, and its pivot row from the panel.
    fn publish(
        &mut self,
        stride: &Stride<'_, 'a>,
        state: Value,
        storage: Value,
        number: Value,
        records: Value,
    ) {
        let own = as_one_row(self.builder(), storage);
        self.redirect(stride.elimination, state, false, own);
        if let Some(panel) = stride.panels.get(&state) {
            self.when(records, |this| this.put_row(panel, number, storage));
            let pivot = panel.at(self.builder(), number);
            let pivot = as_one_row(self.builder(), pivot);
            self.redirect(stride.elimination, state, true, pivot);
        }
    }

    fn redirect(
        &mut self,
        elimination: &Elimination<'a>,
        old: Value,
        is_of_pivot: bool,
        one_row: Value,
    ) {
        let redirect = Redirect {
            array: self.as_it_is_now(one_row),
            first_row: None,
        };
        let reads = elimination
            .reads
            .iter()
            .filter(|read| read.array == old && read.is_of_pivot == is_of_pivot);
        self.placement
            .redirects
            .extend(reads.map(|read| (read.result, redirect)));
    }

    /// The builder shares and moves selections, so those from a buffer that changes need a new name for it.
    fn as_it_is_now(&mut self, buffer: Value) -> Value {
        let ty = self.builder().ty(buffer).clone();
        self.builder().push_one(Op::Hide(buffer), ty)
    }
}
