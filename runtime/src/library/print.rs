//! The text of `print`: scalars, and arrays of any rank laid out on the page.

use std::io::{Result, Write};

use super::abi::{Text, element_count, elements, extents};
use super::checked;
use super::format::formatted;
use super::stream::Stream;
use super::tagged::{Array, Scalar, scalars};
use crate::value::*;

/// Writes the header and the elements, which `element` gives as text by their row-major offset.
fn write_array(
    out: &mut impl Write,
    shape: &[usize],
    element: impl Fn(usize) -> Result<Vec<u8>>,
) -> Result<()> {
    let extents: Vec<_> = shape.iter().map(|extent| format!(" {extent:2}")).collect();
    write!(
        out,
        "Dimension: {:2}\nShape    : <{}>\n",
        shape.len(),
        extents.join(",")
    )?;
    match shape.split_last() {
        None => out.write_all(&element(0)?)?,
        Some(_) if shape.contains(&0) => out.write_all(b"<>")?,
        Some((&length, _)) => {
            let (open, close) = if shape.len() % 2 == 1 {
                (b"<", b"> ")
            } else {
                (b"|", b"| ")
            };
            let mut odometer = Odometer::new(shape);
            loop {
                out.write_all(open)?;
                let start = odometer.offset();
                (start..start + length).try_for_each(|offset| out.write_all(&element(offset)?))?;
                out.write_all(close)?;
                if !odometer.advance(out)? {
                    break;
                }
            }
        }
    }
    out.write_all(b"\n")
}

/// Visits the innermost vectors in reading order: odd axes run across the page, and even ones down.
struct Odometer<'a> {
    shape: &'a [usize],
    index: Vec<usize>,
}

impl<'a> Odometer<'a> {
    fn new(shape: &'a [usize]) -> Self {
        Odometer {
            shape,
            index: vec![0; shape.len()],
        }
    }

    fn offset(&self) -> usize {
        self.index
            .iter()
            .zip(self.shape)
            .fold(0, |offset, (index, extent)| offset * extent + index)
    }

    /// Moves to the next vector, if there is one, and writes a gap for each axis that wraps.
    fn advance(&mut self, out: &mut impl Write) -> Result<bool> {
        let last = self.shape.len() - 1;
        for axis in (1..last + 1)
            .step_by(2)
            .rev()
            .chain((0..last).step_by(2).rev())
        {
            self.index[axis] += 1;
            if axis != last && self.index[axis] < self.shape[axis] {
                return Ok(true);
            }
            self.index[axis] = 0;
            if axis > 0 {
                out.write_all(if axis > 1 && axis % 2 == 1 {
                    b" "
                } else {
                    b"\n"
                })?;
            }
        }
        Ok(false)
    }
}

fn default_format(kind: i32) -> &'static [u8] {
    match kind {
        SAC_CHAR => b"%c",
        SAC_F32 => b"%4f ",
        SAC_F64 => b"%e ",
        SAC_U8..=SAC_U64 => b"%2u ",
        _ => b"%2d ",
    }
}

