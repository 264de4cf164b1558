//! The header of a `.npy` file: a Python dictionary of the element type, the order and the shape.

use std::io::{Error, ErrorKind, Read, Result};

use saccade_runtime::refuse;
use saccade_runtime::value::*;

use super::element::{COMPLEX, COMPLEX_FLOAT};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const MAX_BYTES: usize = 10_000;
const ALIGNMENT: usize = 64;
const NATIVE_ORDER: char = if cfg!(target_endian = "big") {
    '>'
} else {
    '<'
};
const TYPES: [(&str, i32); 14] = [
    ("b1", SAC_BOOL),
    ("i1", SAC_I8),
    ("i2", SAC_I16),
    ("i4", SAC_I32),
    ("i8", SAC_I64),
    ("u1", SAC_U8),
    ("u1", SAC_CHAR),
    ("u2", SAC_U16),
    ("u4", SAC_U32),
    ("u8", SAC_U64),
    ("f4", SAC_F32),
    ("f8", SAC_F64),
    ("c8", COMPLEX_FLOAT),
    ("c16", COMPLEX),
];

#[derive(Debug, PartialEq)]
pub struct Header {
    pub kind: i32,
    /// The bytes of each number are in the other order than the machine's.
    pub is_swapped: bool,
    pub is_column_major: bool,
    pub shape: Vec<usize>,
    /// Where the elements start.
    pub length: u64,
}

fn take(input: &mut dyn Read, count: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    match input.read_exact(&mut bytes) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
            Err(Error::other("it ends within its header"))
        }
        result => result.map(|()| bytes),
    }
}

pub fn read(input: &mut dyn Read) -> Result<Header> {
    let start = take(input, MAGIC.len() + 2)?;
    let size_of_length = match start.strip_prefix(MAGIC) {
        Some([1, _]) => 2,
        Some(_) => 4,
        None if start.starts_with(b"PK") => refuse!("it is an archive: read it with readNpz"),
        None => refuse!("it is not a .npy file"),
    };
    let length = take(input, size_of_length)?
        .iter()
        .rev()
        .fold(0, |high, &low| high << 8 | usize::from(low));
    if length > MAX_BYTES {
        refuse!("its header has {length} bytes, and the limit is {MAX_BYTES}");
    }
    let text = String::from_utf8_lossy(&take(input, length)?)
        .replace('"', "'")
        .replace(char::is_whitespace, "");
    if text.contains("'descr':[") {
        refuse!("it holds records, not numbers");
    }
    let Some((description, is_column_major, shape)) = entries(&text) else {
        refuse!("its header is not that of an array of numbers")
    };
    let code = description.trim_start_matches(['<', '>', '=', '|']);
    let Some(&(_, kind)) = TYPES.iter().find(|(known, _)| *known == code) else {
        refuse!(
            "SaC has no type for its elements, {description:?}: convert them with NumPy's astype"
        )
    };
    let is_swapped = description.starts_with(['<', '>']) && !description.starts_with(NATIVE_ORDER);
    Ok(Header {
        kind,
        is_swapped,
        is_column_major,
        shape,
        length: (start.len() + size_of_length + length) as u64,
    })
}

/// The values of a dictionary without spaces.
fn entries(text: &str) -> Option<(&str, bool, Vec<usize>)> {
    let after = |key: &str| text.split_once(key).map(|(_, rest)| rest);
    let (description, _) = after("'descr':")?
        .trim_start_matches('u')
        .strip_prefix('\'')?
        .split_once('\'')?;
    let is_column_major = match after("'fortran_order':")?.split([',', '}']).next()? {
        "True" => true,
        "False" => false,
        _ => return None,
    };
    let (extents, _) = after("'shape':(")?.split_once(')')?;
    // Python 2 wrote long integers with an L.
    let shape = extents
        .split_terminator(',')
        .map(|extent| extent.trim_end_matches('L').parse().ok());
    Some((description, is_column_major, shape.collect::<Option<_>>()?))
}

pub fn encode(kind: i32, shape: &[i32]) -> Vec<u8> {
    let (code, _) = TYPES
        .iter()
        .find(|(_, known)| *known == kind)
        .expect("every base type has a code");
    let order = if code.ends_with('1') {
        '|'
    } else {
        NATIVE_ORDER
    };
    let extents: String = shape.iter().map(|extent| format!("{extent}, ")).collect();
    let text =
        format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({extents}), }}");
    let before = MAGIC.len() + 4;
    let length = (before + text.len() + 1).next_multiple_of(ALIGNMENT) - before;
    let padded = format!("{text:0$}\n", length - 1);
    [
        MAGIC,
        &[1, 0],
        &(length as u16).to_le_bytes(),
        padded.as_bytes(),
    ]
    .concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_writers_headers_are_read() {
        for text in [
            "{'descr': '=f8', 'fortran_order': False, 'shape': (2, 3), }",
            "{'descr': '<f8', 'fortran_order': False, 'shape': (2L, 3L), }",
            r#"{"shape":(2,3,),"fortran_order":False,"descr":"f8"}"#,
        ] {
            let file = [MAGIC, &[1, 0, text.len() as u8, 0], text.as_bytes()].concat();
            let length = file.len() as u64;
            let header = Header {
                kind: SAC_F64,
                is_swapped: false,
                is_column_major: false,
                shape: vec![2, 3],
                length,
            };
            assert_eq!(read(&mut &file[..]).unwrap(), header);
        }
    }
}
