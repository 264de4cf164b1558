//! Tests the affine checks of a nest once, before it starts.
//!
//!     for (i = 0; i < n; i++) a[i] = ..;   ==>   if (n <= len(a)) { the loop, unchecked } else { the plain loop }
//!
//! The guard implies each check that is dropped, and that no subscript wraps. The plain nest becomes a cold function,
//! which reports any error as it always would. Lest a valid program be sent there, a check that only some data reach is
//! left where it is, and where the guard may ask too much the plain nest is optimised too. Pays less by the checks than by
//! what they would forbid: reordering and raising the loops.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_analysis::{Contexts, Dependences, Loop, condition_facts};
use saccade_ir::*;

use super::cold::ColdCopies;
use super::extremes::Extremes;
use crate::pass::is_fill;

/// In statements.
const LONGEST_RUN: usize = 120;
/// A sum of indices with such small factors does not overflow unless it is a mistake.
const LARGEST_HARMLESS_FACTOR: i64 = 64;
const DEEPEST_BOUND: u32 = 3;

/// Guards the outermost nests, or with `is_late` those within loops that have stayed sequential. Gives which
/// functions have changed.
pub fn guard_nests(
    program: &mut Program,
    settings: &Settings,
    remarks: &mut Remarks,
    is_late: bool,
) -> Vec<bool> {
    let mut changed = Vec::new();
    for number in 0..program.functions.len() {
        let function = &program.functions[number];
        let has_checked_loop = function
            .body
            .any(&|statement| gains_from_a_guard(statement, &function.values));
        if function.cold || !has_checked_loop {
            changed.push(false);
            continue;
        }
        let mut guarder = Guarder {
            copier: Copier::new(function),
            contexts: Contexts::of(function),
            uses: function.use_counts(),
            settings,
            remarks,
            is_late,
            cold: ColdCopies::after(program),
            settled: None,
        };
        let mut guarded = guarder.rewrite();
        let cold = guarder.cold.functions;
        changed.push(!cold.is_empty() || is_late && guarded.body.size() < function.body.size());
        remove_dead_code(&mut guarded);
        program.functions[number] = guarded;
        program.functions.extend(cold);
    }
    changed.resize(program.functions.len(), false);
    changed
}

/// Whether the form overflows only by mistake.
fn is_harmless(form: &Affine, values: &Values) -> bool {
    let is_small = |&(atom, factor): &(Value, i64)| {
        factor.abs() <= LARGEST_HARMLESS_FACTOR
            && !matches!(
                values.definition(atom),
                Some(Expr::Binary(BinaryOp::Mul, ..))
            )
    };
    form.terms.iter().all(is_small) && form.constant.abs() < 1 << 20
}

fn has_work(body: &Region) -> bool {
    body.any(&|statement| {
        matches!(
            statement.op,
            Op::Check(_) | Op::Pure(Expr::Unary(UnaryOp::Wrap, _))
        )
    })
}

/// What the guard of a nest has settled.
#[derive(Default)]
struct Settled {
    /// The conditions that are left of each check.
    checks: FxHashMap<*const Statement, Vec<Value>>,
    wraps: FxHashSet<Value>,
    /// The remainders whose dividends are not negative.
    floors: FxHashSet<Value>,
    /// A valid program may well fail the guard, so the plain nest is optimised too.
    is_loose: bool,
}

struct Guarder<'g, 'a> {
    copier: Copier<'a>,
    contexts: Contexts,
    uses: Vec<u32>,
    settings: &'g Settings,
    remarks: &'g mut Remarks,
    is_late: bool,
    cold: ColdCopies,
    /// Present within a nest that gets no further guard.
    settled: Option<Settled>,
}

