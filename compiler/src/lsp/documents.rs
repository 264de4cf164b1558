//! The editor's unsaved text, and the protocol's way of naming files and places.
//!
//! The preprocessor reads files, so each open document has a copy in a scratch folder that mirrors its own. The real
//! folder comes next on the search path. So an open module or header is read as it is in the editor.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{fs, ops};

use itertools::Itertools;
use lsp_types::{Position, Range, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use tempfile::TempDir;

use super::{Answer, Settings};
use crate::cache::Cache;
use crate::error::{Error, Result};
use crate::options::Options;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'~');

pub fn path_of(uri: &Uri) -> Option<PathBuf> {
    let is_file = uri.scheme().is_some_and(|scheme| scheme.as_str() == "file");
    is_file.then(|| OsString::from_vec(percent_decode_str(uri.path().as_str()).collect()).into())
}

/// Converts between offsets in a text and positions, whose columns count UTF-16 code units.
pub struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn of(text: &'a str) -> Self {
        Self {
            text,
            starts: codespan_reporting::files::line_starts(text).collect(),
        }
    }

    pub fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.starts.partition_point(|&start| start <= offset) - 1;
        Position::new(
            line as u32,
            self.text[self.starts[line]..offset].encode_utf16().count() as u32,
        )
    }

    pub fn range(&self, range: ops::Range<usize>) -> Range {
        Range::new(self.position(range.start), self.position(range.end))
    }

    /// A position past the end of its line means that end.
    pub fn offset(&self, position: Position) -> usize {
        let Some(&start) = self.starts.get(position.line as usize) else {
            return self.text.len();
        };
        let line = self.text[start..].lines().next().unwrap_or_default();
        let mut units = 0;
        let beyond = line.char_indices().find(|(_, character)| {
            units += character.len_utf16();
            units > position.character as usize
        });
        start + beyond.map_or(line.len(), |(at, _)| at)
    }
}

pub struct Document {
    pub uri: Uri,
    pub path: PathBuf,
    pub version: i32,
    pub text: String,
}

impl Document {
    pub fn lines(&self) -> Lines<'_> {
        Lines::of(&self.text)
    }
}

pub struct Documents {
    settings: Settings,
    /// The folders of the workspace.
    pub roots: Vec<PathBuf>,
    open: Vec<Document>,
    /// Those whose diagnostics are out of date, the most urgent first.
    unchecked: VecDeque<Uri>,
    /// Counts the changes to any text.
    edits: u64,
    scratch: TempDir,
    /// It may be a temporary one, which holds the scratch folder.
    _cache: Cache,
}

/// Copies of the open documents that no later edit changes, and the options that compile one of them.
pub struct Snapshot {
    pub options: Options,
    pub edits: u64,
    _folder: TempDir,
}

impl Documents {
    pub fn new(settings: Settings, roots: Vec<PathBuf>) -> Result<Self> {
        let cache = Cache::open()?;
        Ok(Self {
            settings,
            roots,
            open: Vec::new(),
            unchecked: VecDeque::new(),
            edits: 0,
            scratch: cache.scratch()?,
            _cache: cache,
        })
    }

    pub fn get(&self, uri: &Uri) -> Answer<&Document> {
        self.open
            .iter()
            .find(|open| open.uri == *uri)
            .ok_or_else(|| format!("`{}` is not open", uri.as_str()))
    }

    pub fn all(&self) -> &[Document] {
        &self.open
    }

    pub fn set(&mut self, uri: Uri, version: i32, text: String) -> Result<()> {
        // A document that has never been saved gets a folder of its own, which is empty.
        let untitled = || {
            self.folder("untitled").join(format!(
                "{}/untitled.sac",
                blake3::hash(uri.as_str().as_bytes())
            ))
        };
        let path = path_of(&uri).map_or_else(untitled, |path| normal(&path));
        // A space is as wide as a byte order mark in the protocol's columns, and the compiler counts it too.
        let text = text
            .strip_prefix('\u{feff}')
            .map(|rest| format!(" {rest}"))
            .unwrap_or(text);
        self.write_copy(&path, &text)?;
        self.open.retain(|open| open.uri != uri);
        self.open.insert(
            0,
            Document {
                uri,
                path,
                version,
                text,
            },
        );
        self.recheck_readers(0);
        Ok(())
    }

    pub fn close(&mut self, uri: &Uri) -> Result<()> {
        let Some(at) = self.open.iter().position(|open| open.uri == *uri) else {
            return Ok(());
        };
        self.recheck_readers(at);
        let closed = self.open.remove(at);
        let copy = self.copy_of(&closed.path);
        fs::remove_file(&copy).map_err(Error::cannot("remove", &copy))
    }

