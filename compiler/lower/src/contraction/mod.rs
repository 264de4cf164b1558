//! Contractions: folds whose operands each ignore some axes of the result.
//!
//!     { [i,j] -> sum({ [p] -> a[i,p] * b[p,j] }) }       { [i,j] -> minval({ [p] -> f(a[i,p]) + b[j,p] }) }
//!
//! The axes that only the left operands depend on are the *rows*, those of only the right ones the *columns*, and
//! the rest the *batch*. Operands are computed, with their checks, as they are packed; what joins them must be plain
//! arithmetic. Any operator that a fold knows will do, and the fold may have several axes.

mod columns;
mod epilogue;
mod kernel;
mod nan;
mod packing;
mod shares;
mod sources;
mod symmetry;
mod tiles;
mod triangles;

use itertools::Itertools;
use saccade_analysis::Variance;
use saccade_ir::*;

pub use self::epilogue::FinishedFold;
pub use self::tiles::contraction_or_loops;
use self::triangles::{Guard, find_fold, has_one_moving_end};
use crate::schedule::fits_lanes;

/// More packed operands on a side would not leave registers for a tile.
const MOST_OPERANDS: usize = 3;

pub struct Contraction<'a> {
    /// The statement of the fold, in the with-loop's body.
    pub statement: &'a Statement,
    pub fold: &'a With,
    pub op: BinaryOp,
    pub start: Value,
    /// It is a sum that starts from 0.0, as each part of it then may.
    pub adds_to_zero: bool,
    pub element: Scalar,
    /// The size of the widest scalar that the register tile works on.
    pub widest: usize,
    pub rows: Vec<usize>,
    /// The last of them is the with-loop's last axis.
    pub columns: Vec<usize>,
    pub batch: Vec<usize>,
    /// The values that are packed.
    pub left: Vec<Value>,
    pub right: Vec<Value>,
    /// The statements that compute them, in order.
    pub left_code: Vec<&'a Statement>,
    pub right_code: Vec<&'a Statement>,
    /// The statements that join them.
    pub kernel: Vec<&'a Statement>,
    /// The half of the result for which the fold is computed, if a condition picks one.
    pub guard: Option<Guard>,
    /// An end of the fold's axis moves with the row.
    pub is_ragged: bool,
    /// Exchanging the row and the column gives the same fold.
    pub is_symmetric: bool,
}

impl<'a> Contraction<'a> {
    pub fn identity(&self) -> Literal {
        Literal::identity(self.op, self.element).expect("a fold's operator has an identity")
    }

    /// Whether the left operands are read with all the fold's indices as their last subscripts, and so along memory.
    pub fn left_is_one_run(&self) -> bool {
        let indices = &self.fold.body.params;
        let (mut uses, mut runs) = (0, 0);
        for code in &self.left_code {
            code.for_each_use(&mut |value| uses += usize::from(indices.contains(&value)));
            runs += usize::from(
                matches!(&code.op, Op::Pure(Expr::Sel(_, subscripts)) if subscripts.ends_with(indices)),
            );
        }
        indices.len() > 1 && uses == runs * indices.len()
    }

    /// Whether the left operands are elements of arrays, at subscripts that need no check.
    pub fn left_is_loaded(&self) -> bool {
        let is_load =
            |code: &&Statement| matches!(code.op, Op::Pure(Expr::Sel(..) | Expr::Affine(_)));
        self.left_code.iter().all(is_load) && self.guard.is_none() && !self.is_ragged
    }

    pub fn find(with: &'a With, values: &'a Values) -> Result<Self, &'static str> {
        let body = &with.body;
        let is_scalar_array =
            |at: usize| with.outputs[at].is_array() && !values.ty(body.results[at]).is_counted();
        if with.axes.len() < 2
            || with.axes.len() > 32
            || !(0..with.outputs.len()).all(is_scalar_array)
        {
            return Err("it is not an array of scalars of rank two or more");
        }
        let (before, statement, condition) =
            find_fold(body, values).ok_or("its body has not exactly one loop")?;
        let Op::With(fold) = &statement.op else {
            return Err("its inner loop is no fold");
        };
        let [Output::Fold(op, start)] = fold.outputs[..] else {
            return Err("its inner loop is not one fold");
        };
        let variance = Variance::of_statements(
            before.iter().copied().chain(&fold.body.statements),
            &body.params,
            values,
        );
        let defined = body.defined();
        let is_ragged = fold
            .axes
            .iter()
            .any(|axis| defined.contains(&axis.lower) || defined.contains(&axis.upper));
        if fold.body.has_loop() {
            return Err("its fold holds a loop");
        }
        fits_lanes(body, values, &|_| false)?;

