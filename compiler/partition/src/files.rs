//! Has each process read and write its own part of a `.npy` file.

use saccade_ir::*;

use crate::directing::Director;
use crate::runtime::call;

/// Builds the call and gives true, if it is one of the library's that has a form for cut arrays.
pub fn in_parts(director: &mut Director, statement: &Statement, external: &External) -> bool {
    match (&*external.symbol, &external.arguments[..]) {
        ("sac_science_loaded_fill", &[Argument::InOut(blank, _), Argument::In(loaded)])
            if director.is_cut(blank) =>
        {
            let (array, loaded) = (director.alias(blank), director.copier.value(loaded));
            call(director.builder(), "fill", &[array, loaded]).finish();
            director.cuts.insert(statement.results[0], array);
            director.remark(statement.site, "cut: each process reads its own part of a .npy file, and the first reads any other");
        }
        ("sac_science_npy_save", [Argument::In(name), Argument::Tagged(values)])
            if director.is_cut(values[1]) =>
        {
            let others = [&values[..1], &values[2..]].concat();
            let others = others
                .into_iter()
                .map(|old| director.passed(old, false))
                .collect();
            let arguments = [director.handle(values[1]), director.copier.value(*name)];
            call(director.builder(), "save", &arguments)
                .argument(Argument::Tagged(others))
                .finish();
            director.remark(statement.site, "each process writes its own part");
        }
        _ => return false,
    }
    true
}
