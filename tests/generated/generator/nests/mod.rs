//! A step that is a nest of `for` loops as users write them, composed of motifs.
//!
//! The nest is made with its extents left open. A trial run then picks extents that are quick enough, and an element
//! type in which all its arithmetic is exact. So no remainder that keeps reals small hides a sum from the optimiser.

mod bending;
mod motifs;
mod parts;
mod recurrences;
mod spelling;
mod tree;
mod trial;

use itertools::Itertools;
use saccade_ir::Scalar;

use self::parts::{Builder, Scope, TIME};
use self::spelling::Speller;
use self::tree::{Int, Nest, Place, Role, Statement, Value, Variable};
use super::terms::{LARGEST_EXACT, Term, literal};
use super::{Generator, MOST_ELEMENTS, Size, values, vector};

const LARGEST_EXACT_DOUBLE: f64 = 4e15;

pub fn nest(g: &mut Generator) {
    let wanted = g.element_type();
    let (dimensions, spoils) = (g.choices.pick(&[1, 3, 2]), g.choices.pick(&[0, 0, 12, 5]));
    let (is_flat, count) = (g.choices.one_in(5), g.choices.pick(&[1, 1, 1, 2, 2, 3]));
    let is_real = wanted.is_real();
    let mut builder = Builder {
        g,
        nest: Nest::default(),
        dimensions,
        spoils,
        is_real,
        is_flat,
        needs_elements: false,
    };
    let body = motifs::block(&mut builder, &Scope::default(), count);
    let Builder {
        nest,
        needs_elements,
        ..
    } = builder;
    let mut nest = Nest { body, ..nest };
    if g.choices.one_in(6) {
        bending::bend(g, &mut nest);
    }

    let (extents, largest) = extents(g, &nest, if needs_elements { 2 } else { 0 });
    let element = match wanted {
        Scalar::F32 | Scalar::F64 if largest > LARGEST_EXACT_DOUBLE => Scalar::I64,
        Scalar::F32 if largest > LARGEST_EXACT => Scalar::F64,
        _ => wanted,
    };
    let mut sizes = extents.iter().map(|&extent| g.known(extent)).collect_vec();
    if g.may_plant {
        plant(g, &mut nest, &mut sizes);
    }
    write(g, &nest, element, &sizes);
    for variable in nest
        .variables
        .iter()
        .filter(|variable| variable.role == Role::Output)
    {
        g.declare(
            variable.name.clone(),
            element,
            values(&shape(variable, &sizes)),
            largest + 8.0,
        );
    }
    for counter in nest.counters {
        g.declare(counter, Scalar::I32, Vec::new(), f64::INFINITY);
    }
}

/// The extent of each dimension, and the size of the nest's largest value.
fn extents(g: &mut Generator, nest: &Nest, least: i64) -> (Vec<i64>, f64) {
    let mut extent = || {
        if g.choices.one_in(12) {
            g.choices.between(0, 2)
        } else {
            g.choices.between(5, 70)
        }
    };
    let mut extents = (0..TIME).map(|_| extent()).collect_vec();
    extents.push(g.choices.pick(&[2, 3, 5, 9, 1, 0]));
    loop {
        extents[..TIME]
            .iter_mut()
            .for_each(|extent| *extent = least.max(*extent));
        let count = |variable: &Variable| {
            variable
                .axes
                .iter()
                .map(|&axis| extents[axis])
                .product::<i64>()
        };
        if nest
            .variables
            .iter()
            .all(|variable| count(variable) <= MOST_ELEMENTS)
            && let Some(largest) = trial::largest_value(nest, &extents)
        {
            return (extents, largest);
        }
        let longest = extents.iter_mut().max().expect("there are dimensions");
        *longest = *longest * 3 / 4;
    }
}

fn shape(variable: &Variable, sizes: &[Size]) -> Vec<Size> {
    let shape = variable
        .axes
        .iter()
        .map(|&axis| sizes[axis].clone())
        .collect_vec();
    if !variable.is_flat {
        return shape;
    }
    vec![Size {
        text: shape.iter().map(|size| &size.text).join(" * "),
        value: values(&shape).iter().product(),
    }]
}

