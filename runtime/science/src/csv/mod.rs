//! Tables of numbers in CSV files.

mod layout;
mod number;
mod rows;
mod table;
mod words;

use std::borrow::Cow;
use std::io::{Result, Write};

use saccade_runtime::library::abi::{Text, elements};
use saccade_runtime::refuse;

use crate::file::{self, Output};
use crate::loaded::Loaded;
use layout::{Layout, find_dialect};
use rows::{Dialect, Rows, holds};

const NAME_THE_FORMAT: &str =
    "give the separator and the decimal mark, as in readCsv(name, ';', ',')";

#[derive(Clone, Copy)]
struct Format {
    separator: u8,
    decimal_mark: char,
}

/// The columns to read. Those that are not wanted may hold text.
enum Wanted {
    All,
    Named(String),
    Numbered(Vec<usize>),
}

/// Zeros leave the format to be found.
fn format(separator: u8, decimal_mark: u8) -> Result<Option<Format>> {
    match (separator, decimal_mark) {
        (0, 0) => Ok(None),
        (b',' | b';' | b'\t' | b'|' | b':' | b' ', b'.' | b',') => Ok(Some(Format {
            separator,
            decimal_mark: decimal_mark.into(),
        })),
        _ => refuse!(
            "the separator must be one of , ; | : tab and space, and the decimal mark a point or a comma"
        ),
    }
}

/// The wanted columns as a matrix, and its shape.
fn decode(file: &[u8], format: Option<Format>, wanted: &Wanted) -> Result<(Vec<f64>, [usize; 2])> {
    let mut text = encoding_rs::UTF_8.decode(file).0;
    // One pass looks for both, as each costs a tenth of reading a long file.
    if memchr::memchr2(b'\r', 0, text.as_bytes()).is_some() {
        if holds(&text, 0) {
            refuse!("it is not text: save it as CSV in UTF-8");
        }
        text = Cow::Owned(text.replace("\r\n", "\n").replace('\r', "\n"));
    }
    let dialect = find_dialect(&text, format.map(|format| format.separator));
    if dialect.separator == b' ' && holds(&text, b'\t') {
        text = Cow::Owned(text.replace('\t', " "));
    }
    let layout = Layout::find(&text, dialect, wanted, format.is_none())?;
    let mark = match format {
        Some(format) => format.decimal_mark,
        None => table::find_decimal_mark(&text, &layout)?,
    };
    let (numbers, rows) = table::numbers(&text, &layout, mark)?;
    Ok((numbers, [rows, layout.columns.len()]))
}

fn load(
    name: Text,
    separator: u8,
    decimal_mark: u8,
    wanted: impl FnOnce() -> Result<Wanted>,
) -> Box<Loaded> {
    file::load(name, |file| {
        let (numbers, shape) = decode(
            &file::contents(file)?,
            format(separator, decimal_mark)?,
            &wanted()?,
        )?;
        Loaded::of(&shape, numbers)
    })
}

fn encode(out: &mut Output, numbers: &[f64], columns: usize, header: &str) -> Result<()> {
    if let Some(names) = Rows::new(
        header,
        Dialect {
            separator: b',',
            has_comments: false,
        },
    )
    .next()
    {
        if names.written() != columns {
            refuse!(
                "the header names {} columns, but the table has {columns}",
                names.written()
            );
        }
        writeln!(
            out,
            "{}",
            header[names.place].trim_end_matches(['\r', '\n'])
        )?;
    }
    for (number, column) in numbers.iter().zip((1..=columns).cycle()) {
        // The shortest text that reads back as the same double.
        write!(
            out,
            "{number:?}{}",
            if column == columns { '\n' } else { ',' }
        )?;
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn sac_science_csv_load(name: Text, separator: u8, decimal_mark: u8) -> Box<Loaded> {
    load(name, separator, decimal_mark, || Ok(Wanted::All))
}

#[unsafe(no_mangle)]
extern "C" fn sac_science_csv_load_named(
    name: Text,
    column: Text,
    separator: u8,
    decimal_mark: u8,
) -> Box<Loaded> {
    load(name, separator, decimal_mark, || {
        Ok(Wanted::Named(
            String::from_utf8_lossy(column.bytes()).trim().to_owned(),
        ))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_csv_load_numbered(
    name: Text,
    count: i32,
    columns: *const i32,
    separator: u8,
    decimal_mark: u8,
) -> Box<Loaded> {
    // SAFETY: there are `count` columns.
    let columns = unsafe { elements(columns, count as usize) };
    load(name, separator, decimal_mark, || {
        match columns
            .iter()
            .map(|&column| usize::try_from(column))
            .collect()
        {
            Ok(columns) => Ok(Wanted::Numbered(columns)),
            Err(_) => refuse!("columns count from 0, so {columns:?} cannot be read"),
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_csv_save(
    name: Text,
    &[rows, columns]: &[i32; 2],
    numbers: *const f64,
    header: Text,
) {
    // SAFETY: the numbers have that shape.
    let numbers = unsafe { elements(numbers, rows as usize * columns as usize) };
    file::save(name, |out| {
        encode(
            out,
            numbers,
            columns as usize,
            &String::from_utf8_lossy(header.bytes()),
        )
    });
}

#[cfg(test)]
mod tests;
