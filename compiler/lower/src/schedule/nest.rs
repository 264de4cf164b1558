//! What the transformations and the cost model know of a with-loop.

use crate::lists::LONGEST_CHOSEN_FROM;
use rustc_hash::FxHashSet;
use saccade_analysis::{Variance, exclusion};
use saccade_ir::*;

use crate::contraction::Contraction;

/// What lies around a with-loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Setting {
    Outermost,
    /// Another with-loop, which has the threads.
    Nested,
    /// Another with-loop, which has the vector lanes too.
    InLanes,
}

pub struct Nest<'a> {
    pub with: &'a With,
    pub statement: &'a Statement,
    pub values: &'a Values,
    pub setting: Setting,
    pub settings: &'a Settings,
    pub has_effects: bool,
    /// On the with-loop's own indices.
    pub variance: Variance<'a>,
    pub(crate) contraction: Result<Contraction<'a>, &'static str>,
}

impl<'a> Nest<'a> {
    pub fn new(
        with: &'a With,
        statement: &'a Statement,
        values: &'a Values,
        setting: Setting,
        settings: &'a Settings,
    ) -> Self {
        Self {
            with,
            statement,
            values,
            setting,
            settings,
            has_effects: statement.has_lasting_effect(),
            variance: Variance::of(&with.body, &with.body.params, values),
            contraction: Contraction::find(with, values),
        }
    }

    /// Why the indices must be visited in row-major order, by one accumulator.
    pub fn needs_order(&self) -> Result<(), &'static str> {
        let folds_reals = |output: &Output| {
            !output.is_array()
                && output
                    .operand()
                    .is_some_and(|start| self.values.element(start).is_real())
        };
        if self.has_effects {
            Err("its body has effects")
        } else if self.settings.strict_float && self.with.outputs.iter().any(folds_reals) {
            Err("--strict-float keeps the order of a fold of reals")
        } else {
            Ok(())
        }
    }

    /// Why the indices cannot be visited in another order.
    pub fn may_reorder(&self) -> Result<(), &'static str> {
        self.needs_order()?;
        if self.with.combine.is_some() {
            Err("its fold's function is not known to commute")
        } else {
            Ok(())
        }
    }

    /// Why the body cannot run in vector lanes along `axis`.
    pub fn fits_lanes(&self, axis: usize) -> Result<(), &'static str> {
        let body = &self.with.body;
        let is_listed = |cell: &Value| {
            !self.values.ty(*cell).is_counted()
                || matches!(self.values.definition(*cell), Some(Expr::Pack(_)))
        };
        if !body.results.iter().all(is_listed) {
            return Err("its elements are arrays");
        }
        let varies = |value: Value| self.variance.mask(value) & Variance::bit(axis) != 0;
        fits_lanes(body, self.values, &varies)
    }

    /// Whether indices may differ much in cost.
    pub fn is_uneven(&self) -> bool {
        has_uneven_cost(&self.with.body, &self.with.body.params, self.values)
    }
}

/// Whether the body may cost much more at some of these indices than at others.
pub(crate) fn has_uneven_cost(body: &Region, indices: &[Value], values: &Values) -> bool {
    let variance = Variance::of(body, indices, values);
    let varies = |axis: &Axis| {
        values.static_length(*axis).is_none()
            && variance.mask(axis.lower) | variance.mask(axis.upper) != 0
    };
    body.any(&|statement| match &statement.op {
        Op::While { .. } | Op::Call { .. } => true,
        Op::For { axis, .. } => varies(axis),
        Op::With(with) => with.axes.iter().any(varies),
        Op::If {
            condition,
            then,
            otherwise,
        } => {
            // As under `if (i != k)`.
            let singles_out = [true, false]
                .into_iter()
                .any(|truth| is_one_index(*condition, truth, indices, values));
            (then.has_loop() || otherwise.has_loop())
                && variance.mask(*condition) != 0
                && !singles_out
        }
        _ => false,
    })
}

/// Whether the condition has this value at all but one value of an index.
fn is_one_index(condition: Value, truth: bool, indices: &[Value], values: &Values) -> bool {
    let is_plain = !matches!(values.definition(condition), Some(Expr::Binary(..)));
    is_plain
        && exclusion(values, condition, truth)
            .is_some_and(|form| indices.iter().any(|&index| form.coefficient(index) != 0))
}

/// Lanes hold only scalars, and run counted loops in step. A list of scalars may stand in the body for a message,
/// as its cell or, if it is short, to be chosen from, since none of these is made in the vector code.
pub(crate) fn fits_lanes(
    body: &Region,
    values: &Values,
    varies: &dyn Fn(Value) -> bool,
) -> Result<(), &'static str> {
    let mut lists = FxHashSet::default();
    let mut problem = None;
    walk_but_exits(body, &mut |statement| {
        // A window that is clipped at the borders has fixed bounds in the interior.
        let is_fixed = |end: Value| {
            let is_clipped = |atom| matches!(values.definition(atom), Some(Expr::Binary(BinaryOp::Min | BinaryOp::Max, a, b)) if !varies(*a) || !varies(*b));
            values
                .affine(end)
                .atoms()
                .all(|atom| !varies(atom) || is_clipped(atom))
        };
        let in_step = |axis: &Axis| is_fixed(axis.lower) && is_fixed(axis.upper);
        problem = problem.or(match &statement.op {
            Op::Pure(Expr::Pack(elements)) if elements.len() > LONGEST_CHOSEN_FROM => {
                lists.insert(statement.results[0]);
                None
            }
            Op::Pure(Expr::Pack(_) | Expr::Constant(_) | Expr::Text(_)) => None,
            Op::Pure(Expr::Sel(array, _)) if lists.contains(array) => Some("its body makes arrays"),
            _ if statement
                .results
                .iter()
                .any(|&result| values.ty(result).is_counted()) =>
            {
                Some("its body makes arrays")
            }
            Op::For { axis, .. } if !in_step(axis) => Some("the bounds of an inner loop vary"),
            Op::With(with) if !with.axes.iter().all(in_step) => {
                Some("the bounds of an inner loop vary")
            }
            Op::Pure(_)
            | Op::Check(_)
            | Op::If { .. }
            | Op::While { .. }
            | Op::For { .. }
            | Op::With(_) => None,
            _ => Some("its body calls a function"),
        });
    });
    problem.map_or(Ok(()), Err)
}

/// Lanes leave a branch that ends the program to the scalar code.
fn walk_but_exits<'a>(region: &'a Region, visit: &mut impl FnMut(&'a Statement)) {
    for statement in &region.statements {
        visit(statement);
        let is_branch = matches!(statement.op, Op::If { .. });
        statement
            .op
            .regions()
            .filter(|inner| !(is_branch && inner.exits()))
            .for_each(|inner| walk_but_exits(inner, visit));
    }
}
