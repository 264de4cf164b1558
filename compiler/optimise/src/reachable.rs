//! Drops the functions that nothing calls.

use saccade_ir::*;

pub fn drop_unreachable_functions(program: &mut Program) {
    let mut reached = vec![false; program.functions.len()];
    let mut pending: Vec<_> = program.roots_mut().map(|root| *root).collect();
    while let Some(function) = pending.pop() {
        if !std::mem::replace(&mut reached[function.index()], true) {
            pending.extend(program.functions[function.index()].body.callees());
        }
    }
    let counts = reached.iter().scan(0, |count, &kept| {
        Some(std::mem::replace(count, *count + u32::from(kept)))
    });
    let renumbered: Vec<_> = counts.map(FunctionId).collect();
    let mut kept = reached.into_iter();
    program.functions.retain(|_| kept.next() == Some(true));
    program
        .roots_mut()
        .for_each(|root| *root = renumbered[root.index()]);
    for function in &mut program.functions {
        function.body.walk_mut(&mut |statement| {
            if let Op::Call { function, .. } = &mut statement.op {
                *function = renumbered[function.index()];
            }
        });
    }
}
