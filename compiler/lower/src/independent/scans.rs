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

impl<'a> Lowering<'a> {
    /// How many of `count` iterations make a block.
    pub(super) fn block_of_scan(&mut self, count: Value, ticks: Value, has_lanes: bool) -> Value {
        let (one, least) = (
            self.builder().index(1),
            if self.settings.tiny_blocks {
                0
            } else {
                LEAST_CYCLES * TICKS_PER_CYCLE
            },
        );
        let size = self
            .grid(one, count, ticks, self.step_of_blocks(has_lanes), None)
            .width;
        let builder = self.builder();
        let work = builder.mul(count, ticks);
        let pays = builder.non_negative(builder.affine(work) - least);
        builder.select(pays, size, count)
    }

    /// `run` gets the blocks of a round and their work, once `partials` has the totals at their borders. A block that is
    /// alone must leave its end there.
    pub(super) fn in_rounds(
        &mut self,
        own: &Independent<'a>,
        blocks: &Blocks,
        carried: &[Value],
        partials: &[Value],
        run: impl Fn(&mut Self, Axis, Value),
    ) {
        let (scanned, size) = (
            own.scanned(),
            if self.settings.tiny_blocks {
                3
            } else {
                BLOCKS_PER_ROUND
            },
        );
        let rounds = self.builder().strips(blocks.all, size);
        let work = self
            .builder()
            .binary(BinaryOp::Div, blocks.work, rounds.upper);
        self.repeat(
            rounds,
            scanned.iter().map(|&(at, _)| carried[at]).collect(),
            |this, number, starts| {
                let round = this.builder().strip(blocks.all, size, number);
                this.totals_of_blocks(
                    own,
                    &Blocks {
                        all: round,
                        work,
                        ..*blocks
                    },
                    carried,
                    partials,
                );
                let builder = this.builder();
                let (first, last) = (builder.plus(round.lower, 1), builder.plus(round.upper, 1));
                let later = Axis {
                    lower: first,
                    upper: builder.select(blocks.is_alone, first, last),
                };
                for (&(at, op), start) in scanned.iter().zip(starts) {
                    this.store(partials[at], vec![round.lower], start);
                    this.repeat(later, vec![start], |this, block, total| {
                        let added = this.load(partials[at], vec![block]);
                        let total = this.builder().binary(op, total[0], added);
                        this.store(partials[at], vec![block], total);
                        vec![total]
                    });
                }
                run(this, round, work);

                scanned
                    .iter()
                    .map(|&(at, _)| this.load(partials[at], vec![round.upper]))
                    .collect()
            },
        );
    }

    /// Stores what each block adds in the place of the next.
    fn totals_of_blocks(
        &mut self,
        own: &Independent<'a>,
        blocks: &Blocks,
        carried: &[Value],
        partials: &[Value],
    ) {
        let scanned = own.scanned();
        let builder = self.builder();
        let (count, has_others) = (
            builder.sub(blocks.all.upper, blocks.all.lower),
            builder.not(blocks.is_alone),
        );
        self.when(has_others, |this| {
            this.each_block(count, Some(blocks.work), false, |this, number| {
                let builder = this.builder();
                let block = builder.add(blocks.all.lower, number);
                let (part, next) = ((blocks.part_of)(builder, block), builder.plus(block, 1));
                let folds = scanned
                    .iter()
                    .map(|&(at, op)| (op, builder.identity(op, builder.element(carried[at]))))
                    .collect_vec();
                let terms = |this: &mut Self, index: Value| {
                    this.builder().assume_within(index, blocks.whole);
                    this.within(Setting::Nested, |this| this.scan_terms(own, index, carried))
                };
                let totals = if own.has_lanes {
                    this.sweep(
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
                    this.repeat(
                        part,
                        folds.iter().map(|fold| fold.1).collect(),
                        |this, index, totals| {
                            let steps = totals.into_iter().zip(terms(this, index)).zip(&folds);
                            steps
                                .map(|((total, term), fold)| {
                                    this.builder().binary(fold.0, total, term)
                                })
                                .collect()
                        },
                    )
                };
                scanned
                    .iter()
                    .zip(totals)
                    .for_each(|(&(at, _), total)| this.store(partials[at], vec![next], total));
            });
        });
    }

    /// For each carried value that is appended to, the position up to which a part of the loop may store anything. A
    /// block writes all of its own range anyway. A loop that runs in one part has the rest of an unset array.
    pub(super) fn rooms(
        &mut self,
        own: &Independent<'a>,
        block: Option<(&[Value], Value, Value)>,
    ) -> Vec<Value> {
        let (root, values) = (own.root, self.source());
        let mut rooms = vec![self.builder().index(0); root.inits.len()];
        for append in &own.scans.appends {
            let array = root.inits[append.array];
            if values.definition(array) == Some(&Expr::Unset) {
                rooms[append.array] = self.copier.value(values.extents(array)[0]);
            }
            let Some((partials, block, is_alone)) = block else {
                continue;
            };
            rooms[append.array] = self.choose(is_alone, |this, is_alone| {
                if is_alone {
                    return vec![rooms[append.array]];
                }
                let next = this.builder().plus(block, 1);
                let count = this.load(partials[append.counter], vec![next]);
                let offset = this.copier.form(&append.offset);
                let length = this.copier.value(values.extents(array)[0]);
                let builder = this.builder();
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
        &mut self,
        own: &Independent<'a>,
        index: Value,
        carried: &[Value],
    ) -> Vec<Value> {
        let (root, scanned) = (own.root, own.scanned());
        self.copier
            .bind_all(&root.body.params, &[&[index], carried].concat());
        for &(at, op) in &scanned {
            let builder = self.builder();
            let identity = builder.identity(op, builder.element(carried[at]));
            self.copier.bind(root.carried()[at], identity);
        }
        self.early_statements(own, root.body);
        scanned
            .into_iter()
            .map(|(at, _)| self.copier.value(root.body.results[at]))
            .collect()
    }

    /// Builds the statements that need no total, and the steps from one total to the next.
    fn early_statements(&mut self, own: &Independent<'a>, region: &'a Region) {
        let scans = &own.scans;
        for statement in &region.statements {
            self.builder().site = statement.site;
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
                    let condition = self.copier.value(*condition);
                    let results = self.branching(condition, |this, truth| {
                        let branch = if truth { then } else { otherwise };
                        this.early_statements(own, branch);
                        links
                            .iter()
                            .map(|&at| this.copier.value(branch.results[at]))
                            .collect()
                    });
                    links
                        .iter()
                        .zip(results)
                        .for_each(|(&at, result)| self.copier.bind(statement.results[at], result));
                }
                _ if !links.is_empty() || !scans.late.has_statement(statement) => {
                    self.statement(statement)
                }
                _ => {}
            }
        }
    }
}
