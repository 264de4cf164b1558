//! Finds the values that only have things folded into them.
//!
//! A *link* is the accumulator with something folded in. A chain of links is a reduction if it has one operator, and no
//! link is used for anything but making another.

use rustc_hash::FxHashSet;
use saccade_ir::*;

/// The operator by which alone a loop's body changes the scalar that it carries at `position`.
pub fn reduction(body: &Region, position: usize, values: &Values) -> Option<BinaryOp> {
    let mut chain = Chain::new([body.params[position + 1]], values);
    chain.follow(&body.statements)?;
    let ends_in_own_place = body
        .results
        .iter()
        .enumerate()
        .all(|(at, result)| chain.has(result) == (at == position));
    chain.op.filter(|_| ends_in_own_place)
}

/// The operator by which alone a region makes its one result from these values of its own.
pub fn reduction_between(first: &[Value], region: &Region, values: &Values) -> Option<BinaryOp> {
    let mut chain = Chain::new(first.iter().copied(), values);
    chain.follow(&region.statements)?;
    chain
        .op
        .filter(|_| matches!(region.results[..], [result] if chain.has(&result)))
}

pub struct Chain<'a> {
    values: &'a Values,
    links: FxHashSet<Value>,
    /// The comparisons of a link, which may only choose between it and their other operand.
    tests: FxHashSet<Value>,
    pub op: Option<BinaryOp>,
}

impl<'a> Chain<'a> {
    pub fn new(first: impl IntoIterator<Item = Value>, values: &'a Values) -> Self {
        Self {
            values,
            links: first.into_iter().collect(),
            tests: FxHashSet::default(),
            op: None,
        }
    }

    pub fn has(&self, value: &Value) -> bool {
        self.links.contains(value) || self.tests.contains(value)
    }

    fn agree(&mut self, op: BinaryOp) -> Option<()> {
        if op.is_reducer() && *self.op.get_or_insert(op) == op {
            Some(())
        } else {
            None
        }
    }

    /// `x > best ? x : best` on reals passes over a NaN in `x` and keeps one in `best`, in any grouping.
    fn choice(&self, test: Value, chosen: Value, kept: Value) -> Option<BinaryOp> {
        match self.values.definition(test) {
            _ if !self.links.contains(&kept) => None,
            Some(&Expr::Binary(_, low, high)) if (low, high) == (chosen, kept) => {
                Some(BinaryOp::Min)
            }
            Some(&Expr::Binary(_, low, high)) if (low, high) == (kept, chosen) => {
                Some(BinaryOp::Max)
            }
            _ => None,
        }
    }

    /// Fails if a link is used for anything but making another.
    pub fn follow<'s>(
        &mut self,
        statements: impl IntoIterator<Item = &'s Statement>,
    ) -> Option<()> {
        for statement in statements {
            let mut uses = 0;
            statement.for_each_use(&mut |value| uses += usize::from(self.has(&value)));
            let is_link = |value: &Value| self.links.contains(value);
            match &statement.op {
                _ if uses == 0 => continue,
                Op::Pure(Expr::Binary(_, a, b)) if !is_link(a) && !is_link(b) => return None,
                Op::Pure(Expr::Binary(BinaryOp::Lt | BinaryOp::Le, ..)) if uses == 1 => {
                    self.tests.insert(statement.results[0]);
                    continue;
                }
                Op::Pure(Expr::Binary(BinaryOp::Sub, a, _)) if uses == 1 && is_link(a) => {
                    self.agree(BinaryOp::Add)?
                }
                Op::Pure(Expr::Binary(op, ..)) if uses == 1 => self.agree(*op)?,
                Op::Pure(Expr::MulAdd(_, _, addend)) if uses == 1 && is_link(addend) => {
                    self.agree(BinaryOp::Add)?
                }
                Op::Pure(Expr::Select(_, a, b)) if uses == 2 && is_link(a) && is_link(b) => {}
                Op::Pure(Expr::Select(test, a, b))
                    if uses == 2 && self.has(test) && !is_link(test) =>
                {
                    self.agree(self.choice(*test, *a, *b)?)?;
                }
                Op::With(with) => {
                    let mut folds = 0;
                    for (output, &result) in with.outputs.iter().zip(&statement.results) {
                        if let Output::Fold(op, start) = *output
                            && self.links.contains(&start)
                        {
                            self.agree(op)?;
                            self.links.insert(result);
                            folds += 1;
                        }
                    }
                    if folds != uses {
                        return None;
                    }
                    continue;
                }
                Op::If {
                    condition,
                    then,
                    otherwise,
                } if !self.has(condition) => {
                    self.follow(&then.statements)?;
                    self.follow(&otherwise.statements)?;
                    self.join(&then.results, &otherwise.results, &statement.results)?;
                    continue;
                }
                Op::For { inits, body, .. } => {
                    let carried = inits
                        .iter()
                        .zip(&body.params[1..])
                        .filter(|pair| is_link(pair.0));
                    let carried: Vec<Value> = carried.map(|pair| *pair.1).collect();
                    if carried.len() != uses {
                        return None;
                    }
                    self.links.extend(carried);
                    self.follow(&body.statements)?;
                    self.join(inits, &body.results, &statement.results)?;
                    continue;
                }
                _ => return None,
            }
            self.links.insert(statement.results[0]);
        }
        Some(())
    }

    /// Two ways into the same results must agree on which are links.
    fn join(&mut self, these: &[Value], those: &[Value], results: &[Value]) -> Option<()> {
        for ((a, b), &result) in these.iter().zip(those).zip(results) {
            if self.links.contains(a) && self.links.contains(b) {
                self.links.insert(result);
            } else if self.has(a) || self.has(b) {
                return None;
            }
        }
        Some(())
    }
}
