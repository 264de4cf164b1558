//! The one type of all that the pipeline runs, on either IR.

use rayon::prelude::*;
use saccade_ir::{Function, Program, Remarks, Settings};

use crate::Gate;

/// What a transformation is told, and where it reports.
pub struct Context<'s> {
    pub settings: &'s Settings,
    pub gate: &'s Gate,
    pub remarks: Remarks,
}

/// Each asks the analysis what is legal, its cost test what pays, and the gate what the schedule allows.
#[derive(Clone, Copy)]
pub struct Transformation {
    /// As `--after` and `--timings` know it.
    pub name: &'static str,
    scope: Scope,
}

#[derive(Clone, Copy)]
enum Scope {
    /// Gives whether it changed the function.
    Function(fn(&mut Function, &mut Context) -> bool),
    /// It adds or removes functions, and gives which of them have changed.
    Program(fn(&mut Program, &mut Context) -> Vec<bool>),
}

impl Transformation {
    /// Runs on the chosen functions, side by side, or on the whole program. Gives which functions it changed.
    pub fn apply(
        self,
        program: &mut Program,
        chosen: &[bool],
        settings: &Settings,
        gate: &Gate,
        remarks: &mut Remarks,
    ) -> Vec<bool> {
        let context = || Context {
            settings,
            gate,
            remarks: Remarks::default(),
        };
        match self.scope {
            Scope::Program(run) => {
                let mut context = context();
                let changed = run(program, &mut context);
                remarks.append(context.remarks);
                changed
            }
            Scope::Function(run) => {
                let run_on = |(function, &is_chosen): (&mut Function, &bool)| {
                    let mut context = context();
                    let is_changed = is_chosen && !function.cold && run(function, &mut context);
                    (is_changed, context.remarks)
                };
                let (changed, reports): (Vec<_>, Vec<_>) = program
                    .functions
                    .par_iter_mut()
                    .zip(chosen)
                    .map(run_on)
                    .unzip();
                reports
                    .into_iter()
                    .for_each(|report| remarks.append(report));
                changed
            }
        }
    }
}

/// It passes over the cold functions, which are not optimised.
pub const fn on_each(
    name: &'static str,
    run: fn(&mut Function, &mut Context) -> bool,
) -> Transformation {
    Transformation {
        name,
        scope: Scope::Function(run),
    }
}

pub const fn on_program(
    name: &'static str,
    run: fn(&mut Program, &mut Context) -> Vec<bool>,
) -> Transformation {
    Transformation {
        name,
        scope: Scope::Program(run),
    }
}
