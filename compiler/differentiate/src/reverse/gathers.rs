//! The adjoint of an affine selection as a with-loop over the elements that it reads, with a sum over the iterations
//! that read each. So the adjoint of a product is a contraction, and that of a stencil a stencil.
//!
//!     c = { [i,j] -> sum({ [p] -> a[i,p] * b[p,j] }) };   ==>   da = { [i,p] -> sum({ [j] -> dc[i,j] * b[p,j] }) };
//!
//! Where the shares of the selections have little work in common, each gets a with-loop of its own, which then folds
//! into its reader. Otherwise those over the same axes are computed together, and stored.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_ir::*;

use super::Reverse;
use super::nests::{Line, Read, Subscript};
use super::terms::{Place, Term};
use super::with_loops::Seeded;
use crate::arrays::{close_with, from_corner, is_zero, lengths, over, zero};

/// Each share may cost this many cycles more than computing all together would, which is what storing it costs.
const CYCLES_PER_STORED: u64 = 6;
const MOST_APART: usize = 128;

/// The adjoint of an old scalar, summed over all iterations that agree on some lines.
pub struct Share<'r> {
    scalar: Value,
    pub lines: Vec<Line>,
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
        let has_window = |read: &Read| read.lines().iter().any(|line| !line.others.is_empty());
        let is_batch = seeded.nest.outer_rank > 3 && reads.iter().any(has_window);
        if (is_batch || !is_apart && groups.len() > 1)
            && self.gather_by_rows(seeded, reads, scalars)
        {
            return;
        }
        for mut group in groups {
            if is_apart && is_streamed(seeded, reads, &group[0].lines, self.builder()) {
                group[0].lines = (0..seeded.axes.len())
                    .map(|axis| Line {
                        axis,
                        others: Vec::new(),
                    })
                    .collect();
            }
            let lines = &group[0].lines;
            for (share, sum) in group.iter().zip(self.sum_group(seeded, &group)) {
                match (share.read, sum) {
                    (_, None) => {}
                    (None, Some(sum)) => self.add(share.scalar, sum),
                    (Some(read), Some(sum)) => {
                        // The optimiser would take a batch's sum out of the loop over its images, and out of the cache.
                        let b = self.builder();
                        let is_per_image = is_batch && b.static_length(seeded.axes[0]) == Some(1);
                        let sum = if is_per_image {
                            b.push_one(Op::Hide(sum), b.ty(sum).clone())
                        } else {
                            sum
                        };
                        let term = self.term(seeded, read, sum, lines);
                        self.add_term(read.array, term);
                    }
                }
            }
        }
    }

    /// A loop over the first axis that accumulates. It computes a dear body once where each group would again, as for
    /// the forces between pairs, and keeps each image of a convolution in the cache.
    fn gather_by_rows(
        &mut self,
        seeded: &Seeded<'_, 'a>,
        reads: &[Read],
        scalars: &[Value],
    ) -> bool {
        let index = seeded.nest.indices[0];
        let fixed: Option<Vec<_>> = reads
            .iter()
            .map(|read| read.with_first_fixed(index))
            .collect();
        let uses_first = |read: &Read| read.lines().iter().any(|line| line.axis == 0);
        let Some(fixed) = fixed.filter(|_| reads.iter().any(uses_first)) else {
            return false;
        };
        let targets = reads
            .iter()
            .map(|read| read.array)
            .unique()
            .chain(scalars.iter().copied())
            .collect_vec();
        let sums = self.take_all(&targets);
        let sums = self.repeat(seeded.axes[0], sums, |this, row, sums| {
            let mut own = seeded.clone();
            own.axes[0] = this.builder().single_axes(&[row])[0];
            this.copier.bind(index, row);
            this.apart(|this| {
                this.add_all(&targets, &sums);
                this.gather(&own, &fixed, scalars);
                this.take_all(&targets)
            })
        });
        self.add_all(&targets, &sums);
        true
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
        let results = self.shares_at(seeded, shares, &index);
        let b = self.builder();
        let body = b.close(Vec::new());
        let cost = |results: &[Value]| cycles_of(&body, &mut results.iter().copied().collect(), b);
        let apart: u64 = results.iter().map(|&result| cost(&[result])).sum();
        apart <= cost(&results) + CYCLES_PER_STORED * shares.len() as u64
    }

    pub(super) fn shares_at(
        &mut self,
        seeded: &Seeded<'_, 'a>,
        shares: &[Share],
        index: &[Value],
    ) -> Vec<Value> {
        self.apart(|this| {
            this.unwind_point(seeded, index);
            shares
                .iter()
                .map(|share| this.take_or_zeros(share.scalar))
                .collect()
        })
    }

    /// For each share, an array over the lines of the first, or a scalar if it has no lines. `None` stands for zeros.
    fn sum_group(&mut self, seeded: &Seeded<'_, 'a>, group: &[Share]) -> Vec<Option<Value>> {
        let (lines, axes) = (&group[0].lines, &seeded.axes);
        let padded = self.pad(seeded, lines);
        let b = self.builder();
        let ranges = lines.iter().map(|line| range(b, line, axes)).collect_vec();
        let extents = lengths(b, &ranges);
        let kept = b.axes_to(&extents);
        let mut summed = (0..axes.len())
            .filter(|&axis| lines.iter().all(|line| line.axis != axis))
            .collect_vec();
        // A window's axes go outside, so that the innermost sum runs along the rows of the seed.
        summed.sort_by_key(|axis| {
            !lines
                .iter()
                .flat_map(|line| &line.others)
                .any(|(other, _)| other == axis)
        });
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
        let shares = match &padded {
            Some(padded) => self.shares_of_padded(padded, group, &index, exists),
            None => self.choose(exists, |this, exists| match exists {
                true => this.shares_at(seeded, group, &index),
                false => group
                    .iter()
                    .map(|share| zero(&mut this.copier.builder, this.values.element(share.scalar)))
                    .collect(),
            }),
        };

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
pub fn range(b: &mut Builder, line: &Line, axes: &[Axis]) -> Axis {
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

/// Whether a share sums the columns of an array that is as large as the nest, over several axes. One fold would then
/// stride through all of it for each column.
fn is_streamed(seeded: &Seeded, reads: &[Read], lines: &[Line], b: &Builder) -> bool {
    let rank = seeded.axes.len();
    let is_whole = |&seed: &Value| b.extents(seed).len() == rank;
    let has_whole = seeded.seeds.iter().flatten().any(is_whole)
        || reads.iter().any(|read| read.lines().len() == rank);
    let is_plain = lines.iter().all(|line| line.others.is_empty());
    has_whole
        && is_plain
        && lines.len() + 2 <= rank
        && lines.iter().any(|line| line.axis + 1 == rank)
}

/// An array with these of its axes, in this order, summed over the others one at a time.
fn sum_to(b: &mut Builder, array: Value, kept: &[usize]) -> Value {
    let extents = b.extents(array).to_vec();
    let Some(summed) = (0..extents.len()).rfind(|axis| !kept.contains(axis)) else {
        if kept.is_sorted() {
            return array;
        }
        return b.tabulate(
            &kept.iter().map(|&axis| extents[axis]).collect_vec(),
            |b, index| {
                let sorted = kept.iter().zip(index).sorted().map(|(_, &at)| at);
                b.sel(array, &sorted.collect_vec())
            },
        );
    };
    let sums = b.tabulate(
        &[&extents[..summed], &extents[summed + 1..]].concat(),
        |b, outer| {
            let (axis, nothing) = (b.axis_to(extents[summed]), zero(b, b.element(array)));
            over(
                b,
                &[axis],
                Output::Fold(BinaryOp::Add, nothing),
                |b, inner| b.sel(array, &[&outer[..summed], inner, &outer[summed..]].concat()),
            )
        },
    );
    sum_to(
        b,
        sums,
        &kept
            .iter()
            .map(|&axis| axis - usize::from(axis > summed))
            .collect_vec(),
    )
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
