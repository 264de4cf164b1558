//! Functions as arguments. They are specialised away here, and leave only ordinary calls.
//!
//! ```text
//! int twice(int f(int), int x) { return f(f(x)); }        int twice'(int x, k) { return g(g(x, k), k); }
//! twice(y -> k * y, 3)                               ==>   int g(int y, k) { return k * y; }
//!                                                          twice'(3, k)
//! ```
//!
//! An argument becomes a routine for the element types that the callee declares, and the callee gets a routine for that
//! argument. The variables that an anonymous function uses travel as further arguments. A name such as `max` is
//! treated as `(a, b) -> max(a, b)`, so it keeps all its overloads as the caller sees them.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_syntax::ast::{self, Name};
use saccade_syntax::{Diagnostic, Span, error};

use super::call::Callee;
use super::environment::State;
use super::routine::{Body, Typed, agree};
use super::{Checker, Job};
use crate::declare::{Elem, Function, FunctionId};
use crate::hints::counted;
use crate::load::ModuleId;
use crate::tree::{Expr, RoutineId, Slot, Stmt};
use crate::visit::{Node, fold_functions, targets};

/// How often one anonymous function may lie inside the functions that it captures. Only a recursion gets that far.
const DEEPEST_NESTING: usize = 3;

/// A name or an anonymous function in the source. Macros may give two of them one span, so its address tells it apart.
#[derive(Clone, Copy)]
pub(super) struct Code<'a>(&'a ast::Expr);

impl PartialEq for Code<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Code<'_> {}

impl Hash for Code<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

/// A function argument, with all that it needs to know of the place where it is written.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Closure<'a> {
    /// `None` for a stand-in, with which a function that nothing calls is checked.
    code: Option<Code<'a>>,
    pub span: Span,
    pub module: ModuleId,
    pub owner: String,
    type_parameters: Vec<(&'a str, Elem)>,
    /// Each with the place where it got its value.
    variables: Vec<(&'a str, Elem, Span)>,
    /// The function parameters that it uses, each with its declaration and its argument.
    functions: Vec<(FunctionId, RoutineId)>,
    withheld: Vec<(&'a str, &'static str)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Passed<'a> {
    Closure(Rc<Closure<'a>>),
    /// A function parameter is passed on as it came, so a recursion that does so needs no further routine.
    Parameter(RoutineId, Span),
}

/// A closure for the element types that a callee declares. A result is `None` if the closure is to decide its type.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Request<'a> {
    pub closure: Rc<Closure<'a>>,
    parameters: Vec<Elem>,
    references: Vec<usize>,
    results: Vec<Option<Elem>>,
}

/// The element types of an argument's routine.
pub(super) struct Interface<'a> {
    pub parameters: Vec<Elem>,
    pub references: Vec<usize>,
    pub results: Vec<Elem>,
    captured: Vec<Elem>,
    /// How deeply each anonymous function is nested in itself, through what this one captures.
    nesting: FxHashMap<Code<'a>, usize>,
}

#[derive(Default)]
pub(super) struct Arguments<'a> {
    interfaces: FxHashMap<RoutineId, Interface<'a>>,
    /// Once a recursion is found to pass on ever larger functions, no function is wrapped any more.
    pub endless_growth: Option<Diagnostic>,
}

/// A function parameter within a body.
#[derive(Clone)]
pub(super) struct FunctionBinding {
    pub declaration: FunctionId,
    pub routine: RoutineId,
    /// The values that the names in its patterns had on entry.
    pub names: Vec<Slot>,
    pub captured: Vec<Slot>,
}

impl<'a> Arguments<'a> {
    pub fn interface(&self, routine: RoutineId) -> &Interface<'a> {
        &self.interfaces[&routine]
    }

    fn nesting(&self, closure: &Closure<'a>) -> FxHashMap<Code<'a>, usize> {
        let inner = closure
            .functions
            .iter()
            .flat_map(|&(_, routine)| &self.interface(routine).nesting);
        let mut nesting = FxHashMap::default();
        for (&code, &depth) in inner {
            let deepest = nesting.entry(code).or_insert(0);
            *deepest = depth.max(*deepest);
        }
        if let Some(code) = closure.code {
            *nesting.entry(code).or_insert(0) += 1;
        }
        nesting
    }
}

fn references(declaration: &Function) -> Vec<usize> {
    declaration
        .syntax
        .signature
        .parameters
        .iter()
        .positions(|parameter| parameter.reference)
        .collect()
}

