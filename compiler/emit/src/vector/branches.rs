//! Helps the C compiler with the choices that all lanes make alike.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_ir::*;

use super::body::Body;

/// In statements. Beside more work, a branch that always goes one way costs little.
const SHORT_BODY: usize = 14;
/// Each doubles the loop.
const MOST_UNSWITCHED: usize = 2;
/// So many branches that skip what lies beyond a border are worth one copy in which none does.
const MANY_BORDERS: usize = 4;

impl Body<'_, '_> {
    /// The conditions, the same in all steps, for which the main loop is worth a copy without their branches.
    pub fn unswitched(&self) -> Vec<String> {
        let (fast, (invariants, steps)) = (&self.sweep.fast, self.sweep.split_invariants());
        let mut changing = fast.defined();
        invariants
            .iter()
            .flat_map(|own| &own.results)
            .for_each(|value| _ = changing.remove(value));
        let (mut all, mut borders) = (Vec::new(), Vec::new());
        for step in steps {
            step.walk(&mut |statement| match &statement.op {
                Op::If {
                    condition,
                    otherwise,
                    ..
                } if !changing.contains(condition) => {
                    all.push(*condition);
                    borders.extend(otherwise.statements.is_empty().then_some(*condition));
                }
                Op::Pure(Expr::Select(condition, ..)) if !changing.contains(condition) => {
                    all.push(*condition)
                }
                _ => {}
            });
        }
        let named = |conditions: Vec<Value>| {
            conditions
                .into_iter()
                .unique()
                .map(|own| self.emitter.value(own))
                .collect_vec()
        };
        if fast.has_loop() {
            Vec::new()
        } else if borders.len() >= MANY_BORDERS {
            vec![named(borders).join(" && ")]
        } else if fast.size() - invariants.len() <= SHORT_BODY && all.len() <= MOST_UNSWITCHED {
            named(all)
        } else {
            Vec::new()
        }
    }

    /// The first operand of a selection that all lanes make alike.
    pub fn chosen_by_all(&self, statement: &Statement) -> Option<Value> {
        let Op::Pure(Expr::Select(condition, a, _)) = statement.op else {
            return None;
        };
        let varies = self.lanes.class(statement.results[0]) == Class::Varying;
        (varies && self.lanes.class(condition) == UNIFORM).then_some(a)
    }

    /// For each varying value that only such an operand needs, the selection in whose branch it is computed.
    pub fn branch_owners(&self, statements: &[Statement]) -> FxHashMap<Value, Value> {
        let mut owners = FxHashMap::default();
        for statement in statements.iter().rev() {
            let Op::Pure(expr) = &statement.op else {
                continue;
            };
            let result = statement.results[0];
            let own = |operand: Value, owner: Value, owners: &mut FxHashMap<_, _>| {
                let is_movable = matches!(
                    self.values.definition(operand),
                    Some(Expr::Select(..) | Expr::Unary(UnaryOp::NonNegative | UnaryOp::IsZero, _))
                );
                if is_movable
                    && self.uses[&operand] == 1
                    && self.lanes.class(operand) == Class::Varying
                {
                    owners.insert(operand, owner);
                }
            };
            if let Some(&owner) = owners.get(&result) {
                expr.for_each_operand(|operand| own(operand, owner, &mut owners));
            } else if let Some(a) = self.chosen_by_all(statement) {
                own(a, result, &mut owners);
            }
        }
        owners
    }
}
