//! Runs the iterations of a `for` loop in vector lanes. Their stores wait for the end of the body, as a sweep's must.

use itertools::Itertools;
use saccade_analysis::{Append, Dependences, Loop, Role, Scans, Stride, Variance};
use saccade_ir::*;

use super::Independent;
use crate::lowering::Lowering;
use crate::schedule::{Setting, fits_lanes, vectors_per_iteration};

pub fn pays(root: Loop, scans: &Scans, dependences: &Dependences, values: &Values) -> bool {
    let (accesses, body) = (&dependences.accesses, root.body);
    let is_append = |statement: &Statement| {
        scans
            .appends
            .iter()
            .any(|append| std::ptr::eq(append.update, statement))
    };
    let can_wait = |write: &saccade_analysis::Access| {
        let is_outermost = std::ptr::eq(write.statement, &body.statements[write.position]);
        write.is_of_element(values)
            && (is_outermost || is_append(write.statement) && write.subscripts.len() == 1)
            && !accesses.of_variable(write.variable).any(|later| {
                !later.writes
                    && later.number > write.number
                    && dependences.may_meet_together(write, later)
            })
    };
    // A branch hands on an unchanged array for the sake of its checks, and lanes cannot each choose one.
    let chooses_an_array = |statement: &Statement| {
        let is_version = |&result: &Value| accesses.variable_of(result).is_some();
        let is_own = |append: &Append| std::ptr::eq(append.choice, statement);
        matches!(statement.op, Op::If { .. })
            && statement.results.iter().any(is_version)
            && !scans.appends.iter().any(is_own)
    };
    if scans
        .roles
        .iter()
        .any(|role| matches!(role, Role::Accumulated(_)))
        || body.any(&chooses_an_array)
        || !accesses
            .list
            .iter()
            .filter(|access| access.writes)
            .all(can_wait)
    {
        return false;
    }
    // Lanes differ in their running totals as they do in the index.
    let scanned = scans
        .roles
        .iter()
        .positions(|role| matches!(role, Role::Scanned(_)))
        .map(|at| root.carried()[at]);
    let variance = Variance::of(
        body,
        &[root.index()].into_iter().chain(scanned).collect_vec(),
        values,
    );
    let mut rest = body.clone();
    rest.walk_mut(&mut |statement| {
        statement
            .results
            .retain(|&result| accesses.variable_of(result).is_none())
    });
    let mut scattered = 0;
    body.walk(&mut |statement| {
        if let Op::Pure(Expr::Sel(array, subscripts) | Expr::Update(array, subscripts, _)) =
            &statement.op
            && !is_append(statement)
        {
            let follows_a_total = subscripts.iter().any(|&at| variance.mask(at) > 1);
            scattered += u64::from(
                follows_a_total || variance.stride_in(*array, subscripts, 0) == Stride::Scattered,
            );
        }
    });
    let has_inner_lanes = body.any(&|statement| matches!(statement.op, Op::With(_)));
    fits_lanes(&rest, values, &|value| variance.mask(value) != 0).is_ok()
        && values.may_reach(root.axis, cost::FEW)
        && (scattered == 0
            || !has_inner_lanes && body.cycles(values) >= (cost::SCATTERED_CYCLES + 1) * scattered)
}

impl<'a> Independent<'a> {
    pub(super) fn in_lanes(
        &self,
        lowering: &mut Lowering<'a>,
        part: Axis,
        whole: Axis,
        mut carried: Vec<Value>,
        rooms: &[Value],
    ) -> Vec<Value> {
        let (root, scanned) = (self.root, self.scanned());
        let reduced = self
            .scans
            .roles
            .iter()
            .enumerate()
            .filter_map(|(at, role)| {
                if let Role::Reduced(op) = role {
                    Some((at, *op))
                } else {
                    None
                }
            })
            .collect_vec();
        let folds = scanned
            .iter()
            .chain(&reduced)
            .map(|&(at, op)| (op, carried[at]))
            .collect_vec();
        let mut arguments = carried.clone();
        for &(at, op) in &reduced {
            let builder = lowering.builder();
            arguments[at] = builder.identity(op, builder.element(carried[at]));
        }
        // The steps of a scan wait for each other anyway.
        let unroll = if scanned.is_empty() {
            // Without threads, it is a loop over what the caches hold.
            let setting = if self.not_parallel.is_some() {
                lowering.setting.max(Setting::Nested)
            } else {
                lowering.setting
            };
            vectors_per_iteration(
                root.body,
                lowering.source(),
                reduced.len(),
                setting,
                lowering.settings.machine,
            )
        } else {
            1
        };
        let stepping = Stepping {
            unroll,
            recurs: lowering.setting != Setting::Outermost || root.body.size() <= 40,
            ..Stepping::PLAIN
        };
        lowering.builder().site = root.site();
        let totals = lowering.sweep(part, whole, folds, stepping, &|lowering, index| {
            lowering.builder().assume_within(index, whole);
            let (mut arguments, mut elements) = (arguments.clone(), Vec::new());
            if !scanned.is_empty() {
                elements = lowering.within(Setting::Nested, |lowering| {
                    self.scan_terms(lowering, index, &arguments)
                });
            }
            for (fold, (&(at, _), &term)) in scanned.iter().zip(&elements).enumerate() {
                let ty = lowering.builder().ty(term).clone();
                arguments[at] = lowering.memory(Memory::Running(fold, term), ty);
            }
            lowering
                .copier
                .bind_all(&root.body.params, &[&[index], &arguments[..]].concat());
            lowering.within(Setting::Nested, |lowering| {
                self.iteration_in_lanes(lowering, rooms)
            });
            elements.extend(
                reduced
                    .iter()
                    .map(|&(at, _)| lowering.copier.value(root.body.results[at])),
            );
            elements
        });
        scanned
            .iter()
            .chain(&reduced)
            .zip(totals)
            .for_each(|(&(at, _), total)| carried[at] = total);
        carried
    }