impl<'a> Rewriter<'a> for Guarder<'_, 'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        match (&self.settled, &statement.op) {
            (Some(settled), Op::Check(check))
                if settled.checks.contains_key(&std::ptr::from_ref(statement)) =>
            {
                let left = &settled.checks[&std::ptr::from_ref(statement)];
                let (left, values) = (self.copier.values(left), self.copier.values(&check.values));
                let whole = self.copier.value(check.condition);
                let left = self.copier.builder.all(left);
                self.copier
                    .builder
                    .check(left, check.message.clone(), values);
                self.copier.builder.assume(whole, true);
            }
            (Some(settled), &Op::Pure(Expr::Unary(UnaryOp::Wrap, inner)))
                if settled.wraps.contains(&statement.results[0]) =>
            {
                let inner = self.copier.value(inner);
                self.copier.bind(statement.results[0], inner);
            }
            (Some(settled), &Op::Pure(Expr::Binary(_, dividend, period)))
                if settled.floors.contains(&statement.results[0]) =>
            {
                let [dividend, period] = [dividend, period].map(|old| self.copier.value(old));
                let builder = self.builder();
                builder.assume_non_negative(builder.affine(dividend));
                builder.assume_non_negative(builder.affine(period) - 1);
                self.copy(statement);
            }
            (None, op) if op.is_loop() => {
                // A call within a loop would keep it from threads or lanes.
                let is_open = statement.effect() != Effect::None
                    || self.is_late && self.is_sequential(statement)
                    || !is_movable(statement);
                self.settled = if is_open {
                    None
                } else {
                    Some(Settled::default())
                };
                self.copy(statement);
                self.settled = None;
            }
            _ => self.copy(statement),
        }
    }

    fn contents(&mut self, region: &'a Region) -> Vec<Value> {
        let site = self.builder().site;
        let mut rest = &region.statements[..];
        while !rest.is_empty() {
            let (before, run) = if self.settled.is_none() {
                self.next_run(rest)
            } else {
                (rest.len(), 0)
            };
            self.each(&rest[..before]);
            let run = &rest[before..before + run];
            if !run.is_empty() && !self.guard(run) {
                self.each(run);
            }
            rest = &rest[before + run.len()..];
        }
        self.builder().site = site;
        self.copier.values(&region.results)
    }
}

fn is_movable(statement: &Statement) -> bool {
    statement.effect() == Effect::None
        && statement
            .op
            .regions()
            .all(|body| body.size() <= cost::LARGEST_NEST)
}

/// A with-loop does only if it has a window whose ends may wrap. The lanes deal with its other checks and wraps.
fn gains_from_a_guard(statement: &Statement, values: &Values) -> bool {
    let Op::With(with) = &statement.op else {
        return Loop::of(statement).is_some_and(|own| has_work(own.body));
    };
    let slides = |wrapped: Value| {
        values
            .affine(wrapped)
            .atoms()
            .any(|atom| with.body.params.contains(&atom))
    };
    with.body.statements.iter().any(|inner| {
        matches!(&inner.op, Op::With(window) if window.axes.iter().any(|axis| wraps_in(axis.upper, values, 0).into_iter().any(slides)))
    })
}

/// The operands of the wraps that a bound is the least or greatest of.
fn wraps_in(bound: Value, values: &Values, depth: u32) -> Vec<Value> {
    let of_atom = |atom: Value| match values.definition(atom) {
        Some(&Expr::Unary(UnaryOp::Wrap, inner)) => vec![inner],
        Some(&Expr::Binary(BinaryOp::Min | BinaryOp::Max, a, b)) if depth < DEEPEST_BOUND => {
            [a, b].map(|own| wraps_in(own, values, depth + 1)).concat()
        }
        _ => Vec::new(),
    };
    values.affine(bound).atoms().flat_map(of_atom).collect()
}

fn is_checked_nest(statement: &Statement, values: &Values) -> bool {
    let gains = |code: &Statement| gains_from_a_guard(code, values);
    statement.op.is_loop()
        && is_movable(statement)
        && (gains(statement) || statement.op.regions().any(|body| body.any(&gains)))
}

