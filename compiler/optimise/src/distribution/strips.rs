//! The same for any other nest: one that accumulates, goes over a triangle, or computes its products' operands. Its tables are made
//! a strip of rows at a time.
//!
//!     for (i ..n) { h = f(u · x[i]); e += g(w · h); }
//!     ==>   for (strip ..) { s = { [i] -> f(u · x[i]) }; t = { [i] -> w · s[i] }; for (i in strip) e += g(t[i]); }
//!
//! Only what needs no earlier iteration is computed ahead, and the rest of the nest keeps its order. The table of a triangle covers
//! the strip's bounding box, without the rows that are empty. Each of its rows and columns then occurs in the nest, so an operand
//! that moves with only one of them is one that the nest reads too.

use itertools::Itertools;
use saccade_analysis::{Loop, Role};
use saccade_ir::*;
use saccade_schedule::{Context, Kind};

use super::find::{Nest, Product, is_heavy};
use super::{in_new_array, suits_a_tile, tables};
use crate::loops;
use crate::pass::{self, Pass, Rule};

/// Strips are made lower until there are so many for the threads, or they have so few rows.
const ENOUGH_STRIPS: i64 = 8;
const FEWEST_ROWS: i64 = 24;

pub fn distribute(function: &mut Function, context: &mut Context) -> bool {
    !context.settings.strict_float
        && pass::apply_where(
            function,
            context,
            |statement, values| find(statement, values).is_some(),
            &[Rule::step(Kind::Distribute, take_out)],
        )
}

fn find<'a>(statement: &'a Statement, values: &'a Values) -> Option<Nest<'a>> {
    let mut nest = Nest::of(statement, true, values)?;
    let mut products = std::mem::take(&mut nest.products);
    products.retain(|own| {
        let is_wide = |&axis: &Axis| values.may_reach(axis, cost::SHORTEST_ROW);
        own.middle_axes().last().is_none_or(is_wide)
            && (nest.are_fixed(own.middle_axes()) || is_triangle(&nest, own, values))
    });
    nest.products = products;
    let may_be_cut = match &statement.op {
        Op::With(with) => {
            let is_fresh = |output: &Output| *output == Output::Fresh;
            // Without a middle loop an array is a contraction as it stands.
            let has_middle = nest.products.iter().any(|own| own.middle.is_some());
            with.outputs
                .iter()
                .all(|own| matches!(own, Output::Fold(..)) || is_fresh(own) && has_middle)
        }
        _ => Loop::of(statement)?.has_fixed_shapes(values),
    };
    let in_one_table = || in_new_array(statement, values).map_or(0, |whole| whole.products.len());
    let fits = may_be_cut
        && values.may_reach(nest.outer.axes[0], cost::LARGEST_WINDOW)
        && (!nest.products.is_empty() && nest.products.len() > in_one_table()
            || nest.code_of_outer_products().is_some());
    fits.then_some(nest)
}

/// Whether the ends of the only middle axis move by at most one with the only outer index, and nothing faults beyond them.
fn is_triangle<'a>(nest: &Nest<'a>, product: &Product<'a>, values: &Values) -> bool {
    let (&[_], &[axis]) = (nest.outer.axes, product.middle_axes()) else {
        return false;
    };
    let row = nest.outer.body.params[0];
    let follows_the_row = |form: &Affine| {
        form.coefficient(row).abs() <= 1
            && form
                .atoms()
                .all(|atom| atom == row || !nest.inside.contains(&atom))
    };
    let [lower, upper] = [axis.lower, axis.upper].map(|end| values.affine(end));
    let code = product.code().chain(&product.fold.body.statements);
    follows_the_row(&lower)
        && follows_the_row(&upper)
        // A band would fill little of its box.
        && lower.coefficient(row) != upper.coefficient(row)
        && product.is_harmless(values)
        && !nest.sides(product.middle, code).contains(&[true, true])
}

/// The box of a product's table, for some new rows.
fn bounding_box<'a>(
    pass: &mut Pass<'a>,
    nest: &Nest<'a>,
    product: &Product<'a>,
    rows: Axis,
) -> Vec<Axis> {
    let (values, middle) = (pass.values, product.middle_axes());
    if nest.are_fixed(middle) {
        let others = pass.copier.axes(&[&nest.outer.axes[1..], middle].concat());
        return [vec![rows], others].concat();
    }
    let row = nest.outer.body.params[0];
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
    vec![rows, columns]
}

