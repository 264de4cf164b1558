//! A with-loop as a job.
//!
//!     b = { [i,j] -> a[i-1,j] + a[i+1,j] };    ==>    for (each piece lo..hi of this process's rows) {
//!                                                         w = window(a, lo-1 .. hi+1);
//!                                                         b[lo..hi] = { [i,j] -> w[i-1,j] + w[i+1,j] };
//!                                                     }
//!
//! A fold gives a partial result for each chunk of rows, and every process combines all of those in order.

use itertools::{Itertools, izip};
use saccade_ir::*;

use crate::directing::Director;
use crate::job::{Job, Order, Outline, Part};
use crate::reads::Scope;
use crate::runtime::call;
use crate::shapes::*;

/// Lanes, and the tiles of a triangular product, want this many rows at once.
const WANTED_CHUNK_ROWS: i64 = 128;
/// Lowering unrolls a fold of at most this constant length, in lanes or not.
const UNROLLED_FOLD: i64 = 9;

pub fn folds_reals(with: &With, values: &Values) -> bool {
    let starts = with
        .outputs
        .iter()
        .filter(|output| !output.is_array())
        .filter_map(|output| output.operand());
    starts
        .into_iter()
        .any(|start| values.element(start).is_real())
}

fn arrays<'s>(statement: &'s Statement, with: &'s With) -> impl Iterator<Item = Value> + 's {
    with.outputs
        .iter()
        .zip(&statement.results)
        .filter(|(output, _)| output.is_array())
        .map(|(_, &result)| result)
}

/// The axis along which a with-loop is cut, or why it cannot be.
pub fn axis(
    statement: &Statement,
    with: &With,
    values: &Values,
    settings: &Settings,
) -> Result<usize, &'static str> {
    if statement.has_lasting_effect() {
        return Err("the with-loop that reads it has effects");
    }
    if settings.strict_float && folds_reals(with, values) {
        return Err("--strict-float keeps the order of a fold of reals");
    }
    if with.combine.as_ref().is_some_and(|combine| {
        combine
            .free_values(values)
            .into_iter()
            .any(|value| values.ty(value).is_counted())
    }) {
        return Err("the function of a fold reads an array");
    }
    let Some(first) = arrays(statement, with).next() else {
        return Ok(cut_axis(&lengths_of_box(values, &with.axes)));
    };
    let axis = Some(axis_of_array(values, first))
        .filter(|&axis| axis < with.axes.len())
        .unwrap_or(0);
    if !arrays(statement, with)
        .map(|array| values.extents(array)[axis])
        .all_equal()
    {
        return Err("one loop updates arrays of different lengths");
    }
    Ok(axis)
}

/// Whether lowering may group the folds of reals in a loop's body by which of its rows it has at hand: where those
/// share lanes, or where the folds' ends move with them. `later` are the loop's axes after the one that is cut.
pub fn rounds_by_rows(body: &Region, later: &[Axis], values: &Values) -> bool {
    let inside = body.defined();
    let may_share_lanes = !lengths_of_box(values, later).into_iter().any(is_long);
    let moves = |axis: &Axis| inside.contains(&axis.lower) || inside.contains(&axis.upper);
    body.any(&|inner| match &inner.op {
        Op::With(fold) if folds_reals(fold, values) => {
            values
                .static_volume(&fold.axes)
                .is_none_or(|count| count > UNROLLED_FOLD)
                && (may_share_lanes || fold.axes.iter().any(moves))
        }
        Op::For { inits, .. } => {
            may_share_lanes
                && inits.iter().any(
                    |&init| matches!(values.ty(init), Type::Scalar(scalar) if scalar.is_real()),
                )
        }
        _ => false,
    })
}

pub fn wanted_chunk_rows(rounds_by_rows: bool, settings: &Settings) -> i64 {
    if rounds_by_rows && !settings.tiny_blocks {
        WANTED_CHUNK_ROWS
    } else {
        1
    }
}

/// A with-loop that is being built as a job.
struct Plan<'a> {
    statement: &'a Statement,
    with: &'a With,
    axis: usize,
    /// For each array that it gives, the old array that it writes over.
    bases: Vec<Option<Value>>,
    /// Its folds, in the new values. If it has a `combine`, a last one says whether there was any element.
    folds: Vec<Output>,
    job: Job,
}

