//! Finds a place for each array of listed scalars.
//!
//! A message shows the scalars themselves. A list that is only read stays a `Pack`, which lies on the stack. Any other
//! is built in a buffer.

use itertools::Itertools;
use rustc_hash::FxHashSet;
use saccade_ir::*;

use crate::narrow_indices;

/// In vector lanes, an element of a list is chosen by a comparison for each.
pub const LONGEST_CHOSEN_FROM: usize = 9;

/// The element of a list that was made at this depth or further in, without the list.
pub fn choose_from(
    builder: &mut Builder,
    list: Value,
    index: &[Value],
    depth: usize,
) -> Option<Value> {
    let Some(Expr::Pack(elements)) = builder.definition(list) else {
        return None;
    };
    if builder.depth_of(list) < depth {
        return None;
    }
    let (elements, extents) = (elements.clone(), builder.extents(list).to_vec());
    let offset = builder.ravel(index, &extents);
    let offset = narrow_indices::subscript(builder, offset, depth);
    let mut chosen = *elements.first()?;
    for (position, &element) in (0..).zip(&elements).skip(1) {
        let is_here = builder.is_zero(builder.affine(offset) - position);
        chosen = builder.select(is_here, element, chosen);
    }
    Some(chosen)
}

pub fn place_lists(function: &mut Function) {
    let values = &function.values;
    function.body.walk_mut(&mut |statement| {
        if let Op::Check(check) = &mut statement.op {
            spell_out_lists(check, values);
        }
    });
    remove_dead_code(function);
    let mut kept = FxHashSet::from_iter(function.body.results.iter().copied());
    function.body.walk(&mut |statement| {
        kept.extend(statement.op.regions().flat_map(|region| &region.results));
        if !only_reads(&statement.op) {
            statement
                .op
                .for_each_operand(|operand| _ = kept.insert(operand));
        }
    });
    build_in_buffers(&mut function.body, &kept, &mut function.values);
}

fn spell_out_lists(check: &mut Check, values: &Values) {
    let elements = |value: Value| match values.definition(value) {
        Some(Expr::Pack(elements)) => Some(elements),
        _ => None,
    };
    if check.values.iter().all(|&value| elements(value).is_none()) {
        return;
    }
    let mut pieces = check.message.split("{}");
    let mut message = pieces.next().unwrap_or_default().to_owned();
    let mut old = check.values.iter().copied();
    let mut shown = Vec::new();
    for piece in pieces {
        let value = old.next();
        match value.and_then(elements) {
            Some(elements) => {
                message += &format!("[{}]", elements.iter().map(|_| "{}").join(","));
                shown.extend(elements);
            }
            None => {
                message += "{}";
                shown.extend(value);
            }
        }
        message += piece;
    }
    shown.extend(old);
    (check.message, check.values) = (message.into(), shown);
}

fn only_reads(op: &Op) -> bool {
    match op {
        Op::Check(_) | Op::Pure(Expr::Sel(..)) | Op::Memory(Memory::Store(..)) => true,
        Op::External(call) => !call
            .arguments
            .iter()
            .any(|argument| matches!(argument, Argument::InOut(..))),
        _ => false,
    }
}

fn build_in_buffers(region: &mut Region, kept: &FxHashSet<Value>, values: &mut Values) {
    for mut statement in std::mem::take(&mut region.statements) {
        for inner in statement.op.regions_mut() {
            build_in_buffers(inner, kept, values);
        }
        if let (Op::Pure(Expr::Pack(elements)), &[list]) = (&statement.op, &statement.results[..])
            && kept.contains(&list)
        {
            let buffer = values.add(values.ty(list).buffer());
            let mut add = |memory, results| {
                region.statements.push(Statement {
                    results,
                    op: Op::Memory(memory),
                    site: statement.site,
                })
            };
            add(
                Memory::Allocate {
                    reuse: None,
                    scratch: false,
                    spares: Vec::new(),
                },
                vec![buffer],
            );
            let shape = values
                .static_shape(list)
                .expect("a list has a static shape");
            let indices = shape
                .into_iter()
                .map(|extent| 0..extent)
                .multi_cartesian_product();
            for (index, &element) in indices.zip(elements) {
                let literal =
                    |at: i64| values.add_literal(Literal::integer(Scalar::Index, at.into()));
                add(
                    Memory::Store(buffer, index.into_iter().map(literal).collect(), element),
                    Vec::new(),
                );
            }
            values.forget_definition(list);
            statement.op = Op::Memory(Memory::Seal(buffer));
        }
        region.statements.push(statement);
    }
}
