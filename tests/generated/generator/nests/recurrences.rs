//! Motifs whose iterations read what earlier ones wrote.

use std::slice::from_ref;

use super::parts::{Builder, Index, Scope, nested};
use super::tree::{Int, Place, Role, Statement, Value};

/// An operator that keeps a recurrence on reals small for long enough.
fn gentle(b: &mut Builder) -> &'static str {
    if b.is_real {
        b.pick(&["+", "max", "min", "-"])
    } else {
        b.operator()
    }
}

/// The element at these indices of a new array with noise in it.
fn table(b: &mut Builder, indices: &[Index]) -> Place {
    let place = b.fresh(Role::Output, indices);
    b.nest.variables[place.variable].starts_at_zero = false;
    place
}

fn axis_of(place: &Place, index: &Index) -> usize {
    place
        .subscripts
        .iter()
        .position(|subscript| *subscript == index.int())
        .expect("the index is a subscript")
}

/// Lines that each hold a recurrence, along any axis; some have a second sweep, backwards.
pub fn recurrence(b: &mut Builder, scope: &Scope) -> Vec<Statement> {
    let loops = b.loops(scope, 0, 1, 0);
    let outer = scope.with(&loops);
    let index = b.inner(&outer, 1);
    let along = outer.with(from_ref(&index));
    let across = if along.indices.len() < 3 && b.one_in(3) {
        vec![b.inner(&along, 0)]
    } else {
        Vec::new()
    };
    let mut inner = along.with(&across);
    let mut body = Vec::new();
    for _ in 0..b.pick(&[1, 1, 2]) {
        let layout = b.layout(&inner.indices);
        let own = table(b, &layout);
        let distance = b
            .pick(&[1, 1, 1, 2])
            .min(index.room_below)
            .min(index.room_above);
        let previous = own
            .moved(axis_of(&own, &index), distance * index.backwards())
            .read();
        let store = match b.g.choices.below(3) {
            0 => own.update(b.reducer(), previous),
            1 => own.assign(previous.with(b.reducer(), b.value(&inner, 1))),
            _ => own.assign(
                previous
                    .with(gentle(b), b.value(&inner, 0))
                    .with(gentle(b), b.value(&inner, 0)),
            ),
        };
        body.push(b.guarded(&inner, store));
        inner = inner.holding(&own);
    }
    let mut sweeps = vec![index.around(nested(&across, body))];
    if b.one_in(3) {
        let mut back = index.clone();
        back.head.runs_down = !back.head.runs_down;
        let first = inner
            .at_hand
            .last()
            .expect("a sweep stores something")
            .clone();
        let own = if b.one_in(2) {
            first.clone()
        } else {
            table(b, &inner.indices[inner.indices.len().saturating_sub(3)..])
        };
        let next = own.moved(axis_of(&own, &back), back.backwards()).read();
        sweeps.push(back.around(nested(
            &across,
            vec![own.assign(next.with(gentle(b), first.read()))],
        )));
    }
    nested(&loops, sweeps)
}

/// A scan through a scalar, which is stored before or after it takes the next value, and may run on across rows.
pub fn running_total(b: &mut Builder, scope: &Scope) -> Vec<Statement> {
    let loops = b.loops(scope, 0, 1, 0);
    let outer = scope.with(&loops);
    let index = b.inner(&outer, 0);
    let inner = outer.with(from_ref(&index));
    let restarts = !b.one_in(4);
    let total = if restarts {
        b.temporary()
    } else {
        b.fresh(Role::Output, &[])
    };
    let target = b.target(&inner, &inner.indices);
    let next = if b.one_in(4) {
        target.read()
    } else {
        b.value(&inner, 1)
    };
    let step = total.update(b.reducer(), next);
    let mut body = vec![b.guarded(&inner, step), target.assign(total.read())];
    if b.one_in(3) {
        body.reverse();
    }
    let start = restarts.then(|| total.assign(b.constant()));
    nested(
        &loops,
        start.into_iter().chain([index.around(body)]).collect(),
    )
}

/// Each element comes from its neighbours in the same array, in any direction: tables and Gauss-Seidel sweeps.
pub fn wavefront(b: &mut Builder, scope: &Scope) -> Vec<Statement> {
    let depth = scope.indices.len()
        + if scope.indices.is_empty() && b.one_in(5) {
            3
        } else {
            2
        };
    let loops = b.loops(scope, depth, depth, 1);
    let inner = scope.with(&loops);
    let spanned = if b.one_in(2) { &loops } else { &inner.indices };
    let layout = b.layout(spanned);
    let own = table(b, &layout);
    let looks_ahead = b.one_in(2);
    let neighbour = |b: &mut Builder| {
        let mut place = own.clone();
        for index in &loops {
            let by = b.pick(&[1, 0, 1, 0, if looks_ahead { -1 } else { 1 }]) * index.backwards();
            place = place.moved(axis_of(&own, index), by);
        }
        if b.one_in(3) {
            place.read().with("+", b.value(&inner, 0))
        } else {
            place.read()
        }
    };
    let operator = if b.is_real {
        b.pick(&["max", "min"])
    } else {
        b.operator()
    };
    let mut value = neighbour(b);
    let mut body = Vec::new();
    for _ in 0..b.pick(&[1, 2, 3]) {
        if b.one_in(4) {
            body.push(own.update(operator, std::mem::replace(&mut value, neighbour(b))));
        } else {
            value = value.with(operator, neighbour(b));
        }
    }
    let last = if body.is_empty() {
        own.assign(value)
    } else {
        own.update(operator, value)
    };
    body.push(b.guarded(&inner, last));
    if b.one_in(4) {
        let kept = &loops[..b.g.choices.below(2)];
        body.push(b.target(&inner, kept).update("max", own.read()));
    }
    let sweep = nested(&loops, body);
    if scope.indices.is_empty() && !scope.is_in_time && b.one_in(2) {
        vec![super::motifs::in_time(sweep)]
    } else {
        sweep
    }
}

