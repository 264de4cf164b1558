//! What one element of a producer costs, with those of the producers that are folded into it.

use rustc_hash::FxHashMap;
use saccade_analysis::{Stride, Variance};
use saccade_ir::*;

/// Stands for a loop or a call.
const HEAVY: u64 = 1000;

#[derive(Clone, Default)]
pub struct Cost {
    pub cycles: u64,
    /// In statements.
    pub size: u64,
    pub may_fail: bool,
    pub has_fold: bool,
    /// It computes reals.
    pub has_arithmetic: bool,
    /// The stored arrays that it reads.
    pub sources: Vec<Value>,
    loads: u64,
    /// Some load does not move to its neighbour with the last index.
    is_scattered: bool,
}

/// Whether it is a table of neighbours, such as `(i + 1) % n`: each element is its index, moved a little, wrapped or clamped.
pub fn is_table_of_neighbours(with: &With, values: &Values) -> bool {
    use BinaryOp::*;
    let keeps_the_step = |own: &Statement| {
        matches!(
            own.op,
            Op::Pure(Expr::Affine(_) | Expr::Convert(..) | Expr::Unary(..) | Expr::Select(..))
                | Op::Pure(Expr::Binary(
                    Add | Sub | Rem | Mod | Min | Max | Eq | Ne | Lt | Le,
                    ..
                ))
        )
    };
    with.axes.len() == 1
        && matches!(with.body.results[..], [element] if *values.ty(element) == Type::Scalar(Scalar::I32))
        && with.body.statements.len() <= 8
        && with.body.statements.iter().all(keeps_the_step)
}

/// A stencil's fold, which is unrolled, and is no contraction.
fn is_window(fold: &With, values: &Values) -> bool {
    fold.axes.len() > 1
        && fold
            .axes
            .iter()
            .all(|&axis| values.static_length(axis).is_some_and(|length| length <= 3))
}

impl Cost {
    pub fn of_view(parent: Value) -> Self {
        Self {
            cycles: 1,
            size: 1,
            loads: 1,
            sources: vec![parent],
            ..Self::default()
        }
    }

    pub fn of(with: &With, values: &Values, folded: &FxHashMap<Value, Cost>) -> Self {
        let mut cost = Self {
            may_fail: with.body.may_fail(),
            ..Self::default()
        };
        let variance = Variance::of(&with.body, &with.body.params, values);
        let inside = with.body.defined();
        let mut arrays = with.body.results.clone();
        with.body.walk(&mut |statement| {
            cost.size += 1;
            cost.has_arithmetic |=
                matches!(statement.op, Op::Pure(Expr::Binary(_, a, _)) if values.element(a).is_real());
            statement.op.for_each_operand(|operand| arrays.push(operand));
            statement.op.regions().for_each(|region| arrays.extend(&region.results));
            match &statement.op {
                Op::Pure(expr @ (Expr::Sel(array, subscripts) | Expr::Slice(array, subscripts))) => {
                    cost.is_scattered |=
                        variance.stride(*array, subscripts, with.axes.len() - 1) == Stride::Scattered;
                    match folded.get(array) {
                        Some(producer) => cost.include(producer),
                        None => (cost.loads, cost.cycles) = (cost.loads + 1, cost.cycles + expr.cycles(values)),
                    }
                }
                // The conditions of borders go away in the interior.
                Op::Pure(Expr::Unary(UnaryOp::NonNegative | UnaryOp::IsZero | UnaryOp::Wrap, _)) => {}
                Op::Pure(Expr::Binary(BinaryOp::And, a, _)) if values.element(*a) == Scalar::Bool => {}
                Op::Pure(expr) => cost.cycles += expr.cycles(values),
                Op::Check(_) | Op::If { .. } => {}
                op => {
                    cost.cycles += HEAVY;
                    cost.has_fold |=
                        matches!(op, Op::With(inner) if inner.has_folds() && !is_window(inner, values));
                }
            }
        });
        cost.sources.extend(
            arrays
                .into_iter()
                .filter(|array| values.ty(*array).is_counted() && !folded.contains_key(array)),
        );
        cost.sources.retain(|source| !inside.contains(source));
        cost.sources.sort_unstable();
        cost.sources.dedup();
        cost
    }

    fn include(&mut self, producer: &Self) {
        self.cycles += producer.cycles;
        self.size += producer.size;
        self.loads += producer.loads;
        self.may_fail |= producer.may_fail;
        self.has_fold |= producer.has_fold;
        self.has_arithmetic |= producer.has_arithmetic;
        self.is_scattered |= producer.is_scattered;
        self.sources.extend(&producer.sources);
    }

    /// All elements are one value from outside.
    pub fn is_constant(&self) -> bool {
        self.size == 0 && self.sources.is_empty()
    }

    pub fn is_heavy(&self) -> bool {
        self.cycles >= HEAVY
    }

    /// Computing the element costs no more than loading it would. A transpose is dearer, unless it gets packed.
    pub fn is_index_map(&self, is_packed: bool) -> bool {
        self.cycles <= 1 && (is_packed || !self.is_scattered)
    }
}
