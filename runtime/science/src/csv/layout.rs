//! All the guessing: the separator, and which rows and columns hold the numbers.
//!
//! A row is left out only where it cannot be data. Any other row is read, so a wrong guess ends in an error.

use std::io::Result;
use std::ops::Range;

use saccade_runtime::refuse;

use super::number::is_number;
use super::rows::{Dialect, Row, Rows, has_odd_quotes, holds, line_of};
use super::words::{
    is_mark, is_missing, is_unit, is_value, is_word, starts_comment, starts_footer,
};
use super::{NAME_THE_FORMAT, Wanted};

const SEPARATORS: [char; 5] = ['\t', ';', '|', ',', ' '];
const SAMPLE_LINES: usize = 64;
/// All the lines in this many bytes at the end join the sample, since a short table may follow a long preamble.
const SAMPLE_TAIL: usize = 1024;

pub struct Layout {
    pub dialect: Dialect,
    /// The part of the text that holds the rows of data.
    pub body: Range<usize>,
    pub has_quotes: bool,
    pub width: usize,
    pub columns: Vec<usize>,
}

/// Lines from all over the text, so that no preamble outvotes a longer table. Comments are left out.
fn sample(text: &str, has_comments: bool) -> String {
    let (step, tail) = (
        text.len() / SAMPLE_LINES,
        text.len().saturating_sub(SAMPLE_TAIL),
    );
    let (mut lines, mut start) = (String::new(), 0);
    while let Some(line) = text[start..].split_inclusive('\n').next() {
        let mut last = start + line.len() - 1;
        if !(has_odd_quotes(line) || has_comments && starts_comment(line)) {
            lines.push_str(line);
            last = last.max(tail.min(start + step));
        }
        start = text.as_bytes()[last..]
            .iter()
            .position(|&byte| byte == b'\n')
            .map_or(text.len(), |at| last + at + 1);
    }
    lines
}

/// The first separator under which numbers stand beside other cells. Commas and spaces come last, since they also
/// occur within numbers and text.
pub fn find_dialect(text: &str, separator: Option<u8>) -> Dialect {
    // Where all the numbers seem to be commented out, `#` starts labels, such as colours.
    let holds_number = |word: &str| is_number(word.trim_matches('"'));
    let has_comments = text
        .lines()
        .any(|line| !starts_comment(line) && line.split(SEPARATORS).any(holds_number));
    let dialect = |separator| Dialect {
        separator,
        has_comments,
    };
    if let Some(separator) = separator {
        return dialect(separator);
    }
    let sample = sample(text, has_comments);
    let votes = SEPARATORS.map(|separator| {
        let is_split = |row: &Row| row.written() > 1 && row.cells().any(is_number);
        if sample.contains(separator) {
            Rows::new(&sample, dialect(separator as u8))
                .filter(is_split)
                .count()
        } else {
            0
        }
    });
    // A stray separator in a title, or in one cell, must not outvote the table.
    let most = votes.into_iter().max().unwrap_or(0);
    let winner = votes
        .iter()
        .position(|&count| 2 * count > most)
        .map_or(b',', |at| SEPARATORS[at] as u8);
    let lone_numbers = sample
        .lines()
        .filter(|line| line.trim().parse::<f64>().is_ok())
        .count();
    dialect(if winner == b' ' && lone_numbers >= most {
        b','
    } else {
        winner
    })
}

/// What the rows with numbers are like.
struct Survey<'a> {
    text: &'a str,
    dialect: Dialect,
    /// For each column, whether it holds text.
    labels: Vec<bool>,
    /// The first column could hold the names of the rows: it is text, or quoted where the rest is not.
    has_row_names: bool,
}

impl Layout {
    pub fn find(text: &str, dialect: Dialect, wanted: &Wanted, is_guessed: bool) -> Result<Layout> {
        let survey = Survey::of(text, dialect, wanted)?;
        let (names, mut columns) = match wanted {
            Wanted::Named(name) => survey
                .find_name(name)
                .map(|(names, column)| (Some(names), vec![column]))?,
            Wanted::Numbered(columns) => (survey.find_names(columns)?, columns.clone()),
            Wanted::All => (survey.find_names(&[])?, Vec::new()),
        };
        let mut width = survey.width();
        let mut first = 0;
        if let Some(names) = names
            .as_ref()
            .filter(|names| dialect.separator != b' ' || names.filled < width)
        {
            // A last column with a name counts even if it is empty.
            width = width.max(names.filled);
            let first_is_unnamed =
                survey.lacks_first_name(names) || names.cell(0).is_empty() && survey.labels[0];
            first = usize::from(first_is_unnamed);
        }
        if matches!(wanted, Wanted::All) {
            columns.extend(first..width);
        }
        if let Some(column) = columns.iter().find(|&&column| column >= width) {
            refuse!("there is no column {column}: the table has {width}, which count from 0");
        }
        let start = survey.start_of_data(names.as_ref());
        let body = start..survey.end_of_data(start, &columns);
        let layout = Layout {
            dialect,
            has_quotes: holds(&text[body.clone()], b'"'),
            body,
            width,
            columns,
        };
        if let Some(names) = names.filter(|names| is_guessed && names.filled < width && first == 0)
        {
            layout.check_numbers_are_not_split(text, &names)?;
        }
        Ok(layout)
    }

