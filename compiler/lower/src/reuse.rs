//! Whether a with-loop may write over an array that it reads.

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_analysis::{Context, Dependences};
use saccade_ir::*;

/// Which elements of an array a with-loop's body reads, from the most harmless on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reads {
    /// None within the box.
    Outside,
    /// Within the box, only those at its own index.
    OwnPart,
    Anywhere,
}

pub fn reads(statement: &Statement, with: &With, array: Value, context: &Context, values: &Values) -> Reads {
    let dependences = Dependences::of_with_loop(statement, with, array, context, values);
    let (write, reads) = dependences.accesses.list.split_last().expect("the with-loop's own write comes last");
    if dependences.accesses.irregular[0].is_some() || dependences.overwritten_reads().next().is_some() {
        Reads::Anywhere
    } else if reads.iter().any(|read| dependences.may_meet_together(read, write)) {
        Reads::OwnPart
    } else {
        Reads::Outside
    }
}

/// For the first result of each with-loop, the arrays whose last use it is. Their counts decide at run time, so
/// this only says where a test is worth making.
pub fn dying_arrays(function: &Function) -> FxHashMap<Value, Vec<Value>> {
    let mut dying = FxHashMap::default();
    visit(&function.body, Vec::new(), &function.values, &mut dying);
    dying
}

fn visit(region: &Region, inherited: Vec<Value>, values: &Values, dying: &mut FxHashMap<Value, Vec<Value>>) {
    let results = region.statements.iter().flat_map(|statement| &statement.results);
    let mut unseen: FxHashSet<_> = inherited.iter().chain(&region.params).chain(results).copied().collect();
    unseen.retain(|&value| {
        values.ty(value).is_counted() && !matches!(values.definition(value), Some(Expr::Constant(_) | Expr::Pack(_)))
    });
    region.results.iter().for_each(|result| _ = unseen.remove(result));
    for statement in region.statements.iter().rev() {
        let mut last_used = Vec::new();
        statement.for_each_use(&mut |value| last_used.extend(unseen.take(&value)));
        for inner in statement.op.regions() {
            visit(inner, if statement.op.is_loop() { Vec::new() } else { last_used.clone() }, values, dying);
        }
        if let (Op::With(_), Some(&first)) = (&statement.op, statement.results.first()) {
            dying.insert(first, last_used);
        }
    }
}

/// The arrays that a counted loop or a with-loop updates, also in another shape.
pub fn swept_arrays(function: &Function) -> FxHashSet<Value> {
    let mut swept = FxHashSet::default();
    function.body.walk(&mut |statement| {
        if matches!(statement.op, Op::For { .. } | Op::With(_)) {
            statement.op.for_each_operand(|array| match function.values.definition(array) {
                Some(&Expr::Reshape(source)) => _ = swept.insert(source),
                _ => _ = swept.insert(array),
            });
        }
    });
    swept
}
