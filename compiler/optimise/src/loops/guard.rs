//! Tests the affine checks of a nest once, before it starts.
//!
//!     for (i = 0; i < n; i++) a[i] = ..;   ==>   if (n <= len(a)) { the loop, unchecked } else { the plain loop }
//!
//! The guard implies each check that is dropped, and that no subscript wraps. The plain nest becomes a cold function,
//! which reports any error as it always would. A check that only some data reach is left where it is, lest a valid
//! program be sent there. Pays less by the checks than by what they would forbid: reordering and raising the loops.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_analysis::{Contexts, Dependences, Loop, condition_facts};
use saccade_ir::*;

use super::LARGEST_NEST;
use super::extremes::Extremes;

/// A sum of indices with such small factors does not overflow unless it is a mistake.
const LARGEST_HARMLESS_FACTOR: i64 = 64;

/// Guards the outermost nests, or with `is_late` those within loops that have stayed sequential. Gives which
/// functions have changed.
pub fn guard_nests(program: &mut Program, settings: &Settings, remarks: &mut Remarks, is_late: bool) -> Vec<bool> {
    let mut changed = Vec::new();
    for number in 0..program.functions.len() {
        let function = &program.functions[number];
        let has_checked_loop = function.body.any(&|statement| Loop::of(statement).is_some_and(|own| has_work(own.body)));
        if function.cold || !has_checked_loop {
            changed.push(false);
            continue;
        }
        let mut guarder = Guarder {
            copier: Copier::new(function),
            contexts: Contexts::of(function),
            settings,
            remarks,
            is_late,
            first_cold: program.functions.len(),
            cold: Vec::new(),
            settled: None,
        };
        let mut guarded = guarder.rewrite();
        let cold = guarder.cold;
        changed.push(!cold.is_empty() || is_late && guarded.body.size() < function.body.size());
        remove_dead_code(&mut guarded);
        program.functions[number] = guarded;
        program.functions.extend(cold);
    }
    changed.resize(program.functions.len(), false);
    changed
}

fn has_work(body: &Region) -> bool {
    body.any(&|statement| matches!(statement.op, Op::Check(_) | Op::Pure(Expr::Unary(UnaryOp::Wrap, _))))
}

/// What the guard of a nest has settled.
#[derive(Default)]
struct Settled {
    /// The conditions that are left of each check.
    checks: FxHashMap<*const Statement, Vec<Value>>,
    wraps: FxHashSet<Value>,
}

struct Guarder<'g, 'a> {
    copier: Copier<'a>,
    contexts: Contexts,
    settings: &'g Settings,
    remarks: &'g mut Remarks,
    is_late: bool,
    first_cold: usize,
    cold: Vec<Function>,
    /// Present within a nest that gets no further guard.
    settled: Option<Settled>,
}

impl<'a> Rewriter<'a> for Guarder<'_, 'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        match (&self.settled, &statement.op) {
            (Some(settled), Op::Check(check)) if let Some(left) = settled.checks.get(&std::ptr::from_ref(statement)) => {
                let (left, values) = (self.copier.values(left), self.copier.values(&check.values));
                let whole = self.copier.value(check.condition);
                let left = self.copier.builder.all(left);
                self.copier.builder.check(left, check.message.clone(), values);
                self.copier.builder.assume(whole, true);
            }
            (Some(settled), &Op::Pure(Expr::Unary(UnaryOp::Wrap, inner))) if settled.wraps.contains(&statement.results[0]) => {
                let inner = self.copier.value(inner);
                self.copier.bind(statement.results[0], inner);
            }
            (None, op) if op.is_loop() && statement.effect() == Effect::None && op.regions().all(|body| body.size() <= LARGEST_NEST) => {
                self.nest(statement)
            }
            _ => self.copy(statement),
        }
    }
}

