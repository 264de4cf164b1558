//! Finds the source of each piece of one preprocessed line.
//!
//! ```text
//! source   y = SQUARE(x)   + N  ;
//! output   y = ((x) * (x)) + 10 ;
//! ```
//!
//! The source is plain text with uses of macros between. The plain stretches are found in the output, and each piece
//! between two of them is given the whole use.

use std::collections::HashMap;
use std::ops::Range;

use super::pieces::Piece;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Macro {
    Object,
    Function,
}

pub struct Source<'a> {
    pub text: &'a [u8],
    pub pieces: &'a [Piece],
    pub macros: &'a HashMap<&'a [u8], Macro>,
}

impl Source<'_> {
    fn word(&self, index: usize) -> &[u8] {
        self.pieces
            .get(index)
            .map_or(&[], |piece| &self.text[piece.range()])
    }

    fn matches(&self, index: usize, output: &[u8]) -> bool {
        // Literals may differ by a continuation or by bytes that are not UTF-8.
        let word = self.word(index);
        word == output || (word.starts_with(b"\"") && output.starts_with(b"\""))
    }

    /// The end of the use of a macro that starts at `index`.
    fn use_end(&self, index: usize) -> Option<usize> {
        let name = self.word(index);
        let is_built_in = matches!(
            name,
            b"__LINE__" | b"__FILE__" | b"__COUNTER__" | b"__DATE__" | b"__TIME__"
        );
        if is_built_in || *self.macros.get(name)? == Macro::Object {
            return Some(index + 1);
        }
        if self.word(index + 1) != b"(" {
            return None;
        }
        let mut depth = 0;
        let close = (index + 1..self.pieces.len()).find(|&index| {
            depth += nesting(self.word(index), b"(", b")");
            depth == 0
        });
        Some(close.map_or(self.pieces.len(), |close| close + 1))
    }

    /// The uses of macros that start in `window`; adjacent ones count as one.
    fn uses(&self, window: Range<usize>) -> Vec<Range<usize>> {
        let mut uses: Vec<Range<usize>> = Vec::new();
        let mut index = window.start;
        while index < window.end {
            let end = self.use_end(index);
            match (end, uses.last_mut()) {
                (Some(end), Some(last)) if last.end == index => last.end = end,
                (Some(end), _) => uses.push(index..end),
                (None, _) => {}
            }
            index = end.unwrap_or(index + 1);
        }
        uses
    }

    /// Where `plain` first occurs in `output` outside brackets that `output` opens.
    fn find(&self, plain: Range<usize>, output: &[&[u8]]) -> Option<usize> {
        let mut depth = 0;
        (0..=output.len().checked_sub(plain.len())?).find(|&offset| {
            let found = depth <= 0
                && plain
                    .clone()
                    .zip(&output[offset..])
                    .all(|(index, word)| self.matches(index, word));
            depth += output
                .get(offset)
                .map_or(0, |word| nesting(word, b"([{", b")]}"));
            found
        })
    }

    /// For each piece of `output`, the pieces of the source that it came from; and where the line ended in the source,
    /// which is after `window` if a macro's arguments run on.
    pub fn align(&self, window: Range<usize>, output: &[&[u8]]) -> (Vec<Range<usize>>, usize) {
        let uses = self.uses(window.clone());
        let end = uses
            .last()
            .map_or(window.end, |last| last.end.max(window.end));
        let head = window.start..uses.first().map_or(end, |first| first.start);
        let prefix = head
            .zip(output)
            .take_while(|&(index, word)| self.matches(index, word))
            .count();
        let mut next = window.start + prefix;
        let tail = (uses.last().map_or(next, |last| last.end)..end).rev();
        let suffix = tail
            .zip(output[prefix..].iter().rev())
            .take_while(|&(index, word)| self.matches(index, word))
            .count();
        let middle_end = output.len() - suffix;

        let single = |index: usize| index..index + 1;
        let mut origins: Vec<_> = (window.start..next).map(single).collect();
        for pair in uses.windows(2) {
            let plain = pair[0].end..pair[1].start;
            let Some(offset) = self.find(plain.clone(), &output[origins.len()..middle_end]) else {
                break;
            };
            origins.resize(origins.len() + offset, next..plain.start);
            origins.extend(plain.clone().map(single));
            next = plain.end;
        }
        // What is left, be it the last use or text that did not match, has one origin.
        let left = if next < end - suffix {
            next..end - suffix
        } else {
            single(next.min(end - 1))
        };
        origins.resize(middle_end, left);
        origins.extend((end - suffix..end).map(single));
        (origins, end)
    }
}

fn nesting(word: &[u8], openers: &[u8], closers: &[u8]) -> i32 {
    word.first().map_or(0, |byte| {
        i32::from(openers.contains(byte)) - i32::from(closers.contains(byte))
    })
}
