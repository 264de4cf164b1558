//! Branches and loops over symbolic values.

use itertools::{Itertools, izip};
use saccade_ir::{Axis, Op, OpenRegion, Type, Value};

use super::checks::{Failure, Outcome, Stop, survive};
use super::form::{Extent, Form, Supply};
use super::value::{Array, Part, Val};
use super::{Builds, Code};

/// The values that cross a branch or a loop; `None` for a variable that has none yet.
pub type State = Vec<Option<Val>>;

#[derive(Clone, Copy)]
pub enum Repetition {
    For(Axis),
    /// With the condition before the first iteration.
    While(Value),
}

/// Takes the index of a `For` and the state, and gives the next condition of a `While` and the next state.
pub type Iteration<'r, B> =
    &'r mut dyn FnMut(&mut B, Option<Value>, State) -> Outcome<(Option<Value>, State)>;

pub fn state_of(values: Vec<Val>) -> State {
    values.into_iter().map(Some).collect()
}

pub fn values_of(state: State) -> Outcome<Vec<Val>> {
    state
        .into_iter()
        .collect::<Option<_>>()
        .ok_or(Stop::Dead(None))
}

/// Branches and loops whose arms and bodies the builder fills itself.
pub trait Control<'e>: Builds<'e> {
    /// `arm` is told which arm it is to evaluate.
    fn choose(
        &mut self,
        condition: Value,
        arm: &mut dyn FnMut(&mut Self, bool) -> Outcome<State>,
    ) -> Outcome<State> {
        if let Some(truth) = self.code().b.decide(condition) {
            return arm(self, truth);
        }
        let (outside, mut shared) = (Some(self.code().b.depth()), Vec::new());
        let mut build = |truth| {
            self.code().b.open_branch(condition, truth);
            let outcome = survive(self.perhaps(|this| arm(this, truth)))?;
            let forms = self.code().describe_all(
                outcome.as_deref().unwrap_or_default(),
                &mut shared,
                outside,
            );
            Ok(Arm {
                outcome,
                forms,
                region: self.code().b.suspend(),
            })
        };
        let (first, second) = (build(true)?, build(false)?);
        self.code().join(condition, first, second, &shared)
    }

    fn choose_values(
        &mut self,
        condition: Value,
        mut arm: impl FnMut(&mut Self, bool) -> Outcome<Vec<Val>>,
    ) -> Outcome<Vec<Val>> {
        values_of(self.choose(condition, &mut |this, truth| arm(this, truth).map(state_of))?)
    }

    /// A choice between arrays of one rank.
    fn choose_array(
        &mut self,
        condition: Value,
        mut arm: impl FnMut(&mut Self, bool) -> Outcome<Array>,
    ) -> Outcome<Array> {
        let values = self.choose_values(condition, |this, truth| {
            Ok(vec![Val::Array(arm(this, truth)?)])
        })?;
        Ok(values[0].stored().clone())
    }

