//! The passes over the with-loop IR.

use saccade_ir::*;

pub fn optimise(
    program: &mut Program,
    _settings: &Settings,
    _remarks: &mut Remarks,
    after_pass: &mut dyn FnMut(&'static str, &Program),
) {
    infer_effects(program);
    program.functions.iter_mut().for_each(remove_dead_code);
    after_pass("prune", program);
}
