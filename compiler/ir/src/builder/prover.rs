//! Decides affine inequalities from what the open regions know.
//!
//! A goal `e >= 0` loses its latest atom at each step: the atom is replaced by a bound that a fact or its own
//! definition gives, and bounds mention only earlier atoms. The search has a fixed budget, so it may fail to prove
//! a truth, but it never proves a falsehood.

use rustc_hash::FxHashMap;

use super::Builder;
use crate::program::Role;
use crate::*;

const STEPS: u32 = 120;
/// Only the newest facts about an atom are tried, so that long functions stay linear.
const FACTS_TRIED: usize = 8;
/// Goals with larger coefficients are given up before their arithmetic can overflow.
const LARGEST_COEFFICIENT: i64 = 1 << 24;

#[derive(Default)]
pub(super) struct Facts {
    /// Forms that are not negative, under their latest atom.
    bounds: FxHashMap<Value, Vec<Affine>>,
    /// Atoms that equal a form of earlier ones.
    aliases: FxHashMap<Value, Affine>,
    truths: FxHashMap<Value, bool>,
}

impl Builder {
    /// Whether `form >= 0` here.
    pub fn proves(&self, form: &Affine) -> bool {
        self.search(form.clone(), &mut { STEPS })
    }

    /// Whether two `Index` values are equal here.
    pub fn proves_equal(&self, a: Value, b: Value) -> bool {
        a == b || {
            let gap = self.resolve(self.affine(a) - self.affine(b));
            self.proves(&gap) && self.proves(&-gap)
        }
    }

    /// The value of a condition here, if it is known.
    pub fn decide(&self, condition: Value) -> Option<bool> {
        self.decide_within(condition, &mut 16)
    }

