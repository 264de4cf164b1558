//! The checking of one routine: its signature, and its variables.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_syntax::ast::{self, FunctionKind, Literal};
use saccade_syntax::{Diagnostic, Span, error};

use super::argument::FunctionBinding;
use super::environment::Environment;
use super::statement::Exits;
use super::{Checker, Job, liveness};
use crate::declare::{ConstantId, Definitions, Elem, Function, ObjectId, Plain};
use crate::tree::{Expr, ExprKind, Meaning, Mention, Routine, RoutineId, Slot, Source, Stmt};
use crate::visit::Node;

pub(super) struct Body<'c, 'd, 'a> {
    pub checker: &'c mut Checker<'d, 'a>,
    pub definitions: &'d Definitions<'a>,
    pub routine: Routine,
    /// `None` unless the routine is a function's.
    pub signature: Option<&'a ast::Signature>,
    /// In the library, the user's call that needs this routine.
    pub call: Option<Span>,
    pub environment: Environment<'a>,
    pub partition_depth: usize,
    /// Every assignment so far, less those inside partitions that have ended.
    pub writes: Vec<Slot>,
    pub exits: Exits<'a>,
    pub declared: FxHashMap<&'a str, (Plain, Span)>,
    pub type_parameters: FxHashMap<&'a str, Elem>,
    pub function_parameters: FxHashMap<&'a str, FunctionBinding>,
    /// In an anonymous function, the caller's variables that it could not capture, each with the reason.
    pub withheld: FxHashMap<&'a str, &'static str>,
    pub slots: FxHashMap<(&'a str, Elem), Slot>,
    /// For hints: the integer literal that each variable was last given, and the variable that is being assigned.
    pub integer_literals: FxHashMap<Slot, u128>,
    pub assigning: Option<&'a str>,
}

/// An expression with one value.
pub(super) struct Typed {
    pub expr: Expr,
    pub elem: Elem,
}

impl Typed {
    pub fn new(kind: ExprKind, elem: Elem, span: Span) -> Self {
        Typed {
            expr: Expr { kind, span },
            elem,
        }
    }

    pub fn bool(value: bool, span: Span) -> Self {
        Typed::new(ExprKind::Literal(Literal::Bool(value)), Elem::BOOL, span)
    }

    /// Stands for an expression whose type cannot be known. It is never evaluated.
    pub fn unknown(span: Span) -> Self {
        Typed::new(ExprKind::Invalid, Elem::Unknown, span)
    }
}

pub(super) fn check<'a>(
    checker: &mut Checker<'_, 'a>,
    job: &Job<'a>,
    call: Option<Span>,
) -> Routine {
    let definitions = checker.definitions;
    let routine = unchecked(definitions, job);
    let mut body = Body {
        checker,
        definitions,
        call: call.filter(|_| definitions.in_library(routine.module)),
        routine,
        signature: None,
        environment: Environment::default(),
        partition_depth: 0,
        writes: Vec::new(),
        exits: Exits::default(),
        declared: FxHashMap::default(),
        type_parameters: FxHashMap::default(),
        function_parameters: FxHashMap::default(),
        withheld: FxHashMap::default(),
        slots: FxHashMap::default(),
        integer_literals: FxHashMap::default(),
        assigning: None,
    };
    let mut hiding = 0;
    match job {
        Job::Function {
            id,
            types,
            functions,
        } => hiding = body.function(definitions.function(*id), types, functions),
        Job::Object(id) => body.initialiser(*id),
        Job::Constant(id) => body.constant_value(*id),
        Job::Argument(request) => body.argument(request),
    }
    liveness::annotate(&mut body.routine);
    body.keep_read_constants(hiding);
    body.routine
}

