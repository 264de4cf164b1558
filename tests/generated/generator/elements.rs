//! The scalar expressions within with-loops and `for` loops.

use itertools::Itertools;
use saccade_ir::Scalar;

use super::terms::{Term, literal};
use super::{AXES, Array, Generator, Size, vector};

/// A loop's index, which stays within `lower..upper`.
#[derive(Clone)]
pub struct Index {
    pub name: &'static str,
    pub lower: i64,
    pub upper: i64,
}

#[derive(Clone, Default)]
pub struct Scope {
    pub indices: Vec<Index>,
    /// The arrays to read. Others are read now and then.
    pub arrays: Vec<Array>,
}

impl Scope {
    /// The indices of all of a shape.
    pub fn over(shape: &[Size], arrays: &[&Array]) -> Self {
        let indices = AXES
            .iter()
            .zip(shape)
            .map(|(name, size)| Index {
                name,
                lower: 0,
                upper: size.value,
            })
            .collect();
        Self {
            indices,
            arrays: arrays.iter().map(|&array| array.clone()).collect(),
        }
    }

    pub fn with(&self, name: &'static str, lower: i64, upper: i64) -> Self {
        let mut scope = self.clone();
        scope.indices.push(Index { name, lower, upper });
        scope
    }

    pub fn names(&self) -> String {
        format!(
            "[{}]",
            self.indices.iter().map(|index| index.name).join(", ")
        )
    }

    pub fn iterations(&self) -> i64 {
        self.indices
            .iter()
            .map(|index| (index.upper - index.lower).max(0))
            .product()
    }

    pub fn tabulate(&self, element: &Term, shape: &[Size]) -> Term {
        element.with_text(format!(
            "{{ {0} -> {1} | {0} < {2} }}",
            self.names(),
            element.text,
            vector(shape)
        ))
    }
}

pub fn offset(text: &str, by: i64) -> String {
    match by {
        0 => text.to_owned(),
        1.. => format!("{text} + {by}"),
        _ => format!("{text} - {}", -by),
    }
}

impl Generator {
    pub(super) fn element(&mut self, element: Scalar, scope: &Scope, depth: usize) -> Term {
        let inner = |generator: &mut Self| generator.element(element, scope, depth - 1);
        match self.choices.below(if depth == 0 { 6 } else { 18 }) {
            0..=3 => self.read_any(scope).convert(element),
            4 => Term::int(self.index_arithmetic(scope)).convert(element),
            5 => self.constant(element),
            6..=12 => inner(self).combine(self.operator(element), &inner(self)),
            13 | 14 => {
                let condition = self.condition(scope);
                inner(self).either(&condition, &inner(self))
            }
            15 => {
                let function = self
                    .choices
                    .pick(&["collatz", "triangle", "scramble", "abs"]);
                Term::int(format!(
                    "{function}({})",
                    self.element(Scalar::I32, scope, 0).text
                ))
                .convert(element)
            }
            16 if !element.is_real() => {
                let (operator, dividend, divisor) =
                    (self.choices.pick(&["/", "%"]), inner(self), inner(self));
                let is_zero = format!("{} == {}", divisor.text, literal(element, 0));
                dividend.either(&is_zero, &dividend.combine(operator, &divisor))
            }
            _ => {
                let other = self.element_type();
                self.element(other, scope, depth - 1).convert(element)
            }
        }
    }

    pub(super) fn condition(&mut self, scope: &Scope) -> String {
        let comparison = self.comparison();
        match self.choices.below(6) {
            0..=2 => {
                let value = self.read_any(scope);
                format!(
                    "{} {comparison} {}",
                    value.text,
                    self.constant(value.element).text
                )
            }
            3 | 4 => format!(
                "{} {comparison} {}",
                self.index_arithmetic(scope),
                self.index_arithmetic(scope)
            ),
            _ => format!(
                "({} {} {})",
                self.condition(scope),
                self.choices.pick(&["&&", "||"]),
                self.condition(scope)
            ),
        }
    }

