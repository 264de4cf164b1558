//! Splits a row whose subscripts divide its index, so that its lanes need no division.
//!
//!     { [q] -> a[q / m] * b[q % m] }   ==>   for each period t: { [q] -> a[t] * b[q - t * m] }
//!     { [j] -> a[j / 2] }              ==>   for each pair t: a[t], a[t]
//!
//! Always legal: the parts cover the row in order. Pays as the subscripts are then affine, or the same in all lanes.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_ir::*;

use crate::lowering::Lowering;
use crate::nest::{Job, Steps, Totals};
use crate::schedule::Plan;

/// In statements, of all the copies that a short period takes.
const LARGEST_UNROLLED: usize = 320;

/// The divisions of one dividend, which steps with the innermost index, by one value that is known only at run time.
pub struct LongPeriod {
    /// Without the index.
    offset: Affine,
    /// The index's factor: 1 or -1.
    direction: i64,
    length: Value,
    /// Some division truncates or wraps, and so differs from one that rounds down unless its dividend is a natural `int`.
    truncates: bool,
    results: FxHashSet<Value>,
}

/// The period that is being built.
#[derive(Clone)]
pub struct Segment {
    /// Those of the divisions.
    results: FxHashSet<Value>,
    quotient: Value,
    /// The dividend where the period starts.
    start: Value,
    /// The length is positive, and all the row's divisions round down.
    is_plain: Value,
}

/// The operands of a division of indices, without a wrap of the dividend.
fn division(expr: &Expr, values: &Values) -> Option<(Affine, Value)> {
    let &Expr::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::Mod, a, b) = expr else {
        return None;
    };
    match values.definition(a) {
        _ if values.element(a) != Scalar::Index => None,
        Some(&Expr::Unary(UnaryOp::Wrap, inner)) => Some((values.affine(inner), b)),
        _ => Some((values.affine(a), b)),
    }
}

/// The index of the job's innermost loop, if that is a plain loop in lanes.
fn swept_index(job: &Job) -> Option<Value> {
    let (plan, with) = (job.plan, job.nest.with);
    let is_plain = plan.vector_unroll.is_some()
        && !plan.interleaved
        && plan.jam.is_none()
        && plan.order.len() == with.axes.len();
    is_plain.then(|| with.body.params[plan.innermost()])
}

impl LongPeriod {
    pub fn find(job: &Job) -> Option<Self> {
        let (index, body, values) = (swept_index(job)?, &job.nest.with.body, job.nest.values);
        let (mut found, mut has_quotient, mut truncates) = (Vec::new(), false, false);
        body.walk(&mut |statement| {
            if let Op::Pure(expr) = &statement.op
                && let Some((dividend, length)) = division(expr, values)
                && dividend.coefficient(index) != 0
                && values.as_integer(length).is_none()
            {
                has_quotient |= matches!(expr, Expr::Binary(BinaryOp::Div, ..));
                truncates |= !matches!(*expr, Expr::Binary(BinaryOp::Mod, a, _) if values.affine(a) == dividend);
                found.push(((dividend, length), statement.results[0]));
            }
        });
        let (dividend, length) = found.iter().map(|own| &own.0).all_equal_value().ok()?;
        let (inside, offset) = (body.defined(), dividend.without(index));
        let is_outer = |atom: Value| body.params.contains(&atom) || !inside.contains(&atom);
        // A subscript that wraps round only near the ends needs no more than an interior.
        let is_near = values.affine(*length).atoms().count() > 0
            && offset
                .atoms()
                .all(|atom| values.affine(*length).coefficient(atom) != 0);
        let fits = dividend.coefficient(index).abs() == 1
            && offset.atoms().all(is_outer)
            && !inside.contains(length)
            && (has_quotient || !is_near || offset == Affine::constant(0));
        fits.then(|| Self {
            direction: dividend.coefficient(index),
            offset,
            length: *length,
            truncates,
            results: found.iter().map(|own| own.1).collect(),
        })
    }

