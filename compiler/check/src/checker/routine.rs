//! The checking of one routine: its signature, and its variables.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_syntax::ast::{self, FunctionKind, Ident, Literal};
use saccade_syntax::{Diagnostic, Span, error};

use super::environment::{Binding, Environment, State};
use super::statement::Exits;
use super::{Checker, liveness};
use crate::declare::{Definitions, Elem, Function, ObjectId, Plain, Shape};
use crate::load::ModuleId;
use crate::tree::{Expr, ExprKind, Meaning, Mention, Routine, Slot, Source, Stmt, Variable};
use crate::visit::Node;

pub(super) struct Body<'c, 'd, 'a> {
    pub checker: &'c mut Checker<'d, 'a>,
    pub definitions: &'d Definitions<'a>,
    pub routine: Routine,
    /// `None` in the initialiser of a global object.
    pub signature: Option<&'a ast::Signature>,
    /// In the library, the user's call that needs this routine.
    pub call: Option<Span>,
    pub environment: Environment<'a>,
    pub partition_depth: usize,
    /// Every assignment so far, less those inside partitions that have ended.
    pub writes: Vec<Slot>,
    pub exits: Exits<'a>,
    pub declared: FxHashMap<&'a str, (Plain, Span)>,
    type_parameters: FxHashMap<&'a str, Elem>,
    slots: FxHashMap<(&'a str, Elem), Slot>,
}

/// An expression with one value.
pub(super) struct Typed {
    pub expr: Expr,
    pub elem: Elem,
}

impl Typed {
    pub fn new(kind: ExprKind, elem: Elem, span: Span) -> Self {
        Typed { expr: Expr { kind, span }, elem }
    }

    pub fn bool(value: bool, span: Span) -> Self {
        Typed::new(ExprKind::Literal(Literal::Bool(value)), Elem::BOOL, span)
    }

    /// Stands for an expression whose type cannot be known. It is never evaluated.
    pub fn unknown(span: Span) -> Self {
        Typed { elem: Elem::Unknown, ..Typed::bool(false, span) }
    }
}

pub(super) fn check(checker: &mut Checker, source: Source, call: Option<Span>) -> Routine {
    let definitions = checker.definitions;
    let module = match &source {
        Source::Function(id, _) => definitions.function(*id).module,
        Source::Object(id) => definitions.objects[id.index()].module,
    };
    let mut body = Body {
        checker,
        definitions,
        routine: empty_routine(source.clone(), module),
        signature: None,
        call: call.filter(|_| definitions.in_library(module)),
        environment: Environment::default(),
        partition_depth: 0,
        writes: Vec::new(),
        exits: Exits::default(),
        declared: FxHashMap::default(),
        type_parameters: FxHashMap::default(),
        slots: FxHashMap::default(),
    };
    match source {
        Source::Function(id, type_arguments) => body.function(definitions.function(id), &type_arguments),
        Source::Object(id) => body.initialiser(id),
    }
    liveness::annotate(&mut body.routine);
    body.routine
}

fn empty_routine(source: Source, module: ModuleId) -> Routine {
    Routine {
        source,
        module,
        variables: Vec::new(),
        parameters: Vec::new(),
        pattern_names: Vec::new(),
        preconditions: Vec::new(),
        postconditions: Vec::new(),
        body: None,
        results: Vec::new(),
        uses: Vec::new(),
        mentions: Vec::new(),
        size: 0,
        has_loops: false,
    }
}

impl<'a> Body<'_, '_, 'a> {
    fn function(&mut self, function: &Function<'a>, type_arguments: &[Elem]) {
        let (syntax, signature) = (&function.syntax.signature, &function.signature);
        self.signature = Some(syntax);
        self.type_parameters =
            syntax.type_parameters.iter().map(|p| &*p.name.text).zip(type_arguments.to_vec()).collect();
        for (parameter, pattern) in syntax.parameters.iter().zip(&signature.parameters) {
            let plain = Plain { elem: pattern.element.given(type_arguments), shape: pattern.plain.clone() };
            let elem = plain.elem;
            self.declared.insert(&parameter.name.text, (plain, pattern.span));
            let slot = self.bind(&parameter.name, elem);
            self.routine.parameters.push(slot);
        }
        if let FunctionKind::Defined { body, .. } = &function.syntax.kind {
            body.declarations.iter().for_each(|declaration| self.declare(declaration));
        }
        for name in &signature.names {
            let slot =
                if name.of_result { self.slot(&name.ident.text, Elem::INT) } else { self.bind(name.ident, Elem::INT) };
            self.routine.pattern_names.push(slot);
        }
        self.constraints(function);
        for pattern in &signature.results {
            let name = format!("the result of `{}`", function.name());
            let slot = self.new_slot(name, pattern.element.given(type_arguments), pattern.plain.clone());
            self.routine.results.push(slot);
        }
        if let FunctionKind::Defined { body, .. } = &function.syntax.kind {
            self.routine.body = Some(self.function_body(body, syntax));
        }
        let references = syntax.parameters.iter().positions(|parameter| parameter.reference);
        self.routine.results.extend(references.map(|position| self.routine.parameters[position]));
    }

