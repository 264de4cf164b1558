//! A loop over large arrays tapes only *checkpoints*: the state at the start of each *segment* of about the square root
//! of its iterations. On the way back each segment runs again with a tape, and is then unwound. If the number of
//! iterations is not known, segment `s` starts at iteration `s * s`.

use saccade_ir::*;

use super::Reverse;
use super::carried::{Keeping, Sequence};
use super::loops::{Adjoints, History, Run, Span, Unwinding, backwards, taped};
use super::tapes::{Bundle, Tape, fixed, repeat_bundle};

impl<'a> Reverse<'a> {
    /// Also gives the number of segments.
    pub(super) fn run_with_checkpoints(
        &mut self,
        sequence: Sequence<'a>,
        whole: Span,
        keeping: &[Keeping],
        state: Vec<Value>,
    ) -> (Run<Tape>, Value) {
        let like = self.typed_state(sequence, &state);
        let b = self.builder();
        let (segments, count) = match whole {
            Span::Counted(axis) => {
                let (count, _) = even_segments(b, axis);
                (Span::Counted(b.axis_to(count)), Some(count))
            }
            Span::Conditional { .. } => (whole, None),
        };
        let start = (
            Tape::new(b, &taped(keeping, &like), count),
            fixed(&[b.index(0)]),
        );
        let run = self.run(
            sequence,
            segments,
            state,
            start,
            |this, segment, state, (tape, _)| {
                let b = this.builder();
                let tape = tape.write(b, segment, &taped(keeping, &state).values());
                let span = match whole {
                    Span::Counted(axis) => Span::Counted(even_segment(b, axis, segment)),
                    Span::Conditional { .. } => {
                        let Axis { lower, upper } = growing_segment(b, segment);
                        Span::Conditional {
                            first: lower,
                            end: Some(upper),
                        }
                    }
                };
                let plain =
                    |this: &mut Self, number, _, trails| this.iteration(sequence, number, trails);
                let run = this.run(sequence, span, state, Vec::new(), plain);
                (run.state, (tape, fixed(&[run.end])))
            },
        );
        let (tape, reached) = run.extra;
        (
            Run {
                state: run.state,
                end: reached.values()[0],
                extra: tape,
            },
            run.end,
        )
    }

    pub(super) fn unwind_segments(
        &mut self,
        unwinding: Unwinding<'_, 'a>,
        whole: Axis,
        count: Value,
        history: &History,
        adjoints: Adjoints,
    ) -> Adjoints {
        let sequence = unwinding.sequence;
        let count = match sequence.axis {
            Some(_) => even_segments(self.builder(), whole).0,
            None => count,
        };
        let all = self.builder().axis_to(count);
        repeat_bundle(self, all, adjoints, |this, step, adjoints| {
            let b = this.builder();
            let segment = backwards(b, all, step);
            let part = if sequence.axis.is_some() {
                even_segment(b, whole, segment)
            } else {
                let Axis { lower, upper } = growing_segment(b, segment);
                Axis {
                    lower,
                    upper: b.min(upper, whole.upper),
                }
            };
            let state = this.read_state(sequence, history, segment, &[]);
            let (tape, _) = this
                .run_with_tape(sequence, Span::Counted(part), &history.keeping, state)
                .extra;
            this.unwind_iterations(
                unwinding,
                part,
                &History {
                    tape,
                    ..history.clone()
                },
                adjoints,
            )
        })
    }
}

/// The number and the length of the segments of an axis.
fn even_segments(b: &mut Builder, axis: Axis) -> (Value, Value) {
    let (count, one) = (b.length(axis), b.index(1));
    let real = b.convert(count, Scalar::F64);
    let root = b.math(Math::Sqrt, vec![real]);
    let root = b.convert(root, Scalar::I32);
    let root = b.to_index(root);
    let length = b.max(root, one);
    let raised = b.from_affine(b.affine(count) + b.affine(length) - 1);
    (b.binary(BinaryOp::Div, raised, length), length)
}

fn even_segment(b: &mut Builder, axis: Axis, segment: Value) -> Axis {
    let (_, length) = even_segments(b, axis);
    let before = b.mul(segment, length);
    let lower = b.add(axis.lower, before);
    let end = b.add(lower, length);
    Axis {
        lower,
        upper: b.min(end, axis.upper),
    }
}

fn growing_segment(b: &mut Builder, segment: Value) -> Axis {
    let lower = b.mul(segment, segment);
    Axis {
        lower,
        upper: b.from_affine(b.affine(lower) + b.affine(segment) * 2 + 1),
    }
}
