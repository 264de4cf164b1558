//! Whether two accesses may meet at one element.
//!
//! A pair's system speaks of two instances: that of its first access by the loop's own values, and that of its second
//! by *shadows* of those that may differ. The accesses may meet unless the system has no solution.

use std::cell::{Cell, OnceCell};

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_ir::*;

use crate::facts::{definition_facts, definition_facts_given, origin};
use crate::polyhedra::{is_zero, may_hold};
use crate::{Access, Accesses, Context, Loop};

/// After this many systems for one loop, all further pairs are taken to meet.
const MOST_SYSTEMS: usize = 1500;

pub struct Dependences<'a> {
    pub(crate) values: &'a Values,
    pub accesses: Accesses<'a>,
    /// The indices of the root.
    indices: &'a [Value],
    /// The values that differ between iterations of the root.
    pub inside: FxHashSet<Value>,
    /// Those that differ even within one.
    pub nested: FxHashSet<Value>,
    context: Vec<Affine>,
    /// For each access, all that is known when it happens.
    domains: Vec<OnceCell<Vec<Affine>>>,
    systems: Cell<usize>,
}

/// The value in the instance of a pair's second access.
pub fn shadow(values: &Values, value: Value) -> Value {
    Value(value.0 + values.count() as u32)
}

impl<'a> Dependences<'a> {
    pub fn of(root: Loop<'a>, context: &Context, values: &'a Values) -> Self {
        Self::new(Accesses::of(root, values), &[root.body], 1, context, values)
    }

    /// Between the with-loop's reads of an array and an update of that array by the with-loop.
    pub fn of_with_loop(
        statement: &'a Statement,
        with: &'a With,
        array: Value,
        context: &Context,
        values: &'a Values,
    ) -> Self {
        Self::new(
            Accesses::of_with_loop(statement, with, array, values),
            &[&with.body],
            with.axes.len(),
            context,
            values,
        )
    }

