//! Fibre, Sisal's text format for arrays: `[ low,high: items ]`.

use std::io::{Result, Write};
use std::str::FromStr;

use super::abi::{Out, Text, owned_array};
use super::format::formatted;
use super::stream::{Stream, is_space};
use super::string_array::StringArray;
use super::tagged::{Array, Scalar, bits, is_real, is_signed, type_name, wrap};
use super::{checked, quoted, to_int};
use crate::value::{SAC_F32, SAC_I64, SacValue};

const MAX_RANK: usize = 64;
const INTEGER_SUFFIXES: [&str; 12] = [
    "", "b", "s", "i", "l", "ll", "u", "ub", "us", "ui", "ul", "ull",
];

/// Reads one value, and stops just after it.
fn read<T>(
    stream: &mut Stream,
    item: impl Fn(&mut Stream) -> Result<T>,
) -> Result<(Vec<usize>, Vec<T>)> {
    stream.skip_byte_order_mark()?;
    let mut reader = Reader {
        stream,
        item,
        shape: Vec::new(),
        rank: None,
        items: Vec::new(),
    };
    reader.value(0)?;
    Ok((reader.shape, reader.items))
}

struct Reader<'a, T, F> {
    stream: &'a mut Stream,
    item: F,
    shape: Vec<usize>,
    /// Known from the first scalar or empty array on.
    rank: Option<usize>,
    items: Vec<T>,
}

impl<T, F: Fn(&mut Stream) -> Result<T>> Reader<'_, T, F> {
    fn value(&mut self, depth: usize) -> Result<()> {
        self.stream.skip_layout()?;
        if self.stream.read_if(|byte| byte == b'[')?.is_none() {
            self.items.push((self.item)(self.stream)?);
            return self.settle_rank(depth);
        }
        if depth == MAX_RANK {
            return malformed(
                self.stream,
                &format!("arrays are nested more than {MAX_RANK} deep"),
            );
        }
        let extent = self.extent()?;
        match self.shape.get(depth) {
            None => self.shape.push(extent),
            Some(&first) if first == extent => {}
            Some(first) => {
                return malformed(
                    self.stream,
                    &format!("arrays of {first} and {extent} items stand side by side"),
                );
            }
        }
        if extent == 0 {
            self.settle_rank(depth + 1)?;
        }
        (0..extent).try_for_each(|_| self.value(depth + 1))?;
        expect(self.stream, b']')
    }

    fn extent(&mut self) -> Result<usize> {
        let low = integer(self.stream, SAC_I64)?;
        expect(self.stream, b',')?;
        let high = integer(self.stream, SAC_I64)?;
        expect(self.stream, b':')?;
        match i32::try_from(high - low + 1) {
            Ok(extent @ 0..) => Ok(extent as usize),
            _ => malformed(
                self.stream,
                &format!("no array has the bounds {low},{high}"),
            ),
        }
    }

    fn settle_rank(&mut self, rank: usize) -> Result<()> {
        if *self.rank.get_or_insert(rank) != rank {
            return malformed(self.stream, "the items of an array differ in rank");
        }
        Ok(())
    }
}

fn malformed<T>(stream: &Stream, problem: &str) -> Result<T> {
    refuse!("malformed Fibre input in {}: {problem}", stream.name())
}

/// The error for a wrong token, or, if that is empty, for what comes next.
fn unexpected<T>(stream: &mut Stream, expected: &str, token: &[u8]) -> Result<T> {
    let token = if token.is_empty() {
        &stream.read_while(20, |byte| !is_space(byte))?
    } else {
        token
    };
    let found = if token.is_empty() {
        "the end of the input".into()
    } else {
        quoted(token)
    };
    malformed(stream, &format!("expected {expected}, but found {found}"))
}

fn expect(stream: &mut Stream, mark: u8) -> Result<()> {
    stream.skip_layout()?;
    match stream.read_if(|byte| byte == mark)? {
        Some(_) => Ok(()),
        None => unexpected(stream, &format!("'{}'", mark as char), b""),
    }
}

