//! Finds the table of numbers in a file as people save it, and refuses to guess where two readings differ.

use std::io::Result;
use std::ops::Range;

use saccade_runtime::refuse;

use super::headings;
use super::number::{self, is_number};
use super::rows::{Row, SAMPLE_ROWS, find_separator, rows};

const NAME_THE_FORMAT: &str = "give the separator and the decimal mark, as in readCsv(name, ';', ',')";

#[derive(Clone, Copy)]
pub struct Format {
    pub separator: u8,
    pub decimal_mark: char,
}

pub struct Table<'a> {
    text: &'a str,
    separator: u8,
    decimal_mark: Option<char>,
    /// How many rows stand above the numbers: titles, names and units.
    headings: usize,
    width: usize,
    /// Those that are wanted.
    pub columns: Range<usize>,
}

/// Long cells are cut short.
fn shown(cell: &str) -> String {
    format!("{:?}", cell.chars().take(40).collect::<String>())
}

impl<'a> Table<'a> {
    /// With a name only that column is wanted, and the others may hold text.
    pub fn find(text: &'a str, format: Option<Format>, name: Option<&str>) -> Result<Self> {
        let separator = format.map_or_else(|| find_separator(text), |format| format.separator);
        let sample: Vec<Row> = rows(text, separator).take(SAMPLE_ROWS).collect();
        sample.iter().try_for_each(Row::check_quotes)?;
        let mut widths: Vec<usize> =
            sample.iter().filter(|row| row.cells().any(is_number)).map(|row| row.width).collect();
        widths.sort_unstable();
        let Some(&width) = widths.get(widths.len() / 2) else {
            refuse!("no numbers are in its first {SAMPLE_ROWS} rows")
        };
        let (headings, names, column) = if let Some(name) = name {
            let (at, column) = headings::find_name(&sample, width, separator, name)?;
            (at + 1 + headings::below_names(&sample[at + 1..]), Some(&sample[at]), Some(column))
        } else {
            let count = headings::above_numbers(&sample, width);
            (count, sample[..count].last(), None)
        };
        // A last column with a name counts even if it is empty.
        let width = names.filter(|_| separator != b' ').map_or(width, |names| width.max(names.width));
        let columns = column.map_or(0..width, |column| column..column + 1);
        let decimal_mark = format.map(|format| format.decimal_mark);
        let table = Table { text, separator, decimal_mark, headings, width, columns };
        if let Some(names) = names.filter(|names| format.is_none() && names.width < width) {
            table.check_numbers_are_not_split(names)?;
        }
        Ok(table)
    }

    fn body(&self) -> impl Iterator<Item = Row> {
        rows(self.text, self.separator).skip(self.headings)
    }

    /// Under too few names, `1,5` is as likely one number as two.
    fn check_numbers_are_not_split(&self, names: &Row) -> Result<()> {
        let separator = char::from(self.separator).to_string();
        let is_one_number = |row: Row| is_number(&row.cells().collect::<Vec<_>>().join(&separator));
        if names.width == 1 && self.body().all(is_one_number) {
            refuse!("the rows below line {} could hold one number each, or several: {NAME_THE_FORMAT}", names.line);
        }
        let has_no_mark = |row: Row| row.cells().all(|cell| !cell.contains(['.', ',']));
        if self.separator == b',' && self.width <= 2 * names.width && self.body().all(has_no_mark) {
            refuse!("line {} has too few names, unless some commas are decimal marks: {NAME_THE_FORMAT}", names.line);
        }
        Ok(())
    }

    /// The first cell that only one mark can read decides for the file.
    fn find_decimal_mark(&self) -> Result<char> {
        let mut doubt = None;
        for row in self.body() {
            for cell in row.cells().filter(|cell| cell.contains(['.', ','])) {
                match (number::parse(cell, '.'), number::parse(cell, ',')) {
                    (Some(_), None) => return Ok('.'),
                    (None, Some(_)) => return Ok(','),
                    (Some(a), Some(b)) if cell.contains(',') || self.separator == b';' => {
                        doubt.get_or_insert_with(|| format!("on line {}, {cell} could be {a} or {b}", row.line));
                    }
                    _ => {}
                }
            }
        }
        let Some(doubt) = doubt else { return Ok('.') };
        refuse!("{doubt}: {NAME_THE_FORMAT}")
    }

    /// The numbers in the wanted columns, row by row.
    pub fn numbers(&self) -> Result<Vec<f64>> {
        let mark = self.decimal_mark.map_or_else(|| self.find_decimal_mark(), Ok)?;
        let mut numbers = Vec::new();
        for row in self.body() {
            row.check_quotes()?;
            numbers.try_reserve(self.columns.len())?;
            for column in self.columns.clone() {
                numbers.push(read_cell(&row, column, mark)?);
            }
            // A lost cell would shift a neighbour into the wanted column.
            if row.width > self.width || row.written() < self.width {
                refuse!("line {} has {} cells, but the table has {} columns", row.line, row.width, self.width);
            }
        }
        Ok(numbers)
    }
}

fn read_cell(row: &Row, column: usize, mark: char) -> Result<f64> {
    let cell = row.cell(column);
    let fault = match number::parse(cell, mark) {
        Some(value) if value.is_finite() || !cell.contains(|c: char| c.is_ascii_digit()) => return Ok(value),
        Some(_) => format!("{} is too large for a double", shown(cell)),
        None if cell.is_empty() => "the cell is empty; write nan for a missing value".to_owned(),
        None if is_number(cell) => format!("{} does not fit the file's decimal mark, '{mark}'", shown(cell)),
        None => format!("{} is not a number", shown(cell)),
    };
    refuse!("line {}, column {}: {fault}", row.line, column + 1)
}
