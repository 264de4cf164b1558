//! The loops that a step names, and the questions that a transformation can ask about them.

use std::cell::OnceCell;

use itertools::Itertools;
use saccade_ir::*;
use saccade_schedule::Step;

use saccade_analysis::polyhedra::is_zero;
use saccade_analysis::{Access, Contexts, Dependences, Loop, Role, shadow};

/// A function, with what is needed to speak of its source.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub function: &'a Function,
    pub sites: &'a [Place],
    pub settings: &'a Settings,
}

impl<'a> Source<'a> {
    pub fn values(self) -> &'a Values {
        &self.function.values
    }

    pub fn label(self, site: Site) -> Option<&'a Label> {
        self.sites.get(site.index())?.label.as_deref()
    }

    pub fn name(self, site: Site) -> &'a str {
        self.label(site).map_or("a loop", |label| &label.name)
    }

    pub fn variable(self, site: Site) -> &'a str {
        self.label(site).map_or("a value", |label| &label.variable)
    }

    pub fn line(self, site: Site) -> String {
        self.sites
            .get(site.index())
            .map_or("the library".to_owned(), |place| {
                format!("{}:{}", place.file, place.line)
            })
    }

    /// Why the iterations of the loop keep their order, if it has effects.
    pub fn require_pure(self, statement: &Statement) -> Result<(), String> {
        let mut first = None;
        statement.walk(&mut |inner| {
            let has_effect = inner.op.regions().next().is_none() && inner.effect() != Effect::None;
            first = first.or(has_effect.then_some(inner.site));
        });
        first.map_or(Ok(()), |site| {
            Err(format!(
                "the effects at {} must keep their order",
                self.line(site)
            ))
        })
    }

    /// The dependence through a carried value that is used as a whole.
    pub fn recurrence(self, carrier: Loop, position: usize) -> String {
        let (mut param, mut result, mut body) = (
            carrier.carried()[position],
            carrier.body.results[position],
            carrier.body,
        );
        let (mut written, mut read) = (carrier.site(), None);
        while let Some(maker) = body
            .statements
            .iter()
            .find(|maker| maker.results.contains(&result))
        {
            written = maker.site;
            let Some(inner) = Loop::of(maker) else { break };
            let at = maker
                .results
                .iter()
                .position(|&given| given == result)
                .expect("found above");
            if inner.inits[at] == param {
                param = inner.carried()[at];
            }
            (result, body) = (inner.body.results[at], inner.body);
        }
        carrier.body.walk(&mut |user| {
            user.op
                .for_each_operand(|used| read = read.or((used == param).then_some(user.site)))
        });
        let holders = [
            carrier.statement.results[position],
            carrier.carried()[position],
        ];
        let name = holders
            .iter()
            .find_map(|&holder| self.values()[holder].name.as_deref());
        let (variable, written) = (name.unwrap_or(self.variable(written)), self.line(written));
        match read {
            Some(read) => {
                format!(
                    "`{variable}` is written at {written} and read at {} in a later iteration",
                    self.line(read)
                )
            }
            None => format!(
                "`{variable}` is written at {written} and again at {written} in a later iteration"
            ),
        }
    }

    /// Fails, with the dependence, if some chosen pair of accesses can meet in one of the `cases`.
    pub fn forbid(
        self,
        dependences: &Dependences,
        chosen: impl Fn(&Access, &Access) -> bool,
        cases: &[Vec<Affine>],
    ) -> Result<(), String> {
        let pairs = dependences
            .accesses
            .regular()
            .flat_map(|variable| dependences.conflicts(variable));
        for (first, second) in pairs.filter(|(first, second)| chosen(first, second)) {
            if cases
                .iter()
                .any(|case| dependences.may_meet_when(first, second, case))
            {
                return Err(self.describe(first, second));
            }
        }
        Ok(())
    }

    fn describe(self, first: &Access, second: &Access) -> String {
        // Only a fusion looks at a later loop first.
        let (first, second) = if first.position == usize::MAX {
            (second, first)
        } else {
            (first, second)
        };
        let write = if first.writes { first } else { second };
        let name = write
            .statement
            .results
            .iter()
            .find_map(|&result| self.values()[result].name.as_deref());
        let array = name.unwrap_or(self.variable(write.site));
        let [first, second] = [first, second].map(|access| {
            format!(
                "{} at {}",
                if access.writes { "written" } else { "read" },
                self.line(access.site)
            )
        });
        format!("an element of `{array}` that is {first} may be {second} in a later iteration")
    }
}