    fn declare(&mut self, declaration: &'a ast::Declaration) {
        let plain = self.plain(&declaration.ty);
        let name = &declaration.name;
        match self.declared.get(&*name.text) {
            Some((first, span)) if !agree(first.elem, plain.elem) => {
                let diagnostic = error(format!("`{}` is declared twice", name.text), name.span, "declared again here");
                self.report(diagnostic.with_label(span.secondary("first declared here")));
            }
            Some(_) => {}
            None => _ = self.declared.insert(&name.text, (plain, declaration.ty.span)),
        }
    }

    fn constraints(&mut self, function: &Function<'a>) {
        let of_results = function.signature.names.iter().filter(|name| name.of_result).collect_vec();
        for constraint in &function.syntax.signature.constraints {
            if Node::Expr(constraint).mentions(&|text| of_results.iter().any(|name| name.ident.text == text)) {
                let mark = self.environment.mark();
                of_results.iter().for_each(|name| _ = self.bind(name.ident, Elem::INT));
                let condition = self.condition(constraint);
                self.routine.postconditions.push(condition);
                self.environment.undo(mark);
            } else {
                let condition = self.condition(constraint);
                self.routine.preconditions.push(condition);
            }
        }
    }

    fn initialiser(&mut self, id: ObjectId) {
        let object = &self.definitions.objects[id.index()];
        let value = self.value(object.syntax.initialiser.as_ref().expect("an external object has no routine"));
        self.expect(&value, object.elem, Some((object.syntax.ty.span, "the object's type")));
        let slot = self.temporary(object.elem);
        self.routine.results.push(slot);
        self.routine.body = Some(vec![Stmt::Assign { targets: vec![slot], value: value.expr }]);
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.checker.errors.push(diagnostic);
    }

    pub fn mention(&mut self, span: Span, meaning: Meaning) {
        if !self.definitions.in_library(self.routine.module) {
            self.routine.mentions.push(Mention { span, meaning });
        }
    }

    pub fn fail(&mut self, diagnostic: Diagnostic, span: Span) -> Typed {
        self.report(diagnostic);
        Typed::unknown(span)
    }

    pub fn type_name(&self, elem: Elem) -> String {
        self.definitions.type_name(elem)
    }

    pub fn plain(&mut self, ty: &ast::Type) -> Plain {
        self.definitions.plain_type(self.routine.module, ty, &self.type_parameters, self.checker.errors)
    }

    /// Reports a value of another element type, with the place that asks for `expected`.
    pub fn expect(&mut self, value: &Typed, expected: Elem, reason: Option<(Span, &str)>) {
        self.expect_at(value.elem, value.expr.span, expected, reason);
    }

    pub fn expect_at(&mut self, found: Elem, span: Span, expected: Elem, reason: Option<(Span, &str)>) {
        if agree(found, expected) {
            return;
        }
        let (wanted, given) = (self.type_name(expected), self.type_name(found));
        let diagnostic = error(format!("expected `{wanted}`, found `{given}`"), span, format!("this is `{given}`"))
            .with_labels_iter(reason.map(|(span, what)| span.secondary(format!("{what} is `{wanted}`"))));
        self.report(diagnostic.with_notes_iter(conversion_hint(found, expected)));
    }

    pub fn expect_element(&mut self, elem: Elem, span: Span) {
        if !self.definitions.can_be_element(elem) {
            self.report(self.definitions.not_an_element(elem, span));
        }
    }

    fn new_slot(&mut self, name: String, elem: Elem, declared: Shape) -> Slot {
        self.routine.variables.push(Variable { name, elem, declared });
        Slot::new(self.routine.variables.len() - 1)
    }

    pub fn temporary(&mut self, elem: Elem) -> Slot {
        self.new_slot(String::new(), elem, Shape::Any)
    }

    /// Gives `value` a temporary, which `statements` then sets.
    pub fn hold(&mut self, value: Typed, statements: &mut Vec<Stmt>) -> Slot {
        let slot = self.temporary(value.elem);
        statements.push(Stmt::Assign { targets: vec![slot], value: value.expr });
        slot
    }

