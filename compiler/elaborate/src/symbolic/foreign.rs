//! Calls of C functions.

use std::sync::Arc;

use itertools::Itertools;
use saccade_check::declare::{Elem, External, Function, Pattern, Shape, TypeKind};
use saccade_ir::{self as ir, Argument, BinaryOp, Effect, ExternalForm, Op, Scalar, Type, Value};
use saccade_syntax::{Diagnostic, Span, error};

use super::Code;
use super::checks::{Outcome, Stop, quoted};
use super::pattern::Bindings;
use super::value::{Array, Val, base_scalar, leaf_type};
use super::vector::Vector;

/// The element types, in the order of the runtime's `SAC_BOOL` to `SAC_F64`.
const KINDS: [Scalar; 12] = {
    use Scalar::*;
    [Bool, Char, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64]
};

/// The destructor of the library's streams, by which their types are known.
const FREE_STREAM: &str = "sac_stream_free";

/// A result before the call, and what is needed to make it a value afterwards.
struct Awaited {
    carrier: Value,
    destructor: Option<Arc<str>>,
    elem: Elem,
    /// The shape and its storage; `None` for a `SACarg`.
    shape: Option<(Vector, Vec<Value>)>,
}

/// One call of an external function.
pub struct ForeignCall<'c, 'e> {
    pub code: &'c mut Code<'e>,
    pub function: &'e Function<'e>,
    pub external: &'e External,
}

impl Code<'_> {
    pub fn call_c(
        &mut self,
        symbol: &str,
        header: Option<&str>,
        arguments: &[Value],
        result: Type,
        destructor: Option<&str>,
    ) -> Value {
        let call = ir::External {
            symbol: symbol.into(),
            header: header.map(Into::into),
            form: ExternalForm::Function,
            // Two equal calls must not share a result that is destroyed or changed.
            effect: Effect::Ordered,
            arguments: arguments.iter().copied().map(Argument::In).collect(),
            returned: Some(0),
            destructors: vec![destructor.map(Into::into)],
        };
        self.b.push_one(Op::External(Box::new(call)), result)
    }
}

impl ForeignCall<'_, '_> {
    /// Gives the declared results, and then those of the types `further` that stand for `...`.
    pub fn build(
        mut self,
        arguments: &[Val],
        bindings: &Bindings,
        further: &[Elem],
    ) -> Outcome<Vec<Val>> {
        let (function, external) = (self.function, self.external);
        if let Some(pragma) = function
            .syntax
            .pragmas
            .iter()
            .find(|pragma| pragma.name.text.starts_with("refcount"))
        {
            return Err(self.unsupported(
                pragma.span,
                "this needs sac2c's own array descriptors; `sacarg` does not",
            ));
        }
        let (fixed, variadic) = arguments.split_at(function.signature.parameters.len());
        let awaited: Vec<Awaited> = (0..function.signature.results.len())
            .map(|position| self.await_result(position, fixed, bindings))
            .try_collect()?;
        let further_carriers = further
            .iter()
            .map(|&elem| self.code.b.fresh(Type::Scalar(base_scalar(elem))))
            .collect_vec();
        let (mut passed, kept) = self.fixed_arguments(fixed)?;
        let form = self.pass_further(
            variadic,
            awaited.len()..awaited.len() + further.len(),
            &mut passed,
        )?;
        let form = if form == ExternalForm::Function {
            self.plain_form()
        } else {
            form
        };
        passed.extend(kept.into_iter().map(Argument::Keep));
        let call = ir::External {
            symbol: external.symbol.as_str().into(),
            header: external.header.as_deref().map(Into::into),
            form,
            effect: external.effect,
            arguments: passed,
            returned: external.places.iter().position(|&place| place == 0),
            destructors: awaited
                .iter()
                .map(|result| result.destructor.clone())
                .pad_using(awaited.len() + further.len(), |_| None)
                .collect(),
        };
        let carriers = awaited
            .iter()
            .map(|result| result.carrier)
            .chain(further_carriers.iter().copied());
        self.code
            .b
            .push(Op::External(Box::new(call)), carriers.collect());
        let results = awaited
            .into_iter()
            .zip(&function.signature.results)
            .map(|(result, pattern)| self.receive(pattern, result));
        let mut results: Vec<Val> = results.try_collect()?;
        results.extend(
            further
                .iter()
                .zip(further_carriers)
                .map(|(&elem, carrier)| Val::scalar(elem, carrier)),
        );
        Ok(results)
    }

