//! `format` and `show`: arrays as rows of aligned columns.

use std::io::{Result, Write};

use super::abi::{Out, OwnedText};
use super::format::formatted;
use super::stream::Stream;
use super::tagged::{Array, Scalar, is_real};
use super::{checked, non_negative, to_int};
use crate::value::{SAC_BOOL, SAC_CHAR, SacValue};

const DEFAULT_PRECISION: i32 = 15;

/// Rows of equal width, end to end.
struct Table {
    text: Vec<u8>,
    width: usize,
}

fn columns(array: &Array) -> usize {
    array.shape.last().copied().unwrap_or(1)
}

fn cells(array: &Array, text: impl Fn(Scalar) -> Result<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
    (0..array.count())
        .map(|offset| text(array.get(offset)))
        .collect()
}

fn default_table(array: &Array) -> Result<Table> {
    if is_real(array.kind) {
        return real_table(array, DEFAULT_PRECISION);
    }
    let cells = cells(array, |value| match value {
        Scalar::Whole { kind, value } if kind != SAC_CHAR => Ok(value.to_string().into_bytes()),
        _ => formatted(b"%c", [value]),
    })?;
    if array.kind == SAC_CHAR {
        return Ok(Table {
            text: cells.concat(),
            width: columns(array),
        });
    }
    Ok(aligned(&cells, columns(array), 0))
}

fn real_table(array: &Array, precision: i32) -> Result<Table> {
    let digits = non_negative(precision, "a precision")?;
    let cells = cells(array, |value| {
        let mut text = formatted(b"%.*g", [precision.into(), value.as_real()])?;
        text.retain(|&byte| byte != b'+');
        Ok(text)
    })?;
    // Rows of reals end in one spare space for each column.
    let padding = match array.shape.last() {
        Some(&columns) => columns,
        None => (digits + 7).saturating_sub(cells[0].len()),
    };
    Ok(aligned(&cells, columns(array), padding))
}

/// Aligns each column on the decimal point, or on the end of a text without one.
fn aligned(cells: &[Vec<u8>], columns: usize, padding: usize) -> Table {
    if cells.is_empty() {
        return Table {
            text: Vec::new(),
            width: 0,
        };
    }
    let point = |cell: &[u8]| {
        cell.iter()
            .position(|&byte| byte == b'.')
            .unwrap_or(cell.len())
    };
    let mut widths = vec![(0, 0); columns];
    for (offset, cell) in cells.iter().enumerate() {
        let (before, after) = &mut widths[offset % columns];
        *before = point(cell).max(*before);
        *after = (cell.len() - point(cell)).max(*after);
    }
    let width = widths
        .iter()
        .map(|(before, after)| before + after + 1)
        .sum::<usize>()
        - 1
        + padding;
    let mut text = vec![b' '; width * (cells.len() / columns)];
    for (row, line) in cells.chunks(columns).zip(text.chunks_mut(width)) {
        let mut start = 0;
        for (cell, (before, after)) in row.iter().zip(&widths) {
            line[start + before - point(cell)..][..cell.len()].copy_from_slice(cell);
            start += before + after + 1;
        }
    }
    Table { text, width }
}

fn field_table(array: &Array, width: i32, precision: i32) -> Result<Table> {
    let field = non_negative(width, "a width")?;
    let cells = cells(array, |value| {
        let text = match value {
            Scalar::Whole { kind, .. } if kind != SAC_BOOL => {
                formatted(b"%*.*d", [width.into(), precision.into(), value])?
            }
            _ => formatted(b"%*.*g", [width.into(), precision.into(), value.as_real()])?,
        };
        Ok(if text.len() > field {
            vec![b'*'; field]
        } else {
            text
        })
    })?;
    Ok(Table {
        text: cells.concat(),
        width: field * columns(array),
    })
}

