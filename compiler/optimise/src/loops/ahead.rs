//! Computes in vector lanes, ahead of a loop that cannot have them, whatever does not depend on its earlier iterations.
//!
//!     for (j ..) { s = max(s - 1, f(x[j])); y[j] = s; }   ==>   t = { [j] -> f(x[j]) }; for (j ..) { s = max(s - 1, t[j]); y[j] = s; }
//!     for (j ..) if (x[j] > 0) h[bin(x[j])]++;            ==>   t = bin(filter(x > 0, x)); for (k ..) h[t[k]]++;
//!
//! Legal for what is computed from the index and from arrays that the loop does not carry, with its checks and its own
//! loops. A strip is done at a time, so the tables stay in the cache. Pays by the lanes, and because a branch on data is mispredicted often.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_analysis::{Dependents, Loop, Role, Stride, Variance};
use saccade_ir::*;

use super::Nest;
use crate::pass::{Pass, others};

/// The number of elements in all the tables of a strip.
const ROOM: i64 = 2048;
/// Strips of iterations that hold loops. The threads share out the strips of an accumulation, and the iterations of any other strip.
const STRIP_OF_ONE_THREAD: i64 = 128;
const STRIP_OF_ALL_THREADS: i64 = 8192;
const MOST_TABLES: usize = 8;
const REMARK: &str = "what does not depend on its earlier iterations is computed ahead, in lanes";
/// A table must save this many cycles of scalar work. A recurrence hides some work in its waiting.
const CYCLES_PER_TABLE: u64 = 2;
const CYCLES_PER_TABLE_OF_RECURRENCE: u64 = 4;

/// A branch on data at the end of the body, without which an iteration does nothing.
#[derive(Clone, Copy)]
struct Filter<'a> {
    choice: &'a Statement,
    condition: Value,
    truth: bool,
    branch: &'a Region,
}

struct Split<'a> {
    root: Loop<'a>,
    late: Dependents,
    filter: Option<Filter<'a>>,
    tabled: Vec<Value>,
    /// The early values that are cheaper to compute again.
    redone: FxHashSet<Value>,
}

impl<'a> Filter<'a> {
    fn find(root: Loop<'a>, late: &Dependents, values: &Values) -> Option<Self> {
        let choice = root.body.statements.last()?;
        let Op::If {
            condition,
            then,
            otherwise,
        } = &choice.op
        else {
            return None;
        };
        let (branch, idle, truth) = if otherwise.statements.is_empty() {
            (then, otherwise, true)
        } else {
            (otherwise, then, false)
        };
        let is_kept = |(param, next): (&Value, &Value)| {
            choice
                .results
                .iter()
                .zip(&idle.results)
                .contains(&(next, param))
        };
        let is_idle = |own: &Statement| {
            matches!(own.op, Op::Pure(_)) && !values.ty(own.results[0]).is_counted()
        };
        let loads = |own: &Statement| matches!(own.op, Op::Pure(Expr::Sel(..)));
        let fits = idle.statements.is_empty()
            && root.carried().iter().zip(&root.body.results).all(is_kept)
            && others(root.body, choice)
                .filter(|own| late.has_statement(own))
                .all(is_idle)
            && !late.has(*condition)
            && Dependents::of(root.body, [], &loads, values).has(*condition);
        if fits {
            Some(Self {
                choice,
                condition: *condition,
                truth,
                branch,
            })
        } else {
            None
        }
    }
}

/// Whether it holds a loop or a call, and only computes scalars.
pub fn is_scalar_loop(statement: &Statement, values: &Values) -> bool {
    let (mut has_loop, mut is_plain) = (false, true);
    statement.walk(&mut |own| {
        let is_loop = own.op.is_loop() || matches!(own.op, Op::Call { .. });
        has_loop |= is_loop;
        is_plain &= !own
            .results
            .iter()
            .any(|&result| values.ty(result).is_counted())
            && (is_loop || matches!(own.op, Op::Pure(_) | Op::If { .. } | Op::Check(_)));
    });
    has_loop && is_plain
}