    pub fn rows<'a>(&self, text: &'a str) -> Rows<'a> {
        let mut rows = Rows::new(text, self.dialect);
        rows.rest = self.body.clone();
        rows
    }

    /// Under too few names, `1,5` is as likely one number as two.
    fn check_numbers_are_not_split(&self, text: &str, names: &Row) -> Result<()> {
        let (line, separator) = (line_of(text, names), self.dialect.separator);
        if names.filled == 1 && self.rows(text).all(|row| is_number(text[row.place].trim())) {
            refuse!(
                "the rows below line {line} could hold one number each, or several: {NAME_THE_FORMAT}"
            );
        }
        if separator == b','
            && self.width <= 2 * names.filled
            && !text[self.body.clone()].contains('.')
        {
            refuse!(
                "line {line} has too few names, unless some commas are decimal marks: {NAME_THE_FORMAT}"
            );
        }
        Ok(())
    }
}

impl<'a> Survey<'a> {
    fn of(text: &'a str, dialect: Dialect, wanted: &Wanted) -> Result<Self> {
        let sample = sample(text, dialect.has_comments);
        let has_number = |row: &Row| !row.is_comment && row.cells().any(is_number);
        let mut rows: Vec<Row> = Rows::new(&sample, dialect).filter(has_number).collect();
        if rows.is_empty() {
            rows.extend(Rows::new(text, dialect).find(has_number));
        }
        // Then rows such as `Latitude,52.1` are no part of the table.
        if matches!(wanted, Wanted::All) && rows.iter().any(|row| row.cells().all(is_value)) {
            rows.retain(|row| row.cells().all(is_value));
        }
        rows.sort_by_key(Row::written);
        let Some(written) = rows.get(rows.len() / 2).map(Row::written) else {
            refuse!("it holds no numbers")
        };
        rows.retain(|row| row.written() == written);
        let width = rows.iter().fold(1, |width, row| width.max(row.filled));
        let is_label = |column| {
            2 * rows
                .iter()
                .filter(|row| !is_value(row.cell(column)))
                .count()
                > rows.len()
        };
        let labels: Vec<bool> = (0..width).map(is_label).collect();
        let only_first_is_quoted =
            |row: &Row| row.starts_with_quote && !sample[row.place.clone()].ends_with("\"\n");
        let has_row_names = width > 1 && (labels[0] || rows.iter().all(only_first_is_quoted));
        Ok(Survey {
            text,
            dialect,
            labels,
            has_row_names,
        })
    }

    fn width(&self) -> usize {
        self.labels.len()
    }

