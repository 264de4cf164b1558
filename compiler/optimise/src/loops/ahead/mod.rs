//! Computes in vector lanes, ahead of a loop that cannot have them, whatever does not depend on its earlier iterations.
//!
//!     for (j ..) { s = max(s - 1, f(x[j])); y[j] = s; }   ==>   t = { [j] -> f(x[j]) }; for (j ..) { s = max(s - 1, t[j]); y[j] = s; }
//!     for (j ..) if (x[j] > 0) h[bin(x[j])]++;            ==>   t = bin(filter(x > 0, x)); for (k ..) h[t[k]]++;
//!
//! Legal for what is computed from the index and from arrays that the loop does not carry, with its checks and its own
//! loops. A strip is done at a time, so the tables stay in the cache. Pays by the lanes, and because a branch on data is mispredicted often.

mod split;

use saccade_analysis::{Loop, Role};
use saccade_ir::*;

use self::split::Split;
use super::Nest;
use super::scalar_loops::{fits_registers, is_scalar_loop};
use crate::pass::Pass;

/// The number of elements in all the tables of a strip.
const ROOM: i64 = 2048;
/// Strips of iterations that hold loops. The threads share out the strips if those may run in any order, and else the iterations of each.
const STRIP_OF_ONE_THREAD: i64 = 128;
const STRIP_OF_ALL_THREADS: i64 = 8192;
const MOST_TABLES: usize = 8;
const REMARK: &str = "what does not depend on its earlier iterations is computed ahead, in lanes";
/// A table must save this many cycles of scalar work. A recurrence hides some work in its waiting.
const CYCLES_PER_TABLE: u64 = 2;
const CYCLES_PER_TABLE_OF_RECURRENCE: u64 = 4;

/// Whether the bounds come from an array, as those of a sparse matrix's rows do. Such loops are mostly short.
fn has_loaded_bounds(root: Loop, values: &Values) -> bool {
    let is_loaded = |atom| matches!(values.definition(atom), Some(&Expr::Convert(_, int)) if matches!(values.definition(int), Some(Expr::Sel(..))));
    values.affine(root.axis.upper).atoms().any(is_loaded)
}

pub fn compute_ahead<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let Some(root) = Loop::of(statement) else {
        return false;
    };
    let context = pass.contexts().around(root.body);
    // A with-loop takes a recurrence on scalars into its own lanes.
    let has_outer_lanes =
        context.is_in_with_loop && !root.inits.iter().any(|&init| values.ty(init).is_counted());
    let is_short = values
        .static_length(root.axis)
        .is_some_and(|length| length < 32)
        || !context.indices.is_empty() && has_loaded_bounds(root, values);
    if has_outer_lanes || is_short {
        return false;
    }
    if root.body.has_loop() && !root.body.any(&|own| is_scalar_loop(own, values)) {
        return false;
    }
    let split = Split::new(root, values);
    let has_loops = split.moves_loops(values);
    if root.body.has_loop() && (!has_loops || split.parts_readers(values))
        || !has_loops && !root.has_fixed_shapes(values)
    {
        return false;
    }
    let Some(nest) =
        Nest::of(pass, statement).filter(|_| (1..=MOST_TABLES).contains(&split.tabled.len()))
    else {
        return false;
    };
    let roles = nest
        .dependences
        .scans(root, pass.settings)
        .map(|scans| scans.roles);
    let has_role = |is_wanted: fn(&Role) -> bool| {
        roles
            .as_ref()
            .is_ok_and(|roles| roles.iter().any(is_wanted))
    };
    let accumulates = has_role(|role| matches!(role, Role::Accumulated(_)));
    let is_free =
        roles.is_ok() && !has_role(|role| !matches!(role, Role::Shared | Role::Reduced(_)));
    let has_lanes = match roles {
        Ok(_) if !has_loops => !accumulates,
        Ok(_) => {
            is_free
                && !root
                    .body
                    .statements
                    .iter()
                    .any(|own| fits_registers(own, &nest.dependences.inside, values))
        }
        Err(_) => nest
            .dependences
            .roles_in_step(root, pass.settings)
            .is_some(),
    };
    let per_table = if accumulates {
        CYCLES_PER_TABLE
    } else {
        CYCLES_PER_TABLE_OF_RECURRENCE
    };
    let saves = split.filter.is_some()
        || has_loops
        || split.saved_cycles(values) >= per_table * split.tabled.len() as u64;
    if has_lanes || !saves {
        return false;
    }
    let (axis, inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    let size = match (has_loops, accumulates || is_free) {
        _ if pass.settings.tiny_blocks => 5,
        (false, _) => ROOM / split.tabled.len().next_power_of_two().max(2) as i64,
        (true, true) => STRIP_OF_ONE_THREAD,
        (true, false) => STRIP_OF_ALL_THREADS,
    };
    let strips = pass.builder().strips(axis, size);
    let results = pass.without_rules(|pass| {
        repeat_like(pass, root, strips, inits, |pass, number| {
            let strip = pass.builder().strip(axis, size, number);
            let (count, tables) = split.tabulate(pass, axis, strip, size);
            // The bound tells the estimates of work how long the loop may be.
            let size = pass.builder().index(size);
            let count = pass.builder().min(count, size);
            let offsets = pass.builder().axis_to(count);
            let carried = pass.copier.values(root.carried());
            repeat_like(pass, root, offsets, carried, |pass, offset| {
                if split.filter.is_none() {
                    split.enter(pass, axis, strip, offset);
                }
                split.rest(pass, &tables, offset)
            })
        })
    });
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks.add(root.site(), REMARK);
    true
}

