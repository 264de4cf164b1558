//! Finds the instances that a call may mean from its element types, and puts them in the order of dispatch.

use itertools::Itertools;
use saccade_syntax::ast::{Name, TypeParameter};
use saccade_syntax::{Diagnostic, Span};

use super::argument::Passed;
use super::{Checker, Job};
use crate::declare::{Definitions, Elem, Element, Function, FunctionId, Origin, Symbol};
use crate::load::ModuleId;
use crate::tree::{Candidate, Overloads, OverloadsId, RoutineId};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Query<'a> {
    pub module: ModuleId,
    pub qualifier: Option<&'a str>,
    pub name: &'a str,
    /// The types of the values.
    pub arguments: Vec<Elem>,
    /// Each with its position among all the arguments.
    pub functions: Vec<(usize, Passed<'a>)>,
    pub results: usize,
}

struct Match<'d, 'a> {
    id: FunctionId,
    function: &'d Function<'a>,
    origin: Origin,
    type_arguments: Vec<Elem>,
    functions: Vec<RoutineId>,
    in_library: bool,
}

impl Match<'_, '_> {
    fn results(&self) -> Vec<Elem> {
        self.function
            .signature
            .results
            .iter()
            .map(|result| result.element.given(&self.type_arguments))
            .collect()
    }

    fn references(&self) -> Vec<usize> {
        self.function
            .syntax
            .signature
            .parameters
            .iter()
            .positions(|parameter| parameter.reference)
            .collect()
    }

    fn is_within(&self, other: &Self) -> bool {
        let mut pairs = self
            .function
            .signature
            .parameters
            .iter()
            .zip(&other.function.signature.parameters);
        pairs.all(|(own, other)| own.plain.is_within(&other.plain))
    }

    /// Whether it yields to `other` because that was written for these element types.
    ///
    /// Towards users' functions, the library's generic ones count as an instance for each base type, which is what
    /// sac2c's library has.
    fn is_generic_beside(&self, other: &Self) -> bool {
        let stands_for_instances = self.in_library
            && !other.in_library
            && self
                .type_arguments
                .iter()
                .all(|elem| matches!(elem, Elem::Base(_)));
        !self.type_arguments.is_empty() && !stands_for_instances
    }

    fn precedes(&self, other: &Self) -> bool {
        match (self.is_generic_beside(other), other.is_generic_beside(self)) {
            (false, true) => true,
            (true, false) => false,
            _ => self.is_within(other) && !other.is_within(self),
        }
    }

