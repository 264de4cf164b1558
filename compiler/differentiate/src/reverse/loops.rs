//! Sequential loops. The recorded loop tapes what it carries, and another runs over the iterations backwards.

use itertools::Itertools;
use saccade_ir::*;

use super::Reverse;
use super::carried::{Keeping, Sequence};
use super::tapes::{Bundle, Shape, Tape, fixed, repeat_bundle};
use super::trails::Trail;

/// What a recorded loop has kept.
#[derive(Clone)]
pub struct History {
    pub keeping: Vec<Keeping>,
    /// The taped values, and then the top of each trail, at the start of each iteration or segment.
    pub tape: Tape,
    pub trails: Vec<Trail>,
    /// The number of iterations, which only a `while` loop needs.
    pub count: Value,
    pub segments: Option<Value>,
}

impl Bundle for History {
    fn each(&mut self, visit: &mut dyn FnMut(&mut Value, Shape)) {
        self.tape.each(visit);
        self.trails.each(visit);
        [&mut self.count]
            .into_iter()
            .chain(&mut self.segments)
            .for_each(|number| visit(number, Shape::Fixed));
    }
}

pub fn taped(keeping: &[Keeping], state: &[Value]) -> Vec<(Value, Shape)> {
    let taped = state
        .iter()
        .zip(keeping)
        .filter_map(|(&value, keeping)| match *keeping {
            Keeping::Taped(shape) => Some((value, shape)),
            _ => None,
        });
    taped.collect()
}

/// Which iterations to run. Those of a `while` loop are numbered from 0.
#[derive(Clone, Copy)]
pub enum Span {
    Counted(Axis),
    /// While the loop's own condition holds.
    Conditional {
        first: Value,
        end: Option<Value>,
    },
}

pub struct Run<B> {
    pub state: Vec<Value>,
    /// The number after that of the last iteration.
    pub end: Value,
    pub extra: B,
}

/// What the loop that unwinds another carries: the adjoints of the active carried values, and of the free ones.
pub type Adjoints = Vec<(Value, Shape)>;

impl<'a> Reverse<'a> {
    pub(super) fn whole_span(&mut self, sequence: Sequence<'a>) -> Span {
        match sequence.axis {
            Some(axis) => Span::Counted(self.copier.axis(axis)),
            None => Span::Conditional {
                first: self.builder().index(0),
                end: None,
            },
        }
    }

    /// Builds a loop that carries the state and a bundle. `step` gets the iteration's number, and both.
    pub(super) fn run<B: Bundle>(
        &mut self,
        sequence: Sequence<'a>,
        span: Span,
        state: Vec<Value>,
        extra: B,
        step: impl FnOnce(&mut Self, Value, Vec<Value>, B) -> (Vec<Value>, B),
    ) -> Run<B> {
        let b = self.builder();
        // A conditional loop carries its own test and counter first.
        let control = |b: &mut Builder, state: &[Value], number: Value| match span {
            Span::Counted(_) => Vec::new(),
            Span::Conditional { end, .. } => {
                let has_room = end.map(|end| b.less(number, end));
                vec![b.all(has_room.into_iter().chain([state[0]])), number]
            }
        };
        let (Span::Counted(Axis { lower: first, .. }) | Span::Conditional { first, .. }) = span;
        let head = control(b, &state, first);
        let inits = [&head[..], &state, &extra.carriers(b)].concat();
        let number = match span {
            Span::Counted(axis) => b.open_loop(&[axis])[0],
            Span::Conditional { .. } => {
                b.open_while();
                b.param(Type::BOOL);
                b.param(Type::INDEX)
            }
        };
        self.copier.params(sequence.carried);
        let (own, params) = (
            self.copier.values(sequence.carried),
            extra.params(self.builder()),
        );
        let (next, params) = step(self, number, own, params);
        let b = self.builder();
        let following = b.plus(number, 1);
        let results = [control(b, &next, following), next, params.carriers(b)].concat();
        let body = b.close(results);
        let results = b.push_loop(match span {
            Span::Counted(axis) => Op::For { axis, inits, body },
            Span::Conditional { .. } => Op::While { inits, body },
        });
        let (own, rest) = results[head.len()..].split_at(state.len());
        let end = if let Span::Counted(axis) = span {
            axis.upper
        } else {
            results[1]
        };
        Run {
            state: own.to_vec(),
            end,
            extra: extra.with_carriers(b, rest),
        }
    }

    /// Builds the body for carried values that are bound, and gives their next values.
    pub(super) fn iteration(
        &mut self,
        sequence: Sequence<'a>,
        number: Value,
        trails: Vec<Trail>,
    ) -> (Vec<Value>, Vec<Trail>) {
        self.bind_number(sequence, number);
        self.contents_with_trails(sequence.body, trails)
    }

