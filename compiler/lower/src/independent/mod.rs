//! Threads and lanes for a `for` loop whose iterations may run in any order, but that is no with-loop.
//!
//! Its arrays are made unique once, and then written in place: the analysis has shown that no iteration accesses what
//! another writes. Blocks of iterations depend only on extents. Each block reduces its scalars apart, and all but the
//! first accumulate into private copies; both are combined in the order of the blocks.

mod copies;
mod lanes;
mod scans;

use self::copies::{blocks_with_copies, combine_blocks, partial_results, start_of_block};
use self::scans::{Blocks, block_of_scan};
use crate::work::work_of;
use std::rc::Rc;

use itertools::Itertools;
use saccade_analysis::{Dependences, Loop, Role, Scans};
use saccade_ir::*;

use crate::blocks::piece;
use crate::lowering::Lowering;
use crate::reuse::{self, Reads};
use crate::schedule::{Setting, has_uneven_cost};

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
            || root.body.size() > cost::LARGEST_NEST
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
            .is_some_and(|length| length < cost::FEWEST_ITERATIONS);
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

impl<'a> Independent<'a> {
    pub fn independent_loop(&self, lowering: &mut Lowering<'a>, has_threads: bool) {
        let root = self.root;
        let (axis, inits) = (
            lowering.copier.axis(root.axis),
            lowering.copier.values(root.inits),
        );
        let runs = lowering.builder().is_inhabited(&[axis]);
        let results = lowering.choose(runs, |lowering, runs| {
            if !runs {
                return inits.clone();
            }
            let mut carried = inits.clone();
            for at in root
                .inits
                .iter()
                .positions(|&old| lowering.source().ty(old).is_counted())
                .collect_vec()
            {
                lowering.builder().site = self.writes[at];
                carried[at] = lowering.writable(root.inits[at], carried[at]);
            }
            let added = self
                .versions
                .iter()
                .filter(|&&version| lowering.placement.in_place.insert(version))
                .collect_vec();
            let results = if has_threads {
                self.on_threads(lowering, axis, &carried)
            } else {
                let rooms = self.rooms(lowering, None);
                self.run_part(lowering, axis, axis, carried, &rooms)
            };
            added
                .into_iter()
                .for_each(|version| _ = lowering.placement.in_place.remove(version));
            lowering.builder().site = root.site();
            results
                .into_iter()
                .map(|result| lowering.sealed(result))
                .collect()
        });
        let words = [(has_threads, "parallel"), (self.has_lanes, "vectorised")]
            .into_iter()
            .filter(|word| word.0)
            .map(|word| word.1);
        words.for_each(|word| lowering.remarks.add_about(Topic::Loops, root.site(), word));
        if has_threads
            && self
                .scans
                .roles
                .iter()
                .any(|role| matches!(role, Role::Accumulated(_)))
        {
            lowering.remarks.add(
                root.site(),
                "its blocks accumulate into copies of their own",
            );
        }
        lowering.bind_with_types(root.statement, &results);
    }

    /// Runs a part of the loop, which is not empty, on one thread.
    fn run_part(
        &self,
        lowering: &mut Lowering<'a>,
        part: Axis,
        whole: Axis,
        carried: Vec<Value>,
        rooms: &[Value],
    ) -> Vec<Value> {
        if self.has_lanes {
            return self.in_lanes(lowering, part, whole, carried, rooms);
        }
        lowering.builder().site = self.root.site();
        lowering.repeat(part, carried, |lowering, index, carried| {
            lowering.builder().assume_within(index, whole);
            let arguments = [vec![index], carried].concat();
            let next = lowering.within(Setting::Nested, |lowering| {
                lowering.inline(self.root.body, &arguments)
            });
            next.into_iter()
                .map(|value| lowering.opened(value))
                .collect()
        })
    }

    fn on_threads(&self, lowering: &mut Lowering<'a>, axis: Axis, carried: &[Value]) -> Vec<Value> {
        let ticks = lowering.ticks_per_iteration(self.root, axis, self.has_lanes);
        let builder = lowering.builder();
        let (count, one) = (builder.sub(axis.upper, axis.lower), builder.index(1));
        let work = work_of(builder, count, ticks);
        let accumulated = self
            .scans
            .roles
            .iter()
            .positions(|role| matches!(role, Role::Accumulated(_)))
            .map(|at| carried[at])
            .collect_vec();
        let size = if accumulated.is_empty() && self.scans.has_scan() {
            block_of_scan(lowering, count, ticks, self.has_lanes)
        } else if accumulated.is_empty() {
            lowering
                .grid(
                    one,
                    count,
                    ticks,
                    lowering.step_of_blocks(self.has_lanes),
                    None,
                )
                .width
        } else {
            let blocks = blocks_with_copies(lowering, &accumulated, work);
            lowering.builder().divide_up(count, blocks)
        };
        let builder = lowering.builder();
        builder.assume_non_negative(builder.affine(size) - 1);
        let blocks = builder.divide_up(count, size);
        let partials = self
            .scans
            .roles
            .iter()
            .zip(carried)
            .map(|(role, &value)| partial_results(lowering, *role, value, blocks))
            .collect_vec();
        let part_of = |builder: &mut Builder, block: Value| {
            let offsets = piece(builder, block, size, count);
            Axis {
                lower: builder.add(axis.lower, offsets.lower),
                upper: builder.add(axis.lower, offsets.upper),
            }
        };
        let is_alone = lowering.builder().binary(BinaryOp::Le, blocks, one);
        let is_uneven = has_uneven_cost(
            self.root.body,
            &self.root.body.params[..1],
            lowering.source(),
        );
        let run = |lowering: &mut Lowering<'a>, round: Axis, work: Value| {
            let count = lowering.builder().sub(round.upper, round.lower);
            lowering.each_block(count, Some(work), is_uneven, |lowering, number| {
                let block = lowering.builder().add(round.lower, number);
                let starts = (0..carried.len())
                    .map(|at| {
                        start_of_block(
                            lowering,
                            self.scans.roles[at],
                            carried[at],
                            partials[at],
                            block,
                        )
                    })
                    .collect();
                let part = part_of(lowering.builder(), block);
                let rooms = self.rooms(lowering, Some((&partials, block, is_alone)));
                let ends = self.run_part(lowering, part, axis, starts, &rooms);
                for (at, role) in self.scans.roles.iter().enumerate() {
                    match role {
                        Role::Reduced(_) => lowering.store(partials[at], vec![block], ends[at]),
                        Role::Scanned(_) => lowering.when(is_alone, |lowering| {
                            lowering.store(partials[at], vec![one], ends[at])
                        }),
                        _ => {}
                    }
                }
            });
        };
        let all = lowering.builder().axis_to(blocks);
        if self.scans.has_scan() {
            self.in_rounds(
                lowering,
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
            run(lowering, all, work);
        }
        (0..carried.len())
            .map(|at| {
                combine_blocks(
                    lowering,
                    self.scans.roles[at],
                    carried[at],
                    partials[at],
                    blocks,
                )
            })
            .collect()
    }
}
