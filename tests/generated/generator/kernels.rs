//! Steps in the shapes that have transformations of their own: contractions, stencils and chains of rows.

use itertools::Itertools;
use saccade_ir::Scalar;

use super::elements::{Scope, offset};
use super::terms::{Term, adder, literal};
use super::{AXES, Array, Generator, Size, values, vector};

pub(super) const MOST_PRODUCTS: i64 = 16_000;

impl Generator {
    /// An element of a new array that has these axes, in any order.
    pub(super) fn factor(&mut self, element: Scalar, mut axes: Vec<(&str, Size)>) -> Term {
        let iteration = self.choices.below(axes.len());
        axes.rotate_left(iteration);
        let (names, shape): (Vec<_>, Vec<_>) = axes.into_iter().unzip();
        let array = self.input(element, &shape);
        array.term(format!("{}[{}]", array.name, names.join(", ")))
    }

    /// A new value for each element from those around it, and how many of them at most are added up.
    /// A planted fault may be at one of the array's indices, or at the time step.
    fn neighbourhood(
        &mut self,
        a: &Array,
        extents: &[Size],
        steps: Option<&Size>,
    ) -> (String, i64) {
        let (name, rank) = (&a.name, a.shape.len());
        let (style, count) = (self.choices.below(7), self.choices.between(2, 5));
        let (index, radius) = (AXES[..rank].join(", "), self.choices.pick(&[1, 1, 2]));
        let zero = literal(a.element, 0);
        let neighbour = |g: &mut Self| {
            let offsets = (0..rank)
                .map(|_| g.choices.pick(&[0, radius, -radius, 1, -1]))
                .collect_vec();
            let subscript =
                |(axis, &by): (usize, &i64)| match (offset(AXES[axis], by), a.extent(axis).text) {
                    (at, n) if style == 2 && by != 0 => format!("mod({at}, {n})"),
                    (at, n) if style == 3 && by != 0 => format!("max(0, min({at}, {n} - 1))"),
                    (at, _) => at,
                };
            match style {
                4 => format!("rotate({offsets:?}, {name})"),
                5 => format!("shift({offsets:?}, {name})"),
                _ => format!(
                    "{name}[{}]",
                    offsets.iter().enumerate().map(subscript).join(", ")
                ),
            }
        };
        let mut sum = neighbour(self);
        for _ in 1..count {
            sum = format!(
                "{sum} {} {}",
                self.choices.pick(&["+", "-"]),
                neighbour(self)
            );
        }
        if style < 4 {
            let indices = AXES
                .into_iter()
                .zip(extents)
                .chain(steps.map(|steps| ("t", steps)))
                .collect_vec();
            sum = self.snagged(a.term(sum), &indices).text;
        }
        let interior = format!(
            "({:?} <= [{index}] < shape({name}) - {radius})",
            vec![radius; rank]
        );
        let text = match style {
            0 => format!("with {{ {interior} : {sum}; }} : modarray({name})"),
            1 => format!("with {{ {interior} : {sum}; }} : genarray(shape({name}), {zero})"),
            2 | 3 => format!("{{ [{index}] -> {sum} | [{index}] < shape({name}) }}"),
            4 | 5 => sum,
            _ => {
                let window = format!(
                    "{{ ov -> {name}[mod(iv + ov - 1, shape({name}))] | ov < {:?} }}",
                    &[3, 3, 1][..rank]
                );
                return (
                    format!(
                        "{{ iv -> {}({window}) | iv < shape({name}) }}",
                        adder(a.element, false)
                    ),
                    9,
                );
            }
        };
        (text, count)
    }

    pub(super) fn real_type(&mut self) -> Scalar {
        let chosen = self.choices.pick(&[Scalar::F64, Scalar::F32]);
        if self.is_real_valued {
            Scalar::F64
        } else {
            chosen
        }
    }
}