/// The bytes that the tables take for each row of the nest, and one more.
fn row_bytes<'a>(
    pass: &mut Pass<'a>,
    nest: &Nest<'a>,
    rows: Axis,
    code: &[&'a Statement],
) -> Value {
    let (values, mut all) = (pass.values, Affine::constant(1));
    let mut count = |builder: &mut Builder, like: Value, axes: &[Axis]| {
        let lengths = builder.lengths(axes);
        let elements = builder.product(&lengths);
        all = all.plus_scaled(
            &builder.affine(elements),
            values.element(like).bytes() as i64,
        );
    };
    for product in &nest.products {
        let axes = bounding_box(pass, nest, product, rows);
        count(pass.builder(), product.statement.results[0], &axes[1..]);
    }
    let code = nest
        .products
        .iter()
        .flat_map(Product::code)
        .chain(code.iter().copied());
    for &result in code
        .filter(|own| is_heavy(own))
        .flat_map(|own| &own.results)
        .unique()
    {
        let extents = pass.copier.values(values.extents(result));
        let axes = [
            pass.copier.axes(&nest.outer.axes[1..]),
            pass.builder().axes_to(&extents),
        ]
        .concat();
        count(pass.builder(), result, &axes);
    }
    pass.builder().from_affine(all)
}

fn take_out<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some(nest) = find(statement, pass.values) else {
        return false;
    };
    let rows = pass.copier.axis(nest.outer.axes[0]);
    let mut pays = pass.builder().bool(nest.code_of_outer_products().is_some());
    for product in &nest.products {
        let axes = bounding_box(pass, &nest, product, rows);
        if !product.may_fill(pass, &nest, &axes) {
            return false;
        }
        let suits = suits_a_tile(pass, product, &axes);
        pays = pass.builder().or(pays, suits);
    }
    let results = pass.choose(pays, |pass, pays| {
        if pays {
            return by_strips(pass, statement, &nest, rows);
        }
        pass.copy(statement);
        pass.copier.values(&statement.results)
    });
    pass.bind_with_types(statement, &results);
    true
}

fn by_strips<'a>(
    pass: &mut Pass<'a>,
    statement: &'a Statement,
    nest: &Nest<'a>,
    rows: Axis,
) -> Vec<Value> {
    let is_unordered = matches!(statement.op, Op::With(_)) || shares_its_arrays(pass, statement);
    let last_code = nest.code_of_outer_products().unwrap_or_default();
    let (row_bytes, settings) = (row_bytes(pass, nest, rows, &last_code), pass.settings);
    let builder = pass.builder();
    let (enough, count) = (builder.index(cost::ENOUGH_ROWS), builder.length(rows));
    let height = cost::tile_height(builder, settings, row_bytes, enough);
    let [strips, fewest] = [ENOUGH_STRIPS, FEWEST_ROWS].map(|count| builder.index(count));
    let share = builder.divide_up(count, strips);
    let share = builder.max(share, fewest);
    let height = builder.min(height, share);
    let strips = builder.divide_up(count, height);
    let (strips, inits) = (builder.axis_to(strips), starts(pass, statement));
    pass.repeat(strips, inits, |pass, number, carried| {
        if is_unordered {
            pass.builder().declare_unordered();
        }
        let strip = pass.builder().strip_of(rows, height, number);
        pass.without_rules(|pass| {
            pass.locally(|pass| {
                for product in &nest.products {
                    stage(pass, nest, strip, &product.outer_code);
                    let axes = bounding_box(pass, nest, product, strip);
                    product.tabulate(pass, nest, &axes);
                }
                stage(pass, nest, strip, &last_code);
                continue_over(pass, statement, strip, carried)
            })
        })
    })
}

/// Whether no two iterations of a `for` meet in an array. The analysis could not see that of its strips.
fn shares_its_arrays<'a>(pass: &Pass<'a>, statement: &'a Statement) -> bool {
    let roles = loops::Nest::of(pass, statement)
        .and_then(|nest| nest.dependences.roles(nest.root, pass.settings).ok());
    roles.is_some_and(|roles| {
        roles
            .iter()
            .all(|role| matches!(role, Role::Shared | Role::Reduced(_)))
    })
}

/// Makes tables of those loops in the code that have none yet.
fn stage<'a>(pass: &mut Pass<'a>, nest: &Nest<'a>, strip: Axis, code: &[&'a Statement]) {
    let stored = code
        .iter()
        .copied()
        .filter(|own| is_heavy(own) && !pass.is_replaced(own))
        .collect_vec();
    if !stored.is_empty() {
        let axes = [vec![strip], pass.copier.axes(&nest.outer.axes[1..])].concat();
        tables::stage(pass, nest, &axes, code, &stored);
    }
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
