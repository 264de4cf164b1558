//! Joins the folds along the rows of an array with the with-loop that then goes along those rows again.
//!
//!     s = { [i] -> sum(a[i]) }; { [i,j] -> a[i,j] / s[i] }   ==>   { [i] -> a[i] / sum(a[i]) }
//!
//! The with-loops share their leading axes. Legal when each but the last is read only by later ones, at their own index on those
//! axes, and may wait for the last. Pays as a row is still in the first cache when it is read again, and the arrays between are
//! stored only a row at a time.

use itertools::Itertools;
use saccade_ir::*;
use saccade_schedule::{Context, Kind};

use crate::pass::{self, Pass, Rule};
use crate::timeline::Timeline;

const MOST_MEMBERS: usize = 8;

pub fn fuse_rows(function: &mut Function, context: &mut Context) -> bool {
    let is_candidate = |own: &Statement, values: &Values| as_last(own, values).is_some();
    let has_nested_fold =
        |own: &Statement| matches!(&own.op, Op::With(with) if with.body.has_loop());
    function.body.any(&has_nested_fold)
        && pass::apply_where(
            function,
            context,
            is_candidate,
            &[Rule::step(Kind::Fuse, join)],
        )
}

fn as_member<'a>(statement: &'a Statement, values: &Values) -> Option<&'a With> {
    let Op::With(with) = &statement.op else {
        return None;
    };
    let is_new = |(output, &element): (&Output, &Value)| {
        *output == Output::Fresh && !values.ty(element).is_counted()
    };
    let fits = !statement.results.is_empty()
        && with.outputs.iter().zip(&with.body.results).all(is_new)
        && !with.body.has_call()
        && statement.effect() == Effect::None;
    fits.then_some(with)
}

fn as_last<'a>(statement: &'a Statement, values: &Values) -> Option<&'a With> {
    as_member(statement, values).filter(|with| {
        matches!(with.axes[..], [_, .., row] if values.may_reach(row, cost::LONGEST_LIST + 1))
            && !with.body.has_loop()
    })
}

/// The selections from arrays that are older than the with-loop, with whether each is within its own row.
fn selections(with: &With, depth: usize) -> Vec<(&Statement, Value, bool)> {
    let (inside, mut found) = (with.body.defined(), Vec::new());
    with.body.walk(&mut |read| {
        if let Op::Pure(Expr::Sel(array, at)) = &read.op
            && !inside.contains(array)
        {
            found.push((read, *array, at.starts_with(&with.body.params[..depth])));
        }
    });
    found
}

struct Group<'a> {
    /// How many axes they share.
    depth: usize,
    /// In order, but for the last.
    members: Vec<(&'a Statement, &'a With)>,
}

impl<'a> Group<'a> {
    fn ending(last: &'a Statement, timeline: &Timeline<'a>, values: &Values) -> Option<Self> {
        let with = as_last(last, values)?;
        let (depth, end) = (with.axes.len() - 1, timeline.maker(last.results[0])?);
        let mut members = vec![(last, with)];
        let mut reads = selections(with, depth);
        let mut before = end;
        while members.len() < MOST_MEMBERS {
            let makers = reads.iter().filter_map(|read| timeline.maker(read.1));
            let Some(number) = makers.filter(|&number| number < before).max() else {
                break;
            };
            before = number;
            let statement = timeline.moments[number].statement;
            let is_private = |&array: &Value| {
                let own = reads
                    .iter()
                    .filter(|read| read.1 == array && read.2)
                    .count();
                timeline
                    .users(array)
                    .is_some_and(|users| users.len() == own)
            };
            let Some(own) = as_member(statement, values) else {
                continue;
            };
            if own.axes.starts_with(&with.axes[..depth])
                && timeline.moments[number].parent == timeline.moments[end].parent
                && statement.results.iter().all(is_private)
                && timeline.may_wait(number, end)
                && goes_along_rows(own, depth, values)
            {
                members.push((statement, own));
                reads.extend(selections(own, depth));
            }
        }
        members.reverse();
        let group = Self { depth, members };
        group.reads_a_row_again(values).then_some(group)
    }

    fn reads_a_row_again(&self, values: &Values) -> bool {
        let rows = |with: &With| {
            let own = selections(with, self.depth).into_iter();
            own.filter(|read| read.2 && values.extents(read.1).len() > self.depth)
                .map(|read| read.1)
                .unique()
                .collect_vec()
        };
        let readers = self
            .members
            .iter()
            .flat_map(|member| rows(member.1))
            .counts();
        let mut folds = self
            .members
            .iter()
            .filter(|member| member.1.body.has_loop());
        folds.any(|fold| rows(fold.1).iter().any(|array| readers[array] > 1))
    }
}

/// Whether its loops read matrices only at its own row. Any other may be a contraction, or a fold down columns.
fn goes_along_rows(with: &With, depth: usize, values: &Values) -> bool {
    let is_of_row = |read: &(&Statement, Value, bool)| read.2 || values.extents(read.1).len() == 1;
    !with.body.has_loop()
        || with.axes.len() == depth && selections(with, depth).iter().all(is_of_row)
}

fn join<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some(Group { depth, members }) = Group::ending(statement, &pass.timeline(), pass.values)
    else {
        return false;
    };
    let made = members
        .iter()
        .flat_map(|member| &member.0.results)
        .collect_vec();
    let last = members[members.len() - 1].1;
    let axes = pass.copier.axes(&last.axes);
    let body = pass.locally(|pass| {
        pass.over(&axes[..depth], |pass, index| {
            let mut parts = Vec::new();
            for &(member, with) in &members {
                for (read, array, _) in selections(with, depth) {
                    if let Some(position) = made.iter().position(|own| **own == array) {
                        read_from_part(pass, read, parts[position], depth);
                    }
                }
                pass.builder().site = member.site;
                parts.extend(part(pass, with, index));
            }
            parts.split_off(made.len() - last.outputs.len())
        })
    });
    let with = With {
        axes: axes[..depth].to_vec(),
        body,
        outputs: last.outputs.clone(),
        combine: None,
    };
    let cells = vec![vec![axes[depth].upper]; last.outputs.len()];
    let results = pass.builder().with(with, &cells);
    pass.bind_with_types(statement, &results);
    for (member, _) in members.iter().dropping_back(1) {
        let remark = "computed for each row, just before the row is read again";
        pass.remarks.add_about(Topic::Fused, member.site, remark);
    }
    true
}

/// What the with-loop makes at an index of its leading axes.
fn part<'a>(pass: &mut Pass<'a>, with: &'a With, index: &[Value]) -> Vec<Value> {
    let rest = pass.copier.axes(&with.axes[index.len()..]);
    if rest.is_empty() {
        return pass.inline(&with.body, index);
    }
    let body = pass.over(&rest, |pass, own| {
        pass.inline(&with.body, &[index, own].concat())
    });
    pass.builder().plain_with(rest, body, with.outputs.clone())
}

fn read_from_part<'a>(pass: &mut Pass<'a>, read: &'a Statement, part: Value, depth: usize) {
    pass.replace(read.results[0], move |pass, read| {
        let Op::Pure(Expr::Sel(_, at)) = &read.op else {
            unreachable!("it is a selection")
        };
        let index = pass.copier.values(&at[depth..]);
        let element = pass.builder().sel(part, &index);
        pass.copier.bind(read.results[0], element);
    });
}
