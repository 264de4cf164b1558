//! What the transformations share in building a function anew.

use saccade_ir::*;

use crate::Loop;

struct Replacing<'a, F> {
    copier: Copier<'a>,
    replace: F,
}

impl<'a, F: FnMut(&mut Copier<'a>, &'a Statement) -> bool> Rewriter<'a> for Replacing<'a, F> {
    fn copier(&mut self) -> &mut Copier<'a> {
        &mut self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        if !(self.replace)(&mut self.copier, statement) {
            self.copy(statement);
        }
    }
}

/// Copies the function, but for the statements that `replace` builds, which it tells by giving true.
pub fn rewrite<'a>(
    function: &'a Function,
    replace: impl FnMut(&mut Copier<'a>, &'a Statement) -> bool,
) -> Function {
    let mut function = Replacing {
        copier: Copier::new(function),
        replace,
    }
    .rewrite();
    remove_dead_code(&mut function);
    function
}

/// Copies the function, with `build` in the place of one loop. It gets the loop's initial values and gives its results.
pub fn replace_loop<'a>(
    function: &'a Function,
    old: Loop<'a>,
    mut build: impl FnMut(&mut Copier<'a>, Vec<Value>) -> Vec<Value>,
) -> Function {
    rewrite(function, |copier, statement| {
        let is_old = std::ptr::eq(statement, old.statement);
        if is_old {
            let inits = copier.values(old.inits);
            let results = build(copier, inits);
            copier.bind_all(&statement.results, &results);
        }
        is_old
    })
}

pub fn copy_all<'a>(copier: &mut Copier<'a>, statements: impl IntoIterator<Item = &'a Statement>) {
    let site = copier.builder.site;
    for statement in statements {
        copier.builder.site = statement.site;
        copier.copy(statement);
    }
    copier.builder.site = site;
}

/// Builds a loop that carries what `like` does. `body` gets the index and the carried values.
pub fn carry<'a>(
    copier: &mut Copier<'a>,
    like: Loop<'a>,
    (site, axis): (Site, Axis),
    inits: Vec<Value>,
    body: impl FnOnce(&mut Copier<'a>, Value, Vec<Value>) -> Vec<Value>,
) -> Vec<Value> {
    let builder = &mut copier.builder;
    if builder.proves(&(builder.affine(axis.lower) - builder.affine(axis.upper))) {
        return inits;
    }
    let index = builder.open_loop(&[axis])[0];
    copier.params(like.carried());
    let carried = copier.values(like.carried());
    let results = body(copier, index, carried);
    let body = copier.builder.close(results);
    copier.builder.site = site;
    copier.builder.push_loop(Op::For { axis, inits, body })
}

/// Builds one iteration of a perfect nest, at indices that are known to be among its own.
pub fn iteration<'a>(
    copier: &mut Copier<'a>,
    loops: &[Loop<'a>],
    indices: &[Value],
    carried: &[Value],
) -> Vec<Value> {
    let outer = loops[0];
    let axis = copier.axis(outer.axis);
    copier.builder.assume_within(indices[0], axis);
    copier.bind_all(&outer.body.params, &[&indices[..1], carried].concat());
    let Some(&inner) = loops.get(1) else {
        return copier.contents(outer.body);
    };
    copy_all(copier, &outer.body.statements[..outer.position_of(inner)]);
    let inits = copier.values(inner.inits);
    let results = iteration(copier, &loops[1..], &indices[1..], &inits);
    copier.bind_all(&inner.statement.results, &results);
    copier.values(&outer.body.results)
}

/// The quotient, rounded down.
pub fn floor(builder: &mut Builder, dividend: Affine, divisor: i64) -> Value {
    let is_natural = builder.proves(&dividend);
    let (mut dividend, size) = (builder.from_affine(dividend), builder.index(divisor));
    if divisor == 1 {
        return dividend;
    }
    if !is_natural {
        let excess = builder.binary(BinaryOp::Mod, dividend, size);
        dividend = builder.sub(dividend, excess);
    }
    builder.binary(BinaryOp::Div, dividend, size)
}

/// Fails if the shape of a carried array changes from iteration to iteration.
pub fn require_fixed_shapes(carrier: Loop, values: &Values) -> Result<(), String> {
    let mut extents = carrier
        .carried()
        .iter()
        .flat_map(|&param| values.extents(param));
    match extents.any(|extent| carrier.carried().contains(extent)) {
        true => Err("the shape of an array changes from iteration to iteration".into()),
        false => Ok(()),
    }
}
