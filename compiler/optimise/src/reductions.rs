//! Turns a counted loop that only accumulates into a fold.
//!
//!     for (i = 0; i < n; i++) { if (a[i] > 0.0) s += a[i]; }   ==>   s + sum({ [i] -> a[i] > 0.0 ? a[i] : -0.0 })
//!
//! Legal when each carried value reaches the next turn only through one operator that a fold knows. The turn is
//! then computed from that operator's identity, and is the fold's element. Pays through vector lanes and threads.

use rustc_hash::FxHashSet;
use saccade_ir::*;

use crate::pass::Pass;

pub fn recognise<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::For { axis, inits, body } = &statement.op else { return false };
    let values = pass.values;
    let is_plain = |&init: &Value| !values.ty(init).is_counted() && values.element(init) != Scalar::Index;
    if inits.is_empty() || !inits.iter().all(is_plain) || body.effect() != Effect::None {
        return false;
    }
    let Some(ops) = (0..inits.len()).map(|position| operator(body, position)).collect::<Option<Vec<_>>>() else {
        return false;
    };
    // A running product of reals may stay in range where a regrouped one would not.
    let keeps_order = |(&init, &op): (&Value, &BinaryOp)| {
        values.element(init).is_real() && (pass.settings.strict_float || op == BinaryOp::Mul)
    };
    if inits.iter().zip(&ops).any(keeps_order) {
        return false;
    }
    let (axes, starts) = (vec![pass.copier.axis(*axis)], pass.copier.values(inits));
    let new_body = pass.over(&axes, |pass, index| {
        let mut arguments = index.to_vec();
        for (at, (&op, &start)) in ops.iter().zip(&starts).enumerate() {
            let identity = Literal::identity(op, pass.builder().element(start)).expect("a reducer has an identity");
            // Repeating the start value does no harm, and no infinity can then outlast a NaN.
            let vanishes = matches!(values.definition(body.results[at]), Some(Expr::Binary(_, left, _)) if *left == body.params[at + 1]);
            let is_exact = vanishes || !(op.is_idempotent() && identity.scalar.is_real());
            arguments.push(if is_exact { pass.builder().literal(identity) } else { start });
        }
        pass.inline(body, &arguments)
    });
    let outputs = ops.into_iter().zip(starts).map(|(op, start)| Output::Fold(op, start)).collect();
    let results = pass.builder().with(With { axes, body: new_body, outputs, combine: None }, &[]);
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks.add(statement.site, "a loop that only accumulates, turned into a fold");
    true
}

/// The operator by which alone a loop's body changes the scalar that it carries at `position`.
pub fn operator(body: &Region, position: usize) -> Option<BinaryOp> {
    let mut chain = Chain { links: FxHashSet::from_iter([body.params[position + 1]]), op: None };
    chain.follow(body)?;
    let ends_in_own_place =
        body.results.iter().enumerate().all(|(at, result)| chain.links.contains(result) == (at == position));
    chain.op.filter(|_| ends_in_own_place)
}

/// The values that are the accumulator with something folded in.
struct Chain {
    links: FxHashSet<Value>,
    op: Option<BinaryOp>,
}

impl Chain {
    fn agree(&mut self, op: BinaryOp) -> Option<()> {
        (op.is_reducer() && *self.op.get_or_insert(op) == op).then_some(())
    }

    /// Fails if a link is used for anything but making another.
    fn follow(&mut self, region: &Region) -> Option<()> {
        for statement in &region.statements {
            let mut uses = 0;
            statement.for_each_use(&mut |value| uses += usize::from(self.links.contains(&value)));
            let is_link = |value: &Value| self.links.contains(value);
            match &statement.op {
                _ if uses == 0 => continue,
                Op::Pure(Expr::Binary(BinaryOp::Sub, a, _)) if uses == 1 && is_link(a) => self.agree(BinaryOp::Add)?,
                Op::Pure(Expr::Binary(op, ..)) if uses == 1 => self.agree(*op)?,
                Op::Pure(Expr::MulAdd(_, _, addend)) if uses == 1 && is_link(addend) => self.agree(BinaryOp::Add)?,
                Op::Pure(Expr::Select(_, a, b)) if uses == 2 && is_link(a) && is_link(b) => {}
                Op::With(with) if uses == 1 => {
                    let at = with.outputs.iter().position(|output| output.operand().as_ref().is_some_and(is_link))?;
                    let Output::Fold(op, _) = with.outputs[at] else { return None };
                    self.agree(op)?;
                    self.links.insert(statement.results[at]);
                    continue;
                }
                Op::If { condition, then, otherwise } if !is_link(condition) => {
                    self.follow(then).and(self.follow(otherwise))?;
                    for ((a, b), &result) in then.results.iter().zip(&otherwise.results).zip(&statement.results) {
                        match (self.links.contains(a), self.links.contains(b)) {
                            (true, true) => _ = self.links.insert(result),
                            (false, false) => {}
                            _ => return None,
                        }
                    }
                    continue;
                }
                _ => return None,
            }
            self.links.insert(statement.results[0]);
        }
        Some(())
    }
}
