//! Hands an element that an iteration writes straight to the next iteration, which reads it.
//!
//!     for (j = 1; j < n; j++) x[j] += x[j-1];   ==>   s = x[0]; for (j = 1; j < n; j++) { s += x[j]; x[j] = s; }
//!
//! Legal when it is the iteration's last write to that array. Pays as a recurrence no longer waits for memory.

use itertools::Itertools;
use saccade_ir::*;

use crate::pass::{self, Context, Pass};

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
    let find = |(position, (&array, &updated)): (usize, (&Value, &Value))| {
        let Expr::Update(_, own, written) = values.definition(updated)? else {
            return None;
        };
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
            written: *written,
            reads,
        })
    };
    body.params[1..]
        .iter()
        .zip(&body.results)
        .enumerate()
        .filter_map(find)
        .collect()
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
