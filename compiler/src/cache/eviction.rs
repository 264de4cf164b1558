//! Keeps the cache within its size, by removing what was used longest ago.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use super::{Cache, SCRATCH_PREFIX};

const MOST_BYTES: u64 = 256 << 20;
/// Another run may be about to use an entry that it has just found.
const IN_USE: Duration = Duration::from_secs(10 * 60);
/// A scratch folder this old was left by a run that was killed.
const ABANDONED: Duration = Duration::from_secs(24 * 60 * 60);
/// A full cache has thousands of entries, so they are measured only this often. The marker's time says when.
const INTERVAL: Duration = Duration::from_secs(60);
const MARKER: &str = "evicted";
/// What even the smallest file takes on disk.
const BLOCK: u64 = 4096;

struct Entry {
    path: PathBuf,
    bytes: u64,
    age: Duration,
    is_scratch: bool,
}

impl Cache {
    /// Failures are ignored: another run may be removing the same entries.
    pub fn evict(&self) {
        let marker = self.root.join(MARKER);
        let last = fs::metadata(&marker).and_then(|found| found.modified());
        if last.is_ok_and(|last| last.elapsed().is_ok_and(|since| since < INTERVAL)) {
            return;
        }
        let _ = fs::write(marker, "\n");
        let (Ok(listing), Ok(bin)) = (fs::read_dir(&self.root), self.scratch()) else {
            return;
        };
        let mut entries: Vec<Entry> = listing
            .filter_map(|found| describe(found.ok()?).ok())
            .collect();
        entries.sort_by_key(|entry| Reverse(entry.age));
        let mut total: u64 = entries.iter().map(|entry| entry.bytes).sum();
        for (number, entry) in entries.iter().enumerate() {
            let must_go = if entry.is_scratch {
                entry.age > ABANDONED
            } else {
                total > MOST_BYTES && entry.age > IN_USE
            };
            // Moved away in one step, so that a kill cannot leave half an entry under its name.
            if must_go && fs::rename(&entry.path, bin.path().join(number.to_string())).is_ok() {
                total -= entry.bytes;
            }
        }
    }
}

fn describe(found: fs::DirEntry) -> io::Result<Entry> {
    let age = found.metadata()?.modified()?.elapsed().unwrap_or_default();
    let is_scratch = found
        .file_name()
        .as_encoded_bytes()
        .starts_with(SCRATCH_PREFIX.as_bytes());
    Ok(Entry {
        bytes: size(&found.path())?,
        path: found.path(),
        age,
        is_scratch,
    })
}

fn size(path: &Path) -> io::Result<u64> {
    let found = fs::symlink_metadata(path)?;
    if found.is_dir() {
        fs::read_dir(path)?.map(|inner| size(&inner?.path())).sum()
    } else {
        Ok(found.len().max(BLOCK))
    }
}
