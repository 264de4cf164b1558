//! Whether a with-loop may write over an array that it reads.

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::*;

/// Which elements of an array a with-loop's body reads, from the most harmless on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reads {
    /// None within the box.
    Outside,
    /// Within the box, only those at its own index.
    OwnPart,
    Anywhere,
}

/// Copies the with-loop into a region that is thrown away, so that the prover sees each read in its context.
pub fn reads<'a>(copier: &mut Copier<'a>, with: &'a With, array: Value) -> Reads {
    let mut uses = 0;
    with.body.for_each_use(&mut |value| uses += usize::from(value == array));
    if uses == 0 {
        return Reads::Outside;
    }
    let mut selections = 0;
    with.body.walk(&mut |statement| {
        selections += usize::from(matches!(statement.op, Op::Pure(Expr::Sel(a, _) | Expr::Slice(a, _)) if a == array));
    });
    if selections < uses {
        return Reads::Anywhere;
    }
    copier.builder.open();
    let axes = copier.axes(&with.axes);
    let indices = copier.builder.open_loop(&axes);
    let mut survey = Survey { copier, array, axes, indices: indices.clone(), found: Reads::Outside };
    survey.inline(&with.body, &indices);
    let found = survey.found;
    copier.builder.close(Vec::new());
    copier.builder.close(Vec::new());
    found
}

struct Survey<'c, 'a> {
    copier: &'c mut Copier<'a>,
    array: Value,
    axes: Vec<Axis>,
    indices: Vec<Value>,
    found: Reads,
}

impl<'a> Rewriter<'a> for Survey<'_, 'a> {
    fn copier(&mut self) -> &mut Copier<'a> {
        self.copier
    }

    fn statement(&mut self, statement: &'a Statement) {
        if let Op::Pure(Expr::Sel(array, subscripts) | Expr::Slice(array, subscripts)) = &statement.op
            && *array == self.array
        {
            let subscripts = self.copier.values(subscripts);
            let builder = &self.copier.builder;
            let is_outside = |(&subscript, axis): (&Value, &Axis)| {
                builder.proves(&(builder.affine(axis.lower) - builder.affine(subscript) - 1))
                    || builder.proves(&(builder.affine(subscript) - builder.affine(axis.upper)))
            };
            // Along an axis of one index, any other subscript lies outside the box.
            let is_own_or_unwritten = |(&subscript, (&index, &axis)): (&Value, (&Value, &Axis))| {
                builder.static_length(axis) == Some(1) || builder.proves_equal(subscript, index)
            };
            let is_own = subscripts.len() >= self.indices.len()
                && subscripts.iter().zip(self.indices.iter().zip(&self.axes)).all(is_own_or_unwritten);
            self.found = self.found.max(match subscripts.iter().zip(&self.axes).any(is_outside) {
                true => Reads::Outside,
                false if is_own => Reads::OwnPart,
                false => Reads::Anywhere,
            });
        }
        self.copy(statement);
    }
}

/// For the first result of each with-loop, the arrays whose last use it is. Their counts decide at run time, so
/// this only says where a test is worth making.
pub fn dying_arrays(function: &Function) -> FxHashMap<Value, Vec<Value>> {
    let mut dying = FxHashMap::default();
    visit(&function.body, Vec::new(), &function.values, &mut dying);
    dying
}

fn visit(region: &Region, inherited: Vec<Value>, values: &Values, dying: &mut FxHashMap<Value, Vec<Value>>) {
    let results = region.statements.iter().flat_map(|statement| &statement.results);
    let mut unseen: FxHashSet<_> = inherited.iter().chain(&region.params).chain(results).copied().collect();
    unseen.retain(|&value| {
        values.ty(value).is_counted() && !matches!(values.definition(value), Some(Expr::Constant(_) | Expr::Pack(_)))
    });
    region.results.iter().for_each(|result| _ = unseen.remove(result));
    for statement in region.statements.iter().rev() {
        let mut last_used = Vec::new();
        statement.for_each_use(&mut |value| last_used.extend(unseen.take(&value)));
        for inner in statement.op.regions() {
            visit(inner, if statement.op.is_loop() { Vec::new() } else { last_used.clone() }, values, dying);
        }
        if let (Op::With(_), Some(&first)) = (&statement.op, statement.results.first()) {
            dying.insert(first, last_used);
        }
    }
}
