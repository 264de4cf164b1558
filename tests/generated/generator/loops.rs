//! Steps that are `for` and `while` loops.

use itertools::Itertools;

use super::elements::{Scope, offset};
use super::terms::Term;
use super::{AXES, Array, Generator, Size};

/// Reals that a loop carries stay below this.
pub(super) const CARRIED_BOUND: f64 = 1000.0;

impl Generator {
    /// The head of a loop over some of an axis, whose index joins the scope.
    pub(super) fn counted(
        &mut self,
        name: &'static str,
        extent: &Size,
        scope: &mut Scope,
    ) -> String {
        let (mut lower, mut upper) = (
            Size::constant(self.choices.pick(&[0, 0, 1, 2])),
            extent.minus(self.choices.pick(&[0, 0, 1, 2])),
        );
        let (mut first, mut end) = (lower.value, upper.value);
        if let Some(outer) = scope.indices.last().filter(|_| self.choices.one_in(4)) {
            if self.choices.one_in(2) {
                let by = self.choices.between(0, 1);
                (lower.text, first) = (offset(outer.name, by), outer.lower + by);
            } else {
                (upper.text, end) = (
                    format!("min({}, {})", outer.name, upper.text),
                    end.min(outer.upper),
                );
            }
        }
        *scope = scope.with(name, first, end);
        let (i, lower, upper, step) = (
            name,
            lower.text,
            upper.text,
            self.choices.pick(&[1, 1, 1, 1, 2, 3]),
        );
        match self.choices.below(6) {
            0..=2 => format!("for ({i} = {lower}; {i} < {upper}; {i} += {step})"),
            3 => format!("for ({i} = {lower}; {i} <= {upper} - 1; {i}++)"),
            4 => format!("for ({i} = {upper} - 1; {i} >= {lower}; {i} -= {step})"),
            _ => format!("for ({i} = {upper} - 1; {i} > {lower} - 1; {i}--)"),
        }
    }

    /// Loops over all axes, in either order. The scope's indices are in the order of the axes.
    pub(super) fn nest(&mut self, shape: &[Size], arrays: &[&Array]) -> (String, Scope) {
        let mut scope = Scope::over(&[], arrays);
        let mut order = (0..shape.len()).collect_vec();
        if self.choices.one_in(4) {
            order.reverse();
        }
        let heads = order
            .iter()
            .map(|&axis| self.counted(AXES[axis], &shape[axis], &mut scope))
            .join(" ");
        scope.indices.sort_by_key(|index| index.name);
        (heads, scope)
    }

    /// A new name for the array, to update. The old one may live on.
    pub(super) fn working_copy(&mut self, of: &Array) -> Array {
        let copy = Array {
            name: self.name("a"),
            bound: CARRIED_BOUND,
            ..of.clone()
        };
        self.line(format!(
            "{} = {};",
            copy.name,
            of.whole().at_most(CARRIED_BOUND).text
        ));
        copy
    }

    pub(super) fn finish(&mut self, array: Array) {
        self.declare(array.name, array.element, array.shape, array.bound);
    }
}

/// Updates of elements, whose iterations may depend on each other.
pub fn updates(g: &mut Generator) {
    let old = g.any_operand();
    let (a, other) = (g.working_copy(&old), g.partner(&old));
    let (heads, scope) = g.nest(&a.extents(), &[&a, &a, &other]);
    let name = &a.name;
    let update = |g: &mut Generator| {
        let mut subscripts = scope
            .indices
            .iter()
            .map(|index| index.name.to_owned())
            .collect_vec();
        let axis = g.choices.below(subscripts.len());
        let (i, n) = (subscripts[axis].clone(), a.extent(axis).text);
        let scattered = format!(
            "mod({}, {n})",
            g.read(&other, &scope).cast(saccade_ir::Scalar::I32)
        );
        subscripts[axis] = g
            .choices
            .pick(&[
                &i,
                &i,
                &i,
                &i,
                &format!("{n} - 1 - {i}"),
                &format!("{i} / 2"),
                &scattered,
            ])
            .clone();
        let place = a.term(format!("{name}[{}]", subscripts.join(", ")));
        let mut value = g.element(a.element, &scope, 1);
        if g.choices.one_in(2) {
            value = place.combine(g.operator(a.element), &value);
        }
        let guard = if g.choices.one_in(5) {
            format!("if ({}) ", g.condition(&scope))
        } else {
            String::new()
        };
        format!(
            "{guard}{} = {};",
            place.text,
            value.at_most(CARRIED_BOUND).text
        )
    };
    let mut body = (0..g.choices.pick(&[1, 1, 1, 2]))
        .map(|_| update(g))
        .join(" ");
    let alias = g.choices.one_in(8).then(|| g.working_copy(&old));
    if let Some(alias) = &alias {
        body = format!(
            "if ({}) {} = {name}; {body}",
            g.condition(&scope),
            alias.name
        );
    }
    g.line(format!("{heads} {{ {body} }}"));
    alias
        .into_iter()
        .chain([a])
        .for_each(|array| g.finish(array));
}

