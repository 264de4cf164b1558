//! Finds the instances that a call may mean from its element types, and puts them in the order of dispatch.

use itertools::Itertools;
use saccade_syntax::Span;
use saccade_syntax::ast::Name;

use super::Checker;
use crate::declare::{Definitions, Elem, Element, Function, FunctionId, Origin, Symbol};
use crate::load::ModuleId;
use crate::tree::{Candidate, Overloads, OverloadsId, Source};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Query<'a> {
    pub module: ModuleId,
    pub qualifier: Option<&'a str>,
    pub name: &'a str,
    pub arguments: Vec<Elem>,
    pub results: usize,
}

struct Match<'d, 'a> {
    id: FunctionId,
    function: &'d Function<'a>,
    origin: Origin,
    type_arguments: Vec<Elem>,
    /// It yields to every instance that was written for these element types.
    is_generic: bool,
}

impl Match<'_, '_> {
    fn results(&self) -> Vec<Elem> {
        self.function.signature.results.iter().map(|result| result.element.given(&self.type_arguments)).collect()
    }

    fn references(&self) -> Vec<usize> {
        self.function.syntax.signature.parameters.iter().positions(|parameter| parameter.reference).collect()
    }

    fn is_within(&self, other: &Self) -> bool {
        let mut pairs = self.function.signature.parameters.iter().zip(&other.function.signature.parameters);
        pairs.all(|(own, other)| own.plain.is_within(&other.plain))
    }

    fn precedes(&self, other: &Self) -> bool {
        match (self.is_generic, other.is_generic) {
            (false, true) => true,
            (true, false) => false,
            _ => self.is_within(other) && !other.is_within(self),
        }
    }
}

pub(super) fn takes(function: &Function, arguments: usize) -> bool {
    let fixed = function.signature.parameters.len();
    arguments == fixed || (arguments > fixed && function.syntax.signature.parameter_dots.is_some())
}

pub(super) fn gives(function: &Function, results: usize) -> bool {
    let fixed = function.signature.results.len();
    results == fixed || (results > fixed && function.syntax.signature.result_dots.is_some())
}

/// The types that these arguments give to a function's element-type parameters, if it accepts them.
pub(super) fn accepts(definitions: &Definitions, function: &Function, arguments: &[Elem]) -> Option<Vec<Elem>> {
    let parameters = &function.syntax.signature.type_parameters;
    let mut bound = vec![None; parameters.len()];
    for (pattern, &argument) in function.signature.parameters.iter().zip(arguments) {
        let expected = match pattern.element {
            Element::Concrete(Elem::Unknown) => argument,
            Element::Concrete(elem) => elem,
            Element::Parameter(position) => *bound[position].get_or_insert(argument),
        };
        if expected != argument {
            return None;
        }
    }
    let is_allowed = |elem: Elem| match definitions.in_library(function.module) {
        true => definitions.can_be_element(elem),
        false => !definitions.is_opaque(elem) && !definitions.is_unique(elem),
    };
    let checked = parameters.iter().zip(bound).map(|(parameter, elem)| {
        elem.filter(|&elem| parameter.bound.map_or_else(|| is_allowed(elem), |bound| elem.satisfies(bound)))
    });
    checked.collect::<Option<_>>().filter(|_| takes(function, arguments.len()))
}

impl<'d, 'a> Checker<'d, 'a> {
    pub(super) fn functions_named(&self, module: ModuleId, name: &Name) -> Vec<(FunctionId, Origin)> {
        let function = |(symbol, origin)| if let Symbol::Function(id) = symbol { Some((id, origin)) } else { None };
        self.definitions.lookup(module, name).into_iter().filter_map(function).collect()
    }

    /// `call` is blamed for errors in the instances that are checked only for its sake.
    pub(super) fn resolve(&mut self, query: Query<'a>, name: impl FnOnce() -> Name, call: Span) -> Option<OverloadsId> {
        if let Some(&known) = self.resolved.get(&query) {
            return known;
        }
        let overloads = self.overloads(&query, &name(), call).map(|overloads| {
            self.tree.overloads.push(overloads);
            OverloadsId::new(self.tree.overloads.len() - 1)
        });
        self.resolved.insert(query, overloads);
        overloads
    }

    fn overloads(&mut self, query: &Query, name: &Name, call: Span) -> Option<Overloads> {
        let mut waiting = self.matches(query, name);
        let leader = waiting.iter().min_by_key(|candidate| candidate.is_generic)?;
        let (results, references) = (leader.results(), leader.references());
        waiting.retain(|candidate| candidate.results() == results && candidate.references() == references);
        let mut candidates = Vec::new();
        while let Some(next) = waiting.iter().position(|a| !waiting.iter().any(|b| b.precedes(a))) {
            let chosen = waiting.remove(next);
            let is_equal = |other: &Match| {
                other.is_generic == chosen.is_generic && other.is_within(&chosen) && chosen.is_within(other)
            };
            let rival =
                waiting.iter().find(|other| is_equal(other) && self.are_rivals(&chosen, other)).map(|other| other.id);
            waiting.retain(|other| !is_equal(other));
            let routine = self.request(Source::Function(chosen.id, chosen.type_arguments), Some(call));
            candidates.push(Candidate { function: chosen.id, routine, rival });
        }
        Some(Overloads { name: query.name.to_owned(), candidates, results, references })
    }

    fn matches(&self, query: &Query, name: &Name) -> Vec<Match<'d, 'a>> {
        let definitions = self.definitions;
        let matching = |(id, origin)| {
            let function = definitions.function(id);
            let type_arguments =
                accepts(definitions, function, &query.arguments).filter(|_| gives(function, query.results))?;
            // sac2c's library has an instance of its own for each base type.
            let is_stamped = |elem: &Elem| matches!(elem, Elem::Base(_)) && definitions.in_library(function.module);
            Some(Match { id, function, origin, is_generic: !type_arguments.iter().all(is_stamped), type_arguments })
        };
        self.functions_named(query.module, name).into_iter().filter_map(matching).collect()
    }

    /// Equal instances that two users' modules offer. The library yields to users, and agrees with itself.
    fn are_rivals(&self, a: &Match, b: &Match) -> bool {
        let is_users = |candidate: &Match| !self.definitions.in_library(candidate.function.module);
        matches!((a.origin, b.origin), (Origin::Used(x), Origin::Used(y)) if x != y) && is_users(a) && is_users(b)
    }
}
