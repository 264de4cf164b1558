//! A with-loop as a box of iterations, perhaps with the axes of a sum in it, and the selections that it makes.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_ir::*;

use crate::activity::Activity;

/// All in old values.
pub struct Nest<'a> {
    /// Those of the with-loop, and then those of its sum.
    pub axes: Vec<Axis>,
    pub indices: Vec<Value>,
    pub outer_rank: usize,
    /// What one iteration runs.
    pub statements: Vec<&'a Statement>,
    /// What it gives to each output of the with-loop, or adds to it.
    pub results: Vec<Value>,
    pub inside: FxHashSet<Value>,
}

/// A selection of an element from an active array outside the nest, whose subscripts can be solved for the indices.
pub struct Read {
    pub result: Value,
    pub array: Value,
    pub subscripts: Vec<Subscript>,
}

#[derive(Clone)]
pub enum Subscript {
    Fixed(Affine),
    /// `step * line + offset`
    Stepped {
        line: Line,
        step: i64,
        offset: Affine,
    },
    /// `(index + offset)` modulo the length of its axis.
    Rotated {
        axis: usize,
        offset: Affine,
    },
}

/// An index of the nest, plus or minus some others, as in a convolution.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    pub axis: usize,
    pub others: Vec<(usize, i64)>,
}

impl Line {
    fn has_window_on(&self, axis: usize) -> bool {
        !self.others.is_empty()
            && (self.axis == axis || self.others.iter().any(|&(other, _)| other == axis))
    }
}

impl Read {
    /// The same selection, in a loop over the first index of the nest. It must stand alone in its subscript.
    pub fn with_first_fixed(&self, index: Value) -> Option<Self> {
        let fix = |subscript: &Subscript| match subscript {
            Subscript::Stepped { line, .. } if line.has_window_on(0) => None,
            Subscript::Rotated { axis: 0, .. } => None,
            Subscript::Stepped { line, step, offset } if line.axis == 0 => Some(Subscript::Fixed(
                offset.plus_scaled(&Affine::atom(index), *step),
            )),
            other => Some(other.clone()),
        };
        Some(Self {
            subscripts: self.subscripts.iter().map(fix).collect::<Option<_>>()?,
            ..*self
        })
    }

    /// What the subscripts determine. The rest of the nest is summed over.
    pub fn lines(&self) -> Vec<Line> {
        let line = |subscript: &Subscript| match subscript {
            Subscript::Fixed(_) => None,
            Subscript::Stepped { line, .. } => Some(line.clone()),
            &Subscript::Rotated { axis, .. } => Some(Line {
                axis,
                others: Vec::new(),
            }),
        };
        self.subscripts.iter().filter_map(line).collect()
    }
}

impl<'a> Nest<'a> {
    /// The with-loop and its sum, if its body only leads up to one.
    pub fn of(with: &'a With, values: &Values, activity: &Activity) -> Self {
        let mut nest = Self {
            axes: with.axes.clone(),
            indices: with.body.params.clone(),
            outer_rank: with.axes.len(),
            statements: with.body.statements.iter().collect(),
            results: with.body.results.clone(),
            inside: with.body.defined(),
        };
        let Some((
            last @ Statement {
                op: Op::With(sum), ..
            },
            before,
        )) = with.body.statements.split_last()
        else {
            return nest;
        };
        let is_plain_sum = |output: &Output| matches!(*output, Output::Fold(BinaryOp::Add, start) if !activity.has(start));
        let is_invariant =
            |axis: &Axis| !nest.inside.contains(&axis.lower) && !nest.inside.contains(&axis.upper);
        let term = |result: &Value| {
            Some(sum.body.results[last.results.iter().position(|own| own == result)?])
        };
        let terms: Option<Vec<_>> = with.body.results.iter().map(term).collect();
        let is_index = |atom: Value| !nest.inside.contains(&atom) || nest.indices.contains(&atom);
        let is_cheap = |own: &Statement| {
            !own.op.is_loop()
                && !own.op.regions().any(Region::has_loop)
                && !is_worth_storing(own, values, activity, is_index)
        };
        if let Some(terms) = terms
            && sum.outputs.iter().all(is_plain_sum)
            && sum.axes.iter().all(is_invariant)
            && before.iter().all(is_cheap)
        {
            nest.axes.extend(&sum.axes);
            nest.indices.extend(&sum.body.params);
            nest.statements = before.iter().chain(&sum.body.statements).collect();
            nest.results = terms;
        }
        nest
    }

