//! What is left of each site in the loop IR: allocations, views, updates and checks.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use saccade_ir::{Expr, Memory, Op, Program, Region, Site, Value};
use serde::Serialize;

/// How often a check runs, within one call of its function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Frequency {
    Once,
    /// In a vectorised loop, but not for the interior of its range.
    AtBorders,
    InLoop,
}

#[derive(Default)]
pub struct Remains {
    pub allocates: bool,
    pub views: bool,
    pub updates_in_place: bool,
    pub updates_copy: bool,
    /// By message.
    pub checks: BTreeMap<Arc<str>, Frequency>,
}

pub fn survey(program: &Program) -> HashMap<Site, Remains> {
    let mut found = HashMap::new();
    let hot = program.functions.iter().filter(|function| !function.cold);
    hot.for_each(|function| visit(&function.body, Frequency::Once, &mut found));
    found
}

fn visit(region: &Region, frequency: Frequency, found: &mut HashMap<Site, Remains>) {
    // A statement that consumes an array which is needed later comes straight after a retain of it.
    let mut retained: HashSet<Value> = HashSet::new();
    for statement in &region.statements {
        let remains = found.entry(statement.site).or_default();
        match &statement.op {
            Op::Memory(Memory::Retain(array)) => {
                retained.insert(*array);
                continue;
            }
            Op::Memory(Memory::Allocate { scratch: false, .. }) => remains.allocates = true,
            Op::Pure(Expr::Slice(..) | Expr::Reshape(_)) => remains.views = true,
            Op::Memory(Memory::Unique(array)) | Op::Pure(Expr::Update(array, ..)) => {
                match retained.contains(array) {
                    true => remains.updates_copy = true,
                    false => remains.updates_in_place = true,
                }
            }
            Op::Check(check) => {
                let most = remains
                    .checks
                    .entry(check.message.clone())
                    .or_insert(frequency);
                *most = frequency.max(*most);
            }
            Op::Sweep(sweep) => {
                visit(&sweep.general, Frequency::AtBorders, found);
                visit(&sweep.fast, Frequency::InLoop, found);
            }
            op => {
                let inside = if op.is_loop() && frequency == Frequency::Once {
                    Frequency::InLoop
                } else {
                    frequency
                };
                op.regions().for_each(|inner| visit(inner, inside, found));
            }
        }
        retained.clear();
    }
}
