//! A `for` loop whose iterations each write their own row, as a job.
//!
//!     for (i = 0; i < n; i++) { total += v[i]; totals[i] = total; }
//!
//! If the iterations are independent, all processes run theirs at once. Otherwise they form a *relay*: each runs its rows
//! once the one before has, and hands on the scalars and the rows at the border. That is no faster than one process, but
//! it keeps the order of the operations, and no process holds more than its part.

use itertools::Itertools;
use saccade_analysis::{Accesses, Loop};
use saccade_ir::*;

use crate::directing::Director;
use crate::job::{Job, Order, Outline};
use crate::reads::{Reads, Scope};
use crate::runtime::{call, shared};
use crate::shapes::*;
use crate::with_loops::{rounds_by_rows, wanted_chunk_rows};

/// How far from its own row an iteration may read an array that the loop updates.
const LONGEST_REACH: i64 = 8;

/// An array that the loop carries, and of which each iteration writes only its own row.
struct Owned {
    position: usize,
    axis: usize,
    versions: Vec<Value>,
}

pub struct RowLoop {
    owned: Vec<Owned>,
    /// The row of an iteration, less its index.
    offset: i64,
    reach: i64,
    pub is_parallel: bool,
    /// It needs nothing large but rows near its own.
    pub is_local: bool,
}

/// The rows, less the loop's index, that it writes of an array, and how far from those it reads.
fn written_row(
    root: Loop,
    accesses: &Accesses,
    position: usize,
    axis: usize,
) -> Option<(i64, i64)> {
    if accesses.irregular[position].is_some() {
        return None;
    }
    let offset = |subscripts: &[Affine]| {
        (subscripts.get(axis)?.clone() - Affine::atom(root.index())).as_constant()
    };
    let written = accesses
        .writes(position)
        .map(|write| offset(&write.subscripts))
        .all_equal_value()
        .ok()??;
    let mut distances = accesses
        .reads(position)
        .map(|read| Some((offset(&read.subscripts)? - written).abs()));
    let reach = distances.try_fold(0, |reach, distance| Some(distance?.max(reach)))?;
    if reach <= LONGEST_REACH {
        Some((written, reach))
    } else {
        None
    }
}

impl RowLoop {
    pub fn find(
        root: Loop,
        accesses: &Accesses,
        is_parallel: bool,
        values: &Values,
    ) -> Option<Self> {
        let (mut owned, mut rows, mut reach, mut largest_other) = (Vec::new(), Vec::new(), 0, 0);
        for (position, &param) in root.carried().iter().enumerate() {
            values.ty(param).element()?;
            let axis = axis_of_array(values, param);
            match written_row(root, accesses, position, axis).filter(|_| is_large(values, param)) {
                Some((offset, own_reach)) => {
                    let versions = accesses
                        .variables
                        .iter()
                        .filter(|(_, variable)| **variable == position);
                    owned.push(Owned {
                        position,
                        axis,
                        versions: versions.map(|(&version, _)| version).collect(),
                    });
                    rows.push((offset, axis, values.extents(param)[axis]));
                    reach = reach.max(own_reach);
                }
                None => largest_other = largest_other.max(degree_of_array(values, param)),
            }
        }
        let is_version = |value: Value| owned.iter().any(|own| own.versions.contains(&value));
        let mixes_arrays = |inner: &Statement| match &inner.op {
            Op::With(with) => {
                let arrays = with.outputs.iter().filter(|output| output.is_array());
                !arrays
                    .map(|output| output.operand().is_some_and(is_version))
                    .all_equal()
            }
            _ => false,
        };
        if !rows.iter().all_equal() || root.body.any(&mixes_arrays) {
            return None;
        }
        let is_parallel = is_parallel && owned.len() == root.inits.len();
        let mut found = Self {
            owned,
            offset: rows.first().map_or(0, |row| row.0),
            reach,
            is_parallel,
            is_local: false,
        };
        let reads = found.reads(root, values, &|array| is_large(values, array));
        let moving = reads
            .windows
            .iter()
            .filter(|window| window.formula.moves())
            .map(|window| window.array);
        let cut = moving.chain(found.owned.iter().map(|own| root.inits[own.position]));
        let largest = cut.map(|array| degree_of_array(values, array)).max()?;
        found.is_local = largest_other == 0
            && reads.gathered.is_empty()
            && reads.windows.iter().all(|window| window.formula.moves());
        if largest > largest_other {
            Some(found)
        } else {
            None
        }
    }

