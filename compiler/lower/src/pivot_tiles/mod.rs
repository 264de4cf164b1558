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
use self::rows::{Rows, aligned_rows, as_one_row, put_row};
use crate::blocks::{even_pieces, piece};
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

impl<'a> Elimination<'a> {
    /// Only the array's rows are visited, so a stage that names others must run plainly, and fail its check.
    fn stages_lie_within(
        &self,
        lowering: &mut Lowering<'a>,
        iteration: Value,
        iterations: Axis,
        rows: Value,
    ) -> Vec<Value> {
        let mut conditions = Vec::new();
        for own_iteration in [
            iterations.lower,
            lowering.builder().plus(iterations.upper, -1),
        ] {
            lowering.copier.bind(iteration, own_iteration);
            for (_, role) in &self.steps {
                let Role::Stage(with, _) = role else { continue };
                let ends = [with.axes[0].lower, with.axes[0].upper]
                    .map(|end| lowering.source().affine(end));
                let [lower, upper] = ends.map(|end| lowering.copier.form(&end));
                let builder = lowering.builder();
                conditions.push(builder.non_negative(builder.affine(lower)));
                conditions.push(builder.binary(BinaryOp::Le, upper, rows));
            }
        }
        conditions
    }

    fn panels_of(&self, lowering: &mut Lowering<'a>, iterations: Value) -> FxHashMap<Value, Rows> {
        let pivots = self
            .reads
            .iter()
            .filter(|read| read.is_of_pivot)
            .map(|read| (read.array, 1));
        let shared = self
            .steps
            .iter()
            .filter(|step| matches!(step.1, Role::Shared));
        let panel = |(old, first_axis): (Value, usize)| {
            let extents = lowering
                .copier
                .values(&lowering.source().extents(old)[first_axis..]);
            (
                old,
                aligned_rows(
                    lowering,
                    lowering.source().element(old),
                    iterations,
                    extents,
                ),
            )
        };
        pivots
            .unique()
            .chain(shared.map(|step| (step.0.results[0], 0)))
            .map(panel)
            .collect()
    }

    fn redirect(&self, lowering: &mut Lowering<'a>, old: Value, is_of_pivot: bool, one_row: Value) {
        let redirect = Redirect {
            array: as_it_is_now(lowering, one_row),
            first_row: None,
        };
        let reads = self
            .reads
            .iter()
            .filter(|read| read.array == old && read.is_of_pivot == is_of_pivot);
        lowering
            .placement
            .redirects
            .extend(reads.map(|read| (read.result, redirect)));
    }
}