impl<'a> Director<'a> {
    pub fn with_loop(&mut self, statement: &'a Statement, with: &'a With, axis: usize) {
        let looped = self.copier.axis(with.axes[axis]);
        let end = arrays(statement, with)
            .next()
            .map(|array| self.values.extents(array)[axis]);
        let Some(end) = end.filter(|_| with.body.may_fail()) else {
            return self.with_job(statement, with, axis);
        };
        // No process has the rows outside an array, at which an update fails its check.
        let end = self.copier.value(end);
        let builder = self.builder();
        let inside = [
            builder.affine(looped.lower),
            builder.affine(end) - builder.affine(looped.upper),
        ];
        let inside = inside.map(|form| builder.non_negative(form));
        let is_inside = builder.all(inside);
        let results = self.choose(is_inside, |this, is_inside| {
            if !is_inside {
                return this.unexplained_plain(statement);
            }
            this.with_job(statement, with, axis);
            this.passed_as(&statement.results, &statement.results)
        });
        self.receive_all(statement, &results);
    }

    /// The array that each output writes over: its base, or one that dies and is read only at the loop's own index.
    fn bases(&self, statement: &Statement, with: &With, scope: &Scope) -> Vec<Option<Value>> {
        let (values, own) = (self.values, with.own_index(self.values));
        let (selections, gathered) = scope.selections(&|array| self.is_cut(array));
        let is_spare = |&array: &Value| {
            self.is_cut(array)
                && values.definition(array).is_none()
                && !self.copier.source.body.params.contains(&array)
                && !with.outputs.contains(&Output::Into(array))
                && !gathered.iter().any(|gathered| gathered.array == array)
                && selections
                    .iter()
                    .all(|selection| selection.array != array || selection.subscripts == own)
        };
        let dying = statement
            .results
            .first()
            .and_then(|first| self.dying.get(first));
        let mut spares = dying
            .into_iter()
            .flatten()
            .copied()
            .filter(is_spare)
            .collect_vec();
        if with.body.has_loop() || !self.settings.optimise {
            spares.clear();
        }
        let base = |(&output, &result): (&Output, &Value)| match output {
            Output::Into(base) => Some(Some(base)),
            Output::Fresh => {
                let fits = |&spare: &Value| {
                    values.ty(spare) == values.ty(result)
                        && values.extents(result).len() == own.len()
                };
                Some(spares.iter().position(fits).map(|at| spares.remove(at)))
            }
            Output::Fold(..) | Output::Combine(_) => None,
        };
        with.outputs
            .iter()
            .zip(&statement.results)
            .filter_map(base)
            .collect()
    }

    fn outline(&mut self, statement: &Statement, with: &With, axis: usize) -> Outline {
        let mut axes = self.copier.axes(&with.axes);
        let looped = axes.remove(axis);
        let (mut domain, mut cell) = (looped, Vec::new());
        if let Some(array) = arrays(statement, with).next() {
            let extents = self.copier.values(self.values.extents(array));
            (domain, cell) = (
                self.builder().axis_to(extents[axis]),
                extents[with.axes.len()..].to_vec(),
            );
        }
        let inner = weight(&mut self.copier, &with.body);
        let builder = self.builder();
        let cell = capped_product(builder, cell);
        let mut factors = axes
            .into_iter()
            .map(|axis| builder.length(axis))
            .collect_vec();
        factors.push(builder.max(inner, cell));
        let weight = capped_product(builder, factors);

        let rounds_by_rows = rounds_by_rows(&with.body, &with.axes[axis + 1..], self.values);
        let has_chunks = rounds_by_rows || with.has_folds();
        // Lowering may reorder the axes, so only within a chunk is the first error the same for any share.
        let may_reorder = axis > 0 || with.axes.len() > 1 && !with.body.has_loop();
        let order = match (statement.may_fail(), has_chunks) {
            (true, _) if has_chunks || may_reorder => Order::Chunks,
            (true, _) => Order::Rising,
            (false, true) => Order::AnyChunks,
            (false, false) => Order::Any,
        };
        let chunk_rows = wanted_chunk_rows(rounds_by_rows, self.settings);
        Outline {
            domain,
            looped,
            weight,
            chunk_rows,
            order,
        }
    }

