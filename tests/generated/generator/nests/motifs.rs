//! The things that people do in loops. Each leaves its loops, operators and operands to chance, may stand within
//! other loops, and may read what its neighbours write.

use itertools::Itertools;

use super::parts::{Builder, Index, Scope, TIME, nested};
use super::recurrences::{factorisation, recurrence, running_total, wavefront};
use super::tree::{Condition, Head, Int, Place, Role, Statement, Value};

type Motif = fn(&mut Builder, &Scope) -> Vec<Statement>;

/// Each appears as often as it is to be chosen.
const MOTIFS: &[Motif] = &[
    map,
    map,
    reduction,
    reduction,
    reduction,
    accumulation,
    accumulation,
    scratch_line,
    scatter,
    compaction,
    search,
    sparse_rows,
    recurrence,
    recurrence,
    running_total,
    wavefront,
    wavefront,
    factorisation,
    factorisation,
    time_loop,
    time_loop,
    shared_loop,
    shared_loop,
];

/// Some motifs in a row.
pub fn block(b: &mut Builder, scope: &Scope, count: usize) -> Vec<Statement> {
    let mut scope = scope.clone();
    let mut statements = Vec::new();
    for _ in 0..count {
        let first_new = b.nest.variables.len();
        statements.extend(b.pick(MOTIFS)(b, &scope));
        let variables = &b.nest.variables;
        scope.finished.extend(
            (first_new..variables.len()).filter(|&new| variables[new].role == Role::Output),
        );
    }
    statements
}

fn shared_loop(b: &mut Builder, scope: &Scope) -> Vec<Statement> {
    if scope.indices.len() > 1 {
        return map(b, scope);
    }
    let (index, count) = ([b.inner(scope, 0)], b.pick(&[1, 2, 2]));
    nested(&index, block(b, &scope.with(&index), count))
}

/// One output or several, element by element. An element may be stored twice, or in one arm of a branch.
fn map(b: &mut Builder, scope: &Scope) -> Vec<Statement> {
    let loops = b.loops(scope, 1, 3, 0);
    let mut scope = scope.with(&loops);
    let mut body = Vec::new();
    if b.one_in(3) {
        let temporary = b.temporary();
        body.push(temporary.assign(b.value(&scope, 1)));
        scope = scope.holding(&temporary);
    }
    for _ in 0..b.pick(&[1, 1, 2, 3]) {
        let target = b.target(&scope, &scope.indices);
        let store = target.assign(b.value(&scope, 1));
        let change = target.update(b.operator(), b.value(&scope, 0));
        match b.g.choices.below(6) {
            0 | 1 => body.push(b.guarded(&scope, store)),
            2 => body.push(b.guarded(&scope, change)),
            3 => body.push(Statement::If(
                b.condition(&scope),
                vec![store],
                vec![change],
            )),
            _ => body.extend([store, b.guarded(&scope, change)]),
        }
        scope = scope.holding(&target);
    }
    if b.one_in(4) {
        let total = b.target(&scope, &[]);
        body.push(total.update(b.reducer(), b.value(&scope, 0)));
    }
    nested(&loops, body)
}

/// What a reduction over `inner` adds up: often a product whose factors each ignore an outer index.
fn term(b: &mut Builder, scope: &Scope, outer: &[Index], inner: &Index) -> Value {
    if outer.is_empty() || b.one_in(3) {
        return b.value(scope, 1);
    }
    let (last, rest) = outer.split_last().expect("there is one");
    let [left, right] = [
        [rest, std::slice::from_ref(inner)].concat(),
        vec![inner.clone(), last.clone()],
    ];
    let left = if b.spoil() {
        b.read(scope)
    } else {
        b.input(&left)
    };
    let right = if b.one_in(4) {
        b.read(scope)
    } else {
        b.input(&right)
    };
    let operator = if b.one_in(4) { b.operator() } else { "*" };
    if b.one_in(5) {
        b.constant().with("*", left).with(operator, right)
    } else {
        left.with(operator, right)
    }
}

