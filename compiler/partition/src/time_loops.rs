//! A loop over stencils, which exchanges deep halos once for several iterations.
//!
//!     for (t = 0; t < steps; t++) u = { [i,j] -> u[i-1,j] + u[i+1,j] };
//!
//! Each process widens its part by a margin and runs some iterations on that, which lowering can then tile across. With
//! each stage, wrong values move in from the ends of the margin by that stage's reach. The margin is as wide as they
//! come, so they never reach the process's own rows. The stages cannot fail, so the wrong values do no harm.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_analysis::Loop;
use saccade_ir::*;

use crate::directing::Director;
use crate::job::{Job, Order, Outline, Part, Redirects};
use crate::reads::{Scope, Source};
use crate::runtime::call;
use crate::shapes::*;
use crate::with_loops::rounds_by_rows;

const LONGEST_REACH: i64 = 8;

struct Stage<'a> {
    statement: &'a Statement,
    with: &'a With,
    reach: i64,
    /// Each selection's result, its array, and its row, which counts on past the ends of a periodic axis.
    reads: Vec<(Value, Value, Value)>,
}

pub struct TimeLoop<'a> {
    root: Loop<'a>,
    stages: Vec<Stage<'a>>,
    axis: usize,
    /// The extent of that axis, in all the arrays.
    rows: Value,
    /// The cut arrays that it only reads.
    constants: Vec<Value>,
    is_periodic: bool,
}

/// How far a subscript may be from the loop's row. One that is clamped to the array's ends is no further than it was.
fn reach(scope: &Scope, values: &Values, subscript: Value, rows: Value) -> Option<i64> {
    let subscript = values.unwrapped(subscript);
    if let Some(reach) = scope.reach(subscript) {
        return Some(reach);
    }
    let (&Expr::Binary(op, a, b), last) = (values.definition(subscript)?, values.affine(rows) - 1)
    else {
        return None;
    };
    let end = match op {
        BinaryOp::Max => Affine::constant(0),
        BinaryOp::Min => last,
        _ => return None,
    };
    let (_, clamped) = [(a, b), (b, a)]
        .into_iter()
        .find(|&(bound, _)| values.affine(bound) == end)?;
    reach(scope, values, clamped, rows)
}

impl<'a> TimeLoop<'a> {
    pub fn find(root: Loop<'a>, director: &Director<'a>) -> Option<Self> {
        let values = director.values;
        let &first = root
            .carried()
            .first()
            .filter(|&&first| director.settings.optimise && is_large(values, first))?;
        let axis = axis_of_array(values, first);
        let rows = values.extents(first)[axis];
        let inside = root.body.defined();
        let fits = |array: Value| {
            is_large(values, array)
                && axis_of_array(values, array) == axis
                && values.extents(array)[axis] == rows
                && !values
                    .extents(array)
                    .iter()
                    .any(|extent| inside.contains(extent))
        };
        let mut local: FxHashSet<Value> = root.carried().iter().copied().collect();
        let mut found = Self {
            root,
            stages: Vec::new(),
            axis,
            rows,
            constants: Vec::new(),
            is_periodic: false,
        };
        for statement in &root.body.statements {
            if let Op::With(with) = &statement.op {
                let stage = found.stage(statement, with, values, &|array| {
                    local.contains(&array) || director.is_cut(array)
                })?;
                found.stages.push(stage);
                local.extend(&statement.results);
                continue;
            }
            let mut is_scalar_work = matches!(statement.op, Op::Pure(_))
                && !values.ty(statement.results[0]).is_counted();
            statement.for_each_use(&mut |value| {
                is_scalar_work &= !local.contains(&value) && !director.is_cut(value)
            });
            if !is_scalar_work {
                return None;
            }
        }
        found.constants = found
            .constants
            .iter()
            .copied()
            .filter(|array| !local.contains(array))
            .unique()
            .collect();
        let is_closed = root
            .body
            .results
            .iter()
            .all(|result| local.contains(result));
        if is_closed
            && !found.stages.is_empty()
            && local
                .iter()
                .chain(&found.constants)
                .all(|&array| fits(array))
        {
            Some(found)
        } else {
            None
        }
    }

    fn stage(
        &mut self,
        statement: &'a Statement,
        with: &'a With,
        values: &'a Values,
        is_cut: &dyn Fn(Value) -> bool,
    ) -> Option<Stage<'a>> {
        let is_plain = with.outputs.iter().all(|&output| output == Output::Fresh)
            && with
                .axes
                .get(self.axis)
                .is_some_and(|axis| axis.upper == self.rows)
            && !rounds_by_rows(&with.body, &with.axes[self.axis + 1..], values)
            && !statement.may_fail()
            && statement.effect() == Effect::None
            && !with.body.any(&|inner| match &inner.op {
                Op::With(inner) => values.static_volume(&inner.axes).is_none(),
                op => op.is_loop(),
            });
        if !is_plain {
            return None;
        }
        let scope = Scope::new(
            statement,
            Affine::atom(with.body.params[self.axis]),
            self.rows,
            values,
        );
        let (selections, gathered) = scope.selections(is_cut);
        let mut stage = Stage {
            statement,
            with,
            reach: 0,
            reads: Vec::new(),
        };
        for selection in selections {
            let &subscript = selection.subscripts.get(self.axis)?;
            let periodic_row = scope.periodic_row(subscript, self.rows);
            let row = periodic_row.unwrap_or(subscript);
            stage.reach = stage.reach.max(reach(&scope, values, row, self.rows)?);
            stage.reads.push((
                selection.statement.results[0],
                selection.array,
                values.unwrapped(row),
            ));
            self.is_periodic |= periodic_row.is_some();
            self.constants.push(selection.array);
        }
        if gathered.is_empty() && stage.reach <= LONGEST_REACH {
            Some(stage)
        } else {
            None
        }
    }

    /// How far wrong values move in one iteration.
    fn reach(&self) -> i64 {
        self.stages.iter().map(|stage| stage.reach).sum()
    }
}

