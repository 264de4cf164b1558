//! Reads the wanted cells of a table whose layout is known, and refuses where two readings differ.

use std::io::Result;

use saccade_runtime::refuse;

use super::NAME_THE_FORMAT;
use super::layout::Layout;
use super::number::{self, is_number};
use super::rows::{Row, line_of};
use super::words::is_missing;

/// Long cells are cut short.
fn shown(cell: &str) -> String {
    format!("{:?}", cell.chars().take(40).collect::<String>())
}

/// Calls `visit` with each row of data, until it gives a result.
fn search<T>(text: &str, layout: &Layout, mut visit: impl FnMut(&Row) -> Result<Option<T>>) -> Result<Option<T>> {
    let (mut rows, mut row) = (layout.rows(text), Row::default());
    while rows.read(&mut row) {
        if !row.is_comment
            && let Some(found) = visit(&row)?
        {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// The first wanted cell that only one mark can read decides.
pub fn find_decimal_mark(text: &str, layout: &Layout) -> Result<char> {
    let body = &text[layout.body.clone()];
    let separator = layout.dialect.separator;
    let has_commas = body.contains(if separator == b',' { '"' } else { ',' });
    if !has_commas && separator != b';' {
        return Ok('.');
    }
    let (mut doubt, mut has_points) = (None, false);
    let mark = search(text, layout, |row| {
        for cell in layout.columns.iter().map(|&column| row.cell(column)).filter(|cell| cell.contains(['.', ','])) {
            match (number::parse(cell, '.'), number::parse(cell, ',')) {
                // Between semicolons, an item number such as 1.1 is likelier than a comma between thousands.
                (Some(_), None) if separator == b';' && has_commas && !cell.contains(',') => has_points = true,
                (Some(_), None) => return Ok(Some('.')),
                (None, Some(_)) => return Ok(Some(if has_points { '.' } else { ',' })),
                (Some(a), Some(b)) if cell.contains(',') || separator == b';' => {
                    let is_first = doubt.as_ref().is_none_or(|(comma, _): &(bool, _)| !comma && cell.contains(','));
                    if is_first {
                        let line = line_of(text, row);
                        doubt = Some((cell.contains(','), format!("on line {line}, {cell} could be {a} or {b}")));
                    }
                }
                _ => {}
            }
        }
        Ok(None)
    })?;
    match (mark, doubt) {
        (Some(mark), _) => Ok(mark),
        (None, Some((has_comma, doubt))) if has_comma || !has_points => refuse!("{doubt}: {NAME_THE_FORMAT}"),
        (None, _) => Ok('.'),
    }
}

/// The numbers in the wanted columns, row by row, and the number of rows.
pub fn numbers(text: &str, layout: &Layout, mark: char) -> Result<(Vec<f64>, usize)> {
    let (mut numbers, mut count) = (Vec::new(), 0);
    search(text, layout, |row| {
        if row.has_open_quote {
            refuse!("line {} opens a quote that is never closed", line_of(text, row));
        }
        numbers.try_reserve(layout.columns.len())?;
        for &column in &layout.columns {
            match read_cell(row.cell(column), mark) {
                Ok(value) => numbers.push(value),
                Err(fault) => refuse!("line {}, column {}: {fault}", line_of(text, row), column + 1),
            }
        }
        // A lost cell would shift a neighbour into the wanted column.
        if row.filled > layout.width || row.written() < layout.width && layout.width > 1 {
            let cells = if row.filled > layout.width { row.filled } else { row.written() };
            refuse!("line {} has {cells} cells, but the table has {} columns", line_of(text, row), layout.width);
        }
        count += 1;
        Ok(None::<()>)
    })?;
    Ok((numbers, count))
}

fn read_cell(cell: &str, mark: char) -> std::result::Result<f64, String> {
    let before_comment = || number::parse(cell.split_once(" #")?.0.trim_end(), mark);
    match number::parse(cell, mark).or_else(before_comment) {
        Some(value) if value.is_finite() || !cell.contains(|c: char| c.is_ascii_digit()) => Ok(value),
        Some(_) => Err(format!("{} is too large for a double", shown(cell))),
        None if is_missing(cell) => Ok(f64::NAN),
        None if is_number(cell) => Err(format!("{} does not fit the file's decimal mark, '{mark}'", shown(cell))),
        None => Err(format!("{} is not a number", shown(cell))),
    }
}
