//! Lets a queue, a stack or a growing list keep its storage, so that an iteration takes amortised constant time.
//!
//!     v = v ++ [x];       ==>   v = resize(v, first 0, kept n);  v[n] = x;
//!     v = drop([k], v);   ==>   v = resize(v, first k, kept n - k);
//!
//! It comes after folding, so it sees only the arrays that are stored, and sees `drop([1], v) ++ [x]` as one with-loop.

use itertools::{Itertools, izip};
use rustc_hash::FxHashSet;
use saccade_analysis::dying_arrays;
use saccade_ir::*;
use saccade_schedule::Context;

use crate::pass::Pass;
use crate::timeline::Timeline;

/// Up to this many new elements are stored one by one.
const MOST_UNROLLED: i64 = 8;

/// A with-loop whose leading rows are consecutive rows of other arrays.
struct Resizing<'a> {
    with: &'a With,
    /// For each output, the array and the row of it that comes first.
    sources: Vec<(Value, Affine)>,
    /// The branches on the way to the copy, outermost first.
    forks: Vec<Fork<'a>>,
}

struct Fork<'a> {
    statement: &'a Statement,
    /// The rows before this one take the way to the copy.
    end: Affine,
    rest: &'a Region,
}

pub fn resize(function: &mut Function, context: &mut Context) -> bool {
    let (timeline, dying) = (Timeline::of(function), dying_arrays(function));
    let mut pass = Pass::new(function, context.settings, &[]);
    let mut found = false;
    let arguments: FxHashSet<Value> = timeline
        .moments
        .iter()
        .flat_map(|moment| match &moment.statement.op {
            Op::Call { arguments, .. } => &arguments[..],
            _ => &[],
        })
        .copied()
        .collect();
    for moment in &timeline.moments {
        let Some(resizing) = Resizing::find(moment.statement, pass.values) else {
            continue;
        };
        // Shrinking is free. Room to grow pays only if the length changes again: in the next iteration or the next call.
        let changing: FxHashSet<Value> = match moment
            .loops
            .last()
            .map(|&at| &timeline.moments[at].statement.op)
        {
            Some(Op::For { body, .. } | Op::While { body, .. }) => body.defined(),
            Some(_) => continue,
            None => function.body.params.iter().copied().collect(),
        };
        let result = moment.statement.results[0];
        let may_be_reused = |(array, _): &(Value, Affine)| {
            (resizing.forks.is_empty() || changing.contains(&pass.values.extents(*array)[0]))
                && dying[&result].contains(array)
        };
        // A function that recurses on a part of its argument gets a view.
        let is_view = resizing.forks.is_empty()
            && moment
                .statement
                .results
                .iter()
                .all(|result| arguments.contains(result));
        if is_view || resizing.sources.iter().all(may_be_reused) {
            pass.replace(result, move |pass, statement| {
                resizing.build(pass, statement)
            });
            found = true;
        }
    }
    found && pass.finish().install(function, context)
}

