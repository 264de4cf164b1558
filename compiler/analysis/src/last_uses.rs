//! Which arrays a with-loop is the last to use.

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::*;

/// For the first result of each with-loop, the arrays whose last use it is. Their counts decide at run time, so
/// this only says where a test is worth making.
pub fn dying_arrays(function: &Function) -> FxHashMap<Value, Vec<Value>> {
    let mut dying = FxHashMap::default();
    visit(&function.body, Vec::new(), &function.values, &mut dying);
    dying
}

fn visit(
    region: &Region,
    inherited: Vec<Value>,
    values: &Values,
    dying: &mut FxHashMap<Value, Vec<Value>>,
) {
    let results = region
        .statements
        .iter()
        .flat_map(|statement| &statement.results);
    let mut unseen: FxHashSet<_> = inherited
        .iter()
        .chain(&region.params)
        .chain(results)
        .copied()
        .collect();
    unseen.retain(|&value| {
        values.ty(value).is_counted()
            && !matches!(
                values.definition(value),
                Some(Expr::Constant(_) | Expr::Pack(_))
            )
    });
    region
        .results
        .iter()
        .for_each(|result| _ = unseen.remove(result));
    for statement in region.statements.iter().rev() {
        let mut last_used = Vec::new();
        statement.for_each_use(&mut |value| last_used.extend(unseen.take(&value)));
        for inner in statement.op.regions() {
            visit(
                inner,
                if statement.op.is_loop() {
                    Vec::new()
                } else {
                    last_used.clone()
                },
                values,
                dying,
            );
        }
        if let (Op::With(_), Some(&first)) = (&statement.op, statement.results.first()) {
            dying.insert(first, last_used);
        }
    }
}
