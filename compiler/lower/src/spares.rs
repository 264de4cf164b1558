//! Lifts buffers out of loops.
//!
//! A loop that allocates arrays of a fixed shape gets spares of that shape. An array that dies in the loop moves to
//! an empty spare, and the next allocation takes it. So `for (..) u = step(u);` swaps two buffers.

use saccade_ir::*;

/// More arrays of one shape than this seldom die between two allocations.
const MOST_ALIKE: usize = 4;

pub fn keep_spares(function: &mut Function) {
    let mut keeper = Keeper {
        values: &mut function.values,
        spares: Vec::new(),
    };
    keeper.region(&mut function.body);
}

struct Keeper<'a> {
    values: &'a mut Values,
    /// Those of the loops around the present statement.
    spares: Vec<Value>,
}

impl Keeper<'_> {
    fn region(&mut self, region: &mut Region) {
        for mut statement in std::mem::take(&mut region.statements) {
            let mut own = Vec::new();
            match &mut statement.op {
                Op::Memory(Memory::Allocate { spares, .. }) => {
                    *spares = self.like(statement.results[0])
                }
                Op::Memory(Memory::Release(array)) => {
                    let spares = self.like(*array);
                    if !spares.is_empty() {
                        statement.op = Op::Memory(Memory::Park(*array, spares));
                    }
                }
                Op::For { body, .. } | Op::While { body, .. } => own = self.loop_body(body),
                Op::Parallel(parallel) => {
                    // Threads share no spares.
                    let outer = std::mem::take(&mut self.spares);
                    let spares = self.loop_body(&mut parallel.body);
                    parallel.body.params.extend(spares);
                    self.spares = outer;
                }
                op => op.regions_mut().for_each(|inner| self.region(inner)),
            }
            let site = statement.site;
            let memory = |memory, results| Statement {
                results,
                op: Op::Memory(memory),
                site,
            };
            region
                .statements
                .extend(own.iter().map(|&spare| memory(Memory::Spare, vec![spare])));
            region.statements.push(statement);
            region.statements.extend(
                own.iter()
                    .map(|&spare| memory(Memory::Release(spare), Vec::new())),
            );
        }
    }

    /// Gives the spares that the loop needs beyond those of the loops around it.
    fn loop_body(&mut self, body: &mut Region) -> Vec<Value> {
        let mut allocated = Vec::new();
        find_allocations(body, &mut allocated);
        allocated.retain(|&buffer| self.like(buffer).is_empty());
        let inside = if allocated.is_empty() {
            Default::default()
        } else {
            body.defined()
        };
        let outer = self.spares.len();
        for buffer in allocated {
            let is_fixed = !self
                .values
                .extents(buffer)
                .iter()
                .any(|extent| inside.contains(extent));
            if is_fixed && self.like(buffer).len() < MOST_ALIKE {
                self.spares
                    .push(self.values.add(self.values.ty(buffer).clone()));
            }
        }
        self.region(body);
        self.spares.split_off(outer)
    }

    fn like(&self, array: Value) -> Vec<Value> {
        let ty = self.values.ty(array);
        let is_alike = |spare: &Value| {
            ty.matches(self.values.ty(*spare)) && ty.extents() == self.values.extents(*spare)
        };
        self.spares.iter().copied().filter(is_alike).collect()
    }
}

fn find_allocations(region: &Region, found: &mut Vec<Value>) {
    for statement in &region.statements {
        match &statement.op {
            Op::Memory(Memory::Allocate { .. }) => found.push(statement.results[0]),
            Op::Parallel(_) => {}
            op => op
                .regions()
                .for_each(|inner| find_allocations(inner, found)),
        }
    }
}
