//! The axes that `partition` has cut among processes. Their lengths depend on the number of processes, so no choice that
//! changes how reals are rounded may look at them.

use rustc_hash::FxHashSet;
use saccade_ir::*;

use crate::lowering::Lowering;

/// The values that differ between processes because their shares of a loop do.
fn shares(function: &Function) -> FxHashSet<Value> {
    let mut shares = FxHashSet::default();
    function.body.walk(&mut |statement| {
        let mut differs = false;
        match &statement.op {
            Op::External(call) => differs = call.form == ExternalForm::Cluster,
            Op::Pure(expr) => expr.for_each_operand(|operand| differs |= shares.contains(&operand)),
            _ => {}
        }
        let is_index = |result: &&Value| *function.values.ty(**result) == Type::INDEX;
        if differs {
            shares.extend(statement.results.iter().filter(is_index));
        }
    });
    shares
}

impl Lowering<'_> {
    fn differing(&self) -> &FxHashSet<Value> {
        self.shares.get_or_init(|| shares(self.copier.source))
    }

    /// Whether processes share some loop of the function.
    pub fn is_shared(&self) -> bool {
        !self.differing().is_empty()
    }

    /// The position of the axis that is cut, if one is.
    pub fn cut_axis(&self, with: &With) -> Option<usize> {
        let shares = self.differing();
        with.axes
            .iter()
            .position(|axis| shares.contains(&axis.upper))
    }
}
