//! Lays each sweep out in vector lanes: how many there are, which values need one for each, and how the sweep ends.

mod classes;
mod invariants;

pub use classes::SHORTEST_PERIOD;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_ir::*;

/// With more, rows of bytes would often be shorter than a vector.
const MOST_LANES: usize = 32;
const FEWEST_LANES: usize = 4;
/// A vector that is only partly used pays for about this many cycles of scalar work.
const PARTIAL_CYCLES: u64 = 16;
/// The same if it is stored in pieces.
const PIECEWISE_CYCLES: u64 = 28;
/// Gathers save so little that it takes this many to pay for combining the lanes of a fold.
const GATHERED_VECTORS: usize = 2;
/// The same if they load lane by lane.
const PIECED_VECTORS: usize = 12;

pub fn vectorise(function: &mut Function, settings: &Settings) {
    let values = &function.values;
    function.body.walk_mut(&mut |statement| {
        if let Op::Sweep(sweep) = &mut statement.op {
            invariants::move_to_start(&mut sweep.fast, values);
            sweep.lanes = Some(lay_out(sweep, values, settings));
        }
    });
}

fn lay_out(sweep: &Sweep, values: &Values, settings: &Settings) -> Lanes {
    let machine = settings.machine;
    let mut lanes = Lanes {
        classes: classes::classify(&sweep.fast, values),
        masks_stores: machine.masked_stores,
        has_gathers: machine.gathers(),
        fuses: settings.fuses(),
        ..Lanes::new(0, Scalar::I32)
    };
    lanes.mask = match widest_element(&lanes, &sweep.fast, values) {
        Some(8) => Scalar::I64,
        Some(1) if may_be_narrow(&lanes, sweep, values) => Scalar::I8,
        Some(2) if may_be_narrow(&lanes, sweep, values) => Scalar::I16,
        _ => Scalar::I32,
    };
    lanes.count = (machine.vector_bytes / lanes.mask.bytes()).min(MOST_LANES);
    // Half as many lanes need no mask, and are sooner combined.
    if values.static_length(sweep.axis) == Some(lanes.count as i64 / 2)
        && lanes.count >= 2 * FEWEST_LANES
        && !sweep.folds.is_empty()
        && !sweep.fast.any(&|own| matches!(own.op, Op::Memory(_)))
        && !has_scattered_load(&lanes, &sweep.fast)
    {
        lanes.count /= 2;
    }
    lanes.ends_partly = ends_partly(&lanes, sweep, values, settings);
    lanes.is_mirrored = !lanes.ends_partly && runs_backwards(&lanes, &sweep.fast, values);
    lanes.ends_overlapping = ends_overlapping(&lanes, sweep, values);
    lanes.shares_roots = waits_for_the_divider(&lanes, &sweep.fast, values);
    let cycles = sweep.fast.cycles(values);
    lanes.least = if !sweep.folds.is_empty()
        && cycles < PARTIAL_CYCLES
        && has_scattered_load(&lanes, &sweep.fast)
    {
        lanes.count
            * if lanes.has_gathers {
                GATHERED_VECTORS
            } else {
                PIECED_VECTORS
            }
    } else if updates_runs_of_a_vector(sweep, values) {
        lanes.count
    } else if lanes.ends_partly && sweep.fast.has_loop() {
        2
    } else if lanes.ends_partly {
        ((PARTIAL_CYCLES / (cycles + 1)).clamp(2, 6) as usize).min(lanes.count)
    } else {
        lanes.count
    };
    lanes
}

/// Whether it is one of many sweeps that update a vector in place at several places, as butterflies do. Short ones lie so
/// close that each partial load would wait for the partial store before it.
fn updates_runs_of_a_vector(sweep: &Sweep, values: &Values) -> bool {
    let mut stored = sweep.fast.statements.iter().filter_map(|own| match own.op {
        Op::Memory(Memory::Store(buffer, ..)) if values.extents(buffer).len() == 1 => Some(buffer),
        _ => None,
    });
    sweep.stepping.recurs && !stored.all_unique()
}

/// In bytes, of all that needs a vector.
fn widest_element(lanes: &Lanes, body: &Region, values: &Values) -> Option<usize> {
    let mut used = FxHashSet::default();
    let mut vectors = body.results.clone();
    body.walk(&mut |statement| {
        match &statement.op {
            Op::Pure(Expr::Sel(_, index)) | Op::Memory(Memory::Store(_, index, _))
                if lanes.takes_ints(index, values) => {}
            op => {
                op.for_each_operand(|operand| _ = used.insert(operand));
                used.extend(op.regions().flat_map(|region| &region.results));
            }
        }
        match &statement.op {
            Op::Memory(Memory::Store(_, _, stored)) => vectors.push(*stored),
            Op::Memory(Memory::Append(append)) => vectors.push(append.element),
            Op::Pure(Expr::Binary(_, a, _))
                if lanes.class(statement.results[0]) == Class::Varying =>
            {
                vectors.push(*a)
            }
            _ => {}
        }
    });
    vectors.extend(
        used.into_iter()
            .filter(|&value| lanes.class(value) == Class::Varying),
    );
    vectors
        .iter()
        .map(|&value| values.element(value).bytes())
        .max()
}

