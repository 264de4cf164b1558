//! A library as a CPython module: tables of its functions for `saccade_python.h`, and a description of them for the
//! Python code that each module carries.

use itertools::Itertools;
use saccade_ir::{
    Crossing, Effect, EntityRef, Export, Port, PortElement, PortShape, Program, Scalar,
};
use serde_json::{Value, json};

use super::stub::{self, Overloads};
use super::{adapter_name, declare_adapter};
use crate::Unit;
use crate::control::kind;
use crate::text::string;

const FUNCTIONS: &str = include_str!("../../../python/embedded/functions.py");

/// The first unit is the same for all modules, so the cache has its object.
pub fn python_units(program: &Program, module: &str) -> Vec<Unit> {
    let code = FUNCTIONS
        .split_inclusive('\n')
        .map(|line| string(line.as_bytes()))
        .join("\n");
    let common =
        format!("#include \"saccade_python.h\"\n\nconst char sac_python_code[] =\n{code};\n");

    let mut source = String::from("#include \"saccade_module.h\"\n\n");
    for (at, export) in program.exports.iter().enumerate() {
        let ports = export
            .inputs()
            .into_iter()
            .chain(export.outputs())
            .map(|(_, it)| port(it))
            .join("");
        source += &format!(
            "{}static const sac_port sac_ports{at}[] = {{{ports}{{0}}}};\n",
            declare_adapter(at)
        );
    }
    let functions = stub::functions(program);
    let rows = functions
        .iter()
        .map(|overloads| function_row(program, overloads))
        .join("");
    let description = Value::from_iter(functions.iter().map(describe_function)).to_string();
    source += &format!("\nconst sac_function sac_functions[] = {{\n{rows}}};\n\n");
    source += &format!(
        "const char sac_description[] = {};\n\n",
        string(description.as_bytes())
    );
    source += &format!(
        "void *PyInit_{module}(void) {{\n    return sac_define_module(\"{module}\");\n}}\n"
    );
    vec![
        Unit {
            source: common,
            cold: false,
        },
        Unit { source, cold: true },
    ]
}

fn port(port: &Port) -> String {
    let shape = match &port.shape {
        PortShape::Exact(extents) if extents.is_empty() => "0, 0, NULL".to_owned(),
        PortShape::Exact(extents) => {
            format!(
                "{0}, {0}, (const int32_t[]){{{1}}}",
                extents.len(),
                extents.iter().format(", ")
            )
        }
        PortShape::Rank(rank) => format!("{rank}, {rank}, NULL"),
        PortShape::NonScalar => "1, INT32_MAX, NULL".to_owned(),
        PortShape::Any => "0, INT32_MAX, NULL".to_owned(),
    };
    let kind = match port.element {
        // NumPy has no type for one character.
        PortElement::Number(Scalar::Char) => kind(Scalar::U8),
        PortElement::Number(scalar) => kind(scalar),
        PortElement::Complex => "SAC_COMPLEX".to_owned(),
        PortElement::Text => "SAC_STRING".to_owned(),
    };
    format!("{{{kind}, {shape}}}, ")
}

fn function_row(program: &Program, overloads: &Overloads) -> String {
    let instance = |&(at, export): &(usize, &Export)| {
        let has_effects = program.functions[export.function.index()].body.effect() != Effect::None;
        let (inputs, outputs) = (export.inputs().len(), export.outputs().len());
        format!(
            "        {{{}, {inputs}, {outputs}, sac_ports{at}, {has_effects}}},\n",
            adapter_name(at)
        )
    };
    let exports = overloads.instances.iter().map(|(_, export)| export);
    let mut crossings = exports.flat_map(|export| {
        export
            .parameters
            .iter()
            .map(|(_, it)| it)
            .chain(&export.results)
    });
    let has_structs = crossings.any(|crossing| matches!(crossing, Crossing::Struct { .. }));
    let instances = overloads.instances.iter().map(instance).join("");
    let names = overloads
        .instances
        .iter()
        .map(|(_, export)| stub::names(&export.parameters))
        .all_equal_value();
    let names = names.map_or("NULL".to_owned(), |names| {
        format!(
            "(const char *const[]){{{}NULL}}",
            names
                .iter()
                .map(|name| string(name.as_bytes()) + ", ")
                .format("")
        )
    });
    let count = overloads.instances.len();
    format!(
        "    {{{count}, {has_structs}, {names}, (const sac_instance[]){{\n{instances}    }}}},\n"
    )
}

fn describe_function(overloads: &Overloads) -> Value {
    let instance = |&(_, export): &(usize, &Export)| {
        let parameter = |(name, (_, crossing)): (String, &(String, Crossing))| {
            json!([name, stub::annotation(crossing), describe(crossing)])
        };
        json!({
            "declaration": export.declaration,
            "parameters": Value::from_iter(stub::names(&export.parameters).into_iter().zip(&export.parameters).map(parameter)),
            "results": Value::from_iter(export.results.iter().map(describe)),
            "returns": stub::result_annotation(export),
            "takes_out": stub::takes_out(export),
        })
    };
    let instances = Value::from_iter(overloads.instances.iter().map(instance));
    json!({"name": overloads.name, "doc": overloads.help(), "instances": instances})
}

fn describe(crossing: &Crossing) -> Value {
    match crossing {
        Crossing::Port(port) => json!({"dtype": stub::dtype(port.element)}),
        Crossing::Struct {
            name,
            is_array,
            fields,
        } => {
            let field = |(alias, (name, inner)): (String, &(String, Crossing))| {
                json!([name, alias, describe(inner)])
            };
            let fields = Value::from_iter(stub::names(fields).into_iter().zip(fields).map(field));
            json!({"name": stub::python_name(name), "is_array": is_array, "fields": fields})
        }
    }
}
