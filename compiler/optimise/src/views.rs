//! Copies a sub-array whose parent is about to be updated.
//!
//!     row = a[i]; a[i] = a[j]; a[j] = row;
//!
//! As a view, `row` would hold a reference to `a`, and the first update would copy all of it.

use saccade_ir::*;
use saccade_schedule::Context;

use crate::pass::Pass;
use crate::timeline::{Timeline, Use};

pub fn detach(function: &mut Function, context: &mut Context) -> bool {
    let timeline = Timeline::of(function);
    let mut pass = Pass::new(function, context.settings, &[]);
    let mut found = false;
    for (number, moment) in timeline.moments.iter().enumerate() {
        let Op::Pure(Expr::Slice(parent, _)) = moment.statement.op else {
            continue;
        };
        let view = moment.statement.results[0];
        let is_in_the_way = |used: &Use| match *used {
            Use::Operand(at) => timeline.is_consumed(parent, &timeline.between(number, at)),
            Use::Given(end) => timeline.is_consumed(parent, &(number..end)),
        };
        if timeline
            .uses
            .get(&view)
            .is_some_and(|uses| uses.iter().any(is_in_the_way))
        {
            pass.replace(view, copy);
            // An element that is read before the update does not wait for the copy.
            for user in timeline.operand_users(view) {
                let own = &timeline.moments[user];
                if own.parent == moment.parent
                    && matches!(own.statement.op, Op::Pure(Expr::Sel(..)))
                    && !is_in_the_way(&Use::Operand(user))
                {
                    let slice = moment.statement;
                    pass.replace(own.statement.results[0], move |pass, read| {
                        read_parent(pass, slice, read)
                    });
                }
            }
            found = true;
        }
    }
    found && pass.finish().install(function, context)
}

fn copy<'a>(pass: &mut Pass<'a>, statement: &'a Statement) {
    let Op::Pure(Expr::Slice(parent, prefix)) = &statement.op else {
        unreachable!("a view is a slice")
    };
    let view = statement.results[0];
    let (parent, prefix) = (pass.copier.value(*parent), pass.copier.values(prefix));
    let extents = pass.copier.values(pass.values.extents(view));
    let copy = pass.builder().tabulate(&extents, |builder, index| {
        builder.sel(parent, &[&prefix, index].concat())
    });
    pass.copier.bind(view, copy);
    pass.remarks.add(
        statement.site,
        "copied, as its parent is about to be updated",
    );
}

fn read_parent<'a>(pass: &mut Pass<'a>, slice: &Statement, read: &Statement) {
    let (Op::Pure(Expr::Slice(parent, prefix)), Op::Pure(Expr::Sel(_, subscripts))) =
        (&slice.op, &read.op)
    else {
        unreachable!("an element of a view is selected")
    };
    let index = pass.copier.values(&[&prefix[..], subscripts].concat());
    let element = pass.read(*parent, &index);
    pass.copier.bind(read.results[0], element);
}
