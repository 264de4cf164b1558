//! Reverse mode. A region is first *recorded*: it runs as it is, and keeps what its loops and branches will need. Then
//! it is *unwound*: its statements, last first, pass the adjoints of their results on to their operands.
//!
//! The body of a loop is recorded again in each iteration of the loop that unwinds it, after Futhark's reverse mode
//! (Schenck, Rønning, Henriksen and Oancea, 2022). Everything is recorded as if it were needed. What is not dies as
//! dead code, so a linear loop keeps nothing.

mod adjoints;
mod branches;
mod calls;
mod carried;
mod checkpoints;
mod checks;
mod gathers;
mod loops;
mod nests;
mod padding;
mod tapes;
mod terms;
mod trails;
mod with_loops;

use std::cell::OnceCell;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_analysis::Contexts;
use saccade_ir::*;

use self::adjoints::Adjoint;
use self::branches::Arm;
use self::loops::History;
pub use self::nests::{Nest, is_worth_storing};
use self::terms::Term;
use crate::activity::Activity;
use crate::arrays::{param_with_extents, zeros_like};
use crate::requests::{Requests, Use};
use crate::slopes::{Operation, Slopes, operands};
use crate::{Job, Obstacle, Outcome};

/// An operation of this many cycles is worth keeping the result of.
pub const COSTLY_CYCLES: u64 = 6;

/// Gives the unfinished function and its results.
pub fn build(
    job: Job,
    slopes: &mut Slopes,
    requests: &mut Requests,
) -> Outcome<(Builder, Vec<Value>)> {
    let (body, request) = (&job.source.body, job.request);
    let mut reverse = Reverse {
        copier: Copier::new(job.source),
        values: &job.source.values,
        activity: job.activity,
        is_optimised: job.is_optimised,
        fuses: job.fuses,
        slopes,
        requests,
        contexts: OnceCell::new(),
        adjoints: FxHashMap::default(),
        captured: FxHashSet::default(),
        redirected: FxHashMap::default(),
        settled: FxHashSet::default(),
        known: FxHashMap::default(),
        skips_checks: false,
        keeps_reads: false,
        sequential_depth: 0,
        refusal: None,
    };
    reverse.copier.params(&body.params);
    let outputs = request
        .outputs
        .iter()
        .map(|&at| body.results[at])
        .collect_vec();
    let inputs = request
        .inputs
        .iter()
        .map(|&at| body.params[at])
        .collect_vec();
    let values = reverse.values;
    let seed = |&output: &Value| {
        param_with_extents(
            reverse.builder(),
            values.element(output),
            values.extents(output).len(),
        )
    };
    let seeds = outputs.iter().map(seed).collect_vec();
    let is_callee = request.used_as == Use::Callee;
    for &array in inputs
        .iter()
        .filter(|&&input| is_callee && values.ty(input).is_counted())
    {
        let ty = reverse.copier.ty(array);
        let so_far = reverse.builder().param(ty);
        reverse.adjoints.insert(array, Adjoint::stored(so_far));
    }
    reverse.there_and_back(
        &body.statements.iter().collect_vec(),
        &outputs,
        &seeds.into_iter().map(Some).collect_vec(),
    );
    let mut results = if is_callee {
        Vec::new()
    } else {
        reverse.copier.values(&body.results)
    };
    results.extend(inputs.iter().map(|&input| reverse.take_or_zeros(input)));
    match reverse.refusal {
        Some(refusal) => Err(refusal),
        None => Ok((reverse.copier.builder, results)),
    }
}

struct Reverse<'a> {
    copier: Copier<'a>,
    values: &'a Values,
    activity: &'a Activity,
    is_optimised: bool,
    fuses: bool,
    slopes: &'a mut Slopes,
    requests: &'a mut Requests,
    contexts: OnceCell<Contexts>,
    /// What the region that is being unwound has added up for each old value.
    adjoints: FxHashMap<Value, Adjoint>,
    /// The selections that keep their adjoints, which a gather then takes to their arrays.
    captured: FxHashSet<Value>,
    /// The selections from an array that a loop updates which can read this new array instead.
    redirected: FxHashMap<Value, Value>,
    /// The versions of the arrays whose selections are all redirected.
    settled: FxHashSet<Value>,
    /// Old values that need not be computed again.
    known: FxHashMap<Value, Value>,
    /// The checks of the code that is being recorded have been made.
    skips_checks: bool,
    /// An array may be updated before a branch is unwound, so the branch must not read it again.
    keeps_reads: bool,
    /// How many sequential loops are being unwound.
    sequential_depth: usize,
    refusal: Option<(Obstacle, Site)>,
}

/// What recording a statement keeps, besides its results.
#[derive(Clone)]
enum Record {
    Nothing,
    Branch(Box<[Arm; 2]>),
    Loop(History),
    /// Those of a call's one active result, by each active argument.
    Slopes(Vec<Value>),
}

impl<'a> Rewriter<'a> for Reverse<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        match &statement.op {
            Op::Pure(_) if self.known.contains_key(&statement.results[0]) => {
                self.copier
                    .bind(statement.results[0], self.known[&statement.results[0]]);
            }
            Op::Pure(Expr::Sel(_, subscripts) | Expr::Slice(_, subscripts))
                if self.redirected.contains_key(&statement.results[0]) =>
            {
                let (array, index) = (
                    self.redirected[&statement.results[0]],
                    self.copier.values(subscripts),
                );
                let part = self.builder().sel(array, &index);
                self.copier.bind(statement.results[0], part);
            }
            Op::Check(check) if self.skips_checks => {
                let condition = self.copier.value(check.condition);
                self.builder().assume(condition, true);
            }
            _ => self.copy(statement),
        }
    }
}

