//! Computes a function of one inner index once, into a table.
//!
//!     { [i,j] -> a[i,j] * cos(x[j]) }   ==>   t = { [j] -> cos(x[j]) }; { [i,j] -> a[i,j] * t[j] }
//!
//! In a box, the same holds for all that is dear and needs only the last index, such as the fields of a record.
//!
//! Legal because the functions cannot fail, and give the same bits wherever they run. An element that is out of range counts
//! as zero in the table, and its check stays where it was. Pays as each outer iteration has one load in their place.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use saccade_analysis::{Stride, Variance};
use saccade_ir::*;
use saccade_schedule::{Context, Kind};

use crate::early;
use crate::pass::{self, Pass, Rule};

/// A table is no longer than this, or than an axis of the nest's arrays. Later elements are computed as before.
const LONGEST_TABLE: i64 = 1 << 16;
const MOST_TABLES: usize = 24;
/// What a table for a box must save for each element. A load that is not along memory counts as this much.
const LEAST_CYCLES_IN_BOX: u64 = 4;
const SMALLEST_BOX: i64 = 4096;

pub fn tabulate(function: &mut Function, context: &mut Context) -> bool {
    pass::apply_where(
        function,
        context,
        |statement, values| !Survey::entries(statement, values).is_empty(),
        &[Rule::step(Kind::Hoist, with_tables)],
    )
}

/// A statement that depends on one index alone.
#[derive(Clone, Copy)]
struct Entry<'a> {
    statement: &'a Statement,
    index: Value,
    axis: Axis,
}

struct Survey<'a> {
    values: &'a Values,
    inside: FxHashSet<Value>,
    /// The index of each value that expressions make of just one.
    indices: FxHashMap<Value, Value>,
    /// The axes with fixed bounds that an outer loop repeats, by their indices.
    repeated: FxHashMap<Value, Axis>,
    found: Vec<Entry<'a>>,
}

impl<'a> Survey<'a> {
    fn entries(nest: &'a Statement, values: &'a Values) -> Vec<Entry<'a>> {
        let may_gain = |own: &Statement| {
            matches!(own.op, Op::Pure(Expr::Math(..))) || as_box(own, values).is_some()
        };
        if !nest.op.is_loop()
            || !may_gain(nest) && !nest.op.regions().any(|body| body.any(&may_gain))
            || nest.effect() == Effect::Barrier
        {
            return Vec::new();
        }
        let (indices, repeated, found) = Default::default();
        let inside = nest.op.regions().flat_map(Region::defined).collect();
        let mut survey = Self {
            values,
            inside,
            indices,
            repeated,
            found,
        };
        survey.visit(nest, false);
        survey.found.truncate(MOST_TABLES);
        survey.found
    }

    fn visit(&mut self, statement: &'a Statement, mut is_repeated: bool) {
        let axes = match &statement.op {
            Op::Pure(expr) => return self.expression(statement, expr),
            Op::With(with) => &with.axes[..],
            Op::For { axis, .. } => std::slice::from_ref(axis),
            _ => &[],
        };
        let Some(body) = statement.op.regions().next() else {
            return;
        };
        for (&index, &axis) in body.params.iter().zip(axes) {
            if is_repeated
                && !self.inside.contains(&axis.lower)
                && !self.inside.contains(&axis.upper)
            {
                self.repeated.insert(index, axis);
                self.indices.insert(index, index);
            }
            is_repeated |= self.values.may_reach(axis, cost::FEW);
        }
        is_repeated |= matches!(statement.op, Op::While { .. });
        for inner in statement.op.regions().flat_map(|region| &region.statements) {
            self.visit(inner, is_repeated);
        }
        if let Some(with) = as_box(statement, self.values) {
            self.last_axis(with);
        }
    }

    /// Finds the dear values of the last index alone that the rest of the body uses.
    fn last_axis(&mut self, with: &'a With) {
        let (values, body, last) = (self.values, &with.body, with.axes.len() - 1);
        let index = body.params[last];
        let variance = Variance::of(body, &[index], values);
        let (mut cycles, mut used) = (FxHashMap::default(), body.results.clone());
        for own in &body.statements {
            let expr = match &own.op {
                Op::Pure(expr) if self.indices.get(&own.results[0]) == Some(&index) => expr,
                _ => {
                    own.for_each_use(&mut |value| used.push(value));
                    continue;
                }
            };
            let mut total = match expr {
                Expr::Sel(array, at) => match variance.stride(*array, at, 0) {
                    Stride::Invariant | Stride::Contiguous => 0,
                    Stride::Short | Stride::Scattered => LEAST_CYCLES_IN_BOX,
                },
                _ if matches!(values.element(own.results[0]), Scalar::Index | Scalar::Bool) => 0,
                _ => expr.cycles(values),
            };
            expr.for_each_operand(|operand| {
                total = total.saturating_add(cycles.get(&operand).copied().unwrap_or(0))
            });
            cycles.insert(own.results[0], total);
        }
        for own in &body.statements {
            if let [result] = own.results[..]
                && cycles.get(&result) >= Some(&LEAST_CYCLES_IN_BOX)
                && values.element(result).is_real()
                && used.contains(&result)
                && !self
                    .found
                    .iter()
                    .any(|entry| std::ptr::eq(entry.statement, own))
            {
                self.found.push(Entry {
                    statement: own,
                    index,
                    axis: with.axes[last],
                });
            }
        }
    }

    fn expression(&mut self, statement: &'a Statement, expr: &Expr) {
        let (values, result) = (self.values, statement.results[0]);
        let mut sources = Vec::new();
        expr.for_each_operand(|operand| {
            if self.inside.contains(&operand) {
                sources.push(self.indices.get(&operand).copied());
            }
        });
        let Ok(Some(index)) = sources.into_iter().all_equal_value() else {
            return;
        };
        if !early::is_safe(expr, result, values) {
            return;
        }
        self.indices.insert(result, index);
        if matches!(expr, Expr::Math(..)) && expr.cycles(values) >= cost::DEAR_CYCLES {
            self.found.push(Entry {
                statement,
                index,
                axis: self.repeated[&index],
            });
        }
    }
}