    fn decide_within(&self, condition: Value, budget: &mut u32) -> Option<bool> {
        *budget = budget.checked_sub(1)?;
        self.recall(condition)
            .or_else(|| match *self.definition(condition)? {
                Expr::Literal(literal) => Some(literal.is_true()),
                Expr::Unary(UnaryOp::NonNegative, a) => self.decide_non_negative(&self.affine(a)),
                Expr::Unary(UnaryOp::IsZero, a) => {
                    let form = self.affine(a);
                    (self.proves(&(form.clone() - 1)) || self.proves(&(-form - 1))).then_some(false)
                }
                Expr::Unary(UnaryOp::Not, a) => self.decide_within(a, budget).map(|truth| !truth),
                Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b) => {
                    let decisive = op == BinaryOp::Or;
                    match [a, b].map(|operand| self.decide_within(operand, budget)) {
                        both if both.contains(&Some(decisive)) => Some(decisive),
                        [Some(_), Some(_)] => Some(!decisive),
                        _ => None,
                    }
                }
                _ => None,
            })
    }

    pub(super) fn recall(&self, condition: Value) -> Option<bool> {
        self.scopes
            .iter()
            .rev()
            .find_map(|scope| scope.facts.truths.get(&condition))
            .copied()
    }

    pub(super) fn decide_non_negative(&self, form: &Affine) -> Option<bool> {
        if self.proves(form) {
            Some(true)
        } else {
            self.proves(&(-form.clone() - 1)).then_some(false)
        }
    }

    /// Whether an `int` can hold the form's value here.
    pub fn fits_int(&self, form: &Affine) -> bool {
        self.fits_int_within(form, &mut { 2 * STEPS })
    }

    fn fits_int_within(&self, form: &Affine, steps: &mut u32) -> bool {
        self.search(-form.clone() + Interval::INT.max, steps)
            && self.search(form.clone() - Interval::INT.min, steps)
    }

    /// Replaces the atoms that are known to equal something simpler.
    pub(super) fn resolve(&self, mut form: Affine) -> Affine {
        loop {
            let aliased = form
                .atoms()
                .find_map(|atom| Some((atom, self.alias(atom)?)));
            let Some((atom, alias)) = aliased else {
                return form;
            };
            form = form.substitute(atom, alias);
        }
    }

    fn alias(&self, atom: Value) -> Option<&Affine> {
        self.scopes
            .iter()
            .skip(self.depth_of(atom))
            .find_map(|scope| scope.facts.aliases.get(&atom))
    }

    fn bounds(&self, atom: Value) -> impl Iterator<Item = &Affine> {
        let scopes = self.scopes.iter().skip(self.depth_of(atom)).rev();
        scopes
            .filter_map(move |scope| scope.facts.bounds.get(&atom))
            .flat_map(|facts| facts.iter().rev())
    }

    fn search(&self, goal: Affine, steps: &mut u32) -> bool {
        let goal = self.resolve(goal).tightened();
        let interval = self.interval_of(&goal);
        if interval.min >= 0 || interval.max < 0 || *steps == 0 || !is_tame(&goal) {
            return interval.min >= 0;
        }
        *steps -= 1;
        let &(atom, coefficient) = goal
            .terms
            .last()
            .expect("a constant is decided by its interval");
        let helpful = self
            .bounds(atom)
            .filter(|fact| (fact.coefficient(atom) > 0) == (coefficient > 0));
        if helpful
            .take(FACTS_TRIED)
            .any(|fact| self.search_with(&goal, atom, fact, steps))
            || self.search_definition(&goal, atom, steps)
        {
            return true;
        }
        let own = self.values[atom].interval;
        let end = if coefficient > 0 { own.min } else { own.max };
        end.unsigned_abs() < 1 << 34
            && self.search(goal.substitute(atom, &Affine::constant(end)), steps)
    }

    /// Eliminates `atom` from the goal by a fact that bounds it from the right side.
    fn search_with(&self, goal: &Affine, atom: Value, fact: &Affine, steps: &mut u32) -> bool {
        let (in_goal, in_fact) = (goal.coefficient(atom), fact.coefficient(atom));
        // An integer above -1 is not negative, so the scaled goal has room to spare.
        let scaled = goal.clone() * in_fact.abs() + (in_fact.abs() - 1);
        is_tame(fact) && self.search(scaled.plus_scaled(fact, -in_goal.abs()), steps)
    }

    fn search_definition(&self, goal: &Affine, atom: Value, steps: &mut u32) -> bool {
        let wants_lower = goal.coefficient(atom) > 0;
        let replaced = |by: Affine, steps: &mut u32| {
            is_tame(&by) && self.search(goal.substitute(atom, &by), steps)
        };
        match self.definition(atom) {
            Some(&Expr::Unary(UnaryOp::Wrap, inner)) => {
                // Wrapping lowers a value that is too high, and raises one that is too low.
                let inner = self.affine(inner);
                let room = if wants_lower {
                    -inner.clone() + Interval::INT.max
                } else {
                    inner.clone() - Interval::INT.min
                };
                self.search(room, steps) && replaced(inner, steps)
            }
            Some(&Expr::Select(_, a, b)) => {
                replaced(self.affine(a), steps) && replaced(self.affine(b), steps)
            }
            Some(&Expr::Binary(op, a, b)) => {
                let (a, b) = (self.affine(a), self.affine(b));
                let zero = Affine::default();
                match op {
                    BinaryOp::Min | BinaryOp::Max if (op == BinaryOp::Max) == wants_lower => {
                        replaced(a, steps) || replaced(b, steps)
                    }
                    BinaryOp::Min | BinaryOp::Max => replaced(a, steps) && replaced(b, steps),
                    BinaryOp::Mul => {
                        wants_lower
                            && self.search(a, steps)
                            && self.search(b, steps)
                            && replaced(zero, steps)
                    }
                    BinaryOp::Mod | BinaryOp::Rem | BinaryOp::Div => {
                        let floors = self.search(b.clone() - 1, steps)
                            && (op == BinaryOp::Mod || self.search(a.clone(), steps));
                        floors
                            && match (op, b.as_constant()) {
                                (BinaryOp::Div, Some(divisor)) => {
                                    let remainder = a - Affine::atom(atom) * divisor;
                                    let fact = if wants_lower {
                                        -remainder + (divisor - 1)
                                    } else {
                                        remainder
                                    };
                                    self.search_with(goal, atom, &fact, steps)
                                }
                                _ if wants_lower => replaced(zero, steps),
                                (BinaryOp::Div, None) => replaced(a, steps),
                                _ => {
                                    replaced(b - 1, steps)
                                        || (self.search(a.clone(), steps) && replaced(a, steps))
                                }
                            }
                    }
                    _ => false,
                }
            }
            _ => false,
        }
    }

    /// Records that `condition` has this value in the rest of the innermost region.
    pub fn assume(&mut self, condition: Value, truth: bool) {
        if self.as_literal(condition).is_some()
            || self.scope().facts.truths.insert(condition, truth).is_some()
        {
            return;
        }
        match self.definition(condition) {
            Some(&Expr::Unary(UnaryOp::Not, a)) => self.assume(a, !truth),
            Some(&Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b))
                if truth == (op == BinaryOp::And) =>
            {
                self.assume(a, truth);
                self.assume(b, truth);
            }
            Some(&Expr::Unary(UnaryOp::NonNegative, a)) => {
                self.assume_non_negative(if truth {
                    self.affine(a)
                } else {
                    -self.affine(a) - 1
                });
            }
            Some(&Expr::Unary(UnaryOp::IsZero, a)) if truth => self.assume_zero(self.affine(a)),
            Some(&Expr::Unary(UnaryOp::IsZero, a)) => {
                for form in [self.affine(a), -self.affine(a)] {
                    if self.proves(&form) {
                        return self.assume_non_negative(form - 1);
                    }
                }
            }
            Some(&Expr::Binary(op, a, b))
                if op.is_comparison() && self.element(a) == Scalar::I32 =>
            {
                let (a, b) = (self.to_index(a), self.to_index(b));
                let on_indices = self.binary(op, a, b);
                self.assume(on_indices, truth);
            }
            _ => {}
        }
    }

    /// Records that `index` is one of the axis's.
    pub fn assume_within(&mut self, index: Value, axis: Axis) {
        self.assume_non_negative(self.affine(index) - self.affine(axis.lower));
        self.assume_non_negative(self.affine(axis.upper) - self.affine(index) - 1);
    }

    pub fn assume_non_negative(&mut self, form: Affine) {
        let form = self.resolve(form).tightened();
        let Some(&(atom, coefficient)) = form.terms.last() else {
            return;
        };
        if self.interval_of(&form).min >= 0
            || self
                .bounds(atom)
                .take(FACTS_TRIED)
                .any(|fact| *fact == form)
        {
            return;
        }
        let consequences = self.consequences(&form, atom, coefficient);
        self.scope()
            .facts
            .bounds
            .entry(atom)
            .or_default()
            .push(form.clone());
        match consequences {
            Consequences::Equals(value) => {
                self.assume_zero(Affine::atom(atom) - self.affine(value))
            }
            Consequences::Bounds(facts) => facts
                .into_iter()
                .for_each(|fact| self.assume_non_negative(fact)),
        }
    }

    /// What a new fact about `atom` says of the values that define it.
    fn consequences(&self, fact: &Affine, atom: Value, coefficient: i64) -> Consequences {
        let with = |value: Value| fact.substitute(atom, &self.affine(value));
        let refuted = |form: Affine| self.proves(&(-form - 1));
        match self.definition(atom) {
            Some(&Expr::Binary(op @ (BinaryOp::Min | BinaryOp::Max), a, b)) => {
                if refuted(with(a)) {
                    return Consequences::Equals(b);
                }
                if refuted(with(b)) {
                    return Consequences::Equals(a);
                }
                // Only a plain operand is followed: a chain of them would be walked again for each link.
                let is_plain = |operand: &Value| {
                    let is_nested = |atom| matches!(self.definition(atom), Some(Expr::Binary(..)));
                    !self.affine(*operand).atoms().any(is_nested)
                };
                if (op == BinaryOp::Min) == (coefficient > 0) {
                    return Consequences::Bounds(
                        [a, b].into_iter().filter(is_plain).map(with).collect(),
                    );
                }
            }
            // A positive quotient needs a dividend of as many divisors.
            Some(&Expr::Binary(BinaryOp::Div, dividend, divisor))
                if coefficient == 1 && fact.terms.len() == 1 && fact.constant < 0 =>
            {
                if let Some(divisor @ 1..=LARGEST_COEFFICIENT) = self.as_integer(divisor)
                    && is_tame(fact)
                {
                    return Consequences::Bounds(vec![
                        self.affine(dividend) + fact.constant * divisor,
                    ]);
                }
            }
            // What overflows by less than 2^31 wraps to a negative number.
            Some(&Expr::Unary(UnaryOp::Wrap, inner))
                if coefficient == 1
                    && self.proves(&-fact.without(atom))
                    && self.values[inner].interval.max < 1 << 32
                    && self.proves(&(self.affine(inner) - Interval::INT.min)) =>
            {
                return Consequences::Equals(inner);
            }
            _ => {}
        }
        Consequences::Bounds(Vec::new())
    }

    fn assume_zero(&mut self, form: Affine) {
        let form = self.resolve(form);
        match form.terms.last() {
            Some(&(atom, sign @ (1 | -1))) if self.values[atom].role != Role::LoopIndex => {
                let own = self.values[atom].interval;
                let mut known: Vec<_> = self.bounds(atom).take(FACTS_TRIED).cloned().collect();
                if own.within(Interval::INT) {
                    known.extend([Affine::atom(atom) - own.min, -Affine::atom(atom) + own.max]);
                }
                // The atom's definition is not reached once it has an alias.
                if let Some(&Expr::Binary(op @ (BinaryOp::Min | BinaryOp::Max), a, b)) =
                    self.definition(atom)
                {
                    let sign = if op == BinaryOp::Max { 1 } else { -1 };
                    known.extend(
                        [a, b].map(|operand| (Affine::atom(atom) - self.affine(operand)) * sign),
                    );
                }
                self.scope()
                    .facts
                    .aliases
                    .insert(atom, form.without(atom) * -sign);
                known
                    .into_iter()
                    .for_each(|fact| self.assume_non_negative(fact));
            }
            _ => {
                self.assume_non_negative(form.clone());
                self.assume_non_negative(-form);
            }
        }
    }
}

enum Consequences {
    Equals(Value),
    Bounds(Vec<Affine>),
}

fn is_tame(form: &Affine) -> bool {
    form.constant.unsigned_abs() < 1 << 36
        && form
            .terms
            .iter()
            .all(|term| term.1.unsigned_abs() <= LARGEST_COEFFICIENT as u64)
}
