//! Steps that call the library on whole arrays.

use itertools::Itertools;

use super::terms::{Term, adder};
use super::{Generator, Size, values, vector};

pub fn elementwise(g: &mut Generator) {
    let a = g.any_operand();
    let other = if g.choices.one_in(3) {
        g.constant(a.element)
    } else {
        g.partner(&a).whole()
    };
    let result = a.whole().combine(g.operator(a.element), &other);
    let element = if g.choices.one_in(5) {
        g.element_type()
    } else {
        a.element
    };
    g.define(result.convert(element), a.shape);
}

pub fn slice(g: &mut Generator) {
    let a = g.any_operand();
    let function = g.choices.pick(&["drop", "take", "drop", "tile"]);
    let axes = if function == "tile" {
        a.shape.len()
    } else {
        a.shape.len() - g.choices.below(a.shape.len())
    };
    let (mut counts, mut starts, mut shape) = (Vec::new(), Vec::new(), a.shape.clone());
    for (axis, extent) in shape.iter_mut().enumerate().take(axes) {
        let lost = g.choices.pick(&[1, 2, 0, 3, 7]).min(*extent);
        *extent -= lost;
        let count = match function {
            "drop" => g.known(lost),
            _ if g.choices.one_in(2) => g.known(*extent),
            _ => a.extent(axis).minus(lost),
        };
        let from_end = function != "tile" && g.choices.one_in(2);
        counts.push(if from_end {
            Size {
                text: format!("-({})", count.text),
                value: -count.value,
            }
        } else {
            count
        });
        starts.push(Size::constant(g.choices.between(0, lost)));
    }
    let starts = if function == "tile" {
        format!("{}, ", vector(&starts))
    } else {
        String::new()
    };
    g.define(
        a.term(format!(
            "{function}({}, {starts}{})",
            vector(&counts),
            a.name
        )),
        shape,
    );
}

pub fn permute(g: &mut Generator) {
    let a = g.any_operand();
    let (name, axis, mut shape) = (&a.name, g.choices.below(a.shape.len()), a.shape.clone());
    let count = |g: &mut Generator| {
        let count = g.choices.pick(&[1, -1, 2, -3, 0, 11, -80, i32::MAX.into()]);
        g.known(count)
    };
    let text = match g.choices.below(7) {
        0 => format!("reverse({axis}, {name})"),
        1 | 2 => {
            shape.reverse();
            format!("transpose({name})")
        }
        3 => format!("rotate({axis}, {}, {name})", count(g).text),
        4 => format!(
            "rotate({}, {name})",
            vector(&shape.iter().map(|_| count(g)).collect_vec())
        ),
        5 => format!(
            "shift({axis}, {}, {}, {name})",
            count(g).text,
            g.constant(a.element).text
        ),
        _ => format!(
            "shift({}, {name})",
            vector(&shape.iter().map(|_| count(g)).collect_vec())
        ),
    };
    g.define(
        Term {
            bound: a.bound.max(9.0),
            ..a.term(text)
        },
        shape,
    );
}

pub fn reshape(g: &mut Generator) {
    let a = g.any_operand();
    let count = Size {
        text: format!("prod(shape({}))", a.name),
        value: a.count(),
    };
    let shape = match g.choices.below(3) {
        0 => vec![count],
        1 => a.extents().into_iter().rev().collect(),
        _ => {
            let divisor = g.choices.pick(
                &(1..=24)
                    .rev()
                    .filter(|divisor| count.value % divisor == 0)
                    .collect_vec(),
            );
            let columns = g.known(divisor);
            vec![
                Size {
                    text: format!("{} / {}", count.text, columns.text),
                    value: count.value / divisor,
                },
                columns,
            ]
        }
    };
    g.define(
        a.term(format!("reshape({}, {})", vector(&shape), a.name)),
        values(&shape),
    );
}

pub fn join(g: &mut Generator) {
    let a = g.any_operand();
    let (operator, axis) = g
        .choices
        .pick(&[("++", 0), ("++", 0), ("++^", a.shape.len() - 1)]);
    let b = if g.choices.one_in(2) {
        g.partner(&a)
    } else {
        let mut shape = a.extents();
        shape[axis] = g.size(9);
        g.input(a.element, &shape)
    };
    let mut shape = a.shape.clone();
    shape[axis] += b.shape[axis];
    let (a, b) = if g.choices.one_in(2) { (b, a) } else { (a, b) };
    g.define(a.whole().combine(operator, &b.whole()), shape);
}

/// Element by element, or between whole arrays.
pub fn choose(g: &mut Generator) {
    let a = g.any_operand();
    let b = g.partner(&a);
    let test = format!(
        "{} {} {}",
        a.name,
        g.comparison(),
        g.constant(a.element).text
    );
    let text = match g.choices.below(4) {
        0 => format!("where({test}, {}, {})", a.name, b.name),
        1 => format!("where({test}, {}, {})", g.constant(a.element).text, b.name),
        2 => format!("any({test}) ? reverse({}) : {}", a.name, b.name),
        _ => format!("all({test}) ? {} : {}", a.name, b.name),
    };
    g.define(
        Term {
            bound: a.bound.max(b.bound).max(9.0),
            ..a.term(text)
        },
        a.shape,
    );
}

/// A row or a column.
pub fn select(g: &mut Generator) {
    let a = g.operand(&[2, 3]);
    let (axis, mut shape) = (g.choices.below(2), a.shape.clone());
    if shape[axis] == 0 {
        return g.line(format!("show({});", a.name));
    }
    let at = g.choices.between(0, shape.remove(axis) - 1);
    let at = g.known(at).text;
    g.define(
        a.term(format!("{}[{}{at}]", a.name, ["", "., "][axis])),
        shape,
    );
}

/// One reduction or several, which may be fused.
pub fn reduce(g: &mut Generator) {
    let a = g.any_operand();
    for _ in 0..=g.choices.below(3) {
        let sum = adder(a.element, false);
        let function = if a.count() == 0 {
            sum
        } else {
            g.choices.pick(&[sum, "maxval", "minval"])
        };
        let elements = g
            .choices
            .pick(&[a.name.clone(), format!("transpose({})", a.name)]);
        let summand = a.term(elements).summand(a.count());
        let total = a.term(format!("{function}({})", summand.text));
        g.define(
            Term {
                bound: summand.bound * a.count() as f64,
                ..total
            },
            Vec::new(),
        );
    }
}

/// Functions that are not expanded, and borrow or own their argument.
pub fn call(g: &mut Generator) {
    let a = g.any_operand();
    let text = match g.choices.below(3) {
        0 if a.count() > 0 => {
            let index = a
                .shape
                .iter()
                .map(|extent| g.choices.between(0, extent - 1))
                .collect_vec();
            format!("poke({}, {index:?})", a.name)
        }
        1 => format!("hideShape({})", a.name),
        _ => format!("same({})", a.name),
    };
    g.define(
        Term {
            bound: a.bound.max(1.0),
            ..a.term(text)
        },
        a.shape,
    );
}
