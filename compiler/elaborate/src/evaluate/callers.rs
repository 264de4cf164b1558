//! What errors and debuggers get to know of the user's calls.

use saccade_check::declare::Shape;
use saccade_check::tree::{RoutineId, Source};
use saccade_ir::Site;
use saccade_syntax::ast::{FunctionKind, Inlining};

use super::Evaluator;

impl Evaluator<'_> {
    /// The call that a frame which is entered now expands. A function of the IR starts from its own heading instead.
    pub(super) fn caller_of(&self, routine: RoutineId) -> Option<Site> {
        let routine = self.tree.routine(routine);
        let is_root = self.code.span == routine.span
            || matches!(routine.source, Source::Object(_) | Source::Constant(_));
        (!is_root && self.code.b.site != Site::CALLER).then_some(self.code.b.site)
    }

    /// A loop that computes scalars by calls would lose its lanes, and so be no guide to the optimised program.
    pub(super) fn stays_for_debugger(&self, routine: RoutineId) -> bool {
        let Source::Function(function, _) = self.tree.routine(routine).source else {
            return false;
        };
        let function = self.definitions.function(function);
        let gives_scalars = || {
            function
                .signature
                .results
                .iter()
                .all(|result| result.plain == Shape::SCALAR)
        };
        self.calls.keeps_calls
            && matches!(
                function.syntax.kind,
                FunctionKind::Defined {
                    inlining: Inlining::Unmarked,
                    ..
                }
            )
            && !(self.code.b.is_in_loop() && gives_scalars())
    }
}
