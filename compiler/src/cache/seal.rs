//! Checksums of entries. A crash, a full disk or a cleaner of old files can empty an entry or take a part of it.

use std::path::Path;
use std::{fs, io};

use itertools::Itertools;

const FILE_NAME: &str = ".seal";

pub fn sealed(bytes: &[u8]) -> Vec<u8> {
    [blake3::hash(bytes).as_bytes(), bytes].concat()
}

pub fn unsealed(sealed: &[u8]) -> Option<&[u8]> {
    let (hash, bytes) = sealed.split_first_chunk()?;
    (blake3::hash(bytes) == *hash).then_some(bytes)
}

pub fn seal_folder(folder: &Path) -> io::Result<()> {
    fs::write(folder.join(FILE_NAME), hash_of_files(folder)?.as_bytes())
}

pub fn is_intact(folder: &Path) -> bool {
    let hashes = fs::read(folder.join(FILE_NAME))
        .ok()
        .zip(hash_of_files(folder).ok());
    hashes.is_some_and(|(stored, found)| found == stored[..])
}

fn hash_of_files(folder: &Path) -> io::Result<blake3::Hash> {
    let mut hasher = blake3::Hasher::new();
    let names: Vec<_> = fs::read_dir(folder)?
        .map_ok(|entry| entry.file_name())
        .try_collect()?;
    for name in names.iter().filter(|name| *name != FILE_NAME).sorted() {
        hasher
            .update(name.as_encoded_bytes())
            .update(blake3::hash(&fs::read(folder.join(name))?).as_bytes());
    }
    Ok(hasher.finalize())
}