    /// That document first; then, unless it is a program, all that might read it.
    fn recheck_readers(&mut self, at: usize) {
        self.edits += 1;
        let Document {
            uri, path, text, ..
        } = &self.open[at];
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let is_program =
            is_source(path) && !saccade_syntax::declares_module(text.as_bytes(), &name);
        self.unchecked.retain(|other| other != uri);
        self.unchecked.push_front(uri.clone());
        if !is_program {
            self.recheck_all();
        }
    }

    pub fn recheck_all(&mut self) {
        self.edits += 1;
        let rest = self
            .open
            .iter()
            .map(|open| open.uri.clone())
            .filter(|uri| !self.unchecked.contains(uri));
        self.unchecked.extend(rest.collect_vec());
    }

    pub fn next_unchecked(&mut self) -> Option<Uri> {
        self.unchecked.pop_front()
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    fn copy_of(&self, path: &Path) -> PathBuf {
        mirrored(&self.folder("open"), path)
    }

    fn write_copy(&self, path: &Path, text: &str) -> Result<()> {
        write(&self.copy_of(path), text)
    }

    /// Runs `work` while the compiler sees another text for this file.
    pub fn with_text<T>(&self, path: &Path, text: &str, work: impl FnOnce() -> T) -> Answer<T> {
        struct Restore<'a>(&'a Documents, &'a Path);
        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                // The next edit writes the copy again, if this fails.
                match self.0.open.iter().find(|open| open.path == self.1) {
                    Some(open) => drop(self.0.write_copy(self.1, &open.text)),
                    None => drop(fs::remove_file(self.0.copy_of(self.1))),
                }
            }
        }
        let _also_after_a_panic = Restore(self, path);
        self.write_copy(path, text)
            .map_err(|failure| failure.to_string())?;
        Ok(work())
    }

    /// For compiling the copy of this file.
    pub fn options(&self, path: &Path) -> Options {
        self.options_in(&self.folder("open"), path)
    }

    pub fn snapshot(&self, path: &Path) -> Result<Snapshot> {
        let folder = TempDir::new_in(self.scratch.path())
            .map_err(Error::cannot("write in", self.scratch.path()))?;
        for open in &self.open {
            write(&mirrored(folder.path(), &open.path), &open.text)?;
        }
        Ok(Snapshot {
            options: self.options_in(folder.path(), path),
            edits: self.edits,
            _folder: folder,
        })
    }

    fn options_in(&self, mirror: &Path, path: &Path) -> Options {
        let beside = path.parent().map(Path::to_owned);
        let further = self
            .settings
            .include_folders
            .iter()
            .map(|folder| normal(folder));
        let further = further.flat_map(|folder| [mirrored(mirror, &folder), folder]);
        Options {
            source: mirrored(mirror, path),
            defines: self.settings.defines.iter().map(OsString::from).collect(),
            include_folders: beside.into_iter().chain(further).collect(),
            ..Options::default()
        }
    }

    /// The file that the user knows by a path that the compiler has read.
    pub fn original(&self, read: &Path) -> PathBuf {
        let read = normal(read);
        read.strip_prefix(self.folder("open"))
            .map_or(read.clone(), |rest| Path::new("/").join(rest))
    }

    /// The library is built in, so the editor is shown a copy of a module.
    pub fn library_file(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder("library").join(name);
        if !path.exists() && write(&path, text).is_ok() {
            let _ = fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o444));
        }
        path
    }

    pub fn is_in_library(&self, path: &Path) -> bool {
        path.starts_with(self.folder("library"))
    }

    /// As the editor spells it, if it is open.
    pub fn uri_of(&self, path: &Path) -> Uri {
        let spelt = || {
            format!(
                "file://{}",
                percent_encode(path.as_os_str().as_bytes(), ESCAPED)
            )
            .parse()
        };
        let open = self.open.iter().find(|open| open.path == path);
        open.map_or_else(
            || spelt().expect("all else is escaped"),
            |open| open.uri.clone(),
        )
    }
}

fn mirrored(mirror: &Path, path: &Path) -> PathBuf {
    mirror.join(path.strip_prefix("/").unwrap_or(path))
}

pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "sac")
}

/// Absolute and without `..`, so that a file has one name, and its copy stays within the scratch folder.
fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in std::path::absolute(path)
        .unwrap_or_else(|_| path.to_owned())
        .components()
    {
        match part {
            std::path::Component::ParentDir => _ = normal.pop(),
            _ => normal.push(part),
        }
    }
    normal
}

fn write(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().expect("it lies in the scratch folder");
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(path, text))
        .map_err(Error::cannot("write", path))
}