    fn iteration_in_lanes(&self, lowering: &mut Lowering<'a>, rooms: &[Value]) {
        let (mut stores, mut appends) = (Vec::new(), Vec::new());
        for statement in &self.root.body.statements {
            lowering.builder().site = statement.site;
            let appended = self
                .scans
                .appends
                .iter()
                .filter(|append| std::ptr::eq(append.choice, statement))
                .collect_vec();
            match &statement.op {
                Op::Pure(Expr::Update(array, subscripts, new)) if self.versions.contains(array) => {
                    let buffer = lowering.copier.value(*array);
                    stores.push((
                        buffer,
                        lowering.copier.values(subscripts),
                        lowering.copier.value(*new),
                    ));
                    lowering.copier.bind(statement.results[0], buffer);
                }
                _ if !appended.is_empty() => {
                    appends.extend(self.appending_branch(lowering, &appended, rooms))
                }
                _ => lowering.statement(statement),
            }
        }
        stores
            .into_iter()
            .for_each(|(buffer, index, element)| lowering.store(buffer, index, element));
        appends
            .into_iter()
            .for_each(|append| lowering.builder().push(Op::Memory(append), Vec::new()));
    }

    /// Builds an `If` without its appends, and gives those.
    fn appending_branch(
        &self,
        lowering: &mut Lowering<'a>,
        appends: &[&Append<'a>],
        rooms: &[Value],
    ) -> Vec<Memory> {
        let (choice, values) = (appends[0].choice, lowering.source());
        let Op::If {
            condition,
            then,
            otherwise,
        } = &choice.op
        else {
            unreachable!("a branch appends")
        };
        let scalars = choice
            .results
            .iter()
            .positions(|result| !self.versions.contains(result))
            .collect_vec();
        let condition = lowering.copier.value(*condition);
        let results = lowering.branching(condition, |lowering, truth| {
            let branch = if truth { then } else { otherwise };
            for statement in branch.statements.iter().filter(|own| {
                !appends
                    .iter()
                    .any(|append| std::ptr::eq(append.update, *own))
            }) {
                lowering.builder().site = statement.site;
                lowering.statement(statement);
            }
            let mut results = scalars
                .iter()
                .map(|&at| lowering.copier.value(branch.results[at]))
                .collect_vec();
            for append in appends {
                let Op::Pure(Expr::Update(_, _, new)) = append.update.op else {
                    unreachable!("an element is appended")
                };
                results.push(if append.truth == truth {
                    let new = lowering.copier.value(new);
                    lowering.narrowed(new)
                } else {
                    lowering.builder().undefined(values.ty(new).clone())
                });
            }
            results
        });
        scalars
            .iter()
            .zip(&results)
            .for_each(|(&at, &result)| lowering.copier.bind(choice.results[at], result));
        let scanned = self.scanned();
        let lowered = |(append, &element): (&&Append, &Value)| {
            let fold = scanned.iter().position(|&(at, _)| at == append.counter);
            Memory::Append(saccade_ir::Append {
                buffer: lowering.copier.value(self.root.carried()[append.array]),
                fold: fold.expect("the counter is a scan"),
                offset: lowering.copier.form(&append.offset),
                element,
                condition: if append.truth {
                    condition
                } else {
                    lowering.builder().not(condition)
                },
                room: rooms[append.array],
            })
        };
        appends
            .iter()
            .zip(&results[scalars.len()..])
            .map(lowered)
            .collect()
    }
}
