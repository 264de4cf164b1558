//! The roots of a library: a function of the IR for each instance that hosts may call.

use itertools::Itertools;
use saccade_check::declare::{Definitions, Elem, Function, Pattern, Plain, Shape, describe_type};
use saccade_check::tree::{Candidate, Source, Tree};
use saccade_ir::{self as ir, BinaryOp, Crossing, Export, Port, PortElement, PortShape};
use saccade_syntax::ast::Type;
use saccade_syntax::{Diagnostic, Sources, Span};

use super::{Evaluator, Inputs};
use crate::Elaborated;
use crate::crossings::{self, Layer};
use crate::symbolic::checks::{Leniency, Outcome, Reach, Shown, Stop, quoted, survive};
use crate::symbolic::control::Control;
use crate::symbolic::form::Form;
use crate::symbolic::value::{Val, scalar_type};

/// Code for a known rank is much faster, so arguments that may have any rank get it for the ranks up to this one.
const HIGHEST_SPECIALISED_RANK: usize = 3;

pub fn library(inputs: Inputs) -> Result<Elaborated, Vec<Diagnostic>> {
    let Inputs {
        definitions,
        tree,
        sources,
        ..
    } = inputs;
    let mut evaluator = Evaluator::new(inputs, tree.exports[0].routine);
    let roots = tree
        .exports
        .iter()
        .map(|candidate| evaluator.root(candidate))
        .collect::<Outcome<Vec<_>>>();
    let roots = roots.map_err(|stop| match stop {
        Stop::Errors(errors) => errors,
        Stop::Dead(_) => unreachable!("a root outlives a path that ends"),
    })?;
    let Evaluator {
        mut program,
        specialisations,
        code,
        ..
    } = evaluator;
    specialisations.install(&mut program);
    for (candidate, root) in tree.exports.iter().zip(roots) {
        let (function, id) = (
            definitions.function(candidate.function),
            ir::FunctionId(program.functions.len() as u32),
        );
        program.exports.push(describe(
            definitions,
            function,
            type_arguments(tree, candidate),
            id,
            sources,
        ));
        program.functions.push(root);
    }
    ir::infer_effects(&mut program);
    Ok(Elaborated {
        program,
        warnings: code.warnings,
    })
}

fn type_arguments<'t>(tree: &'t Tree, candidate: &Candidate) -> &'t [Elem] {
    let Source::Function(_, types) = &tree.routine(candidate.routine).source else {
        panic!("an initialiser is never exported")
    };
    types
}

impl<'e> Evaluator<'e> {
    fn root(&mut self, candidate: &'e Candidate) -> Outcome<ir::Function> {
        let run = |this: &mut Self| this.root_results(candidate).map(Some);
        let built = self.in_function(candidate.routine, Reach::Always, Leniency::Strict, run)?;
        Ok(built.expect("a root is never given up"))
    }

    fn root_results(&mut self, candidate: &'e Candidate) -> Outcome<Vec<ir::Value>> {
        let (function, types) = (
            self.definitions.function(candidate.function),
            type_arguments(self.tree, candidate),
        );
        let types_of = |patterns: &[Pattern]| {
            patterns
                .iter()
                .map(|pattern| plain_of(pattern, types))
                .collect_vec()
        };
        let (parameters, result_types) = (
            types_of(&function.signature.parameters),
            types_of(&function.signature.results),
        );
        let mut inputs = Vec::new();
        for form in self.port_forms(&parameters) {
            inputs.push(self.code.rebuild(&form, &[], &mut |b, ty| b.param(ty)));
        }
        let outputs = survive(self.run_on_ports(candidate, inputs, &parameters, &result_types))?
            .unwrap_or_default();
        let mut results = Vec::new();
        for (at, form) in self.port_forms(&result_types).iter().enumerate() {
            self.code
                .flatten(form, outputs.get(at), &[], false, &mut results);
        }
        Ok(results)
    }

    /// Even fixed extents cross, so that the call checks them as it would a SaC caller's.
    fn port_forms(&self, types: &[Plain]) -> Vec<Form> {
        let ports = types
            .iter()
            .flat_map(|plain| crossings::ports(self.definitions, plain).expect("it can cross"));
        let form = |port: Plain| {
            self.code.form_of(&Plain {
                shape: port.shape.rank().map_or(Shape::Any, Shape::Rank),
                ..port
            })
        };
        ports.map(form).collect()
    }

