//! NumPy's `.npy` files.

mod archive;
mod element;
mod header;
mod parts;

use std::ffi::CString;
use std::fs::File;
use std::io::{BufReader, Read, Result, Write};
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;

use saccade_runtime::library::abi::{Out, Text, element_count, elements, reserved};
use saccade_runtime::pool::for_each_block;
use saccade_runtime::refuse;
use saccade_runtime::value::*;

use crate::file;
use crate::loaded::Loaded;
use crate::shared_slice::SharedSlice;
use element::COMPLEX;
use header::Header;

/// The part of a file that one thread reads at a time.
const BLOCK_BYTES: usize = 1 << 20;

impl Header {
    fn size(&self) -> Result<u128> {
        Ok(element_count(&self.shape)? as u128 * element::size(self.kind) as u128)
    }

    fn check_size(&self, found: u64) -> Result<()> {
        let (needed, shape) = (self.size()?, &self.shape);
        if needed > found.into() {
            refuse!(
                "it is truncated: the shape {shape:?} takes {needed} bytes, but {found} follow the header"
            );
        }
        if needed < found.into() {
            refuse!(
                "it is too long: the shape {shape:?} takes {needed} bytes, but more follow the header"
            );
        }
        Ok(())
    }

    /// Some of the file's elements, as elements of this kind.
    fn converted(&self, mut bytes: Vec<u8>, kind: i32) -> Result<Vec<u8>> {
        if self.is_swapped {
            element::swap_bytes(self.kind, &mut bytes);
        }
        if self.kind != kind || kind == SAC_BOOL {
            bytes = element::convert(self.kind, &bytes, kind)?;
        }
        Ok(bytes)
    }

    /// Whether the file's bytes are those of an array of this kind. A true `bool` may be any byte but zero.
    fn is_laid_out_as(&self, kind: i32) -> bool {
        self.kind == kind && kind != SAC_BOOL && !self.is_swapped && !self.is_column_major
    }
}

/// The elements of a file in row-major order go straight into their array.
fn read(file: File, name: Text, kind: i32) -> Result<Loaded> {
    let metadata = file.metadata()?;
    let mut input = BufReader::with_capacity(256, file);
    let header = header::read(&mut input)?;
    if !metadata.is_file() || header.is_column_major {
        return decode(&header, &mut input, kind);
    }
    header.check_size(metadata.len().saturating_sub(header.length))?;
    let (file, name, shape) = (
        input.into_inner(),
        CString::new(name.bytes())?,
        header.shape.clone(),
    );
    let (size, source) = (
        element_count(&shape)?.saturating_mul(element::size(kind)),
        Some((name.clone(), kind)),
    );
    let mut loaded = Loaded::new(&shape, size, move |array| {
        read_part(&file, &header, kind, 0, array)
            .map_err(|cause| file::failure("read", name.as_bytes(), &cause))
    })?;
    loaded.source = source;
    Ok(loaded)
}

/// Fills `part` with the bytes of the array from `offset` on. It may start or end within a complex number.
fn read_part(
    file: &File,
    header: &Header,
    kind: i32,
    offset: usize,
    part: &mut [u8],
) -> Result<()> {
    if header.is_laid_out_as(kind) {
        return read_in_blocks(file, header.length + offset as u64, part);
    }
    let (size, stored_size) = (element::size(kind), element::size(header.kind));
    for (start, block) in (offset..)
        .step_by(BLOCK_BYTES)
        .zip(part.chunks_mut(BLOCK_BYTES))
    {
        let (first, end) = (start / size, (start + block.len()).div_ceil(size));
        let mut stored = vec![0; (end - first) * stored_size];
        file.read_exact_at(&mut stored, header.length + (first * stored_size) as u64)?;
        block.copy_from_slice(&header.converted(stored, kind)?[start % size..][..block.len()]);
    }
    Ok(())
}

fn read_in_blocks(file: &File, start: u64, array: &mut [u8]) -> Result<()> {
    let (size, array, failure) = (array.len(), SharedSlice::new(array), OnceLock::new());
    for_each_block(size.div_ceil(BLOCK_BYTES), size / 4, &|block| {
        let first = block * BLOCK_BYTES;
        // SAFETY: each block has a part of its own.
        let part = unsafe { array.part(first..size.min(first + BLOCK_BYTES)) };
        if let Err(error) = file.read_exact_at(part, start + first as u64) {
            _ = failure.set(error);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// Reads the elements that follow a header.
fn decode(header: &Header, input: &mut dyn Read, kind: i32) -> Result<Loaded> {
    // The header's size is not trusted with an allocation.
    let mut bytes = Vec::new();
    input
        .take(u64::try_from(header.size()? + 1).unwrap_or(u64::MAX))
        .read_to_end(&mut bytes)?;
    header.check_size(bytes.len() as u64)?;
    bytes = header.converted(bytes, kind)?;
    if header.is_column_major && !bytes.is_empty() {
        bytes = to_row_major(&bytes, &header.shape, element::size(kind))?;
    }
    Loaded::of(&header.shape, bytes)
}

fn to_row_major(column_major: &[u8], shape: &[usize], size: usize) -> Result<Vec<u8>> {
    let strides: Vec<usize> = (0..shape.len())
        .map(|axis| size * shape[..axis].iter().product::<usize>())
        .collect();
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

/// An array that the library passes to be written.
struct Passed<'a> {
    header: Vec<u8>,
    elements: &'a [u8],
}

impl Passed<'_> {
    /// # Safety
    /// The values must be the shape, the elements, and what `kind_of` takes.
    unsafe fn new(values: *const SacValue, count: i64) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let shape = elements((*values).payload.p.cast::<i32>(), (*values).length as usize);
            let kind = kind_of(values.add(2), count - 2);
            let size = shape.iter().fold(element::size(kind), |size, &extent| {
                size.saturating_mul(extent as usize)
            });
            Passed {
                header: header::encode(kind, shape),
                elements: elements((*values.add(1)).payload.p.cast(), size),
            }
        }
    }
}

/// The type of the first of the values tells the kind; without one it is `complex`.
unsafe fn kind_of(like: *const SacValue, count: i64) -> i32 {
    // SAFETY: compiled code passes `count` values.
    unsafe { elements(like, count as usize) }
        .first()
        .map_or(COMPLEX, |like| like.kind)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_npy_load(
    loaded: Out<Box<Loaded>>,
    name: Text,
    like: *const SacValue,
    count: i64,
) {
    // SAFETY: compiled code passes `count` values.
    let kind = unsafe { kind_of(like, count) };
    loaded.write(file::load(name, |file| read(file, name, kind)));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_npy_save(name: Text, values: *const SacValue, count: i64) {
    file::save(name, |out| {
        // SAFETY: the library passes an array in that way.
        let array = unsafe { Passed::new(values, count) };
        out.write_all(&array.header)?;
        out.write_all(array.elements)
    });
}