    fn reads(&self, root: Loop, values: &Values, is_cut: &dyn Fn(Value) -> bool) -> Reads {
        Scope::new(
            root.statement,
            Affine::atom(root.index()) + self.offset,
            root.axis.upper,
            values,
        )
        .reads(is_cut, &[], 0)
    }

    fn axis_at(&self, position: usize) -> Option<usize> {
        self.owned
            .iter()
            .find(|own| own.position == position)
            .map(|own| own.axis)
    }
}

impl<'a> Director<'a> {
    pub fn row_loop(&mut self, statement: &'a Statement, rows: &RowLoop) {
        let root = Loop::of(statement).expect("it is a counted loop");
        let looped = self.copier.axis(root.axis);
        let [lower, upper] =
            [looped.lower, looped.upper].map(|end| self.builder().plus(end, rows.offset));
        let looped = Axis { lower, upper };
        let domain = rows.owned.first().map_or(looped, |own| {
            let end = self
                .copier
                .value(self.values.extents(root.inits[own.position])[own.axis]);
            self.builder().axis_to(end)
        });
        // An iteration whose row is outside the arrays belongs to no process.
        let builder = self.builder();
        let inside = [
            builder.affine(lower) - builder.affine(domain.lower),
            builder.affine(domain.upper) - builder.affine(upper),
        ];
        let inside = inside.map(|form| builder.non_negative(form));
        let is_inside = builder.all(inside);
        let results = self.choose(is_inside, |this, is_inside| {
            if is_inside {
                return this.row_jobs(root, rows, domain, looped);
            }
            this.unexplained_plain(statement)
        });
        self.receive_all(statement, &results);
    }

    fn row_jobs(
        &mut self,
        root: Loop<'a>,
        rows: &RowLoop,
        domain: Axis,
        looped: Axis,
    ) -> Vec<Value> {
        let reads = rows.reads(root, self.values, &|array| self.is_cut(array));
        self.gather_for(&reads);
        // A margin would move the chunks' bounds, so a loop that has one leaves its rows to a relay.
        let has_chunks = rows.is_parallel && rounds_by_rows(root.body, &[], self.values);
        let order = match (rows.is_parallel, has_chunks) {
            (true, false) => Order::Rising,
            (true, true) if rows.reach == 0 => Order::Chunks,
            _ => Order::Relay,
        };
        let (weight, chunk_rows) = (
            weight(&mut self.copier, root.body),
            wanted_chunk_rows(has_chunks, self.settings),
        );
        let outline = Outline {
            domain,
            looped,
            weight,
            chunk_rows,
            order,
        };
        let inits = root
            .inits
            .iter()
            .enumerate()
            .map(|(position, &init)| self.passed(init, rows.axis_at(position).is_some()))
            .collect_vec();
        let results = if order != Order::Relay {
            self.remark(
                root.site(),
                "cut among the processes, each of which runs the iterations that write its rows",
            );
            self.leg(root, rows, &outline, &reads, None, inits).1
        } else {
            self.remark(root.site(), "cut, but the processes run their rows one after another, as each iteration needs an earlier one");
            self.relay(root, rows, &outline, &reads, inits)
        };
        let results = root.statement.results.iter().zip(results).enumerate().map(
            |(position, (&old, new))| {
                if rows.axis_at(position).is_some() {
                    return new;
                }
                self.cuts.remove(&old);
                self.copier.bind(old, new);
                self.passed(old, is_large(self.values, old))
            },
        );
        results.collect()
    }

