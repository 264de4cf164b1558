//! Transposes a small table of records that each iteration of a loop compares with something of its own.
//!
//!     for (i ..) d = { [k] -> sum({ [c] -> f(x[i,c], m[k,c]) }) };   ==>   t = transpose(m); for (i ..) d = { [k] -> sum({ [c] -> f(x[i,c], t[c,k]) }) };
//!
//! Legal as the table is made outside the loop. Pays as the lanes run over the records, and a vector is then one load.

use rustc_hash::FxHashSet;
use saccade_ir::*;

use crate::pass::Pass;

const RECORDS: std::ops::RangeInclusive<i64> = 8..=512;

/// A selection of a field of the record `index + offset`, for each index of the axis.
struct Read<'a> {
    statement: &'a Statement,
    table: Value,
    field: Value,
    index: Value,
    axis: Axis,
    offset: Affine,
}

pub fn has_table(statement: &Statement, values: &Values) -> bool {
    !reads(statement, values).is_empty()
}

fn reads<'a>(statement: &'a Statement, values: &Values) -> Vec<Read<'a>> {
    let (axes, body) = match &statement.op {
        Op::For { axis, body, .. } => (std::slice::from_ref(axis), body),
        Op::With(with) => (&with.axes[..], &with.body),
        _ => return Vec::new(),
    };
    let mut found = Vec::new();
    if values
        .static_volume(axes)
        .is_some_and(|count| count < cost::FEWEST_ITERATIONS)
    {
        return found;
    }
    statement.walk(&mut |inner| {
        if let Op::With(with) = &inner.op
            && (axes.len() > 1 || !std::ptr::eq(inner, statement))
            && has_lanes(with, values)
        {
            reads_across(with, values, &mut found);
        }
    });
    if !found.is_empty() {
        let inside: FxHashSet<Value> = body.defined();
        found.retain(|read| {
            let mut needed =
                read.offset
                    .atoms()
                    .chain([read.table, read.axis.lower, read.axis.upper]);
            !needed.any(|value| inside.contains(&value))
        });
    }
    found
}

fn is_short(length: Option<i64>) -> bool {
    length.is_some_and(|length| length <= cost::SHORT_LOOP)
}

/// Whether lanes would run along its last axis, over as many indices as a small table has records.
fn has_lanes(with: &With, values: &Values) -> bool {
    let is_long_loop = |own: &Statement| match &own.op {
        Op::With(inner) => !is_short(values.static_volume(&inner.axes)),
        other => other.is_loop(),
    };
    let length = with
        .axes
        .last()
        .and_then(|&axis| values.static_length(axis));
    length.is_some_and(|length| RECORDS.contains(&length)) && !with.body.any(&is_long_loop)
}

fn reads_across<'a>(with: &'a With, values: &Values, found: &mut Vec<Read<'a>>) {
    let last = with.axes.len() - 1;
    let (axis, index) = (with.axes[last], with.body.params[last]);
    with.body.walk(&mut |statement| {
        if let Op::Pure(Expr::Sel(table, subscripts)) = &statement.op
            && let &[record, field] = &subscripts[..]
            && values.affine(record).coefficient(index) == 1
            && values.affine(field).coefficient(index) == 0
            && is_short(values.as_integer(values.extents(*table)[1]))
        {
            let (table, offset) = (*table, values.affine(record).without(index));
            found.push(Read {
                statement,
                table,
                field,
                index,
                axis,
                offset,
            });
        }
    });
}

pub fn transpose<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let reads = reads(statement, pass.values);
    if reads.is_empty() {
        return false;
    }
    pass.locally(|pass| {
        let mut copies: Vec<(&Read, Value)> = Vec::new();
        for read in &reads {
            let is_alike = |other: &Read| {
                (other.table, other.axis, &other.offset) == (read.table, read.axis, &read.offset)
            };
            let earlier = copies
                .iter()
                .find(|copy| is_alike(copy.0))
                .map(|copy| copy.1);
            let copy = earlier.unwrap_or_else(|| read.copy(pass));
            copies.push((read, copy));
            let (field, index, first) = (read.field, read.index, read.axis.lower);
            pass.replace(read.statement.results[0], move |pass, read| {
                let [field, index, first] = [field, index, first].map(|old| pass.copier.value(old));
                let record = pass.builder().sub(index, first);
                let element = pass.builder().sel(copy, &[field, record]);
                pass.copier.bind(read.results[0], element);
            });
        }
        pass.copy(statement);
    });
    pass.remarks
        .add(statement.site, "reads a small table from a transposed copy");
    true
}

impl Read<'_> {
    fn copy(&self, pass: &mut Pass) -> Value {
        let (table, axis) = (pass.copier.value(self.table), pass.copier.axis(self.axis));
        let offset = pass.copier.form(&self.offset);
        let builder = pass.builder();
        let first = builder.add(axis.lower, offset);
        let extents = [builder.extents(table)[1], builder.length(axis)];
        let axes = extents.map(|extent| builder.axis_to(extent));
        let body = pass.over(&axes, |pass, index| {
            let record = pass.builder().add(first, index[1]);
            vec![pass.read_if_within(table, &[record, index[0]])]
        });
        pass.builder()
            .plain_with(axes.to_vec(), body, vec![Output::Fresh])[0]
    }
}
