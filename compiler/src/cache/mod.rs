//! The cache: executables, object files, the unpacked runtime, and what the C compiler said about itself.
//!
//! An entry is a file or a folder that is made under a scratch name and then renamed, so it is whole or absent whatever
//! other runs do and whenever this one is killed. Nothing is locked. An entry whose seal is broken counts as absent.

mod eviction;
mod inputs;
mod key;
mod seal;

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, path};

use tempfile::TempDir;

pub use inputs::Inputs;
pub use key::{Key, Stamp, stamp};

use crate::error::{Error, Result};
use crate::{interruption, words};

const SCRATCH_PREFIX: &str = "scratch-";
const PRIVATE: u32 = 0o700;

pub struct Cache {
    root: PathBuf,
    /// Stands in for a cache folder that cannot be used, and goes when this run ends.
    temporary: Option<TempDir>,
}

impl Cache {
    pub fn open() -> Result<Cache> {
        if let Some(root) = usual_root().filter(|root| is_usable(root)) {
            return Ok(Cache {
                root,
                temporary: None,
            });
        }
        let folder = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(PRIVATE))
            .tempdir();
        let folder = folder.map_err(Error::cannot("create a folder in", &env::temp_dir()))?;
        let root = path::absolute(&folder).map_err(Error::cannot("find", folder.path()))?;
        interruption::hold_off().add(&root);
        Ok(Cache {
            root,
            temporary: Some(folder),
        })
    }

    pub fn is_temporary(&self) -> bool {
        self.temporary.is_some()
    }

    /// A new folder, which is removed when dropped unless it is published.
    pub fn scratch(&self) -> Result<TempDir> {
        let mut scratch = interruption::hold_off();
        let folder = TempDir::with_prefix_in(SCRATCH_PREFIX, &self.root);
        folder
            .inspect(|folder| scratch.add(folder.path()))
            .map_err(Error::cannot("write in", &self.root))
    }

    /// The folder that was published under this key.
    pub fn find(&self, key: &Key) -> Option<PathBuf> {
        self.touch(key).filter(|folder| seal::is_intact(folder))
    }

    /// The entry's path if it exists. It then counts as just used.
    fn touch(&self, key: &Key) -> Option<PathBuf> {
        let path = self.root.join(key.file_name());
        File::open(&path)
            .and_then(|entry| entry.set_modified(SystemTime::now()))
            .ok()?;
        Some(path)
    }

    pub fn publish(&self, key: &Key, mut folder: TempDir) -> Result<PathBuf> {
        let path = self.root.join(key.file_name());
        seal::seal_folder(folder.path()).map_err(Error::cannot("write in", &self.root))?;
        if path.exists() && !seal::is_intact(&path) {
            // It may be gone already, if another run found it broken too.
            let _ = fs::rename(&path, self.scratch()?.path().join("broken"));
        }
        match fs::rename(&folder, &path) {
            Ok(()) => folder.disable_cleanup(true),
            // Another run made the same entry first.
            Err(_) if self.find(key).is_some() => {}
            Err(cause) => return Err(Error::cannot("write in", &self.root)(cause)),
        }
        Ok(path)
    }

    /// The bytes that `compute` gave for this key, now or in an earlier run.
    pub fn remember(
        &self,
        key: &Key,
        compute: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        if let Some(bytes) = self.read(key) {
            return Ok(bytes);
        }
        let bytes = compute()?;
        self.write(key, &bytes)?;
        Ok(bytes)
    }

    /// Which files a request depends on is known only after compiling it. So the request names the list of them, and
    /// the request with their present contents names the result.
    pub fn find_result(&self, request: &Key) -> Option<(PathBuf, Inputs)> {
        let mut inputs = Inputs::default();
        inputs.extend(words::decode(&self.read(request)?));
        Some((self.find(&result_key(request, &inputs))?, inputs))
    }

    pub fn publish_result(
        &self,
        request: &Key,
        inputs: &Inputs,
        folder: TempDir,
    ) -> Result<PathBuf> {
        self.write(request, &words::encode(inputs.paths()))?;
        self.publish(&result_key(request, inputs), folder)
    }

    pub fn read(&self, key: &Key) -> Option<Vec<u8>> {
        seal::unsealed(&fs::read(self.touch(key)?).ok()?).map(<[u8]>::to_vec)
    }

    pub fn write(&self, key: &Key, bytes: &[u8]) -> Result<()> {
        let write = || -> io::Result<()> {
            let _whole_or_absent = interruption::hold_off();
            let mut file = tempfile::NamedTempFile::with_prefix_in(SCRATCH_PREFIX, &self.root)?;
            file.write_all(&seal::sealed(bytes))?;
            file.persist(self.root.join(key.file_name()))?;
            Ok(())
        };
        write().map_err(Error::cannot("write in", &self.root))
    }
}

fn result_key(request: &Key, inputs: &Inputs) -> Key {
    Key::new("result", (request, inputs))
}

fn usual_root() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute());
    let default = || {
        Some(
            env::home_dir()
                .filter(|home| home.is_absolute())?
                .join(".cache"),
        )
    };
    Some(chosen.or_else(default)?.join("saccade"))
}

/// We run what the cache holds, so it must be ours and closed to everyone else.
fn is_usable(root: &Path) -> bool {
    let is_private = |found: fs::Metadata| {
        found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o777 == PRIVATE
    };
    let takes_a_byte = || {
        tempfile::tempfile_in(root)
            .and_then(|mut file| file.write_all(&[0]))
            .is_ok()
    };
    DirBuilder::new()
        .recursive(true)
        .mode(PRIVATE)
        .create(root)
        .is_ok()
        && fs::metadata(root).is_ok_and(is_private)
        && takes_a_byte()
}
