//! The program after each stage of the compiler, for the interpreter.

use std::panic::{AssertUnwindSafe, catch_unwind};

use saccade::passes::{self, Runner};
use saccade::schedule::Gate;
use saccade_interpret::Outcome;
use saccade_ir::{Program, Remarks, Settings, Stage};

use crate::judge;

pub struct Stages {
    /// With the name of the pass that made each.
    programs: Vec<(&'static str, Program)>,
    pub remarks: Remarks,
}

impl Stages {
    /// Keeps the end of each stage, and the program after one more pass of the optimiser, which `choice` picks.
    pub fn of(mut program: Program, settings: &Settings, choice: usize) -> Self {
        let (mut programs, mut remarks) = (Vec::new(), Remarks::default());
        passes::optimise(
            &mut Runner {
                program: &mut program,
                settings,
                gate: &Gate::default(),
                remarks: &mut remarks,
                after_pass: &mut |pass, program| programs.push((pass, program.clone())),
            },
            false,
        );
        let chosen = programs.swap_remove(choice % programs.len());
        let mut programs = vec![chosen, ("optimise", reread(&program, Stage::WithLoops))];
        passes::lower(&mut Runner {
            program: &mut program,
            settings,
            gate: &Gate::default(),
            remarks: &mut remarks,
            after_pass: &mut |pass, program| {
                if pass == "lower" {
                    programs.push((pass, program.clone()));
                }
            },
        });
        programs.push(("spares", reread(&program, Stage::Loops)));
        Self { programs, remarks }
    }

    pub fn lowered(&self) -> &Program {
        &self.programs[self.programs.len() - 1].1
    }

    pub fn compare(&self, arguments: &[String], expected: &Outcome) -> Result<(), String> {
        for (pass, program) in &self.programs {
            let run = if *pass == "spares" {
                saccade_interpret::run_with_counts
            } else {
                saccade_interpret::run
            };
            let found = catch_unwind(AssertUnwindSafe(|| run(program, arguments)))
                .map_err(|_| format!("the interpreter finds the IR broken after `{pass}`"))?;
            if found.end.as_ref().ok() != expected.end.as_ref().ok()
                || !judge::agree(&expected.output, &found.output)
            {
                return Err(format!(
                    "it does something else after `{pass}`\nexpected: {expected:?}\nfound: {found:?}"
                ));
            }
        }
        Ok(())
    }
}

/// The program as it is read back from its text, which it must then print again.
fn reread(program: &Program, stage: Stage) -> Program {
    let text = program.to_string();
    let read = saccade_ir::parse(&text)
        .unwrap_or_else(|error| panic!("{error}, in {:?}", text.lines().nth(error.line - 1)));
    saccade_ir::verify(&read, stage).unwrap();
    for (written, again) in text.lines().zip(read.to_string().lines()) {
        assert_eq!(written, again);
    }
    read
}
