//! Runs the recurrences of independent lines side by side, as in a tridiagonal solve along each row.
//!
//!     for (i ..) { ..; for (j ..) x = f(x, a[i,j]); .. }   ==>   for each strip { for (i in strip) ..; for (j ..) for (i in strip) x[i] = f(x[i], a[i,j]); .. }
//!
//! The body is cut into *stages* at its recurrences, and each stage gets a loop of its own over the strip. What passes from one
//! stage or iteration to another is kept in a *slot*: an array with a further axis for the lines of the strip.
//!
//! Legal when no two lines access one element, so that their work may be interleaved in any way; each line keeps its own order.
//! Pays as the processor works on other lines while one waits, in vector lanes where the accesses allow.

mod columns;
mod plan;

use itertools::Itertools;
use saccade_analysis::Loop;
use saccade_ir::*;
use saccade_schedule::{Context, Kind};

use self::plan::{Plan, Stage};
use super::Nest;
use super::ahead;
use super::recurrence::idle_factor;
use super::scalar_loops::fits_registers;
use crate::pass::{self, Pass, Rule};

/// Lines that lie far apart in memory compete for the same sets of the cache, so there must not be too many.
const LINES: i64 = 16;

pub fn side_by_side(function: &mut Function, context: &mut Context) -> bool {
    let has_inner_for = |statement: &Statement| {
        statement.op.is_loop()
            && statement
                .op
                .regions()
                .flat_map(|body| &body.statements)
                .any(|inner| {
                    Loop::of(inner).is_some()
                        || inner.op.is_loop()
                            && columns::may_have_lines(statement, &function.values)
                })
    };
    if !function.body.any(&has_inner_for) {
        return false;
    }
    pass::apply(
        function,
        context,
        &[
            Rule::step(Kind::Forward, as_loops),
            Rule::step(Kind::Forward, columns::as_loops),
        ],
    );
    pass::apply(
        function,
        context,
        &[Rule::step(Kind::Forward, load_along_lines)],
    );
    pass::apply(function, context, &[Rule::step(Kind::Forward, sink)])
}

/// The innermost loops of a body that keep their order, over the same axis for all lines, if one of them mostly waits.
fn recurrences<'a>(pass: &Pass<'a>, body: &'a Region) -> Option<Vec<Loop<'a>>> {
    let values = pass.values;
    let mut inner = body.statements.iter().filter_map(Loop::of).peekable();
    let inside = inner.peek().map(|_| body.defined())?;
    let is_recurrence = |inner: &Loop<'a>| {
        let is_sequential = |nest: Nest<'a>| nest.dependences.scans(*inner, pass.settings).is_err();
        !inside.contains(&inner.axis.lower)
            && !inside.contains(&inner.axis.upper)
            && (pass.settings.tiny_blocks || values.may_reach(inner.axis, cost::SHORT_LOOP))
            && !inner.body.has_loop()
            && !inner.body.has_call()
            && inner.has_fixed_shapes(values)
            && !fits_registers(inner.statement, &inside, values)
            && Nest::of(pass, inner.statement).is_some_and(is_sequential)
    };
    let found = inner.filter(is_recurrence).collect_vec();
    if found.iter().any(|&inner| idle_factor(pass, inner) >= 2) {
        Some(found)
    } else {
        None
    }
}

