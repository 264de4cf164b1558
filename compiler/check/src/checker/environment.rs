//! What is known about each variable at a point of a function: whether it has a value, and of which element type.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use saccade_syntax::Span;

use crate::tree::Slot;

#[derive(Clone, Copy, Debug)]
pub struct Binding {
    pub slot: Slot,
    pub assigned: Span,
    /// How many partitions lie around the assignment.
    pub depth: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum State {
    Bound(Binding),
    /// Assigned on some paths only.
    Partial(Binding),
    /// The element type depends on the path.
    Conflict(Binding, Binding),
    /// A unique value that was passed on here.
    Consumed(Binding, Span),
}

fn meet(a: Option<State>, b: Option<State>) -> Option<State> {
    match (a, b) {
        (Some(State::Bound(x)), Some(State::Bound(y))) if x.slot == y.slot => a,
        (Some(State::Bound(x)), Some(State::Bound(y))) => Some(State::Conflict(x, y)),
        (Some(State::Bound(x)), None) | (None, Some(State::Bound(x))) => Some(State::Partial(x)),
        (Some(State::Bound(_)) | None, other) | (other, _) => other,
    }
}

/// The variables that one path changed; `None` if the path leads elsewhere.
pub type Path<'a> = Option<FxHashMap<&'a str, State>>;

/// Changes are logged, so that a branch costs what it assigns and not what is in scope.
#[derive(Default)]
pub struct Environment<'a> {
    states: FxHashMap<&'a str, State>,
    trail: Vec<(&'a str, Option<State>)>,
    pub unreachable: bool,
}

#[derive(Clone, Copy)]
pub struct Mark {
    trail: usize,
    unreachable: bool,
}

impl<'a> Environment<'a> {
    pub fn get(&self, name: &str) -> Option<State> {
        self.states.get(name).copied()
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.states.keys().copied()
    }

    pub fn set(&mut self, name: &'a str, state: State) {
        self.trail.push((name, self.states.insert(name, state)));
    }

    pub fn mark(&self) -> Mark {
        Mark {
            trail: self.trail.len(),
            unreachable: self.unreachable,
        }
    }

    pub fn path_since(&self, mark: Mark) -> Path<'a> {
        let changed = self.trail[mark.trail..]
            .iter()
            .map(|&(name, _)| (name, self.states[name]));
        (!self.unreachable).then(|| changed.collect())
    }

    /// Goes back to `mark`, and gives the path that led from there.
    pub fn undo(&mut self, mark: Mark) -> Path<'a> {
        let path = self.path_since(mark);
        for (name, old) in self.trail.drain(mark.trail..).rev() {
            match old {
                Some(state) => self.states.insert(name, state),
                None => self.states.remove(name),
            };
        }
        self.unreachable = mark.unreachable;
        path
    }

    /// Moves to where these paths from the present point meet.
    pub fn join(&mut self, paths: impl IntoIterator<Item = Path<'a>>) {
        let paths = paths.into_iter().flatten().collect_vec();
        self.unreachable |= paths.is_empty();
        for &name in paths.iter().flat_map(|path| path.keys()).unique() {
            let states = paths
                .iter()
                .map(|path| path.get(name).copied().or(self.get(name)));
            if let Some(state) = states.reduce(meet).flatten() {
                self.set(name, state);
            }
        }
    }

    /// Takes in a path back to the head of a loop, and tells whether that spoils a variable that had a value.
    pub fn spoil(&mut self, back: &Path<'a>) -> bool {
        let mut spoilt = false;
        for (&name, &state) in back.iter().flatten() {
            if let Some(entry @ State::Bound(_)) = self.get(name)
                && let Some(met) =
                    meet(Some(entry), Some(state)).filter(|met| !matches!(met, State::Bound(_)))
            {
                self.set(name, met);
                spoilt = true;
            }
        }
        spoilt
    }
}
