//! Calls of functions, and what is said when none fits.

use itertools::Itertools;
use saccade_syntax::ast::{self, Ident, Name, TypeBound};
use saccade_syntax::{Diagnostic, Span, error};

use super::Primitive;
use super::overloads::{Query, accepts, gives, takes};
use super::routine::{Body, Typed};
use crate::declare::{Definitions, Elem, Function, STRING, Symbol};
use crate::hints::counted;
use crate::tree::{Call, Expr, ExprKind, Meaning, OverloadsId, Use};

/// The most instances that an error lists.
const LISTED_CANDIDATES: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Callee<'a> {
    qualifier: Option<&'a Ident>,
    text: &'a str,
    span: Span,
}

impl<'a> Callee<'a> {
    pub fn written(name: &'a Name) -> Self {
        Callee { qualifier: name.module.as_ref(), text: &name.ident.text, span: name.ident.span }
    }

    /// The function that a piece of syntax stands for.
    pub fn implied(text: &'a str, span: Span) -> Self {
        Callee { qualifier: None, text, span }
    }

    fn name(self) -> Name {
        Name { module: self.qualifier.cloned(), ident: Ident { text: self.text.to_owned(), span: self.span } }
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
        let operand = |argument| match variable(argument) {
            Some(name) => self.variable(name),
            None => self.value(argument),
        };
        let mut operands = arguments.iter().rev().map(operand).collect_vec();
        operands.reverse();
        let (call, results) = self.invoke(Callee::written(name), operands, receivers, span);
        if let ExprKind::Call(Call { overloads, .. }) = call.kind {
            self.pass_unique_objects(overloads, arguments.iter().map(|argument| (variable(argument), argument.span)));
        }
        (call, results)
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
            if let Some(value) = name.module.is_none().then(|| self.read(&name.ident)).flatten() {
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
            let operands = arguments.iter().map(|argument| self.value(argument)).collect();
            return Some(self.primitive(primitive, name, operands, span));
        }
        let ((direction, class_name), [argument]) = (name.split_once('_')?, arguments) else { return None };
        let header = self.definitions.modules[self.routine.module.index()].file.header.as_ref()?;
        let class = &header.class.as_ref().filter(|class| class.name.text == class_name)?.name;
        let pick = |symbol| if let Symbol::Type(id) = symbol { Some(Elem::Named(id)) } else { None };
        let class = self.definitions.find(self.routine.module, &class.clone().into(), pick)?;
        let representation = self.representation(class)?;
        let (from, to) = match direction {
            "to" => (representation, class),
            "from" => (class, representation),
            _ => return None,
        };
        let value = self.value(argument);
        self.expect(&value, from, None);
        let value = Box::new(value.expr);
        Some(Typed::new(if to == class { ExprKind::Wrap(value, class) } else { ExprKind::Field(value, 0) }, to, span))
    }

    /// A call with one result, of operands that are already checked.
    pub fn apply(&mut self, callee: Callee<'a>, operands: Vec<Typed>, span: Span) -> Typed {
        let (expr, results) = self.invoke(callee, operands, &[None], span);
        Typed { expr, elem: results[0] }
    }

    pub fn resolve(
        &mut self,
        callee: Callee<'a>,
        arguments: &[Elem],
        results: usize,
        span: Span,
    ) -> Option<OverloadsId> {
        let qualifier = callee.qualifier.map(|module| &*module.text);
        let query =
            Query { module: self.routine.module, qualifier, name: callee.text, arguments: arguments.to_vec(), results };
        self.checker.resolve(query, || callee.name(), self.call.unwrap_or(span))
    }