    fn run_on_ports(
        &mut self,
        candidate: &'e Candidate,
        inputs: Vec<Val>,
        parameters: &[Plain],
        result_types: &[Plain],
    ) -> Outcome<Vec<Val>> {
        let mut inputs = inputs.into_iter();
        let arguments: Vec<Val> = parameters
            .iter()
            .map(|plain| self.put_together(plain, &mut inputs))
            .try_collect()?;
        let mut outputs = Vec::new();
        for (result, plain) in self
            .run_export(candidate, &arguments)?
            .into_iter()
            .zip(result_types)
        {
            self.take_apart(result, plain, &mut outputs)?;
        }
        Ok(outputs)
    }

    fn put_together(
        &mut self,
        plain: &Plain,
        ports: &mut dyn Iterator<Item = Val>,
    ) -> Outcome<Val> {
        match crossings::open(self.definitions, plain) {
            Layer::Alias(inner) => {
                let value = self.put_together(&inner, ports)?;
                self.code.cast(value, plain.elem, &plain.shape)
            }
            Layer::Struct(fields) => {
                let values: Vec<Val> = fields
                    .iter()
                    .map(|(_, inner)| self.put_together(inner, ports))
                    .try_collect()?;
                if plain.shape == Shape::SCALAR {
                    return self
                        .code
                        .construct(plain.elem, values.into_iter().map(Some).collect());
                }
                self.array_of_structs(plain.elem, values)
            }
            _ => Ok(ports.next().expect("there is a value for each port")),
        }
    }

    /// The first field gives the shape, and each must fit it.
    fn array_of_structs(&mut self, elem: Elem, fields: Vec<Val>) -> Outcome<Val> {
        let (name, first) = &self.definitions.fields(elem).expect("it is a struct")[0];
        let own_axes = self.code.b.index(
            first
                .shape
                .rank()
                .expect("the fields of an element have exact shapes") as i64,
        );
        let shape = self.code.shape(&fields[0]);
        let rank = self.code.length(&shape);
        let has_them = self.code.b.binary(BinaryOp::Le, own_axes, rank);
        self.code.require(
            has_them,
            &format!("the shape {{}} has too few axes for `{name}`"),
            &[Shown::Vector(&shape)],
        )?;
        let outer_axes = self.code.b.sub(rank, own_axes);
        let (outer, _) = self.code.split(&shape, outer_axes);
        let extents = self.code.storage(&outer)?;
        let zeros = self.code.zeros(elem, extents);
        let blank = self.code.shaped(&zeros, &outer)?;
        fields
            .into_iter()
            .enumerate()
            .try_fold(blank, |record, (field, value)| {
                self.code.set_field(record, field, value)
            })
    }

    fn take_apart(&mut self, value: Val, plain: &Plain, ports: &mut Vec<Val>) -> Outcome<()> {
        match crossings::open(self.definitions, plain) {
            Layer::Alias(inner) => {
                let value = self.code.cast(value, inner.elem, &inner.shape)?;
                self.take_apart(value, &inner, ports)?;
            }
            Layer::Struct(fields) => {
                for (position, (name, inner)) in fields.iter().enumerate() {
                    let field = self.code.field(value.clone(), position)?;
                    let field = self.code.coerce(field, &inner.shape, || {
                        format!("`{name}` has the unexpected shape {{}}")
                    })?;
                    self.take_apart(field, inner, ports)?;
                }
            }
            _ => ports.push(value),
        }
        Ok(())
    }

    fn run_export(&mut self, candidate: &'e Candidate, arguments: &[Val]) -> Outcome<Vec<Val>> {
        self.initialise(candidate.routine)?;
        let function = self.definitions.function(candidate.function);
        let values = self.invoke_from_rank(1, candidate, arguments)?;
        let mismatch = || {
            format!(
                "a result of `{}` has the unexpected shape {{}}",
                quoted(function.name())
            )
        };
        let typed = values.into_iter().zip(&function.signature.results);
        typed
            .map(|(value, pattern)| self.code.coerce(value, &pattern.plain, mismatch))
            .collect()
    }

