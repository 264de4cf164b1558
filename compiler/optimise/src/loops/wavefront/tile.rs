//! The nest, restricted to the writes of one tile.

use itertools::Itertools;
use saccade_analysis::polyhedra::eliminate;
use saccade_analysis::{Access, Loop};
use saccade_ir::*;

use super::Wavefront;
use super::products::{Product, Totals};
use crate::pass::Pass;

impl<'a> Wavefront<'_, 'a> {
    pub fn one_tile(&self, pass: &mut Pass<'a>, mut matrix: Value, tile: [Axis; 2]) -> Value {
        let (root, accesses) = (self.nest.root, &self.nest.dependences.accesses);
        let totals = self
            .products
            .iter()
            .map(|product| product.totals(pass, matrix, tile, self.ascends))
            .collect_vec();
        pass.locally(|pass| {
            let mut skipped = vec![None; accesses.list.len()];
            for (product, totals) in self.products.iter().zip(totals) {
                match product.fold {
                    Some(fold) => shorten_fold(pass, product, fold, totals, tile),
                    None => {
                        matrix = take_in(pass, matrix, product.op, &totals, tile);
                        skipped[product.write.number] = Some((product.reduced, totals.range));
                    }
                }
            }
            for write in accesses.writes(0) {
                let (subscripts, skipped) = (write.subscripts.clone(), skipped[write.number]);
                let is_read_back = self.read_back.contains(&write.number);
                pass.replace(write.statement.results[0], move |pass, write| {
                    restrict(pass, write, &subscripts, skipped, tile);
                    if let (true, Op::Pure(Expr::Update(_, at, new))) = (is_read_back, &write.op) {
                        let (matrix, index) =
                            (pass.copier.value(write.results[0]), pass.copier.values(at));
                        let element = pass.builder().sel(matrix, &index);
                        pass.copier.bind(*new, element);
                    }
                });
            }
            root.body.walk(&mut |statement| {
                let Some(inner) = Loop::of(statement).filter(|inner| {
                    inner.inits.len() == 1 && accesses.variable_of(inner.inits[0]).is_some()
                }) else {
                    return;
                };
                let writes = accesses
                    .writes(0)
                    .filter(|write| write.loops.contains(&(inner.index(), true)));
                let reaches = writes
                    .map(|write| Reach::of(inner, write, skipped[write.number]))
                    .collect_vec();
                pass.replace(statement.results[0], move |pass, _| {
                    let inits = pass.copier.values(inner.inits);
                    let results = narrowed_loop(pass, inner, &reaches, tile, inits);
                    pass.copier.bind_all(&statement.results, &results);
                });
            });
            let reaches = accesses
                .writes(0)
                .map(|write| Reach::of(root, write, skipped[write.number]))
                .collect_vec();
            narrowed_loop(pass, root, &reaches, tile, vec![matrix])[0]
        })
    }
}

/// Variables that no value has stand for the lower and upper end of each of the tile's axes.
const ENDS: [[Value; 2]; 2] = [
    [Value(u32::MAX), Value(u32::MAX - 1)],
    [Value(u32::MAX - 2), Value(u32::MAX - 3)],
];

/// The iterations of a loop in which a write may fall into the tile.
struct Reach {
    /// Forms of the loop's index, the tile's ends and outer values that are then not negative.
    facts: Vec<Affine>,
    /// The iterations whose terms the tile's contraction has taken in.
    skipped: Option<Axis>,
}

impl Reach {
    fn of(own: Loop, write: &Access, skipped: Option<(Value, Axis)>) -> Self {
        let mut facts = write.domain.clone();
        for (subscript, [lower, upper]) in write.subscripts.iter().zip(ENDS) {
            facts.extend([
                subscript.clone() - Affine::atom(lower),
                Affine::atom(upper) - subscript.clone() - 1,
            ]);
        }
        let inside = own.body.defined();
        while let Some(inner) = facts
            .iter()
            .flat_map(Affine::atoms)
            .filter(|atom| *atom != own.index() && inside.contains(atom))
            .max()
        {
            facts = eliminate(&facts, inner).unwrap_or_default();
        }
        facts.retain(|fact| fact.atoms().any(|atom| ENDS.as_flattened().contains(&atom)));
        Self {
            facts,
            skipped: skipped
                .filter(|skipped| skipped.0 == own.index())
                .map(|skipped| skipped.1),
        }
    }

