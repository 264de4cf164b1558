//! Hands an element that an iteration writes straight to the next iteration, which reads it.
//!
//!     for (j = 1; j < n; j++) x[j] += x[j-1];   ==>   s = x[0]; for (j = 1; j < n; j++) { s += x[j]; x[j] = s; }
//!
//! Legal when the iteration's later writes to that array lie a constant distance away. Pays as a recurrence no longer waits for memory.

use itertools::Itertools;
use saccade_ir::*;

use crate::pass::{self, Context, Pass};

/// More would not stay in registers.
const MOST_WRITES: usize = 8;

pub fn forward(function: &mut Function, context: &mut Context) -> bool {
    pass::apply_where(
        function,
        context,
        |statement, values| !recurrences(statement, values).is_empty(),
        &[|pass, statement| pass.gated("forward", carry, statement)],
    )
}

struct Recurrence {
    /// Of the array among the carried values.
    position: usize,
    /// What the iteration before wrote, in terms of this iteration.
    subscripts: Vec<Affine>,
    written: Value,
    reads: Vec<Value>,
}

fn recurrences(statement: &Statement, values: &Values) -> Vec<Recurrence> {
    let Op::For { body, .. } = &statement.op else {
        return Vec::new();
    };
    let iteration = body.params[0];
    let find = |position: usize, array: Value, own: &[Value], written: Value| {
        let earlier = Affine::atom(iteration) - 1;
        let subscripts = own
            .iter()
            .map(|&at| values.affine(at).substitute(iteration, &earlier))
            .collect_vec();
        let mut reads = Vec::new();
        body.walk(&mut |read| match &read.op {
            Op::Pure(Expr::Sel(from, at)) if *from == array => reads.extend(
                at.iter()
                    .map(|&at| values.affine(at))
                    .eq(subscripts.clone())
                    .then_some(read.results[0]),
            ),
            _ => {}
        });
        let is_steady = || {
            let inside = body.defined();
            subscripts
                .iter()
                .flat_map(Affine::atoms)
                .all(|atom| atom == iteration || !inside.contains(&atom))
        };
        (!reads.is_empty() && is_steady()).then_some(Recurrence {
            position,
            subscripts,
            written,
            reads,
        })
    };
    let mut found = Vec::new();
    for (position, (&array, &updated)) in body.params[1..].iter().zip(&body.results).enumerate() {
        let writes = lasting_writes(updated, values);
        found.extend(
            writes
                .into_iter()
                .filter_map(|(own, written)| find(position, array, own, written)),
        );
    }
    found
}

/// The subscripts and elements of the last few updates that made an array, but for those that a later one may overwrite.
fn lasting_writes(mut array: Value, values: &Values) -> Vec<(&[Value], Value)> {
    let mut writes: Vec<(&[Value], Value)> = Vec::new();
    while let Some(Expr::Update(old, own, written)) = values.definition(array) {
        let differ = |(&a, &b): (&Value, &Value)| {
            (values.affine(a) - values.affine(b))
                .as_constant()
                .is_some_and(|distance| distance != 0)
        };
        if writes.len() == MOST_WRITES
            || !writes
                .iter()
                .all(|later| own.iter().zip(later.0).any(differ))
        {
            break;
        }
        writes.push((own, *written));
        array = *old;
    }
    writes
}

fn carry<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let found = recurrences(statement, pass.values);
    let (Op::For { axis, inits, body }, [_, ..]) = (&statement.op, &found[..]) else {
        return false;
    };
    let (iteration, axis, mut inits) = (
        body.params[0],
        pass.copier.axis(*axis),
        pass.copier.values(inits),
    );
    pass.copier.bind(iteration, axis.lower);
    for recurrence in &found {
        let first = recurrence
            .subscripts
            .iter()
            .map(|form| pass.copier.expr(&Expr::Affine(form.clone()), iteration));
        let first = first.collect_vec();
        inits.push(pass.read_if_within(inits[recurrence.position], &first));
    }

    let index = pass.builder().open_loop(&[axis])[0];
    pass.copier.bind(iteration, index);
    pass.copier.params(&body.params[1..]);
    let mut next = pass.locally(|pass| {
        for recurrence in &found {
            let element = Type::Scalar(pass.values.element(recurrence.written));
            let earlier = pass.builder().param(element);
            recurrence
                .reads
                .iter()
                .for_each(|&read| pass.replace_by(read, earlier));
        }
        pass.contents(body)
    });
    next.extend(
        found
            .iter()
            .map(|recurrence| pass.copier.value(recurrence.written)),
    );
    let builder = pass.builder();
    let body = builder.close(next);
    let results = builder.push_loop(Op::For { axis, inits, body });
    pass.copier
        .bind_all(&statement.results, &results[..statement.results.len()]);
    pass.remarks.add(
        statement.site,
        "an iteration hands the element that it writes to the next",
    );
    true
}