/// An inner loop that reduces into an element or a scalar, which may be set before and scaled after.
fn reduction(b: &mut Builder, scope: &Scope) -> Vec<Statement> {
    let least = b.pick(&[2, 2, 1, 0]);
    let loops = b.loops(scope, least, 2, 0);
    let outer = scope.with(&loops);
    let index = b.inner(&outer, 0);
    let inner = outer.with(std::slice::from_ref(&index));
    let (mut before, mut within, mut after) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..b.pick(&[1, 1, 1, 2]) {
        let target = b.target(&outer, &outer.indices);
        let total = if b.one_in(2) {
            b.temporary()
        } else {
            target.clone()
        };
        if total != target || b.one_in(2) {
            before.push(total.assign(if b.one_in(3) {
                b.value(&outer, 0)
            } else {
                Value::Constant(0)
            }));
        } else if b.one_in(2) {
            before.push(total.update("*", b.constant()));
        }
        let step = total.update(b.reducer(), term(b, &inner, &outer.indices, &index));
        within.push(b.guarded(&inner, step));
        if total != target {
            let operator = b.pick(&[None, None, Some("+")]);
            after.push(Statement::Assign {
                place: target,
                operator,
                value: total.read(),
            });
        } else if b.one_in(3) {
            after.push(target.update(b.operator(), b.value(&outer, 0)));
        }
    }
    if !outer.indices.is_empty() && b.one_in(4) {
        // The same pass also reduces along an outer loop.
        let mut others = inner.indices.clone();
        others.remove(b.g.choices.below(outer.indices.len()));
        within.push(
            b.target(&inner, &others)
                .update(b.reducer(), b.value(&inner, 1)),
        );
    }
    nested(&loops, [before, vec![index.around(within)], after].concat())
}

/// A perfect nest in which any of the loops is the one that reduces. A loop of its own may prepare the elements.
fn accumulation(b: &mut Builder, scope: &Scope) -> Vec<Statement> {
    let depth = (scope.indices.len() + 1).max(b.pick(&[3, 3, 2]));
    let loops = b.loops(scope, depth, depth, 0);
    let inner = scope.with(&loops);
    let reduced = b.g.choices.below(loops.len());
    let mut own = inner.indices.clone();
    own.remove(scope.indices.len() + reduced);
    let target = b.target(&inner, &own);
    let step = target.update(b.reducer(), term(b, &inner, &own, &loops[reduced]));
    let mut body = nested(&loops[reduced..], vec![b.guarded(&inner, step)]);
    if b.one_in(2) {
        let mut around = scope.with(&loops[..reduced]);
        let mut rest = Vec::new();
        for index in &loops[reduced + 1..] {
            let mut whole = b.whole(&around, index.dimension(), 0);
            whole.head.index = index.head.index.clone();
            rest.push(whole);
        }
        around = around.with(&rest);
        let subscripts = own.iter().map(Index::int).collect_vec();
        if target
            .subscripts
            .iter()
            .all(|subscript| subscripts.contains(subscript))
        {
            let operator = b.pick(&[None, Some("*")]);
            let start = Statement::Assign {
                place: target,
                operator,
                value: b.value(&around, 0),
            };
            body.splice(..0, nested(&rest, vec![start]));
        }
    }
    nested(&loops[..reduced], body)
}

