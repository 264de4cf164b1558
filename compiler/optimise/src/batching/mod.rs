//! Runs a strip of independent iterations in step, so that the lanes go across them although each has arrays of its own.
//!
//!     { [i] -> solve(a[i], b[i]) }   ==>   for each strip { m = { [r,c,l] -> a[first + l,r,c] }; for (k ..) m = { [r,c,l] -> .. }; .. }
//!
//! Each value that differs between the iterations gets a last axis for those of the strip. Loops and branches that go the same
//! way in all of them stay as they are, and the code between these gets a loop over the strip.
//!
//! Legal when no two iterations access one element, unless both only read it or only fold into it: their work may then be
//! interleaved in any way, while each keeps its own order. A fold's read and write of an element are not parted. Pays when the
//! loops within are too short for lanes of their own, or are recurrences.

mod plan;
mod strip;

use itertools::Itertools;
use saccade_analysis::{Loop, Role};
use saccade_ir::*;

use self::plan::Plan;
use self::strip::Strip;
use crate::loops::Nest;
use crate::pass::Pass;

const MOST_PRIVATE_ELEMENTS: i64 = 256;
/// In statements. A body whose sizes show only at run time is compiled twice.
const LARGEST_COPIED_BODY: usize = 150;
const STRIP_LENGTHS: std::ops::RangeInclusive<i64> = 32..=128;

/// Whether a loop's own body makes an array, or holds a recurrence that updates one.
pub fn is_candidate(statement: &Statement, values: &Values) -> bool {
    let is_array = |value: &Value| matches!(values.ty(*value), Type::Array(..));
    let gives_array = |own: &Statement| {
        (own.op.regions().next().is_some() || matches!(own.op, Op::Pure(Expr::Update(..))))
            && own.results.iter().any(is_array)
    };
    match &statement.op {
        Op::For { body, .. } => body.has_loop() && body.statements.iter().any(gives_array),
        Op::With(with) => with.body.statements.iter().any(gives_array),
        _ => false,
    }
}

pub fn batch<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    if !is_candidate(statement, pass.values)
        || statement.results.is_empty()
        || statement.effect() != Effect::None
    {
        return false;
    }
    let Some(plan) = find(pass, statement) else {
        return false;
    };
    if fills_lanes_as_it_is(&plan, pass) {
        return false;
    }
    let Some(limits) = limits(&plan, pass.values) else {
        return false;
    };
    let pays = limits.build(pass);
    let own = pass
        .copier
        .axis(root_of(statement).expect("it is a loop").0);
    let builder = pass.builder();
    // Where the strips pay, there may be too few iterations to fill one.
    builder.open_branch(pays, true);
    let is_short =
        builder.proves(&(builder.affine(own.lower) - builder.affine(own.upper) + cost::SHORT_LOOP));
    builder.close(Vec::new());
    if is_short && !pass.settings.tiny_blocks {
        return false;
    }
    match pass.builder().decide(pays) {
        Some(false) => return false,
        None if limits.has_unknown_sizes() && plan.body.size() > LARGEST_COPIED_BODY => {
            return false;
        }
        None if reads_folded_rows(pass, statement) => return false,
        _ => {}
    }
    let length = strip_length(&plan, pass);
    let results = pass.choose(pays, |pass, pays| {
        if pays {
            return pass.without_rules(|pass| in_strips(pass, statement, &plan, length));
        }
        pass.without_rules(|pass| pass.copy(statement));
        pass.copier.values(&statement.results)
    });
    pass.bind_with_types(statement, &results);
    pass.remarks.add(
        statement.site,
        format!("runs {length} iterations in step, with the lanes across them"),
    );
    true
}

/// The axis that is cut into strips, and the body.
fn root_of(statement: &Statement) -> Option<(Axis, &Region)> {
    match &statement.op {
        Op::With(with) => Some((*with.axes.last()?, &with.body)),
        Op::For { axis, body, .. } => Some((*axis, body)),
        _ => None,
    }
}

fn find<'a>(pass: &Pass<'a>, statement: &'a Statement) -> Option<Plan<'a>> {
    let values = pass.values;
    let (axis, body) = root_of(statement)?;
    if greatest_length(axis, values) < cost::SHORTEST_ROW
        || body.size() > cost::LARGE_BODY
        || body.has_call()
    {
        return None;
    }
    let Op::With(with) = &statement.op else {
        let nest = Nest::of(pass, statement)?;
        let roles = nest.dependences.roles(nest.root, pass.settings).ok()?;
        return Plan::of_loop(&nest, roles, values);
    };
    let is_plain = |output: &Output| match *output {
        Output::Fresh => true,
        Output::Fold(_, start) => !(pass.settings.strict_float && values.element(start).is_real()),
        Output::Into(_) | Output::Combine(_) => false,
    };
    if !with.outputs.iter().all(is_plain) {
        return None;
    }
    Plan::of_with_loop(with, values)
}

