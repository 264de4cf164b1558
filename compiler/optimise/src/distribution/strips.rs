//! The same for a nest that accumulates, or that goes over a triangle. Its table is made a strip of rows at a time.
//!
//!     for (i ..n) for (j ..i) e += f(sum(x[i] * x[j]));
//!     ==>   for (strip ..) { t = { [i,j] -> sum(x[i] * x[j]) }; for (i in strip) for (j ..i) e += f(t[i,j]); }
//!
//! The nest keeps its order. The table of a triangle covers the strip's bounding box, without the rows that are empty. Each of its
//! rows and columns then occurs in the nest, so an operand that moves with only one of them is one that the nest reads too.

use itertools::Itertools;
use saccade_ir::*;
use saccade_schedule::{Context, Kind};

use super::find::Found;
use super::{LEAST_ROWS, in_new_array};
use crate::pass::{self, Pass, Rule};

pub fn distribute(function: &mut Function, context: &mut Context) -> bool {
    !context.settings.strict_float
        && pass::apply_where(
            function,
            context,
            |statement, values| find(statement, values).is_some(),
            &[Rule::step(Kind::Distribute, take_out)],
        )
}

fn find<'a>(statement: &'a Statement, values: &Values) -> Option<Found<'a>> {
    let found = Found::of(statement, values)?;
    let may_be_cut = match &statement.op {
        Op::With(with) => {
            let is_plain = |(output, &element): (&Output, &Value)| match *output {
                Output::Fold(..) => true,
                // Without a middle loop it is a contraction as it stands.
                Output::Fresh => found.middle.is_some() && !values.ty(element).is_counted(),
                _ => false,
            };
            with.outputs.iter().zip(&with.body.results).all(is_plain)
        }
        _ => saccade_analysis::Loop::of(statement)?.has_fixed_shapes(values),
    };
    let fits = may_be_cut
        && in_new_array(statement, values).is_none()
        && (found.are_fixed(found.middle_axes()) || is_triangle(&found, values));
    fits.then_some(found)
}

/// Whether the ends of the only middle axis move by at most one with the only outer index, and nothing faults beyond them.
fn is_triangle(found: &Found, values: &Values) -> bool {
    let (&[_], &[axis]) = (found.outer.axes, found.middle_axes()) else {
        return false;
    };
    let (row, inside) = (found.indices()[0], found.outer.body.defined());
    let follows_the_row = |end: Value| {
        let form = values.affine(end);
        form.coefficient(row).abs() <= 1
            && form
                .atoms()
                .all(|atom| atom == row || !inside.contains(&atom))
    };
    let code = || {
        found
            .code
            .iter()
            .copied()
            .chain(&found.fold.body.statements)
    };
    let is_harmless = |own: &Statement| match own.op {
        Op::Pure(Expr::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::Mod, a, _)) => {
            values.element(a).is_real()
        }
        Op::Pure(Expr::Slice(..)) => false,
        _ => matches!(own.op, Op::Pure(_)),
    };
    let [lower, upper] = [axis.lower, axis.upper].map(|end| values.affine(end));
    follows_the_row(axis.lower)
        && follows_the_row(axis.upper)
        // A band would fill little of its box.
        && lower.coefficient(row) != upper.coefficient(row)
        && code().all(is_harmless)
        && !found.sides(code(), values).contains(&[true, true])
}

