//! Derivatives, from with-loop IR to with-loop IR. What comes out is ordinary code for the optimiser.
//!
//! A *tangent* is the change of a value in a given direction, and an *adjoint* the slope of the result by a value. A
//! value is *active* if it depends on an input and an output depends on it; only those have either. The *primal* is
//! the function's own computation, and a *seed* is the adjoint that a piece of code starts from.
//!
//! Each function goes through these steps, inner derivatives first:
//!
//! 1. `inline` gives it its callees, and the optimiser folds its arrays and normalises its loops.
//! 2. `folds` leaves sums as the only active folds.
//! 3. `forward` builds tangents beside the primal. Or `flatten` makes its nests perfect, and `reverse` builds adjoints.

mod activity;
mod arrays;
mod flatten;
mod folds;
mod forward;
mod gamma;
mod inline;
mod order;
mod requests;
mod reverse;
mod slopes;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::*;

use crate::activity::{Activity, CallFlows};
use crate::inline::Inliner;
use crate::requests::{Request, Requests, Use};
use crate::slopes::Slopes;

/// Why a derivative cannot be built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Effect,
    /// A C function without a rule.
    External,
    /// The function needs its own derivative.
    EndlessNesting,
    /// The missing rule of a function was to be derived from its other one, which needs the missing one.
    CircularRule(Mode),
    /// A loop carries a string or a value of an external type, which cannot be kept for the way back.
    CarriedHandle,
}

#[derive(Clone, Copy, Debug)]
pub struct Refusal {
    pub obstacle: Obstacle,
    pub site: Site,
    /// The call that asks for the derivative.
    pub request: Site,
}

type Outcome<T> = Result<T, (Obstacle, Site)>;

/// Builds the derivatives that the program asks for.
pub fn differentiate(
    program: &mut Program,
    settings: &Settings,
    simplify: Simplify,
) -> Result<(), Refusal> {
    if program.derivatives.is_empty() {
        return Ok(());
    }
    program.functions.iter_mut().for_each(remove_dead_code);
    let ordered = order::inner_first(program)?;
    let rules = std::mem::take(&mut program.derivative_rules);
    program.derivatives.clear();
    let mut differentiator = Differentiator {
        requests: Requests::new(rules, program.functions.len()),
        program,
        settings,
        simplify,
        simplified: FxHashMap::default(),
    };
    let roots: FxHashSet<_> = ordered.iter().map(|(own, _)| own.function).collect();
    for (derivative, is_inner) in ordered {
        differentiator
            .derivative(&derivative, is_inner)
            .map_err(|(obstacle, site)| Refusal {
                obstacle,
                site: if site == Site::CALLER {
                    derivative.site
                } else {
                    site
                },
                request: derivative.site,
            })?;
    }
    let rules = differentiator.requests.rules;
    // Once a derivative stands in its caller, the primal dies if only the slopes are used.
    inline::dissolve(program, |id| rules.contains_key(&id) || roots.contains(&id));
    infer_effects(program);
    Ok(())
}

/// Folds a function's arrays, and normalises its loops.
pub type Simplify = fn(Function, &Settings) -> Function;

struct Differentiator<'d> {
    program: &'d mut Program,
    settings: &'d Settings,
    simplify: Simplify,
    requests: Requests,
    simplified: FxHashMap<FunctionId, Rc<Function>>,
}

impl Differentiator<'_> {
    fn derivative(&mut self, derivative: &Derivative, is_inner: bool) -> Outcome<()> {
        let of = &self.program.functions[derivative.of.index()];
        let request = Request {
            of: derivative.of,
            mode: derivative.mode,
            inputs: derivative.inputs.clone(),
            outputs: activity::real_positions(&of.values, &of.body.results),
            used_as: Use::Root,
        };
        self.requests
            .put_at(derivative.function, request, derivative.site);
        let mut built = Vec::new();
        while let Some((id, request, site)) = self.requests.next() {
            let function = self.build(&request, site, is_inner);
            let function =
                function.map_err(|(why, at)| (why, if at == Site::CALLER { site } else { at }))?;
            let placeholder = Builder::new(site).finish(String::new(), site, false, Vec::new());
            self.program
                .functions
                .resize(self.requests.function_count, placeholder);
            self.program.functions[id.index()] = function;
            built.push((id, request, site));
        }
        let recursive = recursive_functions(self.program);
        for (id, request, site) in &built {
            if let (Use::Rule(missing), true) = (request.used_as, recursive[id.index()]) {
                return Err((Obstacle::CircularRule(missing), *site));
            }
        }
        // The parts of a rule that nobody needs go once it is inlined.
        let mut inliner = Inliner::new(self.program, |callee| {
            !self.requests.rules.contains_key(&callee)
        });
        let inlined: Vec<_> = built
            .iter()
            .map(|&(id, ..)| (id, inliner.expanded(id)))
            .collect();
        for (id, function) in inlined {
            self.program.functions[id.index()] = Function::clone(&function);
        }
        Ok(())
    }

    fn simplified(&mut self, id: FunctionId) -> Rc<Function> {
        let simplify = || {
            let mut inliner = Inliner::new(self.program, |callee| {
                !self.requests.rules.contains_key(&callee)
            });
            Rc::new((self.simplify)(
                Function::clone(&inliner.expanded(id)),
                self.settings,
            ))
        };
        self.simplified.entry(id).or_insert_with(simplify).clone()
    }

    fn build(&mut self, request: &Request, site: Site, is_inner: bool) -> Outcome<Function> {
        let simplified = self.simplified(request.of);
        let calls = &CallFlows::of(&simplified, self.program, &self.requests.rules);
        let activity = Activity::with_all_folds(&simplified, request, calls);
        if let Some(call) = activity.external_call(&simplified) {
            return Err((Obstacle::External, call));
        }
        let mut source = folds::leave_only_sums(&simplified, &activity);
        let is_cold = simplified.cold || request.used_as == Use::Fallback;
        let is_optimised = self.settings.optimise && !is_cold;
        if request.mode == Mode::Reverse && is_optimised {
            source = flatten::flatten(
                &source,
                &Activity::of(&source, request, calls),
                self.settings,
            );
        }
        let job = Job {
            source: &source,
            activity: &Activity::of(&source, request, calls),
            request,
            is_optimised,
            fuses: self.settings.fuses(),
        };
        let mut slopes = Slopes::new(is_inner, is_optimised && request.used_as == Use::Root);
        let (mut builder, mut results) = match request.mode {
            Mode::Forward => forward::build(job, &mut slopes, &mut self.requests),
            Mode::Reverse => reverse::build(job, &mut slopes, &mut self.requests)?,
        };
        if slopes.has_left_out_guards() {
            let fallback = Request {
                used_as: Use::Fallback,
                ..request.clone()
            };
            let fallback = self.requests.function(fallback, site);
            slopes::redo_if_nan(
                &mut builder,
                fallback,
                &mut results,
                source.body.results.len(),
            );
        }
        let mut function =
            builder.finish(source.name.clone(), source.site, source.library, results);
        (function.cold, function.noinline) = (is_cold, is_cold);
        remove_dead_code(&mut function);
        Ok(function)
    }
}

/// What either mode works from.
#[derive(Clone, Copy)]
struct Job<'a> {
    source: &'a Function,
    activity: &'a Activity,
    request: &'a Request,
    /// Otherwise the shortest code is the best.
    is_optimised: bool,
    fuses: bool,
}
