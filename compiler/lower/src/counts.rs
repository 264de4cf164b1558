//! Reference counts, from one backward walk.
//!
//! A region owns the arrays that it defines, and a branch also those whose last use is its `If`. An owned array is
//! moved into its last use or released after it; any other use that takes a reference is preceded by a retain.

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use saccade_ir::*;

use crate::ownership::consumed_arrays;

pub fn insert_reference_counts(program: &mut Program) {
    let borrowed: Vec<_> = program
        .functions
        .iter()
        .map(|function| function.borrowed.clone())
        .collect();
    program.functions.par_iter_mut().for_each(|function| {
        let params = function.body.params.iter().zip(&function.borrowed);
        let owned = params.filter(|pair| !pair.1).map(|pair| *pair.0).collect();
        Counter {
            values: &function.values,
            borrowed: &borrowed,
        }
        .region(&mut function.body, owned, function.site);
    });
}

struct Counter<'a> {
    values: &'a Values,
    borrowed: &'a [Vec<bool>],
}

impl Counter<'_> {
    fn has_count(&self, value: Value) -> bool {
        let is_static = matches!(
            self.values.definition(value),
            Some(Expr::Constant(_) | Expr::Pack(_) | Expr::Text(_) | Expr::Undefined)
        );
        self.values.ty(value).is_counted() && !is_static
    }

    /// `given` are the values that the region owns as it starts.
    fn region(&self, region: &mut Region, given: Vec<Value>, site: Site) {
        let count = |memory: Memory| Statement {
            results: Vec::new(),
            op: Op::Memory(memory),
            site,
        };
        let defined = region
            .statements
            .iter()
            .flat_map(|statement| &statement.results);
        // The owned values of which the backward walk has met no use yet.
        let mut unused: FxHashSet<_> = given
            .iter()
            .chain(defined)
            .copied()
            .filter(|&value| self.has_count(value))
            .collect();
        let mut reversed = Vec::new();
        for &result in region
            .results
            .iter()
            .filter(|&&result| self.has_count(result))
        {
            if !unused.remove(&result) {
                reversed.push(count(Memory::Retain(result)));
            }
        }
        for mut statement in std::mem::take(&mut region.statements).into_iter().rev() {
            let mut released: Vec<_> = statement
                .results
                .iter()
                .filter_map(|result| unused.take(result))
                .collect();
            let retained = self.statement(&mut statement, &mut unused, &mut released);
            reversed.extend(
                released
                    .into_iter()
                    .map(|value| count(Memory::Release(value))),
            );
            reversed.push(statement);
            reversed.extend(
                retained
                    .into_iter()
                    .map(|value| count(Memory::Retain(value))),
            );
        }
        reversed.extend(
            given
                .iter()
                .filter_map(|value| unused.take(value))
                .map(|value| count(Memory::Release(value))),
        );
        reversed.reverse();
        region.statements = reversed;
    }

    /// Gives the values to retain before the statement, and adds those to release after it.
    fn statement(
        &self,
        statement: &mut Statement,
        unused: &mut FxHashSet<Value>,
        released: &mut Vec<Value>,
    ) -> Vec<Value> {
        let mut uses = Vec::new();
        statement.for_each_use(&mut |value| uses.extend(self.has_count(value).then_some(value)));
        let mut dying: Vec<_> = uses.iter().filter_map(|value| unused.take(value)).collect();
        let site = statement.site;
        match &mut statement.op {
            Op::If {
                then, otherwise, ..
            } => {
                self.region(then, dying.clone(), site);
                self.region(otherwise, dying, site);
                return Vec::new();
            }
            op => op
                .regions_mut()
                .for_each(|body| self.region(body, body.params.clone(), site)),
        }
        let mut retained = consumed_arrays(&statement.op, self.borrowed, self.values);
        retained.retain(|&value| self.has_count(value));
        dying.retain(|value| {
            let times = |list: &[Value]| list.iter().filter(|other| *other == value).count();
            let moves = times(&retained) == times(&uses);
            if moves {
                retained.swap_remove(
                    retained
                        .iter()
                        .position(|other| other == value)
                        .expect("it is consumed"),
                );
            }
            !moves
        });
        released.extend(dying);
        retained
    }
}