/// Turns a with-loop over such lines into a `for` nest. One that makes no arrays gets lanes as it is.
fn as_loops<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let (Op::With(with), values) = (&statement.op, pass.values) else {
        return false;
    };
    let makes_arrays = with
        .body
        .statements
        .iter()
        .flat_map(|own| &own.results)
        .any(|&result| values.ty(result).is_counted());
    if !makes_arrays
        || with.outputs.iter().any(|output| *output != Output::Fresh)
        || values
            .static_length(with.axes[with.axes.len() - 1])
            .is_some_and(|lines| lines < cost::FEW)
        || statement.effect() != Effect::None
        || recurrences(pass, &with.body).is_none()
    {
        return false;
    }
    let (axes, mut arrays) = (pass.copier.axes(&with.axes), Vec::new());
    for &result in &statement.results {
        let ty = pass.copier.ty(result);
        arrays.push(pass.builder().expr(Expr::Unset, ty));
    }
    let results = pass.nest(&axes, Vec::new(), arrays, &|pass, index, arrays| {
        let cells = pass.without_rules(|pass| pass.inline(&with.body, index));
        arrays
            .into_iter()
            .zip(cells)
            .map(|(array, cell)| pass.builder().update(array, index, cell))
            .collect()
    });
    pass.copier.bind_all(&statement.results, &results);
    true
}

/// Side by side, the lines would load each element apart. What needs no recurrence is better done along each line first.
fn load_along_lines<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Some(found) = Loop::of(statement).and_then(|root| recurrences(pass, root.body)) else {
        return false;
    };
    let found = found
        .into_iter()
        .filter(|&inner| ahead::spares_loads(inner, pass.values))
        .collect_vec();
    if found.is_empty()
        || !Nest::of(pass, statement).is_some_and(|nest| nest.is_independent(pass.settings))
    {
        return false;
    }
    pass.locally(|pass| {
        for inner in found {
            pass.replace(inner.statement.results[0], move |pass, _| {
                ahead::compute_all_ahead(pass, inner)
            });
        }
        pass.copy(statement);
    });
    true
}

fn sink<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let is_long = |root: &Loop| values.may_reach(root.axis, cost::FEW);
    let Some(root) =
        Loop::of(statement).filter(|root| is_long(root) && root.has_fixed_shapes(values))
    else {
        return false;
    };
    let inner_loops = columns::inner_loops(pass, root).or_else(|| recurrences(pass, root.body));
    let Some((recurrences, nest)) =
        inner_loops.and_then(|found| Some((found, Nest::of(pass, statement)?)))
    else {
        return false;
    };
    let Some(plan) =
        Plan::new(&nest, &recurrences, values).filter(|_| nest.is_independent(pass.settings))
    else {
        return false;
    };
    let (all, inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    let lines = if pass.settings.tiny_blocks { 3 } else { LINES };
    let numbers = pass.builder().strips(all, lines);
    let results = pass.without_rules(|pass| {
        pass.repeat(numbers, inits, |pass, number, mut arrays| {
            pass.builder().declare_unordered();
            let strip = Strip {
                plan: &plan,
                all,
                lines: pass.builder().strip(all, lines, number),
            };
            for slot in &plan.slots {
                let mut extents = pass.copier.values(values.extents(slot.like));
                extents.insert(
                    if slot.has_lines_last {
                        extents.len()
                    } else {
                        0
                    },
                    pass.builder().index(lines),
                );
                arrays.push(
                    pass.builder()
                        .expr(Expr::Unset, Type::Array(values.element(slot.like), extents)),
                );
            }
            plan.stages
                .iter()
                .for_each(|stage| strip.stage(pass, stage, &mut arrays));
            pass.builder().site = root.site();
            arrays.truncate(root.inits.len());
            arrays
        })
    });
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks
        .add(root.site(), format!("runs {lines} lines side by side"));
    true
}

struct Strip<'s, 'n, 'a> {
    plan: &'s Plan<'n, 'a>,
    all: Axis,
    lines: Axis,
}

