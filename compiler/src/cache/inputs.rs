//! The files that a compilation depended on.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// Each file's hash. A file that was looked for and absent has none: its appearance would change the program too.
#[derive(Default, Hash)]
pub struct Inputs {
    files: BTreeMap<PathBuf, Option<blake3::Hash>>,
    /// Stands for files that are not known. No later run draws the same, so none takes the result from the cache.
    unknown: Option<u128>,
}

impl Inputs {
    /// Records the very bytes that were compiled, so that an edit during the compilation is seen next time.
    pub fn add_read(&mut self, path: &Path, bytes: &[u8]) {
        self.files
            .insert(path.to_owned(), Some(blake3::hash(bytes)));
    }

    /// Records a file as it is now, unless it is known already.
    pub fn add(&mut self, path: PathBuf) {
        self.files.entry(path).or_insert_with_key(|path| {
            // Reading a pipe would take its contents from the compiler.
            path.is_file()
                .then(|| fs::read(path).ok())
                .flatten()
                .map(|bytes| blake3::hash(&bytes))
        });
    }

    pub fn add_unknown(&mut self) {
        self.unknown = Some(fastrand::u128(..));
    }

    pub fn merge(&mut self, other: Inputs) {
        for (path, hash) in other.files {
            self.files.entry(path).or_insert(hash);
        }
        self.unknown = self.unknown.or(other.unknown);
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }
}

impl<P: Into<PathBuf>> Extend<P> for Inputs {
    fn extend<I: IntoIterator<Item = P>>(&mut self, paths: I) {
        paths.into_iter().for_each(|path| self.add(path.into()));
    }
}