    pub fn load(&self, slot: Slot, span: Span) -> Typed {
        Typed::new(ExprKind::Variable(slot), self.elem_of(slot), span)
    }

    pub fn elem_of(&self, slot: Slot) -> Elem {
        self.routine.variables[slot.index()].elem
    }

    fn slot(&mut self, name: &'a str, elem: Elem) -> Slot {
        if let Some(&slot) = self.slots.get(&(name, elem)) {
            return slot;
        }
        let declared = self.declared.get(name).map_or(Shape::Any, |(plain, _)| plain.shape.clone());
        let slot = self.new_slot(format!("`{name}`"), elem, declared);
        self.slots.insert((name, elem), slot);
        slot
    }

    /// Gives a variable a value from here on, whatever it was declared as.
    pub fn bind(&mut self, name: &'a Ident, elem: Elem) -> Slot {
        let slot = self.slot(&name.text, elem);
        self.environment
            .set(&name.text, State::Bound(Binding { slot, assigned: name.span, depth: self.partition_depth }));
        self.writes.push(slot);
        self.mention(name.span, Meaning::Variable(slot, name.span));
        slot
    }

    pub fn assign(&mut self, name: &'a Ident, elem: Elem, value: Span) -> Slot {
        let Some(&(Plain { elem: declared, .. }, span)) = self.declared.get(&*name.text) else {
            return self.bind(name, elem);
        };
        self.expect_at(elem, value, declared, Some((span, &format!("the declared type of `{}`", name.text))));
        self.bind(name, declared)
    }

    /// Reads a variable without consuming it; `None` if there is no such variable.
    pub fn read(&mut self, name: &Ident) -> Option<Typed> {
        let Ident { text, span } = name;
        let diagnostic = match self.environment.get(text)? {
            State::Bound(binding)
                if binding.depth < self.partition_depth && self.definitions.is_unique(self.elem_of(binding.slot)) =>
            {
                error(format!("the unique object `{text}` is used in a with-loop"), *span, "each index would use it")
                    .with_note(format!("help: add the operation `propagate({text})`"))
            }
            State::Bound(binding) => {
                self.mention(*span, Meaning::Variable(binding.slot, binding.assigned));
                return Some(self.load(binding.slot, *span));
            }
            State::Partial(binding) => error(format!("`{text}` may have no value"), *span, "used here")
                .with_label(binding.assigned.secondary("assigned here, but not on every path")),
            State::Conflict(a, b) => {
                let [first, second] = [a, b].map(|binding| self.elem_of(binding.slot));
                if agree(first, second) {
                    return Some(Typed::unknown(*span));
                }
                error(format!("the element type of `{text}` depends on the path taken"), *span, "used here")
                    .with_label(a.assigned.secondary(format!("`{}` here", self.type_name(first))))
                    .with_label(b.assigned.secondary(format!("`{}` here", self.type_name(second))))
            }
            State::Consumed(binding, first) => {
                let label = if first == *span { "used in each round of the loop" } else { "used again here" };
                let class = self.type_name(self.elem_of(binding.slot));
                error(format!("the unique object `{text}` is used twice"), *span, label)
                    .with_labels_iter((first != *span).then(|| first.secondary("passed on here")))
                    .with_note(format!("help: a function leaves it usable if its parameter is written `{class} &`"))
            }
        };
        Some(self.fail(diagnostic, *span))
    }

    /// Ends the life of a variable if it is unique.
    pub fn consume(&mut self, name: &'a Ident) {
        if let Some(State::Bound(binding)) = self.environment.get(&name.text)
            && self.definitions.is_unique(self.elem_of(binding.slot))
        {
            self.environment.set(&name.text, State::Consumed(binding, name.span));
        }
    }

    /// The variables assigned since `writes` had this length.
    pub fn written_since(&mut self, start: usize) -> Vec<Slot> {
        let written = self.writes.drain(start..).unique().collect_vec();
        self.writes.extend(&written);
        written
    }
}

pub(super) fn agree(a: Elem, b: Elem) -> bool {
    a == b || a == Elem::Unknown || b == Elem::Unknown
}

pub(super) fn conversion_hint(found: Elem, expected: Elem) -> Option<String> {
    use ast::{BaseType::*, TypeBound::Number};
    let function = match expected {
        _ if !found.satisfies(Number) => return None,
        Elem::Base(Bool) => return Some("help: a number is not a condition; compare it with zero".to_owned()),
        Elem::Base(Int) => "toi",
        Elem::Base(Long) => "tol",
        Elem::Base(Float) => "tof",
        Elem::Base(Double) => "tod",
        _ => return None,
    };
    Some(format!("help: nothing converts implicitly; use `{function}`"))
}
