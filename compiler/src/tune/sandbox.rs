//! The folder in which trial runs take place, so that they write to copies of the user's files.
//!
//! It mirrors the file system: `/a/b` is at `SANDBOX/a/b`, and so relative paths mean what they did.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

use landlock::{
    ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, path_beneath_rules,
};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::cache::{self, Stamp};
use crate::error::{Error, Result};

/// Of the current folder, only this much is copied unasked: the files nearest the top.
const MOST_ENTRIES: usize = 500;
const MOST_BYTES: u64 = 32 << 20;

pub struct Sandbox {
    root: TempDir,
    current: PathBuf,
    /// Files and folders, by absolute paths.
    originals: Vec<PathBuf>,
    /// What the sandbox held when it was last filled.
    pristine: Vec<(PathBuf, Stamp)>,
    pub arguments: Vec<OsString>,
}

impl Sandbox {
    /// Takes in the inputs, and whatever the arguments name.
    pub fn new(root: TempDir, arguments: &[OsString], inputs: &[PathBuf]) -> Result<Self> {
        let current = env::current_dir().map_err(Error::cannot("find", Path::new(".")))?;
        let originals = nearest_entries(&current);
        let mut sandbox = Self {
            root,
            current,
            originals,
            pristine: Vec::new(),
            arguments: Vec::new(),
        };
        for input in inputs {
            sandbox
                .include(input)
                .map_err(Error::cannot("copy", input))?;
        }
        for argument in arguments {
            let redirected = sandbox
                .redirect(argument)
                .map_err(Error::cannot("copy", Path::new(argument)))?;
            sandbox.arguments.push(redirected);
        }
        Ok(sandbox)
    }

    /// Gives the folder to run in, as it was before any run.
    pub fn reset(&mut self) -> Result<PathBuf> {
        if self.contents() != self.pristine {
            let root = self.root.path();
            fs::remove_dir_all(root).map_err(Error::cannot("empty", root))?;
            for original in [&self.current].into_iter().chain(&self.originals) {
                copy(original, &self.mirrored(original))
                    .map_err(Error::cannot("copy", original))?;
            }
            self.pristine = self.contents();
        }
        Ok(self.mirrored(&self.current))
    }

    /// Forbids this thread, and the processes that it starts, to write anywhere but here, in `also` and to devices.
    /// That covers paths in the program's text. It does nothing on a kernel without Landlock.
    pub fn confine_thread(&self, also: &Path) -> std::result::Result<(), RulesetError> {
        let writing = AccessFs::from_write(ABI::V3);
        let rules = path_beneath_rules([self.root.path(), also, Path::new("/dev")], writing);
        Ruleset::default()
            .handle_access(writing)?
            .create()?
            .add_rules(rules)?
            .restrict_self()
            .map(drop)
    }

    fn include(&mut self, path: &Path) -> io::Result<()> {
        for entry in WalkDir::new(self.current.join(path)).follow_links(true) {
            let entry = entry?;
            if entry.file_type().is_file() || entry.file_type().is_dir() {
                self.originals.push(entry.into_path());
            }
        }
        Ok(())
    }

    /// An argument may be a path, or end in `=` and one. It may name a file that the program is yet to write.
    fn redirect(&mut self, argument: &OsStr) -> io::Result<OsString> {
        let bytes = argument.as_bytes();
        let equals = bytes
            .iter()
            .position(|&byte| byte == b'=')
            .filter(|&at| !bytes[..at].contains(&b'/'));
        let (flag, path) = bytes.split_at(equals.map_or(0, |at| at + 1));
        let path = Path::new(OsStr::from_bytes(path));
        match fs::metadata(path) {
            // These are more likely an operator and a default than a wish for all below them.
            Ok(_) if path.file_name().is_none() && path != ".." => {}
            Ok(found) if found.is_file() || found.is_dir() => self.include(path)?,
            Err(_) if path.parent().is_some_and(Path::is_dir) => self
                .originals
                .extend(path.parent().map(|folder| self.current.join(folder))),
            _ => return Ok(argument.to_owned()),
        }
        if path.is_relative() || path == "/" {
            return Ok(argument.to_owned());
        }
        Ok([OsStr::from_bytes(flag), self.mirrored(path).as_os_str()]
            .into_iter()
            .collect())
    }

    fn mirrored(&self, path: &Path) -> PathBuf {
        let mut inside = PathBuf::new();
        for component in path.components() {
            match component {
                Component::Normal(name) => inside.push(name),
                Component::ParentDir => _ = inside.pop(),
                Component::RootDir | Component::CurDir | Component::Prefix(_) => {}
            }
        }
        self.root.path().join(inside)
    }

    fn contents(&self) -> Vec<(PathBuf, Stamp)> {
        let entries = WalkDir::new(&self.root)
            .sort_by_file_name()
            .into_iter()
            .flatten();
        entries
            .map(|entry| (entry.path().to_owned(), cache::stamp(entry.path())))
            .collect()
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        return fs::create_dir_all(to);
    }
    if !to.exists() {
        fs::create_dir_all(to.parent().expect("a file lies in a folder"))?;
        fs::copy(from, to)?;
        // With an old time, a write shows however soon it comes.
        fs::File::open(to)?.set_modified(fs::metadata(from)?.modified()?)?;
    }
    Ok(())
}

/// Breadth first, without what is hidden or cannot be read.
fn nearest_entries(folder: &Path) -> Vec<PathBuf> {
    let (mut pending, mut entries, mut room) =
        (VecDeque::from([folder.to_owned()]), Vec::new(), MOST_BYTES);
    while let Some(folder) = pending.pop_front().filter(|_| entries.len() < MOST_ENTRIES) {
        let children = WalkDir::new(folder)
            .min_depth(1)
            .max_depth(1)
            .sort_by_file_name()
            .into_iter()
            .flatten();
        let children = children.filter(|child| !child.file_name().as_bytes().starts_with(b"."));
        for path in children
            .take(MOST_ENTRIES - entries.len())
            .map(walkdir::DirEntry::into_path)
        {
            match fs::metadata(&path) {
                Ok(found) if found.is_dir() => pending.push_back(path.clone()),
                Ok(found)
                    if found.is_file() && found.len() <= room && fs::File::open(&path).is_ok() =>
                {
                    room -= found.len()
                }
                _ => continue,
            }
            entries.push(path);
        }
    }
    entries
}