/// The box of the table for some new rows.
fn bounding_box<'a>(pass: &mut Pass<'a>, found: &Found<'a>, rows: Axis) -> Vec<Axis> {
    let (values, middle) = (pass.values, found.middle_axes());
    if found.are_fixed(middle) {
        let others = pass.copier.axes(&[&found.outer.axes[1..], middle].concat());
        return [vec![rows], others].concat();
    }
    let row = found.indices()[0];
    let [lower, upper] = [middle[0].lower, middle[0].upper].map(|end| values.affine(end));
    let at = |pass: &mut Pass<'a>, form: &Affine, own: Value| {
        pass.copier.bind(row, own);
        pass.copier.form(form)
    };
    let (surplus, zero) = (upper.clone() - lower.clone() - 1, pass.builder().index(0));
    let rest = at(pass, &surplus, zero);
    let rows = pass.builder().clipped(rows, surplus.coefficient(row), rest);
    let ends = [rows.lower, pass.builder().plus(rows.upper, -1)];
    let columns = Axis {
        lower: at(pass, &lower, ends[usize::from(lower.coefficient(row) < 0)]),
        upper: at(pass, &upper, ends[usize::from(upper.coefficient(row) > 0)]),
    };
    let builder = pass.builder();
    let at_least_empty = |axis: Axis| Axis {
        upper: builder.max(axis.lower, axis.upper),
        ..axis
    };
    [rows, columns].map(at_least_empty).to_vec()
}

fn take_out<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some(found) = find(statement, pass.values) else {
        return false;
    };
    let rows = pass.copier.axis(found.outer.axes[0]);
    let whole = bounding_box(pass, &found, rows);
    let pays = found.pays(pass, &whole, LEAST_ROWS);
    let results = pass.choose(pays, |pass, pays| {
        if !pays {
            pass.copy(statement);
            return pass.copier.values(&statement.results);
        }
        let (settings, element) = (
            pass.settings,
            pass.values.element(found.statement.results[0]),
        );
        let builder = pass.builder();
        let lengths = whole[1..]
            .iter()
            .map(|&axis| builder.length(axis))
            .collect_vec();
        let (length, enough) = (builder.product(&lengths), builder.index(cost::ENOUGH_ROWS));
        let row_bytes = builder.times(length, element.bytes() as i64);
        let height = cost::tile_height(builder, settings, row_bytes, enough);
        let count = builder.sub(rows.upper, rows.lower);
        let strips = builder.divide_up(count, height);
        let strips = builder.axis_to(strips);
        let inits = starts(pass, statement);
        pass.repeat(strips, inits, |pass, number, carried| {
            let strip = pass.builder().strip_of(rows, height, number);
            let axes = bounding_box(pass, &found, strip);
            pass.locally(|pass| {
                found.tabulate(pass, &axes, std::slice::from_ref(found.statement));
                continue_over(pass, statement, strip, carried)
            })
        })
    });
    pass.bind_with_types(statement, &results);
    true
}

fn starts<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> Vec<Value> {
    let mut start = |(output, &result): (&Output, &Value)| match output.operand() {
        Some(start) => pass.copier.value(start),
        None => {
            let ty = pass.copier.ty(result);
            pass.builder().expr(Expr::Unset, ty)
        }
    };
    match &statement.op {
        Op::With(with) => with
            .outputs
            .iter()
            .zip(&statement.results)
            .map(&mut start)
            .collect(),
        Op::For { inits, .. } => pass.copier.values(inits),
        _ => unreachable!("the nest is a with-loop or a `for`"),
    }
}

/// Builds the nest for a strip of its first axis, from what the earlier strips gave.
fn continue_over<'a>(
    pass: &mut Pass<'a>,
    statement: &'a Statement,
    strip: Axis,
    carried: Vec<Value>,
) -> Vec<Value> {
    match &statement.op {
        Op::With(with) => {
            let axes = [vec![strip], pass.copier.axes(&with.axes[1..])].concat();
            let body = pass.over(&axes, |pass, index| pass.inline(&with.body, index));
            let continued = |(output, so_far): (&Output, Value)| match *output {
                Output::Fold(op, _) => Output::Fold(op, so_far),
                _ => Output::Into(so_far),
            };
            let outputs = with.outputs.iter().zip(carried).map(continued).collect();
            pass.builder().plain_with(axes, body, outputs)
        }
        Op::For { body, .. } => pass.repeat(strip, carried, |pass, index, carried| {
            pass.inline(body, &[vec![index], carried].concat())
        }),
        _ => unreachable!("the nest is a with-loop or a `for`"),
    }
}