    /// Without `linksign`, sac2c 1.3.3 passes a pointer for the first result, and later programs take it to be C's.
    fn plain_form(&mut self) -> ExternalForm {
        if !self.external.first_result_is_unplaced
            || self.code.definitions.in_library(self.function.module)
        {
            return ExternalForm::Function;
        }
        if self.external.header.is_some() {
            return ExternalForm::AsDeclared;
        }
        let places = |first: usize| (first..).take(self.external.places.len()).join(",");
        let warning = Diagnostic::warning()
            .with_message(format!(
                "`{}` is called as a `void` function that writes its results through pointers",
                self.external.symbol
            ))
            .with_label(
                self.function
                    .syntax
                    .signature
                    .span
                    .primary("this has no `linksign` or `header`"),
            )
            .with_note(format!(
                "help: if C returns the result, add `#pragma linksign [{}]`; if not, `[{}]`",
                places(0),
                places(1)
            ));
        self.code.warnings.push(warning);
        ExternalForm::Function
    }

    fn unsupported(&self, span: Span, reason: &str) -> Stop {
        let diagnostic = error(
            format!(
                "cannot call the external function `{}`",
                self.function.name()
            ),
            span,
            reason,
        );
        Stop::Errors(vec![
            diagnostic.with_label(self.code.span.secondary("called here")),
        ])
    }

    /// The element type that C sees: a class stands for its representation.
    fn c_element(&self, pattern: &Pattern) -> Outcome<(Elem, Option<Shape>)> {
        let elem = pattern.element.given(&[]);
        let (elem, shape) = match self.code.definitions.type_kind_of(elem) {
            Some(TypeKind::Class(plain)) => (plain.elem, Some(plain.shape.clone())),
            _ => (elem, None),
        };
        let inner = self.code.definitions.unfolded(elem).0;
        if matches!(inner, Elem::Base(_))
            || self.code.definitions.is_opaque(inner) && pattern.plain == Shape::SCALAR
        {
            return Ok((elem, shape));
        }
        Err(self.unsupported(
            pattern.span,
            "only base types, arrays of them and opaque types can cross to C",
        ))
    }

    /// The library's streams are the runtime's own objects, but to a user's C function they are `FILE *`.
    fn crosses_as_file(&self, elem: Elem) -> bool {
        let kind = self.code.definitions.type_kind_of(elem);
        !self.code.definitions.in_library(self.function.module)
            && matches!(kind, Some(TypeKind::Opaque { free: Some(free), .. }) if free == FREE_STREAM)
    }

    fn await_result(
        &mut self,
        position: usize,
        arguments: &[Val],
        bindings: &Bindings,
    ) -> Outcome<Awaited> {
        let results = &self.function.signature.results;
        let pattern = &results[position];
        let (elem, representation) = self.c_element(pattern)?;
        if self.external.sacarg.contains(&position) && !self.code.definitions.is_opaque(elem) {
            return Ok(Awaited {
                carrier: self.code.b.fresh(Type::Handle),
                destructor: Some("sac_arg_free".into()),
                elem,
                shape: None,
            });
        }
        let partner = self.external.places[results.len()..]
            .iter()
            .position(|&place| place == self.external.places[position]);
        let shape = match representation {
            Some(Shape::Exact(extents)) => Some(Vector::Known(self.code.indices(&extents))),
            Some(_) => None,
            None => bindings
                .shape_of_pattern(self.code, pattern)
                .or_else(|| Some(self.code.shape(&arguments[partner?]))),
        };
        let Some(shape) = shape else {
            return Err(self.unsupported(
                pattern.span,
                "the signature must fix this shape, unless it is a `sacarg`",
            ));
        };
        self.code.require_extents(&shape)?;
        let mut storage = self.code.storage(&shape)?;
        if storage.is_empty() && pattern.plain != Shape::SCALAR {
            storage.push(self.code.b.index(1));
        }
        let leaf = self.code.definitions.leaves(elem)[0].clone();
        let ty = leaf_type(&leaf, self.code.leaf_extents(&storage, &leaf));
        let destructor = match self.code.definitions.type_kind_of(leaf.elem) {
            _ if self.crosses_as_file(elem) => None,
            Some(TypeKind::Opaque { free, .. }) => free.as_deref().map(Into::into),
            _ => None,
        };
        Ok(Awaited {
            carrier: self.code.b.fresh(ty),
            destructor,
            elem,
            shape: Some((shape, storage)),
        })
    }

