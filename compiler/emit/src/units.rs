//! Shares the C functions out among files, each with the declarations that it needs.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::identity;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use saccade_ir::{FunctionId, Marks, Program};

use crate::references::Speller;
use crate::{Unit, hosts, renaming, text, variables, vector};

/// Below this many bytes of C, starting another compiler costs more than it saves.
const SMALLEST_UNIT: usize = 6000;

/// From so many bytes of C, it matters more that an edit changes few units than that they are even.
const LARGE_PROGRAM: usize = 250_000;
/// The usual size of those units.
const LASTING_UNIT: usize = 32_000;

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
    /// The name of the function and of its struct, if it is the body of a parallel loop.
    pub blocks_name: Option<String>,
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

/// `functions` has the definitions that each function of the program has become.
pub fn assemble(
    program: &Program,
    marks: Marks,
    mut functions: Vec<Vec<Definition>>,
    most_units: usize,
) -> Vec<Unit> {
    let is_large =
        most_units > 1 && size(&functions.iter().flatten().collect_vec()) > LARGE_PROGRAM;
    let speller = Speller::new(program, marks);
    let mut definitions = if is_large && marks == Marks::None {
        renaming::name_by_content(&speller, functions.into_iter().flatten().collect())
    } else {
        functions
            .par_iter_mut()
            .zip(&program.functions)
            .for_each(|(own, function)| variables::name(function, marks, own));
        functions.into_iter().flatten().collect()
    };
    let globals = definitions
        .iter()
        .flat_map(|definition| &definition.needs.globals)
        .collect();
    let outermost = match program.entry {
        Some(entry) => entry_point(program, entry, &globals),
        None => hosts::adapters(program, &globals),
    };
    definitions.push(outermost);
    let all = definitions.iter().collect_vec();
    if is_large {
        return lasting_units(&speller, &all);
    }
    let groups = if most_units == 1 || size(&all) < SMALLEST_UNIT {
        vec![all]
    } else {
        even_groups(all, most_units)
    };
    groups
        .iter()
        .map(|group| unit(&speller, group, None))
        .collect()
}

fn size(group: &[&Definition]) -> usize {
    group.iter().map(|definition| definition.code.len()).sum()
}

/// Groups that take the C compilers about equally long.
fn even_groups(all: Vec<&Definition>, most_units: usize) -> Vec<Vec<&Definition>> {
    let (cold, hot): (Vec<_>, Vec<_>) = all.into_iter().partition(|definition| definition.cold);
    // Size foretells the time only roughly. With two long groups for each thread, the second ones even that out.
    let is_long = size(&hot) > 2 * most_units * LASTING_UNIT;
    let count = (size(&hot) / SMALLEST_UNIT).clamp(1, most_units * (1 + usize::from(is_long)));
    let mut groups = vec![Vec::new(); count];
    // Whoever compiles the last group is likely to take the cold one too.
    let mut sizes = vec![0; groups.len()];
    sizes[groups.len() - 1] = size(&cold) / COLD_SPEED_UP;
    for definition in hot
        .into_iter()
        .sorted_by_key(|definition| std::cmp::Reverse(definition.code.len()))
    {
        let lightest = sizes.iter().position_min().expect("there is a unit");
        sizes[lightest] += definition.code.len();
        groups[lightest].push(definition);
    }
    groups
        .into_iter()
        .chain([cold])
        .filter(|group| !group.is_empty())
        .collect()
}

/// Units of which an edit changes few, so that the cache has the others' objects. All line numbers are in the last.
fn lasting_units(speller: &Speller, all: &[&Definition]) -> Vec<Unit> {
    let (cold, hot): (Vec<_>, Vec<_>) = all.iter().partition(|definition| definition.cold);
    let groups = [
        lasting_groups(speller, hot, 1),
        lasting_groups(speller, cold, COLD_SPEED_UP),
    ]
    .concat();
    let mut strings = String::from("#pragma GCC visibility push(hidden)\n");
    let mut units = groups
        .iter()
        .map(|group| unit(speller, group, Some(&mut strings)))
        .collect_vec();
    units.push(Unit {
        source: strings,
        cold: true,
    });
    units
}