/// The loops that a step names.
pub struct Target<'a> {
    pub(crate) source: Source<'a>,
    pub loops: Vec<Loop<'a>>,
    pub step: Step,
    dependences: OnceCell<Result<Dependences<'a>, String>>,
}

impl<'a> Target<'a> {
    pub(crate) fn new(source: Source<'a>, loops: Vec<Loop<'a>>, step: Step) -> Self {
        Self {
            source,
            loops,
            step,
            dependences: OnceCell::new(),
        }
    }

    pub fn function(&self) -> &'a Function {
        self.source.function
    }

    /// Those within the first loop.
    pub(crate) fn dependences(&self) -> Result<&Dependences<'a>, String> {
        let root = self.loops[0];
        let analyse = || {
            self.source.require_pure(root.statement)?;
            Ok(Dependences::of(
                root,
                Contexts::of(self.source.function).around(root.body),
                self.source.values(),
            ))
        };
        self.dependences
            .get_or_init(analyse)
            .as_ref()
            .map_err(String::clone)
    }

    /// Whether the order of two accesses matters: not if both fold something into the element by one operator.
    pub(crate) fn is_ordered(&self, first: &Access, second: &Access) -> bool {
        let scalar = self
            .source
            .values()
            .element(self.loops[0].carried()[first.variable]);
        let op = first
            .reduction
            .filter(|&op| Dependences::may_regroup(op, scalar, self.source.settings));
        op.is_none() || op != second.reduction
    }

    /// How many iterations of the loop at this level lie between the two ends of a dependence.
    pub fn distance(&self, level: usize) -> Affine {
        let index = self.loops[level].index();
        Affine::atom(shadow(self.source.values(), index)) - Affine::atom(index)
    }

    /// Fails, with the dependence, if running the iterations in another order could change a result. That order is
    /// given by the [distances](Self::distance) along its loops, outermost first.
    pub fn keeps_order(&self, new: &[Affine]) -> Result<(), String> {
        let (root, dependences) = (self.loops[0], self.dependences()?);
        let mut whole = dependences
            .accesses
            .irregular
            .iter()
            .positions(Option::is_some);
        if let Some(position) = whole.find(|&position| {
            !matches!(
                dependences.role(root, position, self.source.settings),
                Ok(Role::Reduced(_))
            )
        }) {
            return Err(self.source.recurrence(root, position));
        }
        let old = (0..self.loops.len())
            .map(|level| self.distance(level))
            .collect_vec();
        let backwards = new.iter().map(|distance| -distance.clone()).collect_vec();
        let cases = forwards(&old)
            .into_iter()
            .cartesian_product(forwards(&backwards));
        let cases = cases
            .map(|(before, after)| [before, after].concat())
            .collect_vec();
        self.source.forbid(
            dependences,
            |first, second| self.is_ordered(first, second),
            &cases,
        )
    }
}

/// The cases in which the first distance that is not zero is positive.
fn forwards(distances: &[Affine]) -> Vec<Vec<Affine>> {
    let case = |level: usize| {
        distances[..level]
            .iter()
            .cloned()
            .flat_map(is_zero)
            .chain([distances[level].clone() - 1])
            .collect()
    };
    (0..distances.len()).map(case).collect()
}