    fn receive(&mut self, pattern: &Pattern, result: Awaited) -> Outcome<Val> {
        let value = match result.shape {
            Some((shape, storage)) => {
                let carrier = match self.crosses_as_file(result.elem) {
                    true => self.call_runtime(
                        "sac_stream_adopt",
                        &[result.carrier],
                        Type::Handle,
                        Some(FREE_STREAM),
                    ),
                    false => result.carrier,
                };
                let array = self.code.assemble(result.elem, storage, [carrier]);
                self.code.shaped(&array, &shape)?
            }
            None => self.read_sacarg(result.carrier, result.elem)?,
        };
        let declared = pattern.element.given(&[]);
        let value = if declared == result.elem {
            value
        } else {
            self.code.wrap(value, declared)?
        };
        self.code.coerce(value, &pattern.plain, || {
            format!(
                "`{}` gave a result of the wrong shape, {{}}",
                quoted(self.function.name())
            )
        })
    }

    /// The arguments in C's order, and the values that must outlive the call.
    fn fixed_arguments(&mut self, arguments: &[Val]) -> Outcome<(Vec<Argument>, Vec<Value>)> {
        let (of_results, of_parameters) = self
            .external
            .places
            .split_at(self.function.signature.results.len());
        let (mut passed, mut kept) = (Vec::new(), Vec::new());
        for place in 1..=self.external.places.iter().copied().max().unwrap_or(0) {
            let result = of_results.iter().position(|&other| other == place);
            let Some(position) = of_parameters.iter().position(|&other| other == place) else {
                passed.extend(result.map(Argument::Out));
                continue;
            };
            let pattern = &self.function.signature.parameters[position];
            let (elem, representation) = self.c_element(pattern)?;
            let argument = match &arguments[position] {
                Val::Record(_, fields) => &fields[0],
                argument => argument,
            };
            let value = if self
                .external
                .sacarg
                .contains(&(of_results.len() + position))
                && !self.code.definitions.is_opaque(elem)
            {
                self.make_sacarg(argument, &mut kept)?
            } else {
                self.elements(
                    argument,
                    *representation.as_ref().unwrap_or(&pattern.plain) == Shape::SCALAR,
                )
            };
            if self.crosses_as_file(elem) {
                let is_lent = self.function.syntax.signature.parameters[position].reference
                    && result.is_none();
                let unwrap = if is_lent {
                    "sac_stream_lend"
                } else {
                    "sac_stream_surrender"
                };
                let file = self.call_runtime(unwrap, &[value], Type::Handle, None);
                kept.push(value);
                passed.push(
                    result.map_or(Argument::In(file), |result| Argument::InOut(file, result)),
                );
                continue;
            }
            passed.push(match result {
                Some(result) => Argument::InOut(self.private_copy(pattern, elem, value)?, result),
                None => Argument::In(value),
            });
        }
        Ok((passed, kept))
    }

    /// A scalar as it is if that is what C expects, and anything else as an array.
    fn elements(&mut self, value: &Val, as_scalar: bool) -> Value {
        let array = if value.rank() == Some(0) && !as_scalar {
            self.code.flatten_array(value.stored())
        } else {
            value.stored().clone()
        };
        self.code.whole(&array, 0)
    }

    /// C may change or destroy an opaque value in a shared place, so it gets a copy that nothing else destroys.
    fn private_copy(&mut self, pattern: &Pattern, elem: Elem, value: Value) -> Outcome<Value> {
        match self
            .code
            .definitions
            .type_kind_of(self.code.definitions.unfolded(elem).0)
        {
            Some(TypeKind::Opaque {
                copy: Some(copy), ..
            }) => Ok(self.call_runtime(copy, &[value], Type::Handle, None)),
            Some(TypeKind::Opaque { free: Some(_), .. }) => Err(self.unsupported(
                pattern.span,
                "a type with a `freefun` needs a `copyfun` to share a place",
            )),
            _ => Ok(value),
        }
    }