/// Whether a group ends after a function depends on that function's name and size, and hardly on what precedes it.
fn lasting_groups<'d>(
    speller: &Speller,
    definitions: Vec<&'d Definition>,
    speed: usize,
) -> Vec<Vec<&'d Definition>> {
    let (usual, mut filled) = (LASTING_UNIT * speed, 0);
    let ends_group = |definition: &&Definition| {
        filled += definition.code.len();
        let is_drawn =
            name_hash(speller, definition) as usize % (usual / 2) < definition.code.len();
        let is_last = filled >= 2 * usual || filled >= usual / 2 && is_drawn;
        if is_last {
            filled = 0;
        }
        is_last
    };
    definitions
        .split_inclusive(ends_group)
        .map(<[_]>::to_vec)
        .collect()
}

fn name_hash(speller: &Speller, definition: &Definition) -> u64 {
    let heading = definition.code.split('(').next().unwrap_or_default();
    BuildHasherDefault::<DefaultHasher>::default().hash_one(speller.spell(heading, &mut identity))
}

/// With `strings`, the texts of sites are defined there, and the unit only names them.
fn unit(speller: &Speller, definitions: &[&Definition], mut strings: Option<&mut String>) -> Unit {
    let needs = || definitions.iter().map(|definition| &definition.needs);
    let mut source = String::from("#include \"saccade_support.h\"\n");
    for header in needs().flat_map(|needs| &needs.headers).unique() {
        source += &format!("#include {header}\n");
    }
    source += &vector::Library::merged(needs().map(|needs| &needs.vectors)).declarations();
    for (name, ty) in needs().flat_map(|needs| &needs.globals).unique() {
        source += &format!("extern SAC_GLOBAL {ty} {name};\n");
    }
    let declarations = needs().flat_map(|needs| {
        needs
            .declarations
            .iter()
            .map(|declaration| speller.spell(declaration, &mut identity))
            .sorted()
    });
    for declaration in declarations.unique() {
        source += &format!("{declaration}\n");
    }
    let (prefix, mut numbers) = (name_hash(speller, definitions[0]), FxHashMap::default());
    let mut spell_string = |literal: String| {
        let Some(strings) = &mut strings else {
            return literal;
        };
        let next = numbers.len();
        let number = *numbers.entry(literal).or_insert_with_key(|literal| {
            **strings += &format!("const char sac_site_{prefix:x}_{next}[] = {literal};\n");
            source += &format!("extern SAC_HIDDEN const char sac_site_{prefix:x}_{next}[];\n");
            next
        });
        format!("sac_site_{prefix:x}_{number}")
    };
    let code = definitions
        .iter()
        .map(|definition| speller.spell(&definition.code, &mut spell_string))
        .join("\n");
    source += &format!("\n{}", speller.with_line_directives(code));
    Unit {
        source,
        cold: definitions.iter().all(|definition| definition.cold),
    }
}

pub fn define_globals(globals: &Globals) -> String {
    globals
        .iter()
        .map(|(name, ty)| format!("SAC_GLOBAL {ty} {name};\n"))
        .join("")
}

pub fn release_globals(globals: &Globals) -> String {
    let counted = globals.iter().filter(|global| **global.1 == "sac_array");
    counted
        .rev()
        .map(|(name, _)| format!("    sac_release({name});\n"))
        .join("")
}

/// The global variables, and a `main` that releases them after the program.
fn entry_point(program: &Program, entry: FunctionId, globals: &Globals) -> Definition {
    let (entry, releases) = (
        text::function_name(program, entry),
        release_globals(globals),
    );
    let code = format!(
        "{}SAC_HIDDEN int32_t {entry}(void);\n\n\
         static int32_t sac_program(void) {{\n    int32_t status = {entry}();\n{releases}    return status;\n}}\n\n\
         int main(int argc, char **argv) {{\n    sac_check_processor();\n    return sac_run(argc, argv, sac_program);\n}}\n",
        define_globals(globals)
    );
    Definition {
        code,
        cold: true,
        ..Definition::default()
    }
}