/// A vector that each outer iteration fills and then reads. Where it fills only a part, it reads the last one's too.
fn scratch_line(b: &mut Builder, scope: &Scope) -> Vec<Statement> {
    let loops = b.loops(scope, 1, 2, 0);
    let outer = scope.with(&loops);
    let dimension = b.dimension();
    let whole = b.whole(&outer, dimension, 0);
    let [filling, reading] = [(); 2].map(|()| {
        [if b.one_in(4) {
            b.index(&outer, dimension, 0)
        } else {
            whole.clone()
        }]
    });
    let role = b.pick(&[Role::Scratch, Role::Scratch, Role::Output]);
    let line = b.fresh(role, &filling);
    let scope = outer.with(&reading);
    let target = b.target(&scope, &scope.indices);

    let mut scope = outer.with(&filling);
    scope.finished.push(target.variable);
    let start = line.assign(b.value(&scope, 1));
    let mut fill = vec![if b.spoil() {
        start.when(b.condition(&scope))
    } else {
        start
    }];
    if b.one_in(2) {
        let index = b.inner(&scope, 0);
        let value = term(
            b,
            &scope.with(std::slice::from_ref(&index)),
            &scope.indices,
            &index,
        );
        fill.push(index.around(vec![line.update("+", value)]));
    }
    let mut value = line.read();
    if b.one_in(2) {
        let mirrored = Int::Extent(dimension) - 1 - whole.int();
        value = value.with(
            b.operator(),
            Place {
                subscripts: vec![mirrored],
                ..line
            }
            .read(),
        );
    }
    nested(
        &loops,
        [
            nested(&filling, fill),
            nested(&reading, vec![target.assign(value)]),
        ]
        .concat(),
    )
}

/// Combines values into the elements that a table names.
fn scatter(b: &mut Builder, scope: &Scope) -> Vec<Statement> {
    let loops = b.loops(
        scope,
        scope.indices.len() + 1,
        scope.indices.len().max(1) + 1,
        0,
    );
    let inner = scope.with(&loops);
    let (index, reach) = (b.pick(&loops), b.pick(&[0, 0, 1]));
    let mut axes = (0..b.pick(&[1, 1, 2])).map(|_| b.dimension()).collect_vec();
    let mut subscripts = axes
        .iter()
        .map(|&into| b.key(&index, into, reach))
        .collect_vec();
    let mut body = Vec::new();
    if b.one_in(2) {
        let name = b.g.name("c");
        body.push(Statement::Set(
            name.clone(),
            std::mem::replace(&mut subscripts[0], Int::Name(name)),
        ));
    }
    if inner.indices.len() > 1 && b.one_in(2) {
        let other = b.pick(&inner.indices);
        axes.push(other.dimension());
        subscripts.push(other.int());
    }
    let bin = Place {
        variable: b.variable(Role::Output, axes),
        subscripts,
    };
    let operator = b.reducer();
    for by in 0..=reach {
        let operator = if b.spoil() {
            b.pick(&[None, Some("+"), Some("max")])
        } else {
            Some(operator)
        };
        let store = Statement::Assign {
            place: bin.moved(0, by),
            operator,
            value: b.value(&inner, 1),
        };
        body.push(b.guarded(&inner, store));
    }
    if b.spoil() {
        body.push(b.target(&inner, &inner.indices).assign(bin.read()));
    }
    nested(&loops, body)
}

/// Keeps the elements that pass a test, in order, perhaps within the array that they come from.
fn compaction(b: &mut Builder, scope: &Scope) -> Vec<Statement> {
    let loops = b.loops(scope, 0, 1, 0);
    let outer = scope.with(&loops);
    let index = b.inner(&outer, 0);
    let mut inner = outer.with(std::slice::from_ref(&index));
    let name = b.g.name("c");
    b.nest.counters.push(name.clone());
    let (count, own) = (
        Int::Name(name.clone()),
        &inner.indices.clone()[inner.indices.len().saturating_sub(2)..],
    );
    let mut stores = Vec::new();
    for _ in 0..b.pick(&[1, 1, 2]) {
        let mut kept = b.fresh(Role::Output, own);
        if b.one_in(4) {
            inner.at_hand.extend([kept.clone(), kept.clone()]);
        }
        kept.subscripts[own.len() - 1] = count.clone();
        stores.push(kept.assign(b.value(&inner, 0)));
    }
    let (advance, test) = (Statement::Set(name.clone(), count + 1), b.condition(&inner));
    let body = if b.one_in(4) {
        [stores, vec![advance.when(test)]].concat()
    } else {
        vec![Statement::If(
            test,
            [stores, vec![advance]].concat(),
            Vec::new(),
        )]
    };
    nested(
        &loops,
        vec![Statement::Set(name, Int::Constant(0)), index.around(body)],
    )
}

