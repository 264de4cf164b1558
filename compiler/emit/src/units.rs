//! Shares the C functions out among files, each with the declarations that it needs.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use saccade_ir::{FunctionId, Program};

use crate::{Unit, hosts, text, vector};

/// Below this many bytes of C, starting another compiler costs more than it saves.
const SMALLEST_UNIT: usize = 6000;

/// The C compiler gets through cold code about this many times as fast.
const COLD_SPEED_UP: usize = 3;

/// The global variables, with their C types.
pub type Globals<'a> = BTreeMap<&'a String, &'a &'static str>;

/// One C function, with what must precede it.
#[derive(Default)]
pub struct Definition {
    pub code: String,
    pub needs: Needs,
    pub cold: bool,
}

#[derive(Default)]
pub struct Needs {
    pub headers: BTreeSet<String>,
    /// Prototypes and types; equal ones are written once.
    pub declarations: BTreeSet<String>,
    /// The global variables, with their C types.
    pub globals: BTreeMap<String, &'static str>,
    pub vectors: vector::Library,
}

pub fn assemble(program: &Program, mut definitions: Vec<Definition>, most_units: usize) -> Vec<Unit> {
    let globals = definitions.iter().flat_map(|definition| &definition.needs.globals).collect();
    let outermost = match program.entry {
        Some(entry) => entry_point(program, entry, &globals),
        None => hosts::adapters(program, &globals),
    };
    definitions.push(outermost);
    let size = |group: &[&Definition]| group.iter().map(|definition| definition.code.len()).sum::<usize>();
    let all = definitions.iter().collect_vec();
    if most_units == 1 || size(&all) < SMALLEST_UNIT {
        return vec![unit(&all)];
    }
    let (cold, hot): (Vec<_>, Vec<_>) = all.into_iter().partition(|definition| definition.cold);
    let mut groups = vec![Vec::new(); (size(&hot) / SMALLEST_UNIT).clamp(1, most_units)];
    // Whoever compiles the last group is likely to take the cold one too.
    let mut sizes = vec![0; groups.len()];
    sizes[groups.len() - 1] = size(&cold) / COLD_SPEED_UP;
    for definition in hot.into_iter().sorted_by_key(|definition| std::cmp::Reverse(definition.code.len())) {
        let lightest = sizes.iter().position_min().expect("there is a unit");
        sizes[lightest] += definition.code.len();
        groups[lightest].push(definition);
    }
    groups.iter().chain([&cold]).filter(|group| !group.is_empty()).map(|group| unit(group)).collect()
}

fn unit(definitions: &[&Definition]) -> Unit {
    let needs = || definitions.iter().map(|definition| &definition.needs);
    let mut source = String::from("#include \"saccade_support.h\"\n");
    for header in needs().flat_map(|needs| &needs.headers).unique() {
        source += &format!("#include {header}\n");
    }
    source += &vector::Library::merged(needs().map(|needs| &needs.vectors)).declarations();
    for (name, ty) in needs().flat_map(|needs| &needs.globals).unique() {
        source += &format!("extern SAC_GLOBAL {ty} {name};\n");
    }
    for declaration in needs().flat_map(|needs| &needs.declarations).unique() {
        source += &format!("{declaration}\n");
    }
    for definition in definitions {
        source += &format!("\n{}", definition.code);
    }
    Unit { source, cold: definitions.iter().all(|definition| definition.cold) }
}

pub fn define_globals(globals: &Globals) -> String {
    globals.iter().map(|(name, ty)| format!("SAC_GLOBAL {ty} {name};\n")).join("")
}

pub fn release_globals(globals: &Globals) -> String {
    let counted = globals.iter().filter(|global| **global.1 == "sac_array");
    counted.rev().map(|(name, _)| format!("    sac_release({name});\n")).join("")
}

/// The global variables, and a `main` that releases them after the program.
fn entry_point(program: &Program, entry: FunctionId, globals: &Globals) -> Definition {
    let (entry, releases) = (text::function_name(program, entry), release_globals(globals));
    let code = format!(
        "{}SAC_HIDDEN int32_t {entry}(void);\n\n\
         static int32_t sac_program(void) {{\n    int32_t status = {entry}();\n{releases}    return status;\n}}\n\n\
         int main(int argc, char **argv) {{\n    return sac_run(argc, argv, sac_program);\n}}\n",
        define_globals(globals)
    );
    Definition { code, cold: true, ..Definition::default() }
}