fn show(out: &mut impl Write, array: &Array) -> Result<()> {
    if array.count() == 0 {
        return Ok(());
    }
    let table = default_table(array)?;
    let rows_in_matrix = array.shape.iter().rev().nth(1).copied().unwrap_or(1);
    for (row, line) in table.text.chunks(table.width).enumerate() {
        if row > 0 && row % rows_in_matrix == 0 {
            out.write_all(b"\n")?;
        }
        out.write_all(line)?;
        out.write_all(b"\n")?;
    }
    Ok(())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_show_array(values: *const SacValue, count: i64) {
    // SAFETY: the library passes a shape, a zero and the array.
    checked(|| {
        show(&mut Stream::output(), &unsafe {
            Array::from_tagged(values, count)
        })
    });
}

fn hand_over(text: Out<OwnedText>, width: Out<i32>, table: impl FnOnce() -> Result<Table>) {
    checked(|| {
        let table = table()?;
        width.write(to_int(table.width)?);
        text.write(OwnedText::new(table.text));
        Ok(())
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_format_columns(
    text: Out<OwnedText>,
    width: Out<i32>,
    values: *const SacValue,
    count: i64,
) {
    // SAFETY: the library passes a shape, a zero and the array.
    hand_over(text, width, || {
        default_table(&unsafe { Array::from_tagged(values, count) })
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_format_reals(
    text: Out<OwnedText>,
    width: Out<i32>,
    precision: i32,
    values: *const SacValue,
    count: i64,
) {
    // SAFETY: the library passes a shape, a zero and the array.
    hand_over(text, width, || {
        real_table(&unsafe { Array::from_tagged(values, count) }, precision)
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_format_fields(
    text: Out<OwnedText>,
    width: Out<i32>,
    &[field, precision]: &[i32; 2],
    values: *const SacValue,
    count: i64,
) {
    // SAFETY: the library passes a shape, a zero and the array.
    hand_over(text, width, || {
        field_table(
            &unsafe { Array::from_tagged(values, count) },
            field,
            precision,
        )
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::{SAC_F64, SAC_I32};

    fn shown<T>(shape: &[usize], kind: i32, data: &[T]) -> String {
        let mut out = Vec::new();
        show(&mut out, &Array::of(shape, kind, data)).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn integers_are_right_aligned_in_their_columns() {
        assert_eq!(
            shown(&[2, 3], SAC_I32, &[1, 200, -3, -40, 5, 6]),
            "  1 200 -3\n-40   5  6\n"
        );
        assert_eq!(
            shown(&[2, 2, 2], SAC_I32, &[0, 3, 6, 9, 12, 15, 18, 21]),
            " 0  3\n 6  9\n\n12 15\n18 21\n"
        );
        assert_eq!(shown(&[2], SAC_BOOL, &[true, false]), "1 0\n");
        assert_eq!(shown(&[2, 2], SAC_CHAR, b"abcd"), "ab\ncd\n");
        assert_eq!(shown::<i32>(&[3, 0], SAC_I32, &[]), "");
    }

    #[test]
    fn reals_are_aligned_on_the_point() {
        assert_eq!(
            shown(&[3], SAC_F64, &[0.5, 1e20, -2.25]),
            "0.5 1e20 -2.25   \n"
        );
        assert_eq!(
            shown(&[2, 2], SAC_F64, &[1.5, 100.0, -20.125, 0.25]),
            "  1.5   100     \n-20.125   0.25  \n"
        );
        assert_eq!(
            real_table(&Array::of(&[], SAC_F64, &[2.5]), 3)
                .unwrap()
                .text,
            b"2.5       "
        );
    }

    #[test]
    fn a_field_that_overflows_holds_asterisks() {
        assert_eq!(
            field_table(&Array::of(&[2], SAC_I32, &[7, 123456]), 5, 3)
                .unwrap()
                .text,
            b"  007*****"
        );
        assert_eq!(
            field_table(&Array::of(&[2], SAC_F64, &[1.23456, 20.0]), 7, 3)
                .unwrap()
                .text,
            b"   1.23     20"
        );
    }
}