/// Finds where a value is least or greatest, and uses that as a subscript.
fn search(b: &mut Builder, scope: &Scope) -> Vec<Statement> {
    b.needs_elements = true;
    let loops = b.loops(scope, 0, 1, 0);
    let outer = scope.with(&loops);
    let index = b.inner(&outer, 0);
    let inner = outer.with(std::slice::from_ref(&index));
    let (best, candidate, name) = (b.temporary(), b.fresh(Role::Local, &[]), b.g.name("c"));
    let mut within = vec![candidate.assign(b.value(&inner, 1))];
    if b.one_in(2) {
        let further = b.inner(&inner, 0);
        let value = term(
            b,
            &inner.with(std::slice::from_ref(&further)),
            &inner.indices,
            &further,
        );
        within.push(further.around(vec![candidate.update("+", value)]));
    }
    let is_better = Condition::Values(
        candidate.read(),
        b.pick(&["<", ">", "<=", ">="]),
        best.read(),
    );
    let take = vec![
        best.assign(candidate.read()),
        Statement::Set(name.clone(), index.int()),
    ];
    within.push(Statement::If(is_better, take, Vec::new()));
    let found = Int::Name(name.clone());
    let result = if b.one_in(2) {
        b.target(&outer, &outer.indices)
            .assign(Value::Converted(found).with("+", best.read()))
    } else {
        let bin = Place {
            variable: b.variable(Role::Output, vec![index.dimension()]),
            subscripts: vec![found],
        };
        bin.update("+", b.value(&outer.holding(&best), 0))
    };
    nested(
        &loops,
        vec![
            best.assign(b.constant()),
            Statement::Set(name, Int::Constant(0)),
            index.around(within),
            result,
        ],
    )
}

/// Rows whose bounds come from a table, as in a sparse matrix.
fn sparse_rows(b: &mut Builder, scope: &Scope) -> Vec<Statement> {
    let row = b.inner(scope, 0);
    let outer = scope.with(std::slice::from_ref(&row));
    let [entries, columns] = [b.dimension(), b.dimension()];
    let mut entry = b.whole(&outer, entries, 0);
    let starts = b.table(format!(
        "row_starts({}, {})",
        Int::Extent(row.dimension()),
        Int::Extent(entries)
    ));
    entry.head.lower = Int::Entry(starts.clone(), row.int().into());
    entry.head.upper = Int::Entry(starts, (row.int() + 1).into());
    let (column, value) = (
        b.key(&entry, columns, 0),
        b.input(std::slice::from_ref(&entry)),
    );
    let own = b.target(&outer, &outer.indices);
    let is_transposed = b.one_in(3);
    let mut variable = b.variable(
        if is_transposed {
            Role::Output
        } else {
            Role::Input
        },
        vec![columns],
    );
    if b.nest.variables[own.variable].axes == [columns] && b.spoil() {
        variable = own.variable;
    }
    let other = Place {
        variable,
        subscripts: vec![column],
    };
    let (target, factor) = if is_transposed {
        (other, own)
    } else {
        (own, other)
    };
    vec![row.around(vec![entry.around(vec![
        target.update(b.reducer(), value.with("*", factor.read())),
    ])])]
}