    fn ties_with(&self, other: &Self) -> bool {
        self.is_generic_beside(other) == other.is_generic_beside(self)
            && self.is_within(other)
            && other.is_within(self)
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

/// Whether the function's parameters are functions at just these positions.
pub(super) fn takes_functions(function: &Function, positions: impl Iterator<Item = usize>) -> bool {
    function
        .syntax
        .signature
        .function_parameters
        .iter()
        .map(|parameter| parameter.position)
        .eq(positions)
}

pub(super) fn admits(
    definitions: &Definitions,
    function: &Function,
    parameter: &TypeParameter,
    elem: Elem,
) -> bool {
    match parameter.bound {
        Some(bound) => elem.satisfies(bound),
        // Only derivatives serve structs that cannot be an array's elements.
        None if definitions.in_library(function.module)
            && !definitions.is_derivative_module(function.module) =>
        {
            definitions.can_be_element(elem)
        }
        None => !definitions.is_opaque(elem) && !definitions.is_unique(elem),
    }
}

/// Whether a parameter or result takes a value of this type, which may settle an element-type parameter.
fn bind(element: Element, elem: Elem, types: &mut [Option<Elem>]) -> bool {
    match element {
        Element::Concrete(Elem::Unknown) => true,
        Element::Concrete(wanted) => wanted == elem,
        Element::Parameter(position) => *types[position].get_or_insert(elem) == elem,
    }
}

fn admits_all(definitions: &Definitions, function: &Function, types: &[Option<Elem>]) -> bool {
    let mut pairs = function.syntax.signature.type_parameters.iter().zip(types);
    pairs.all(|(parameter, elem)| {
        elem.is_none_or(|elem| admits(definitions, function, parameter, elem))
    })
}

/// The types that these values give to a function's element-type parameters, if it accepts them.
pub(super) fn accepts(
    definitions: &Definitions,
    function: &Function,
    arguments: &[Elem],
) -> Option<Vec<Option<Elem>>> {
    let mut types = vec![None; function.syntax.signature.type_parameters.len()];
    let mut pairs = function.signature.parameters.iter().zip(arguments);
    let fits = takes(function, arguments.len())
        && pairs.all(|(pattern, &argument)| bind(pattern.element, argument, &mut types))
        && admits_all(definitions, function, &types);
    fits.then_some(types)
}

impl<'d, 'a> Checker<'d, 'a> {
    pub(super) fn functions_named(
        &self,
        module: ModuleId,
        name: &Name,
    ) -> Vec<(FunctionId, Origin)> {
        let function = |(symbol, origin)| {
            if let Symbol::Function(id) = symbol {
                Some((id, origin))
            } else {
                None
            }
        };
        self.definitions
            .lookup(module, name)
            .into_iter()
            .filter_map(function)
            .collect()
    }

    /// `call` is blamed for errors in the instances that are checked only for its sake.
    pub(super) fn resolve(
        &mut self,
        query: Query<'a>,
        name: impl FnOnce() -> Name,
        call: Span,
    ) -> Option<OverloadsId> {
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

    fn overloads(&mut self, query: &Query<'a>, name: &Name, call: Span) -> Option<Overloads> {
        let mut waiting = self.matches(query, name, call);
        let is_outranked = |own: &Match| {
            waiting
                .iter()
                .any(|b| own.is_generic_beside(b) && !b.is_generic_beside(own))
        };
        let leader = waiting
            .iter()
            .find_or_first(|candidate| !is_outranked(candidate))?;
        let (results, references) = (leader.results(), leader.references());
        waiting.retain(|candidate| {
            candidate.results() == results && candidate.references() == references
        });
        let mut candidates = Vec::new();
        while !waiting.is_empty() {
            let next = waiting
                .iter()
                .position(|a| !waiting.iter().any(|b| b.precedes(a)))
                .unwrap_or(0);
            let chosen = waiting.remove(next);
            let rival = waiting
                .iter()
                .find(|other| chosen.ties_with(other) && self.are_rivals(&chosen, other));
            let rival = rival.map(|other| other.id);
            // An instance that only takes what this one does is never reached, and need not suit these types.
            waiting.retain(|other| !other.is_within(&chosen));
            let job = Job::Function {
                id: chosen.id,
                types: chosen.type_arguments,
                functions: chosen.functions,
            };
            candidates.push(Candidate {
                function: chosen.id,
                routine: self.request(job, Some(call)),
                rival,
            });
        }
        Some(Overloads {
            name: query.name.to_owned(),
            candidates,
            results,
            references,
        })
    }

    fn matches(&mut self, query: &Query<'a>, name: &Name, call: Span) -> Vec<Match<'d, 'a>> {
        let mut matches = Vec::new();
        for (id, origin) in self.functions_named(query.module, name) {
            let function = self.definitions.function(id);
            if let Ok((type_arguments, functions)) = self.instantiate(function, query, call) {
                let in_library = self.definitions.in_library(function.module);
                matches.push(Match {
                    id,
                    function,
                    origin,
                    type_arguments,
                    functions,
                    in_library,
                });
            }
        }
        matches
    }

    /// The types of a function's element-type parameters and the routines of its function arguments, if it fits a call.
    /// If only a function argument is at fault, its errors are given.
    pub(super) fn instantiate(
        &mut self,
        function: &Function,
        query: &Query<'a>,
        call: Span,
    ) -> Result<(Vec<Elem>, Vec<RoutineId>), Vec<Diagnostic>> {
        let definitions = self.definitions;
        if !gives(function, query.results)
            || !takes_functions(function, query.functions.iter().map(|&(at, _)| at))
        {
            return Err(Vec::new());
        }
        let mut types = accepts(definitions, function, &query.arguments).ok_or_else(Vec::new)?;
        let known = |element: Element, types: &[Option<Elem>]| match element {
            Element::Concrete(elem) => Some(elem),
            Element::Parameter(position) => types[position],
        };
        let mut routines = vec![None; query.functions.len()];
        // One function's result may give the type of another's parameter.
        while let Some((at, declaration, parameters)) =
            routines.iter().positions(Option::is_none).find_map(|at| {
                let declaration = definitions.function(function.function_parameters[at]);
                let parameters = declaration
                    .signature
                    .parameters
                    .iter()
                    .map(|pattern| known(pattern.element, &types));
                Some((at, declaration, parameters.collect::<Option<Vec<_>>>()?))
            })
        {
            let results = &declaration.signature.results;
            let wanted = results
                .iter()
                .map(|pattern| known(pattern.element, &types))
                .collect();
            let routine = self.argument_routine(
                &query.functions[at].1,
                declaration,
                parameters,
                wanted,
                call,
            );
            let declared = declaration.syntax.span.secondary("for this parameter");
            let declared = Some(declared).filter(|_| !definitions.in_library(function.module));
            let routine = routine.map_err(|errors| {
                errors
                    .into_iter()
                    .map(|error| error.with_labels_iter(declared.clone()))
                    .collect_vec()
            })?;
            let mut found = results
                .iter()
                .zip(&self.arguments.interface(routine).results);
            if !found.all(|(pattern, &elem)| bind(pattern.element, elem, &mut types)) {
                return Err(Vec::new());
            }
            routines[at] = Some(routine);
        }
        if !admits_all(definitions, function, &types) {
            return Err(Vec::new());
        }
        types
            .into_iter()
            .collect::<Option<_>>()
            .zip(routines.into_iter().collect::<Option<_>>())
            .ok_or_else(Vec::new)
    }

    /// Equal instances that two users' modules offer. The library yields to users, and agrees with itself.
    fn are_rivals(&self, a: &Match, b: &Match) -> bool {
        matches!((a.origin, b.origin), (Origin::Used(x), Origin::Used(y)) if x != y)
            && !a.in_library
            && !b.in_library
    }
}
