//! The adjoint of an affine selection as a with-loop over the elements that it reads, with a sum over the iterations
//! that read each. So the adjoint of a product is a contraction, and that of a stencil a stencil.
//!
//!     c = { [i,j] -> sum({ [p] -> a[i,p] * b[p,j] }) };   ==>   da = { [i,p] -> sum({ [j] -> dc[i,j] * b[p,j] }) };
//!
//! Where the shares of the selections have little work in common, each gets a with-loop of its own, which then folds
//! into its reader. Otherwise those over the same axes are computed together, and stored.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_analysis::Variance;
use saccade_ir::*;

use super::Reverse;
use super::nests::{Line, Read, Subscript};
use super::terms::{Place, Term};
use super::with_loops::Seeded;
use crate::arrays::{axes_to, close_with, from_corner, is_zero, lengths, over, sel_or_zero, zero};

/// Each share may cost this many cycles more than computing all together would, which is what storing it costs.
const CYCLES_PER_STORED: u64 = 6;
const MOST_APART: usize = 128;

/// The adjoint of an old scalar, summed over all iterations that agree on some lines.
struct Share<'r> {
    scalar: Value,
    lines: Vec<Line>,
    /// `None` for a scalar from outside.
    read: Option<&'r Read>,
}

impl<'a> Reverse<'a> {
    pub(super) fn gather(&mut self, seeded: &Seeded<'_, 'a>, reads: &[Read], scalars: &[Value]) {
        let shares = reads.iter().map(|read| Share {
            scalar: read.result,
            lines: read.lines(),
            read: Some(read),
        });
        let shares = shares.chain(scalars.iter().map(|&scalar| Share {
            scalar,
            lines: Vec::new(),
            read: None,
        }));
        let mut shares = shares.collect_vec();
        let is_apart = self.have_little_in_common(seeded, &shares);
        shares.sort_by_key(|share| std::cmp::Reverse(share.lines.len()));
        let mut groups: Vec<Vec<Share>> = Vec::new();
        for share in shares {
            let covers = |group: &&mut Vec<Share>| {
                share.lines.iter().all(|line| group[0].lines.contains(line))
            };
            match groups.iter_mut().find(covers).filter(|_| !is_apart) {
                Some(group) => group.push(share),
                None => groups.push(vec![share]),
            }
        }
        for group in groups {
            let lines = &group[0].lines;
            for (share, sum) in group.iter().zip(self.sum_group(seeded, &group)) {
                match (share.read, sum) {
                    (_, None) => {}
                    (None, Some(sum)) => self.add(share.scalar, sum),
                    (Some(read), Some(sum)) => {
                        let term = self.term(seeded, read, sum, lines);
                        self.add_term(read.array, term);
                    }
                }
            }
        }
    }

    /// Builds one iteration on trial, to see what each share costs.
    fn have_little_in_common(&mut self, seeded: &Seeded<'_, 'a>, shares: &[Share]) -> bool {
        if shares.len() < 2
            || shares.len() > MOST_APART
            || seeded
                .nest
                .any(|own| own.op.is_loop() || matches!(own.op, Op::Call { .. }))
        {
            return false;
        }
        let index = self.builder().open_loop(&seeded.axes);
        let results = self.shares_at(seeded, shares, &index, Builder::sel);
        let b = self.builder();
        let body = b.close(Vec::new());
        let cost = |results: &[Value]| cycles_of(&body, &mut results.iter().copied().collect(), b);
        let apart: u64 = results.iter().map(|&result| cost(&[result])).sum();
        apart <= cost(&results) + CYCLES_PER_STORED * shares.len() as u64
    }

    fn shares_at(
        &mut self,
        seeded: &Seeded<'_, 'a>,
        shares: &[Share],
        index: &[Value],
        read: impl Fn(&mut Builder, Value, &[Value]) -> Value,
    ) -> Vec<Value> {
        self.apart(|this| {
            this.unwind_point(seeded, index, read);
            shares
                .iter()
                .map(|share| this.take_or_zeros(share.scalar))
                .collect()
        })
    }

