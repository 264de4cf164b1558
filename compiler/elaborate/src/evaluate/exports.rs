//! The roots of a library: a function of the IR for each instance that hosts may call.

use std::mem;

use itertools::Itertools;
use saccade_check::declare::{Elem, Function, Pattern, Plain, Shape, describe_type};
use saccade_check::tree::{Candidate, Source, Tree};
use saccade_ir::{self as ir, Builder, Export, Port, PortShape, Site};
use saccade_syntax::ast::Type;
use saccade_syntax::{Diagnostic, Sources, Span};

use super::checks::{Outcome, Stop, quoted, survive};
use super::form::Form;
use super::value::{Val, base_scalar};
use super::{Evaluator, Frame, Inputs, Unit};
use crate::Elaborated;

/// Code for a known rank is much faster, so arguments that may have any rank get it for the ranks up to this one.
const HIGHEST_SPECIALISED_RANK: usize = 3;

pub fn library(inputs: Inputs) -> Result<Elaborated, Vec<Diagnostic>> {
    let Inputs { definitions, tree, sources, .. } = inputs;
    let mut evaluator = Evaluator::new(inputs, tree.exports[0].routine);
    let roots = tree.exports.iter().map(|candidate| evaluator.root(candidate)).collect::<Outcome<Vec<_>>>();
    let roots = roots.map_err(|stop| match stop {
        Stop::Errors(errors) => errors,
        Stop::Dead(_) => unreachable!("a root outlives a path that ends"),
    })?;
    let Evaluator { mut program, specialisations, warnings, .. } = evaluator;
    program.functions = specialisations.into_functions();
    for (candidate, root) in tree.exports.iter().zip(roots) {
        let (function, id) = (definitions.function(candidate.function), ir::FunctionId(program.functions.len() as u32));
        program.exports.push(describe(function, type_arguments(tree, candidate), id, sources));
        program.functions.push(root);
    }
    ir::infer_effects(&mut program);
    Ok(Elaborated { program, warnings })
}

fn type_arguments<'t>(tree: &'t Tree, candidate: &Candidate) -> &'t [Elem] {
    let Source::Function(_, types) = &tree.routine(candidate.routine).source else {
        panic!("an initialiser is never exported")
    };
    types
}

impl<'e> Evaluator<'e> {
    fn root(&mut self, candidate: &'e Candidate) -> Outcome<ir::Function> {
        let (function, types) = (self.definitions.function(candidate.function), type_arguments(self.tree, candidate));
        (self.unit, self.frame) = (Unit::new(true), Frame::new(self.tree, candidate.routine));
        self.locate(function.syntax.signature.name.span, None);
        let site = self.b.site;
        let mut arguments = Vec::new();
        for pattern in &function.signature.parameters {
            arguments.push(self.rebuild(&self.port_form(pattern, types), &[], &mut |b, ty| b.param(ty)));
        }
        let values = survive(self.run_export(candidate, &arguments))?.unwrap_or_default();
        let mut results = Vec::new();
        for (at, pattern) in function.signature.results.iter().enumerate() {
            self.flatten(&self.port_form(pattern, types), values.get(at), &[], false, &mut results);
        }
        let b = mem::replace(&mut self.b, Builder::new(Site::CALLER));
        Ok(b.finish(function.name().to_owned(), site, false, results))
    }

    /// Even fixed extents cross, so that the call checks them as it would a SaC caller's.
    fn port_form(&self, pattern: &Pattern, types: &[Elem]) -> Form {
        let shape = pattern.plain.rank().map_or(Shape::Any, Shape::Rank);
        self.form_of(&Plain { elem: pattern.element.given(types), shape })
    }

    fn run_export(&mut self, candidate: &'e Candidate, arguments: &[Val]) -> Outcome<Vec<Val>> {
        self.initialise(candidate.routine)?;
        let function = self.definitions.function(candidate.function);
        let values = self.invoke_from_rank(1, candidate, arguments)?;
        let mismatch = || format!("a result of `{}` has the unexpected shape {{}}", quoted(function.name()));
        let typed = values.into_iter().zip(&function.signature.results);
        typed.map(|(value, pattern)| self.coerce(value, &pattern.plain, mismatch)).collect()
    }

    /// Tests whether all the arguments of run-time rank have this rank, and then the next.
    fn invoke_from_rank(&mut self, rank: usize, candidate: &'e Candidate, arguments: &[Val]) -> Outcome<Vec<Val>> {
        let is_open = |argument: &Val| argument.rank().is_none();
        if rank > HIGHEST_SPECIALISED_RANK || !arguments.iter().any(is_open) {
            return self.invoke(candidate, arguments.to_vec(), &[]);
        }
        let shape = Shape::Rank(rank);
        let tests = arguments.iter().filter(|it| is_open(it)).map(|it| self.fits(it, &shape)).collect_vec();
        let all_fit = self.b.all(tests);
        self.choose_values(all_fit, |this, all_fit| {
            if !all_fit {
                return this.invoke_from_rank(rank + 1, candidate, arguments);
            }
            let mut ranked = arguments.to_vec();
            for argument in ranked.iter_mut().filter(|argument| is_open(argument)) {
                *argument = this.coerce(argument.clone(), &shape, || "the shape {} has another rank".to_owned())?;
            }
            this.invoke(candidate, ranked, &[])
        })
    }
}

fn describe(function: &Function, types: &[Elem], id: ir::FunctionId, sources: &Sources) -> Export {
    let (syntax, signature) = (&function.syntax.signature, &function.signature);
    let port = |pattern: &Pattern| {
        let shape = match &pattern.plain {
            Shape::Exact(extents) => PortShape::Exact(extents.clone()),
            Shape::Rank(rank) => PortShape::Rank(*rank),
            Shape::NonScalar => PortShape::NonScalar,
            Shape::Any => PortShape::Any,
        };
        Port { element: base_scalar(pattern.element.given(types)), shape }
    };
    let spell = |ty: &Type, pattern: &Pattern| {
        let written = describe_type(ty);
        format!("{}{}", port(pattern).element.source_name(), written.find('[').map_or("", |at| &written[at..]))
    };
    let parameters = syntax.parameters.iter().zip(&signature.parameters);
    let results = syntax.results.iter().zip(&signature.results).map(|(ty, pattern)| spell(ty, pattern)).join(", ");
    let list =
        parameters.clone().map(|(it, pattern)| format!("{} {}", spell(&it.ty, pattern), it.name.text)).join(", ");
    Export {
        name: function.name().to_owned(),
        declaration: format!("{} {}({list})", if results.is_empty() { "void" } else { &results }, function.name()),
        comment: comment_above(syntax.span, sources),
        function: id,
        parameters: parameters.map(|(parameter, pattern)| (parameter.name.text.clone(), port(pattern))).collect(),
        results: signature.results.iter().map(port).collect(),
    }
}

fn comment_above(span: Span, sources: &Sources) -> Vec<String> {
    let earlier_lines = sources.file_text(span.file)[..span.range().start].rsplit('\n').skip(1);
    let comments = earlier_lines.map_while(|line| line.trim().strip_prefix("//"));
    let mut lines = comments.map(|text| text.trim_start_matches('/').trim().to_owned()).collect_vec();
    lines.reverse();
    lines
}