    fn relay(
        &mut self,
        root: Loop<'a>,
        rows: &RowLoop,
        outline: &Outline,
        reads: &Reads,
        inits: Vec<Value>,
    ) -> Vec<Value> {
        let builder = self.builder();
        let inits = [vec![builder.bool(true), builder.index(0)], inits].concat();
        builder.open_while();
        let params = inits
            .iter()
            .map(|&init| builder.param(builder.ty(init).clone()))
            .collect_vec();
        let runner = params[1];
        let (runners, ends) = self.leg(
            root,
            rows,
            outline,
            reads,
            Some(runner),
            params[2..].to_vec(),
        );
        let builder = self.builder();
        let (one, next) = (builder.index(1), builder.plus(runner, 1));
        let (is_shared, goes_on) = (builder.less(one, runners), builder.less(next, runners));
        let ends = self.choose(is_shared, |this, is_shared| {
            if !is_shared {
                return ends.clone();
            }
            call(this.builder(), "agree", &[]).finish();
            let share = |(position, &end): (usize, &Value)| match rows.axis_at(position) {
                Some(_) => end,
                None => shared(this.builder(), runner, end),
            };
            ends.iter().enumerate().map(share).collect()
        });
        let body = self.builder().close([vec![goes_on, next], ends].concat());
        self.builder()
            .push_loop(Op::While { inits, body })
            .split_off(2)
    }

    /// One job: of all processes, or of the runner. Gives how many share the rows, and the new carried values.
    fn leg(
        &mut self,
        root: Loop<'a>,
        rows: &RowLoop,
        outline: &Outline,
        reads: &Reads,
        runner: Option<Value>,
        mut carried: Vec<Value>,
    ) -> (Value, Vec<Value>) {
        let handle = self.describe(outline);
        let builder = self.builder();
        let margin = [handle, builder.index(rows.reach), builder.bool(false)];
        call(builder, "margin", &margin).finish();
        if let Some(runner) = runner {
            call(builder, "runner", &[handle, runner]).finish();
        }
        for own in &rows.owned {
            self.updates(
                handle,
                carried[own.position],
                root.inits[own.position],
                own.axis,
            );
        }
        let overwritten = rows
            .owned
            .iter()
            .map(|own| root.inits[own.position])
            .collect_vec();
        let job = self.begin(handle, &reads.windows, &overwritten);
        for own in &rows.owned {
            carried[own.position] = self.own_part(
                job,
                carried[own.position],
                root.inits[own.position],
                own.axis,
            );
        }
        let chunks = (outline.order == Order::Chunks)
            .then(|| call(self.builder(), "chunks", &[handle]).indices());
        let mut carried = self.pieces(
            job,
            outline.looped,
            reads,
            carried,
            |this, piece, carried| match chunks {
                Some([grain, _, _]) => {
                    this.each_chunk(piece, grain, carried, |this, _, own, carried| {
                        this.iterations(root, rows, job, own, carried)
                    })
                }
                None => this.iterations(root, rows, job, piece, carried),
            },
        );
        let runners = self.end(job);
        for own in &rows.owned {
            carried[own.position] = self.result(job, carried[own.position], own.axis);
        }
        (runners, carried)
    }

    fn iterations(
        &mut self,
        root: Loop<'a>,
        rows: &RowLoop,
        job: Job,
        piece: Axis,
        carried: Vec<Value>,
    ) -> Vec<Value> {
        let mut types = Vec::new();
        for own in &rows.owned {
            self.redirects().shifted.extend(
                own.versions
                    .iter()
                    .map(|&version| (version, (own.axis, job.first))),
            );
            types.push((
                own.versions.clone(),
                self.builder().ty(carried[own.position]).clone(),
            ));
        }
        self.copier.retype(types);
        let whole = self.copier.axis(root.axis);
        let results = self.repeat(piece, carried, |this, row, carried| {
            let builder = this.builder();
            if rows.is_parallel {
                builder.declare_unordered();
            }
            let index =
                builder.from_affine(builder.affine(row) + builder.affine(job.first) - rows.offset);
            builder.assume_within(index, whole);
            this.inline(root.body, &[vec![index], carried].concat())
        });
        self.copier.retype(None);
        results
    }
}
