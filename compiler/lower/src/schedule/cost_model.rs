//! The default schedule of a with-loop.

use saccade_analysis::{Stride, Variance};
use saccade_ir::*;

use super::{Blocking, Nest, Plan, Setting, Step};
use crate::contraction::Contraction;
use crate::interleaving;

pub fn default_steps(nest: &Nest) -> Vec<Step> {
    let mut steps = Vec::new();
    if nest.settings.optimise && is_window(nest) {
        return vec![Step::UnrollAll];
    }
    if nest.setting == Setting::InLanes {
        return steps;
    }
    if nest.settings.optimise {
        let mut plan = Plan::plain(nest);
        let mut propose = |plan: &mut Plan, step: Step| {
            if step.check(nest, plan).is_ok() {
                step.apply(plan);
            }
            steps.push(step);
        };
        if let Ok(contraction) = &nest.contraction {
            propose(&mut plan, Step::Pack(blocking(contraction, nest)));
        }
        if interleaving::pays(nest) && Step::Interleave.check(nest, &plan).is_ok() {
            steps.extend([
                Step::Interleave,
                Step::Vectorise {
                    unroll: vectors_of(nest),
                },
            ]);
        } else {
            arrange_loops(nest, &mut plan, &mut propose);
        }
    }
    if nest.setting == Setting::Outermost && (nest.settings.tiny_blocks || !is_surely_small(nest)) {
        steps.push(Step::Parallelise);
    }
    steps
}

/// Makes the axis along which memory is read in order the innermost, and gives it the lanes.
fn arrange_loops(nest: &Nest, plan: &mut Plan, propose: &mut impl FnMut(&mut Plan, Step)) {
    let last = plan.innermost();
    let is_short = nest
        .values
        .static_length(nest.with.axes[last])
        .is_some_and(|length| length <= cost::FEW);
    if last > 0 && is_short && nest.with.body.size() <= 60 {
        propose(plan, Step::Unroll { axis: last });
    }
    let traffic = |axis: usize| Traffic::along(nest, axis);
    let best = plan
        .order
        .iter()
        .copied()
        .max_by_key(|&axis| traffic(axis).score())
        .expect("there is a loop");
    if !nest.with.body.has_loop() && !traffic(best).is_short {
        // A transposition goes by squares, of the axes along which the loads and the stores run.
        let mut loaded = plan
            .order
            .iter()
            .copied()
            .filter(|&axis| axis != best && traffic(axis).contiguous_loads > 0);
        let across = loaded.next_back().filter(|_| traffic(best).scattered > 0);
        if across.is_some() && fills_a_cached_buffer(nest) && !traffic(best).pays_in_lanes(nest) {
            // Its stores hit the cache in any order, so the loads decide.
            for axis in plan.order.clone().into_iter().filter(|&axis| axis != best) {
                propose(plan, Step::Interchange { axis });
            }
            return;
        }
        let wanted: Vec<usize> = across.into_iter().chain([best]).collect();
        if !plan.order.ends_with(&wanted) {
            wanted
                .into_iter()
                .for_each(|axis| propose(plan, Step::Interchange { axis }));
        }
        if across.is_some() {
            propose(
                plan,
                Step::Tile {
                    width: if nest.settings.tiny_blocks { 3 } else { 64 },
                },
            );
        }
    }
    let inner = traffic(plan.innermost());
    if !inner.pays_in_lanes(nest) {
        return;
    }
    let mut unroll = vectors_of(nest);
    if inner.spaced_in_loops {
        // Each copy loads two vectors or more, and longer bursts along each row outrun the prefetchers.
        unroll = unroll.min(2);
    }
    if let Some(axis) = rows_of_a_block(nest, plan) {
        propose(plan, Step::Unroll { axis });
        unroll = 1;
    }
    propose(plan, Step::Vectorise { unroll });
}

/// The axis of the few short rows that a fold goes over. With that unrolled, its lanes are combined once for them all.
fn rows_of_a_block(nest: &Nest, plan: &Plan) -> Option<usize> {
    let &[.., outer, inner] = &plan.order[..] else {
        return None;
    };
    let (with, values) = (nest.with, nest.values);
    let (rows, length) = (
        values.static_length(with.axes[outer])?,
        values.static_length(with.axes[inner])?,
    );
    let is_block = with.outputs.iter().all(|output| !output.is_array())
        && plan.order.len() == with.axes.len()
        && !with.body.has_loop()
        && length <= cost::LARGEST_WINDOW
        && (2..=cost::FEWEST_ITERATIONS).contains(&rows)
        && rows as usize * with.body.size() <= cost::MEDIUM_BODY;
    is_block.then_some(outer)
}