    /// Binds the index of a `for` loop, or the condition of a `while` loop.
    fn bind_number(&mut self, sequence: Sequence<'a>, number: Value) {
        let first = match sequence.axis {
            Some(axis) => {
                let axis = self.copier.axis(axis);
                self.builder().assume_within(number, axis);
                number
            }
            None => self.builder().bool(true),
        };
        self.copier.bind(sequence.body.params[0], first);
    }

    pub(super) fn record_loop(&mut self, statement: &'a Statement) -> History {
        let sequence = Sequence::of(statement).expect("it is a loop");
        let (keeping, has_checkpoints) = self.choose_keeping(sequence);
        let (span, state) = (
            self.whole_span(sequence),
            self.copier.values(sequence.inits),
        );
        let (run, trails, segments) = if has_checkpoints {
            let (run, segments) = self.run_with_checkpoints(sequence, span, &keeping, state);
            (run, Vec::new(), Some(segments))
        } else {
            let Run {
                state,
                end,
                extra: (tape, trails),
            } = self.run_with_tape(sequence, span, &keeping, state);
            (
                Run {
                    state,
                    end,
                    extra: tape,
                },
                trails,
                None,
            )
        };
        self.copier.bind_all(&statement.results, &run.state);
        History {
            keeping,
            tape: run.extra,
            trails,
            count: run.end,
            segments,
        }
    }

    /// The values of a state under the types that the loop gives them.
    pub(super) fn typed_state(&mut self, sequence: Sequence<'a>, state: &[Value]) -> Vec<Value> {
        self.bind_with_types_to(sequence.carried, state);
        self.copier.values(sequence.carried)
    }

    pub(super) fn run_with_tape(
        &mut self,
        sequence: Sequence<'a>,
        span: Span,
        keeping: &[Keeping],
        state: Vec<Value>,
    ) -> Run<(Tape, Vec<Trail>)> {
        let like = self.typed_state(sequence, &state);
        let b = self.builder();
        let trails = like
            .iter()
            .zip(keeping)
            .filter_map(|(&array, keeping)| match keeping {
                Keeping::Trailed(versions) => Some(Trail::new(b, array, versions.clone())),
                _ => None,
            });
        let trails = trails.collect_vec();
        let entry = |state: &[Value], trails: &[Trail]| {
            let tops = trails.iter().map(|trail| (trail.top, Shape::Fixed));
            taped(keeping, state).into_iter().chain(tops).collect_vec()
        };
        let (first, length) = match span {
            Span::Counted(axis) => (axis.lower, Some(b.length(axis))),
            Span::Conditional { first, .. } => (first, None),
        };
        let tape = Tape::new(b, &entry(&like, &trails), length);
        self.run(
            sequence,
            span,
            state,
            (tape, trails),
            |this, number, state, (tape, trails)| {
                let b = this.builder();
                let row = b.sub(number, first);
                let tape = tape.write(b, row, &entry(&state, &trails).values());
                let (next, trails) = this.iteration(sequence, number, trails);
                (next, (tape, trails))
            },
        )
    }

    pub(super) fn unwind_loop(&mut self, statement: &'a Statement, history: History) {
        let sequence = Sequence::of(statement).expect("it is a loop");
        let (active, free) = (
            self.activity.positions(sequence.carried),
            self.free_active(statement),
        );
        let seed = |&at: &usize| {
            (
                self.take_or_zeros(statement.results[at]),
                sequence.shape(at, self.values),
            )
        };
        let mut adjoints = active.iter().map(seed).collect_vec();
        adjoints.extend(fixed(&self.take_all(&free)));
        let whole = match sequence.axis {
            Some(axis) => self.copier.axis(axis),
            None => self.builder().axis_to(history.count),
        };

        let outer = (
            self.redirected.clone(),
            self.settled.clone(),
            self.keeps_reads,
        );
        self.redirect(sequence, &history.keeping);
        self.keeps_reads |= !history.trails.is_empty();
        self.sequential_depth += 1;
        let unwinding = Unwinding {
            sequence,
            active: &active,
            free: &free,
        };
        let adjoints = match history.segments {
            None => self.unwind_iterations(unwinding, whole, &history, adjoints),
            Some(segments) => self.unwind_segments(unwinding, whole, segments, &history, adjoints),
        };
        self.sequential_depth -= 1;
        (self.redirected, self.settled, self.keeps_reads) = outer;

        let targets = free
            .iter()
            .copied()
            .chain(active.iter().map(|&at| sequence.inits[at]))
            .collect_vec();
        let mut adjoints = adjoints.values();
        adjoints.rotate_left(active.len());
        self.add_all(&targets, &adjoints);
    }

    fn redirect(&mut self, sequence: Sequence<'a>, keeping: &[Keeping]) {
        for (position, keeping) in keeping.iter().enumerate() {
            if let Keeping::Settled {
                early,
                late,
                versions,
            } = keeping
            {
                for (reads, array) in [
                    (early, sequence.inits[position]),
                    (late, sequence.statement.results[position]),
                ] {
                    let array = self.copier.value(array);
                    self.redirected
                        .extend(reads.iter().map(|&read| (read, array)));
                }
                self.settled.extend(versions);
            }
        }
    }

