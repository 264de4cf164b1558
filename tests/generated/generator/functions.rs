//! Steps that pass functions: by name, as operators, and anonymous ones that capture variables.

use super::loops::CARRIED_BOUND;
use super::terms::Term;
use super::{Array, Generator};

/// A variable for an anonymous function to capture.
fn captured(g: &mut Generator, a: &Array) -> Term {
    let (name, value) = (g.name("c"), g.constant(a.element));
    g.line(format!("{name} = hideValue({}, {});", value.text, g.names));
    value.with_text(name)
}

/// An expression of the parameter `x`, which may read an array that it captures.
fn body(g: &mut Generator, a: &Array, x: &Term) -> Term {
    let (scalar, count) = (captured(g, a), a.count());
    let mut value = x.combine(g.operator(a.element), &scalar);
    if count > 0 && g.choices.one_in(3) {
        let flat = format!("reshape([{count}], {})", a.name);
        let element = a.term(format!(
            "{flat}[mod({}, {count})]",
            x.cast(saccade_ir::Scalar::I32)
        ));
        value = value.combine(g.operator(a.element), &element);
    }
    if g.choices.one_in(3) {
        value = value.either(&format!("x {} {}", g.comparison(), scalar.text), x);
    }
    value
}

pub fn map(g: &mut Generator) {
    let a = g.any_operand();
    let (name, x) = (&a.name, a.term("x".into()));
    let carried = Term {
        bound: a.bound.max(CARRIED_BOUND),
        ..x.clone()
    };
    let result = match g.choices.below(4) {
        0 => {
            let value = body(g, &a, &x);
            value.with_text(format!("map(x -> {}, {name})", value.text))
        }
        1 => {
            let other = g.partner(&a);
            let value = body(g, &a, &x).combine(g.operator(a.element), &other.term("y".into()));
            value.with_text(format!(
                "map((x, y) -> {}, {name}, {})",
                value.text, other.name
            ))
        }
        2 => {
            let (value, count) = (
                body(g, &a, &carried).at_most(CARRIED_BOUND),
                g.choices.between(0, 3),
            );
            let count = g.known(count).text;
            carried.with_text(format!(
                "map(z -> iterated(x -> {}, {count}, z), {name})",
                value.text
            ))
        }
        _ => {
            let value = carried.combine(
                g.operator(a.element),
                &carried.with_text("reverse(x)".into()),
            );
            carried.with_text(format!(
                "twice(x -> {}, {name})",
                value.at_most(CARRIED_BOUND).text
            ))
        }
    };
    g.define(result, a.shape.clone());
}

pub fn reduce_or_scan(g: &mut Generator) {
    let a = g.operand(&[1]);
    let (operator, start, elements) = (
        g.reducer(a.element, true),
        captured(g, &a),
        a.whole().summand(a.count()),
    );
    let function = match g.choices.one_in(2) {
        false => operator.to_owned(),
        true => {
            let [x, y] = ["x", "y"].map(|name| Term {
                bound: 0.0,
                ..a.term(name.into())
            });
            format!("(x, y) -> {}", x.combine(operator, &y).text)
        }
    };
    let (name, shape) = g
        .choices
        .pick(&[("scan", a.shape.clone()), ("reduce", Vec::new())]);
    let text = format!("{name}({function}, {}, {})", start.text, elements.text);
    g.define(
        Term {
            bound: elements.bound * a.count() as f64 + 9.0,
            ..a.term(text)
        },
        shape,
    );
}
