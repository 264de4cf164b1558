//! Normalises nests of `for` loops, so that all spellings of a computation become one program.
//!
//! The steps ask `saccade_analysis` what is legal. The first kind only simplifies, and runs until nothing changes. The
//! second kind rearranges a nest where that pays, after which the first runs again. What is not raised to a with-loop
//! stays a `for` loop, which lowering may still give threads and lanes.

pub mod ahead;
pub mod appends;
pub mod behind;
pub mod borders;
pub mod cells;
mod checkerboard;
mod cold;
mod copy_in;
pub mod fuse;
pub mod pack;
pub mod peel;
pub mod records;
mod recurrence;
pub mod short_updates;
pub mod sink;
pub mod strips;

pub mod counted;
pub mod counters;
mod dead_contents;
mod distribute;
mod extremes;
pub mod flat;
mod gather;
pub mod guard;
pub mod induction;
mod interchange;
pub mod interleaved;
mod invert;
pub mod jam;
pub mod layout;
mod loop_tests;
mod pivots;
mod previous;
mod privatise;
mod raise;
mod reuse;
mod right_looking;
pub mod rows;
mod scalar_loops;
pub mod searches;
pub mod selection;
mod slide;
pub mod steps;
pub mod unchanged;
pub mod unroll;
pub mod wavefront;
pub mod wide_counters;

use saccade_analysis::{Access, Context, Dependences, Loop, Role};
use saccade_ir::Settings;
use saccade_ir::*;
use saccade_schedule::Kind;

pub use self::reuse::separate_outputs;
use crate::pass::Pass;

/// A counted loop without effects, and what the analysis knows of it.
pub struct Nest<'a> {
    pub root: Loop<'a>,
    pub context: Context,
    pub dependences: Dependences<'a>,
}

/// Builds something better than the loop and binds its results, or builds nothing that is used and gives false.
type Step = for<'a> fn(&mut Pass<'a>, &Nest<'a>) -> bool;

impl<'a> Nest<'a> {
    pub fn of(pass: &Pass<'a>, statement: &'a Statement) -> Option<Self> {
        let root = Loop::of(statement)?;
        if root.body.effect() != Effect::None {
            None
        } else {
            Self::despite_exits(pass, root)
        }
    }

    fn despite_exits(pass: &Pass<'a>, root: Loop<'a>) -> Option<Self> {
        if root.inits.is_empty()
            || root.statement.has_lasting_effect()
            || root.body.size() > cost::LARGEST_NEST
        {
            return None;
        }
        let context = pass.contexts().around(root.body).clone();
        let dependences = Dependences::of(root, &context, pass.values);
        Some(Self {
            root,
            context,
            dependences,
        })
    }

    /// Whether the value is the same in all iterations.
    fn is_invariant(&self, value: Value) -> bool {
        !self.dependences.inside.contains(&value)
    }

    /// Whether no two iterations access one element, unless both only read it, and it carries nothing else.
    fn is_independent(&self, settings: &Settings) -> bool {
        let roles = self.dependences.roles(self.root, settings);
        roles.is_ok_and(|roles| roles.iter().all(|role| *role == Role::Shared))
    }

    /// Whether the form is made of the loop's index and invariants.
    fn is_linear(&self, form: &Affine) -> bool {
        form.atoms()
            .all(|atom| atom == self.root.index() || self.is_invariant(atom))
    }

    /// Makes every version of the variable stand for one new array.
    fn bind_versions(&self, pass: &mut Pass<'a>, variable: usize, array: Value) {
        self.versions(variable)
            .into_iter()
            .for_each(|version| pass.copier.bind(version, array));
    }

    fn versions(&self, variable: usize) -> Vec<Value> {
        let all = self.dependences.accesses.variables.iter();
        all.filter(|entry| *entry.1 == variable)
            .map(|entry| *entry.0)
            .collect()
    }
}

fn try_steps<'a>(pass: &mut Pass<'a>, statement: &'a Statement, steps: &[(Kind, Step)]) -> bool {
    let Some(nest) = Nest::of(pass, statement) else {
        return false;
    };
    // A step builds from what the analysis saw, so no other may change the loops within it meanwhile.
    let applied = pass.without_rules(|pass| {
        steps
            .iter()
            .any(|&(kind, step)| pass.gated(kind, |pass, _| step(pass, &nest), statement))
    });
    note_accumulations(pass, &nest);
    applied
}

fn note_accumulations(pass: &mut Pass, nest: &Nest) {
    let accesses = &nest.dependences.accesses;
    let adds_a_box =
        |own: &Access| own.reduction.is_some() && matches!(own.statement.op, Op::With(_));
    if accesses.list.iter().any(adds_a_box)
        && let Ok(roles) = nest.dependences.roles(nest.root, pass.settings)
    {
        let versions = accesses
            .variables
            .iter()
            .filter(|&(_, &at)| matches!(roles[at], Role::Accumulated(_)));
        pass.accumulated
            .extend(versions.map(|(&version, _)| version));
    }
}

pub fn simplify<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    // Raising alone keeps the order in which the iterations may end the program.
    if let Some(root) = Loop::of(statement).filter(|root| root.body.effect() != Effect::None) {
        let Some(nest) = Nest::despite_exits(pass, root) else {
            return false;
        };
        return pass.without_rules(|pass| {
            pass.gated(
                Kind::Convert,
                |pass, _| raise::raise(pass, &nest),
                statement,
            )
        });
    }
    let steps: [(_, Step); 7] = [
        (Kind::Promote, cells::promote),
        (Kind::Promote, privatise::privatise),
        (Kind::Promote, cells::store_once),
        (Kind::Convert, raise::raise),
        (Kind::Invert, invert::invert),
        (Kind::Promote, privatise::contract),
        (Kind::Rebuild, privatise::drop_old_elements),
    ];
    try_steps(pass, statement, &steps)
}

pub fn rearrange<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    try_steps(
        pass,
        statement,
        &[
            (Kind::Rebuild, checkerboard::rebuild),
            (Kind::Promote, copy_in::copy_in),
            (Kind::Convert, previous::recompute),
            (Kind::Convert, distribute::distribute),
            (Kind::Convert, gather::gather),
            (Kind::Invert, interchange::interchange),
            (Kind::Invert, right_looking::look_right),
            (Kind::Invert, slide::exchange),
        ],
    )
}

/// Fusion may leave a loop with a single with-loop.
pub fn invert_fused<'a>(pass: &mut Pass<'a>, statement: &'a Statement) -> bool {
    let makes_several =
        |own: &Statement| matches!(&own.op, Op::With(with) if with.outputs.len() > 1);
    Loop::of(statement).is_some_and(|root| root.body.statements.iter().any(makes_several))
        && try_steps(pass, statement, &[(Kind::Invert, invert::invert)])
}
