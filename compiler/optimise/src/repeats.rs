//! Computes a with-loop or a call once, where the program repeats it. (The builder does so for expressions.)
//!
//!     (a - mean(a)) / max(a - mean(a))   ==>   m = mean(a); (a - m) / max(a - m)
//!
//! Legal when it has no effects, and no clock is read between the two: the first has made all the checks of the second.
//! Pays for all but a plain map, which is better folded into each of its readers than stored. Within another with-loop even
//! that pays if it is dear, as its array stays in the cache.

use rustc_hash::FxHashMap;
use saccade_analysis::Twins;
use saccade_ir::*;
use saccade_schedule::Context;

use crate::pass::Pass;

/// How many earlier statements each is compared with.
const WINDOW: usize = 24;

pub fn share(function: &mut Function, context: &mut Context) -> bool {
    let mut finder = Finder {
        values: &function.values,
        twins: Twins::new(&function.values),
        found: Vec::new(),
    };
    finder.region(&function.body, false);
    if finder.found.is_empty() {
        return false;
    }
    let mut pass = Pass::new(function, context.settings, &[]);
    for (first, later) in finder.found {
        pass.replace(later.results[0], move |pass, later| {
            let results = pass.copier.values(&first.results);
            pass.copier.bind_all(&later.results, &results);
            pass.remarks.add_about(
                Topic::Folded,
                later.site,
                "computed once, as it repeats an earlier one",
            );
        });
    }
    pass.finish().install(function, context)
}

struct Finder<'a> {
    values: &'a Values,
    twins: Twins<'a>,
    /// Each statement that is dropped, after the one that it repeats.
    found: Vec<(&'a Statement, &'a Statement)>,
}

impl<'a> Finder<'a> {
    fn region(&mut self, region: &'a Region, is_in_with_loop: bool) {
        let mut earlier: Vec<&Statement> = Vec::new();
        let mut expressions = FxHashMap::default();
        for statement in &region.statements {
            // What is computed from equal results is equal too.
            if let Some(expr) = self.twins.canonical(statement) {
                let first = *expressions.entry(expr).or_insert(statement);
                if !std::ptr::eq(first, statement) {
                    self.twins.pair(first, statement);
                }
            }
            match statement.effect() {
                Effect::Barrier => earlier.clear(),
                Effect::None if self.is_work(statement) => {
                    let mut recent = earlier.iter().rev().take(WINDOW);
                    match recent.find(|first| self.twins.pair(first, statement)) {
                        Some(first) if self.pays(statement, is_in_with_loop) => {
                            self.found.push((first, statement));
                            continue;
                        }
                        Some(_) => {}
                        None => earlier.push(statement),
                    }
                }
                _ => {}
            }
            let is_within = is_in_with_loop || matches!(statement.op, Op::With(_));
            statement
                .op
                .regions()
                .for_each(|inner| self.region(inner, is_within));
        }
    }

    fn is_work(&self, statement: &Statement) -> bool {
        match &statement.op {
            Op::With(with) => !with.outputs.is_empty() && !with.body.statements.is_empty(),
            Op::Call { .. } => !statement.results.is_empty(),
            _ => false,
        }
    }

    fn pays(&self, statement: &Statement, is_in_with_loop: bool) -> bool {
        let gives_scalars = !statement
            .results
            .iter()
            .any(|&own| self.values.ty(own).is_counted());
        match &statement.op {
            Op::With(with) => {
                gives_scalars
                    || with.body.has_loop()
                    || is_in_with_loop && with.body.cycles(self.values) >= cost::DEAR_CYCLES
            }
            op => matches!(op, Op::Call { .. }) && gives_scalars,
        }
    }
}
