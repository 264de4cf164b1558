//! The axes that `partition` has cut among processes. Their lengths depend on the number of processes, so no choice that
//! changes how reals are rounded may look at them.

use rustc_hash::FxHashSet;
use saccade_ir::*;

use crate::contraction::Contraction;
use crate::lowering::Lowering;
use crate::nest::Job;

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

    /// Whether a cut product only adds to the elements that it overwrites, as it does for each panel of an operand.
    pub fn adds_panel(&self, job: &Job, contraction: &Contraction) -> bool {
        let (with, values) = (job.nest.with, self.source());
        let [Output::Into(base)] = with.outputs[..] else {
            return false;
        };
        let mut uses = 0;
        with.body.for_each_use(&mut |value| {
            uses += usize::from(value == base || value == contraction.start)
        });
        self.cut_axis(with).is_some()
            && values.definition(contraction.start)
                == Some(&Expr::Sel(base, with.own_index(values)))
            && uses == 2
            && with.body.results == contraction.statement.results
            && !with.body.may_fail()
            && contraction.op == BinaryOp::Add
            && contraction.guard.is_none()
            && !contraction.is_ragged
            && !contraction.is_symmetric
    }

    /// The position of the axis that is cut, if one is.
    pub fn cut_axis(&self, with: &With) -> Option<usize> {
        let shares = self.differing();
        with.axes
            .iter()
            .position(|axis| shares.contains(&axis.upper))
    }
}
