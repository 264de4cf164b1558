//! Steps that are with-loops.

use itertools::Itertools;

use super::elements::{Index, Scope};
use super::terms::{Term, adder};
use super::{AXES, Array, Generator, MOST_ELEMENTS, Size, values, vector};

impl Generator {
    /// Most often the array's own shape.
    fn shape_near(&mut self, a: &Array) -> Vec<Size> {
        let rank = self.choices.pick(&[1, 2, 2, 3]);
        if self.choices.one_in(4) {
            self.sizes(rank, MOST_ELEMENTS)
        } else {
            a.extents()
        }
    }

    /// A generator within a shape, and the scope of its body.
    fn partition(&mut self, shape: &[Size], arrays: &[&Array]) -> (String, Scope) {
        let (mut lowers, mut uppers, mut scope) =
            (Vec::new(), Vec::new(), Scope::over(&[], arrays));
        let is_interior = self.choices.one_in(3);
        for (name, extent) in AXES.into_iter().zip(shape) {
            let (lower, upper) = match self.choices.below(6) {
                _ if is_interior => (Size::constant(1), extent.minus(1)),
                0 | 1 => (Size::constant(0), extent.clone()),
                2 | 3 => (
                    Size::constant(self.choices.between(0, 3)),
                    extent.minus(self.choices.between(0, 3)),
                ),
                _ => {
                    let lower = self.choices.between(0, extent.value);
                    let upper = self.choices.between(lower - 1, extent.value);
                    (self.known(lower), self.known(upper))
                }
            };
            scope.indices.push(Index {
                name,
                lower: lower.value,
                upper: upper.value,
            });
            lowers.push(lower);
            uppers.push(upper);
        }
        let mut grid = String::new();
        if self.choices.one_in(4) {
            let steps = shape
                .iter()
                .map(|_| self.choices.pick(&[2, 1, 3, 5]))
                .collect_vec();
            let widths = steps
                .iter()
                .map(|&step| self.choices.between(1, step))
                .collect_vec();
            let steps = steps.into_iter().map(|step| self.known(step)).collect_vec();
            grid = format!(" step {} width {widths:?}", vector(&steps));
        }
        (
            format!(
                "({} <= {} < {}{grid})",
                vector(&lowers),
                scope.names(),
                vector(&uppers)
            ),
            scope,
        )
    }

    /// The start of a with-loop, up to its operation, and the bound of its elements.
    fn parts(&mut self, shape: &[Size], a: &Array, summed: bool) -> Term {
        let (mut text, mut bound) = (String::from("with {"), 9.0f64);
        let count = self.choices.pick(&[1, 1, 2, 3]);
        for _ in 0..count {
            let (generator, scope) = self.partition(shape, &[a]);
            let element = self.element(a.element, &scope, if count == 1 { 2 } else { 1 });
            let element = element.summand(if summed {
                count * scope.iterations()
            } else {
                1
            });
            bound = if summed {
                bound + 9.0 + element.bound * scope.iterations() as f64
            } else {
                bound.max(element.bound)
            };
            text += &format!(" {generator} : {};", element.text);
        }
        Term {
            text: text + " }",
            element: a.element,
            bound,
        }
    }

    /// A fold over the index `p`, within the scope.
    fn inner_fold(&mut self, a: &Array, scope: &Scope) -> Term {
        let outer = self.choices.pick(&scope.indices);
        let last = a.extent(a.shape.len() - 1);
        let (lower, upper) = match self.choices.below(4) {
            0 | 1 if last.value * scope.iterations() <= 12 * MOST_ELEMENTS => (0, last),
            2 if outer.upper * scope.iterations() <= 12 * MOST_ELEMENTS => (
                0,
                Size {
                    text: outer.name.into(),
                    value: outer.upper,
                },
            ),
            _ => (self.choices.between(-1, 1), self.size(6)),
        };
        let ignored = self.choices.pick(&[0, 0, 1, 2]);
        let mut inner = scope.clone();
        // A fold that ignores an index can leave its loop.
        inner
            .indices
            .truncate(scope.indices.len().saturating_sub(ignored));
        let inner = inner.with("p", lower, upper.value);
        let (operator, count) = (self.reducer(a.element, true), upper.value - lower);
        let element = self.element(a.element, &inner, 1).summand(count);
        let start = self.constant(a.element).text;
        let text = format!(
            "with {{ ([{lower}] <= [p] < [{}]) : {}; }} : fold({operator}, {start})",
            upper.text, element.text
        );
        Term {
            text: format!("({text})"),
            element: a.element,
            bound: element.bound * count.max(0) as f64 + 9.0,
        }
    }
}

pub fn comprehension(g: &mut Generator) {
    let a = g.any_operand();
    let shape = g.shape_near(&a);
    let scope = Scope::over(&shape, &[&a]);
    let element = if g.choices.one_in(4) {
        g.element_type()
    } else {
        a.element
    };
    let element = g.element(element, &scope, 2);
    g.define(scope.tabulate(&element, &shape), values(&shape));
}

pub fn partitions(g: &mut Generator) {
    let a = g.any_operand();
    let (shape, operation) = if g.choices.one_in(3) {
        let shape = g.shape_near(&a);
        let operation = format!(
            "genarray({}, {})",
            vector(&shape),
            g.constant(a.element).text
        );
        (shape, operation)
    } else {
        (a.extents(), format!("modarray({})", a.name))
    };
    let parts = g.parts(&shape, &a, false);
    g.define(
        Term {
            bound: parts.bound.max(a.bound),
            ..a.term(format!("{} : {operation}", parts.text))
        },
        values(&shape),
    );
}

