//! What is known of `Index` values at a place: affine forms that are not negative there.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::*;

use crate::polyhedra::is_zero;

/// Only the newest facts are kept, so that long functions stay linear.
const MOST_FACTS: usize = 40;
const MOST_CONDITIONS: usize = 64;
const MOST_DEFINITIONS: usize = 24;

/// What lies around a loop.
#[derive(Clone, Default)]
pub struct Context {
    pub facts: Vec<Affine>,
    /// Those of the loops around it, outermost first.
    pub indices: Vec<Value>,
    pub is_in_with_loop: bool,
}

/// The context of each counted loop and with-loop of a function.
#[derive(Default)]
pub struct Contexts(FxHashMap<Value, Context>);

impl Contexts {
    pub fn of(function: &Function) -> Self {
        let mut contexts = Self::default();
        contexts.visit(&function.body, Context::default(), &function.values);
        contexts
    }

    pub fn around(&self, body: &Region) -> &Context {
        &self.0[&body.params[0]]
    }

    fn visit(&mut self, region: &Region, mut context: Context, values: &Values) {
        for statement in &region.statements {
            context
                .facts
                .drain(..context.facts.len().saturating_sub(MOST_FACTS));
            let (axes, body) = match &statement.op {
                Op::For { axis, body, .. } => (std::slice::from_ref(axis), body),
                Op::With(with) => {
                    with.combine
                        .iter()
                        .for_each(|combine| self.visit(combine, context.clone(), values));
                    (&with.axes[..], &with.body)
                }
                Op::Check(check) => {
                    condition_facts(values, check.condition, true, &mut context.facts);
                    continue;
                }
                Op::If {
                    condition,
                    then,
                    otherwise,
                } => {
                    for (branch, truth) in [(then, true), (otherwise, false)]
                        .into_iter()
                        .filter(|arm| arm.0.has_loop())
                    {
                        let mut inner = context.clone();
                        condition_facts(values, *condition, truth, &mut inner.facts);
                        self.visit(branch, inner, values);
                    }
                    continue;
                }
                op => {
                    op.regions()
                        .for_each(|inner| self.visit(inner, context.clone(), values));
                    continue;
                }
            };
            let mut inner = context.clone();
            inner.facts.extend(bounds(values, &body.params, axes));
            inner.indices.extend(&body.params[..axes.len()]);
            inner.is_in_with_loop |= matches!(statement.op, Op::With(_));
            self.0.insert(body.params[0], context.clone());
            self.visit(body, inner, values);
        }
    }
}

/// The facts that put each index on its axis.
pub fn bounds(values: &Values, indices: &[Value], axes: &[Axis]) -> Vec<Affine> {
    let ends = |(&index, axis): (&Value, &Axis)| {
        [
            Affine::atom(index) - values.affine(axis.lower),
            values.affine(axis.upper) - Affine::atom(index) - 1,
        ]
    };
    indices.iter().zip(axes).flat_map(ends).collect()
}

/// Adds what follows if the condition has this value, and gives whether that is all that it says.
pub fn condition_facts(
    values: &Values,
    condition: Value,
    truth: bool,
    facts: &mut Vec<Affine>,
) -> bool {
    let mut pending = vec![(condition, truth)];
    let mut is_exact = true;
    for _ in 0..MOST_CONDITIONS {
        let Some((condition, truth)) = pending.pop() else {
            return is_exact;
        };
        match values.definition(condition) {
            Some(&Expr::Unary(UnaryOp::Not, a)) => pending.push((a, !truth)),
            Some(&Expr::Unary(UnaryOp::NonNegative, a)) if truth => facts.push(values.affine(a)),
            Some(&Expr::Unary(UnaryOp::NonNegative, a)) => facts.push(-values.affine(a) - 1),
            Some(&Expr::Unary(UnaryOp::IsZero, a)) if truth => {
                facts.extend(is_zero(values.affine(a)))
            }
            Some(&Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b))
                if truth == (op == BinaryOp::And) =>
            {
                pending.extend([(a, truth), (b, truth)]);
            }
            _ => is_exact = false,
        }
    }
    false
}

/// The form that is not zero if the condition has this value.
pub fn exclusion(values: &Values, condition: Value, truth: bool) -> Option<Affine> {
    match *values.definition(condition)? {
        Expr::Unary(UnaryOp::Not, a) => exclusion(values, a, !truth),
        Expr::Unary(UnaryOp::IsZero, a) if !truth => Some(values.affine(a)),
        Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b)
            if truth == (op == BinaryOp::And) =>
        {
            exclusion(values, a, truth).or_else(|| exclusion(values, b, truth))
        }
        _ => None,
    }
}

/// The variable that stands for the quotient of the division whose remainder is `atom`.
fn quotient(values: &Values, atom: Value) -> Value {
    Value(atom.0 + 2 * values.count() as u32)
}

/// The value whose definition a variable of a system comes from.
pub fn origin(values: &Values, variable: Value) -> Value {
    Value(variable.0 % values.count() as u32)
}

/// What the definitions of the forms' atoms say of them.
pub fn definition_facts<'f>(
    values: &Values,
    forms: impl IntoIterator<Item = &'f Affine>,
) -> Vec<Affine> {
    definition_facts_given(values, forms, &[])
}

/// The same where the `given` forms are not negative, which may show the sign of a dividend.
pub fn definition_facts_given<'f>(
    values: &Values,
    forms: impl IntoIterator<Item = &'f Affine>,
    given: &[Affine],
) -> Vec<Affine> {
    let mut pending = forms.into_iter().flat_map(Affine::atoms).collect_vec();
    let mut seen = FxHashSet::default();
    let mut known = Vec::new();
    while let Some(atom) = pending.pop() {
        if atom.index() >= values.count() || seen.len() > MOST_DEFINITIONS || !seen.insert(atom) {
            continue;
        }
        let own = Affine::atom(atom);
        let least = values[atom].interval.min;
        if (0..=1).contains(&least) {
            known.push(own.clone() - least);
        }
        let Some(&Expr::Binary(op, a, b)) = values.definition(atom) else {
            continue;
        };
        let (x, y) = (values.affine(a), values.affine(b));
        let least_remainder = |by: i64| {
            let is_at_most_x = |fact: &Affine| fact.terms == x.terms && fact.constant <= x.constant;
            if op == BinaryOp::Mod || values[a].interval.min >= 0 || given.iter().any(is_at_most_x)
            {
                0
            } else {
                1 - by
            }
        };
        let facts = match (op, y.as_constant()) {
            (BinaryOp::Min, _) => vec![x - own.clone(), y - own],
            (BinaryOp::Max, _) => vec![own.clone() - x, own - y],
            (BinaryOp::Div, Some(by @ 1..)) => {
                let remainder = x.clone() - own * by;
                vec![
                    remainder.clone() - least_remainder(by),
                    -remainder + (by - 1),
                ]
            }
            (BinaryOp::Mod | BinaryOp::Rem, Some(by @ 1..)) => {
                let [above, below] =
                    is_zero(x.clone() - Affine::atom(quotient(values, atom)) * by - own.clone());
                vec![
                    own.clone() - least_remainder(by),
                    -own + (by - 1),
                    above,
                    below,
                ]
            }
            _ => continue,
        };
        pending.extend(facts.iter().flat_map(Affine::atoms));
        known.extend(facts);
    }
    known
}