    /// For each share, an array over the lines of the first, or a scalar if it has no lines. `None` stands for zeros.
    fn sum_group(&mut self, seeded: &Seeded<'_, 'a>, group: &[Share]) -> Vec<Option<Value>> {
        let (lines, axes) = (&group[0].lines, &seeded.axes);
        let b = self.builder();
        let ranges = lines.iter().map(|line| range(b, line, axes)).collect_vec();
        let extents = lengths(b, &ranges);
        let kept = axes_to(b, &extents);
        let summed = (0..axes.len())
            .filter(|&axis| lines.iter().all(|line| line.axis != axis))
            .collect_vec();
        let summed_axes = summed.iter().map(|&axis| axes[axis]).collect_vec();

        let mut open = |axes: &[Axis]| {
            if axes.is_empty() {
                Vec::new()
            } else {
                b.open_loop(axes)
            }
        };
        let (offsets, inner) = (open(&kept), open(&summed_axes));
        let mut index = offsets.iter().chain(&inner).copied().collect_vec();
        summed
            .iter()
            .zip(&inner)
            .for_each(|(&axis, &at)| index[axis] = at);
        let mut conditions = Vec::new();
        for (line, position) in lines.iter().zip(from_corner(b, &ranges, &offsets)) {
            let solved = line
                .others
                .iter()
                .fold(b.affine(position), |form, &(axis, sign)| {
                    form.plus_scaled(&b.affine(index[axis]), -sign)
                });
            index[line.axis] = b.from_affine(solved);
            if line.others.is_empty() {
                b.assume_within(index[line.axis], axes[line.axis]);
            } else {
                conditions.push(b.within(index[line.axis], axes[line.axis]));
            }
        }
        let exists = b.all(conditions);
        let shares = self.shares_if(seeded, group, &index, exists);

        let b = self.builder();
        let key = |(share, &value): (&Share, &Value)| {
            (!is_zero(b, value)).then_some((value, share.lines.is_empty()))
        };
        let keys = group.iter().zip(&shares).map(key).collect_vec();
        let distinct = keys.iter().flatten().copied().unique().collect_vec();
        let mut sums = distinct.iter().map(|&(value, _)| value).collect_vec();
        for (axes, keeps_arrays) in [(&summed_axes, false), (&kept, true)] {
            let output = |&(value, is_total): &(Value, bool)| match keeps_arrays && !is_total {
                true => Output::Fresh,
                false => Output::Fold(BinaryOp::Add, zero(b, b.element(value))),
            };
            let outputs = distinct.iter().map(output).collect();
            if !axes.is_empty() {
                sums = close_with(b, axes, sums, outputs);
            }
        }
        keys.into_iter()
            .map(|key| Some(sums[distinct.iter().position(|&own| Some(own) == key)?]))
            .collect()
    }

    /// The shares of an iteration that may lie outside the nest, and are then zero.
    fn shares_if(
        &mut self,
        seeded: &Seeded<'_, 'a>,
        group: &[Share],
        index: &[Value],
        exists: Value,
    ) -> Vec<Value> {
        let nest = seeded.nest;
        let is_polynomial = !nest.any(|own| match &own.op {
            Op::Pure(Expr::Binary(op, ..)) => {
                !matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul)
            }
            Op::Pure(Expr::Sel(..) | Expr::Affine(_) | Expr::MulAdd(..) | Expr::Unary(..)) => false,
            _ => true,
        });
        let has_array_seeds = seeded
            .seeds
            .iter()
            .flatten()
            .all(|&seed| self.copier.builder.extents(seed).len() == nest.outer_rank);
        if self.builder().as_bool(exists) != Some(true)
            && is_polynomial
            && has_array_seeds
            && self.slopes.leave_out_guard()
        {
            return self.shares_of_padded(seeded, group, index, exists);
        }
        self.choose(exists, |this, exists| match exists {
            true => this.shares_at(seeded, group, index, Builder::sel),
            false => group
                .iter()
                .map(|share| zero(&mut this.copier.builder, this.values.element(share.scalar)))
                .collect(),
        })
    }

    /// A condition around a product would hide a contraction, so each operand that needs it reads zeros instead.
    fn shares_of_padded(
        &mut self,
        seeded: &Seeded<'_, 'a>,
        group: &[Share],
        index: &[Value],
        exists: Value,
    ) -> Vec<Value> {
        let nest = seeded.nest;
        let solved = group[0]
            .lines
            .iter()
            .filter(|line| !line.others.is_empty())
            .map(|line| nest.indices[line.axis]);
        let variance = Variance::of_statements(
            nest.statements.iter().copied(),
            &solved.collect_vec(),
            self.values,
        );
        self.copier.bind_all(&nest.indices, index);
        let mut padded = Vec::new();
        for &statement in &nest.statements {
            match &statement.op {
                Op::Pure(Expr::Sel(array, subscripts))
                    if variance.mask(statement.results[0]) != 0 =>
                {
                    let array = self
                        .redirected
                        .get(&statement.results[0])
                        .copied()
                        .unwrap_or_else(|| self.copier.value(*array));
                    let subscripts = self.copier.values(subscripts);
                    let element = sel_or_zero(self.builder(), exists, array, |_| subscripts);
                    self.known.insert(statement.results[0], element);
                    padded.push(statement.results[0]);
                }
                _ => {}
            }
            self.statement(statement);
        }
        let shares = self.shares_at(seeded, group, index, |b, seed, offsets| {
            sel_or_zero(b, exists, seed, |_| offsets.to_vec())
        });
        padded.iter().for_each(|read| _ = self.known.remove(read));
        shares
    }

    /// Takes an array over `lines` to the array that was read.
    fn term(&mut self, seeded: &Seeded<'_, 'a>, read: &Read, sum: Value, lines: &[Line]) -> Term {
        let own = read.lines();
        let source = sum_to(
            self.builder(),
            sum,
            &own.iter()
                .filter_map(|line| lines.iter().position(|other| other == line))
                .collect_vec(),
        );
        let mut axes = 0..;
        let mut place = |subscript: &Subscript| match subscript {
            Subscript::Fixed(at) => Place::Fixed(self.copier.form(at)),
            Subscript::Stepped { line, step, offset } => {
                let offset = self.copier.form(offset);
                let b = self.builder();
                let lower = range(b, line, &seeded.axes).lower;
                let first = b.from_affine(b.affine(offset).plus_scaled(&b.affine(lower), *step));
                Place::Stepped {
                    axis: axes.next().unwrap_or_default(),
                    first,
                    step: *step,
                }
            }
            Subscript::Rotated { offset, .. } => Place::Rotated {
                axis: axes.next().unwrap_or_default(),
                first: self.copier.form(offset),
            },
        };
        Term {
            source,
            places: read.subscripts.iter().map(&mut place).collect(),
            is_inside: false,
        }
    }
}

