//! Finds the functions whose time goes to parallel loops and calls. The C compiler need not work hard on those.

use saccade_ir::*;

/// In statements.
const SHORT_LOOP: usize = 40;

pub fn mark_directing_functions(program: &mut Program) {
    let recursive = recursive_functions(program);
    for (number, function) in program.functions.iter_mut().enumerate() {
        let is_entry = program.entry == Some(FunctionId::new(number));
        function.only_directs = !recursive[number] && only_directs(&function.body, is_entry);
    }
}

fn only_directs(body: &Region, is_entry: bool) -> bool {
    fn visit(region: &Region, in_loop: bool) -> bool {
        region.statements.iter().all(|statement| match &statement.op {
            Op::Parallel(_) => true,
            Op::Sweep(_) => false,
            // It combines the results of blocks.
            Op::For { body, .. }
                if matches!(body.statements[..], [Statement { op: Op::Memory(Memory::Load(..)), .. }, ..]) =>
            {
                true
            }
            Op::For { body, .. } | Op::While { body, .. } => {
                let prints = |code: &Statement| matches!(&code.op, Op::External(call) if call.effect != Effect::None);
                // A short loop may run small with-loops very often.
                let directs = !in_loop && body.statements.len() > SHORT_LOOP;
                let is_slow = |code: &Statement| prints(code) || directs && matches!(code.op, Op::Parallel(_));
                (body.statements.iter().any(prints) || !in_loop && body.any(&is_slow)) && visit(body, true)
            }
            op => op.regions().all(|inner| visit(inner, in_loop)),
        })
    }
    (is_entry || body.any(&|statement| matches!(statement.op, Op::Parallel(_))))
        && visit(body, false)
}
