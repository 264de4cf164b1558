//! Puts the names of the user's variables into the C: `v12` becomes `total_v12`.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::{EntityRef, Function, Marks, Memory, Op, Value};

use crate::references::END_OF_NAME;
use crate::renaming::{rename, value_in};
use crate::text;
use crate::units::Definition;

/// `definitions` are the function and the bodies of its parallel loops.
pub fn name(function: &Function, marks: Marks, definitions: &mut [Definition]) {
    let own_name = |value: Value| function.values[value].name.as_deref();
    // A buffer is called after the array that it becomes.
    let (mut buffers, mut defined) = (FxHashMap::default(), function.body.params.clone());
    function.body.walk(&mut |statement| {
        defined.extend(
            statement
                .results
                .iter()
                .chain(statement.op.regions().flat_map(|region| &region.params)),
        );
        if let Op::Memory(Memory::Seal(buffer)) = statement.op {
            buffers.extend(own_name(statement.results[0]).map(|name| (buffer, name)));
        }
    });
    // A debugger gets the bare name only where that can mean no other value.
    let holders = defined
        .into_iter()
        .filter_map(|value| Some((own_name(value)?, value)))
        .into_group_map();
    let sole: FxHashSet<Value> = holders
        .into_values()
        .filter_map(|values| values.into_iter().all_equal_value().ok())
        .collect();

    let new_name = |word: &str| {
        let (value, ending) =
            value_in(word).filter(|(value, _)| value.index() < function.values.count())?;
        let name = text::identifier(own_name(value).or_else(|| buffers.get(&value).copied())?);
        let is_bare = marks == Marks::Debug && ending.is_empty() && sole.contains(&value);
        Some(format!(
            "{name}{}{word}",
            if is_bare { END_OF_NAME } else { "_" }
        ))
    };
    for definition in definitions {
        definition.code = rename(&definition.code, new_name);
        definition.needs.declarations = definition
            .needs
            .declarations
            .iter()
            .map(|it| rename(it, new_name))
            .collect();
    }
}