/// Whether it reads a matrix of folds that is made just for it. A branch between the two would keep them from sharing tiles of rows.
fn reads_folded_rows(pass: &Pass, statement: &Statement) -> bool {
    let timeline = pass.timeline();
    let parent_of = |value: Value| {
        timeline
            .maker(value)
            .map(|own| timeline.moments[own].parent)
    };
    let mut found = false;
    statement.for_each_use(&mut |array| {
        let maker = timeline
            .maker(array)
            .map(|own| timeline.moments[own].statement);
        found |= pass.values.extents(array).len() > 1
            && parent_of(array) == parent_of(statement.results[0])
            && maker.is_some_and(|own| matches!(&own.op, Op::With(with) if with.body.has_loop()));
    });
    found
}

fn greatest_length(axis: Axis, values: &Values) -> i64 {
    let lengths = values.length_bounds(axis);
    let greatest = lengths.map(|length| values.interval_of(&length).max).min();
    greatest.expect("the axis's own length is a bound")
}

/// Whether all its loops are with-loops, and those that make arrays have rows of whole vectors.
fn fills_lanes_as_it_is(plan: &Plan, pass: &Pass) -> bool {
    let values = pass.values;
    let leaves_lanes_idle = |own: &Statement| match &own.op {
        Op::With(with) if with.outputs.first().is_some_and(|output| output.is_array()) => {
            let bytes = values.element(own.results[0]).bytes();
            let lanes = (pass.settings.machine.vector_bytes / bytes) as i64;
            let row = values.static_length(with.axes[with.axes.len() - 1]);
            row.is_none_or(|length| length % lanes != 0)
        }
        Op::With(_) => false,
        op => op.is_loop(),
    };
    !plan.body.any(&leaves_lanes_idle)
}

/// What must be small for strips to pay, where only the run time shows it.
struct Limits {
    lengths: Vec<Affine>,
    shapes: Vec<Vec<Value>>,
}

/// None if it is sure not to pay.
fn limits(plan: &Plan, values: &Values) -> Option<Limits> {
    let mut rows = Vec::new();
    plan.body.walk(&mut |own| {
        if let Op::With(with) = &own.op {
            rows.extend(with.axes.iter().map(|&axis| (axis, plan.varies_in(own))));
        }
    });
    let mut lengths = Vec::new();
    for (axis, varies) in rows {
        if !varies || greatest_length(axis, values) <= cost::SHORT_LOOP {
            continue;
        }
        // A triangle's rows are no longer than its side.
        let (length, end) = (
            values.affine(axis.upper) - values.affine(axis.lower),
            values.affine(axis.upper),
        );
        let is_known = |form: &Affine| form.atoms().all(|atom| plan.is_invariant(atom));
        match [length, end].into_iter().find(is_known) {
            Some(bound) => lengths.push(bound),
            None if plan.is_bounded_by_a_loop(axis) => {}
            None => return None,
        }
    }
    let mut shapes = Vec::new();
    for &array in &plan.private_arrays {
        let extents = values.extents(array);
        if !extents.iter().all(|&extent| plan.is_invariant(extent)) {
            return None;
        }
        shapes.push(extents.to_vec());
    }
    Some(Limits {
        lengths: lengths.into_iter().unique().collect(),
        shapes: shapes.into_iter().unique().collect(),
    })
}

impl Limits {
    fn has_unknown_sizes(&self) -> bool {
        !self.lengths.is_empty() || !self.shapes.is_empty()
    }

    fn build(&self, pass: &mut Pass) -> Value {
        let mut conditions = Vec::new();
        for length in &self.lengths {
            let room = pass.copier.form(&(-length.clone() + cost::SHORT_LOOP));
            let builder = pass.builder();
            conditions.push(builder.non_negative(builder.affine(room)));
        }
        for shape in &self.shapes {
            let extents = pass.copier.values(shape);
            let builder = pass.builder();
            let most = builder.index(MOST_PRIVATE_ELEMENTS + 1);
            // The arrays may never be made, so their extents need not have a product that fits.
            let mut size = builder.index(1);
            for extent in extents {
                let extent = builder.min(extent, most);
                let product = builder.mul(size, extent);
                size = builder.min(product, most);
            }
            conditions.push(builder.less(size, most));
        }
        pass.builder().all(conditions)
    }
}

