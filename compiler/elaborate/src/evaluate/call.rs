//! Calls: dispatch on the arguments' shapes, and expansion in place.

use itertools::Itertools;
use saccade_check::declare::{Elem, Function};
use saccade_check::tree::{Call, Candidate, ExprKind, Overloads, RoutineId, Source};
use saccade_ir::Value;
use saccade_syntax::error;

use super::Evaluator;
use crate::symbolic::checks::{Leniency, Outcome, Shown, Stop, quoted};
use crate::symbolic::control::{state_of, values_of};
use crate::symbolic::pattern::Bindings;
use crate::symbolic::value::{Part, Val};

/// How often a function may be expanded within itself, each time for other ranks.
const MOST_REENTRIES: usize = 4;
/// Once a function of the IR has this many values, users' functions are called from it and not expanded.
const MOST_VALUES: usize = 200_000;

impl<'e> Evaluator<'e> {
    pub(super) fn function_of(&self, routine: RoutineId) -> &'e Function<'e> {
        let Source::Function(function, _) = self.tree.routine(routine).source else {
            panic!("only a function has a signature of its own")
        };
        self.definitions.function(function)
    }

    pub(super) fn call(&mut self, call: &'e Call) -> Outcome<Vec<Val>> {
        let overloads = self.tree.overloads(call.overloads);
        let mut arguments = self.operands(&call.arguments)?;
        // Another argument may have changed an object that is passed by reference.
        for &position in overloads
            .references
            .iter()
            .filter(|&&position| position > 0)
        {
            arguments[position] = self.value(&call.arguments[position])?;
        }
        let outer = self.unit.path;
        self.unit.path = self.key(call, 0);
        let results = match call.differentiation {
            Some(kind) => {
                self.differentiate(kind, overloads.candidates[0].routine, arguments.clone())
            }
            None => self.call_overloads(overloads, &arguments, &call.further_results),
        };
        self.unit.path = outer;
        let mut results = results?;
        let returned = results.split_off(results.len() - overloads.references.len());
        for (&position, object) in overloads.references.iter().zip(returned) {
            match call.arguments[position].kind {
                ExprKind::Variable(slot) => self.frame.set(slot, object),
                ExprKind::Object(global) => {
                    self.objects
                        .change(&mut self.code, global, &arguments[position], &object)
                }
                _ => unreachable!("only a variable or an object is passed by reference"),
            }
        }
        Ok(results)
    }

    pub(super) fn call_overloads(
        &mut self,
        overloads: &'e Overloads,
        arguments: &[Val],
        further: &[Elem],
    ) -> Outcome<Vec<Val>> {
        let mut viable = Vec::new();
        for candidate in &overloads.candidates {
            let fits = self.accepts(candidate, arguments);
            match self.code.b.decide(fits) {
                Some(false) => {}
                decided => {
                    viable.push((candidate, fits));
                    if decided.is_some() {
                        break;
                    }
                }
            }
        }
        self.dispatch(overloads, &viable, arguments, further)
    }

    fn accepts(&mut self, candidate: &Candidate, arguments: &[Val]) -> Value {
        let parameters = &self
            .definitions
            .function(candidate.function)
            .signature
            .parameters;
        let conditions = parameters
            .iter()
            .zip(arguments)
            .map(|(pattern, argument)| self.code.fits(argument, &pattern.plain));
        let conditions = conditions.collect_vec();
        self.code.b.all(conditions)
    }

