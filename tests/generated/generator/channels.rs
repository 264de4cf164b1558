//! Steps on images whose last axis is a few channels.

use itertools::Itertools;

use super::elements::Scope;
use super::terms::literal;
use super::{Array, Generator, Size, values, vector};

/// Cells of a few channels that are all, or all but one, computed alike from two neighbours.
pub fn cells(g: &mut Generator) {
    let (element, count) = (g.element_type(), g.choices.between(2, 4));
    let mut shape = g.sizes(2, 400);
    shape[1] = Size {
        text: format!("{} + 1", shape[1].text),
        value: shape[1].value + 1,
    };
    let a = g.input(element, &[&shape[..], &[Size::constant(count)]].concat());
    shape[1] = shape[1].minus(1);
    let (operators, weight) = ([(); 2].map(|()| g.operator(element)), g.constant(element));
    let odd = g.choices.between(0, 4 * count);
    let channel = |c: i64| {
        let [left, right] = [("j", c), ("j + 1", if c == odd { 0 } else { c })];
        let [left, right] = [left, right].map(|(j, c)| a.term(format!("{}[i, {j}, {c}]", a.name)));
        left.combine(operators[0], &right.combine(operators[1], &weight))
    };
    let cell = channel(0).with_text(format!(
        "[{}]",
        (0..count).map(|c| channel(c).text).join(", ")
    ));
    g.define(
        Scope::over(&shape, &[]).tabulate(&cell, &shape),
        [values(&shape), vec![count]].concat(),
    );
}

/// A window that slides along each row, with some rule at the borders; once, or in a loop.
pub fn window(g: &mut Generator) {
    let (element, count) = (g.element_type(), g.choices.pick(&[1, 2, 3, 3, 3, 4, 5, 12]));
    let mut shape = g.sizes(2, 1200 / count);
    shape.push(g.known(count));
    let start = g.input(element, &shape);
    let a = Array {
        name: g.name("a"),
        ..start.clone()
    };
    let (name, zero, radius) = (&a.name, literal(element, 0), g.choices.between(0, 2));
    let (radius, [m, n, channels]) = (
        g.known(radius).text,
        [0, 1, 2].map(|axis| a.extent(axis).text),
    );
    let (row, column) = (
        g.choices.pick(&["i", "max(i - 1, 0)"]),
        format!("j + q - {radius}"),
    );
    let (style, is_by_cells) = (g.choices.below(4), g.choices.one_in(3));
    let (channel, zero) = if is_by_cells {
        ("", format!("genarray([{channels}], {zero})"))
    } else {
        (", c", zero)
    };
    let at = |column: &str| format!("{name}[{row}, {column}{channel}]");
    let read = match style {
        0 => at(&format!("mod({column}, {n})")),
        1 => at(&format!("max(0, min({column}, {n} - 1))")),
        2 => format!("{column} >= 0 && {column} < {n} ? {} : {zero}", at(&column)),
        _ => at(&column),
    };
    let mut sum =
        format!("(with {{ ([0] <= [q] < [2 * {radius} + 1]) : {read}; }} : fold(+, {zero}))");
    if style == 3 {
        sum = format!("j >= {radius} && j < {n} - {radius} ? {sum} : {name}[i, j{channel}]");
    }
    let bound = if is_by_cells {
        format!("[{m}, {n}]")
    } else {
        vector(&a.extents())
    };
    let step = format!("{name} = {{ [i, j{channel}] -> {sum} | [i, j{channel}] < {bound} }};");
    let iterations = g.choices.pick(&[1, 1, 4]);
    g.line(format!("{name} = {};", start.name));
    g.line(if iterations == 1 {
        step
    } else {
        format!("for (t = 0; t < {iterations}; t++) {step}")
    });
    g.declare(a.name, element, a.shape, a.bound * 5f64.powi(iterations));
}
