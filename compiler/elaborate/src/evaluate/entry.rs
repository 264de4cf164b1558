//! The entry of a program: `main`, a choice among tests, or one constant.

use saccade_check::declare::ConstantId;
use saccade_check::tree::{Candidate, RoutineId};
use saccade_ir::{self as ir, BinaryOp, Scalar, Type, Value};
use saccade_syntax::Diagnostic;

use super::{Evaluator, Inputs};
use crate::Elaborated;
use crate::symbolic::checks::{Outcome, Stop};

/// The environment variable that tells a program of tests which one to run, counted from 0.
pub const TEST_VARIABLE: &str = "SACCADE_TEST";

pub fn program(inputs: Inputs, main: RoutineId) -> Result<Elaborated, Vec<Diagnostic>> {
    with_entry(inputs, main, |this| {
        this.initialise(main)?;
        Ok(this.expand(main, Vec::new())?[0].as_scalar())
    })
}

/// A program whose result is an `int` constant.
pub fn constant(inputs: Inputs, constant: ConstantId) -> Result<Elaborated, Vec<Diagnostic>> {
    let routine = inputs.tree.constants[&constant];
    with_entry(inputs, routine, |this| {
        this.initialise(routine)?;
        Ok(this.read_constant(constant).as_scalar())
    })
}

/// A program that runs the one of the tree's exports that [`TEST_VARIABLE`] names. Each stands in a branch, so a
/// failure that is certain is still only that test's.
pub fn tests<'e>(inputs: Inputs<'e>) -> Result<Elaborated, Vec<Diagnostic>> {
    let tests: &'e [Candidate] = &inputs.tree.exports;
    with_entry(inputs, tests[0].routine, |this| {
        let name = this.code.b.text(TEST_VARIABLE.as_bytes());
        let text = this
            .code
            .call_c("getenv", Some("<stdlib.h>"), &[name], Type::Handle, None);
        let chosen = this.code.call_c(
            "atoi",
            Some("<stdlib.h>"),
            &[text],
            Type::Scalar(Scalar::I32),
            None,
        );
        for (number, test) in (0..).zip(tests) {
            let number = this.code.b.int(number);
            let is_chosen = this.code.b.binary(BinaryOp::Eq, chosen, number);
            this.locate(inputs.tree.routine(test.routine).span, None);
            this.choose_with_witness(is_chosen, true, &mut |this, is_chosen| {
                if is_chosen {
                    this.initialise(test.routine)?;
                    this.invoke(test, Vec::new(), &[])?;
                }
                Ok(Vec::new())
            })?;
        }
        Ok(this.code.b.int(0))
    })
}

fn with_entry<'e>(
    inputs: Inputs<'e>,
    root: RoutineId,
    status: impl FnOnce(&mut Evaluator<'e>) -> Outcome<Value>,
) -> Result<Elaborated, Vec<Diagnostic>> {
    let mut evaluator = Evaluator::new(inputs, root);
    evaluator.locate(inputs.tree.routine(root).span, None);
    let site = evaluator.code.b.site;
    let status = match status(&mut evaluator) {
        Ok(status) => status,
        Err(Stop::Dead(_)) => evaluator.code.b.int(1),
        Err(Stop::Errors(errors)) => return Err(errors),
    };
    let Evaluator {
        mut program,
        specialisations,
        code,
        ..
    } = evaluator;
    specialisations.install(&mut program);
    program.entry = Some(ir::FunctionId(program.functions.len() as u32));
    program
        .functions
        .push(code.b.finish("main".to_owned(), site, false, vec![status]));
    ir::infer_effects(&mut program);
    Ok(Elaborated {
        program,
        warnings: code.warnings,
    })
}