    /// Calls the first candidate whose condition holds.
    fn dispatch(
        &mut self,
        overloads: &'e Overloads,
        viable: &[(&'e Candidate, Value)],
        arguments: &[Val],
        further: &[Elem],
    ) -> Outcome<Vec<Val>> {
        match *viable {
            // With one instance, its own checks say best what is wrong.
            _ if overloads.candidates.len() == 1 => {
                self.invoke(&overloads.candidates[0], arguments.to_vec(), further)
            }
            [] => {
                let never = self.code.b.bool(false);
                self.require_instance(never, overloads, arguments)
                    .map(|()| Vec::new())
            }
            [(candidate, fits)] => {
                self.require_instance(fits, overloads, arguments)?;
                self.invoke(candidate, arguments.to_vec(), further)
            }
            [(candidate, fits), ..] => {
                let is_witnessed = overloads.results.is_empty() && self.frame_asserts();
                let mut arm = |this: &mut Self, fits| match fits {
                    true => this
                        .invoke(candidate, arguments.to_vec(), further)
                        .map(state_of),
                    false => this
                        .dispatch(overloads, &viable[1..], arguments, further)
                        .map(state_of),
                };
                values_of(self.choose_with_witness(fits, is_witnessed, &mut arm)?)
            }
        }
    }

    fn require_instance(
        &mut self,
        fits: Value,
        overloads: &Overloads,
        arguments: &[Val],
    ) -> Outcome<()> {
        if self.code.holds(fits) {
            return Ok(());
        }
        let function = self.definitions.function(overloads.candidates[0].function);
        let shapes = arguments[..function.signature.parameters.len()]
            .iter()
            .map(|argument| self.code.shape(argument))
            .collect_vec();
        let noun = if shapes.len() == 1 {
            "an argument of shape"
        } else {
            "arguments of shapes"
        };
        let message = format!(
            "no instance of `{}` takes {noun} {}",
            quoted(&overloads.name),
            vec!["{}"; shapes.len()].join(", ")
        );
        self.code
            .require(
                fits,
                &message,
                &shapes.iter().map(Shown::Vector).collect_vec(),
            )
            .map_err(|stop| match stop {
                Stop::Errors(mut errors) => {
                    let mut instances = overloads
                        .candidates
                        .iter()
                        .map(|candidate| self.definitions.function(candidate.function).describe());
                    errors[0]
                        .notes
                        .push(format!("its instances are:\n  {}", instances.join("\n  ")));
                    Stop::Errors(errors)
                }
                dead => dead,
            })
    }

    pub(super) fn invoke(
        &mut self,
        candidate: &'e Candidate,
        mut arguments: Vec<Val>,
        further: &[Elem],
    ) -> Outcome<Vec<Val>> {
        let (function, routine) = (
            self.definitions.function(candidate.function),
            self.tree.routine(candidate.routine),
        );
        if let Some(rival) = candidate.rival {
            let places = [function, self.definitions.function(rival)]
                .map(|f| f.syntax.signature.span.secondary("it may mean this"));
            let module = &self.definitions.modules[function.module.index()].name;
            let diagnostic = error(
                format!("this call of `{}` is ambiguous", function.name()),
                self.code.span,
                "two modules offer it",
            )
            .with_labels(places.into())
            .with_note(format!(
                "help: name the module, as in `{module}::{}`",
                function.name()
            ));
            return Err(Stop::Errors(vec![diagnostic]));
        }
        if function.is_parameter() {
            return self.call_argument(function, candidate.routine, arguments);
        }
        let is_library = self.definitions.in_library(function.module);
        self.locate(self.code.span, is_library.then(|| function.name()));
        let bindings = Bindings::of(&mut self.code, function, &mut arguments)?;
        let skips_constraints = self.code.leniency >= Leniency::Conditions
            && function.external.is_none()
            && !is_library;
        self.code.excused += usize::from(skips_constraints && !routine.preconditions.is_empty());
        if !routine.preconditions.is_empty() && !skips_constraints {
            self.in_frame(candidate.routine, |this| {
                this.bind_parameters(&arguments, &bindings);
                this.check_constraints(&routine.preconditions, &bindings)
            })?;
        }
        let has_rules = self.derivative_order > 0 && routine.rules.is_some();
        if function.external.is_some() && !has_rules {
            return self.call_external(candidate.routine, arguments, bindings, further);
        }
        if has_rules || !self.expands(candidate.routine, &arguments) {
            let results = self.call_specialised(candidate.routine, &arguments)?;
            return bindings.shape_results(&mut self.code, results);
        }
        let outer = self.unit.path;
        self.unit.path = self.key(candidate, 0);
        let results = self.run_body(candidate.routine, arguments, Some(bindings));
        self.unit.path = outer;
        results
    }

    /// Calls a function that was passed as an argument, within the types that its parameter declares.
    fn call_argument(
        &mut self,
        declaration: &'e Function<'e>,
        routine: RoutineId,
        mut arguments: Vec<Val>,
    ) -> Outcome<Vec<Val>> {
        let signature = &declaration.signature;
        let mut bindings = Bindings::of(&mut self.code, declaration, &mut arguments)?;
        arguments
            .drain(signature.parameters.len()..signature.parameters.len() + signature.shared.len());
        let mut results = match self.expands(routine, &arguments) {
            true => self.expand(routine, arguments)?,
            false => self.call_specialised(routine, &arguments)?,
        };
        // A wrong shape is the fault of the argument, so it is reported there.
        let span = self.tree.routine(routine).span;
        self.in_frame(routine, |this| {
            this.at(span, |this| {
                bindings.match_argument_results(&mut this.code, &mut results)
            })
        })?;
        Ok(results)
    }

    fn expands(&self, routine: RoutineId, arguments: &[Val]) -> bool {
        let is_library = self
            .definitions
            .in_library(self.tree.routine(routine).module);
        let is_reentry = self.unit.expanding.get(&routine).is_some_and(|calls| {
            calls.len() >= MOST_REENTRIES
                || calls
                    .iter()
                    .any(|ranks| ranks.iter().copied().eq(arguments.iter().map(Val::rank)))
        });
        // Loops of run-time rank are long, and gain nothing from their context.
        let is_lazy = |argument: &Val| matches!(argument, Val::Array(array) if matches!(array.parts[0], Part::Index { .. }));
        let is_generic = self.tree.routine(routine).has_loops
            && arguments.iter().any(|argument| argument.rank().is_none())
            && !arguments.iter().any(is_lazy);
        self.calls.summary(routine).expands
            && !is_reentry
            && !is_generic
            && (is_library || !self.stays_for_debugger(routine))
            && (is_library || self.code.b.count() < MOST_VALUES)
    }

    /// Evaluates a function in place. Its constraints on entry are left to the caller.
    pub(super) fn expand(
        &mut self,
        routine: RoutineId,
        mut arguments: Vec<Val>,
    ) -> Outcome<Vec<Val>> {
        let bindings = match self.tree.routine(routine).source {
            Source::Argument => None,
            _ => {
                let function = self.function_of(routine);
                let bindings = Bindings::of(&mut self.code, function, &mut arguments)?;
                if function.external.is_some() {
                    return self.call_external(routine, arguments, bindings, &[]);
                }
                Some(bindings)
            }
        };
        self.run_body(routine, arguments, bindings)
    }

    /// A function argument has no patterns of its own, and so no `bindings`.
    fn run_body(
        &mut self,
        id: RoutineId,
        arguments: Vec<Val>,
        bindings: Option<Bindings>,
    ) -> Outcome<Vec<Val>> {
        let routine = self.tree.routine(id);
        self.unit
            .expanding
            .entry(id)
            .or_default()
            .push(arguments.iter().map(Val::rank).collect());
        let results = self.in_frame(id, |this| {
            let Some(bindings) = bindings else {
                routine
                    .parameters
                    .iter()
                    .zip(arguments)
                    .for_each(|(&slot, argument)| this.assign(slot, argument));
                return this.run_statements();
            };
            this.bind_parameters(&arguments, &bindings);
            let results = this.run_statements()?;
            this.finish_call(&arguments, results, bindings)
        });
        self.unit.expanding.entry(id).or_default().pop();
        results
    }

    /// Runs the body of the present frame's routine, and gives its results.
    fn run_statements(&mut self) -> Outcome<Vec<Val>> {
        let routine = self.frame.routine;
        let body = routine
            .body
            .as_ref()
            .expect("an external function is not expanded");
        if self.gives_witness(self.frame.id) && self.code.witness.is_none() {
            let start = self.code.b.bool(true);
            let ((), witness) = self.witnessed(start, |this| this.block(body))?;
            self.keep_alive(&witness);
        } else {
            self.block(body)?;
        }
        values_of(self.frame.get(&routine.results))
    }
}
