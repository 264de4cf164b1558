//! Steps that read and assign slices.

use itertools::Itertools;

use super::loops::CARRIED_BOUND;
use super::{Array, Generator, Size};

/// One entry of a selection, and the length of the axis that it keeps, if any.
type Entry = (String, Option<i64>);

impl Generator {
    /// A bound that lies at this index, written in any of the ways that give it.
    fn bound(&mut self, at: i64, extent: &Size) -> String {
        match self.choices.below(4) {
            0 if at >= 0 => self.known(at).text,
            1 => extent.minus(extent.value - at).text,
            _ => format!("-{}", self.known(extent.value - at).text),
        }
    }

    /// A slice of so many elements, anywhere in an axis that has room for them.
    fn slice_of(&mut self, length: i64, extent: &Size) -> String {
        let widest = if length > 1 {
            (extent.value - 1) / (length - 1)
        } else {
            3
        };
        let stride = self.choices.pick(&[1, 1, 1, 2, 2, 3]).min(widest);
        let span = ((length - 1) * stride + 1).max(0);
        let room = extent.value - span;
        let least = self.choices.pick(&[0, room, room / 2, room.min(1)]);
        // The last step may stop short.
        let slack = if length > 0 {
            self.choices.between(0, stride - 1)
        } else {
            0
        };
        let (start, stop, step, whole) = match self.choices.one_in(5) {
            false => (
                least,
                (least + span + slack).min(extent.value),
                stride,
                [0, extent.value],
            ),
            true => (
                least + span - 1,
                (least - 1 - slack).max(-1),
                -stride,
                [extent.value - 1, -1],
            ),
        };
        let [start, stop] = [(start, whole[0]), (stop, whole[1])].map(|(at, usual)| {
            if at == usual && !self.choices.one_in(4) {
                String::new()
            } else {
                self.bound(at, extent)
            }
        });
        let step = if step == 1 && !self.choices.one_in(8) {
            String::new()
        } else {
            format!(":{}", self.known(step).text)
        };
        format!("{start}:{stop}{step}")
    }

    fn entries(&mut self, a: &Array) -> Vec<Entry> {
        let entry = |extent: &Size| match self.choices.below(8) {
            0 if extent.value > 0 && a.shape.len() > 1 => (self.index_in(extent), None),
            1 => (
                self.choices.pick(&[":", "."]).to_owned(),
                Some(extent.value),
            ),
            _ => {
                let length = self.choices.pick(&[
                    extent.value - 2,
                    extent.value - 1,
                    extent.value / 2,
                    extent.value / 3,
                    1,
                ]);
                let length = length.clamp(0, extent.value);
                (self.slice_of(length, extent), Some(length))
            }
        };
        a.extents().iter().map(entry).collect()
    }

    fn index_in(&mut self, extent: &Size) -> String {
        let at = self.choices.pick(&[0, extent.value - 1, extent.value / 2]);
        self.known(at).text
    }

    /// Another selection of the same shape, which may overlap the first.
    fn alike(&mut self, a: &Array, entries: &[Entry]) -> String {
        let entry = |((_, length), extent): (&Entry, Size)| match length {
            Some(length) => self.slice_of(*length, &extent),
            None => self.index_in(&extent),
        };
        format!(
            "{}[{}]",
            a.name,
            entries.iter().zip(a.extents()).map(entry).join(", ")
        )
    }
}

fn selection(a: &Array, entries: &[Entry]) -> String {
    format!(
        "{}[{}]",
        a.name,
        entries.iter().map(|entry| &entry.0).join(", ")
    )
}

/// A slice, or a few of one shape that are combined as in a stencil.
pub fn read(g: &mut Generator) {
    let a = g.any_operand();
    let entries = g.entries(&a);
    let mut value = a.term(selection(&a, &entries));
    for _ in 0..g.choices.pick(&[0, 0, 1, 2]) {
        let other = a.term(g.alike(&a, &entries));
        value = value.combine(g.operator(a.element), &other);
    }
    g.define(value, entries.iter().filter_map(|entry| entry.1).collect());
}

/// Assignments to slices, whose right sides read the old array; once, or in a time loop.
pub fn assign(g: &mut Generator) {
    let old = g.any_operand();
    let (other, a) = (g.partner(&old), g.working_copy(&old));
    let statement = |g: &mut Generator| {
        let entries = g.entries(&a);
        let target = a.term(selection(&a, &entries));
        let operand = |g: &mut Generator| {
            let source = g.choices.pick(&[&a, &a, &other]);
            if g.choices.one_in(5) {
                g.constant(a.element)
            } else {
                source.term(g.alike(source, &entries))
            }
        };
        let mut value = operand(g);
        if g.choices.one_in(2) {
            value = value.combine(g.operator(a.element), &operand(g));
        }
        match g.choices.below(4) {
            0 if !a.element.is_real() => {
                format!(
                    "{} {}= {};",
                    target.text,
                    g.choices.pick(&["+", "-", "*"]),
                    value.text
                )
            }
            1 => format!(
                "{} = {};",
                target.text,
                target
                    .combine(g.operator(a.element), &value)
                    .at_most(CARRIED_BOUND)
                    .text
            ),
            _ => format!("{} = {};", target.text, value.at_most(CARRIED_BOUND).text),
        }
    };
    let body = (0..g.choices.between(1, 3)).map(|_| statement(g)).join(" ");
    let steps = g.choices.pick(&[1, 1, 3, 6]);
    let steps = g.known(steps).text;
    g.line(if steps == "1" {
        body
    } else {
        format!("for (t = 0; t < {steps}; t++) {{ {body} }}")
    });
    g.finish(a);
}
