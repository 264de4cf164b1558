//! Lifts buffers out of loops.
//!
//! A loop that allocates arrays of a fixed shape gets spares of that shape. An array that dies in the loop moves to
//! an empty spare, and the next allocation takes it. So `for (..) u = step(u);` swaps two buffers.

use saccade_ir::*;

use crate::arrays::Storage;
use crate::function::{Emitter, put};

/// More arrays of one shape than this seldom die between two allocations.
const MOST_ALIKE: usize = 4;

pub struct Spare {
    name: String,
    ty: Type,
}

impl Emitter<'_> {
    /// Writes a loop with this body between the declaration and the release of its spares.
    pub fn with_spares(&mut self, body: &Region, write_loop: impl FnOnce(&mut Self)) {
        let mut allocated = Vec::new();
        self.find_allocations(body, &mut allocated);
        let outer = self.spares.len();
        let inside = if allocated.is_empty() {
            Default::default()
        } else {
            body.defined()
        };
        for array in allocated {
            let ty = self.values.ty(array);
            let (outers, own) = self.spares.split_at(outer);
            if !ty.extents().iter().any(|extent| inside.contains(extent))
                && !outers.iter().any(|spare| spare.ty == *ty)
                && own.iter().filter(|spare| spare.ty == *ty).count() < MOST_ALIKE
            {
                let name = format!("spare{}", self.label());
                put!(self, "sac_array {name} = {{NULL, NULL}};");
                self.spares.push(Spare {
                    name,
                    ty: ty.clone(),
                });
            }
        }
        write_loop(self);
        self.spares
            .split_off(outer)
            .iter()
            .for_each(|spare| put!(self, "sac_release({});", spare.name));
    }

    fn find_allocations(&self, region: &Region, found: &mut Vec<Value>) {
        for statement in &region.statements {
            match &statement.op {
                Op::Memory(Memory::Allocate { .. }) => found.push(statement.results[0]),
                Op::Pure(Expr::Pack(_)) if self.storage[&statement.results[0]] == Storage::Heap => {
                    found.push(statement.results[0]);
                }
                Op::Parallel(_) => {}
                op => op
                    .regions()
                    .for_each(|inner| self.find_allocations(inner, found)),
            }
        }
    }

    pub fn spares_like(&self, array: Value) -> impl Iterator<Item = &str> {
        let ty = self.values.ty(array);
        self.spares
            .iter()
            .filter(move |spare| spare.ty == *ty)
            .map(|spare| spare.name.as_str())
    }
}
