//! Hands an element that an iteration writes straight to the next iteration, which reads it.
//!
//!     for (j = 1; j < n; j++) x[j] += x[j-1];   ==>   s = x[0]; for (j = 1; j < n; j++) { s += x[j]; x[j] = s; }
//!
//! Legal when the iteration's later writes to that array lie a constant distance away. Pays as a recurrence no longer waits for memory.

use itertools::Itertools;
use saccade_analysis::handovers;
use saccade_ir::*;
use saccade_schedule::{Context, Kind};

use crate::pass::{self, Pass, Rule};

pub fn forward(function: &mut Function, context: &mut Context) -> bool {
    pass::apply_where(
        function,
        context,
        |statement, values| !handovers(statement, values).is_empty(),
        &[Rule::step(Kind::Forward, carry)],
    )
}

fn carry<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let found = handovers(statement, pass.values);
    let (Op::For { axis, inits, body }, [_, ..]) = (&statement.op, &found[..]) else {
        return false;
    };
    let (iteration, axis, mut inits) = (
        body.params[0],
        pass.copier.axis(*axis),
        pass.copier.values(inits),
    );
    pass.copier.bind(iteration, axis.lower);
    for handover in &found {
        let first = handover
            .subscripts
            .iter()
            .map(|form| pass.copier.expr(&Expr::Affine(form.clone()), iteration));
        let first = first.collect_vec();
        inits.push(pass.read_if_within(inits[handover.position], &first));
    }

    let index = pass.builder().open_loop(&[axis])[0];
    pass.copier.bind(iteration, index);
    pass.copier.params(&body.params[1..]);
    let mut next = pass.locally(|pass| {
        for handover in &found {
            let element = Type::Scalar(pass.values.element(handover.written));
            let earlier = pass.builder().param(element);
            handover
                .reads
                .iter()
                .for_each(|&read| pass.replace_by(read, earlier));
        }
        pass.contents(body)
    });
    next.extend(
        found
            .iter()
            .map(|handover| pass.copier.value(handover.written)),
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
