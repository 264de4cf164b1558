//! NumPy's `.npz` files: zip archives of `.npy` files.

use std::cell::RefCell;
use std::fs::File;
use std::io::{BufReader, Error, Read, Result, Write};
use std::sync::Arc;

use saccade_runtime::library::abi::{Out, Text, reserved};
use saccade_runtime::library::checked;
use saccade_runtime::refuse;
use saccade_runtime::value::SacValue;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Passed, decode, header, kind_of};
use crate::file::{self, Output};
use crate::loaded::Loaded;

struct Member {
    name: String,
    file: Vec<u8>,
}

/// Named arrays that wait to be written.
struct Archive(Vec<Arc<Member>>);

fn read(file: File, path: Text, name: &str, kind: i32) -> Result<Loaded> {
    let invalid = |error| Error::other(format!("it is not a valid .npz file: {error}"));
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(invalid)?;
    let Some(index) = archive.index_for_name(&format!("{name}.npy")) else {
        let names: Vec<_> = archive
            .file_names()
            .flatten()
            .map(|name| name.trim_end_matches(".npy").to_owned())
            .collect();
        refuse!("it has no array named {name:?}, only {names:?}")
    };
    let mut member = archive.by_index(index).map_err(invalid)?;
    let label = format!("the array {name:?}");
    let blame = move |error| Error::other(format!("{label}: {error}"));
    let header = header::read(&mut member).map_err(&blame)?;
    if !header.is_laid_out_as(kind) {
        return decode(&header, &mut member, kind).map_err(blame);
    }
    let size = member.size().saturating_sub(header.length);
    header.check_size(size).map_err(&blame)?;
    drop(member);
    let (archive, path) = (RefCell::new(archive), path.bytes().to_vec());
    Loaded::new(&header.shape, size as usize, move |array| {
        fill(&mut archive.borrow_mut(), index, array)
            .map_err(|cause| file::failure("read", &path, &blame(cause)))
    })
}

fn fill(archive: &mut ZipArchive<BufReader<File>>, index: usize, array: &mut [u8]) -> Result<()> {
    let mut member = archive.by_index(index)?;
    header::read(&mut member)?;
    member.read_exact(array)?;
    // Meeting the end tests the checksum.
    if member.read(&mut [0])? > 0 {
        refuse!("it is too long");
    }
    Ok(())
}

fn write(out: &mut Output, archive: &Archive) -> Result<()> {
    let mut writer = ZipWriter::new(out);
    for (at, member) in archive.0.iter().enumerate() {
        if archive.0[..at]
            .iter()
            .any(|earlier| earlier.name == member.name)
        {
            refuse!("two arrays are named {:?}", member.name);
        }
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .large_file(true);
        writer.start_file(format!("{}.npy", member.name), options)?;
        writer.write_all(&member.file)?;
    }
    writer.finish()?;
    Ok(())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_npz_load(
    loaded: Out<Box<Loaded>>,
    name: Text,
    member: Text,
    like: *const SacValue,
    count: i64,
) {
    // SAFETY: compiled code passes `count` values.
    let kind = unsafe { kind_of(like, count) };
    loaded.write(file::load(name, |file| {
        read(file, name, &String::from_utf8_lossy(member.bytes()), kind)
    }));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sac_science_npz_named(
    archive: Out<Box<Archive>>,
    name: Text,
    values: *const SacValue,
    count: i64,
) {
    // SAFETY: the library passes an array in that way.
    let Passed { header, elements } = unsafe { Passed::new(values, count) };
    let mut file = checked(|| reserved(header.len() + elements.len()));
    file.extend_from_slice(&header);
    file.extend_from_slice(elements);
    let name = String::from_utf8_lossy(name.bytes()).into_owned();
    archive.write(Box::new(Archive(vec![Arc::new(Member { name, file })])));
}

#[unsafe(no_mangle)]
extern "C" fn sac_science_npz_join(first: &Archive, second: &Archive) -> Box<Archive> {
    Box::new(Archive([&first.0[..], &second.0[..]].concat()))
}

#[unsafe(no_mangle)]
extern "C" fn sac_science_npz_save(name: Text, archive: &Archive) {
    file::save(name, |out| write(out, archive));
}

#[unsafe(no_mangle)]
extern "C" fn sac_science_npz_free(_: Box<Archive>) {}