/// Steps in time: of any motifs, or of stencils over several arrays, which may then change places.
fn time_loop(b: &mut Builder, scope: &Scope) -> Vec<Statement> {
    if scope.is_in_time || !scope.indices.is_empty() {
        return recurrence(b, scope);
    }
    let scope = Scope {
        is_in_time: true,
        ..scope.clone()
    };
    if b.one_in(3) {
        let count = b.pick(&[1, 2]);
        return vec![in_time(block(b, &scope, count))];
    }
    let axes = (0..b.pick(&[2, 2, 2, 1, 3]))
        .map(|_| b.dimension())
        .collect_vec();
    let fields = (0..b.pick(&[2, 2, 3]))
        .map(|_| b.variable(Role::Output, axes.clone()))
        .collect_vec();
    b.nest.variables[fields[0]].starts_at_zero = false;
    let swaps = b.one_in(3);
    let mut body = Vec::new();
    for stage in 0..fields.len() - usize::from(swaps) {
        let (mut inner, margin) = (scope.clone(), b.pick(&[1, 1, 1, 2, 0]));
        for &dimension in &axes {
            let index = if b.spoil() {
                b.index(&inner, dimension, margin)
            } else {
                b.whole(&inner, dimension, margin)
            };
            inner.indices.push(index);
        }
        let subscripts = inner.indices.iter().map(Index::int).collect_vec();
        let (source, target) = (fields[stage], fields[(stage + 1) % fields.len()]);
        let centre = Place {
            variable: source,
            subscripts: subscripts.clone(),
        };
        let mut value = centre.read();
        for _ in 0..b.pick(&[2, 1, 3, 0]) {
            let (axis, by) = (b.g.choices.below(axes.len()), b.pick(&[margin, -margin]));
            let other = match b.g.choices.below(8) {
                0..6 => centre.moved(axis, by).read(),
                6 => b.element_of(source, &inner).read(),
                _ => b.value(&inner, 0),
            };
            value = value.with(b.pick(&["+", "-", "+", "max"]), other);
        }
        let operator = b.pick(&[None, None, None, Some("-")]);
        let mut stores = vec![Statement::Assign {
            place: Place {
                variable: target,
                subscripts,
            },
            operator,
            value,
        }];
        if b.one_in(8) {
            stores.push(b.target(&inner, &[]).update(b.reducer(), centre.read()));
        }
        body.extend(nested(&inner.indices, stores));
        if b.one_in(5) {
            body.extend(border(b, target, &scope));
        }
    }
    if swaps {
        let last = fields[fields.len() - 1];
        b.nest.variables[last].is_flat = b.nest.variables[fields[0]].is_flat;
        body.push(Statement::Swap(fields[0], last));
    }
    vec![in_time(body)]
}

pub fn in_time(body: Vec<Statement>) -> Statement {
    let (lower, upper) = (Int::Constant(0), Int::Extent(TIME));
    Statement::Loop(
        Head {
            index: "t".into(),
            lower,
            upper,
            step: 1,
            runs_down: false,
            dimension: TIME,
        },
        body,
    )
}

/// Sets one face of an array, from the face beside it, the opposite one or the time.
fn border(b: &mut Builder, variable: usize, scope: &Scope) -> Vec<Statement> {
    b.needs_elements = true;
    let axes = b.nest.variables[variable].axes.clone();
    let (axis, mut inner) = (b.g.choices.below(axes.len()), scope.clone());
    for &dimension in &axes {
        inner.indices.push(b.whole(&inner, dimension, 0));
    }
    let face = |at: Int| {
        let mut subscripts = inner.indices.iter().map(Index::int).collect_vec();
        subscripts[axis] = at;
        Place {
            variable,
            subscripts,
        }
    };
    let ends = [Int::Constant(0), Int::Extent(axes[axis]) - 1];
    let sources = [Int::Constant(1), Int::Extent(axes[axis]) - 2].map(|at| face(at).read());
    let value = if b.one_in(3) {
        Value::Converted(Int::Name("t".into()))
    } else {
        b.pick(&sources)
    };
    let store = face(b.pick(&ends)).assign(value);
    inner.indices.remove(axis);
    nested(&inner.indices, vec![store])
}
