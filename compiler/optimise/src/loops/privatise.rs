//! Gives each iteration a scratch array of its own.
//!
//!     for (i ..) { for (j ..) line[j] = ..; for (j ..) a[i,j] = line[j]; }   ==>   for (i ..) { line = unset; .. }
//!
//! Legal when each iteration writes an element before it reads it, and nothing after the loop reads what it left: no value
//! then passes through it from one iteration to another. Pays as the iterations no longer share its storage.

use itertools::Itertools;
use saccade_ir::*;

use super::Nest;
use super::dead_contents::is_unread;
use super::unroll::is_small;
use crate::pass::Pass;

pub fn privatise<'a>(pass: &mut Pass<'a>, nest: &Nest<'a>) -> bool {
    let (root, dependences, values) = (nest.root, &nest.dependences, pass.values);
    let is_private = |&variable: &usize| {
        dependences
            .accesses
            .writes(variable)
            .any(|write| dependences.may_meet_later(write, write))
            && dependences.is_scratch(variable, values.extents(root.carried()[variable]))
            && is_unread(pass, root.statement.results[variable])
    };
    let private = dependences
        .accesses
        .regular()
        .filter(is_private)
        .collect_vec();
    if private.is_empty() || !root.has_fixed_shapes(values) {
        return false;
    }
    let kept = (0..root.inits.len())
        .filter(|position| !private.contains(position))
        .collect_vec();
    pass.keep_carrying(root, &kept, |pass, _| {
        for &variable in &private {
            let param = root.carried()[variable];
            let ty = pass.copier.ty(param);
            let builder = pass.builder();
            let array = match values.static_shape(param).filter(|shape| is_small(shape)) {
                // The builder keeps the elements of a constant apart as they are updated.
                Some(shape) => {
                    let zero = Literal::zero(values.element(param));
                    builder.constant(
                        zero.scalar,
                        &shape,
                        vec![zero; shape.iter().product::<i64>() as usize],
                    )
                }
                None => builder.expr(Expr::Unset, ty),
            };
            pass.copier.bind(param, array);
        }
    });
    for variable in private {
        let unchanged = pass.copier.value(root.inits[variable]);
        pass.copier
            .bind(root.statement.results[variable], unchanged);
    }
    pass.remarks
        .add(root.site(), "each iteration has a scratch array of its own");
    true
}

/// Shrinks a scratch array of which each iteration uses only its own line to that line, which is then private.
pub fn contract<'a>(pass: &mut Pass<'a>, nest: &Nest<'a>) -> bool {
    let (root, dependences, values) = (nest.root, &nest.dependences, pass.values);
    let own_axis = |variable: usize| {
        let (accesses, extents) = (
            dependences.accesses.of_variable(variable),
            values.extents(root.carried()[variable]),
        );
        if extents.len() < 2
            || pass.uses[root.statement.results[variable].index()] != 0
            || !accesses.clone().all(|access| access.is_of_element(values))
        {
            return None;
        }
        let is_own = |&axis: &usize| {
            let subscript = accesses
                .clone()
                .map(|access| &access.subscripts[axis])
                .all_equal_value();
            subscript.is_ok_and(|form| nest.is_linear(form) && form.coefficient(root.index()) != 0)
        };
        let axis = (0..extents.len()).find(is_own)?;
        dependences
            .is_scratch(variable, extents)
            .then_some((variable, axis))
    };
    let Some((variable, axis)) = dependences
        .accesses
        .regular()
        .find_map(own_axis)
        .filter(|_| root.has_fixed_shapes(values))
    else {
        return false;
    };
    let mut extents = pass.copier.values(values.extents(root.carried()[variable]));
    extents.remove(axis);
    let ty = Type::Array(values.element(root.inits[variable]), extents);
    let kept = (0..root.inits.len())
        .filter(|&position| position != variable)
        .collect_vec();
    pass.locally(|pass| {
        for access in dependences.accesses.of_variable(variable) {
            pass.resubscript(access.statement, move |pass, subscripts| {
                let mut index = pass.copier.values(subscripts);
                index.remove(axis);
                index
            });
        }
        pass.copier
            .retype(Some((nest.versions(variable), ty.clone())));
        pass.keep_carrying(root, &kept, |pass, _| {
            let line = pass.builder().expr(Expr::Unset, ty);
            pass.copier.bind(root.carried()[variable], line);
        });
        pass.copier.retype(None);
    });
    pass.remarks.add(
        root.site(),
        "each iteration keeps only its own line of a scratch array",
    );
    true
}

/// Starts a nest that writes all of an array, and reads none of its old elements, from an unset one. That spares the
/// array's fill, or its copy if it is shared.
pub fn drop_old_elements<'a>(pass: &mut Pass<'a>, nest: &Nest<'a>) -> bool {
    let (root, dependences, values) = (nest.root, &nest.dependences, pass.values);
    let is_replaced = |&variable: &usize| {
        let (init, extents) = (root.inits[variable], values.extents(root.inits[variable]));
        (root.body.has_loop()
            || extents.len() == 1
            || dependences.accesses.writes(variable).count() > 1)
            && values
                .definition(init)
                .is_none_or(|made| matches!(made, Expr::Reshape(_)))
            && !values
                .static_shape(init)
                .is_some_and(|shape| is_small(&shape))
            && dependences.writes_all(root, variable, extents)
            && dependences.is_scratch(variable, extents)
    };
    let replaced = dependences
        .accesses
        .regular()
        .filter(is_replaced)
        .collect_vec();
    if replaced.is_empty() || !root.has_fixed_shapes(values) {
        return false;
    }
    let (axis, mut inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    for variable in replaced {
        let ty = pass.copier.ty(root.inits[variable]);
        inits[variable] = pass.builder().expr(Expr::Unset, ty);
    }
    let results = pass.repeat(axis, inits, |pass, index, carried| {
        pass.inline(root.body, &[vec![index], carried].concat())
    });
    pass.copier.bind_all(&root.statement.results, &results);
    pass.remarks.add(
        root.site(),
        "writes all of an array, whose old elements are never made",
    );
    true
}
