//! Checks a host's arguments, calls an export's function, and hands over results that nothing else refers to.

use itertools::Itertools;
use saccade_ir::{EntityRef, Export, Port, PortElement, Program, Scalar};

use super::adapter_name;
use crate::function::prototype;
use crate::text::{self, c_type, scalar_type};
use crate::units::{Definition, Globals, define_globals, release_globals};

pub fn adapters(program: &Program, globals: &Globals) -> Definition {
    let mut out = Definition {
        code: define_globals(globals) + &enter(globals),
        cold: true,
        ..Definition::default()
    };
    out.needs.headers.insert("\"saccade_host.h\"".into());
    for (at, export) in program.exports.iter().enumerate() {
        let name = adapter_name(at);
        out.needs
            .declarations
            .insert(prototype(program, export.function) + ";");
        out.code += &format!(
            "\nstatic void {name}_body(void *env) {{\n    const sac_frame *frame = env;\n{}}}\n\n\
             SAC_HIDDEN int {name}(sac_frame *frame, char **message) {{\n    \
             return sac_enter({name}_body, frame, message);\n}}\n",
            body(program, export, globals)
        );
    }
    out
}

/// Each call has global objects of its own, even one that an external function makes within another.
fn enter(globals: &Globals) -> String {
    let save =
        |(name, ty)| format!("    const {ty} outer_{name} = {name};\n    {name} = ({ty}){{0}};\n");
    format!(
        "static int sac_enter(void (*body)(void *), sac_frame *frame, char **message) {{\n\
         {}    int status = sac_call(body, frame, message);\n{}    return status;\n}}\n",
        globals.iter().map(save).join(""),
        globals
            .keys()
            .map(|name| format!("    {name} = outer_{name};\n"))
            .join("")
    )
}

fn body(program: &Program, export: &Export, globals: &Globals) -> String {
    let function = &program.functions[export.function.index()];
    let site = text::site(program, function.site);
    let (mut lines, mut arguments, mut releases) = (Vec::new(), Vec::new(), Vec::new());
    for (at, (name, port)) in export.inputs().into_iter().enumerate() {
        let is_counted = receive(at, &name, port, &site, &mut lines, &mut arguments);
        if is_counted && function.borrowed[arguments.len() - 1] {
            releases.push(format!("sac_release(a{at});"));
        }
    }
    let carriers = &function.body.results;
    lines.extend(
        carriers
            .iter()
            .enumerate()
            .map(|(at, &it)| format!("{} r{at};", c_type(function.values.ty(it)))),
    );
    arguments.extend((1..carriers.len()).map(|at| format!("&r{at}")));
    let target = if carriers.is_empty() { "" } else { "r0 = " };
    lines.push(format!(
        "{target}{}({});",
        text::function_name(program, export.function),
        arguments.join(", ")
    ));
    lines.extend(releases);

    let mut carriers = (0..).map(|at| format!("r{at}"));
    let outputs = export.outputs().into_iter().enumerate();
    let deliveries = outputs.map(|(at, (_, port))| deliver(at, port, &mut carriers, &site));
    indented(lines) + &release_globals(globals) + &indented(deliveries)
}

fn element_bytes(element: PortElement) -> usize {
    match element {
        PortElement::Number(scalar) => scalar.bytes(),
        PortElement::Complex => 16,
        PortElement::Text => 1,
    }
}

/// Adds the arguments that carry an input, and says whether the last is counted. It is then named after its position.
fn receive(
    at: usize,
    name: &str,
    port: &Port,
    site: &str,
    lines: &mut Vec<String>,
    arguments: &mut Vec<String>,
) -> bool {
    let (input, name) = (
        format!("frame->inputs[{at}]"),
        text::string(name.as_bytes()),
    );
    match (port.element, port.rank()) {
        (PortElement::Number(Scalar::Bool), Some(0)) => {
            arguments.push(format!("*(const uint8_t *){input}.data != 0"))
        }
        (PortElement::Number(scalar), Some(0)) => {
            arguments.push(format!("*(const {} *){input}.data", scalar_type(scalar)));
        }
        (PortElement::Complex, Some(0)) => {
            arguments.extend([0, 1].map(|part| format!("((const double *){input}.data)[{part}]")))
        }
        (PortElement::Text, _) => {
            lines.push(format!(
                "sac_array a{at} = sac_take_text(&{input}, {name}, {site});"
            ));
            arguments.push(format!("a{at}"));
            return true;
        }
        (element, rank) => {
            if let Some(rank) = rank {
                lines.push(format!(
                    "int64_t count{at} = sac_check_input(&{input}, {name}, {site});"
                ));
                arguments.extend((0..rank).map(|axis| format!("{input}.shape[{axis}]")));
            } else {
                lines.push(format!("int32_t shape{at}[SAC_MAX_RANK];"));
                lines.push(format!(
                    "int64_t count{at} = sac_flatten_input(&{input}, shape{at}, {name}, {site});"
                ));
                arguments.extend([
                    format!("{input}.rank"),
                    format!("sac_borrow(shape{at})"),
                    format!("count{at}"),
                ]);
            }
            let (size, is_bool) = (
                element_bytes(element),
                element == PortElement::Number(Scalar::Bool),
            );
            lines.push(format!(
                "sac_array a{at} = sac_take_input(&{input}, count{at}, {size}, {is_bool}, {site});"
            ));
            arguments.push(format!("a{at}"));
            return true;
        }
    }
    false
}

fn deliver(
    at: usize,
    port: &Port,
    carriers: &mut impl Iterator<Item = String>,
    site: &str,
) -> String {
    let (output, size) = (format!("frame->outputs[{at}]"), element_bytes(port.element));
    let mut next = |count| carriers.by_ref().take(count).join(", ");
    match (port.element, port.rank()) {
        (PortElement::Text, _) => format!("sac_deliver_text(&{output}, {}, {site});", next(1)),
        (PortElement::Number(scalar), Some(0)) => {
            format!("*({} *){output}.scalar = {};", scalar_type(scalar), next(1))
        }
        (PortElement::Complex, Some(0)) => format!(
            "sac_copy({output}.scalar, (double[]){{{}}}, {size});",
            next(2)
        ),
        (_, Some(rank)) => {
            format!(
                "sac_deliver(&{output}, {rank}, (int64_t[]){{{}}}, {}, {size}, {site});",
                next(rank),
                next(1)
            )
        }
        (_, None) => format!("sac_deliver_flat(&{output}, {}, {size}, {site});", next(4)),
    }
}

fn indented(lines: impl IntoIterator<Item = String>) -> String {
    lines
        .into_iter()
        .map(|line| format!("    {line}\n"))
        .collect()
}
