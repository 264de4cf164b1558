//! Splits a loop's body into what may be computed ahead and what must wait, and builds either part.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_analysis::{Dependents, Loop, Stride, Variance};
use saccade_ir::*;

use crate::branches::OneArmed;
use crate::loops::scalar_loops::is_scalar_loop;
use crate::pass::{Pass, others};

/// A branch on data at the end of the body, without which an iteration does nothing.
#[derive(Clone, Copy)]
pub struct Filter<'a> {
    choice: &'a Statement,
    condition: Value,
    truth: bool,
    branch: &'a Region,
}

pub struct Split<'a> {
    root: Loop<'a>,
    late: Dependents,
    pub filter: Option<Filter<'a>>,
    pub tabled: Vec<Value>,
    /// The early values that are cheaper to compute again.
    pub redone: FxHashSet<Value>,
}

impl<'a> Filter<'a> {
    fn find(root: Loop<'a>, late: &Dependents, values: &Values) -> Option<Self> {
        let choice = root.body.statements.last()?;
        let OneArmed {
            condition,
            truth,
            arm: branch,
            idle_results,
        } = OneArmed::of(choice)?;
        let is_kept = |(param, next): (&Value, &Value)| {
            choice
                .results
                .iter()
                .zip(idle_results)
                .contains(&(next, param))
        };
        let is_idle = |own: &Statement| {
            matches!(own.op, Op::Pure(_)) && !values.ty(own.results[0]).is_counted()
        };
        let loads = |own: &Statement| matches!(own.op, Op::Pure(Expr::Sel(..)));
        let fits = root.carried().iter().zip(&root.body.results).all(is_kept)
            && others(root.body, choice)
                .filter(|own| late.has_statement(own))
                .all(is_idle)
            && !late.has(condition)
            && Dependents::of(root.body, [], &loads, values).has(condition);
        if fits {
            Some(Self {
                choice,
                condition,
                truth,
                branch,
            })
        } else {
            None
        }
    }
}

impl<'a> Split<'a> {
    pub fn new(root: Loop<'a>, values: &Values) -> Self {
        let variance = Variance::of(root.body, &[root.index()], values);
        let has_loops = root.body.any(&|own| is_scalar_loop(own, values));
        let is_unfit = |own: &Statement| match &own.op {
            Op::Pure(Expr::Sel(array, at)) => {
                !has_loops && variance.stride(*array, at, 0) == Stride::Scattered
            }
            Op::Pure(_) | Op::If { .. } => own
                .results
                .iter()
                .any(|&result| values.ty(result).is_counted()),
            op => !matches!(op, Op::Check(_)),
        };
        let stays = |own: &Statement| {
            !is_scalar_loop(own, values)
                && (is_unfit(own) || own.op.regions().any(|inner| inner.any(&is_unfit)))
        };
        let late = Dependents::of(root.body, root.carried().iter().copied(), &stays, values);
        let filter = Filter::find(root, &late, values);
        let mut split = Self {
            root,
            late,
            filter,
            tabled: Vec::new(),
            redone: FxHashSet::default(),
        };
        split.choose_tables(values);
        split
    }

    /// The statements that come before the filter, and those within it.
    fn code(&self) -> [&'a [Statement]; 2] {
        let statements = &self.root.body.statements[..];
        match self.filter {
            Some(filter) => [
                &statements[..statements.len() - 1],
                &filter.branch.statements,
            ],
            None => [statements, &[]],
        }
    }

