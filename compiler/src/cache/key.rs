//! The names of the cache's entries.

use std::fs;
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::sync::LazyLock;
use std::time::SystemTime;

/// A hash of everything that an entry depends on. Saccade's own build is always a part.
#[derive(Clone, Hash)]
pub struct Key(String);

impl Key {
    pub fn new(kind: &str, parts: impl Hash) -> Key {
        // The link leads to the running build even after an upgrade has replaced its file.
        static BUILD: LazyLock<Stamp> = LazyLock::new(|| stamp(Path::new("/proc/self/exe")));
        let mut hasher = WideHasher(blake3::Hasher::new());
        (env!("CARGO_PKG_VERSION"), *BUILD, parts).hash(&mut hasher);
        Key(format!("{kind}-{}", &hasher.0.finalize().to_hex()[..32]))
    }

    pub(super) fn file_name(&self) -> &str {
        &self.0
    }
}

pub type Stamp = Option<(u64, SystemTime)>;

/// Tells versions of a program apart without reading it.
pub fn stamp(path: &Path) -> Stamp {
    let found = fs::metadata(path).ok()?;
    Some((found.len(), found.modified().ok()?))
}

/// Lets `derive(Hash)` feed a hash that does not collide.
struct WideHasher(blake3::Hasher);

impl Hasher for WideHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("the whole digest is read instead")
    }
}