pub fn reduction(g: &mut Generator) {
    let a = g.any_operand();
    let (heads, scope) = g.nest(&a.extents(), &[&a]);
    let (mut body, mut totals) = (String::new(), Vec::new());
    for _ in 0..g.choices.pick(&[1, 1, 2]) {
        let (name, start) = (g.name("a"), g.constant(a.element).text);
        g.line(format!("{name} = {start};"));
        let (total, x) = (
            Term {
                text: name.clone(),
                element: a.element,
                bound: 0.0,
            },
            g.element(a.element, &scope, 1).summand(a.count()),
        );
        body += &match g.choices.below(6) {
            0 | 1 => format!(
                "{name} = {}; ",
                total.combine(g.reducer(a.element, true), &x).text
            ),
            2 => format!("if ({}) {name} += {}; ", g.condition(&scope), x.text),
            3 => format!("if ({0} {1} {name}) {name} = {0}; ", x.text, g.comparison()),
            4 => format!("{name} -= {}; ", x.text),
            _ => format!("{name} = {} - {name}; ", x.text),
        };
        totals.push((name, x.bound * a.count() as f64 + 9.0));
    }
    g.line(format!("{heads} {{ {body}}}"));
    for (name, bound) in totals {
        g.declare(name, a.element, Vec::new(), bound);
    }
}

/// Updates and exchanges of whole rows.
pub fn rows(g: &mut Generator) {
    let old = g.operand(&[2, 2, 3]);
    let a = g.working_copy(&old);
    let (heads, scope) = g.nest(&a.extents()[..1], &[&a]);
    let (name, n) = (&a.name, a.extent(0).text);
    let other = g.choices.pick(&[
        "0".into(),
        format!("{n} - 1 - i"),
        format!("mod(i + 1, {n})"),
        "i / 2".into(),
        "i".into(),
    ]);
    let row = |at: &str| a.term(format!("{name}[{at}]"));
    let body = match g.choices.below(5) {
        0 => format!(
            "{name}[i] = {};",
            row("i")
                .combine(g.operator(a.element), &row(&other))
                .at_most(CARRIED_BOUND)
                .text
        ),
        1 => format!("row = {name}[i]; {name}[i] = {name}[{other}]; {name}[{other}] = row;"),
        2 => format!("{name}[i] = reverse({name}[{other}]);"),
        3 => format!("{name}[{other}] = rotate([1], {name}[i]);"),
        _ => {
            let value = row("i").combine(g.operator(a.element), &g.element(a.element, &scope, 0));
            format!("{name}[i] = {};", value.at_most(CARRIED_BOUND).text)
        }
    };
    g.line(format!("{heads} {{ {body} }}"));
    g.finish(a);
}

/// A matrix product as C would have it, in any order of loops.
pub fn product(g: &mut Generator) {
    let (element, sizes) = (g.element_type(), g.sizes(3, 3000));
    let [a, b, c] = [[0, 2], [2, 1], [0, 1]]
        .map(|axes| g.input(element, &axes.map(|axis| sizes[axis].clone())));
    let c = g.working_copy(&c);
    let mut scope = Scope::default();
    let order = g
        .choices
        .pick(&[[0, 1, 2], [0, 1, 2], [0, 2, 1], [2, 0, 1], [1, 0, 2]]);
    let heads = order
        .map(|axis| g.counted(AXES[axis], &sizes[axis], &mut scope))
        .join(" ");
    g.line(format!(
        "{heads} {}[i, j] += {}[i, k] * {}[k, j];",
        c.name, a.name, b.name
    ));
    g.finish(Array {
        bound: 8.0 + 64.0 * sizes[2].value as f64,
        ..c
    });
}

/// Dynamic programming on a square table, which reads rows and columns of what it is filling.
pub fn table(g: &mut Generator) {
    let (element, size) = (g.element_type(), g.size(30));
    let old = g.input(element, &[size.clone(), size.clone()]);
    let a = g.working_copy(&old);
    let (name, n) = (&a.name, &size.text);
    let (heads, left, right) = g.choices.pick(&[
        (
            format!("for (i = {n} - 1; i >= 0; i--) for (j = i + 1; j < {n}; j++) for (k = i + 1; k < j; k++)"),
            "i, k",
            "k + 1, j",
        ),
        (
            format!("for (i = {n} - 1; i >= 0; i--) for (j = i + 1; j < {n}; j++) for (k = i; k < j; k++)"),
            "i, k",
            "k, j",
        ),
        (
            format!("for (i = 0; i < {n}; i++) for (j = 0; j < {n}; j++) for (k = 0; k < min(i, j); k++)"),
            "i, k",
            "k, j",
        ),
        (format!("for (i = 0; i < {n}; i++) for (j = 0; j <= i; j++) for (k = 0; k <= j; k++)"), "j, k", "k, i"),
        (
            format!("for (k = 0; k < min({n}, 5); k++) for (i = 0; i < {n}; i++) for (j = 0; j < {n}; j++)"),
            "i, k",
            "k, j",
        ),
    ]);
    let at = |index: &str| a.term(format!("{name}[{index}]"));
    let joined = at(left)
        .combine(g.operator(element), &at(right))
        .at_most(CARRIED_BOUND);
    let value = at("i, j")
        .combine(g.reducer(element, false), &joined)
        .at_most(CARRIED_BOUND);
    g.line(format!("{heads} {name}[i, j] = {};", value.text));
    g.finish(a);
}

