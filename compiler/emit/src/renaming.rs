//! Names the bodies of a large program's parallel loops by their content.
//!
//! Most functions are expanded in `main`, so an edit to one changes the numbers of all later values and loops. With
//! their values numbered afresh, the bodies of those loops are the same text as before, and equal ones are one function.

use std::convert::identity;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rustc_hash::FxHashMap;
use saccade_ir::Value;

use crate::references::{BRACKET, Speller};
use crate::units::Definition;

/// Stands for a body's own name until that is known.
const SELF: &str = "sac_blocks_self";

/// A body under its new name.
#[derive(Clone)]
struct Body {
    name: String,
    /// The definition of its struct, whose fields have the body's numbers. Callers fill it by position.
    record: String,
}

/// A body must come before the function that runs it.
pub fn name_by_content(speller: &Speller, definitions: Vec<Definition>) -> Vec<Definition> {
    let mut by_old_name: FxHashMap<String, Body> = FxHashMap::default();
    let mut by_content: FxHashMap<(String, String), Body> = FxHashMap::default();
    let mut namesakes: FxHashMap<u64, usize> = FxHashMap::default();
    let mut kept = Vec::new();
    for mut definition in definitions {
        use_new_names(&mut definition, &by_old_name);
        // A header of the user's may declare a name such as `v1`.
        if let Some(old_name) = definition
            .blocks_name
            .clone()
            .filter(|_| definition.needs.headers.is_empty())
        {
            let (code, record) = take_renumbered(&mut definition, &old_name);
            let content = (speller.spell(&code, &mut identity), record.clone());
            if let Some(same) = by_content.get(&content) {
                by_old_name.insert(old_name, same.clone());
                continue;
            }
            let without_lines = speller.spell(&code, &mut |_| String::new());
            let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(without_lines);
            let number = namesakes
                .entry(hash)
                .and_modify(|number| *number += 1)
                .or_default();
            let name = format!("sac_blocks_{hash:x}_{number}");
            let with_name = |text: &str| rename(text, |word| (word == SELF).then(|| name.clone()));
            let body = Body {
                record: with_name(&record),
                name: name.clone(),
            };
            definition.code = with_name(&code);
            definition.needs.declarations.insert(body.record.clone());
            by_content.insert(content, body.clone());
            by_old_name.insert(old_name, body);
        }
        kept.push(definition);
    }
    kept
}

fn use_new_names(definition: &mut Definition, bodies: &FxHashMap<String, Body>) {
    let with_new_names = |text: &str| rename(text, |word| Some(bodies.get(word)?.name.clone()));
    let declare =
        |declaration: &String| match record_name(declaration).and_then(|name| bodies.get(name)) {
            Some(body) => body.record.clone(),
            None => with_new_names(declaration),
        };
    definition.needs.declarations = definition.needs.declarations.iter().map(declare).collect();
    definition.code = with_new_names(&definition.code);
}

fn record_name(declaration: &str) -> Option<&str> {
    declaration.strip_prefix("struct ")?.split(' ').next()
}

/// Takes out a body's struct, and gives the code and that with the values numbered in the order of their appearance.
fn take_renumbered(definition: &mut Definition, name: &str) -> (String, String) {
    let record = definition
        .needs
        .declarations
        .extract_if(.., |it| record_name(it) == Some(name))
        .next();
    let mut numbers: FxHashMap<Value, usize> = FxHashMap::default();
    let mut renumber = |word: &str| {
        if word == name {
            return Some(SELF.to_owned());
        }
        let (old, ending) = value_in(word)?;
        let next = numbers.len();
        Some(format!("v{}{ending}", numbers.entry(old).or_insert(next)))
    };
    (
        rename(&definition.code, &mut renumber),
        rename(&record.expect("a body has a struct"), &mut renumber),
    )
}

/// The value that an identifier such as `v12` or `v12_data` belongs to, and its ending.
pub fn value_in(word: &str) -> Option<(Value, &str)> {
    let rest = word.strip_prefix('v')?;
    let (number, ending) = rest.split_at(rest.find('_').unwrap_or(rest.len()));
    Some((Value(number.parse().ok()?), ending))
}

/// Replaces identifiers outside string literals. A reference to a function counts as a part of one.
pub fn rename(code: &str, mut new_name: impl FnMut(&str) -> Option<String>) -> String {
    let mut renamed = String::with_capacity(code.len());
    let mut rest = code;
    while !rest.is_empty() {
        let (token, after) = rest.split_at(token_length(rest.as_bytes()));
        renamed += new_name(token).as_deref().unwrap_or(token);
        rest = after;
    }
    renamed
}

/// Of a string literal, an identifier or number, or all that comes before the next of those.
fn token_length(code: &[u8]) -> usize {
    let is_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == BRACKET as u8;
    let mut length = 0;
    if code[0] == b'"' {
        while length + 2 < code.len() && code[length + 1] != b'"' {
            length += if code[length + 1] == b'\\' { 2 } else { 1 };
        }
        return code.len().min(length + 2);
    }
    if !is_word(code[0]) {
        return code
            .iter()
            .position(|&byte| is_word(byte) || byte == b'"')
            .unwrap_or(code.len());
    }
    let mut is_in_reference = false;
    while length < code.len() && (is_in_reference || is_word(code[length])) {
        is_in_reference ^= code[length] == BRACKET as u8;
        length += 1;
    }
    length
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_identifiers_outside_strings_are_renamed() {
        let code = r#"v1 = env->v1 + v12 + av1; f("v1 \" v1 \\", v1, "");"#;
        let renamed = rename(code, |word| (word == "v1").then(|| "x".to_owned()));
        assert_eq!(
            renamed,
            r#"x = env->x + v12 + av1; f("v1 \" v1 \\", x, "");"#
        );
    }
}
