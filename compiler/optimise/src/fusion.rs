//! Fusion: with-loops over one box become one, with the results of all.
//!
//!     e = exp(x); total = sum(e); top = maxval(x);   ==>   one loop that reads x once
//!
//! The earlier with-loop moves down to the later one. Legal when only arithmetic in between needs it, the later one reads its
//! arrays only at the same index, and it crosses nothing that folding could not. Pays when the two share an array,
//! or the lines of a matrix that their elements fold.

use itertools::Itertools;
use saccade_ir::*;
use saccade_schedule::{Context, Gate, Kind};

use crate::pass::{Pass, own_reads};
use crate::timeline::Timeline;

/// A larger body runs out of registers, and has too many streams for the prefetcher.
pub const LARGEST_BODY: usize = 120;
pub const MOST_OUTPUTS: usize = 6;
/// How many earlier groups a with-loop tries to join.
const WINDOW: usize = 8;

/// With-loops that will run as one, at the place of the last.
#[derive(Default)]
struct Group {
    members: Vec<usize>,
    /// The arithmetic on their results that has come since, and moves down with them.
    followers: Vec<usize>,
    /// The arrays that the members read or make.
    arrays: Vec<Value>,
}

pub fn fuse(function: &mut Function, context: &mut Context) -> bool {
    let timeline = Timeline::of(function);
    let planner = Planner {
        timeline: &timeline,
        values: &function.values,
        gate: context.gate,
    };
    let mut groups = Vec::new();
    planner.region(&function.body, &mut 0, &mut groups);
    groups.retain(|group| group.members.len() > 1);
    let mut pass = Pass::new(function, context.settings, &[]);
    for group in &groups {
        let members = planner.statements(group).collect_vec();
        for member in &members {
            pass.replace(member.results[0], |pass, moved| {
                pass.remarks.add_about(
                    Topic::Fused,
                    moved.site,
                    "fused with a later with-loop over the same indices",
                )
            });
        }
        let last = group.members[group.members.len() - 1];
        let followers = group.followers.iter().filter(|&&number| number < last);
        let followers = followers
            .map(|&number| timeline.moments[number].statement)
            .collect_vec();
        followers
            .iter()
            .for_each(|follower| pass.replace(follower.results[0], |_, _| {}));
        pass.replace(members[members.len() - 1].results[0], move |pass, _| {
            build(pass, &members);
            followers.iter().for_each(|follower| pass.copy(follower));
        });
    }
    !groups.is_empty() && pass.finish().install(function, context)
}

struct Planner<'t, 'a> {
    timeline: &'t Timeline<'a>,
    values: &'a Values,
    gate: &'a Gate,
}

