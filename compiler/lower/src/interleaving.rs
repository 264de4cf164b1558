//! Runs a short last axis, such as an image's channels, in the vector lanes together with the axis before it.
//!
//!     { [i,j,c] -> a[i, min(j + 1, n - 1), c] }   ==>   flat_a[i, k + 3] for k = 3 j + c, where j + 1 < n
//!
//! The loop runs over `k`, from which `j` and `c` are divided out. Its interior needs neither: borders and checks give
//! way to bounds on `j`, and elements are read and written through views whose last two axes are one.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_analysis::{Stride, Variance};
use saccade_ir::*;

use crate::lowering::Lowering;
use crate::nest::{Job, Sink};
use crate::schedule::{Nest, Plan};

/// A longer axis fills the lanes by itself.
const LONGEST_INTERLEAVED: i64 = 24;

/// The indices of one element of an interleaved row.
pub struct Interleaving {
    pub outer: Value,
    pub inner: Value,
    /// `outer × length + inner`
    joint: Value,
    length: Value,
    views: FxHashMap<Value, Value>,
}

impl Interleaving {
    /// The same element in a view of the array, if there is one.
    pub fn flatten(
        &self,
        builder: &mut Builder,
        array: Value,
        index: &[Value],
    ) -> Option<(Value, Vec<Value>)> {
        let ([leading @ .., outer, inner], view) = (index, *self.views.get(&array)?) else {
            return None;
        };
        if *inner != self.inner || index.len() != builder.extents(array).len() {
            return None;
        }
        let shift = builder.sub(*outer, self.outer);
        let shift = builder.mul(shift, self.length);
        Some((view, [leading, &[builder.add(self.joint, shift)]].concat()))
    }

    /// Whether `form` is not negative, as a test of the joint index.
    pub fn non_negative(&self, builder: &mut Builder, form: &Affine) -> Option<Value> {
        let direction = Some(form.coefficient(self.outer)).filter(|factor| factor.abs() == 1)?;
        let rest = builder.from_affine(form.without(self.outer) + i64::from(direction < 0));
        let scaled = builder.mul(rest, self.length);
        let form = builder.affine(scaled) + builder.affine(self.joint) * direction
            - i64::from(direction < 0);
        Some(builder.non_negative(form))
    }

    /// The joint indices of some of the outer ones.
    pub fn widen(builder: &mut Builder, outer: Axis, length: Value) -> Axis {
        Axis {
            lower: builder.mul(outer.lower, length),
            upper: builder.mul(outer.upper, length),
        }
    }

    pub fn at(builder: &mut Builder, joint: Value, part: Axis, row: &Row) -> Self {
        builder.assume_non_negative(builder.affine(joint));
        let [outer, inner] =
            [BinaryOp::Div, BinaryOp::Rem].map(|op| builder.binary(op, joint, row.length));
        let inner_axis = builder.axis_to(row.length);
        builder.assume_within(outer, part);
        builder.assume_within(inner, inner_axis);
        Self {
            outer,
            inner,
            joint,
            length: row.length,
            views: row.views.clone(),
        }
    }
}

/// What the elements of an interleaved row share.
pub struct Row {
    pub length: Value,
    views: FxHashMap<Value, Value>,
}

/// The selections whose last subscript is the with-loop's last index, and runs through all of its axis.
fn whole_runs<'a>(with: &'a With, values: &Values) -> Vec<(Value, Value, &'a [Value])> {
    let (last, inside, mut reads) = (with.axes.len() - 1, with.body.defined(), Vec::new());
    with.body.walk(&mut |read| {
        if let Op::Pure(Expr::Sel(array, subscripts)) = &read.op
            && let [leading @ .., inner] = &subscripts[..]
            && *inner == with.body.params[last]
            && values.extents(*array)[leading.len()] == with.axes[last].upper
            && !leading.is_empty()
            && !inside.contains(array)
        {
            reads.push((read.results[0], *array, leading));
        }
    });
    reads
}

/// Whether all that moves with the last two axes is then read in order.
pub fn pays(nest: &Nest) -> bool {
    let (with, rank) = (nest.with, nest.with.axes.len());
    let is_short = match nest.values.static_length(with.axes[rank - 1]) {
        Some(length) => (2..=LONGEST_INTERLEAVED).contains(&length),
        // Both ways are then compiled. The rows of a matrix are seldom short.
        None => rank > 2,
    };
    if rank < 2 || !is_short {
        return false;
    }
    let (runs, both) = (
        whole_runs(with, nest.values),
        Variance::bit(rank - 1) | Variance::bit(rank - 2),
    );
    let is_in_order = |&(_, array, leading): &(Value, Value, &[Value])| {
        let access = |axis: usize| nest.variance.stride(array, leading, axis);
        access(rank - 2) == Stride::Contiguous && access(rank - 1) == Stride::Invariant
    };
    let needs_an_index = |code: &Statement| match code.op {
        Op::Pure(Expr::Sel(..)) => {
            nest.variance.mask(code.results[0]) & both != 0
                && !runs.iter().any(|run| run.0 == code.results[0])
        }
        Op::Pure(Expr::Affine(_)) => {
            nest.variance.mask(code.results[0]) & Variance::bit(rank - 1) != 0
        }
        _ => false,
    };
    !runs.is_empty() && runs.iter().all(is_in_order) && !with.body.any(&needs_an_index)
}

impl<'a> Lowering<'a> {
    /// Builds the loops of an interleaved plan, and those of the plain one for an axis that turns out long.
    pub fn interleaved_if_short(&mut self, job: &Job<'_, 'a>, starts: Vec<Value>) -> Vec<Value> {
        let (last, longest) = (
            job.axes.len() - 1,
            if self.settings.tiny_blocks {
                9
            } else {
                LONGEST_INTERLEAVED
            },
        );
        let builder = self.builder();
        let is_short = builder.non_negative(-builder.affine(job.axes[last].upper) + longest);
        let plan = Plan {
            interleaved: false,
            order: [&job.plan.order[..], &[last]].concat(),
            ..job.plan.clone()
        };
        let plain = Job {
            plan: &plan,
            axes: job.axes.clone(),
            sinks: job.sinks.clone(),
            ..*job
        };
        self.choose(is_short, |this, is_short| {
            this.planned_loops(if is_short { job } else { &plain }, starts.clone())
        })
    }

    /// Makes the views, which a sweep cannot.
    pub fn interleaved_row(&mut self, job: &Job<'_, 'a>) -> Row {
        let length = job.axes[job.axes.len() - 1].upper;
        let read =
            whole_runs(job.nest.with, self.source())
                .into_iter()
                .map(|(result, array, _)| {
                    self.placement
                        .redirects
                        .get(&result)
                        .map(|redirect| redirect.array)
                        .unwrap_or_else(|| self.copier.value(array))
                });
        let written = job.sinks.iter().filter_map(|sink| {
            if let Sink::Array(to) = sink {
                Some(to.buffer)
            } else {
                None
            }
        });
        let (arrays, builder) = (read.chain(written).unique().collect_vec(), self.builder());
        let view = |array: Value| {
            let [leading @ .., outer, inner] = &builder.extents(array).to_vec()[..] else {
                return None;
            };
            let joint = builder
                .proves_equal(*inner, length)
                .then(|| builder.mul(*outer, length))?;
            Some((array, builder.reshape(array, &[leading, &[joint]].concat())))
        };
        Row {
            length,
            views: arrays.into_iter().filter_map(view).collect(),
        }
    }
}