fn fills_a_cached_buffer(nest: &Nest) -> bool {
    let values = nest.values;
    let is_cached = |&array: &Value| {
        let extents = values
            .extents(array)
            .iter()
            .map(|&extent| values[extent].interval.max);
        let bytes = extents.fold(values.element(array).bytes() as i64, i64::saturating_mul);
        bytes <= nest.settings.machine.first_cache
    };
    nest.setting == Setting::Nested && nest.statement.results.iter().all(is_cached)
}

/// A small constant box within another with-loop, such as a stencil's.
fn is_window(nest: &Nest) -> bool {
    let body = &nest.with.body;
    // Unrolling makes constants of a table's elements. Without one, it saves only the loop's own few instructions.
    let reads_a_table = body.any(&|statement| {
        matches!(&statement.op, Op::Pure(Expr::Sel(array, _)) if nest.values.static_shape(*array).is_some())
    });
    let gains_in_lanes = reads_a_table
        || body.size() <= 4
        || nest.with.outputs.iter().any(|output| output.is_array());
    let most = if nest.setting == Setting::InLanes && gains_in_lanes || nest.with.axes.len() > 1 {
        cost::LARGEST_WINDOW
    } else {
        cost::LONGEST_UNROLLED
    };
    let is_small =
        |volume: i64| (1..=most).contains(&volume) && volume * body.size() as i64 <= 1600;
    let fills_lanes = || {
        let Some(last) = nest.with.axes.len().checked_sub(1) else {
            return false;
        };
        let (row, traffic) = (
            nest.values.static_length(nest.with.axes[last]),
            Traffic::along(nest, last),
        );
        row >= Some(cost::SHORTEST_ROW)
            && traffic.contiguous_stores > 0
            && traffic.contiguous_loads > 0
            && traffic.scattered == 0
    };
    nest.setting != Setting::Outermost
        && !body.has_loop()
        && nest
            .values
            .static_volume(&nest.with.axes)
            .is_some_and(is_small)
        && (nest.setting == Setting::InLanes || !fills_lanes())
}

/// Whether it is a window that lanes around it would unroll.
fn is_unrolled(statement: &Statement, values: &Values) -> bool {
    matches!(&statement.op, Op::With(with) if values.static_volume(&with.axes).is_some_and(|volume| volume <= cost::LONGEST_UNROLLED) && !with.body.has_loop())
}

/// Whether the fold takes a periodic subscript all the way round, so that lanes around it would part at some iteration.
fn circles(fold: &Statement, subscripts: &[Value], values: &Values) -> bool {
    let Op::With(fold) = &fold.op else {
        return false;
    };
    let is_periodic = |atom: Value| {
        matches!(values.definition(atom), Some(&Expr::Binary(BinaryOp::Mod | BinaryOp::Rem, _, period))
            if values.as_integer(period).is_none() && fold.axes.iter().any(|axis| axis.upper == period))
    };
    subscripts
        .last()
        .is_some_and(|&last| values.affine(last).atoms().any(is_periodic))
}

/// Whether a selection goes across memory along the last axis of a with-loop around it.
fn is_scattered_in(
    statement: &Statement,
    array: Value,
    subscripts: &[Value],
    values: &Values,
) -> bool {
    let mut is_scattered = false;
    statement.walk(&mut |own| {
        if let Op::With(with) = &own.op
            && let Some(last) = with.axes.len().checked_sub(1)
        {
            let variance = Variance::of(&with.body, &with.body.params[last..], values);
            is_scattered |= variance.stride(array, subscripts, 0) == Stride::Scattered;
        }
    });
    is_scattered
}

fn is_surely_small(nest: &Nest) -> bool {
    let body = &nest.with.body;
    let is_flat = !body.has_loop()
        && !body.has_call()
        && body
            .results
            .iter()
            .all(|&cell| nest.values.static_shape(cell).is_some());
    let volume = nest.values.static_volume(&nest.with.axes);
    is_flat
        && volume.is_some_and(|volume| {
            (volume as u64).saturating_mul(body.cycles(nest.values) + 1) < cost::BLOCK_CYCLES
        })
}

/// How the body's loads and stores move along one axis.
#[derive(Default)]
struct Traffic {
    contiguous_loads: i64,
    contiguous_stores: i64,
    scattered: i64,
    /// Those of the scattered loads that inner loops repeat.
    scattered_in_loops: i64,
    /// They repeat a load that skips elements.
    spaced_in_loops: bool,
    /// An inner with-loop takes one of the contiguous loads down a column, so it cannot have the lanes.
    folds_columns: bool,
    is_short: bool,
    /// The with-loop has too few indices for both threads and lanes.
    is_few: bool,
}

