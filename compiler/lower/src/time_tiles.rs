//! Tiles a stencil across the turns of its time loop.
//!
//!     for (t = 0; t < steps; t++) u = { [i,j] -> f(u[i-1,j], u[i+1,j], ..) };
//!
//! A thread takes a band of rows through several turns at once, as a wavefront: each turn lags the one before by the
//! stencil's reach, and keeps only its last few rows, in a ring that fits the cache. The rows beside the band that
//! the later turns need are computed again. Every element sees the same operations as before.

use itertools::Itertools;
use saccade_ir::*;

use crate::blocks::{divide_up, piece};
use crate::lowering::{Destination, Lowering, Redirect};
use crate::schedule::Setting;

const LONGEST_REACH: i64 = 3;
/// A dearer element is bound by arithmetic, not by memory.
const DEAREST_ELEMENT: u64 = 100;
/// A smaller array stays in the cache anyway.
const LEAST_BYTES: i64 = 4 << 20;
const SHORTEST_ROW_BYTES: i64 = 1024;
const RING_BYTES: i64 = 448 << 10;
const MOST_TURNS: i64 = 10;
/// A band is about this many times as high as what is computed again beside it.
const BAND_FACTOR: i64 = 28;
/// The number of bands is a multiple of the first, so that threads get equally many, and at most the second.
const BANDS: [i64; 2] = [8, 64];
/// Keeps the ring's rows out of each other's cache sets.
const ROW_PADDING: i64 = 80;

pub struct Stencil<'a> {
    statement: &'a Statement,
    with: &'a With,
    /// The result of each selection from the old array, and how many rows away it reads.
    reads: Vec<(Value, i64)>,
    reach: i64,
    is_periodic: bool,
}

impl<'a> Stencil<'a> {
    pub fn find(body: &'a Region, values: &Values) -> Option<Self> {
        let (&[_, old], (statement, before)) = (&body.params[..], body.statements.split_last()?) else { return None };
        let Op::With(with) = &statement.op else { return None };
        let is_scalar_work =
            |code: &Statement| matches!(code.op, Op::Pure(_)) && !values.ty(code.results[0]).is_counted();
        let is_window = |code: &Statement| matches!(&code.op, Op::With(inner) if values.static_volume(&inner.axes).is_some_and(|n| n <= 32));
        if statement.results != body.results
            || with.outputs != [Output::Fresh]
            || with.axes.len() < 2
            || values.extents(statement.results[0]) != values.extents(old)
            || values.extents(old).len() != with.axes.len()
            || !before.iter().all(is_scalar_work)
            || with.body.any(&|code| code.op.is_loop() && !is_window(code))
            || with.body.has_call()
            || with.body.effect() != Effect::None
            || with.body.cycles(values) > DEAREST_ELEMENT
        {
            return None;
        }
        let mut stencil = Self { statement, with, reads: Vec::new(), reach: 1, is_periodic: false };
        let mut selections = Vec::new();
        with.body.walk(&mut |code| {
            selections.extend(matches!(code.op, Op::Pure(Expr::Sel(array, _)) if array == old).then_some(code))
        });
        let mut uses = 0;
        body.for_each_use(&mut |value| uses += usize::from(value == old));
        for selection in selections {
            let Op::Pure(Expr::Sel(_, subscripts)) = &selection.op else { unreachable!("found above") };
            let offset = stencil.offset(subscripts[0], values)?;
            stencil.reach = stencil.reach.max(offset.abs());
            stencil.reads.push((selection.results[0], offset));
        }
        (uses == stencil.reads.len() && stencil.reach <= LONGEST_REACH).then_some(stencil)
    }

    fn offset(&mut self, mut subscript: Value, values: &Values) -> Option<i64> {
        if let Some(&Expr::Binary(BinaryOp::Mod, inner, period)) = values.definition(subscript)
            && period == self.with.axes[0].upper
        {
            (subscript, self.is_periodic) = (inner, true);
        } else if let Some(&Expr::Unary(UnaryOp::Wrap, inner)) = values.definition(subscript) {
            // A subscript that did wrap fails its check.
            subscript = inner;
        }
        (values.affine(subscript) - Affine::atom(self.with.body.params[0])).as_constant()
    }

