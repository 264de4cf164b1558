//! Takes the tests for NaN out of a network of minima and maxima, such as a median filter's.
//!
//! The processor's minimum gives its second operand if either is NaN, so ours needs two more instructions. In a fast body it is
//! enough to test what enters the network, and to leave those lanes to the general body.

use rustc_hash::FxHashSet;
use saccade_ir::*;

/// A test costs about as much as this many operations save.
const OPERATIONS_PER_INPUT: usize = 2;

/// The results of the minima and maxima that belong to networks.
#[derive(Default)]
pub struct Networks(FxHashSet<Value>);

impl Networks {
    pub fn of(function: &Function) -> Self {
        let mut found = Self::default();
        function.body.walk(&mut |statement| {
            for region in statement.op.regions() {
                found.add(region, &function.values);
            }
        });
        found
    }

    fn add(&mut self, region: &Region, values: &Values) {
        let (mut results, mut operands) = (FxHashSet::default(), FxHashSet::default());
        for statement in &region.statements {
            if let Op::Pure(Expr::Binary(BinaryOp::Min | BinaryOp::Max, a, b)) = statement.op
                && values.element(a).is_real()
            {
                results.insert(statement.results[0]);
                operands.extend([a, b]);
            }
        }
        if results.len() >= OPERATIONS_PER_INPUT * operands.difference(&results).count() {
            self.0.extend(results);
        }
    }

    /// Builds the statement for a fast body, if it belongs to a network.
    pub fn build(&self, copier: &mut Copier, statement: &Statement) -> bool {
        let (&Op::Pure(Expr::Binary(op, a, b)), &[result]) =
            (&statement.op, &statement.results[..])
        else {
            return false;
        };
        if !self.0.contains(&result) {
            return false;
        }
        for input in [a, b].into_iter().filter(|own| !self.0.contains(own)) {
            let input = copier.value(input);
            let is_number = copier.builder.binary(BinaryOp::Eq, input, input);
            copier.builder.check(is_number, "", Vec::new());
        }
        let [a, b] = [a, b].map(|operand| copier.value(operand));
        let (low, high) = if op == BinaryOp::Min { (a, b) } else { (b, a) };
        let is_first = copier.builder.binary(BinaryOp::Lt, low, high);
        let chosen = copier.builder.select(is_first, a, b);
        copier.bind(result, chosen);
        true
    }
}
