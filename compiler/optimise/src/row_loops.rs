//! Splits a loop whose turns each change one row in several steps into a loop for each step.
//!
//!     for (i = ..) { f = a[i,k] / a[k,k]; b[i] -= f * b[k]; for (j = ..) a[i,j] -= f * a[k,j]; }
//!     ==>   t = a[.,k]; for (i = ..) b[i] -= t[i] / a[k,k] * b[k]; for (i = ..) for (j = ..) a[i,j] -= ..
//!
//! Legal when a turn reads only its own row and those that no turn writes. Pays as each step becomes a with-loop. What
//! the steps read of their rows is saved for all rows, so the loop must run to the last one.

use rustc_hash::FxHashMap;
use saccade_ir::*;

use crate::pass::{Pass, are_cheap};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Makes the next version of the carried array at this position.
    Write(usize),
    /// Gives a scalar from the turn's own row.
    Read,
    /// Is done again wherever it is needed.
    Other,
}

struct Steps<'a> {
    body: &'a Region,
    roles: Vec<Role>,
    /// For each version of a carried array, that array's position.
    versions: FxHashMap<Value, usize>,
    /// The first subscripts of the reads of other rows.
    other_rows: Vec<Value>,
}

fn find<'a>(body: &'a Region, values: &Values) -> Option<Steps<'a>> {
    let (turn, mut latest) = (body.params[0], body.params[1..].to_vec());
    let writes_a_row =
        |code: &Statement| matches!(&code.op, Op::With(with) if matches!(with.outputs[..], [Output::Into(_)]));
    if !body.statements.iter().any(writes_a_row) || body.effect() != Effect::None {
        return None;
    }
    let inside = body.defined();
    let is_fixed = |value: &Value| !inside.contains(value);
    let versions = latest.iter().copied().zip(0..).collect();
    let mut steps = Steps { body, roles: Vec::new(), versions, other_rows: Vec::new() };
    for statement in &body.statements {
        let (target, own_row) = match &statement.op {
            Op::Pure(Expr::Update(array, at, new)) if at[0] == turn && at[1..].iter().all(is_fixed) => {
                (Some(*array).filter(|_| !values.ty(*new).is_counted()), turn)
            }
            Op::With(with) if writes_a_row(statement) => {
                let is_row = with.axes[0].lower == turn && values.static_length(with.axes[0]) == Some(1);
                let is_box = with.axes[1..].iter().all(|axis| is_fixed(&axis.lower) && is_fixed(&axis.upper));
                (is_row && is_box).then_some((with.outputs[0].operand(), with.body.params[0]))?
            }
            _ => (None, turn),
        };
        let (mut uses, mut rows) = (0, Vec::new());
        statement.for_each_use(&mut |value| uses += usize::from(steps.versions.contains_key(&value)));
        statement.walk(&mut |read| match &read.op {
            Op::Pure(Expr::Sel(array, at)) if latest.contains(array) => rows.push(at[0]),
            _ => {}
        });
        (uses == rows.len() + usize::from(target.is_some())).then_some(())?;
        let (own, others): (Vec<_>, Vec<_>) = rows.into_iter().partition(|&row| row == turn || row == own_row);
        others.iter().all(is_fixed).then(|| steps.other_rows.extend(others))?;
        steps.roles.push(match (target, &statement.results[..]) {
            (Some(array), &[result]) => {
                let position = latest.iter().position(|&version| version == array)?;
                latest[position] = result;
                steps.versions.insert(result, position);
                Role::Write(position)
            }
            _ if own.is_empty() => are_cheap([statement], values).then_some(Role::Other)?,
            (None, &[result]) if matches!(values.ty(result), Type::Scalar(ty) if *ty != Scalar::Index) => Role::Read,
            _ => return None,
        });
    }
    let are_arrays = latest.iter().all(|&array| values.extents(array).first().is_some_and(is_fixed));
    let is_several = steps.roles.iter().filter(|role| **role != Role::Other).count() > 1;
    let ends_in_a_write = matches!(steps.roles.last(), Some(Role::Write(_)));
    (latest == body.results && are_arrays && is_several && ends_in_a_write).then_some(steps)
}

pub fn split<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::For { axis, inits, body } = &statement.op else { return false };
    let Some(steps) = find(body, pass.values) else { return false };
    let (turns, mut arrays) = (pass.copier.axis(*axis), pass.copier.values(inits));
    let (other_rows, builder) = (pass.copier.values(&steps.other_rows), pass.builder());
    let is_before = |row: &Value| builder.proves(&(builder.affine(turns.lower) - builder.affine(*row) - 1));
    if !other_rows.iter().all(is_before)
        || !builder.proves(&builder.affine(turns.lower))
        || !arrays.iter().all(|&array| builder.proves_equal(builder.extents(array)[0], turns.upper))
    {
        return false;
    }

    let mut saved = FxHashMap::default();
    for (at, (code, role)) in body.statements.iter().zip(&steps.roles).enumerate() {
        match *role {
            Role::Other => {}
            Role::Read => {
                let axes = vec![pass.builder().axis_to(turns.upper)];
                let body = pass.over(&axes, |pass, index| {
                    let zero = Literal::zero(pass.values.element(code.results[0]));
                    let (is_a_turn, zero) = (pass.builder().within(index[0], turns), pass.builder().literal(zero));
                    pass.choose(is_a_turn, |pass, is_a_turn| {
                        vec![if is_a_turn { steps.step(pass, at, index[0], &arrays, &saved) } else { zero }]
                    })
                });
                let column = With { axes, body, outputs: vec![Output::Fresh], combine: None };
                saved.insert(at, pass.builder().with(column, &[Vec::new()])[0]);
            }
            Role::Write(position) => {
                arrays[position] = pass.repeat(turns, vec![arrays[position]], |pass, turn, carried| {
                    let mut arrays = arrays.clone();
                    arrays[position] = carried[0];
                    vec![steps.step(pass, at, turn, &arrays, &saved)]
                })[0];
            }
        }
    }
    pass.bind_with_types(statement, &arrays);
    pass.remarks.add(statement.site, "split into a loop for each step that changes a row");
    true
}

impl<'a> Steps<'a> {
    /// Builds the statement at `at` for one turn, after what it needs of those before it.
    fn step(
        &self,
        pass: &mut Pass<'a>,
        at: usize,
        turn: Value,
        arrays: &[Value],
        saved: &FxHashMap<usize, Value>,
    ) -> Value {
        pass.copier.bind(self.body.params[0], turn);
        self.versions.iter().for_each(|(&version, &position)| pass.copier.bind(version, arrays[position]));
        for (earlier, code) in self.body.statements[..at].iter().enumerate() {
            match self.roles[earlier] {
                Role::Other => pass.statements([code]),
                Role::Read => {
                    let element = pass.builder().sel(saved[&earlier], &[turn]);
                    pass.copier.bind(code.results[0], element);
                }
                Role::Write(_) => {}
            }
        }
        pass.statements([&self.body.statements[at]]);
        pass.copier.value(self.body.statements[at].results[0])
    }
}
