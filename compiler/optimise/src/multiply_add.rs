//! Chooses the fused multiply-adds.
//!
//!     y = a * x + b;   ==>   y = muladd(a, x, b);
//!
//! It runs once, before any pass has copied a value, so every later copy is rounded alike. A product is fused only
//! if the sum is its one use: its rounded value is then seen nowhere. Two kinds of product are left alone, since
//! users expect them to cancel exactly: one that is added to another product, and one that the function also forms
//! from the same arrays and scalars without adding to it, as in `x * s - minval(x * s)`.

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::*;
use saccade_schedule::Context;

use crate::pass::Pass;

/// `factors[0] * factors[1] + addend`, with signs.
#[derive(Clone, Copy)]
struct Fusion {
    product: Value,
    factors: [Value; 2],
    addend: Value,
    negates_product: bool,
    negates_addend: bool,
}

pub fn fuse(function: &mut Function, context: &mut Context) -> bool {
    if !context.settings.fuses() {
        return false;
    }
    let mut pass = Pass::new(function, context.settings, &[]);
    let products = Products::of(function);
    let mut fusions = Vec::new();
    function.body.walk(&mut |statement| {
        fusions.extend(
            products
                .fusion(statement, &pass.uses)
                .map(|fusion| (statement.results[0], fusion)),
        );
    });
    let mut added: FxHashSet<Value> = FxHashSet::default();
    function.body.walk(&mut |statement| match &statement.op {
        Op::Pure(Expr::Binary(BinaryOp::Add | BinaryOp::Sub, a, b)) => added.extend([a, b]),
        Op::With(with) => {
            let outputs = with.outputs.iter().zip(&with.body.results);
            added.extend(
                outputs
                    .filter(|pair| matches!(pair.0, Output::Fold(BinaryOp::Add, _)))
                    .map(|pair| pair.1),
            );
        }
        _ => {}
    });
    let seen_rounded = products
        .factors
        .keys()
        .filter(|product| !added.contains(product));
    let seen_rounded: FxHashSet<_> = seen_rounded
        .map(|&product| products.sources(product))
        .collect();
    fusions.retain(|(_, fusion)| !seen_rounded.contains(&products.sources(fusion.product)));
    for &(sum, fusion) in &fusions {
        pass.replace(sum, move |pass, _| {
            let [mut a, b] = fusion.factors.map(|factor| pass.copier.value(factor));
            let mut addend = pass.copier.value(fusion.addend);
            let builder = pass.builder();
            if fusion.negates_product {
                a = builder.unary(UnaryOp::Neg, a);
            }
            if fusion.negates_addend {
                addend = builder.unary(UnaryOp::Neg, addend);
            }
            let fused = builder.mul_add(a, b, addend);
            pass.copier.bind(sum, fused);
        });
    }
    !fusions.is_empty() && pass.finish().install(function, context)
}

/// The products of reals in a function.
struct Products<'a> {
    values: &'a Values,
    factors: FxHashMap<Value, [Value; 2]>,
    /// The element of each array that a with-loop makes.
    elements: FxHashMap<Value, Value>,
}

impl<'a> Products<'a> {
    fn of(function: &'a Function) -> Self {
        let values = &function.values;
        let mut products = Self {
            values,
            factors: FxHashMap::default(),
            elements: FxHashMap::default(),
        };
        function.body.walk(&mut |statement| match &statement.op {
            &Op::Pure(Expr::Binary(BinaryOp::Mul, a, b)) if values.element(a).is_real() => {
                products.factors.insert(statement.results[0], [a, b]);
            }
            Op::With(with) => {
                products.elements.extend(
                    statement
                        .results
                        .iter()
                        .copied()
                        .zip(with.body.results.iter().copied()),
                );
            }
            _ => {}
        });
        products
    }

    /// The factors, with an array standing for any of its elements.
    fn sources(&self, product: Value) -> [Value; 2] {
        let mut sources =
            self.factors[&product].map(|factor| match self.values.definition(factor) {
                Some(&Expr::Sel(array, _)) => array,
                _ => factor,
            });
        sources.sort_unstable();
        sources
    }

    fn is_zero(&self, value: Value) -> bool {
        self.values
            .as_literal(value)
            .is_some_and(|literal| literal.as_real() == 0.0)
    }

    /// Whether the value is a rounded product, or its negation.
    fn is_product(&self, value: Value) -> bool {
        match self.values.definition(value) {
            Some(&Expr::Unary(UnaryOp::Neg, a)) => self.is_product(a),
            Some(&Expr::Binary(BinaryOp::Add | BinaryOp::Sub, a, b)) => {
                self.is_zero(a) && self.is_product(b) || self.is_zero(b) && self.is_product(a)
            }
            Some(Expr::Sel(array, _)) => self
                .elements
                .get(array)
                .is_some_and(|element| self.factors.contains_key(element)),
            _ => self.factors.contains_key(&value),
        }
    }

    fn is_square(&self, value: Value) -> bool {
        self.factors.get(&value).is_some_and(|[a, b]| a == b)
    }

    /// A power of two scales without rounding, so such a product is the same whether it is fused or not.
    fn is_exact(&self, product: Value) -> bool {
        let is_power_of_two = |literal: Literal| literal.as_real().to_bits() << 12 == 0;
        let factors = self.factors.get(&product).into_iter().flatten();
        factors
            .filter_map(|&factor| self.values.as_literal(factor))
            .any(is_power_of_two)
    }

    fn fusion(&self, statement: &Statement, uses: &[u32]) -> Option<Fusion> {
        let Op::Pure(Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), a, b)) = statement.op
        else {
            return None;
        };
        let subtracts = op == BinaryOp::Sub;
        [(b, a, subtracts, false), (a, b, false, subtracts)]
            .into_iter()
            .find_map(|(product, addend, negates_product, negates_addend)| {
                let factors = *self.factors.get(&product)?;
                let adds_squares = !subtracts && self.is_square(product) && self.is_square(addend);
                let may_cancel =
                    self.is_product(addend) && !adds_squares && !self.is_exact(product);
                if uses[product.index()] != 1 || may_cancel || self.is_zero(addend) {
                    return None;
                }
                Some(Fusion {
                    product,
                    factors,
                    addend,
                    negates_product,
                    negates_addend,
                })
            })
    }
}