/// Gives the next number's text, in lower case, to `parse`.
fn with_token<T>(
    stream: &mut Stream,
    parse: impl FnOnce(&mut Stream, &str) -> Result<T>,
) -> Result<T> {
    stream.skip_layout()?;
    let mut bytes = std::mem::take(&mut stream.token);
    bytes.clear();
    while let Some(byte) =
        stream.read_if(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.'))?
    {
        bytes.push(byte.to_ascii_lowercase());
    }
    let result = parse(stream, str::from_utf8(&bytes).expect("a token is ASCII"));
    stream.token = bytes;
    result
}

fn integer(stream: &mut Stream, kind: i32) -> Result<i128> {
    with_token(stream, |stream, token| {
        let digits = token.trim_end_matches(char::is_alphabetic);
        match digits.parse() {
            Ok(value) if INTEGER_SUFFIXES.contains(&&token[digits.len()..]) => {
                if wrap(value, bits(kind), is_signed(kind)) != value {
                    return malformed(
                        stream,
                        &format!("{value} does not fit the type {}", type_name(kind)),
                    );
                }
                Ok(value)
            }
            _ => unexpected(stream, "an integer", token.as_bytes()),
        }
    })
}

fn real<R: FromStr>(stream: &mut Stream) -> Result<R> {
    if let Some(value) = stream.read_buffered_number(b"") {
        return Ok(value);
    }
    with_token(stream, |stream, token| {
        let parse = |text: &str| {
            text.parse()
                .or_else(|_| text.replace('d', "e").parse())
                .ok()
        };
        match parse(token).or_else(|| parse(token.strip_suffix(['f', 'd'])?)) {
            Some(value) => Ok(value),
            None => unexpected(stream, "a number", token.as_bytes()),
        }
    })
}

fn string(stream: &mut Stream) -> Result<Vec<u8>> {
    expect(stream, b'"')?;
    let text = stream.read_while(usize::MAX, |byte| byte != b'"')?;
    expect(stream, b'"').map(|()| text)
}

/// A value that has been read, while the library makes an array of it.
struct Numbers {
    shape: Vec<i32>,
    /// The bits of a `long` or a `double` each.
    items: Vec<u64>,
}

fn read_numbers(stream: &mut Stream, kind: i32) -> Result<Box<Numbers>> {
    let (shape, items) = read(stream, |stream| match kind {
        SAC_F32 => real::<f32>(stream).map(|value| f64::from(value).to_bits()),
        _ if is_real(kind) => real(stream).map(f64::to_bits),
        _ => integer(stream, kind).map(|value| value as u64),
    })?;
    Ok(Box::new(Numbers {
        shape: shape.iter().map(|&extent| extent as i32).collect(),
        items,
    }))
}

fn read_strings(stream: &mut Stream) -> Result<Box<StringArray>> {
    let (shape, items) = read(stream, |stream| string(stream).map(Into::into))?;
    Ok(Box::new(StringArray { shape, items }))
}

#[unsafe(no_mangle)]
extern "C" fn sac_fibre_read(
    result: Out<Box<Numbers>>,
    stream: &mut Stream,
    zero: &SacValue,
    _count: i64,
) {
    result.write(checked(|| read_numbers(stream, zero.kind)));
}

#[unsafe(no_mangle)]
extern "C" fn sac_fibre_parse(result: Out<Box<Numbers>>, text: Text, zero: &SacValue, _count: i64) {
    result.write(checked(|| {
        read_numbers(&mut Stream::reading(text.bytes())?, zero.kind)
    }));
}

#[unsafe(no_mangle)]
extern "C" fn sac_fibre_rank(numbers: &Numbers) -> i32 {
    numbers.shape.len() as i32
}

#[unsafe(no_mangle)]
extern "C" fn sac_fibre_count(numbers: &Numbers) -> i32 {
    checked(|| to_int(numbers.items.len()))
}

#[unsafe(no_mangle)]
extern "C" fn sac_fibre_shape(numbers: &Numbers, _rank: i32) -> *mut i32 {
    owned_array(&numbers.shape)
}

#[unsafe(no_mangle)]
extern "C" fn sac_fibre_integers(numbers: &Numbers, _count: i32) -> *mut i64 {
    owned_array(&numbers.items).cast()
}

#[unsafe(no_mangle)]
extern "C" fn sac_fibre_reals(numbers: &Numbers, _count: i32) -> *mut f64 {
    owned_array(&numbers.items).cast()
}

#[unsafe(no_mangle)]
extern "C" fn sac_fibre_free(_numbers: Box<Numbers>) {}

#[unsafe(no_mangle)]
extern "C" fn sac_fibre_read_strings(stream: &mut Stream) -> Box<StringArray> {
    checked(|| read_strings(stream))
}

#[unsafe(no_mangle)]
extern "C" fn sac_fibre_parse_strings(text: Text) -> Box<StringArray> {
    checked(|| read_strings(&mut Stream::reading(text.bytes())?))
}

/// Writes a value of the given shape, whose elements `items` gives in row-major order.
pub fn write<'a>(
    out: &mut impl Write,
    shape: &[usize],
    mut items: impl Iterator<Item = Scalar<'a>>,
) -> Result<()> {
    write_nested(out, shape, 0, &mut items)
}

