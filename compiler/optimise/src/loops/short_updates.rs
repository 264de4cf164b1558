//! Writes out the updates of a few components in a `for` loop that stays one.
//!
//!     for (i ..) { s = norm(a[i]); r[i,0:3] = a[i] / s; }   ==>   for (i ..) { ..; r[i,0] = a[i,0] / s; r[i,1] = ..; r[i,2] = ..; }
//!
//! Always legal, as all the elements are computed before any is stored. Pays as the loop then updates only elements, and may
//! have lanes.

use itertools::Itertools;
use saccade_analysis::Loop;
use saccade_ir::*;
use saccade_schedule::{Context, Kind};

use crate::pass::{self, Pass, Rule};

pub fn unroll(function: &mut Function, context: &mut Context) -> bool {
    let rule = Rule::step(Kind::Scalarise, |pass, own| {
        has_only_short_updates(own, pass.values) && unroll_all(pass, own)
    });
    pass::apply_where(function, context, has_only_short_updates, &[rule])
}

fn as_short_update<'a>(statement: &'a Statement, values: &Values) -> Option<&'a With> {
    let Op::With(with) = &statement.op else {
        return None;
    };
    let is_short = values
        .static_volume(&with.axes)
        .is_some_and(|count| (1..=cost::FEW).contains(&count));
    let updates = with.outputs.iter().any(|output| output.is_array())
        && with
            .outputs
            .iter()
            .all(|output| matches!(output, Output::Into(_) | Output::Fold(..)))
        && with
            .body
            .results
            .iter()
            .all(|&element| !values.ty(element).is_counted());
    (is_short && updates && !with.body.has_loop() && !with.body.has_call()).then_some(with)
}

fn has_only_short_updates(statement: &Statement, values: &Values) -> bool {
    Loop::of(statement).is_some_and(|root| {
        root.body.has_loop()
            && !root
                .body
                .any(&|own| own.op.is_loop() && as_short_update(own, values).is_none())
    })
}

fn unroll_all<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let (values, mut updates) = (pass.values, Vec::new());
    statement.walk(&mut |own| {
        updates.extend(as_short_update(own, values).map(|with| (own.results[0], with)))
    });
    pass.locally(|pass| {
        for (first, with) in updates {
            pass.replace(first, move |pass, own| {
                let results = by_elements(pass, with);
                pass.copier.bind_all(&own.results, &results);
            });
        }
        pass.copy(statement);
    });
    pass.remarks.add(
        statement.site,
        "its updates of a few components are unrolled",
    );
    true
}

fn by_elements<'a>(pass: &mut Pass<'a>, with: &'a With) -> Vec<Value> {
    let (values, fuses, corner) = (
        pass.values,
        pass.settings.fuses(),
        pass.copier.axes(&with.axes),
    );
    let lengths = with
        .axes
        .iter()
        .map(|&axis| 0..values.static_length(axis).expect("it is short"));
    let mut computed = Vec::new();
    for offsets in lengths.multi_cartesian_product() {
        let place = |(axis, offset): (&Axis, i64)| pass.builder().plus(axis.lower, offset);
        let index = corner.iter().zip(offsets).map(place).collect_vec();
        computed.push((pass.inline(&with.body, &index), index));
    }
    let finish = |(at, &output): (usize, &Output)| {
        let mut result = pass.copier.value(output.operand().expect("none is fresh"));
        for (elements, index) in &computed {
            result = match output {
                Output::Fold(op, _) => pass.builder().fold_in(op, result, elements[at], fuses),
                _ => pass.builder().update(result, index, elements[at]),
            };
        }
        result
    };
    with.outputs.iter().enumerate().map(finish).collect()
}
