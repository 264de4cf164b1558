//! Appends to an array without a branch.
//!
//!     for (i ..) if (keep[i]) { out[n] = x[i]; n++; }
//!     ==>   for each strip { m = 0; for (i ..) { buffer[m] = x[i]; m += toi(keep[i]); }  out[n:n+m] = buffer[:m]; n += m; }
//!
//! Legal when the branch only stores at the counter and raises it by one, nothing reads the arrays, and all else in the
//! branch can be done in vain. A check in it is made if the branch would have been taken. Pays as a condition on data is
//! mispredicted often.

use itertools::Itertools;
use saccade_analysis::Loop;
use saccade_ir::*;

use super::Nest;
use super::ahead::count_of_strips;
use crate::pass::Pass;

/// The buffers stay in the first-level cache.
const STRIP: i64 = 1024;
/// A dearer branch is better skipped.
const MOST_CYCLES: u64 = 12;

struct Compaction<'a> {
    root: Loop<'a>,
    choice: &'a Statement,
    condition: Value,
    /// The branch that appends, and the condition's value there.
    branch: &'a Region,
    truth: bool,
    /// The position of the counter among the carried values; all others are arrays.
    counter: usize,
    /// The old element that is appended to each array.
    elements: Vec<Value>,
}

fn find<'a>(nest: &Nest<'a>, values: &Values) -> Option<Compaction<'a>> {
    let (root, accesses) = (nest.root, &nest.dependences.accesses);
    let counter = accesses
        .irregular
        .iter()
        .positions(Option::is_some)
        .exactly_one()
        .ok()?;
    let choice = root.body.statements.last()?;
    let Op::If {
        condition,
        then,
        otherwise,
    } = &choice.op
    else {
        return None;
    };
    let (branch, idle, truth) = if otherwise.statements.is_empty() {
        (then, otherwise, true)
    } else {
        (otherwise, then, false)
    };
    let count = root.carried()[counter];
    let mut elements = Vec::new();
    for (position, (&param, next)) in root.carried().iter().zip(&root.body.results).enumerate() {
        let at = choice
            .results
            .iter()
            .position(|result| result == next)
            .filter(|&at| idle.results[at] == param)?;
        match *values.definition(branch.results[at])? {
            Expr::Binary(BinaryOp::Add, old, one)
                if position == counter && old == count && values.as_integer(one) == Some(1) => {}
            Expr::Update(array, ref index, new)
                if array == param && values.extents(array).len() == 1 =>
            {
                if values.definition(index[0]) != Some(&Expr::Convert(Scalar::Index, count)) {
                    return None;
                }
                elements.push(new);
            }
            _ => return None,
        }
    }
    let is_plain = |own: &Statement| match own.op {
        Op::Pure(Expr::Binary(BinaryOp::Div | BinaryOp::Rem, a, _)) => values.element(a).is_real(),
        Op::Pure(Expr::Update(..)) => branch.results.contains(&own.results[0]),
        Op::Pure(_) | Op::Check(_) => true,
        _ => false,
    };
    let fits = idle.statements.is_empty()
        && !elements.is_empty()
        && accesses.list.len() == elements.len()
        && values.element(count) == Scalar::I32
        && branch.statements.iter().all(is_plain)
        && branch.cycles(values) <= MOST_CYCLES
        && root.has_fixed_shapes(values);
    if fits {
        Some(Compaction {
            root,
            choice,
            condition: *condition,
            branch,
            truth,
            counter,
            elements,
        })
    } else {
        None
    }
}