fn write_with_format(out: &mut impl Write, array: &Array, format: &[u8]) -> Result<()> {
    let element = |offset| formatted(format, [array.get(offset)]);
    // A format that does not fit is refused before the header is written.
    if array.count() > 0 {
        element(0)?;
    }
    write_array(out, &array.shape, element)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_fprint_array(stream: &mut Stream, values: *const SacValue, count: i64) {
    checked(|| {
        // SAFETY: the library passes a shape, a zero and the array.
        let array = unsafe { Array::from_tagged(values, count) };
        write_with_format(stream, &array, default_format(array.kind))
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_print_array(values: *const SacValue, count: i64) {
    // SAFETY: the same contract.
    unsafe { sac_fprint_array(&mut Stream::output(), values, count) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_fprint_formatted(
    stream: &mut Stream,
    format: Text,
    values: *const SacValue,
    count: i64,
) {
    // SAFETY: the library passes a shape, a zero and the array.
    checked(|| {
        write_with_format(
            stream,
            &unsafe { Array::from_tagged(values, count) },
            format.bytes(),
        )
    });
}

/// The text that `show` and `fprint` give a scalar.
fn bare(value: Scalar) -> Result<Vec<u8>> {
    match value {
        Scalar::Whole { kind: SAC_CHAR, .. } => formatted(b"%c", [value]),
        Scalar::Whole { kind: SAC_I8, .. } => formatted(b"%x", [value]),
        Scalar::Whole { kind: SAC_U8, .. } => formatted(b"%X", [value]),
        Scalar::Whole { value, .. } => Ok(value.to_string().into_bytes()),
        _ => formatted(b"%g", [value]),
    }
}

fn write_scalar(out: &mut impl Write, value: Scalar) -> Result<()> {
    let text = match value {
        Scalar::Whole {
            kind: SAC_BOOL,
            value,
        } => (value != 0).to_string().into_bytes(),
        Scalar::Whole { kind: SAC_CHAR, .. } => formatted(b"'%c'", [value])?,
        Scalar::Text(text) => text.to_vec(),
        _ => bare(value)?,
    };
    out.write_all(&[b"Dimension:  0\nShape    : < >\n ", &text[..], b"\n"].concat())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_print_scalar(values: *const SacValue, count: i64) {
    // SAFETY: compiled code passes `count` tagged values.
    checked(|| {
        unsafe { scalars(values, count) }
            .try_for_each(|value| write_scalar(&mut Stream::output(), value))
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_fprint_scalar(stream: &mut Stream, values: *const SacValue, count: i64) {
    // SAFETY: compiled code passes `count` tagged values.
    checked(|| {
        unsafe { scalars(values, count) }.try_for_each(|value| stream.write_all(&bare(value)?))
    });
}

fn write_complex(
    out: &mut impl Write,
    shape: &[usize],
    parts: &[f64],
    mode: i32,
    precision: i32,
) -> Result<()> {
    let format: &[u8] = match mode {
        2 => b"%.*g %.*g",
        1 => b"%.*g+%.*gi",
        _ => b"(%.*g, %.*g)",
    };
    let text = |offset: usize| {
        formatted(
            format,
            [
                precision.into(),
                parts[2 * offset].into(),
                precision.into(),
                parts[2 * offset + 1].into(),
            ],
        )
    };
    if shape.is_empty() {
        return out.write_all(&text(0)?);
    }
    write_array(
        out,
        shape,
        |offset| Ok([text(offset)?, vec![b' ']].concat()),
    )
}

/// `shape` is that of the doubles, so it ends in 2.
#[unsafe(no_mangle)]
unsafe extern "C" fn sac_fprint_complex(
    stream: &mut Stream,
    mode: i32,
    precision: i32,
    rank: i32,
    shape: *const i32,
    parts: *const f64,
) {
    checked(|| {
        // SAFETY: the shape has `rank` extents.
        let shape = extents(unsafe { elements(shape, rank as usize) })?;
        // SAFETY: it is the shape of the parts.
        let parts = unsafe { elements(parts, element_count(&shape)?) };
        write_complex(stream, &shape[..shape.len() - 1], parts, mode, precision)
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> String {
        let mut out = Vec::new();
        write(&mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    fn printed(array: &Array) -> String {
        written(|out| write_with_format(out, array, default_format(array.kind)))
    }

    /// The text after the header, for an array that holds 0, 1, 2, ...
    fn numbered(shape: &[usize]) -> String {
        let data: Vec<i32> = (0..).take(shape.iter().product()).collect();
        printed(&Array::of(shape, SAC_I32, &data))
            .split_inclusive('\n')
            .skip(2)
            .collect()
    }

    #[test]
    fn odd_axes_run_across_and_even_ones_down() {
        assert_eq!(numbered(&[]), " 0 \n");
        assert_eq!(numbered(&[3]), "< 0  1  2 > \n");
        assert_eq!(numbered(&[2, 2]), "| 0  1 | \n| 2  3 | \n\n");
        assert_eq!(
            numbered(&[2, 2, 2]),
            "< 0  1 > < 2  3 > \n< 4  5 > < 6  7 > \n\n"
        );
        assert_eq!(
            numbered(&[1, 2, 2, 2]),
            "| 0  1 |  | 4  5 |  \n| 2  3 |  | 6  7 |  \n\n\n"
        );
        assert_eq!(
            numbered(&[1, 1, 2, 1, 1, 2]),
            "| 0  1 |   \n\n| 2  3 |   \n\n\n\n"
        );
        assert_eq!(numbered(&[101, 0]), "<>\n");
    }

    #[test]
    fn each_element_type_has_its_format() {
        let longs = printed(&Array::of(&[2], SAC_I64, &[1i64, -20_000_000_000]));
        assert_eq!(
            longs,
            "Dimension:  1\nShape    : <  2>\n< 1 -20000000000 > \n"
        );
        assert!(printed(&Array::of(&[1], SAC_F64, &[-1.5f64])).ends_with("<-1.500000e+00 > \n"));
        assert!(printed(&Array::of(&[1], SAC_F32, &[1000.25f32])).ends_with("<1000.250000 > \n"));
        assert!(printed(&Array::of(&[2], SAC_BOOL, &[true, false])).ends_with("< 1  0 > \n"));
        assert!(printed(&Array::of(&[1], SAC_U32, &[u32::MAX])).ends_with("<4294967295 > \n"));
        assert!(printed(&Array::of(&[1, 2], SAC_CHAR, b"ab")).ends_with("<  1,  2>\n|ab| \n\n"));
    }

    #[test]
    fn scalars_have_their_own_header() {
        let scalar = |value| written(|out| write_scalar(out, value));
        assert_eq!(
            scalar((1.0 / 3.0).into()),
            "Dimension:  0\nShape    : < >\n 0.333333\n"
        );
        assert!(
            scalar(Scalar::Whole {
                kind: SAC_BOOL,
                value: 1
            })
            .ends_with("\n true\n")
        );
        assert!(
            scalar(Scalar::Whole {
                kind: SAC_CHAR,
                value: 120
            })
            .ends_with("\n 'x'\n")
        );
    }

    #[test]
    fn complex_numbers_follow_their_mode() {
        assert_eq!(
            written(|out| write_complex(out, &[], &[3.0 / 7.0, 4.0 / 7.0], 2, 3)),
            "0.429 0.571"
        );
        assert!(
            written(|out| write_complex(out, &[2], &[1.0, 2.0, 3.0, -4.0], 1, 3))
                .ends_with("<1+2i 3+-4i > \n")
        );
    }
}