/// The values that a line takes.
fn range(b: &mut Builder, line: &Line, axes: &[Axis]) -> Axis {
    let (mut lower, mut upper) = (
        b.affine(axes[line.axis].lower),
        b.affine(axes[line.axis].upper),
    );
    for &(axis, sign) in &line.others {
        let (first, last) = (b.affine(axes[axis].lower), b.affine(axes[axis].upper) - 1);
        let (least, most) = if sign > 0 {
            (first, last)
        } else {
            (-last, -first)
        };
        (lower, upper) = (lower + least, upper + most);
    }
    Axis {
        lower: b.from_affine(lower),
        upper: b.from_affine(upper),
    }
}

/// An array with these of its axes, in this order, summed over the others.
fn sum_to(b: &mut Builder, array: Value, kept: &[usize]) -> Value {
    let extents = b.extents(array).to_vec();
    if kept.iter().copied().eq(0..extents.len()) {
        return array;
    }
    let summed = (0..extents.len())
        .filter(|axis| !kept.contains(axis))
        .collect_vec();
    let pick = |axes: &[usize]| axes.iter().map(|&axis| extents[axis]).collect_vec();
    b.tabulate(&pick(kept), |b, outer| {
        let element = |b: &mut Builder, inner: &[Value]| {
            let mut index = extents.clone();
            kept.iter()
                .chain(&summed)
                .zip(outer.iter().chain(inner))
                .for_each(|(&axis, &at)| index[axis] = at);
            b.sel(array, &index)
        };
        let (axes, nothing) = (axes_to(b, &pick(&summed)), zero(b, b.element(array)));
        if axes.is_empty() {
            element(b, &[])
        } else {
            over(b, &axes, Output::Fold(BinaryOp::Add, nothing), element)
        }
    })
}

/// The cost of what a region without loops does for the `needed` values, to which it adds their operands.
fn cycles_of(region: &Region, needed: &mut FxHashSet<Value>, values: &Values) -> u64 {
    let mut cycles = 0;
    for statement in region.statements.iter().rev() {
        let wanted = statement
            .results
            .iter()
            .positions(|result| needed.contains(result))
            .collect_vec();
        if wanted.is_empty() {
            continue;
        }
        statement
            .op
            .for_each_operand(|operand| _ = needed.insert(operand));
        for arm in statement.op.regions() {
            needed.extend(wanted.iter().filter_map(|&at| arm.results.get(at)));
            cycles += cycles_of(arm, needed, values);
        }
        // Conditions on indices go away in the interior, and a guard is a mask.
        if let Op::Pure(expr) = &statement.op
            && crate::activity::is_real(values, statement.results[0])
            && !matches!(expr, Expr::Select(..))
        {
            cycles += expr.cycles(values);
        }
    }
    cycles
}