    /// The number of rows that the ring keeps of each turn.
    fn kept_rows(&self) -> i64 {
        2 * self.reach + 1
    }
}

/// One pass over the array, through some turns.
struct Stride {
    from: Value,
    to: Value,
    turns: Axis,
}

impl<'a> Lowering<'a> {
    /// Builds a `For` whose body is the stencil: tiled where the sizes make that pay.
    pub fn time_loop(&mut self, statement: &'a Statement, stencil: &Stencil<'a>) {
        let Op::For { axis, inits, body } = &statement.op else { unreachable!("a stencil is found in a For") };
        let (turns, start, ty) = (self.copier.axis(*axis), self.copier.value(inits[0]), self.copier.ty(body.params[1]));
        let tiny = self.settings.tiny_blocks;
        let builder = self.builder();
        let (rows, row_length) = (ty.extents()[0], builder.product(&ty.extents()[1..]));
        let row_bytes = builder.times(row_length, builder.element(start).bytes() as i64);
        let bytes = builder.mul(rows, row_bytes);
        let room = [(row_bytes, SHORTEST_ROW_BYTES), (bytes, LEAST_BYTES), (rows, 16 * BAND_FACTOR * stencil.reach)];
        let mut pays = room
            .map(|(size, least)| builder.non_negative(builder.affine(size) - if tiny { 1 } else { least }))
            .to_vec();
        pays.push(builder.non_negative(builder.affine(row_bytes) * (-2 * stencil.kept_rows()) + RING_BYTES));
        pays.push(builder.non_negative(builder.affine(turns.upper) - builder.affine(turns.lower) - 2));
        let pays = builder.all(pays);
        if builder.decide(pays) != Some(false) {
            self.remarks.add(statement.site, "tiled across its turns when the array is larger than the cache");
        }
        let result = self.choose(pays, |this, pays| {
            if !pays {
                this.copy(statement);
                return this.copier.values(&statement.results);
            }
            let builder = this.builder();
            let (ring_bytes, most) =
                (builder.index(RING_BYTES / stencil.kept_rows()), builder.index(if tiny { 3 } else { MOST_TURNS }));
            let fitting = builder.binary(BinaryOp::Div, ring_bytes, row_bytes);
            let fitting = builder.plus(fitting, 1);
            let (together, count) = (builder.min(fitting, most), builder.sub(turns.upper, turns.lower));
            let (strides, together) = this.even_pieces(count, together);
            let strides = this.builder().axis_to(strides);
            this.repeat(strides, vec![start], |this, number, carried| {
                let builder = this.builder();
                let own = piece(builder, number, together, count);
                let [lower, upper] = [own.lower, own.upper].map(|end| builder.add(turns.lower, end));
                let to = this.memory(Memory::Allocate { reuse: None, scratch: false }, ty.clone());
                this.bands(body, stencil, &Stride { from: carried[0], to, turns: Axis { lower, upper } }, row_length);
                vec![this.memory(Memory::Seal(to), ty.clone())]
            })
        });
        self.bind_with_types(statement, &result);
    }