    fn rows(&self) -> Rows<'a> {
        Rows::new(self.text, self.dialect)
    }

    /// The cells of a row in the columns that hold numbers.
    fn numeric_cells<'r>(&self, row: &'r Row) -> impl Iterator<Item = &'r str> {
        (0..self.width())
            .filter(|&column| !self.labels[column])
            .map(|column| row.cell(column))
    }

    /// R writes no name above the names of the rows.
    fn lacks_first_name(&self, names: &Row) -> bool {
        self.has_row_names && names.written() + 1 == self.width()
    }

    fn is_data(&self, row: &Row) -> bool {
        !row.is_comment
            && row.written() >= self.width()
            && self.numeric_cells(row).all(is_value)
            && self.numeric_cells(row).any(is_number)
    }

    fn is_units(&self, row: &Row) -> bool {
        let is_neutral =
            |cell: &str| cell.is_empty() || cell == "-" || is_word(cell) || is_unit(cell);
        self.numeric_cells(row).any(is_unit) && self.numeric_cells(row).all(is_neutral)
    }

    /// The last row above the data that has this name, and the column.
    fn find_name(&self, name: &str) -> Result<(Row, usize)> {
        let (mut found, mut likeliest) = (None, None::<Row>);
        for row in self.rows() {
            let shift = usize::from(self.lacks_first_name(&row));
            let count = row.written() + shift;
            // Between spaces, a name of two words would shift those after it.
            if count < self.width() || self.dialect.separator == b' ' && count > self.width() {
                continue;
            }
            if found.is_some() && self.is_data(&row) {
                break;
            }
            match columns_named(&row, name)[..] {
                [] if row.cells().all(is_number) && !row.is_comment => break,
                [] if likeliest.as_ref().is_none_or(|known| known.is_comment) => {
                    likeliest = Some(row)
                }
                [] => {}
                [_] if row.is_comment
                    && found
                        .as_ref()
                        .is_some_and(|(known, _): &(Row, _)| !known.is_comment) => {}
                [column] => found = Some((row, column + shift)),
                _ => refuse!(
                    "line {} has more than one column named {name:?}",
                    line_of(self.text, &row)
                ),
            }
        }
        match (found, likeliest) {
            (Some(found), _) => Ok(found),
            (None, Some(row)) => {
                let names: Vec<&str> = row.cells().take(40).collect();
                refuse!(
                    "no column is named {name:?}; line {} has {names:?}",
                    line_of(self.text, &row)
                )
            }
            (None, None) => {
                refuse!(
                    "no row has a name for each of the {} columns, so there is no {name:?}",
                    self.width()
                )
            }
        }
    }

    /// The last row above the data that could name the columns. Earlier ones are titles.
    fn find_names(&self, columns: &[usize]) -> Result<Option<Row>> {
        let mut names: Option<Row> = None;
        for row in self.rows().filter(|row| !row.is_comment) {
            // pandas numbers the columns that have no names.
            let is_numbering = row
                .cells()
                .enumerate()
                .skip(1)
                .all(|(at, cell)| cell.parse() == Ok(at - 1));
            if names.is_none()
                && row.filled == self.width().max(2)
                && row.cell(0).is_empty()
                && is_numbering
            {
                return Ok(Some(row));
            }
            if self.is_data(&row) {
                break;
            }
            let follows_names = names.as_ref().is_some_and(|names| {
                names.filled >= self.width() && names.place.end == row.place.start
            });
            let is_alike = row.filled > 1 && row.cells().all(|cell| cell == row.cell(0));
            let is_faulty = |cell: &str| !cell.is_empty() && (is_missing(cell) || is_mark(cell));
            let could_be_data =
                is_alike || self.labels.contains(&true) || row.cells().any(is_faulty);
            if follows_names && (could_be_data || self.is_units(&row)) {
                break;
            }
            let has_numbers = row.cells().any(is_number);
            if has_numbers && names.is_none() && row.filled == self.width() && !columns.is_empty() {
                let line = line_of(self.text, &row);
                refuse!(
                    "line {line} could hold names or data: choose the column by its name, or start the line with #"
                );
            }
            let is_short = follows_names && row.filled < self.width();
            if !has_numbers && !is_short && row.cells().any(is_word) {
                names = Some(row);
            }
        }
        Ok(names)
    }

    /// After the names and their units, or else after any titles.
    fn start_of_data(&self, names: Option<&Row>) -> usize {
        let mut rows = self.rows();
        rows.rest.start = names.map_or(0, |names| names.place.end);
        let has_names =
            names.is_some_and(|names| names.filled >= self.width() || self.lacks_first_name(names));
        let is_heading = |row: &Row| match names {
            Some(names) if has_names => !names.is_comment && self.is_units(row),
            _ => row.filled < self.width() && is_word(row.cell(0)) && !self.is_data(row),
        };
        let mut start = rows.rest.start;
        for row in rows {
            if !row.is_comment && !is_heading(&row) {
                return if has_names { start } else { row.place.start };
            }
            start = row.place.end;
        }
        self.text.len()
    }

    /// Before the first note or total that no data follow.
    fn end_of_data(&self, start: usize, columns: &[usize]) -> usize {
        let (mut rows, mut end, mut next) = (self.rows(), self.text.len(), self.text.len());
        let mut lines = self.text[start..].split_inclusive('\n').rev().peekable();
        while let Some(line) = lines.next() {
            rows.rest = next - line.len()..next;
            next -= line.len();
            let Some(row) = rows.next().filter(|row| !row.is_comment) else {
                continue;
            };
            let is_apart = lines
                .peek()
                .is_some_and(|above| above.trim_matches(['\n', '\t', ' ', ',', ';']).is_empty());
            if self.is_note(&row, is_apart) && next > start {
                // Otherwise the line is the end of a quoted cell.
                if !has_odd_quotes(&self.text[next..end]) {
                    end = next;
                }
            } else if row.written() >= self.width()
                && columns.iter().all(|&column| is_value(row.cell(column)))
            {
                break;
            }
        }
        end
    }

    fn is_note(&self, row: &Row, is_apart: bool) -> bool {
        let first = row.cell(0);
        let is_short = row.written() < self.width();
        let is_no_label = self.width() > 1 && !self.labels[0]
            || first.contains(": ")
            || is_short && first.contains(' ');
        let is_text =
            is_word(first) && (is_short || row.filled == 1 || !self.labels[0] && is_apart);
        starts_footer(first, self.labels[0])
            || is_text && (is_apart || is_no_label && !row.cells().any(is_number))
    }
}

/// Letter case matters only where it tells two names apart.
fn columns_named(row: &Row, name: &str) -> Vec<usize> {
    let columns_that = |fit: &dyn Fn(&str) -> bool| -> Vec<usize> {
        let fits = |cell: &str| fit(cell) || fit(cell.trim_start_matches(['#', '%', '/', ' ']));
        (0..row.filled)
            .filter(|&column| fits(row.cell(column)))
            .collect()
    };
    let exact = columns_that(&|cell| cell == name);
    if exact.is_empty() {
        columns_that(&|cell| cell.to_lowercase() == name.to_lowercase())
    } else {
        exact
    }
}
