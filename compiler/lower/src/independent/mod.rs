//! Threads and lanes for a `for` loop whose iterations may run in any order, but that is no with-loop.
//!
//! Its arrays are made unique once, and then written in place: the analysis has shown that no iteration accesses what
//! another writes. Blocks of iterations depend only on extents. Each block reduces its scalars apart, and all but the
//! first accumulate into private copies; both are combined in the order of the blocks.

mod copies;
mod lanes;
mod scans;

use self::scans::Blocks;
use crate::work::work_of;
use std::rc::Rc;

use itertools::Itertools;
use saccade_analysis::{Dependences, Loop, Role, Scans};
use saccade_ir::*;

use crate::blocks::{divide_up, piece};
use crate::lowering::Lowering;
use crate::reuse::{self, Reads};
use crate::schedule::{Setting, has_uneven_cost};

/// With fewer iterations than this, the loops within make better use of the threads.
const FEWEST_ITERATIONS: i64 = 16;
/// In statements.
const LARGEST_BODY: usize = 4000;

pub struct Independent<'a> {
    pub root: Loop<'a>,
    pub scans: Rc<Scans<'a>>,
    /// All versions of its arrays.
    pub versions: Vec<Value>,
    /// Where each carried value is first written.
    pub writes: Vec<Site>,
    pub has_lanes: bool,
    /// Why it can have no threads.
    pub not_parallel: Option<&'static str>,
}

impl<'a> Independent<'a> {
    pub fn find(
        root: Loop<'a>,
        contexts: &saccade_analysis::Contexts,
        values: &'a Values,
        settings: &Settings,
    ) -> Option<Self> {
        if root.inits.is_empty()
            || root.body.effect() != Effect::None
            || root.body.size() > LARGEST_BODY
            || !root.has_fixed_shapes(values)
        {
            return None;
        }
        let dependences = Dependences::of(root, contexts.around(root.body), values);
        let (scans, keeps_order) = match dependences.scans(root, settings) {
            Ok(scans) => (scans, false),
            Err(_) => (
                Scans::none(dependences.roles_in_step(root, settings)?),
                true,
            ),
        };
        // A view, or a with-loop that needs the old elements, would see the writes.
        let is_in_place = |access: &saccade_analysis::Access| match &access.statement.op {
            Op::With(with) if access.writes => with
                .outputs
                .iter()
                .filter(|output| output.is_array())
                .filter_map(|output| output.operand())
                .all(|base| {
                    reuse::reads(
                        access.statement,
                        with,
                        base,
                        contexts.around(&with.body),
                        values,
                    ) != Reads::Anywhere
                }),
            _ => access.writes || access.is_of_element(values),
        };
        if !dependences.accesses.list.iter().all(is_in_place) {
            return None;
        }
        let is_short = values
            .static_length(root.axis)
            .is_some_and(|length| length < FEWEST_ITERATIONS);
        let versions = dependences.accesses.variables.keys().copied().collect();
        let has_lanes = lanes::pays(root, &scans, &dependences, values);
        let first_write = |at| {
            dependences
                .accesses
                .writes(at)
                .next()
                .map_or(root.site(), |write| write.site)
        };
        let writes = (0..root.inits.len()).map(first_write).collect();
        Some(Self {
            root,
            scans: Rc::new(scans),
            versions,
            writes,
            has_lanes,
            not_parallel: if keeps_order {
                Some("an iteration overwrites what an earlier one reads")
            } else if is_short && !settings.tiny_blocks {
                Some("it has too few iterations")
            } else {
                None
            },
        })
    }
}

impl<'a> Lowering<'a> {
    pub fn independent_loop(&mut self, own: &Independent<'a>, has_threads: bool) {
        let root = own.root;
        let (axis, inits) = (self.copier.axis(root.axis), self.copier.values(root.inits));
        let runs = self.builder().is_inhabited(&[axis]);
        let results = self.choose(runs, |this, runs| {
            if !runs {
                return inits.clone();
            }
            let mut carried = inits.clone();
            for at in root
                .inits
                .iter()
                .positions(|&old| this.source().ty(old).is_counted())
                .collect_vec()
            {
                this.builder().site = own.writes[at];
                carried[at] = this.writable(root.inits[at], carried[at]);
            }
            let added = own
                .versions
                .iter()
                .filter(|&&version| this.placement.in_place.insert(version))
                .collect_vec();
            let results = if has_threads {
                this.on_threads(own, axis, &carried)
            } else {
                let rooms = this.rooms(own, None);
                this.run_part(own, axis, axis, carried, &rooms)
            };
            added
                .into_iter()
                .for_each(|version| _ = this.placement.in_place.remove(version));
            this.builder().site = root.site();
            results
                .into_iter()
                .map(|result| this.sealed(result))
                .collect()
        });
        let words = [(has_threads, "parallel"), (own.has_lanes, "vectorised")]
            .into_iter()
            .filter(|word| word.0)
            .map(|word| word.1);
        words.for_each(|word| self.remarks.add_about(Topic::Loops, root.site(), word));
        if has_threads
            && own
                .scans
                .roles
                .iter()
                .any(|role| matches!(role, Role::Accumulated(_)))
        {
            self.remarks.add(
                root.site(),
                "its blocks accumulate into copies of their own",
            );
        }
        self.bind_with_types(root.statement, &results);
    }

