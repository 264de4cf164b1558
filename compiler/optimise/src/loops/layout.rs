//! Transposes a matrix for the length of a nest that works on its columns.
//!
//!     for (p ..) for (q ..) for (k ..) a[k,p] = c * a[k,p] - s * a[k,q];   ==>   t = transpose(a); .. t[p,k] ..; a = transpose(t);
//!
//! Legal when the nest uses only the latest version of the matrix, and only by elements, for each access then has its two
//! subscripts exchanged. Pays when the nest is three deep, so that it does far more than the two transpositions, and some of
//! its innermost loops can only go down a column while none can only go along a row.

use itertools::Itertools;
use saccade_analysis::{Access, Accesses, Loop, Variance};
use saccade_ir::*;

use crate::pass::Pass;

const SHALLOWEST_NEST: usize = 3;

/// How an access moves with the loops that could be its innermost.
struct Motion {
    /// The number of long loops around it.
    depth: usize,
    /// For each subscript, whether it moves with any of them.
    may_move: [bool; 2],
    /// The first subscript moves with the one that is innermost now.
    goes_down: bool,
}

pub fn transpose<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let values = pass.values;
    let is_matrix = |&array: &Value| values.extents(array).len() == 2;
    let Some(root) = Loop::of(statement).filter(|root| {
        root.inits.iter().any(is_matrix)
            && root.has_fixed_shapes(values)
            && root.body.size() <= cost::LARGE_BODY
            && !pass.contexts().around(root.body).is_in_with_loop
    }) else {
        return false;
    };
    let (accesses, long) = (Accesses::of(root, values), long_indices(statement, pass));
    let variance = Variance::of(root.body, &long, values);
    let gains = |&variable: &usize| {
        let own = accesses.of_variable(variable);
        let motions = own.map(|access| motion(root, access, &long, &variance, values));
        is_matrix(&root.inits[variable])
            && motions
                .collect::<Option<Vec<_>>>()
                .is_some_and(|all| prefers_columns(&all))
    };
    let turned = accesses.regular().filter(gains).collect_vec();
    let is_turned = |array: Value| {
        accesses
            .variable_of(array)
            .is_some_and(|at| turned.contains(&at))
    };
    let own = accesses
        .list
        .iter()
        .filter(|access| turned.contains(&access.variable));
    if turned.is_empty() || !own.clone().all(|access| may_turn(access, &is_turned)) {
        return false;
    }
    let (axis, mut inits) = (pass.copier.axis(root.axis), pass.copier.values(root.inits));
    let mut types = Vec::new();
    for &variable in &turned {
        inits[variable] = pass.builder().transposed(inits[variable]);
        let versions = accesses
            .variables
            .iter()
            .filter(|entry| *entry.1 == variable);
        let ty = pass.builder().ty(inits[variable]).clone();
        types.push((versions.map(|entry| *entry.0).collect(), ty));
    }
    let mut results = pass.locally(|pass| {
        for access in own {
            match access.statement.op {
                Op::With(_) => pass.replace(access.statement.results[0], exchange_axes),
                _ => pass.resubscript(access.statement, |pass, at| {
                    pass.copier.values(&[at[1], at[0]])
                }),
            }
        }
        pass.copier.retype(types);
        let results = pass.without_rules(|pass| {
            pass.repeat(axis, inits, |pass, index, carried| {
                pass.inline(root.body, &[vec![index], carried].concat())
            })
        });
        pass.copier.retype(None);
        results
    });
    for variable in turned {
        results[variable] = pass.builder().transposed(results[variable]);
    }
    pass.copier.bind_all(&statement.results, &results);
    pass.remarks.add(
        root.site(),
        "works on the transpose of a matrix, whose columns it goes down",
    );
    true
}

/// Those of the nest's loops that may have many iterations.
fn long_indices(nest: &Statement, pass: &Pass) -> Vec<Value> {
    let fewest = if pass.settings.tiny_blocks {
        2
    } else {
        cost::FEWEST_ITERATIONS
    };
    let mut indices = Vec::new();
    nest.walk(&mut |own| {
        let (axes, body) = match &own.op {
            Op::For { axis, body, .. } => (std::slice::from_ref(axis), body),
            Op::With(with) => (&with.axes[..], &with.body),
            _ => return,
        };
        let long = axes
            .iter()
            .zip(&body.params)
            .filter(|pair| pass.values.may_reach(*pair.0, fewest));
        indices.extend(long.map(|pair| *pair.1));
    });
    indices
}

/// Fails unless it is of elements.
fn motion(
    root: Loop,
    access: &Access,
    long: &[Value],
    variance: &Variance,
    values: &Values,
) -> Option<Motion> {
    let subscripts = match &access.statement.op {
        Op::Pure(Expr::Sel(_, at) | Expr::Update(_, at, _)) if access.is_of_element(values) => at,
        Op::With(with) if access.writes && with.axes.len() == 2 => &with.body.params,
        _ => return None,
    };
    let loops = [(root.index(), true)]
        .into_iter()
        .chain(access.loops.iter().copied());
    let bit = |index: Value| long.iter().position(|&own| own == index).map(Variance::bit);
    let loops = loops
        .filter_map(|(index, is_for)| Some((bit(index)?, is_for)))
        .collect_vec();
    let innermost = loops.last().map_or(0, |own| own.0);
    // The axes of nested with-loops may run in any order.
    let free = loops
        .iter()
        .rev()
        .take_while(|own| !own.1)
        .fold(innermost, |mask, own| mask | own.0);
    let masks = [0, 1].map(|axis| variance.own_mask(subscripts[axis]));
    Some(Motion {
        depth: loops.len(),
        may_move: masks.map(|mask| mask & free != 0),
        goes_down: masks[0] & innermost != 0,
    })
}

fn prefers_columns(motions: &[Motion]) -> bool {
    let deepest = motions.iter().map(|own| own.depth).max().unwrap_or(0);
    let busy = motions.iter().filter(|own| own.depth + 1 >= deepest);
    deepest >= SHALLOWEST_NEST
        && busy
            .clone()
            .any(|own| own.depth == deepest && own.goes_down)
        && busy.clone().any(|own| own.may_move == [true, false])
        && !busy.clone().any(|own| own.may_move == [false, true])
}

/// A with-loop's axes are exchanged, so it must make nothing else, nor run along the rows of another matrix.
fn may_turn(access: &Access, is_turned: &impl Fn(Value) -> bool) -> bool {
    let Op::With(with) = &access.statement.op else {
        return true;
    };
    let reads_another = |own: &Statement| matches!(&own.op, Op::Pure(Expr::Sel(array, at)) if !is_turned(*array) && at.ends_with(&with.body.params));
    access.statement.effect() == Effect::None
        && with
            .outputs
            .iter()
            .all(|output| matches!(*output, Output::Into(base) if is_turned(base)))
        && !with.body.any(&reads_another)
}

fn exchange_axes<'a>(pass: &mut Pass<'a>, statement: &'a Statement) {
    let Op::With(with) = &statement.op else {
        unreachable!("it is a with-loop")
    };
    let axes = pass.copier.axes(&[with.axes[1], with.axes[0]]);
    let outputs = with
        .outputs
        .iter()
        .map(|&output| pass.copier.output(output))
        .collect();
    let body = pass.over(&axes, |pass, at| pass.inline(&with.body, &[at[1], at[0]]));
    let results = pass.builder().plain_with(axes, body, outputs);
    pass.copier.bind_all(&statement.results, &results);
}
