//! Finds the updates whose array is certain to have no other holder, and makes them plain stores.
//!
//! An array is *exclusive* if an update or a with-loop made it, or a branch or loop passes on only exclusive ones,
//! and it is never retained. Lowering makes an array unique before a loop that updates it in every iteration, so the
//! loop itself tests no count.

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::*;

pub fn store_in_place(function: &mut Function) {
    let mut exclusive: FxHashSet<Value> = FxHashSet::default();
    let mut flows: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    let mut retained = Vec::new();
    function.body.walk(&mut |statement| {
        let mut flow = |from: &[Value], to: &[Value]| {
            exclusive.extend(to);
            from.iter()
                .zip(to)
                .for_each(|(&from, &to)| flows.entry(from).or_default().push(to));
        };
        match &statement.op {
            Op::Pure(Expr::Resize(array, _, kept))
                if function.values.extents(statement.results[0])[0] == *kept =>
            {
                flow(&[*array], &statement.results)
            }
            Op::Pure(Expr::Update(..) | Expr::Resize(..))
            | Op::Memory(Memory::Allocate { .. } | Memory::Zeroed | Memory::Unique(_)) => {
                flow(&[], &statement.results)
            }
            Op::Memory(Memory::Open(buffer) | Memory::Seal(buffer)) => {
                flow(&[*buffer], &statement.results)
            }
            Op::If {
                then, otherwise, ..
            } => [then, otherwise]
                .into_iter()
                .for_each(|branch| flow(&branch.results, &statement.results)),
            Op::For { inits, body, .. } | Op::While { inits, body } => {
                let carried = statement.op.carried();
                for to in [carried, &statement.results] {
                    flow(inits, to);
                    flow(&body.results, to);
                }
            }
            Op::Memory(Memory::Retain(array)) => retained.push(*array),
            _ => {}
        }
    });
    let mut shared: Vec<_> = flows
        .keys()
        .filter(|from| !exclusive.contains(from))
        .copied()
        .chain(retained)
        .collect();
    while let Some(value) = shared.pop() {
        exclusive.remove(&value);
        shared.extend(flows.remove(&value).unwrap_or_default());
    }
    rewrite(&mut function.body, &exclusive, &mut function.values);
}

fn rewrite(region: &mut Region, exclusive: &FxHashSet<Value>, values: &mut Values) {
    for mut statement in std::mem::take(&mut region.statements) {
        statement
            .op
            .regions_mut()
            .for_each(|inner| rewrite(inner, exclusive, values));
        if let Op::Pure(Expr::Update(array, index, new)) = &statement.op
            && exclusive.contains(array)
        {
            let buffer = values.add(values.ty(*array).buffer());
            let store = Memory::Store(buffer, index.clone(), *new);
            for (memory, results) in [(Memory::Open(*array), vec![buffer]), (store, Vec::new())] {
                region.statements.push(Statement {
                    results,
                    op: Op::Memory(memory),
                    site: statement.site,
                });
            }
            values.forget_definition(statement.results[0]);
            statement.op = Op::Memory(Memory::Seal(buffer));
        }
        region.statements.push(statement);
    }
}
