//! With-loops. The adjoints of their affine selections are gathered, and all others are accumulated by `for` loops.
//!
//!     y = { [i] -> sin(table[at[i]]) };   ==>   for (i ..) dtable[at[i]] += dy[i] * cos(table[at[i]]);

use itertools::izip;
use saccade_ir::*;

use super::nests::Nest;
use super::{COSTLY_CYCLES, Reverse};
use crate::arrays::{from_corner, lengths, over, repeat_over, to_corner, with_cell_axes, zero};

/// A nest with the seeds of its results.
#[derive(Clone)]
pub struct Seeded<'n, 'a> {
    pub nest: &'n Nest<'a>,
    /// The new axes.
    pub axes: Vec<Axis>,
    /// The box of the arrays among the seeds, whose subscripts count from its corner.
    pub seed_axes: Vec<Axis>,
    /// A scalar, or an array with a cell for each index of that box.
    pub seeds: Vec<Option<Value>>,
    /// Old values that are dear to compute, and the arrays that the with-loop has stored them in.
    pub stored: Vec<(Value, Value)>,
}

impl<'a> Reverse<'a> {
    pub(super) fn unwind_with_loop(&mut self, statement: &'a Statement, with: &'a With) {
        let nest = Nest::of(with, self.values, self.activity);
        let (mut reads, mut scattered) = nest.reads(self.values, self.activity);
        let (mut scalars, arrays): (Vec<_>, Vec<_>) = self
            .free_active(statement)
            .into_iter()
            .partition(|&own| !self.values.ty(own).is_counted());
        let gathers =
            self.is_optimised && (scattered.is_empty() || !nest.has_loop() && !reads.is_empty());
        if !gathers {
            reads.clear();
            scattered = [std::mem::take(&mut scalars), arrays].concat();
        }
        let updates = with
            .outputs
            .iter()
            .any(|output| matches!(output, Output::Into(_)));
        if gathers || updates {
            self.check_nest(&nest);
        }
        let seeded = self.seed(statement, with, &nest);

        let outer = (self.skips_checks, self.slopes.is_hot);
        self.skips_checks = gathers && !nest.has_loop();
        self.slopes.is_hot |= nest.axes.len() > nest.outer_rank || self.sequential_depth > 1;
        self.captured.extend(reads.iter().map(|read| read.result));
        if gathers {
            self.gather(&seeded, &reads, &scalars);
        }
        if !scattered.is_empty() {
            self.scatter(&seeded, &scattered);
        }
        reads
            .iter()
            .for_each(|read| _ = self.captured.remove(&read.result));
        (self.skips_checks, self.slopes.is_hot) = outer;
    }

    /// Takes the adjoints of the results, and passes on what belongs to the start values and the updated arrays.
    fn seed<'n>(
        &mut self,
        statement: &'a Statement,
        with: &'a With,
        nest: &'n Nest<'a>,
    ) -> Seeded<'n, 'a> {
        let mut seeded = Seeded {
            nest,
            axes: self.copier.axes(&nest.axes),
            seed_axes: self.copier.axes(&with.axes),
            seeds: Vec::new(),
            stored: Vec::new(),
        };
        for (&output, &result, &element) in
            izip!(&with.outputs, &statement.results, &with.body.results)
        {
            let adjoint = self.take(result);
            seeded.seeds.push(adjoint.map(|adjoint| match output {
                Output::Fresh => adjoint,
                Output::Fold(_, start) | Output::Combine(start) => {
                    self.add(start, adjoint);
                    adjoint
                }
                Output::Into(base) => {
                    let b = self.builder();
                    let axes = with_cell_axes(b, &seeded.seed_axes, adjoint);
                    let (lengths, nothing) = (lengths(b, &axes), zero(b, b.element(adjoint)));
                    let replaced = b.tabulate(&lengths, |b, offsets| {
                        let index = from_corner(b, &axes, offsets);
                        b.sel(adjoint, &index)
                    });
                    let rest = over(b, &axes, Output::Into(adjoint), |_, _| nothing);
                    self.add(base, rest);
                    replaced
                }
            }));
            let is_dear = matches!(self.values.definition(element), Some(expr @ Expr::Math(..)) if expr.cycles(self.values) >= COSTLY_CYCLES);
            if output == Output::Fresh && is_dear && nest.inside.contains(&element) {
                seeded.stored.push((element, self.copier.value(result)));
            }
        }
        seeded
    }

    /// Records and unwinds one iteration.
    pub(super) fn unwind_point(&mut self, seeded: &Seeded<'_, 'a>, index: &[Value]) {
        let nest = seeded.nest;
        self.copier.bind_all(&nest.indices, index);
        let b = &mut self.copier.builder;
        let offsets = to_corner(b, &seeded.seed_axes, index);
        self.known.extend(
            seeded
                .stored
                .iter()
                .map(|&(old, array)| (old, b.sel(array, &offsets))),
        );
        let mut part = |seed: Value| {
            if b.ty(seed).is_counted() {
                b.sel(seed, &offsets)
            } else {
                seed
            }
        };
        let seeds: Vec<_> = seeded
            .seeds
            .iter()
            .map(|seed| seed.map(&mut part))
            .collect();
        self.there_and_back(&nest.statements, &nest.results, &seeds);
        seeded
            .stored
            .iter()
            .for_each(|(old, _)| _ = self.known.remove(old));
    }

    fn scatter(&mut self, seeded: &Seeded<'_, 'a>, targets: &[Value]) {
        let sums = self.take_all(targets);
        let sums = repeat_over(self, &seeded.axes, &[], sums, &mut |this, index, sums| {
            this.apart(|this| {
                this.add_all(targets, &sums);
                this.unwind_point(seeded, index);
                this.take_all(targets)
            })
        });
        self.add_all(targets, &sums);
    }
}