/// Whether it computes a scalar that cannot fault, and so may be built before the guard.
fn is_arithmetic(statement: &Statement, values: &Values) -> bool {
    match statement.op {
        Op::Pure(Expr::Binary(BinaryOp::Div | BinaryOp::Rem, _, by)) => {
            values.element(by).is_real() || values.as_integer(by).is_some_and(|by| by != 0)
        }
        Op::Pure(Expr::Sel(..)) => false,
        Op::Pure(_) => !values.ty(statement.results[0]).is_counted(),
        _ => false,
    }
}

impl<'a> Guarder<'_, 'a> {
    fn each(&mut self, statements: impl IntoIterator<Item = &'a Statement>) {
        for statement in statements {
            self.builder().site = statement.site;
            self.statement(statement);
        }
    }

    /// How many statements come before the next run of nests, and how many it has. Nests that share a guard can be
    /// folded into each other, and so can the constant arrays that they start from.
    fn next_run(&self, statements: &[Statement]) -> (usize, usize) {
        let values = &self.copier.source.values;
        let is_checked_nest = |own: &Statement| is_checked_nest(own, values);
        let Some(first) = statements.iter().position(is_checked_nest) else {
            return (statements.len(), 0);
        };
        let is_light = |own: &Statement| {
            is_fill(own)
                || is_arithmetic(own, values)
                || matches!(own.op, Op::Check(_) | Op::Pure(Expr::Reshape(_)))
        };
        let light = statements[..first]
            .iter()
            .rev()
            .take(LONGEST_RUN)
            .take_while(|own| is_light(own))
            .count();
        let start = (first - light..first)
            .find(|&at| is_fill(&statements[at]))
            .unwrap_or(first);
        let later = statements[first..]
            .iter()
            .take(if self.is_late { 1 } else { LONGEST_RUN });
        let length = later
            .take_while(|own| is_light(own) || is_checked_nest(own))
            .positions(is_checked_nest)
            .last()
            .unwrap_or(0)
            + 1;
        (start, first - start + length)
    }

    /// Builds the statements under a guard, or gives false if none would settle anything.
    fn guard(&mut self, run: &'a [Statement]) -> bool {
        let values = &self.copier.source.values;
        let (mut inside, mut guarded) = (FxHashSet::default(), Vec::new());
        for statement in run {
            let mut is_early = is_arithmetic(statement, values);
            statement.for_each_use(&mut |value| is_early &= !inside.contains(&value));
            if is_early {
                self.each([statement]);
            } else {
                inside.extend(
                    statement
                        .results
                        .iter()
                        .copied()
                        .chain(statement.op.regions().flat_map(Region::defined)),
                );
                guarded.push(statement);
            }
        }
        let (guard, settled) = Survey::run(&mut self.copier, &guarded, inside);
        let nests = guarded.iter().filter(|own| own.op.is_loop());
        let mut gains = !settled.wraps.is_empty();
        nests.clone().for_each(|nest| {
            nest.walk(&mut |inner| gains |= settled.checks.contains_key(&std::ptr::from_ref(inner)))
        });
        if !gains || self.builder().decide(guard) == Some(false) {
            return false;
        }
        nests
            .filter(|own| is_checked_nest(own, values))
            .for_each(|nest| {
                self.remarks.add(
                    nest.site,
                    "its subscripts are checked once, before it starts",
                )
            });
        let mut uses_within: FxHashMap<Value, u32> = FxHashMap::default();
        guarded.iter().for_each(|statement| {
            statement.for_each_use(&mut |value| *uses_within.entry(value).or_default() += 1)
        });
        let is_needed = |value: &Value| {
            self.uses[value.index()] > uses_within.get(value).copied().unwrap_or(0)
                || values.ty(*value).matches(&Type::INDEX)
        };
        let needed = guarded
            .iter()
            .flat_map(|statement| statement.results.iter().copied())
            .filter(is_needed)
            .collect_vec();
        let (is_loose, mut settled) = (settled.is_loose, Some(settled));
        let results = self.choose(guard, |this, holds| {
            if holds || is_loose {
                this.settled = Some(settled.take_if(|_| holds).unwrap_or_default());
                this.each(guarded.iter().copied());
                this.settled = None;
            } else {
                this.cold.call(&mut this.copier, &guarded, &needed);
            }
            this.copier.values(&needed)
        });
        self.bind_with_types_to(&needed, &results);
        true
    }

    fn is_sequential(&self, statement: &'a Statement) -> bool {
        match Loop::of(statement) {
            Some(root) => Dependences::of(
                root,
                self.contexts.around(root.body),
                &self.copier.source.values,
            )
            .roles(root, self.settings)
            .is_err(),
            None => matches!(statement.op, Op::While { .. }),
        }
    }
}