    fn bands(&mut self, body: &'a Region, stencil: &Stencil<'a>, stride: &Stride, row_length: Value) {
        let factor = if self.settings.tiny_blocks { 1 } else { BAND_FACTOR };
        let builder = self.builder();
        let (rows, count) = (builder.extents(stride.to)[0], builder.sub(stride.turns.upper, stride.turns.lower));
        let [fewest, most] = BANDS.map(|bands| builder.index(bands));
        let group_height = builder.times(count, BANDS[0] * factor * stencil.reach);
        let groups = divide_up(builder, rows, group_height);
        let wanted = builder.mul(groups, fewest);
        let wanted = builder.min(wanted, most);
        let height = divide_up(builder, rows, wanted);
        let (bands, work) = (divide_up(builder, rows, height), builder.product(&[rows, row_length, count]));
        self.each_block(bands, Some(work), true, |this, band| {
            let builder = this.builder();
            let band = piece(builder, band, height, rows);
            let (kept, element) = (builder.index(stencil.kept_rows()), builder.element(stride.to));
            let extents = vec![builder.plus(count, -1), kept, builder.plus(row_length, ROW_PADDING)];
            let ring = this.scratch(element, extents);
            let builder = this.builder();
            let margin = builder.from_affine((builder.affine(count) - 1) * stencil.reach);
            let (fronts, levels) = (
                Axis { lower: builder.sub(band.lower, margin), upper: builder.add(band.upper, margin) },
                builder.axis_to(count),
            );
            this.each(fronts, |this, front| {
                this.each(levels, |this, level| {
                    let builder = this.builder();
                    let row =
                        builder.from_affine(builder.affine(front).plus_scaled(&builder.affine(level), -stencil.reach));
                    let mut is_needed = builder.non_negative(
                        (builder.affine(row) - builder.affine(fronts.lower))
                            .plus_scaled(&builder.affine(level), -stencil.reach),
                    );
                    if !stencil.is_periodic {
                        let all_rows = builder.axis_to(rows);
                        let exists = builder.within(row, all_rows);
                        is_needed = builder.and(is_needed, exists);
                    }
                    this.choose(is_needed, |this, is_needed| {
                        if is_needed {
                            this.stencil_row(body, stencil, stride, ring, level, row);
                        }
                        Vec::new()
                    });
                });
            });
        });
    }

    /// On a periodic axis `row` may lie beyond either end.
    fn stencil_row(
        &mut self,
        body: &'a Region,
        stencil: &Stencil<'a>,
        stride: &Stride,
        ring: Value,
        level: Value,
        row: Value,
    ) {
        let builder = self.builder();
        let (one, kept) = (builder.index(1), builder.index(stencil.kept_rows()));
        let (rows, shape) = (builder.extents(stride.to)[0], [&[one], &builder.extents(stride.to)[1..]].concat());
        // One row, as an array of one row: of the whole array if `is_outer`, else of the ring.
        let view = |builder: &mut Builder, is_outer: Value, whole: Value, level: Value, row: Value| {
            let of = |array: Value, leading: Vec<Value>, period: Value| {
                let shape = &shape;
                move |builder: &mut Builder| {
                    let index = [leading, vec![builder.binary(BinaryOp::Mod, row, period)]].concat();
                    let part = builder.sel(array, &index);
                    vec![builder.reshape(part, shape)]
                }
            };
            builder.choose(is_outer, of(whole, Vec::new(), rows), of(ring, vec![level], kept))[0]
        };
        let (turn, earlier) = (builder.add(stride.turns.lower, level), builder.plus(level, -1));
        let is_first = builder.non_negative(-builder.affine(level));
        let is_last = builder.non_negative(builder.affine(turn) + 1 - builder.affine(stride.turns.upper));
        let to = view(builder, is_last, stride.to, level, row);
        let own = builder.binary(BinaryOp::Mod, row, rows);
        let own = Axis { lower: own, upper: builder.plus(own, 1) };
        for (offset, reads) in stencil.reads.iter().sorted_by_key(|read| read.1).chunk_by(|read| read.1).into_iter() {
            let source = self.builder().plus(row, offset);
            let array = view(self.builder(), is_first, stride.from, earlier, source);
            self.redirects.extend(reads.map(|read| (read.0, Redirect { array, first_row: None })));
        }
        self.copier.bind(body.params[0], turn);
        body.statements[..body.statements.len() - 1].iter().for_each(|statement| self.statement(statement));
        let to = Destination { buffer: to, prefix: Vec::new(), first_row: Some(own.lower) };
        self.within(Setting::Nested, |this| this.some_rows(stencil.statement, stencil.with, own, to));
        stencil.reads.iter().for_each(|read| _ = self.redirects.remove(&read.0));
    }
}
