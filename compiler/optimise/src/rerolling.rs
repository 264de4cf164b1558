//! Gives a with-loop a further axis in place of small cells whose elements are all computed alike.
//!
//!     { [i] -> [a[i,0] * w, a[i,1] * w, a[i,2] * w] }   ==>   { [i,c] -> a[i,c] * w }
//!
//! Elaboration makes the first of any short vector. Pays because the last two axes can then fill the lanes together,
//! so the elements must read in order, and share no element that moves with the last axis.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_analysis::{Stride, Variance};
use saccade_ir::*;
use saccade_schedule::{Context, Kind};

use crate::pass::{self, Pass, Rule};

pub fn reroll(function: &mut Function, context: &mut Context) -> bool {
    pass::apply_where(
        function,
        context,
        |statement, values| find(statement, values).is_some(),
        &[Rule::step(Kind::Scalarise, add_axis)],
    )
}

fn add_axis<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some((with, elements, reads)) = find(statement, pass.values) else {
        return false;
    };
    let (mut axes, builder) = (pass.copier.axes(&with.axes), pass.builder());
    let length = builder.index(elements.len() as i64);
    axes.push(builder.axis_to(length));
    let body = pass.over(&axes, |pass, index| {
        let (&part, outer) = index.split_last().expect("there is an axis");
        pass.copier.bind_all(&with.body.params, outer);
        pass.locally(|pass| {
            for &(result, array, leading) in &reads {
                pass.replace(result, move |pass, _| {
                    let (array, index) = (
                        pass.copier.value(array),
                        [pass.copier.values(leading), vec![part]].concat(),
                    );
                    let element = pass.builder().sel(array, &index);
                    pass.copier.bind(result, element);
                });
            }
            pass.statements(&with.body.statements);
        });
        vec![pass.copier.value(elements[0])]
    });
    let results = pass.builder().plain_with(axes, body, vec![Output::Fresh]);
    pass.bind_with_types(statement, &results);
    pass.remarks
        .add(statement.site, "its small cells became a further axis");
    true
}

/// The result, the array and all subscripts but the last, of a selection for a cell's first element.
type Read<'a> = (Value, Value, &'a [Value]);

fn find<'a>(
    statement: &'a Statement,
    values: &'a Values,
) -> Option<(&'a With, &'a [Value], Vec<Read<'a>>)> {
    let Op::With(with) = &statement.op else {
        return None;
    };
    let ([Output::Fresh], &[cell]) = (&with.outputs[..], &with.body.results[..]) else {
        return None;
    };
    let Expr::Pack(elements) = values.definition(cell)? else {
        return None;
    };
    if statement.effect() != Effect::None || values.extents(cell).len() != 1 || elements.len() < 2 {
        return None;
    }
    let mut makers = FxHashMap::default();
    with.body
        .walk(&mut |code| makers.extend(code.results.iter().map(|&result| (result, code))));
    let last = Variance::of(&with.body, &with.body.params[with.axes.len() - 1..], values);
    let (mut pending, mut seen, mut reads) =
        (vec![elements.clone()], FxHashMap::default(), Vec::new());
    let mut shared = Vec::new();
    while let Some(peers) = pending.pop() {
        if peers.iter().all_equal() {
            shared.push(peers[0]);
        } else if let Some(known) = seen.insert(peers[0], peers.clone()) {
            (known == peers).then_some(())?;
        } else if let Some(Expr::Sel(array, subscripts)) = values.definition(peers[0]) {
            let (leading, extents) = (&subscripts[..subscripts.len() - 1], values.extents(*array));
            let is_part = |(part, &peer): (usize, &Value)| {
                matches!(values.definition(peer), Some(Expr::Sel(from, at)) if from == array
                    && at.starts_with(leading) && values.as_integer(at[leading.len()]) == Some(part as i64))
            };
            let is_whole = values.as_integer(extents[leading.len()]) == Some(peers.len() as i64);
            let is_in_order =
                !leading.is_empty() && last.stride(*array, leading, 0) == Stride::Contiguous;
            (is_whole && is_in_order && peers.iter().enumerate().all(is_part)).then_some(())?;
            reads.push((peers[0], *array, leading));
        } else {
            let operands = operands_of_peers(&peers, makers.get(&peers[0])?, values)?;
            pending.extend(
                (0..operands[0].len()).map(|at| operands.iter().map(|own| own[at]).collect()),
            );
        }
    }
    // What is not one of the peers is kept as it is, so it must not need them; and it is done for each element.
    let own: FxHashSet<Value> = seen.into_values().flatten().collect();
    let stands_in_the_way = |code: &Statement| {
        let mut needs_a_peer = false;
        code.for_each_use(&mut |value| needs_a_peer |= own.contains(&value));
        let is_dear = match code.op {
            Op::Pure(Expr::Sel(..) | Expr::Math(..)) => last.mask(code.results[0]) != 0,
            Op::Pure(_) | Op::Check(_) | Op::If { .. } => false,
            _ => true,
        };
        (needs_a_peer || is_dear)
            && !code
                .results
                .iter()
                .any(|result| *result == cell || own.contains(result))
    };
    let is_sound = !shared.iter().any(|value| own.contains(value))
        && !own
            .iter()
            .any(|&value| values.element(value) == Scalar::Index)
        && !with.body.any(&stands_in_the_way);
    (is_sound && !reads.is_empty()).then_some((with, elements, reads))
}

/// For each of some values that one operation makes, its operands. `maker` gives the first value.
fn operands_of_peers(
    peers: &[Value],
    maker: &Statement,
    values: &Values,
) -> Option<Vec<Vec<Value>>> {
    let operands = |(at, &peer): (usize, &Value)| match &maker.op {
        Op::Pure(first) => operands_if_like(first, values.definition(peer)?),
        _ if maker.results != peers => None,
        Op::If {
            condition,
            then,
            otherwise,
        } => Some(vec![*condition, then.results[at], otherwise.results[at]]),
        Op::With(with) => match (with.outputs[0], with.outputs[at]) {
            (Output::Fold(first, _), Output::Fold(op, start)) if op == first => {
                Some(vec![start, with.body.results[at]])
            }
            _ => None,
        },
        _ => None,
    };
    peers.iter().enumerate().map(operands).collect()
}

fn operands_if_like(first: &Expr, peer: &Expr) -> Option<Vec<Value>> {
    match (first, peer) {
        (Expr::Unary(op, _), Expr::Unary(other, a)) if op == other => Some(vec![*a]),
        (Expr::Binary(op, ..), Expr::Binary(other, a, b)) if op == other => Some(vec![*a, *b]),
        (Expr::Math(name, _), Expr::Math(other, operands)) if name == other => {
            Some(operands.clone())
        }
        (Expr::Convert(to, _), Expr::Convert(other, a)) if to == other => Some(vec![*a]),
        (Expr::Select(..), Expr::Select(a, b, c)) | (Expr::MulAdd(..), Expr::MulAdd(a, b, c)) => {
            Some(vec![*a, *b, *c])
        }
        _ => None,
    }
}
