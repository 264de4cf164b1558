//! Functions with element-type or function parameters that nothing calls.
//!
//! Such a function need not suit every type that its bounds allow, as `<T> T twice(T x)` does not suit `bool`. It is
//! refused if it suits none.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_syntax::ast::{self, AccessKind, BaseType, FunctionKind};

use super::overloads::admits;
use super::{Checker, Job};
use crate::declare::{Elem, Function, FunctionId, TypeId};
use crate::tree::RoutineId;
use crate::visit::{Node, targets};

/// The choices multiply with each element-type parameter.
const MOST_CHOICES: usize = 1000;

impl Checker<'_, '_> {
    pub(super) fn check_uncalled(&mut self, functions: Vec<FunctionId>) {
        let called = self
            .progress
            .iter()
            .filter_map(|progress| match progress.job {
                Job::Function { id, .. } if progress.is_reached => Some(id),
                _ => None,
            });
        let called: FxHashSet<FunctionId> = called.collect();
        for id in functions.into_iter().filter(|id| !called.contains(id)) {
            if let Some(routine) = self.nearest_miss(id) {
                let errors = self.errors_of(routine).to_vec();
                let function = self.definitions.function(id);
                let note = (!function.syntax.signature.type_parameters.is_empty()).then(|| {
                    format!(
                        "`{}` is refused for every element type that it allows",
                        function.name()
                    )
                });
                self.errors.extend(
                    errors
                        .into_iter()
                        .map(|error| error.with_notes_iter(note.clone())),
                );
            }
        }
    }

    /// The instance with the fewest errors, unless one has none.
    fn nearest_miss(&mut self, id: FunctionId) -> Option<RoutineId> {
        let mut misses = Vec::new();
        for types in self.choices(self.definitions.function(id)) {
            let declarations = &self.definitions.function(id).function_parameters;
            let functions = declarations
                .iter()
                .map(|&declaration| self.stand_in(declaration, &types))
                .collect();
            let routine = self.request(
                Job::Function {
                    id,
                    types,
                    functions,
                },
                None,
            );
            match self.errors_of(routine).len() {
                0 => return None,
                count => misses.push((routine, count)),
            }
        }
        misses
            .into_iter()
            .min_by_key(|&(_, count)| count)
            .map(|(routine, _)| routine)
    }

    fn choices(&self, function: &Function) -> Vec<Vec<Elem>> {
        let named = (0..self.definitions.types.len()).map(|id| Elem::Named(TypeId::new(id)));
        let known = BaseType::ALL
            .into_iter()
            .map(Elem::Base)
            .chain(named)
            .collect_vec();
        let parameters = &function.syntax.signature.type_parameters;
        let allowed = parameters.iter().map(|parameter| {
            let admitted = known
                .iter()
                .copied()
                .filter(|&elem| admits(self.definitions, function, parameter, elem));
            // A caller may bring a struct that is not known here.
            let foreign =
                (parameter.bound.is_none() && uses_fields(function)).then_some(Elem::Unknown);
            admitted.chain(foreign).collect_vec()
        });
        let mut choices = allowed
            .multi_cartesian_product()
            .take(MOST_CHOICES)
            .collect_vec();
        if choices.len() == MOST_CHOICES {
            choices.push(vec![Elem::Unknown; parameters.len()]);
        }
        choices
    }
}

fn uses_fields(function: &Function) -> bool {
    let FunctionKind::Defined { body, .. } = &function.syntax.kind else {
        return false;
    };
    let constraints = function.syntax.signature.constraints.iter().map(Node::Expr);
    let mut found = false;
    for root in body.statements.iter().map(Node::Stmt).chain(constraints) {
        root.walk(&mut |node| {
            found |= match node {
                Node::Expr(expr) => matches!(expr.kind, ast::ExprKind::Field { .. }),
                Node::Stmt(stmt) => {
                    let mut accesses = targets(stmt).iter().flat_map(|place| &place.accesses);
                    accesses.any(|access| matches!(access.kind, AccessKind::Field(_)))
                }
            }
        });
    }
    found
}
