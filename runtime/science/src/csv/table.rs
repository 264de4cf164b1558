//! Finds the table of numbers in a file as people save it, and refuses to guess where two readings differ.

use std::io::Result;

use saccade_runtime::refuse;

use super::number::{self, is_number, looks_like_value};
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
    /// The rows above the numbers: titles, names and units.
    headings: Vec<Row>,
    pub width: usize,
}

/// Long cells are cut short.
fn shown(cell: &str) -> String {
    format!("{:?}", cell.chars().take(40).collect::<String>())
}

impl<'a> Table<'a> {
    pub fn find(text: &'a str, format: Option<Format>) -> Result<Self> {
        let separator = format.map_or_else(|| find_separator(text), |format| format.separator);
        let mut sample: Vec<Row> = rows(text, separator).take(SAMPLE_ROWS).collect();
        sample.iter().try_for_each(Row::check_quotes)?;
        let mut widths: Vec<usize> =
            sample.iter().filter(|row| row.cells().any(is_number)).map(|row| row.width).collect();
        widths.sort_unstable();
        let Some(&width) = widths.get(widths.len() / 2) else {
            refuse!("no numbers are in its first {SAMPLE_ROWS} rows")
        };
        let is_heading = |row: &&Row| {
            let is_short_title = row.width < width && !is_number(row.cell(0)) && !row.cell(0).is_empty();
            is_short_title || !row.cells().any(looks_like_value)
        };
        sample.truncate(sample.iter().take_while(is_heading).count());
        // A last column with a name counts even if it is empty.
        let width = sample.last().filter(|_| separator != b' ').map_or(width, |names| width.max(names.width));
        let decimal_mark = format.map(|format| format.decimal_mark);
        let table = Table { text, separator, decimal_mark, headings: sample, width };
        if format.is_none() {
            table.check_is_not_one_column()?;
        }
        Ok(table)
    }

    fn body(&self) -> impl Iterator<Item = Row> {
        rows(self.text, self.separator).skip(self.headings.len())
    }

    /// Under a single name, `1,5` is as likely one number as two.
    fn check_is_not_one_column(&self) -> Result<()> {
        let is_one_number =
            |row: Row| is_number(&row.cells().collect::<Vec<_>>().join(&char::from(self.separator).to_string()));
        if let Some(name) = self.headings.last().filter(|name| name.width == 1 && self.width > 1)
            && self.body().all(is_one_number)
        {
            refuse!("the rows below line {} could hold one number each, or several: {NAME_THE_FORMAT}", name.line);
        }
        Ok(())
    }

    /// Letter case matters only where it tells two names apart.
    pub fn column_named(&self, name: &str) -> Result<usize> {
        // NumPy's savetxt puts a `#` before the names.
        let names = |row: &Row| -> Vec<String> {
            let cells = row.cells().skip(usize::from(self.separator == b' ' && row.cell(0) == "#"));
            cells.map(|cell| cell.strip_prefix("# ").unwrap_or(cell).to_owned()).collect()
        };
        let candidates = || self.headings.iter().filter(|row| row.width >= self.width);
        for row in candidates() {
            let names = names(row);
            let has_exact = names.iter().any(|it| it == name);
            let fits = |it: &String| if has_exact { it == name } else { it.to_lowercase() == name.to_lowercase() };
            match (0..names.len()).filter(|&column| fits(&names[column])).collect::<Vec<_>>()[..] {
                [] => {}
                [column] => return Ok(column),
                _ => refuse!("line {} has more than one column named {name:?}", row.line),
            }
        }
        let Some(row) = candidates().next() else { refuse!("no row names the columns, so there is no {name:?}") };
        refuse!("no column is named {name:?}; line {} has {:?}", row.line, names(row))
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

    /// The numbers in these columns, row by row.
    pub fn numbers(&self, columns: std::ops::Range<usize>) -> Result<Vec<f64>> {
        let mark = self.decimal_mark.map_or_else(|| self.find_decimal_mark(), Ok)?;
        let mut numbers = Vec::new();
        for row in self.body() {
            row.check_quotes()?;
            if row.width > self.width.max(columns.end) {
                refuse!("line {} has {} cells, but most rows have {}", row.line, row.width, self.width);
            }
            numbers.try_reserve(columns.len())?;
            for column in columns.clone() {
                numbers.push(read_cell(&row, column, mark)?);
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