impl Traffic {
    fn along(nest: &Nest, axis: usize) -> Self {
        let with = nest.with;
        // The lanes of a fold are dear to combine, the more so if a recurrence waits for that.
        let is_clipped_window = nest.values.static_length(with.axes[axis]).is_none()
            && with.outputs.iter().all(|output| !output.is_array());
        let shortest = if is_clipped_window {
            cost::SHORTEST_ROW
        } else {
            cost::FEW
        };
        let is_short = nest
            .values
            .static_greatest_length(with.axes[axis])
            .is_some_and(|length| length < shortest);
        let mut traffic = Self {
            is_short,
            is_few: nest
                .values
                .static_volume(&with.axes)
                .is_some_and(|count| count < 128),
            ..Self::default()
        };
        for outer in &with.body.statements {
            let mut inner_indices = Vec::new();
            outer.walk(&mut |statement| {
                let repeats = statement
                    .op
                    .regions()
                    .filter(|_| !is_unrolled(statement, nest.values));
                inner_indices.extend(repeats.flat_map(|region| &region.params));
            });
            let inner = (!inner_indices.is_empty())
                .then(|| Variance::of(&with.body, &inner_indices, nest.values));
            outer.walk(&mut |statement| {
                let Op::Pure(Expr::Sel(array, subscripts)) = &statement.op else {
                    return;
                };
                let stride = match nest.variance.stride(*array, subscripts, axis) {
                    Stride::Contiguous if circles(outer, subscripts, nest.values) => {
                        Stride::Scattered
                    }
                    stride => stride,
                };
                let is_repeated = inner
                    .as_ref()
                    .is_some_and(|inner| inner.mask(statement.results[0]) != 0);
                match stride {
                    Stride::Invariant => {}
                    Stride::Contiguous | Stride::Short => {
                        traffic.contiguous_loads += 1;
                        traffic.spaced_in_loops |= is_repeated && stride == Stride::Short;
                        traffic.folds_columns |=
                            is_repeated && is_scattered_in(outer, *array, subscripts, nest.values);
                    }
                    Stride::Scattered => {
                        traffic.scattered += 1;
                        traffic.scattered_in_loops += i64::from(is_repeated);
                    }
                }
            });
        }
        for (output, &cell) in with.outputs.iter().zip(&with.body.results) {
            let is_last = axis + 1 == with.axes.len() && nest.values.extents(cell).is_empty();
            traffic.contiguous_stores += i64::from(output.is_array() && is_last);
            traffic.scattered += i64::from(output.is_array() && !is_last);
        }
        traffic
    }

    /// A scattered store costs more than a scattered load.
    fn score(&self) -> i64 {
        self.contiguous_loads + 2 * self.contiguous_stores - self.scattered
    }

    fn pays_in_lanes(&self, nest: &Nest) -> bool {
        let body = &nest.with.body;
        let arithmetic = body.cycles(nest.values) as i64 - self.contiguous_loads - self.scattered;
        let scattered = cost::SCATTERED_CYCLES as i64;
        if self.is_short {
            false
        } else if self.scattered_in_loops > 0 {
            // Each step of a recurrence on reals waits longer than it takes to load a lane.
            let waits = body.any(&|inner| {
                matches!(&inner.op, Op::For { inits, .. } if inits.iter().any(|&init| nest.values.ty(init).element().is_some_and(Scalar::is_real)))
            });
            let cycles_per_load = if waits { 1 } else { 2 * scattered };
            // An inner with-loop can take the lanes instead.
            !body.any(&|inner| matches!(inner.op, Op::With(_)) && !is_unrolled(inner, nest.values))
                && arithmetic >= cycles_per_load * self.scattered_in_loops
        } else if body.has_loop() {
            // A few long loops are better shared among the threads, each with lanes of its own.
            !self.is_few || self.folds_columns || !body.any(&|inner| matches!(&inner.op, Op::With(with) if nest.values.static_volume(&with.axes).is_none()))
        } else {
            // Short rows would spend on their ends what the lanes gain.
            let cycles_per_gather =
                if nest.setting == Setting::Nested && self.contiguous_stores == 0 {
                    2 * scattered
                } else {
                    scattered
                };
            2 * (self.contiguous_loads + self.contiguous_stores) + arithmetic
                >= cycles_per_gather * self.scattered
        }
    }
}

fn vectors_of(nest: &Nest) -> usize {
    let folds = nest
        .with
        .outputs
        .iter()
        .filter(|output| !output.is_array())
        .count();
    vectors_per_iteration(
        &nest.with.body,
        nest.values,
        folds,
        nest.setting,
        nest.settings.machine,
    )
}

