//! Steps that are contractions over a triangle, or symmetric ones.

use super::elements::{Scope, offset};
use super::kernels::MOST_PRODUCTS;
use super::terms::{Term, literal};
use super::{Generator, Size, values};

/// The sizes of the rows and columns, that of the fold, and the fold's operator and element.
fn product(g: &mut Generator) -> (Vec<Size>, Size, &'static str, Term) {
    let (element, mut outer) = (g.element_type(), g.sizes(3, MOST_PRODUCTS));
    outer.rotate_left(g.choices.below(3));
    let depth = outer.remove(0);
    let left = g.factor(element, vec![("i", outer[0].clone()), ("p", depth.clone())]);
    let right = g.factor(element, vec![("j", outer[1].clone()), ("p", depth.clone())]);
    let (reducer, joiner) = if g.choices.one_in(3) {
        (g.reducer(element, false), g.operator(element))
    } else {
        ("+", "*")
    };
    let right = g.snagged(right, &[("j", &outer[1]), ("p", &depth)]);
    let term = left.combine(joiner, &right).summand(depth.value);
    (outer, depth, reducer, term)
}

fn fold([lower, upper]: [&str; 2], reducer: &str, start: &str, term: &Term, depth: &Size) -> Term {
    let text = format!(
        "(with {{ ([{lower}] <= [p] < [{upper}]) : {}; }} : fold({reducer}, {start}))",
        term.text
    );
    Term {
        text,
        element: term.element,
        bound: term.bound * depth.value as f64 + 9.0,
    }
}

fn near(g: &mut Generator, index: &str) -> String {
    offset(index, g.choices.pick(&[0, 0, 1, -1, 4, -7]))
}

fn define(g: &mut Generator, element: &Term, outer: &[Size]) {
    g.define(
        Scope::over(outer, &[]).tabulate(element, outer),
        values(outer),
    );
}

/// The fold is computed on one side of a diagonal. One of its operands may exist only there.
pub fn half(g: &mut Generator) {
    let (outer, depth, reducer, mut term) = product(g);
    let (index, other) = g.choices.pick(&[("i", "j"), ("j", "i")]);
    let mut condition = format!(
        "{index} {} {}",
        g.choices.pick(&["<", "<=", ">", ">="]),
        near(g, other)
    );
    if g.choices.one_in(3) {
        let extent =
            outer[usize::from(index == "j")].minus(outer[usize::from(index == "j")].value.min(2));
        let shifted = g.input(term.element, &[extent]);
        term = term
            .combine("+", &shifted.term(format!("{}[{index} - 2]", shifted.name)))
            .summand(depth.value);
        condition = format!("{index} >= {other} + 2");
    }
    let (start, otherwise) = (g.constant(term.element).text, g.constant(term.element).text);
    let total = fold(["0", &depth.text], reducer, &start, &term, &depth);
    define(
        g,
        &Term {
            text: format!("({condition} ? {} : {otherwise})", total.text),
            ..total
        },
        &outer,
    );
}

/// An end of the fold moves with the row, by its bounds or by a condition.
pub fn ragged(g: &mut Generator) {
    let (outer, depth, reducer, term) = product(g);
    let row = g.choices.pick(&["i", "i", "2 * i", "9 - i"]);
    let (end, start, neutral) = (
        near(g, row),
        g.constant(term.element).text,
        // A factor of 0 would let the compiler leave out the terms, with the faults planted in them.
        literal(term.element, (reducer == "*").into()),
    );
    let total = match g.choices.below(4) {
        0 => fold(
            ["0", &format!("min({}, {end})", depth.text)],
            reducer,
            &start,
            &term,
            &depth,
        ),
        1 => fold(
            [&format!("max(0, {end})"), &depth.text],
            reducer,
            &start,
            &term,
            &depth,
        ),
        arm => {
            let (own, sign) = (&term.text, g.choices.pick(&["<", "<=", ">", ">="]));
            let arms = if arm == 2 {
                format!("{own} : {neutral}")
            } else {
                format!("{neutral} : {own}")
            };
            let term = Term {
                text: format!("(p {sign} {end} ? {arms})"),
                ..term.clone()
            };
            fold(
                ["0", &depth.text],
                reducer,
                if g.choices.one_in(4) {
                    &start
                } else {
                    &neutral
                },
                &term,
                &depth,
            )
        }
    };
    define(g, &total, &outer);
}

/// Both operands are rows of one array, joined by an operator that may or may not commute.
pub fn symmetric(g: &mut Generator) {
    let (element, side) = (g.element_type(), g.size(30));
    let depth = g.size(MOST_PRODUCTS / (side.value * side.value).max(1));
    let rows = g.input(element, &[side.clone(), depth.clone()]);
    let [left, right] = ["i", "j"].map(|row| rows.term(format!("{}[{row}, p]", rows.name)));
    let mut term = left.combine(g.operator(element), &right);
    if g.choices.one_in(3) {
        term = term.combine("*", &term);
    }
    let start = g.constant(element).text;
    let mut total = fold(
        ["0", &depth.text],
        "+",
        &start,
        &term.summand(depth.value),
        &depth,
    );
    if g.choices.one_in(2) {
        total = total.combine(
            g.operator(element),
            &Term::int("(i - 2 * j)".into()).convert(element),
        );
    }
    define(g, &total, &[side.clone(), side]);
}
