//! Prefetches the elements that a loop reaches through a vector of subscripts.
//!
//!     for (k ..) s += x[column[k]];   ==>   for (k ..) { prefetch(x[column[k + 48]]); s += x[column[k]]; }
//!
//! No result changes. Pays when the array is too large for the caches: the processor cannot look past the end of a short
//! loop, so it would wait for only a few elements at a time.

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::{
    Builder, Copier, Expr, Function, Memory, Op, Region, Scalar, Settings, Statement, Value, Values,
};

/// In iterations: about what a trip to memory takes.
const DISTANCE: i64 = 48;

/// For the result of each selection of a subscript, the arrays that it leads into.
#[derive(Default)]
pub struct Indirections(FxHashMap<Value, Vec<Value>>);

impl Indirections {
    pub fn of(function: &Function) -> Self {
        let mut finder = Finder {
            values: &function.values,
            complete: function.body.params.iter().copied().collect(),
            loaded: FxHashSet::default(),
            found: Self::default(),
        };
        finder.region(&function.body, None);
        finder.found
    }

    /// Builds the prefetches that go with a statement, if any do.
    pub fn prefetch(&self, copier: &mut Copier, statement: &Statement, settings: &Settings) {
        let Op::Pure(Expr::Sel(subscripts, at)) = &statement.op else {
            return;
        };
        let least_bytes = if settings.tiny_blocks {
            64
        } else {
            settings.machine.last_cache / 4
        };
        for &target in self.0.get(&statement.results[0]).into_iter().flatten() {
            let [target, subscripts, at] =
                [target, *subscripts, at[0]].map(|old| copier.value(old));
            let builder = &mut copier.builder;
            let extents = builder.extents(target).to_vec();
            let count = builder.product(&extents);
            let is_large = builder.non_negative(
                builder.affine(count) * builder.element(target).bytes() as i64 - least_bytes,
            );
            let prefetch = |builder: &mut Builder| {
                let later = builder.plus(at, DISTANCE);
                let later = clamped(builder, later, builder.extents(subscripts)[0]);
                let row = builder.sel(subscripts, &[later]);
                let row = builder.opaque_index(row);
                let mut index = vec![builder.index(0); extents.len()];
                index[0] = clamped(builder, row, extents[0]);
                builder.push(Op::Memory(Memory::Prefetch(target, index)), Vec::new());
                Vec::new()
            };
            builder.choose(is_large, prefetch, |_| Vec::new());
        }
    }
}

fn clamped(builder: &mut Builder, index: Value, extent: Value) -> Value {
    let (first, last) = (builder.index(0), builder.plus(extent, -1));
    let index = builder.max(index, first);
    builder.min(index, last)
}

struct Finder<'a> {
    values: &'a Values,
    /// The arrays that have all their elements, and that no loop is writing.
    complete: FxHashSet<Value>,
    /// The subscripts that are loaded one after another from such a vector.
    loaded: FxHashSet<Value>,
    found: Indirections,
}

impl Finder<'_> {
    /// `index` is that of the innermost loop.
    fn region(&mut self, region: &Region, index: Option<Value>) {
        for statement in &region.statements {
            let inner = match &statement.op {
                Op::Pure(Expr::Sel(array, at)) => {
                    self.selection(statement.results[0], *array, at, index);
                    continue;
                }
                Op::With(with) => with.body.params.last().copied(),
                Op::For { body, .. } => Some(body.params[0]),
                Op::While { .. } => None,
                _ => index,
            };
            statement
                .op
                .regions()
                .for_each(|region| self.region(region, inner));
            if index.is_none() && !matches!(statement.op, Op::For { .. } | Op::Pure(_)) {
                self.complete.extend(&statement.results);
            }
        }
    }

    fn selection(&mut self, result: Value, array: Value, at: &[Value], index: Option<Value>) {
        let values = self.values;
        if let ([at], Some(index)) = (at, index)
            && values.affine(*at).coefficient(index) == 1
            && values.element(array) == Scalar::I32
            && self.complete.contains(&array)
        {
            self.loaded.insert(result);
        }
        // An array that is made before the subscript is loaded is there to be prefetched.
        if let [(atom, 1)] = values.affine(at[0]).terms[..]
            && let Some(&Expr::Convert(_, int)) = values.definition(atom)
            && self.loaded.contains(&int)
            && array < int
            && values.definition(array).is_none()
        {
            let targets = self.found.0.entry(int).or_default();
            if !targets.contains(&array) {
                targets.push(array);
            }
        }
    }
}
