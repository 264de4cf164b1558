//! Bounds an affine form over all iterations of a nest, by code that runs before the nest.
//!
//! The latest atom from within the nest is replaced by a bound that a fact or its definition gives, until none is left.
//! Each step can only lower the form, so the result is never above its least value; for loops whose bounds are affine it
//! is that value.

use rustc_hash::FxHashSet;
use saccade_ir::*;

const MOST_STEPS: u32 = 200;

pub struct Extremes<'c, 'a> {
    pub copier: &'c mut Copier<'a>,
    pub inside: FxHashSet<Value>,
    /// The forms that are not negative at the present place in the nest.
    pub facts: Vec<Affine>,
    /// The wraps that are known to leave their operands as they are.
    pub idle_wraps: FxHashSet<Value>,
    /// Some bound may lie well beyond the form's values, as its parts were bounded apart.
    pub is_loose: bool,
}

impl<'c, 'a> Extremes<'c, 'a> {
    pub fn new(copier: &'c mut Copier<'a>, inside: FxHashSet<Value>, facts: Vec<Affine>) -> Self {
        Self {
            copier,
            inside,
            facts,
            idle_wraps: FxHashSet::default(),
            is_loose: false,
        }
    }

    /// The form without idle wraps.
    pub fn plain(&self, mut form: Affine) -> Affine {
        let values = &self.copier.source.values;
        while let Some(wrap) = form
            .terms
            .iter()
            .map(|term| term.0)
            .find(|atom| self.idle_wraps.contains(atom))
        {
            let Some(&Expr::Unary(_, inner)) = values.definition(wrap) else {
                unreachable!("a wrap has one operand")
            };
            form = form.substitute(wrap, &values.affine(inner));
        }
        form
    }

    /// A new condition under which the form is never negative here.
    pub fn never_negative(&mut self, form: Affine) -> Option<Value> {
        let least = self.least(form, &mut { MOST_STEPS })?;
        Some(
            self.copier
                .builder
                .non_negative(self.copier.builder.affine(least)),
        )
    }

    /// New bounds on the form's least and greatest value.
    pub fn range(&mut self, form: Affine) -> Option<(Value, Value)> {
        self.least(form.clone(), &mut { MOST_STEPS })
            .zip(self.greatest(form, &mut { MOST_STEPS }))
    }

    fn latest(&self, form: &Affine) -> Option<Value> {
        form.atoms()
            .filter(|atom| self.inside.contains(atom))
            .last()
    }

    fn greatest(&mut self, form: Affine, steps: &mut u32) -> Option<Value> {
        let least = self.least(-form, steps)?;
        Some(self.copier.builder.times(least, -1))
    }

    fn least(&mut self, form: Affine, steps: &mut u32) -> Option<Value> {
        *steps = steps.checked_sub(1)?;
        let form = self.plain(form);
        if !saccade_analysis::polyhedra::is_tame(&form) {
            return None;
        }
        let Some(atom) = self.latest(&form) else {
            return Some(self.copier.form(&form));
        };
        let sign = form.coefficient(atom).signum();
        let bounds = self
            .facts
            .iter()
            .filter(|fact| self.latest(fact) == Some(atom) && fact.coefficient(atom) == sign);
        let bounds: Vec<Affine> = bounds.map(|fact| fact.without(atom) * -sign).collect();
        let mut best = self.by_definition(&form, atom, steps);
        for bound in bounds {
            if let Some(other) = self.least(form.substitute(atom, &bound), steps) {
                best = Some(best.map_or(other, |best| self.copier.builder.max(best, other)));
            }
        }
        best
    }

    /// Whether one form rises with something from within the nest as the other falls.
    fn are_opposed(&self, a: &Affine, b: &Affine) -> bool {
        let mut moving = a.terms.iter().filter(|term| self.inside.contains(&term.0));
        moving.any(|&(atom, factor)| factor.signum() * b.coefficient(atom).signum() < 0)
    }

    /// The greater of two forms is at least half their sum, which is the bound where they cross, as in `abs(i - j)`.
    fn least_mean(&mut self, sum: Affine, steps: &mut u32) -> Option<Value> {
        let least = self.least(sum, steps)?;
        let builder = &mut self.copier.builder;
        let two = builder.index(2);
        let odd = builder.binary(BinaryOp::Mod, least, two);
        let even = builder.add(least, odd);
        Some(builder.binary(BinaryOp::Div, even, two))
    }