pub fn contraction(g: &mut Generator) {
    let earlier = g.earlier(|array| array.shape.len() == 2 && array.count() <= MOST_PRODUCTS / 8);
    let element = earlier
        .as_ref()
        .map_or_else(|| g.element_type(), |array| array.element);
    let (mut outer, mut folded, mut left) = (Vec::new(), Vec::new(), None);
    if let Some(array) = &earlier {
        outer.extend([
            array.extent(0),
            g.size((MOST_PRODUCTS / array.count().max(1)).min(40)),
        ]);
        folded.push(array.extent(1));
        left = Some(array.term(format!("{}[i, p]", array.name)));
    } else {
        let (outer_axes, folded_axes) = g.choices.pick(&[(2, 1), (2, 1), (2, 1), (3, 1), (2, 2)]);
        outer = g.sizes(outer_axes + folded_axes, MOST_PRODUCTS);
        folded = outer.drain(..folded_axes).collect();
    }
    let inner = ["p", "q"].into_iter().zip(folded.clone()).collect_vec();
    // With three axes, the first is a batch, or a second axis of rows.
    let own = |axes: &[usize]| {
        axes.iter()
            .map(|&axis| (AXES[axis], outer[axis].clone()))
            .chain(inner.clone())
            .collect()
    };
    let (rows, columns): (&[usize], &[usize]) = if outer.len() == 2 {
        (&[0], &[1])
    } else {
        (&[0, 1], g.choices.pick(&[&[0, 2][..], &[2]]))
    };
    let mut left = left.unwrap_or_else(|| g.factor(element, own(rows)));
    let right = g.factor(element, own(columns));
    let is_mixed = g.choices.one_in(4);
    if is_mixed {
        left = left.combine(
            g.operator(element),
            &Term::int("(i + p)".into()).convert(element),
        );
    }
    let count = folded.iter().map(|size| size.value).product();
    let (reducer, joiner) = if g.choices.one_in(2) {
        (g.reducer(element, false), g.operator(element))
    } else {
        ("+", "*")
    };
    let all = AXES
        .into_iter()
        .zip(&outer)
        .chain(inner.iter().map(|(name, size)| (*name, size)))
        .collect_vec();
    if g.choices.one_in(2) {
        left = g.snagged(left, &[all[0], all[outer.len()]]);
    }
    let right = g.snagged(right, &all[outer.len() - 1..]);
    let term = left.combine(joiner, &right).summand(count);
    let (names, start) = (
        inner.iter().map(|axis| axis.0).join(", "),
        g.constant(element).text,
    );
    let lower = vec![g.choices.pick(&[0, 0, 0, 1]); folded.len()];
    let sum = adder(element, earlier.is_none() && !is_mixed && joiner == "*");
    let text = match g.choices.below(3) {
        0 if reducer == "+" => format!(
            "{sum}({{ [{names}] -> {} | [{names}] < {} }})",
            term.text,
            vector(&folded)
        ),
        1 if folded.len() == 2 && reducer == "+" => {
            format!(
                "{sum}({{ [p] -> {sum}({{ [q] -> {} | [q] < [{}] }}) | [p] < [{}] }})",
                term.text, folded[1].text, folded[0].text
            )
        }
        _ => format!(
            "(with {{ ({lower:?} <= [{names}] < {}) : {}; }} : fold({reducer}, {start}))",
            vector(&folded),
            term.text
        ),
    };
    let mut total = Term {
        text,
        element,
        bound: term.bound * count as f64 + 9.0,
    };
    let mut scope = Scope::over(&outer, &[]);
    // An operator could make the product needless, and its fault with it.
    if g.choices.one_in(3) && !g.faulty {
        scope.arrays.push(g.input(element, &outer));
        total = total.combine(g.operator(element), &g.element(element, &scope, 1));
    }
    g.define(scope.tabulate(&total, &outer), values(&outer));
}

pub fn stencil(g: &mut Generator) {
    let a = g.any_operand();
    let a = g.define(a.whole().summand(9), a.shape);
    let a = g.mark_read(a);
    let (text, count) = g.neighbourhood(&a, &a.extents(), None);
    g.define(
        Term {
            bound: a.bound * count as f64,
            ..a.term(text)
        },
        a.shape,
    );
}

