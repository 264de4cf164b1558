//! Stops a loop from carrying the values that it never changes, such as most fields of a struct that it updates.
//!
//!     while (i < g.n) { g.u[i] = ..; i++; }   ==>   n = g.n; u = g.u; while (i < n) { u[i] = ..; i++; }
//!
//! Always legal. Pays as bounds, steps and subscripts that are made of them are then seen to stay the same.

use itertools::Itertools;
use saccade_ir::*;

use crate::pass::{Pass, definition_in};

/// In loops and branches that a value is followed through.
const LONGEST_WAY: u32 = 64;

fn parts(statement: &Statement) -> Option<(&[Value], &[Value], &Region)> {
    let (Op::While { inits, body } | Op::For { inits, body, .. }) = &statement.op else {
        return None;
    };
    Some((inits, statement.op.carried(), body))
}

/// The earliest value that a value of the region is known to be.
fn origin(mut value: Value, region: &Region, steps: &mut u32) -> Value {
    while let Some(maker) = definition_in(region, value).filter(|_| *steps > 0) {
        *steps -= 1;
        let at = maker.results.iter().position(|&own| own == value);
        let at = at.expect("it makes the value");
        let mut given = |inner: &Region| origin(inner.results[at], inner, steps);
        value = match (&maker.op, parts(maker)) {
            (_, Some((inits, carried, body))) if given(body) == carried[at] => inits[at],
            (Op::If { .. }, _) => match maker.op.regions().map(given).all_equal_value() {
                Ok(same) => same,
                Err(_) => break,
            },
            _ => break,
        };
    }
    value
}

pub fn drop_unchanged<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some((inits, carried, body)) = parts(statement) else {
        return false;
    };
    let is_passed_on =
        |at: usize| origin(body.results[at], body, &mut { LONGEST_WAY }) == carried[at];
    let stays = |&at: &usize| {
        let extents = pass.values.extents(carried[at]).iter();
        let is_condition = at == 0 && matches!(statement.op, Op::While { .. });
        !is_condition
            && is_passed_on(at)
            && extents
                .filter_map(|extent| carried.iter().position(|own| own == extent))
                .all(is_passed_on)
    };
    let (unchanged, kept): (Vec<_>, Vec<_>) = (0..inits.len()).partition(stays);
    if unchanged.is_empty() {
        return false;
    }
    let pick =
        |all: &[Value], positions: &[usize]| positions.iter().map(|&at| all[at]).collect_vec();
    let [fixed, inits] = [&unchanged, &kept].map(|own| pass.copier.values(&pick(inits, own)));
    pass.bind_with_types_to(&pick(carried, &unchanged), &fixed);
    pass.bind_with_types_to(&pick(&statement.results, &unchanged), &fixed);
    let results = pass.loop_like(&statement.op, inits, |pass| {
        pass.copier.params(&pick(carried, &kept));
        pick(&pass.contents(body), &kept)
    });
    pass.copier
        .bind_all(&pick(&statement.results, &kept), &results);
    true
}