    fn by_definition(&mut self, form: &Affine, atom: Value, steps: &mut u32) -> Option<Value> {
        let values = &self.copier.source.values;
        let coefficient = form.coefficient(atom);
        let (op, a, b) = match *values.definition(atom)? {
            Expr::Binary(op, a, b) => (op, values.affine(a), values.affine(b)),
            _ => return None,
        };
        let divisor = b.as_constant().filter(|&divisor| divisor > 0);
        if !matches!(op, BinaryOp::Min | BinaryOp::Max) {
            let rest = form.without(atom);
            let is_at_odds = |operand: &Affine| {
                self.are_opposed(&(operand.clone() * coefficient), &rest)
                    || matches!(op, BinaryOp::Mod | BinaryOp::Rem)
                        && self.are_opposed(&(operand.clone() * -coefficient), &rest)
            };
            self.is_loose |=
                is_at_odds(&a) || is_at_odds(&b) || self.latest(&a).and(self.latest(&b)).is_some();
        }
        let ends = match (op, divisor) {
            (BinaryOp::Min | BinaryOp::Max, _) => {
                let takes_greater = (op == BinaryOp::Max) == (coefficient > 0);
                let [x, y] = [a, b].map(|operand| form.substitute(atom, &operand));
                let crossing = match takes_greater && self.are_opposed(&x, &y) {
                    true => self.least_mean(x.clone() + y.clone(), steps),
                    false => None,
                };
                let either = [x, y].map(|own| self.least(own, steps));
                let builder = &mut self.copier.builder;
                return match either {
                    _ if takes_greater => {
                        let bounds = either.into_iter().chain([crossing]).flatten();
                        bounds.reduce(|a, b| builder.max(a, b))
                    }
                    [Some(a), Some(b)] => Some(builder.min(a, b)),
                    _ => None,
                };
            }
            // The trip count of a loop with a step, which is positive while the loop runs.
            (BinaryOp::Div, Some(by))
                if coefficient < 0
                    && coefficient % by == 0
                    && self.facts.contains(&(Affine::atom(atom) - 1)) =>
            {
                return self.least(form.without(atom).plus_scaled(&a, coefficient / by), steps);
            }
            (BinaryOp::Div, Some(by)) => {
                let dividend = if coefficient > 0 {
                    self.least(a, steps)
                } else {
                    self.greatest(a, steps)
                }?;
                let by = self.copier.builder.index(by);
                vec![self.copier.builder.binary(op, dividend, by)]
            }
            (BinaryOp::Mod | BinaryOp::Rem, _) if self.latest(&b).is_none() => {
                // The usual range holds for a positive period. A remainder has the sign of its dividend.
                let period = self.copier.form(&b);
                let is_positive = match op == BinaryOp::Rem && coefficient > 0 {
                    true => self.never_negative(a),
                    false => Some(self.copier.builder.bool(true)),
                };
                let builder = &mut self.copier.builder;
                let is_usual = builder.is_at_least(period, 1);
                let greatest = builder.plus(period, -1);
                let (zero, least) = (builder.index(0), builder.times(greatest, -1));
                let end = match is_positive {
                    _ if coefficient < 0 => greatest,
                    Some(is_positive) => builder.select(is_positive, zero, least),
                    // Only a period that is added again can then make it an index.
                    None if b.atoms().any(|own| form.coefficient(own) > 0) => least,
                    None => return None,
                };
                let far = builder.index(-coefficient.signum() << 32);
                vec![builder.select(is_usual, end, far)]
            }
            (BinaryOp::Mul, _) => {
                let [xs, ys] = [a, b].map(|factor| {
                    Some([
                        self.least(factor.clone(), steps)?,
                        self.greatest(factor, steps)?,
                    ])
                });
                let (xs, ys) = (xs?, ys?);
                xs.into_iter()
                    .flat_map(|x| ys.map(|y| (x, y)))
                    .map(|(x, y)| self.copier.builder.mul(x, y))
                    .collect()
            }
            _ => return None,
        };
        let rest = self.least(form.without(atom), steps)?;
        let builder = &mut self.copier.builder;
        let end = ends.into_iter().reduce(|a, b| {
            if coefficient > 0 {
                builder.min(a, b)
            } else {
                builder.max(a, b)
            }
        })?;
        Some(
            builder.from_affine(
                builder
                    .affine(rest)
                    .plus_scaled(&builder.affine(end), coefficient),
            ),
        )
    }
}
