//! What the blocks of a parallel loop reduce or accumulate apart, and how that is combined.

use saccade_analysis::Role;
use saccade_ir::*;

use crate::blocks::piece;
use crate::lowering::Lowering;

const MOST_BLOCKS: i64 = 16;
/// A block must work this many cycles for each element of its copies, and this many besides.
const CYCLES_PER_COPIED_ELEMENT: i64 = 12;
const LEAST_BLOCK_CYCLES: i64 = 12_000;
const COMBINED_AT_ONCE: i64 = 4096;

fn element_count<'a>(lowering: &mut Lowering<'a>, array: Value) -> Value {
    let builder = lowering.builder();
    let extents = builder.extents(array).to_vec();
    builder.product(&extents)
}

/// A power of two, so that threads get equally many.
pub(super) fn blocks_with_copies<'a>(
    lowering: &mut Lowering<'a>,
    arrays: &[Value],
    work: Value,
) -> Value {
    if lowering.settings.tiny_blocks {
        return lowering.builder().index(3);
    }
    let (mut cycles, mut bytes) = (Affine::constant(LEAST_BLOCK_CYCLES), Affine::default());
    for &array in arrays {
        let count = element_count(lowering, array);
        let builder = lowering.builder();
        cycles = cycles + builder.affine(count) * CYCLES_PER_COPIED_ELEMENT;
        bytes = bytes + builder.affine(count) * builder.element(array).bytes() as i64;
    }
    // Only a second block's copies may be larger.
    let most_bytes = lowering.settings.machine.last_cache / 4;
    let builder = lowering.builder();
    let mut blocks = builder.index(1);
    for more in (1..=MOST_BLOCKS.ilog2()).map(|power| 1 << power) {
        let has_work = builder.non_negative(builder.affine(work).plus_scaled(&cycles, -more));
        let has_room = builder.non_negative(bytes.clone() * (2 - more) + most_bytes);
        let (pays, more) = (builder.and(has_work, has_room), builder.index(more));
        blocks = builder.select(pays, more, blocks);
    }
    blocks
}

/// Storage for the blocks' results. Copies of an array are whole cache lines apart.
pub(super) fn partial_results<'a>(
    lowering: &mut Lowering<'a>,
    role: Role,
    carried: Value,
    blocks: Value,
) -> Value {
    let element = lowering.builder().element(carried);
    match role {
        Role::Shared | Role::Appended => carried,
        Role::Reduced(_) => lowering.scratch(element, vec![blocks]),
        Role::Scanned(_) => {
            let borders = lowering.builder().plus(blocks, 1);
            lowering.scratch(element, vec![borders])
        }
        Role::Accumulated(_) => {
            let count = element_count(lowering, carried);
            let builder = lowering.builder();
            let per_line = Machine::LINE_BYTES / element.bytes() as i64;
            let line = builder.index(per_line);
            let lines = builder.divide_up(count, line);
            let extents = vec![
                builder.plus(blocks, -1),
                builder.from_affine((builder.affine(lines) + 1) * per_line),
            ];
            lowering.scratch(element, extents)
        }
    }
}

pub(super) fn start_of_block<'a>(
    lowering: &mut Lowering<'a>,
    role: Role,
    carried: Value,
    partials: Value,
    block: Value,
) -> Value {
    let op = match role {
        Role::Shared | Role::Appended => return carried,
        Role::Scanned(_) => return lowering.load(partials, vec![block]),
        Role::Reduced(op) | Role::Accumulated(op) => op,
    };
    let builder = lowering.builder();
    let (identity, is_first) = (
        builder.identity(op, builder.element(carried)),
        builder.non_negative(-builder.affine(block)),
    );
    if matches!(role, Role::Reduced(_)) {
        return builder.select(is_first, carried, identity);
    }
    lowering.choose(is_first, |lowering, is_first| {
        if is_first {
            return vec![carried];
        }
        let count = element_count(lowering, carried);
        let builder = lowering.builder();
        let (slot, all) = (builder.plus(block, -1), builder.axis_to(count));
        lowering.sweep(
            all,
            all,
            Vec::new(),
            Stepping::REPEATABLE,
            &|lowering, offset| {
                lowering.store(partials, vec![slot, offset], identity);
                Vec::new()
            },
        );
        let builder = lowering.builder();
        let (copy, extents) = (
            builder.sel(partials, &[slot]),
            builder.extents(carried).to_vec(),
        );
        vec![builder.reshape(copy, &extents)]
    })[0]
}

pub(super) fn combine_blocks<'a>(
    lowering: &mut Lowering<'a>,
    role: Role,
    carried: Value,
    partials: Value,
    blocks: Value,
) -> Value {
    let (zero, one) = (lowering.builder().index(0), lowering.builder().index(1));
    match role {
        Role::Shared | Role::Appended => {}
        Role::Scanned(_) => return lowering.load(partials, vec![blocks]),
        Role::Reduced(op) => {
            let first = lowering.load(partials, vec![zero]);
            return lowering.repeat(
                Axis {
                    lower: one,
                    upper: blocks,
                },
                vec![first],
                |lowering, block, total| {
                    let next = lowering.load(partials, vec![block]);
                    vec![lowering.builder().binary(op, total[0], next)]
                },
            )[0];
        }
        Role::Accumulated(op) => {
            let count = element_count(lowering, carried);
            let builder = lowering.builder();
            let (copies, size) = (
                builder.extents(partials)[0],
                builder.index(COMBINED_AT_ONCE),
            );
            let (all, later, work) = (
                builder.axis_to(count),
                builder.axis_to(copies),
                builder.mul(count, copies),
            );
            let (has_copies, pieces) = (
                builder.is_inhabited(&[all, later]),
                builder.divide_up(count, size),
            );
            lowering.when(has_copies, |lowering| {
                lowering.each_block(pieces, Some(work), false, |lowering, number| {
                    let builder = lowering.builder();
                    let (part, flat) = (
                        piece(builder, number, size, count),
                        builder.reshape(carried, &[count]),
                    );
                    lowering.each(later, |lowering, copy| {
                        lowering.sweep(
                            part,
                            all,
                            Vec::new(),
                            Stepping::PLAIN,
                            &|lowering, offset| {
                                let (total, next) = (
                                    lowering.load(flat, vec![offset]),
                                    lowering.load(partials, vec![copy, offset]),
                                );
                                let total = lowering.builder().binary(op, total, next);
                                lowering.store(flat, vec![offset], total);
                                Vec::new()
                            },
                        );
                    });
                });
            });
        }
    }
    carried
}