    fn invoke(
        &mut self,
        callee: Callee<'a>,
        operands: Vec<Typed>,
        receivers: &[Option<Elem>],
        span: Span,
    ) -> (Expr, Vec<Elem>) {
        let elems = operands.iter().map(|operand| operand.elem).collect_vec();
        let resolved =
            if elems.contains(&Elem::Unknown) { None } else { self.resolve(callee, &elems, receivers.len(), span) };
        let Some(overloads) = resolved else {
            if let (Some(primitive), 1) = (self.struct_instance(callee.text, &elems), receivers.len()) {
                let value = self.primitive(primitive, callee.text, operands, span);
                return (value.expr, vec![value.elem]);
            }
            let diagnostic = self.no_instance(callee, &operands, receivers.len(), span);
            self.checker.errors.extend(diagnostic);
            return (Typed::unknown(span).expr, vec![Elem::Unknown; receivers.len()]);
        };
        let chosen = self.checker.tree.overloads(overloads);
        let (mut results, function) =
            (chosen.results.clone(), self.definitions.function(chosen.candidates[0].function));
        for operand in &operands[function.signature.parameters.len()..] {
            let (elem, axes) = self.definitions.unfolded(operand.elem);
            if !(matches!(elem, Elem::Base(_)) && axes.is_empty() || self.definitions.is_opaque(elem)) {
                let label = format!("this is `{}`", self.type_name(operand.elem));
                self.report(error("only scalars and strings can be passed for `...`", operand.expr.span, label));
            }
        }
        let further_results =
            receivers[results.len()..].iter().map(|&declared| self.further_result(declared, span)).collect_vec();
        results.extend(&further_results);
        self.routine.uses.push(Use::Call(overloads));
        self.mention(callee.span, Meaning::Function(overloads));
        self.routine.size += 1;
        let arguments = operands.into_iter().map(|operand| operand.expr).collect();
        (Expr { kind: ExprKind::Call(Call { overloads, arguments, further_results }), span }, results)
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

    /// `None` if an error has been reported for an operand, and the call may be right.
    fn no_instance(&self, callee: Callee, operands: &[Typed], results: usize, span: Span) -> Option<Diagnostic> {
        let (definitions, name) = (self.definitions, callee.name());
        let functions = self.checker.functions_named(self.routine.module, &name);
        let functions = functions.into_iter().map(|(id, _)| definitions.function(id)).collect_vec();
        let elems = operands.iter().map(|operand| operand.elem).collect_vec();
        if functions.is_empty() {
            return Some(definitions.unknown_name(self.routine.module, &name, "function"));
        }
        let of_arity = functions.iter().copied().filter(|function| takes(function, elems.len())).collect_vec();
        if of_arity.is_empty() {
            let counts = functions.iter().map(|function| function.signature.parameters.len());
            let message = format!("`{name}` takes {}, not {}", alternatives(counts, "argument"), elems.len());
            return Some(self.with_candidates(error(message, span, "in this call"), &functions));
        }
        if elems.contains(&Elem::Unknown) {
            return None;
        }
        let of_types = of_arity.iter().copied().filter(|f| accepts(definitions, f, &elems).is_some()).collect_vec();
        if !of_types.is_empty() {
            let counts = of_types.iter().map(|function| function.signature.results.len());
            let message = format!("`{name}` gives {}, not {results}", alternatives(counts, "result"));
            let label = if results == 0 { "its results must be assigned" } else { "in this call" };
            return Some(self.with_candidates(error(message, span, label), &of_types));
        }
        let types = elems.iter().map(|&elem| self.type_name(elem)).join(", ");
        let diagnostic = error(format!("no instance of `{name}` takes ({types})"), callee.span, "in this call")
            .with_labels_iter(operands.iter().map(|operand| operand.expr.span.secondary(self.type_name(operand.elem))));
        Some(self.with_candidates(diagnostic, &of_arity).with_notes_iter(self.call_hint(callee, &elems, results)))
    }

    fn call_hint(&self, callee: Callee, elems: &[Elem], results: usize) -> Option<String> {
        let is_portable = |elem: &Elem| matches!(*elem, Elem::Base(_) | STRING);
        let has_instance = |library: &Definitions, module| {
            library.provided(module, callee.text).into_iter().any(|symbol| {
                let Symbol::Function(id) = symbol else { return false };
                gives(library.function(id), results) && accepts(library, library.function(id), elems).is_some()
            })
        };
        let elsewhere = elems
            .iter()
            .all(is_portable)
            .then(|| self.definitions.whole_library().missing_use(callee.text, has_instance));
        let mixes_numbers = elems.iter().all(|elem| elem.satisfies(TypeBound::Number));
        let convert = "help: nothing converts implicitly; use `toi`, `tof` or `tod`";
        elsewhere.flatten().or(mixes_numbers.then(|| convert.to_owned()))
    }

    fn with_candidates(&self, diagnostic: Diagnostic, functions: &[&Function]) -> Diagnostic {
        let (library, users): (Vec<&Function>, Vec<_>) =
            functions.iter().partition(|function| self.definitions.in_library(function.module));
        let labels = users.iter().take(LISTED_CANDIDATES).map(|f| f.syntax.signature.span.secondary("a candidate"));
        let mut lines = library.iter().take(LISTED_CANDIDATES).map(|f| format!("  {}", f.describe())).collect_vec();
        if library.len() > LISTED_CANDIDATES {
            lines.push(format!("  and {} more", library.len() - LISTED_CANDIDATES));
        }
        let note = (!lines.is_empty()).then(|| format!("the library has:\n{}", lines.join("\n")));
        diagnostic.with_labels_iter(labels).with_notes_iter(note)
    }
}

/// "1 argument", "1 or 2 arguments".
fn alternatives(counts: impl Iterator<Item = usize>, noun: &str) -> String {
    let mut counts = counts.sorted().dedup().collect_vec();
    let last = counts.pop().map(|count| counted(count, noun));
    counts.iter().map(usize::to_string).chain(last).join(" or ")
}
