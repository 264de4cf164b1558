//! Type patterns: checking shapes against them, and binding their names.

use itertools::Itertools;
use saccade_check::declare::{Elem, Element, Feature, Function, Pattern, Shape, Term, describe_type};
use saccade_check::tree::Expr;
use saccade_ir::{BinaryOp, Value};

use super::Evaluator;
use super::checks::{Outcome, Shown, quoted};
use super::value::Val;
use super::vector::Vector;

/// The value of each name of a signature's patterns. A number is a vector of one entry.
pub(super) type Bindings = Vec<Option<Vector>>;

/// One pattern of a signature.
#[derive(Clone, Copy)]
struct Subject<'e> {
    function: &'e Function<'e>,
    position: usize,
    is_result: bool,
}

impl<'e> Subject<'e> {
    fn pattern(self) -> &'e Pattern {
        let signature = &self.function.signature;
        &(if self.is_result { &signature.results } else { &signature.parameters })[self.position]
    }

    fn mismatch(self) -> String {
        let syntax = &self.function.syntax.signature;
        let (role, ty) = match self.is_result {
            true => ("the result".to_owned(), &syntax.results[self.position]),
            false => {
                let parameter = &syntax.parameters[self.position];
                match &*parameter.name.text {
                    "_" => (format!("argument {}", self.position + 1), &parameter.ty),
                    name => (format!("the argument `{name}`"), &parameter.ty),
                }
            }
        };
        let wanted = match self.pattern().element {
            Element::Parameter(_) if ty.features.is_empty() => "but must be a scalar".to_owned(),
            _ => format!("which does not fit `{}`", describe_type(ty)),
        };
        format!("{role} of `{}` has the shape {{}}, {wanted}", quoted(self.function.name()))
    }
}

impl<'e> Evaluator<'e> {
    /// Checks the arguments, and gives them all that the patterns tell. Further ones, for `...`, are left alone.
    pub(super) fn match_arguments(&mut self, function: &'e Function<'e>, arguments: &mut [Val]) -> Outcome<Bindings> {
        let signature = &function.signature;
        let subject = |position| Subject { function, position, is_result: false };
        for (position, (argument, pattern)) in arguments.iter_mut().zip(&signature.parameters).enumerate() {
            let (definitions, is_array) = (self.definitions, argument.rank().is_some_and(|rank| rank > 0));
            *argument = self.coerce(argument.clone(), &pattern.plain, || {
                let hint = definitions.scalar_hint(function, position).filter(|_| is_array);
                subject(position).mismatch() + &hint.map(|hint| format!("; {hint}")).unwrap_or_default()
            })?;
        }
        let mut bindings = Vec::new();
        for name in &signature.names {
            let argument = name.parameter.map(|position| arguments[position].clone());
            let bind = |argument| match name.is_shape {
                true => self.vector_of(argument, "a shape"),
                false => Ok(Vector::Known(vec![self.index_of(argument, "an extent")?])),
            };
            bindings.push(argument.map(bind).transpose()?);
        }
        for &position in &signature.parameter_order {
            arguments[position] = self.match_pattern(subject(position), arguments[position].clone(), &mut bindings)?;
            // A vector that is a shape in the patterns may just have got its length.
            if let Some(name) =
                signature.names.iter().position(|name| name.is_shape && name.parameter == Some(position))
            {
                bindings[name] = Some(self.vector_of(arguments[position].clone(), "a shape")?);
            }
        }
        Ok(bindings)
    }

    pub(super) fn match_results(
        &mut self,
        function: &'e Function<'e>,
        results: &mut [Val],
        bindings: &mut Bindings,
    ) -> Outcome<()> {
        for &position in &function.signature.result_order {
            let subject = Subject { function, position, is_result: true };
            let result = results[position].clone();
            results[position] =
                self.at(subject.pattern().span, |this| this.match_pattern(subject, result, bindings))?;
        }
        Ok(())
    }

    /// Checks what a function argument gives against the types of its parameter's `declaration`.
    pub(super) fn match_argument_results(
        &mut self,
        declaration: &'e Function<'e>,
        results: &mut [Val],
        bindings: &mut Bindings,
    ) -> Outcome<()> {
        let subject = |position| Subject { function: declaration, position, is_result: true };
        for (position, (result, pattern)) in results.iter_mut().zip(&declaration.signature.results).enumerate() {
            *result = self.coerce(result.clone(), &pattern.plain, || subject(position).mismatch())?;
        }
        for &position in &declaration.signature.result_order {
            results[position] = self.match_pattern(subject(position), results[position].clone(), bindings)?;
        }
        Ok(())
    }

