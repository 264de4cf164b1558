//! Calls of functions.

use itertools::Itertools;
use saccade_syntax::ast::{self, Ident, Name, TypeBound};
use saccade_syntax::{Span, error};

use super::Primitive;
use super::argument::Passed;
use super::overloads::Query;
use super::routine::{Body, Typed, agree};
use crate::declare::{Elem, STRING, Symbol};
use crate::tree::{
    Call, Candidate, Differentiation, Expr, ExprKind, Meaning, Overloads, OverloadsId, Use,
};

/// A call, but for its values.
pub(super) struct Invocation<'a> {
    pub callee: Callee<'a>,
    /// Each with its position among all the arguments.
    pub functions: Vec<(usize, Passed<'a>)>,
    pub results: usize,
    pub span: Span,
}

impl<'a> Invocation<'a> {
    /// A call without function arguments.
    pub fn plain(callee: Callee<'a>, results: usize, span: Span) -> Self {
        Invocation {
            callee,
            functions: Vec::new(),
            results,
            span,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Callee<'a> {
    qualifier: Option<&'a Ident>,
    pub text: &'a str,
    pub span: Span,
}

impl<'a> Callee<'a> {
    pub fn written(name: &'a Name) -> Self {
        Callee {
            qualifier: name.module.as_ref(),
            text: &name.ident.text,
            span: name.ident.span,
        }
    }

    /// The function that a piece of syntax stands for.
    pub fn implied(text: &'a str, span: Span) -> Self {
        Callee {
            qualifier: None,
            text,
            span,
        }
    }

    pub fn unqualified(self) -> Option<&'a str> {
        self.qualifier.is_none().then_some(self.text)
    }

    /// `&&` and `||` are not functions, but a fold or an argument may name them.
    pub fn logical_primitive(self) -> Option<Primitive> {
        match self.text {
            "&&" => Primitive::named("_and_SxS_"),
            "||" => Primitive::named("_or_SxS_"),
            _ => None,
        }
    }

    pub fn name(self) -> Name {
        Name {
            module: self.qualifier.cloned(),
            ident: Ident {
                text: self.text.to_owned(),
                span: self.span,
            },
        }
    }
}

impl<'a> Body<'_, '_, 'a> {
    pub fn call(
        &mut self,
        name: &'a Name,
        arguments: &'a [ast::Expr],
        receivers: &[Option<Elem>],
        span: Span,
    ) -> (Expr, Vec<Elem>) {
        if name.module.is_none() {
            if name.ident.text == "_check_" {
                return (self.library_check(arguments, span), Vec::new());
            }
            if name.ident.text == "_each_field_" {
                return (self.each_field(arguments, span), Vec::new());
            }
            if let Some(kind) = Differentiation::named(&name.ident.text)
                && self.definitions.in_library(self.routine.module)
            {
                return self.differentiation(kind, arguments);
            }
            if name.ident.text == "assert" && !self.names_function(name) {
                return (self.assertion(arguments, span), Vec::new());
            }
            if let Some(value) = self.built_in(&name.ident.text, arguments, span) {
                return (value.expr, vec![value.elem]);
            }
        }
        let variable = |argument: &'a ast::Expr| match &argument.kind {
            ast::ExprKind::Variable(name) => Some(name),
            _ => None,
        };
        let mut call = Invocation::plain(Callee::written(name), receivers.len(), span);
        let positions = self.function_positions(name, arguments);
        let values = arguments
            .iter()
            .enumerate()
            .filter(|(at, _)| !positions.contains(at));
        let values = values.map(|(_, argument)| argument).collect_vec();
        let operand = |&argument: &&'a ast::Expr| match variable(argument) {
            Some(name) => self.variable(name),
            None => self.value(argument),
        };
        let mut operands = values.iter().rev().map(operand).collect_vec();
        operands.reverse();
        let mut captured = Vec::new();
        for position in positions {
            let Some((passed, variables)) = self.passed(&arguments[position]) else {
                return (
                    Typed::unknown(span).expr,
                    vec![Elem::Unknown; receivers.len()],
                );
            };
            call.functions.push((position, passed));
            captured.extend(variables);
        }
        let (call, results) = self.invoke(&call, operands, captured, receivers);
        if let ExprKind::Call(Call { overloads, .. }) = call.kind {
            self.pass_unique_objects(
                overloads,
                values
                    .iter()
                    .map(|argument| (variable(argument), argument.span)),
            );
        }
        (call, results)
    }

    /// The arguments that are functions. A name that is also a value's is a function only where no instance takes a value.
    fn function_positions(&self, name: &Name, arguments: &[ast::Expr]) -> Vec<usize> {
        if !self.definitions.may_take_functions(&name.ident.text)
            || self.function_parameter(Callee::written(name)).is_some()
        {
            let is_known = || self.names_function(name);
            let lambdas = arguments
                .iter()
                .positions(|argument| matches!(argument.kind, ast::ExprKind::Lambda(_)));
            // If the callee is not found, that is the error.
            return lambdas.filter(|_| !is_known()).collect();
        }
        let functions = self.checker.functions_named(self.routine.module, name);
        let signatures = functions
            .iter()
            .map(|&(id, _)| &self.definitions.function(id).syntax.signature);
        let (fitting, others): (Vec<_>, Vec<_>) = signatures.partition(|signature| {
            signature.parameters.len() + signature.function_parameters.len() == arguments.len()
        });
        let signatures = if fitting.is_empty() { others } else { fitting };
        let is_function = |at: usize| {
            let takes_function = |signature: &&ast::Signature| {
                signature
                    .function_parameters
                    .iter()
                    .any(|own| own.position == at)
            };
            match &arguments[at].kind {
                ast::ExprKind::Lambda(_) => true,
                ast::ExprKind::Variable(name) if self.is_value(name) => {
                    !signatures.is_empty()
                        && signatures.iter().all(takes_function)
                        && self.names_function(name)
                }
                ast::ExprKind::Variable(name) => {
                    signatures.iter().any(takes_function) || self.names_function(name)
                }
                _ => false,
            }
        };
        (0..arguments.len()).filter(|&at| is_function(at)).collect()
    }

    /// The call that a function's name stands for as an argument. `references` are the operands that it may change.
    pub fn forward(
        &mut self,
        name: &'a Name,
        operands: Vec<Typed>,
        receivers: &[Option<Elem>],
        references: &[usize],
    ) -> (Expr, Vec<Elem>) {
        let call = Invocation::plain(Callee::written(name), receivers.len(), name.span());
        let (value, results) = self.invoke(&call, operands, Vec::new(), receivers);
        if let ExprKind::Call(Call { overloads, .. }) = value.kind
            && self.checker.tree.overloads(overloads).references != references
        {
            let message =
                format!("`{name}` does not take the same arguments by reference as the parameter");
            self.report(error(message, name.span(), "passed here"));
        }
        (value, results)
    }

    /// `assert(condition)` or `assert(condition, format, values..)`.
    fn assertion(&mut self, arguments: &'a [ast::Expr], span: Span) -> Expr {
        let Some((condition, message)) = arguments.split_first() else {
            let label =
                "expected `assert(condition)` or `assert(condition, \"format\", values...)`";
            return self
                .fail(error("`assert` needs a condition", span, label), span)
                .expr;
        };
        let condition = Box::new(self.condition(condition));
        let message = message
            .iter()
            .map(|argument| self.value(argument))
            .collect_vec();
        if let Some((format, values)) = message.split_first() {
            self.expect(format, STRING, None);
            for value in values {
                let (elem, axes) = self.definitions.unfolded(value.elem);
                if !(matches!(elem, Elem::Base(_) | Elem::Unknown | STRING) && axes.is_empty()) {
                    let label = format!("this is `{}`", self.type_name(value.elem));
                    self.report(error(
                        "a message can show only scalars and strings",
                        value.expr.span,
                        label,
                    ));
                }
            }
        }
        self.routine.uses.push(Use::Assertion);
        self.routine.size += 1;
        Expr {
            kind: ExprKind::Assert {
                condition,
                message: message.into_iter().map(|value| value.expr).collect(),
            },
            span,
        }
    }

    /// Consumes the unique variables among the arguments, and binds again those passed by reference.
    fn pass_unique_objects(
        &mut self,
        overloads: OverloadsId,
        arguments: impl Iterator<Item = (Option<&'a Name>, Span)>,
    ) {
        let references = self.checker.tree.overloads(overloads).references.clone();
        let mut lent = Vec::new();
        for (position, (name, span)) in arguments.enumerate() {
            let is_reference = references.contains(&position);
            let Some(name) = name else {
                if is_reference {
                    let label = "this must be a variable or a global object";
                    self.report(error("this argument is passed by reference", span, label));
                }
                continue;
            };
            if let Some(value) = name
                .module
                .is_none()
                .then(|| self.read(&name.ident))
                .flatten()
            {
                self.consume(&name.ident);
                lent.extend(is_reference.then_some((&name.ident, value.elem)));
            }
        }
        for (name, elem) in lent {
            self.bind(name, elem);
        }
    }

    fn built_in(&mut self, name: &str, arguments: &'a [ast::Expr], span: Span) -> Option<Typed> {
        if let Some(primitive) = Primitive::named(name) {
            let operands = arguments
                .iter()
                .map(|argument| self.value(argument))
                .collect();
            return Some(self.primitive(primitive, name, operands, span));
        }
        let ((direction, class_name), [argument]) = (name.split_once('_')?, arguments) else {
            return None;
        };
        let header = self.definitions.modules[self.routine.module.index()]
            .file
            .header
            .as_ref()?;
        let class = &header
            .class
            .as_ref()
            .filter(|class| class.name.text == class_name)?
            .name;
        let pick = |symbol| {
            if let Symbol::Type(id) = symbol {
                Some(Elem::Named(id))
            } else {
                None
            }
        };
        let class = self
            .definitions
            .find(self.routine.module, &class.clone().into(), pick)?;
        let representation = self.representation(class)?;
        let (from, to) = match direction {
            "to" => (representation, class),
            "from" => (class, representation),
            _ => return None,
        };
        let mut value = self.value(argument);
        self.fit(&mut value, from, None);
        let value = Box::new(value.expr);
        Some(Typed::new(
            if to == class {
                ExprKind::Wrap(value, class)
            } else {
                ExprKind::Field(value, 0)
            },
            to,
            span,
        ))
    }

    /// A call with one result, of operands that are already checked.
    pub fn apply(&mut self, callee: Callee<'a>, operands: Vec<Typed>, span: Span) -> Typed {
        let (expr, results) = self.invoke(
            &Invocation::plain(callee, 1, span),
            operands,
            Vec::new(),
            &[None],
        );
        Typed {
            expr,
            elem: results[0],
        }
    }

    pub fn query(&self, call: &Invocation<'a>, arguments: &[Elem]) -> Query<'a> {
        Query {
            module: self.routine.module,
            qualifier: call.callee.qualifier.map(|module| &*module.text),
            name: call.callee.text,
            arguments: arguments.to_vec(),
            functions: call.functions.clone(),
            results: call.results,
        }
    }

    /// The instances that take values of just these types.
    pub fn resolve(&mut self, call: &Invocation<'a>, arguments: &[Elem]) -> Option<OverloadsId> {
        if arguments.contains(&Elem::Unknown) {
            return None;
        }
        let Some(binding) = self.function_parameter(call.callee) else {
            let query = self.query(call, arguments);
            return self.checker.resolve(
                query,
                || call.callee.name(),
                self.call.unwrap_or(call.span),
            );
        };
        let interface = self.checker.arguments.interface(binding.routine);
        let takes = interface.parameters.len() == arguments.len()
            && interface
                .parameters
                .iter()
                .zip(arguments)
                .all(|(&wanted, &given)| agree(wanted, given));
        if !takes || interface.results.len() != call.results {
            return None;
        }
        let overloads = Overloads {
            name: call.callee.text.to_owned(),
            candidates: vec![Candidate {
                function: binding.declaration,
                routine: binding.routine,
                rival: None,
            }],
            results: interface.results.clone(),
            references: interface.references.clone(),
        };
        self.checker.tree.overloads.push(overloads);
        Some(OverloadsId::new(self.checker.tree.overloads.len() - 1))
    }

    /// Resolves a call that fits only once its literals are adapted. If there is a tie, the operands become unknown.
    fn resolve_adapted(
        &mut self,
        call: &Invocation<'a>,
        operands: &mut [Typed],
    ) -> Option<OverloadsId> {
        if operands.iter().any(|operand| operand.elem == Elem::Unknown) {
            return None;
        }
        let described = operands
            .iter()
            .map(|operand| self.operand(operand.elem, [operand]))
            .collect_vec();
        let types = self.adapted_types(call, &described)?;
        for (operand, &elem) in operands.iter_mut().zip(&types) {
            self.adapt(operand, elem);
            operand.elem = elem;
        }
        self.resolve(call, &types)
    }

    /// `captured` has the variables that the function arguments use.
    fn invoke(
        &mut self,
        call: &Invocation<'a>,
        mut operands: Vec<Typed>,
        mut captured: Vec<Expr>,
        receivers: &[Option<Elem>],
    ) -> (Expr, Vec<Elem>) {
        let (callee, span) = (call.callee, call.span);
        let elems = operands.iter().map(|operand| operand.elem).collect_vec();
        let mut resolved = self.resolve(call, &elems);
        if resolved.is_none() {
            let primitive = callee
                .logical_primitive()
                .or_else(|| self.struct_instance(callee.text, &elems));
            if let (Some(primitive), 1) = (primitive, receivers.len()) {
                let value = self.primitive(primitive, callee.text, operands, span);
                return (value.expr, vec![value.elem]);
            }
            resolved = self.resolve_adapted(call, &mut operands);
        }
        let Some(overloads) = resolved else {
            self.report_no_instance(call, &operands);
            return (
                Typed::unknown(span).expr,
                vec![Elem::Unknown; receivers.len()],
            );
        };
        if let Some(binding) = self.function_parameter(callee) {
            captured = self.load_all(&[&binding.names[..], &binding.captured].concat(), span);
        }
        let chosen = self.checker.tree.overloads(overloads);
        let (mut results, function) = (
            chosen.results.clone(),
            self.definitions.function(chosen.candidates[0].function),
        );
        for operand in &operands[function.signature.parameters.len()..] {
            let (elem, axes) = self.definitions.unfolded(operand.elem);
            if !(matches!(elem, Elem::Base(_)) && axes.is_empty()
                || self.definitions.is_opaque(elem))
            {
                let label = format!("this is `{}`", self.type_name(operand.elem));
                self.report(error(
                    "only scalars and strings can be passed for `...`",
                    operand.expr.span,
                    label,
                ));
            }
        }
        let further_results = receivers[results.len()..]
            .iter()
            .map(|&declared| self.further_result(declared, span))
            .collect_vec();
        results.extend(&further_results);
        self.routine.uses.push(Use::Call(overloads));
        self.mention(callee.span, Meaning::Function(overloads));
        self.routine.size += 1;
        let arguments = operands
            .into_iter()
            .map(|operand| operand.expr)
            .chain(captured)
            .collect();
        (
            Expr {
                kind: ExprKind::Call(Call {
                    overloads,
                    arguments,
                    further_results,
                    differentiation: None,
                }),
                span,
            },
            results,
        )
    }

    fn further_result(&mut self, declared: Option<Elem>, span: Span) -> Elem {
        declared.filter(|elem| elem.satisfies(TypeBound::Base)).unwrap_or_else(|| {
            let message = "each variable that takes a result for `...` must be declared, with a base type";
            self.fail(error(message, span, "nothing else gives the types of these results"), span).elem
        })
    }

    /// Every struct has `sel` and `zero`, whatever is in scope.
    fn struct_instance(&self, name: &str, arguments: &[Elem]) -> Option<Primitive> {
        let (primitive, &record) = match (name, arguments) {
            ("sel", [Elem::INT, record]) => (Primitive::Sel, record),
            ("zero", [record]) => (Primitive::Zero, record),
            _ => return None,
        };
        self.definitions.fields(record).map(|_| primitive)
    }
}
