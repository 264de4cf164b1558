//! A library as a CPython module: tables of its functions, which `saccade_python.h` dispatches on.

use itertools::Itertools;
use saccade_ir::{Effect, Export, Port, PortShape, Program, Scalar};

use super::{adapter_name, declare_adapter};
use crate::Unit;
use crate::control::kind;
use crate::text::string;

pub fn python_unit(program: &Program, module: &str) -> Unit {
    let mut source = String::from("#include \"saccade_python.h\"\n\n");
    for (at, export) in program.exports.iter().enumerate() {
        let ports = export.parameters.iter().map(|(_, port)| port).chain(&export.results).map(port).join("");
        source += &format!("{}static const sac_port sac_ports{at}[] = {{{ports}{{0}}}};\n", declare_adapter(at));
    }
    let by_name = program.exports.iter().enumerate().into_group_map_by(|(_, export)| &export.name);
    let mut methods = String::new();
    for (number, (name, instances)) in by_name.into_iter().sorted_by_key(|function| function.0).enumerate() {
        let name = string(name.as_bytes());
        source += &function(program, number, &name, &instances);
        let help = string(help(&instances).as_bytes());
        methods += &format!("    {{{name}, sac_method{number}, METH_FASTCALL, {help}}},\n");
    }
    source += &format!("\nstatic PyMethodDef sac_methods[] = {{\n{methods}    {{0}},\n}};\n\n");
    source += &format!("SAC_PYTHON_MODULE(PyInit_{module}, \"{module}\", sac_methods)\n");
    Unit { source, cold: true }
}

fn port(port: &Port) -> String {
    let shape = match &port.shape {
        PortShape::Exact(extents) if extents.is_empty() => "0, 0, NULL".to_owned(),
        PortShape::Exact(extents) => {
            format!("{0}, {0}, (const int32_t[]){{{1}}}", extents.len(), extents.iter().format(", "))
        }
        PortShape::Rank(rank) => format!("{rank}, {rank}, NULL"),
        PortShape::NonScalar => "1, INT32_MAX, NULL".to_owned(),
        PortShape::Any => "0, INT32_MAX, NULL".to_owned(),
    };
    // NumPy has no type for one character.
    format!("{{{}, {shape}}}, ", kind(if port.element == Scalar::Char { Scalar::U8 } else { port.element }))
}

fn function(program: &Program, number: usize, name: &str, instances: &[(usize, &Export)]) -> String {
    let row = |&(at, export): &(usize, &Export)| {
        let has_effects = program.functions[export.function.index()].body.effect() != Effect::None;
        let (inputs, outputs) = (export.parameters.len(), export.results.len());
        format!("        {{{}, {inputs}, {outputs}, sac_ports{at}, {has_effects}}},\n", adapter_name(at))
    };
    let listing = instances.iter().map(|(_, export)| format!("\n  {}", export.declaration)).join("");
    format!(
        "
static PyObject *sac_method{number}(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {{
    static const sac_instance instances[] = {{\n{}    }};
    static const sac_function function = {{{name}, {}, instances, {}}};
    return sac_python_call(module, &function, arguments, count);
}}
",
        instances.iter().map(row).join(""),
        string(listing.as_bytes()),
        instances.len()
    )
}

fn help(instances: &[(usize, &Export)]) -> String {
    let declarations = instances.iter().map(|(_, export)| &export.declaration).join("\n");
    let comments = instances.iter().map(|(_, export)| export.comment.join("\n")).filter(|text| !text.is_empty());
    [declarations].into_iter().chain(comments.unique()).join("\n\n")
}