impl<'a> Stride<'_, 'a> {
    /// A phase for each iteration takes a copy of its pivot row that far; the last phase takes all rows through all iterations.
    fn phases(&self, lowering: &mut Lowering<'a>, row_length: Value) {
        let (height, builder) = (
            if lowering.settings.tiny_blocks {
                2
            } else {
                ROWS_PER_BLOCK
            },
            lowering.builder(),
        );
        let (rows, count) = (
            builder.extents(self.array)[0],
            builder.sub(self.iterations.upper, self.iterations.lower),
        );
        let (one, height, phases) = (
            builder.index(1),
            builder.index(height),
            builder.plus(count, 1),
        );
        let phases = builder.axis_to(phases);
        lowering.each(phases, |lowering, phase| {
            let builder = lowering.builder();
            let (is_pivot, pivot) = (
                builder.less(phase, count),
                builder.add(self.iterations.lower, phase),
            );
            let (pivot, zero, reached) = (
                builder.plus(pivot, self.elimination.offset),
                builder.index(0),
                builder.plus(phase, 1),
            );
            let (first, row_count) = (
                builder.select(is_pivot, pivot, zero),
                builder.select(is_pivot, one, rows),
            );
            let (blocks, reached) = (
                builder.divide_up(row_count, height),
                builder.min(reached, count),
            );
            let work = builder.product(&[row_count, row_length, count]);
            lowering.each_block(blocks, Some(work), true, |lowering, block| {
                let builder = lowering.builder();
                let (own, two) = (piece(builder, block, height, row_count), builder.index(2));
                let (element, extents) = (
                    builder.element(self.array),
                    builder.extents(self.array).to_vec(),
                );
                let spare_rows = aligned_rows(lowering, element, two, extents[1..].to_vec());
                lowering.each(own, |lowering, number| {
                    let builder = lowering.builder();
                    let (row, all_rows) = (builder.add(first, number), builder.axis_to(rows));
                    builder.assume_within(row, all_rows);
                    lowering.within(Setting::Nested, |lowering| {
                        self.advance(lowering, &spare_rows, row, phase, [is_pivot, reached])
                    });
                });
            });
        });
    }

    /// Takes one row through the first `reached` iterations. A stage that is no update writes the other spare row.
    fn advance(
        &self,
        lowering: &mut Lowering<'a>,
        spare_rows: &Rows,
        row: Value,
        phase: Value,
        [is_pivot, reached]: [Value; 2],
    ) {
        let is_fresh = |step: &&(_, Role)| matches!(step.1, Role::Stage(_, Manner::Fresh));
        let moves = self.elimination.steps.iter().filter(is_fresh).count() as i64;
        let builder = lowering.builder();
        let (zero, two, yes) = (builder.index(0), builder.index(2), builder.bool(true));
        let is_copied = if moves == 0 { is_pivot } else { yes };
        let after = |builder: &mut Builder, iterations: Value, further: i64| {
            let moved = builder.from_affine(builder.affine(iterations) * moves + further);
            let slot = builder.binary(BinaryOp::Mod, moved, two);
            let copy = |builder: &mut Builder| vec![spare_rows.at(builder, slot)];
            builder.choose(is_copied, copy, |builder| {
                vec![builder.sel(self.array, &[row])]
            })[0]
        };
        lowering.when(is_copied, |lowering| {
            let own = lowering.builder().sel(self.array, &[row]);
            put_row(lowering, spare_rows, zero, own);
        });
        let numbers = lowering.builder().axis_to(reached);
        lowering.each(numbers, |lowering, number| {
            let records = lowering.builder().binary(BinaryOp::Eq, number, phase);
            self.one_iteration(lowering, row, number, records, &|builder, moved| {
                after(builder, number, moved)
            });
        });
        if moves > 0 {
            let is_final = lowering.builder().not(is_pivot);
            lowering.when(is_final, |lowering| {
                let own = after(lowering.builder(), reached, 0);
                lowering.store(self.array, vec![row], own);
            });
        }
    }

    /// `place` gives the row's storage after this many of the iteration's stages have moved it.
    fn one_iteration(
        &self,
        lowering: &mut Lowering<'a>,
        row: Value,
        number: Value,
        records: Value,
        place: &dyn Fn(&mut Builder, i64) -> Value,
    ) {
        let (elimination, builder) = (self.elimination, lowering.builder());
        let (iteration, own) = (
            builder.add(self.iterations.lower, number),
            Axis {
                lower: row,
                upper: builder.plus(row, 1),
            },
        );
        lowering.copier.bind(self.iteration, iteration);
        let (mut moved, mut storage) = (0, place(lowering.builder(), 0));
        self.publish(lowering, elimination.states[0], storage, number, records);
        for &(statement, role) in &elimination.steps {
            lowering.builder().site = statement.site;
            let to = |buffer| Destination {
                buffer,
                prefix: Vec::new(),
                first_row: Some(row),
            };
            match role {
                Role::Scalar => lowering.statement(statement),
                Role::Shared => {
                    let (result, panel) =
                        (statement.results[0], &self.panels[&statement.results[0]]);
                    lowering.when(records, |lowering| {
                        lowering.statement(statement);
                        let shared = lowering.copier.value(result);
                        put_row(lowering, panel, number, shared);
                    });
                    let shared = panel.at(lowering.builder(), number);
                    let shared = as_it_is_now(lowering, shared);
                    lowering.copier.bind(result, shared);
                }
                Role::Column(with) => {
                    let Type::Array(element, mut extents) =
                        lowering.copier.ty(statement.results[0])
                    else {
                        unreachable!("a column is an array")
                    };
                    extents[0] = lowering.builder().index(1);
                    let cell = lowering.scratch(element, extents);
                    lowering.some_rows(statement, with, own, vec![to(cell)]);
                    elimination.redirect(lowering, statement.results[0], false, cell);
                }
                Role::Stage(with, manner) => {
                    moved += i64::from(manner == Manner::Fresh);
                    storage = place(lowering.builder(), moved);
                    let (buffer, axis) = (
                        as_one_row(lowering.builder(), storage),
                        lowering.copier.axis(with.axes[0]),
                    );
                    let is_changed = lowering.builder().within(row, axis);
                    lowering.when(is_changed, |lowering| {
                        if let (Manner::FromCopy, Output::Into(old)) = (manner, with.outputs[0]) {
                            let element = lowering.builder().element(buffer);
                            let extents = lowering.builder().extents(buffer).to_vec();
                            let copy = lowering.scratch(element, extents);
                            let zero = lowering.builder().index(0);
                            lowering.store(copy, vec![zero], storage);
                            elimination.redirect(lowering, old, false, copy);
                        }
                        lowering.some_rows(statement, with, own, vec![to(buffer)])
                    });
                    self.publish(lowering, statement.results[0], storage, number, records);
                }
            }
        }
        elimination
            .reads
            .iter()
            .for_each(|read| _ = lowering.placement.redirects.remove(&read.result));
    }

    /// Lets what follows read a state: its own row from `storage`, and its pivot row from the panel.
    fn publish(
        &self,
        lowering: &mut Lowering<'a>,
        state: Value,
        storage: Value,
        number: Value,
        records: Value,
    ) {
        let own = as_one_row(lowering.builder(), storage);
        self.elimination.redirect(lowering, state, false, own);
        if let Some(panel) = self.panels.get(&state) {
            lowering.when(records, |lowering| {
                put_row(lowering, panel, number, storage)
            });
            let pivot = panel.at(lowering.builder(), number);
            let pivot = as_one_row(lowering.builder(), pivot);
            self.elimination.redirect(lowering, state, true, pivot);
        }
    }
}

