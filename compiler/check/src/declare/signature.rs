//! Functions' signatures: their type patterns, and the order in which those can be matched.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_syntax::ast::{self, ElementType, FeatureKind, Ident};
use saccade_syntax::{Diagnostic, Span, error};

use super::{Definitions, Elem, Function, Shape};
use crate::load::ModuleId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Concrete(Elem),
    /// The element-type parameter at this position.
    Parameter(usize),
}

impl Element {
    pub fn given(self, type_arguments: &[Elem]) -> Elem {
        match self {
            Element::Concrete(elem) => elem,
            Element::Parameter(position) => type_arguments[position],
        }
    }
}

/// An extent or a rank in a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    Any,
    Literal(i32),
    /// A position in [`Signature::names`].
    Name(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Feature {
    Axis(Term),
    Axes {
        rank: Term,
        positive: bool,
        shape: Option<usize>,
    },
}

#[derive(Debug)]
pub struct Pattern {
    pub element: Element,
    pub plain: Shape,
    /// Empty if the plain shape says it all.
    pub features: Vec<Feature>,
    pub span: Span,
}

#[derive(Debug)]
pub struct PatternName<'a> {
    pub ident: &'a Ident,
    /// Whether it stands for a shape, not for one number.
    pub is_shape: bool,
    /// The parameter of the same name, or the position among a call's arguments of one of [`Signature::shared`].
    pub parameter: Option<usize>,
    /// Whether only the results bind it.
    pub of_result: bool,
}

#[derive(Debug)]
pub struct Signature<'a> {
    pub parameters: Vec<Pattern>,
    pub results: Vec<Pattern>,
    pub names: Vec<PatternName<'a>>,
    /// For a function parameter: the names in its patterns that the enclosing signature binds.
    pub shared: Vec<&'a Ident>,
    /// Positions of parameters, such that each has at most one unknown rank once those before it are matched.
    pub parameter_order: Vec<usize>,
    pub result_order: Vec<usize>,
}

struct Patterns<'d, 'a> {
    definitions: &'d Definitions<'a>,
    module: ModuleId,
    syntax: &'a ast::Signature,
    /// For a function parameter, the enclosing signature; else the same as `syntax`.
    outer: &'a ast::Signature,
    /// The names that the enclosing signature binds on entry.
    bound_outside: Vec<&'a str>,
    shared: Vec<&'a Ident>,
    names: Vec<PatternName<'a>>,
    errors: &'d mut Vec<Diagnostic>,
}

impl<'a> Definitions<'a> {
    pub(super) fn signature(
        &self,
        module: ModuleId,
        syntax: &'a ast::Signature,
        errors: &mut Vec<Diagnostic>,
    ) -> Signature<'a> {
        self.patterns(module, syntax, syntax, Vec::new(), errors)
    }

    pub(super) fn parameter_signature(
        &self,
        module: ModuleId,
        syntax: &'a ast::Signature,
        outer: &'a ast::Signature,
        outer_patterns: &Signature<'a>,
        errors: &mut Vec<Diagnostic>,
    ) -> Signature<'a> {
        let names = outer_patterns
            .names
            .iter()
            .filter(|name| !name.of_result)
            .map(|name| name.ident);
        let bound = names.chain(outer.parameters.iter().map(|parameter| &parameter.name));
        self.patterns(
            module,
            syntax,
            outer,
            bound.map(|name| &*name.text).collect(),
            errors,
        )
    }

    fn patterns(
        &self,
        module: ModuleId,
        syntax: &'a ast::Signature,
        outer: &'a ast::Signature,
        bound_outside: Vec<&'a str>,
        errors: &mut Vec<Diagnostic>,
    ) -> Signature<'a> {
        let mut patterns = Patterns {
            definitions: self,
            module,
            syntax,
            outer,
            bound_outside,
            shared: Vec::new(),
            names: Vec::new(),
            errors,
        };
        let parameters = syntax
            .parameters
            .iter()
            .map(|parameter| patterns.pattern(&parameter.ty, false))
            .collect_vec();
        let results = syntax
            .results
            .iter()
            .map(|ty| patterns.pattern(ty, true))
            .collect_vec();
        patterns.check_parameters(&parameters);
        let mut bound = patterns
            .names
            .iter()
            .map(|name| name.parameter.is_some())
            .collect_vec();
        let parameter_order = patterns.order(&parameters, &mut bound);
        let result_order = patterns.order(&results, &mut bound);
        Signature {
            parameters,
            results,
            names: patterns.names,
            shared: patterns.shared,
            parameter_order,
            result_order,
        }
    }

    /// Each element-type parameter must follow from a value, or from the result of a function whose own parameters'
    /// types do.
    pub(super) fn check_type_parameters(&self, function: &Function, errors: &mut Vec<Diagnostic>) {
        let mut given = function
            .signature
            .parameters
            .iter()
            .map(|pattern| pattern.element)
            .collect_vec();
        let mut waiting = function
            .function_parameters
            .iter()
            .map(|&id| &self.function(id).signature)
            .collect_vec();
        while let Some(next) = waiting.iter().position(|own| {
            let is_given =
                |element| matches!(element, Element::Concrete(_)) || given.contains(&element);
            own.parameters
                .iter()
                .all(|pattern| is_given(pattern.element))
        }) {
            given.extend(
                waiting
                    .remove(next)
                    .results
                    .iter()
                    .map(|pattern| pattern.element),
            );
        }
        for (position, parameter) in function.syntax.signature.type_parameters.iter().enumerate() {
            if !given.contains(&Element::Parameter(position)) {
                let message = format!("no argument can give the type `{}`", parameter.name.text);
                let label = if waiting.is_empty() {
                    "no parameter has this type"
                } else {
                    "no value has this type"
                };
                errors.push(error(message, parameter.name.span, label));
            }
        }
    }
}