    fn iterations(&self, pass: &mut Pass, own: Loop, tile: [Axis; 2]) -> Axis {
        let mut iterations = pass.copier.axis(own.axis);
        for fact in &self.facts {
            let rest = in_tile(pass, &fact.without(own.index()), tile);
            let builder = pass.builder();
            let rest = builder.from_affine(rest);
            iterations = builder.clipped(iterations, fact.coefficient(own.index()), rest);
        }
        if let Some(skipped) = self.skipped {
            let builder = pass.builder();
            let starts_skipped = builder.within(iterations.lower, skipped);
            iterations.lower = builder.select(starts_skipped, skipped.upper, iterations.lower);
        }
        iterations
    }
}

/// A form of old values and of [`ENDS`], in new values.
fn in_tile(pass: &mut Pass, form: &Affine, tile: [Axis; 2]) -> Affine {
    let variables = ENDS.into_iter().flatten();
    let outer = variables
        .clone()
        .fold(form.clone(), |form, end| form.without(end));
    let outer = pass.copier.form(&outer);
    let builder = pass.builder();
    let ends = tile.into_iter().flat_map(|axis| [axis.lower, axis.upper]);
    variables
        .zip(ends)
        .fold(builder.affine(outer), |sum, (variable, end)| {
            sum.plus_scaled(&builder.affine(end), form.coefficient(variable))
        })
}

/// Builds a loop over the hull of the iterations in which its writes reach the tile.
fn narrowed_loop<'a>(
    pass: &mut Pass<'a>,
    own: Loop<'a>,
    reaches: &[Reach],
    tile: [Axis; 2],
    inits: Vec<Value>,
) -> Vec<Value> {
    let whole = pass.copier.axis(own.axis);
    let mut parts = reaches
        .iter()
        .map(|reach| reach.iterations(pass, own, tile))
        .collect_vec();
    let builder = pass.builder();
    // An empty part must widen no other, and stay empty even if the whole loop ends before it starts.
    let end = builder.max(whole.lower, whole.upper);
    for part in parts.iter_mut().filter(|_| reaches.len() > 1) {
        let is_inhabited = builder.is_inhabited(&[*part]);
        *part = Axis {
            lower: builder.select(is_inhabited, part.lower, end),
            upper: builder.select(is_inhabited, part.upper, whole.lower),
        };
    }
    let hull = parts.into_iter().reduce(|a, b| Axis {
        lower: builder.min(a.lower, b.lower),
        upper: builder.max(a.upper, b.upper),
    });
    builder.site = own.site();
    pass.repeat(hull.unwrap_or(whole), inits, |pass, index, carried| {
        pass.builder().assume_within(index, whole);
        // What holds on each part holds on their hull, and spares the writes their tests.
        pass.copier.bind(own.index(), index);
        for fact in reaches.iter().take(1).flat_map(|first| &first.facts) {
            if reaches.iter().all(|reach| reach.facts.contains(fact)) {
                let form = in_tile(pass, fact, tile);
                pass.builder().assume_non_negative(form);
            }
        }
        pass.inline(own.body, &[vec![index], carried].concat())
    })
}

