//! Threads for a loop that needs running totals: a first pass finds what each block adds, so that each knows where it starts.
//!
//! The two passes alternate over *rounds* of a few blocks, so the second finds its data in the cache.

use itertools::Itertools;
use saccade_analysis::Role;
use saccade_ir::*;

use super::Independent;
use crate::lowering::Lowering;
use crate::schedule::Setting;
use crate::work::TICKS_PER_CYCLE;

/// Less work is not worth a second pass over the data.
const LEAST_CYCLES: i64 = 200_000;

const BLOCKS_PER_ROUND: i64 = 24;

/// How a loop's iterations are cut.
pub struct Blocks<'b> {
    pub all: Axis,
    pub work: Value,
    /// There is only one, which needs no first pass.
    pub is_alone: Value,
    pub whole: Axis,
    pub part_of: &'b dyn Fn(&mut Builder, Value) -> Axis,
}

impl Independent<'_> {
    /// The position and operator of each scan.
    pub(super) fn scanned(&self) -> Vec<(usize, BinaryOp)> {
        let scan = |(at, role): (usize, &Role)| {
            if let Role::Scanned(op) = role {
                Some((at, *op))
            } else {
                None
            }
        };
        self.scans
            .roles
            .iter()
            .enumerate()
            .filter_map(scan)
            .collect()
    }
}

impl<'a> Independent<'a> {
    /// `run` gets the blocks of a round and their work, once `partials` has the totals at their borders. A block that is
    /// alone must leave its end there.
    pub(super) fn in_rounds(
        &self,
        lowering: &mut Lowering<'a>,
        blocks: &Blocks,
        carried: &[Value],
        partials: &[Value],
        run: impl Fn(&mut Lowering<'a>, Axis, Value),
    ) {
        let (scanned, size) = (
            self.scanned(),
            if lowering.settings.tiny_blocks {
                3
            } else {
                BLOCKS_PER_ROUND
            },
        );
        let rounds = lowering.builder().strips(blocks.all, size);
        let work = lowering
            .builder()
            .binary(BinaryOp::Div, blocks.work, rounds.upper);
        lowering.repeat(
            rounds,
            scanned.iter().map(|&(at, _)| carried[at]).collect(),
            |lowering, number, starts| {
                let round = lowering.builder().strip(blocks.all, size, number);
                self.totals_of_blocks(
                    lowering,
                    &Blocks {
                        all: round,
                        work,
                        ..*blocks
                    },
                    carried,
                    partials,
                );
                let builder = lowering.builder();
                let (first, last) = (builder.plus(round.lower, 1), builder.plus(round.upper, 1));
                let later = Axis {
                    lower: first,
                    upper: builder.select(blocks.is_alone, first, last),
                };
                for (&(at, op), start) in scanned.iter().zip(starts) {
                    lowering.store(partials[at], vec![round.lower], start);
                    lowering.repeat(later, vec![start], |lowering, block, total| {
                        let added = lowering.load(partials[at], vec![block]);
                        let total = lowering.builder().binary(op, total[0], added);
                        lowering.store(partials[at], vec![block], total);
                        vec![total]
                    });
                }
                run(lowering, round, work);

                scanned
                    .iter()
                    .map(|&(at, _)| lowering.load(partials[at], vec![round.upper]))
                    .collect()
            },
        );
    }

    /// Stores what each block adds in the place of the next.
    fn totals_of_blocks(
        &self,
        lowering: &mut Lowering<'a>,
        blocks: &Blocks,
        carried: &[Value],
        partials: &[Value],
    ) {
        let scanned = self.scanned();
        let builder = lowering.builder();
        let (count, has_others) = (
            builder.sub(blocks.all.upper, blocks.all.lower),
            builder.not(blocks.is_alone),
        );
        lowering.when(has_others, |lowering| {
            lowering.each_block(count, Some(blocks.work), false, |lowering, number| {
                let builder = lowering.builder();
                let block = builder.add(blocks.all.lower, number);
                let (part, next) = ((blocks.part_of)(builder, block), builder.plus(block, 1));
                let folds = scanned
                    .iter()
                    .map(|&(at, op)| (op, builder.identity(op, builder.element(carried[at]))))
                    .collect_vec();
                let terms = |lowering: &mut Lowering<'a>, index: Value| {
                    lowering.builder().assume_within(index, blocks.whole);
                    lowering.within(Setting::Nested, |lowering| {
                        self.scan_terms(lowering, index, carried)
                    })
                };
                let totals = if self.has_lanes {
                    lowering.sweep(
                        part,
                        blocks.whole,
                        folds,
                        Stepping {
                            unroll: 4,
                            ..Stepping::PLAIN
                        },
                        &terms,
                    )
                } else {
                    lowering.repeat(
                        part,
                        folds.iter().map(|fold| fold.1).collect(),
                        |lowering, index, totals| {
                            let steps = totals.into_iter().zip(terms(lowering, index)).zip(&folds);
                            steps
                                .map(|((total, term), fold)| {
                                    lowering.builder().binary(fold.0, total, term)
                                })
                                .collect()
                        },
                    )
                };
                scanned
                    .iter()
                    .zip(totals)
                    .for_each(|(&(at, _), total)| lowering.store(partials[at], vec![next], total));
            });
        });
    }

