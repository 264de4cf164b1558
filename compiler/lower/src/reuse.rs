//! Whether a with-loop may write over an array that it reads.

use rustc_hash::FxHashSet;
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

pub fn reads(
    statement: &Statement,
    with: &With,
    array: Value,
    context: &Context,
    values: &Values,
) -> Reads {
    let dependences = Dependences::of_with_loop(statement, with, array, context, values);
    let (write, reads) = dependences
        .accesses
        .list
        .split_last()
        .expect("the with-loop's own write comes last");
    if dependences.accesses.irregular[0].is_some()
        || dependences.overwritten_reads().next().is_some()
    {
        Reads::Anywhere
    } else if reads
        .iter()
        .any(|read| dependences.may_meet_together(read, write))
    {
        Reads::OwnPart
    } else {
        Reads::Outside
    }
}

/// The arrays that a counted loop or a with-loop updates, also in another shape.
pub fn swept_arrays(function: &Function) -> FxHashSet<Value> {
    let mut swept = FxHashSet::default();
    function.body.walk(&mut |statement| {
        if matches!(statement.op, Op::For { .. } | Op::With(_)) {
            statement
                .op
                .for_each_operand(|array| match function.values.definition(array) {
                    Some(&Expr::Reshape(source)) => _ = swept.insert(source),
                    _ => _ = swept.insert(array),
                });
        }
    });
    swept
}