impl<'a> Patterns<'_, 'a> {
    fn pattern(&mut self, ty: &'a ast::Type, of_result: bool) -> Pattern {
        let parameter = match &ty.element {
            ElementType::Named(name) if name.module.is_none() => self
                .outer
                .type_parameters
                .iter()
                .find_position(|parameter| parameter.name.text == name.ident.text),
            _ => None,
        };
        let in_scope: FxHashMap<_, _> = parameter
            .iter()
            .map(|(_, found)| (&*found.name.text, Elem::Unknown))
            .collect();
        let plain = self.definitions.plain_type_in_function(
            self.module,
            ty,
            &in_scope,
            &self.outer.parameters,
            self.errors,
        );
        let element = parameter.map_or(Element::Concrete(plain.elem), |(position, _)| {
            Element::Parameter(position)
        });
        let all =
            |test: fn(&FeatureKind) -> bool| ty.features.iter().all(|feature| test(&feature.kind));
        let is_plain = all(|kind| matches!(kind, FeatureKind::Dot))
            || matches!(plain.shape, Shape::Exact(ref extents) if extents.len() == ty.features.len())
            || ty.features.len() == 1
                && all(|kind| matches!(kind, FeatureKind::Star | FeatureKind::Plus));
        let written = if is_plain { &[] } else { &ty.features[..] };
        let features = written
            .iter()
            .map(|feature| self.feature(feature, of_result))
            .collect();
        Pattern {
            element,
            plain: plain.shape,
            features,
            span: ty.span,
        }
    }

    fn feature(&mut self, feature: &'a ast::Feature, of_result: bool) -> Feature {
        let constant =
            self.definitions
                .constant_in(self.module, feature, &self.outer.parameters, self.errors);
        let constant = constant.map(Term::Literal);
        let mut name = |ident, is_shape| self.name(ident, is_shape, of_result);
        match &feature.kind {
            FeatureKind::Qualified(_) => Feature::Axis(constant.unwrap_or(Term::Any)),
            FeatureKind::Dot => Feature::Axis(Term::Any),
            FeatureKind::Extent(extent) => Feature::Axis(Term::Literal(*extent)),
            FeatureKind::Named(ident) => Feature::Axis(
                constant
                    .or_else(|| name(ident, false).map(Term::Name))
                    .unwrap_or(Term::Any),
            ),
            FeatureKind::Star => Feature::Axes {
                rank: Term::Any,
                positive: false,
                shape: None,
            },
            FeatureKind::Plus => Feature::Axes {
                rank: Term::Any,
                positive: true,
                shape: None,
            },
            FeatureKind::FixedRank { rank, shape } => Feature::Axes {
                rank: Term::Literal(*rank),
                positive: false,
                shape: name(shape, true),
            },
            FeatureKind::NamedRank {
                rank,
                positive,
                shape,
            } => {
                let rank = constant
                    .or_else(|| name(rank, false).map(Term::Name))
                    .unwrap_or(Term::Any);
                Feature::Axes {
                    rank,
                    positive: *positive,
                    shape: name(shape, true),
                }
            }
        }
    }

    fn name(&mut self, ident: &'a Ident, is_shape: bool, of_result: bool) -> Option<usize> {
        if ident.text == "_" {
            return None;
        }
        if let Some((position, first)) = self
            .names
            .iter()
            .find_position(|name| name.ident.text == ident.text)
        {
            if first.is_shape != is_shape {
                let role = |is_shape| {
                    if is_shape {
                        "a shape here"
                    } else {
                        "a number here"
                    }
                };
                let message = format!("`{}` stands for both a shape and a number", ident.text);
                let other = first.ident.span.secondary(role(first.is_shape));
                self.errors
                    .push(error(message, ident.span, role(is_shape)).with_label(other));
            }
            return Some(position);
        }
        let mut parameter = self
            .syntax
            .parameters
            .iter()
            .position(|parameter| parameter.name.text == ident.text);
        if parameter.is_none() && self.bound_outside.contains(&&*ident.text) {
            parameter = Some(self.syntax.parameters.len() + self.shared.len());
            self.shared.push(ident);
        }
        self.names.push(PatternName {
            ident,
            is_shape,
            parameter,
            of_result: of_result && parameter.is_none(),
        });
        Some(self.names.len() - 1)
    }

    fn check_parameters(&mut self, patterns: &[Pattern]) {
        let parameters = &self.syntax.parameters;
        let functions = self
            .syntax
            .function_parameters
            .iter()
            .map(|function| &function.declaration.signature.name);
        for again in parameters
            .iter()
            .map(|p| &p.name)
            .chain(functions)
            .filter(|name| name.text != "_")
            .duplicates_by(|name| &name.text)
        {
            self.errors.push(error(
                format!("two parameters are named `{}`", again.text),
                again.span,
                "the second",
            ));
        }
        for (parameter, pattern) in parameters
            .iter()
            .zip(patterns)
            .filter(|(parameter, _)| parameter.reference)
        {
            let is_unique = |elem| elem == Elem::Unknown || self.definitions.is_unique(elem);
            if !matches!(pattern.element, Element::Concrete(elem) if is_unique(elem)) {
                let message = format!("`{}` cannot be passed by reference", parameter.name.text);
                self.errors
                    .push(error(message, pattern.span, "only the type of a class can"));
            }
        }
        for name in &self.names {
            let Some(pattern) = name.parameter.and_then(|position| patterns.get(position)) else {
                continue;
            };
            if !matches!(
                pattern.element,
                Element::Concrete(Elem::INT | Elem::Unknown)
            ) {
                let message = format!(
                    "`{}` is used in a type pattern, so it must be an `int`",
                    name.ident.text
                );
                self.errors.push(
                    error(message, pattern.span, "not `int`")
                        .with_label(name.ident.span.secondary("used here")),
                );
            }
        }
    }

    fn order(&mut self, patterns: &[Pattern], bound: &mut [bool]) -> Vec<usize> {
        let mut waiting = (0..patterns.len())
            .filter(|&position| !patterns[position].features.is_empty())
            .collect_vec();
        let mut order = Vec::new();
        while let Some(&first) = waiting.first() {
            let Some(next) = waiting
                .iter()
                .position(|&position| patterns[position].unknown_ranks(bound) <= 1)
            else {
                let label = "only one rank in a type can be left for its argument to decide";
                self.errors.push(error(
                    "the ranks in this type pattern cannot be found",
                    patterns[first].span,
                    label,
                ));
                break;
            };
            let position = waiting.remove(next);
            for feature in &patterns[position].features {
                let (Feature::Axis(term) | Feature::Axes { rank: term, .. }) = *feature;
                if let Term::Name(name) = term {
                    bound[name] = true;
                }
                if let Feature::Axes {
                    shape: Some(name), ..
                } = *feature
                {
                    bound[name] = true;
                }
            }
            order.push(position);
        }
        order
    }
}