/// A loop of one or two stencils.
pub fn time_steps(g: &mut Generator) {
    let start = g.operand(&[2, 2, 2, 3, 1]);
    let a = Array {
        name: g.name("a"),
        ..start.clone()
    };
    let (may_plant, extents) = (std::mem::take(&mut g.may_plant), start.extents());
    let mut stages = (1..g.choices.pick(&[1, 1, 2]))
        .map(|_| g.neighbourhood(&a, &extents, None))
        .collect_vec();
    // Only the last stage's elements are all used.
    g.may_plant = may_plant;
    let planned = Size::constant(g.choices.between(1, 6));
    stages.push(g.neighbourhood(&a, &extents, Some(&planned)));
    let growth = stages.iter().map(|stage| stage.1 as f64).product::<f64>();
    let first = start.whole().at_most(100.0);
    let most = if a.element.is_real() {
        4e4f64.log(growth) as i64
    } else {
        (12_000 / a.count().max(1)).clamp(2, 20)
    };
    let steps = g.choices.between(0, most);
    let (steps, name) = (g.known(steps), &a.name);
    g.line(format!("{name} = {};", first.text));
    let body = stages
        .iter()
        .map(|stage| format!("{name} = {};", stage.0))
        .join(" ");
    g.line(format!("for (t = 0; t < {}; t++) {{ {body} }}", steps.text));
    g.declare(
        a.name,
        a.element,
        a.shape,
        first.bound * growth.powi(steps.value as i32),
    );
}

/// A product, a function of each of its rows, and a second product: attention, and an exact relative of it.
pub fn softmax(g: &mut Generator) {
    let is_exact = g.choices.one_in(2);
    let element = if is_exact {
        g.element_type()
    } else {
        g.real_type()
    };
    let [n, m, d] = &g.sizes(3, MOST_PRODUCTS / 2)[..] else {
        unreachable!("three sizes were asked for")
    };
    let m = if m.value == 0 { &Size::constant(1) } else { m };
    let [q, k, v] = [n, m, m].map(|rows| g.input(element, &[rows.clone(), d.clone()]).name);
    let sum = adder(element, true);
    let (scores, weights, result) = (g.name("s"), g.name("w"), g.name("a"));
    let shape = vec![n.value, d.value];
    let value = g
        .snagged(
            Term {
                text: format!("{v}[p, j]"),
                element,
                bound: 8.0,
            },
            &[("i", n), ("p", m), ("j", d)],
        )
        .text;
    let (n, m, d) = (&n.text, &m.text, &d.text);
    g.line(format!(
        "{scores} = {{ [i, j] -> {sum}({{ [p] -> {q}[i, p] * {k}[j, p] | [p] < [{d}] }}) | [i, j] < [{n}, {m}] }};"
    ));
    let lowered = format!("{scores}[i] - maxval({scores}[i])");
    let row = if is_exact {
        format!("{{ e = {lowered}; }} : e")
    } else {
        format!(
            "{{ e = {lowered}; e = {{ [j] -> exp(e[j] / {}) }}; }} : e / sum(e)",
            literal(element, 64)
        )
    };
    let zeros = format!("genarray([{m}], {})", literal(element, 0));
    g.line(format!(
        "{weights} = with {{ ([0] <= [i] < [{n}]) {row}; }} : genarray([{n}], {zeros});"
    ));
    g.line(format!(
        "{result} = {{ [i, j] -> {sum}({{ [p] -> {weights}[i, p] * {value} | [p] < [{m}] }}) | [i, j] < [{n}, {d}] }};"
    ));
    if is_exact {
        g.declare(result, element, shape, super::terms::LARGEST_EXACT);
    } else {
        g.line(format!("show_roughly({result});"));
    }
}

/// For each row, the first centre with the least product, found by a `for` loop.
pub fn nearest(g: &mut Generator) {
    let element = g.element_type();
    let [n, m, d] = &g.sizes(3, MOST_PRODUCTS)[..] else {
        unreachable!("three sizes were asked for")
    };
    let point = g.factor(element, vec![("i", n.clone()), ("p", d.clone())]);
    let centre = g.factor(element, vec![("c", m.clone()), ("p", d.clone())]);
    let (term, start) = (
        point.combine(g.operator(element), &centre).summand(d.value),
        literal(element, 99),
    );
    let distance = format!(
        "{}({{ [p] -> {} | [p] < [{}] }})",
        adder(element, false),
        term.text,
        d.text
    );
    let search = format!(
        "least = {start}; best = -1; for (c = 0; c < {}; c++) {{ far = {distance}; if (far < least) {{ least = far; best = c; }} }}",
        m.text
    );
    let all = format!(
        "with {{ ([0] <= [i] < [{0}]) {{ {search} }} : best; }} : genarray([{0}], 0)",
        n.text
    );
    g.define(Term::int(all), vec![n.value]);
}
