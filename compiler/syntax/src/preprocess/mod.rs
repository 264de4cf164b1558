//! Runs the C compiler's preprocessor on a user's file.

mod align;
mod output;
mod pieces;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::thread;

use codespan_reporting::files::Files;

use crate::text::Text;
use crate::{Diagnostic, FileId, MAX_SOURCE_BYTES, Preprocessor, Sources, Span, error};

const MAX_ERRORS: usize = 10;

pub fn preprocess(
    path: &Path,
    preprocessor: &Preprocessor,
    sources: &mut Sources,
) -> Result<Text, Vec<Diagnostic>> {
    let mut reader = Reader {
        sources,
        files: HashMap::new(),
    };
    let file = reader.read(path).map_err(|error| vec![error])?;
    // The compiler would take these for an option or a file of options.
    let looks_like_option = matches!(path.as_os_str().as_bytes(), [b'-' | b'@', ..]);
    let argument = if looks_like_option {
        Path::new(".").join(path)
    } else {
        path.to_owned()
    };
    reader.files.insert(argument.clone(), file);
    let output = run(preprocessor, &argument).map_err(|cause| {
        let message = format!(
            "cannot run the C compiler `{}`: {cause}",
            preprocessor.program.display()
        );
        vec![Diagnostic::error().with_message(message)]
    })?;
    if output.stdout.len() > MAX_SOURCE_BYTES {
        let label = format!(
            "its macros and includes expand to more than {} MiB",
            MAX_SOURCE_BYTES >> 20
        );
        return Err(vec![error(
            "this file is too large",
            Span {
                file,
                start: 0,
                end: 0,
            },
            label,
        )]);
    }
    if !output.status.success() {
        return Err(reader.failures(path, &output));
    }
    output::trace(&output.stdout, file, &mut reader).map_err(|error| vec![error])
}

fn run(preprocessor: &Preprocessor, path: &Path) -> io::Result<Output> {
    let mut child = Command::new(&preprocessor.program)
        .args(&preprocessor.arguments)
        // `-dD` keeps the definitions in the output, which tells the alignment what is a macro.
        .args(["-E", "-dD", "-w", "-fdiagnostics-color=never", "-x", "c"])
        .arg(path)
        .env("LC_ALL", "C")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let (stdout, stderr) = child
        .stdout
        .take()
        .zip(child.stderr.take())
        .expect("both are piped");
    // Closing a pipe at the limit ends a preprocessor that would write for ever.
    let (stdout, stderr) = thread::scope(|scope| {
        let stderr = scope.spawn(|| read_past_limit(stderr));
        (
            read_past_limit(stdout),
            stderr.join().expect("reading does not panic"),
        )
    });
    Ok(Output {
        status: child.wait()?,
        stdout: stdout?,
        stderr: stderr?,
    })
}

/// Reads everything, or one byte more than a source may have.
fn read_past_limit(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input
        .take(MAX_SOURCE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn read_source(path: &Path) -> io::Result<Vec<u8>> {
    // The preprocessor reads it a second time, which a pipe would not allow.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let bytes = read_past_limit(File::open(path)?)?;
    if bytes.len() > MAX_SOURCE_BYTES {
        return Err(io::Error::other(format!(
            "it is larger than the limit of {} MiB",
            MAX_SOURCE_BYTES >> 20
        )));
    }
    Ok(bytes)
}

/// Adds each file that the preprocessor names to the sources, once.
struct Reader<'a> {
    sources: &'a mut Sources,
    files: HashMap<PathBuf, FileId>,
}

impl Reader<'_> {
    fn read(&mut self, path: &Path) -> Result<FileId, Diagnostic> {
        if let Some(&file) = self.files.get(path) {
            return Ok(file);
        }
        let bytes = read_source(path).map_err(|cause| {
            Diagnostic::error().with_message(format!("cannot read `{}`: {cause}", path.display()))
        })?;
        let file = self.sources.add_file(path, bytes);
        self.files.insert(path.to_owned(), file);
        Ok(file)
    }

    fn failures(&mut self, path: &Path, output: &Output) -> Vec<Diagnostic> {
        let lines = output.stderr.split(|&byte| byte == b'\n');
        let located: Vec<_> = lines
            .filter_map(|line| self.located_failure(line))
            .take(MAX_ERRORS)
            .collect();
        if !located.is_empty() {
            return located;
        }
        let message = format!(
            "the C preprocessor failed on `{}` ({})",
            path.display(),
            output.status
        );
        let said = String::from_utf8_lossy(&output.stderr);
        vec![
            Diagnostic::error()
                .with_message(message)
                .with_notes_iter(said.lines().take(MAX_ERRORS).map(String::from)),
        ]
    }

    /// Reads `FILE:LINE[:COLUMN]: [fatal ]error: MESSAGE`. Compilers count columns differently, so the line is marked.
    fn located_failure(&mut self, line: &[u8]) -> Option<Diagnostic> {
        let (mut place, message) = (0..line.len()).find_map(|offset| {
            let (place, rest) = line.split_at(offset);
            Some((
                place,
                rest.strip_prefix(b": error: ")
                    .or(rest.strip_prefix(b": fatal error: "))?,
            ))
        })?;
        let last = pop_number(&mut place)?;
        let number = pop_number(&mut place).unwrap_or(last);
        let file = self.read(Path::new(OsStr::from_bytes(place))).ok()?;
        let range = self.sources.line_range(file, number.checked_sub(1)?).ok()?;
        let text = self.sources.file_text(file)[range.clone()].trim_start();
        let start = (range.end - text.len()) as u32;
        let span = Span {
            file,
            start,
            end: start + text.trim_end().len() as u32,
        };
        Some(error(String::from_utf8_lossy(message).trim_end(), span, ""))
    }
}

/// Removes a final `:NUMBER`.
fn pop_number(place: &mut &[u8]) -> Option<usize> {
    let colon = place.iter().rposition(|&byte| byte == b':')?;
    let number = str::from_utf8(&place[colon + 1..]).ok()?.parse().ok()?;
    *place = &place[..colon];
    Some(number)
}
