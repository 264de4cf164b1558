//! Literals that adapt: a number without a suffix takes the type that its place needs, where it would be refused.
//!
//! An expression is first checked with `int` and `double` literals. It is *adaptable* if all of its values are such
//! literals: they may be negated, the elements of an array, the arms of `?:`, or the values of a `genarray`. Adapting
//! it changes their type in the typed tree. No valid program changes, since this happens only in place of an error.

use std::mem;

use itertools::Itertools;
use saccade_syntax::ast::{BaseType, Number};
use saccade_syntax::{Diagnostic, Span, error, too_large};

use super::call::Invocation;
use super::overloads::{admits, gives, takes};
use super::routine::{Body, Typed, agree};
use crate::declare::{Elem, Element, Function};
use crate::tree::{Adaptable, Expr, ExprKind, Operation, Routine, Slot, Tree};

/// The choices for one instance multiply with each element-type parameter that only literals decide.
const MOST_CHOICES: usize = 4096;

const DOUBLE: Elem = Elem::Base(BaseType::Double);

/// An argument's type, and its literals if it is adaptable.
pub(super) struct Operand {
    pub elem: Elem,
    literals: Vec<Adaptable>,
}

impl Operand {
    fn can_be(&self, elem: Elem) -> bool {
        elem == self.elem
            || !self.literals.is_empty() && self.literals.iter().all(|literal| literal.fits(elem))
    }
}

impl Adaptable {
    pub(super) fn new(number: Number) -> Self {
        let base = match number {
            Number::Integer { .. } => BaseType::Int,
            Number::Real { .. } => BaseType::Double,
        };
        Adaptable {
            number,
            is_negated: false,
            base,
        }
    }

    fn fits(self, elem: Elem) -> bool {
        let Elem::Base(base) = elem else { return false };
        let Number::Integer { value, .. } = self.number else {
            return matches!(base, BaseType::Float | BaseType::Double);
        };
        let significant_bits = if value == 0 {
            0
        } else {
            u128::BITS - value.leading_zeros() - value.trailing_zeros()
        };
        match (base, base.integer_format()) {
            (BaseType::Float, _) => significant_bits <= f32::MANTISSA_DIGITS,
            (BaseType::Double, _) => significant_bits <= f64::MANTISSA_DIGITS,
            (_, Some((bits, true))) => value < (1 << (bits - 1)) + u128::from(self.is_negated),
            (_, Some((bits, false))) => value == 0 || !self.is_negated && value < 1 << bits,
            (_, None) => false,
        }
    }
}

/// A warning for each literal that has kept or got a type which cannot hold it.
pub(super) fn warnings(routine: &Routine) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    routine.walk(&mut |expr| {
        let ExprKind::Number(Adaptable { number, base, .. }) = expr.kind else {
            return;
        };
        let overflows = match number {
            Number::Integer { fits_int, .. } => base == BaseType::Int && !fits_int,
            Number::Real { float, .. } if base == BaseType::Float => float.is_infinite(),
            Number::Real { double, .. } => double.is_infinite(),
        };
        if overflows {
            warnings.push(too_large(base, expr.span));
        }
    });
    warnings
}

/// Adds the literals of an expression, and tells whether it is adaptable.
fn collect(tree: &Tree, expr: &Expr, is_negated: bool, literals: &mut Vec<Adaptable>) -> bool {
    let mut each = |inner: &Expr| collect(tree, inner, is_negated, literals);
    match &expr.kind {
        ExprKind::Number(literal) => {
            literals.push(Adaptable {
                is_negated: literal.is_negated != is_negated,
                ..*literal
            });
            true
        }
        ExprKind::Call(call)
            if call.arguments.len() == 1 && tree.overloads(call.overloads).name == "-" =>
        {
            collect(tree, &call.arguments[0], !is_negated, literals)
        }
        ExprKind::Array(elements) => elements.iter().all(each),
        ExprKind::Conditional { operands, .. } => operands[1..].iter().all(each),
        ExprKind::Let(_, inner) | ExprKind::Arrange(inner, _) => each(inner),
        ExprKind::With(with) => match &with.operations[..] {
            [Operation::Genarray { default, .. }] => with
                .partitions
                .iter()
                .flat_map(|partition| &partition.values)
                .chain(default)
                .all(each),
            _ => false,
        },
        _ => false,
    }
}

