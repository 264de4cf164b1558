//! Runs a cheap recurrence ahead of the dear work that only reads it, which then gets lanes and threads.
//!
//!     for (i ..) { s += f(x); x += h; }   ==>   for (i ..) { t[i] = x; x += h; }  for (i ..) s += f(t[i]);
//!
//! Legal when the recurrence needs nothing but itself, the index and arithmetic. Pays if the rest of the loop may run in any
//! order, or holds loops that may. A strip is done at a time, so the tables stay in the cache.

use itertools::Itertools;
use saccade_analysis::{Dependents, Loop};
use saccade_ir::*;

use super::Nest;
use super::scalar_loops::is_scalar_loop;
use crate::pass::Pass;

const STRIP: i64 = 8192;
const MOST_TABLES: usize = 4;
const LEAST_RATIO: u64 = 3;

pub fn compute_behind<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let is_dear = |root: &Loop| {
        root.body.cycles(values) > cost::DEAR_CYCLES
            && !root.body.has_loop()
            && !root.body.has_call()
    };
    Loop::of(statement).is_some_and(|root| is_dear(&root)) && separate(pass, statement, false)
}

/// The same for work that holds loops on scalars. The rest of the loop need not be free, as those can then be computed ahead of it.
pub fn compute_loops_behind<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    has_scalar_loops(statement, pass.values) && separate(pass, statement, true)
}

pub fn has_scalar_loops(statement: &Statement, values: &Values) -> bool {
    Loop::of(statement).is_some_and(|root| {
        root.body
            .statements
            .iter()
            .any(|own| is_scalar_loop(own, values))
    })
}

fn separate<'a>(pass: &mut Pass<'a>, statement: &'a Statement, has_loops: bool) -> bool {
    let values = pass.values;
    let Some(nest) = Loop::of(statement)
        .filter(|root| values.may_reach(root.axis, 64))
        .and_then(|_| Nest::of(pass, statement))
    else {
        return false;
    };
    let root = nest.root;
    let is_arithmetic = |own: &Statement| {
        matches!(own.op, Op::Pure(_))
            && !own
                .results
                .iter()
                .any(|&result| values.ty(result).is_counted())
    };
    let is_free = |position: usize| nest.dependences.role(root, position, pass.settings).is_ok();
    let is_scalar = |position: usize| !values.ty(root.inits[position]).is_counted();
    let (mut states, mut others): (Vec<usize>, Vec<usize>) =
        (0..root.inits.len()).partition(|&position| is_scalar(position) && !is_free(position));
    loop {
        let waiting = others.iter().map(|&position| root.carried()[position]);
        let late = Dependents::of(root.body, waiting, &|own| !is_arithmetic(own), values);
        let Some(at) = states
            .iter()
            .position(|&own| late.has(root.body.results[own]))
        else {
            break;
        };
        others.push(states.remove(at));
    }
    // The loops must wait for the states, and for nothing else.
    let frees_loops = || {
        let [after_states, after_others] = [&states, &others].map(|positions| {
            Dependents::of(
                root.body,
                positions.iter().map(|&own| root.carried()[own]),
                &|_| false,
                values,
            )
        });
        let mut loops = root
            .body
            .statements
            .iter()
            .filter(|own| is_scalar_loop(own, values));
        loops.any(|own| after_states.has_statement(own) && !after_others.has_statement(own))
    };
    if nest.context.is_in_with_loop
        || others.is_empty()
        || !(1..=MOST_TABLES).contains(&states.len())
        || !root.has_fixed_shapes(values)
        || if has_loops {
            !frees_loops()
        } else {
            !others.iter().all(|&own| is_free(own))
        }
    {
        return false;
    }
    let pick = |all: &[Value], positions: &[usize]| {
        positions
            .iter()
            .map(|&position| all[position])
            .collect_vec()
    };
    let mut needed = pick(&root.body.results, &states);
    let mut steps = Vec::new();
    for own in root.body.statements.iter().rev() {
        if own.results.iter().any(|result| needed.contains(result)) {
            own.for_each_use(&mut |operand| needed.push(operand));
            steps.insert(0, own);
        }
    }
    let cycles = Region {
        statements: steps.iter().copied().cloned().collect(),
        ..Region::default()
    }
    .cycles(values);
    if !has_loops && root.body.cycles(values) < cycles + cost::DEAR_CYCLES.max(LEAST_RATIO * cycles)
    {
        return false;
    }
    let (axis, inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    let size = if pass.settings.tiny_blocks { 5 } else { STRIP };
    let strips = pass.builder().strips(axis, size);
    let results = pass.without_rules(|pass| {
        pass.repeat(strips, inits, |pass, number, mut carried| {
            let builder = pass.builder();
            let strip = builder.strip(axis, size, number);
            let (length, mut starts) = (
                builder.sub(strip.upper, strip.lower),
                pick(&carried, &states),
            );
            let room = builder.index(size);
            starts.extend(states.iter().map(|&position| {
                builder.expr(
                    Expr::Unset,
                    Type::Array(values.element(root.inits[position]), vec![room]),
                )
            }));
            let offsets = builder.axis_to(length);
            let enter = |pass: &mut Pass<'a>, offset: Value, now: &[Value]| {
                let index = pass.builder().add(strip.lower, offset);
                pass.builder().assume_within(index, axis);
                pass.copier.bind(root.index(), index);
                pass.copier.bind_all(&pick(root.carried(), &states), now);
            };
            let mut ends = pass.repeat(offsets, starts, |pass, offset, carried| {
                let (now, tables) = carried.split_at(states.len());
                enter(pass, offset, now);
                pass.statements(steps.iter().copied());
                let mut next = pass.copier.values(&pick(&root.body.results, &states));
                next.extend(
                    tables
                        .iter()
                        .zip(now)
                        .map(|(&table, &state)| pass.builder().update(table, &[offset], state)),
                );
                next
            });
            let tables = ends.split_off(states.len());
            let rest = pass.repeat(offsets, pick(&carried, &others), |pass, offset, carried| {
                let now = tables
                    .iter()
                    .map(|&table| pass.builder().sel(table, &[offset]))
                    .collect_vec();
                enter(pass, offset, &now);
                pass.copier
                    .bind_all(&pick(root.carried(), &others), &carried);
                pick(&pass.contents(root.body), &others)
            });
            states
                .iter()
                .zip(ends)
                .chain(others.iter().zip(rest))
                .for_each(|(&position, value)| carried[position] = value);
            carried
        })
    });
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks.add(
        root.site(),
        "its recurrence runs ahead of the rest, which gets lanes",
    );
    true
}
