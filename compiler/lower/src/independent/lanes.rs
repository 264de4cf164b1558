//! Runs the iterations of a `for` loop in vector lanes. Their stores wait for the end of the body, as a sweep's must.

use itertools::Itertools;
use saccade_analysis::{Dependences, Loop, Role, Stride, Variance};
use saccade_ir::*;

use super::Independent;
use crate::lowering::Lowering;
use crate::schedule::{Setting, fits_lanes};

/// Gathering or scattering an element costs about as much as this many cycles of arithmetic save.
const CYCLES_PER_SCATTERED: u64 = 3;

pub fn pays(root: Loop, roles: &[Role], dependences: &Dependences, values: &Values) -> bool {
    let (accesses, body) = (&dependences.accesses, root.body);
    let can_wait = |write: &saccade_analysis::Access| {
        write.is_of_element(values)
            && std::ptr::eq(write.statement, &body.statements[write.position])
            && !accesses.of_variable(write.variable).any(|later| {
                later.number > write.number && dependences.may_meet_together(write, later)
            })
    };
    if roles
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
    let variance = Variance::of(body, &body.params[..1], values);
    let is_store = |statement: &Statement| matches!(statement.op, Op::Pure(Expr::Update(array, ..)) if accesses.variable_of(array).is_some());
    let rest = Region {
        statements: body
            .statements
            .iter()
            .filter(|own| !is_store(own))
            .cloned()
            .collect(),
        ..Region::default()
    };
    let mut scattered = 0;
    body.walk(&mut |statement| {
        if let Op::Pure(Expr::Sel(array, subscripts) | Expr::Update(array, subscripts, _)) =
            &statement.op
        {
            scattered += u64::from(variance.stride_in(*array, subscripts, 0) == Stride::Scattered);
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
    ) -> Vec<Value> {
        let root = own.root;
        let reduced = own.roles.iter().enumerate().filter_map(|(at, role)| {
            if let Role::Reduced(op) = role {
                Some((at, *op))
            } else {
                None
            }
        });
        let reduced = reduced.collect_vec();
        let folds = reduced
            .iter()
            .map(|&(at, op)| (op, carried[at]))
            .collect_vec();
        let mut arguments = carried.clone();
        for &(at, op) in &reduced {
            let identity = Literal::identity(op, self.builder().element(carried[at]))
                .expect("a reducer has an identity");
            arguments[at] = self.builder().literal(identity);
        }
        let pace = Pace {
            recurs: self.setting != Setting::Outermost || root.body.size() <= 40,
            ..Pace::PLAIN
        };
        self.builder().site = root.site();
        let totals = self.sweep(part, whole, folds, pace, &|this, index| {
            this.builder().assume_within(index, whole);
            this.copier
                .bind_all(&root.body.params, &[&[index], &arguments[..]].concat());
            let mut stores = Vec::new();
            for statement in &root.body.statements {
                this.builder().site = statement.site;
                match &statement.op {
                    Op::Pure(Expr::Update(array, subscripts, new))
                        if own.versions.contains(array) =>
                    {
                        let buffer = this.copier.value(*array);
                        stores.push((
                            buffer,
                            this.copier.values(subscripts),
                            this.copier.value(*new),
                        ));
                        this.copier.bind(statement.results[0], buffer);
                    }
                    _ => this.within(Setting::Nested, |this| this.statement(statement)),
                }
            }
            stores
                .into_iter()
                .for_each(|(buffer, index, element)| this.store(buffer, index, element));
            reduced
                .iter()
                .map(|&(at, _)| this.copier.value(root.body.results[at]))
                .collect()
        });
        reduced
            .iter()
            .zip(totals)
            .for_each(|(&(at, _), total)| carried[at] = total);
        carried
    }
}