/// Gives an adaptable expression another type. Its negations become part of its literals.
fn retype(expr: &mut Expr, is_negated: bool, base: BaseType) {
    let each = |inner: &mut Expr| retype(inner, is_negated, base);
    match &mut expr.kind {
        ExprKind::Number(literal) => {
            literal.is_negated ^= is_negated;
            literal.base = base;
        }
        ExprKind::Call(call) => {
            retype(&mut call.arguments[0], !is_negated, base);
            expr.kind = mem::replace(&mut call.arguments[0].kind, ExprKind::Invalid);
        }
        ExprKind::Array(elements) => elements.iter_mut().for_each(each),
        ExprKind::Conditional { operands, .. } => operands[1..].iter_mut().for_each(each),
        ExprKind::Let(_, inner) | ExprKind::Arrange(inner, _) => each(inner),
        ExprKind::With(with) => {
            with.partitions
                .iter_mut()
                .flat_map(|partition| &mut partition.values)
                .for_each(each);
            if let Operation::Genarray { elem, default, .. } = &mut with.operations[0] {
                *elem = Elem::Base(base);
                default.iter_mut().for_each(each);
            }
        }
        _ => unreachable!("only an adaptable expression is given another type"),
    }
}

impl<'a> Body<'_, '_, 'a> {
    /// Values of one type as one operand, which is adaptable if all of them are.
    pub fn operand<'v>(&self, elem: Elem, values: impl IntoIterator<Item = &'v Typed>) -> Operand {
        let mut literals = Vec::new();
        if !values
            .into_iter()
            .all(|value| collect(&self.checker.tree, &value.expr, false, &mut literals))
        {
            literals.clear();
        }
        Operand { elem, literals }
    }

    /// Gives a value the type `wanted`, if it has another and its literals allow that.
    pub fn adapt(&self, value: &mut Typed, wanted: Elem) {
        if let Elem::Base(base) = wanted
            && value.elem != wanted
            && self.operand(value.elem, [&*value]).can_be(wanted)
        {
            retype(&mut value.expr, false, base);
            value.elem = wanted;
        }
    }

    /// Adapts a value, and reports it if it still has another type than `wanted`.
    pub fn fit(&mut self, value: &mut Typed, wanted: Elem, reason: Option<(Span, &str)>) {
        self.adapt(value, wanted);
        if !agree(value.elem, wanted) {
            let hint = self.inexact_hint(value, wanted);
            self.expect(value, wanted, reason);
            if let (Some(hint), Some(reported)) = (hint, self.checker.errors.last_mut()) {
                reported.notes = vec![hint];
            }
        }
    }

    /// Adapts values that must have one type: that of the first which is not adaptable, or else `double`.
    pub fn unify<'v>(&self, values: impl IntoIterator<Item = &'v mut Typed>) {
        let values = values.into_iter().collect_vec();
        if values.iter().map(|value| value.elem).all_equal() {
            return;
        }
        let fixed = values
            .iter()
            .find(|value| self.operand(value.elem, [&***value]).literals.is_empty());
        let wanted = fixed.map_or(DOUBLE, |value| value.elem);
        for value in values {
            self.adapt(value, wanted);
        }
    }

    /// The types with which a call fits, if it does not fit as it stands. They are unknown if there is a tie.
    pub fn adapted_types(
        &mut self,
        call: &Invocation<'a>,
        operands: &[Operand],
    ) -> Option<Vec<Elem>> {
        let cost = |types: &Vec<Elem>| cost(operands, types);
        let choices = self
            .choices(call, operands)
            .into_iter()
            .sorted_by_key(cost)
            .chunk_by(cost);
        for (_, equals) in &choices {
            let mut fitting = equals
                .filter(|types| self.resolve(call, types).is_some())
                .collect_vec();
            if fitting.len() > 1 {
                let spell = |types: &Vec<Elem>| {
                    format!(
                        "({})",
                        types.iter().map(|&elem| self.type_name(elem)).join(", ")
                    )
                };
                let message = format!("this call of `{}` is ambiguous", call.callee.name());
                let label = format!(
                    "its literals fit both {} and {}",
                    spell(&fitting[0]),
                    spell(&fitting[1])
                );
                let help = "help: give a literal the suffix of its type, as in `1l` or `1f`";
                self.report(error(message, call.span, label).with_note(help));
                return Some(vec![Elem::Unknown; operands.len()]);
            }
            if let Some(types) = fitting.pop() {
                return Some(types);
            }
        }
        None
    }

    /// The lists of types that the operands can take, and that some instance takes for its values; the best first.
    pub fn choices(&self, call: &Invocation<'a>, operands: &[Operand]) -> Vec<Vec<Elem>> {
        if operands.iter().all(|operand| operand.literals.is_empty()) {
            return Vec::new();
        }
        if let Some(binding) = self.function_parameter(call.callee) {
            let wanted = &self.checker.arguments.interface(binding.routine).parameters;
            let fits = wanted.len() == operands.len()
                && operands
                    .iter()
                    .zip(wanted)
                    .all(|(own, &elem)| own.can_be(elem));
            return if fits {
                vec![wanted.clone()]
            } else {
                Vec::new()
            };
        }
        let functions = self
            .checker
            .functions_named(self.routine.module, &call.callee.name());
        let functions = functions
            .into_iter()
            .map(|(id, _)| self.definitions.function(id));
        let functions = functions
            .filter(|function| takes(function, operands.len()) && gives(function, call.results));
        let choices = functions.flat_map(|function| self.choices_for(function, operands));
        choices
            .unique()
            .sorted_by_key(|types| cost(operands, types))
            .collect()
    }

    fn choices_for(&self, function: &Function, operands: &[Operand]) -> Vec<Vec<Elem>> {
        let pairs = || {
            function
                .signature
                .parameters
                .iter()
                .map(|pattern| pattern.element)
                .zip(operands)
        };
        if pairs().any(|(element, operand)| matches!(element, Element::Concrete(elem) if !operand.can_be(elem))) {
            return Vec::new();
        }
        let parameters = function.syntax.signature.type_parameters.iter().enumerate();
        let allowed = parameters.map(|(position, parameter)| {
            let own = pairs()
                .filter(|&(element, _)| element == Element::Parameter(position))
                .collect_vec();
            if own.is_empty() {
                // A function argument decides it.
                return vec![Elem::Unknown];
            }
            let types = own
                .iter()
                .map(|(_, operand)| operand.elem)
                .chain(BaseType::ALL.map(Elem::Base))
                .unique();
            let types = types.filter(|&elem| own.iter().all(|(_, operand)| operand.can_be(elem)));
            types
                .filter(|&elem| admits(self.definitions, function, parameter, elem))
                .collect_vec()
        });
        let further = operands[function.signature.parameters.len()..]
            .iter()
            .map(|operand| operand.elem);
        let types = |arguments: Vec<Elem>| {
            pairs()
                .map(|(element, _)| element.given(&arguments))
                .chain(further.clone())
                .collect_vec()
        };
        allowed
            .multi_cartesian_product()
            .take(MOST_CHOICES)
            .map(types)
            .collect()
    }

    /// Says why an integer literal does not become a number of the type `wanted`.
    pub fn inexact_hint(&self, value: &Typed, wanted: Elem) -> Option<String> {
        let Elem::Base(base) = wanted else {
            return None;
        };
        let literal = self
            .operand(value.elem, [value])
            .literals
            .into_iter()
            .find(|literal| !literal.fits(wanted))?;
        let Number::Integer { value, .. } = literal.number else {
            return None;
        };
        let sign = if literal.is_negated { "-" } else { "" };
        let is_number = !matches!(base, BaseType::Bool | BaseType::Char);
        is_number.then(|| {
            format!(
                "help: a `{}` cannot hold {sign}{value} exactly",
                base.keyword()
            )
        })
    }

    /// For a variable that was started from an integer literal and is now needed as a real.
    pub fn real_literal_hint(&self, slot: Slot, wanted: Elem) -> Option<String> {
        let (value, name) = (
            self.integer_literals.get(&slot)?,
            &self.routine.variables[slot.index()].name,
        );
        let real = match wanted {
            DOUBLE => format!("{value}.0"),
            Elem::Base(BaseType::Float) => format!("{value}f"),
            Elem::Base(BaseType::Long) => format!("{value}l"),
            _ => return None,
        };
        Some(format!(
            "help: {name} is an `int` because it was given `{value}`; write `{real}` there"
        ))
    }
}

/// Lower is better: the literals that adapt, those of them that do not get another operand's type, and those that do
/// not become `double`.
fn cost(operands: &[Operand], types: &[Elem]) -> [usize; 3] {
    let (kept, adapted): (Vec<_>, Vec<_>) = operands
        .iter()
        .zip(types)
        .partition(|(own, elem)| own.elem == **elem);
    let mut cost = [0; 3];
    for (operand, &elem) in adapted {
        let count = operand.literals.len();
        cost[0] += count;
        cost[1] += if kept.iter().any(|(other, _)| other.elem == elem) {
            0
        } else {
            count
        };
        cost[2] += if elem == DOUBLE { 0 } else { count };
    }
    cost
}