    /// Builds `sweep` for each period within a part of the row.
    pub fn each<'a>(
        &self,
        lowering: &mut Lowering<'a>,
        job: &Job<'_, 'a>,
        outer: &[Value],
        part: Axis,
        totals: Totals,
    ) -> Totals {
        for (&axis, &index) in job.plan.order.iter().zip(outer) {
            lowering.copier.bind(job.nest.with.body.params[axis], index);
        }
        let (offset, length) = (
            lowering.copier.form(&self.offset),
            lowering.copier.value(self.length),
        );
        let builder = lowering.builder();
        let (one, offset) = (builder.index(1), builder.affine(offset));
        let mut ends = [builder.affine(part.lower), builder.affine(part.upper) - 1]
            .map(|end| offset.plus_scaled(&end, self.direction));
        if self.direction < 0 {
            ends.reverse();
        }
        let [least, greatest] = ends;
        let bounds = [
            builder.affine(length) - 1,
            least.clone(),
            -greatest.clone() + Interval::INT.max,
        ];
        let bounds = bounds.into_iter().take(if self.truncates { 3 } else { 1 });
        let bounds = bounds.map(|form| builder.non_negative(form)).collect_vec();
        let (is_plain, step) = (builder.all(bounds), builder.max(length, one));
        let [first, last] = [least, greatest].map(|end| {
            // It rounds down.
            let below = if self.truncates {
                Affine::constant(0)
            } else {
                builder.affine(step) - 1
            };
            let (end, lowered) = (
                builder.from_affine(end.clone()),
                builder.from_affine(end - below),
            );
            let is_natural = builder.non_negative(builder.affine(end));
            let dividend = builder.select(is_natural, end, lowered);
            builder.binary(BinaryOp::Div, dividend, step)
        });
        // Otherwise one part is the whole, with the divisions as they are written.
        let count = builder.from_affine(builder.affine(last) - builder.affine(first) + 1);
        let count = builder.select(is_plain, count, one);
        let numbers = builder.axis_to(count);
        lowering.carry(numbers, totals, |lowering, number, totals| {
            let builder = lowering.builder();
            let quotient = match self.direction {
                1 => builder.add(first, number),
                _ => builder.sub(last, number),
            };
            let start = builder.mul(quotient, step);
            let lower = match self.direction {
                1 => builder.affine(start) - offset.clone(),
                _ => offset.clone() - builder.affine(start) - builder.affine(step) + 1,
            };
            let period = Axis {
                upper: builder.from_affine(lower.clone() + builder.affine(step)),
                lower: builder.from_affine(lower),
            };
            let period = builder.intersection(period, part);
            let own = Axis {
                lower: builder.select(is_plain, period.lower, part.lower),
                upper: builder.select(is_plain, period.upper, part.upper),
            };
            let around = lowering.segment.replace(Segment {
                results: self.results.clone(),
                quotient,
                start,
                is_plain,
            });
            let totals = lowering.run_of_row(job, outer, own, totals);
            lowering.segment = around;
            totals
        })
    }
}

impl Segment {
    pub fn has(&self, statement: &Statement) -> bool {
        matches!(statement.results[..], [result] if self.results.contains(&result))
    }

    /// Builds one of its divisions.
    pub fn divide<'a>(&self, lowering: &mut Lowering<'a>, statement: &'a Statement) {
        let Op::Pure(expr @ Expr::Binary(op, ..)) = &statement.op else {
            unreachable!("a division is an expression")
        };
        let (dividend, _) = division(expr, lowering.source()).expect("it is a division");
        if let Some(interior) = &mut lowering.interior {
            interior.require_condition(&mut lowering.copier.builder, self.is_plain);
        }
        let is_plain = match lowering.interior {
            Some(_) => lowering.builder().bool(true),
            None => self.is_plain,
        };
        let result = lowering.choose(is_plain, |lowering, is_plain| {
            vec![match op {
                _ if !is_plain => lowering.copier.expr(expr, statement.results[0]),
                BinaryOp::Div => self.quotient,
                _ => {
                    let dividend = lowering.copier.form(&dividend);
                    lowering.builder().sub(dividend, self.start)
                }
            }]
        });
        lowering.copier.bind(statement.results[0], result[0]);
    }
}

