//! `saccade fmt`.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::Args;
use saccade_format::{Dependency, Refusal, Vocabulary};
use saccade_syntax::{MAX_SOURCE_BYTES, Sources, Span};
use walkdir::WalkDir;

use crate::error::{self, Error, Result};
use crate::output;
use crate::session::render;

#[derive(Args)]
pub struct Arguments {
    /// Files, or folders whose .sac files are meant; `-` goes from standard input to standard output
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Change nothing; list the files that would change, and fail if there are any
    #[arg(long)]
    check: bool,
    /// Look for modules and included files in this folder too
    #[arg(short = 'I', value_name = "FOLDER")]
    include_folders: Vec<PathBuf>,
}

pub fn fmt(arguments: &Arguments) -> Result<()> {
    let mut failures = 0;
    for path in arguments
        .paths
        .iter()
        .flat_map(|path| sources_in(path, usize::MAX))
    {
        if let Err(failure) = path.and_then(|path| format_file(&path, arguments)) {
            error::show(&failure);
            failures += 1;
        }
    }
    // Each has been reported.
    if failures == 0 {
        Ok(())
    } else {
        Err(Error::Source(String::new()))
    }
}

/// The file itself, or the sources in a folder, down to this depth.
pub fn sources_in(path: &Path, depth: usize) -> Vec<Result<PathBuf>> {
    if !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let is_hidden = |entry: &walkdir::DirEntry| {
        entry.depth() > 0 && entry.file_name().as_encoded_bytes()[0] == b'.'
    };
    let entries = WalkDir::new(path)
        .max_depth(depth)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !is_hidden(entry));
    let is_source = |entry: &walkdir::DirEntry| {
        entry.file_type().is_file() && entry.path().extension() == Some("sac".as_ref())
    };
    entries
        .filter(|entry| entry.as_ref().map_or(true, is_source))
        .map(|entry| {
            entry
                .map(walkdir::DirEntry::into_path)
                .map_err(|cause| Error::User(cause.to_string()))
        })
        .collect()
}

fn format_file(path: &Path, arguments: &Arguments) -> Result<()> {
    let is_piped = path == Path::new("-");
    let text = if is_piped {
        read(io::stdin())
    } else {
        fs::File::open(path).and_then(read)
    };
    let text = text.map_err(Error::cannot("read", path))?;
    let formatted = format(path, &text, &arguments.include_folders)
        .map_err(|refusal| located(path, &text, &refusal))?;
    match (arguments.check, formatted == text) {
        (true, false) => Err(Error::Source(format!(
            "{} is not formatted\n",
            path.display()
        ))),
        (false, _) if is_piped => output::print(&formatted),
        (false, false) => output::rewrite(path, &formatted),
        (_, true) => Ok(()),
    }
}

fn read(input: impl Read) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    input
        .take(MAX_SOURCE_BYTES as u64 + 1)
        .read_to_end(&mut text)?;
    if text.len() > MAX_SOURCE_BYTES {
        return Err(io::Error::other(format!(
            "it is larger than the limit of {} MiB",
            MAX_SOURCE_BYTES >> 20
        )));
    }
    Ok(text)
}

/// Formats the text of the file at `path`, whose modules and included files tell what its operators and macros are.
pub fn format(
    path: &Path,
    text: &[u8],
    include_folders: &[PathBuf],
) -> std::result::Result<Vec<u8>, Refusal> {
    let beside = |name: &str| {
        let folders = path
            .parent()
            .into_iter()
            .chain(include_folders.iter().map(PathBuf::as_path));
        let found = folders
            .map(|folder| folder.join(name))
            .find(|path| path.is_file())?;
        fs::File::open(found).and_then(read).ok()
    };
    let in_library = |name: &str| {
        saccade_elaborate::library()
            .iter()
            .find(|(module, _)| *module == name)
    };
    let vocabulary = Vocabulary::of(text, &mut |dependency| match dependency {
        Dependency::Include(name) => beside(name),
        Dependency::Module(name) => {
            // A program may be named after the library's module that it uses, so both count.
            let texts = [
                beside(&format!("{name}.sac")),
                in_library(name).map(|(_, text)| text.as_bytes().to_vec()),
            ];
            texts
                .into_iter()
                .flatten()
                .reduce(|own, library| [own, library].join(&b'\n'))
        }
    });
    saccade_format::format(text, &vocabulary)
}

fn located(path: &Path, text: &[u8], refusal: &Refusal) -> Error {
    let mut sources = Sources::new();
    let file = sources.add_file(path, text.to_vec());
    // What is shown has no byte order mark, and other bytes in place of any that are not UTF-8.
    let shown = |end: usize| {
        String::from_utf8_lossy(&text[..end])
            .trim_start_matches('\u{feff}')
            .len() as u32
    };
    let (start, end) = (shown(refusal.place.start), shown(refusal.place.end));
    let message = format!("cannot format `{}`", path.display());
    Error::Source(render(
        &sources,
        &[saccade_syntax::error(
            message,
            Span { file, start, end },
            refusal.message,
        )],
    ))
}
