//! NumPy's `.npy` files.

mod element;

use std::ffi::c_void;
use std::io::{Error, ErrorKind, Result};

use npyz::num_complex::{Complex32, Complex64};
use npyz::{AutoSerialize, DType, Deserialize, NpyFile, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use saccade_runtime::library::abi::{Text, element_count, elements, reserved};
use saccade_runtime::refuse;
use saccade_runtime::value::*;

use crate::file::{self, Output};
use crate::loaded::Loaded;
use element::{COMPLEX, Number};

/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;

/// The parser of headers takes any Python literal, and any length on trust, so it is given only plain short ones.
fn check_header(bytes: &[u8]) -> Result<()> {
    let (length, rest) = match bytes.strip_prefix(b"\x93NUMPY") {
        Some([1, _, low, high, rest @ ..]) => (u16::from_le_bytes([*low, *high]).into(), rest),
        Some([_, _, a, b, c, d, rest @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]) as usize, rest),
        Some(_) => return Err(ErrorKind::UnexpectedEof.into()),
        None if bytes.starts_with(b"PK") => refuse!("it is an archive such as .npz: unzip it, or use numpy.save"),
        None => refuse!("it is not a .npy file"),
    };
    if length > MAX_HEADER_BYTES {
        refuse!("its header has {length} bytes, and the limit is {MAX_HEADER_BYTES}");
    }
    let header = rest.get(..length).ok_or(ErrorKind::UnexpectedEof)?;
    if header.iter().filter(|byte| b"{([".contains(byte)).count() > 2 {
        refuse!("it holds records or dates, not numbers");
    }
    Ok(())
}

fn read_header(bytes: &mut &[u8]) -> Result<NpyHeader> {
    check_header(bytes).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => Error::other("it ends within its header"),
        _ => error,
    })?;
    NpyHeader::from_reader(bytes).map_err(|error| {
        let reason = error.to_string();
        Error::other(format!("its header is not that of an array of numbers: {}", reason.lines().next().unwrap_or("")))
    })
}

type Convert = fn(NpyFile<&[u8]>, i32, &mut Vec<u8>) -> Result<()>;

fn convert<T: Deserialize + Into<Number>>(file: NpyFile<&[u8]>, kind: i32, bytes: &mut Vec<u8>) -> Result<()> {
    file.data::<T>().map_err(Error::other)?.try_for_each(|element| element?.into().append_as(kind, bytes))
}

/// How to read the file's elements, and the size of one.
fn converter(dtype: &DType) -> Result<(Convert, usize)> {
    let DType::Plain(plain) = dtype else { refuse!("it holds records, not numbers") };
    let convert: Convert = match (plain.type_char(), plain.size_field()) {
        (TypeChar::Bool, 1) => convert::<bool>,
        (TypeChar::Int, 1) => convert::<i8>,
        (TypeChar::Int, 2) => convert::<i16>,
        (TypeChar::Int, 4) => convert::<i32>,
        (TypeChar::Int, 8) => convert::<i64>,
        (TypeChar::Uint, 1) => convert::<u8>,
        (TypeChar::Uint, 2) => convert::<u16>,
        (TypeChar::Uint, 4) => convert::<u32>,
        (TypeChar::Uint, 8) => convert::<u64>,
        (TypeChar::Float, 4) => convert::<f32>,
        (TypeChar::Float, 8) => convert::<f64>,
        (TypeChar::Complex, 8) => convert::<Complex32>,
        (TypeChar::Complex, 16) => convert::<Complex64>,
        _ => refuse!("SaC has no type for its elements, {plain}: convert them with NumPy's astype"),
    };
    Ok((convert, plain.size_field() as usize))
}

fn decode(file: Vec<u8>, kind: i32) -> Result<Loaded> {
    let mut data = &file[..];
    let header = read_header(&mut data)?;
    let (convert, stored_size) = converter(&header.dtype())?;
    let shape: Vec<usize> = header.shape().iter().map(|&extent| extent as usize).collect();
    let (count, order) = (element_count(&shape)?, header.order());
    let needed = count as u128 * stored_size as u128;
    if needed != data.len() as u128 {
        let fault = if needed > data.len() as u128 { "truncated" } else { "too long" };
        refuse!("it is {fault}: the shape {shape:?} takes {needed} bytes, but {} follow the header", data.len());
    }
    let mut bytes = reserved(count * element::size(kind))?;
    convert(NpyFile::with_header(header, data), kind, &mut bytes)?;
    drop(file);
    if order == Order::Fortran && count > 0 {
        bytes = to_row_major(&bytes, &shape, element::size(kind))?;
    }
    Loaded::new(&shape, bytes)
}

fn to_row_major(column_major: &[u8], shape: &[usize], size: usize) -> Result<Vec<u8>> {
    let strides: Vec<usize> = (0..shape.len()).map(|axis| size * shape[..axis].iter().product::<usize>()).collect();
    let mut row_major = reserved(column_major.len())?;
    let (mut index, mut offset) = (vec![0; shape.len()], 0);
    while row_major.len() < column_major.len() {
        row_major.extend_from_slice(&column_major[offset..offset + size]);
        for axis in (0..shape.len()).rev() {
            index[axis] += 1;
            offset += strides[axis];
            if index[axis] < shape[axis] {
                break;
            }
            index[axis] = 0;
            offset -= strides[axis] * shape[axis];
        }
    }
    Ok(row_major)
}

/// # Safety
/// `data` must hold as many elements as the shape says.
unsafe fn encode<T: AutoSerialize>(out: &mut Output, shape: &[u64], data: *const c_void) -> Result<()> {
    // SAFETY: the caller's promise.
    let data = unsafe { elements(data.cast::<T>(), shape.iter().product::<u64>() as usize) };
    let mut writer = WriteOptions::<T>::new().default_dtype().shape(shape).writer(out).begin_nd()?;
    data.iter().try_for_each(|element| writer.push(element))?;
    writer.finish()
}

/// The type of the first of the values tells the kind; without one it is `complex`.
unsafe fn kind_of(like: *const SacValue, count: i64) -> i32 {
    // SAFETY: compiled code passes `count` values.
    unsafe { elements(like, count as usize) }.first().map_or(COMPLEX, |like| like.kind)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_npy_load(loaded: *mut Box<Loaded>, name: Text, like: *const SacValue, count: i64) {
    // SAFETY: compiled code passes a place for the result, and `count` values.
    unsafe { loaded.write(file::load(name, |bytes| decode(bytes, kind_of(like, count)))) }
}

/// The values are the shape, the elements, and what `kind_of` takes.
#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_npy_save(name: Text, values: *const SacValue, count: i64) {
    // SAFETY: compiled code passes those values, and elements of that kind and shape.
    file::save(name, |out| unsafe {
        let shape = elements((*values).payload.p.cast::<i32>(), (*values).length as usize);
        let shape: Vec<u64> = shape.iter().map(|&extent| extent as u64).collect();
        let encode = match kind_of(values.add(2), count - 2) {
            SAC_BOOL => encode::<bool>,
            SAC_CHAR | SAC_U8 => encode::<u8>,
            SAC_U16 => encode::<u16>,
            SAC_U32 => encode::<u32>,
            SAC_U64 => encode::<u64>,
            SAC_I8 => encode::<i8>,
            SAC_I16 => encode::<i16>,
            SAC_I32 => encode::<i32>,
            SAC_I64 => encode::<i64>,
            SAC_F32 => encode::<f32>,
            SAC_F64 => encode::<f64>,
            _ => encode::<Complex64>,
        };
        encode(out, &shape, (*values.add(1)).payload.p)
    });
}