/// Enough independent vectors to hide the latency of a chain of operations, within the registers and a size budget.
pub fn vectors_per_iteration(
    body: &Region,
    values: &Values,
    folds: usize,
    setting: Setting,
    machine: Machine,
) -> usize {
    let mut carried = folds;
    body.walk(&mut |statement| {
        carried = carried.max(if statement.op.is_loop() {
            statement.results.len()
        } else {
            0
        })
    });
    let heavy = body.any(&|statement| {
        matches!(&statement.op, Op::Pure(call @ Expr::Math(..)) if call.cycles(values) > 1)
    });
    let inside = body.defined();
    let is_from_data = |atom: Value| {
        inside.contains(&atom)
            && matches!(values.definition(atom), Some(&Expr::Convert(_, int)) if values.element(int) == Scalar::I32)
    };
    let gathers = body.any(&|statement| {
        matches!(&statement.op, Op::Pure(Expr::Sel(_, at)) if at.iter().any(|&own| values.affine(own).atoms().any(is_from_data)))
    });
    let wanted = match carried {
        // A function of reals is a long chain of operations, each of which waits for the one before.
        _ if heavy => (128 / machine.vector_bytes).min(4),
        // Loads lane by lane keep the processor busy, and their subscripts fill its scalar registers.
        _ if gathers && !machine.gathers() && body.size() >= 20 => 1,
        // A branch that is the same for all lanes is then taken once for several vectors.
        0 if body.size() <= 48 && body.any(&|statement| matches!(statement.op, Op::If { .. })) => 4,
        // Its rows are in the cache, where the loop's own instructions count.
        0 if body.size() <= 20 && setting == Setting::Nested => 4,
        0 => 1,
        // A long body hides the latency of its sums, and copies of it would spill.
        2.. if carried == folds && body.size() >= 64 && !body.has_loop() => 1,
        // One short recurrence must fill two pipelines of four stages.
        1 if folds == 0 && is_short_recurrence(body) => machine.vector_registers / 4,
        // More copies would spill.
        carried if machine.vector_registers < 32 && carried > 2 => 3,
        carried => (machine.vector_registers / carried).clamp(1, 4),
    };
    wanted.min(300 / body.size().max(1)).max(1)
}

fn is_short_recurrence(body: &Region) -> bool {
    let is_short_loop =
        |own: &Statement| matches!(&own.op, Op::For { body, .. } if body.size() <= 16);
    body.any(&is_short_loop)
        && !body.any(&|own| matches!(own.op, Op::With(_) | Op::While { .. } | Op::If { .. }))
}

fn blocking(contraction: &Contraction, nest: &Nest) -> Blocking {
    let settings = nest.settings;
    if settings.tiny_blocks {
        return Blocking {
            rows: 3,
            vectors: 1,
            depth: 5,
            block_tiles: 2,
            panel_tiles: 2,
        };
    }
    let machine = settings.machine;
    let registers = machine.vector_registers as i64;
    let lanes = (machine.vector_bytes / contraction.widest) as i64;
    let widest = if registers >= 32 { 4 } else { 2 };
    let (axes, run) = (&nest.with.axes, contraction.axes_in_a_run(nest.with));
    let columns = nest.values.static_volume(&axes[axes.len() - run..]);
    let vectors = columns.map_or(widest, |columns| {
        ((columns + lanes - 1) / lanes).clamp(1, widest)
    });
    let (left, right) = (
        contraction.left.len() as i64,
        contraction.right.len() as i64,
    );
    // With one vector of columns each packed row is read once, so it should still be in the first cache.
    let is_narrow = vectors == 1 && contraction.columns.len() == 1;
    let most_rows = if is_narrow {
        12
    } else if vectors < widest {
        8
    } else {
        6
    };
    let rows = ((registers - vectors * right - left - 1) / vectors).clamp(1, most_rows);
    // Few rows are spread evenly over their tiles.
    let row_axes: Vec<Axis> = contraction.rows.iter().map(|&axis| axes[axis]).collect();
    let rows = match nest.values.static_volume(&row_axes) {
        Some(count @ 1..) => (count as u64).div_ceil((count as u64).div_ceil(rows as u64)) as i64,
        _ => rows,
    };
    let depth = if is_narrow { 320 } else { 256 } / right.max(left);
    let tile_bytes = vectors * machine.vector_bytes as i64 * depth * right;
    Blocking {
        rows,
        vectors,
        depth,
        block_tiles: if is_narrow { 2 } else { 16 },
        panel_tiles: (machine.last_cache / 8 / tile_bytes).max(1),
    }
}
