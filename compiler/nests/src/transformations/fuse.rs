//! Joins two loops with the same bounds. The result has the first one's name and the second one's position.
//!
//! ```text
//! for (i) a[i] = ..; for (j) b[j] = a[j] ..;   ==>   for (i) { a[i] = ..; b[i] = a[i] ..; }
//! ```
//!
//! Legal when no iteration of the second depends on a later iteration of the first, and nothing between them needs the first.

use itertools::Itertools;
use saccade_ir::*;
use saccade_schedule::Parameters;

use crate::building::{require_fixed_shapes, rewrite};
use crate::{Names, Shape, Target, Transformation};
use saccade_analysis::{Accesses, Contexts, Dependences, shadow};

pub struct Fuse;

fn count_uses(statement: &Statement, value: Value) -> usize {
    let mut uses = 0;
    statement.for_each_use(&mut |used| uses += usize::from(used == value));
    uses
}

/// The statements from the first loop to the second.
fn span<'a>(target: &Target<'a>) -> &'a [Statement] {
    let mut regions = vec![&target.function().body];
    target
        .function()
        .body
        .walk(&mut |statement| regions.extend(statement.op.regions()));
    let found = regions.into_iter().find_map(|region| {
        let position = |own: usize| {
            region
                .statements
                .iter()
                .position(|at| std::ptr::eq(at, target.loops[own].statement))
        };
        Some(&region.statements[position(0)?..=position(1)?])
    });
    found.expect("the loops are siblings")
}

impl Transformation for Fuse {
    fn name(&self) -> &'static str {
        "fuse"
    }

    fn shape(&self) -> Shape {
        Shape::Siblings
    }

    fn matches(&self, _: &Target) -> Vec<Parameters> {
        vec![Vec::new()]
    }

    fn check(&self, target: &Target) -> Result<(), String> {
        let (source, first, second, span) = (
            target.source,
            target.loops[0],
            target.loops[1],
            span(target),
        );
        let values = source.values();
        if [first.axis.lower, first.axis.upper].map(|end| values.affine(end))
            != [second.axis.lower, second.axis.upper].map(|end| values.affine(end))
        {
            return Err("their bounds differ".into());
        }
        require_fixed_shapes(first, values).and(require_fixed_shapes(second, values))?;
        span.iter()
            .try_for_each(|statement| source.require_pure(statement))?;

        let mut accesses = Accesses::of(first, values);
        accesses.continue_in(second.statement);
        for (position, &result) in first.statement.results.iter().enumerate() {
            let whole = accesses.irregular[position].is_some();
            let mut users = span[1..span.len() - usize::from(!whole)].iter();
            if let Some(user) = users.find(|user| count_uses(user, result) > 0) {
                let (made, used) = (source.line(first.site()), source.line(user.site));
                return Err(format!(
                    "what the loop at {made} leaves after its last iteration is needed at {used}"
                ));
            }
            let mut uses = 0;
            source
                .function
                .body
                .for_each_use(&mut |used| uses += usize::from(used == result));
            if second.inits.contains(&result) && uses > count_uses(second.statement, result) {
                return Err("an array is needed as it is between the two loops".into());
            }
        }
        let contexts = Contexts::of(source.function);
        let dependences = Dependences::new(
            accesses,
            &[first.body, second.body],
            1,
            contexts.around(first.body),
            values,
        );
        let ahead = Affine::atom(shadow(values, first.index())) - Affine::atom(second.index()) - 1;
        source.forbid(
            &dependences,
            |late, early| {
                late.position == usize::MAX
                    && early.position != usize::MAX
                    && target.is_ordered(late, early)
            },
            &[vec![ahead]],
        )
    }

    fn apply(&self, target: &Target, _: &mut Names) -> Result<Function, String> {
        let (first, second) = (target.loops[0], target.loops[1]);
        let count = first.inits.len();
        // The second loop's carried values continue one of the first's, or come after all of those.
        let mut inits = first.inits.to_vec();
        let slots = second.inits.iter().map(|init| {
            first
                .statement
                .results
                .iter()
                .position(|result| result == init)
                .unwrap_or_else(|| {
                    inits.push(*init);
                    inits.len() - 1
                })
        });
        let slots = slots.collect_vec();
        let picked = |all: &[Value]| slots.iter().map(|&slot| all[slot]).collect_vec();
        Ok(rewrite(target.function(), |copier, statement| {
            if !std::ptr::eq(statement, second.statement) {
                return std::ptr::eq(statement, first.statement);
            }
            let (axis, inits) = (copier.axis(first.axis), copier.values(&inits));
            copier.builder.site = first.site();
            let results = copier.repeat(axis, inits, |copier, index, mut carried| {
                let given = copier.inline(first.body, &[&[index], &carried[..count]].concat());
                copier.bind_all(&first.statement.results, &given);
                carried[..count].copy_from_slice(&given);
                let given = copier.inline(second.body, &[vec![index], picked(&carried)].concat());
                slots
                    .iter()
                    .zip(given)
                    .for_each(|(&slot, value)| carried[slot] = value);
                carried
            });
            copier.bind_all(&first.statement.results, &results[..count]);
            copier.bind_all(&second.statement.results, &picked(&results));
            true
        }))
    }
}
