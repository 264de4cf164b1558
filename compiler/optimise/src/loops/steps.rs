//! Tests before a nest that no counter in it can step past the largest `int`, so that its loops can be counted.
//!
//!     for (i = 0; i < n; i += k) ..   ==>   if (k > 0 && n + k fits) { the same loop } else { a cold copy of it }
//!
//! Always legal, as both branches hold the same code. The test stands before the outermost loop that leaves the bound and
//! the step as they are, so that the nest stays in one piece. Within a counted loop the other copy stays in place, as a call
//! would hide its accesses from that loop's analysis.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_ir::*;

use super::cold::ColdCopies;
use super::loop_tests::find_tests;

/// The room that is asked for above a bound. It is one number for all constant steps, so that loops share their test.
const ROOM: i64 = 1 << 20;

/// Gives which functions have changed.
pub fn guard_steps(program: &mut Program) -> Vec<bool> {
    let mut changed = Vec::new();
    for number in 0..program.functions.len() {
        let function = &program.functions[number];
        let is_wanted =
            !function.cold && function.body.any(&|own| has_counter(own, &function.values));
        changed.push(is_wanted);
        if is_wanted {
            let mut guarder = StepGuarder {
                copier: Copier::new(function),
                cold: ColdCopies::after(program),
                is_in_counted_loop: false,
            };
            let guarded = guarder.rewrite();
            let cold = guarder.cold.functions;
            program.functions[number] = guarded;
            program.functions.extend(cold);
        }
    }
    changed.resize(program.functions.len(), false);
    changed
}

fn has_counter(statement: &Statement, values: &Values) -> bool {
    matches!(&statement.op, Op::While { body, .. } if body.effect() == Effect::None && find_tests(body, values).is_some())
}

struct StepGuarder<'a> {
    copier: Copier<'a>,
    cold: ColdCopies,
    /// Whether the innermost loop around the statement is one.
    is_in_counted_loop: bool,
}

impl<'a> Rewriter<'a> for StepGuarder<'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        let was_in_counted_loop = self.is_in_counted_loop;
        if statement.op.is_loop() {
            self.is_in_counted_loop = !matches!(statement.op, Op::While { .. });
        }
        self.guard(statement, was_in_counted_loop);
        self.is_in_counted_loop = was_in_counted_loop;
    }
}

impl<'a> StepGuarder<'a> {
    fn guard(&mut self, statement: &'a Statement, is_in_counted_loop: bool) {
        let is_small = statement
            .op
            .regions()
            .all(|body| body.size() <= cost::LARGEST_NEST);
        if !statement.op.is_loop() || statement.effect() != Effect::None || !is_small {
            return self.copy(statement);
        }
        let (inside, mut conditions) = (
            statement.op.regions().flat_map(Region::defined).collect(),
            Vec::new(),
        );
        self.collect(statement, &inside, &mut Vec::new(), &mut conditions);
        let builder = self.builder();
        let open = conditions
            .into_iter()
            .unique()
            .filter(|&own| builder.decide(own).is_none())
            .collect_vec();
        if open.is_empty() {
            return self.copy(statement);
        }
        let guard = builder.all(open);
        let is_short = statement
            .op
            .regions()
            .all(|body| body.size() <= cost::SMALL_BODY);
        let results = self.choose(guard, |this, holds| {
            match holds {
                true => this.copy_without_idle_wraps(statement),
                false if is_in_counted_loop && is_short => this.copier.copy(statement),
                false => this
                    .cold
                    .call(&mut this.copier, &[statement], &statement.results),
            }
            this.copier.values(&statement.results)
        });
        self.bind_with_types(statement, &results);
    }

    /// The values that were wrapped before the guard would hide from the analysis what the guard has shown.
    fn copy_without_idle_wraps(&mut self, statement: &'a Statement) {
        let (values, mut rebound) = (&self.copier.source.values, Vec::new());
        let alone = Region {
            statements: vec![statement.clone()],
            ..Region::default()
        };
        for old in alone.free_values(values) {
            if let Some(&Expr::Unary(UnaryOp::Wrap, inner)) = values.definition(old) {
                let (wrapped, inner) = (self.copier.value(old), self.copier.value(inner));
                let builder = self.builder();
                if builder.fits_int(&builder.affine(inner)) {
                    self.copier.bind(old, inner);
                    rebound.push((old, wrapped));
                }
            }
        }
        self.copy(statement);
        rebound
            .into_iter()
            .for_each(|(old, wrapped)| self.copier.bind(old, wrapped));
    }

    /// `limits` has the upper bounds of the loops around the statement. A bound that varies is usually below those.
    fn collect(
        &mut self,
        statement: &Statement,
        inside: &FxHashSet<Value>,
        limits: &mut Vec<Value>,
        conditions: &mut Vec<Value>,
    ) {
        let (values, known) = (&self.copier.source.values, limits.len());
        match &statement.op {
            Op::For { axis, .. } => limits.push(axis.upper),
            Op::With(with) => limits.extend(with.axes.iter().map(|axis| axis.upper)),
            Op::While { body, .. } => {
                let tests = find_tests(body, values).unwrap_or_default();
                for test in tests.iter().filter(|test| !inside.contains(&test.step)) {
                    limits.push(test.bound);
                    let bounds = if inside.contains(&test.bound) {
                        &limits[..]
                    } else {
                        &limits[known..]
                    };
                    let room = match values.as_integer(test.step) {
                        Some(_) => Affine::constant(ROOM),
                        None => {
                            let size = self.unwrapped(test.step) * test.steps();
                            conditions.push(self.copier.builder.non_negative(size.clone() - 1));
                            size
                        }
                    };
                    for &bound in bounds.iter().filter(|bound| !inside.contains(bound)) {
                        let spare =
                            self.form(bound) * -test.direction - room.clone() + Interval::INT.max;
                        conditions.push(self.copier.builder.non_negative(spare));
                    }
                }
            }
            _ => {}
        }
        for inner in statement.op.regions().flat_map(|region| &region.statements) {
            self.collect(inner, inside, limits, conditions);
        }
        limits.truncate(known);
    }

    /// The value before it wraps. Bounding that shows that it does not.
    fn unwrapped(&mut self, old: Value) -> Affine {
        let (form, builder) = (self.form(old), &self.copier.builder);
        match form.terms[..] {
            [(atom, 1)] => match builder.definition(atom) {
                Some(&Expr::Unary(UnaryOp::Wrap, inner)) => builder.affine(inner) + form.constant,
                _ => form,
            },
            _ => form,
        }
    }

    fn form(&mut self, old: Value) -> Affine {
        let (value, builder) = (self.copier.value(old), &mut self.copier.builder);
        let index = if builder.element(value) == Scalar::Index {
            value
        } else {
            builder.to_index(value)
        };
        builder.affine(index)
    }
}
