//! The operations that only the loop IR has.

use saccade_ir::{Append, Literal, Memory, Parallel, Scalar, Sweep, Value};

use crate::datum::{Datum, Frame};
use crate::heap::Array;
use crate::statements::{Interpreter, Results};

/// How much of an append's room is overwritten, to test the claim that nothing needs it.
const SPOILT_ELEMENTS: i64 = 4;

impl Interpreter<'_> {
    pub fn memory(
        &mut self,
        frame: &mut Frame,
        memory: &Memory,
        results: &[Value],
    ) -> Option<Datum> {
        match memory {
            Memory::Allocate { reuse, spares, .. } => {
                return Some(self.allocate(frame, *reuse, spares, results[0]));
            }
            Memory::Zeroed => {
                let zeros = Array::filled(
                    frame.shape(results[0]),
                    Literal::zero(frame.values.element(results[0])),
                );
                return Some(Datum::Array(self.heap.own(zeros)));
            }
            Memory::Spare => return Some(Datum::Undefined),
            Memory::Unique(array) => {
                return Some(Datum::Array(self.heap.unique(frame.get(*array))));
            }
            Memory::Open(array) | Memory::Seal(array) => return Some(frame.get(*array).clone()),
            Memory::Load(buffer, index) => {
                return Some(frame.get(*buffer).array().get(&frame.integers(index)));
            }
            Memory::Running(fold, _) => return Some(Datum::Scalar(self.totals[*fold])),
            Memory::Store(buffer, index, new) => frame
                .get(*buffer)
                .array()
                .set(&frame.integers(index), frame.get(*new)),
            Memory::Append(append) => self.append(frame, append),
            Memory::Prefetch(..) => {}
            Memory::Retain(array) => self.heap.retain(frame.get(*array)),
            Memory::Release(array) => self.heap.release(frame.get(*array)),
            Memory::Park(array, spares) => {
                let array = frame.get(*array).clone();
                match spares
                    .iter()
                    .find(|&&spare| matches!(frame.get(spare), Datum::Undefined))
                {
                    Some(&spare) if self.heap.is_unique(&array) => frame.bind_one(spare, array),
                    _ => self.heap.release(&array),
                }
            }
        }
        None
    }

    fn allocate(
        &mut self,
        frame: &mut Frame,
        reuse: Option<Value>,
        spares: &[Value],
        result: Value,
    ) -> Datum {
        if let Some(old) = reuse
            .map(|old| frame.get(old))
            .filter(|old| self.heap.is_unique(old))
        {
            self.heap.retain(old);
            return old.clone();
        }
        if let Some(&spare) = spares
            .iter()
            .find(|&&spare| matches!(frame.get(spare), Datum::Array(_)))
        {
            let taken = frame.get(spare).clone();
            frame.bind_one(spare, Datum::Undefined);
            return taken;
        }
        Datum::Array(self.heap.own(frame.unset(result)))
    }

    fn append(&self, frame: &Frame, append: &Append) {
        let buffer = frame.get(append.buffer).array();
        let position =
            frame.get(append.offset).integer() + self.totals[append.fold].as_integer() as i64;
        let junk = Datum::of_integer(frame.values.element(append.buffer), 77);
        for spoilt in position.max(0)
            ..frame
                .get(append.room)
                .integer()
                .min(position + SPOILT_ELEMENTS)
        {
            buffer.set(&[spoilt], &junk);
        }
        if frame.get(append.condition).scalar().is_true() {
            buffer.set(&[position], frame.get(append.element));
        }
    }

    /// One index at a time. In the interior the fast body runs, and the general one only if that fails a check.
    pub fn sweep(&mut self, frame: &mut Frame, sweep: &Sweep) -> Results {
        let starts = sweep
            .folds
            .iter()
            .map(|&(_, start)| frame.get(start).scalar())
            .collect();
        let outer = std::mem::replace(&mut self.totals, starts);
        let interior =
            frame.get(sweep.interior.lower).integer()..frame.get(sweep.interior.upper).integer();
        for index in frame.get(sweep.axis.lower).integer()..frame.get(sweep.axis.upper).integer() {
            let arguments = vec![Datum::of_integer(Scalar::Index, index)];
            let fast = if interior.contains(&index) {
                self.region(frame, &sweep.fast, arguments.clone()).ok()
            } else {
                None
            };
            let elements = match fast {
                Some(elements) => elements,
                None => self.region(frame, &sweep.general, arguments)?,
            };
            for ((total, &(op, _)), element) in
                self.totals.iter_mut().zip(&sweep.folds).zip(elements)
            {
                *total = total.binary(op, element.scalar()).expect("no fold divides");
            }
        }
        Ok(std::mem::replace(&mut self.totals, outer)
            .into_iter()
            .map(Datum::Scalar)
            .collect())
    }

    /// Running the blocks backwards tests the claim that their order does not matter. The lowest block's error counts.
    pub fn parallel(&mut self, frame: &mut Frame, parallel: &Parallel) -> Results {
        let spares = &parallel.body.params[1..];
        let mut arguments = vec![Datum::Undefined; spares.len()];
        let mut outcome = Ok(Vec::new());
        let frozen = self.heap.freeze();
        for block in (0..frame.get(parallel.blocks).integer()).rev() {
            arguments.insert(0, Datum::of_integer(Scalar::Index, block));
            if let Err(failure) = self.region(frame, &parallel.body, arguments) {
                outcome = Err(failure);
            }
            arguments = frame.all(spares);
        }
        arguments.iter().for_each(|spare| self.heap.release(spare));
        self.heap.thaw(frozen);
        outcome
    }
}