impl Pattern {
    /// The names of the single axes that are found without knowing any rank, each with its axis: from the start, or
    /// from the end if it is negative.
    pub fn anchored_names(&self) -> Vec<(usize, i64)> {
        let single = |feature: &Feature| match feature {
            Feature::Axis(term) => Some(*term),
            Feature::Axes { .. } => None,
        };
        let leading = self.features.iter().map_while(single).zip(0..);
        let trailing = self
            .features
            .iter()
            .rev()
            .map_while(single)
            .zip((1..).map(|distance: i64| -distance));
        let named = |(term, axis)| {
            if let Term::Name(name) = term {
                Some((name, axis))
            } else {
                None
            }
        };
        leading.chain(trailing).filter_map(named).collect()
    }

    fn unknown_ranks(&self, bound: &[bool]) -> usize {
        let anchored = self.anchored_names();
        let is_known =
            |name: usize| bound[name] || anchored.iter().any(|&(other, _)| other == name);
        let is_unknown = |feature: &&Feature| match **feature {
            Feature::Axis(_)
            | Feature::Axes {
                rank: Term::Literal(_),
                ..
            } => false,
            Feature::Axes {
                rank: Term::Name(name),
                ..
            } if is_known(name) => false,
            Feature::Axes { shape, .. } => !shape.is_some_and(|name| bound[name]),
        };
        self.features.iter().filter(is_unknown).count()
    }
}
