//! Tells the failures that a user's external functions cause in the C compiler from our own.

use std::sync::Arc;

use saccade_ir::{Op, Program};

use crate::error::Error;

/// A C function or variable that the runtime does not define.
struct Foreign<'a> {
    symbol: &'a str,
    header: Option<&'a str>,
    /// Where it is used, for the start of a message.
    place: String,
}

fn foreign(program: &Program) -> Vec<Foreign<'_>> {
    let mut found = Vec::new();
    for function in &program.functions {
        function.body.walk(&mut |statement| {
            let Op::External(external) = &statement.op else {
                return;
            };
            let place = program
                .site(statement.site)
                .map(|at| format!("{}:{}:{}: ", at.file, at.line, at.column));
            let place = place.unwrap_or_default();
            let destructors = external
                .destructors
                .iter()
                .flatten()
                .map(|symbol| (Arc::as_ref(symbol), None));
            for (symbol, header) in
                destructors.chain([(&*external.symbol, external.header.as_deref())])
            {
                if !symbol.starts_with("sac_") {
                    found.push(Foreign {
                        symbol,
                        header,
                        place: place.clone(),
                    });
                }
            }
        });
    }
    found
}

/// `ours` are the folders that hold our C and our headers.
pub fn blame_for_compiling(program: &Program, log: &str, ours: [&str; 2]) -> Error {
    let line = log
        .lines()
        .find(|line| line.contains("error: "))
        .unwrap_or(log);
    let reason = line
        .split_once("error: ")
        .map_or(line, |(_, reason)| reason);
    for Foreign {
        symbol,
        header,
        place,
    } in foreign(program)
    {
        let Some(header) = header else { continue };
        let name = header.trim_matches(['<', '>', '"']);
        if reason.starts_with(&format!("{name}: No such file"))
            || reason == format!("'{name}' file not found")
        {
            return Error::User(format!(
                "{place}cannot find the header `{header}` of the external `{symbol}`"
            ));
        }
        if log.contains(&format!("'{symbol}'")) && line.starts_with(ours[0]) {
            return Error::User(format!(
                "{place}the external `{symbol}` does not fit its header `{header}`: {reason}"
            ));
        }
    }
    if line.contains("error: ") && !ours.iter().any(|folder| line.starts_with(folder)) {
        // In a user's header, in a flag, or in writing the object.
        return Error::User(format!("the C compiler failed: {line}"));
    }
    Error::Internal(format!(
        "the C compiler refused the generated code, which `--emit c` shows:\n{log}"
    ))
}

pub fn blame_for_linking(program: &Program, log: &str) -> Error {
    let undefined: Vec<&str> = log.lines().filter_map(undefined_symbol).collect();
    if let Some(Foreign { symbol, place, .. }) = foreign(program)
        .iter()
        .find(|it| undefined.contains(&it.symbol))
    {
        let advice =
            "name its object file with `#pragma linkobj`, or its library with `#pragma linkwith`";
        return Error::User(format!(
            "{place}the external `{symbol}` is defined nowhere: {advice}"
        ));
    }
    if let Some(library) = program
        .linkage
        .libraries
        .iter()
        .find(|name| log.contains(&format!(" -l{name}")))
    {
        return Error::User(format!(
            "cannot find the library `{library}` that `#pragma linkwith` names"
        ));
    }
    let has_foreign_code =
        !program.linkage.objects.is_empty() || !program.linkage.libraries.is_empty();
    if undefined.is_empty() || has_foreign_code {
        return Error::User(format!("the linker failed:\n{log}"));
    }
    Error::Internal(format!("the generated code does not link:\n{log}"))
}

/// In the words of GNU ld and gold, or of lld and mold.
fn undefined_symbol(line: &str) -> Option<&str> {
    let (_, symbol) = line
        .split_once("undefined reference to ")
        .or_else(|| line.split_once("undefined symbol: "))?;
    Some(symbol.trim_matches(['`', '\'']))
}
