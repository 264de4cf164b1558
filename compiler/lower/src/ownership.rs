//! Which operations take over a reference, and which parameters must therefore be owned.

use rustc_hash::FxHashSet;
use saccade_ir::*;

/// The operands whose reference the operation takes over. It only borrows the others.
fn consumed(op: &Op, borrowed: &[Vec<bool>]) -> Vec<Value> {
    match op {
        Op::Pure(
            Expr::Slice(array, _)
            | Expr::Reshape(array)
            | Expr::Update(array, ..)
            | Expr::Resize(array, ..),
        ) => vec![*array],
        Op::Memory(Memory::Unique(value) | Memory::Open(value) | Memory::Seal(value))
        | Op::Hide(value)
        | Op::GlobalSet(_, value) => {
            vec![*value]
        }
        Op::While { inits, .. } | Op::For { inits, .. } => inits.clone(),
        Op::Call {
            function,
            arguments,
            ..
        } => arguments
            .iter()
            .zip(&borrowed[function.index()])
            .filter(|pair| !pair.1)
            .map(|pair| *pair.0)
            .collect(),
        _ => Vec::new(),
    }
}

/// Also the arrays that an external function overwrites.
pub fn consumed_arrays(op: &Op, borrowed: &[Vec<bool>], values: &Values) -> Vec<Value> {
    let mut taken = consumed(op, borrowed);
    if let Op::External(external) = op {
        taken.extend(
            external
                .arguments
                .iter()
                .filter_map(|argument| match argument {
                    Argument::InOut(value, _) if *values.ty(*value) != Type::Handle => Some(*value),
                    _ => None,
                }),
        );
    }
    taken.retain(|&value| values.ty(value).is_counted());
    taken
}

/// A parameter is borrowed unless the function could write over it or hand it on.
pub fn infer_borrowed_parameters(program: &mut Program) {
    let functions = &program.functions;
    let mut borrowed: Vec<_> = functions
        .iter()
        .map(|function| vec![true; function.body.params.len()])
        .collect();
    let mut callers = vec![Vec::new(); functions.len()];
    for (caller, function) in functions.iter().enumerate() {
        function
            .body
            .callees()
            .into_iter()
            .collect::<FxHashSet<_>>()
            .into_iter()
            .for_each(|callee| callers[callee.index()].push(caller));
    }
    let mut pending: std::collections::BTreeSet<_> = (0..functions.len()).collect();
    while let Some(at) = pending.pop_last() {
        let function = &functions[at];
        let mut wanted = FxHashSet::default();
        find_wanted(&function.body, &borrowed, &function.values, &mut wanted);
        let found: Vec<_> = function
            .body
            .params
            .iter()
            .map(|param| !wanted.contains(param))
            .collect();
        if found != borrowed[at] {
            borrowed[at] = found;
            pending.extend(&callers[at]);
        }
    }
    program
        .functions
        .iter_mut()
        .zip(borrowed)
        .for_each(|(function, borrowed)| function.borrowed = borrowed);
}

fn find_wanted(
    region: &Region,
    borrowed: &[Vec<bool>],
    values: &Values,
    wanted: &mut FxHashSet<Value>,
) {
    wanted.extend(
        region
            .results
            .iter()
            .filter(|&&result| values.ty(result).is_counted()),
    );
    for statement in region.statements.iter().rev() {
        let is_view = matches!(statement.op, Op::Pure(Expr::Slice(..) | Expr::Reshape(_)));
        if !is_view || wanted.contains(&statement.results[0]) {
            wanted.extend(consumed_arrays(&statement.op, borrowed, values));
        }
        statement
            .op
            .regions()
            .for_each(|inner| find_wanted(inner, borrowed, values, wanted));
    }
}