impl<'a> Strip<'_, '_, 'a> {
    /// `arrays` has the loop's variables, and then the slots.
    fn stage(&self, pass: &mut Pass<'a>, stage: &Stage<'a>, arrays: &mut [Value]) {
        let written = stage.written.iter().map(|&at| arrays[at]).collect_vec();
        let over_lines = |pass: &mut Pass<'a>, written: Vec<Value>| {
            pass.builder().site = self.plan.nest.root.site();
            pass.repeat(self.lines, written, |pass, line, written| {
                let mut arrays = arrays.to_vec();
                stage
                    .written
                    .iter()
                    .zip(written)
                    .for_each(|(&at, array)| arrays[at] = array);
                pass.locally(|pass| self.line(pass, stage, line, &mut arrays));
                stage.written.iter().map(|&at| arrays[at]).collect()
            })
        };
        let results = match stage.recurrence {
            None => over_lines(pass, written),
            Some(inner) => {
                let axis = pass.copier.axis(inner.axis);
                pass.builder().site = inner.site();
                pass.repeat(axis, written, |pass, index, written| {
                    pass.copier.bind(inner.index(), index);
                    let written = over_lines(pass, written);
                    pass.builder().site = inner.site();
                    written
                })
            }
        };
        stage
            .written
            .iter()
            .zip(results)
            .for_each(|(&at, array)| arrays[at] = array);
    }

    fn line(&self, pass: &mut Pass<'a>, stage: &Stage<'a>, line: Value, arrays: &mut [Value]) {
        let plan = self.plan;
        let (nest, variables) = (plan.nest, plan.nest.root.inits.len());
        pass.builder().assume_within(line, self.all);
        pass.copier.bind(nest.root.index(), line);
        let lane = pass.builder().sub(line, self.lines.lower);
        (0..variables).for_each(|variable| nest.bind_versions(pass, variable, arrays[variable]));
        pass.statements(stage.redone.iter().copied());
        for &scalar in &stage.loaded {
            let element = pass
                .builder()
                .sel(arrays[variables + plan.slot_of[&scalar]], &[lane]);
            pass.copier.bind(scalar, element);
        }
        for statement in stage.statements {
            pass.builder().site = statement.site;
            let slot = statement
                .results
                .first()
                .and_then(|result| plan.slot_of.get(result));
            match (&statement.op, slot) {
                (Op::Pure(Expr::Unset), Some(_)) if plan.is_in_slot(statement) => {}
                (Op::Pure(Expr::Update(_, at, new)), Some(&slot)) if plan.is_in_slot(statement) => {
                    let (index, new) = (pass.copier.values(at), pass.copier.value(*new));
                    let index = plan.slots[slot].place(lane, index);
                    arrays[variables + slot] =
                        pass.builder().update(arrays[variables + slot], &index, new);
                }
                _ => {
                    self.redirect_reads(pass, statement, lane, &arrays[variables..]);
                    pass.statement(statement);
                    for &result in &statement.results {
                        if let Some(variable) = nest.dependences.accesses.variable_of(result) {
                            arrays[variable] = pass.copier.value(result);
                        }
                    }
                }
            }
        }
        for &(slot, old) in &stage.stored {
            let new = pass.copier.value(old);
            arrays[variables + slot] =
                plan.slots[slot].store(pass.builder(), arrays[variables + slot], lane, new);
        }
    }

    /// Has the statement select from the slots, and take any other array that is in one as a view.
    fn redirect_reads(
        &self,
        pass: &mut Pass<'a>,
        statement: &'a Statement,
        lane: Value,
        slots: &[Value],
    ) {
        let (plan, values) = (self.plan, pass.values);
        statement.walk(&mut |read| {
            if let Op::Pure(Expr::Sel(array, at)) = &read.op
                && let Some(slot) = plan.read_from(read, *array)
            {
                let (array, slot) = (slots[slot], plan.slots[slot]);
                pass.replace(read.results[0], move |pass, read| {
                    let index = slot.place(lane, pass.copier.values(at));
                    let element = pass.builder().sel(array, &index);
                    pass.copier.bind(read.results[0], element);
                });
            }
        });
        for array in plan::whole_uses(statement, values) {
            if let Some(slot) = plan.read_from(statement, array) {
                let view = pass.builder().sel(slots[slot], &[lane]);
                pass.copier.bind(array, view);
            }
        }
    }
}
