//! What in a loop's body must wait for the iteration before.

use rustc_hash::FxHashSet;
use saccade_ir::*;

/// Some values, and all that is computed from them or relies on a check of them.
#[derive(Default)]
pub struct Dependents {
    values: FxHashSet<Value>,
    statements: FxHashSet<*const Statement>,
}

impl Dependents {
    /// The statements for which `is_source` holds count too. A dependent branch is looked into.
    pub fn of(
        body: &Region,
        sources: impl IntoIterator<Item = Value>,
        is_source: &dyn Fn(&Statement) -> bool,
        values: &Values,
    ) -> Self {
        let mut dependents = Self {
            values: sources.into_iter().collect(),
            ..Self::default()
        };
        dependents.mark(body, false, is_source, values);
        dependents
    }

    pub fn has(&self, value: Value) -> bool {
        self.values.contains(&value)
    }

    pub fn has_statement(&self, statement: &Statement) -> bool {
        self.statements.contains(&std::ptr::from_ref(statement))
    }

    fn mark(
        &mut self,
        region: &Region,
        mut is_checked: bool,
        is_source: &dyn Fn(&Statement) -> bool,
        values: &Values,
    ) {
        for statement in &region.statements {
            let mut depends =
                is_source(statement) || is_checked && relies_on_checks(statement, values);
            statement.for_each_use(&mut |value| depends |= self.has(value));
            if !depends {
                continue;
            }
            if let Op::If {
                then, otherwise, ..
            } = &statement.op
            {
                self.mark(then, is_checked, is_source, values);
                self.mark(otherwise, is_checked, is_source, values);
            }
            self.values.extend(&statement.results);
            self.statements.insert(statement);
            is_checked |= statement.may_fail();
        }
    }
}

fn relies_on_checks(statement: &Statement, values: &Values) -> bool {
    match statement.op {
        Op::Pure(Expr::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor)) => {
            !values.element(divisor).is_real()
                && values
                    .as_integer(divisor)
                    .is_none_or(|divisor| divisor == 0)
        }
        Op::Pure(Expr::Sel(..)) => true,
        Op::Pure(_) => values.ty(statement.results[0]).is_counted(),
        _ => true,
    }
}