/// A with-loop of several long rows, and no loop within.
fn as_box<'a>(statement: &'a Statement, values: &Values) -> Option<&'a With> {
    let Op::With(with) = &statement.op else {
        return None;
    };
    let (&row, rows) = with.axes.split_last()?;
    let is_box = values
        .static_volume(rows)
        .is_none_or(|count| count >= cost::SHORTEST_ROW)
        && values.may_reach(row, cost::SHORTEST_ROW)
        && values
            .static_volume(&with.axes)
            .is_none_or(|count| count >= SMALLEST_BOX)
        && !with.body.has_loop();
    is_box.then_some(with)
}

fn with_tables<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let mut entries = Survey::entries(statement, values);
    entries.retain(|entry| !pass.is_replaced(entry.statement));
    if entries.is_empty() {
        return false;
    }
    let inside: FxHashSet<Value> = statement.op.regions().flat_map(Region::defined).collect();
    let mut arrays = statement.results.clone();
    statement.for_each_use(&mut |value| arrays.push(value));
    let extents = arrays
        .into_iter()
        .flat_map(|array| values.extents(array))
        .copied();
    let extents =
        extents.filter(|extent| !inside.contains(extent) && !statement.results.contains(extent));
    let extents = pass.copier.values(&extents.unique().collect_vec());
    pass.locally(|pass| {
        for entry in entries {
            entry.make_table(pass, &extents, &inside);
            pass.remarks.add(
                entry.statement.site,
                "computed once for each index, into a table",
            );
        }
        pass.copy(statement);
    });
    true
}

impl<'a> Entry<'a> {
    fn make_table(self, pass: &mut Pass<'a>, extents: &[Value], inside: &FxHashSet<Value>) {
        let (axis, result) = (pass.copier.axis(self.axis), self.statement.results[0]);
        let longest = if pass.settings.tiny_blocks {
            5
        } else {
            LONGEST_TABLE
        };
        let builder = pass.builder();
        let mut length = builder.length(axis);
        let is_whole = extents
            .iter()
            .any(|&extent| builder.proves(&(builder.affine(extent) - builder.affine(length))));
        if !is_whole {
            let longest = builder.index(longest);
            length = builder.min(length, longest);
        }
        let offsets = builder.axis_to(length);
        let body = pass.over(&[offsets], |pass, offset| {
            let index = pass.builder().add(axis.lower, offset[0]);
            vec![early::at_index(pass, result, inside, self.index, index)]
        });
        let table = pass
            .builder()
            .plain_with(vec![offsets], body, vec![Output::Fresh])[0];
        pass.replace(result, move |pass, own| {
            let index = pass.copier.value(self.index);
            let builder = pass.builder();
            let offset = builder.sub(index, axis.lower);
            let is_tabled = if is_whole {
                builder.bool(true)
            } else {
                builder.less(offset, length)
            };
            let element = pass.choose(is_tabled, |pass, is_tabled| {
                if is_tabled {
                    return vec![pass.builder().sel(table, &[offset])];
                }
                pass.copy(own);
                pass.copier.values(&own.results)
            });
            pass.copier.bind(result, element[0]);
        });
    }
}
