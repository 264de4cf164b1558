//! Tables of numbers in CSV files.

mod headings;
mod number;
mod rows;
mod table;

use std::io::Result;

use saccade_runtime::library::abi::{Text, elements};
use saccade_runtime::refuse;

use crate::file::{self, Output};
use crate::loaded::Loaded;
use table::{Format, Table};

/// Zeros leave the format to be found.
fn format(separator: u8, decimal_mark: u8) -> Result<Option<Format>> {
    match (separator, decimal_mark) {
        (0, 0) => Ok(None),
        (b',' | b';' | b'\t' | b'|' | b':' | b' ', b'.' | b',') => {
            Ok(Some(Format { separator, decimal_mark: decimal_mark.into() }))
        }
        _ => refuse!("the separator must be one of , ; | : tab and space, and the decimal mark a point or a comma"),
    }
}

/// The whole table as a matrix, or one column as a vector.
fn decode(file: &[u8], format: Option<Format>, column: Option<&str>) -> Result<Loaded> {
    let text = encoding_rs::UTF_8.decode(file).0.replace("\r\n", "\n").replace('\r', "\n");
    if text.contains('\0') {
        refuse!("it is not text: save it as CSV in UTF-8");
    }
    let table = Table::find(&text, format, column)?;
    let numbers = table.numbers()?;
    let shape = [numbers.len() / table.columns.len(), table.columns.len()];
    Loaded::new(&shape[..if column.is_some() { 1 } else { 2 }], bytemuck::cast_slice(&numbers).to_vec())
}

fn encode(out: &mut Output, numbers: &[f64], columns: usize, header: &[u8]) -> Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(header);
    if let Some(names) = reader.byte_records().next().transpose()? {
        if names.len() != columns {
            refuse!("the header names {} columns, but the table has {columns}", names.len());
        }
        writer.write_byte_record(&names)?;
    }
    for row in numbers.chunks(columns.max(1)) {
        // The shortest text that reads back as the same double.
        writer.write_record(row.iter().map(|number| format!("{number:?}")))?;
    }
    writer.flush()
}

#[unsafe(no_mangle)]
extern "C" fn sac_science_csv_load(name: Text, separator: u8, decimal_mark: u8) -> Box<Loaded> {
    file::load(name, |bytes| decode(&bytes, format(separator, decimal_mark)?, None))
}

#[unsafe(no_mangle)]
extern "C" fn sac_science_csv_load_column(name: Text, column: Text, separator: u8, decimal_mark: u8) -> Box<Loaded> {
    file::load(name, |bytes| {
        decode(&bytes, format(separator, decimal_mark)?, Some(&String::from_utf8_lossy(column.bytes())))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_csv_save(name: Text, &[rows, columns]: &[i32; 2], numbers: *const f64, header: Text) {
    // SAFETY: the numbers have that shape.
    let numbers = unsafe { elements(numbers, rows as usize * columns as usize) };
    file::save(name, |out| encode(out, numbers, columns as usize, header.bytes()));
}

#[cfg(test)]
mod tests;
