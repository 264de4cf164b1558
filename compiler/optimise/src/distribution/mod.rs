//! Takes a fold out of two nested with-loops where, over the axes of both, it is a contraction.
//!
//!     { [i] -> minval({ [c] -> sum(x[i] * y[c]) }) }   ==>   t = { [i,c] -> sum(x[i] * y[c]) }; { [i] -> minval(t[i]) }
//!
//! Legal when the fold's operands need no earlier iteration. Pays through the contraction's register tile. If `t` is large,
//! lowering makes it a tile of rows at a time.
//!
//! The middle loop may be a `for` too, as in a search for the nearest centre. A with-loop can be only one contraction, so two
//! folds in its body are taken out in the same way.

mod find;
pub mod selections;
pub mod strips;
mod tables;

use saccade_ir::*;
use saccade_schedule::{Context, Kind};

use self::find::{Nest, Product};
use crate::pass::{self, Pass, Rule};

const LEAST_ROWS: i64 = 384;
const LEAST_ELEMENTS: i64 = 1 << 15;

pub fn distribute(function: &mut Function, context: &mut Context) -> bool {
    !context.settings.strict_float
        && pass::apply_where(
            function,
            context,
            |statement, values| in_new_array(statement, values).is_some(),
            &[Rule::step(Kind::Distribute, take_out)],
        )
}

/// The products over one box, in a with-loop that makes arrays and is not itself a contraction.
fn in_new_array<'a>(statement: &'a Statement, values: &'a Values) -> Option<Nest<'a>> {
    let Op::With(outer) = &statement.op else {
        return None;
    };
    let mut nest = Nest::of(statement, false, values)?;
    let first = nest.products.first()?;
    let (axes, is_direct) = (
        first.middle_axes(),
        first.middle.is_none() && !first.is_skipped,
    );
    let has_cells = outer
        .body
        .results
        .iter()
        .any(|&cell| values.ty(cell).is_counted());
    let loops = outer.body.statements.iter().filter(|own| own.op.is_loop());
    nest.products.retain(|own| own.middle_axes() == axes);
    let fits = outer.outputs.iter().all(|output| *output == Output::Fresh)
        && (!is_direct || has_cells || loops.count() > 1)
        && nest
            .products
            .iter()
            .all(|own| own.middle.is_some() || !own.is_skipped)
        && nest.are_fixed(axes);
    fits.then_some(nest)
}

/// Whether a table over this new box has enough rows, and is wide and deep enough for a register tile.
fn suits_a_tile<'a>(pass: &mut Pass<'a>, product: &Product<'a>, axes: &[Axis]) -> Value {
    let fold_axes = pass.copier.axes(&product.fold.axes);
    let least = if pass.settings.tiny_blocks {
        2
    } else {
        cost::SHORTEST_ROW
    };
    let builder = pass.builder();
    let lengths = builder.lengths(&fold_axes);
    let [rows, columns] =
        [axes[0], axes[axes.len() - 1]].map(|axis| builder.sub(axis.upper, axis.lower));
    let are_large =
        [rows, columns, builder.product(&lengths)].map(|size| builder.is_at_least(size, least));
    let is_inhabited = builder.is_inhabited(axes);
    builder.all(are_large.into_iter().chain([is_inhabited]))
}

/// Whether lowering will make a table a tile of rows at a time, or it is worth making and fits the last cache.
fn is_bounded(pass: &mut Pass, axes: &[Axis]) -> Value {
    let least = if pass.settings.tiny_blocks {
        2
    } else {
        LEAST_ELEMENTS
    };
    let room = pass.settings.machine.last_cache / 16;
    let builder = pass.builder();
    let extents = builder.lengths(axes);
    let count = builder.product(&extents);
    let is_tiled = builder.is_at_least(extents[0], LEAST_ROWS);
    let is_cached = builder.is_at_most(count, room);
    let is_large = builder.is_at_least(count, least);
    let is_cached = builder.and(is_cached, is_large);
    builder.or(is_tiled, is_cached)
}

fn take_out<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some(nest) = in_new_array(statement, pass.values) else {
        return false;
    };
    let axes = pass
        .copier
        .axes(&[nest.outer.axes, nest.products[0].middle_axes()].concat());
    if !nest
        .products
        .iter()
        .all(|own| own.may_fill(pass, &nest, &axes))
    {
        return false;
    }
    let mut pays = suits_a_tile(pass, &nest.products[0], &axes);
    // Without a middle loop the table is no larger than the result.
    if nest.products[0].middle.is_some() {
        let is_bounded = is_bounded(pass, &axes);
        pays = pass.builder().and(pays, is_bounded);
    }
    let results = pass.choose(pays, |pass, pays| {
        pass.locally(|pass| {
            if pays {
                for product in &nest.products {
                    product.tabulate(pass, &nest, &axes);
                }
                pass.without_rules(|pass| pass.copy(statement));
            } else {
                pass.copy(statement);
            }
            pass.copier.values(&statement.results)
        })
    });
    pass.bind_with_types(statement, &results);
    true
}