    fn with_job(&mut self, statement: &'a Statement, with: &'a With, axis: usize) {
        let values = self.values;
        let scope = Scope::new(
            statement,
            values.affine(with.own_index(values)[axis]),
            with.axes[axis].upper,
            values,
        );
        let bases = self.bases(statement, with, &scope);
        let updated = bases.iter().flatten().copied().collect_vec();
        let reads = scope.reads(&|array| self.is_cut(array), &updated, axis);
        self.explain_layout(statement, with, axis);
        self.gather_for(&reads);

        let outline = self.outline(statement, with, axis);
        let handle = self.describe(&outline);
        let cuts = bases
            .iter()
            .map(|base| base.map(|base| (self.handle(base), base)))
            .collect_vec();
        for &(cut, base) in cuts.iter().flatten() {
            self.updates(handle, cut, base, axis);
        }
        let job = self.begin(handle, &reads.windows, &updated);
        let mut carried = Vec::new();
        for (cut, array) in cuts.into_iter().zip(arrays(statement, with)) {
            let ty = self.type_of_part(job, array, axis);
            carried.push(match cut {
                Some((cut, _)) => self.own_part(job, cut, array, axis),
                None => self.builder().expr(Expr::Unset, ty),
            });
        }

        let folds = with.outputs.iter().filter(|output| !output.is_array());
        let mut folds = folds
            .map(|&output| self.copier.output(output))
            .collect_vec();
        folds.extend(
            with.combine
                .as_ref()
                .map(|_| Output::Combine(self.builder().bool(true))),
        );
        let plan = Plan {
            statement,
            with,
            axis,
            bases,
            folds,
            job,
        };
        let chunks = matches!(outline.order, Order::Chunks | Order::AnyChunks)
            .then(|| call(self.builder(), "chunks", &[handle]).indices());
        if let Some([_, own, _]) = chunks {
            let neutrals = self.neutrals(&plan);
            carried.extend(
                neutrals
                    .into_iter()
                    .map(|neutral| self.builder().tabulate(&[own], |_, _| neutral)),
            );
        }
        let carried = self.pieces(
            job,
            outline.looped,
            &reads,
            carried,
            |this, rows, carried| match chunks {
                Some([grain, ..]) => this.in_chunks(&plan, rows, grain, carried),
                None => this.some_rows(&plan, rows, &carried),
            },
        );
        self.end(job);

        let (parts, partials) = carried.split_at(plan.bases.len());
        for (array, &part) in arrays(statement, with).zip(parts) {
            let cut = self.result(job, part, axis);
            self.cuts.insert(array, cut);
        }
        if let Some([_, _, all]) = chunks.filter(|_| !partials.is_empty()) {
            self.combine_chunks(&plan, partials, all);
        }
    }

    fn explain_layout(&mut self, statement: &Statement, with: &With, axis: usize) {
        if arrays(statement, with).any(|array| is_large(self.values, array)) {
            self.remark(
                statement.site,
                format!("cut along axis {axis} among the processes; replicated if it is small"),
            );
        }
        if with.has_folds() {
            self.remark(statement.site, "each process folds its chunks of rows, and all combine the chunks' results in order");
        }
    }

    /// What each fold gives for a chunk without elements.
    fn neutrals(&mut self, plan: &Plan) -> Vec<Value> {
        let builder = self.builder();
        let neutral = |&fold: &Output| match fold {
            Output::Fold(op, start) if !op.is_idempotent() => {
                builder.identity(op, builder.element(start))
            }
            fold => fold.operand().expect("a fold has a start"),
        };
        let mut neutrals = plan.folds.iter().map(neutral).collect_vec();
        if plan.with.combine.is_some() {
            neutrals[plan.folds.len() - 1] = builder.bool(false);
        }
        neutrals
    }