/// As many iterations as keep the largest of their arrays, and a copy of it, in the first cache.
fn strip_length(plan: &Plan, pass: &Pass) -> i64 {
    if pass.settings.tiny_blocks {
        return 3;
    }
    let bytes = |&array: &Value| {
        let shape = pass.values.static_shape(array);
        let count = shape.map_or(MOST_PRIVATE_ELEMENTS, |shape| shape.iter().product());
        count * pass.values.element(array).bytes() as i64
    };
    let largest = plan.private_arrays.iter().map(bytes).fold(1, i64::max);
    let fitting = pass.settings.machine.first_cache / (4 * largest);
    1 << fitting
        .clamp(*STRIP_LENGTHS.start(), *STRIP_LENGTHS.end())
        .ilog2()
}

fn in_strips<'a>(
    pass: &mut Pass<'a>,
    statement: &'a Statement,
    plan: &Plan<'a>,
    length: i64,
) -> Vec<Value> {
    match &statement.op {
        Op::With(with) => with_loop_in_strips(pass, statement, with, plan, length),
        _ => {
            let root = Loop::of(statement).expect("it is a counted loop");
            loop_in_strips(pass, root, plan, length)
        }
    }
}

fn loop_in_strips<'a>(
    pass: &mut Pass<'a>,
    root: Loop<'a>,
    plan: &Plan<'a>,
    length: i64,
) -> Vec<Value> {
    let (all, inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    let numbers = pass.builder().strips(all, length);
    pass.repeat(numbers, inits, |pass, number, carried| {
        let accumulates = |role: &Role| matches!(role, Role::Accumulated(_));
        if !plan.roles.iter().any(accumulates) {
            pass.builder().declare_unordered();
        }
        let mut strip = Strip::new(pass, plan, all, length, number);
        for ((&param, role), &value) in root.carried().iter().zip(&plan.roles).zip(&carried) {
            match *role {
                Role::Reduced(op) => strip.start_at_identity(pass, param, op),
                _ => pass.copier.bind(param, value),
            }
        }
        strip.steps(pass, &plan.steps);
        pass.builder().site = root.site();
        let next = |((&result, role), value): ((&Value, &Role), Value)| match *role {
            Role::Reduced(op) => strip.fold(pass, op, value, result),
            _ => pass.copier.value(result),
        };
        let results = root.body.results.iter().zip(&plan.roles).zip(carried);
        results.map(next).collect()
    })
}

fn with_loop_in_strips<'a>(
    pass: &mut Pass<'a>,
    statement: &'a Statement,
    with: &'a With,
    plan: &Plan<'a>,
    length: i64,
) -> Vec<Value> {
    let mut axes = pass.copier.axes(&with.axes);
    let all = axes.pop().expect("a with-loop has an axis");
    let leading = axes.len();
    axes.push(pass.builder().strips(all, length));
    let outputs = with
        .outputs
        .iter()
        .map(|&output| pass.copier.output(output))
        .collect_vec();
    let one_strip = |pass: &mut Pass<'a>, index: &[Value], so_far: Vec<Value>| {
        pass.copier
            .bind_all(&with.body.params[..leading], &index[..leading]);
        let mut strip = Strip::new(pass, plan, all, length, index[leading]);
        strip.steps(pass, &plan.steps);
        pass.builder().site = statement.site;
        let next = |((output, &cell), so_far): ((&Output, &Value), Value)| match *output {
            Output::Fold(op, _) => strip.fold(pass, op, so_far, cell),
            _ => strip.store_cells(pass, so_far, &index[..leading], cell),
        };
        let results = outputs.iter().zip(&with.body.results).zip(so_far);
        results.map(next).collect_vec()
    };
    let mut identities = Vec::new();
    for output in &outputs {
        if let &Output::Fold(op, start) = output {
            let builder = pass.builder();
            identities.push(builder.identity(op, builder.element(start)));
        }
    }
    if identities.len() == outputs.len() {
        let body = pass.over(&axes, |pass, index| one_strip(pass, index, identities));
        return pass.builder().plain_with(axes, body, outputs);
    }
    let mut inits = Vec::new();
    for (output, &result) in outputs.iter().zip(&statement.results) {
        let ty = pass.copier.ty(result);
        let start = output.operand();
        inits.push(start.unwrap_or_else(|| pass.builder().expr(Expr::Unset, ty)));
    }
    pass.nest(&axes, Vec::new(), inits, &|pass, index, so_far| {
        pass.builder().declare_unordered();
        one_strip(pass, index, so_far)
    })
}