/// The small constant by which subscripts divide the innermost index.
pub fn short_period(job: &Job) -> Option<i64> {
    let (index, body, values) = (swept_index(job)?, &job.nest.with.body, job.nest.values);
    let mut lengths = Vec::new();
    body.walk(&mut |statement| {
        let Op::Pure(Expr::Sel(_, subscripts)) = &statement.op else {
            return;
        };
        for &subscript in subscripts {
            let form = values.affine(subscript);
            let divisions = form
                .atoms()
                .filter_map(|atom| division(values.definition(atom)?, values));
            let on_index = divisions.filter(|(dividend, _)| dividend.terms == [(index, 1)]);
            lengths.extend(on_index.filter_map(|(_, length)| values.as_integer(length)));
        }
    });
    let length = lengths.into_iter().all_equal_value().ok()?;
    let pays = (2..=LONGEST_SHUFFLED_STRIDE).contains(&length)
        && !body.has_loop()
        && body.size() * length as usize <= LARGEST_UNROLLED;
    pays.then_some(length)
}

/// Each lane takes a whole short period. The indices before the first and after the last go one by one.
pub fn by_short_periods<'a>(
    lowering: &mut Lowering<'a>,
    job: &Job<'_, 'a>,
    length: i64,
    outer: &[Value],
    part: Axis,
    mut totals: Totals,
) -> Totals {
    let whole = job.loops()[outer.len()];
    let builder = lowering.builder();
    let [periods, all_periods] = [part, whole].map(|axis| {
        let [lower, upper] = [
            builder.affine(axis.lower) + (length - 1),
            builder.affine(axis.upper),
        ]
        .map(|end| floor_division(builder, end, length));
        Axis { lower, upper }
    });
    let first = builder.times(periods.lower, length);
    let first = builder.min(first, part.upper);
    let end = builder.times(periods.upper, length);
    let end = builder.max(end, first);
    let scalar = Plan {
        vector_unroll: None,
        ..job.plan.clone()
    };
    let jammed = Plan {
        vector_unroll: Some(1),
        jam: Some((job.plan.innermost(), length)),
        ..job.plan.clone()
    };
    let one_by_one = |lowering: &mut Lowering<'a>, axis: Axis, totals: Totals| {
        lowering.run_of_row(&job.with_plan(&scalar), outer, axis, totals)
    };
    totals = one_by_one(
        lowering,
        Axis {
            upper: first,
            ..part
        },
        totals,
    );
    let runs = lowering.builder().is_inhabited(&[periods]);
    let values = lowering.choose(runs, |lowering, runs| match runs {
        true => {
            lowering
                .sweep_steps(
                    &job.with_plan(&jammed),
                    outer,
                    Steps {
                        step: length,
                        ..Steps::single(periods, all_periods)
                    },
                    totals.clone(),
                )
                .values
        }
        false => totals.values.clone(),
    });
    one_by_one(
        lowering,
        Axis { lower: end, ..part },
        Totals { values, ..totals },
    )
}

fn floor_division(builder: &mut Builder, dividend: Affine, divisor: i64) -> Value {
    let (dividend, divisor) = (builder.from_affine(dividend), builder.index(divisor));
    if builder.proves(&builder.affine(dividend)) {
        return builder.binary(BinaryOp::Div, dividend, divisor);
    }
    let remainder = builder.binary(BinaryOp::Mod, dividend, divisor);
    let multiple = builder.sub(dividend, remainder);
    builder.binary(BinaryOp::Div, multiple, divisor)
}