impl<'a> Split<'a> {
    fn new(root: Loop<'a>, values: &Values) -> Self {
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

    fn early(&self, code: &'a [Statement]) -> impl Iterator<Item = &'a Statement> {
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

    fn moves_loops(&self, values: &Values) -> bool {
        let mut early = self.code().into_iter().flat_map(|code| self.early(code));
        early.any(|own| is_scalar_loop(own, values))
    }

    /// Whether a loop that stays reads a matrix whose lines an early one would have brought into the cache.
    fn parts_readers(&self, values: &Values) -> bool {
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
    fn saved_cycles(&self, values: &Values) -> u64 {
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
    fn tabulate(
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

    fn entries(&self, pass: &mut Pass<'a>) -> Vec<Value> {
        let entry = |&old: &Value| {
            let (new, scalar) = (pass.copier.value(old), tabled_type(old, pass.values));
            pass.builder().convert(new, scalar)
        };
        self.tabled.iter().map(entry).collect()
    }

    fn enter(&self, pass: &mut Pass<'a>, whole: Axis, strip: Axis, offset: Value) {
        let index = pass.builder().add(strip.lower, offset);
        pass.builder().assume_within(index, whole);
        pass.copier.bind(self.root.index(), index);
    }

    /// What is left of the iteration whose values stand at `offset` in the tables.
    fn rest(&self, pass: &mut Pass<'a>, tables: &[Value], offset: Value) -> Vec<Value> {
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

/// Whether the bounds come from an array, as those of a sparse matrix's rows do. Such loops are mostly short.
fn has_loaded_bounds(root: Loop, values: &Values) -> bool {
    let is_loaded = |atom| matches!(values.definition(atom), Some(&Expr::Convert(_, int)) if matches!(values.definition(int), Some(Expr::Sel(..))));
    values.affine(root.axis.upper).atoms().any(is_loaded)
}

pub fn compute_ahead<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let Some(root) = Loop::of(statement).filter(|root| root.has_fixed_shapes(values)) else {
        return false;
    };
    let context = pass.contexts().around(root.body);
    // A with-loop takes a recurrence on scalars into its own lanes.
    let has_outer_lanes =
        context.is_in_with_loop && !root.inits.iter().any(|&init| values.ty(init).is_counted());
    let is_short = values
        .static_length(root.axis)
        .is_some_and(|length| length < 32)
        || !context.indices.is_empty() && has_loaded_bounds(root, values);
    if has_outer_lanes || is_short {
        return false;
    }
    if root.body.has_loop() && !root.body.any(&|own| is_scalar_loop(own, values)) {
        return false;
    }
    let split = Split::new(root, values);
    let has_loops = split.moves_loops(values);
    if root.body.has_loop() && (!has_loops || split.parts_readers(values)) {
        return false;
    }
    let Some(nest) =
        Nest::of(pass, statement).filter(|_| (1..=MOST_TABLES).contains(&split.tabled.len()))
    else {
        return false;
    };
    let roles = nest
        .dependences
        .scans(root, pass.settings)
        .map(|scans| scans.roles);
    let has_role = |is_wanted: fn(&Role) -> bool| {
        roles
            .as_ref()
            .is_ok_and(|roles| roles.iter().any(is_wanted))
    };
    let accumulates = has_role(|role| matches!(role, Role::Accumulated(_)));
    let has_lanes = match roles {
        Ok(_) if !has_loops => !accumulates,
        Ok(_) => !has_role(|role| !matches!(role, Role::Shared | Role::Reduced(_))),
        Err(_) => nest
            .dependences
            .roles_in_step(root, pass.settings)
            .is_some(),
    };
    let per_table = if accumulates {
        CYCLES_PER_TABLE
    } else {
        CYCLES_PER_TABLE_OF_RECURRENCE
    };
    let saves = split.filter.is_some()
        || has_loops
        || split.saved_cycles(values) >= per_table * split.tabled.len() as u64;
    if has_lanes || !saves {
        return false;
    }
    let (axis, inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    let size = match (has_loops, accumulates) {
        _ if pass.settings.tiny_blocks => 5,
        (false, _) => ROOM / split.tabled.len().next_power_of_two().max(2) as i64,
        (true, true) => STRIP_OF_ONE_THREAD,
        (true, false) => STRIP_OF_ALL_THREADS,
    };
    let strips = pass.builder().strips(axis, size);
    let results = pass.without_rules(|pass| {
        pass.repeat(strips, inits, |pass, number, carried| {
            let strip = pass.builder().strip(axis, size, number);
            let (count, tables) = split.tabulate(pass, axis, strip, size);
            // The bound tells the estimates of work how long the loop may be.
            let size = pass.builder().index(size);
            let count = pass.builder().min(count, size);
            let offsets = pass.builder().axis_to(count);
            pass.repeat(offsets, carried, |pass, offset, carried| {
                if split.filter.is_none() {
                    split.enter(pass, axis, strip, offset);
                }
                pass.copier.bind_all(root.carried(), &carried);
                split.rest(pass, &tables, offset)
            })
        })
    });
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks.add(root.site(), REMARK);
    true
}

/// Whether the loop would load at most half as many elements if all that can be were computed ahead.
pub fn spares_loads(root: Loop, values: &Values) -> bool {
    let split = Split::new(root, values);
    let mut spared = 0;
    for own in split.early(&root.body.statements).filter(|own| {
        !own.results
            .iter()
            .any(|result| split.redone.contains(result))
    }) {
        own.walk(&mut |inner| spared += usize::from(matches!(inner.op, Op::Pure(Expr::Sel(..)))));
    }
    split.filter.is_none() && (1..=spared / 2).contains(&split.tabled.len())
}

/// Builds such a loop with tables for all its iterations.
pub fn compute_all_ahead<'a>(pass: &mut Pass<'a>, root: Loop<'a>) {
    let split = Split::new(root, pass.values);
    let (axis, inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    let length = pass.builder().length(axis);
    let offsets = pass.builder().axis_to(length);
    let body = pass.over(&[offsets], |pass, offset| {
        split.enter(pass, axis, axis, offset[0]);
        pass.statements(split.early(&root.body.statements));
        split.entries(pass)
    });
    let tables =
        pass.builder()
            .plain_with(vec![offsets], body, vec![Output::Fresh; split.tabled.len()]);
    let results = pass.repeat(offsets, inits, |pass, offset, carried| {
        split.enter(pass, axis, axis, offset);
        pass.copier.bind_all(root.carried(), &carried);
        split.rest(pass, &tables, offset)
    });
    pass.copier.bind_all(&root.statement.results, &results);
    pass.remarks.add(root.site(), REMARK);
}