/// A routine with nothing in it yet.
pub(super) fn unchecked(definitions: &Definitions, job: &Job) -> Routine {
    let (source, module, name, span) = match job {
        Job::Function { id, types, .. } => {
            let function = definitions.function(*id);
            (
                Source::Function(*id, types.clone()),
                function.module,
                function.name(),
                function.syntax.signature.name.span,
            )
        }
        Job::Object(id) => {
            let object = &definitions.objects[id.index()];
            (
                Source::Object(*id),
                object.module,
                "objdef",
                object.syntax.name.span,
            )
        }
        Job::Constant(id) => {
            let constant = definitions.constant(*id);
            (
                Source::Constant(*id),
                constant.module,
                &*constant.syntax.name.text,
                constant.syntax.name.span,
            )
        }
        Job::Argument(request) => {
            let closure = &request.closure;
            (
                Source::Argument,
                closure.module,
                &*closure.owner,
                closure.span,
            )
        }
    };
    Routine {
        source,
        name: name.to_owned(),
        span,
        module,
        variables: Vec::new(),
        parameters: Vec::new(),
        pattern_names: Vec::new(),
        saved_names: Vec::new(),
        preconditions: Vec::new(),
        postconditions: Vec::new(),
        body: None,
        results: Vec::new(),
        uses: Vec::new(),
        mentions: Vec::new(),
        size: 0,
        has_loops: false,
        rules: None,
    }
}

impl<'a> Body<'_, '_, 'a> {
    /// Gives the number of the first statements that start variables from the constants which they hide.
    fn function(
        &mut self,
        function: &Function<'a>,
        type_arguments: &[Elem],
        functions: &[RoutineId],
    ) -> usize {
        let (syntax, signature) = (&function.syntax.signature, &function.signature);
        self.signature = Some(syntax);
        self.type_parameters = syntax
            .type_parameters
            .iter()
            .map(|p| &*p.name.text)
            .zip(type_arguments.to_vec())
            .collect();
        for (parameter, pattern) in syntax.parameters.iter().zip(&signature.parameters) {
            let plain = Plain {
                elem: pattern.element.given(type_arguments),
                shape: pattern.plain.clone(),
            };
            let elem = plain.elem;
            self.declared
                .insert(&parameter.name.text, (plain, pattern.span));
            let slot = self.bind(&parameter.name, elem);
            self.routine.parameters.push(slot);
        }
        if let FunctionKind::Defined { body, .. } = &function.syntax.kind {
            body.declarations
                .iter()
                .for_each(|declaration| self.declare(declaration));
        }
        for name in &signature.names {
            let slot = if name.of_result {
                self.slot(&name.ident.text, Elem::INT)
            } else {
                self.bind(name.ident, Elem::INT)
            };
            self.routine.pattern_names.push(slot);
        }
        for (&declaration, &routine) in function.function_parameters.iter().zip(functions) {
            self.bind_function_parameter(declaration, routine);
        }
        self.constraints(function);
        for pattern in &signature.results {
            let name = format!("the result of `{}`", function.name());
            let slot = self.new_slot(
                name,
                pattern.element.given(type_arguments),
                pattern.plain.clone(),
            );
            self.routine.results.push(slot);
        }
        self.routine.rules = self.rules(function);
        let mut hiding = 0;
        if let FunctionKind::Defined { body, .. } = &function.syntax.kind {
            let mut statements = self.start_from_constants(&body.statements);
            hiding = statements.len();
            statements.extend(self.function_body(body, syntax));
            self.routine.body = Some(statements);
        }
        let references = syntax
            .parameters
            .iter()
            .positions(|parameter| parameter.reference);
        self.routine
            .results
            .extend(references.map(|position| self.routine.parameters[position]));
        hiding
    }

    fn declare(&mut self, declaration: &'a ast::Declaration) {
        let plain = self.plain(&declaration.ty);
        let name = &declaration.name;
        match self.declared.get(&*name.text) {
            Some((first, span)) if !agree(first.elem, plain.elem) => {
                let diagnostic = error(
                    format!("`{}` is declared twice", name.text),
                    name.span,
                    "declared again here",
                );
                self.report(diagnostic.with_label(span.secondary("first declared here")));
            }
            Some(_) => {}
            None => {
                _ = self
                    .declared
                    .insert(&name.text, (plain, declaration.ty.span))
            }
        }
    }