fn write_nested<'a>(
    out: &mut impl Write,
    shape: &[usize],
    depth: usize,
    items: &mut impl Iterator<Item = Scalar<'a>>,
) -> Result<()> {
    let Some((&extent, inner)) = shape.split_first() else {
        let item = items
            .next()
            .expect("there is an item for each place in the shape");
        let (indent, text) = match item {
            Scalar::Whole { value, .. } => (depth, format!("{value}\n").into_bytes()),
            Scalar::Real { .. } if depth == 0 => (0, formatted(b"%.16f\n", [item])?),
            Scalar::Real { value, .. } => (
                depth + if value < 0.0 { 2 } else { 3 },
                formatted(b"%f\n", [item])?,
            ),
            Scalar::Text(_) | Scalar::Other => (depth, formatted(b"\"%s\"\n", [item])?),
        };
        return out.write_all(&[vec![b' '; indent], text].concat());
    };
    writeln!(out, "{:depth$}[ 0,{}:", "", extent as i64 - 1)?;
    (0..extent).try_for_each(|_| write_nested(out, inner, depth + 1, items))?;
    writeln!(out, "{:depth$}]", "")
}

fn write_numbers(out: &mut impl Write, array: &Array) -> Result<()> {
    write(
        out,
        &array.shape,
        (0..array.count()).map(|offset| array.get(offset)),
    )
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_fibre_write(stream: &mut Stream, values: *const SacValue, count: i64) {
    // SAFETY: the library passes a shape, a zero and the array.
    checked(|| write_numbers(stream, &unsafe { Array::from_tagged(values, count) }));
}

#[unsafe(no_mangle)]
extern "C" fn sac_fibre_write_strings(stream: &mut Stream, array: &StringArray) {
    checked(|| {
        write(
            stream,
            &array.shape,
            array.items.iter().map(|text| Scalar::Text(text)),
        )
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::{SAC_F64, SAC_I32};

    fn input(text: &str) -> Stream {
        Stream::reading(text.as_bytes()).unwrap()
    }

    fn problem(text: &str) -> String {
        let error = read_numbers(&mut input(text), SAC_I32)
            .err()
            .unwrap()
            .to_string();
        error
            .strip_prefix("malformed Fibre input in the string: ")
            .unwrap()
            .into()
    }

    fn printed<T>(shape: &[usize], kind: i32, data: &[T]) -> String {
        let mut out = Vec::new();
        write_numbers(&mut out, &Array::of(shape, kind, data)).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn values_are_read_one_after_another() {
        let stream = &mut input(
            "\u{feff}# sizes\r\n12\r\n[1,2: [0,2: 1.5 2 -3.0e2] # more\r\n[0,2: 1d-1 5. 6E1f]]rest",
        );
        assert_eq!(
            read(stream, |stream| integer(stream, SAC_I32)).unwrap(),
            (vec![], vec![12])
        );
        assert_eq!(
            read(stream, real::<f64>).unwrap(),
            (vec![2, 3], vec![1.5, 2.0, -300.0, 0.1, 5.0, 60.0])
        );
        assert_eq!(stream.read_byte().unwrap(), Some(b'r'));
        let strings = read(&mut input(r#"[0,1: "a #b" ""]"#), string).unwrap();
        assert_eq!(strings, (vec![2], vec![b"a #b".to_vec(), vec![]]));
    }

    #[test]
    fn malformed_input_is_refused() {
        assert_eq!(
            problem(""),
            "expected an integer, but found the end of the input"
        );
        assert_eq!(
            problem("[0,2: 1 2]"),
            r#"expected an integer, but found "]""#
        );
        assert_eq!(problem("[0,0: 1 2 ]"), r#"expected ']', but found "2""#);
        assert_eq!(
            problem("[0,0: 1.5]"),
            r#"expected an integer, but found "1.5""#
        );
        assert_eq!(
            problem("3000000000"),
            "3000000000 does not fit the type int"
        );
        assert_eq!(
            problem("[0,1: [0,0: 1] [0,1: 1 2]]"),
            "arrays of 1 and 2 items stand side by side"
        );
        assert_eq!(
            problem("[0,1: [0,0: 1] 2]"),
            "the items of an array differ in rank"
        );
        assert_eq!(problem("[5,1: ]"), "no array has the bounds 5,1");
        assert_eq!(
            problem(&"[0,0:".repeat(10_000)),
            "arrays are nested more than 64 deep"
        );
    }

    #[test]
    fn items_are_indented_by_depth() {
        assert_eq!(printed(&[2], SAC_I32, &[1, -2]), "[ 0,1:\n 1\n -2\n]\n");
        assert_eq!(
            printed(&[1, 2], SAC_F32, &[1f32, -2.0]),
            "[ 0,0:\n [ 0,1:\n     1.000000\n    -2.000000\n ]\n]\n"
        );
        assert_eq!(printed(&[], SAC_F64, &[0.1]), "0.1000000000000000\n");
    }

    #[test]
    fn an_empty_array_is_read_back() {
        let text = printed::<i32>(&[2, 0], SAC_I32, &[]);
        assert_eq!(text, "[ 0,1:\n [ 0,-1:\n ]\n [ 0,-1:\n ]\n]\n");
        assert_eq!(
            read_numbers(&mut input(&text), SAC_I32).unwrap().shape,
            [2, 0]
        );
    }
}