impl<'a> Reverse<'a> {
    /// Records statements, gives `results` their seeds, and unwinds the statements.
    fn there_and_back(
        &mut self,
        statements: &[&'a Statement],
        results: &[Value],
        seeds: &[Option<Value>],
    ) {
        let record = |(position, &statement): (usize, &&'a Statement)| {
            // Nothing else needs a last branch, so it is recorded only where it is unwound.
            let is_last_branch =
                position + 1 == statements.len() && matches!(statement.op, Op::If { .. });
            if is_last_branch
                && !self.keeps_reads
                && !statement
                    .op
                    .regions()
                    .any(|arm| arm.has_loop() || arm.has_call())
            {
                self.at(statement.site, |this| this.statement(statement));
                return Record::Nothing;
            }
            self.record(statement)
        };
        let records = statements.iter().enumerate().map(record).collect_vec();
        self.back(statements, records, results, seeds);
    }

    fn back(
        &mut self,
        statements: &[&'a Statement],
        records: Vec<Record>,
        results: &[Value],
        seeds: &[Option<Value>],
    ) {
        for (&result, &seed) in results.iter().zip(seeds) {
            seed.into_iter().for_each(|seed| self.add(result, seed));
        }
        for (statement, record) in statements.iter().zip(records).rev() {
            if statement
                .results
                .iter()
                .any(|result| self.adjoints.contains_key(result))
            {
                self.at(statement.site, |this| this.unwind(statement, record));
            }
        }
    }

    fn at<T>(&mut self, site: Site, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.builder().site, site);
        let built = build(self);
        self.builder().site = outer;
        built
    }

    fn record(&mut self, statement: &'a Statement) -> Record {
        let is_active = self.activity.has_any(&statement.results);
        self.at(statement.site, |this| match &statement.op {
            Op::If {
                condition,
                then,
                otherwise,
            } if is_active => this.record_branch(statement, *condition, [then, otherwise]),
            Op::Call { .. } if this.has_few_slopes(statement) => {
                Record::Slopes(this.record_slopes(statement))
            }
            Op::For { .. } | Op::While { .. } if is_active => {
                Record::Loop(this.record_loop(statement))
            }
            _ => {
                this.statement(statement);
                Record::Nothing
            }
        })
    }

    fn unwind(&mut self, statement: &'a Statement, record: Record) {
        match (&statement.op, record) {
            (Op::Pure(_), _) if self.captured.contains(&statement.results[0]) => {}
            (Op::Pure(expr), _) => self.unwind_expression(expr, statement.results[0]),
            (&Op::Hide(value), _) => {
                let adjoint = self.take_or_zeros(statement.results[0]);
                self.add(value, adjoint);
            }
            (Op::With(with), _) => self.unwind_with_loop(statement, with),
            (
                Op::If {
                    condition,
                    then,
                    otherwise,
                },
                record,
            ) => self.unwind_branch(statement, *condition, [then, otherwise], record),
            (Op::Call { arguments, .. }, Record::Slopes(slopes)) => {
                self.unwind_slopes(statement, arguments, &slopes)
            }
            (_, Record::Loop(history)) => self.unwind_loop(statement, history),
            (
                &Op::Call {
                    function,
                    ref arguments,
                    effect,
                },
                _,
            ) => self.unwind_call(statement, function, arguments, effect),
            (op, _) => unreachable!("{op:?} is never active"),
        }
    }

    fn unwind_expression(&mut self, expr: &Expr, result: Value) {
        if let &Expr::Reshape(array) = expr {
            return self.unwind_reshape(array, result);
        }
        let adjoint = self.take_or_zeros(result);
        match expr {
            Expr::Pack(elements) => {
                // The adjoint's own extents may be variables that a check has shown to equal these constants.
                let ty = self.copier.ty(result);
                let adjoint = self.builder().reshape(adjoint, ty.extents());
                let adjoints = self.builder().unpack(adjoint);
                elements
                    .iter()
                    .zip(adjoints)
                    .for_each(|(&element, adjoint)| self.add(element, adjoint));
            }
            Expr::Sel(array, subscripts) | Expr::Slice(array, subscripts) => {
                let index = self.copier.values(subscripts);
                let term = Term::at(self.builder(), &index, adjoint);
                self.add_term(*array, term);
            }
            Expr::Update(array, subscripts, new) => {
                let index = self.copier.values(subscripts);
                let b = self.builder();
                let part = b.sel(adjoint, &index);
                let nothing = zeros_like(b, part);
                let rest = b.update(adjoint, &index, nothing);
                self.add(*array, rest);
                self.add(*new, part);
            }
            &Expr::Resize(array, first, kept) => {
                let [first, kept] = [first, kept].map(|rows| self.copier.value(rows));
                let term = Term::rows(self.builder(), adjoint, first, kept);
                self.add_term(array, term);
            }
            _ => {
                let old = operands(expr);
                let operation = Operation {
                    expr,
                    operands: self.copier.values(&old),
                    result: self.copier.value(result),
                };
                for position in self.activity.positions(&old) {
                    let b = &mut self.copier.builder;
                    let share = self.slopes.apply(b, &operation, position, adjoint);
                    let share = b.convert(share, self.values.element(old[position]));
                    self.add(old[position], share);
                }
            }
        }
    }

    /// The active values that a statement's regions take from outside.
    fn free_active(&self, statement: &Statement) -> Vec<Value> {
        let free = statement
            .op
            .regions()
            .flat_map(|region| region.free_values(self.values));
        free.filter(|&value| self.activity.has(value))
            .unique()
            .collect()
    }

    /// Unwinds a region that starts with no adjoints.
    fn apart<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::take(&mut self.adjoints);
        let built = build(self);
        self.adjoints = outer;
        built
    }
}