    /// The with-loop's `combine`, for operands that each have a flag last. One whose flag is false is left out.
    fn flagged_combine(&mut self, with: &'a With) -> Option<Region> {
        let combine = with.combine.as_ref()?;
        self.builder().open();
        let types = combine
            .results
            .iter()
            .map(|&result| self.values.ty(result).clone())
            .chain([Type::BOOL])
            .collect_vec();
        let [left, right] = [(); 2].map(|()| {
            types
                .iter()
                .map(|ty| self.builder().param(ty.clone()))
                .collect_vec()
        });
        let count = combine.results.len();
        let has_both = self.builder().and(left[count], right[count]);
        let mut results = self.choose(has_both, |this, has_both| {
            if has_both {
                return this.inline(combine, &[&left[..count], &right[..count]].concat());
            }
            (0..count)
                .map(|at| this.builder().select(left[count], left[at], right[at]))
                .collect()
        });
        results.push(self.builder().or(left[count], right[count]));
        Some(self.builder().close(results))
    }

    /// Computes some rows into the parts. Gives those, and then what the folds make of the rows.
    fn some_rows(&mut self, plan: &Plan<'a>, rows: Axis, parts: &[Value]) -> Vec<Value> {
        let Plan {
            with, axis, job, ..
        } = *plan;
        for (base, &array) in plan.bases.iter().zip(parts).rev() {
            self.redirects().own.extend(base.map(|base| {
                (
                    base,
                    Part {
                        array,
                        axis,
                        first: job.first,
                    },
                )
            }));
        }
        let (axes, mut body) = self.with_rows(with, axis, rows, job.first);
        let (mut elements, folded): (Vec<_>, Vec<_>) =
            izip!(&with.outputs, &body.results).partition(|(output, _)| output.is_array());
        elements.extend(folded);
        body.results = elements.into_iter().map(|(_, &element)| element).collect();
        body.results
            .extend(with.combine.as_ref().map(|_| self.builder().bool(true)));
        let folds = plan
            .folds
            .iter()
            .zip(self.neutrals(plan))
            .map(|(fold, neutral)| match *fold {
                Output::Fold(op, _) => Output::Fold(op, neutral),
                _ => Output::Combine(neutral),
            });
        let outputs = parts
            .iter()
            .copied()
            .map(Output::Into)
            .chain(folds)
            .collect();
        let combine = self.flagged_combine(with);
        self.builder().with(
            With {
                axes,
                body,
                outputs,
                combine,
            },
            &[],
        )
    }

    /// Computes a piece chunk by chunk. It carries the parts, and then each fold's partial results.
    fn in_chunks(
        &mut self,
        plan: &Plan<'a>,
        rows: Axis,
        grain: Value,
        carried: Vec<Value>,
    ) -> Vec<Value> {
        self.each_chunk(rows, grain, carried, |this, chunk, own, carried| {
            let mut results = this.some_rows(plan, own, &carried[..plan.bases.len()]);
            for at in plan.bases.len()..carried.len() {
                results[at] = this.builder().update(carried[at], &[chunk], results[at]);
            }
            results
        })
    }

    fn combine_chunks(&mut self, plan: &Plan<'a>, partials: &[Value], chunks: Value) {
        let builder = self.builder();
        let gather = |&own: &Value| {
            let element = builder.element(own);
            let bytes = builder.index(element.bytes() as i64);
            call(builder, "partials", &[plan.job.handle, own, bytes])
                .array(Type::Array(element, vec![chunks]))
        };
        let all = partials.iter().map(gather).collect_vec();
        let axes = vec![builder.axis_to(chunks)];
        let body = self.over(&axes, |this, chunk| {
            all.iter()
                .map(|&partials| this.builder().sel(partials, chunk))
                .collect()
        });
        let combine = self.within(Default::default(), |this| this.flagged_combine(plan.with));
        let totals = self.builder().with(
            With {
                axes,
                body,
                outputs: plan.folds.clone(),
                combine,
            },
            &[],
        );
        let results = plan
            .with
            .outputs
            .iter()
            .zip(&plan.statement.results)
            .filter(|(output, _)| !output.is_array());
        results
            .zip(totals)
            .for_each(|((_, &old), new)| self.copier.bind(old, new));
    }
}
