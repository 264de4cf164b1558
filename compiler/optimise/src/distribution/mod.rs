//! Takes a fold out of two nested with-loops where, over the axes of both, it is a contraction.
//!
//!     { [i] -> minval({ [c] -> sum(x[i] * y[c]) }) }   ==>   t = { [i,c] -> sum(x[i] * y[c]) }; { [i] -> minval(t[i]) }
//!
//! Legal when what comes before the fold in both bodies can be done again. Pays through the contraction's register
//! tile. Only many rows are treated so, for lowering then makes `t` a tile of rows at a time.
//!
//! The middle loop may be a `for` too, as in a search for the nearest centre.
//!
//! A with-loop can be only one contraction, so the first of two folds in its body is taken out in the same way.

mod find;
pub mod strips;

use saccade_ir::*;
use saccade_schedule::{Context, Kind};

use self::find::Found;
use crate::pass::{self, Pass, Rule};

const LEAST_ROWS: i64 = 384;

pub fn distribute(function: &mut Function, context: &mut Context) -> bool {
    !context.settings.strict_float
        && pass::apply_where(
            function,
            context,
            |statement, values| in_new_array(statement, values).is_some(),
            &[Rule::step(Kind::Distribute, take_out)],
        )
}

/// A fold in a with-loop that makes arrays, and is not itself a contraction.
fn in_new_array<'a>(statement: &'a Statement, values: &Values) -> Option<Found<'a>> {
    let Op::With(outer) = &statement.op else {
        return None;
    };
    let found = Found::of(statement, values)?;
    let has_cells = outer
        .body
        .results
        .iter()
        .any(|&cell| values.ty(cell).is_counted());
    let loops = outer.body.statements.iter().filter(|own| own.op.is_loop());
    let fits = outer.outputs.iter().all(|output| *output == Output::Fresh)
        && (found.middle.is_some() || has_cells || loops.count() > 1)
        && found.are_fixed(found.middle_axes());
    fits.then_some(found)
}

fn take_out<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some(found) = in_new_array(statement, pass.values) else {
        return false;
    };
    let axes = pass
        .copier
        .axes(&[found.outer.axes, found.middle_axes()].concat());
    // Without a middle loop the table is no larger than the result.
    let least_rows = found.middle.map_or(cost::SHORTEST_ROW, |_| LEAST_ROWS);
    let pays = found.pays(pass, &axes, least_rows);
    // Further folds over the same box, such as the imaginary part's, get tables too.
    let statements = &found.middle.unwrap_or(found.outer).body.statements;
    let first = statements
        .iter()
        .position(|own| std::ptr::eq(own, found.statement));
    let folds = &statements[first.expect("the fold is in the body")..];
    let is_alike = |later: &&Statement| {
        found.middle.is_none()
            && matches!(&later.op, Op::With(other) if other.axes == found.fold.axes && matches!(other.outputs[..], [Output::Fold(..)]))
    };
    let others = folds[1..].iter().take_while(is_alike).count();
    let results = pass.choose(pays, |pass, pays| {
        pass.locally(|pass| {
            // An earlier table may give a fold its start.
            for last in (0..=others).filter(|_| pays) {
                found.tabulate(pass, &axes, &folds[..=last]);
            }
            pass.copy(statement);
            pass.copier.values(&statement.results)
        })
    });
    pass.bind_with_types(statement, &results);
    true
}
