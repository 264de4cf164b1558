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
    fn is_tropical(&self) -> bool {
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

impl<'a> Lowering<'a> {
    pub fn left_gives_no_nan(
        &mut self,
        product: &Product<'_, 'a>,
        left: &[Value],
        rows: Axis,
        stretch: Stretch,
    ) -> Value {
        let lengths = [rows, stretch.iterations].map(|axis| volume(self.builder(), &[axis]));
        match left.first() {
            Some(&packed) => self.gives_no_nan(product, packed, &[], lengths),
            None => self.builder().bool(false),
        }
    }

    pub fn right_gives_no_nan(
        &mut self,
        product: &Product<'_, 'a>,
        right: &[Value],
        slot: Value,
        stretch: Stretch,
    ) -> Value {
        let lengths = [
            volume(self.builder(), &[stretch.iterations]),
            self.builder().index(product.width),
        ];
        self.gives_no_nan(product, right[0], &[slot], lengths)
    }

    /// Tests the leading rows and columns of the matrix at `prefix`.
    fn gives_no_nan(
        &mut self,
        product: &Product<'_, 'a>,
        packed: Value,
        prefix: &[Value],
        lengths: [Value; 2],
    ) -> Value {
        let contraction = product.contraction;
        let builder = self.builder();
        if !contraction.is_tropical() {
            return builder.bool(false);
        }
        let [rows, columns] = lengths.map(|length| builder.axis_to(length));
        let forbidden = builder.literal(contraction.identity().unary(UnaryOp::Neg));
        let yes = builder.bool(true);
        let tested = self.repeat(rows, vec![yes], |this, row, so_far| {
            this.sweep(
                columns,
                columns,
                vec![(BinaryOp::And, so_far[0])],
                Stepping::PLAIN,
                &|this, column| {
                    let operand = this.load(packed, [prefix, &[row, column]].concat());
                    let (low, high) = if contraction.op == BinaryOp::Min {
                        (forbidden, operand)
                    } else {
                        (operand, forbidden)
                    };
                    vec![this.builder().less(low, high)]
                },
            )
        });
        tested[0]
    }
}
