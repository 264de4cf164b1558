//! Type patterns: checking shapes against them, and binding their names.

use itertools::Itertools;
use saccade_check::declare::{
    Element, Feature, Function, Pattern, PatternName, Shape, Term, describe_type,
};
use saccade_ir::{BinaryOp, Value};

use super::Code;
use super::checks::{Outcome, Shown, quoted};
use super::value::Val;
use super::vector::Vector;

/// What one call has bound of the names in a signature's patterns.
pub struct Bindings<'e> {
    pub function: &'e Function<'e>,
    /// A number is a vector of one entry.
    values: Vec<Option<Vector>>,
}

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
        &(if self.is_result {
            &signature.results
        } else {
            &signature.parameters
        })[self.position]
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
        format!(
            "{role} of `{}` has the shape {{}}, {wanted}",
            quoted(self.function.name())
        )
    }
}

impl<'e> Bindings<'e> {
    /// Checks the arguments, and gives them all that the patterns tell. Further ones, for `...`, are left alone.
    pub fn of(code: &mut Code, function: &'e Function<'e>, arguments: &mut [Val]) -> Outcome<Self> {
        let signature = &function.signature;
        let subject = |position| Subject {
            function,
            position,
            is_result: false,
        };
        for (position, (argument, pattern)) in
            arguments.iter_mut().zip(&signature.parameters).enumerate()
        {
            let (definitions, is_array) = (
                code.definitions,
                argument.rank().is_some_and(|rank| rank > 0),
            );
            *argument = code.coerce(argument.clone(), &pattern.plain, || {
                let hint = definitions
                    .scalar_hint(function, position)
                    .filter(|_| is_array);
                subject(position).mismatch()
                    + &hint.map(|hint| format!("; {hint}")).unwrap_or_default()
            })?;
        }
        let mut bound = Bindings {
            function,
            values: Vec::new(),
        };
        for name in &signature.names {
            let argument = name.parameter.map(|position| arguments[position].clone());
            let bind = |argument| match name.is_shape {
                true => code.vector_of(argument, "a shape"),
                false => Ok(Vector::Known(vec![code.index_of(argument, "an extent")?])),
            };
            bound.values.push(argument.map(bind).transpose()?);
        }
        for &position in &signature.parameter_order {
            arguments[position] =
                bound.match_pattern(code, subject(position), arguments[position].clone())?;
            // A vector that is a shape in the patterns may just have got its length.
            if let Some(name) = signature
                .names
                .iter()
                .position(|name| name.is_shape && name.parameter == Some(position))
            {
                bound.values[name] = Some(code.vector_of(arguments[position].clone(), "a shape")?);
            }
        }
        Ok(bound)
    }

    pub fn match_result(&mut self, code: &mut Code, position: usize, result: Val) -> Outcome<Val> {
        self.match_pattern(
            code,
            Subject {
                function: self.function,
                position,
                is_result: true,
            },
            result,
        )
    }

    /// Each name that is bound, with its value as a message shows it.
    pub fn shown(&self) -> impl Iterator<Item = (&'e str, Shown<'_>)> {
        let names = self.function.signature.names.iter().zip(&self.values);
        names.filter_map(|(name, binding)| {
            Some((&*name.ident.text, show(binding.as_ref()?, name.is_shape)))
        })
    }

    /// For each name, the value of its variable if it is bound.
    pub fn variables(&self, code: &mut Code) -> Vec<Option<Val>> {
        let value = |(name, binding): (&PatternName, &Option<Vector>)| match binding.as_ref()? {
            Vector::Known(number) if !name.is_shape => Some(code.int_of(number[0])),
            shape => Some(Val::Array(code.vector_array(shape))),
        };
        self.function
            .signature
            .names
            .iter()
            .zip(&self.values)
            .map(value)
            .collect()
    }