    pub fn any(&self, test: impl Fn(&Statement) -> bool) -> bool {
        self.statements
            .iter()
            .any(|own| test(own) || own.op.regions().any(|region| region.any(&test)))
    }

    pub fn has_loop(&self) -> bool {
        self.any(|statement| statement.op.is_loop())
    }

    /// The selections that can be gathered, and the active arrays from outside that are used in other ways too.
    pub fn reads(&self, values: &Values, activity: &Activity) -> (Vec<Read>, Vec<Value>) {
        let mut reads = Vec::new();
        let mut pending = self.statements.iter().rev().copied().collect_vec();
        let mut used = self.results.clone();
        while let Some(statement) = pending.pop() {
            match &statement.op {
                _ if !activity.has_any(&statement.results) => {}
                Op::If {
                    then, otherwise, ..
                } => {
                    used.extend(then.results.iter().chain(&otherwise.results));
                    pending.extend(then.statements.iter().chain(&otherwise.statements).rev());
                }
                _ => match self.read(statement, values) {
                    Some(read) => reads.push(read),
                    None => statement.for_each_use(&mut |value| used.push(value)),
                },
            }
        }
        used.retain(|&value| {
            activity.has(value) && values.ty(value).is_counted() && !self.inside.contains(&value)
        });
        (reads, used.into_iter().unique().collect())
    }

    fn read(&self, statement: &Statement, values: &Values) -> Option<Read> {
        let Op::Pure(Expr::Sel(array, subscripts)) = &statement.op else {
            return None;
        };
        let subscripts = subscripts
            .iter()
            .map(|&subscript| self.subscript(values.affine(subscript), values));
        let read = Read {
            result: statement.results[0],
            array: *array,
            subscripts: subscripts.collect::<Option<_>>()?,
        };
        let axes = read.lines().into_iter().flat_map(|line| {
            line.others
                .into_iter()
                .map(|(axis, _)| axis)
                .chain([line.axis])
        });
        (!self.inside.contains(array) && axes.collect_vec().into_iter().all_unique())
            .then_some(read)
    }

    fn subscript(&self, form: Affine, values: &Values) -> Option<Subscript> {
        if let ([(atom, 1)], 0) = (&form.terms[..], form.constant)
            && let Some(&Expr::Binary(BinaryOp::Mod, dividend, modulus)) = values.definition(*atom)
            && self.inside.contains(atom)
        {
            let Subscript::Stepped {
                line: Line { axis, others },
                step: 1,
                offset,
            } = self.subscript(values.affine(dividend), values)?
            else {
                return None;
            };
            let is_one_period = values.as_integer(self.axes[axis].lower) == Some(0)
                && self.axes[axis].upper == modulus;
            return (others.is_empty() && is_one_period)
                .then_some(Subscript::Rotated { axis, offset });
        }
        let mut offset = form.clone();
        let mut moving = Vec::new();
        for &(atom, factor) in form
            .terms
            .iter()
            .filter(|(atom, _)| self.inside.contains(atom))
        {
            moving.push((
                self.indices.iter().position(|&index| index == atom)?,
                factor,
            ));
            offset = offset.without(atom);
        }
        // The longest axis is solved for, and the others are summed over. An outer one is likely to be longer.
        moving.sort_by_key(|&(axis, _)| {
            (
                std::cmp::Reverse(values.static_length(self.axes[axis]).unwrap_or(i64::MAX)),
                axis,
            )
        });
        let Some((&(axis, step), others)) = moving.split_first() else {
            return Some(Subscript::Fixed(offset));
        };
        let other = |&(axis, factor): &(usize, i64)| {
            (factor.abs() == step.abs()).then_some((axis, factor / step))
        };
        let line = Line {
            axis,
            others: others.iter().map(other).collect::<Option<_>>()?,
        };
        Some(Subscript::Stepped { line, step, offset })
    }
}

/// Whether a statement without loops should not be done again in each iteration of a loop that follows it. A selection
/// whose atoms are not all indices would scatter its adjoint that often, and so may a branch.
pub fn is_worth_storing(
    statement: &Statement,
    values: &Values,
    activity: &Activity,
    is_index: impl Fn(Value) -> bool,
) -> bool {
    let is_active = activity.has_any(&statement.results);
    match &statement.op {
        Op::Call { .. } | Op::External(_) => true,
        Op::Pure(Expr::Sel(_, subscripts)) => {
            is_active
                && !subscripts
                    .iter()
                    .all(|&at| values.affine(at).atoms().all(&is_index))
        }
        Op::Pure(expr) => is_active && expr.cycles(values) >= super::COSTLY_CYCLES,
        _ => is_active,
    }
}