/// With-loops whose elements are arrays.
pub fn cells(g: &mut Generator) {
    let a = g.operand(&[2]);
    let (name, shape) = (&a.name, a.extents());
    let (generator, outer) = g.partition(&shape[..1], &[&a]);
    let (inner, columns) = (outer.with("j", 0, shape[1].value), &shape[1].text);
    let row = a.term(format!("{name}[i]"));
    let cell = match g.choices.below(4) {
        0 => row.combine(g.operator(a.element), &g.element(a.element, &outer, 1)),
        1 => a.term(format!("rotate([i], {name}[{} - 1 - i])", shape[0].text)),
        2 => {
            let element = g.element(a.element, &inner, 1);
            element.with_text(format!("{{ [j] -> {} | [j] < [{columns}] }}", element.text))
        }
        _ => {
            let scope = Scope::over(&shape, &[&a]);
            let fields = (0..g.choices.between(2, 3))
                .map(|_| g.element(a.element, &scope, 0))
                .collect_vec();
            let bound = fields.iter().map(|field| field.bound).fold(0.0, f64::max);
            let text = format!("[{}]", fields.iter().map(|field| &field.text).join(", "));
            g.define(
                scope.tabulate(
                    &Term {
                        bound,
                        ..a.term(text)
                    },
                    &shape,
                ),
                [&a.shape[..], &[fields.len() as i64]].concat(),
            );
            return;
        }
    };
    let fresh = format!(
        "genarray([{}], genarray([{columns}], {}))",
        shape[0].text,
        g.constant(a.element).text
    );
    let operation = g.choices.pick(&[format!("modarray({name})"), fresh]);
    let text = format!("with {{ {generator} : {}; }} : {operation}", cell.text);
    g.define(
        Term {
            bound: cell.bound.max(a.bound).max(9.0),
            ..a.term(text)
        },
        a.shape.clone(),
    );
}

pub fn several_results(g: &mut Generator) {
    let a = g.any_operand();
    let (generator, scope) = g.partition(&a.extents(), &[&a]);
    let (mut names, mut elements, mut operations) = (Vec::new(), Vec::new(), Vec::new());
    let mut results = Vec::new();
    for _ in 0..g.choices.between(2, 3) {
        let kind = g.choices.below(3);
        let ty = if kind == 0 {
            a.element
        } else {
            g.element_type()
        };
        let (element, start) = (
            g.element(ty, &scope, 1)
                .summand(if kind == 2 { a.count() } else { 1 }),
            g.constant(ty).text,
        );
        let (operation, shape, bound) = match kind {
            0 => (
                format!("modarray({})", a.name),
                a.shape.clone(),
                element.bound.max(a.bound),
            ),
            1 => (
                format!("genarray(shape({}), {start})", a.name),
                a.shape.clone(),
                element.bound.max(9.0),
            ),
            _ => (
                format!("fold({}, {start})", g.reducer(ty, true)),
                Vec::new(),
                element.bound * a.count() as f64 + 9.0,
            ),
        };
        names.push(g.name("a"));
        elements.push(element.text);
        operations.push(operation);
        results.push((ty, shape, bound));
    }
    let [targets, elements, operations] =
        [&names, &elements, &operations].map(|list| list.join(", "));
    g.line(format!(
        "{targets} = with {{ {generator} : ({elements}); }} : ({operations});"
    ));
    for (name, (element, shape, bound)) in names.into_iter().zip(results) {
        g.declare(name, element, shape, bound);
    }
}

pub fn fold(g: &mut Generator) {
    let a = g.any_operand();
    let operation = format!(
        "fold({}, {})",
        g.reducer(a.element, true),
        g.constant(a.element).text
    );
    let parts = g.parts(&a.extents(), &a, true);
    g.define(
        parts.with_text(format!("{} : {operation}", parts.text)),
        Vec::new(),
    );
}

pub fn fold_of_arrays(g: &mut Generator) {
    let a = g.operand(&[2, 2, 3]);
    let (generator, scope) = g.partition(&a.extents()[..1], &[&a]);
    let row = a
        .term(format!("{}[i]", a.name))
        .combine(g.operator(a.element), &g.element(a.element, &scope, 0));
    let row = row.summand(a.shape[0]);
    let start = format!(
        "genarray({}, {})",
        vector(&a.extents()[1..]),
        g.constant(a.element).text
    );
    let text = format!(
        "with {{ {generator} : {}; }} : fold({}, {start})",
        row.text,
        g.reducer(a.element, false)
    );
    g.define(
        Term {
            bound: row.bound * a.shape[0] as f64 + 9.0,
            ..a.term(text)
        },
        a.shape[1..].to_vec(),
    );
}

/// A fold within an element of a with-loop, or of another fold.
pub fn inner_fold(g: &mut Generator) {
    let a = g.any_operand();
    let shape = a.extents()[..=g.choices.below(a.shape.len())].to_vec();
    let scope = Scope::over(&shape, &[&a]);
    let mut element = g.inner_fold(&a, &scope);
    if g.choices.one_in(2) {
        element = g.read(&a, &scope).combine(g.operator(a.element), &element);
    }
    if g.choices.one_in(5) {
        element = element.either(&g.condition(&scope), &g.constant(a.element));
    }
    if g.choices.one_in(3) {
        let all = scope.tabulate(&element.summand(scope.iterations()), &shape);
        let total = a.term(format!("{}({})", adder(a.element, false), all.text));
        g.define(
            Term {
                bound: all.bound * scope.iterations() as f64,
                ..total
            },
            Vec::new(),
        );
    } else {
        g.define(scope.tabulate(&element, &shape), values(&shape));
    }
}
