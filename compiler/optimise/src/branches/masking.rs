//! Moves the condition on an update of a column into its elements, so that the loop over the columns may go along the rows.
//!
//!     for (j ..) if (s[j] > 0) a[:,j] /= s[j];   ==>   for (j ..) a[:,j] = s[j] > 0 ? a[:,j] / s[j] : a[:,j];
//!
//! Legal when the column lies within the array whether or not the branch is taken. Pays as a column takes a cache line for each
//! element, which its neighbours then share.

use saccade_analysis::Loop;
use saccade_ir::*;

use super::OneArmed;
use crate::pass::{Pass, are_cheap};

/// A branch of which one arm ends by updating a box, and the other does nothing.
struct Masked<'a> {
    condition: Value,
    truth: bool,
    before: &'a [Statement],
    with: &'a With,
    base: Value,
}

impl<'a> Masked<'a> {
    fn of(statement: &'a Statement, values: &Values) -> Option<Self> {
        let OneArmed {
            condition,
            truth,
            arm,
            idle_results,
        } = OneArmed::of(statement)?;
        let (update, before) = arm.statements.split_last()?;
        let Op::With(with) = &update.op else {
            return None;
        };
        let [Output::Into(base)] = with.outputs[..] else {
            return None;
        };
        let inside = arm.defined();
        let fits = idle_results == [base]
            && arm.results == update.results
            && are_cheap(before, values)
            && !before.iter().any(Statement::may_fail)
            && !with.body.has_loop()
            && !values.ty(with.body.results[0]).is_counted()
            && !with
                .axes
                .iter()
                .any(|axis| inside.contains(&axis.lower) || inside.contains(&axis.upper));
        fits.then_some(Self {
            condition,
            truth,
            before,
            with,
            base,
        })
    }

    fn is_column_of(&self, root: Loop, values: &Values) -> bool {
        let &[.., rows, column] = &self.with.axes[..] else {
            return false;
        };
        values.static_length(column) == Some(1)
            && values.affine(column.lower).coefficient(root.index()).abs() == 1
            && values.may_reach(rows, cost::FEWEST_ITERATIONS)
    }
}

pub fn mask<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let Some(masked) = Masked::of(statement, values) else {
        return false;
    };
    let timeline = pass.timeline();
    let around = timeline
        .maker(statement.results[0])
        .and_then(|own| timeline.moments[own].parent);
    let root = around.and_then(|number| Loop::of(timeline.moments[number].statement));
    let axes = pass.copier.axes(&masked.with.axes);
    if !root
        .is_some_and(|root| masked.is_column_of(root, values) && root.body.effect() == Effect::None)
        || !pass.holds_box(masked.base, &axes)
    {
        return false;
    }
    let [condition, base] = [masked.condition, masked.base].map(|old| pass.copier.value(old));
    let body = pass.over(&axes, |pass, index| {
        pass.choose(condition, |pass, truth| {
            if truth != masked.truth {
                return vec![pass.builder().sel(base, index)];
            }
            pass.statements(masked.before);
            pass.inline(&masked.with.body, index)
        })
    });
    let results = pass
        .builder()
        .plain_with(axes, body, vec![Output::Into(base)]);
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks.add(
        statement.site,
        "the condition on its column is tested at each element",
    );
    true
}