    /// Runs a part of the loop, which is not empty, on one thread.
    fn run_part(
        &mut self,
        own: &Independent<'a>,
        part: Axis,
        whole: Axis,
        carried: Vec<Value>,
        rooms: &[Value],
    ) -> Vec<Value> {
        if own.has_lanes {
            return self.in_lanes(own, part, whole, carried, rooms);
        }
        self.builder().site = own.root.site();
        self.repeat(part, carried, |this, index, carried| {
            this.builder().assume_within(index, whole);
            let arguments = [vec![index], carried].concat();
            let next = this.within(Setting::Nested, |this| {
                this.inline(own.root.body, &arguments)
            });
            next.into_iter().map(|value| this.opened(value)).collect()
        })
    }

    fn on_threads(&mut self, own: &Independent<'a>, axis: Axis, carried: &[Value]) -> Vec<Value> {
        let ticks = self.ticks_per_iteration(own.root, axis, own.has_lanes);
        let builder = self.builder();
        let (count, one) = (builder.sub(axis.upper, axis.lower), builder.index(1));
        let work = work_of(builder, count, ticks);
        let accumulated = own
            .scans
            .roles
            .iter()
            .positions(|role| matches!(role, Role::Accumulated(_)))
            .map(|at| carried[at])
            .collect_vec();
        let size = if accumulated.is_empty() && own.scans.has_scan() {
            self.block_of_scan(count, ticks, own.has_lanes)
        } else if accumulated.is_empty() {
            self.grid(one, count, ticks, self.step_of_blocks(own.has_lanes), None)
                .width
        } else {
            let blocks = self.blocks_with_copies(&accumulated, work);
            divide_up(self.builder(), count, blocks)
        };
        let builder = self.builder();
        builder.assume_non_negative(builder.affine(size) - 1);
        let blocks = divide_up(builder, count, size);
        let partials = own
            .scans
            .roles
            .iter()
            .zip(carried)
            .map(|(role, &value)| self.partial_results(*role, value, blocks))
            .collect_vec();
        let part_of = |builder: &mut Builder, block: Value| {
            let offsets = piece(builder, block, size, count);
            Axis {
                lower: builder.add(axis.lower, offsets.lower),
                upper: builder.add(axis.lower, offsets.upper),
            }
        };
        let is_alone = self.builder().binary(BinaryOp::Le, blocks, one);
        let is_uneven = has_uneven_cost(own.root.body, &own.root.body.params[..1], self.source());
        let run = |this: &mut Self, round: Axis, work: Value| {
            let count = this.builder().sub(round.upper, round.lower);
            this.each_block(count, Some(work), is_uneven, |this, number| {
                let block = this.builder().add(round.lower, number);
                let starts = (0..carried.len())
                    .map(|at| {
                        this.start_of_block(own.scans.roles[at], carried[at], partials[at], block)
                    })
                    .collect();
                let part = part_of(this.builder(), block);
                let rooms = this.rooms(own, Some((&partials, block, is_alone)));
                let ends = this.run_part(own, part, axis, starts, &rooms);
                for (at, role) in own.scans.roles.iter().enumerate() {
                    match role {
                        Role::Reduced(_) => this.store(partials[at], vec![block], ends[at]),
                        Role::Scanned(_) => this.when(is_alone, |this| {
                            this.store(partials[at], vec![one], ends[at])
                        }),
                        _ => {}
                    }
                }
            });
        };
        let all = self.builder().axis_to(blocks);
        if own.scans.has_scan() {
            self.in_rounds(
                own,
                &Blocks {
                    all,
                    work,
                    is_alone,
                    whole: axis,
                    part_of: &part_of,
                },
                carried,
                &partials,
                run,
            );
        } else {
            run(self, all, work);
        }
        (0..carried.len())
            .map(|at| self.combine_blocks(own.scans.roles[at], carried[at], partials[at], blocks))
            .collect()
    }
}
