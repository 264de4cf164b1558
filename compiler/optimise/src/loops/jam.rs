//! Runs the recurrences of several rows side by side, each some columns behind the one above.
//!
//!     for (i ..) for (j ..) a[i,j] = f(a[i,j-1], a[i-1,j+1]);   ==>   for (i .. step 4) for (j ..) { row i at j; row i+1 at j-1; .. }
//!
//! Legal when, for each pair of accesses that meet in two rows of a group, the later row does not get there first: its
//! column, plus its lag, is not before that of the earlier row. What a row does before its loop moves ahead of the earlier
//! rows' loops, so it must not meet their accesses. Pays as the processor works on one row while the others wait.

use itertools::Itertools;
use saccade_analysis::{Loop, Role};
use saccade_ir::*;

use super::Nest;
use super::recurrence::idle_factor;
use crate::pass::{Pass, are_cheap};

const LARGEST_LAG: i64 = 2;

const MOST_ROWS: u64 = 8;
/// In statements.
const LARGEST_JAMMED: usize = 320;

pub fn jam<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let Some(root) = Loop::of(statement).filter(|root| root.has_fixed_shapes(values)) else {
        return false;
    };
    let Some(inner) = root
        .body
        .statements
        .last()
        .and_then(Loop::of)
        .filter(|inner| !inner.body.has_loop())
    else {
        return false;
    };
    let Some(places) = (0..root.inits.len())
        .map(|position| root.passes_to(inner, position))
        .collect::<Option<Vec<_>>>()
    else {
        return false;
    };
    let Some(nest) = Nest::of(pass, statement) else {
        return false;
    };
    let (dependences, position) = (&nest.dependences, root.position_of(inner));
    let scalars = (0..inner.inits.len())
        .filter(|at| !places.contains(at))
        .collect_vec();
    let is_threaded = |at: usize| {
        dependences.accesses.irregular[at].is_none()
            || matches!(
                dependences.role(root, at, pass.settings),
                Ok(Role::Reduced(_))
            )
    };
    if !(0..root.inits.len()).all(is_threaded)
        || !nest.is_invariant(inner.axis.lower)
        || !nest.is_invariant(inner.axis.upper)
        || root.body.may_fail()
        || !are_cheap(&root.body.statements[..position], values)
        || scalars
            .iter()
            .any(|&at| values.ty(inner.inits[at]).is_counted())
    {
        return false;
    }
    let columns =
        Affine::atom(saccade_analysis::shadow(values, inner.index())) - Affine::atom(inner.index());
    let rows = idle_factor(pass, inner)
        .min(MOST_ROWS)
        .min((LARGEST_JAMMED / inner.body.size().max(1)) as u64) as i64;
    let is_safe = |lag: &i64| {
        let overtakes = [
            dependences.distance(0) - 1,
            (-columns.clone()).plus_scaled(&dependences.distance(0), -lag) - 1,
        ];
        let mut pairs = dependences
            .accesses
            .regular()
            .flat_map(|variable| dependences.conflicts(variable));
        !pairs.any(|(first, second)| match second.position < position {
            true => dependences.may_meet_later(first, second),
            false => {
                first.position == position && dependences.may_meet_when(first, second, &overtakes)
            }
        })
    };
    if rows < 2 {
        return false;
    }
    // Independent rows keep their threads.
    let Some(lag) = (0..=LARGEST_LAG)
        .find(is_safe)
        .filter(|_| dependences.roles(root, pass.settings).is_err())
    else {
        return false;
    };
    // One more column lets a row's store reach the row below before that needs it.
    let lag = lag + 1;

    let (axis, along, inits) = (
        pass.copier.axis(root.axis),
        pass.copier.axis(inner.axis),
        pass.copier.values(root.inits),
    );
    let groups = pass.builder().strips(axis, rows);
    let before = root.body.statements[..position]
        .iter()
        .flat_map(|own| own.results.iter().copied())
        .collect_vec();
    let arrays = inits.len();
    let results = pass.without_rules(|pass| {
        pass.repeat(groups, inits, |pass, group, mut carried| {
            // A row past the end starts as the last one does, and then does nothing.
            let mut starts = Vec::new();
            for row in 0..rows {
                let builder = pass.builder();
                let index = builder.from_affine(
                    builder
                        .affine(axis.lower)
                        .plus_scaled(&builder.affine(group), rows)
                        + row,
                );
                let (exists, last) = (
                    builder.less(index, axis.upper),
                    builder.plus(axis.upper, -1),
                );
                let safe = builder.min(index, last);
                let end = builder.select(exists, along.upper, along.lower);
                pass.copier
                    .bind_all(&root.body.params, &[&[safe], &carried[..arrays]].concat());
                pass.statements(&root.body.statements[..position]);
                carried.extend(scalars.iter().map(|&at| pass.copier.value(inner.inits[at])));
                starts.push((
                    safe,
                    Axis {
                        upper: end,
                        ..along
                    },
                    pass.copier.values(&before),
                ));
            }
            let steps = Axis {
                upper: pass.builder().plus(along.upper, (rows - 1) * lag),
                ..along
            };
            pass.builder().site = inner.site();
            let ends = pass.repeat(steps, carried, |pass, step, mut carried| {
                for (row, (index, own_columns, known)) in starts.iter().enumerate() {
                    let slots = (0..arrays)
                        .chain((0..scalars.len()).map(|at| arrays + row * scalars.len() + at))
                        .collect_vec();
                    let column = pass.builder().plus(step, -lag * row as i64);
                    let is_active = pass.builder().within(column, *own_columns);
                    let next = pass.choose(is_active, |pass, is_active| {
                        if !is_active {
                            return slots.iter().map(|&slot| carried[slot]).collect();
                        }
                        pass.copier.bind(root.index(), *index);
                        pass.copier.bind_all(&before, known);
                        let mut arguments = vec![column; inner.inits.len() + 1];
                        places
                            .iter()
                            .chain(&scalars)
                            .zip(&slots)
                            .for_each(|(&at, &slot)| arguments[at + 1] = carried[slot]);
                        let next = pass.inline(inner.body, &arguments);
                        places.iter().chain(&scalars).map(|&at| next[at]).collect()
                    });
                    slots
                        .into_iter()
                        .zip(next)
                        .for_each(|(slot, value)| carried[slot] = value);
                }
                carried
            });
            pass.builder().site = root.site();
            ends[..arrays].to_vec()
        })
    });
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks.add(
        root.site(),
        format!("runs the recurrences of {rows} rows side by side"),
    );
    true
}