/// Loops that change an array's shape, or exchange two arrays.
pub fn growth(g: &mut Generator) {
    let old = g.any_operand();
    let mut a = g.working_copy(&old);
    let iterations = g.choices.between(0, 4);
    let (count, name) = (g.known(iterations).text, a.name.clone());
    match g.choices.below(3) {
        0 => {
            g.line(format!(
                "while (shape({name})[0] > {count} + 3) {name} = drop([2], reverse({name}));"
            ));
            a.shape[0] -= 2 * ((a.shape[0] - iterations - 2).max(0) / 2);
        }
        1 if a.shape[0] > 0 => {
            g.line(format!(
                "for (t = 0; t < {count}; t++) {name} = {name} ++ take([1], rotate([t], {name}));"
            ));
            a.shape[0] += iterations;
        }
        _ => {
            let other = g.partner(&old);
            let b = g.working_copy(&other);
            let next = a
                .whole()
                .combine(g.operator(a.element), &b.whole())
                .at_most(CARRIED_BOUND)
                .text;
            g.line(format!(
                "for (t = 0; t < {count}; t++) {{ next = {next}; {name} = {0}; {0} = next; }}",
                b.name
            ));
            g.finish(b);
        }
    }
    g.finish(a);
}

/// Loops and updates in any arrangement, over a matrix, a vector and a scalar that may all depend on each other.
pub fn imperfect(g: &mut Generator) {
    let (element, size) = (g.element_type(), g.size(14));
    let [matrix, other] = [(); 2].map(|()| g.input(element, &[size.clone(), size.clone()]));
    let vector = g.input(element, std::slice::from_ref(&size));
    let scalar = Array {
        name: g.name("a"),
        shape: Vec::new(),
        bound: CARRIED_BOUND,
        ..vector.clone()
    };
    let start = g.constant(element).text;
    g.line(format!("{} = {start};", scalar.name));
    let written = [g.working_copy(&matrix), g.working_copy(&vector), scalar];
    let mut scope = Scope::over(
        &[],
        &[
            &other,
            &other,
            &other,
            &written[0],
            &written[1],
            &written[2],
        ],
    );
    let head = g.counted(AXES[0], &size, &mut scope);
    let body = g.block(&written, &size, &scope);
    g.line(format!("{head} {{ {body} }}"));
    let is_private = g.choices.one_in(2);
    written
        .into_iter()
        .filter(|array| !(is_private && array.shape.is_empty()))
        .for_each(|array| g.finish(array));
}

impl Generator {
    fn block(&mut self, written: &[Array], size: &Size, scope: &Scope) -> String {
        let depth = scope.indices.len();
        let statement = |g: &mut Self| {
            if depth == 3 || !g.choices.one_in(depth + 1) {
                return g.assignment(written, scope);
            }
            let mut inner = scope.clone();
            let head = g.counted(AXES[depth], size, &mut inner);
            (0..g.choices.pick(&[1, 1, 2]))
                .map(|_| format!("{head} {{ {} }}", g.block(written, size, &inner)))
                .join(" ")
        };
        let count = self.choices.between(1, if depth == 1 { 3 } else { 2 });
        std::iter::repeat_n(statement, count as usize)
            .map(|statement| statement(self))
            .join(" ")
    }

    fn assignment(&mut self, written: &[Array], scope: &Scope) -> String {
        let array = self.choices.pick(written);
        let subscripts = array
            .shape
            .iter()
            .map(|_| self.choices.pick(&scope.indices).name)
            .join(", ");
        let place = array.term(if array.shape.is_empty() {
            array.name.clone()
        } else {
            format!("{}[{subscripts}]", array.name)
        });
        let depth = self.choices.below(2);
        let mut value = self.element(array.element, scope, depth);
        if !self.choices.one_in(3) {
            value = place.combine(self.operator(array.element), &value);
        }
        let guard = if self.choices.one_in(8) {
            format!("if ({}) ", self.condition(scope))
        } else {
            String::new()
        };
        format!(
            "{guard}{} = {};",
            place.text,
            value.at_most(CARRIED_BOUND).text
        )
    }
}