/// `a[i, j]` takes in `a[i, k]` and `a[k, j]`, or their like, in any order of loops and over any of the triangles:
/// LU, Cholesky, triangular solves and products, shortest paths and interval tables.
pub fn factorisation(b: &mut Builder, scope: &Scope) -> Vec<Statement> {
    if scope.indices.len() > 1 {
        return wavefront(b, scope);
    }
    let dimension = b.dimension();
    let mut inner = scope.clone();
    // The depths of the loops over `i`, `j` and `k`.
    let depths = b.pick(&[
        [0, 1, 2],
        [0, 1, 2],
        [1, 2, 0],
        [1, 2, 0],
        [0, 2, 1],
        [1, 0, 2],
        [2, 1, 0],
        [2, 0, 1],
    ]);
    // The triangle, as an order among `i`, `j` and `k`: pairs of a smaller and a larger one.
    let order = b.pick(&[
        &[(2, 0), (2, 1)][..],
        &[(2, 0), (2, 1)],
        &[(1, 0), (2, 1)],
        &[(0, 1), (2, 0)],
        &[(0, 1), (0, 2), (2, 1)],
        &[(2, 0)],
        &[(0, 2)],
        &[],
    ]);
    let mut loops: Vec<Index> = Vec::new();
    for depth in 0..3 {
        let mut index = if b.spoil() {
            b.index(&inner, dimension, 0)
        } else {
            b.whole(&inner, dimension, 0)
        };
        for &(smaller, larger) in order {
            let (smaller, larger) = (depths[smaller], depths[larger]);
            if smaller.max(larger) == depth {
                b.cut(&mut index, &loops[smaller.min(larger)], larger == depth);
            }
        }
        index.head.runs_down |=
            depth == 0 && b.one_in(if order.contains(&(0, 2)) { 2 } else { 10 });
        inner.indices.push(index.clone());
        loops.push(index);
    }
    let [i, j, k] = depths.map(|depth| loops[depth].int());
    let own = table(b, &[loops[depths[0]].clone(), loops[depths[1]].clone()]);
    let other = b
        .one_in(3)
        .then(|| b.variable(Role::Input, vec![dimension; 2]));
    let at = |variable, row: &Int, column: &Int| Place {
        variable,
        subscripts: vec![row.clone(), column.clone()],
    };
    let left = at(other.unwrap_or(own.variable), &i, &k);
    let mut right = if b.one_in(4) {
        at(own.variable, &j, &k)
    } else {
        at(own.variable, &k, &j)
    };
    if right.subscripts[0] == k && loops[depths[2]].room_above > 0 && b.one_in(3) {
        right = right.moved(0, 1);
    }
    let rings = [
        ("min", "+"),
        ("max", "min"),
        ("max", "+"),
        ("-", "*"),
        ("-", "*"),
        ("+", "*"),
    ];
    let (reducer, joiner) = b.pick(&rings[..if b.is_real { 4 } else { rings.len() }]);

    // The two outer loops name an element, which may be scaled by a pivot before or after the innermost.
    let [outer, middle] = [0, 1].map(|depth| loops[depth].int());
    let named = [&own, &left, &right].into_iter().find(|place| {
        place
            .subscripts
            .iter()
            .all(|at| [&outer, &middle].contains(&at))
    });
    let named = named
        .filter(|place| place.variable == own.variable)
        .cloned();
    let pivot = b.pick(&[&outer, &middle]).clone();
    let scale = named
        .filter(|_| b.one_in(2))
        .map(|place| place.update(gentle(b), at(own.variable, &pivot, &pivot).read()));
    let mut body = Vec::new();
    let mut factor: Value = left.read();
    if depths[1] == 2 && b.one_in(3) {
        let held = b.fresh(Role::Local, &[]);
        body.push(held.assign(std::mem::replace(&mut factor, held.read())));
    }
    let value = factor.with(joiner, right.read());
    if depths[2] == 2 && b.one_in(4) {
        let total = b.temporary();
        body.push(total.assign(own.read()));
        body.push(loops[2].around(vec![total.update(reducer, value)]));
        body.push(own.assign(total.read()));
    } else {
        body.push(loops[2].around(vec![own.update(reducer, value)]));
    }
    let is_after = (depths[2] == 2) != b.spoil();
    let at_end = if is_after { body.len() } else { 0 };
    body.splice(at_end..at_end, scale);
    let mut rows = vec![loops[1].around(body)];
    if b.one_in(3) {
        // The diagonal, or the rest of the row, has a loop of its own.
        let around = scope.with(&loops[..1]);
        let (mut index, is_after) = (b.whole(&around, dimension, 0), b.one_in(2));
        b.cut(&mut index, &loops[0], is_after);
        let (diagonal, beside) = (
            at(own.variable, &outer, &outer),
            at(own.variable, &outer, &index.int()),
        );
        let store = match b.one_in(2) {
            true => diagonal.update(reducer, beside.read().with(joiner, beside.read())),
            false => beside.update(gentle(b), diagonal.read()),
        };
        rows.insert(b.g.choices.below(2), index.around(vec![store]));
    }
    vec![loops[0].around(rows)]
}
