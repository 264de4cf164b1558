//! Keeps an array element that a loop updates again and again in a scalar.
//!
//!     for (k = ..) c[i,j] += a[i,k] * b[k,j];   ==>   s = c[i,j]; for (k = ..) s += a[i,k] * b[k,j]; c[i,j] = s;
//!
//! Legal when every other read of the array is proved to be of another element. Pays as the loop then carries no
//! array, and may be a fold.

use saccade_ir::*;

use crate::accesses::{Position, Survey, count_reads};
use crate::pass::{Pass, definition_in, others};

pub fn promote<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::For { body, .. } = &statement.op else { return false };
    (0..body.results.len()).any(|position| promote_one(pass, statement, position).is_some())
}

fn promote_one<'a>(pass: &mut Pass<'a>, statement: &'a Statement, position: usize) -> Option<()> {
    let Op::For { axis, inits, body } = &statement.op else { return None };
    let (values, array, updated) = (pass.values, body.params[position + 1], body.results[position]);
    let Expr::Update(source, subscripts, new) = values.definition(updated)? else { return None };
    let inside = body.defined();
    if *source != array
        || values.ty(*new).is_counted()
        || subscripts.iter().chain(values.extents(array)).any(|value| inside.contains(value))
        || pass.uses[updated.index()] != 1
        || pass.uses[array.index()] != 1 + count_reads(body, array)
    {
        return None;
    }
    let index = pass.copier.values(subscripts);
    let written = index.iter().map(|&lower| Axis { lower, upper: pass.builder().plus(lower, 1) }).collect();
    let reads = pass.explore(|copier| Survey::of_loop(copier, statement, array, subscripts, written));
    if reads.iter().any(|read| read.1 == Position::Unknown) {
        return None;
    }

    let (axis, mut inits) = (pass.copier.axis(*axis), pass.copier.values(inits));
    let before = inits[position];
    let in_range = pass.is_within(before, &index);
    inits[position] = pass.read_if_within(before, &index);

    let builder = pass.builder();
    let element = Type::Scalar(builder.element(before));
    let turn = builder.open_loop(&[axis])[0];
    pass.copier.bind(body.params[0], turn);
    pass.copier.params(&body.params[1..=position]);
    let scalar = pass.builder().param(element);
    pass.copier.params(&body.params[position + 2..]);
    pass.copier.bind(array, before);
    pass.locally(|pass| {
        reads.into_iter().filter(|read| read.1 == Position::Own).for_each(|read| pass.replace_by(read.0, scalar));
        pass.statements(others(body, definition_in(body, updated).expect("the body updates the array")));
    });
    let next =
        body.results.iter().map(|&result| pass.copier.value(if result == updated { *new } else { result })).collect();
    let builder = pass.builder();
    let body = builder.close(next);
    let mut results = builder.push_loop(Op::For { axis, inits, body });
    let last = results[position];
    results[position] = builder.choose(in_range, |b| vec![b.update(before, &index, last)], |_| vec![before])[0];
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks.add(statement.site, "the element that it updates is kept in a scalar");
    Some(())
}