impl<'a> Checker<'_, 'a> {
    /// The routine of an argument for a parameter, or why it does not fit.
    pub(super) fn argument_routine(
        &mut self,
        passed: &Passed<'a>,
        declaration: &Function,
        parameters: Vec<Elem>,
        results: Vec<Option<Elem>>,
        call: Span,
    ) -> Result<RoutineId, Vec<Diagnostic>> {
        let references = references(declaration);
        match passed {
            Passed::Closure(closure) => self.closure_routine(
                Request {
                    closure: closure.clone(),
                    parameters,
                    references,
                    results,
                },
                call,
            ),
            &Passed::Parameter(routine, span) => {
                let own = self.arguments.interface(routine);
                let fits = |(&own, wanted): (&Elem, &Option<Elem>)| {
                    wanted.is_none_or(|wanted| agree(own, wanted))
                };
                let takes = own.parameters.len() == parameters.len()
                    && own
                        .parameters
                        .iter()
                        .zip(&parameters)
                        .all(|(&own, &wanted)| agree(own, wanted));
                let gives = own.results.len() == results.len()
                    && own.results.iter().zip(&results).all(fits);
                if takes && gives && own.references == references {
                    return Ok(routine);
                }
                let spell = |types: &[Elem]| {
                    types
                        .iter()
                        .map(|&elem| self.definitions.type_name(elem))
                        .join(", ")
                };
                let label = format!(
                    "this takes ({}) and gives ({})",
                    spell(&own.parameters),
                    spell(&own.results)
                );
                Err(vec![error(
                    format!("this function does not fit `{}`", declaration.describe()),
                    span,
                    label,
                )])
            }
        }
    }

    fn closure_routine(
        &mut self,
        request: Request<'a>,
        call: Span,
    ) -> Result<RoutineId, Vec<Diagnostic>> {
        let call = Some(call).filter(|_| self.definitions.in_library(request.closure.module));
        let id = self.request(Job::Argument(request.clone()), call);
        if let errors @ [_, ..] = self.errors_of(id) {
            return Err(errors.to_vec());
        }
        let Request {
            closure,
            parameters,
            references,
            results,
        } = request;
        let routine = self.tree.routine(id);
        let types = |slots: &[Slot]| {
            slots
                .iter()
                .map(|slot| routine.variables[slot.index()].elem)
                .collect()
        };
        let interface = Interface {
            results: types(&routine.results[..results.len()]),
            captured: types(&routine.parameters[parameters.len()..]),
            parameters,
            references,
            nesting: self.arguments.nesting(&closure),
        };
        self.arguments.interfaces.insert(id, interface);
        Ok(id)
    }

    /// An argument of which only the declared types are known.
    pub(super) fn stand_in(&mut self, declaration: FunctionId, types: &[Elem]) -> RoutineId {
        let declaration = self.definitions.function(declaration);
        let closure = Closure::plain(
            None,
            declaration.syntax.span,
            declaration.module,
            declaration.name(),
        );
        let signature = &declaration.signature;
        let request = Request {
            closure: Rc::new(closure),
            parameters: signature
                .parameters
                .iter()
                .map(|pattern| pattern.element.given(types))
                .collect(),
            references: references(declaration),
            results: signature
                .results
                .iter()
                .map(|pattern| Some(pattern.element.given(types)))
                .collect(),
        };
        self.closure_routine(request, declaration.syntax.span)
            .expect("a stand-in has no text to be wrong")
    }
}

impl<'a> Closure<'a> {
    fn plain(code: Option<Code<'a>>, span: Span, module: ModuleId, owner: &str) -> Self {
        Closure {
            code,
            span,
            module,
            owner: owner.to_owned(),
            type_parameters: Vec::new(),
            variables: Vec::new(),
            functions: Vec::new(),
            withheld: Vec::new(),
        }
    }
}

/// The names without a module that an anonymous function may take from outside: as values, and as functions.
fn free_names(lambda: &ast::Lambda) -> (Vec<&str>, Vec<&str>) {
    let (mut values, mut called) = (Vec::new(), Vec::new());
    Node::Expr(&lambda.body).walk(&mut |node| match node {
        Node::Stmt(statement) => {
            values.extend(targets(statement).iter().map(|place| &*place.variable.text))
        }
        Node::Expr(expr) => match &expr.kind {
            ast::ExprKind::Variable(name) if name.module.is_none() => {
                values.push(&*name.ident.text)
            }
            ast::ExprKind::Call { function, .. } => called.push(&**function),
            ast::ExprKind::With(with) => called.extend(fold_functions(with)),
            _ => {}
        },
    });
    let called = called
        .into_iter()
        .filter(|name| name.module.is_none())
        .map(|name| &*name.ident.text);
    let functions = called.chain(values.iter().copied()).unique().collect();
    values.retain(|&name| {
        lambda
            .parameters
            .iter()
            .all(|parameter| parameter.text != name)
    });
    (values.into_iter().unique().collect(), functions)
}

