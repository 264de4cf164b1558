//! Computes the constants that types use as extents, such as `M` in `double[M]` after `const int M = 2 * N;`.

use saccade_check::declare::{ConstantId, Extents};
use saccade_check::load::Module;
use saccade_check::{Definitions, check_constant};
use saccade_interpret::{Budget, run_within};
use saccade_ir::Op;
use saccade_syntax::{Diagnostic, Sources, error};

use crate::call_graph::CallGraph;
use crate::evaluate::{self, Inputs};
use crate::labels::Labels;

/// A constant that never ends must not hang the compiler.
const BUDGET: Budget = Budget {
    steps: 1_000_000,
    nested_calls: 1_000,
};

/// Collects the definitions again until each extent has the value that they give it.
///
/// An extent may depend on a type that has another. Each pass settles at least one more, unless they form a circle.
pub fn collect<'a>(
    modules: &'a [Module],
    sources: &Sources,
    errors: &mut Vec<Diagnostic>,
) -> Definitions<'a> {
    let mut assumed = Extents::default();
    let mut passes = 0;
    loop {
        let mut own_errors = Vec::new();
        let definitions = Definitions::collect_with(modules, assumed.clone(), &mut own_errors);
        let needed = definitions.computed_extents();
        let mut found = Extents::default();
        for &constant in needed
            .iter()
            .filter(|_| own_errors.is_empty())
            .collect::<Vec<_>>()
        {
            match value(&definitions, constant, sources) {
                Ok(extent) => _ = found.insert(constant, extent),
                Err(failure) => own_errors.extend(failure),
            }
        }
        let changed = needed.iter().find(|&constant| {
            found
                .get(constant)
                .is_some_and(|new| assumed.get(constant) != Some(new))
        });
        match changed {
            Some(_) if passes <= needed.len() => assumed.extend(found),
            Some(&constant) => {
                let name = &definitions.constant(constant).syntax.name;
                let message = format!("the constant `{}` depends on itself", name.text);
                errors.push(error(
                    message,
                    name.span,
                    "it is an extent in a type that its value needs",
                ));
                return definitions;
            }
            None => {
                errors.extend(own_errors);
                return definitions;
            }
        }
        passes += 1;
    }
}

fn value(
    definitions: &Definitions,
    constant: ConstantId,
    sources: &Sources,
) -> Result<i32, Vec<Diagnostic>> {
    let mut errors = Vec::new();
    let tree = check_constant(definitions, constant, &mut errors);
    if !errors.is_empty() {
        return Err(errors);
    }
    let calls = CallGraph::of(definitions, &tree)?;
    let inputs = Inputs {
        definitions,
        tree: &tree,
        calls: &calls,
        sources,
        labels: &Labels::default(),
        notes_variables: false,
    };
    let mut program = evaluate::constant(inputs, constant)?.program;
    let name = &definitions.constant(constant).syntax.name;
    let refusal = |reason: String| {
        vec![error(
            format!(
                "`{}` is an extent, so it must be known at compile time",
                name.text
            ),
            name.span,
            reason,
        )]
    };
    if !program.derivatives.is_empty() {
        return Err(refusal("this needs a derivative".to_owned()));
    }
    for function in &mut program.functions {
        saccade_ir::remove_dead_code(function);
        let mut called = None;
        function.body.walk(&mut |statement| {
            if let Op::External(external) = &statement.op {
                called = Some(&*external.symbol);
            }
        });
        if let Some(symbol) = called {
            return Err(refusal(format!("this calls the C function `{symbol}`")));
        }
    }
    run_within(BUDGET, &program, &[])
        .end
        .map_err(|failure| refusal(failure.message))
}