impl<'a> Resizing<'a> {
    fn find(statement: &'a Statement, values: &Values) -> Option<Self> {
        let Op::With(with) = &statement.op else {
            return None;
        };
        if with.outputs.is_empty() || with.outputs.iter().any(|&output| output != Output::Fresh) {
            return None;
        }
        let (row, inside) = (with.body.params[0], with.body.defined());
        // The coefficient of the row, and the rest, if that is the same for all elements.
        let split = |form: Affine| {
            let rest = form.without(row);
            let is_invariant = !rest.atoms().any(|atom| inside.contains(&atom));
            is_invariant.then(|| (form.coefficient(row), rest))
        };
        let (mut region, mut forks) = (&with.body, Vec::new());
        while let Some(statement) = region
            .statements
            .iter()
            .filter(|own| !matches!(own.op, Op::Pure(_)))
            .at_most_one()
            .ok()?
        {
            let Op::If {
                condition,
                then,
                otherwise,
            } = &statement.op
            else {
                return None;
            };
            let &Expr::Unary(UnaryOp::NonNegative, form) = values.definition(*condition)? else {
                return None;
            };
            let (end, copying, rest) =
                match split(values.affine(form)).filter(|_| statement.results == region.results)? {
                    (-1, last) => (last + 1, then, otherwise),
                    (1, shift) => (-shift, otherwise, then),
                    _ => return None,
                };
            forks.push(Fork {
                statement,
                end,
                rest,
            });
            region = copying;
        }
        let own_index = with.own_index(values);
        let source = |(&cell, &result): (&Value, &Value)| {
            let (Expr::Sel(array, subscripts) | Expr::Slice(array, subscripts)) =
                values.definition(cell)?
            else {
                return None;
            };
            let (old, new) = (values.extents(*array), values.extents(result));
            let has_whole_rows = subscripts[1..] == own_index[1..] && old[1..] == new[1..];
            let (stride, first) = split(values.affine(subscripts[0]))?;
            (has_whole_rows && stride == 1 && old[0] != new[0]).then_some((*array, first))
        };
        let sources = izip!(&region.results, &statement.results)
            .map(source)
            .collect::<Option<_>>()?;
        Some(Self {
            with,
            sources,
            forks,
        })
    }

    fn build(&self, pass: &mut Pass<'a>, statement: &'a Statement) {
        let mut axes = pass.copier.axes(&self.with.axes);
        let mut kept = axes[0].upper;
        for fork in &self.forks {
            let end = pass.copier.form(&fork.end);
            let end = pass.builder().max(end, axes[0].lower);
            kept = pass.builder().min(kept, end);
        }
        axes[0].lower = kept;
        let count = pass.builder().static_length(axes[0]);
        let results =
            match count.filter(|&count| count == 0 || axes.len() == 1 && count <= MOST_UNROLLED) {
                Some(count) => {
                    // The new elements come first, as they may read the old array.
                    let rows = (0..count)
                        .map(|offset| pass.builder().plus(kept, offset))
                        .collect_vec();
                    let cells = rows
                        .iter()
                        .map(|&row| self.new_cells(pass, &[row]))
                        .collect_vec();
                    let mut arrays = self.resized(pass, statement, kept);
                    for (row, cells) in izip!(rows, cells) {
                        izip!(&mut arrays, cells).for_each(|(array, cell)| {
                            *array = pass.builder().update(*array, &[row], cell)
                        });
                    }
                    arrays
                }
                None => {
                    let outputs = self
                        .resized(pass, statement, kept)
                        .into_iter()
                        .map(Output::Into)
                        .collect();
                    let body = pass.over(&axes, |pass, index| self.new_cells(pass, index));
                    pass.builder().plain_with(axes, body, outputs)
                }
            };
        pass.copier.bind_all(&statement.results, &results);
        pass.remarks.add_about(
            Topic::InPlace,
            statement.site,
            "resizes its operand, if nothing else holds that",
        );
    }

    fn resized(&self, pass: &mut Pass<'a>, statement: &Statement, kept: Value) -> Vec<Value> {
        let resized = |((array, first), &result): (&(Value, Affine), &Value)| {
            let (array, first, ty) = (
                pass.copier.value(*array),
                pass.copier.form(first),
                pass.copier.ty(result),
            );
            pass.builder().expr(Expr::Resize(array, first, kept), ty)
        };
        izip!(&self.sources, &statement.results)
            .map(resized)
            .collect()
    }

    /// The body at an index beyond the kept rows. One that gets as far as the last fork leaves the way there.
    fn new_cells(&self, pass: &mut Pass<'a>, index: &[Value]) -> Vec<Value> {
        let &Fork {
            statement, rest, ..
        } = self.forks.last().expect("without a fork all rows are kept");
        pass.locally(|pass| {
            pass.replace(statement.results[0], move |pass, statement| {
                let cells = pass.contents(rest);
                pass.bind_with_types(statement, &cells);
            });
            pass.inline(&self.with.body, index)
        })
    }
}