    /// Gives results that the callee has checked the shapes that the caller can work out from their patterns.
    pub(super) fn shape_results(
        &mut self,
        function: &Function,
        mut results: Vec<Val>,
        bindings: &Bindings,
    ) -> Outcome<Vec<Val>> {
        for (result, pattern) in results.iter_mut().zip(&function.signature.results) {
            if let Some(shape) = self.shape_of_pattern(pattern, bindings) {
                *result = self.known_as(result.clone(), &shape)?;
            }
        }
        Ok(results)
    }

    /// Sets the parameters and the patterns' names in the present frame.
    pub(super) fn bind_parameters(&mut self, function: &Function, arguments: &[Val], bindings: &Bindings) {
        let routine = self.frame.routine;
        routine.parameters.iter().zip(arguments).for_each(|(&slot, argument)| self.assign(slot, argument.clone()));
        for ((name, &slot), binding) in function.signature.names.iter().zip(&routine.pattern_names).zip(bindings) {
            let value = match binding {
                Some(Vector::Known(number)) if !name.is_shape => self.int_of(number[0]),
                Some(shape) => Val::Array(self.vector_array(shape)),
                None => continue,
            };
            self.assign(slot, value);
        }
        for &(copy, original) in &routine.saved_names {
            self.frame.set_all(&[copy], self.frame.get(&[original]));
        }
    }

    pub(super) fn check_constraints(
        &mut self,
        function: &Function,
        constraints: &'e [Expr],
        bindings: &Bindings,
    ) -> Outcome<()> {
        for constraint in constraints {
            let holds = self.condition(constraint)?;
            if self.holds(holds) {
                continue;
            }
            let text = self.sources.text(constraint.span);
            let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').collect_vec();
            let parameters = function.syntax.signature.parameters.iter().zip(&self.frame.routine.parameters);
            let scalars = parameters.filter_map(|(parameter, slot)| {
                let value = self.frame.variables[slot.index()].as_ref()?;
                let is_shown = value.rank() == Some(0) && matches!(value.elem(), Elem::Base(_));
                is_shown.then(|| (&*parameter.name.text, Shown::Scalar(value.as_scalar())))
            });
            let names = function
                .signature
                .names
                .iter()
                .zip(bindings)
                .filter_map(|(name, binding)| Some((&*name.ident.text, show(binding.as_ref()?, name.is_shape))));
            let (names, shown): (Vec<_>, Vec<_>) =
                scalars.chain(names).filter(|(name, _)| words.contains(name)).unique_by(|(name, _)| *name).unzip();
            let values = names.iter().map(|name| format!("{name} is {{}}")).join(", ");
            let values = if values.is_empty() { values } else { format!(": {values}") };
            let message =
                format!("the constraint `{}` of `{}` does not hold{values}", quoted(text), quoted(function.name()));
            self.require(holds, &message, &shown)?;
        }
        Ok(())
    }

    fn number(&mut self, term: Term, bindings: &Bindings) -> Option<Value> {
        match term {
            Term::Any => None,
            Term::Literal(number) => Some(self.b.index(number.into())),
            Term::Name(name) => Some(bindings[name].as_ref()?.known()?[0]),
        }
    }

    /// The number of axes that a feature stands for, if the names bound so far decide it.
    fn axes_of(&mut self, feature: Feature, bindings: &Bindings) -> Option<Value> {
        match feature {
            Feature::Axis(_) => Some(self.b.index(1)),
            Feature::Axes { rank, shape, .. } => shape
                .and_then(|name| bindings[name].as_ref())
                .map(|shape| self.length(shape))
                .or_else(|| self.number(rank, bindings)),
        }
    }

    /// The shape that a pattern describes, if the names bound so far decide it.
    pub(super) fn shape_of_pattern(&mut self, pattern: &Pattern, bindings: &Bindings) -> Option<Vector> {
        if let Shape::Exact(extents) = &pattern.plain {
            return Some(Vector::Known(self.indices(extents)));
        }
        let mut shape = Vector::Known(Vec::new());
        for feature in &pattern.features {
            let piece = match *feature {
                Feature::Axis(term) => Vector::Known(vec![self.number(term, bindings)?]),
                Feature::Axes { shape, .. } => bindings[shape?].clone()?,
            };
            shape = self.concat(&shape, &piece);
        }
        (!pattern.features.is_empty()).then_some(shape)
    }