    /// Binds the carried values to what they were at one row of the tape, and gives them.
    pub(super) fn read_state(
        &mut self,
        sequence: Sequence<'a>,
        history: &History,
        row: Value,
        trailed: &[Value],
    ) -> Vec<Value> {
        let (mut columns, mut trailed) = (0.., trailed.iter());
        for (position, (&param, keeping)) in
            sequence.carried.iter().zip(&history.keeping).enumerate()
        {
            let ty = self.copier.ty(param);
            let value = match keeping {
                Keeping::Taped(_) => {
                    history
                        .tape
                        .read(self.builder(), columns.next().unwrap_or_default(), row, &ty)
                }
                Keeping::Trailed(_) => *trailed.next().expect("each trail has its array"),
                Keeping::Nothing | Keeping::Settled { .. } => {
                    self.copier.value(sequence.inits[position])
                }
            };
            self.copier.bind(param, value);
        }
        self.copier.values(sequence.carried)
    }

    pub(super) fn unwind_iterations(
        &mut self,
        unwinding: Unwinding<'_, 'a>,
        part: Axis,
        history: &History,
        adjoints: Adjoints,
    ) -> Adjoints {
        let sequence = unwinding.sequence;
        let trailed = history
            .keeping
            .iter()
            .positions(|own| matches!(own, Keeping::Trailed(_)))
            .collect_vec();
        // Recording an iteration makes its updates again, so the next one undoes those too. Each array comes with the
        // tops of its trail after the updates that it holds, and after the iteration that is next to be unwound.
        let array = |(&at, trail): (&usize, &Trail)| {
            fixed(&[
                self.copier.value(sequence.statement.results[at]),
                trail.top,
                trail.top,
            ])
        };
        let arrays = trailed.iter().zip(&history.trails).map(array).collect_vec();
        // Memory is read faster forwards.
        let is_unordered = self.values[sequence.body.params[0]].is_unordered && trailed.is_empty();
        let first_top = taped(&history.keeping, sequence.carried).len();
        let length = self.builder().length(part);
        let all = self.builder().axis_to(length);
        let unwind = |this: &mut Self, step, (adjoints, arrays): (Adjoints, Vec<Adjoints>)| {
            let b = this.builder();
            let row = if is_unordered {
                step
            } else {
                backwards(b, all, step)
            };
            let number = b.add(part.lower, row);
            let (mut restored, mut tops) = (Vec::new(), Vec::new());
            for (column, (trail, array)) in (first_top..).zip(history.trails.iter().zip(arrays)) {
                let [array, held, after] = array.values()[..] else {
                    unreachable!("it has three parts")
                };
                let before = history.tape.read(b, column, row, &Type::INDEX);
                restored.push(trail.undo(
                    b,
                    array,
                    Axis {
                        lower: before,
                        upper: held,
                    },
                ));
                tops.push([after, before]);
            }
            this.read_state(sequence, history, row, &restored);
            this.bind_number(sequence, number);
            let adjoints = this.apart(|this| this.unwind_iteration(unwinding, adjoints));
            let array = |(&at, [held, after]): (&usize, [Value; 2])| {
                fixed(&[this.copier.value(sequence.body.results[at]), held, after])
            };
            (adjoints, trailed.iter().zip(tops).map(array).collect())
        };
        repeat_bundle(self, all, (adjoints, arrays), unwind).0
    }

    fn unwind_iteration(
        &mut self,
        unwinding: Unwinding<'_, 'a>,
        mut adjoints: Adjoints,
    ) -> Adjoints {
        let Unwinding {
            sequence,
            active,
            free,
        } = unwinding;
        let so_far = adjoints.clone().values();
        let (seeds, sums) = so_far.split_at(active.len());
        self.add_all(free, sums);
        let results = active
            .iter()
            .map(|&at| sequence.body.results[at])
            .collect_vec();
        let statements = sequence.body.statements.iter().collect_vec();
        self.there_and_back(
            &statements,
            &results,
            &seeds.iter().copied().map(Some).collect_vec(),
        );
        let targets = active
            .iter()
            .map(|&at| sequence.carried[at])
            .chain(free.iter().copied());
        adjoints.replace(&self.take_all(&targets.collect_vec()));
        adjoints
    }
}

/// A loop, with the positions of its active carried values and the active values that it takes from outside.
#[derive(Clone, Copy)]
pub struct Unwinding<'u, 'a> {
    pub sequence: Sequence<'a>,
    active: &'u [usize],
    free: &'u [Value],
}

pub fn backwards(b: &mut Builder, all: Axis, step: Value) -> Value {
    b.from_affine(b.affine(all.upper) - b.affine(step) - 1)
}