    /// Checks what a function argument gives against the types of its parameter.
    pub fn match_argument_results(&mut self, code: &mut Code, results: &mut [Val]) -> Outcome<()> {
        let declaration = self.function;
        let subject = |position| Subject {
            function: declaration,
            position,
            is_result: true,
        };
        for (position, (result, pattern)) in results
            .iter_mut()
            .zip(&declaration.signature.results)
            .enumerate()
        {
            *result = code.coerce(result.clone(), &pattern.plain, || {
                subject(position).mismatch()
            })?;
        }
        for &position in &declaration.signature.result_order {
            results[position] =
                self.match_pattern(code, subject(position), results[position].clone())?;
        }
        Ok(())
    }

    /// Gives results that the callee has checked the shapes that the caller can work out from their patterns.
    pub fn shape_results(&self, code: &mut Code, mut results: Vec<Val>) -> Outcome<Vec<Val>> {
        for (result, pattern) in results.iter_mut().zip(&self.function.signature.results) {
            if let Some(shape) = self.shape_of_pattern(code, pattern) {
                *result = code.known_as(result.clone(), &shape)?;
            }
        }
        Ok(results)
    }

    fn number(&self, code: &mut Code, term: Term) -> Option<Value> {
        match term {
            Term::Any => None,
            Term::Literal(number) => Some(code.b.index(number.into())),
            Term::Name(name) => Some(self.values[name].as_ref()?.known()?[0]),
        }
    }

    /// The number of axes that a feature stands for, if the names bound so far decide it.
    fn axes_of(&self, code: &mut Code, feature: Feature) -> Option<Value> {
        match feature {
            Feature::Axis(_) => Some(code.b.index(1)),
            Feature::Axes { rank, shape, .. } => shape
                .and_then(|name| self.values[name].as_ref())
                .map(|shape| code.length(shape))
                .or_else(|| self.number(code, rank)),
        }
    }

    /// The shape that a pattern describes, if the names bound so far decide it.
    pub fn shape_of_pattern(&self, code: &mut Code, pattern: &Pattern) -> Option<Vector> {
        if let Shape::Exact(extents) = &pattern.plain {
            return Some(Vector::Known(code.indices(extents)));
        }
        let mut shape = Vector::Known(Vec::new());
        for feature in &pattern.features {
            let piece = match *feature {
                Feature::Axis(term) => Vector::Known(vec![self.number(code, term)?]),
                Feature::Axes { shape, .. } => self.values[shape?].clone()?,
            };
            shape = code.concat(&shape, &piece);
        }
        (!pattern.features.is_empty()).then_some(shape)
    }

    fn match_pattern(&mut self, code: &mut Code, subject: Subject<'e>, value: Val) -> Outcome<Val> {
        let features = &subject.pattern().features;
        let shape = code.shape(&value);
        if features
            .iter()
            .filter(|&&feature| self.axes_of(code, feature).is_none())
            .count()
            > 1
        {
            self.bind_anchored_names(code, subject, &shape)?;
        }
        let lengths = self.divide_axes(code, subject, &shape)?;
        let (mut start, mut pieces) = (code.b.index(0), Vec::new());
        for (&feature, length) in features.iter().zip(lengths) {
            let piece = code.slice(&shape, start, length);
            start = code.b.add(start, length);
            pieces.push(match feature {
                Feature::Axis(term) => {
                    piece
                        .known()
                        .into_iter()
                        .flatten()
                        .for_each(|&extent| code.assume_extent(extent));
                    self.match_term(code, subject, term, piece, &shape)?
                }
                Feature::Axes {
                    rank, shape: name, ..
                } => {
                    self.match_term(code, subject, rank, Vector::Known(vec![length]), &shape)?;
                    self.match_term(
                        code,
                        subject,
                        name.map_or(Term::Any, Term::Name),
                        piece,
                        &shape,
                    )?
                }
            });
        }
        if pieces.len() > 1 && pieces.iter().any(|piece| piece.known().is_none()) {
            return Ok(value);
        }
        let named = pieces
            .iter()
            .fold(Vector::Known(Vec::new()), |named, piece| {
                code.concat(&named, piece)
            });
        code.known_as(value, &named)
    }

