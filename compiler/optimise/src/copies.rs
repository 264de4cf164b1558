//! Drops a with-loop that only copies an array.
//!
//!     b = { iv -> a[iv] | iv < shape(a) };   ==>   b = a;

use saccade_ir::*;

use crate::pass::Pass;

pub fn drop_copy<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::With(with) = &statement.op else {
        return false;
    };
    let ([Output::Fresh], [read]) = (&with.outputs[..], &with.body.statements[..]) else {
        return false;
    };
    let Op::Pure(Expr::Sel(source, subscripts) | Expr::Slice(source, subscripts)) = &read.op else {
        return false;
    };
    if read.results != with.body.results || *subscripts != with.own_index(pass.values) {
        return false;
    }
    let (source, axes) = (pass.copier.value(*source), pass.copier.axes(&with.axes));
    let builder = pass.builder();
    let is_whole = axes
        .iter()
        .zip(builder.extents(source))
        .all(|(axis, &extent)| builder.proves_equal(axis.upper, extent));
    if is_whole {
        pass.copier.bind(statement.results[0], source);
    }
    is_whole
}