/// Builds a loop that carries what the old one does, whose arrays may change their shapes.
fn repeat_like<'a>(
    pass: &mut Pass<'a>,
    root: Loop<'a>,
    axis: Axis,
    inits: Vec<Value>,
    iterate: impl FnOnce(&mut Pass<'a>, Value) -> Vec<Value>,
) -> Vec<Value> {
    let index = pass.builder().open_loop(&[axis])[0];
    pass.copier.params(root.carried());
    let next = iterate(pass, index);
    let body = pass.builder().close(next);
    pass.builder().push_loop(Op::For { axis, inits, body })
}

/// Whether the loop would load at most half as many elements if all that can be were computed ahead.
pub fn spares_loads(root: Loop, values: &Values) -> bool {
    let split = Split::new(root, values);
    let mut spared = 0;
    for own in split.early(&root.body.statements).filter(|own| {
        !own.results
            .iter()
            .any(|result| split.redone.contains(result))
    }) {
        own.walk(&mut |inner| spared += usize::from(matches!(inner.op, Op::Pure(Expr::Sel(..)))));
    }
    split.filter.is_none() && (1..=spared / 2).contains(&split.tabled.len())
}

/// Builds such a loop with tables for all its iterations.
pub fn compute_all_ahead<'a>(pass: &mut Pass<'a>, root: Loop<'a>) {
    let split = Split::new(root, pass.values);
    let (axis, inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    let length = pass.builder().length(axis);
    let offsets = pass.builder().axis_to(length);
    let body = pass.over(&[offsets], |pass, offset| {
        split.enter(pass, axis, axis, offset[0]);
        pass.statements(split.early(&root.body.statements));
        split.entries(pass)
    });
    let tables =
        pass.builder()
            .plain_with(vec![offsets], body, vec![Output::Fresh; split.tabled.len()]);
    let results = pass.repeat(offsets, inits, |pass, offset, carried| {
        split.enter(pass, axis, axis, offset);
        pass.copier.bind_all(root.carried(), &carried);
        split.rest(pass, &tables, offset)
    });
    pass.copier.bind_all(&root.statement.results, &results);
    pass.remarks.add(root.site(), REMARK);
}
