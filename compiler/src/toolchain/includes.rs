//! Where the preprocessor looks for files. A result depends on the places where it found nothing, too.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Processor;
use crate::cache::Inputs;

const FOLDER_FLAGS: [&str; 4] = ["-I", "-iquote", "-isystem", "-idirafter"];

/// The name is in the first or second group, unless a macro gives it.
static PROBE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)__has_(?:include|include_next|embed)\s*\(\s*(?:"([^"\n]*)"|<([^>\n]*)>)?"#)
        .expect("it is valid")
});

pub struct Search<'a> {
    /// Those that flags name.
    folders: BTreeSet<PathBuf>,
    /// The C compiler's own, and those of `CPATH`.
    usual: &'a [PathBuf],
}

impl<'a> Search<'a> {
    pub fn new(flags: &[OsString], processor: &'a Processor) -> Self {
        let folder = |(position, flag): (usize, &OsString)| match FOLDER_FLAGS
            .iter()
            .find_map(|name| flag.as_bytes().strip_prefix(name.as_bytes()))?
        {
            [] => flags.get(position + 1).map(PathBuf::from),
            attached => Some(OsStr::from_bytes(attached).into()),
        };
        Search {
            folders: flags.iter().enumerate().filter_map(folder).collect(),
            usual: &processor.include_folders,
        }
    }

    /// Adds the files that were read, and each place where a new file would be found instead or by `__has_include`.
    pub fn record(&self, files: &[(&Path, &[u8])], inputs: &mut Inputs) {
        let searched = || self.folders.iter().chain(self.usual).map(PathBuf::as_path);
        let mut places: BTreeSet<&Path> = searched().collect();
        let mut names: BTreeSet<&Path> = BTreeSet::new();
        for &(path, text) in files {
            inputs.add_read(path, text);
            names.extend(searched().filter_map(|folder| path.strip_prefix(folder).ok()));
            let probes = probes(text);
            if !probes.is_empty() || !self.usual.iter().any(|folder| path.starts_with(folder)) {
                // A name in quotes is looked for beside the file first.
                places.extend(path.parent());
            }
            for probe in probes {
                match probe {
                    Some(name) => _ = names.insert(name),
                    None => inputs.add_unknown(),
                }
            }
        }
        inputs.extend(
            places
                .iter()
                .flat_map(|place| names.iter().map(|name| place.join(name))),
        );
    }
}

fn probes(text: &[u8]) -> Vec<Option<&Path>> {
    // Most files have none, and a build should not wait for the pattern to be compiled.
    if !text.windows(6).any(|word| word == b"__has_") {
        return Vec::new();
    }
    let uses = PROBE.captures_iter(text).filter(|found| {
        !text[..found.get_match().start()]
            .trim_ascii_end()
            .ends_with(b"define")
    });
    uses.map(|found| {
        Some(Path::new(OsStr::from_bytes(
            found.get(1).or(found.get(2))?.as_bytes(),
        )))
    })
    .collect()
}

/// The folders in what `cc -v` says as it preprocesses, with those that do not exist yet.
pub(super) fn listed_folders(log: &[u8]) -> Vec<PathBuf> {
    let (mut folders, mut is_in_list) = (BTreeSet::new(), false);
    for line in log.split(|&byte| byte == b'\n') {
        is_in_list = line.ends_with(b"search starts here:") || is_in_list && line.starts_with(b" ");
        let absent = line
            .strip_prefix(b"ignoring nonexistent directory \"")
            .and_then(|rest| rest.strip_suffix(b"\""));
        if let Some(folder) = absent.or(line.strip_prefix(b" ").filter(|_| is_in_list)) {
            let folder = PathBuf::from(OsStr::from_bytes(folder));
            // gcc names a system header by its real path, if that is shorter.
            folders.extend(folder.canonicalize().ok().filter(|_| folder.is_absolute()));
            folders.insert(folder);
        }
    }
    folders.into_iter().collect()
}