impl<'a> Body<'_, '_, 'a> {
    pub fn function_parameter(&self, callee: Callee) -> Option<&FunctionBinding> {
        self.function_parameters.get(callee.unqualified()?)
    }

    pub fn names_function(&self, name: &Name) -> bool {
        let callee = Callee::written(name);
        self.function_parameter(callee).is_some()
            || callee.logical_primitive().is_some()
            || !self
                .checker
                .functions_named(self.routine.module, name)
                .is_empty()
    }

    /// Takes in a parameter of the function that is being checked, whose value parameters are already bound.
    pub fn bind_function_parameter(&mut self, declaration: FunctionId, routine: RoutineId) {
        let mut names = Vec::new();
        for name in &self.definitions.function(declaration).signature.shared {
            let Some(State::Bound(binding)) = self.environment.get(&name.text) else {
                unreachable!("a shared name is bound on entry")
            };
            self.expect_at(self.elem_of(binding.slot), name.span, Elem::INT, None);
            let copy = self.temporary(Elem::INT);
            self.routine.saved_names.push((copy, binding.slot));
            names.push(copy);
        }
        self.bind_function(declaration, routine, names);
    }

    fn bind_function(&mut self, declaration: FunctionId, routine: RoutineId, names: Vec<Slot>) {
        let captured = self.checker.arguments.interface(routine).captured.clone();
        let captured = captured
            .into_iter()
            .map(|elem| self.hidden_parameter(elem))
            .collect();
        let name = self.definitions.function(declaration).name();
        self.function_parameters.insert(
            name,
            FunctionBinding {
                declaration,
                routine,
                names,
                captured,
            },
        );
    }

    /// A function argument and the values that it captures; `None` if an error stands in its way.
    pub fn passed(&mut self, argument: &'a ast::Expr) -> Option<(Passed<'a>, Vec<Expr>)> {
        let span = argument.span;
        let mut closure = Closure::plain(
            Some(Code(argument)),
            span,
            self.routine.module,
            &self.routine.name,
        );
        let slots = match &argument.kind {
            ast::ExprKind::Lambda(lambda) => self.capture(lambda, &mut closure),
            ast::ExprKind::Variable(name) => match self.function_parameter(Callee::written(name)) {
                Some(binding) => {
                    return Some((
                        Passed::Parameter(binding.routine, span),
                        self.load_all(&binding.captured, span),
                    ));
                }
                None => Vec::new(),
            },
            _ => unreachable!("only a name or an anonymous function is passed as a function"),
        };
        let arguments = &mut self.checker.arguments;
        if arguments.nesting(&closure)[&Code(argument)] > DEEPEST_NESTING {
            let label = "this is wrapped round the function of the call before, without end";
            let diagnostic = error(
                "a recursion cannot pass on an ever larger function",
                span,
                label,
            )
            .with_note(
                "help: pass the function on as it is, with a count or the values that change",
            );
            arguments.endless_growth.get_or_insert(diagnostic);
        }
        if arguments.endless_growth.is_some() && !closure.functions.is_empty()
            || slots
                .iter()
                .any(|&slot| self.elem_of(slot) == Elem::Unknown)
        {
            return None;
        }
        Some((
            Passed::Closure(Rc::new(closure)),
            self.load_all(&slots, span),
        ))
    }

    /// Adds to a closure what an anonymous function uses, and gives the slots of that.
    fn capture(&mut self, lambda: &'a ast::Lambda, closure: &mut Closure<'a>) -> Vec<Slot> {
        closure.type_parameters = self
            .type_parameters
            .clone()
            .into_iter()
            .sorted_by_key(|&(name, _)| name)
            .collect();
        let (values, functions) = free_names(lambda);
        let mut slots = Vec::new();
        for name in values {
            let reason = match self.environment.get(name) {
                Some(State::Bound(binding))
                    if !self.definitions.is_unique(self.elem_of(binding.slot)) =>
                {
                    closure
                        .variables
                        .push((name, self.elem_of(binding.slot), binding.assigned));
                    slots.push(binding.slot);
                    continue;
                }
                Some(State::Bound(_) | State::Consumed(..)) => {
                    "this object is unique, and each call would use it"
                }
                Some(State::Partial(_)) => "this is not assigned on every path to the call",
                Some(State::Conflict(..)) => "its element type depends on the path taken",
                None => match self.withheld.get(name) {
                    Some(reason) => reason,
                    None => continue,
                },
            };
            closure.withheld.push((name, reason));
        }
        for binding in functions
            .into_iter()
            .filter_map(|name| self.function_parameters.get(name))
        {
            closure
                .functions
                .push((binding.declaration, binding.routine));
            slots.extend(binding.names.iter().chain(&binding.captured));
        }
        slots
    }