/// The last statement that stores into an output also reads a vector that is too short for one of its loops.
fn plant(g: &mut Generator, nest: &mut Nest, sizes: &mut Vec<Size>) {
    let mut block = &mut nest.body;
    let mut heads = Vec::new();
    let (place, operator, value) = loop {
        match block.last_mut() {
            Some(Statement::Loop(head, body)) => {
                heads.push(head.clone());
                block = body;
            }
            Some(Statement::Assign {
                place,
                operator,
                value,
            }) => break (place, *operator, value),
            _ => return,
        }
    };
    // An error may be dropped with a value that is overwritten, or that `latest` does not need.
    heads.retain(|head| {
        operator.is_some() || place.subscripts.contains(&Int::Name(head.index.clone()))
    });
    if heads.is_empty()
        || operator == Some("latest")
        || nest.variables[place.variable].role != Role::Output
    {
        return;
    }
    let head = g.choices.pick(&heads);
    sizes.push(g.short_of(&sizes[head.dimension]));
    let short = Place {
        variable: nest.variables.len(),
        subscripts: vec![Int::Name(head.index)],
    };
    // Its elements are zeros, which leave the sizes of all values as they were.
    let (name, axes) = (g.name("w"), vec![sizes.len() - 1]);
    nest.variables.push(Variable {
        name,
        role: Role::Input,
        axes,
        is_flat: false,
        starts_at_zero: true,
    });
    *value = std::mem::replace(value, Value::Constant(0)).with("+", short.read());
}

/// Writes the nest in place, or as a function whose extents are shape patterns or parameters of their own.
fn write(g: &mut Generator, nest: &Nest, element: Scalar, sizes: &[Size]) {
    let named = |text: &str, names: &[String]| {
        names
            .iter()
            .enumerate()
            .fold(text.to_owned(), |text, (axis, name)| {
                text.replace(&format!("${axis}"), name)
            })
    };
    let given = sizes.iter().map(|size| size.text.clone()).collect_vec();
    let outer = nest
        .variables
        .iter()
        .filter(|variable| variable.role != Role::Local)
        .collect_vec();
    for variable in &outer {
        let shape = shape(variable, sizes);
        let start = match (variable.starts_at_zero, shape.is_empty()) {
            (true, true) => literal(element, 0),
            (false, true) => Term::constant(element, 3).text,
            (true, false) if variable.role == Role::Input => {
                format!("stored_zeros({}, {})", literal(element, 0), shape[0].text)
            }
            (true, false) => format!("genarray({}, {})", vector(&shape), literal(element, 0)),
            (false, false) => g.noise(element, &shape),
        };
        g.line(format!("{} = {start};", variable.name));
    }
    for table in &nest.tables {
        g.line(format!(
            "{} = {};",
            table.name,
            named(&table.source, &given)
        ));
    }

    let uses_while = g.choices.one_in(6);
    let mut lines = nest
        .counters
        .iter()
        .map(|counter| format!("{counter} = 0;"))
        .collect_vec();
    let mut speller = Speller {
        nest,
        element,
        choices: &mut g.choices,
        uses_while,
        lines: Vec::new(),
    };
    speller.block(&nest.body, 0);
    lines.extend(speller.lines);
    if !g.choices.one_in(2) {
        g.statements
            .extend(lines.iter().map(|line| named(line, &given)));
        return;
    }

    let own = (0..sizes.len())
        .map(|axis| format!("d{axis}"))
        .collect_vec();
    let base = element.source_name();
    let has_patterns = g.choices.one_in(2);
    let type_of = |variable: &Variable, has_pattern: bool| {
        let extent = |&axis: &usize| if has_pattern { own[axis].as_str() } else { "." };
        match variable.axes.len() {
            0 => base.to_owned(),
            _ if variable.is_flat => format!("{base}[.]"),
            _ => format!("{base}[{}]", variable.axes.iter().map(extent).join(", ")),
        }
    };
    let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
    for axis in 0..sizes.len() {
        if !has_patterns
            || !outer
                .iter()
                .any(|variable| !variable.is_flat && variable.axes.contains(&axis))
        {
            parameters.push(format!("int {}", own[axis]));
            arguments.push(&given[axis]);
        }
    }
    parameters.extend(
        outer
            .iter()
            .map(|variable| format!("{} {}", type_of(variable, has_patterns), variable.name)),
    );
    arguments.extend(outer.iter().map(|variable| &variable.name));
    parameters.extend(
        nest.tables
            .iter()
            .map(|table| format!("int[.] {}", table.name)),
    );
    arguments.extend(nest.tables.iter().map(|table| &table.name));
    let outputs = outer
        .iter()
        .filter(|variable| variable.role == Role::Output);
    let types = outputs
        .clone()
        .map(|output| type_of(output, false))
        .chain(nest.counters.iter().map(|_| "int".into()));
    let results = outputs
        .map(|output| &output.name)
        .chain(&nest.counters)
        .join(", ");

    let name = g.function_name();
    let body = lines
        .iter()
        .map(|line| format!("    {}\n", named(line, &own)))
        .join("");
    let head = format!(
        "noinline {} {name}({})",
        types.format(", "),
        parameters.join(", ")
    );
    g.functions
        .push(format!("{head}\n{{\n{body}    return ({results});\n}}\n"));
    g.line(format!(
        "{results} = {name}({});",
        arguments.iter().join(", ")
    ));
}