    pub fn early(&self, code: &'a [Statement]) -> impl Iterator<Item = &'a Statement> {
        code.iter().filter(|own| !self.late.has_statement(own))
    }

    fn next_values(&self) -> Vec<Value> {
        let results = self.root.body.results.iter();
        let Some(filter) = self.filter else {
            return results.copied().collect();
        };
        results
            .filter_map(|next| {
                filter
                    .choice
                    .results
                    .iter()
                    .position(|result| result == next)
            })
            .map(|at| filter.branch.results[at])
            .collect()
    }

    fn choose_tables(&mut self, values: &Values) {
        let code = self.code();
        let early: FxHashSet<Value> = code
            .iter()
            .flat_map(|code| self.early(code))
            .flat_map(|own| own.results.iter().copied())
            .collect();
        let mut pending = self.next_values();
        for own in code
            .into_iter()
            .flatten()
            .filter(|own| self.late.has_statement(own))
        {
            own.for_each_use(&mut |value| pending.push(value));
        }
        while let Some(value) = pending.pop() {
            let is_lost =
                early.contains(&value) || value == self.root.index() && self.filter.is_some();
            let cheap = values.definition(value).filter(|expr| match expr {
                Expr::Sel(..) => self.filter.is_none(),
                _ => matches!(
                    expr,
                    Expr::Affine(_)
                        | Expr::Convert(Scalar::Index, _)
                        | Expr::Unary(UnaryOp::Wrap, _)
                ),
            });
            match cheap {
                _ if !is_lost || self.redone.contains(&value) || self.tabled.contains(&value) => {}
                Some(expr) => {
                    self.redone.insert(value);
                    expr.for_each_operand(|operand| pending.push(operand));
                }
                None => self.tabled.push(value),
            }
        }
    }

    pub fn moves_loops(&self, values: &Values) -> bool {
        let mut early = self.code().into_iter().flat_map(|code| self.early(code));
        early.any(|own| is_scalar_loop(own, values))
    }

    /// Whether a loop that stays reads a matrix whose lines an early one would have brought into the cache.
    pub fn parts_readers(&self, values: &Values) -> bool {
        let mut matrices: [FxHashSet<Value>; 2] = Default::default();
        for statement in self
            .code()
            .into_iter()
            .flatten()
            .filter(|own| own.op.regions().next().is_some())
        {
            let read = &mut matrices[usize::from(self.late.has_statement(statement))];
            statement.for_each_use(&mut |value| {
                read.extend(Some(value).filter(|&own| values.extents(own).len() > 1))
            });
        }
        let [early, late] = matrices;
        !early.is_disjoint(&late)
    }

    /// The cycles of the work that leaves the scalar loop.
    pub fn saved_cycles(&self, values: &Values) -> u64 {
        let moved = self.early(self.code()[0]).filter(|own| {
            !own.results
                .iter()
                .any(|result| self.redone.contains(result))
        });
        Region {
            statements: moved.cloned().collect(),
            ..Region::default()
        }
        .cycles(values)
    }

    /// Gives how many iterations of the strip are left to do, and their tables.
    pub fn tabulate(
        &self,
        pass: &mut Pass<'a>,
        whole: Axis,
        strip: Axis,
        size: i64,
    ) -> (Value, Vec<Value>) {
        let (values, [before, within]) = (pass.values, self.code());
        let builder = pass.builder();
        let (size, length) = (builder.index(size), builder.sub(strip.upper, strip.lower));
        let tables = self
            .tabled
            .iter()
            .map(|&value| {
                builder.expr(
                    Expr::Unset,
                    Type::Array(tabled_type(value, values), vec![size]),
                )
            })
            .collect_vec();
        let offsets = builder.axis_to(length);
        let Some(filter) = self.filter else {
            let body = pass.over(&[offsets], |pass, offset| {
                self.enter(pass, whole, strip, offset[0]);
                pass.statements(self.early(before));
                self.entries(pass)
            });
            let outputs = tables.into_iter().map(Output::Into).collect();
            return (
                length,
                pass.builder().plain_with(vec![offsets], body, outputs),
            );
        };
        // Appends and inner loops cannot share the lanes, so those loops fill tables of their own first.
        let masked = self
            .moves_loops(values)
            .then(|| self.masked_tables(pass, filter, whole, strip));
        let inits = [vec![pass.builder().int(0)], tables].concat();
        let mut results = pass.repeat(offsets, inits, |pass, offset, state| {
            let condition = if let Some(masked) = &masked {
                pass.builder().sel(masked[0], &[offset])
            } else {
                self.enter(pass, whole, strip, offset);
                pass.statements(self.early(before));
                pass.copier.value(filter.condition)
            };
            pass.choose(condition, |pass, truth| {
                if truth != filter.truth {
                    return state.clone();
                }
                let elements = if let Some(masked) = &masked {
                    masked[1..]
                        .iter()
                        .map(|&table| pass.builder().sel(table, &[offset]))
                        .collect()
                } else {
                    pass.statements(self.early(within));
                    self.entries(pass)
                };
                let builder = pass.builder();
                let (position, one) = (builder.to_index(state[0]), builder.int(1));
                let mut next = vec![builder.add(state[0], one)];
                next.extend(
                    state[1..]
                        .iter()
                        .zip(elements)
                        .map(|(&table, element)| builder.update(table, &[position], element)),
                );
                next
            })
        });
        (pass.builder().to_index(results.remove(0)), results)
    }

    /// The filter's condition, and then the tables with an entry for every iteration of the strip.
    fn masked_tables(
        &self,
        pass: &mut Pass<'a>,
        filter: Filter<'a>,
        whole: Axis,
        strip: Axis,
    ) -> Vec<Value> {
        let (values, [before, within]) = (pass.values, self.code());
        let length = pass.builder().sub(strip.upper, strip.lower);
        let offsets = pass.builder().axis_to(length);
        let body = pass.over(&[offsets], |pass, offset| {
            self.enter(pass, whole, strip, offset[0]);
            pass.statements(self.early(before));
            let condition = pass.copier.value(filter.condition);
            let entries = pass.choose(condition, |pass, truth| {
                if truth != filter.truth {
                    let zero = |&old: &Value| {
                        pass.builder()
                            .literal(Literal::zero(tabled_type(old, values)))
                    };
                    return self.tabled.iter().map(zero).collect();
                }
                pass.statements(self.early(within));
                self.entries(pass)
            });
            [vec![condition], entries].concat()
        });
        let outputs = vec![Output::Fresh; 1 + self.tabled.len()];
        pass.builder().plain_with(vec![offsets], body, outputs)
    }

    pub fn entries(&self, pass: &mut Pass<'a>) -> Vec<Value> {
        let entry = |&old: &Value| {
            let (new, scalar) = (pass.copier.value(old), tabled_type(old, pass.values));
            pass.builder().convert(new, scalar)
        };
        self.tabled.iter().map(entry).collect()
    }

    pub fn enter(&self, pass: &mut Pass<'a>, whole: Axis, strip: Axis, offset: Value) {
        let index = pass.builder().add(strip.lower, offset);
        pass.builder().assume_within(index, whole);
        pass.copier.bind(self.root.index(), index);
    }

    /// What is left of the iteration whose values stand at `offset` in the tables.
    pub fn rest(&self, pass: &mut Pass<'a>, tables: &[Value], offset: Value) -> Vec<Value> {
        for (&value, &table) in self.tabled.iter().zip(tables) {
            let (entry, scalar) = (
                pass.builder().sel(table, &[offset]),
                pass.values.element(value),
            );
            let element = pass.builder().convert(entry, scalar);
            pass.copier.bind(value, element);
        }
        let is_left = |own: &&Statement| {
            self.late.has_statement(own)
                || own
                    .results
                    .iter()
                    .any(|result| self.redone.contains(result))
        };
        pass.statements(self.code().into_iter().flatten().filter(is_left));
        pass.copier.values(&self.next_values())
    }
}

fn tabled_type(value: Value, values: &Values) -> Scalar {
    match values.element(value) {
        Scalar::Index if values[value].interval.within(Interval::INT) => Scalar::I32,
        scalar => scalar,
    }
}
