//! Steps on arrays of structs, whose fields later steps may read.

use saccade_ir::Scalar;

use super::elements::Scope;
use super::loops::CARRIED_BOUND;
use super::terms::Term;
use super::{Array, Generator, vector};

/// Makes an array of the prelude's `Pair`, works on it whole or in loops, and takes it apart again.
pub fn pairs(g: &mut Generator) {
    let a = g.operand(&[1, 1, 2]);
    let (shape, name) = (a.extents(), g.name("p"));
    let scope = Scope::over(&shape, &[&a]);
    let (index, first) = (scope.names(), pair(g, &scope));
    g.line(format!(
        "{name} = {{ {index} -> {first} | {index} < {} }};",
        vector(&shape)
    ));
    for _ in 0..g.choices.between(1, 2) {
        let statement = change(g, &name, &a, &scope);
        g.line(statement);
    }
    if g.choices.one_in(3) {
        let total = g.name("p");
        let all = format!("with {{ (0 * shape({name}) <= iv < shape({name})) : {name}[iv]; }}");
        g.line(format!("{total} = {all} : fold(joined, Pair{{}});"));
        g.line(format!(
            "show({total}.count); show({total}.weight); show({total}.ends);"
        ));
    }
    // No change more than doubles a weight, but for a running sum.
    let bound = 4.0 * CARRIED_BOUND * (a.count() as f64 + 1.0).powi(2);
    g.define(Term::int(format!("{name}.count")), a.shape.clone());
    g.define(
        Term {
            text: format!("{name}.weight"),
            element: Scalar::F64,
            bound,
        },
        a.shape.clone(),
    );
    g.define(
        Term::int(format!("{name}.ends")),
        [&a.shape[..], &[2]].concat(),
    );
}

fn pair(g: &mut Generator, scope: &Scope) -> String {
    let [count, end] = [(); 2].map(|()| g.element(Scalar::I32, scope, 0).text);
    let weight = g.element(Scalar::F64, scope, 1).at_most(CARRIED_BOUND).text;
    match g.choices.below(4) {
        0 => format!("Pair{{.weight = {weight}}}"),
        _ => format!("Pair{{{count}, {weight}, [{end}, i]}}"),
    }
}

fn change(g: &mut Generator, name: &str, a: &Array, whole: &Scope) -> String {
    let (shape, index) = (a.extents(), whole.names());
    let (heads, scope) = g.nest(&shape, &[a]);
    let own = format!("{name}{index}");
    let before = format!(
        "{name}[max(i - 1, 0){}]",
        if shape.len() == 2 { ", j" } else { "" }
    );
    let each = |element: String| {
        format!(
            "{name} = {{ {index} -> {element} | {index} < {} }};",
            vector(&shape)
        )
    };
    match g.choices.below(9) {
        0 => format!(
            "{name} = {};",
            g.choices
                .pick(&["reverse(@)", "rotate([1], @)", "same(@)"])
                .replace('@', name)
        ),
        1 => format!("{name}.count = {name}.count + toi({name}.weight);"),
        2 => each(format!("joined({own}, {before})")),
        3 => each(format!(
            "({} ? {own} : {})",
            g.condition(whole),
            pair(g, whole)
        )),
        4 => format!("{heads} {own} = joined({own}, {});", pair(g, &scope)),
        5 => format!("{heads} {own} = joined({before}, {});", pair(g, &scope)),
        6 => format!("{heads} {{ {own}.count += {before}.ends[1]; {own}.weight = tod(i); }}"),
        7 => format!(
            "{heads} if ({}) {own}.ends[i % 2] = {own}.count;",
            g.condition(&scope)
        ),
        _ => {
            format!(
                "{heads} {{ held = {own}; for (t = 0; t < 3; t++) held.count += held.ends[0] * t; {own} = held; }}"
            )
        }
    }
}