    /// Any `int` made of the indices. It may wrap.
    fn index_arithmetic(&mut self, scope: &Scope) -> String {
        let (a, b) = (
            self.choices.pick(&scope.indices).name,
            self.choices.pick(&scope.indices).name,
        );
        let small = self.choices.between(1, 9);
        match self.choices.below(10) {
            0 | 1 => a.to_owned(),
            2 => small.to_string(),
            3 => format!("({a} - {small})"),
            4 => format!("({a} * {small} - {b})"),
            5 => format!("(({a} - {b}) {} {small})", self.choices.pick(&["%", "/"])),
            6 => format!("({a} * {b})"),
            7 => format!("({a} + {})", i64::from(i32::MAX) - small),
            8 => format!(
                "({a} * {} / {small})",
                self.choices.pick(&[1 << 28, i32::MAX, 100_000_007])
            ),
            _ => self.known(small).text,
        }
    }

    fn read_any(&mut self, scope: &Scope) -> Term {
        let other = self
            .choices
            .one_in(5)
            .then(|| self.earlier(|_| true))
            .flatten();
        let array = other.unwrap_or_else(|| self.choices.pick(&scope.arrays));
        self.read(&array, scope)
    }

    /// An element of the array, at an index that is in range whenever the scope's loops run.
    pub(super) fn read(&mut self, array: &Array, scope: &Scope) -> Term {
        let rank = array.shape.len();
        if rank == 0 {
            return array.whole();
        }
        let mut guards = Vec::new();
        let is_plain = !self.choices.one_in(2);
        let subscript = |axis: usize| {
            let aligned =
                &scope.indices[(axis + rank * scope.indices.len() - rank) % scope.indices.len()];
            let index = if !is_plain && self.choices.one_in(4) {
                self.choices.pick(&scope.indices)
            } else {
                aligned.clone()
            };
            let form = if is_plain { 0 } else { self.choices.below(12) };
            self.subscript(form, &index, &array.extent(axis), scope, &mut guards)
        };
        let read = array.term(format!(
            "{}[{}]",
            array.name,
            (0..rank).map(subscript).join(", ")
        ));
        if guards.is_empty() {
            read
        } else {
            read.either(&guards.join(" && "), &Term::constant(array.element, 7))
        }
    }

    fn subscript(
        &mut self,
        form: usize,
        index: &Index,
        extent: &Size,
        scope: &Scope,
        guards: &mut Vec<String>,
    ) -> String {
        let (i, n) = (index.name, &extent.text);
        let by = if form == 0 {
            0
        } else {
            self.choices.pick(&[1, -1, 2, -2, 0, 5])
        };
        let (first, last) = (index.lower, index.upper - 1);
        let (text, least, most) = match form {
            0..=3 => (offset(i, by), first + by, last + by),
            4 => (
                format!("{n} - 1 - {i}"),
                extent.value - 1 - last,
                extent.value - 1 - first,
            ),
            5 => (
                offset(&format!("2 * {i}"), by),
                2 * first + by,
                2 * last + by,
            ),
            6 => (format!("{i} / 2"), first / 2, last / 2),
            7 => (by.abs().to_string(), by.abs(), by.abs()),
            8 => (
                format!("({i} + 2147483640) - {}", self.known(2_147_483_640).text),
                first,
                last,
            ),
            9 => (self.index_arithmetic(scope), -1, -1),
            10 => (self.read(&scope.arrays[0], scope).cast(Scalar::I32), -1, -1),
            _ => (
                format!("({}) % {n}", offset(i, by.abs())),
                first.min(0),
                extent.value - 1,
            ),
        };
        // What is never computed may be out of range, and must raise no error.
        if scope.iterations() == 0 || (extent.value > 0 && least >= 0 && most < extent.value) {
            return text;
        }
        match self.choices.below(3) {
            0 if extent.value > 0 => format!("mod({text}, {n})"),
            1 if extent.value > 0 => format!("min(max({text}, 0), {n} - 1)"),
            _ => {
                guards.extend((form > 10).then(|| format!("{n} > 0")));
                guards.push(format!("0 <= {text} && {text} < {n}"));
                text
            }
        }
    }
}