impl<'a> Director<'a> {
    pub fn time_loop(&mut self, time: &TimeLoop<'a>) {
        let root = time.root;
        self.explain_time_loop(time);
        let (iterations, rows) = (self.copier.axis(root.axis), self.copier.value(time.rows));
        let inits = root
            .inits
            .iter()
            .map(|&init| self.handle(init))
            .collect_vec();
        let mut extents = self.copier.values(self.values.extents(root.carried()[0]));
        extents.remove(time.axis);
        let builder = self.builder();
        let (domain, weight) = (builder.axis_to(rows), capped_product(builder, extents));
        let (count, reach, is_periodic) = (
            builder.length(iterations),
            builder.index(time.reach()),
            builder.bool(time.is_periodic),
        );
        let depth = call(builder, "depth", &[rows, weight, reach, count, is_periodic])
            .returning(Type::INDEX);
        builder.assume_non_negative(builder.affine(depth) - 1);
        let (rounds, margin) = (
            builder.divide_up(count, depth),
            builder.times(depth, time.reach()),
        );
        let rounds = builder.axis_to(rounds);
        let results = self.repeat(rounds, inits, |this, round, cuts| {
            let handle = this.describe(&Outline {
                domain,
                looped: domain,
                weight,
                chunk_rows: 1,
                order: Order::Any,
            });
            call(this.builder(), "margin", &[handle, margin, is_periodic]).finish();
            let job = this.begin(handle, &[], &[]);
            for &constant in &time.constants {
                let part = this.part(job, this.cuts[&constant], constant, time.axis);
                this.copier.bind(constant, part);
            }
            let parts = cuts
                .into_iter()
                .zip(root.carried())
                .map(|(cut, &old)| this.own_part(job, cut, old, time.axis))
                .collect();
            let iterations = stretch(this.builder(), iterations, round, depth);
            let parts = this.repeat(iterations, parts, |this, iteration, parts| {
                this.iteration(time, job, iteration, parts)
            });
            this.end(job);
            parts
                .into_iter()
                .map(|part| this.result(job, part, time.axis))
                .collect()
        });
        root.statement
            .results
            .iter()
            .zip(results)
            .for_each(|(&old, new)| self.receive(old, new));
    }

    fn explain_time_loop(&mut self, time: &TimeLoop) {
        for stage in &time.stages {
            self.remark(
                stage.statement.site,
                format!(
                    "cut along axis {} among the processes; replicated if it is small",
                    time.axis
                ),
            );
        }
        let text = match time.reach() {
            0 => {
                "each process runs all the iterations on its own rows, with no exchange".to_owned()
            }
            reach => format!(
                "halos are exchanged once for several iterations, and are {reach} deep for each of those"
            ),
        };
        self.remark(time.root.site(), text);
    }

    fn iteration(
        &mut self,
        time: &TimeLoop<'a>,
        job: Job,
        iteration: Value,
        parts: Vec<Value>,
    ) -> Vec<Value> {
        let body = time.root.body;
        self.copier
            .bind_all(&body.params, &[vec![iteration], parts].concat());
        for statement in &body.statements {
            self.builder().site = statement.site;
            match time
                .stages
                .iter()
                .find(|stage| std::ptr::eq(stage.statement, statement))
            {
                Some(stage) => self.stage(time, stage, job),
                None => self.copy(statement),
            }
        }
        self.builder().site = time.root.site();
        self.copier.values(&body.results)
    }

    fn stage(&mut self, time: &TimeLoop<'a>, stage: &Stage<'a>, job: Job) {
        let (with, rows) = (stage.with, self.copier.value(time.rows));
        let (mut axes, cells) = (
            self.copier.axes(&with.axes),
            self.copier.cells(stage.statement, with),
        );
        let builder = self.builder();
        axes[time.axis] = builder.axis_to(job.count);
        let whole = builder.axis_to(rows);
        let body = self.over(&axes, |this, indices| {
            let (mut indices, own) = (indices.to_vec(), indices[time.axis]);
            let builder = this.builder();
            let mut row = builder.add(own, job.first);
            if time.is_periodic {
                row = builder.binary(BinaryOp::Mod, row, rows);
            }
            builder.assume_within(row, whole);
            indices[time.axis] = row;
            let first = builder.sub(row, own);
            // The outermost rows of a margin would read beyond it, and take their wrong values from its other end.
            let mut redirects = Redirects {
                period: Some(job.count),
                ..Redirects::default()
            };
            for (number, &(result, array, row)) in stage.reads.iter().enumerate() {
                redirects.windows.push(Part {
                    array: this.copier.value(array),
                    axis: time.axis,
                    first,
                });
                redirects
                    .sources
                    .insert(result, Source::Window(number, row));
            }
            this.within(redirects, |this| this.inline(&with.body, &indices))
        });
        let results = self.builder().with(
            With {
                axes,
                body,
                outputs: with.outputs.clone(),
                combine: None,
            },
            &cells,
        );
        self.copier.bind_all(&stage.statement.results, &results);
    }
}
