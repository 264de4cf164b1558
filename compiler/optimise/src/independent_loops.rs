//! Turns a counted loop whose turns write different elements into a with-loop.
//!
//!     for (j = 1; j < n; j++) a[i,j] = a[i,j] * b[j];   ==>   with { ([i,1] <= [_,j] < [i+1,n]) : a[i,j] * b[j]; } : modarray(a)
//!
//! Legal when a turn reads only the element that it writes, and those that no turn writes. A loop around such a
//! with-loop joins it in the same way. If all turns read one element that one of them may write, such as a pivot,
//! the loop is cut in two after that turn. Pays through vector lanes and threads.

use itertools::Itertools;
use saccade_ir::*;

use crate::accesses::{Position, Survey, count_reads};
use crate::pass::{Pass, are_cheap, definition_in, others};

/// What one turn writes: for each axis of the array, an old subscript or the old axis of an inner with-loop.
struct Write<'a> {
    statement: &'a Statement,
    /// The old subscripts of the element that is written.
    own: Vec<Value>,
    /// For each axis, the old lower bound, and the upper one unless the length is one.
    bounds: Vec<(Value, Option<Value>)>,
}

fn find_write<'a>(body: &'a Region, values: &Values) -> Option<Write<'a>> {
    let (&[_, array], &[updated]) = (&body.params[..], &body.results[..]) else { return None };
    let statement = definition_in(body, updated)?;
    match &statement.op {
        Op::Pure(Expr::Update(source, own, new)) if *source == array && !values.ty(*new).is_counted() => Some(Write {
            statement,
            own: own.clone(),
            bounds: own.iter().map(|&subscript| (subscript, None)).collect(),
        }),
        Op::With(with) if with.outputs == [Output::Into(array)] && with.axes.len() == values.extents(array).len() => {
            let bounds = with
                .axes
                .iter()
                .map(|&axis| (axis.lower, (values.static_length(axis) != Some(1)).then_some(axis.upper)));
            are_cheap(others(body, statement), values).then(|| Write {
                statement,
                own: with.own_index(values),
                bounds: bounds.collect(),
            })
        }
        _ => None,
    }
}

pub fn recognise<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    convert(pass, statement).is_some()
}

fn convert<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> Option<()> {
    let Op::For { axis, inits, body } = &statement.op else { return None };
    let values = pass.values;
    let write = find_write(body, values)?;
    let (turn, array) = (body.params[0], body.params[1]);
    let inside = body.defined();
    let moves = |bound: &(Value, Option<Value>)| {
        inside.contains(&bound.0) || bound.1.is_some_and(|upper| inside.contains(&upper))
    };
    let (moving, &(subscript, None)) =
        write.bounds.iter().enumerate().filter(|pair| moves(pair.1)).exactly_one().ok()?
    else {
        return None;
    };
    let subscript = values.affine(subscript);
    let (direction, offset) = (subscript.coefficient(turn), subscript.without(turn));
    if direction.abs() != 1
        || offset.atoms().any(|atom| inside.contains(&atom))
        || pass.uses[write.statement.results[0].index()] != 1
        || pass.uses[array.index()] != 1 + count_reads(body, array)
        || body.effect() != Effect::None
    {
        return None;
    }

    let (turns, base) = (pass.copier.axis(*axis), pass.copier.value(inits[0]));
    let offset = pass.copier.expr(&Expr::Affine(offset), turn);
    let row = Row { body, write, moving, direction, offset };
    let axes = row.written(pass, turns);
    let reads = pass.explore(|copier| Survey::of_loop(copier, statement, array, &row.write.own, axes));
    let mut pivots = Vec::new();
    for (read, _) in reads.into_iter().filter(|read| read.1 == Position::Unknown) {
        let Some(Expr::Sel(_, subscripts)) = values.definition(read) else { unreachable!("a read is a selection") };
        let is_fixed = |at: usize| !inside.contains(&subscripts[at]);
        let is_one_run = matches!(row.write.statement.op, Op::Pure(_));
        if !is_one_run || !(0..subscripts.len()).all(|at| at == moving || is_fixed(at)) {
            return None;
        }
        if subscripts[moving] != row.write.own[moving] {
            is_fixed(moving).then(|| pivots.push((read, &subscripts[..])))?;
        }
    }
    let result = match pivots.iter().map(|pivot| pivot.1[moving]).all_equal_value() {
        Ok(pivot) => {
            let (pivot, builder) = (pass.copier.value(pivot), pass.builder());
            let after = builder.from_affine((builder.affine(pivot) - builder.affine(offset)) * direction + 1);
            let after = builder.min(after, turns.upper);
            let after = builder.max(after, turns.lower);
            let halves = [Axis { upper: after, ..turns }, Axis { lower: after, ..turns }];
            halves.into_iter().fold(base, |base, turns| row.with_pivots(pass, turns, base, &pivots))
        }
        Err(None) => row.as_with_loop(pass, turns, base),
        Err(Some(_)) => return None,
    };
    pass.copier.bind(statement.results[0], result);
    pass.remarks.add(statement.site, "a loop of independent updates, turned into a with-loop");
    Some(())
}

