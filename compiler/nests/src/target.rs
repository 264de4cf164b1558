//! The loops that a step names, and the questions that a transformation can ask about them.

use std::cell::OnceCell;

use itertools::Itertools;
use saccade_ir::*;
use saccade_schedule::Step;

use crate::accesses::Accesses;
use crate::dependences::{Dependences, is_ordered, shadow};
use crate::polyhedra::is_zero;

/// A statement that is an [`Op::For`].
#[derive(Clone, Copy)]
pub struct Loop<'a> {
    pub statement: &'a Statement,
    pub axis: Axis,
    pub inits: &'a [Value],
    pub body: &'a Region,
}

impl<'a> Loop<'a> {
    pub fn of(statement: &'a Statement) -> Option<Self> {
        let Op::For { axis, inits, body } = &statement.op else { return None };
        Some(Self { statement, axis: *axis, inits, body })
    }

    pub fn site(self) -> Site {
        self.statement.site
    }

    pub fn index(self) -> Value {
        self.body.params[0]
    }

    /// The parameters that stand for the carried values.
    pub fn carried(self) -> &'a [Value] {
        &self.body.params[1..]
    }

    /// Where in the body a loop that is directly within this one stands.
    pub(crate) fn position_of(self, inner: Loop) -> usize {
        let position = self.body.statements.iter().position(|statement| std::ptr::eq(statement, inner.statement));
        position.expect("the loops are nested")
    }

    /// Where `inner` carries the value that this loop carries at `position`, if it only passes that on.
    pub(crate) fn passes_to(self, inner: Loop, position: usize) -> Option<usize> {
        let passed = (self.carried()[position], self.body.results[position]);
        inner.inits.iter().copied().zip(inner.statement.results.iter().copied()).position(|pair| pair == passed)
    }
}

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
        self.sites.get(site.index()).map_or("the library".to_owned(), |place| format!("{}:{}", place.file, place.line))
    }

    /// Why the turns of the loop keep their order, if it has effects.
    pub fn require_pure(self, statement: &Statement) -> Result<(), String> {
        let mut first = None;
        statement.walk(&mut |inner| {
            let has_effect = inner.op.regions().next().is_none() && inner.effect() != Effect::None;
            first = first.or(has_effect.then_some(inner.site));
        });
        first.map_or(Ok(()), |site| Err(format!("the effects at {} must keep their order", self.line(site))))
    }

    /// The dependence through a carried value that is used as a whole.
    pub fn recurrence(self, carrier: Loop, position: usize) -> String {
        let (mut param, mut result, mut body) =
            (carrier.carried()[position], carrier.body.results[position], carrier.body);
        let (mut written, mut read) = (carrier.site(), None);
        while let Some(maker) = body.statements.iter().find(|maker| maker.results.contains(&result)) {
            written = maker.site;
            let Some(inner) = Loop::of(maker) else { break };
            let at = maker.results.iter().position(|&given| given == result).expect("found above");
            if inner.inits[at] == param {
                param = inner.carried()[at];
            }
            (result, body) = (inner.body.results[at], inner.body);
        }
        carrier
            .body
            .walk(&mut |user| user.op.for_each_operand(|used| read = read.or((used == param).then_some(user.site))));
        let (variable, written) = (self.variable(written), self.line(written));
        match read {
            Some(read) => {
                format!("`{variable}` is written at {written} and read at {} in a later turn", self.line(read))
            }
            None => format!("`{variable}` is written at {written} and again at {written} in a later turn"),
        }
    }

    /// Whether the carried scalar only has things folded into it, in a way that may be reordered.
    fn is_reduction(self, carrier: Loop, position: usize) -> bool {
        let (param, result) = (carrier.carried()[position], carrier.body.results[position]);
        let ty = self.values().ty(param);
        if ty.is_counted() || self.settings.strict_float && self.values().element(param).is_real() {
            return false;
        }
        let mut uses = 0;
        carrier.body.for_each_use(&mut |value| uses += usize::from(value == param || value == result));
        let mut inner = carrier.body.statements.iter().filter_map(Loop::of);
        match inner.find_map(|inner| Some((inner, carrier.passes_to(inner, position)?))) {
            Some((inner, position)) => uses == 2 && self.is_reduction(inner, position),
            None => saccade_optimise::reduction_operator(carrier.body, position).is_some(),
        }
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
        Self { source, loops, step, dependences: OnceCell::new() }
    }

    pub fn function(&self) -> &'a Function {
        self.source.function
    }

    /// Those within the first loop.
    pub(crate) fn dependences(&self) -> Result<&Dependences<'a>, String> {
        let root = self.loops[0];
        let analyse = || {
            self.source.require_pure(root.statement)?;
            Dependences::new(self.source, Accesses::of(root, self.source.values()), &root.body.defined())
        };
        self.dependences.get_or_init(analyse).as_ref().map_err(String::clone)
    }

    /// Whether the array that the first loop carries at `position` must see its operations in their order.
    pub(crate) fn is_exact(&self, position: usize) -> bool {
        self.source.settings.strict_float && self.source.values().element(self.loops[0].carried()[position]).is_real()
    }

    /// How many turns of the loop at this level lie between the two ends of a dependence.
    pub fn distance(&self, level: usize) -> Affine {
        let index = self.loops[level].index();
        Affine::atom(shadow(self.source.values(), index)) - Affine::atom(index)
    }

    /// Fails, with the dependence, if running the turns in another order could change a result. That order is
    /// given by the [distances](Self::distance) along its loops, outermost first.
    pub fn keeps_order(&self, new: &[Affine]) -> Result<(), String> {
        let (root, dependences) = (self.loops[0], self.dependences()?);
        let mut whole = dependences.accesses.irregular.iter().positions(Option::is_some);
        if let Some(position) = whole.find(|&position| !self.source.is_reduction(root, position)) {
            return Err(self.source.recurrence(root, position));
        }
        let old = (0..self.loops.len()).map(|level| self.distance(level)).collect_vec();
        let backwards = new.iter().map(|distance| -distance.clone()).collect_vec();
        let cases = forwards(&old).into_iter().cartesian_product(forwards(&backwards));
        let cases = cases.map(|(before, after)| [before, after].concat()).collect_vec();
        dependences.forbid(|first, second| is_ordered(first, second, self.is_exact(first.thread)), &cases)
    }
}

/// The cases in which the first distance that is not zero is positive.
fn forwards(distances: &[Affine]) -> Vec<Vec<Affine>> {
    let case = |level: usize| {
        distances[..level].iter().cloned().flat_map(is_zero).chain([distances[level].clone() - 1]).collect()
    };
    (0..distances.len()).map(case).collect()
}