    /// For each carried value that is appended to, the position up to which a part of the loop may store anything. A
    /// block writes all of its own range anyway. A loop that runs in one part has the rest of an unset array.
    pub(super) fn rooms(
        &self,
        lowering: &mut Lowering<'a>,
        block: Option<(&[Value], Value, Value)>,
    ) -> Vec<Value> {
        let (root, values) = (self.root, lowering.source());
        let mut rooms = vec![lowering.builder().index(0); root.inits.len()];
        for append in &self.scans.appends {
            let array = root.inits[append.array];
            if values.definition(array) == Some(&Expr::Unset) {
                rooms[append.array] = lowering.copier.value(values.extents(array)[0]);
            }
            let Some((partials, block, is_alone)) = block else {
                continue;
            };
            rooms[append.array] = lowering.choose(is_alone, |lowering, is_alone| {
                if is_alone {
                    return vec![rooms[append.array]];
                }
                let next = lowering.builder().plus(block, 1);
                let count = lowering.load(partials[append.counter], vec![next]);
                let offset = lowering.copier.form(&append.offset);
                let length = lowering.copier.value(values.extents(array)[0]);
                let builder = lowering.builder();
                let count = builder.opaque_index(count);
                // An append past the array has yet to fail its check.
                let end = builder.add(count, offset);
                vec![builder.min(end, length)]
            })[0];
        }
        rooms
    }

    /// What one iteration adds to each scan.
    pub(super) fn scan_terms(
        &self,
        lowering: &mut Lowering<'a>,
        index: Value,
        carried: &[Value],
    ) -> Vec<Value> {
        let (root, scanned) = (self.root, self.scanned());
        lowering
            .copier
            .bind_all(&root.body.params, &[&[index], carried].concat());
        for &(at, op) in &scanned {
            let builder = lowering.builder();
            let identity = builder.identity(op, builder.element(carried[at]));
            lowering.copier.bind(root.carried()[at], identity);
        }
        self.early_statements(lowering, root.body);
        scanned
            .into_iter()
            .map(|(at, _)| lowering.copier.value(root.body.results[at]))
            .collect()
    }

    /// Builds the statements that need no total, and the steps from one total to the next.
    fn early_statements(&self, lowering: &mut Lowering<'a>, region: &'a Region) {
        let scans = &self.scans;
        for statement in &region.statements {
            lowering.builder().site = statement.site;
            let links = statement
                .results
                .iter()
                .positions(|result| scans.links.contains(result))
                .collect_vec();
            match &statement.op {
                Op::If {
                    condition,
                    then,
                    otherwise,
                } if !links.is_empty() => {
                    let condition = lowering.copier.value(*condition);
                    let results = lowering.branching(condition, |lowering, truth| {
                        let branch = if truth { then } else { otherwise };
                        self.early_statements(lowering, branch);
                        links
                            .iter()
                            .map(|&at| lowering.copier.value(branch.results[at]))
                            .collect()
                    });
                    links.iter().zip(results).for_each(|(&at, result)| {
                        lowering.copier.bind(statement.results[at], result)
                    });
                }
                _ if !links.is_empty() || !scans.late.has_statement(statement) => {
                    lowering.statement(statement)
                }
                _ => {}
            }
        }
    }
}

/// How many of `count` iterations make a block.
pub(super) fn block_of_scan<'a>(
    lowering: &mut Lowering<'a>,
    count: Value,
    ticks: Value,
    has_lanes: bool,
) -> Value {
    let (one, least) = (
        lowering.builder().index(1),
        if lowering.settings.tiny_blocks {
            0
        } else {
            LEAST_CYCLES * TICKS_PER_CYCLE
        },
    );
    let size = lowering
        .grid(one, count, ticks, lowering.step_of_blocks(has_lanes), None)
        .width;
    let builder = lowering.builder();
    let work = builder.mul(count, ticks);
    let pays = builder.is_at_least(work, least);
    builder.select(pays, size, count)
}
