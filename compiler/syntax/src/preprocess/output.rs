//! Reads the preprocessor's output: follows its line markers and definitions, and keeps the rest with its origins.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Reader;
use super::align::{Macro, Source};
use super::pieces::{Pieces, is_word_byte, piece_length};
use crate::text::Text;
use crate::{Diagnostic, FileId, Span, literal};

/// A file that the preprocessor is in.
struct Visit {
    file: FileId,
    /// The number of its pieces that have been passed.
    cursor: usize,
    /// The number of its `#line` directives that have been passed.
    renumberings: usize,
    /// What to add to a marker's number to get the true line.
    shift: u32,
}

struct Tracer<'a, 'b> {
    reader: &'a mut Reader<'b>,
    pieces: HashMap<FileId, Pieces>,
    macros: HashMap<&'a [u8], Macro>,
    /// The innermost is last.
    visits: Vec<Visit>,
    /// The source line of the next line of output.
    line: u32,
    /// The source line of the text that is not yet aligned, and where that starts in `bytes`.
    pending: Option<(u32, usize)>,
    bytes: Vec<u8>,
    origins: Vec<(u32, Span)>,
}

pub fn trace(output: &[u8], file: FileId, reader: &mut Reader) -> Result<Text, Diagnostic> {
    let mut tracer = Tracer {
        reader,
        pieces: HashMap::new(),
        macros: HashMap::new(),
        visits: Vec::new(),
        line: 1,
        pending: None,
        bytes: Vec::new(),
        origins: Vec::new(),
    };
    tracer.enter(file);
    for line in output.split(|&byte| byte == b'\n') {
        match Marker::parse(line) {
            Some(marker) => tracer.follow(marker)?,
            None => tracer.take_line(line),
        }
    }
    tracer.flush(u32::MAX);
    Ok(Text {
        bytes: tracer.bytes,
        file,
        origins: Some(tracer.origins),
    })
}

/// `# LINE "FILE" FLAGS`.
struct Marker<'a> {
    line: u32,
    quoted_file: &'a [u8],
    flags: &'a [u8],
}

impl Marker<'_> {
    fn parse(line: &[u8]) -> Option<Marker<'_>> {
        let line = line.strip_prefix(b"# ")?;
        let (number, rest) = line.split_at(line.iter().position(|&byte| byte == b'"')?);
        let (quoted_file, flags) = rest.split_at(piece_length(rest));
        let line = str::from_utf8(number).ok()?.trim().parse().ok()?;
        (quoted_file.len() >= 2).then_some(Marker {
            line,
            quoted_file,
            flags,
        })
    }
}

impl<'a> Tracer<'a, '_> {
    fn visit(&mut self) -> &mut Visit {
        self.visits.last_mut().expect("the main file is never left")
    }

    fn enter(&mut self, file: FileId) {
        self.pieces
            .entry(file)
            .or_insert_with(|| Pieces::of(self.reader.sources.file_text(file).as_bytes()));
        self.visits.push(Visit {
            file,
            cursor: 0,
            renumberings: 0,
            shift: 0,
        });
    }

    fn follow(&mut self, marker: Marker) -> Result<(), Diagnostic> {
        match marker.flags {
            [b' ', b'1', ..] => {
                self.flush(u32::MAX);
                let name = literal::unescape(marker.quoted_file);
                let file = match &name[..] {
                    b"<built-in>" | b"<command line>" => self.visit().file,
                    name => self.reader.read(Path::new(OsStr::from_bytes(name)))?,
                };
                self.enter(file);
            }
            [b' ', b'2', ..] if self.visits.len() > 1 => {
                self.flush(u32::MAX);
                self.visits.pop();
            }
            _ => self.renumber(marker.line),
        }
        self.line = marker.line.wrapping_add(self.visit().shift);
        Ok(())
    }

    /// Undoes the file's next `#line`, if the marker stems from it: messages quote the file as it is.
    fn renumber(&mut self, number: u32) {
        let visit = self.visits.last_mut().expect("the main file is never left");
        let has_begun = visit.cursor > 0 || self.pending.is_some();
        if let Some(directive) = self.pieces[&visit.file]
            .renumberings
            .get(visit.renumberings)
            && directive.number == number
            && (has_begun || directive.position == 0)
        {
            visit.shift = directive.line.wrapping_sub(number);
            visit.renumberings += 1;
        }
    }

    fn take_line(&mut self, line: &'a [u8]) {
        let name_and_rest = |text: &'a [u8]| {
            text.split_at(text.iter().take_while(|&&byte| is_word_byte(byte)).count())
        };
        if let Some((name, rest)) = line.strip_prefix(b"#define ").map(name_and_rest) {
            self.flush(u32::MAX);
            self.macros.insert(
                name,
                if rest.starts_with(b"(") {
                    Macro::Function
                } else {
                    Macro::Object
                },
            );
        } else if let Some((name, _)) = line.strip_prefix(b"#undef ").map(name_and_rest) {
            self.flush(u32::MAX);
            self.macros.remove(name);
        } else if !line.trim_ascii().is_empty() {
            // gcc breaks one source line into several around a macro from a system header.
            if self.pending.is_none_or(|(line, _)| line != self.line) {
                self.flush(self.line);
                self.pending = Some((self.line, self.bytes.len()));
            }
            self.bytes.extend(line);
            self.bytes.push(b'\n');
        }
        self.line = self.line.wrapping_add(1);
    }

    /// Aligns the pending text with the source from its line up to `next_line` or a directive.
    fn flush(&mut self, next_line: u32) {
        let Some((line, start)) = self.pending.take() else {
            return;
        };
        let visit = self.visits.last_mut().expect("the main file is never left");
        let (file, pieces) = (visit.file, &self.pieces[&visit.file].pieces);
        let Some(last) = pieces.len().checked_sub(1) else {
            return;
        };
        let first = pieces
            .partition_point(|piece| piece.line < line)
            .max(visit.cursor)
            .min(last);
        let more = pieces[first + 1..]
            .iter()
            .take_while(|piece| piece.line < next_line && !piece.follows_directive);
        let window = first..first + 1 + more.count();

        let ranges = output_pieces(&self.bytes, start);
        let output: Vec<_> = ranges
            .iter()
            .map(|range| &self.bytes[range.clone()])
            .collect();
        let source = Source {
            text: self.reader.sources.file_text(file).as_bytes(),
            pieces,
            macros: &self.macros,
        };
        let (origins, end) = source.align(window, &output);
        visit.cursor = end;
        self.origins
            .extend(ranges.iter().zip(origins).map(|(range, origin)| {
                (
                    range.start as u32,
                    Span {
                        file,
                        start: pieces[origin.start].start,
                        end: pieces[origin.end - 1].end,
                    },
                )
            }));
    }
}

fn output_pieces(bytes: &[u8], mut offset: usize) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    while offset < bytes.len() {
        let end = offset + piece_length(&bytes[offset..]);
        if !bytes[offset].is_ascii_whitespace() {
            ranges.push(offset..end);
        }
        offset = end;
    }
    ranges
}
