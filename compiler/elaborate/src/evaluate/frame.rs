//! The variables of one call.

use std::mem;

use saccade_check::tree::{Routine, RoutineId, Slot, Tree};
use saccade_ir::Site;

use crate::symbolic::value::Val;

/// Assignments are logged, so that a branch can be undone.
pub(super) struct Frame<'e> {
    pub id: RoutineId,
    pub routine: &'e Routine,
    /// The user's call that this frame expands.
    pub caller: Option<Site>,
    variables: Vec<Option<Val>>,
    trail: Vec<(Slot, Option<Val>)>,
}

impl<'e> Frame<'e> {
    pub fn new(tree: &'e Tree, id: RoutineId, caller: Option<Site>) -> Self {
        let routine = tree.routine(id);
        Frame {
            id,
            routine,
            caller,
            variables: vec![None; routine.variables.len()],
            trail: Vec::new(),
        }
    }

    pub fn value(&self, slot: Slot) -> Option<&Val> {
        self.variables[slot.index()].as_ref()
    }

    pub fn get(&self, slots: &[Slot]) -> Vec<Option<Val>> {
        slots
            .iter()
            .map(|&slot| self.value(slot).cloned())
            .collect()
    }

    pub fn set(&mut self, slot: Slot, value: Val) {
        self.trail
            .push((slot, self.variables[slot.index()].replace(value)));
    }

    pub fn set_all(&mut self, slots: &[Slot], values: Vec<Option<Val>>) {
        for (&slot, value) in slots.iter().zip(values) {
            self.trail
                .push((slot, mem::replace(&mut self.variables[slot.index()], value)));
        }
    }

    pub fn mark(&self) -> usize {
        self.trail.len()
    }

    /// Forgets the assignments since `mark`.
    pub fn undo(&mut self, mark: usize) {
        for (slot, old) in self.trail.drain(mark..).rev() {
            self.variables[slot.index()] = old;
        }
    }
}
