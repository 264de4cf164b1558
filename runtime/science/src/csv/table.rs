//! Reads the wanted cells of a table whose layout is known, and refuses where two readings differ.

use std::io::Result;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use saccade_runtime::library::abi::reserved;
use saccade_runtime::pool::for_each_block;
use saccade_runtime::refuse;

use super::NAME_THE_FORMAT;
use super::layout::Layout;
use super::number::{self, is_number};
use super::rows::{Row, holds, line_of};
use super::words::is_missing;

/// The part of a file that one thread reads at a time.
const PART_BYTES: usize = 1 << 16;

/// Long cells are cut short.
fn shown(cell: &str) -> String {
    format!("{:?}", cell.chars().take(40).collect::<String>())
}

/// Calls `visit` with each row of data, until it gives a result.
fn search<T>(
    text: &str,
    layout: &Layout,
    part: Range<usize>,
    mut visit: impl FnMut(&Row) -> Result<Option<T>>,
) -> Result<Option<T>> {
    let (mut rows, mut row) = (layout.rows(text), Row::default());
    rows.rest = part;
    while rows.read(&mut row) {
        // A row of bare separators is one of missing values.
        if !row.is_comment
            && (row.filled > 0 || row.written() >= layout.width.max(2))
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
    let has_commas = if separator == b',' {
        layout.has_quotes
    } else {
        holds(body, b',')
    };
    if !has_commas && separator != b';' {
        return Ok('.');
    }
    let (mut doubt, mut has_points) = (None, false);
    let mark = search(text, layout, layout.body.clone(), |row| {
        for cell in layout
            .columns
            .iter()
            .map(|&column| row.cell(column))
            .filter(|cell| cell.contains(['.', ',']))
        {
            match (number::parse(cell, '.'), number::parse(cell, ',')) {
                // Between semicolons, an item number such as 1.1 is likelier than a comma between thousands.
                (Some(_), None) if separator == b';' && has_commas && !cell.contains(',') => {
                    has_points = true
                }
                (Some(_), None) => return Ok(Some('.')),
                (None, Some(_)) => return Ok(Some(if has_points { '.' } else { ',' })),
                (Some(a), Some(b)) if cell.contains(',') || separator == b';' => {
                    let is_first = doubt
                        .as_ref()
                        .is_none_or(|(comma, _): &(bool, _)| !comma && cell.contains(','));
                    if is_first {
                        let line = line_of(text, row);
                        doubt = Some((
                            cell.contains(','),
                            format!("on line {line}, {cell} could be {a} or {b}"),
                        ));
                    }
                }
                _ => {}
            }
        }
        Ok(None)
    })?;
    match (mark, doubt) {
        (Some(mark), _) => Ok(mark),
        (None, Some((has_comma, doubt))) if has_comma || !has_points => {
            refuse!("{doubt}: {NAME_THE_FORMAT}")
        }
        (None, _) => Ok('.'),
    }
}

/// Cuts the body between lines, unless a quoted cell could hold the end of one.
fn parts(text: &str, layout: &Layout) -> Vec<Range<usize>> {
    let body = &layout.body;
    let size = if layout.has_quotes {
        body.len()
    } else {
        PART_BYTES
    };
    let (mut parts, mut start) = (Vec::new(), body.start);
    while start < body.end {
        let least = body.end.min(start + size);
        let end = memchr::memchr(b'\n', &text.as_bytes()[least..body.end])
            .map_or(body.end, |at| least + at + 1);
        parts.push(start..end);
        start = end;
    }
    parts
}

#[derive(Default)]
struct Part {
    numbers: Vec<f64>,
    rows: usize,
    /// The number of rows up to the last that is more than separators.
    filled: usize,
}

/// The numbers in the wanted columns, row by row, and the number of rows.
pub fn numbers(text: &str, layout: &Layout, mark: char) -> Result<(Vec<f64>, usize)> {
    let places = parts(text, layout);
    let results: Vec<OnceLock<Result<Part>>> = places.iter().map(|_| OnceLock::new()).collect();
    let first_fault = AtomicUsize::new(usize::MAX);
    for_each_block(places.len(), 5 * layout.body.len(), &|number| {
        // Only the first fault is reported, and finding the line of each would take quadratic time.
        if number < first_fault.load(Relaxed) {
            let result = results[number]
                .get_or_init(|| read_part(text, layout, places[number].clone(), mark));
            if result.is_err() {
                first_fault.fetch_min(number, Relaxed);
            }
        }
    });
    let parts: Vec<Part> = results
        .into_iter()
        .filter_map(OnceLock::into_inner)
        .collect::<Result<_>>()?;
    let mut whole = Part {
        numbers: reserved(parts.iter().map(|part| part.numbers.len()).sum())?,
        ..Part::default()
    };
    for part in parts {
        whole.numbers.extend(part.numbers);
        if part.filled > 0 {
            whole.filled = whole.rows + part.filled;
        }
        whole.rows += part.rows;
    }
    // Spreadsheets write bare separators for the unused rows below a table.
    whole.numbers.truncate(whole.filled * layout.columns.len());
    Ok((whole.numbers, whole.filled))
}

fn read_part(text: &str, layout: &Layout, place: Range<usize>, mark: char) -> Result<Part> {
    let mut part = Part::default();
    search(text, layout, place, |row| {
        if row.has_open_quote {
            refuse!(
                "line {} opens a quote that is never closed",
                line_of(text, row)
            );
        }
        part.numbers.try_reserve(layout.columns.len())?;
        for &column in &layout.columns {
            match read_cell(row.cell(column), mark) {
                Ok(value) => part.numbers.push(value),
                Err(fault) => refuse!(
                    "line {}, column {}: {fault}",
                    line_of(text, row),
                    column + 1
                ),
            }
        }
        // A lost cell would shift a neighbour into the wanted column.
        if row.filled > layout.width || row.written() < layout.width && layout.width > 1 {
            let cells = if row.filled > layout.width {
                row.filled
            } else {
                row.written()
            };
            refuse!(
                "line {} has {cells} cells, but the table has {} columns",
                line_of(text, row),
                layout.width
            );
        }
        part.rows += 1;
        if row.filled > 0 {
            part.filled = part.rows;
        }
        Ok(None::<()>)
    })?;
    Ok(part)
}

fn read_cell(cell: &str, mark: char) -> std::result::Result<f64, String> {
    let before_comment = || number::parse(cell.split_once(" #")?.0.trim_end(), mark);
    match number::parse(cell, mark).or_else(before_comment) {
        Some(value) if value.is_finite() || !cell.contains(|c: char| c.is_ascii_digit()) => {
            Ok(value)
        }
        Some(_) => Err(format!("{} is too large for a double", shown(cell))),
        None if is_missing(cell) => Ok(f64::NAN),
        None if is_number(cell) => Err(format!(
            "{} does not fit the file's decimal mark, '{mark}'",
            shown(cell)
        )),
        None => Err(format!("{} is not a number", shown(cell))),
    }
}
