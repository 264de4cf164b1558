//! Turns the branches in a product's terms into selections, which a register tile can hold.
//!
//!     for (k ..) if (x[i,k] > 0 && y[j,k] > 0) s += x[i,k] * y[j,k];   ==>   s += (x[i,k] > 0) & (y[j,k] > 0) ? x[i,k] * y[j,k] : 0
//!
//! Legal when the arms cannot fault, whichever is taken.

use saccade_ir::*;
use saccade_schedule::Context;

use super::find::Nest;
use crate::pass::Pass;

pub fn select(function: &mut Function, context: &mut Context) -> bool {
    let mut branches = Vec::new();
    function.body.walk(&mut |statement| {
        let products = Nest::of(statement, true, &function.values)
            .into_iter()
            .flat_map(|nest| nest.products);
        for product in products {
            product.fold.body.walk(&mut |own| {
                if matches!(own.op, Op::If { .. }) {
                    branches.extend(own.results.first().copied());
                }
            });
        }
    });
    if branches.is_empty() {
        return false;
    }
    let mut pass = Pass::new(function, context.settings, &[]);
    for result in branches {
        pass.replace(result, |pass, branch| {
            if !speculate(pass, branch) {
                pass.copy(branch);
            }
        });
    }
    pass.finish().install(function, context)
}