    /// Checks the routine of an argument.
    pub fn argument(&mut self, request: &Request<'a>) {
        let Request {
            closure,
            parameters,
            references,
            results,
        } = request;
        let slots = parameters
            .iter()
            .map(|&elem| self.hidden_parameter(elem))
            .collect_vec();
        self.enter_closure(closure);
        let (value, found) = match closure.code.map(|code| &code.0.kind) {
            Some(ast::ExprKind::Lambda(lambda))
                if self.name_parameters(lambda, &slots, closure.span) =>
            {
                self.values(&lambda.body, results)
            }
            Some(ast::ExprKind::Variable(name)) => {
                let operands = slots
                    .iter()
                    .map(|&slot| self.load(slot, closure.span))
                    .collect();
                self.forward(name, operands, results, references)
            }
            _ => (
                Typed::unknown(closure.span).expr,
                vec![Elem::Unknown; results.len()],
            ),
        };
        let mut targets = Vec::new();
        for (found, wanted) in found.into_iter().zip(results) {
            self.expect_at(found, value.span, wanted.unwrap_or(found), None);
            targets.push(self.temporary(wanted.unwrap_or(found)));
        }
        self.routine.results = targets
            .iter()
            .copied()
            .chain(references.iter().map(|&at| slots[at]))
            .collect();
        self.routine.body = Some(vec![Stmt::Assign { targets, value }]);
        self.routine.size += 1;
        if let Some(ast::ExprKind::Lambda(lambda)) = closure.code.map(|code| &code.0.kind) {
            for name in references
                .iter()
                .filter_map(|&at| lambda.parameters.get(at))
            {
                self.check_reference(&name.text, closure.span);
            }
        }
    }

    fn enter_closure(&mut self, closure: &Closure<'a>) {
        self.type_parameters = closure.type_parameters.iter().copied().collect();
        self.withheld = closure.withheld.iter().copied().collect();
        for &(name, elem, assigned) in &closure.variables {
            let slot = self.hidden_parameter(elem);
            self.name_hidden(name, slot, assigned);
        }
        for &(declaration, routine) in &closure.functions {
            let shared = &self.definitions.function(declaration).signature.shared;
            let names = shared
                .iter()
                .map(|_| self.hidden_parameter(Elem::INT))
                .collect();
            self.bind_function(declaration, routine, names);
        }
    }

    /// Makes a hidden parameter the variable `name`, which assignments then share.
    fn name_hidden(&mut self, name: &'a str, slot: Slot, assigned: Span) {
        self.routine.variables[slot.index()].name = format!("`{name}`");
        self.slots.insert((name, self.elem_of(slot)), slot);
        self.name_slot(name, slot, assigned);
    }

    fn name_parameters(&mut self, lambda: &'a ast::Lambda, slots: &[Slot], span: Span) -> bool {
        let fits = self.takes_arguments(lambda, slots.len(), span);
        for (name, &slot) in lambda.parameters.iter().zip(slots).filter(|_| fits) {
            self.name_hidden(&name.text, slot, name.span);
        }
        fits
    }

    /// Checks the parameters of an anonymous function that gets `count` arguments.
    pub fn takes_arguments(&mut self, lambda: &ast::Lambda, count: usize, span: Span) -> bool {
        for again in lambda
            .parameters
            .iter()
            .filter(|name| name.text != "_")
            .duplicates_by(|name| &name.text)
        {
            self.report(error(
                format!("two parameters are named `{}`", again.text),
                again.span,
                "the second",
            ));
        }
        if lambda.parameters.len() != count {
            let message = format!(
                "this function takes {}",
                counted(lambda.parameters.len(), "argument")
            );
            self.report(error(message, span, format!("it is called with {count}")));
        }
        lambda.parameters.len() == count
    }

    /// The error for a function's name where a value is needed.
    pub fn function_as_value(&self, name: &Name) -> Diagnostic {
        let functions = self.checker.functions_named(self.routine.module, name);
        let takes_nothing = functions.iter().any(|&(id, _)| {
            self.definitions
                .function(id)
                .signature
                .parameters
                .is_empty()
        });
        let diagnostic = error(
            format!("`{name}` is a function, and not a value"),
            name.span(),
            "a value is needed here",
        );
        diagnostic.with_note(if takes_nothing {
            format!("help: call it as `{name}()`")
        } else {
            NOT_A_VALUE.to_owned()
        })
    }
}

pub(super) const NOT_A_VALUE: &str = "a function can be called, or passed for a parameter that is a function; it cannot be stored or returned";
