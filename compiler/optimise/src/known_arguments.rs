//! Gives a function the integers that all its calls pass for a parameter, such as the length of a short axis.
//!
//! Always legal for a function that the program alone calls. Pays as short loops can then be unrolled, and checks proved.

use itertools::Itertools;
use saccade_ir::*;

pub fn propagate(program: &mut Program) {
    let roots = program.roots_mut().map(|root| *root).collect_vec();
    let recursive = recursive_functions(program);
    // For each function that has been seen called, the literal that each parameter gets from all those calls.
    let mut passed: Vec<Option<Vec<Option<Literal>>>> = vec![None; program.functions.len()];
    for id in callees_first(program).into_iter().rev() {
        let function = &mut program.functions[id.index()];
        let known = passed[id.index()]
            .take()
            .filter(|_| !roots.contains(&id) && !recursive[id.index()]);
        if let Some(known) = known.filter(|known| known.iter().any(Option::is_some)) {
            *function = with_literals(function, &known);
        }
        function.body.walk(&mut |statement| {
            let Op::Call {
                function: callee,
                arguments,
                ..
            } = &statement.op
            else {
                return;
            };
            let literal = |&argument: &Value| {
                function
                    .values
                    .as_literal(argument)
                    .filter(|literal| !literal.scalar.is_real())
            };
            let own = arguments.iter().map(literal).collect_vec();
            for (shared, own) in passed[callee.index()]
                .get_or_insert_with(|| own.clone())
                .iter_mut()
                .zip(&own)
            {
                *shared = shared.filter(|_| shared == own);
            }
        });
    }
}

/// The parameters stay, so that the calls need not change.
fn with_literals(function: &Function, known: &[Option<Literal>]) -> Function {
    let mut copier = Copier::new(function);
    for (&param, literal) in function.body.params.iter().zip(known) {
        copier.params(&[param]);
        if let Some(literal) = *literal {
            let value = copier.builder.literal(literal);
            copier.bind(param, value);
        }
    }
    let results = copier.contents(&function.body);
    let built = copier.builder.finish(
        function.name.clone(),
        function.site,
        function.library,
        results,
    );
    let mut copy = Function {
        noinline: function.noinline,
        cold: function.cold,
        ..built
    };
    remove_dead_code(&mut copy);
    copy
}
