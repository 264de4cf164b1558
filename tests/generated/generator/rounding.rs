//! Steps whose arithmetic on reals rounds.

use super::Generator;
use super::elements::Scope;
use super::terms::{Term, literal};

/// Arithmetic that rounds, so that only the same code gives the same bits.
pub fn inexact(g: &mut Generator) {
    let (a, element) = (g.any_operand(), g.real_type());
    let scope = Scope::over(&a.extents(), &[&a]);
    let x = format!(
        "{} / {}",
        g.element(element, &scope, 1).at_most(20.0).text,
        literal(element, 7)
    );
    let one = literal(element, 1);
    let text = match g.choices.below(4) {
        0 => format!("sqrt(abs({x}))"),
        1 => format!("exp({x})"),
        2 => format!("log(abs({x}) + {one})"),
        _ => format!("sin({x}) * cos({x} + {one})"),
    };
    let all = scope
        .tabulate(
            &Term {
                text,
                element,
                bound: 20.0,
            },
            &a.extents(),
        )
        .text;
    let mean = format!("[sum({all}) / {}]", literal(element, a.count() + 1));
    let shown = g.choices.pick(&[all, mean]);
    g.line(format!("show_roughly({shown});"));
}

/// A value that rounds has several readers, and each may compute it anew. However it was rounded, they must all see
/// the same bits, so each of these claims holds exactly.
pub fn consumers(g: &mut Generator) {
    let (element, rank) = (g.real_type(), g.choices.pick(&[1, 2]));
    let mut shape = g.sizes(rank, 600);
    if shape.iter().any(|size| size.value == 0) {
        shape = vec![g.known(37)];
    }
    g.has_specials = false;
    let [x, z] = [(); 2].map(|()| g.input(element, &shape).name);
    let (scale, y, zero) = (g.name("s"), g.name("y"), literal(element, 0));
    let divisor = Term::int(g.known(7).text).cast(element);
    g.line(format!("{scale} = {} / {divisor};", literal(element, 3)));
    let function = g.choices.pick(&["exp", "sin", "cos"]);
    let value = g.choices.pick(&[
        format!("{x} * {scale}"),
        format!("{x} * {scale} + {z}"),
        format!("{z} - {x} * {scale} * {scale}"),
        format!("({x} + {scale}) * ({z} - {scale})"),
        format!("{x} * {scale} - {z} * {scale}"),
        format!("{x} / {divisor} * {scale}"),
        format!("{{ iv -> {function}({x}[iv] * {scale}) * {scale} | iv < shape({x}) }}"),
    ]);
    g.line(format!("{y} = {value};"));
    let flat = format!("reshape([prod(shape({y}))], {y})");
    for _ in 0..g.choices.between(1, 3) {
        let claim = g.choices.pick(&[
            format!("minval({y} - minval({y})) == {zero}"),
            format!("maxval({y} - maxval({y})) == {zero}"),
            format!("any({y} == maxval({y}))"),
            format!("all({y} - same({y}) == {zero})"),
            format!("all(reverse({y}) + reverse(-{y}) == {zero})"),
            format!("all({y} >= minval({y})) && any({y} <= minval({y}))"),
            format!("{flat}[first_at({flat}, maxval({y}))] - maxval({y}) == {zero}"),
        ]);
        g.line(format!("show(toi({claim}));"));
    }
}
