//! Whether the iterations of a counted loop may run in any order, and what each carried value then needs.

use itertools::Itertools;
use saccade_ir::*;

use crate::{Dependences, Loop, reduction};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// An array of which no two iterations access one element, unless both only read it.
    Shared,
    /// An array whose elements only have things folded into them.
    Accumulated(BinaryOp),
    /// A scalar that only has things folded into it.
    Reduced(BinaryOp),
    /// The same, but the iterations also use its running total. Only [`Dependences::scans`] finds this and the next.
    Scanned(BinaryOp),
    /// An array that is only written, at a counter that is a scan.
    Appended,
}

/// Why iterations must keep their order.
#[derive(Clone, Copy, Debug)]
pub enum Obstacle {
    Effect,
    /// The carried value at this position is needed as a whole by the next iteration.
    Recurrence(usize),
    /// The accesses with these numbers may meet, the second in a later iteration.
    Dependence(usize, usize),
}

impl Dependences<'_> {
    /// Whether a reduction of this type by this operator may be regrouped. A running product of reals may stay in
    /// range where a regrouped one would not.
    pub fn may_regroup(op: BinaryOp, scalar: Scalar, settings: &Settings) -> bool {
        scalar != Scalar::Index
            && !(scalar.is_real() && (settings.strict_float || op == BinaryOp::Mul))
    }

    pub fn roles(&self, root: Loop, settings: &Settings) -> Result<Vec<Role>, Obstacle> {
        if root.body.effect() != Effect::None {
            return Err(Obstacle::Effect);
        }
        // What needs no system comes first.
        let order = (0..root.inits.len())
            .sorted_by_key(|&position| self.accesses.irregular[position].is_none());
        let mut roles = vec![Role::Shared; root.inits.len()];
        for position in order {
            roles[position] = self.role(root, position, settings)?;
        }
        Ok(roles)
    }

    /// The roles if the only dependences are from reads to later writes. Iterations that start in order may then run side
    /// by side, as long as they all load before any stores.
    pub fn roles_in_step(&self, root: Loop, settings: &Settings) -> Option<Vec<Role>> {
        let role = |position: usize| match self.role(root, position, settings) {
            Ok(Role::Accumulated(_)) | Err(Obstacle::Dependence(..))
                if !self.has_flow(position) =>
            {
                Some(Role::Shared)
            }
            role => role.ok(),
        };
        if root.body.effect() != Effect::None || root.body.has_loop() {
            return None;
        }
        (0..root.inits.len()).map(role).collect()
    }

    pub fn role(&self, root: Loop, position: usize, settings: &Settings) -> Result<Role, Obstacle> {
        let ty = self.values.ty(root.carried()[position]);
        let may_regroup = |op: &BinaryOp| {
            ty.element()
                .is_some_and(|scalar| Self::may_regroup(*op, scalar, settings))
        };
        if self.accesses.irregular[position].is_some() {
            let op = if ty.is_counted() {
                None
            } else {
                reduction(root.body, position, self.values)
            };
            return op
                .filter(may_regroup)
                .map(Role::Reduced)
                .ok_or(Obstacle::Recurrence(position));
        }
        if self.values[root.index()].is_unordered {
            return Ok(Role::Shared);
        }
        let Some((first, second)) = self
            .conflicts(position)
            .find(|(first, second)| self.may_meet_later(first, second))
        else {
            return Ok(Role::Shared);
        };
        let op = self
            .accesses
            .of_variable(position)
            .map(|access| access.reduction)
            .all_equal_value()
            .ok()
            .flatten();
        op.filter(may_regroup)
            .map(Role::Accumulated)
            .ok_or(Obstacle::Dependence(first.number, second.number))
    }
}
