//! The lines of the user's files, by the names that sites give them.

use std::collections::BTreeMap;

use saccade_ir::Place;
use saccade_syntax::Sources;

const ELLIPSIS: char = '…';
const LONGEST_EXCERPT: usize = 200;

pub struct Listing {
    files: BTreeMap<String, Vec<String>>,
}

impl Listing {
    pub fn of(sources: &Sources) -> Self {
        let lines = |bytes| {
            String::from_utf8_lossy(bytes)
                .trim_start_matches('\u{feff}')
                .lines()
                .map(str::to_owned)
                .collect()
        };
        Self {
            files: sources
                .files_read()
                .map(|(path, bytes)| (path.display().to_string(), lines(bytes)))
                .collect(),
        }
    }

    /// `None` for a place in the library.
    pub fn line(&self, place: &Place) -> Option<&str> {
        Some(self.files.get(&*place.file)?.get(place.line as usize - 1)?)
    }

    /// The text of a place, as far as its first line goes.
    pub fn excerpt(&self, place: &Place) -> Option<String> {
        let line = self.line(place)?;
        let rest = &line[line.char_indices().nth(place.column as usize - 1)?.0..];
        let text = rest
            .get(..place.length as usize)
            .map_or_else(|| format!("{} {ELLIPSIS}", rest.trim_end()), str::to_owned);
        Some(shorten(&text, LONGEST_EXCERPT))
    }

    pub fn last_line(&self, place: &Place) -> u32 {
        let lines = self
            .files
            .get(&*place.file)
            .and_then(|lines| lines.get(place.line as usize - 1..));
        let mut left = (place.column + place.length) as usize;
        let passed = lines.into_iter().flatten().take_while(|line| {
            left = left.saturating_sub(line.len() + 1);
            left > 1
        });
        place.line + passed.count() as u32
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, &[String])> {
        self.files
            .iter()
            .map(|(name, lines)| (name.as_str(), lines.as_slice()))
    }
}

/// Leaves out the middle of a text that is too long.
pub fn shorten(text: &str, most_characters: usize) -> String {
    if text.chars().nth(most_characters).is_none() {
        return text.to_owned();
    }
    let kept_at_end = most_characters / 3;
    let start: String = text
        .chars()
        .take(most_characters - kept_at_end - 1)
        .collect();
    let end = text
        .char_indices()
        .rev()
        .nth(kept_at_end - 1)
        .map_or("", |(offset, _)| &text[offset..]);
    format!("{start}{ELLIPSIS}{end}")
}
