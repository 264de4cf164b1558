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
}

impl Extremes<'_, '_> {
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

    fn by_definition(&mut self, form: &Affine, atom: Value, steps: &mut u32) -> Option<Value> {
        let values = &self.copier.source.values;
        let coefficient = form.coefficient(atom);
        let (op, a, b) = match *values.definition(atom)? {
            Expr::Binary(op, a, b) => (op, values.affine(a), values.affine(b)),
            _ => return None,
        };
        let divisor = b.as_constant().filter(|&divisor| divisor > 0);
        let ends = match (op, divisor) {
            (BinaryOp::Min | BinaryOp::Max, _) => {
                let either =
                    [a, b].map(|operand| self.least(form.substitute(atom, &operand), steps));
                let builder = &mut self.copier.builder;
                return match (either, (op == BinaryOp::Max) == (coefficient > 0)) {
                    ([Some(a), Some(b)], true) => Some(builder.max(a, b)),
                    ([Some(a), Some(b)], false) => Some(builder.min(a, b)),
                    ([a, b], true) => a.or(b),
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
                // The usual range holds for a positive period, and for a remainder only if the dividend is not negative.
                let period = self.copier.form(&b);
                let mut is_usual = self
                    .copier
                    .builder
                    .non_negative(self.copier.builder.affine(period) - 1);
                if op == BinaryOp::Rem && coefficient > 0 {
                    let dividend = self.never_negative(a)?;
                    is_usual = self.copier.builder.and(is_usual, dividend);
                }
                let builder = &mut self.copier.builder;
                let end = if coefficient > 0 {
                    builder.index(0)
                } else {
                    builder.plus(period, -1)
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