    /// Builds a loop, again and again until the forms of its state hold for every iteration. With a `key`, those forms
    /// are remembered for the next time that the same loop is built.
    fn repeat(
        &mut self,
        key: Option<u64>,
        kind: Repetition,
        entry: State,
        iteration: Iteration<Self>,
    ) -> Outcome<State> {
        let code = self.code();
        let entered = match kind {
            Repetition::For(axis) => code.b.is_inhabited(&[axis]),
            Repetition::While(condition) => condition,
        };
        if code.b.decide(entered) == Some(false) {
            return Ok(entry);
        }
        let (outside, mut shared) = (Some(code.b.depth()), Vec::new());
        let at_entry = code.describe_all(&entry, &mut shared, outside);
        let mut forms = code.remembered_forms(key, &at_entry, shared.len());
        code.widen_all(&mut forms, &entry, &shared);
        let (outcome, mut results) = loop {
            let code = self.code();
            let index = match kind {
                Repetition::For(axis) => Some(code.b.open_loop(&[axis])[0]),
                Repetition::While(_) => {
                    code.b.open_while();
                    code.b.param(Type::BOOL);
                    None
                }
            };
            let state = code.rebuild_all(&forms, &shared, &mut |b, ty| b.param(ty));
            let outcome = survive(self.in_loop(|this| iteration(this, index, state)))?;
            let code = self.code();
            let (assumed, next) = (
                forms.clone(),
                outcome.as_ref().map_or(&[][..], |(_, next)| next),
            );
            for (form, value) in forms
                .iter_mut()
                .zip(next)
                .filter(|(form, _)| form.is_none())
            {
                *form = value
                    .as_ref()
                    .map(|value| code.describe(value, &mut shared, outside));
            }
            code.widen_all(&mut forms, next, &shared);
            if forms == assumed {
                let results = code.flatten_all(&forms, next, &shared, false);
                break (outcome, results);
            }
            code.b.close(Vec::new());
        };
        let code = self.code();
        let widened = forms
            .iter()
            .zip(&at_entry)
            .map(|(form, first)| form.clone().filter(|_| form != first))
            .collect();
        code.widened.extend(key.zip(Some(widened)));
        let again = outcome.as_ref().ok().and_then(|(again, _)| *again);
        if let Repetition::While(_) = kind {
            results.insert(0, again.unwrap_or_else(|| code.b.bool(false)));
        }
        let body = code.b.close(results);
        let mut inits = code.flatten_all(&forms, &entry, &shared, false);
        let mut carried = match kind {
            Repetition::For(axis) => code.b.push_loop(Op::For { axis, inits, body }),
            Repetition::While(condition) => {
                inits.insert(0, condition);
                code.b.push_loop(Op::While { inits, body }).split_off(1)
            }
        }
        .into_iter();
        code.rule_out(entered, outcome.err().flatten());
        Ok(code.rebuild_all(&forms, &shared, &mut |_, _| {
            carried.next().expect("a result for each carried value")
        }))
    }
}

impl<'e, B: Builds<'e>> Control<'e> for B {}

/// One arm of a branch that has been evaluated, but has no results yet.
struct Arm {
    outcome: Result<State, Option<Failure>>,
    forms: Vec<Option<Form>>,
    region: OpenRegion,
}

