//! Finds the derivatives that a program reaches, puts inner ones first, and refuses functions with effects.

use rustc_hash::{FxHashMap, FxHashSet};
use saccade_ir::*;

use crate::{Obstacle, Refusal};

/// Gives each derivative with whether it lies within another.
pub fn inner_first(program: &mut Program) -> Result<Vec<(Derivative, bool)>, Refusal> {
    let roots: Vec<_> = program
        .roots_mut()
        .map(|root| (*root, Site::CALLER))
        .collect();
    let mut search = Search {
        program,
        derivatives: program
            .derivatives
            .iter()
            .map(|own| (own.function, own))
            .collect(),
        rules: program
            .derivative_rules
            .iter()
            .map(|own| (own.of, own))
            .collect(),
        open: FxHashSet::default(),
        inner: FxHashSet::default(),
        finished: Vec::new(),
    };
    for (function, _) in search.reach(roots) {
        search.visit(function)?;
    }
    let with_level = |&own: &&Derivative| (own.clone(), search.inner.contains(&own.function));
    Ok(search.finished.iter().map(with_level).collect())
}

struct Search<'p> {
    program: &'p Program,
    derivatives: FxHashMap<FunctionId, &'p Derivative>,
    rules: FxHashMap<FunctionId, &'p DerivativeRule>,
    open: FxHashSet<FunctionId>,
    inner: FxHashSet<FunctionId>,
    finished: Vec<&'p Derivative>,
}

impl Search<'_> {
    /// The functions that these may call, rules included, each with a place of the user's that leads to it.
    fn reach(&self, mut pending: Vec<(FunctionId, Site)>) -> Vec<(FunctionId, Site)> {
        let (mut seen, mut reached) = (FxHashSet::default(), Vec::new());
        while let Some((id, call)) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            reached.push((id, call));
            self.program.functions[id.index()]
                .body
                .walk(&mut |statement| {
                    if let Op::Call { function, .. } = statement.op {
                        pending.push((function, users_site(statement, call)));
                    }
                });
            let rules = self
                .rules
                .get(&id)
                .into_iter()
                .flat_map(|rule| [rule.tangent, rule.adjoint]);
            pending.extend(rules.flatten().map(|rule| (rule, call)));
        }
        reached
    }

    fn visit(&mut self, function: FunctionId) -> Result<(), Refusal> {
        let Some(&derivative) = self.derivatives.get(&function) else {
            return Ok(());
        };
        if self.finished.iter().any(|own| own.function == function) {
            return Ok(());
        }
        let refusal = |obstacle, site| Refusal {
            obstacle,
            site,
            request: derivative.site,
        };
        if !self.open.insert(function) {
            return Err(refusal(Obstacle::EndlessNesting, derivative.site));
        }
        for (callee, call) in self.reach(vec![(derivative.of, derivative.site)]) {
            if let Some(effect) = first_effect(&self.program.functions[callee.index()]) {
                return Err(refusal(Obstacle::Effect, users_site(effect, call)));
            }
            self.inner.insert(callee);
            self.visit(callee)?;
        }
        self.finished.push(derivative);
        Ok(())
    }
}

fn users_site(statement: &Statement, call: Site) -> Site {
    if statement.site == Site::CALLER {
        call
    } else {
        statement.site
    }
}

/// A call of C names an effect better than the use of a global object that comes with it.
fn first_effect(function: &Function) -> Option<&Statement> {
    let (mut call, mut object) = (None, None);
    function.body.walk(&mut |statement| match statement.op {
        Op::External(_) if statement.has_lasting_effect() => _ = call.get_or_insert(statement),
        Op::GlobalGet(_) | Op::GlobalSet(..) => _ = object.get_or_insert(statement),
        _ => {}
    });
    call.or(object)
}