pub fn compact<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let ends_in_a_branch = |root: &Loop| {
        matches!(
            root.body.statements.last(),
            Some(Statement {
                op: Op::If { .. },
                ..
            })
        )
    };
    let Some(root) = Loop::of(statement).filter(ends_in_a_branch) else {
        return false;
    };
    let Some(found) = Nest::of(pass, statement).and_then(|nest| find(&nest, values)) else {
        return false;
    };
    let (axis, inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    let size = if pass.settings.tiny_blocks { 5 } else { STRIP };
    let strips = count_of_strips(pass.builder(), axis, size);
    let mut is_safe = true;
    let results = pass.without_rules(|pass| {
        pass.repeat(strips, inits, |pass, strip, mut carried| {
            let builder = pass.builder();
            let lower = builder.from_affine(
                builder
                    .affine(axis.lower)
                    .plus_scaled(&builder.affine(strip), size),
            );
            let (end, size, zero) = (
                builder.plus(lower, size),
                builder.index(size),
                builder.index(0),
            );
            let part = Axis {
                lower,
                upper: builder.min(end, axis.upper),
            };
            let buffers = found.elements.iter().map(|&element| {
                builder.expr(
                    Expr::Unset,
                    Type::Array(values.element(element), vec![size]),
                )
            });
            let starts = [zero].into_iter().chain(buffers).collect();
            let ends = pass.repeat(part, starts, |pass, index, state| {
                pass.builder().assume_within(index, axis);
                found.iteration(pass, index, &carried, state, &mut is_safe)
            });
            let builder = pass.builder();
            let (first, added) = (
                builder.to_index(carried[found.counter]),
                builder.convert(ends[0], Scalar::I32),
            );
            let filled = Axis {
                lower: first,
                upper: builder.add(first, ends[0]),
            };
            let arrays = (0..carried.len()).filter(|&position| position != found.counter);
            for (position, &buffer) in arrays.zip(&ends[1..]) {
                let index = builder.open_loop(&[filled])[0];
                let offset = builder.sub(index, first);
                let element = builder.sel(buffer, &[offset]);
                let body = builder.close(vec![element]);
                carried[position] = builder.with(
                    With {
                        axes: vec![filled],
                        body,
                        outputs: vec![Output::Into(carried[position])],
                        combine: None,
                    },
                    &[],
                )[0];
            }
            carried[found.counter] = builder.add(carried[found.counter], added);
            carried
        })
    });
    if is_safe {
        pass.copier.bind_all(&statement.results, &results);
        pass.remarks.add(root.site(), "appends without a branch");
    }
    is_safe
}

impl<'a> Compaction<'a> {
    /// `state` is the number of elements in the buffers, and then those. Clears `is_safe` if a read may be out of range.
    fn iteration(
        &self,
        pass: &mut Pass<'a>,
        index: Value,
        carried: &[Value],
        state: Vec<Value>,
        is_safe: &mut bool,
    ) -> Vec<Value> {
        let builder = pass.builder();
        let filled = builder.convert(state[0], Scalar::I32);
        let mut arguments = carried.to_vec();
        arguments[self.counter] = builder.add(carried[self.counter], filled);
        pass.copier
            .bind_all(&self.root.body.params, &[vec![index], arguments].concat());
        pass.statements(crate::pass::others(self.root.body, self.choice));
        let condition = pass.copier.value(self.condition);
        let builder = pass.builder();
        let appends = if self.truth {
            condition
        } else {
            builder.not(condition)
        };
        for own in &self.branch.statements {
            pass.builder().site = own.site;
            match &own.op {
                Op::Pure(Expr::Update(..)) => {}
                Op::Check(check) => {
                    let (holds, shown) = (
                        pass.copier.value(check.condition),
                        pass.copier.values(&check.values),
                    );
                    // The check's own condition comes first, as that one is predicted.
                    let builder = pass.builder();
                    let (skips, yes) = (builder.not(appends), builder.bool(true));
                    let passed = builder.choose(
                        holds,
                        |_| vec![yes],
                        |builder| {
                            builder.check(skips, check.message.clone(), shown);
                            vec![yes]
                        },
                    );
                    builder.check(passed[0], check.message.clone(), Vec::new());
                }
                Op::Pure(Expr::Sel(array, subscripts)) => {
                    let (array, index) =
                        (pass.copier.value(*array), pass.copier.values(subscripts));
                    let exists = pass.is_within(array, &index);
                    *is_safe &= pass.builder().decide(exists) == Some(true);
                    pass.statement(own);
                }
                _ => pass.statement(own),
            }
        }
        let elements = pass.copier.values(&self.elements);
        let builder = pass.builder();
        let step = builder.convert(appends, Scalar::I32);
        let step = builder.to_index(step);
        let next = builder.add(state[0], step);
        let buffers = state[1..]
            .iter()
            .zip(elements)
            .map(|(&buffer, element)| builder.update(buffer, &state[..1], element));
        [next].into_iter().chain(buffers).collect()
    }
}
