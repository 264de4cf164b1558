//! Tells the titles, names and units above a table from its first rows, which must never be skipped with them.

use std::io::Result;

use saccade_runtime::refuse;

use super::number::{is_number, is_placeholder, looks_like_value};
use super::rows::Row;

fn is_word(cell: &str) -> bool {
    !cell.is_empty() && !looks_like_value(cell)
}

/// Names or units. A dash beside words stands for no unit.
fn is_wordy(row: &Row) -> bool {
    row.cells().any(is_word) && row.cells().all(|cell| cell == "-" || !looks_like_value(cell))
}

fn is_comment(row: &Row) -> bool {
    row.cell(0).starts_with('#') && !is_placeholder(row.cell(0))
}

/// How many of these rows stand above a table that has only numbers, in so many columns.
pub fn above_numbers(rows: &[Row], width: usize) -> usize {
    let is_title = |row: &&Row| {
        let first = row.cell(0);
        row.width < width && !first.is_empty() && !is_number(first) && !is_placeholder(first) || is_comment(row)
    };
    let titles = rows.iter().take_while(is_title).count();
    titles + rows[titles..].iter().take_while(|row| is_wordy(row) || is_comment(row)).count()
}

/// How many of these rows, which follow the names, give units and the like.
pub fn below_names(rows: &[Row]) -> usize {
    let Some(data) = rows.iter().find(|row| row.cells().any(is_number)) else { return 0 };
    // A word where the data have words too is a label, on a row whose numbers are missing.
    let has_label = |row: &Row| row.cells().zip(data.cells()).any(|(cell, below)| is_word(cell) && is_word(below));
    rows.iter().take_while(|row| is_wordy(row) && !has_label(row)).count()
}

/// The row that has this name, and the column. Letter case matters only where it tells two names apart.
pub fn find_name(rows: &[Row], width: usize, separator: u8, name: &str) -> Result<(usize, usize)> {
    let mut likeliest = None;
    for (at, row) in rows.iter().enumerate() {
        // NumPy's savetxt puts a `#` before the names.
        let names: Vec<&str> = row.cells().skip(usize::from(separator == b' ' && row.cell(0) == "#")).collect();
        // Between spaces, a name of two words would shift those after it.
        if names.len() < width || separator == b' ' && names.len() > width {
            continue;
        }
        if names.iter().all(|cell| is_number(cell)) {
            break;
        }
        let columns_that = |fit: &dyn Fn(&str) -> bool| -> Vec<usize> {
            let fits = |cell: &str| fit(cell) || fit(cell.trim_start_matches(['#', ' ']));
            (0..names.len()).filter(|&column| fits(names[column])).collect()
        };
        let mut columns = columns_that(&|cell| cell == name);
        if columns.is_empty() {
            columns = columns_that(&|cell| cell.to_lowercase() == name.to_lowercase());
        }
        match columns[..] {
            [] => _ = likeliest.get_or_insert((row.line, names)),
            [column] => return Ok((at, column)),
            _ => refuse!("line {} has more than one column named {name:?}", row.line),
        }
    }
    let Some((line, names)) = likeliest else {
        refuse!("no row has a name for each of the {width} columns, so there is no {name:?}")
    };
    refuse!("no column is named {name:?}; line {line} has {names:?}")
}