fn ends_partly(lanes: &Lanes, sweep: &Sweep, values: &Values, settings: &Settings) -> bool {
    let (machine, stepping) = (settings.machine, sweep.stepping);
    let is_whole = values
        .static_length(sweep.interior)
        .is_some_and(|length| length % lanes.count as i64 == 0);
    // A last vector that overlaps needs no store in pieces, and a few cheap elements are as quick one by one.
    let stores = sweep.fast.effect() != Effect::None;
    let saved_cycles = (sweep.fast.cycles(values) + 1) * lanes.count as u64;
    let pays_in_pieces = !stepping.repeatable && (!stores || saved_cycles >= PIECEWISE_CYCLES);
    (machine.masked_stores || machine.masked_loads && pays_in_pieces || settings.tiny_blocks)
        && (stepping.recurs || stepping.unroll > 1)
        && !is_whole
        && !stepping.whole_steps
        && !stepping.trails
        && moves_only_words(lanes, &sweep.fast, values)
}

/// For the many short rows of a fold whose loads cannot take a part of a vector.
fn ends_overlapping(lanes: &Lanes, sweep: &Sweep, values: &Values) -> bool {
    let is_whole = values
        .static_length(sweep.interior)
        .is_some_and(|length| length % lanes.count as i64 == 0);
    let scalar_cycles = sweep.fast.cycles(values) * lanes.count as u64 / 2;
    !(lanes.ends_partly || lanes.is_mirrored || is_whole)
        && sweep.stepping.recurs
        && scalar_cycles >= 2 * PARTIAL_CYCLES
        && sweep.fast.size() <= cost::SMALL_BODY
        && !sweep.folds.is_empty()
        && !sweep.fast.any(&|own| matches!(own.op, Op::Memory(_)))
        && !has_scattered_load(lanes, &sweep.fast)
}

/// Many lanes pay only if the loop fills them, and no index is needed for each.
fn may_be_narrow(lanes: &Lanes, sweep: &Sweep, values: &Values) -> bool {
    let is_short = values
        .static_length(sweep.axis)
        .is_some_and(|length| length < MOST_LANES as i64);
    let goes_lane_by_lane = |statement: &Statement| match &statement.op {
        Op::Pure(Expr::Sel(array, index)) | Op::Memory(Memory::Load(array, index)) => !matches!(
            lanes.spacing(*array, index, values),
            Some(-1..=LONGEST_SHUFFLED_STRIDE)
        ),
        Op::Memory(Memory::Store(array, index, _)) => {
            !matches!(lanes.spacing(*array, index, values), Some(-1..=1))
        }
        Op::Pure(Expr::Convert(_, a) | Expr::Unary(UnaryOp::NonNegative | UnaryOp::IsZero, a))
            if lanes.class(statement.results[0]) == Class::Varying =>
        {
            !matches!(lanes.class(*a), UNIFORM | Class::Varying)
        }
        _ => false,
    };
    !sweep.stepping.whole_steps && !is_short && !sweep.fast.any(&goes_lane_by_lane)
}

fn has_scattered_load(lanes: &Lanes, body: &Region) -> bool {
    body.any(&|statement| matches!(&statement.op, Op::Pure(Expr::Sel(_, index)) if index.iter().any(|&at| lanes.class(at) == Class::Varying)))
}

/// Whether all vectors are loaded and stored in order or gathered, with elements of four or eight bytes.
fn moves_only_words(lanes: &Lanes, body: &Region, values: &Values) -> bool {
    !body.any(&|statement| match &statement.op {
        Op::Pure(Expr::Sel(array, index)) | Op::Memory(Memory::Load(array, index))
            if lanes.class(statement.results[0]) == UNIFORM
                || lanes.gathers(*array, index, values) =>
        {
            false
        }
        Op::Pure(Expr::Sel(array, index))
        | Op::Memory(Memory::Load(array, index) | Memory::Store(array, index, _)) => {
            lanes.spacing(*array, index, values) != Some(1) || values.element(*array).bytes() < 4
        }
        _ => false,
    })
}

/// Whether the body has so little else to do that the multipliers can take half of its square roots.
fn waits_for_the_divider(lanes: &Lanes, body: &Region, values: &Values) -> bool {
    const CYCLES_PER_ROOT: u64 = 60;
    let (mut roots, mut others) = (0, 0);
    body.walk(&mut |statement| match &statement.op {
        Op::Pure(_) if lanes.class(statement.results[0]) != Class::Varying => {}
        Op::Pure(Expr::Math(Math::Sqrt, _)) => roots += 1,
        Op::Pure(Expr::Binary(BinaryOp::Div, ..)) => {}
        Op::Pure(expr) => others += expr.cycles(values),
        _ => {}
    });
    others <= roots * CYCLES_PER_ROOT
}

/// Whether all vectors in memory run backwards, and nothing else tells one lane from another.
fn runs_backwards(lanes: &Lanes, body: &Region, values: &Values) -> bool {
    let steps = |value: Value| !matches!(lanes.class(value), UNIFORM | Class::Varying);
    let is_in_the_way = |statement: &Statement| {
        let is_varying = statement
            .results
            .iter()
            .any(|&result| lanes.class(result) == Class::Varying);
        match &statement.op {
            Op::Pure(Expr::Sel(array, index)) | Op::Memory(Memory::Load(array, index)) => {
                is_varying && lanes.spacing(*array, index, values) != Some(-1)
            }
            Op::Memory(Memory::Store(buffer, index, new)) => {
                lanes.spacing(*buffer, index, values) != Some(-1)
                    || values.element(*buffer) == Scalar::Bool
                    || steps(*new)
            }
            Op::Memory(_) => true,
            op => {
                let mut uses_a_step = op
                    .regions()
                    .flat_map(|region| &region.results)
                    .any(|&result| steps(result));
                op.for_each_operand(|operand| uses_a_step |= steps(operand));
                is_varying && uses_a_step
            }
        }
    };
    !body.any(&is_in_the_way) && !body.results.iter().any(|&result| steps(result))
}
