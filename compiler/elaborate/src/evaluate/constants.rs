//! Constants. Each is computed once, as the program starts.
//!
//! One that turns out to be all literals is written again wherever it is read. Any other is passed to the functions that
//! need it as a further argument: a global variable would be an effect, and keep its readers from threads.

use std::sync::Arc;

use saccade_check::declare::{ConstantId, Elem};
use saccade_check::tree::{RoutineId, Source};
use saccade_ir::{Expr, Literal};

use super::Evaluator;
use crate::symbolic::checks::Outcome;
use crate::symbolic::control::values_of;
use crate::symbolic::value::{Array, Part, Val, base_scalar};

/// An array of literals, apart from any function of the IR.
#[derive(Clone)]
pub(super) struct Known {
    elem: Elem,
    extents: Vec<i64>,
    parts: Vec<KnownPart>,
}

#[derive(Clone)]
enum KnownPart {
    Items(Vec<Literal>),
    Whole(Arc<[Literal]>),
}

impl Evaluator<'_> {
    /// Creates the constants and global objects that `root` needs.
    pub(super) fn initialise(&mut self, root: RoutineId) -> Outcome<()> {
        for id in self.calls.initialisers(self.tree, root) {
            let routine = self.tree.routine(id);
            let mut values = self.in_frame(id, |this| {
                this.block(routine.body.as_deref().unwrap_or_default())?;
                values_of(this.frame.get(&routine.results))
            })?;
            let value = values.remove(0);
            match routine.source {
                Source::Object(object) => self.objects.create(&mut self.code, object, &value),
                Source::Constant(constant) => match self.known(&value) {
                    Some(known) => _ = self.literal_constants.insert(constant, known),
                    None => _ = self.unit.constants.insert(constant, value),
                },
                Source::Function(..) | Source::Argument => {
                    unreachable!("a function is no initialiser")
                }
            }
        }
        Ok(())
    }

    fn known(&self, value: &Val) -> Option<Known> {
        let Val::Array(array) = value else {
            return None;
        };
        let part = |part: &Part| match part {
            Part::Items(items) => items
                .iter()
                .map(|&item| self.code.b.as_literal(item))
                .collect::<Option<_>>()
                .map(KnownPart::Items),
            Part::Whole(whole) => match self.code.b.definition(*whole)? {
                Expr::Constant(elements) => Some(KnownPart::Whole(elements.clone())),
                _ => None,
            },
            Part::Index { .. } => None,
        };
        let parts = array.parts.iter().map(part).collect::<Option<_>>()?;
        Some(Known {
            elem: array.elem,
            extents: self.code.literals(&array.extents)?,
            parts,
        })
    }

    pub(super) fn read_constant(&mut self, constant: ConstantId) -> Val {
        let Some(Known {
            elem,
            extents,
            parts,
        }) = self.literal_constants.get(&constant).cloned()
        else {
            return self.unit.constants[&constant].clone();
        };
        let mut built = Vec::new();
        for (part, leaf) in parts.into_iter().zip(self.definitions.leaves(elem).iter()) {
            built.push(match part {
                KnownPart::Items(items) => Part::Items(
                    items
                        .into_iter()
                        .map(|item| self.code.b.literal(item))
                        .collect(),
                ),
                KnownPart::Whole(elements) => {
                    let shape: Vec<i64> = extents
                        .iter()
                        .copied()
                        .chain(leaf.trailing.iter().map(|&extent| extent.into()))
                        .collect();
                    Part::Whole(self.code.b.constant(
                        base_scalar(leaf.elem),
                        &shape,
                        elements.to_vec(),
                    ))
                }
            });
        }
        Val::Array(Array {
            elem,
            extents: self.code.indices(&extents),
            parts: built,
        })
    }

    /// The constants that a function of the IR for this routine takes after its arguments.
    pub(super) fn passed_constants(&self, routine: RoutineId) -> Vec<ConstantId> {
        let constants = self.calls.constants(routine).iter().copied();
        constants
            .filter(|constant| !self.literal_constants.contains_key(constant))
            .collect()
    }
}