impl Code<'_> {
    /// Gives both arms results of the same forms, and adds the branch.
    fn join(
        &mut self,
        condition: Value,
        first: Arm,
        second: Arm,
        shared: &[Value],
    ) -> Outcome<State> {
        let Arm {
            outcome: first,
            mut forms,
            region: then,
        } = first;
        let Arm {
            outcome: second,
            forms: mut other_forms,
            region: otherwise,
        } = second;
        let arms = [&first, &second].map(|arm| arm.as_deref().unwrap_or_default());
        self.b.resume(otherwise);
        self.widen_all(&mut forms, arms[1], shared);
        let otherwise = self.b.suspend();
        self.b.resume(then);
        self.widen_all(&mut other_forms, arms[0], shared);
        forms.resize(forms.len().max(other_forms.len()), None);
        for (form, other) in forms
            .iter_mut()
            .zip(other_forms)
            .filter_map(|(form, other)| Some((form, other?)))
        {
            form.get_or_insert_with(|| other.clone()).improve(&other);
        }
        let shapes = self.common_shapes(arms);
        let results = self.flatten_all(&forms, arms[0], shared, true);
        let mut then = self.b.close(results);
        self.b.resume(otherwise);
        let results = self.flatten_all(&forms, arms[1], shared, true);
        let mut otherwise = self.b.close(results);
        match (&first, &second) {
            (Ok(_), Err(_)) => self.keep_outer_values(&then.results, &mut otherwise.results),
            (Err(_), Ok(_)) => self.keep_outer_values(&otherwise.results, &mut then.results),
            _ => {}
        }
        let mut joined = self.b.branch(condition, then, otherwise).into_iter();
        let is_dead = first.is_err() && second.is_err();
        let negation = self.b.not(condition);
        let failures = [
            (condition, first.err().flatten()),
            (negation, second.err().flatten()),
        ];
        failures
            .iter()
            .for_each(|(reached, failure)| self.rule_out(*reached, failure.clone()));
        if is_dead {
            return Err(Stop::Dead(
                failures.into_iter().find_map(|(_, failure)| failure),
            ));
        }
        let mut state = self.rebuild_all(&forms, shared, &mut |_, _| {
            joined.next().expect("a result for each value of the arms")
        });
        for (value, shape) in state.iter_mut().zip(shapes) {
            if let (Some(Val::Unranked { shape: own, .. }), Some(shape)) = (value, shape) {
                *own = shape;
            }
        }
        Ok(state)
    }

    /// Within the first arm: the outer shapes of run-time length that the second arm's values have, and the first's too.
    /// Dispatch between a scalar and an array instance then keeps the shape of its argument.
    fn common_shapes(&self, [first, second]: [&[Option<Val>]; 2]) -> Vec<Option<Array>> {
        let common = |pair: (&Option<Val>, &Option<Val>)| {
            let (Some(first), Some(Val::Unranked { shape, .. })) = pair else {
                return None;
            };
            let (Part::Whole(whole), length) = (&shape.parts[0], shape.extents[0]) else {
                return None;
            };
            let is_outer = [*whole, length]
                .iter()
                .all(|&value| self.b.depth_of(value) < self.b.depth());
            (is_outer && first.rank() == Some(0) && self.b.proves(&-self.b.affine(length)))
                .then(|| shape.clone())
        };
        first.iter().zip(second).map(common).collect()
    }

    /// Lets a dead arm give what the other gives wherever it can, so that the join loses nothing.
    fn keep_outer_values(&self, live: &[Value], dead: &mut [Value]) {
        for (&live, dead) in live
            .iter()
            .zip(dead)
            .filter(|(live, _)| self.b.depth_of(**live) <= self.b.depth())
        {
            *dead = live;
        }
    }

    /// The forms at entry, but for those that an earlier attempt at this loop had to widen.
    fn remembered_forms(
        &self,
        key: Option<u64>,
        at_entry: &[Option<Form>],
        shared: usize,
    ) -> Vec<Option<Form>> {
        let Some(widened) = key
            .and_then(|key| self.widened.get(&key))
            .filter(|widened| widened.len() == at_entry.len())
        else {
            return at_entry.to_vec();
        };
        let mut forms = widened
            .iter()
            .zip(at_entry)
            .map(|(widened, first)| widened.clone().or(first.clone()))
            .collect_vec();
        for form in forms.iter_mut().flatten() {
            form.for_each_array(&mut |_, extents, _| {
                extents
                    .iter_mut()
                    .filter(|extent| matches!(**extent, Extent::Shared(at) if at >= shared))
                    .for_each(|extent| *extent = Extent::Free);
            });
        }
        forms
    }

    fn describe_all(
        &mut self,
        state: &[Option<Val>],
        shared: &mut Vec<Value>,
        depth: Option<usize>,
    ) -> Vec<Option<Form>> {
        state
            .iter()
            .map(|value| Some(self.describe(value.as_ref()?, shared, depth)))
            .collect()
    }

    fn widen_all(&mut self, forms: &mut [Option<Form>], state: &[Option<Val>], shared: &[Value]) {
        for pair in izip!(forms, state) {
            if let (Some(form), Some(value)) = pair {
                self.widen(form, value, shared);
            }
        }
    }

    /// A state that is too short is that of a dead path.
    fn flatten_all(
        &mut self,
        forms: &[Option<Form>],
        state: &[Option<Val>],
        shared: &[Value],
        retype: bool,
    ) -> Vec<Value> {
        let mut out = Vec::new();
        for (at, form) in forms
            .iter()
            .enumerate()
            .filter_map(|(at, form)| Some((at, form.as_ref()?)))
        {
            self.flatten(
                form,
                state.get(at).and_then(Option::as_ref),
                shared,
                retype,
                &mut out,
            );
        }
        out
    }

    fn rebuild_all(&mut self, forms: &[Option<Form>], shared: &[Value], supply: Supply) -> State {
        forms
            .iter()
            .map(|form| Some(self.rebuild(form.as_ref()?, shared, supply)))
            .collect()
    }
}
