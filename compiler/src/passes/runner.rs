//! Runs transformations on the functions that may still gain from them.

use saccade_ir::{Program, Remarks, Settings};
use saccade_schedule::{Gate, Transformation};

/// One pass uncovers work for another, a level of nesting at a time. No real program needs this many rounds.
pub(super) const MOST_ROUNDS: usize = 32;

/// Under no schedule, and with nobody watching.
pub(super) fn quietly(program: &mut Program, settings: &Settings, work: impl FnOnce(&mut Runner)) {
    work(&mut Runner {
        program,
        settings,
        gate: &Gate::default(),
        remarks: &mut Remarks::default(),
        after_pass: &mut |_, _| {},
    });
}

pub struct Runner<'a> {
    pub program: &'a mut Program,
    pub settings: &'a Settings,
    pub gate: &'a Gate,
    pub remarks: &'a mut Remarks,
    /// Sees the program after each transformation, with that one's name.
    pub after_pass: &'a mut dyn FnMut(&'static str, &Program),
}

impl Runner<'_> {
    pub(super) fn all(&self) -> Vec<bool> {
        vec![true; self.program.functions.len()]
    }

    /// Gives which functions have changed.
    pub(super) fn run_on(&mut self, transformation: Transformation, chosen: &[bool]) -> Vec<bool> {
        let changed =
            transformation.apply(self.program, chosen, self.settings, self.gate, self.remarks);
        (self.after_pass)(transformation.name, self.program);
        changed
    }

    pub(super) fn run(&mut self, transformation: Transformation) -> Vec<bool> {
        self.run_on(transformation, &self.all())
    }

    pub(super) fn run_all(&mut self, transformations: impl IntoIterator<Item = Transformation>) {
        for transformation in transformations {
            self.run(transformation);
        }
    }

    /// Runs a transformation until it changes none of the chosen functions.
    pub(super) fn repeat(&mut self, transformation: Transformation, mut chosen: Vec<bool>) {
        for _ in 0..MOST_ROUNDS {
            if chosen.contains(&true) {
                chosen = self.run_on(transformation, &chosen);
            }
        }
    }
}

/// The functions that either list chooses.
pub(super) fn either(these: &[bool], those: &[bool]) -> Vec<bool> {
    these.iter().zip(those).map(|(a, b)| a | b).collect()
}