impl<'a> Guarder<'_, 'a> {
    fn nest(&mut self, statement: &'a Statement) {
        let is_for = |code: &Statement| Loop::of(code).is_some_and(|own| has_work(own.body));
        let is_checked = is_for(statement) || statement.op.regions().any(|body| body.any(&is_for));
        let (guard, settled) = if is_checked { Survey::run(&mut self.copier, statement) } else { (self.builder().bool(true), Settled::default()) };
        if settled.checks.is_empty() && settled.wraps.is_empty() || self.builder().decide(guard) == Some(false) {
            // A call within a loop would keep it from threads or lanes.
            self.settled = if self.is_late && self.is_sequential(statement) { None } else { Some(Settled::default()) };
            self.copy(statement);
            self.settled = None;
            return;
        }
        self.remarks.add(statement.site, "its subscripts are checked once, before it starts");
        let mut settled = Some(settled);
        let results = self.choose(guard, |this, holds| {
            if holds {
                this.settled = settled.take();
                this.copy(statement);
                this.settled = None;
            } else {
                this.call_cold_copy(statement);
            }
            this.copier.values(&statement.results)
        });
        self.bind_with_types(statement, &results);
    }

    fn is_sequential(&self, statement: &'a Statement) -> bool {
        match Loop::of(statement) {
            Some(root) => Dependences::of(root, self.contexts.around(root.body), &self.copier.source.values).roles(root, self.settings).is_err(),
            None => matches!(statement.op, Op::While { .. }),
        }
    }

    fn call_cold_copy(&mut self, statement: &'a Statement) {
        let source = self.copier.source;
        let alone = Region { params: Vec::new(), statements: vec![statement.clone()], results: statement.results.clone() };
        let free = alone.free_values(&source.values);
        let mut copier = Copier::new(source);
        copier.params(&free);
        copier.builder.site = statement.site;
        copier.copy(statement);
        let results = copier.values(&statement.results);
        let copy = copier.builder.finish(source.name.clone(), source.site, source.library, results);
        let function = FunctionId((self.first_cold + self.cold.len()) as u32);
        self.cold.push(Function { noinline: true, cold: true, ..copy });
        let arguments = self.copier.values(&free);
        self.copier.push_like(statement, Op::Call { function, arguments, effect: Effect::None });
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
    fn run(copier: &'c mut Copier<'a>, nest: &'a Statement) -> (Value, Settled) {
        let values = &copier.source.values;
        let mut forms = Vec::new();
        nest.walk(&mut |statement| match &statement.op {
            Op::Check(check) => _ = condition_facts(values, check.condition, true, &mut forms),
            Op::For { axis, .. } => forms.extend([axis.lower, axis.upper].map(|end| values.affine(end))),
            _ => {}
        });
        let mut checked: FxHashSet<Value> = FxHashSet::default();
        let mut pending = forms.iter().flat_map(Affine::atoms).collect_vec();
        while let Some(atom) = pending.pop() {
            if let Some(expr @ (Expr::Unary(..) | Expr::Binary(BinaryOp::Mul, ..))) = values.definition(atom).filter(|_| checked.insert(atom)) {
                expr.for_each_operand(|operand| pending.extend(values.affine(operand).atoms()));
            }
        }
        let inside = nest.op.regions().flat_map(Region::defined).collect();
        let extremes = Extremes { copier, inside, facts: Vec::new(), idle_wraps: FxHashSet::default() };
        let mut survey = Self { extremes, values, checked, conditions: Vec::new(), settled: Settled::default() };
        survey.statement(nest, true);
        survey.settled.wraps = survey.extremes.idle_wraps;
        (survey.extremes.copier.builder.all(survey.conditions.into_iter().unique()), survey.settled)
    }

    /// Adds to the guard that the forms are never negative, if all of them can be bounded.
    fn require(&mut self, forms: Vec<Affine>) -> bool {
        let conditions: Option<Vec<Value>> = forms.into_iter().map(|form| self.extremes.never_negative(form)).collect();
        let builder = &self.extremes.copier.builder;
        let possible = conditions.filter(|conditions| conditions.iter().all(|&condition| builder.decide(condition) != Some(false)));
        possible.map(|conditions| self.conditions.extend(conditions)).is_some()
    }

    fn assume(&mut self, facts: Vec<Affine>) {
        let facts = facts.into_iter().map(|fact| self.extremes.plain(fact).tightened()).collect_vec();
        self.extremes.facts.extend(facts);
    }

    /// `is_certain` tells that the facts say all about when the statement runs.
    fn statement(&mut self, statement: &'a Statement, is_certain: bool) {
        let (values, known) = (self.values, self.extremes.facts.len());
        let axes = match &statement.op {
            &Op::Pure(Expr::Unary(UnaryOp::Wrap, inner)) => {
                let form = self.extremes.plain(values.affine(inner));
                let is_harmless = |&(atom, factor): &(Value, i64)| {
                    factor.abs() <= LARGEST_HARMLESS_FACTOR && !matches!(values.definition(atom), Some(Expr::Binary(BinaryOp::Mul, ..)))
                };
                let is_wanted = self.checked.contains(&statement.results[0]) || form.terms.iter().all(is_harmless) && form.constant.abs() < 1 << 20;
                if is_wanted && self.require(vec![form.clone() - Interval::INT.min, -form + Interval::INT.max]) {
                    self.extremes.idle_wraps.insert(statement.results[0]);
                }
                return;
            }
            Op::Check(check) if is_certain => return self.check(statement, check.condition),
            Op::If { condition, then, otherwise } => {
                for (branch, truth) in [(then, true), (otherwise, false)] {
                    let mut facts = Vec::new();
                    let is_exact = condition_facts(values, *condition, truth, &mut facts);
                    let bounds_an_index = |fact: &Affine| {
                        let latest = self.extremes.plain(fact.clone()).terms.into_iter().rfind(|term| self.extremes.inside.contains(&term.0));
                        latest.is_some_and(|(atom, factor)| values.definition(atom).is_none() && factor.abs() == 1)
                    };
                    let is_certain = is_certain && is_exact && facts.iter().all(bounds_an_index);
                    self.assume(facts);
                    branch.statements.iter().for_each(|inner| self.statement(inner, is_certain));
                    self.extremes.facts.truncate(known);
                }
                return;
            }
            Op::For { axis, .. } => std::slice::from_ref(axis),
            Op::With(with) => &with.axes[..],
            _ => &[],
        };
        let Some(body) = statement.op.regions().next() else { return };
        for (&index, axis) in body.params.iter().zip(axes) {
            let [lower, upper, index] = [axis.lower, axis.upper, index].map(|value| values.affine(value));
            self.assume(vec![upper.clone() - lower.clone() - 1, index.clone() - lower, upper - index - 1]);
        }
        body.statements.iter().for_each(|inner| self.statement(inner, is_certain));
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