impl<'a> Planner<'_, 'a> {
    /// `next` is the number of the region's first statement, and ends as the one after its last.
    fn region(&self, region: &'a Region, next: &mut usize, closed: &mut Vec<Group>) {
        let mut open: Vec<Group> = Vec::new();
        for statement in &region.statements {
            let number = *next;
            *next += 1;
            statement
                .op
                .regions()
                .for_each(|inner| self.region(inner, next, closed));
            let mut used = Vec::new();
            statement.for_each_use(&mut |value| used.push(value));
            let arrays = used
                .iter()
                .chain(&statement.results)
                .copied()
                .filter(|&value| self.values.ty(value).is_counted())
                .collect_vec();
            let joined = self.as_member(statement).map(|with| {
                let found = open
                    .iter()
                    .rposition(|group| self.can_join(group, number, with, &arrays));
                found.map_or(Group::default(), |at| open.remove(at))
            });
            statement.walk(&mut |inner| {
                used.extend(
                    inner
                        .results
                        .iter()
                        .flat_map(|&result| self.values.extents(result)),
                )
            });
            let is_needed =
                |group: &Group| self.results(group).any(|result| used.contains(&result));
            // Storing a fold's result need not wait for the loop, so it may move down as arithmetic does.
            let stores_a_result = matches!(statement.op, Op::Pure(Expr::Update(array, _, new))
                if !self.values.ty(new).is_counted() && !open.iter().any(|group| group.arrays.contains(&array)));
            if is_arithmetic(statement)
                && (arrays.is_empty() || stores_a_result)
                && let Ok(group) = open
                    .iter_mut()
                    .filter(|group| is_needed(group))
                    .exactly_one()
            {
                group.followers.push(number);
                continue;
            }
            // A group whose result is needed here can move no further down.
            closed.extend(open.extract_if(.., |group| is_needed(group)));
            if let Some(mut group) = joined {
                group.members.push(number);
                group.arrays.extend(arrays);
                open.push(group);
                closed.extend(open.drain(..open.len().saturating_sub(WINDOW)));
            }
        }
        closed.extend(open);
    }

    fn statements(&self, group: &Group) -> impl Iterator<Item = &'a Statement> {
        group
            .members
            .iter()
            .map(|&number| self.timeline.moments[number].statement)
    }

    fn moved(&self, group: &Group) -> impl Iterator<Item = &'a Statement> {
        let numbers = group.members.iter().chain(&group.followers);
        numbers.map(|&number| self.timeline.moments[number].statement)
    }

    fn results(&self, group: &Group) -> impl Iterator<Item = Value> {
        self.moved(group).flat_map(|own| &own.results).copied()
    }

    fn as_member(&self, statement: &'a Statement) -> Option<&'a With> {
        let Op::With(with) = &statement.op else {
            return None;
        };
        let is_plain = |(output, &element): (&Output, &Value)| {
            matches!(output, Output::Fresh | Output::Fold(..))
                && !self.values.ty(element).is_counted()
        };
        let fits = !statement.results.is_empty()
            && with.outputs.iter().zip(&with.body.results).all(is_plain)
            && (!with.body.has_loop() || inner_fold(with).is_some())
            && !with.body.has_call()
            && statement.effect() == Effect::None;
        fits.then_some(with)
    }

    fn can_join(&self, group: &Group, number: usize, with: &With, arrays: &[Value]) -> bool {
        let bodies = self
            .statements(group)
            .flat_map(|member| member.op.regions())
            .collect_vec();
        let first = self.timeline.moments[group.members[0]].statement;
        let sites = [group.members[group.members.len() - 1], number]
            .map(|own| self.timeline.moments[own].statement.site);
        if !matches!(&first.op, Op::With(other) if other.axes == with.axes) {
            self.gate.refuse(Kind::Fuse, &sites, "their indices differ");
            return false;
        }
        let results = self.results(group).collect_vec();
        let mut uses = 0;
        self.timeline.moments[number]
            .statement
            .for_each_use(&mut |value| uses += usize::from(results.contains(&value)));
        let crossed = self.timeline.between(group.members[0], number);
        let obstacle = if uses
            != results
                .iter()
                .map(|&array| own_reads(with, array, self.values).len())
                .sum::<usize>()
        {
            "the second needs more of the first than its element at the same index"
        } else if self.timeline.has_barrier(&crossed)
            || self.timeline.has_effect(&crossed) && self.moved(group).any(Statement::may_fail)
        {
            "an effect lies between them"
        } else if group
            .arrays
            .iter()
            .any(|&array| self.timeline.is_consumed(array, &crossed))
        {
            "an array is updated between them"
        } else {
            let outputs: usize = self.statements(group).map(|own| own.results.len()).sum();
            let Op::With(earlier) = &first.op else {
                unreachable!("only with-loops are fused")
            };
            let shares = match [&**earlier, with].map(inner_fold) {
                [None, None] => arrays.iter().any(|array| group.arrays.contains(array)),
                [Some(a), Some(b)] if a.axes == b.axes => {
                    let [old, new] =
                        [(&**earlier, a), (with, b)].map(|(outer, fold)| lines(outer, fold));
                    // A second fold down columns that waits for the first would keep both from going along the rows.
                    new.iter()
                        .any(|line| old.contains(line) && (uses == 0 || line.1 == 0))
                }
                _ => false,
            };
            let pays = shares
                && bodies.iter().map(|body| body.size()).sum::<usize>() + with.body.size()
                    <= LARGEST_BODY
                && outputs + with.outputs.len() <= MOST_OUTPUTS;
            return self.gate.decide(Kind::Fuse, &sites, pays);
        };
        self.gate.refuse(Kind::Fuse, &sites, obstacle);
        false
    }
}

/// The only loop in a vector's elements, if that is a fold. No contraction is a vector.
fn inner_fold(with: &With) -> Option<&With> {
    let inner = with.body.statements.iter().filter(|own| own.has_loop());
    match &inner.exactly_one().ok()?.op {
        Op::With(fold)
            if with.axes.len() == 1
                && !fold.body.has_loop()
                && fold
                    .outputs
                    .iter()
                    .all(|own| matches!(own, Output::Fold(..))) =>
        {
            Some(fold)
        }
        _ => None,
    }
}

/// The matrices that the fold reads a line of, each with the axis that picks the line.
fn lines(outer: &With, fold: &With) -> Vec<(Value, usize)> {
    let line = |read: &Statement| match &read.op {
        Op::Pure(Expr::Sel(array, at)) if at.contains(&fold.body.params[0]) => Some((
            *array,
            at.iter().position(|&own| own == outer.body.params[0])?,
        )),
        _ => None,
    };
    fold.body.statements.iter().filter_map(line).collect()
}

/// A branch counts, such as the test whether a sum has overflowed.
fn is_arithmetic(statement: &Statement) -> bool {
    let is_other = |own: &Statement| !matches!(own.op, Op::Pure(_) | Op::If { .. } | Op::Check(_));
    !statement.results.is_empty()
        && !is_other(statement)
        && !statement.op.regions().any(|arm| arm.any(&is_other))
}

fn build<'a>(pass: &mut Pass<'a>, members: &[&'a Statement]) {
    let withs = members.iter().map(|member| match &member.op {
        Op::With(with) => &**with,
        _ => unreachable!("only with-loops are fused"),
    });
    let withs = withs.collect_vec();
    let axes = pass.copier.axes(&withs[0].axes);
    let outputs = withs
        .iter()
        .flat_map(|with| &with.outputs)
        .map(|&output| pass.copier.output(output))
        .collect_vec();
    let results = members
        .iter()
        .flat_map(|member| member.results.iter().copied())
        .collect_vec();
    let body = pass.over(&axes, |pass, index| {
        let mut elements = Vec::new();
        for with in &withs {
            for (&array, &element) in results.iter().zip(&elements) {
                own_reads(with, array, pass.values)
                    .into_iter()
                    .for_each(|read| pass.replace_by(read, element));
            }
            elements.extend(pass.inline(&with.body, index));
        }
        elements
    });
    let fused = pass.builder().plain_with(axes, body, outputs);
    pass.copier.bind_all(&results, &fused);
}
