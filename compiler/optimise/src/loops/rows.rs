//! Turns the update of a row into updates of its elements.
//!
//!     a[i] += x;   ==>   a = with { ([i,0] <= [_,j] < [i+1,n]) : a[i,j] + x[j]; } : modarray(a);
//!
//! Always legal. Pays because the new row then folds into the update and is never made, and because the analysis sees
//! which elements are read.

use itertools::Itertools;
use saccade_ir::*;

use crate::pass::Pass;

pub fn by_element<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let Op::Pure(Expr::Update(array, prefix, row)) = &statement.op else {
        return false;
    };
    if !pass.values.ty(*row).is_counted() {
        return false;
    }
    let (mut array, prefix, row) = (
        pass.copier.value(*array),
        pass.copier.values(prefix),
        pass.copier.value(*row),
    );
    let builder = pass.builder();
    if let (Some(Expr::Pack(_) | Expr::Constant(_)), Some(shape)) =
        (builder.definition(row), builder.static_shape(row))
        && super::unroll::is_small(&shape)
    {
        for offsets in shape
            .iter()
            .map(|&extent| 0..extent)
            .multi_cartesian_product()
        {
            let index = offsets
                .into_iter()
                .map(|offset| builder.index(offset))
                .collect_vec();
            let element = builder.sel(row, &index);
            array = builder.update(array, &[&prefix[..], &index].concat(), element);
        }
    } else {
        let mut axes = builder.single_axes(&prefix);
        axes.extend(
            builder
                .extents(row)
                .to_vec()
                .into_iter()
                .map(|extent| builder.axis_to(extent)),
        );
        let index = builder.open_loop(&axes);
        let element = builder.sel(row, &index[prefix.len()..]);
        let body = builder.close(vec![element]);
        array = builder.plain_with(axes, body, vec![Output::Into(array)])[0];
    }
    pass.copier.bind(statement.results[0], array);
    true
}