    /// Adds what stands for the `...` among the parameters and the results.
    fn pass_further(
        &mut self,
        arguments: &[Val],
        results: std::ops::Range<usize>,
        passed: &mut Vec<Argument>,
    ) -> Outcome<ExternalForm> {
        let syntax = &self.function.syntax.signature;
        let value = |argument: &Val| match self.external.arrays {
            true => Ok(self.elements(argument, true)),
            false => self
                .code
                .scalar_of(argument.clone(), "an argument for `...`"),
        };
        let values: Vec<Value> = arguments.iter().map(value).try_collect()?;
        if self.external.tagged {
            passed.extend(syntax.parameter_dots.map(|_| Argument::Tagged(values)));
            passed.extend(
                syntax
                    .result_dots
                    .map(|_| Argument::TaggedOut(results.collect())),
            );
            return Ok(ExternalForm::Function);
        }
        let form = syntax
            .parameter_dots
            .or(syntax.result_dots)
            .map_or(ExternalForm::Function, |_| {
                ExternalForm::Variadic(passed.len())
            });
        passed.extend(
            values
                .into_iter()
                .map(Argument::In)
                .chain(results.map(Argument::Out)),
        );
        Ok(form)
    }

    fn call_runtime(
        &mut self,
        symbol: &str,
        arguments: &[Value],
        result: Type,
        destructor: Option<&str>,
    ) -> Value {
        self.code
            .call_c(symbol, None, arguments, result, destructor)
    }

    fn kind(&mut self, base: Elem) -> Value {
        let kind = KINDS
            .iter()
            .position(|&scalar| scalar == base_scalar(base))
            .expect("each base type has a kind");
        self.code.b.int(kind as i32)
    }

    fn make_sacarg(&mut self, value: &Val, kept: &mut Vec<Value>) -> Outcome<Value> {
        let base = self.code.definitions.unfolded(value.elem()).0;
        let value = self.code.cast(value.clone(), base, &Shape::Any)?;
        let (shape, data) = (self.code.shape(&value), self.elements(&value, false));
        let (kind, rank, extents) = (
            self.kind(base),
            self.code.length(&shape),
            self.code.vector_whole(&shape),
        );
        let rank = self.code.b.convert(rank, Scalar::I32);
        kept.push(data);
        Ok(self.call_runtime(
            "sac_arg_new",
            &[kind, rank, extents, data],
            Type::Handle,
            Some("sac_arg_free"),
        ))
    }

    fn read_sacarg(&mut self, handle: Value, elem: Elem) -> Outcome<Val> {
        let (base, int) = (
            self.code.definitions.unfolded(elem).0,
            Type::Scalar(Scalar::I32),
        );
        let (kind, wanted) = (
            self.call_runtime("sac_arg_kind", &[handle], int.clone(), None),
            self.kind(base),
        );
        let is_right = self.code.b.binary(BinaryOp::Eq, kind, wanted);
        self.code.require(
            is_right,
            &format!(
                "`{}` gave a result of the wrong element type",
                quoted(self.function.name())
            ),
            &[],
        )?;
        let rank = self.call_runtime("sac_arg_rank", &[handle], int, None);
        let rank = self.code.b.to_index(rank);
        self.code.assume_extent(rank);
        let extents = self.call_runtime(
            "sac_arg_shape",
            &[handle],
            Type::Array(Scalar::I32, vec![rank]),
            None,
        );
        let shape: Array = self.code.assemble(Elem::INT, vec![rank], [extents]);
        let count = self.code.storage(&Vector::Open(shape.clone()))?;
        let data = self.call_runtime(
            "sac_arg_data",
            &[handle],
            Type::Array(base_scalar(base), count.clone()),
            None,
        );
        let flat = self.code.assemble(base, count, [data]);
        self.code
            .cast(Val::Unranked { shape, flat }, elem, &Shape::Any)
    }
}