        let last = with.axes.len() - 1;
        let (mut left_mask, mut right_mask) = (0, 0);
        fold.body.walk(&mut |statement| {
            if let Op::Pure(Expr::Sel(..)) = statement.op {
                let mask = variance.mask(statement.results[0]);
                *(if mask & Variance::bit(last) == 0 {
                    &mut left_mask
                } else {
                    &mut right_mask
                }) |= mask;
            }
        });
        let (row_mask, column_mask) = (left_mask & !right_mask, right_mask & !left_mask);
        if row_mask == 0 || column_mask == 0 {
            return Err("its operands do not each ignore an axis");
        }
        let axes_in = |mask: u64| {
            (0..=last)
                .filter(|&axis| mask & Variance::bit(axis) != 0)
                .collect_vec()
        };

        let (rows, columns) = (axes_in(row_mask), axes_in(column_mask));
        let corner = rows
            .iter()
            .chain(&columns)
            .map(|&axis| body.params[axis])
            .collect_tuple();
        if is_ragged
            && !corner.is_some_and(|(row, _)| has_one_moving_end(fold, row, &defined, values))
        {
            return Err("the ends of its fold are neither fixed nor a triangle's");
        }
        let guard = |condition| Guard::new(condition, corner.filter(|_| !is_ragged)?, &defined);
        let guard = condition.map(|condition| {
            guard(condition).ok_or("the condition on its fold is not a triangle's")
        });
        let guard = guard.transpose()?;

        let ignoring = |mask: u64| {
            let code = before.iter().copied().chain(&fold.body.statements);
            code.filter(|code| variance.mask_of_uses(code) & mask == 0)
                .collect_vec()
        };
        let is_joint = |mask: u64| mask & row_mask != 0 && mask & column_mask != 0;
        let kernel = fold
            .body
            .statements
            .iter()
            .filter(|code| is_joint(variance.mask_of_uses(code)))
            .collect_vec();
        let is_arithmetic = |code: &&Statement| match code.op {
            Op::Pure(Expr::Binary(BinaryOp::Div | BinaryOp::Rem, a, _)) => {
                values.element(a).is_real()
            }
            Op::Pure(
                Expr::Unary(..)
                | Expr::Binary(..)
                | Expr::MulAdd(..)
                | Expr::Math(..)
                | Expr::Convert(..)
                | Expr::Select(..),
            ) => true,
            _ => false,
        };
        let joined = kernel
            .iter()
            .flat_map(|code| &code.results)
            .copied()
            .collect_vec();
        let mut operands = Vec::new();
        kernel
            .iter()
            .for_each(|code| code.op.for_each_operand(|operand| operands.push(operand)));
        let operands = operands
            .into_iter()
            .unique()
            .filter(|value| defined.contains(value) && !joined.contains(value));
        let (left, right): (Vec<_>, Vec<_>) =
            operands.partition(|&value| variance.mask(value) & column_mask == 0);
        if !kernel.iter().all(is_arithmetic)
            || !joined.contains(&fold.body.results[0])
            || right.iter().any(|&value| is_joint(variance.mask(value)))
            || [&left, &right]
                .iter()
                .any(|side| !(1..=MOST_OPERANDS).contains(&side.len()))
        {
            return Err("its operands are not joined by plain arithmetic");
        }
        let sizes = joined
            .iter()
            .chain(&left)
            .chain(&right)
            .map(|&value| values.element(value).bytes());
        Ok(Self {
            statement,
            fold,
            op,
            start,
            adds_to_zero: op == BinaryOp::Add
                && values.as_literal(start) == Some(Literal::zero(values.element(start))),
            element: values.element(start),
            widest: sizes.fold(4, usize::max),
            is_symmetric: guard.is_none()
                && !is_ragged
                && corner
                    .is_some_and(|corner| symmetry::is_symmetric(fold, corner, &variance, values)),
            guard,
            is_ragged,
            rows,
            columns,
            batch: axes_in(!(row_mask | column_mask)),
            left_code: ignoring(column_mask),
            right_code: ignoring(row_mask),
            left,
            right,
            kernel,
        })
    }
}