    /// Binds the extents at fixed places, as `k` in `[k,k:middle,+]`, which may give the ranks of other features.
    fn bind_anchored_names(
        &mut self,
        code: &mut Code,
        subject: Subject<'e>,
        shape: &Vector,
    ) -> Outcome<()> {
        let rank = code.length(shape);
        for (name, axis) in subject.pattern().anchored_names() {
            let position = if axis < 0 {
                code.b.plus(rank, axis)
            } else {
                code.b.index(axis)
            };
            let axes = code.b.axis_to(rank);
            let exists = code.b.within(position, axes);
            code.require(exists, &subject.mismatch(), &[Shown::Vector(shape)])?;
            let extent = Vector::Known(code.entries(shape, &[position]));
            self.values[name].get_or_insert(extent);
        }
        Ok(())
    }

    /// The number of axes for each feature. One may be left to what remains.
    fn divide_axes(
        &self,
        code: &mut Code,
        subject: Subject<'e>,
        shape: &Vector,
    ) -> Outcome<Vec<Value>> {
        let features = &subject.pattern().features;
        let mut lengths = features
            .iter()
            .map(|&feature| self.axes_of(code, feature))
            .collect_vec();
        let is_vague = |length: &Option<Value>| {
            length.is_none_or(|length| code.b.as_literal(length).is_none())
        };
        if let (Ok(only), Some(_)) = (
            lengths.iter().positions(is_vague).exactly_one(),
            shape.known(),
        ) {
            lengths[only] = None;
        }
        let rank = code.length(shape);
        let rest = lengths
            .iter()
            .flatten()
            .fold(rank, |rest, &length| code.b.sub(rest, length));
        let zero = code.b.index(0);
        let mut fits = if lengths.contains(&None) {
            code.b.bool(true)
        } else {
            code.b.binary(BinaryOp::Eq, rest, zero)
        };
        let lengths = lengths
            .into_iter()
            .map(|length| length.unwrap_or(rest))
            .collect_vec();
        for (feature, &length) in features.iter().zip(&lengths) {
            let least = i64::from(matches!(feature, Feature::Axes { positive: true, .. }));
            let enough = code.b.non_negative(code.b.affine(length) - least);
            fits = code.b.and(fits, enough);
        }
        if !code.holds(fits) {
            code.require(fits, &subject.mismatch(), &[Shown::Vector(shape)])?;
        }
        Ok(lengths)
    }

    /// Binds a name to `found`, or checks that it equals what is expected. Gives the better spelling of the two.
    fn match_term(
        &mut self,
        code: &mut Code,
        subject: Subject<'e>,
        term: Term,
        found: Vector,
        shape: &Vector,
    ) -> Outcome<Vector> {
        let (expected, name) = match term {
            Term::Any => return Ok(found),
            Term::Literal(number) => (Vector::Known(code.indices(&[number])), None),
            Term::Name(name) => (
                self.values[name]
                    .get_or_insert_with(|| found.clone())
                    .clone(),
                Some(name),
            ),
        };
        let same = code.equal(&found, &expected);
        if !code.holds(same) {
            let name = name.map(|name| &subject.function.signature.names[name]);
            let reason = name
                .map(|name| format!(" where {} is {{}}", name.ident.text))
                .unwrap_or_default();
            let shown = std::iter::once(Shown::Vector(shape))
                .chain(name.map(|name| show(&expected, name.is_shape)));
            code.require(same, &(subject.mismatch() + &reason), &shown.collect_vec())?;
        }
        let is_better = match (found.known(), expected.known()) {
            (Some(found), Some(expected)) => {
                code.literals(found).is_some() && code.literals(expected).is_none()
            }
            (found, _) => found.is_some(),
        };
        if let (true, Some(name)) = (is_better, name) {
            self.values[name] = Some(found.clone());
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
