//! Splits a file's text into rows of cells.

use std::ops::Range;

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};
use memchr::{memchr_iter, memchr2};

use super::words::starts_comment;

#[derive(Clone, Copy)]
pub struct Dialect {
    /// A space stands for any run of spaces.
    pub separator: u8,
    pub has_comments: bool,
}

#[derive(Clone, Default)]
pub struct Row {
    /// Where the row lies in the text.
    pub place: Range<usize>,
    text: String,
    cells: Vec<Range<usize>>,
    /// The number of cells up to the last one that is not empty.
    pub filled: usize,
    pub is_comment: bool,
    pub starts_with_quote: bool,
    /// An open quote would swallow the rest of the file.
    pub has_open_quote: bool,
}

impl Row {
    #[inline]
    pub fn cell(&self, column: usize) -> &str {
        let cell = self
            .cells
            .get(column)
            .map_or("", |cell| &self.text[cell.clone()]);
        if let [b'+'..=b'9', .., b'0'..=b'9'] = cell.as_bytes() {
            return cell;
        }
        let cell = cell.trim();
        // The reader leaves quotes that follow a space.
        cell.strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'))
            .unwrap_or(cell)
    }

    /// The number of cells, with the empty ones at the end.
    pub fn written(&self) -> usize {
        self.cells.len()
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.filled).map(|column| self.cell(column))
    }
}

/// Reads rows from a text whose lines end in `\n`.
pub struct Rows<'a> {
    text: &'a str,
    dialect: Dialect,
    reader: Option<Reader>,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// What is still to be read.
    pub rest: Range<usize>,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, dialect: Dialect) -> Self {
        Rows {
            text,
            dialect,
            reader: None,
            bytes: Vec::new(),
            ends: Vec::new(),
            rest: 0..text.len(),
        }
    }

    /// Reads the next row, in the memory of an earlier one; false at the end.
    pub fn read(&mut self, row: &mut Row) -> bool {
        let rest = self.text[self.rest.clone()].trim_start_matches('\n');
        if rest.is_empty() {
            return false;
        }
        let start = self.rest.end - rest.len();
        row.is_comment = self.dialect.has_comments && starts_comment(rest);
        // A quote in a comment does not reach past its line.
        let input = if row.is_comment {
            rest.lines().next().unwrap_or(rest)
        } else {
            rest
        };
        let raw = &input[..self.split(input, row)];
        self.rest.start = start + raw.len();
        row.place = start..self.rest.start;
        row.starts_with_quote = raw.starts_with('"');
        row.has_open_quote =
            raw.len() == rest.len() && row.text.contains('\n') && has_odd_quotes(raw);
        row.filled = (0..row.written())
            .rposition(|column| !row.cell(column).is_empty())
            .map_or(0, |last| last + 1);
        // That is how a missing value is written where it is alone in its row.
        if row.filled == 0 && raw.trim() == "\"\"" {
            row.filled = 1;
        }
        true
    }

    /// Puts the cells of the first record into `row`, and gives the number of bytes that it took.
    fn split(&mut self, input: &str, row: &mut Row) -> usize {
        row.text.clear();
        row.cells.clear();
        let end = memchr2(b'\n', b'"', input.as_bytes()).unwrap_or(input.len());
        let taken = if input[end..].starts_with('"') {
            self.split_quoted(input, row)
        } else {
            row.text.push_str(&input[..end]);
            let mut start = 0;
            for separator in memchr_iter(self.dialect.separator, row.text.as_bytes()).chain([end]) {
                row.cells.push(start..separator);
                start = separator + 1;
            }
            input.len().min(end + 1)
        };
        if self.dialect.separator == b' ' {
            row.cells.retain(|cell| !cell.is_empty());
            // A lone mark starts a comment, or stands before the names, as NumPy's savetxt writes them.
            match row
                .cells
                .iter()
                .position(|cell| matches!(&row.text[cell.clone()], "#" | "%" | "//"))
            {
                Some(0) if row.is_comment => _ = row.cells.remove(0),
                Some(mark) if &row.text[row.cells[mark].clone()] == "#" => row.cells.truncate(mark),
                _ => {}
            }
        }
        taken
    }

    /// The reader takes several times as long as a search for separators, so only rows with quotes go to it.
    fn split_quoted(&mut self, input: &str, row: &mut Row) -> usize {
        let reader = self.reader.get_or_insert_with(|| {
            ReaderBuilder::new()
                .delimiter(self.dialect.separator)
                .build()
        });
        reader.reset();
        let (mut taken, mut length, mut count) = (0, 0, 0);
        loop {
            let (result, read, written, ended) = reader.read_record(
                &input.as_bytes()[taken..],
                &mut self.bytes[length..],
                &mut self.ends[count..],
            );
            taken += read;
            length += written;
            count += ended;
            match result {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull => self.bytes.resize(2 * self.bytes.len() + 256, 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len() + 16, 0),
                ReadRecordResult::Record | ReadRecordResult::End => break,
            }
        }
        row.text.push_str(
            str::from_utf8(&self.bytes[..length]).expect("only ASCII characters were taken out"),
        );
        let mut start = 0;
        for &end in &self.ends[..count] {
            row.cells.push(start..end);
            start = end;
        }
        taken
    }
}

/// The rows that are not blank.
impl Iterator for Rows<'_> {
    type Item = Row;

    fn next(&mut self) -> Option<Row> {
        let mut row = Row::default();
        while self.read(&mut row) {
            if row.filled > 0 {
                return Some(row);
            }
        }
        None
    }
}

/// Several times as fast as `str::contains`.
pub fn holds(text: &str, byte: u8) -> bool {
    memchr::memchr(byte, text.as_bytes()).is_some()
}

pub fn has_odd_quotes(text: &str) -> bool {
    text.bytes().filter(|&byte| byte == b'"').count() % 2 == 1
}

/// The number of the line that a row starts on, from 1.
pub fn line_of(text: &str, row: &Row) -> usize {
    1 + text[..row.place.start]
        .bytes()
        .filter(|&byte| byte == b'\n')
        .count()
}