/// Finds the conditions of a guard.
struct Survey<'c, 'a> {
    extremes: Extremes<'c, 'a>,
    values: &'a Values,
    /// The atoms of checks and of loops' bounds.
    checked: FxHashSet<Value>,
    conditions: Vec<Value>,
    settled: Settled,
}

impl<'c, 'a> Survey<'c, 'a> {
    fn run(
        copier: &'c mut Copier<'a>,
        statements: &[&'a Statement],
        inside: FxHashSet<Value>,
    ) -> (Value, Settled) {
        let values = &copier.source.values;
        let mut forms = Vec::new();
        let mut note_forms = |statement: &Statement| match &statement.op {
            Op::Check(check) => _ = condition_facts(values, check.condition, true, &mut forms),
            Op::For { axis, .. } => {
                forms.extend([axis.lower, axis.upper].map(|end| values.affine(end)))
            }
            _ => {}
        };
        statements
            .iter()
            .for_each(|outer| outer.walk(&mut note_forms));
        let mut checked: FxHashSet<Value> = FxHashSet::default();
        let mut pending = forms.iter().flat_map(Affine::atoms).collect_vec();
        while let Some(atom) = pending.pop() {
            if let Some(expr @ (Expr::Unary(..) | Expr::Binary(BinaryOp::Mul, ..))) =
                values.definition(atom).filter(|_| checked.insert(atom))
            {
                expr.for_each_operand(|operand| pending.extend(values.affine(operand).atoms()));
            }
        }
        let extremes = Extremes::new(copier, inside, Vec::new());
        let mut survey = Self {
            extremes,
            values,
            checked,
            conditions: Vec::new(),
            settled: Settled::default(),
        };
        statements
            .iter()
            .for_each(|statement| survey.statement(statement, true));
        survey.unwrap_bounds(&forms);
        survey.settled.wraps = survey.extremes.idle_wraps;
        survey.settled.is_loose = survey.extremes.is_loose;
        (
            survey
                .extremes
                .copier
                .builder
                .all(survey.conditions.into_iter().unique()),
            survey.settled,
        )
    }

    /// Adds to the guard that the wraps from before the nest change nothing, so that the analysis sees through them.
    fn unwrap_bounds(&mut self, forms: &[Affine]) {
        let values = self.values;
        for atom in forms
            .iter()
            .flat_map(Affine::atoms)
            .unique()
            .filter(|atom| !self.extremes.inside.contains(atom))
        {
            if let Some(&Expr::Unary(UnaryOp::Wrap, inner)) = values.definition(atom)
                && is_harmless(&values.affine(inner), values)
            {
                let copier = &mut *self.extremes.copier;
                let (wrapped, inner) = (copier.value(atom), copier.value(inner));
                self.conditions
                    .push(copier.builder.binary(BinaryOp::Eq, wrapped, inner));
            }
        }
    }

    /// Adds to the guard that the forms are never negative, if all of them can be bounded.
    fn require(&mut self, forms: Vec<Affine>) -> bool {
        let conditions: Option<Vec<Value>> = forms
            .into_iter()
            .map(|form| self.extremes.never_negative(form))
            .collect();
        let builder = &self.extremes.copier.builder;
        let possible = conditions.filter(|conditions| {
            conditions
                .iter()
                .all(|&condition| builder.decide(condition) != Some(false))
        });
        possible
            .map(|conditions| self.conditions.extend(conditions))
            .is_some()
    }

    /// Whether the form is made of the indices of loops and of values from before the nest.
    fn is_affine(&self, form: &Affine) -> bool {
        form.atoms().all(|atom| {
            !self.extremes.inside.contains(&atom) || self.values.definition(atom).is_none()
        })
    }

    fn assume(&mut self, facts: Vec<Affine>) {
        let facts = facts
            .into_iter()
            .map(|fact| self.extremes.plain(fact).tightened())
            .collect_vec();
        self.extremes.facts.extend(facts);
    }

    /// `is_certain` tells that the facts say all about when the statement runs.
    fn statement(&mut self, statement: &'a Statement, is_certain: bool) {
        let (values, known) = (self.values, self.extremes.facts.len());
        let axes = match &statement.op {
            &Op::Pure(Expr::Unary(UnaryOp::Wrap, inner)) => {
                let form = self.extremes.plain(values.affine(inner));
                let is_wanted =
                    self.checked.contains(&statement.results[0]) || is_harmless(&form, values);
                if is_wanted
                    && self.require(vec![
                        form.clone() - Interval::INT.min,
                        -form + Interval::INT.max,
                    ])
                {
                    self.extremes.idle_wraps.insert(statement.results[0]);
                }
                return;
            }
            &Op::Pure(Expr::Binary(BinaryOp::Rem, dividend, period))
                if is_certain && values.element(dividend) == Scalar::Index =>
            {
                let [dividend, period] =
                    [dividend, period].map(|own| self.extremes.plain(values.affine(own)));
                if dividend.has_added_period(&period)
                    && self.is_affine(&dividend)
                    && self.require(vec![dividend, period - 1])
                {
                    self.settled.floors.insert(statement.results[0]);
                }
                return;
            }
            Op::Check(check) if is_certain => return self.check(statement, check.condition),
            Op::If {
                condition,
                then,
                otherwise,
            } => {
                for (branch, truth) in [(then, true), (otherwise, false)] {
                    let mut facts = Vec::new();
                    let is_exact = condition_facts(values, *condition, truth, &mut facts);
                    let bounds_an_index = |fact: &Affine| {
                        let latest = self
                            .extremes
                            .plain(fact.clone())
                            .terms
                            .into_iter()
                            .rfind(|term| self.extremes.inside.contains(&term.0));
                        latest.is_some_and(|(atom, factor)| {
                            values.definition(atom).is_none() && factor.abs() == 1
                        })
                    };
                    let is_certain = is_certain && is_exact && facts.iter().all(bounds_an_index);
                    self.assume(facts);
                    branch
                        .statements
                        .iter()
                        .for_each(|inner| self.statement(inner, is_certain));
                    self.extremes.facts.truncate(known);
                }
                return;
            }
            Op::For { axis, .. } => std::slice::from_ref(axis),
            Op::With(with) => &with.axes[..],
            _ => &[],
        };
        let Some(body) = statement.op.regions().next() else {
            return;
        };
        for (&index, axis) in body.params.iter().zip(axes) {
            let [lower, upper, index] =
                [axis.lower, axis.upper, index].map(|value| values.affine(value));
            self.assume(vec![
                upper.clone() - lower.clone() - 1,
                index.clone() - lower,
                upper - index - 1,
            ]);
        }
        body.statements
            .iter()
            .for_each(|inner| self.statement(inner, is_certain));
        self.extremes.facts.truncate(known);
    }

    fn check(&mut self, statement: &'a Statement, condition: Value) {
        let (mut pending, mut left, mut is_changed) = (vec![condition], Vec::new(), false);
        while let Some(part) = pending.pop() {
            let mut forms = Vec::new();
            if let Some(&Expr::Binary(BinaryOp::And, a, b)) = self.values.definition(part) {
                pending.extend([a, b]);
            } else if condition_facts(self.values, part, true, &mut forms) && self.require(forms) {
                is_changed = true;
            } else {
                left.push(part);
            }
        }
        if is_changed {
            self.settled.checks.insert(statement, left);
        }
    }
}
