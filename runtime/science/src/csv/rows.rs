//! Splits a file's text into rows of cells, and finds what separates them.

use std::io::Result;

use csv::{ReaderBuilder, StringRecord};
use saccade_runtime::refuse;

use super::number::is_number;

/// How many rows, from the top, decide the separator and the width of the table.
pub const SAMPLE_ROWS: usize = 200;

pub struct Row {
    /// Counts from 1.
    pub line: u64,
    record: StringRecord,
    /// The number of cells up to the last one that is not empty.
    pub width: usize,
    has_open_quote: bool,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        let cell = self.record.get(column).unwrap_or_default().trim();
        // The reader leaves quotes that follow a space.
        cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell)
    }

    /// The number of cells, with the empty ones at the end.
    pub fn written(&self) -> usize {
        self.record.len()
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.width).map(|column| self.cell(column))
    }

    /// An open quote would swallow the rest of the file.
    pub fn check_quotes(&self) -> Result<()> {
        if self.has_open_quote {
            refuse!("line {} opens a quote that is never closed", self.line);
        }
        Ok(())
    }
}

/// The rows that are not blank. Lines end in `\n`; a space as the separator stands for any run of white space.
pub fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut builder = ReaderBuilder::new();
    let mut reader = builder.has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let next = move || {
        let mut record = StringRecord::new();
        let start = reader.position().clone();
        // Text in memory, cut at ASCII characters, has no errors to give.
        reader.read_record(&mut record).ok().filter(|&found| found)?;
        let raw = &text[start.byte() as usize..reader.position().byte() as usize];
        let blank_lines = raw.bytes().take_while(|&byte| byte == b'\n').count() as u64;
        let has_open_quote = record.as_slice().contains('\n') && raw.matches('"').count() % 2 == 1;
        if separator == b' ' {
            record = record.iter().filter(|cell| !cell.trim().is_empty()).collect();
        }
        let width = record.len() - record.iter().rev().take_while(|cell| cell.trim().is_empty()).count();
        // That is how a missing value is written where it is alone in its row.
        let width = if raw.trim() == "\"\"" { 1 } else { width };
        Some(Row { line: start.line() + blank_lines, record, width, has_open_quote })
    };
    std::iter::from_fn(next).filter(|row| row.width > 0)
}

/// The first separator under which numbers stand beside other cells. Commas and spaces come last, since they also
/// occur within numbers.
pub fn find_separator(text: &str) -> u8 {
    let numbers_in_split_rows = |separator| {
        let split = rows(text, separator).take(SAMPLE_ROWS).filter(|row| row.written() > 1);
        let numeric =
            |row: &Row| if separator == b' ' { row.cells().all(is_number) } else { row.cells().any(is_number) };
        split.filter(numeric).count()
    };
    let candidates = [b'\t', b';', b'|', b',', b' '].map(|separator| (separator, numbers_in_split_rows(separator)));
    // A stray separator in a title, or in one cell, must not outvote the table.
    let most = candidates.iter().map(|&(_, count)| count).max().unwrap_or(0);
    candidates.iter().find(|&&(_, count)| 2 * count > most).map_or(b',', |&(separator, _)| separator)
}