    fn match_pattern(&mut self, subject: Subject<'e>, value: Val, bindings: &mut Bindings) -> Outcome<Val> {
        let features = &subject.pattern().features;
        let shape = self.shape(&value);
        if features.iter().filter(|&&feature| self.axes_of(feature, bindings).is_none()).count() > 1 {
            self.bind_anchored_names(subject, &shape, bindings)?;
        }
        let lengths = self.divide_axes(subject, &shape, bindings)?;
        let (mut start, mut pieces) = (self.b.index(0), Vec::new());
        for (&feature, length) in features.iter().zip(lengths) {
            let piece = self.slice(&shape, start, length);
            start = self.b.add(start, length);
            pieces.push(match feature {
                Feature::Axis(term) => {
                    piece.known().into_iter().flatten().for_each(|&extent| self.assume_extent(extent));
                    self.match_term(subject, term, piece, &shape, bindings)?
                }
                Feature::Axes { rank, shape: name, .. } => {
                    self.match_term(subject, rank, Vector::Known(vec![length]), &shape, bindings)?;
                    self.match_term(subject, name.map_or(Term::Any, Term::Name), piece, &shape, bindings)?
                }
            });
        }
        if pieces.len() > 1 && pieces.iter().any(|piece| piece.known().is_none()) {
            return Ok(value);
        }
        let named = pieces.iter().fold(Vector::Known(Vec::new()), |named, piece| self.concat(&named, piece));
        self.known_as(value, &named)
    }

    /// Binds the extents at fixed places, as `k` in `[k,k:middle,+]`, which may give the ranks of other features.
    fn bind_anchored_names(&mut self, subject: Subject<'e>, shape: &Vector, bindings: &mut Bindings) -> Outcome<()> {
        let rank = self.length(shape);
        for (name, axis) in subject.pattern().anchored_names() {
            let position = if axis < 0 { self.b.plus(rank, axis) } else { self.b.index(axis) };
            let axes = self.b.axis_to(rank);
            let exists = self.b.within(position, axes);
            self.require(exists, &subject.mismatch(), &[Shown::Vector(shape)])?;
            let extent = Vector::Known(self.entries(shape, &[position]));
            bindings[name].get_or_insert(extent);
        }
        Ok(())
    }

    /// The number of axes for each feature. One may be left to what remains.
    fn divide_axes(&mut self, subject: Subject<'e>, shape: &Vector, bindings: &Bindings) -> Outcome<Vec<Value>> {
        let features = &subject.pattern().features;
        let mut lengths = features.iter().map(|&feature| self.axes_of(feature, bindings)).collect_vec();
        let is_vague = |length: &Option<Value>| length.is_none_or(|length| self.b.as_literal(length).is_none());
        if let (Ok(only), Some(_)) = (lengths.iter().positions(is_vague).exactly_one(), shape.known()) {
            lengths[only] = None;
        }
        let rank = self.length(shape);
        let rest = lengths.iter().flatten().fold(rank, |rest, &length| self.b.sub(rest, length));
        let zero = self.b.index(0);
        let mut fits =
            if lengths.contains(&None) { self.b.bool(true) } else { self.b.binary(BinaryOp::Eq, rest, zero) };
        let lengths = lengths.into_iter().map(|length| length.unwrap_or(rest)).collect_vec();
        for (feature, &length) in features.iter().zip(&lengths) {
            let least = i64::from(matches!(feature, Feature::Axes { positive: true, .. }));
            let enough = self.b.non_negative(self.b.affine(length) - least);
            fits = self.b.and(fits, enough);
        }
        if !self.holds(fits) {
            self.require(fits, &subject.mismatch(), &[Shown::Vector(shape)])?;
        }
        Ok(lengths)
    }

    /// Binds a name to `found`, or checks that it equals what is expected. Gives the better spelling of the two.
    fn match_term(
        &mut self,
        subject: Subject<'e>,
        term: Term,
        found: Vector,
        shape: &Vector,
        bindings: &mut Bindings,
    ) -> Outcome<Vector> {
        let (expected, name) = match term {
            Term::Any => return Ok(found),
            Term::Literal(number) => (Vector::Known(self.indices(&[number])), None),
            Term::Name(name) => (bindings[name].get_or_insert_with(|| found.clone()).clone(), Some(name)),
        };
        let same = self.equal(&found, &expected);
        if !self.holds(same) {
            let name = name.map(|name| &subject.function.signature.names[name]);
            let reason = name.map(|name| format!(" where {} is {{}}", name.ident.text)).unwrap_or_default();
            let shown = std::iter::once(Shown::Vector(shape)).chain(name.map(|name| show(&expected, name.is_shape)));
            self.require(same, &(subject.mismatch() + &reason), &shown.collect_vec())?;
        }
        let is_better = match (found.known(), expected.known()) {
            (Some(found), Some(expected)) => self.literals(found).is_some() && self.literals(expected).is_none(),
            (found, _) => found.is_some(),
        };
        if let (true, Some(name)) = (is_better, name) {
            bindings[name] = Some(found.clone());
        }
        Ok(if is_better { found } else { expected })
    }
}

fn show(binding: &Vector, is_shape: bool) -> Shown<'_> {
    match binding {
        Vector::Known(number) if !is_shape => Shown::Scalar(number[0]),
        _ => Shown::Vector(binding),
    }
}
