//! Hints for those who come from NumPy: the SaC way of what they are likely to write.

use saccade_syntax::ast::TypeBound;

use crate::declare::{Definitions, Elem, Function, Shape};

/// NumPy's and Python's names, each with what to write in SaC.
const FUNCTIONS: &[(&[&str], &str)] = &[
    (
        &["roll"],
        "`rotate([count], a)`, or `rotate(axis, count, a)`",
    ),
    (&["len"], "`shape(a)[0]`"),
    (&["ndim"], "`dim(a)`"),
    (
        &["arange", "range"],
        "`iota(n)`, or `first + step * iota(n)`",
    ),
    (
        &["array", "asarray"],
        "the elements in brackets, as in `[[1, 2], [3, 4]]`",
    ),
    (&["full"], "`genarray(shp, value)`"),
    (
        &["zeros_like", "ones_like", "full_like", "empty_like"],
        "`genarray(shape(a), value)`",
    ),
    (
        &["concatenate", "vstack", "hstack"],
        "`a ++ b` for the first axis, or `a ++^ b` for the last",
    ),
    (&["stack"], "`[a, b]`"),
    (&["flip"], "`a[::-1]`"),
    (
        &["copy"],
        "`b = a;`: arrays are values, so a change to one never shows in the other",
    ),
    (&["amax"], "`maxval(a)`"),
    (&["amin"], "`minval(a)`"),
    (&["maximum"], "`max(a, b)`"),
    (&["minimum"], "`min(a, b)`"),
    (&["power"], "`pow(a, b)`, with `use Elementary: all;`"),
    (&["ravel"], "`Axes::flatten(a)`"),
    (&["std"], "`Statistics::stddev(a)`"),
    (&["var"], "`Statistics::variance(a)`"),
    (&["argsort"], "`Sort::grade(v)`"),
    (&["nonzero", "flatnonzero"], "`Indexing::which(p)`"),
    (&["eye"], "`LinearAlgebra::identity(n)`"),
    (&["inv"], "`LinearAlgebra::inverse(m)`"),
    (&["det"], "`LinearAlgebra::determinant(m)`"),
    (&["norm"], "`sqrt(sum(v * v))`, with `use Math: all;`"),
    (&["diff"], "`v[1:] - v[:-1]`"),
    (&["percentile"], "`Data::quantile(a, 0.5)`, for 50"),
    (&["count_nonzero"], "`sum(toi(a != 0))`"),
    (&["isfinite"], "`Elementary::finite(a)`"),
    (&["arctan2"], "`Elementary::atan2(y, x)`"),
    (
        &["arcsin", "arccos", "arctan"],
        "`asin`, `acos` or `atan`, with `use Elementary: all;`",
    ),
    (&["append"], "`v ++ [x]`"),
    (&["diag"], "`{ [i] -> m[i, i] }`"),
    (&["trace"], "`sum({ [i] -> m[i, i] })`"),
    (
        &["meshgrid"],
        "the function of the grid itself, as in `{ [i, j] -> x[i] * y[j] }`",
    ),
    (
        &["einsum"],
        "the sum itself, as in `{ [i, j] -> sum(a[i, :] * b[:, j]) }`",
    ),
    (&["rand"], "`RandomArray::uniform(seed, shp)`"),
    (&["randn"], "`RandomArray::normal(seed, shp)`"),
    (&["loadtxt", "genfromtxt"], "`Csv::readCsv(name)`"),
    (&["savetxt"], "`Csv::writeCsv(name, table)`"),
    (&["outer"], "`{ [i, j] -> u[i] * v[j] }`"),
];

const VALUES: &[(&[&str], &str)] = &[
    (&["True"], "`true`"),
    (&["False"], "`false`"),
    (
        &["None", "newaxis"],
        "`reshape(shp, a)` to add an axis, or `Shaping::broadcast(shp, a)` to stretch one",
    ),
    (&["inf"], "`Shaping::infinity()`"),
];

const ATTRIBUTES: &[(&[&str], &str)] = &[
    (&["shape"], "`shape(a)`"),
    (&["ndim"], "`dim(a)`"),
    (&["size"], "`Shaping::size(a)`"),
    (&["T"], "`transpose(a)`"),
];

fn look_up(table: &[(&[&str], &str)], name: &str) -> Option<String> {
    let (_, equivalent) = table.iter().find(|(names, _)| names.contains(&name))?;
    Some(format!("help: in SaC, write {equivalent}"))
}

pub fn for_function(name: &str) -> Option<String> {
    look_up(FUNCTIONS, name)
}

pub fn for_value(name: &str) -> Option<String> {
    look_up(VALUES, name)
}

pub fn for_attribute(name: &str) -> Option<String> {
    look_up(ATTRIBUTES, name)
}

/// For a call that no instance of a known function takes.
pub fn for_call(name: &str, arguments: &[Elem]) -> Option<String> {
    const POWER: &str =
        "help: a power is written `pow(a, b)`, with `use Elementary: all;`; a square is `a * a`";
    Some(match (name, arguments) {
        ("*", [_]) => POWER.to_owned(),
        ("^", [a, b]) if a.satisfies(TypeBound::Real) || b.satisfies(TypeBound::Real) => {
            POWER.to_owned()
        }
        ("max" | "min", [_]) => {
            format!(
                "help: `{name}` takes two arrays; for the elements of one, write `{name}val(a)`"
            )
        }
        ("where", [_]) => {
            "help: for the places where `p` holds, write `Indexing::which(p)`".to_owned()
        }
        ("<" | "<=" | ">" | ">=", [Elem::BOOL, b]) if b.satisfies(TypeBound::Number) => {
            "help: comparisons do not chain; write `a < x && x < b`, or `&` for arrays".to_owned()
        }
        ("reshape" | "take" | "drop", [a, Elem::INT]) if *a != Elem::INT => {
            format!("help: the array comes last, as in `{name}([2, 3], a)`")
        }
        ("%", [a, _]) if a.satisfies(TypeBound::Real) => {
            "help: the remainder of reals is `Math::fmod(a, b)`".to_owned()
        }
        _ => return None,
    })
}

/// Whether a function of the library works along an axis, which it takes first.
pub fn takes_axis_first(function: &Function) -> bool {
    function
        .syntax
        .signature
        .parameters
        .first()
        .is_some_and(|parameter| parameter.name.text == "axis")
}

impl Definitions<'_> {
    /// For an array that is passed where a function of the library takes a scalar.
    pub fn scalar_hint(&self, function: &Function, position: usize) -> Option<String> {
        let (module, name) = (&self.modules[function.module.index()], function.name());
        if !module.in_library || function.signature.parameters[position].plain != Shape::SCALAR {
            None
        } else if position == 0 && takes_axis_first(function) {
            Some(format!("the axis comes first, as in `{name}(0, a)`"))
        } else if module.name == "Math" {
            Some(format!(
                "for arrays, add `use Elementary: all;` or write `Functional::map({name}, a)`"
            ))
        } else {
            None
        }
    }
}
