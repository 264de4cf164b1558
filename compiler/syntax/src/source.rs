//! The text of every file that was read, and places in it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use codespan_reporting::files::{self, Files};

use crate::Label;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u32);

/// A range of bytes in one file of [`Sources`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// From the start of this span to the end of `last`; just this span if an `#include` separates them.
    pub fn to(self, last: Span) -> Span {
        if self.file == last.file {
            Span {
                end: self.end.max(last.end),
                ..self
            }
        } else {
            self
        }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn primary(self, message: impl ToString) -> Label {
        Label::primary(self.file, self.range()).with_message(message)
    }

    pub fn secondary(self, message: impl ToString) -> Label {
        Label::secondary(self.file, self.range()).with_message(message)
    }
}

/// Where a span starts. Lines and columns count from 1, columns in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location<'a> {
    pub file: &'a str,
    pub line: usize,
    pub column: usize,
}

impl std::fmt::Display for Location<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

#[derive(Debug)]
struct SourceFile {
    name: String,
    text: String,
    line_starts: Vec<usize>,
    /// The offsets within characters, so that finding a column does not scan its line.
    inner_bytes: Vec<usize>,
    /// The path and exact bytes, unless the text is built in.
    origin: Option<(PathBuf, Vec<u8>)>,
}

#[derive(Debug, Default)]
pub struct Sources {
    files: Vec<SourceFile>,
}

impl Sources {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds text that does not come from the disk.
    pub fn add_text(&mut self, name: &str, text: &str) -> FileId {
        self.add(name.to_owned(), text, None)
    }

    /// Adds the bytes that were read from `path`.
    pub fn add_file(&mut self, path: &Path, bytes: Vec<u8>) -> FileId {
        let text = String::from_utf8_lossy(&bytes).into_owned();
        self.add(
            path.display().to_string(),
            &text,
            Some((path.to_owned(), bytes)),
        )
    }

    fn add(&mut self, name: String, text: &str, origin: Option<(PathBuf, Vec<u8>)>) -> FileId {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text).to_owned();
        let line_starts = files::line_starts(&text).collect();
        let inner_bytes = (0..text.len())
            .filter(|&offset| !text.is_char_boundary(offset))
            .collect();
        self.files.push(SourceFile {
            name,
            text,
            line_starts,
            inner_bytes,
            origin,
        });
        FileId(self.files.len() as u32 - 1)
    }

    /// Every file that was read from the disk, included ones too, with its bytes at that time.
    pub fn files_read(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        self.files
            .iter()
            .filter_map(|file| file.origin.as_ref())
            .map(|(path, bytes)| (&**path, &**bytes))
    }

    pub fn file_name(&self, file: FileId) -> &str {
        &self.file(file).name
    }

    /// Whether the file was added by [`Sources::add_text`], as the library's are.
    pub fn is_built_in(&self, file: FileId) -> bool {
        self.file(file).origin.is_none()
    }

    pub fn file_text(&self, file: FileId) -> &str {
        &self.file(file).text
    }

    pub fn text(&self, span: Span) -> &str {
        &self.file_text(span.file)[span.range()]
    }

    pub fn locate(&self, span: Span) -> Location<'_> {
        let file = self.file(span.file);
        let start = span.start as usize;
        let line = file
            .line_starts
            .partition_point(|&line_start| line_start <= start);
        let characters_before =
            |offset| offset - file.inner_bytes.partition_point(|&inner| inner < offset);
        let column = characters_before(start) - characters_before(file.line_starts[line - 1]) + 1;
        Location {
            file: &file.name,
            line,
            column,
        }
    }

    /// The `length` bytes at a place that [`Self::locate`] gave.
    pub fn span_at(&self, location: Location, length: u32) -> Option<Span> {
        let id = self
            .files
            .iter()
            .position(|file| file.name == location.file)?;
        let file = &self.files[id];
        let line_start = *file.line_starts.get(location.line - 1)?;
        let (offset, _) = file.text[line_start..]
            .char_indices()
            .nth(location.column - 1)?;
        let start = (line_start + offset) as u32;
        Some(Span {
            file: FileId(id as u32),
            start,
            end: start + length,
        })
    }

    fn file(&self, file: FileId) -> &SourceFile {
        &self.files[file.0 as usize]
    }
}

impl<'a> Files<'a> for Sources {
    type FileId = FileId;
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, file: FileId) -> Result<&'a str, files::Error> {
        Ok(self.file_name(file))
    }

    fn source(&'a self, file: FileId) -> Result<&'a str, files::Error> {
        Ok(self.file_text(file))
    }

    fn line_index(&'a self, file: FileId, byte: usize) -> Result<usize, files::Error> {
        Ok(self
            .file(file)
            .line_starts
            .partition_point(|&start| start <= byte)
            - 1)
    }

    fn line_range(&'a self, file: FileId, line: usize) -> Result<Range<usize>, files::Error> {
        let SourceFile {
            line_starts, text, ..
        } = self.file(file);
        let start = line_starts.get(line).ok_or(files::Error::LineTooLarge {
            given: line,
            max: line_starts.len() - 1,
        })?;
        Ok(*start..line_starts.get(line + 1).copied().unwrap_or(text.len()))
    }
}