    fn constraints(&mut self, function: &Function<'a>) {
        let of_results = function
            .signature
            .names
            .iter()
            .filter(|name| name.of_result)
            .collect_vec();
        for constraint in &function.syntax.signature.constraints {
            if Node::Expr(constraint)
                .mentions(&|text| of_results.iter().any(|name| name.ident.text == text))
            {
                let mark = self.environment.mark();
                of_results
                    .iter()
                    .for_each(|name| _ = self.bind(name.ident, Elem::INT));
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
        let value = self.value(
            object
                .syntax
                .initialiser
                .as_ref()
                .expect("an external object has no routine"),
        );
        self.expect(
            &value,
            object.elem,
            Some((object.syntax.ty.span, "the object's type")),
        );
        let slot = self.temporary(object.elem);
        self.routine.results.push(slot);
        self.routine.body = Some(vec![Stmt::Assign {
            targets: vec![slot],
            value: value.expr,
        }]);
    }

    fn constant_value(&mut self, id: ConstantId) {
        let constant = self.definitions.constant(id);
        let mut value = self.value(&constant.syntax.value);
        self.fit(
            &mut value,
            constant.plain.elem,
            Some((constant.syntax.ty.span, "the constant's type")),
        );
        let name = format!("the constant `{}`", constant.syntax.name.text);
        let slot = self.new_slot(name, constant.plain.elem, constant.plain.shape.clone());
        self.routine.results.push(slot);
        self.routine.body = Some(vec![Stmt::Assign {
            targets: vec![slot],
            value: value.expr,
        }]);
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
        let values = self
            .signature
            .map_or(&[][..], |signature| &signature.parameters);
        let errors = &mut self.checker.errors;
        self.definitions.plain_type_in_function(
            self.routine.module,
            ty,
            &self.type_parameters,
            values,
            errors,
        )
    }

    /// Reports a value of another element type, with the place that asks for `expected`.
    pub fn expect(&mut self, value: &Typed, expected: Elem, reason: Option<(Span, &str)>) {
        self.expect_at(value.elem, value.expr.span, expected, reason);
    }

    pub fn expect_at(
        &mut self,
        found: Elem,
        span: Span,
        expected: Elem,
        reason: Option<(Span, &str)>,
    ) {
        if agree(found, expected) {
            return;
        }
        let (wanted, given) = (self.type_name(expected), self.type_name(found));
        let diagnostic = error(
            format!("expected `{wanted}`, found `{given}`"),
            span,
            format!("this is `{given}`"),
        )
        .with_labels_iter(
            reason.map(|(span, what)| span.secondary(format!("{what} is `{wanted}`"))),
        );
        self.report(diagnostic.with_notes_iter(conversion_hint(found, expected)));
    }

    pub fn expect_element(&mut self, elem: Elem, span: Span) {
        if !self.definitions.can_be_element(elem) {
            self.report(self.definitions.not_an_element(elem, span));
        }
    }
}

pub(super) fn agree(a: Elem, b: Elem) -> bool {
    a == b || a == Elem::Unknown || b == Elem::Unknown
}

pub(super) fn conversion_hint(found: Elem, expected: Elem) -> Option<String> {
    use ast::{BaseType::*, TypeBound::Number};
    let function = match expected {
        _ if !found.satisfies(Number) => return None,
        Elem::Base(Bool) => {
            return Some("help: a number is not a condition; compare it with zero".to_owned());
        }
        Elem::Base(Int) => "toi",
        Elem::Base(Long) => "tol",
        Elem::Base(Float) => "tof",
        Elem::Base(Double) => "tod",
        _ => return None,
    };
    Some(format!(
        "help: only literals adapt; convert other values with `{function}`"
    ))
}
