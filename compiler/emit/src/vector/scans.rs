//! Running totals across the lanes, and appends at them.

use itertools::Itertools;
use saccade_ir::*;

use super::body::Body;
use super::expressions::signed_like;
use crate::function::put;
use crate::text::literal;

impl Body<'_, '_> {
    /// Whether the body uses the fold's running total. All lanes of its vector then hold that.
    pub fn is_scan(&self, total: Value) -> bool {
        let runs = |own: &Statement| matches!(own.op, Op::Memory(Memory::Running(fold, _)) if self.folds()[fold].0 == total);
        self.sweep.fast.statements.iter().any(runs)
    }

    /// The total changes only as the step ends, since the step may yet be left to the scalar code.
    pub fn scan(&mut self, fold: usize, element: Value, result: Value) {
        let (total, op, scalar) = self.folds()[fold];
        let (count, ty) = (self.lanes.count, self.vector_type(scalar));
        let identity = self.splat(
            scalar,
            &literal(Literal::identity(op, scalar).expect("a fold's operator has an identity")),
        );
        let (sums, after) = (format!("{total}_sums"), format!("{total}_after"));
        let shifted = |by: usize| {
            format!(
                "SAC_SHUFFLE({identity}, {sums}, {})",
                (count - by..2 * count - by).join(", ")
            )
        };
        put!(self.emitter, "{ty} {sums}, {after} = {total}_0;");
        for copy in 0..self.copies {
            let mut terms = self.vector(element, copy);
            if self.is_partial {
                terms = self.blend(scalar, &format!("within{}_0", self.id), &terms, &identity);
            }
            put!(self.emitter, "{sums} = {terms};");
            for distance in (0..count.ilog2()).map(|level| 1 << level) {
                let doubled = self.operate(op, scalar, &shifted(distance), &sums);
                put!(self.emitter, "{sums} = {doubled};");
            }
            let before = self.operate(op, scalar, &after, &shifted(1));
            self.define(result, copy, &before);
            let last = format!(
                "SAC_SHUFFLE({sums}, {sums}, {})",
                std::iter::repeat_n(count - 1, count).join(", ")
            );
            let next = self.operate(op, scalar, &after, &last);
            put!(self.emitter, "{after} = {next};");
        }
    }

    /// The condition of the appends that the fold counts, if nothing else needs its running total. That is then a scalar.
    pub fn counted_condition(&self, total: Value) -> Option<Value> {
        let condition = self
            .sweep
            .fast
            .statements
            .iter()
            .find_map(|own| match own.op {
                Op::Memory(Memory::Append(append)) if self.folds()[append.fold].0 == total => {
                    Some(append.condition)
                }
                _ => None,
            });
        condition.filter(|_| !self.is_scan(total))
    }

    /// In how many active lanes of the first copies the condition holds.
    pub fn count_chosen(&mut self, condition: Value, copies: usize) -> String {
        let count = self.lanes.count;
        let word = if self.lanes.mask.bytes() == 8 {
            Scalar::I64
        } else {
            Scalar::I32
        };
        let function = self.emitter.out.needs.vectors.helper("count", word, count);
        let counts = (0..copies).map(|copy| {
            let chosen = self.active_where(condition, true, copy);
            format!(
                "{function}({})",
                self.converted(&chosen, self.lanes.mask, word)
            )
        });
        counts
            .reduce(|a, b| format!("{a} + {b}"))
            .unwrap_or("0".to_owned())
    }

    pub fn append(&mut self, append: &Append) {
        let &Append {
            buffer,
            fold,
            element,
            condition,
            ..
        } = append;
        let (scalar, total) = (self.values.element(buffer), self.folds()[fold].0);
        let first = if self.is_scan(total) {
            format!("{total}_0[0]")
        } else {
            total.to_string()
        };
        for copy in 0..self.copies {
            let earlier = self.count_chosen(condition, copy);
            let position = format!(
                "({} + {first} + {earlier})",
                self.emitter.value(append.offset)
            );
            let address = format!("{} + {position}", self.emitter.elements(buffer));
            let (elements, chosen) = (
                self.vector(element, copy),
                self.active_where(condition, true, copy),
            );
            if scalar.bytes() < 4 {
                put!(
                    self.emitter,
                    "SAC_APPEND_LANES({address}, {elements}, {chosen}, {});",
                    self.lanes.count
                );
                continue;
            }
            let (function, ty) = self.word_helper("append", buffer);
            let chosen = self.converted(&chosen, self.lanes.mask, signed_like(scalar));
            let room = self.emitter.value(append.room);
            put!(
                self.emitter,
                "{function}({address}, ({ty}){elements}, ({ty}){chosen}, {room} - {position});"
            );
        }
    }
}
