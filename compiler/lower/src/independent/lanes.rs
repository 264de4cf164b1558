//! Runs the iterations of a `for` loop in vector lanes. Their stores wait for the end of the body, as a sweep's must.

use itertools::Itertools;
use saccade_analysis::{Append, Dependences, Loop, Role, Scans, Stride, Variance};
use saccade_ir::*;

use super::Independent;
use crate::lowering::Lowering;
use crate::schedule::{Setting, fits_lanes, vectors_per_iteration};

/// Gathering or scattering an element costs about as much as this many cycles of arithmetic save.
const CYCLES_PER_SCATTERED: u64 = 3;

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
    if scans
        .roles
        .iter()
        .any(|role| matches!(role, Role::Accumulated(_)))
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
        && values
            .static_length(root.axis)
            .is_none_or(|length| length >= 4)
        && (scattered == 0
            || !has_inner_lanes && body.cycles(values) >= (CYCLES_PER_SCATTERED + 1) * scattered)
}

impl<'a> Lowering<'a> {
    pub(super) fn in_lanes(
        &mut self,
        own: &Independent<'a>,
        part: Axis,
        whole: Axis,
        mut carried: Vec<Value>,
        rooms: &[Value],
    ) -> Vec<Value> {
        let (root, scanned) = (own.root, own.scanned());
        let reduced = own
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
            let builder = self.builder();
            arguments[at] = builder.identity(op, builder.element(carried[at]));
        }
        // The steps of a scan wait for each other anyway.
        let unroll = if scanned.is_empty() {
            // Without threads, it is a loop over what the caches hold.
            let setting = if own.not_parallel.is_some() {
                self.setting.max(Setting::Nested)
            } else {
                self.setting
            };
            vectors_per_iteration(root.body, reduced.len(), setting, self.settings.machine)
        } else {
            1
        };
        let stepping = Stepping {
            unroll,
            recurs: self.setting != Setting::Outermost || root.body.size() <= 40,
            ..Stepping::PLAIN
        };
        self.builder().site = root.site();
        let totals = self.sweep(part, whole, folds, stepping, &|this, index| {
            this.builder().assume_within(index, whole);
            let (mut arguments, mut elements) = (arguments.clone(), Vec::new());
            if !scanned.is_empty() {
                elements = this.within(Setting::Nested, |this| {
                    this.scan_terms(own, index, &arguments)
                });
            }
            for (fold, (&(at, _), &term)) in scanned.iter().zip(&elements).enumerate() {
                let ty = this.builder().ty(term).clone();
                arguments[at] = this.memory(Memory::Running(fold, term), ty);
            }
            this.copier
                .bind_all(&root.body.params, &[&[index], &arguments[..]].concat());
            this.within(Setting::Nested, |this| this.iteration_in_lanes(own, rooms));
            elements.extend(
                reduced
                    .iter()
                    .map(|&(at, _)| this.copier.value(root.body.results[at])),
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

    fn iteration_in_lanes(&mut self, own: &Independent<'a>, rooms: &[Value]) {
        let (mut stores, mut appends) = (Vec::new(), Vec::new());
        for statement in &own.root.body.statements {
            self.builder().site = statement.site;
            let appended = own
                .scans
                .appends
                .iter()
                .filter(|append| std::ptr::eq(append.choice, statement))
                .collect_vec();
            match &statement.op {
                Op::Pure(Expr::Update(array, subscripts, new)) if own.versions.contains(array) => {
                    let buffer = self.copier.value(*array);
                    stores.push((
                        buffer,
                        self.copier.values(subscripts),
                        self.copier.value(*new),
                    ));
                    self.copier.bind(statement.results[0], buffer);
                }
                _ if !appended.is_empty() => {
                    appends.extend(self.appending_branch(own, &appended, rooms))
                }
                _ => self.statement(statement),
            }
        }
        stores
            .into_iter()
            .for_each(|(buffer, index, element)| self.store(buffer, index, element));
        appends
            .into_iter()
            .for_each(|append| self.builder().push(Op::Memory(append), Vec::new()));
    }

    /// Builds an `If` without its appends, and gives those.
    fn appending_branch(
        &mut self,
        own: &Independent<'a>,
        appends: &[&Append<'a>],
        rooms: &[Value],
    ) -> Vec<Memory> {
        let (choice, values) = (appends[0].choice, self.source());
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
            .positions(|result| !own.versions.contains(result))
            .collect_vec();
        let condition = self.copier.value(*condition);
        let results = self.branching(condition, |this, truth| {
            let branch = if truth { then } else { otherwise };
            for statement in branch.statements.iter().filter(|own| {
                !appends
                    .iter()
                    .any(|append| std::ptr::eq(append.update, *own))
            }) {
                this.builder().site = statement.site;
                this.statement(statement);
            }
            let mut results = scalars
                .iter()
                .map(|&at| this.copier.value(branch.results[at]))
                .collect_vec();
            for append in appends {
                let Op::Pure(Expr::Update(_, _, new)) = append.update.op else {
                    unreachable!("an element is appended")
                };
                results.push(if append.truth == truth {
                    let new = this.copier.value(new);
                    this.narrowed(new)
                } else {
                    this.builder().undefined(values.ty(new).clone())
                });
            }
            results
        });
        scalars
            .iter()
            .zip(&results)
            .for_each(|(&at, &result)| self.copier.bind(choice.results[at], result));
        let scanned = own.scanned();
        let lowered = |(append, &element): (&&Append, &Value)| {
            let fold = scanned.iter().position(|&(at, _)| at == append.counter);
            Memory::Append(saccade_ir::Append {
                buffer: self.copier.value(own.root.carried()[append.array]),
                fold: fold.expect("the counter is a scan"),
                offset: self.copier.form(&append.offset),
                element,
                condition: if append.truth {
                    condition
                } else {
                    self.builder().not(condition)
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