/// A loop whose turn `t` writes at `offset + direction × t` along the `moving` axis.
struct Row<'a> {
    body: &'a Region,
    write: Write<'a>,
    moving: usize,
    direction: i64,
    offset: Value,
}

impl<'a> Row<'a> {
    /// The box that these turns write.
    fn written(&self, pass: &mut Pass<'a>, turns: Axis) -> Vec<Axis> {
        let axis = |(at, &(lower, upper)): (usize, &(Value, Option<Value>))| {
            if at != self.moving {
                let (lower, upper) = (pass.copier.value(lower), upper.map(|upper| pass.copier.value(upper)));
                return Axis { lower, upper: upper.unwrap_or_else(|| pass.builder().plus(lower, 1)) };
            }
            let builder = pass.builder();
            let ends = [turns.lower, turns.upper]
                .map(|end| builder.affine(self.offset).plus_scaled(&builder.affine(end), self.direction));
            let [lower, upper] = if self.direction > 0 { ends } else { [ends[1].clone() + 1, ends[0].clone() + 1] };
            Axis { lower: builder.from_affine(lower), upper: builder.from_affine(upper) }
        };
        self.write.bounds.iter().enumerate().map(axis).collect()
    }

    /// Reads the pivots first.
    fn with_pivots(&self, pass: &mut Pass<'a>, turns: Axis, base: Value, pivots: &[(Value, &[Value])]) -> Value {
        pass.locally(|pass| {
            for &(read, subscripts) in pivots {
                let index = pass.copier.values(subscripts);
                let pivot = pass.read_if_within(base, &index);
                pass.replace_by(read, pivot);
            }
            self.as_with_loop(pass, turns, base)
        })
    }

    fn as_with_loop(&self, pass: &mut Pass<'a>, turns: Axis, base: Value) -> Value {
        let axes = self.written(pass, turns);
        let body = pass.over(&axes, |pass, index| {
            let builder = pass.builder();
            let turn = (builder.affine(index[self.moving]) - builder.affine(self.offset)) * self.direction;
            let turn = builder.from_affine(turn);
            pass.copier.bind_all(&self.body.params, &[turn, base]);
            pass.statements(others(self.body, self.write.statement));
            match &self.write.statement.op {
                Op::With(with) => pass.inline(&with.body, index),
                Op::Pure(Expr::Update(_, _, new)) => vec![pass.copier.value(*new)],
                _ => unreachable!("a write is an update or a with-loop"),
            }
        });
        pass.builder().with(With { axes, body, outputs: vec![Output::Into(base)], combine: None }, &[])[0]
    }
}
