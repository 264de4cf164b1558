//! New loops over the iterations of a perfect nest, whose bounds follow from the old ones by elimination.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_ir::*;

use crate::Target;
use crate::building::{carry, floor, iteration, replace_loop};
use saccade_analysis::polyhedra::{eliminate, is_tame, may_hold, simplified};

const TOO_INVOLVED: &str = "its bounds are too involved";

/// New loops, in terms of their [variables](Target::variable). They must visit each old iteration once.
pub struct Band {
    /// One for each new loop, outermost first.
    pub sites: Vec<Site>,
    /// The index of each old loop.
    pub indices: Vec<Affine>,
    /// Further forms that are not negative.
    pub constraints: Vec<Affine>,
}

impl<'a> Target<'a> {
    /// The index of the new loop at this level.
    pub fn variable(&self, level: usize) -> Affine {
        Affine::atom(self.atom(level))
    }

    fn atom(&self, level: usize) -> Value {
        Value((self.source.values().count() + level) as u32)
    }

    /// Fails unless the bounds of the inner loops are affine in the outer indices, as [`Self::rebuild`] needs.
    pub fn has_affine_bounds(&self) -> Result<(), String> {
        self.domain().map(drop)
    }

    /// The function with `band` in the place of the target's loops.
    pub fn rebuild(&self, band: &Band) -> Result<Function, String> {
        let renamed = |form: Affine| {
            self.loops
                .iter()
                .zip(&band.indices)
                .fold(form, |form, (old, new)| form.substitute(old.index(), new))
        };
        let system = simplified(
            self.domain()?
                .into_iter()
                .map(renamed)
                .chain(band.constraints.iter().cloned()),
        );
        let bounds = self.bounds(system, band.sites.len()).ok_or(TOO_INVOLVED)?;
        Ok(replace_loop(
            self.function(),
            self.loops[0],
            |copier, inits| self.level(copier, band, &bounds, &[], inits),
        ))
    }

    fn domain(&self) -> Result<Vec<Affine>, String> {
        let values = self.source.values();
        let mut opaque: FxHashSet<_> = self.loops[0].body.defined();
        self.loops
            .iter()
            .for_each(|own| _ = opaque.remove(&own.index()));
        let mut domain = Vec::new();
        for own in &self.loops {
            let index = Affine::atom(own.index());
            let mut pending = vec![
                index.clone() - values.affine(own.axis.lower),
                values.affine(own.axis.upper) - index - 1,
            ];
            while let Some(form) = pending.pop() {
                if !is_tame(&form) || domain.len() + pending.len() > 64 {
                    return Err(TOO_INVOLVED.into());
                }
                let Some(atom) = form.atoms().find(|atom| opaque.contains(atom)) else {
                    domain.push(form);
                    continue;
                };
                match values.definition(atom) {
                    Some(&Expr::Binary(op @ (BinaryOp::Min | BinaryOp::Max), a, b))
                        if (op == BinaryOp::Min) == (form.coefficient(atom) > 0) =>
                    {
                        pending.extend(
                            [a, b].map(|operand| form.substitute(atom, &values.affine(operand))),
                        )
                    }
                    _ => {
                        return Err(format!(
                            "the bounds of `{}` are not affine",
                            self.source.name(own.site())
                        ));
                    }
                }
            }
        }
        Ok(domain)
    }

    /// The forms that bound each level's variable by those further out.
    fn bounds(&self, mut system: Vec<Affine>, levels: usize) -> Option<Vec<Vec<Affine>>> {
        let mut bounds = vec![Vec::new(); levels];
        for level in (0..levels).rev() {
            bounds[level] = system
                .iter()
                .filter(|form| form.coefficient(self.atom(level)) != 0)
                .cloned()
                .collect();
            system = eliminate(&system, self.atom(level))?;
        }
        for level in 0..levels {
            let sign = |form: &Affine| form.coefficient(self.atom(level)).signum();
            for at in (0..bounds[level].len()).rev() {
                let form = bounds[level].remove(at);
                let is_last = !bounds[level].iter().any(|other| sign(other) == sign(&form));
                if is_last
                    || may_hold(
                        bounds[..=level]
                            .iter()
                            .flatten()
                            .cloned()
                            .chain([-form.clone() - 1]),
                    )
                {
                    bounds[level].insert(at, form);
                }
            }
            (bounds[level].iter().map(sign).unique().count() == 2).then_some(())?;
        }
        Some(bounds)
    }

    fn level(
        &self,
        copier: &mut Copier<'a>,
        band: &Band,
        bounds: &[Vec<Affine>],
        outer: &[Value],
        carried: Vec<Value>,
    ) -> Vec<Value> {
        let translate = |copier: &mut Copier<'a>, form: &Affine| {
            form.terms.iter().fold(
                Affine::constant(form.constant),
                |sum, &(atom, coefficient)| {
                    let level = atom.index().checked_sub(self.source.values().count());
                    let new = level.map_or_else(|| copier.value(atom), |level| outer[level]);
                    sum.plus_scaled(&copier.builder.affine(new), coefficient)
                },
            )
        };
        let level = outer.len();
        if level == bounds.len() {
            let indices = band.indices.iter().map(|index| {
                let index = translate(copier, index);
                copier.builder.from_affine(index)
            });
            let indices = indices.collect_vec();
            return iteration(copier, &self.loops, &indices, &carried);
        }
        let (mut lower, mut upper) = (None, None);
        for form in &bounds[level] {
            let (factor, rest) = (
                form.coefficient(self.atom(level)),
                translate(copier, &form.without(self.atom(level))),
            );
            let builder = &mut copier.builder;
            let quotient = floor(builder, rest, factor.abs());
            if factor > 0 {
                let least = builder.times(quotient, -1);
                lower = Some(lower.map_or(least, |other| builder.max(other, least)));
            } else {
                let end = builder.plus(quotient, 1);
                upper = Some(upper.map_or(end, |other| builder.min(other, end)));
            }
        }
        let (lower, upper) = lower.zip(upper).expect("each level has both bounds");
        carry(
            copier,
            self.loops[0],
            (band.sites[level], Axis { lower, upper }),
            carried,
            |copier, index, carried| {
                self.level(copier, band, bounds, &[outer, &[index]].concat(), carried)
            },
        )
    }
}