/// Builds the part of a write that lies in the tile, unless its index is one that has been `skipped`.
fn restrict<'a>(
    pass: &mut Pass<'a>,
    write: &'a Statement,
    subscripts: &[Affine],
    skipped: Option<(Value, Axis)>,
    tile: [Axis; 2],
) {
    let mut conditions = Vec::new();
    if let Some((index, range)) = skipped {
        let index = pass.copier.value(index);
        let is_skipped = pass.builder().within(index, range);
        conditions.push(pass.builder().not(is_skipped));
    }
    let (matrix, mut axes) = match &write.op {
        Op::With(with) => (
            with.outputs[0].operand().expect("a write has a base"),
            pass.copier.axes(&with.axes),
        ),
        Op::Pure(Expr::Update(matrix, ..)) => {
            let index = subscripts
                .iter()
                .map(|form| pass.copier.form(form))
                .collect_vec();
            (*matrix, pass.builder().single_axes(&index))
        }
        op => unreachable!("{op:?} writes nothing"),
    };
    let (matrix, builder) = (pass.copier.value(matrix), pass.builder());
    for (axis, part) in axes.iter_mut().zip(tile) {
        if builder.static_length(*axis) == Some(1) {
            conditions.push(builder.within(axis.lower, part));
        } else {
            *axis = builder.intersection(*axis, part);
        }
    }
    let runs = builder.all(conditions);
    let result = pass.choose(runs, |pass, runs| match &write.op {
        _ if !runs => vec![matrix],
        Op::With(with) => {
            let body = pass.over(&axes, |pass, index| pass.inline(&with.body, index));
            pass.builder()
                .plain_with(axes.clone(), body, vec![Output::Into(matrix)])
        }
        _ => {
            pass.copy(write);
            pass.copier.values(&write.results)
        }
    });
    pass.copier.bind_all(&write.results, &result);
}

fn take_in(
    pass: &mut Pass,
    matrix: Value,
    op: BinaryOp,
    totals: &Totals,
    tile: [Axis; 2],
) -> Value {
    let add = |builder: &mut Builder| {
        let index = builder.open_loop(&tile);
        let offsets = [0, 1].map(|axis| builder.sub(index[axis], tile[axis].lower));
        let (old, total) = (
            builder.sel(matrix, &index),
            builder.sel(totals.array, &offsets),
        );
        let new = builder.binary(op, old, total);
        let body = builder.close(vec![new]);
        builder.plain_with(tile.to_vec(), body, vec![Output::Into(matrix)])
    };
    pass.builder().choose(totals.exist, add, |_| vec![matrix])[0]
}

/// Has the fold start from its total in the tile, and run over the rest of its range.
fn shorten_fold<'a>(
    pass: &mut Pass<'a>,
    product: &Product<'_, 'a>,
    fold: &'a Statement,
    totals: Totals,
    tile: [Axis; 2],
) {
    let (subscripts, op) = (product.write.subscripts.clone(), product.op);
    pass.replace(fold.results[0], move |pass, fold| {
        let Op::With(with) = &fold.op else {
            unreachable!("a fold is a with-loop")
        };
        let index = subscripts
            .iter()
            .map(|form| pass.copier.form(form))
            .collect_vec();
        let (whole, start) = (
            pass.copier.axis(with.axes[0]),
            pass.copier
                .value(with.outputs[0].operand().expect("a fold has a start")),
        );
        let builder = pass.builder();
        let within = [0, 1].map(|axis| builder.within(index[axis], tile[axis]));
        let has_total = builder.all([totals.exist, within[0], within[1]]);
        let with_total = |builder: &mut Builder| {
            let offsets = [0, 1].map(|axis| builder.sub(index[axis], tile[axis].lower));
            let total = builder.sel(totals.array, &offsets);
            vec![builder.binary(op, start, total)]
        };
        let mut total = builder.choose(has_total, with_total, |_| vec![start])[0];
        let before = Axis {
            upper: builder.min(whole.upper, totals.range.lower),
            ..whole
        };
        let after = Axis {
            lower: builder.max(whole.lower, totals.range.upper),
            ..whole
        };
        for part in [before, after] {
            let is_inhabited = pass.builder().is_inhabited(&[part]);
            if pass.builder().decide(is_inhabited) != Some(false) {
                let body = pass.over(&[part], |pass, index| pass.inline(&with.body, index));
                total = pass
                    .builder()
                    .plain_with(vec![part], body, vec![Output::Fold(op, total)])[0];
            }
        }
        pass.copier.bind(fold.results[0], total);
    });
}
