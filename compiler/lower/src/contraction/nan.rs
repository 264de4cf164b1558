//! Spares the register tile of a min-plus or max-plus product its test for NaN.
//!
//! The processor's minimum lets a NaN go. A sum is NaN only if an operand is, or if infinities of both signs meet.
//! Missing edges are the fold's identity, so the packed operands are tested for NaN and for the other infinity.

use saccade_ir::*;

use super::Contraction;
use super::tiles::{Product, Stretch};
use crate::blocks::volume;
use crate::lowering::Lowering;

impl Contraction<'_> {
    pub fn is_tropical(&self) -> bool {
        let adds = matches!(
            self.kernel[..],
            [Statement {
                op: Op::Pure(Expr::Binary(BinaryOp::Add, ..)),
                ..
            }]
        );
        let is_plain = !self.is_ragged && self.left.len() + self.right.len() == 2;
        self.element.is_real() && self.op.is_idempotent() && adds && is_plain
    }
}

impl<'a> Product<'_, 'a> {
    pub fn left_gives_no_nan(
        &self,
        lowering: &mut Lowering<'a>,
        left: &[Value],
        rows: Axis,
        stretch: Stretch,
    ) -> Value {
        let lengths = [rows, stretch.iterations].map(|axis| volume(lowering.builder(), &[axis]));
        match left.first() {
            Some(&packed) => self.gives_no_nan(lowering, packed, &[], lengths),
            None => lowering.builder().bool(false),
        }
    }

    pub fn right_gives_no_nan(
        &self,
        lowering: &mut Lowering<'a>,
        right: &[Value],
        slot: Value,
        stretch: Stretch,
    ) -> Value {
        let lengths = [
            volume(lowering.builder(), &[stretch.iterations]),
            lowering.builder().index(self.width),
        ];
        self.gives_no_nan(lowering, right[0], &[slot], lengths)
    }

    /// Tests the leading rows and columns of the matrix at `prefix`.
    fn gives_no_nan(
        &self,
        lowering: &mut Lowering<'a>,
        packed: Value,
        prefix: &[Value],
        lengths: [Value; 2],
    ) -> Value {
        let contraction = self.contraction;
        let builder = lowering.builder();
        if !contraction.is_tropical() {
            return builder.bool(false);
        }
        let [rows, columns] = lengths.map(|length| builder.axis_to(length));
        let forbidden = builder.literal(contraction.identity().unary(UnaryOp::Neg));
        let yes = builder.bool(true);
        let tested = lowering.repeat(rows, vec![yes], |lowering, row, so_far| {
            lowering.sweep(
                columns,
                columns,
                vec![(BinaryOp::And, so_far[0])],
                Stepping::PLAIN,
                &|lowering, column| {
                    let operand = lowering.load(packed, [prefix, &[row, column]].concat());
                    let (low, high) = if contraction.op == BinaryOp::Min {
                        (forbidden, operand)
                    } else {
                        (operand, forbidden)
                    };
                    vec![lowering.builder().less(low, high)]
                },
            )
        });
        tested[0]
    }
}