/// Builds a `For` whose body is the elimination: tiled where the sizes make that pay.
pub fn pivot_loop<'a>(
    lowering: &mut Lowering<'a>,
    statement: &'a Statement,
    elimination: &Elimination<'a>,
) {
    let Op::For { axis, inits, body } = &statement.op else {
        unreachable!("an elimination is found in a For")
    };
    let (iterations, start, ty) = (
        lowering.copier.axis(*axis),
        lowering.copier.value(inits[0]),
        lowering.copier.ty(body.params[1]),
    );
    let tiny = lowering.settings.tiny_blocks;
    // A smaller array stays in the cache anyway. The pivot rows that are kept take half of it.
    let cache = lowering.settings.machine.second_cache;
    let builder = lowering.builder();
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
    .map(|(size, least)| builder.non_negative(builder.affine(size) - if tiny { 1 } else { least }))
    .to_vec();
    pays.push(builder.non_negative(builder.affine(row_bytes) * -ITERATIONS[0] + cache / 2));
    pays.push(builder.non_negative(builder.affine(iterations.lower) + elimination.offset));
    pays.push(builder.non_negative(
        builder.affine(rows) - builder.affine(iterations.upper) - elimination.offset,
    ));
    pays.extend(elimination.stages_lie_within(lowering, body.params[0], iterations, rows));
    let builder = lowering.builder();
    let pays = builder.all(pays);
    if builder.decide(pays) != Some(false) {
        lowering.remarks.add(
            statement.site,
            "its rows take several pivots at a time when the array is large",
        );
    }
    let result = lowering.choose(pays, |lowering, pays| {
        if !pays {
            lowering.counted_loop(statement);
            return lowering.copier.values(&statement.results);
        }
        let builder = lowering.builder();
        let (panel_bytes, most) = (
            builder.index(cache / 2),
            builder.index(if tiny { 3 } else { ITERATIONS[1] }),
        );
        let fitting = builder.binary(BinaryOp::Div, panel_bytes, row_bytes);
        let together = builder.min(fitting, most);
        let (strides, together) = even_pieces(builder, count, together);
        let (array, panels) = (
            lowering.memory(Memory::Unique(start), ty.buffer()),
            elimination.panels_of(lowering, together),
        );
        let strides = lowering.builder().axis_to(strides);
        lowering.each(strides, |lowering, number| {
            let builder = lowering.builder();
            let own = piece(builder, number, together, count);
            let [lower, upper] =
                [own.lower, own.upper].map(|end| builder.add(iterations.lower, end));
            let iterations = Axis { lower, upper };
            Stride {
                elimination,
                iteration: body.params[0],
                iterations,
                array,
                panels: &panels,
            }
            .phases(lowering, row_length);
        });
        vec![lowering.memory(Memory::Seal(array), ty.clone())]
    });
    lowering.bind_with_types(statement, &result);
}

/// The builder shares and moves selections, so those from a buffer that changes need a new name for it.
fn as_it_is_now<'a>(lowering: &mut Lowering<'a>, buffer: Value) -> Value {
    let ty = lowering.builder().ty(buffer).clone();
    lowering.builder().push_one(Op::Hide(buffer), ty)
}