    /// Tests whether all the arguments of run-time rank have this rank, and then the next.
    fn invoke_from_rank(
        &mut self,
        rank: usize,
        candidate: &'e Candidate,
        arguments: &[Val],
    ) -> Outcome<Vec<Val>> {
        let is_open = |argument: &Val| argument.rank().is_none();
        if rank > HIGHEST_SPECIALISED_RANK || !arguments.iter().any(is_open) {
            return self.invoke(candidate, arguments.to_vec(), &[]);
        }
        let shape = Shape::Rank(rank);
        let tests = arguments
            .iter()
            .filter(|it| is_open(it))
            .map(|it| self.code.fits(it, &shape))
            .collect_vec();
        let all_fit = self.code.b.all(tests);
        self.choose_values(all_fit, |this, all_fit| {
            if !all_fit {
                return this.invoke_from_rank(rank + 1, candidate, arguments);
            }
            let mut ranked = arguments.to_vec();
            for argument in ranked.iter_mut().filter(|argument| is_open(argument)) {
                *argument = this.code.coerce(argument.clone(), &shape, || {
                    "the shape {} has another rank".to_owned()
                })?;
            }
            // The function need not suit every rank that its types allow.
            let warnings = this.code.warnings.len();
            let results = this.invoke(candidate, ranked, &[]);
            this.code.warnings.truncate(warnings);
            results
        })
    }
}

fn plain_of(pattern: &Pattern, types: &[Elem]) -> Plain {
    Plain {
        elem: pattern.element.given(types),
        shape: pattern.plain.clone(),
    }
}

fn crossing(definitions: &Definitions, plain: &Plain) -> Crossing {
    let element = match crossings::open(definitions, plain) {
        Layer::Number(base) => PortElement::Number(scalar_type(base)),
        Layer::Complex => PortElement::Complex,
        Layer::Text => PortElement::Text,
        Layer::Alias(inner) => return crossing(definitions, &inner),
        Layer::Struct(fields) => {
            return Crossing::Struct {
                name: definitions
                    .type_def(plain.elem)
                    .expect("a struct is defined")
                    .name
                    .to_owned(),
                is_array: plain.shape != Shape::SCALAR,
                fields: fields
                    .iter()
                    .map(|(name, inner)| (name.to_string(), crossing(definitions, inner)))
                    .collect(),
            };
        }
        Layer::Closed => unreachable!("a function with such a type is left out"),
    };
    let shape = match &plain.shape {
        Shape::Exact(extents) => PortShape::Exact(extents.clone()),
        Shape::Rank(rank) => PortShape::Rank(*rank),
        Shape::NonScalar => PortShape::NonScalar,
        Shape::Any => PortShape::Any,
    };
    Crossing::Port(Port { element, shape })
}

fn describe(
    definitions: &Definitions,
    function: &Function,
    types: &[Elem],
    id: ir::FunctionId,
    sources: &Sources,
) -> Export {
    let (syntax, signature) = (&function.syntax.signature, &function.signature);
    let port = |pattern: &Pattern| crossing(definitions, &plain_of(pattern, types));
    let spell = |ty: &Type, pattern: &Pattern| {
        let written = describe_type(ty);
        let Elem::Base(base) = pattern.element.given(types) else {
            return written;
        };
        format!(
            "{}{}",
            scalar_type(base).source_name(),
            written.find('[').map_or("", |at| &written[at..])
        )
    };
    let parameters = syntax.parameters.iter().zip(&signature.parameters);
    let results = syntax
        .results
        .iter()
        .zip(&signature.results)
        .map(|(ty, pattern)| spell(ty, pattern))
        .join(", ");
    let list = parameters
        .clone()
        .map(|(it, pattern)| format!("{} {}", spell(&it.ty, pattern), it.name.text))
        .join(", ");
    let mut patterns = signature.parameters.iter().chain(&signature.results);
    Export {
        name: function.name().to_owned(),
        declaration: format!(
            "{} {}({list})",
            if results.is_empty() { "void" } else { &results },
            function.name()
        ),
        comment: comment_above(syntax.span, sources),
        function: id,
        parameters: parameters
            .map(|(parameter, pattern)| (parameter.name.text.clone(), port(pattern)))
            .collect(),
        results: signature.results.iter().map(port).collect(),
        has_only_numbers: patterns
            .all(|pattern| matches!(pattern.element.given(types), Elem::Base(_))),
    }
}

fn comment_above(span: Span, sources: &Sources) -> Vec<String> {
    let earlier_lines = sources.file_text(span.file)[..span.range().start]
        .rsplit('\n')
        .skip(1);
    let comments = earlier_lines.map_while(|line| line.trim().strip_prefix("//"));
    let mut lines = comments
        .map(|text| text.trim_start_matches('/').trim().to_owned())
        .collect_vec();
    lines.reverse();
    lines
}
