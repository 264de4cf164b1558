//! Steps that update a matrix again and again from one of its rows.

use super::elements::{Scope, offset};
use super::loops::CARRIED_BOUND;
use super::terms::{Term, adder};
use super::{Array, Generator};

/// Each element is updated from a pivot row and column, which the updates change too. A row is kept from before.
pub fn in_loops(g: &mut Generator) {
    let (element, side) = (g.element_type(), g.size(18));
    let old = g.input(element, &[side.clone(), side.clone()]);
    let a = g.working_copy(&old);
    let mut scope = Scope::over(&[], &[]);
    let heads = ["k", "i", "j"].map(|index| g.counted(index, &side, &mut scope));
    let [own, column, row] =
        ["i, j", "i, k", "k, j"].map(|index| a.term(format!("{}[{index}]", a.name)));
    let (kept, is_kept) = (g.name("r"), g.choices.one_in(2));
    let row = if is_kept {
        a.term(format!("{kept}[j]"))
    } else {
        row
    };
    let row = g.snagged(row, &["k", "i", "j"].map(|index| (index, &side)));
    let value = own
        .combine(
            g.operator(element),
            &column.combine(g.operator(element), &row),
        )
        .at_most(CARRIED_BOUND);
    let [k, i, j] = heads;
    g.line(format!(
        "{k} {{ {kept} = {}[k]; {i} {j} {} = {}; }}",
        a.name, own.text, value.text
    ));
    g.finish(a);
}

/// The same with whole arrays, in one or two stages.
pub fn elimination(g: &mut Generator) {
    let (element, sizes) = (g.element_type(), g.sizes(2, 400));
    let old = g.input(element, &sizes);
    let a = g.working_copy(&old);
    let (first, by) = g.choices.pick(&[(0, 0), (0, 0), (1, -1), (0, 1)]);
    let iterations = format!("min({}, {}) - {}", sizes[0].text, sizes[1].text, by.max(0));
    let pivot = offset("k", by);
    let stages: Vec<_> = (0..g.choices.pick(&[1, 1, 2]))
        .map(|_| stage(g, &a, &pivot))
        .collect();
    g.line(format!(
        "for (k = {first}; k < {iterations}; k++) {{ {} }}",
        stages.join(" ")
    ));
    g.finish(a);
}

fn stage(g: &mut Generator, a: &Array, pivot: &str) -> String {
    let (name, [m, n]) = (&a.name, [0, 1].map(|axis| a.extent(axis).text));
    let mut before = String::new();
    let [row, column] =
        [(format!("{pivot}, j"), "j", &n), ("i, k".into(), "i", &m)].map(|(at, index, extent)| {
            let read = a.term(format!("{name}[{at}]"));
            if !g.choices.one_in(3) {
                return read;
            }
            // A fold keeps the vector from being folded into its readers.
            let (vector, term) = (g.name("v"), read.summand(70));
            let element = format!(
                "{}({{ [p] -> {} | [p] < [{n}] }})",
                adder(a.element, false),
                term.text
            );
            before +=
                &format!("{vector} = {{ [{index}] -> {element} | [{index}] < [{extent}] }}; ");
            Array {
                bound: term.bound * 70.0,
                ..a.clone()
            }
            .term(format!("{vector}[{index}]"))
            .at_most(CARRIED_BOUND)
        });
    let own = a.term(format!("{name}[i, j]"));
    let [rows, columns] = [0, 1].map(|axis| a.extent(axis));
    let (column, row) = match g.choices.below(3) {
        0 => (g.snagged(column, &[("i", &rows)]), row),
        _ => (column, g.snagged(row, &[("j", &columns), ("k", &rows)])),
    };
    let value = own
        .combine(
            g.operator(a.element),
            &column.combine(g.operator(a.element), &row),
        )
        .at_most(CARRIED_BOUND);
    let [lower, upper] = match g.choices.below(5) {
        0 | 1 => {
            return format!(
                "{before}{name} = {{ [i, j] -> {} | [i, j] < [{m}, {n}] }};",
                value.text
            );
        }
        2 => ["k + 1, k + 1".to_owned(), format!("{m}, {n}")],
        3 => ["k + 1, k".to_owned(), format!("{m}, k + 1")],
        _ => ["k, 0".to_owned(), format!("{m}, {n}")],
    };
    format!(
        "{before}{name} = with {{ ([{lower}] <= [i, j] < [{upper}]) : {}; }} : modarray({name});",
        value.text
    )
}

/// Gaussian elimination in plain loops: each row below the pivot is changed in several steps, in any order.
pub fn by_rows(g: &mut Generator) {
    let (element, side) = (g.element_type(), g.size(18));
    let [a, b] = [2, 1].map(|rank| {
        let old = g.input(element, &vec![side.clone(); rank]);
        g.working_copy(&old)
    });
    let (n, factor, from) = (
        &side.text,
        g.name("f"),
        g.choices.pick(&["k + 1", "k", "0"]),
    );
    let read = |array: &Array, index: &str| array.term(format!("{}[{index}]", array.name));
    let mut change = |own: Term, pivot: Term| {
        let by = g
            .choices
            .pick(&[a.term(factor.clone()), read(&a, "i, k"), read(&b, "i")]);
        let value = own
            .combine(
                g.operator(element),
                &by.combine(g.operator(element), &pivot),
            )
            .at_most(CARRIED_BOUND);
        format!("{} = {};", own.text, value.text)
    };
    let mut steps = vec![
        format!(
            "for (j = {from}; j < {n}; j++) {}",
            change(read(&a, "i, j"), read(&a, "k, j"))
        ),
        change(read(&a, "i, k"), read(&a, "k, k")),
        change(read(&b, "i"), read(&b, "k")),
    ];
    steps.truncate(g.choices.pick(&[1, 2, 3, 3]));
    let iteration = g.choices.below(steps.len());
    steps.rotate_left(iteration);
    let (first, start) = (
        g.choices.pick(&["k + 1", "k + 1", "k + 1", "k"]),
        read(&a, "i, k").text,
    );
    let steps = steps.join(" ");
    g.line(format!("for (k = 0; k < {n}; k++) for (i = {first}; i < {n}; i++) {{ {factor} = {start}; {steps} }}"));
    [a, b].into_iter().for_each(|array| g.finish(array));
}
