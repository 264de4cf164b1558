//! Steps that are variations on the idioms in `idioms.txt`, which composed nests seldom reach.

use itertools::Itertools;
use saccade_ir::Scalar;

use super::Generator;
use super::terms::literal;

const IDIOMS: &str = include_str!("idioms.txt");
const BOUND: f64 = 1e9;

fn all() -> Vec<String> {
    let code = |paragraph: &str| {
        paragraph
            .lines()
            .filter(|line| !line.starts_with('#'))
            .join("\n    ")
    };
    IDIOMS
        .split("\n\n")
        .map(code)
        .filter(|code| !code.is_empty())
        .collect()
}

/// The first choices of a step that writes this idiom on reals, with the first of all its options.
pub fn plainest(number: usize) -> Option<Vec<u32>> {
    let options = all().get(number)?.split("<<").count();
    Some([vec![number as u32, 1], vec![0; options]].concat())
}

pub fn idiom(g: &mut Generator) {
    let idiom = g.choices.pick(&all());
    let (element, name) = g
        .choices
        .pick(&[(Scalar::I32, "int"), (Scalar::F64, "double")]);
    let mut body = String::new();
    for piece in idiom.split("<<") {
        let (options, rest) = piece.split_once(">>").unwrap_or(("", piece));
        body += g.choices.pick(&options.split('@').collect_vec()).trim();
        body += rest;
    }
    // Integers stay exact if the elements then grow.
    if element == Scalar::I32 && g.choices.one_in(3) {
        body = bend(g, &body);
    }
    let body = body.replace("ZERO", &literal(element, 0));
    let [n, m] = [(); 2].map(|()| {
        let extent = g.choices.between(2, 38);
        g.known(extent)
    });
    let shapes = [
        vec![n.clone(), m.clone()],
        vec![n.clone(), m.clone()],
        vec![n],
        vec![m],
    ];
    let [a, b, x, y] = shapes.map(|shape| g.input(element, &shape));
    let (function, k) = (g.function_name(), g.choices.between(1, 3));
    let k = g.known(k).text;
    g.functions.push(format!("noinline {name}[n,m], {name}[n], {name}[m] {function}({name}[n,m] a, {name}[n,m] b, {name}[n] x, {name}[m] y, int k)\n{{\n    {body}\n    return (a, x, y);\n}}"));
    let results = [(); 3].map(|()| g.name("a"));
    g.line(format!(
        "{} = {function}({}, {}, {}, {}, {k});",
        results.join(", "),
        a.name,
        b.name,
        x.name,
        y.name
    ));
    for (result, like) in results.into_iter().zip([a, x, y]) {
        g.declare(result, element, like.shape, BOUND);
    }
}

/// Gives about half of the arrays a subscript that is not affine in the place of one index. It is no greater than the index.
fn bend(g: &mut Generator, body: &str) -> String {
    let index = g.choices.pick(&["i", "j"]);
    let bent = g
        .choices
        .pick(&["# / 2", "# % 3", "min(#, 4)", "max(# - 1, 0)"]);
    let bent = bent.replace('#', index);
    let mut body = body.to_owned();
    for array in ["a", "b", "x", "y", "z"] {
        if g.choices.one_in(2) {
            continue;
        }
        for shape in ["[#]", "[#,", "[i,#]", "[j,#]", "[p,#]"] {
            let [old, new] = [index, &bent].map(|at| array.to_owned() + &shape.replace('#', at));
            body = body.replace(&old, &new);
        }
    }
    body
}
