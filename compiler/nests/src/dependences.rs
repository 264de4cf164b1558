//! The pairs of accesses that may meet at one element, and whether a new order keeps them as they are.
//!
//! A pair's system speaks of two turns: that of its first access by the loop's own values, and that of its second
//! by *shadows* of them.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_ir::*;

use crate::accesses::{Accesses, Touch};
use crate::polyhedra::{is_zero, may_hold, simplified};
use crate::target::Source;

/// The analysis takes time in proportion to the pairs.
const MOST_PAIRS: usize = 4000;

pub struct Dependences<'a> {
    source: Source<'a>,
    pub accesses: Accesses<'a>,
    /// Each pair in both orders, by the numbers of its touches, with what holds when they meet.
    pairs: Vec<(usize, usize, Vec<Affine>)>,
}

/// The value in the turn of a pair's second access.
pub fn shadow(values: &Values, value: Value) -> Value {
    Value(value.0 + values.count() as u32)
}

impl<'a> Dependences<'a> {
    /// `inside` holds the values that differ between turns.
    pub fn new(source: Source<'a>, accesses: Accesses<'a>, inside: &FxHashSet<Value>) -> Result<Self, String> {
        let (values, touches) = (source.values(), &accesses.touches);
        let conflicts = |&(a, b): &(usize, usize)| {
            let (a, b) = (&touches[a], &touches[b]);
            a.thread == b.thread && (a.writes || b.writes) && accesses.irregular[a.thread].is_none()
        };
        let pairs = (0..touches.len()).cartesian_product(0..touches.len()).filter(conflicts);
        let pairs = pairs.take(MOST_PAIRS + 1).collect_vec();
        if pairs.len() > MOST_PAIRS {
            return Err(format!("its body has more than {MOST_PAIRS} pairs of accesses to compare"));
        }
        let shadowed = |form: &Affine| {
            let moved = form.atoms().filter(|atom| inside.contains(atom));
            moved.fold(form.clone(), |form, atom| form.substitute(atom, &Affine::atom(shadow(values, atom))))
        };
        let domains = touches.iter().map(|touch| full_domain(touch, values, inside)).collect_vec();
        let pairs = pairs.into_iter().map(|(a, b)| {
            let subscripts = touches[a].subscripts.iter().zip(&touches[b].subscripts);
            let meeting = subscripts.flat_map(|(first, second)| is_zero(first.clone() - shadowed(second)));
            (a, b, simplified(meeting.chain(domains[a].iter().cloned()).chain(domains[b].iter().map(shadowed))))
        });
        let pairs = pairs.filter(|pair| may_hold(pair.2.iter().cloned())).collect();
        Ok(Self { source, accesses, pairs })
    }

    /// Fails if some chosen pair can meet in one of the `cases`.
    pub fn forbid(&self, chosen: impl Fn(&Touch, &Touch) -> bool, cases: &[Vec<Affine>]) -> Result<(), String> {
        for (first, second, system) in &self.pairs {
            let (first, second) = (&self.accesses.touches[*first], &self.accesses.touches[*second]);
            if chosen(first, second) && cases.iter().any(|case| may_hold(system.iter().chain(case).cloned())) {
                return Err(self.describe(first, second));
            }
        }
        Ok(())
    }

    fn describe(&self, first: &Touch, second: &Touch) -> String {
        // Only a fusion looks at a later loop first.
        let (first, second) = if first.position == usize::MAX { (second, first) } else { (first, second) };
        let array = self.source.variable(if first.writes { first.site } else { second.site });
        let [first, second] = [first, second].map(|touch| {
            format!("{} at {}", if touch.writes { "written" } else { "read" }, self.source.line(touch.site))
        });
        format!("an element of `{array}` that is {first} may be {second} in a later turn")
    }
}

/// Whether the order of two accesses matters: not if both fold something into the element by one operator.
pub fn is_ordered(first: &Touch, second: &Touch, is_exact: bool) -> bool {
    is_exact || first.reduction.is_none() || first.reduction != second.reduction
}

/// The touch's domain, with what the definitions of its atoms say of them.
fn full_domain(touch: &Touch, values: &Values, inside: &FxHashSet<Value>) -> Vec<Affine> {
    let mut domain = touch.domain.clone();
    let mut pending = domain.iter().chain(&touch.subscripts).flat_map(Affine::atoms).collect_vec();
    let mut seen = FxHashSet::default();
    while let Some(atom) = pending.pop() {
        let Some(&Expr::Binary(op, a, b)) = values.definition(atom).filter(|_| inside.contains(&atom)) else {
            continue;
        };
        let (own, x, y) = (Affine::atom(atom), values.affine(a), values.affine(b));
        let facts = match (op, y.as_constant()) {
            _ if !seen.insert(atom) => continue,
            (BinaryOp::Min, _) => [x - own.clone(), y - own],
            (BinaryOp::Max, _) => [own.clone() - x, own - y],
            (BinaryOp::Div, Some(by @ 1..)) => {
                let remainder = x - own * by;
                let least = if values[a].interval.min >= 0 { 0 } else { 1 - by };
                [remainder.clone() - least, -remainder + (by - 1)]
            }
            (BinaryOp::Mod, Some(by @ 1..)) => [own.clone(), -own + (by - 1)],
            _ => continue,
        };
        pending.extend(facts.iter().flat_map(Affine::atoms));
        domain.extend(facts);
    }
    domain
}