    /// The accesses lie in these bodies. The first is the root's, and has `rank` indices.
    pub fn new(
        accesses: Accesses<'a>,
        bodies: &[&'a Region],
        rank: usize,
        context: &Context,
        values: &'a Values,
    ) -> Self {
        let mut nested = FxHashSet::default();
        for body in bodies {
            body.walk(&mut |statement| {
                if statement.op.is_loop()
                    && !statement
                        .op
                        .regions()
                        .flat_map(|inner| &inner.params)
                        .any(|param| nested.contains(param))
                {
                    nested.extend(statement.op.regions().flat_map(Region::defined));
                }
            });
        }
        Self {
            values,
            indices: &bodies[0].params[..rank],
            inside: bodies.iter().flat_map(|body| body.defined()).collect(),
            nested,
            context: context.facts.clone(),
            domains: vec![OnceCell::new(); accesses.list.len()],
            accesses,
            systems: Cell::new(0),
        }
    }

    /// The access's domain, with the facts of the context that bear on it and the definitions of its atoms.
    pub(crate) fn domain(&self, access: &Access) -> &[Affine] {
        self.domains[access.number].get_or_init(|| {
            let mut domain = access.domain.clone();
            let mut atoms: FxHashSet<Value> = domain
                .iter()
                .chain(&access.subscripts)
                .flat_map(Affine::atoms)
                .collect();
            // A fact bounds its latest atom by earlier ones, so one walk from the newest finds the chains.
            for fact in self.context.iter().rev() {
                if fact
                    .atoms()
                    .last()
                    .is_some_and(|latest| atoms.contains(&latest))
                {
                    atoms.extend(fact.atoms());
                    domain.push(fact.clone());
                }
            }
            domain.extend(definition_facts_given(
                self.values,
                domain.iter().chain(&access.subscripts),
                &self.context,
            ));
            domain
        })
    }

    pub(crate) fn may_hold(&self, system: impl IntoIterator<Item = Affine>) -> bool {
        self.systems.set(self.systems.get() + 1);
        self.systems.get() > MOST_SYSTEMS || may_hold(system)
    }

    /// Whether `form` is not negative whenever the access happens.
    pub fn proves(&self, access: &Access, form: &Affine) -> bool {
        let facts = definition_facts(self.values, [form]);
        !self.may_hold(
            self.domain(access)
                .iter()
                .cloned()
                .chain(facts)
                .chain([-form.clone() - 1]),
        )
    }

    /// Whether the access may ever be of the element at these invariant subscripts.
    pub fn may_touch(&self, access: &Access, element: &[Affine]) -> bool {
        let gaps = access.subscripts.iter().zip(element);
        let gaps = gaps.map(|(own, at)| own.clone() - at.clone()).collect_vec();
        let facts = definition_facts_given(self.values, element, &self.context);
        let known = [self.domain(access), &self.context, &facts].concat();
        let system = known.into_iter().chain(gaps.into_iter().flat_map(is_zero));
        let system = system.collect_vec();
        self.may_hold(system.clone()) && self.may_avoid(&system, access.exclusions.clone())
    }

    /// Whether each of the forms may differ from zero where the system holds.
    fn may_avoid(&self, system: &[Affine], exclusions: impl IntoIterator<Item = Affine>) -> bool {
        exclusions.into_iter().all(|form| {
            [form.clone() - 1, -form - 1]
                .into_iter()
                .any(|case| self.may_hold(system.iter().cloned().chain([case])))
        })
    }

    /// Whether the facts around the loop alone show that the form is not zero.
    pub fn is_never_zero(&self, form: &Affine) -> bool {
        if let Some(constant) = form.as_constant() {
            return constant != 0;
        }
        let facts = self.context.iter().cloned();
        !self.may_hold(facts.chain(is_zero(form.clone())))
    }

    pub(crate) fn shadowed(&self, form: &Affine, differing: &FxHashSet<Value>) -> Affine {
        let moved = form
            .atoms()
            .filter(|&atom| differing.contains(&origin(self.values, atom)));
        moved.fold(form.clone(), |form, atom| {
            form.substitute(atom, &Affine::atom(shadow(self.values, atom)))
        })
    }

    fn meet(
        &self,
        first: &Access,
        second: &Access,
        differing: &FxHashSet<Value>,
        when: &[Affine],
    ) -> bool {
        let shadowed = |form: &Affine| self.shadowed(form, differing);
        let gaps = first
            .subscripts
            .iter()
            .zip(&second.subscripts)
            .map(|(a, b)| a.clone() - shadowed(b))
            .collect_vec();
        let is_apart = |gap: &Affine| {
            gap.as_constant().is_some_and(|gap| gap != 0)
                || when.iter().any(|case| {
                    [1, -1].into_iter().any(|sign| {
                        case.plus_scaled(gap, sign)
                            .as_constant()
                            .is_some_and(|rest| rest < 0)
                    })
                })
        };
        if first.variable != second.variable || gaps.iter().any(is_apart) {
            return false;
        }
        let domains = self
            .domain(first)
            .iter()
            .cloned()
            .chain(self.domain(second).iter().map(shadowed));
        let system = gaps
            .into_iter()
            .flat_map(is_zero)
            .chain(domains)
            .chain(when.iter().cloned())
            .collect_vec();
        let exclusions = first
            .exclusions
            .iter()
            .cloned()
            .chain(second.exclusions.iter().map(shadowed));
        self.may_hold(system.iter().cloned()) && self.may_avoid(&system, exclusions)
    }

    /// Whether the accesses may meet while the forms, of values and their shadows, are not negative.
    pub fn may_meet_when(&self, first: &Access, second: &Access, when: &[Affine]) -> bool {
        self.meet(first, second, &self.inside, when)
    }

    /// How many iterations of the root's axis lie from the first access to the second.
    pub fn distance(&self, axis: usize) -> Affine {
        Affine::atom(shadow(self.values, self.indices[axis])) - Affine::atom(self.indices[axis])
    }

    /// Whether `second` may meet `first` in a later iteration of a counted loop.
    pub fn may_meet_later(&self, first: &Access, second: &Access) -> bool {
        let atoms = first
            .subscripts
            .iter()
            .chain(&second.subscripts)
            .chain(&first.domain)
            .chain(&second.domain)
            .flat_map(Affine::atoms)
            .unique();
        let when = atoms
            .filter_map(|atom| self.growth(atom))
            .flatten()
            .chain([self.distance(0) - 1])
            .collect_vec();
        self.may_meet_when(first, second, &when)
    }

    /// If the atom is `index × step` with a positive step: that, and that it is at least `step` larger in a later iteration.
    fn growth(&self, atom: Value) -> Option<[Affine; 2]> {
        let &Expr::Binary(BinaryOp::Mul, a, b) = self.values.definition(atom)? else {
            return None;
        };
        let (_, step) = [(a, b), (b, a)]
            .into_iter()
            .find(|pair| pair.0 == self.indices[0] && !self.inside.contains(&pair.1))?;
        let step = self.values.affine(step);
        let is_positive = !self.may_hold(self.context.iter().cloned().chain([-step.clone()]));
        is_positive.then(|| {
            [
                step.clone() - 1,
                Affine::atom(shadow(self.values, atom)) - Affine::atom(atom) - step,
            ]
        })
    }

    /// Whether `second` may meet `first` at any later time.
    pub fn may_follow(&self, first: &Access, second: &Access) -> bool {
        let common = first
            .loops
            .iter()
            .zip(&second.loops)
            .take_while(|(a, b)| a == b && a.1)
            .map(|(own, _)| own.0);
        let mut equal = Vec::new();
        for index in [self.indices[0]].into_iter().chain(common) {
            let distance = Affine::atom(shadow(self.values, index)) - Affine::atom(index);
            if self.may_meet_when(
                first,
                second,
                &[equal.clone(), vec![distance.clone() - 1]].concat(),
            ) {
                return true;
            }
            equal.extend(is_zero(distance));
        }
        // The iterations of a `while` are not told apart.
        (first.number < second.number || !first.is_certain)
            && self.may_meet_when(first, second, &equal)
    }

    /// Whether `form` is not negative in an iteration that has both accesses.
    pub fn proves_for_both(&self, first: &Access, second: &Access, form: &Affine) -> bool {
        let domains = self
            .domain(first)
            .iter()
            .chain(self.domain(second))
            .cloned();
        !self.may_hold(domains.chain([-form.clone() - 1]))
    }

    /// Whether they may meet in different iterations.
    pub fn may_meet_apart(&self, first: &Access, second: &Access) -> bool {
        let cases = (0..self.indices.len()).flat_map(|axis| is_zero(self.distance(axis)));
        cases
            .into_iter()
            .any(|distance| self.may_meet_when(first, second, &[distance - 1]))
    }

    /// Whether they may meet within one iteration.
    pub fn may_meet_together(&self, first: &Access, second: &Access) -> bool {
        self.meet(first, second, &self.nested, &[])
    }

    /// The pairs of a variable's accesses of which at least one writes, in both orders.
    pub fn conflicts(&self, variable: usize) -> impl Iterator<Item = (&Access<'a>, &Access<'a>)> {
        let (writes, reads) = (
            self.accesses.writes(variable),
            self.accesses.reads(variable),
        );
        writes
            .clone()
            .cartesian_product(self.accesses.of_variable(variable))
            .chain(reads.cartesian_product(writes))
    }

    /// Whether some iteration may read or overwrite what an earlier one wrote to the variable.
    pub fn has_flow(&self, variable: usize) -> bool {
        self.conflicts(variable)
            .any(|(first, second)| first.writes && self.may_meet_later(first, second))
    }

    /// The reads of a with-loop that may see an element which it writes at another index.
    pub fn overwritten_reads(&self) -> impl Iterator<Item = &Access<'a>> {
        let (write, reads) = self
            .accesses
            .list
            .split_last()
            .expect("the with-loop's own write comes last");
        reads.iter().filter(move |read| {
            read.subscripts.len() < write.subscripts.len() || self.may_meet_apart(read, write)
        })
    }
}
